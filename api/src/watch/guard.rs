//! Decoding that one bad object can't stall.
//!
//! kube's `DeserializeGuard` still fails on bad metadata. And the API server accepts times that
//! k8s-openapi refuses, which any kubelet or tenant could put in an object that the controller watches.

use std::borrow::Cow;

use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

/// The last day that Go can write is a little past the last that jiff can read.
const END_OF_TIME: (&str, &str) = ("9999-12-3", "9999-12-30T00:00:00Z");

/// An object, or why it won't decode.
#[derive(Clone, Debug)]
pub struct Guarded<K>(pub(super) Result<K, Undecodable>);

#[derive(Clone, Debug)]
pub(super) struct Undecodable {
    /// Only what names it.
    pub(super) metadata: ObjectMeta,
    pub(super) cause: String,
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let decoded = serde_json::from_str(json.get()).or_else(|_| serde_json::from_str(&repaired(json.get())?));
        Ok(Self(decoded.map_err(|error| Undecodable { metadata: identity(json.get()), cause: error.to_string() })))
    }
}

fn repaired(json: &str) -> serde_json::Result<String> {
    fn repair(value: &mut Value) {
        match value {
            Value::String(text) if text.starts_with(END_OF_TIME.0) && text.contains(':') => {
                *text = END_OF_TIME.1.into()
            }
            Value::Array(items) => items.iter_mut().for_each(repair),
            Value::Object(fields) => fields.values_mut().for_each(repair),
            _ => {}
        }
    }
    let mut object: Value = serde_json::from_str(json)?;
    repair(&mut object);
    Ok(object.to_string())
}

fn identity(json: &str) -> ObjectMeta {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        name: Option<String>,
        namespace: Option<String>,
        resource_version: Option<String>,
    }
    #[derive(Default, Deserialize)]
    struct Object {
        metadata: Names,
    }
    let Names { name, namespace, resource_version } = serde_json::from_str::<Object>(json).unwrap_or_default().metadata;
    ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() }
}

impl<K: Resource> Resource for Guarded<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(kind: &Self::DynamicType) -> Cow<'_, str> {
        K::kind(kind)
    }

    fn group(kind: &Self::DynamicType) -> Cow<'_, str> {
        K::group(kind)
    }

    fn version(kind: &Self::DynamicType) -> Cow<'_, str> {
        K::version(kind)
    }

    fn plural(kind: &Self::DynamicType) -> Cow<'_, str> {
        K::plural(kind)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|bad| &bad.metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|bad| &mut bad.metadata, K::meta_mut)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use serde_json::json;

    use super::*;

    fn decode(node: Value) -> Guarded<Node> {
        serde_json::from_str(&node.to_string()).unwrap()
    }

    #[test]
    fn a_time_at_the_end_of_the_calendar_hides_nothing() {
        let late = "9999-12-31T23:59:59Z";
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": late}]});
        let node = decode(json!({"metadata": {"name": "edge-1", "managedFields": [{"time": late}]}, "status": status}));
        assert_eq!(node.0.unwrap().status.unwrap().conditions.unwrap()[0].status, "True");
    }

    #[test]
    fn an_object_that_is_past_repair_still_has_its_name() {
        let node = decode(json!({"metadata": {"name": "edge-1", "resourceVersion": "7", "generation": "x"}}));
        assert_eq!((node.meta().name.as_deref(), node.meta().resource_version.as_deref()), (Some("edge-1"), Some("7")));
        assert!(node.0.is_err());
    }
}

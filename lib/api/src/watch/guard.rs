//! Decoding watched objects so that one bad object can't stall a watch.
//!
//! kube's `DeserializeGuard` still fails on bad metadata. The API server accepts times that k8s-openapi refuses,
//! which any kubelet or tenant could put in a watched object. And a newer release may store values that this one
//! doesn't know.

use std::borrow::Cow;

use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value, value::RawValue};

/// Go can write times up to the end of 9999, which is a little later than jiff can read. A time with this prefix is
/// replaced by [`LATEST_READABLE_TIME`].
const TOO_LATE_PREFIX: &str = "9999-12-3";
const LATEST_READABLE_TIME: &str = "9999-12-30T00:00:00Z";

/// An object, or the reason that it fails to decode.
#[derive(Clone, Debug)]
pub struct Guarded<K>(pub(super) Result<K, Box<Unreadable<K>>>);

/// An object that exists, but can't be decoded in full.
#[derive(Clone, Debug)]
pub struct Unreadable<K> {
    /// Only the object's name, namespace and resource version.
    pub metadata: ObjectMeta,
    /// The decoder's error message.
    pub cause: String,
    /// The object without the fields that fail to decode. None if even that can't be decoded.
    pub salvaged: Option<K>,
    /// The spec field that was dropped from `salvaged`.
    pub lost_spec: Option<String>,
    /// The status fields that were dropped from `salvaged`.
    pub lost_status: Vec<String>,
}

impl<K> Guarded<K> {
    /// The object without any fields that fail to decode. None if even that can't be decoded.
    pub fn into_readable(self) -> Option<K> {
        self.0.map_or_else(|bad| bad.salvaged, Some)
    }
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self(serde_json::from_str(json.get()).or_else(|_| repair_and_decode(json.get()))))
    }
}

fn repair_and_decode<K: DeserializeOwned>(json: &str) -> Result<K, Box<Unreadable<K>>> {
    // Decoding from text, not from a `Value`, keeps a second decoder for each kind out of the binary.
    let decode = |object: &Value| serde_json::from_str::<K>(&object.to_string());
    let mut object: Value = serde_json::from_str(json).unwrap_or_default();
    repair_times(&mut object);
    let error = match decode(&object) {
        Ok(object) => return Ok(object),
        Err(error) => error,
    };
    // The line and column refer to text that the user never sees, so they are removed.
    let cause = error.to_string().replace(&format!(" at line {} column {}", error.line(), error.column()), "");
    let metadata = identity(&object);
    let lost = drop_unreadable_fields(&mut object, &|object| decode(object).is_ok());
    Err(Box::new(Unreadable {
        metadata,
        cause,
        salvaged: decode(&object).ok(),
        lost_spec: lost.spec,
        lost_status: lost.status,
    }))
}

/// The names of the fields that were removed from an object to make it decode.
#[derive(Default)]
struct LostFields {
    spec: Option<String>,
    status: Vec<String>,
}

/// Removes the fields that fail to decode: at most one from the spec, and any number from the status.
fn drop_unreadable_fields(object: &mut Value, decodes: &dyn Fn(&Value) -> bool) -> LostFields {
    let Some(fields) = object.as_object_mut() else { return LostFields::default() };
    let status = fields.remove("status").and_then(|status| status.as_object().cloned()).unwrap_or_default();

    let mut lost_spec = None;
    if !decodes(object) {
        let spec = object["spec"].as_object().cloned().unwrap_or_default();
        lost_spec = spec
            .keys()
            .find(|&lost| {
                object["spec"] = spec.clone().into_iter().filter(|(name, _)| name != lost).collect();
                decodes(object)
            })
            .cloned();
    }

    let mut kept = Map::new();
    let mut lost_status = Vec::new();
    for (name, value) in status {
        object["status"] = Value::from_iter([(name.as_str(), value.clone())]);
        if decodes(object) {
            kept.insert(name, value);
        } else {
            lost_status.push(name);
        }
    }
    object["status"] = kept.into();
    LostFields { spec: lost_spec, status: lost_status }
}

fn repair_times(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with(TOO_LATE_PREFIX) && text.contains(':') => {
            *text = LATEST_READABLE_TIME.into();
        }
        Value::Array(items) => items.iter_mut().for_each(repair_times),
        Value::Object(fields) => fields.values_mut().for_each(repair_times),
        _ => {}
    }
}

fn identity(object: &Value) -> ObjectMeta {
    let [name, namespace, resource_version] =
        ["name", "namespace", "resourceVersion"].map(|field| object["metadata"][field].as_str().map(String::from));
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

    fn metadata_api() -> bool {
        K::metadata_api()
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
    use crate::Site;

    fn decode<K: DeserializeOwned>(object: Value) -> Guarded<K> {
        serde_json::from_str(&object.to_string()).unwrap()
    }

    #[test]
    fn a_time_at_the_end_of_the_calendar_hides_nothing() {
        let late = "9999-12-31T23:59:59Z";
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": late}]});
        let node = decode::<Node>(
            json!({"metadata": {"name": "edge-1", "managedFields": [{"time": late}]}, "status": status}),
        );
        assert_eq!(node.0.unwrap().status.unwrap().conditions.unwrap()[0].status, "True");
    }

    #[test]
    fn an_object_that_is_past_repair_still_has_its_name() {
        let node = decode::<Node>(json!({"metadata": {"name": "edge-1", "resourceVersion": "7", "generation": "x"}}));
        assert_eq!((node.meta().name.as_deref(), node.meta().resource_version.as_deref()), (Some("edge-1"), Some("7")));
        assert!(node.0.unwrap_err().salvaged.is_none());
    }

    #[test]
    fn a_value_from_a_newer_release_hides_only_its_own_field() {
        let spec = json!({"lanRate": 12, "deletionPolicy": "Archive"});
        let status = json!({"namespaces": ["shop"], "rollout": {"phase": "Verifying", "stable": {"hash": ""}}});
        let bad = decode::<Site>(json!({"metadata": {"name": "shop"}, "spec": spec, "status": status})).0.unwrap_err();
        assert!(bad.cause.starts_with("unknown variant `Archive`") && !bad.cause.contains("column"), "{}", bad.cause);
        assert_eq!(
            (bad.lost_spec.as_deref(), &bad.lost_status[..]),
            (Some("deletionPolicy"), &["rollout".to_owned()][..])
        );
        let site = bad.salvaged.unwrap();
        assert_eq!((site.spec.lan_rate, site.status.unwrap().namespaces.len()), (Some(12), 1));
    }
}

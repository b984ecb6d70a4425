//! The objects that the controller makes for users' resources, and how one is kept as rendered.

use std::collections::BTreeSet;

use arpscope_api::{Handle, ObjectKey, Write, digest};
use k8s_openapi::api::{apps, batch, core, discovery, rbac};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use crate::{
    config::Config,
    plan::Plan,
    world::{Child, World},
};

pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// A digest of the object as it was rendered. It shows a field that is no longer wanted.
const RENDERED: &str = "arpscope.dev/rendered";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Deployment,
    Job,
    ConfigMap,
    Service,
    EndpointSlice,
    ServiceAccount,
    Role,
    RoleBinding,
}

impl Kind {
    pub(crate) const ALL: [Self; 8] = [
        Self::Deployment,
        Self::Job,
        Self::ConfigMap,
        Self::Service,
        Self::EndpointSlice,
        Self::RoleBinding,
        Self::Role,
        Self::ServiceAccount,
    ];

    pub(crate) fn resource(self) -> ApiResource {
        match self {
            Self::Deployment => ApiResource::erase::<apps::v1::Deployment>(&()),
            Self::Job => ApiResource::erase::<batch::v1::Job>(&()),
            Self::ConfigMap => ApiResource::erase::<core::v1::ConfigMap>(&()),
            Self::Service => ApiResource::erase::<core::v1::Service>(&()),
            Self::EndpointSlice => ApiResource::erase::<discovery::v1::EndpointSlice>(&()),
            Self::ServiceAccount => ApiResource::erase::<core::v1::ServiceAccount>(&()),
            Self::Role => ApiResource::erase::<rbac::v1::Role>(&()),
            Self::RoleBinding => ApiResource::erase::<rbac::v1::RoleBinding>(&()),
        }
    }

    /// Where the controller makes objects of this kind. The chart's RBAC matches.
    pub(crate) fn namespaces(self, config: &Config) -> BTreeSet<&String> {
        match self {
            Self::Deployment => config.scanner_namespaces.iter().chain([&config.namespace]).collect(),
            Self::Job | Self::ConfigMap => [&config.namespace].into(),
            Self::Service | Self::EndpointSlice => config.namespaces.iter().collect(),
            Self::ServiceAccount | Self::Role | Self::RoleBinding => config.scanner_namespaces.iter().collect(),
        }
    }

    pub(crate) fn handle(self, metadata: &ObjectMeta) -> Handle {
        Handle::new::<DynamicObject>(&self.resource(), metadata)
    }
}

/// An object as the controller wants it.
#[derive(Clone, Debug)]
pub(crate) struct Rendered {
    kind: Kind,
    key: ObjectKey,
    /// Everything but its type, name and owner.
    body: Value,
    /// Made once, and never updated.
    once: bool,
}

/// Where a rendered object stands.
#[derive(Debug, PartialEq)]
pub(crate) enum Standing {
    Settled,
    /// It is being made, put right or deleted. The text says which object.
    Changing(String),
    /// Someone else's object has its name. The text says so.
    Foreign(String),
}

impl Rendered {
    pub(crate) fn new(kind: Kind, key: ObjectKey, body: Value) -> Self {
        Self { kind, key, body, once: false }
    }

    pub(crate) fn never_updated(self) -> Self {
        Self { once: true, ..self }
    }

    fn manifest(&self, owner: &Handle) -> Value {
        let (resource, mut manifest) = (self.kind.resource(), self.body.clone());
        (manifest["apiVersion"], manifest["kind"]) = (json!(resource.api_version), json!(resource.kind));
        let metadata = &mut manifest["metadata"];
        (metadata["name"], metadata["namespace"]) = (json!(self.key.name), json!(self.key.namespace));
        metadata["labels"][MANAGED_BY] = json!(crate::NAME);
        metadata["annotations"][RENDERED] = json!(digest(&self.body));
        metadata["ownerReferences"] = json!([owner.as_owner(true)]);
        manifest
    }

    /// Plans whatever makes the object as rendered, unless it is someone else's.
    pub(crate) fn ensure(&self, owner: &Handle, world: &World, plan: &mut Plan) -> Standing {
        let (manifest, name) = (self.manifest(owner), format!("{:?} {}", self.kind, self.key));
        let apply = match world.child(self.kind, &self.key) {
            Some(live) if !live.is_owned_by(owner) => {
                return Standing::Foreign(format!("{name} exists and belongs to someone else: delete or rename it"));
            }
            Some(live) if live.deleting => None,
            // One that was an earlier namesake's is adopted, or the garbage collector would take it.
            Some(live) if self.once && live.owner_uid() == owner.uid.as_deref() => return Standing::Settled,
            Some(live) if self.once => Some(Write::delete(live.handle.clone())),
            Some(live) if covers(&live.object, &manifest) => return Standing::Settled,
            Some(live) => {
                plan.write(clear_the_way(live, &manifest));
                Some(Write::apply(live.handle.clone(), manifest))
            }
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.key.name.clone()),
                    namespace: Some(self.key.namespace.clone()),
                    ..ObjectMeta::default()
                };
                Some(Write::apply(self.kind.handle(&metadata), manifest))
            }
        };
        plan.write(apply);
        Standing::Changing(format!("{name} is being written"))
    }

    /// Plans the object's deletion, if it exists and is the owner's.
    pub(crate) fn remove(&self, owner: &Handle, world: &World, plan: &mut Plan) {
        let live = world.child(self.kind, &self.key).filter(|live| live.is_owned_by(owner) && !live.deleting);
        plan.write(live.map(|live| Write::delete(live.handle.clone())));
    }
}

/// An apply can't take out what someone else put in, and is refused while another strategy's
/// parameters, or a second port of one name, are there. A merge patch replaces those first.
fn clear_the_way(live: &Child, manifest: &Value) -> Option<Write> {
    let containers = |object: &Value| object["spec"]["template"]["spec"]["containers"].clone();
    let ports_differ = containers(&live.object)[0]["ports"] != containers(manifest)[0]["ports"];
    let obstacles = |object: &Value| {
        let template = ports_differ.then(|| json!({"spec": {"containers": containers(object)}}));
        json!({"strategy": object["spec"]["strategy"], "ports": object["spec"]["ports"], "template": template})
    };
    Write::patch_spec_json(&live.handle, &obstacles(&live.object), &obstacles(manifest))
}

/// Whether a live object has every rendered field. The server adds defaults and drops zero values,
/// so the two are never equal.
fn covers(live: &Value, wanted: &Value) -> bool {
    let is_zero =
        |value: &Value| [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value);
    match (live, wanted) {
        (Value::Null, _) => is_zero(wanted),
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, wanted)| {
            // An apply replaces this map whole, so an added key can be put right too.
            covers(&live[key], wanted) && (key != "nodeSelector" || is_zero(&live[key]) || live[key] == *wanted)
        }),
        // Others may add to a list whose items have names, and an apply would not take theirs out.
        (Value::Array(live), Value::Array(wanted)) if wanted.first().is_some_and(|item| item.get("name").is_some()) => {
            wanted.iter().all(|wanted| live.iter().any(|live| covers(live, wanted)))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| covers(live, wanted))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_no_drift_but_edits_are() {
        let wanted = json!({"paused": false, "nodeSelector": {}, "containers": [{"name": "a", "args": ["x"]}]});
        let defaulted = json!({"dnsPolicy": "Default", "containers": [{"name": "a", "args": ["x"], "tty": true}]});
        assert!(covers(&defaulted, &wanted));
        assert!(covers(&wanted, &wanted));
        for (field, edit) in [
            ("paused", json!(true)),
            ("nodeSelector", json!({"a": "b"})),
            ("containers", json!([{"name": "a", "args": ["x", "y"]}])),
        ] {
            let mut live = defaulted.clone();
            live[field] = edit;
            assert!(!covers(&live, &wanted), "{field}");
        }
    }
}

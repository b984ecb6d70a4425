//! Keeping an object that the controller makes for a user's resource as it is rendered.

use arpscope_api::{Handle, ObjectKey, Write, digest};
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cache::{Cache, Child},
    config::NAME,
    kind::{Kind, MANAGED_BY},
    plan::Plan,
};
/// A digest of the object as it was rendered. It shows a field that is no longer wanted.
const RENDERED: &str = "arpscope.dev/rendered";
/// A Deployment's UID, and the generation at which its spec was made exactly as rendered.
const CHECKED: &str = "arpscope.dev/checked";
/// What `kubectl rollout restart` puts on a pod template. It asks for new pods, not for other ones.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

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
pub(crate) enum ChildState {
    Settled,
    /// It is being made, put right or deleted. The text says which object.
    Changing(String),
    /// Someone else's object has its name. The text says so.
    Foreign(String),
    /// The API server won't have it. The text says why.
    Refused(String),
}

impl Rendered {
    pub(crate) fn new(kind: Kind, key: ObjectKey, body: &impl Serialize) -> Self {
        Self { kind, key, body: json!(body), once: false }
    }

    pub(crate) fn never_updated(self) -> Self {
        Self { once: true, ..self }
    }

    fn manifest(&self, owner: &Handle) -> Value {
        let (resource, mut manifest) = (self.kind.resource(), self.body.clone());
        (manifest["apiVersion"], manifest["kind"]) = (json!(resource.api_version), json!(resource.kind));
        let metadata = &mut manifest["metadata"];
        (metadata["name"], metadata["namespace"]) = (json!(self.key.name), json!(self.key.namespace));
        metadata["labels"][MANAGED_BY] = json!(NAME);
        metadata["annotations"][RENDERED] = json!(digest(&self.body));
        metadata["ownerReferences"] = json!([owner.as_owner(true)]);
        manifest
    }

    /// Plans whatever makes the object as rendered, unless it is someone else's.
    pub(crate) fn ensure(&self, owner: &Handle, cache: &Cache, plan: &mut Plan) -> ChildState {
        let (manifest, name) = (self.manifest(owner), format!("{:?} {}", self.kind, self.key));
        let child = (self.kind, self.key.clone());
        let refusal = cache.dependents.refusal(&child);
        plan.children.push(child);
        let writes = match cache.child(self.kind, &self.key) {
            Some(live) if !live.is_owned_by(owner) => {
                return ChildState::Foreign(format!("{name} exists and belongs to someone else: delete or rename it"));
            }
            Some(live) if live.deleting => Vec::new(),
            Some(live) => match self.corrections(live, manifest, owner) {
                writes if writes.is_empty() => return ChildState::Settled,
                writes => writes,
            },
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.key.name.clone()),
                    namespace: Some(self.key.namespace.clone()),
                    ..ObjectMeta::default()
                };
                vec![Write::apply(self.kind.handle(&metadata), manifest)]
            }
        };
        for write in writes {
            plan.write(Some(write));
        }
        match refusal {
            Some(cause) => ChildState::Refused(cause.to_owned()),
            None => ChildState::Changing(format!("{name} is being written")),
        }
    }

    /// What makes one of the owner's objects as rendered. One that was an earlier namesake's is adopted.
    fn corrections(&self, live: &Child, manifest: Value, owner: &Handle) -> Vec<Write> {
        if self.once {
            let is_ours = live.owner_uid() == owner.uid.as_deref();
            return if is_ours { Vec::new() } else { vec![Write::delete(live.handle.clone())] };
        }
        if self.kind == Kind::Deployment {
            let is_current = covers(&live.object["metadata"], &manifest["metadata"]);
            let apply = || (!is_current).then(|| Write::apply(live.handle.clone(), manifest.clone()));
            return undo_edits(live, &manifest).or_else(apply).into_iter().collect();
        }
        if covers(&live.object, &manifest) {
            return Vec::new();
        }
        // An apply can't take out a port that someone else put in, and is refused while two have one name.
        let ports = |object: &Value| json!({"spec": {"ports": object["spec"]["ports"]}});
        let ports_differ = !covers(&ports(&live.object), &ports(&manifest));
        let patch = Write::patch_json(&live.handle, &ports(&live.object), &ports(&manifest)).filter(|_| ports_differ);
        patch.into_iter().chain([Write::apply(live.handle.clone(), manifest)]).collect()
    }

    /// Plans the object's deletion, if it exists and is the owner's.
    pub(crate) fn remove(&self, owner: &Handle, cache: &Cache, plan: &mut Plan) {
        if let Some(live) = cache.child(self.kind, &self.key).filter(|live| live.is_owned_by(owner) && !live.deleting) {
            plan.children.push((self.kind, self.key.clone()));
            plan.write(Some(Write::delete(live.handle.clone())));
        }
    }
}

/// Once a Deployment's generation has moved, the merge patch that makes its spec exactly as rendered.
///
/// An apply would leave a container or a variable that someone added. And no comparison can tell those
/// from what the server's defaults and admission add, which come back after this patch.
fn undo_edits(live: &Child, manifest: &Value) -> Option<Write> {
    let (metadata, mut spec) = (&live.object["metadata"], manifest["spec"].clone());
    let (uid, generation) = (live.handle.uid.as_deref()?, live.generation?);
    if metadata["annotations"][CHECKED] == format!("{uid}/{generation}") {
        return None;
    }
    if let Some(time) = live.object["spec"]["template"]["metadata"]["annotations"].get(RESTARTED) {
        spec["template"]["metadata"]["annotations"][RESTARTED] = time.clone();
    }
    // A Deployment's annotations count towards its generation, so this patch always raises it by one.
    let annotations = json!({CHECKED: format!("{uid}/{}", generation + 1)});
    let new = json!({"metadata": {"annotations": annotations}, "spec": spec});
    Write::patch_json(&live.handle, &json!({"spec": live.object["spec"]}), &new)
}

/// Whether a live object has every rendered field. The server adds defaults and drops zero values,
/// so the two are never equal.
fn covers(live: &Value, wanted: &Value) -> bool {
    let is_zero =
        |value: &Value| [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value);
    match (live, wanted) {
        (Value::Null, _) => is_zero(wanted),
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, wanted)| match &live[key] {
            Value::Array(owners) if key == "ownerReferences" => owners.iter().any(|owner| covers(owner, &wanted[0])),
            live => covers(live, wanted),
        }),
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
    fn defaults_and_other_owners_are_no_drift_but_edits_are() {
        let wanted = json!({"ownerReferences": [{"uid": "a"}], "endpoints": [], "ports": [{"name": "a", "port": 1}]});
        let defaulted = json!({"ownerReferences": [{"uid": "b"}, {"uid": "a"}], "ports": [{"name": "a", "port": 1, "targetPort": 1}]});
        assert!(covers(&defaulted, &wanted));
        for (field, edit) in [
            ("ownerReferences", json!([{"uid": "b"}])),
            ("endpoints", json!([{}])),
            ("ports", json!([{"name": "a", "port": 2}])),
            ("ports", json!([{"name": "a", "port": 1}, {"name": "b", "port": 2}])),
        ] {
            let mut live = defaulted.clone();
            live[field] = edit;
            assert!(!covers(&live, &wanted), "{field}");
        }
    }
}

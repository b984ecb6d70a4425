//! Keeps the child objects of a user's resource in the state that the controller rendered.

use arpscope_api::{Handle, ObjectKey, Write, digest};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cache::{Cache, Child},
    config::NAME,
    kind::{Kind, MANAGED_BY},
    plan::ReconcilePlan,
};
/// An annotation with a digest of the rendered object. The digest changes when a field is no longer rendered, which
/// comparing the rendered fields would miss.
const RENDERED: &str = "arpscope.dev/rendered";
/// An annotation with a Deployment's UID, and the generation at which its spec was last made exactly as rendered.
const CHECKED: &str = "arpscope.dev/checked";
/// The annotation that `kubectl rollout restart` puts on a pod template. It only restarts the pods, so it is not undone
/// as an edit.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// The desired state of a child object.
#[derive(Clone, Debug)]
pub(crate) struct Rendered {
    kind: Kind,
    key: ObjectKey,
    /// The whole object except its type, name and owner.
    body: Value,
    /// Whether the object is created once, and never updated.
    once: bool,
}

/// How a live object compares with the rendered one.
#[derive(Debug, PartialEq)]
pub(crate) enum ChildState {
    Settled,
    /// The object is being created, corrected or deleted. The message names it.
    Changing(String),
    /// Someone else's object has the same name. The message says so.
    Foreign(String),
    /// The API server refused the write. The message says why.
    Refused(String),
}

impl Rendered {
    pub(crate) fn new(kind: Kind, key: ObjectKey, body: &impl Serialize) -> Self {
        Self { kind, key, body: json!(body), once: false }
    }

    pub(crate) fn never_updated(self) -> Self {
        Self { once: true, ..self }
    }

    fn namespace(&self) -> Option<String> {
        Some(self.key.namespace.clone()).filter(|namespace| !namespace.is_empty())
    }

    fn manifest(&self, owner: &Handle) -> Value {
        let resource = self.kind.resource();
        let mut manifest = self.body.clone();
        manifest["apiVersion"] = json!(resource.api_version);
        manifest["kind"] = json!(resource.kind);
        let metadata = &mut manifest["metadata"];
        metadata["name"] = json!(self.key.name);
        if let Some(namespace) = self.namespace() {
            metadata["namespace"] = json!(namespace);
        }
        metadata["labels"][MANAGED_BY] = json!(NAME);
        metadata["annotations"][RENDERED] = json!(digest(&self.body));
        metadata["ownerReferences"] = json!([owner.as_owner(true)]);
        manifest
    }

    /// Plans the writes that make the live object match the rendered one, unless the live object is someone else's.
    pub(crate) fn ensure(&self, owner: &Handle, cache: &Cache, plan: &mut ReconcilePlan) -> ChildState {
        let manifest = self.manifest(owner);
        let name = format!("{:?} {}", self.kind, self.key);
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
                    namespace: self.namespace(),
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

    /// The writes that make a live object match the rendered one. An object that belonged to an earlier owner of the
    /// same name is adopted.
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
        // Ports are patched first. An apply can't remove a port that someone else added, and is refused while two ports
        // have the same name.
        let ports = |object: &Value| json!({"spec": {"ports": object["spec"]["ports"]}});
        let ports_differ = !covers(&ports(&live.object), &ports(&manifest));
        let patch = Write::patch_json(&live.handle, &ports(&live.object), &ports(&manifest)).filter(|_| ports_differ);
        patch.into_iter().chain([Write::apply(live.handle.clone(), manifest)]).collect()
    }

    /// Whether there is a live object of this name. If it changes, the plan is made again.
    pub(crate) fn exists(&self, cache: &Cache, plan: &mut ReconcilePlan) -> bool {
        plan.children.push((self.kind, self.key.clone()));
        cache.child(self.kind, &self.key).is_some()
    }

    /// Whether the live object is as rendered. If it changes, the plan is made again.
    pub(crate) fn is_settled(&self, owner: &Handle, cache: &Cache, plan: &mut ReconcilePlan) -> bool {
        self.exists(cache, plan) && self.ensure(owner, cache, &mut ReconcilePlan::default()) == ChildState::Settled
    }

    /// Plans the object's deletion, if it exists and is the owner's.
    pub(crate) fn remove(&self, owner: &Handle, cache: &Cache, plan: &mut ReconcilePlan) {
        if let Some(live) = cache.child(self.kind, &self.key).filter(|live| live.is_owned_by(owner) && !live.deleting) {
            plan.children.push((self.kind, self.key.clone()));
            plan.write(Some(Write::delete(live.handle.clone())));
        }
    }
}

/// The write that keeps some of the controller's own state in a ConfigMap, which has no owner.
pub(crate) fn store_in_config_map(cache: &Cache, key: ObjectKey, data_key: &str, state: &Value) -> Write {
    let live = cache.child(Kind::ConfigMap, &key).map(|live| live.handle.clone());
    let metadata = ObjectMeta {
        name: Some(key.name),
        namespace: Some(key.namespace),
        labels: Some([(MANAGED_BY.to_owned(), NAME.to_owned())].into()),
        ..ObjectMeta::default()
    };
    let handle = live.unwrap_or_else(|| Kind::ConfigMap.handle(&metadata));
    let data = Some([(data_key.to_owned(), state.to_string())].into());
    Write::apply(handle, json!(ConfigMap { metadata, data, ..ConfigMap::default() }))
}

/// The merge patch that makes a Deployment's spec exactly as rendered, if its generation has changed since the last
/// check.
///
/// An apply would leave in place a container or a variable that someone added. A comparison can't tell such edits from
/// what the server's defaults and admission add. Those additions come back after this patch.
fn undo_edits(live: &Child, manifest: &Value) -> Option<Write> {
    let metadata = &live.object["metadata"];
    let mut spec = manifest["spec"].clone();
    let uid = live.handle.uid.as_deref()?;
    let generation = live.generation?;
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

/// Whether a live object has every rendered field. Equality would never hold, because the server adds defaults and
/// drops zero values.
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

//! One request that changes one object.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};
use serde::Serialize;
use serde_json::{Value, json};

use super::merge_diff;
use crate::ObjectKey;

/// Identifies an object, as it was last seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handle {
    /// The object's group and version, such as `apps/v1`.
    pub api_version: String,
    /// The object's kind, such as `Deployment`.
    pub kind: String,
    /// The object's namespace. None for a cluster-scoped object.
    pub namespace: Option<String>,
    /// The object's `metadata.name`.
    pub name: String,
    /// The object's UID. None if the object has not been read from the API server.
    pub uid: Option<String>,
    /// The resource version that was read, if any.
    pub resource_version: Option<String>,
    /// The URL path of the object's collection.
    pub(super) collection: String,
}

impl Handle {
    /// The handle of an object of a statically known kind.
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self::new::<K>(&(), object.meta())
    }

    /// The handle of the object of this kind with this metadata.
    pub fn new<K: Resource>(kind: &K::DynamicType, metadata: &ObjectMeta) -> Self {
        Self {
            api_version: K::api_version(kind).into_owned(),
            kind: K::kind(kind).into_owned(),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            collection: K::url_path(kind, metadata.namespace.as_deref()),
        }
    }

    /// The object's namespace and name.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }

    /// An owner reference, which makes the garbage collector delete a dependent along with this object.
    pub fn as_owner(&self, controller: bool) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            name: self.name.clone(),
            uid: self.uid.clone().unwrap_or_default(),
            controller: controller.then_some(true),
            block_owner_deletion: None,
        }
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.key())
    }
}

/// The kind of request that a [`Write`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Creates the object, and fails if it exists.
    Create,
    /// Deletes the object.
    Delete,
    /// A JSON merge patch of the spec and metadata.
    Patch,
    /// A JSON merge patch of the status subresource.
    PatchStatus,
    /// A forced server-side apply.
    Apply,
}

/// A request, ready to send.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    operation: Operation,
    target: Handle,
    body: Value,
}

/// Converts a value to JSON. This cannot fail, because Kubernetes objects have only string keys.
fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn without_status(object: &impl Serialize) -> Value {
    let mut object = to_json(object);
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    object
}

impl Write {
    /// Creates this object, without its status.
    pub fn create<K: Resource<DynamicType = ()> + Serialize>(object: &K) -> Self {
        Self { operation: Operation::Create, target: Handle::of(object), body: without_status(object) }
    }

    /// Deletes the object with this UID, never a later one of the same name. Its dependents are deleted in the
    /// background.
    pub fn delete(target: Handle) -> Self {
        let body = json!({"propagationPolicy": "Background", "preconditions": {"uid": target.uid}});
        Self { operation: Operation::Delete, target, body }
    }

    /// The merge patch from `old`'s spec and metadata to `new`'s. The patch never includes the status.
    pub fn patch<K: Resource<DynamicType = ()> + Serialize>(old: &K, new: &K) -> Option<Self> {
        let body = merge_diff(&without_status(old), &without_status(new))?;
        let write = Self { operation: Operation::Patch, target: Handle::of(old), body };
        // A merge patch replaces a whole list, and other controllers add owners too. So a change of owners requires the
        // object to be unchanged.
        Some(if old.meta().owner_references == new.meta().owner_references { write } else { write.if_unchanged() })
    }

    /// Like [`Self::patch`], for parts of an object that is held as JSON. The patch never changes a later object of the
    /// same name.
    pub fn patch_json(target: &Handle, old: &Value, new: &Value) -> Option<Self> {
        let mut body = merge_diff(&without_status(old), &without_status(new))?;
        body["metadata"]["uid"] = json!(target.uid);
        Some(Self { operation: Operation::Patch, target: target.clone(), body })
    }

    /// The merge patch from one status to another, for the status subresource. The patch never includes the spec.
    pub fn patch_status(target: &Handle, old: &impl Serialize, new: &impl Serialize) -> Option<Self> {
        Self::patch_status_json(target, &to_json(old), &to_json(new))
    }

    /// Like [`Self::patch_status`], but avoids copying statuses that are already JSON.
    pub fn patch_status_json(target: &Handle, old: &Value, new: &Value) -> Option<Self> {
        let body = Value::from_iter([("status", merge_diff(old, new)?)]);
        Some(Self { operation: Operation::PatchStatus, target: target.clone(), body })
    }

    /// A server-side apply of the fields that arpscope manages. With a UID, the apply changes only the object that was
    /// read. Without one it can only create, so it never takes over an object that is not yet in the cache.
    pub fn apply(target: Handle, mut object: Value) -> Self {
        match &target.uid {
            Some(uid) => object["metadata"]["uid"] = json!(uid),
            // No stored object has this resource version, so an update fails. A create ignores the version.
            None => object["metadata"]["resourceVersion"] = json!("1"),
        }
        Self { operation: Operation::Apply, target, body: object }
    }

    /// A server-side apply that creates the object, or changes whichever object has its name.
    pub fn apply_to_any(target: Handle, object: Value) -> Self {
        Self { operation: Operation::Apply, target, body: object }
    }

    /// Makes a patch fail with a conflict if the object has changed since it was read.
    #[must_use]
    pub fn if_unchanged(mut self) -> Self {
        self.body["metadata"]["resourceVersion"] = json!(self.target.resource_version);
        self
    }

    /// The kind of request.
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// The object that the request changes.
    pub fn target(&self) -> &Handle {
        &self.target
    }

    /// The request's body.
    pub fn body(&self) -> &Value {
        &self.body
    }
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.operation {
            Operation::Create => "create",
            Operation::Delete => "delete",
            Operation::Patch => "patch",
            Operation::PatchStatus => "patch the status of",
            Operation::Apply => "apply",
        };
        write!(out, "{verb} {}", self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CustomNodeConfig;

    fn config(site: &str, state: &str) -> CustomNodeConfig {
        let metadata = json!({"name": "edge-1", "resourceVersion": "7"});
        serde_json::from_value(
            json!({"metadata": metadata, "spec": {"site": site}, "status": {"liveness": {"state": state}}}),
        )
        .unwrap()
    }

    #[test]
    fn each_patch_carries_only_its_own_half() {
        let old = config("a", "Reporting");
        let new = config("b", "AgentDown");
        assert_eq!(Write::patch(&old, &new).unwrap().body, json!({"spec": {"site": "b"}}));
        let status = Write::patch_status(&Handle::of(&old), &old.status, &new.status).unwrap();
        assert_eq!(status.body, json!({"status": {"liveness": {"state": "AgentDown"}}}));
        assert_eq!(status.to_string(), "patch the status of CustomNodeConfig edge-1");
    }

    #[test]
    fn no_difference_means_no_request() {
        let old = config("a", "Reporting");
        assert_eq!(Write::patch(&old, &config("a", "AgentDown")), None);
        assert_eq!(Write::patch_status(&Handle::of(&old), &old.status, &config("b", "Reporting").status), None);
    }

    #[test]
    fn a_change_of_owners_cannot_overwrite_anothers() {
        let old = config("a", "Reporting");
        let mut new = config("a", "Reporting");
        new.metadata.owner_references = Some(vec![Handle::of(&old).as_owner(false)]);
        assert_eq!(Write::patch(&old, &new).unwrap().body["metadata"]["resourceVersion"], "7");
    }
}

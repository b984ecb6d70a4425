//! The cached form of an object of a kind that the controller creates.

use arpscope_api::Handle;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    config::NAME,
    kind::{Kind, MANAGED_BY},
};

/// An object of a kind that the controller creates. The object may belong to someone else.
#[derive(Debug)]
pub(crate) struct Child {
    pub(crate) handle: Handle,
    pub(crate) generation: Option<i64>,
    /// The object's controller owner reference.
    controller: Option<OwnerReference>,
    pub(crate) deleting: bool,
    /// The whole object, or null if it has nothing to do with arpscope.
    pub(crate) object: Value,
}

impl Child {
    pub(crate) fn new(kind: Kind, object: DynamicObject) -> Self {
        let controller = object.owner_references().iter().find(|owner| owner.controller == Some(true)).cloned();
        let handle = kind.handle(&object.metadata);
        let deleting = object.metadata.deletion_timestamp.is_some();
        let labelled = object.labels().get(MANAGED_BY).is_some_and(|manager| manager == NAME);
        let ours = controller.as_ref().map_or(labelled, |owner| owner.api_version.starts_with("edge.arpscope.dev/"));
        let generation = object.metadata.generation;
        let mut object = if ours { json!(object) } else { Value::Null };
        if ours {
            // The items of a list come without `apiVersion` and `kind`.
            object["apiVersion"] = json!(handle.api_version);
            object["kind"] = json!(handle.kind);
        }
        Self { handle, generation, controller, deleting, object }
    }

    /// Decodes one of the object's top-level fields, such as `status`.
    pub(crate) fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(&self.object[name]).ok()
    }

    /// Whether arpscope created the object for this owner or for an earlier owner of the same name. An orphaned object
    /// of arpscope's counts too.
    pub(crate) fn is_owned_by(&self, owner: &Handle) -> bool {
        !self.object.is_null()
            && self
                .controller
                .as_ref()
                .is_none_or(|controller| controller.kind == owner.kind && controller.name == owner.name)
    }

    pub(crate) fn owner_uid(&self) -> Option<&str> {
        self.controller.as_ref().map(|owner| owner.uid.as_str())
    }
}

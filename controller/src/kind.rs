//! The kinds of object that the controller creates.

use std::collections::BTreeSet;

use arpscope_api::{Handle, ObjectKey};
use k8s_openapi::api::{apps, batch, core, discovery, rbac};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};

use crate::config::Config;

/// A label on everything that the controller creates. Its value is the controller's name.
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Identifies one child object.
pub(crate) type ChildKey = (Kind, ObjectKey);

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

    /// The namespaces in which the controller creates objects of this kind. The chart's RBAC grants the same ones.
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

//! The kinds of object that the controller creates.

use std::collections::BTreeSet;

use arpscope_api::{Handle, ObjectKey};
use k8s_openapi::api::{apps, batch, core, discovery, rbac};
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
};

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
    ClusterRole,
    ClusterRoleBinding,
}

impl Kind {
    pub(crate) const ALL: [Self; 10] = [
        Self::Deployment,
        Self::Job,
        Self::ConfigMap,
        Self::Service,
        Self::EndpointSlice,
        Self::RoleBinding,
        Self::Role,
        Self::ClusterRoleBinding,
        Self::ClusterRole,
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
            Self::ClusterRole => ApiResource::erase::<rbac::v1::ClusterRole>(&()),
            Self::ClusterRoleBinding => ApiResource::erase::<rbac::v1::ClusterRoleBinding>(&()),
        }
    }

    /// The namespaces in which the controller creates objects of this kind. The chart's RBAC grants the same ones. A
    /// cluster-scoped kind has the empty one.
    pub(crate) fn namespaces(self, config: &Config) -> BTreeSet<&str> {
        let namespaces: Vec<&String> = match self {
            Self::Deployment | Self::Role | Self::RoleBinding => {
                config.scanner_namespaces.iter().chain([&config.namespace]).collect()
            }
            Self::Job | Self::ConfigMap => vec![&config.namespace],
            Self::Service | Self::EndpointSlice => config.namespaces.iter().collect(),
            Self::ServiceAccount => {
                config.scanner_namespaces.iter().chain([&config.namespace]).chain(&config.account_namespace).collect()
            }
            Self::ClusterRole | Self::ClusterRoleBinding => {
                return config.account_namespace.iter().map(|_| "").collect();
            }
        };
        namespaces.into_iter().map(String::as_str).collect()
    }

    /// The objects of this kind in one of its [`Self::namespaces`].
    pub(crate) fn api<K>(self, kube: &kube::Client, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        match namespace {
            "" => Api::all_with(kube.clone(), &self.resource()),
            _ => Api::namespaced_with(kube.clone(), namespace, &self.resource()),
        }
    }

    pub(crate) fn handle(self, metadata: &ObjectMeta) -> Handle {
        Handle::new::<DynamicObject>(&self.resource(), metadata)
    }
}

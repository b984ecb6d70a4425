//! Deletes the objects that the controller created. Their owners are users' resources, which stay, so neither Helm nor
//! the garbage collector would delete them.

use anyhow::Context;
use arpscope_api::{Client, Handle, Write, within_deadline};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api,
    api::{DynamicObject, ListParams, ObjectMeta},
};

use crate::{
    config::{Config, NAME},
    kind::{Kind, MANAGED_BY},
};

pub(crate) async fn run(kube: &kube::Client, client: &dyn Client, config: &Config) -> anyhow::Result<()> {
    let ours = ListParams::default().labels(&format!("{MANAGED_BY}={}", NAME));
    for kind in Kind::ALL {
        for namespace in kind.namespaces(config) {
            let api = Api::<DynamicObject>::namespaced_with(kube.clone(), namespace, &kind.resource());
            let list = within_deadline(api.list_metadata(&ours)).await;
            for object in list.with_context(|| format!("cannot list each {kind:?} in {namespace}"))? {
                let write = Write::delete(kind.handle(&object.metadata));
                client.send(&write).await?;
                tracing::info!("{write}: done");
            }
        }
    }
    let lease =
        ObjectMeta { name: Some(NAME.into()), namespace: Some(config.namespace.clone()), ..ObjectMeta::default() };
    client.send(&Write::delete(Handle::new::<Lease>(&(), &lease))).await?;
    Ok(())
}

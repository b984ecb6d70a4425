//! Deletes the objects that the controller created. Their owners are users' resources, which stay, so neither Helm nor
//! the garbage collector would delete them.

use anyhow::Context;
use arpscope_api::{Client, Guarded, Handle, Site, Write, within_deadline};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api,
    api::{DynamicObject, ListParams, ObjectMeta},
};

use crate::{
    config::{Config, NAME},
    kind::{Kind, MANAGED_BY},
    reconcile::set_finalizer,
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
    // With no controller, a finalizer would keep its Site, and the CRD, from ever being deleted.
    let sites = within_deadline(Api::<Guarded<Site>>::all(kube.clone()).list(&ListParams::default())).await;
    for site in sites.context("cannot list Sites")?.into_iter().filter_map(Guarded::into_readable) {
        if let Some(write) = set_finalizer(&site, false) {
            client.send(&write).await?;
        }
    }
    let lease =
        ObjectMeta { name: Some(NAME.into()), namespace: Some(config.namespace.clone()), ..ObjectMeta::default() };
    client.send(&Write::delete(Handle::new::<Lease>(&(), &lease))).await?;
    Ok(())
}

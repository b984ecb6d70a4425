//! Deletes the objects that the controller created. Their owners are users' resources, which stay, so neither Helm nor
//! the garbage collector would delete them.

use anyhow::Context;
use arpscope_api::{Client, Guarded, Handle, Site, Write, within_deadline};
use futures::{StreamExt, TryStreamExt, stream};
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

/// A large fleet has thousands of roles and bindings.
const DELETIONS_AT_ONCE: usize = 16;

pub(crate) async fn run(kube: &kube::Client, client: &dyn Client, config: &Config) -> anyhow::Result<()> {
    let ours = ListParams::default().labels(&format!("{MANAGED_BY}={}", NAME));
    for kind in Kind::ALL {
        // The nodes' accounts go with their namespace, which is the chart's.
        let stays = |namespace: &&str| config.account_namespace.as_deref() != Some(namespace);
        for namespace in kind.namespaces(config).into_iter().filter(stays) {
            let list = within_deadline(kind.api::<DynamicObject>(kube, namespace).list_metadata(&ours)).await;
            let objects = list.with_context(|| format!("cannot list each {kind:?} in {namespace:?}"))?;
            let writes = stream::iter(objects).map(|object| Ok(Write::delete(kind.handle(&object.metadata))));
            let delete = async |write: Write| client.send(&write).await.map(|_| tracing::info!("{write}: done"));
            writes.try_for_each_concurrent(DELETIONS_AT_ONCE, delete).await?;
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

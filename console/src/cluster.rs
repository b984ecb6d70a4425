//! The cluster that this program runs in.

use anyhow::{Context, anyhow};
use arpscope_api::{explain, within_deadline};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

pub(crate) async fn connect() -> anyhow::Result<kube::Client> {
    let mut cluster = kube::Config::infer().await.context("cannot find a cluster: set $KUBECONFIG, or run in a pod")?;
    // The console runs near the API server, so compression gains nothing. Retries are off because a person who waits
    // for a page is better served by an error than by a delay.
    cluster.disable_compression = true;
    cluster.default_retry = false;
    arpscope_api::connect(cluster).context("cannot set up a client for the cluster")
}

/// The cluster's identity. By convention that is the UID of `kube-system`, which lasts as long as the cluster.
pub(crate) async fn cluster_uid(kube: &kube::Client) -> anyhow::Result<String> {
    let namespace = within_deadline(Api::<Namespace>::all(kube.clone()).get_metadata("kube-system")).await;
    let namespace = namespace.map_err(|error| anyhow!("cannot tell which cluster this is: {}", explain(&error)))?;
    namespace.metadata.uid.context("kube-system has no UID")
}

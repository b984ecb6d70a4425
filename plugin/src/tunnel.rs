//! Reaching the console's local port, through the API server's port forwarding.

use anyhow::{Context, anyhow, bail};
use arpscope_api::{CONTROLLER_LEASE, within_deadline};
use http::{Request, StatusCode, header::HOST};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use kube::{Api, ResourceExt, api::ListParams};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    cluster::Cluster,
    remote::{DEADLINE, MAX_ANSWER_BYTES, unless_refused},
};

const LOCAL_PORT: u16 = 9714;
/// The most console replicas that the chart allows.
const MAX_REPLICAS: u8 = 5;

#[derive(Clone)]
pub(crate) struct Tunnel {
    pods: Api<Pod>,
    namespace: String,
}

impl Tunnel {
    /// Finds the console's namespace, which is that of the controller's Lease unless `-n` names another.
    pub(crate) async fn new(cluster: &Cluster) -> Self {
        let mut namespace = cluster.named_namespace.clone();
        if namespace.is_none() {
            let named = ListParams::default().fields(&format!("metadata.name={CONTROLLER_LEASE}"));
            let leases = within_deadline(Api::<Lease>::all(cluster.kube.clone()).list(&named)).await;
            namespace = leases.ok().and_then(|leases| leases.items.first()?.namespace());
        }
        let namespace = namespace.unwrap_or_else(|| cluster.kube.default_namespace().to_owned());
        Self { pods: Api::namespaced(cluster.kube.clone(), &namespace), namespace }
    }

    /// Connects to the first replica that accepts a connection.
    pub(crate) async fn connect(&self) -> anyhow::Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
        let mut refusals = Vec::new();
        for replica in 0..MAX_REPLICAS {
            match within_deadline(self.pods.portforward(&format!("arpscope-console-{replica}"), &[LOCAL_PORT])).await {
                Ok(mut forwarder) => return forwarder.take_stream(LOCAL_PORT).context("the port was not forwarded"),
                Err(kube::Error::Api(refusal)) => refusals.push(refusal),
                Err(error) => return Err(error).context("cannot reach the console"),
            }
        }
        let namespace = &self.namespace;
        match refusals.into_iter().find(|refusal| refusal.code != StatusCode::NOT_FOUND) {
            None => bail!("no console runs in the namespace {namespace}: set the chart's console.enabled, or pass -n"),
            Some(refusal) if refusal.code == StatusCode::FORBIDDEN => bail!(
                "you may not forward a port to a console in the namespace {namespace}: check that the chart's \
                 console.enabled is set, and ask to be among its viewers"
            ),
            Some(refusal) => bail!("cannot reach the console ({}): {}", refusal.message, self.where_to_look()),
        }
    }

    fn where_to_look(&self) -> String {
        format!("see `kubectl -n {} describe pod arpscope-console-0`", self.namespace)
    }

    /// The JSON at a path of the API.
    pub(crate) async fn get(&self, path: &str) -> anyhow::Result<Value> {
        let stream = TokioIo::new(self.connect().await?);
        let exchange = async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
            tokio::spawn(connection);
            let answer =
                sender.send_request(Request::get(path).header(HOST, "localhost").body(Empty::<Bytes>::new())?).await?;
            let body =
                Limited::new(answer.into_body(), MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok(serde_json::from_slice::<Value>(&body.to_bytes())?)
        };
        let answer = tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        let json =
            answer.map_err(|error| anyhow!("the console does not answer ({error}): {}", self.where_to_look()))?;
        unless_refused(json)
    }
}

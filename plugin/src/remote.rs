//! Asking the console at `--console`, as the user.

use std::time::Duration;

use anyhow::{anyhow, bail};
use arpscope_api::{ConsoleUrl, explain};
use http::{Request, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde_json::Value;

pub(crate) const MAX_ANSWER_BYTES: usize = 128 << 20;
pub(crate) const DEADLINE: Duration = Duration::from_secs(45);

#[derive(Clone)]
pub(crate) struct Remote {
    url: ConsoleUrl,
    /// A Kubernetes client that points at the console, since it knows how to get the kubeconfig's token.
    client: kube::Client,
}

/// Fails if a console's answer is a refusal.
pub(crate) fn unless_refused(json: Value) -> anyhow::Result<Value> {
    match json["error"].as_str() {
        Some(error) => bail!("the console says: {error}"),
        None => Ok(json),
    }
}

impl Remote {
    pub(crate) fn new(url: ConsoleUrl, client: kube::Client) -> Self {
        Self { url, client }
    }

    /// The JSON at a path of the API.
    pub(crate) async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.ask(Request::get(path).body(Body::empty())?).await
    }

    /// Posts a form to a path of the API.
    pub(crate) async fn post(&self, path: &str, fields: &[(&str, &str)]) -> anyhow::Result<()> {
        let request = Request::post(path).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        self.ask(request.body(serde_urlencoded::to_string(fields)?.into_bytes().into())?).await.map(drop)
    }

    async fn ask(&self, request: Request<Body>) -> anyhow::Result<Value> {
        let url = &self.url;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok((head.status, body.to_bytes()))
        };
        let answer = tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|late| Err(late.into()));
        let (status, body) = answer.map_err(|error| {
            let cause = explain(error.as_ref());
            let remedy = if cause.contains("certificate") { ": pass its CA as --certificate-authority" } else { "" };
            anyhow!("cannot reach the console at {url} ({cause}){remedy}")
        })?;
        match serde_json::from_slice(&body) {
            _ if status == StatusCode::UNAUTHORIZED => bail!(
                "the console at {url} takes only a token of its own cluster: pass --token, or the --context of that \
                 cluster if it signs you in by a token"
            ),
            Ok(json) => unless_refused(json),
            Err(_) => bail!("{url} answered {status}, and not as an arpscope console does"),
        }
    }
}

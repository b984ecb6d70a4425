//! The relay's requests to its hub.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use arpscope_api::ConsoleUrl;
use arpscope_notation::text::{self, printable, shortened};
use http::{Request, StatusCode, header};
use miniz_oxide::deflate::compress_to_vec_zlib;
use serde::de::DeserializeOwned;
use ureq::{Agent, Proxy};

use crate::{
    tls,
    wire::{Briefing, CLUSTER_UID, Listing, OBJECTS_PATH, ORDERS_PATH, Push, Refused, Stored, Wait},
};

/// The time for a request, besides that for its body and the time for which the hub may hold it.
const DEADLINE: Duration = Duration::from_secs(20);
/// A push's deadline grows by one second for every so many bytes, to allow for a slow uplink.
const BYTES_PER_SECOND: usize = 1000;
const MAX_ANSWER_BYTES: u64 = 4 << 20;
/// The longest `Retry-After` that is obeyed.
const LONGEST_RETRY_AFTER: u64 = 600;

/// A request that did not succeed.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) message: String,
    /// The status, if the hub itself refused the request.
    pub(super) refusal: Option<StatusCode>,
    pub(super) retry_after: Duration,
}

impl Failure {
    fn new(message: String) -> Self {
        Self { message, refusal: None, retry_after: Duration::ZERO }
    }
}

#[derive(Clone)]
pub(super) struct Link {
    agent: Agent,
    hub: ConsoleUrl,
    token_file: PathBuf,
    pub(super) cluster_uid: String,
}

fn read_token(path: &Path) -> anyhow::Result<String> {
    let text = File::open(path).and_then(text::read).with_context(|| format!("cannot read {}", path.display()))?;
    let token = text.trim();
    ensure!(!token.is_empty(), "{} is empty", path.display());
    ensure!(
        token.len() <= 512 && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} must hold only the token: one word, as it follows `token:` in the Secret",
        path.display()
    );
    Ok(token.to_owned())
}

impl Link {
    pub(super) fn new(hub: ConsoleUrl, token_file: PathBuf, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        read_token(&token_file)?;
        // Every header is sent 1,700 times a day, so there are few.
        let config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent("arpscope")
            .accept("")
            .accept_encoding("")
            .timeout_connect(Some(DEADLINE))
            .proxy(Proxy::try_from_env().filter(|_| hub.is_secure()))
            .tls_config(tls::trusting(ca_file)?);
        Ok(Self { agent: config.build().into(), hub, token_file, cluster_uid: String::new() })
    }

    pub(super) async fn list(&self) -> Result<Listing, Failure> {
        self.call(OBJECTS_PATH.to_owned(), None, Duration::from_mins(5)).await
    }

    pub(super) async fn push(&self, push: Push) -> Result<Stored, Failure> {
        let body = compress_to_vec_zlib(&serde_json::to_vec(&push).unwrap_or_default(), 6);
        drop(push);
        let sending = Duration::from_secs((body.len() / BYTES_PER_SECOND) as u64);
        self.call(OBJECTS_PATH.to_owned(), Some(body), DEADLINE * 2 + sending).await
    }

    pub(super) async fn wait(&self, wait: &Wait) -> Result<Briefing, Failure> {
        let target = format!("{ORDERS_PATH}?{}", serde_urlencoded::to_string(wait).unwrap_or_default());
        self.call(target, None, DEADLINE / 2 + Duration::from_secs(wait.seconds)).await
    }

    async fn call<T>(&self, target: String, body: Option<Vec<u8>>, deadline: Duration) -> Result<T, Failure>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let link = self.clone();
        let done = tokio::task::spawn_blocking(move || link.call_blocking(&target, body, deadline)).await;
        done.unwrap_or_else(|error| Err(Failure::new(error.to_string())))
    }

    fn send(
        &self,
        request: Request<impl ureq::AsSendBody>,
        deadline: Duration,
    ) -> Result<http::Response<Vec<u8>>, ureq::Error> {
        let request = self.agent.configure_request(request).timeout_global(Some(deadline)).build();
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(http::Response::from_parts(head, body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?))
    }

    fn call_blocking<T: DeserializeOwned>(
        &self,
        target: &str,
        body: Option<Vec<u8>>,
        deadline: Duration,
    ) -> Result<T, Failure> {
        let hub = &self.hub;
        let token = read_token(&self.token_file).map_err(|error| Failure::new(format!("{error:#}")))?;
        let head = Request::builder()
            .uri(format!("{hub}{target}"))
            .header(header::AUTHORIZATION, format!("Bearer {token}"))
            .header(CLUSTER_UID, &self.cluster_uid);
        let exchange = || match body {
            Some(body) => {
                let head = head.method("POST").header(header::CONTENT_TYPE, "application/zlib");
                self.send(head.body(body)?, deadline)
            }
            None => self.send(head.body(())?, deadline),
        };
        let answer = exchange().map_err(|error| {
            let remedy = match error.to_string() {
                cause if cause.contains("certificate") => ": check relay.hub and the relay's CA",
                cause if cause.contains("corrupt message") => {
                    ": that port has no TLS, so give the address of the hub's Ingress"
                }
                _ => "",
            };
            Failure::new(format!("cannot reach {hub} ({error}){remedy}"))
        })?;
        let status = answer.status();
        if status.is_success()
            && let Ok(read) = serde_json::from_slice(answer.body())
        {
            return Ok(read);
        }
        let Ok(Refused { error }) = serde_json::from_slice(answer.body()) else {
            let advice = match status.as_u16() {
                413 => "let the proxy in front of the hub take bodies of 1 MB",
                500.. => "the hub may be down behind its proxy",
                _ => "check that this is the address of a console, of a release that takes relays",
            };
            return Err(Failure::new(format!("{hub} answered {status}, and not as a hub does: {advice}")));
        };
        let seconds = answer.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure {
            message: format!("the hub refuses: {}", printable(&shortened(&error, 500))),
            refusal: Some(status),
            retry_after: Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_RETRY_AFTER)),
        })
    }
}

//! Leader election on a Lease, by client-go's rules.
//!
//! `kube-lease-manager` is not used, because it stays leader while it can't reach the API server, and it compares wall
//! clocks across machines. Here leadership expires by itself, on the local monotonic clock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{Client, Write};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, api::ObjectMeta};
use tokio::sync::watch;

use crate::config::NAME;

/// A Lease that hasn't changed for this long is free. Together with [`RETRY`], this limits a takeover to 16 s.
const DURATION: Duration = Duration::from_secs(12);
/// The leader stops writing this long after its last renewal, well before another replica may start.
const TERM: Duration = Duration::from_secs(8);
const RETRY: Duration = Duration::from_secs(2);

/// The time until which this process is the leader, and may write.
#[derive(Clone)]
pub(crate) struct Term(watch::Receiver<Instant>);

impl Term {
    pub(crate) fn is_current(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    pub(crate) async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

pub(crate) struct Elector {
    api: Api<Lease>,
    client: Arc<dyn Client>,
    namespace: String,
    identity: String,
    uncontested: bool,
    /// The Lease's resource version when it was last read.
    seen_version: Option<String>,
    /// When `seen_version` last changed.
    seen_since: Instant,
    term: watch::Sender<Instant>,
}

impl Elector {
    /// An `uncontested` elector leads without a Lease.
    pub(crate) fn new(kube: kube::Client, client: Arc<dyn Client>, namespace: &str, uncontested: bool) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.to_owned());
        Self {
            api: Api::namespaced(kube, namespace),
            client,
            namespace: namespace.to_owned(),
            identity: format!("{host}_{:08x}", fastrand::u32(..)),
            uncontested,
            seen_version: None,
            seen_since: Instant::now(),
            term: watch::Sender::new(Instant::now()),
        }
    }

    pub(crate) fn term(&self) -> Term {
        Term(self.term.subscribe())
    }

    pub(crate) async fn campaign(&mut self) {
        let mut was_leading = false;
        let mut failed = false;
        loop {
            let began = Instant::now();
            let result =
                tokio::time::timeout(TERM / 2, self.try_to_hold()).await.map_err(anyhow::Error::from).flatten();
            match &result {
                Ok(holds_lease) => {
                    let term_ends = if *holds_lease { began + TERM } else { began };
                    self.term.send_replace(term_ends);
                }
                Err(error) if !failed => tracing::warn!("cannot hold the Lease: {error:#}"),
                Err(_) => {}
            }
            failed = result.is_err();
            let is_leading = self.term().is_current();
            if is_leading != was_leading {
                tracing::info!(
                    identity = self.identity,
                    "{}",
                    if is_leading { "leading" } else { "no longer leading" }
                );
            }
            was_leading = is_leading;
            tokio::time::sleep_until((began + RETRY).into()).await;
        }
    }

    async fn try_to_hold(&mut self) -> anyhow::Result<bool> {
        if self.uncontested {
            return Ok(true);
        }
        let stored = self.api.get_opt(NAME).await?;
        let metadata =
            ObjectMeta { name: Some(NAME.into()), namespace: Some(self.namespace.clone()), ..ObjectMeta::default() };
        let mut lease = stored.clone().unwrap_or(Lease { metadata, spec: None });
        if self.seen_version != lease.metadata.resource_version {
            self.seen_version.clone_from(&lease.metadata.resource_version);
            self.seen_since = Instant::now();
        }
        let spec = lease.spec.get_or_insert_default();
        let now = MicroTime(jiff::Timestamp::now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let theirs = spec
                .lease_duration_seconds
                .and_then(|seconds| seconds.try_into().ok())
                .map_or(DURATION, Duration::from_secs);
            if spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty())
                && self.seen_since.elapsed() < theirs
            {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        let write = stored
            .map_or_else(|| Some(Write::create(&lease)), |old| Write::patch(&old, &lease).map(Write::if_unchanged));
        match self.client.send(&write.ok_or_else(|| anyhow::anyhow!("the clock stands still"))?).await {
            Err(error) if error.is_conflict() => Ok(false),
            result => Ok(result.map(|_| true)?),
        }
    }

    /// Releases the Lease, so that another replica need not wait for it to expire.
    pub(crate) async fn resign(&self) {
        let was_leading = self.term.send_replace(Instant::now()) > Instant::now();
        let release = async {
            let old = self.api.get(NAME).await.ok()?;
            let mut new = old.clone();
            new.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.identity)?;
            self.client.send(&Write::patch(&old, &new)?.if_unchanged()).await.ok()
        };
        if was_leading && !self.uncontested {
            drop(tokio::time::timeout(RETRY, release).await);
        }
    }
}

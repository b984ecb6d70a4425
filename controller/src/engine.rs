//! The main loop, which connects the watches, the work queue and the API server.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use arpscope_api::{Client, Write, WriteError, explain, outdated_crds, within_deadline};
use arpscope_daemon::Health;
use futures::{
    StreamExt,
    stream::{FuturesUnordered, select_all},
};
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::watch, time::MissedTickBehavior};
use tracing::{Instrument, Span};

use crate::{
    cache::Cache,
    config::Config,
    key::Key,
    lease::Term,
    metrics::Metrics,
    plan::{ReconcilePlan, Step},
    queue::Queue,
    reconcile,
    sources::{Input, Source, feeds},
    watch_sync::WatchSync,
};

/// The most keys that are planned before the watches and the Lease get a turn to run.
const PLANS_PER_TICK: usize = 200;
/// How long a reconcile waits for the watches to deliver its own writes.
const OWN_WRITES_WAIT: Duration = Duration::from_secs(5);
/// How often to look for agents' Leases that have lapsed.
const HEARTBEAT_CHECK: Duration = Duration::from_secs(5);
/// How often to check the CRDs while they are up to date, and while they are not.
const CRD_CHECK: Duration = Duration::from_mins(10);
const CRD_RECHECK: Duration = Duration::from_secs(10);

pub(crate) struct Engine {
    cache: Mutex<Cache>,
    kube: kube::Client,
    client: Arc<dyn Client>,
    term: Term,
    /// The newest resource version that each watch has delivered.
    versions: watch::Sender<HashMap<Source, u64>>,
    /// The last result of [`WatchSync::are_synced`].
    synced: AtomicBool,
    metrics: Metrics,
}

impl Engine {
    pub(crate) fn new(config: Config, kube: kube::Client, client: Arc<dyn Client>, term: Term) -> Self {
        let cache = Mutex::new(Cache::new(config));
        let versions = watch::Sender::default();
        Self { cache, kube, client, term, versions, synced: AtomicBool::new(false), metrics: Metrics::new() }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock()
    }

    fn may_act(&self) -> bool {
        self.synced.load(Ordering::Relaxed) && self.term.is_current()
    }

    /// Runs the loop for ever. A replica that isn't the leader keeps its cache warm, and keeps its queue for when it
    /// leads.
    pub(crate) async fn run(&self) {
        let feeds = feeds(&self.kube, &self.cache().config);
        let sources = || feeds.iter().map(|(source, _)| source.clone());
        let mut sync = WatchSync::new(sources(), self.cache().config.namespace.clone());
        self.versions.send_replace(sources().map(|source| (source, 0)).collect());
        let mut inputs =
            select_all(feeds.into_iter().map(|(source, inputs)| inputs.map(move |input| (source.clone(), input))));
        let mut queue = Queue::default();
        let mut running = FuturesUnordered::new();
        let mut term = self.term.clone();
        let mut heartbeat_checks = tokio::time::interval(HEARTBEAT_CHECK);
        heartbeat_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            for (key, urgency) in self.cache().take_dirty() {
                queue.push(key, urgency);
            }
            let mut planned = 0;
            while planned < PLANS_PER_TICK && self.may_act() {
                let Some(key) = queue.pop(Instant::now()) else { break };
                if sync.defer_if_unsynced(&key) {
                    queue.finish(key, true, None, Instant::now());
                    continue;
                }
                let began = Instant::now();
                let span = span(&key);
                let plan = span.in_scope(|| self.plan(&key));
                if plan.steps.is_empty() {
                    self.finish(&mut queue, key, &plan, true, began);
                } else {
                    running.push(async move { (self.execute(&plan).instrument(span).await, key, plan, began) });
                }
                planned += 1;
            }
            self.metrics.queue_depth.set(queue.len() as f64);
            let wake = queue.wake_at().filter(|_| self.may_act());
            tokio::select! {
                Some((succeeded, key, plan, began)) = running.next() => self.finish(&mut queue, key, &plan, succeeded, began),
                Some((source, input)) = inputs.next() => self.handle_input(source, input, &mut sync, &mut queue),
                _ = heartbeat_checks.tick(), if sync.are_synced() => self.cache().lapse_heartbeats(Instant::now()),
                () = term.changed() => {}
                () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now).into()), if wake.is_some() => {}
                () = tokio::task::yield_now(), if planned == PLANS_PER_TICK => {}
            }
        }
    }

    /// Compares the cluster's CRDs with this release's, for ever.
    pub(crate) async fn check_crds(&self) {
        let mut last_complaint = None;
        loop {
            let complaint = match outdated_crds(&self.kube).await {
                Ok(complaint) => {
                    self.metrics.outdated_crds.set(complaint.is_some().into());
                    complaint
                }
                Err(error) => Some(format!("cannot check that the CRDs are up to date: {}", explain(&error))),
            };
            if let Some(complaint) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                tracing::error!("{complaint}");
            }
            tokio::time::sleep(if complaint.is_some() { CRD_RECHECK } else { CRD_CHECK }).await;
            last_complaint = complaint;
        }
    }

    fn plan(&self, key: &Key) -> ReconcilePlan {
        let mut cache = self.cache();
        let mut plan = reconcile::plan(&cache, key, arpscope_api::now());
        cache.dependents.set(key, std::mem::take(&mut plan.children));
        plan
    }

    fn handle_input(&self, source: Source, input: Input, sync: &mut WatchSync, queue: &mut Queue) {
        match input {
            Input::Apply(apply, version) => {
                apply(&mut self.cache());
                self.versions.send_modify(|versions| {
                    versions.entry(source).and_modify(|newest| *newest = version.unwrap_or(0).max(*newest));
                });
            }
            Input::Synced => {
                for key in sync.sync(&source) {
                    let urgency = key.urgency();
                    queue.push(key, urgency);
                }
            }
            Input::Failed(cause) => {
                tracing::warn!(kind = source.kind, namespace = source.namespace, %cause, "cannot watch");
                sync.fail(source, cause.is_forbidden());
            }
        }
        self.synced.store(sync.are_synced(), Ordering::Relaxed);
    }

    fn finish(&self, queue: &mut Queue, key: Key, plan: &ReconcilePlan, succeeded: bool, began: Instant) {
        self.metrics.count_reconcile(key.kind(), succeeded, began.elapsed());
        let wait =
            plan.requeue_at.map(|at| at.duration_since(jiff::Timestamp::now()).try_into().unwrap_or(Duration::ZERO));
        // The time can come from a node's status, which is not trusted, so the wait is capped.
        let requeue_at = wait.map(|wait: Duration| Instant::now() + wait.min(Duration::from_hours(1)));
        queue.finish(key, succeeded, requeue_at, Instant::now());
    }

    async fn execute(&self, plan: &ReconcilePlan) -> bool {
        let mut succeeded = true;
        let mut written_versions = Vec::new();
        for step in &plan.steps {
            if let Err(error) = self.execute_step(step, &mut written_versions).await {
                tracing::warn!("{error:#}");
                succeeded = false;
            }
        }
        // Wait for the watches to deliver these writes. Planning again from a cache without them would repeat the
        // writes and their Events.
        let arrived = |versions: &HashMap<Source, u64>| {
            written_versions.iter().all(|(source, version)| {
                let cluster_wide = Source { namespace: String::new(), ..source.clone() };
                versions.get(source).or(versions.get(&cluster_wide)).is_none_or(|newest| newest >= version)
            })
        };
        drop(tokio::time::timeout(OWN_WRITES_WAIT, self.versions.subscribe().wait_for(arrived)).await);
        succeeded
    }

    async fn execute_step(&self, step: &Step, written_versions: &mut Vec<(Source, u64)>) -> anyhow::Result<()> {
        if let Some(name) = &step.unless_node_exists {
            let node = within_deadline(Api::<Node>::all(self.kube.clone()).get_metadata_opt(name)).await?;
            anyhow::ensure!(node.is_none(), "Node {name} exists but is not yet in the cache");
        }
        for write in &step.writes {
            anyhow::ensure!(self.term.is_current(), "will not {write}: no longer leading");
            written_versions.extend(self.send(write).await?);
        }
        Ok(())
    }

    async fn send(&self, write: &Write) -> anyhow::Result<Option<(Source, u64)>> {
        let result = self.client.send(write).await;
        let target = write.target();
        self.metrics.count_write(&target.kind, result.is_ok());
        if let Err(error) = &result
            && error.is_refusal()
            && error.code != Some(404)
        {
            self.cache().dependents.note_refusal(target, error.cause());
        }
        tracing::debug!(body = %write.body(), "{write}");
        if let Some(wait) = result.as_ref().err().map(WriteError::retry_after).filter(|wait| !wait.is_zero()) {
            // The key still counts as running while it sleeps, so a busy server gets fewer requests of all kinds.
            tokio::time::sleep(wait).await;
        }
        let version = result?.resource_version.and_then(|version| version.parse().ok());
        Ok(version.map(|version| (Source { kind: target.kind.clone(), namespace: target.key().namespace }, version)))
    }
}

/// A span that adds the key to every line logged during its reconcile.
fn span(key: &Key) -> Span {
    tracing::warn_span!("reconcile", kind = key.kind(), name = %key)
}

impl Health for Engine {
    fn metrics(&self) -> String {
        self.metrics.render(
            &self.cache(),
            self.term.is_current(),
            self.synced.load(Ordering::Relaxed),
            arpscope_api::now(),
        )
    }

    /// Always succeeds, because answering at all shows that the single thread is not stuck.
    fn live(&self) -> Result<(), &'static str> {
        Ok(())
    }

    fn ready(&self) -> Result<(), &'static str> {
        if self.synced.load(Ordering::Relaxed) { Ok(()) } else { Err("the caches are not in sync") }
    }
}

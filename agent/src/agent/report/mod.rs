//! Keeping one object's status equal to the latest report, over an uplink that comes and goes.

mod budget;
mod object_ref;
mod outbox;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{Backoff, Client, Handle, Notice, Report, WatchEvent, Write, WriteError};
use arpscope_daemon::{Registry, outcome};
use futures::{StreamExt, stream::BoxStream};
use kube::runtime::watcher;
use prometheus::{Gauge, IntCounterVec};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::budget::{Budget, Staleness, urgent_digest};
pub(super) use self::object_ref::Stored;
pub use self::{object_ref::ObjectRef, outbox::Outbox};

/// The fields of a status that are the controller's.
const NOT_OURS: [&str; 5] = ["liveness", "phase", "podNames", "modules", "assigned"];
const RETRIES: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(20) };
/// How long a stopping agent tries to get its last changes out.
const FAREWELL: Duration = Duration::from_secs(4);

/// What the reporter counts.
#[derive(Clone)]
pub struct ReporterMetrics {
    patches: IntCounterVec,
    events: IntCounterVec,
    pub(super) connected: Gauge,
}

impl ReporterMetrics {
    /// Registers them.
    pub fn new(registry: &Registry) -> Self {
        let counter = |name: &str, help: &str| {
            let counter = registry.counter(name, help, &["result"]);
            for succeeded in [true, false] {
                counter.with_label_values(&[outcome(succeeded)]);
            }
            counter
        };
        let connected = registry.gauge("api_connected", "1 while the agent can read and write its object.", &[]);
        Self {
            patches: counter("status_patches_total", "Patches of the status."),
            events: counter("events_total", "Events sent."),
            connected: connected.with_label_values::<&str>(&[]),
        }
    }
}

/// What the API server is believed to hold.
struct Known {
    handle: Handle,
    /// As text, which is a tenth the size of a `Value`.
    status: String,
}

/// Watches the agent's own object, and patches its status.
pub struct Reporter {
    object_ref: ObjectRef,
    kube: kube::Client,
    client: Arc<dyn Client>,
    reports: watch::Receiver<Option<Arc<Report>>>,
    outbox: Arc<Outbox>,
    metrics: ReporterMetrics,
    /// None while the object doesn't exist, or has not been read.
    known: Option<Known>,
    /// The watch has listed, and not failed since.
    synced: bool,
    /// Since when the status may have been out of date.
    stale_since: Option<Instant>,
    /// The [`urgent_digest`] of the last report that the status was known to equal.
    written_digest: String,
    /// The size of the status when it was last compared.
    size: usize,
    budget: Budget,
    /// Events that have left the outbox, and have yet to get through.
    unsent: VecDeque<Notice>,
    /// Failed requests in a row.
    failures: u32,
    /// The end of the backoff after the last failure.
    not_before: Instant,
}

impl Reporter {
    /// It reads through `kube`, and writes through `client`.
    pub fn new(
        object_ref: ObjectRef,
        kube: kube::Client,
        client: Arc<dyn Client>,
        reports: watch::Receiver<Option<Arc<Report>>>,
        outbox: Arc<Outbox>,
        metrics: ReporterMetrics,
    ) -> Self {
        let now = Instant::now();
        let (known, stale_since, unsent, budget) = (None, None, VecDeque::new(), Budget::new(now));
        Self {
            object_ref,
            kube,
            client,
            reports,
            outbox,
            metrics,
            known,
            synced: false,
            stale_since,
            written_digest: String::new(),
            size: 0,
            budget,
            unsent,
            failures: 0,
            not_before: now,
        }
    }

    /// Runs until `stop`. `on_object` sees each version of the object before anything is written over it.
    pub async fn run(mut self, mut on_object: impl FnMut(&Stored), stop: impl Future<Output = ()>) {
        tokio::select! {
            () = stop => {}
            () = self.keep_up(&mut on_object) => {}
        }
        if self.synced {
            self.stale_since = Some(Instant::now());
            drop(tokio::time::timeout(FAREWELL, self.write(true)).await);
        }
    }

    fn watch(&mut self) -> BoxStream<'static, WatchEvent<Stored>> {
        (self.synced, self.known) = (false, None);
        let only_ours = watcher::Config::default().fields(&self.object_ref.selector());
        arpscope_api::watch(self.object_ref.api(self.kube.clone()), only_ours).boxed()
    }

    async fn keep_up(&mut self, on_object: &mut impl FnMut(&Stored)) {
        let mut changes = self.watch();
        loop {
            self.metrics.connected.set((self.synced && self.known.is_some() && self.failures < 3).into());
            let due = self.next_write_at();
            let timer = tokio::time::sleep_until(due.unwrap_or(self.not_before).into());
            tokio::select! {
                biased;
                Some(change) = changes.next() => self.observe(change, on_object),
                Ok(()) = self.reports.changed() => self.stale_since = self.stale_since.or(Some(Instant::now())),
                () = timer, if due.is_some() => {
                    let Err(error) = self.write(false).await else {
                        self.failures = 0;
                        continue;
                    };
                    self.back_off(&error);
                    if error.code.is_none() {
                        // The write may have landed after all, and the watch is likely dead too.
                        self.metrics.connected.set(0.0);
                        tokio::time::sleep_until(self.not_before.into()).await;
                        changes = self.watch();
                    }
                }
            }
        }
    }

    fn observe(&mut self, change: WatchEvent<Stored>, on_object: &mut impl FnMut(&Stored)) {
        match change {
            WatchEvent::Apply(object) => {
                on_object(&object);
                let handle = self.object_ref.handle(&object);
                let version =
                    |handle: &Handle| handle.resource_version.as_deref().and_then(|text| text.parse::<u64>().ok());
                // The echo of an earlier patch can arrive after a later one has been made.
                let outdated = self.known.as_ref().is_some_and(|known| version(&handle) < version(&known.handle));
                if !(self.synced && outdated) {
                    self.known = Some(Known {
                        handle,
                        status: object.status.map(|json| Box::<str>::from(json).into()).unwrap_or_default(),
                    });
                    self.compare_unless_stale();
                }
            }
            WatchEvent::Delete(..) => self.known = None,
            WatchEvent::Synced => {
                (self.synced, self.failures) = (true, if self.stale_since.is_some() { self.failures } else { 0 });
                match &self.known {
                    Some(known) => tracing::info!("reporting into {}", known.handle),
                    None => tracing::info!(name = self.object_ref.name(), "waiting for the object to report into"),
                }
            }
            WatchEvent::Failed(cause) => {
                // One line for an outage, however long it lasts.
                if std::mem::take(&mut self.synced) || self.failures == 0 {
                    tracing::warn!(%cause, "cannot reach the API server; scanning goes on");
                }
                self.failures = self.failures.max(1);
            }
            WatchEvent::Unreadable(object) => tracing::warn!(object.cause, "cannot decode the object; nothing changes"),
            _ => {}
        }
    }

    /// Most versions are echoes, which must not make the next real change look like churn.
    fn compare_unless_stale(&mut self) {
        if self.stale_since.is_none() && self.status_patch().is_some() {
            self.stale_since = Some(Instant::now());
        }
    }

    /// When the budget lets the status be written, if it may be out of date.
    fn status_due_at(&self) -> Option<Instant> {
        Some(self.budget.allows_at(
            self.size,
            Staleness { since: self.stale_since?, urgent: self.urgent_digest() != self.written_digest },
        ))
    }

    fn urgent_digest(&self) -> String {
        self.reports.borrow().as_deref().map(urgent_digest).unwrap_or_default()
    }

    fn next_write_at(&self) -> Option<Instant> {
        self.known.as_ref().filter(|_| self.synced)?;
        let events = if self.unsent.is_empty() { self.outbox.ready_at(Instant::now()) } else { Some(self.not_before) };
        Some(self.status_due_at().into_iter().chain(events).min()?.max(self.not_before))
    }

    /// The patch that brings the status up to date, and the status that it leads to.
    fn status_patch(&mut self) -> Option<(Write, String)> {
        let (known, report) = (self.known.as_ref()?, self.reports.borrow().clone()?);
        let (old, mut new): (Value, Value) = (serde_json::from_str(&known.status).unwrap_or(json!({})), json!(report));
        for field in NOT_OURS.into_iter().filter(|field| old.get(field).is_some()) {
            new[field] = old[field].clone();
        }
        let shares_conditions = matches!(self.object_ref, ObjectRef::Arpscan(_));
        if shares_conditions
            && let Some(theirs) = old["conditions"].as_array()
            && let Some(index) = theirs.iter().position(|condition| condition["type"] == "Available")
            && let Some(ours) = new["conditions"].as_array_mut()
        {
            ours.insert(index.min(ours.len()), theirs[index].clone());
        }
        let write = Write::patch_status_json(&known.handle, &old, &new)?;
        let status = new.to_string();
        self.size = status.len();
        let replaces_a_shared_list = shares_conditions && write.body()["status"].get("conditions").is_some();
        Some((if replaces_a_shared_list { write.if_unchanged() } else { write }, status))
    }

    /// Sends what is due: the status, then the Events about it.
    async fn write(&mut self, regardless_of_budget: bool) -> Result<(), WriteError> {
        let now = Instant::now();
        let is_due = |this: &Self| this.status_due_at().is_some_and(|at| regardless_of_budget || at <= now);
        if is_due(self) {
            let urgent_digest = self.urgent_digest();
            match self.status_patch() {
                // It has grown since it was last measured.
                Some(_) if !is_due(self) => return self.send_events(now).await,
                Some((write, status)) => match self.patch(&write, status).await {
                    // The Events may be all that can still get through.
                    Err(error) if error.is_refusal() => return self.send_events(now).await.and(Err(error)),
                    result => result?,
                },
                None => {}
            }
            (self.stale_since, self.written_digest) = (None, urgent_digest);
        }
        self.send_events(now).await
    }

    async fn send_events(&mut self, now: Instant) -> Result<(), WriteError> {
        if self.unsent.is_empty() {
            self.unsent.extend(self.outbox.take(now));
        }
        while let (Some(notice), Some(known)) = (self.unsent.front(), &self.known) {
            // A conflict means that an earlier try got through.
            let result = self.client.send(&notice.about(&known.handle, "arpscope-agent")).await.map(drop);
            let result = result.or_else(|error| if error.is_conflict() { Ok(()) } else { Err(error) });
            self.metrics.events.with_label_values(&[outcome(result.is_ok())]).inc();
            match result {
                Err(error) if error.is_refusal() => tracing::warn!("{error}"),
                result => result?,
            }
            self.unsent.pop_front();
        }
        Ok(())
    }

    async fn patch(&mut self, write: &Write, status: String) -> Result<(), WriteError> {
        let result = self.client.send(write).await;
        self.metrics.patches.with_label_values(&[outcome(result.is_ok())]).inc();
        // One that is refused has cost the uplink, and one that timed out may have been stored.
        self.budget.spend(status.len(), Instant::now());
        let receipt = result?;
        if let Some(known) = &mut self.known {
            known.status = status;
            known.handle.resource_version = receipt.resource_version.or(known.handle.resource_version.take());
        }
        Ok(())
    }

    fn back_off(&mut self, error: &WriteError) {
        self.failures = self.failures.saturating_add(1);
        if self.failures.is_power_of_two() && !(error.is_conflict() && self.failures == 1) {
            tracing::warn!(failures = self.failures, "{error}");
        }
        self.not_before = Instant::now() + RETRIES.after(self.failures);
    }
}

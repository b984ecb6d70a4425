//! Keeping one object's status equal to the latest report, over an uplink that is slow and unreliable.

mod budget;
mod events;
mod metrics;
mod mirror;
mod object_ref;
mod outbox;
mod parts;
mod patch;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{Backoff, Client, Handle, ReadDeadline, Report, WatchEvent, WriteError, retry_after};
use arpscope_daemon::outcome;
use arpscope_notation::Mac;
use futures::{StreamExt, stream::BoxStream};
use kube::core::PartialObjectMeta;
use tokio::sync::watch;

pub(super) use self::object_ref::Stored;
use self::{
    budget::{Budget, Essentials, Staleness, Urgency},
    events::Events,
    metrics::Lag,
    mirror::{Mirror, Read},
    parts::PartSize,
    patch::Patch,
};
pub use self::{metrics::StatusWriterMetrics, object_ref::ObjectRef, outbox::Outbox};

const RETRIES: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(20) };
/// How long a stopping agent tries to get its last changes out.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(4);

/// The backoff of one kind of request.
#[derive(Default)]
struct Retries {
    /// Failures in a row.
    failures: u32,
    not_before: Option<Instant>,
}

impl Retries {
    /// Records a failure and backs off. Returns true if this failure should be logged.
    fn on_failure(&mut self, retry_after: Duration) -> bool {
        self.failures = self.failures.saturating_add(1);
        self.not_before = Some(Instant::now() + retry_after + RETRIES.after(self.failures));
        self.failures.is_power_of_two()
    }

    fn delay(&self, due: Instant) -> Instant {
        self.not_before.map_or(due, |not_before| not_before.max(due))
    }
}

/// The state of the watch on the agent's object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contact {
    Listing { found: bool },
    Synced,
    Lost,
}

/// Watches the agent's own object, and patches its status.
pub struct StatusWriter {
    object_ref: ObjectRef,
    kube: kube::Client,
    client: Arc<dyn Client>,
    reports: watch::Receiver<Option<Arc<Report>>>,
    metrics: StatusWriterMetrics,
    mirror: Mirror,
    events: Events,
    contact: Contact,
    /// The log has a line for this outage.
    is_outage_logged: bool,
    /// Since when the status may have been out of date.
    stale_since: Option<Instant>,
    /// The essentials of the last report that the status was known to equal. None while a report is being sent in
    /// parts.
    written: Option<Essentials>,
    /// The MACs of the Site's Devices.
    declared: Arc<BTreeSet<Mac>>,
    /// The size of the status when it was last compared.
    size: usize,
    budget: Budget,
    part_size: PartSize,
    reads: Retries,
    read_deadline: ReadDeadline,
    writes: Retries,
    lag: watch::Sender<Lag>,
    /// The object, while the writer is in contact and its writes get through.
    reporting_into: watch::Sender<Option<Handle>>,
}

impl StatusWriter {
    /// The writer reads through `kube`, and writes through `client`.
    pub fn new(
        object_ref: ObjectRef,
        kube: kube::Client,
        client: Arc<dyn Client>,
        reports: watch::Receiver<Option<Arc<Report>>>,
        outbox: Arc<Outbox>,
        metrics: StatusWriterMetrics,
    ) -> Self {
        Self {
            object_ref,
            kube,
            client,
            reports,
            metrics,
            mirror: Mirror::default(),
            events: Events::new(outbox),
            contact: Contact::Lost,
            is_outage_logged: false,
            stale_since: None,
            written: None,
            declared: Arc::default(),
            size: 0,
            budget: Budget::new(Instant::now()),
            part_size: PartSize::default(),
            reads: Retries::default(),
            read_deadline: ReadDeadline::default(),
            writes: Retries::default(),
            lag: watch::Sender::default(),
            reporting_into: watch::Sender::default(),
        }
    }

    /// Follows which object the writer is able to report into.
    pub(super) fn reporting_into(&self) -> watch::Receiver<Option<Handle>> {
        self.reporting_into.subscribe()
    }

    /// Runs until `stop`. `on_object` sees the object before anything is written over it, and again after anyone else
    /// has changed it. Only in the first call is the object sure to include `status.interfaces`.
    pub async fn run(mut self, mut on_object: impl FnMut(&Stored), stop: impl Future<Output = ()>) {
        let metrics = self.metrics.clone();
        let lag = self.lag.subscribe();
        tokio::select! {
            () = stop => {}
            () = self.keep_up(&mut on_object) => {}
            () = metrics.show_lag(lag) => {}
        }
        if self.contact == Contact::Synced && tokio::time::timeout(FINAL_FLUSH_TIMEOUT, self.flush()).await.is_err() {
            tracing::warn!("there was no time to send the last changes");
        }
    }

    /// Sends the remaining patches and Events, ignoring the write budget.
    async fn flush(&mut self) -> Result<(), WriteError> {
        while let Some(patch) = self.next_patch() {
            self.send_patch(patch).await?;
        }
        while self.events.poll(Instant::now()).is_some() && self.mirror.known().is_some() {
            self.send_event().await?;
        }
        Ok(())
    }

    fn watch(&mut self) -> BoxStream<'static, WatchEvent<PartialObjectMeta<Stored>>> {
        self.contact = Contact::Lost;
        self.object_ref.watch_metadata(self.kube.clone()).boxed()
    }

    /// The main loop. It makes one request at a time and polls the watch between requests, so that new settings come
    /// first.
    async fn keep_up(&mut self, on_object: &mut impl FnMut(&Stored)) {
        let mut changes = self.watch();
        loop {
            self.show_state();
            let read = self.mirror.poll_read();
            let now = Instant::now();
            let due = if read.is_some() { Some(self.reads.delay(now)) } else { self.next_write_at(now) };
            tokio::select! {
                biased;
                Some(change) = changes.next() => self.observe(change),
                Ok(()) = self.reports.changed() => self.stale_since = self.stale_since.or(Some(Instant::now())),
                () = tokio::time::sleep_until(due.unwrap_or(now).into()), if due.is_some() => {
                    if let Some(read) = read {
                        self.read(read, on_object).await;
                    } else if self.write().await.is_err_and(|error| error.code.is_none()) {
                        // The write may have landed after all, and the watch is likely dead too.
                        changes = self.watch();
                        self.show_state();
                        tokio::time::sleep_until(self.writes.delay(now).into()).await;
                    }
                }
            }
        }
    }

    fn show_state(&self) {
        let is_synced = self.contact == Contact::Synced;
        let object = self.mirror.known().filter(|_| is_synced && self.writes.failures < 3).map(|known| &known.handle);
        self.metrics.connected.set(object.is_some().into());
        if self.reporting_into.borrow().as_ref().map(|handle| &handle.uid) != object.map(|handle| &handle.uid) {
            self.reporting_into.send_replace(object.cloned());
        }
        let is_unread = !is_synced || self.mirror.poll_read().is_some();
        self.lag.send_if_modified(|lag| {
            let settings = is_unread.then(|| lag.settings.unwrap_or_else(Instant::now));
            let new = Lag { status: self.stale_since, settings };
            let is_modified = new != *lag;
            *lag = new;
            is_modified
        });
    }

    fn observe(&mut self, change: WatchEvent<PartialObjectMeta<Stored>>) {
        let metadata = match change {
            WatchEvent::Apply(object) => object.metadata,
            WatchEvent::Unreadable(object) => object.metadata,
            WatchEvent::Delete(..) => {
                self.mirror.on_gone();
                return;
            }
            WatchEvent::Listing => {
                self.contact = Contact::Listing { found: false };
                return;
            }
            WatchEvent::Synced => {
                self.on_synced();
                return;
            }
            WatchEvent::Failed(cause) => {
                if !std::mem::replace(&mut self.is_outage_logged, true) {
                    tracing::warn!(%cause, "cannot reach the API server; scanning goes on");
                }
                self.contact = Contact::Lost;
                return;
            }
        };
        let is_from_list = matches!(self.contact, Contact::Listing { .. });
        if is_from_list {
            self.contact = Contact::Listing { found: true };
        }
        self.mirror.on_metadata(&metadata, is_from_list);
    }

    fn on_synced(&mut self) {
        if std::mem::replace(&mut self.contact, Contact::Synced) == (Contact::Listing { found: false }) {
            self.mirror.on_gone();
            tracing::info!(name = self.object_ref.name(), "waiting for the object to report into");
        }
        if std::mem::take(&mut self.is_outage_logged) {
            tracing::info!("the API server can be reached again");
        }
        if self.stale_since.is_none() {
            self.writes.failures = 0;
        }
    }

    async fn read(&mut self, read: Read, on_object: &mut impl FnMut(&Stored)) {
        let (read, object) = match self.read_deadline.limit(self.object_ref.read(self.kube.clone(), read)).await {
            Ok(Some(found)) => found,
            Ok(None) => {
                self.mirror.on_gone();
                return;
            }
            Err(error) => {
                if self.reads.on_failure(retry_after(&error)) {
                    tracing::warn!(failures = self.reads.failures, %error, "cannot read the object");
                }
                return;
            }
        };
        self.reads = Retries::default();
        self.declared = self.object_ref.priorities(&object).declared_macs;
        on_object(&object);
        let handle = self.object_ref.handle(&object);
        let status = object.status.as_ref().map_or("", |json| json.get());
        if self.mirror.known().is_none() {
            tracing::info!("reporting into {handle}");
        }
        match read {
            Read::Outline => self.mirror.on_outline(handle, status),
            Read::Whole => self.mirror.on_whole(handle, &object.metadata, status),
        }
        // Mark the status stale only if a patch is needed. Otherwise a version that changes none of the agent's fields
        // would make the next real change look like churn.
        if self.stale_since.is_none() && self.next_patch().is_some() {
            self.stale_since = Some(Instant::now());
        }
    }

    /// When the budget lets the status be written, if it may be out of date.
    fn status_due_at(&self) -> Option<Instant> {
        let since = self.stale_since?;
        let urgency = self.essentials().map_or(Urgency::Routine, |now| now.urgency_after(self.written.as_ref()));
        let stale = Staleness { since, urgency };
        Some(self.budget.allows_at(self.size, stale))
    }

    fn essentials(&self) -> Option<Essentials> {
        self.reports.borrow().as_deref().map(|report| Essentials::of(report, &self.declared))
    }

    fn next_write_at(&self, now: Instant) -> Option<Instant> {
        self.mirror.known().filter(|_| self.contact == Contact::Synced)?;
        Some(self.writes.delay(self.status_due_at().into_iter().chain(self.events.ready_at(now)).min()?))
    }

    fn next_patch(&mut self) -> Option<Patch> {
        let report = self.reports.borrow().clone()?;
        let patch = Patch::new(&self.object_ref, self.mirror.known()?, &report, self.part_size.bytes())?;
        self.size = patch.status.len();
        Some(patch)
    }

    /// Makes the one write that is due. A status that is due is written before the Events about it.
    async fn write(&mut self) -> Result<(), WriteError> {
        let is_due = |this: &Self| this.status_due_at().is_some_and(|at| at <= Instant::now());
        let result = if is_due(self) {
            match self.next_patch() {
                // The status has grown since it was last measured, and the budget doesn't allow its new size yet.
                Some(_) if !is_due(self) => return Ok(()),
                Some(patch) => self.send_patch(patch).await,
                None => {
                    self.on_up_to_date(self.essentials());
                    Ok(())
                }
            }
        } else {
            self.send_event().await
        };
        match &result {
            Ok(()) => self.writes = Retries::default(),
            Err(error) => {
                if self.writes.on_failure(error.retry_after()) && !(error.is_conflict() && self.writes.failures == 1) {
                    tracing::warn!(failures = self.writes.failures, "{error}");
                }
            }
        }
        result
    }

    async fn send_patch(&mut self, patch: Patch) -> Result<(), WriteError> {
        let began = Instant::now();
        let essentials = self.essentials();
        self.metrics.unsent_bytes.set((patch.bytes + patch.bytes_left) as f64);
        let result = self.client.send(&patch.write).await;
        self.metrics.patches.with_label_values(&[outcome(result.is_ok())]).inc();
        // A refused patch has cost only its own bytes on the uplink, but a patch that timed out may have been stored.
        let was_refused = result.as_ref().is_err_and(|error| !matches!(error.code, None | Some(500 | 504)));
        self.budget.spend(if was_refused { patch.bytes } else { patch.status.len() }, Instant::now());
        let receipt = result.inspect_err(|error| {
            // If the API server itself rejects the status, don't hold the Events: they may be all that can still get
            // through.
            self.events.on_status_failed(!matches!(error.code, Some(403 | 413 | 422)));
            if matches!(error.code, None | Some(408 | 413 | 504)) {
                self.part_size.on_timeout(patch.bytes);
            }
        })?;
        self.mirror.on_patched(patch.status, receipt.resource_version);
        if patch.bytes_left == 0 {
            self.on_up_to_date(essentials);
        } else {
            self.part_size.on_part_stored(patch.bytes, began.elapsed());
            self.metrics.unsent_bytes.set(patch.bytes_left as f64);
            self.events.on_status_stored();
            self.written = None;
        }
        Ok(())
    }

    fn on_up_to_date(&mut self, essentials: Option<Essentials>) {
        self.stale_since = None;
        self.written = essentials;
        self.events.on_status_stored();
        self.part_size.on_complete();
        self.metrics.unsent_bytes.set(0.0);
    }

    async fn send_event(&mut self) -> Result<(), WriteError> {
        let (Some(notice), Some(known)) = (self.events.poll(Instant::now()), self.mirror.known()) else {
            return Ok(());
        };
        let write = notice.about(&known.handle, "arpscope-agent");
        let result = match self.client.send(&write).await {
            Ok(receipt) if receipt.resource_version.is_none() && !self.client.is_dry_run() => {
                Err(WriteError::not_stored(&write))
            }
            // A conflict means that an earlier try got through.
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        };
        self.metrics.events.with_label_values(&[outcome(result.is_ok())]).inc();
        match result {
            Err(error) if error.is_refusal() => tracing::warn!("{error}"),
            result => result?,
        }
        self.events.on_sent(self.stale_since.is_some());
        Ok(())
    }
}

//! Metrics for Prometheus, and health checks for the kubelet. No metric names a Site, because anyone may read them.

use std::sync::Arc;

use arpscope_daemon::{Health, Registry};
use arpscope_model::EventKind;
use prometheus::{GaugeVec, HistogramVec, IntCounterVec};

use crate::{index::Index, notify::Notifier};

pub(crate) struct Metrics {
    registry: Registry,
    index: Arc<Index>,
    notifier: Arc<Notifier>,
    recording: GaugeVec,
    database_up: GaugeVec,
    pending: GaugeVec,
    failing_receivers: GaugeVec,
    notify_file_refused: GaugeVec,
    pub(crate) messages: IntCounterVec,
    pub(crate) changes: IntCounterVec,
    pub(crate) transactions: IntCounterVec,
    pub(crate) requests: HistogramVec,
}

impl Metrics {
    pub(crate) fn new(index: Arc<Index>, notifier: Arc<Notifier>) -> Self {
        let registry = Registry::new("console");
        let gauge = |name: &str, help: &str| {
            let gauge = registry.gauge(name, help, &[]);
            gauge.with_label_values::<&str>(&[]).set(0.0);
            gauge
        };
        let metrics = Self {
            recording: gauge("console_recording", "1 on the replica that records history."),
            database_up: gauge("console_database_up", "0 while the database can't be reached or written."),
            pending: gauge("console_pending_entries", "Journal entries that have yet to be recorded."),
            failing_receivers: gauge("console_failing_receivers", "Receivers whose last message was not delivered."),
            notify_file_refused: gauge("console_notify_file_refused", "1 while the file of receivers is refused."),
            messages: registry.counter("console_messages_total", "Tries to deliver a message.", &["result"]),
            changes: registry.counter("console_changes_total", "Changes recorded.", &["kind"]),
            transactions: registry.counter("console_writes_total", "Transactions that wrote history.", &["result"]),
            requests: registry.histogram(
                "console_request_seconds",
                "Time to answer a request for a page or the API.",
                &["code"],
                &[0.01, 0.03, 0.1, 0.3, 1.0, 3.0],
            ),
            registry,
            index,
            notifier,
        };
        for kind in EventKind::recorded() {
            metrics.changes.with_label_values(&[kind.name()]);
        }
        for result in ["success", "error"] {
            metrics.transactions.with_label_values(&[result]);
            metrics.messages.with_label_values(&[result]);
        }
        metrics
    }
}

impl Health for Metrics {
    fn metrics(&self) -> String {
        let is_up = self.index.lock().database_trouble.is_none();
        let is_recorder = self.index.lock().is_recorder;
        let is_recording = is_recorder && self.index.lock().is_in_step();
        self.recording.with_label_values::<&str>(&[]).set(is_recording.into());
        self.database_up.with_label_values::<&str>(&[]).set(is_up.into());
        self.pending.with_label_values::<&str>(&[]).set(self.index.pending_entries() as f64);
        self.failing_receivers.with_label_values::<&str>(&[]).set(self.notifier.failing_count() as f64);
        self.notify_file_refused.with_label_values::<&str>(&[]).set(self.notifier.refusal().is_some().into());
        self.registry.render()
    }

    fn live(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// The console stays ready without its database or the API server, because its pages then say what is wrong.
    fn ready(&self) -> Result<(), &'static str> {
        if self.index.lock().can_serve() { Ok(()) } else { Err("the fleet is still being read") }
    }
}

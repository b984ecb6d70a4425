//! The status writer's metrics, and the warnings that it logs when it is behind.

use std::time::{Duration, Instant};

use arpscope_daemon::{Registry, outcome};
use prometheus::{Gauge, IntCounterVec};
use tokio::sync::watch;

/// A lag shorter than this is not logged.
const TOLERATED: Duration = Duration::from_secs(20);
/// Under churn the write budget keeps the status behind most of the time, so warnings are this far apart.
const WARNING_GAP: Duration = Duration::from_mins(10);

/// The status writer's counters and gauges.
#[derive(Clone)]
pub struct StatusWriterMetrics {
    pub(super) patches: IntCounterVec,
    pub(super) events: IntCounterVec,
    pub(in crate::agent) connected: Gauge,
    pub(super) unsent_bytes: Gauge,
    status_behind: Gauge,
    settings_behind: Gauge,
}

/// Since when the agent has been behind in writing its status, and in reading its settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lag {
    pub(super) status: Option<Instant>,
    pub(super) settings: Option<Instant>,
}

impl StatusWriterMetrics {
    /// Registers the metrics.
    pub fn new(registry: &Registry) -> Self {
        let counter = |name: &str, help: &str| {
            let counter = registry.counter(name, help, &["result"]);
            for succeeded in [true, false] {
                counter.with_label_values(&[outcome(succeeded)]);
            }
            counter
        };
        let gauge = |name: &str, help: &str| registry.gauge(name, help, &[]).with_label_values::<&str>(&[]);
        Self {
            patches: counter("status_patches_total", "Patches of the status."),
            events: counter("events_total", "Events sent."),
            connected: gauge("api_connected", "1 while the agent can read and write its object."),
            unsent_bytes: gauge("status_unsent_bytes", "What is left to send of a status patch that is under way."),
            status_behind: gauge(
                "status_behind_seconds",
                "How long the status has lacked something that the agent knows.",
            ),
            settings_behind: gauge(
                "settings_behind_seconds",
                "How long a change to its settings may have gone unread.",
            ),
        }
    }

    /// Keeps the lag gauges and the log up to date, even while the status writer is in the middle of a slow request.
    pub(super) async fn show_lag(&self, mut lag: watch::Receiver<Lag>) {
        let mut status = Warning::default();
        let mut settings = Warning::default();
        loop {
            let seen = *lag.borrow_and_update();
            let [status_age, settings_age] =
                [seen.status, seen.settings].map(|since| since.map_or(Duration::ZERO, |since| since.elapsed()));
            self.status_behind.set(status_age.as_secs_f64());
            self.settings_behind.set(settings_age.as_secs_f64());
            status.update(status_age, "the status", "the uplink is slow or down, or churn has spent the write budget");
            settings.update(
                settings_age,
                "the copy of the settings",
                "the uplink is slow or down, and the last ones stay in force",
            );
            if seen != Lag::default() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            } else if lag.changed().await.is_err() {
                return;
            }
        }
    }
}

#[derive(Default)]
struct Warning {
    given_at: Option<Instant>,
    stands: bool,
}

impl Warning {
    fn update(&mut self, behind: Duration, what: &str, cause: &str) {
        if behind < TOLERATED {
            if std::mem::take(&mut self.stands) {
                tracing::info!("{what} has caught up");
            }
        } else if self.given_at.is_none_or(|at| at.elapsed() >= WARNING_GAP) {
            tracing::warn!(seconds = behind.as_secs(), "{what} is behind: {cause}");
            *self = Self { given_at: Some(Instant::now()), stands: true };
        }
    }
}

//! Where the scanner's thread and the async side meet.

use std::{
    io,
    os::fd::AsFd,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use arpscope_api::Report;
use arpscope_daemon::Health;
use arpscope_scan::link;
use tokio::sync::{Notify, watch};

use super::{checkpoint::Checkpoint, metrics::Metrics, state::State};

/// Changes that follow each other this closely make one report.
const COALESCE: Duration = Duration::from_millis(100);
/// In a flood the thread rests this long between turns, so that others get the lock and the core.
const FLOOD_REST: Duration = Duration::from_millis(2);

pub(super) struct Shared {
    state: Mutex<State>,
    changed: Notify,
    pub(super) reports: watch::Sender<Option<Arc<Report>>>,
    pub(super) checkpoints: watch::Sender<Option<Checkpoint>>,
    metrics: Arc<Metrics>,
    standalone: bool,
}

impl Shared {
    pub(super) fn new(state: State, metrics: Arc<Metrics>, standalone: bool) -> Self {
        let (reports, checkpoints) = (watch::Sender::new(None), watch::Sender::new(None));
        Self { state: Mutex::new(state), changed: Notify::new(), reports, checkpoints, metrics, standalone }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The scanner's thread. It returns only if waiting fails.
    pub(super) fn scan(&self) -> io::Result<std::convert::Infallible> {
        let events = self.state().scanner.events();
        loop {
            let (pause, changed) = self.state().turn();
            if changed {
                self.changed.notify_one();
            }
            if pause.flooded {
                std::thread::sleep(FLOOD_REST);
            }
            link::wait([events.as_fd()], pause.until)?;
        }
    }

    /// Makes a report, and passes it on if it differs from the last.
    pub(super) fn publish(&self) {
        let Some(checkpoint) = self.state().checkpoint() else { return };
        let report = &checkpoint.report;
        if self.reports.borrow().as_ref().is_none_or(|last| !Arc::ptr_eq(last, report)) {
            self.metrics.show_devices(report);
            self.reports.send_replace(Some(report.clone()));
        }
        self.checkpoints.send_replace(Some(checkpoint));
    }

    pub(super) async fn publish_on_change(&self) {
        loop {
            self.changed.notified().await;
            let began = Instant::now();
            self.publish();
            // A huge inventory takes a while to go through. It never gets more than a twentieth of the time.
            tokio::time::sleep(COALESCE.max(began.elapsed() * 20)).await;
        }
    }
}

impl Health for Shared {
    fn metrics(&self) -> String {
        self.metrics.registry.render()
    }

    /// The process ends if its scanner does, and no restart would mend an uplink.
    fn live(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// The controller reads this, through the pod, as "its report is current".
    fn ready(&self) -> Result<(), &'static str> {
        let reporting = self.standalone || self.metrics.reporter.connected.get() > 0.0;
        if reporting { Ok(()) } else { Err("cannot report: the API server is unreachable, or the object is missing") }
    }
}

//! The state that the scanner's thread shares with the async tasks.

use std::{
    io,
    os::fd::AsFd,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_daemon::Health;
use arpscope_identity::Rules;
use arpscope_scan::{Vendors, link};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{
    journal::Journal,
    metrics::Metrics,
    scanner::{Scanner, ScannerCopy},
};

/// In a flood the thread rests this long between ticks, so that others get the lock and the core.
const FLOOD_REST: Duration = Duration::from_millis(2);

/// The shared state. Code that needs both locks must take the scanner's first.
pub(super) struct Shared {
    scanner: Mutex<Scanner>,
    journal: Mutex<Journal>,
    /// Notified when a report may differ from the last.
    pub(super) changed: Notify,
    /// Notified when a machine has been forgotten, which the checkpoint must not wait with.
    pub(super) erased: Notify,
    pub(super) vendors: Arc<Vendors>,
    pub(super) rules: Arc<Rules>,
    pub(super) metrics: Arc<Metrics>,
    standalone: bool,
}

impl Shared {
    pub(super) fn new(scanner: Scanner, journal: Journal, metrics: Arc<Metrics>, standalone: bool) -> Self {
        let vendors = scanner.options.vendors.clone();
        let rules = scanner.options.rules.clone();
        Self {
            scanner: scanner.into(),
            journal: journal.into(),
            changed: Notify::new(),
            erased: Notify::new(),
            vendors,
            rules,
            metrics,
            standalone,
        }
    }

    /// Locks the scanner. No probe is sent and no frame is read while the guard is held.
    pub(super) fn scanner(&self) -> MutexGuard<'_, Scanner> {
        self.scanner.lock()
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    pub(super) fn copy(&self) -> ScannerCopy {
        ScannerCopy::take(|| self.scanner())
    }

    /// The main loop of the scanner's thread. The loop ends only if waiting for events fails.
    pub(super) fn scan(&self) -> io::Result<std::convert::Infallible> {
        let events = self.scanner().events();
        loop {
            let mut scanner = self.scanner();
            let tick = scanner.tick();
            // Lock the journal before releasing the scanner, so that no report has a change without its journal entry.
            let mut journal = self.journal();
            drop(scanner);
            for news in &tick.news {
                journal.record(news, &self.vendors, Instant::now());
            }
            drop(journal);

            if tick.changed {
                self.changed.notify_one();
            }
            if tick.flooded {
                std::thread::sleep(FLOOD_REST);
            }
            link::wait([events.as_fd()], tick.wake_at)?;
        }
    }
}

impl Health for Shared {
    fn metrics(&self) -> String {
        self.metrics.registry.render()
    }

    /// The agent is always live: the process ends if the scanner does, and a restart would not mend an uplink.
    fn live(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// The controller takes the pod's readiness to mean that the agent's report is current.
    fn ready(&self) -> Result<(), &'static str> {
        let reporting = self.standalone || self.metrics.status_writer.connected.get() > 0.0;
        if reporting { Ok(()) } else { Err("cannot report: the API server is unreachable, or the object is missing") }
    }
}

//! Where the scanner's thread and the async side meet.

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

/// Whoever needs both locks takes the scanner's first.
pub(super) struct Shared {
    scanner: Mutex<Scanner>,
    journal: Mutex<Journal>,
    /// Notified when a report may differ from the last.
    pub(super) changed: Notify,
    pub(super) vendors: Arc<Vendors>,
    pub(super) rules: Arc<Rules>,
    pub(super) metrics: Arc<Metrics>,
    standalone: bool,
}

impl Shared {
    pub(super) fn new(scanner: Scanner, journal: Journal, metrics: Arc<Metrics>, standalone: bool) -> Self {
        let (vendors, rules) = (scanner.options.vendors.clone(), scanner.options.rules.clone());
        Self {
            scanner: scanner.into(),
            journal: journal.into(),
            changed: Notify::new(),
            vendors,
            rules,
            metrics,
            standalone,
        }
    }

    /// No probe is sent and no frame is read while this is held.
    pub(super) fn scanner(&self) -> MutexGuard<'_, Scanner> {
        self.scanner.lock()
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    pub(super) fn copy(&self) -> ScannerCopy {
        ScannerCopy::take(|| self.scanner())
    }

    /// The scanner's thread. It returns only if waiting fails.
    pub(super) fn scan(&self) -> io::Result<std::convert::Infallible> {
        let events = self.scanner().events();
        loop {
            let mut scanner = self.scanner();
            let tick = scanner.tick();
            // Taken before the other lock is let go, so that no report has a change without its line in the journal.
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

//! The timing of a segment's DHCP probes.

use std::time::{Duration, Instant};

/// When a segment's next DHCP probe is due.
#[derive(Default)]
pub(super) struct DhcpProbes {
    last_sent: Option<Instant>,
}

impl DhcpProbes {
    pub(super) fn due_at(&self, interval: Duration, now: Instant) -> Instant {
        self.last_sent.map_or(now, |sent| sent + interval)
    }

    pub(super) fn on_sent(&mut self, now: Instant) {
        self.last_sent = Some(now);
    }
}

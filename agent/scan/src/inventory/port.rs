//! One switch port's rate, shared by all the VLANs and subnets that are watched through it.

use std::time::Instant;

use super::{Monitor, Now};
use crate::{Probe, Rate, pacer::Pacer};

/// Paces the probes of all the monitors on one switch port. This is the only way to get a probe out of a [`Monitor`].
#[derive(Debug)]
pub struct Port {
    pacer: Pacer,
    /// The index of the monitor that was served last.
    cursor: usize,
}

impl Port {
    /// The first probe waits one interval, in case a process before this one has only just sent its last.
    pub fn new(rate: Rate, now: Instant) -> Self {
        let mut pacer = Pacer::new(rate, now);
        pacer.spend(now);
        Self { pacer, cursor: 0 }
    }

    /// Changes the rate. The change never lets the next frame go sooner.
    pub fn set_rate(&mut self, rate: Rate) {
        self.pacer.set_rate(rate);
    }

    /// The next probe that is due and allowed, and the index of its monitor. Report it with [`Self::sent`].
    pub fn next_probe(&mut self, monitors: &mut [impl AsMut<Monitor>], now: Now) -> Option<(usize, Probe)> {
        if now.mono < self.pacer.ready_at() {
            return None;
        }
        (0..monitors.len()).find_map(|_| {
            self.cursor = (self.cursor + 1) % monitors.len();
            Some((self.cursor, monitors[self.cursor].as_mut().poll_probe(now)?))
        })
    }

    /// Notes when a probe really left, which is the time that the switch counts. A time in the future delays the next
    /// probe.
    pub fn sent(&mut self, now: Instant) {
        self.pacer.spend(now);
    }

    /// When the next frame may go.
    pub fn ready_at(&self) -> Instant {
        self.pacer.ready_at()
    }

    /// Lets no probe go before this time.
    pub fn hold_until(&mut self, time: Instant) {
        self.pacer.hold_until(time);
    }

    /// When to call [`Monitor::advance`] and [`Self::next_probe`] again for this monitor.
    pub fn wake_at(&self, monitor: &Monitor) -> Option<Instant> {
        monitor.probe_at().map(|at| at.max(self.pacer.ready_at())).into_iter().chain(monitor.timer_at()).min()
    }
}

impl AsMut<Self> for Monitor {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

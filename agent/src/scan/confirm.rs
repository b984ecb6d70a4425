//! Probing an address again when a scan seems to have found a conflict there, since one damaged frame looks like a
//! conflict too.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    num::NonZeroU8,
    time::{Duration, Instant},
};

use arpscope_notation::AddressSet;
use arpscope_scan::{Census, Sweep, SweepConfig};

/// The probes that a doubtful address gets after the sweep, unless `--attempts` sets the total.
const MORE_PROBES: u8 = 2;

pub(super) struct Confirmation {
    /// The settings for a sweep that probes each address once.
    config: SweepConfig,
    /// The doubtful addresses, with the number of probes that each may still get.
    doubtful: BTreeMap<Ipv4Addr, u8>,
}

impl Confirmation {
    /// `config` is what the finished sweep began with.
    pub(super) fn after(sweep: &Sweep, config: SweepConfig, census: &Census) -> Self {
        let left = |ip: Ipv4Addr| {
            config.attempts.map_or(MORE_PROBES, |attempts| attempts.get().saturating_sub(sweep.attempts_for(ip)))
        };
        let rate = sweep.outcome().slowed_to.unwrap_or(config.rate);
        Self {
            config: SweepConfig { rate, attempts: Some(NonZeroU8::MIN), ..config },
            doubtful: census.unconfirmed_conflicts().iter().map(|ip| (ip, left(ip))).collect(),
        }
    }

    /// A sweep of the addresses that are still in doubt and have probes left, if there are any.
    pub(super) fn poll_sweep(&mut self, census: &Census, now: Instant) -> Option<Sweep> {
        let unconfirmed = census.unconfirmed_conflicts();
        let mut due = Vec::new();
        for (&ip, left) in self.doubtful.iter_mut().filter(|(ip, left)| **left > 0 && unconfirmed.contains(**ip)) {
            *left -= 1;
            due.push(ip);
        }
        let due: AddressSet = due.into_iter().collect();
        // With a short timeout, the previous sweep's last probe has only just been sent, so leave a gap to keep to the
        // rate.
        let gap = self.config.rate.per_second().map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate);
        Sweep::new(Some(due).filter(|due| !due.is_empty())?, self.config, now + gap)
    }

    pub(super) fn finish(self, census: &mut Census) {
        for ip in self.doubtful.into_keys() {
            census.dismiss_unconfirmed(ip);
        }
    }
}

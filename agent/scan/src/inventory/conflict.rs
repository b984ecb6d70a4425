//! When an address with several holders is a conflict.

use std::{
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::ChangeKind;
use arpscope_notation::Mac;

use super::{Monitor, Now, State};
use crate::{
    Flag,
    bindings::{Holder, PROXY_ADDRESSES},
};

/// Past this many, a shared address is a conflict at once.
const MAX_SUSPECTS: usize = 32;
/// The longest that a conflict is held back while a sweep looks for signs of a multihomed host.
const MAX_SUSPICION: Duration = Duration::from_secs(45);

impl Monitor {
    /// Reviews the addresses of a MAC that has gained or lost one. Each tells whether the others are one machine's.
    pub(super) fn review_addresses_of(&mut self, mac: Mac, now: Now) {
        let is_shared = |&ip: &Ipv4Addr| self.table.live_holders(ip).nth(1).is_some();
        for ip in self.table.addresses(mac).take(PROXY_ADDRESSES).filter(is_shared).collect::<Vec<_>>() {
            self.review(ip, now);
        }
    }

    /// Compares an address's holders with whether it is known to be in conflict.
    pub(super) fn review(&mut self, ip: Ipv4Addr, now: Now) {
        let holders: Vec<Mac> = self.table.live_holders(ip).collect();
        // One that is only remembered is no rival until it is heard, and nor is one that may just have handed over.
        let is_unproven = || {
            self.table.holders(ip).filter(|(_, it)| it.state == Some(State::Online)).count() < 2
                || self.table.holders(ip).any(|(_, it)| it.is_own() && it.questioned)
        };
        let kind = match (self.table.sharing(ip) == Some(Flag::Conflict), self.conflicts.contains(&ip)) {
            (true, false) if is_unproven() => {
                self.suspects.remove(&ip);
                return;
            }
            (true, false) if self.suspicion_ends(ip, now) > now.mono => return,
            (true, false) => {
                self.conflicts.insert(ip);
                ChangeKind::Conflict { rival: holders[1] }
            }
            (false, true) => {
                self.conflicts.remove(&ip);
                ChangeKind::ConflictResolved
            }
            _ => {
                self.suspects.remove(&ip);
                return;
            }
        };
        self.suspects.remove(&ip);
        self.table.revision += 1;
        for &mac in &holders {
            self.table.update((ip, mac), |binding| binding.since = now.unix);
        }
        self.announce(kind, (ip, holders.first().copied().unwrap_or_default()), now);
    }

    /// Two MACs are one machine's if they share a second address, and it takes a sweep to find that.
    fn suspicion_ends(&mut self, ip: Ipv4Addr, now: Now) -> Instant {
        if let Some(&ends) = self.suspects.get(&ip) {
            return ends;
        }
        if self.suspects.len() >= MAX_SUSPECTS {
            return now.mono;
        }
        let policy = &self.table.policy;
        let lap = policy.rate.per_second().map_or(0.0, |rate| policy.probe.len() as f64 / f64::from(rate));
        let ends = now.mono + Duration::from_secs_f64(1.0 + lap * 1.3).min(MAX_SUSPICION);
        self.suspects.insert(ip, ends);
        self.sweeps.hasten(now.mono);
        ends
    }

    pub(super) fn settle_suspects(&mut self, now: Now) {
        while let Some(ip) = self.suspects.iter().find(|&(_, &ends)| ends <= now.mono).map(|(&ip, _)| ip) {
            self.review(ip, now);
        }
    }
}

//! Taking over addresses that a peer has been watching. The peer has already announced what is there.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use super::{conflicts, table::Table};

/// The longest that a takeover waits for the verification of one address.
const MAX_HOLD: Duration = Duration::from_secs(5);
/// The most inherited conflicts that are tracked. Any beyond this many are announced a second time.
const MAX_CONTESTED: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Takeover {
    is_under_way: bool,
    /// The addresses that the takeover found with several holders, and when.
    contested: BTreeMap<Ipv4Addr, Instant>,
}

fn may_still_be_decided(contested_at: Instant, now: Instant) -> bool {
    now < contested_at + MAX_HOLD + conflicts::MAX_DELAY
}

impl Takeover {
    pub(super) fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// Notes that the node's share has changed, and whether the share has new addresses.
    pub(super) fn on_new_share(&mut self, has_new_addresses: bool, now: Instant) {
        self.is_under_way = has_new_addresses;
        self.contested.retain(|_, at| may_still_be_decided(*at, now));
    }

    pub(super) fn finish(&mut self) {
        self.is_under_way = false;
    }

    /// Notes that one of the new addresses has a second holder.
    pub(super) fn on_second_holder(&mut self, ip: Ipv4Addr, now: Instant) {
        if self.is_under_way && self.contested.len() < MAX_CONTESTED {
            self.contested.entry(ip).or_insert(now);
        }
    }

    /// Whether a conflict was inherited with the address, so that a peer has announced it already. Returns true only
    /// once.
    pub(super) fn take_inherited_conflict(&mut self, ip: Ipv4Addr, now: Instant) -> bool {
        self.contested.remove(&ip).is_some_and(|at| may_still_be_decided(at, now))
    }

    /// The time until which sweeps must wait for contested addresses to be verified. A sweep that ended first would
    /// report one holder where the peer had reported a conflict.
    pub(super) fn holds_sweeps_until(&self, table: &Table) -> Option<Instant> {
        let is_undecided =
            |(ip, _): &(&Ipv4Addr, &Instant)| table.holders(**ip).any(|(_, holder)| holder.is_verifying());
        self.contested.iter().filter(is_undecided).map(|(_, &at)| at + MAX_HOLD).max()
    }
}

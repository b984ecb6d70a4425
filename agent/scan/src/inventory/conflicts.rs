//! Decides when an address with several holders is a conflict.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::{Change, Event, Flag, State};
use arpscope_notation::Mac;

use super::{Now, Policy, event, table::Table};
use crate::bindings::BindingStatus;

/// Beyond this many suspects, a shared address is a conflict at once.
const MAX_SUSPECTS: usize = 32;
/// The longest that a conflict is held back while a sweep looks for signs of a multihomed host.
pub(super) const MAX_DELAY: Duration = Duration::from_secs(45);

/// The delay that is used when no sweep could finish within [`MAX_DELAY`], and one holder arrived before the other.
const SHORT_DELAY: Duration = Duration::from_secs(5);
/// How often an overdue suspect is checked again, while one of its holders is still being verified.
const VERIFICATION_POLL: Duration = Duration::from_millis(100);
/// Holders whose first frames came this close together count as found together, as a multihomed host's interfaces are.
const FOUND_TOGETHER: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Conflicts {
    /// The addresses whose conflict has been announced.
    announced: BTreeSet<Ipv4Addr>,
    /// The suspects: addresses with two live holders, each with the time from which that counts as a conflict.
    suspects: BTreeMap<Ipv4Addr, Instant>,
    /// A new suspect needs a sweep, which the scheduler has yet to be asked for.
    wants_sweep: bool,
}

impl Conflicts {
    pub(super) fn contains(&self, ip: Ipv4Addr) -> bool {
        self.announced.contains(&ip)
    }

    pub(super) fn is_suspected(&self, ip: Ipv4Addr) -> bool {
        self.suspects.contains_key(&ip)
    }

    /// The addresses that are in conflict.
    pub(super) fn addresses(&self) -> impl Iterator<Item = Ipv4Addr> {
        self.announced.iter().copied()
    }

    /// Takes over a conflict that an earlier process announced.
    pub(super) fn restore(&mut self, ip: Ipv4Addr) {
        self.announced.insert(ip);
    }

    /// Drops the conflicts on addresses that are no longer watched, with no event.
    pub(super) fn retain_watched(&mut self, policy: &Policy) {
        self.announced.retain(|&ip| policy.listen.contains(ip));
    }

    pub(super) fn clear_suspects(&mut self) {
        self.suspects.clear();
    }

    /// Marks a shared address to count as a conflict from `due` on, without waiting for a sweep.
    pub(super) fn suspect(&mut self, ip: Ipv4Addr, due: Instant) {
        self.suspects.insert(ip, due);
    }

    /// When a suspect is due for [`Self::review`].
    pub(super) fn timer_at(&self) -> Option<Instant> {
        self.suspects.values().copied().min()
    }

    pub(super) fn due(&self, now: Instant) -> Option<Ipv4Addr> {
        self.suspects.iter().find(|&(_, &due)| due <= now).map(|(&ip, _)| ip)
    }

    /// Whether a sweep has been needed since the last call.
    pub(super) fn poll_sweep_request(&mut self) -> bool {
        std::mem::take(&mut self.wants_sweep)
    }

    /// Compares an address's holders with what was announced. Returns an event if a conflict starts or ends.
    pub(super) fn review(&mut self, ip: Ipv4Addr, table: &mut Table, now: Now) -> Option<Event> {
        let is_contested = table.sharing(ip) == Some(Flag::Conflict);
        let begins = is_contested && !self.contains(ip) && has_proven_rivals(ip, table);
        let ends = !is_contested && self.contains(ip);
        if begins && now.mono < self.conflict_due(ip, table, now.mono) {
            return None;
        }
        if begins && table.holders(ip).any(|(_, holder)| holder.is_live() && holder.is_verifying()) {
            self.suspects.insert(ip, now.mono + VERIFICATION_POLL);
            return None;
        }
        self.suspects.remove(&ip);
        if !begins && !ends {
            return None;
        }

        let holders: Vec<Mac> = table.live_holders(ip).collect();
        table.bump_revision();
        for &mac in &holders {
            table.update((ip, mac), |entry| {
                entry.set_since(now.unix);
                if begins {
                    entry.give_priority();
                }
            });
        }
        let kind = if begins {
            self.announced.insert(ip);
            Change::AddressConflict { rival: holders[1] }
        } else {
            self.announced.remove(&ip);
            Change::ConflictResolved { rival: None }
        };
        Some(event(kind, (ip, holders.first().copied().unwrap_or_default()), now))
    }

    /// The time from which a shared address counts as a conflict. Two MACs belong to one machine if they share a second
    /// address, and finding that address takes a sweep.
    fn conflict_due(&mut self, ip: Ipv4Addr, table: &Table, now: Instant) -> Instant {
        if let Some(&due) = self.suspects.get(&ip) {
            return due;
        }
        if self.suspects.len() >= MAX_SUSPECTS {
            return now;
        }
        let policy = table.policy();
        let lap_seconds = policy.rate.per_second().map_or(0.0, |rate| policy.swept().len() as f64 / f64::from(rate));
        // A second address in another node's share takes a moment to be reported and handed over.
        let wait = Duration::from_secs_f64(1.0 + lap_seconds * 1.3)
            + if policy.is_shared { SHORT_DELAY } else { Duration::ZERO };
        let live = table.holders(ip).filter(|(_, holder)| holder.is_live());
        let known_for: Vec<Duration> = live.map(|(_, holder)| holder.heard_over() + (now - holder.heard())).collect();
        let came_together =
            known_for.iter().all(|first| known_for.iter().all(|other| first.abs_diff(*other) < FOUND_TOGETHER));
        let waits_for_sweep = wait <= MAX_DELAY || came_together;
        let due = now + if waits_for_sweep { wait.min(MAX_DELAY) } else { SHORT_DELAY };
        self.suspects.insert(ip, due);
        self.wants_sweep |= waits_for_sweep;
        due
    }
}

/// Whether at least two holders are Online. A holder that is only remembered doesn't count until it is heard. Nor is
/// there a rival while this host's own binding is being verified, since the other holder may just have handed the
/// address over.
fn has_proven_rivals(ip: Ipv4Addr, table: &Table) -> bool {
    table.holders(ip).filter(|(_, holder)| holder.state() == Some(State::Online)).count() >= 2
        && !table.holders(ip).any(|(_, holder)| holder.is_own() && holder.is_verifying())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        inventory::tests::{answering, later, start, table_of},
        sim::{ip, mac},
    };

    #[test]
    fn a_conflict_waits_for_a_sweep_and_is_announced_once_and_resolved_once() {
        let mut conflicts = Conflicts::default();
        let now = start();
        let mut table = table_of([20], now);
        table.insert((ip(20), mac(99)), answering(now));
        assert_eq!((conflicts.review(ip(20), &mut table, now), conflicts.poll_sweep_request()), (None, true));
        assert_eq!([30, 45].map(|seconds| conflicts.due(later(now, seconds).mono)), [None, Some(ip(20))]);

        let mut review = |table: &mut Table| conflicts.review(ip(20), table, later(now, 45)).map(|event| event.change);
        assert_eq!([review(&mut table), review(&mut table)], [Some(Change::AddressConflict { rival: mac(99) }), None]);
        table.remove((ip(20), mac(99)));
        assert_eq!([review(&mut table), review(&mut table)], [Some(Change::ConflictResolved { rival: None }), None]);
    }
}

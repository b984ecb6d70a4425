//! The bound on how long a device is listed as Online after it was last heard.
//!
//! If the probe rate keeps up with the LAN, a silent device is Offline before the bound passes. If the rate leaves no
//! time to probe it, as after a power cut or when many guests come and go, the bound makes it Unknown.

use std::time::{Duration, Instant};

use arpscope_model::State;

use super::{
    Now, Policy,
    entry::{BindingEntry, Evidence},
    table::Table,
};
use crate::bindings::{BindingStatus, Key};

/// A change in the table is reviewed within this time.
const REVIEW_WITHIN: Duration = Duration::from_secs(5);

/// Devices without priority lengthen the bound only once they need more than this multiple of it.
const GUEST_GROWTH_FACTOR: f64 = 1.15;

/// The bound that the rate can keep for this many devices.
fn bound_for(devices: usize, policy: &Policy) -> Duration {
    let refresh = policy.intervals.refresh;
    let rate = policy.rate.per_second().unwrap_or(u32::MAX);
    // Refreshes get every other frame. Rounding up to whole intervals keeps the bound from changing with each device.
    let round = devices as f64 * 2.0 * f64::from(policy.sharers.max(1)) / f64::from(rate);
    policy.intervals.offline_after + refresh.mul_f64((round / refresh.as_secs_f64().max(0.1)).ceil().max(1.0))
}

/// A shorter bound that the rate could keep, but which is not in force yet.
#[derive(Clone, Copy, Debug)]
struct PendingBound {
    bound: Duration,
    /// When every device will have had time to be refreshed at this bound's pace.
    applies_at: Instant,
}

#[derive(Clone, Copy, Debug)]
struct LastReview {
    at: Instant,
    table_revision: u64,
}

#[derive(Debug, Default)]
pub(super) struct Expiry {
    bound: Duration,
    shorter: Option<PendingBound>,
    /// Some device has been Unknown since before the last review, because there was no time to probe it.
    is_behind: bool,
    /// When the device that was heard longest ago expires.
    next_at: Option<Instant>,
    last_review: Option<LastReview>,
}

impl Expiry {
    pub(super) fn bound(&self) -> Duration {
        self.bound
    }

    pub(super) fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// When [`Self::review`] has more to do.
    pub(super) fn timer_at(&self, table: &Table) -> Option<Instant> {
        let LastReview { at, table_revision } = self.last_review?;
        let soon = at + REVIEW_WITHIN.min(table.policy().intervals.offline_after / 4).max(Duration::from_millis(10));
        self.next_at.into_iter().chain((table_revision != table.revision()).then_some(soon)).min()
    }

    /// Shortens the bound after a delay. Devices were refreshed at the pace of the longer bound, so they first get one
    /// round at the pace of the shorter.
    fn shrink_towards(&mut self, enough: Duration, now: Instant) {
        let shorter = match self.shorter {
            Some(pending) if pending.applies_at < now + enough => {
                PendingBound { bound: pending.bound.max(enough), applies_at: pending.applies_at }
            }
            _ => PendingBound { bound: enough, applies_at: now + enough },
        };
        if shorter.applies_at <= now {
            self.bound = shorter.bound;
            self.shorter = None;
        } else {
            self.shorter = Some(shorter);
        }
    }

    /// Updates the bound, and makes Unknown the entries that have reached it. The review goes through the whole table,
    /// so that receiving a frame doesn't have to update a second timer.
    pub(super) fn review(&mut self, table: &mut Table, now: Now) {
        let policy = table.policy();
        let old_bound = self.bound;
        let was_behind = self.is_behind;
        // This margin is less than that of an Offline verdict, so a verdict that is on time comes before the expiry.
        let margin = policy.intervals.verdict_margin() * 2 / 3;
        let can_expire = |&((ip, _), entry): &(Key, &BindingEntry)| {
            entry.state() == Some(State::Online) && !entry.is_own() && !entry.has_grace() && policy.refreshes(ip)
        };
        let online = || table.iter().filter(can_expire);
        let is_past = |entry: &BindingEntry, bound: Duration| entry.heard() + bound <= now.mono + margin;

        let answering = || online().filter(|(_, entry)| entry.evidence() > Evidence::Overheard);
        let mut enough = bound_for(answering().count(), policy);
        // A guest counts until it expires, so a trickle of new guests would keep extending the bound for those that
        // left.
        if enough > self.bound && enough <= self.bound.mul_f64(GUEST_GROWTH_FACTOR) {
            enough = self.bound.max(bound_for(answering().filter(|(_, entry)| entry.has_priority()).count(), policy));
        }
        if enough >= self.bound || !online().any(|(_, entry)| is_past(entry, enough)) {
            self.bound = enough;
            self.shorter = None;
        } else {
            self.shrink_towards(enough, now.mono);
        }

        // When many devices expire, the write budget lets a status update through only now and then. So once one device
        // of a priority class has expired, the others in that class expire early enough to allow for the delay.
        let limits = [false, true].map(|has_priority| {
            let is_in_class = |(_, entry): &(Key, &BindingEntry)| entry.has_priority() == has_priority;
            let is_behind = table.iter().filter(is_in_class).any(|(_, entry)| entry.is_expired())
                || online().filter(is_in_class).any(|(_, entry)| is_past(entry, self.bound));
            self.bound.saturating_sub(if is_behind { policy.intervals.offline_after / 2 } else { margin })
        });
        let expires_at = |entry: &BindingEntry| entry.heard() + limits[usize::from(entry.has_priority())];
        let expired: Vec<Key> =
            online().filter(|(_, entry)| expires_at(entry) <= now.mono).map(|(key, _)| key).collect();
        let next_at = online().map(|(_, entry)| expires_at(entry)).filter(|&at| at > now.mono).min();
        self.next_at = next_at.map(|at| at.max(now.mono + margin / 2));
        // A single expiry doesn't count as being behind yet, since that device may answer soon after.
        self.is_behind = expired.len() > 1 || table.iter().any(|(_, entry)| entry.is_expired());
        if self.bound != old_bound || self.is_behind != was_behind {
            table.bump_revision();
        }
        self.last_review = Some(LastReview { at: now.mono, table_revision: table.revision() });
        for key in expired {
            table.update(key, |entry| entry.expire(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::tests::{later, policy, start, table_of};

    #[test]
    fn a_rate_that_stretches_the_refreshes_stretches_the_bound() {
        let bound = |(devices, sharers)| bound_for(devices, &Policy { sharers, ..policy(254) }).as_secs();
        assert_eq!([(150, 1), (1000, 1), (150, 2), (0, 0)].map(bound), [150, 330, 180, 150]);
    }

    #[test]
    fn a_device_that_was_never_asked_is_unknown_at_the_bound() {
        let mut expiry = Expiry::default();
        let now = start();
        let mut table = table_of([20], now);
        expiry.review(&mut table, now);
        assert_eq!(expiry.timer_at(&table), Some(later(now, 149).mono));
        for second in [149, 154] {
            expiry.review(&mut table, later(now, second));
        }
        assert_eq!((table.iter().next().unwrap().1.state(), expiry.is_behind()), (Some(State::Unknown), true));
    }
}

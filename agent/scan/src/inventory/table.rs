//! The bindings and their timer queues, kept in step: every change to an entry goes through here.

use std::{
    collections::BTreeSet,
    net::Ipv4Addr,
    ops::Deref,
    time::{Duration, Instant},
};

use super::{
    Policy,
    entry::{BindingEntry, Queue},
};
use crate::{
    Ignored,
    bindings::{BindingStatus, Bindings, Key, MAX_HOLDERS},
};

/// Where probing is not allowed, a confirmed binding that has been silent this long may be evicted for a new one.
/// Otherwise a flood that repeats itself would lock out every newcomer.
const LONG_QUIET: Duration = Duration::from_hours(24);

/// The bindings of one segment. The table dereferences to its entries, for reading.
#[derive(Debug, Default)]
pub(super) struct Table {
    /// Decides which queue each entry is in, and when it is due.
    policy: Policy,
    /// Grows whenever something changes that a report would show.
    revision: u64,
    entries: Bindings<BindingEntry>,
    /// One timer queue for each [`Queue`], soonest first.
    queues: [BTreeSet<(Instant, Key)>; 11],
    /// How many entries owe an answer: those without priority, and those with it.
    unanswered: [usize; 2],
}

impl Deref for Table {
    type Target = Bindings<BindingEntry>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

/// Adds an entry to the counts of unanswered entries, or takes it out of them.
fn count(unanswered: &mut [usize; 2], entry: &BindingEntry, by: isize) {
    if entry.asked_at().is_some() {
        let count = &mut unanswered[usize::from(entry.has_priority())];
        *count = count.saturating_add_signed(by);
    }
}

impl Table {
    pub(super) fn unanswered(&self) -> [usize; 2] {
        self.unanswered
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Sets a new policy, recomputes every timer, and returns the old policy.
    pub(super) fn replace_policy(&mut self, policy: Policy) -> Policy {
        self.queues = Default::default();
        for (key, entry) in self.entries.iter() {
            if let Some((queue, at)) = entry.timer(&policy.intervals, policy.refreshes(key.0)) {
                self.queues[queue as usize].insert((at, key));
            }
        }
        std::mem::replace(&mut self.policy, policy)
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    /// Records a change that shows in a report but in no entry.
    pub(super) fn bump_revision(&mut self) {
        self.revision += 1;
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        self.iter().map(|(key, _)| key).collect()
    }

    /// Adds an entry that the table does not have, even if the table is full.
    pub(super) fn insert(&mut self, key: Key, entry: BindingEntry) {
        self.revision += u64::from(entry.state().is_some());
        if let Some((queue, at)) = entry.timer(&self.policy.intervals, self.policy.refreshes(key.0)) {
            self.queues[queue as usize].insert((at, key));
        }
        count(&mut self.unanswered, &entry, 1);
        self.entries.insert(key, entry);
    }

    pub(super) fn remove(&mut self, key: Key) {
        let Some(entry) = self.entries.remove(key) else { return };
        count(&mut self.unanswered, &entry, -1);
        self.revision += u64::from(entry.state().is_some());
        if let Some((queue, at)) = entry.timer(&self.policy.intervals, self.policy.refreshes(key.0)) {
            self.queues[queue as usize].remove(&(at, key));
        }
    }

    /// Changes an entry, if it exists, and moves it to the queue where it now belongs.
    pub(super) fn update(&mut self, key: Key, change: impl FnOnce(&mut BindingEntry)) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        let intervals = &self.policy.intervals;
        let is_refreshed = self.policy.refreshes(key.0);
        let shown = (entry.state(), entry.since());
        let old_timer = entry.timer(intervals, is_refreshed);
        count(&mut self.unanswered, entry, -1);
        change(entry);
        count(&mut self.unanswered, entry, 1);
        self.revision += u64::from(shown != (entry.state(), entry.since()));
        if let Some((queue, at)) = old_timer {
            self.queues[queue as usize].remove(&(at, key));
        }
        if let Some((queue, at)) = entry.timer(intervals, is_refreshed) {
            self.queues[queue as usize].insert((at, key));
        }
    }

    pub(super) fn update_all(&mut self, mut change: impl FnMut(&mut BindingEntry)) {
        for key in self.keys() {
            self.update(key, &mut change);
        }
    }

    /// When a queue's first entry is due.
    pub(super) fn due_at(&self, queue: Queue) -> Option<Instant> {
        self.queues[queue as usize].first().map(|&(at, _)| at)
    }

    /// A queue's first entry, if it is due.
    pub(super) fn due(&self, queue: Queue, now: Instant) -> Option<Key> {
        self.queues[queue as usize].first().filter(|&&(at, _)| at <= now).map(|&(_, key)| key)
    }

    fn first(&self, queue: Queue) -> Option<Key> {
        self.queues[queue as usize].first().map(|&(_, key)| key)
    }

    /// Makes room for a new entry. Only a newcomer that `answered` a probe may evict an entry that could be a real
    /// device.
    pub(super) fn make_room_for(
        &mut self,
        ip: Ipv4Addr,
        answered: bool,
        in_conflict: impl Fn(Ipv4Addr) -> bool,
        now: Instant,
    ) -> Result<(), Ignored> {
        if self.holders(ip).count() >= MAX_HOLDERS {
            let earlier = self.holders(ip).filter(|(_, holder)| !holder.is_live() && !holder.is_verifying());
            let (oldest, _) = earlier.min_by_key(|(_, holder)| holder.heard()).ok_or(Ignored::InventoryFull)?;
            self.remove((ip, oldest));
        }
        if self.len() < self.policy.capacity {
            return Ok(());
        }
        let longest_quiet = self.first(Queue::Forget).and_then(|key| self.get(key));
        let one_is_long_quiet = longest_quiet.is_some_and(|entry| now >= entry.heard() + LONG_QUIET);
        let is_entitled = answered || (!self.policy.refreshes(ip) && one_is_long_quiet);
        if self.evict(is_entitled, in_conflict) { Ok(()) } else { Err(Ignored::InventoryFull) }
    }

    /// Evicts entries until the table is within its capacity, or only devices that answer are left.
    pub(super) fn shrink_to_capacity(&mut self, in_conflict: impl Fn(Ipv4Addr) -> bool) {
        while self.len() > self.policy.capacity && self.evict(true, &in_conflict) {}
    }

    /// Removes the entry that is least worth keeping, and says whether there was one.
    fn evict(&mut self, even_if_real: bool, in_conflict: impl Fn(Ipv4Addr) -> bool) -> bool {
        let mut victim = self.first(Queue::Discard);
        if victim.is_none() && even_if_real {
            let newest_unconfirmed = self.queues[Queue::Confirm as usize].last().map(|&(_, key)| key);
            let departed_guest =
                self.first(Queue::Recheck).filter(|&key| self.get(key).is_some_and(|entry| !entry.has_priority()));
            let mut doubtful = [newest_unconfirmed, departed_guest, self.first(Queue::Backlog)].into_iter().flatten();
            victim = doubtful.find(|key| !in_conflict(key.0)).or(self.first(Queue::Forget));
        }
        let Some(key) = victim else { return false };
        self.remove(key);
        true
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::State;

    use super::*;
    use crate::{
        inventory::tests::{key, later, policy, start, table_of},
        sim::ip,
    };

    #[test]
    fn a_new_policy_moves_every_timer_and_a_removal_leaves_none() {
        let now = start();
        let mut table = table_of([20], now);
        assert_eq!(table.due(Queue::Refresh, later(now, 30).mono), Some(key(20)));

        table.replace_policy(Policy { refresh: Some(Default::default()), ..policy(254) });
        assert_eq!(
            [Queue::Refresh, Queue::Verdict].map(|queue| table.due_at(queue)),
            [None, Some(later(now, 120).mono)]
        );
        table.remove(key(20));
        assert!(table.queues.iter().all(BTreeSet::is_empty));
    }

    #[test]
    fn a_full_table_gives_up_an_absent_device_only_for_one_that_answered() {
        let now = start();
        let mut table = table_of([20, 21], now);
        table.replace_policy(Policy { capacity: 2, refresh: Some(Default::default()), ..policy(254) });
        assert_eq!(table.make_room_for(ip(30), true, |_| false, now.mono), Err(Ignored::InventoryFull));

        table.update(key(21), |entry| entry.retire(State::Offline, now));
        assert_eq!(table.make_room_for(ip(30), false, |_| false, now.mono), Err(Ignored::InventoryFull));
        assert_eq!((table.make_room_for(ip(30), true, |_| false, now.mono), table.keys()), (Ok(()), vec![key(20)]));
    }
}

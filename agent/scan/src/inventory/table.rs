//! The bindings and their timers, kept in step: every change to a binding goes through here.

use std::{collections::BTreeSet, net::Ipv4Addr, ops::Deref, time::Instant};

use arpscope_notation::Mac;

use super::{
    Policy,
    liveness::{Binding, Queue},
};
use crate::bindings::{Bindings, Holder, Key};

#[derive(Debug)]
pub(super) struct Scheduled {
    binding: Binding,
    slot: Option<(Queue, Instant)>,
}

impl Deref for Scheduled {
    type Target = Binding;

    fn deref(&self) -> &Binding {
        &self.binding
    }
}

impl Holder for Scheduled {
    fn is_live(&self) -> bool {
        self.binding.is_live()
    }

    fn is_own(&self) -> bool {
        self.binding.is_own()
    }

    fn is_gone(&self) -> bool {
        self.binding.is_gone()
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// After changing it, [`Self::update`] every binding.
    pub(super) policy: Policy,
    /// Grows whenever something changes that a report would show.
    pub(super) revision: u64,
    bindings: Bindings<Scheduled>,
    queues: [BTreeSet<(Instant, Key)>; 6],
}

impl Deref for Table {
    type Target = Bindings<Scheduled>;

    fn deref(&self) -> &Self::Target {
        &self.bindings
    }
}

impl Table {
    pub(super) fn keys(&self) -> Vec<(Ipv4Addr, Mac)> {
        self.iter().map(|(key, _)| key).collect()
    }

    pub(super) fn insert(&mut self, key: Key, binding: Binding) {
        self.revision += u64::from(binding.state.is_some());
        self.bindings.insert(key, Scheduled { binding, slot: None });
        self.update(key, |_| ());
    }

    pub(super) fn remove(&mut self, key: Key) {
        let Some(removed) = self.bindings.remove(key) else { return };
        self.revision += u64::from(removed.state.is_some());
        if let Some((queue, at)) = removed.slot {
            self.queues[queue as usize].remove(&(at, key));
        }
    }

    /// Changes a binding, if it exists, and puts it in the line where it now belongs.
    pub(super) fn update(&mut self, key: Key, change: impl FnOnce(&mut Binding)) {
        let Some(Scheduled { binding, slot }) = self.bindings.get_mut(key) else { return };
        let before = (binding.state, binding.since);
        change(binding);
        self.revision += u64::from(before != (binding.state, binding.since));
        let next = binding.slot(&self.policy.intervals, self.policy.probe.contains(key.0));
        if let Some((queue, at)) = std::mem::replace(slot, next) {
            self.queues[queue as usize].remove(&(at, key));
        }
        if let Some((queue, at)) = next {
            self.queues[queue as usize].insert((at, key));
        }
    }

    pub(super) fn first(&self, queue: Queue) -> Option<(Instant, Key)> {
        self.queues[queue as usize].first().copied()
    }

    pub(super) fn last(&self, queue: Queue) -> Option<(Instant, Key)> {
        self.queues[queue as usize].last().copied()
    }

    pub(super) fn due(&self, queue: Queue, now: Instant) -> Option<Key> {
        self.first(queue).filter(|&(at, _)| at <= now).map(|(_, key)| key)
    }
}

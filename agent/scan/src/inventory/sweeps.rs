//! The search for new devices: first where the kernel says that they are, then every address, again and again.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{Policy, table::Table};
use crate::{Observation, Outcome, Probe, Sweep, SweepConfig, bindings::Key};

/// How long a sweep waits for replies after its last probe.
const TIMEOUT: Duration = Duration::from_secs(1);

/// A finished sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Swept {
    /// When it started.
    pub began: Instant,
    /// How long it took.
    pub duration: Duration,
    /// What it measured.
    pub outcome: Outcome,
}

#[derive(Debug)]
pub(super) struct Sweeps {
    /// The sweep under way.
    running: Option<Sweep>,
    /// When the latest sweep started.
    began: Instant,
    /// Set when a sweep is wanted sooner than the interval would bring it.
    wanted_at: Option<Instant>,
    /// The latest that finished.
    last: Option<Swept>,
    /// Whether every target has been asked for, by this process or an earlier one.
    first_done: bool,
    /// Bindings that are likely to be there, to be asked for before the sweep goes on.
    hints: VecDeque<Key>,
    /// Seeds each sweep's order.
    random: fastrand::Rng,
}

impl Sweeps {
    pub(super) fn new(now: Instant, seed: u64) -> Self {
        Self {
            running: None,
            began: now,
            wanted_at: None,
            last: None,
            first_done: false,
            hints: VecDeque::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn last(&self) -> Option<Swept> {
        self.last
    }

    pub(super) fn is_first_done(&self) -> bool {
        self.first_done
    }

    /// Whether the first sweep is under way.
    pub(super) fn is_first(&self) -> bool {
        !self.first_done && self.running.is_some()
    }

    /// Records that an earlier process finished the first sweep.
    pub(super) fn restore_first_done(&mut self) {
        self.first_done = true;
    }

    pub(super) fn set_hints(&mut self, hints: VecDeque<Key>) {
        self.hints = hints;
    }

    pub(super) fn on_policy(&mut self, old: &Policy, new: &Policy, now: Instant) {
        let (was_swept, swept) = (old.swept(), new.swept());
        if !swept.without(&was_swept).is_empty() && !old.listen.is_empty() {
            self.first_done = false;
        }
        if swept.is_empty() {
            self.last = None;
        }
        if swept != was_swept || new.rate != old.rate {
            self.start(new, now);
        }
    }

    /// Starts a sweep, in place of any that is under way.
    pub(super) fn start(&mut self, policy: &Policy, now: Instant) {
        let config = SweepConfig { rate: policy.rate, attempts: None, timeout: TIMEOUT, seed: self.random.u64(..) };
        let targets = policy.swept();
        self.running = if targets.is_empty() { None } else { Sweep::new(targets, config, now) };
        (self.began, self.wanted_at) = (now, None);
    }

    /// Has a sweep start as soon as none is running.
    pub(super) fn hasten(&mut self, now: Instant) {
        if !self.is_first() {
            self.wanted_at.get_or_insert(now);
        }
    }

    /// Drops the sweep under way, to start it again when that is possible.
    pub(super) fn abandon(&mut self, now: Instant) {
        if self.running.take().is_some() {
            self.wanted_at = Some(now);
        }
    }

    pub(super) fn on_observation(&mut self, observation: &Observation, solicited: bool) {
        if let Some(sweep) = &mut self.running {
            sweep.hear(observation, solicited);
        }
    }

    pub(super) fn on_dropped_frames(&mut self) {
        if let Some(sweep) = &mut self.running {
            sweep.note_dropped();
        }
    }

    /// When [`Self::poll_probe`] has more to do.
    pub(super) fn probe_at(&self, policy: &Policy) -> Option<Instant> {
        match &self.running {
            _ if !self.hints.is_empty() => Some(self.began),
            Some(sweep) => sweep.wake_at(),
            None => self.wanted_at.or(Some(self.began + policy.intervals.sweep)),
        }
    }

    pub(super) fn poll_probe(&mut self, table: &Table, now: Instant) -> Option<Probe> {
        while let Some(key @ (ip, to)) = self.hints.pop_front() {
            let is_swept = table.policy().sweep.as_ref().is_none_or(|sweep| sweep.contains(ip));
            if table.get(key).is_none() && is_swept && table.policy().may_probe(ip) {
                return Some(Probe { ip, to });
            }
        }
        if self.running.is_none() {
            self.start(table.policy(), now);
        }
        let sweep = self.running.as_mut()?;
        let probe = sweep.poll(now);
        if sweep.wake_at().is_none() {
            self.last = Some(Swept { began: self.began, duration: now - self.began, outcome: sweep.outcome() });
            (self.running, self.first_done) = (None, true);
        }
        probe
    }
}

//! One part of the targets, swept again and again. A sweep that is disturbed keeps its place.

use std::{
    collections::VecDeque,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_notation::AddressSet;

use crate::{Outcome, Place, Probe, Rate, Sweep, SweepConfig};

/// How long a sweep waits for replies after its last probe.
pub(super) const TIMEOUT: Duration = Duration::from_secs(1);
/// Over three minutes' worth at the default rate, which is longer than a silent link takes to be noticed.
const REMEMBERED_PROBES: usize = 2048;

/// A finished sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Swept {
    /// When it started.
    pub began: Instant,
    /// How long it took. If it was disturbed, or the targets or the rate have changed since, it is an estimate.
    pub duration: Duration,
    /// What it measured.
    pub outcome: Outcome,
}

/// How long a sweep of so many silent addresses takes with the whole rate.
pub(super) fn sweep_time(addresses: u64, rate: Rate) -> Duration {
    rate.per_second().map_or(Duration::ZERO, |rate| Duration::from_secs(2 * addresses) / rate)
}

#[derive(Debug)]
pub(super) struct Lane {
    targets: AddressSet,
    /// The sweep under way.
    running: Option<Sweep>,
    /// Where the next sweep carries on from. If there is any, it is due now.
    saved: Vec<Place>,
    /// When the latest sweep started from the beginning.
    began: Instant,
    /// That sweep has been resumed since.
    was_disturbed: bool,
    /// When the latest sweep started, if the link was silent then and has not been up since. Such a sweep has no place.
    silent_since: Option<Instant>,
    /// Set when a sweep is wanted sooner than the interval would bring it.
    wanted_at: Option<Instant>,
    /// The sweep's latest probes, oldest first, to take back those that an outage swallowed.
    sent: VecDeque<(Ipv4Addr, Instant)>,
}

impl Lane {
    pub(super) fn new(now: Instant) -> Self {
        let (targets, saved, sent) = Default::default();
        Self {
            targets,
            running: None,
            saved,
            began: now,
            was_disturbed: false,
            silent_since: None,
            wanted_at: Some(now),
            sent,
        }
    }

    pub(super) fn targets(&self) -> &AddressSet {
        &self.targets
    }

    pub(super) fn sweep(&mut self) -> Option<&mut Sweep> {
        self.running.as_mut()
    }

    pub(super) fn began(&self) -> Instant {
        self.began
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The place of the sweep under way or interrupted, if there is one.
    pub(super) fn places(&self) -> Vec<Place> {
        match &self.running {
            Some(sweep) if self.silent_since.is_none() => vec![sweep.place()],
            _ => self.saved.clone(),
        }
    }

    /// Has the next sweep carry on from an earlier process's, which began before anything that this one waits for.
    pub(super) fn restore(&mut self, places: &[Place], now: Instant) {
        (self.running, self.saved) = (None, places.to_vec());
        (self.began, self.wanted_at) = (now.checked_sub(TIMEOUT).unwrap_or(now), Some(now));
    }

    /// Has the next sweep carry on from those of other lanes, whose targets have come to this one.
    pub(super) fn inherit(&mut self, places: &[Place], began: Instant) {
        (self.saved, self.began, self.wanted_at) = (places.to_vec(), began, None);
    }

    /// Changes the targets or the rate. What is new is asked for at once, and the rest keeps its place.
    pub(super) fn retarget(&mut self, targets: AddressSet, now: Instant) {
        if self.targets.is_empty() && self.saved.is_empty() {
            self.wanted_at = Some(now);
        } else if self.running.is_some() {
            self.saved = self.places();
        } else if self.is_resting() && !targets.without(&self.targets).is_empty() {
            self.saved = vec![Place::finished(&self.targets)];
        }
        if targets.is_empty() {
            self.saved.clear();
        }
        (self.targets, self.running) = (targets, None);
    }

    /// Whether its last sweep was a real one, and the next is not yet wanted.
    fn is_resting(&self) -> bool {
        self.running.is_none() && self.saved.is_empty() && self.wanted_at.is_none() && self.silent_since.is_none()
    }

    /// Has a sweep of these targets start now from the beginning, in place of any that is under way.
    pub(super) fn start_over(&mut self, targets: AddressSet, now: Instant) {
        *self = Self { targets, ..Self::new(now) };
    }

    /// Has a sweep start as soon as none is under way, unless the one under way began at `since` or later.
    pub(super) fn hasten(&mut self, since: Instant) {
        let is_under_way = self.running.is_some() || !self.saved.is_empty();
        if !is_under_way || self.began < since {
            self.wanted_at.get_or_insert(since);
        }
    }

    /// Stops the sweep, and saves its place as it was at `lost_at`.
    pub(super) fn interrupt(&mut self, lost_at: Instant, now: Instant) {
        let Some(mut sweep) = self.running.take().filter(|_| self.silent_since.is_none()) else { return };
        let reaches_back = self.sent.len() < REMEMBERED_PROBES || self.sent[0].1 < lost_at;
        for (ip, _) in self.sent.drain(..).filter(|&(_, at)| at >= lost_at) {
            sweep.note_lost(ip);
        }
        if reaches_back {
            self.saved = vec![sweep.place()];
        } else {
            self.hasten(now);
        }
    }

    /// Drops what was sent while the link was silent, and carries on from before that.
    pub(super) fn on_link_up(&mut self, now: Instant) {
        (self.running, self.silent_since) = (None, None);
        if self.saved.is_empty() {
            self.hasten(now);
        }
    }

    /// When [`Self::poll`] has more to do.
    pub(super) fn probe_at(&self, interval: Duration) -> Option<Instant> {
        match &self.running {
            _ if self.targets.is_empty() => None,
            Some(sweep) => sweep.wake_at(),
            None if !self.saved.is_empty() && self.silent_since.is_none() => Some(self.began),
            None => self.wanted_at.or(Some(self.silent_since.unwrap_or(self.began) + interval)),
        }
    }

    /// Starts or resumes a sweep, unless one is running. With `is_silent` the saved place is kept, to go back to.
    pub(super) fn start(&mut self, config: SweepConfig, is_silent: bool, now: Instant) {
        if self.running.is_some() {
            return;
        }
        // While the link is silent, a whole sweep runs for its own sake: one answer shows that the link is back.
        let places = if is_silent { Vec::new() } else { std::mem::take(&mut self.saved) };
        self.running = Sweep::resume(self.targets.clone(), config, &places, now);
        self.was_disturbed = !places.is_empty();
        self.sent.clear();
        self.silent_since = is_silent.then_some(now);
        if places.is_empty() {
            self.wanted_at = None;
        }
        if places.is_empty() && self.saved.is_empty() {
            self.began = now;
        }
        if self.running.is_none() {
            self.targets = AddressSet::default();
        }
    }

    /// The running sweep's next probe, and that sweep if it is over.
    pub(super) fn poll(&mut self, rate: Rate, now: Instant) -> (Option<Probe>, Option<Swept>) {
        let Some(sweep) = &mut self.running else { return (None, None) };
        let probe = sweep.poll(now);
        if let Some(probe) = probe {
            if self.sent.len() == REMEMBERED_PROBES {
                self.sent.pop_front();
            }
            self.sent.push_back((probe.ip, now));
        }
        let finished = self.running.take_if(|sweep| sweep.wake_at().is_none()).map(|sweep| {
            let duration = if self.was_disturbed { sweep_time(self.targets.len(), rate) } else { now - self.began };
            Swept { began: self.began, duration, outcome: sweep.outcome() }
        });
        (probe, finished)
    }
}

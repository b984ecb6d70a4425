//! A lane: one part of the targets, which is swept repeatedly. An interrupted sweep resumes from its saved place.

use std::{
    collections::VecDeque,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_notation::AddressSet;

use crate::{Outcome, Probe, Rate, SavedSweep, Sweep, SweepConfig};

/// How long a sweep waits for replies after its last probe.
pub(super) const TIMEOUT: Duration = Duration::from_secs(1);
/// How many sent probes a lane remembers. At the default rate these cover over three minutes, which is longer than a
/// silent link takes to be noticed.
const REMEMBERED_PROBES: usize = 2048;

/// A finished sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Swept {
    /// When the sweep started.
    pub began: Instant,
    /// How long the sweep took. This is an estimate if the sweep was interrupted, or the targets or the rate have
    /// changed since.
    pub duration: Duration,
    /// The sweep's probe counts and measured loss.
    pub outcome: Outcome,
}

/// How long a sweep of this many silent addresses takes, if it has the whole rate.
pub(super) fn sweep_time(addresses: u64, rate: Rate) -> Duration {
    rate.per_second().map_or(Duration::ZERO, |rate| Duration::from_secs(2 * addresses) / rate)
}

#[derive(Debug)]
pub(super) struct Lane {
    targets: AddressSet,
    /// The sweep under way.
    running: Option<Sweep>,
    /// The places that the next sweep resumes from. If there are any, that sweep is due now.
    saved: Vec<SavedSweep>,
    /// When the latest sweep started from the beginning.
    began: Instant,
    /// The latest sweep has been interrupted and resumed since `began`.
    was_disturbed: bool,
    /// When the latest sweep started, if the link was silent then and has not been up since. Such a sweep's progress is
    /// never saved.
    silent_since: Option<Instant>,
    /// Set when a sweep is wanted sooner than the interval would bring it.
    wanted_at: Option<Instant>,
    /// The sweep's latest probes, oldest first. Any that were sent during an outage are marked as unsent.
    sent: VecDeque<(Ipv4Addr, Instant)>,
}

impl Lane {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            targets: AddressSet::default(),
            running: None,
            saved: Vec::new(),
            began: now,
            was_disturbed: false,
            silent_since: None,
            wanted_at: Some(now),
            sent: VecDeque::new(),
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
    pub(super) fn places(&self) -> Vec<SavedSweep> {
        match &self.running {
            Some(sweep) if self.silent_since.is_none() => vec![sweep.place()],
            _ => self.saved.clone(),
        }
    }

    /// Makes the next sweep resume an earlier process's sweep. That sweep is dated in the past, so it doesn't satisfy
    /// any request that this process makes for a fresh one.
    pub(super) fn restore(&mut self, places: &[SavedSweep], now: Instant) {
        self.running = None;
        self.saved = places.to_vec();
        self.began = now.checked_sub(TIMEOUT).unwrap_or(now);
        self.wanted_at = Some(now);
    }

    /// Makes the next sweep resume the sweeps of other lanes, whose targets have moved to this lane.
    pub(super) fn inherit(&mut self, places: &[SavedSweep], began: Instant) {
        self.saved = places.to_vec();
        self.began = began;
        self.wanted_at = None;
    }

    /// Changes the targets or the rate. New targets are probed at once, and the others keep their progress.
    pub(super) fn retarget(&mut self, targets: AddressSet, now: Instant) {
        if self.targets.is_empty() && self.saved.is_empty() {
            self.wanted_at = Some(now);
        } else if self.running.is_some() {
            self.saved = self.places();
        } else if self.is_resting() && !targets.without(&self.targets).is_empty() {
            self.saved = vec![SavedSweep::finished(&self.targets)];
        }
        if targets.is_empty() {
            self.saved.clear();
        }
        self.targets = targets;
        self.running = None;
    }

    /// Whether the last sweep finished over a working link, and the next is not yet wanted.
    fn is_resting(&self) -> bool {
        self.running.is_none() && self.saved.is_empty() && self.wanted_at.is_none() && self.silent_since.is_none()
    }

    /// Starts a sweep of these targets from the beginning, replacing any sweep that is under way.
    pub(super) fn start_over(&mut self, targets: AddressSet, now: Instant) {
        *self = Self { targets, ..Self::new(now) };
    }

    /// Requests a sweep as soon as none is under way. A sweep under way that began at `since` or later satisfies the
    /// request.
    pub(super) fn request_sweep_since(&mut self, since: Instant) {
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
            self.request_sweep_since(now);
        }
    }

    /// Discards the sweep that ran while the link was silent, and resumes from the place that was saved before.
    pub(super) fn on_link_up(&mut self, now: Instant) {
        self.running = None;
        self.silent_since = None;
        if self.saved.is_empty() {
            self.request_sweep_since(now);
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

    /// Starts or resumes a sweep, unless one is running. With `is_silent`, the saved place is kept for when the link
    /// returns.
    pub(super) fn start(&mut self, config: SweepConfig, is_silent: bool, now: Instant) {
        if self.running.is_some() {
            return;
        }
        // While the link is silent, a whole sweep runs only to test the link: one answer shows that it is back.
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

    /// Returns the running sweep's next probe, if one is due, and the sweep's result, if it has just finished.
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

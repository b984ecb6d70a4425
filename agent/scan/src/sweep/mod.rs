//! One broadcast sweep: asks for every target, and again for the silent ones until few can be missing.

mod loss;
mod loss_checks;
mod marks;
mod order;
mod saved;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    num::NonZeroU8,
    time::{Duration, Instant},
};

use arpscope_notation::{AddressSet, Mac};

pub(crate) use self::order::{LINK_LOCAL, MAX_GAP, networks};
pub use self::saved::SavedSweep;
use self::{
    loss::Loss,
    loss_checks::LossChecks,
    marks::Marks,
    order::{Order, Pattern},
};
use crate::{Observation, Probe, Rate, pacer::Pacer};

/// The most addresses in one sweep: a /12.
pub const MAX_TARGETS: u64 = 1 << 20;
const MIN_ATTEMPTS: u32 = 2;
/// Enough for a link that loses two frames in three. On a worse one the answer is called incomplete.
const MAX_ATTEMPTS: u32 = 20;
/// The chance of missing a device that still counts as a complete answer.
const ACCEPTABLE_MISS: f64 = 0.001;

/// How many of one station's requests are taken as hints in a lap. A station that sends more is a scanner, and its
/// requests say nothing about where devices are.
const MAX_HINTS_PER_STATION: u8 = 32;
/// How many stations' requests are taken as hints in a lap.
const MAX_HINTING_STATIONS: usize = 64;

/// A sweep's settings.
#[derive(Clone, Copy, Debug)]
pub struct SweepConfig {
    /// The highest rate. The sweep goes slower where that lowers the loss.
    pub rate: Rate,
    /// How many probes a silent address gets. Setting this also keeps the rate fixed.
    pub attempts: Option<NonZeroU8>,
    /// The wait after the last probe.
    pub timeout: Duration,
    /// Seeds the timing of the loss checks and the order of the probes.
    pub seed: u64,
}

/// A sweep's counts, and how far its result can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// Frames sent, the loss checks included.
    pub probes: u64,
    /// Probes that were sent to measure loss, for addresses that had already answered.
    pub loss_checks: u32,
    /// The share of loss checks that went unanswered.
    pub loss_ratio: f64,
    /// The rate at the end, if the sweep found it better to slow down.
    pub slowed_to: Option<Rate>,
    /// The sweep ran to its end, and the chance of having missed any one device is under 0.1%.
    pub complete: bool,
}

/// How far a sweep has got. The remaining work is an estimate, which grows when loss is seen.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Probes sent so far.
    pub sent: u64,
    /// Probes still to send.
    pub left: u64,
    /// The time to send those and to wait for the last replies.
    pub time_left: Duration,
}

#[derive(Clone, Copy, Debug)]
enum SweepPhase {
    /// On a lap over the targets.
    Lap { began: Instant },
    /// The lap is over, and late replies may still come.
    Waiting { until: Instant },
    /// Nothing more is sent or awaited.
    Done,
}

/// The state machine. Call [`Self::poll`] until it gives nothing, then sleep until [`Self::wake_at`].
#[derive(Debug)]
pub struct Sweep {
    /// The addresses to ask for. A position in this set is an index into `marks`.
    targets: AddressSet,
    /// The settings, which never change.
    config: SweepConfig,
    /// Spaces the probes at the current rate.
    pacer: Pacer,
    /// Schedules the loss checks.
    checks: LossChecks,
    /// Estimates loss from the checks, and chooses the rate.
    loss: Loss,
    /// Whether the sweep is sending, waiting or done.
    phase: SweepPhase,
    /// The state of each target.
    marks: Marks,
    /// Chooses the next target.
    order: Order,
    /// How many hints each station has given in this lap.
    hints_by_station: BTreeMap<Mac, u8>,
    /// Frames sent, the loss checks included.
    probes: u64,
    /// When the latest probe was sent, or was last seen queued in this host.
    last_sent: Instant,
    /// A new address answered during this lap.
    lap_found: bool,
    /// The kernel dropped frames during this lap.
    lap_dropped: bool,
    /// Draws a new order for each lap once loss is seen.
    random: fastrand::Rng,
}

impl Sweep {
    /// Starts a sweep. None if there are more than [`MAX_TARGETS`] targets.
    pub fn new(targets: AddressSet, config: SweepConfig, now: Instant) -> Option<Self> {
        Self::resume(targets, config, &[], now)
    }

    /// As [`Self::new`], but skips the work that the sweeps at these places had done.
    pub fn resume(targets: AddressSet, config: SweepConfig, places: &[SavedSweep], now: Instant) -> Option<Self> {
        if targets.len() > MAX_TARGETS {
            return None;
        }
        let mut marks = Marks::new(SavedSweep::marks(places, &targets));
        let mut random = fastrand::Rng::with_seed(!config.seed);
        marks.start_lap(1);
        // An uncapped sweep is over before the order could matter to anyone, and address order is the cheapest.
        let pattern =
            if config.rate == Rate::Max { Pattern::Ascending } else { Pattern::Halving { offset: random.u64(..) } };
        Some(Self {
            order: Order::new(&targets, pattern),
            pacer: Pacer::new(config.rate, now),
            checks: LossChecks::new(config.timeout, config.seed),
            loss: Loss::new(config.rate, now),
            phase: if targets.is_empty() { SweepPhase::Done } else { SweepPhase::Lap { began: now } },
            targets,
            config,
            marks,
            hints_by_station: BTreeMap::new(),
            probes: 0,
            last_sent: now,
            lap_found: false,
            lap_dropped: false,
            random,
        })
    }

    /// The sweep's progress in a form that can be saved, for [`Self::resume`].
    pub fn place(&self) -> SavedSweep {
        SavedSweep::new(&self.targets, self.marks.all())
    }

    /// How many probes an address has had, loss checks aside. The count stops at fifteen.
    pub fn attempts_for(&self, ip: Ipv4Addr) -> u8 {
        self.targets.position(ip).map_or(0, |position| self.marks.all()[position as usize].probe_count())
    }

    /// Probes an address early, because a device is likely to be there. A hint costs no extra probe.
    pub fn hint(&mut self, ip: Ipv4Addr) {
        if let Some(position) = self.targets.position(ip) {
            self.order.hint(position, &mut self.marks);
        }
    }

    /// Notes that a station has sent a request for an address. That is a hint, unless the station sends very many.
    pub fn note_sought(&mut self, asker: Mac, ip: Ipv4Addr) {
        let has_room = self.hints_by_station.len() < MAX_HINTING_STATIONS || self.hints_by_station.contains_key(&asker);
        if has_room && self.targets.position(ip).is_some_and(|position| self.marks.is_due(position)) {
            let given = self.hints_by_station.entry(asker).or_default();
            if *given < MAX_HINTS_PER_STATION {
                *given += 1;
                self.hint(ip);
            }
        }
    }

    /// Notes that the last probe for an address is known to have been lost.
    pub(crate) fn note_lost(&mut self, ip: Ipv4Addr) {
        if let Some(position) = self.targets.position(ip) {
            self.marks.on_probe_lost(position);
        }
    }

    /// The next probe, if one is due.
    pub fn poll(&mut self, now: Instant) -> Option<Probe> {
        self.record_checks(now);
        while self.wake_at()? <= now {
            if let Some(ip) = self.step(now) {
                self.pacer.spend(now);
                self.loss.count_probe();
                self.probes += 1;
                self.last_sent = now;
                return Some(Probe::broadcast(ip));
            }
        }
        None
    }

    /// When [`Self::poll`] has more to do. None once the sweep is over.
    pub fn wake_at(&self) -> Option<Instant> {
        match self.phase {
            SweepPhase::Lap { began } => Some(began.max(self.pacer.ready_at())),
            SweepPhase::Waiting { until } => Some(until),
            SweepPhase::Done => None,
        }
    }

    /// Notes an observation. `solicited` says that the frame is a reply to this host.
    pub fn hear(&mut self, observation: &Observation, solicited: bool) {
        let Some(position) = self.targets.position(observation.ip) else { return };
        let before = self.marks.on_frame(position);
        self.lap_found |= !before.has_answered();
        if !before.has_answered_since_resuming() {
            self.order.search_around(position, &mut self.marks);
        }
        if !solicited {
            return;
        }
        if before.has_answered_since_resuming() {
            self.checks.answered(observation.ip);
        } else if before.probe_count() > 1 && !before.has_answered() {
            self.checks.await_second_reply(observation.ip, self.last_sent);
        } else {
            self.checks.on_first_reply(observation.ip);
        }
    }

    /// Notes that the kernel dropped frames, which may have been replies.
    pub fn note_dropped(&mut self) {
        self.lap_dropped = true;
    }

    /// Notes that probes are still queued in this host, so the wait for replies can't have begun.
    pub fn note_queued(&mut self, now: Instant) {
        self.last_sent = now;
        if let SweepPhase::Waiting { until } = &mut self.phase {
            *until = now + self.config.timeout;
        }
    }

    /// Notes that a new device has just answered. This extends the final wait while a busy responder's replies still
    /// stream in.
    pub fn note_newcomer(&mut self, now: Instant) {
        if let SweepPhase::Waiting { until } = &mut self.phase {
            *until = (*until).max(now + self.config.timeout / 2);
        }
    }

    /// The sweep's result so far. The result is final once [`Self::wake_at`] gives None.
    pub fn outcome(&self) -> Outcome {
        let trusted = self.marks.silent() == 0 || (self.loss.miss_chance() <= ACCEPTABLE_MISS && !self.lap_dropped);
        let rate = self.loss.rate();
        Outcome {
            probes: self.probes,
            loss_checks: self.checks.sent(),
            loss_ratio: self.loss.ratio(),
            slowed_to: if rate < self.config.rate { Some(rate) } else { None },
            complete: matches!(self.phase, SweepPhase::Done) && trusted,
        }
    }

    /// How much has been sent, and an estimate of how much is left.
    pub fn progress(&self, now: Instant) -> Progress {
        let SweepPhase::Lap { .. } = self.phase else {
            let time_left = self.wake_at().map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
            return Progress { sent: self.probes, left: 0, time_left };
        };
        let planned = match self.config.attempts {
            Some(attempts) => attempts.get().into(),
            None => (self.loss.laps() + self.loss.laps_to_reach(ACCEPTABLE_MISS)).clamp(MIN_ATTEMPTS, MAX_ATTEMPTS),
        };
        let left = self.marks.due() + u64::from(planned.saturating_sub(self.loss.laps() + 1)) * self.marks.silent();
        let sending = Duration::from_secs_f64(left as f64 / self.loss.pace(now).max(1.0));
        Progress { sent: self.probes, left, time_left: sending + self.config.timeout }
    }

    /// Moves on by one probe, or to the next phase.
    fn step(&mut self, now: Instant) -> Option<Ipv4Addr> {
        let SweepPhase::Lap { began } = self.phase else {
            self.phase = if self.wants_another_lap() { self.new_lap(now) } else { SweepPhase::Done };
            return None;
        };
        if self.marks.due() == 0 {
            self.loss.count_lap();
            // A retry that follows at once would be lost in the same burst, or cross the reply.
            let earliest = now.max(began + self.config.timeout / 5);
            let until = self.last_sent + self.config.timeout;
            self.phase = if self.wants_another_lap() { self.new_lap(earliest) } else { SweepPhase::Waiting { until } };
            return None;
        }
        self.checks.next_check(now, self.loss.stage(), self.loss.wants_checks()).or_else(|| {
            let position = self.order.next(&self.marks)?;
            self.marks.on_probe(position);
            self.targets.nth(position)
        })
    }

    fn new_lap(&mut self, began: Instant) -> SweepPhase {
        self.lap_found = false;
        self.lap_dropped = false;
        self.hints_by_station.clear();
        // With no loss, a probe from before the sweep was resumed is as good as one now.
        let is_second_lap = self.loss.laps() == 1 && !self.loss.is_seen();
        self.marks.start_lap(if is_second_lap { 2 } else { u32::MAX });
        // If a change of rate ends a lap early, the order is kept, so that targets that were never probed still come
        // first.
        if self.marks.unasked() == 0 {
            // Every lossy lap has a new order, or a recurring outage would keep hiding the same addresses.
            let shuffled = || Pattern::Striding { offset: self.random.u64(..), stride: self.random.u64(..) };
            self.order.restart(self.loss.is_seen().then(shuffled));
        }
        SweepPhase::Lap { began }
    }

    fn wants_another_lap(&self) -> bool {
        let laps = self.loss.laps();
        // Loss comes in bursts more than the estimate assumes, so a lossy sweep ends on a lap that finds nothing.
        let doubtful = self.loss.miss_chance() > ACCEPTABLE_MISS || (self.loss.is_seen() && self.lap_found);
        self.marks.silent() > 0
            && match self.config.attempts {
                Some(attempts) => laps < attempts.get().into(),
                None => laps < MIN_ATTEMPTS || (laps < MAX_ATTEMPTS && (doubtful || self.lap_dropped)),
            }
    }

    /// Records the checks whose wait is over, and changes the rate if they call for it.
    fn record_checks(&mut self, now: Instant) {
        while let Some(check) = self.checks.take_finished(now) {
            self.loss.record(&check);
            let adaptive = self.config.attempts.is_none() && matches!(self.phase, SweepPhase::Lap { .. });
            if adaptive && self.loss.reconsider_rate(now) {
                self.pacer.set_rate(self.loss.rate());
                // Laps count for the rate that they ran at, so the next one starts here.
                self.phase = self.new_lap(now);
            }
        }
    }
}

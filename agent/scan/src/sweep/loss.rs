//! Estimates from the loss checks how likely a device is to be missed, and decides whether to slow down.
//!
//! A policer drops what exceeds its rate, so slowing down cures that loss. A bad radio link drops the same share at any
//! rate, so slowing down only wastes time. Trying a lower rate tells the two apart.

use std::time::Instant;

use super::loss_checks::Check;
use crate::Rate;

/// The loss below which more attempts are cheaper than a lower rate.
const WORTH_SLOWING: f64 = 0.1;
/// The most rates that a sweep tries. A stage can be as slow as a sixth of the one before, so this many can get from
/// any rate down to any policer's.
const MAX_STAGES: usize = 10;
/// Fewer checks than this say little about a loss rate.
const FEWEST_CHECKS: u32 = 30;
/// An experiment that is still too close to call after this many checks is given up.
const MOST_EXPERIMENT_CHECKS: u32 = 200;

/// Everything that was measured at one rate.
#[derive(Debug)]
struct Stage {
    /// The rate that the pacer was set to.
    rate: Rate,
    /// When the rate was first used.
    began: Instant,
    /// Frames sent, the loss checks included.
    probes: u64,
    /// Whole laps over the targets.
    laps: u32,
    /// Loss checks whose wait is over.
    checks: u32,
    /// How many of `checks` got no reply.
    lost: u32,
    /// How many probes the checks represent. Checks are sent more often once loss is seen, so an
    /// unweighted count would understate the burst of loss that was seen first.
    weight: u32,
    /// The part of `weight` that belongs to the lost checks.
    weight_lost: u32,
    /// Set until it is decided whether this rate loses less than a faster one.
    experiment: Option<Experiment>,
}

/// A rate that has yet to show that it loses less than a faster one.
#[derive(Clone, Copy, Debug)]
struct Experiment {
    /// The index of the faster stage that this rate is compared with.
    against: usize,
    /// The loss that is expected at this rate, if a policer is the cause.
    expected_loss: f64,
}

impl Stage {
    fn new(rate: Rate, began: Instant, experiment: Option<Experiment>) -> Self {
        Self { rate, began, probes: 0, laps: 0, checks: 0, lost: 0, weight: 0, weight_lost: 0, experiment }
    }

    /// Laplace's estimate, which stays off 0 and 1 when checks are few.
    fn loss(&self) -> f64 {
        f64::from(self.lost + 1) / f64::from(self.checks + 2)
    }

    /// The variance of the estimate in [`Self::loss`].
    fn variance(&self) -> f64 {
        self.loss() * (1.0 - self.loss()) / f64::from(self.checks + 2)
    }

    /// Whether this stage loses less than `other`, by a margin that matters and that chance doesn't explain.
    fn beats(&self, other: &Self) -> bool {
        let gain = other.loss() - self.loss();
        gain > 3.5 * (self.variance() + other.variance()).sqrt() && 1.0 - self.loss() > (1.0 - other.loss()) * 1.08
    }

    /// A pessimistic estimate: up to two standard deviations higher, and no less than the weighted loss.
    fn loss_at_worst(&self) -> f64 {
        let deviations = f64::from(self.lost.min(2));
        let weighted = f64::from(self.weight_lost) / f64::from(self.weight.max(1));
        (self.loss() + deviations * self.variance().sqrt()).max(weighted).min(1.0)
    }
}

/// The loss that was measured at each rate tried, and which of those rates is in use.
#[derive(Debug)]
pub(super) struct Loss {
    /// Fastest first.
    stages: Vec<Stage>,
    /// The index of the stage in use: the last one, unless that one's experiment failed.
    current: usize,
    /// A device answered only its retry. That shows that there is loss but not how much, because
    /// only lost probes are noticed this way.
    suspected: bool,
}

impl Loss {
    /// Starts with one stage, at the configured rate.
    pub(super) fn new(rate: Rate, now: Instant) -> Self {
        Self { stages: vec![Stage::new(rate, now, None)], current: 0, suspected: false }
    }

    /// The index of the current stage.
    pub(super) fn stage(&self) -> usize {
        self.current
    }

    /// The rate to send at.
    pub(super) fn rate(&self) -> Rate {
        self.stages[self.current].rate
    }

    /// Whole laps at the current rate.
    pub(super) fn laps(&self) -> u32 {
        self.stages[self.current].laps
    }

    /// Counts a frame that was sent at the current rate.
    pub(super) fn count_probe(&mut self) {
        self.stages[self.current].probes += 1;
    }

    /// Counts a lap that was finished at the current rate.
    pub(super) fn count_lap(&mut self) {
        self.stages[self.current].laps += 1;
    }

    /// Counts a finished check for the stage that it was sent in.
    pub(super) fn record(&mut self, check: &Check) {
        let Some(stage) = check.stage else {
            self.suspected |= !check.answered;
            return;
        };
        let stage = &mut self.stages[stage];
        let lost = u32::from(!check.answered);
        stage.checks += 1;
        stage.lost += lost;
        stage.weight += check.weight;
        stage.weight_lost += check.weight * lost;
    }

    /// The real rate in probes a second. This is less than the stage's rate if other probes share the port.
    pub(super) fn pace(&self, now: Instant) -> f64 {
        let stage = &self.stages[self.current];
        let measured = (stage.probes + 1) as f64 / (now - stage.began).as_secs_f64().max(1e-6);
        stage.rate.per_second().map_or(measured, |rate| measured.min(rate.into()))
    }

    /// The share of all probes that was lost, going by the checks.
    pub(super) fn ratio(&self) -> f64 {
        let sum = |part: fn(&Stage) -> u32| self.stages.iter().map(|stage| f64::from(part(stage))).sum::<f64>();
        sum(|stage| stage.weight_lost) / sum(|stage| stage.weight).max(1.0)
    }

    /// Whether there has been any sign of loss.
    pub(super) fn is_seen(&self) -> bool {
        self.suspected || self.ratio() > 0.0
    }

    /// Whether there is loss to measure closely.
    pub(super) fn wants_checks(&self) -> bool {
        let stage = &self.stages[self.current];
        stage.experiment.is_some()
            || stage.lost * 100 > stage.checks
            || (self.suspected && stage.checks < FEWEST_CHECKS)
    }

    /// The chance that every probe so far for some address was lost.
    pub(super) fn miss_chance(&self) -> f64 {
        if !self.is_seen() {
            return 0.0;
        }
        self.stages.iter().map(|stage| stage.loss_at_worst().powf(stage.laps.into())).product()
    }

    /// How many more laps bring [`Self::miss_chance`] down to `goal`.
    pub(super) fn laps_to_reach(&self, goal: f64) -> u32 {
        (goal / self.miss_chance()).log(self.stages[self.current].loss_at_worst().min(0.99)).ceil().clamp(0.0, 99.0)
            as u32
    }

    /// Starts, ends or carries on an experiment of a lower rate. Says whether the rate changed.
    pub(super) fn reconsider_rate(&mut self, now: Instant) -> bool {
        let before = self.current;
        let stage = &self.stages[before];
        let slowing_failed = before + 1 < self.stages.len();
        // Enough checks to choose the lower rate by, and to tell an improvement from chance.
        let measured = stage.lost >= 16 && stage.checks >= 120;
        match stage.experiment {
            Some(experiment) if stage.checks >= FEWEST_CHECKS => self.judge(experiment, now),
            None if measured && !slowing_failed && stage.loss() >= WORTH_SLOWING => self.try_slower(before, now),
            // An experiment that was too close to call may stand out once the faster rate has more checks.
            None => self.current += self.stages[before..].iter().position(|slower| slower.beats(stage)).unwrap_or(0),
            Some(_) => {}
        }
        self.current != before
    }

    /// Starts an experiment at a lower rate. If no lower rate is left to try, returns to the stage `against`.
    fn try_slower(&mut self, against: usize, now: Instant) {
        // A policer passes frames up to its own rate. So aim below the rate that gets through, by more than the
        // estimate's error.
        let delivered = 1.0 - self.stages[self.current].loss();
        let factor = (delivered * 0.7).max(1.0 / 6.0);
        let slower = Rate::at_least_one((self.pace(now) * factor) as u32);
        if slower < self.rate() && self.stages.len() < MAX_STAGES {
            let expected_loss = 1.0 - (delivered / factor).min(1.0);
            self.stages.push(Stage::new(slower, now, Some(Experiment { against, expected_loss })));
            self.current += 1;
        } else {
            self.current = against;
        }
    }

    /// Ends the current experiment, if its checks are enough to tell whether the lower rate helps.
    fn judge(&mut self, Experiment { against, expected_loss }: Experiment, now: Instant) {
        let fast = &self.stages[against];
        let slow = &self.stages[self.current];
        let hopeless = slow.loss() - slow.variance().sqrt() > fast.loss().midpoint(expected_loss);
        let judged = self.current;
        if slow.beats(fast) {
            // The lower rate is kept.
        } else if fast.loss() > 0.75 && slow.loss() > 0.5 && against + 1 == judged {
            // Under a strict policer the first step down hardly shows. The second does.
            self.try_slower(against, now);
        } else if hopeless || slow.checks >= MOST_EXPERIMENT_CHECKS {
            // An earlier experiment may have won by luck, which its later checks show.
            self.current = self.stages[..against].iter().position(|faster| !fast.beats(faster)).unwrap_or(against);
        } else {
            return;
        }
        self.stages[judged].experiment = None;
    }
}

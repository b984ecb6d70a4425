//! Spending the rate: inquiries, retries, refreshes, confirmations and the sweep take turns.

use std::time::{Duration, Instant};

use arpscope_model::{ChangeKind, LinkState};
use arpscope_notation::Mac;

use super::{
    Monitor, Now, State,
    inquiry::Inquiry,
    liveness::{Phase, Queue},
};
use crate::{Observation, Outcome, Probe, Sweep, SweepConfig};

/// How many probes are remembered to match replies with: two seconds' worth at any modest rate.
const REMEMBERED_PROBES: usize = 64;
const SWEEP_TIMEOUT: Duration = Duration::from_secs(1);

/// A finished sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Swept {
    pub began: Instant,
    pub duration: Duration,
    pub outcome: Outcome,
}

/// The sweep under way, and when the next is due.
#[derive(Debug)]
pub(super) struct Sweeps {
    running: Option<Sweep>,
    began: Instant,
    /// Set when a sweep is wanted sooner than the interval would bring it.
    wanted_at: Option<Instant>,
    pub(super) last: Option<Swept>,
    pub(super) first_done: bool,
    random: fastrand::Rng,
}

impl Sweeps {
    pub(super) fn new(now: Instant, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { running: None, began: now, wanted_at: None, last: None, first_done: false, random }
    }

    /// Whether discoveries are left to the first sweep's summary.
    pub(super) fn is_first(&self) -> bool {
        !self.first_done && self.running.is_some()
    }

    pub(super) fn hear(&mut self, claim: &Observation, solicited: bool) {
        self.running.iter_mut().for_each(|sweep| sweep.hear(claim, solicited));
    }

    /// Has a sweep start as soon as none is running.
    pub(super) fn hasten(&mut self, now: Instant) {
        if !self.is_first() {
            self.wanted_at.get_or_insert(now);
        }
    }

    pub(super) fn abandon(&mut self, now: Instant) {
        if self.running.take().is_some() {
            self.wanted_at = Some(now);
        }
    }
}

#[derive(Clone, Copy)]
enum Line {
    Inquiries,
    RollCall,
    Bindings(Queue),
    Sweep,
}

const LINES: [Line; 6] = [
    Line::Bindings(Queue::Retry),
    Line::Inquiries,
    Line::RollCall,
    Line::Bindings(Queue::Refresh),
    Line::Bindings(Queue::Confirm),
    Line::Sweep,
];

impl Monitor {
    /// Starts a sweep now, in place of any that is under way.
    pub fn start_sweep(&mut self, now: Now) {
        let policy = &self.table.policy;
        let config =
            SweepConfig { rate: policy.rate, attempts: None, timeout: SWEEP_TIMEOUT, seed: self.sweeps.random.u64(..) };
        self.sweeps.running = Sweep::new(policy.probe.clone(), config, now.mono).filter(|_| !policy.probe.is_empty());
        (self.sweeps.began, self.sweeps.wanted_at) = (now.mono, None);
    }

    /// Notes that the kernel dropped frames, which may have been replies.
    pub fn note_dropped(&mut self) {
        self.sweeps.running.iter_mut().for_each(Sweep::note_dropped);
    }

    fn may_probe(&self) -> bool {
        self.hearing != LinkState::Down && !self.table.policy.probe.is_empty()
    }

    fn line_due_at(&self, line: Line) -> Option<Instant> {
        match line {
            Line::Inquiries => self.inquiries.iter().filter_map(Inquiry::probe_at).min(),
            Line::RollCall => self.roll_call.as_ref()?.probe_at(),
            Line::Bindings(queue) => self.table.first(queue).map(|(at, _)| at),
            Line::Sweep if !self.hints.is_empty() => Some(self.sweeps.began),
            Line::Sweep => match &self.sweeps.running {
                Some(sweep) => sweep.wake_at(),
                None => self.sweeps.wanted_at.or(Some(self.sweeps.began + self.table.policy.intervals.sweep)),
            },
        }
    }

    /// When there is a probe to send.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        LINES.into_iter().filter(|_| self.may_probe()).filter_map(|line| self.line_due_at(line)).min()
    }

    /// The next probe that is due. The caller must be free to send it.
    pub(super) fn next_probe(&mut self, now: Now) -> Option<Probe> {
        let probe = (0..LINES.len()).find_map(|_| {
            self.turn = (self.turn + 1) % LINES.len();
            let line = LINES[self.turn];
            self.line_due_at(line).filter(|&at| self.may_probe() && at <= now.mono)?;
            // The last word on exclusions, whatever was queued before the policy changed.
            self.serve(line, now).filter(|probe| self.table.policy.probe.contains(probe.ip))
        })?;
        if self.asked.len() == REMEMBERED_PROBES {
            self.asked.pop_front();
        }
        self.asked.push_back((probe.ip, now.mono));
        Some(probe)
    }

    fn serve(&mut self, line: Line, now: Now) -> Option<Probe> {
        match line {
            Line::Inquiries => {
                let asking = self.inquiries.iter_mut().filter(|inquiry| inquiry.probe_at().is_some());
                asking.min_by_key(|inquiry| inquiry.probe_at())?.next_probe(now.mono)
            }
            Line::RollCall => self.roll_call.as_mut()?.next_probe(self.table.policy.intervals.reply_wait(), now.mono),
            Line::Bindings(queue) => {
                let key @ (ip, mac) = self.table.due(queue, now.mono)?;
                let (intervals, mut broadcast) = (self.table.policy.intervals, false);
                self.table.update(key, |binding| broadcast = binding.ask(&intervals, now.mono));
                if self.table.get(key).is_some_and(|binding| matches!(binding.phase, Phase::LastCall { .. })) {
                    // Any roll call is then over by the time of the verdict.
                    self.check_reach(now);
                }
                Some(Probe { ip, to: if broadcast { Mac::BROADCAST } else { mac } })
            }
            Line::Sweep => self.next_hint().or_else(|| self.continue_sweep(now)),
        }
    }

    fn next_hint(&mut self) -> Option<Probe> {
        let mut hints = std::iter::from_fn(|| self.hints.pop_front());
        let (ip, to) = hints.find(|&key| self.table.get(key).is_none() && self.table.policy.probe.contains(key.0))?;
        Some(Probe { ip, to })
    }

    fn continue_sweep(&mut self, now: Now) -> Option<Probe> {
        if self.sweeps.running.is_none() {
            self.start_sweep(now);
        }
        let sweep = self.sweeps.running.as_mut()?;
        let probe = sweep.poll(now.mono);
        if sweep.wake_at().is_none() {
            let began = self.sweeps.began;
            self.sweeps.last = Some(Swept { began, duration: now.mono - began, outcome: sweep.outcome() });
            self.sweeps.running = None;
            if !std::mem::replace(&mut self.sweeps.first_done, true) {
                let online = self.addresses().filter(|address| address.state <= State::Online).count();
                self.announce(ChangeKind::FirstSweep { online }, (std::net::Ipv4Addr::UNSPECIFIED, Mac::ZERO), now);
            }
        }
        probe
    }
}

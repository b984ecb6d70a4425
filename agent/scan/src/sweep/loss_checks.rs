//! Loss checks: broadcasting again for addresses that are known to answer.

use std::{
    collections::VecDeque,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

/// More witnesses than this would not spread the checks any better.
const MAX_RESPONDERS: usize = 512;
/// No device is asked more often than this.
const REST: Duration = Duration::from_millis(500);
/// A shorter `timeout` would count a busy switch's delay as loss.
const MIN_PATIENCE: Duration = Duration::from_millis(50);
/// After this many checks even 2% loss has shown itself, and they can be thinned out.
const ENOUGH_CHECKS: u32 = 200;

/// One check. Its verdict counts for the stage, and so the rate, that it was sent in.
#[derive(Debug)]
pub(super) struct Check {
    ip: Ipv4Addr,
    sent: Instant,
    /// None where nothing was sent for it, and it only tells a lost probe from a slow device.
    pub(super) stage: Option<usize>,
    /// How many probes it stands for.
    pub(super) weight: u32,
    pub(super) answered: bool,
}

#[derive(Debug)]
pub(super) struct LossChecks {
    /// Never asked yet.
    fresh: Vec<Ipv4Addr>,
    /// Asked before, with the time of that, oldest first.
    resting: VecDeque<(Ipv4Addr, Instant)>,
    pending: VecDeque<Check>,
    patience: Duration,
    /// Ordinary probes to go before the next check.
    countdown: u32,
    since_last: u32,
    sent: u32,
    random: fastrand::Rng,
}

impl LossChecks {
    pub(super) fn new(timeout: Duration, seed: u64) -> Self {
        Self {
            fresh: Vec::new(),
            resting: VecDeque::new(),
            pending: VecDeque::new(),
            patience: timeout.max(MIN_PATIENCE),
            countdown: 21,
            since_last: 0,
            sent: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn sent(&self) -> u32 {
        self.sent
    }

    fn has_room(&self) -> bool {
        self.fresh.len() + self.resting.len() + self.pending.len() < MAX_RESPONDERS
    }

    /// Notes an address's first reply.
    pub(super) fn on_first_reply(&mut self, ip: Ipv4Addr) {
        if self.has_room() {
            self.fresh.push(ip);
        }
    }

    /// Notes a first reply that came only after a retry. A device that is merely slow will answer that too.
    ///
    /// It is the only sign of loss in a sweep that is too short for checks, and it costs no probe.
    pub(super) fn await_second_reply(&mut self, ip: Ipv4Addr, sent: Instant) {
        if self.has_room() {
            self.pending.push_back(Check { ip, sent, stage: None, weight: 0, answered: false });
        }
    }

    /// Notes any later reply.
    pub(super) fn answered(&mut self, ip: Ipv4Addr) {
        if let Some(check) = self.pending.iter_mut().rev().find(|check| check.ip == ip) {
            check.answered = true;
        }
    }

    /// The address to check in this probe's place, if it is time. `keen` asks for many checks.
    pub(super) fn next_check(&mut self, now: Instant, stage: usize, keen: bool) -> Option<Ipv4Addr> {
        self.since_last += 1;
        if self.countdown > 0 {
            self.countdown = if keen { self.countdown.min(6) } else { self.countdown } - 1;
            return None;
        }
        let ip = self.fresh.pop().or_else(|| Some(self.resting.pop_front_if(|(_, asked)| *asked + REST <= now)?.0))?;
        // Capped, or one check after a long wait for a witness would outweigh all others.
        let weight = std::mem::take(&mut self.since_last).min(30);
        self.pending.push_back(Check { ip, sent: now, stage: Some(stage), weight, answered: false });
        self.sent += 1;
        // Random, or a policer that passes every fifth frame could pass every check. Over 20 keeps it under 5%.
        self.countdown = self.random.u32(match self.sent {
            _ if keen => 1..7,
            ..ENOUGH_CHECKS => 21..30,
            _ => 150..350,
        });
        Some(ip)
    }

    /// The oldest check, once its time is up. Answered ones wait too, or the newest would all look good.
    pub(super) fn take_verdict(&mut self, now: Instant) -> Option<Check> {
        let check = self.pending.pop_front_if(|check| check.sent + self.patience <= now)?;
        self.resting.push_back((check.ip, check.sent));
        Some(check)
    }
}

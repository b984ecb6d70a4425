//! Loss checks: broadcasting again for addresses that are known to answer.

use std::{
    collections::VecDeque,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

/// More responding addresses than this would not spread the checks any better.
const MAX_RESPONDERS: usize = 512;
/// No device is asked more often than this.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
/// A shorter `timeout` would count a busy switch's delay as loss.
const MIN_TIMEOUT: Duration = Duration::from_millis(50);
/// After this many checks even 2% loss has been noticed, so they are sent less often.
const ENOUGH_CHECKS: u32 = 200;

/// One loss check. The result counts for the stage, and so the rate, that the check was sent in.
#[derive(Debug)]
pub(super) struct Check {
    /// The address that is expected to answer.
    ip: Ipv4Addr,
    /// When the wait for its reply began.
    sent: Instant,
    /// None for a check from [`LossChecks::await_second_reply`], for which nothing is sent.
    pub(super) stage: Option<usize>,
    /// How many probes the check represents: those sent since the previous check.
    pub(super) weight: u32,
    /// Whether a reply has come.
    pub(super) answered: bool,
}

/// Decides when to send a check and for which address, and matches replies to checks.
#[derive(Debug)]
pub(super) struct LossChecks {
    /// Addresses that have answered, and have not been checked yet.
    unchecked: Vec<Ipv4Addr>,
    /// Addresses that have been checked, with the time of that, oldest first.
    checked: VecDeque<(Ipv4Addr, Instant)>,
    /// Checks whose wait is not over, oldest first.
    pending: VecDeque<Check>,
    /// How long a check waits for its reply.
    timeout: Duration,
    /// Ordinary probes to go before the next check.
    countdown: u32,
    /// Probes since the last check, which become the next one's weight.
    since_last: u32,
    /// Checks sent so far.
    sent: u32,
    /// Draws the gaps between checks.
    random: fastrand::Rng,
}

impl LossChecks {
    /// Starts with no address to check.
    pub(super) fn new(timeout: Duration, seed: u64) -> Self {
        Self {
            unchecked: Vec::new(),
            checked: VecDeque::new(),
            pending: VecDeque::new(),
            timeout: timeout.max(MIN_TIMEOUT),
            countdown: 21,
            since_last: 0,
            sent: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// How many checks have been sent.
    pub(super) fn sent(&self) -> u32 {
        self.sent
    }

    fn has_room(&self) -> bool {
        self.unchecked.len() + self.checked.len() + self.pending.len() < MAX_RESPONDERS
    }

    /// Notes an address's first reply.
    pub(super) fn on_first_reply(&mut self, ip: Ipv4Addr) {
        if self.has_room() {
            self.unchecked.push(ip);
        }
    }

    /// Notes a first reply that came only after a retry. A device that is merely slow will answer the retry too.
    ///
    /// A missing second reply is the only sign of loss in a sweep that is too short for checks, and costs no probe.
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

    /// The address to check instead of sending the next ordinary probe, if a check is due. `frequent` shortens the gaps
    /// between checks.
    pub(super) fn next_check(&mut self, now: Instant, stage: usize, frequent: bool) -> Option<Ipv4Addr> {
        self.since_last += 1;
        if self.countdown > 0 {
            self.countdown = if frequent { self.countdown.min(6) } else { self.countdown } - 1;
            return None;
        }
        let ip = self
            .unchecked
            .pop()
            .or_else(|| Some(self.checked.pop_front_if(|(_, asked)| *asked + MIN_INTERVAL <= now)?.0))?;
        // Capped, or one check after a long wait for an address to check would outweigh all others.
        let weight = std::mem::take(&mut self.since_last).min(30);
        self.pending.push_back(Check { ip, sent: now, stage: Some(stage), weight, answered: false });
        self.sent += 1;
        // The gap is random, or a policer that passes every fifth frame could pass every check. A gap of over 20 keeps
        // the checks under 5% of all probes.
        self.countdown = self.random.u32(match self.sent {
            _ if frequent => 1..7,
            ..ENOUGH_CHECKS => 21..30,
            _ => 150..350,
        });
        Some(ip)
    }

    /// Removes the oldest check, once its time is up. Answered checks wait too: counting them early would understate
    /// loss.
    pub(super) fn take_finished(&mut self, now: Instant) -> Option<Check> {
        let check = self.pending.pop_front_if(|check| check.sent + self.timeout <= now)?;
        self.checked.push_back((check.ip, check.sent));
        Some(check)
    }
}

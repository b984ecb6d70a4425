//! The table's record of one binding: its phase, its evidence, and the timer that follows from them.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use arpscope_model::{Binding, Flag, State};

use super::{
    Intervals, Now,
    phase::{BindingPhase, MIN_PROBES, RECHECKS, Trigger},
};
use crate::bindings::{BindingStatus, Key};

/// After a device has needed retries, it is probed more often until it has given this many clean answers.
const UNRELIABLE_ANSWERS: u8 = 32;
/// A device that can't be probed is confirmed once its frames span this long, which one forged frame can't do.
const CONFIRMED_AFTER: Duration = Duration::from_mins(1);
/// A device whose frames span this long gets priority over short-lived guests.
const LONG_KNOWN: Duration = Duration::from_mins(30);
/// The longest extra silence that is allowed to a rival that ignores probes.
const MAX_GRACE_MINUTES: u8 = 240;
/// A remembered age beyond this many seconds is ignored, since the clock has probably been stepped.
const MAX_BELIEVED_AGE: i64 = 180 * 86_400;

/// The timer queue that an entry waits in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// Declared Devices that have missed a probe, waiting for the next.
    Declared,
    /// Entries with priority that have missed a probe, waiting for the next.
    Retry,
    /// Entries with priority, waiting for a routine probe.
    Refresh,
    /// Confirmed entries that may be short-lived guests, waiting for any probe.
    Newcomer,
    /// Entries that have never answered a probe, waiting for one. A flood of forged senders ends up here.
    Confirm,
    /// Entries that have no priority and are no longer Online, waiting for any probe.
    Backlog,
    /// Entries that have gone with a crowd, or have no priority, waiting to be asked whether they are back.
    Recheck,
    /// Entries that went with a crowd which is now coming back, waiting for one probe.
    Recall,
    /// Silent entries, waiting to become Offline or Unknown.
    Verdict,
    /// Confirmed entries that have gone, waiting to be forgotten.
    Forget,
    /// Unconfirmed entries that have gone, waiting to be forgotten. These are the first to be evicted.
    Discard,
}

#[derive(Clone, Debug)]
pub(super) struct BindingEntry {
    /// None while the entry has only been a candidate. Conflict is a state of the address, and is never stored here.
    state: Option<State>,
    phase: BindingPhase,
    /// The last change of state, by the wall clock.
    since: i64,
    /// The last frame, by the wall clock.
    last_seen: i64,
    /// The last frame, by the monotonic clock.
    heard: Instant,
    /// The time from the binding's first frame to its last.
    heard_over_millis: u32,
    /// The round-trip time of the binding's last answer.
    rtt_micros: Option<NonZeroU32>,
    /// The device is declared, long known or in conflict, and so is probed before others.
    has_priority: bool,
    is_declared: bool,
    /// The device was last asked as one of a silent crowd.
    is_in_crowd: bool,
    /// The device's crowd is coming back, and the device has yet to be asked.
    is_recalled: bool,
    /// The entry was made Unknown because the rate left no time to probe it.
    expired: bool,
    evidence: Evidence,
    /// The last probe for this MAC was answered by another MAC of the same machine, as on a bond.
    answered_for: bool,
    /// A verification of this binding is under way.
    verifying: bool,
    /// How many more clean answers the device must give before it is probed at the normal pace again.
    unreliable: u8,
    /// How much longer than `offline_after` the device may be silent.
    grace_minutes: u8,
}

/// How strong the evidence is that an entry is a real device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// A frame that nobody asked for, which anyone can forge.
    Overheard,
    /// An earlier report listed the binding. Reports don't say whether a device that answers was confirmed.
    Reported,
    /// The device has answered a probe or, where none may be sent, its frames span at least a minute.
    Confirmed,
}

impl BindingStatus for BindingEntry {
    fn is_live(&self) -> bool {
        !matches!(self.phase, BindingPhase::Gone { .. } | BindingPhase::Candidate)
    }

    fn is_own(&self) -> bool {
        self.phase == BindingPhase::Own
    }

    fn is_answered_for(&self) -> bool {
        self.answered_for
    }

    fn is_gone(&self) -> bool {
        matches!(self.phase, BindingPhase::Gone { .. }) && !self.verifying
    }
}

impl BindingEntry {
    pub(super) fn candidate(now: Now) -> Self {
        Self {
            state: None,
            phase: BindingPhase::Candidate,
            since: now.unix,
            last_seen: now.unix,
            heard: now.mono,
            heard_over_millis: 0,
            rtt_micros: None,
            has_priority: false,
            is_declared: false,
            is_in_crowd: false,
            is_recalled: false,
            expired: false,
            evidence: Evidence::Overheard,
            answered_for: false,
            verifying: false,
            unreliable: 0,
            grace_minutes: 0,
        }
    }

    pub(super) fn own(now: Now) -> Self {
        Self {
            state: Some(State::Online),
            phase: BindingPhase::Own,
            evidence: Evidence::Confirmed,
            ..Self::candidate(now)
        }
    }

    /// An entry for a binding from before a restart. `unconfirmed_evidence` applies if the binding is not confirmed.
    pub(super) fn restored(binding: &Binding, unconfirmed_evidence: Evidence, now: Now) -> Self {
        let age = Some(now.unix.saturating_sub(binding.since)).filter(|age| (0..MAX_BELIEVED_AGE).contains(age));
        let age = Duration::from_secs(age.unwrap_or(0).cast_unsigned());
        let phase = match binding.state {
            _ if binding.flags.contains(Flag::Own) => BindingPhase::Own,
            State::Offline => {
                BindingPhase::Gone { at: now.mono.checked_sub(age).unwrap_or(now.mono), rechecks: RECHECKS }
            }
            _ => BindingPhase::Stale { ask_at: now.mono },
        };
        let evidence =
            if binding.confirmed || phase == BindingPhase::Own { Evidence::Confirmed } else { unconfirmed_evidence };
        let is_real = evidence > Evidence::Overheard;
        Self {
            state: Some(if binding.state.is_present() { State::Online } else { binding.state }),
            phase,
            since: binding.since,
            last_seen: binding.last_seen,
            // Too short to confirm the binding, but long enough to tell it from a rival that arrives later.
            heard_over_millis: if is_real { 10_000 } else { 0 },
            evidence,
            // This is a guess, which the binding's first answer of its own corrects.
            answered_for: binding.flags.contains(Flag::Multihomed),
            has_priority: binding.state == State::Conflict
                || (is_real && binding.state.is_present() && age >= LONG_KNOWN),
            ..Self::candidate(now)
        }
    }

    /// The binding, with no flags. None for a candidate.
    pub(super) fn binding(&self, (ip, mac): Key) -> Option<Binding> {
        let mut binding = Binding::new(ip, mac, self.state?, self.since);
        binding.last_seen = self.last_seen;
        binding.confirmed = self.is_confirmed();
        binding.rtt_micros = self.rtt_micros.map(NonZeroU32::get);
        Some(binding)
    }

    pub(super) fn state(&self) -> Option<State> {
        self.state
    }

    pub(super) fn phase(&self) -> BindingPhase {
        self.phase
    }

    pub(super) fn since(&self) -> i64 {
        self.since
    }

    pub(super) fn heard(&self) -> Instant {
        self.heard
    }

    pub(super) fn evidence(&self) -> Evidence {
        self.evidence
    }

    fn is_confirmed(&self) -> bool {
        self.evidence == Evidence::Confirmed
    }

    pub(super) fn heard_over(&self) -> Duration {
        Duration::from_millis(self.heard_over_millis.into())
    }

    pub(super) fn has_priority(&self) -> bool {
        self.has_priority
    }

    pub(super) fn give_priority(&mut self) {
        self.has_priority = true;
    }

    pub(super) fn is_declared(&self) -> bool {
        self.is_declared
    }

    pub(super) fn declare(&mut self) {
        self.is_declared = true;
        self.has_priority = true;
    }

    pub(super) fn is_in_crowd(&self) -> bool {
        self.is_in_crowd
    }

    /// Has a device that went with a crowd asked for once more, now.
    pub(super) fn recall(&mut self) {
        if self.is_in_crowd && self.is_gone() {
            self.is_in_crowd = false;
            self.is_recalled = true;
        }
    }

    /// Moves the wall-clock times from `from` on by some seconds.
    pub(super) fn shift_times(&mut self, from: i64, by: i64) {
        for time in [&mut self.since, &mut self.last_seen] {
            *time += if *time >= from { by } else { 0 };
        }
    }

    pub(super) fn has_grace(&self) -> bool {
        self.grace_minutes > 0
    }

    pub(super) fn is_expired(&self) -> bool {
        self.expired
    }

    /// Makes the entry Unknown. The binding is still due to be probed.
    pub(super) fn expire(&mut self, now: Now) {
        self.set_state(State::Unknown, now);
        self.expired = true;
    }

    pub(super) fn is_verifying(&self) -> bool {
        self.verifying
    }

    pub(super) fn set_verifying(&mut self, verifying: bool) {
        self.verifying = verifying;
    }

    pub(super) fn set_since(&mut self, since: i64) {
        self.since = since;
    }

    pub(super) fn set_state(&mut self, state: State, now: Now) {
        self.expired = false;
        if self.state.replace(state) != Some(state) {
            self.since = now.unix;
        }
    }

    /// When the latest unanswered probe was sent.
    pub(super) fn asked_at(&self) -> Option<Instant> {
        match self.phase {
            BindingPhase::Probing { asked, .. } | BindingPhase::FinalProbe { asked } => Some(asked),
            _ => None,
        }
    }

    /// Records a frame from the binding, without changing the phase. `rtt` is set if the frame answers a probe.
    pub(super) fn on_frame(&mut self, rtt: Option<Duration>, is_refreshed: bool, now: Now) {
        let gap = u32::try_from((now.mono - self.heard).as_millis()).unwrap_or(u32::MAX);
        self.heard_over_millis = self.heard_over_millis.saturating_add(gap);
        if !is_refreshed && (self.is_gone() || self.heard_over() >= CONFIRMED_AFTER) {
            self.evidence = Evidence::Confirmed;
        }
        self.heard = now.mono;
        self.last_seen = now.unix;
        if let Some(rtt) = rtt {
            self.evidence = Evidence::Confirmed;
            self.grace_minutes = 0;
            self.answered_for = false;
            self.rtt_micros = u32::try_from(rtt.as_micros().max(1)).ok().and_then(NonZeroU32::new);
        }
        self.has_priority |= self.is_confirmed() && self.heard_over() >= LONG_KNOWN;
    }

    /// Whether the device has yet to show that it answers from this MAC.
    pub(super) fn may_be_answered_for(&self) -> bool {
        self.answered_for || !self.is_confirmed()
    }

    /// Records that another MAC has answered a unicast probe for this one.
    pub(super) fn on_answer_from_another(&mut self, rtt: Duration, now: Now) {
        self.on_frame(Some(rtt), true, now);
        self.answered_for = true;
    }

    /// Allows a longer silence to an unconfirmed device that returns from Offline.
    ///
    /// If another Linux host has this host's only address, it ignores every probe, because the probe's sender is an
    /// address that it holds. Allowing it more silence on each return keeps the conflict from flapping.
    pub(super) fn extend_grace(&mut self, now: Now) {
        if let BindingPhase::Gone { at, .. } = self.phase
            && !self.is_confirmed()
        {
            let minutes = (now.mono - at).as_secs().div_ceil(60) + u64::from(self.grace_minutes) + 2;
            self.grace_minutes = u8::try_from(minutes * 2).unwrap_or(u8::MAX).min(MAX_GRACE_MINUTES);
        }
    }

    /// Applies a trigger that changes the phase and nothing else.
    pub(super) fn apply(&mut self, trigger: Trigger, now: Instant) {
        self.phase = self.phase.next(trigger, now);
    }

    /// Makes the entry Online.
    pub(super) fn revive(&mut self, now: Now) {
        self.unreliable = match self.phase {
            BindingPhase::Own => return,
            // A healthy device that ignores unicast answers the first broadcast.
            BindingPhase::Probing { probes: 1 | MIN_PROBES, .. } => self.unreliable.saturating_sub(1),
            BindingPhase::Probing { .. } | BindingPhase::FinalProbe { .. } => UNRELIABLE_ANSWERS,
            _ => self.unreliable,
        };
        self.is_in_crowd = false;
        self.is_recalled = false;
        self.apply(Trigger::Heard, now.mono);
        self.set_state(State::Online, now);
    }

    /// Makes the entry Offline or Unknown.
    pub(super) fn retire(&mut self, state: State, now: Now) {
        self.apply(Trigger::Retired { recheck: self.evidence > Evidence::Overheard }, now.mono);
        self.set_state(state, now);
    }

    /// Records that a probe for the binding is sent now.
    pub(super) fn on_probe(&mut self, intervals: &Intervals, is_in_crowd: bool, now: Instant) {
        if std::mem::take(&mut self.is_recalled) && self.is_gone() {
            // The probe is a broadcast, and the last of the rechecks.
            self.apply(Trigger::Retired { recheck: false }, now);
            return;
        }
        if !self.is_gone() {
            self.is_in_crowd |= is_in_crowd && self.unreliable == 0;
        }
        // A short wait in the queue is normal. A longer wait moves the deadline, so that a saturated rate makes no
        // device Offline.
        let due = (self.heard + intervals.refresh).max(now - intervals.offline_after / 12);
        let deadline =
            due + intervals.offline_after - intervals.verdict_margin() + Duration::from_mins(self.grace_minutes.into());
        self.apply(Trigger::Probed { deadline, reply_wait: intervals.reply_wait() }, now);
    }

    /// The queue that the entry belongs in, and the time at which it is due there.
    pub(super) fn timer(&self, intervals: &Intervals, is_refreshed: bool) -> Option<(Queue, Instant)> {
        let with_priority = |queue: Queue| match self.phase {
            BindingPhase::Gone { .. } if !self.has_priority || (self.is_in_crowd && !self.is_declared) => {
                Queue::Recheck
            }
            BindingPhase::Stale { .. } | BindingPhase::Probing { .. } if self.is_declared => Queue::Declared,
            _ if self.has_priority => queue,
            _ if self.expired => Queue::Backlog,
            _ if self.is_confirmed() => Queue::Newcomer,
            _ => Queue::Confirm,
        };
        let wait = intervals.reply_wait();
        let unreliable = self.unreliable > 0;
        Some(match self.phase {
            BindingPhase::Own | BindingPhase::Candidate => return None,
            BindingPhase::Gone { at, .. } if self.is_recalled && is_refreshed => (Queue::Recall, at),
            BindingPhase::Gone { at, rechecks } => {
                let recheck = intervals.refresh * (1 << rechecks.min(RECHECKS));
                if is_refreshed && rechecks < RECHECKS && recheck < intervals.forget_after {
                    (with_priority(Queue::Retry), at + recheck)
                } else {
                    (if self.is_confirmed() { Queue::Forget } else { Queue::Discard }, at + intervals.forget_after)
                }
            }
            _ if !is_refreshed => (Queue::Verdict, self.heard + intervals.offline_after),
            // Probing a sleepy device sooner gives it more time to wake before its deadline.
            BindingPhase::Reachable if unreliable => {
                (with_priority(Queue::Refresh), self.heard + intervals.refresh / 3)
            }
            BindingPhase::Reachable => (with_priority(Queue::Refresh), self.heard + intervals.refresh),
            BindingPhase::Stale { ask_at } => (with_priority(Queue::Retry), ask_at),
            BindingPhase::Probing { probes, asked, deadline } => {
                let gap = match probes {
                    _ if unreliable && asked + wait * 15 >= deadline => wait / 2,
                    2.. if self.is_in_crowd => intervals.offline_after,
                    ..=MIN_PROBES => wait,
                    _ if unreliable => wait * 2,
                    _ => intervals.refresh / 2,
                };
                (with_priority(Queue::Retry), (asked + gap).min(deadline - wait).max(asked + wait / 4))
            }
            BindingPhase::FinalProbe { asked } => (Queue::Verdict, asked + wait),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_monotonic_clock_confirms_a_sender_that_cannot_be_asked() {
        let start = Now { mono: Instant::now(), unix: 1000 };
        for (seconds, wall_clock, expected) in [(1, 1_000_000, Evidence::Overheard), (60, 0, Evidence::Confirmed)] {
            let mut entry = BindingEntry::candidate(start);
            entry.revive(start);
            for second in 1..=seconds {
                entry.on_frame(None, false, Now { mono: start.mono + Duration::from_secs(second), unix: wall_clock });
            }
            assert_eq!(entry.evidence(), expected);
        }
    }
}

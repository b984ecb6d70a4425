//! One binding's clock: when to ask for it, how, and when its silence means something.

use std::time::{Duration, Instant};

use super::{Intervals, Now, Sighting, State};
use crate::{Flag, bindings::Holder};

/// The fewest unanswered probes behind an Offline. The last of them is a broadcast.
const MIN_PROBES: u8 = 3;
/// How often an offline device is asked again, at doubling intervals, before it is left to the sweeps.
const RECHECKS: u8 = 4;
/// For how many clean answers a device that needed retries is still watched closely.
const SHAKY_ANSWERS: u8 = 32;
/// Where a device can't be asked, being heard over this many seconds sets it apart from a forged frame.
const ESTABLISHED_AFTER: i64 = 60;
/// The longest extra silence that is allowed to a rival that can't be asked.
const MAX_GRACE_MINUTES: u8 = 240;
/// A remembered age beyond this many seconds is put down to the clock having been set.
const MAX_BELIEVED_AGE: i64 = 180 * 86_400;

/// The line that a binding waits in. The first three take turns at the rate, so none can starve another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    /// Has missed a probe.
    Retry,
    Refresh,
    /// Has never answered a probe. A flood of forged senders ends up here.
    Confirm,
    Verdict,
    Forget,
    /// To be forgotten too, but it never answered a probe, so it is the first to make room.
    Discard,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    Own,
    /// Claims an address that another holds, and stays out of the inventory until an inquiry decides.
    Claimant,
    Heard,
    /// Remembered from before a restart or an outage.
    Unverified {
        ask_at: Instant,
    },
    Doubted {
        probes: u8,
        asked: Instant,
        deadline: Instant,
    },
    LastCall {
        asked: Instant,
    },
    Gone {
        at: Instant,
        rechecks: u8,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    /// None while it has never been more than a claimant. Conflict is the address's state, never a binding's.
    pub(super) state: Option<State>,
    pub(super) phase: Phase,
    pub(super) since: i64,
    pub(super) last_seen: i64,
    pub(super) heard: Instant,
    pub(super) rtt_micros: Option<u32>,
    /// It has answered a probe or, where none may be sent, has been heard on separate occasions.
    pub(super) confirmed: bool,
    /// An inquiry into it is under way.
    pub(super) questioned: bool,
    shaky: u8,
    /// How much longer than `offline_after` it may be silent.
    grace_minutes: u8,
}

impl Holder for Binding {
    fn is_live(&self) -> bool {
        !matches!(self.phase, Phase::Gone { .. } | Phase::Claimant)
    }

    fn is_own(&self) -> bool {
        matches!(self.phase, Phase::Own)
    }

    fn is_gone(&self) -> bool {
        matches!(self.phase, Phase::Gone { .. }) && !self.questioned
    }
}

impl Intervals {
    /// How long a reply may take. A dozing Wi-Fi station needs about a third of a second.
    pub(super) fn reply_wait(&self) -> Duration {
        (self.refresh / 4).min(Duration::from_secs(1))
    }

    /// When silence becomes Offline, for a device that is first asked `now`.
    fn deadline(&self, heard: Instant, now: Instant) -> Instant {
        // A short wait for its turn is normal. A longer one moves the deadline, so a busy rate takes nothing offline.
        let due = (heard + self.refresh).max(now - self.offline_after / 12);
        // Kept back for the verdict to reach the API server.
        let margin = (self.refresh.min(self.offline_after) / 2).min(Duration::from_millis(1500));
        due + self.offline_after - margin
    }
}

impl Binding {
    pub(super) fn claimant(now: Now) -> Self {
        Self {
            state: None,
            phase: Phase::Claimant,
            since: now.unix,
            last_seen: now.unix,
            heard: now.mono,
            rtt_micros: None,
            confirmed: false,
            questioned: false,
            shaky: 0,
            grace_minutes: 0,
        }
    }

    pub(super) fn own(now: Now) -> Self {
        Self { state: Some(State::Online), phase: Phase::Own, confirmed: true, ..Self::claimant(now) }
    }

    pub(super) fn restored(sighting: &Sighting, now: Now) -> Self {
        let age = Some(now.unix.saturating_sub(sighting.since)).filter(|age| (0..MAX_BELIEVED_AGE).contains(age));
        let age = Duration::from_secs(age.unwrap_or(0).cast_unsigned());
        let phase = match sighting.state {
            _ if sighting.flags.contains(&Flag::Own) => Phase::Own,
            State::Offline => Phase::Gone { at: now.mono.checked_sub(age).unwrap_or(now.mono), rechecks: RECHECKS },
            _ => Phase::Unverified { ask_at: now.mono },
        };
        let (state, since) = (Some(sighting.state.max(State::Online)), sighting.since);
        Self { state, phase, since, last_seen: sighting.last_seen, confirmed: true, ..Self::claimant(now) }
    }

    pub(super) fn set_state(&mut self, state: State, now: Now) {
        if self.state.replace(state) != Some(state) {
            self.since = now.unix;
        }
    }

    /// Notes a frame from it, without changing where it stands.
    pub(super) fn note_frame(&mut self, rtt: Option<Duration>, now: Now) {
        (self.heard, self.last_seen) = (now.mono, now.unix);
        if rtt.is_some() {
            (self.confirmed, self.grace_minutes) = (true, 0);
        }
        self.rtt_micros = rtt.and_then(|rtt| rtt.as_micros().try_into().ok()).or(self.rtt_micros);
    }

    /// Call it before [`Self::note_frame`], for an address that is only listened to.
    pub(super) fn confirm_if_heard_before(&mut self, now: Now) {
        self.confirmed |= self.is_gone() || now.unix.saturating_sub(self.since) >= ESTABLISHED_AFTER;
    }

    /// A Linux rival for this host's only address ignores every probe, as coming from itself. Once it
    /// has returned from Offline, it is given twice that long, so that its conflict doesn't come and go.
    pub(super) fn allow_for_muteness(&mut self, now: Now) {
        if let (Phase::Gone { at, .. }, false) = (self.phase, self.confirmed) {
            let minutes = (now.mono - at).as_secs().div_ceil(60) + u64::from(self.grace_minutes) + 2;
            self.grace_minutes = u8::try_from(minutes * 2).unwrap_or(u8::MAX).min(MAX_GRACE_MINUTES);
        }
    }

    /// When its unanswered probe went out.
    pub(super) fn asked_at(&self) -> Option<Instant> {
        match self.phase {
            Phase::Doubted { asked, .. } | Phase::LastCall { asked } => Some(asked),
            _ => None,
        }
    }

    pub(super) fn revive(&mut self, now: Now) {
        self.shaky = match self.phase {
            Phase::Own => return,
            // Answering the first broadcast is what a healthy device does that ignores unicast.
            Phase::Doubted { probes: 1 | MIN_PROBES, .. } => self.shaky.saturating_sub(1),
            Phase::Doubted { .. } | Phase::LastCall { .. } => SHAKY_ANSWERS,
            _ => self.shaky,
        };
        self.phase = Phase::Heard;
        self.set_state(State::Online, now);
    }

    pub(super) fn retire(&mut self, state: State, now: Now) {
        self.phase = Phase::Gone { at: now.mono, rechecks: if self.confirmed { 0 } else { RECHECKS } };
        self.set_state(state, now);
    }

    /// Takes back its last call, or with `afresh` all of its unanswered probes.
    pub(super) fn ask_again(&mut self, afresh: bool, now: Instant) {
        self.phase = match self.phase {
            Phase::Doubted { .. } | Phase::LastCall { .. } if afresh => Phase::Unverified { ask_at: now },
            Phase::LastCall { asked } => Phase::Doubted { probes: MIN_PROBES, asked, deadline: now },
            phase => phase,
        };
    }

    /// Notes that it is being asked for, and says whether by broadcast.
    pub(super) fn ask(&mut self, intervals: &Intervals, now: Instant) -> bool {
        let (probes, deadline) = match &mut self.phase {
            Phase::Gone { rechecks, .. } => {
                *rechecks += 1;
                return *rechecks % 2 == 0;
            }
            Phase::Doubted { probes, deadline, .. } => (probes.checked_add(1).unwrap_or(u8::MAX - 1), *deadline),
            _ => (1, intervals.deadline(self.heard, now) + Duration::from_mins(self.grace_minutes.into())),
        };
        let last = probes >= MIN_PROBES && now + intervals.reply_wait() >= deadline;
        self.phase =
            if last { Phase::LastCall { asked: now } } else { Phase::Doubted { probes, asked: now, deadline } };
        last || (probes >= MIN_PROBES && probes % 2 == 1)
    }

    /// What it waits for, and until when. `may_ask` is false for an address that is only listened to.
    pub(super) fn slot(&self, intervals: &Intervals, may_ask: bool) -> Option<(Queue, Instant)> {
        let line = |queue: Queue| if self.confirmed { queue } else { Queue::Confirm };
        let wait = intervals.reply_wait();
        Some(match self.phase {
            Phase::Own | Phase::Claimant => return None,
            Phase::Gone { at, rechecks } => {
                let recheck = intervals.refresh * (1 << rechecks.min(RECHECKS));
                if may_ask && rechecks < RECHECKS && recheck < intervals.forget_after {
                    (Queue::Refresh, at + recheck)
                } else {
                    (if self.confirmed { Queue::Forget } else { Queue::Discard }, at + intervals.forget_after)
                }
            }
            _ if !may_ask => (Queue::Verdict, self.heard + intervals.offline_after),
            // Asked sooner, a device that naps has more of the time before its deadline to wake in.
            Phase::Heard if self.shaky > 0 => (line(Queue::Refresh), self.heard + intervals.refresh / 3),
            Phase::Heard => (line(Queue::Refresh), self.heard + intervals.refresh),
            Phase::Unverified { ask_at } => (line(Queue::Retry), ask_at),
            Phase::Doubted { probes, asked, deadline } => {
                let gap = match probes {
                    _ if self.shaky > 0 && asked + wait * 15 >= deadline => wait / 2,
                    ..=MIN_PROBES => wait,
                    _ if self.shaky > 0 => wait * 2,
                    _ => intervals.refresh / 2,
                };
                (line(Queue::Retry), (asked + gap).min(deadline - wait).max(asked + wait / 4))
            }
            Phase::LastCall { asked } => (Queue::Verdict, asked + wait),
        })
    }
}

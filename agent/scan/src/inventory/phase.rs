//! The phases of one binding, named after those of a neighbour cache entry (RFC 4861, section 7.3.2).
//!
//! [`BindingPhase::next`] is this table. A blank cell is no change, and `Own` never changes.
//!
//! | Phase        | Heard     | Probed              | Invalidated | LinkProven       | Deferred   | Retired |
//! |--------------|-----------|---------------------|-------------|------------------|------------|---------|
//! | `Candidate`  | Reachable |                     |             |                  |            | Gone    |
//! | `Reachable`  | Reachable | Probing             | Stale       |                  |            | Gone    |
//! | `Stale`      | Reachable | Probing             | Stale       |                  |            | Gone    |
//! | `Probing`    | Reachable | Probing, FinalProbe | Stale       | Stale            |            | Gone    |
//! | `FinalProbe` | Reachable |                     | Stale       | Probing or Stale | FinalProbe | Gone    |
//! | `Gone`       | Reachable | Gone                | Stale       |                  |            | Gone    |

use std::time::{Duration, Instant};

/// The fewest unanswered probes that make a device Offline. The last of them is a broadcast.
pub(super) const MIN_PROBES: u8 = 3;
/// How many times an offline device is probed again, at doubling intervals, before it is left to the sweeps.
pub(super) const RECHECKS: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BindingPhase {
    /// This host's own address.
    Own,
    /// Just heard for the first time. If another MAC holds the address, the binding stays a candidate until verified.
    Candidate,
    /// Heard within the refresh interval.
    Reachable,
    /// Remembered from before a restart or an outage, and not yet asked for.
    Stale {
        /// When to ask.
        ask_at: Instant,
    },
    /// Asked for, with no answer yet.
    Probing {
        /// How many probes have gone unanswered.
        probes: u8,
        /// When the last of them went.
        asked: Instant,
        /// When its silence becomes Offline.
        deadline: Instant,
    },
    /// The last probe before the deadline has gone.
    FinalProbe {
        /// When the probe was sent, or when the verdict was last deferred.
        asked: Instant,
    },
    /// No longer holds the address.
    Gone {
        /// When the MAC left the address.
        at: Instant,
        /// How many of the [`RECHECKS`] are used up.
        rechecks: u8,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Trigger {
    /// A frame came from the binding, and was accepted.
    Heard,
    /// A probe was sent for the binding.
    Probed {
        /// The deadline, if this is the first probe of a series.
        deadline: Instant,
        /// How long a reply may take.
        reply_wait: Duration,
    },
    /// The binding's state can no longer be relied on, as after an outage.
    Invalidated {
        /// When to probe the binding.
        ask_at: Instant,
    },
    /// A link check got its answer.
    LinkProven {
        /// The link may only just have come back, so earlier probes prove nothing.
        after_loss: bool,
    },
    /// The binding's verdict must wait for a link check.
    Deferred,
    /// The MAC has left the address.
    Retired {
        /// Whether to probe the binding a few more times.
        recheck: bool,
    },
}

impl BindingPhase {
    /// The transition table.
    #[must_use]
    pub(super) fn next(self, trigger: Trigger, now: Instant) -> Self {
        match (self, trigger) {
            (Self::Own, _) => Self::Own,
            (_, Trigger::Heard) => Self::Reachable,
            (_, Trigger::Retired { recheck }) => Self::Gone { at: now, rechecks: if recheck { 0 } else { RECHECKS } },
            (Self::Candidate, _) => self,
            (_, Trigger::Invalidated { ask_at }) => Self::Stale { ask_at },

            (Self::Reachable | Self::Stale { .. }, Trigger::Probed { deadline, .. }) => {
                Self::Probing { probes: 1, asked: now, deadline }
            }
            (Self::Probing { probes, deadline, .. }, Trigger::Probed { reply_wait, .. }) => {
                // At its maximum the count alternates between odd and even, so that unicast and broadcast keep
                // alternating.
                let probes = probes.checked_add(1).unwrap_or(u8::MAX - 1);
                if probes >= MIN_PROBES && now + reply_wait >= deadline {
                    Self::FinalProbe { asked: now }
                } else {
                    Self::Probing { probes, asked: now, deadline }
                }
            }
            (Self::Gone { at, rechecks }, Trigger::Probed { .. }) => Self::Gone { at, rechecks: rechecks + 1 },

            (Self::Probing { .. } | Self::FinalProbe { .. }, Trigger::LinkProven { after_loss: true }) => {
                Self::Stale { ask_at: now }
            }
            (Self::FinalProbe { asked }, Trigger::LinkProven { after_loss: false }) => {
                Self::Probing { probes: MIN_PROBES, asked, deadline: now }
            }
            (Self::FinalProbe { .. }, Trigger::Deferred) => Self::FinalProbe { asked: now },

            (_, Trigger::Probed { .. } | Trigger::LinkProven { .. } | Trigger::Deferred) => self,
        }
    }

    /// Whether the probe that led to this phase is a broadcast. Some devices ignore unicast.
    pub(super) fn was_broadcast(self) -> bool {
        match self {
            Self::Probing { probes, .. } => probes >= MIN_PROBES && probes % 2 == 1,
            Self::FinalProbe { .. } => true,
            Self::Gone { rechecks, .. } => rechecks % 2 == 0,
            Self::Own | Self::Candidate | Self::Reachable | Self::Stale { .. } => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_final_probe_takes_three_probes_and_the_deadline_and_is_a_broadcast() {
        for (deadline, expected) in [(0, &[false, false, true][..]), (5, &[false, false, true, false, true, true])] {
            let start = Instant::now();
            let mut phase = BindingPhase::Reachable;
            let mut broadcasts = Vec::new();
            let probed =
                Trigger::Probed { deadline: start + Duration::from_secs(deadline), reply_wait: Duration::ZERO };
            for second in 0..expected.len() as u64 {
                assert!(!matches!(phase, BindingPhase::FinalProbe { .. }));
                phase = phase.next(probed, start + Duration::from_secs(second));
                broadcasts.push(phase.was_broadcast());
            }
            assert!(matches!(phase, BindingPhase::FinalProbe { .. }));
            assert_eq!(broadcasts, expected);
        }
    }

    #[test]
    fn a_link_that_was_in_doubt_takes_the_final_probe_back() {
        let now = Instant::now();
        let after = |after_loss| BindingPhase::FinalProbe { asked: now }.next(Trigger::LinkProven { after_loss }, now);
        assert_eq!(after(true), BindingPhase::Stale { ask_at: now });
        assert_eq!(after(false), BindingPhase::Probing { probes: MIN_PROBES, asked: now, deadline: now });
    }

    #[test]
    fn nothing_changes_this_hosts_own_binding() {
        let now = Instant::now();
        for trigger in [Trigger::Heard, Trigger::Retired { recheck: true }, Trigger::Invalidated { ask_at: now }] {
            assert_eq!(BindingPhase::Own.next(trigger, now), BindingPhase::Own);
        }
    }
}

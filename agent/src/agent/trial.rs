//! When new settings count as tried, which is what a rollout waits for.
//!
//! They must run for a sweep, and a probe must still be answered after it: a switch that has had
//! enough may drop everything and leave the carrier up.

use std::time::{Duration, Instant};

use arpscope_model::LinkState;
use arpscope_scan::Now;

use super::scanner::{Scanner, Segment};

/// On a subnet too large to sweep in this time, this much of a sweep will do.
const LONGEST: Duration = Duration::from_mins(1);

pub(super) struct Trial {
    phase: Phase,
    /// The segments that had devices to answer when it began.
    peopled: Vec<String>,
}

#[derive(Clone, Copy)]
enum Phase {
    Sweeping { since: Instant },
    Calling { since: Instant },
    Passed,
}

impl Trial {
    pub(super) fn begin(scanner: &Scanner, now: Now) -> Self {
        let peopled = scanner.segments.iter().filter(|segment| segment.monitor.expects_answers());
        Self { phase: Phase::Sweeping { since: now.mono }, peopled: peopled.map(|it| it.key().to_owned()).collect() }
    }

    pub(super) fn has_passed(&self) -> bool {
        matches!(self.phase, Phase::Passed)
    }

    /// When [`Self::advance`] has more to do with nothing else happening.
    pub(super) fn wake_at(&self) -> Option<Instant> {
        if let Phase::Sweeping { since } = self.phase { Some(since + LONGEST) } else { None }
    }

    pub(super) fn advance(&mut self, scanner: &mut Scanner, now: Now) {
        if let Phase::Sweeping { since } = self.phase
            && (scanner.has_swept_since(since) || now.mono >= since + LONGEST)
        {
            scanner.check_link(now);
            self.phase = Phase::Calling { since: now.mono };
        }
        if let Phase::Calling { since } = self.phase {
            let is_awaited = |segment: &Segment| {
                self.peopled.iter().any(|key| key == segment.key())
                    && segment.monitor.link_state() != LinkState::Down
                    && !segment.monitor.policy().probe.is_empty()
                    && segment.monitor.last_answer().is_none_or(|at| at <= since)
            };
            if !scanner.segments.iter().any(is_awaited) {
                self.phase = Phase::Passed;
            }
        }
    }
}

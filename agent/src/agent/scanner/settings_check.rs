//! Checking that new settings do no harm. A rollout waits for this check to pass.
//!
//! The settings must run for a sweep, and a probe must still be answered afterwards. A switch whose rate limit was
//! exceeded may drop every frame and yet leave the carrier up.

use std::time::{Duration, Instant};

use arpscope_model::LinkState;
use arpscope_scan::Now;

use super::SegmentScanner;

/// The longest wait for the sweep. On a subnet too large to sweep in this time, a partial sweep is enough.
const MAX_SWEEP_WAIT: Duration = Duration::from_mins(1);

pub(super) struct SettingsCheck {
    stage: CheckStage,
    /// The keys of the segments that had answering devices when the check began.
    must_answer: Vec<String>,
}

#[derive(Clone, Copy)]
enum CheckStage {
    /// Waits for a sweep that began at or after this time.
    Sweeping(Instant),
    /// Waits for an answer from after this time.
    CheckingLinks(Instant),
    Passed,
}

impl SettingsCheck {
    pub(super) fn begin(segments: &[SegmentScanner], now: Now) -> Self {
        let must_answer = segments.iter().filter(|segment| segment.monitor.expects_answers());
        Self {
            stage: CheckStage::Sweeping(now.mono),
            must_answer: must_answer.map(|segment| segment.key().to_owned()).collect(),
        }
    }

    pub(super) fn has_passed(&self) -> bool {
        matches!(self.stage, CheckStage::Passed)
    }

    /// When [`Self::advance`] must be called, even if nothing else happens.
    pub(super) fn wake_at(&self) -> Option<Instant> {
        if let CheckStage::Sweeping(since) = self.stage { Some(since + MAX_SWEEP_WAIT) } else { None }
    }

    pub(super) fn advance(&mut self, segments: &mut [SegmentScanner], now: Now) {
        if let CheckStage::Sweeping(since) = self.stage
            && (segments.iter().all(|segment| segment.has_swept_since(since)) || now.mono >= since + MAX_SWEEP_WAIT)
        {
            for segment in segments.iter_mut() {
                segment.monitor.check_link(now);
            }
            self.stage = CheckStage::CheckingLinks(now.mono);
        }
        if let CheckStage::CheckingLinks(since) = self.stage {
            let is_awaited = |segment: &SegmentScanner| {
                self.must_answer.iter().any(|key| key == segment.key())
                    && segment.monitor.link_state() != LinkState::Down
                    && !segment.monitor.policy().probe.is_empty()
                    && segment.monitor.last_answer().is_none_or(|at| at <= since)
            };
            if !segments.iter().any(is_awaited) {
                self.stage = CheckStage::Passed;
            }
        }
    }
}

//! The recorder's state for one observer: how far its journal has been read, and when it was not watching.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Position;

/// How many blind periods are remembered. A blind period is a time in which the observer was not watching.
const MAX_BLINDS: usize = 16;
/// Kubernetes notices a lost node or pod within this many seconds.
const NOTICED_WITHIN: i64 = 120;

/// One observer's read position and blind periods. A cursor is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Cursor {
    /// The last journal entry that was recorded. None for an agent that keeps no journal.
    pub(crate) position: Option<Position>,
    pub(super) site: String,
    /// Everything that the observer saw from this time on is recorded, except during `blinds`.
    began: i64,
    blinds: Vec<Range<i64>>,
    /// The start and end of the latest lapse: a period with no evidence that the agent was running. The end is None
    /// while the lapse lasts.
    lapse: Option<(i64, Option<i64>)>,
    /// From when the agent last believed itself absent, to when it can have stopped at the earliest.
    #[serde(skip_serializing_if = "Option::is_none")]
    unremembered: Option<Range<i64>>,
}

impl Cursor {
    /// The start of a lapse that reaches back as far as anything is known.
    pub(super) const FOR_EVER: i64 = i64::MIN;

    /// A cursor for an observer that is new to a Site.
    pub(super) fn new(site: &str, position: Option<Position>, began: i64) -> Self {
        Self {
            position,
            site: site.to_owned(),
            began,
            blinds: Vec::new(),
            lapse: Some((Self::FOR_EVER, None)),
            unremembered: None,
        }
    }

    pub(super) fn add_blind(&mut self, time: Range<i64>) {
        self.blinds.push(time);
        if self.blinds.len() > MAX_BLINDS {
            self.began = self.began.max(self.blinds.remove(0).end);
        }
    }

    /// Whether the observer's recorded coverage began before `at`.
    pub(super) fn began_before(&self, at: i64) -> bool {
        self.began < at
    }

    /// The parts of `time` in which the observer was not watching.
    pub(super) fn unwatched(&self, time: &Range<i64>) -> impl Iterator<Item = Range<i64>> {
        let blinds = std::iter::once(i64::MIN..self.began).chain(self.blinds.iter().cloned());
        blinds.map(|blind| blind.start.max(time.start)..blind.end.min(time.end)).filter(|part| !part.is_empty())
    }

    /// Notes that there is no evidence of the agent running since `since`. A lapse that closely follows the previous
    /// one is merged with it.
    pub(super) fn begin_lapse(&mut self, since: i64) {
        let goes_on = self.lapse.filter(|(_, end)| end.is_none_or(|end| since <= end + NOTICED_WITHIN));
        self.lapse = Some((goes_on.map_or(since, |(start, _)| start.min(since)), None));
    }

    pub(super) fn end_lapse(&mut self, now: i64) {
        if let Some((_, end)) = &mut self.lapse {
            end.get_or_insert(now);
        }
    }

    /// When an absence began that the agent dates from `since` to `restarted`.
    pub(super) fn date_absence(&mut self, since: i64, restarted: i64) -> i64 {
        let stopped = self.earliest_stop(restarted).max(since);
        self.unremembered = (since < stopped).then_some(since..stopped);
        stopped
    }

    /// When a machine was last heard. If the agent dates that before a time that it watched and has forgotten, then the
    /// machine answered all through that time.
    pub(super) fn date_last_answer(&self, claimed: i64) -> i64 {
        self.unremembered.as_ref().filter(|time| claimed <= time.start).map_or(claimed, |time| time.end)
    }

    /// The earliest time at which the agent can have stopped, given that it started again at `restarted`. After a
    /// power cut, the agent itself knows only when it last wrote something, which on a quiet LAN may be days earlier.
    fn earliest_stop(&self, restarted: i64) -> i64 {
        let lapse = self.lapse.filter(|(_, end)| end.is_none_or(|end| restarted - end <= NOTICED_WITHIN));
        lapse.map_or(restarted, |(start, _)| start.min(restarted)).saturating_sub(NOTICED_WITHIN)
    }
}

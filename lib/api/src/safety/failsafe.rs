//! Decides which settings an agent has in force. A revert can't reach a node whose switch port is shut, so the agent
//! undoes a harmful change itself.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Baseline, Effective};
use crate::{NodeConfigSpec, ScanSettings};

/// A link that is lost within this time of a risky change is blamed on the change.
const PROBATION: Duration = Duration::from_mins(3);

/// The settings that the cluster assigns to one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    /// All layers above the agent's flags, merged.
    pub scan: ScanSettings,
    /// The hash that the agent reports to acknowledge these settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// The node's share of its Site's `lanRate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_share: Option<u32>,
    /// Whether the node belongs to a Site.
    pub has_site: bool,
    /// Whether an Arpscan is still waiting for its Site to say what must not be probed.
    pub awaits_site: bool,
}

impl From<NodeConfigSpec> for Assignment {
    fn from(spec: NodeConfigSpec) -> Self {
        Self {
            scan: spec.layers(),
            has_site: spec.site.is_some(),
            hash: spec.hash,
            rate_share: spec.rate_share,
            awaits_site: false,
        }
    }
}

/// The state that a [`Failsafe`] passes to the next agent process, through the checkpoint or the status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fallback {
    /// The settings in force. None until the agent has had good settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_force: Option<Assignment>,
    /// Settings that caused the loss of the link. The agent does not try them again until they change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Assignment>,
}

impl Fallback {
    /// A state with these settings in force, and these rejected.
    pub fn new(in_force: Option<Assignment>, rejected: Option<Assignment>) -> Self {
        Self { in_force, rejected }
    }
}

/// The time after a risky change during which a lost link undoes the change.
#[derive(Debug)]
struct Probation {
    /// The last good settings, which a rollback returns to.
    proven: Assignment,
    /// When the probation ends.
    until: Instant,
}

/// Accepts each assignment, unless it is invalid or has caused the loss of the link before.
#[derive(Debug)]
pub struct Failsafe {
    baseline: Baseline,
    state: Fallback,
    /// Set after a risky change, while a lost link would undo the change.
    probation: Option<Probation>,
    /// The last good settings, kept while the node waits with a share of zero. Running with that share sends nothing,
    /// so it does not prove that any settings are safe.
    before_waiting: Option<Assignment>,
    /// The error in the latest assignment, if any.
    error: Option<String>,
}

impl Failsafe {
    /// Continues from the state that an earlier process left, which may be empty.
    pub fn new(baseline: Baseline, state: Fallback) -> Self {
        Self { baseline, state, probation: None, before_waiting: None, error: None }
    }

    /// The state to save for the next process.
    pub fn state(&self) -> &Fallback {
        &self.state
    }

    /// The settings that the node should run with. None if it has no good settings.
    pub fn effective(&self) -> Option<Effective> {
        self.effective_of(self.state.in_force.as_ref()?)
    }

    /// The error in the latest assignment, if any.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// Whether the agent runs on earlier settings, because later ones caused the loss of the link.
    pub fn is_rolled_back(&self) -> bool {
        self.state.rejected.is_some()
    }

    /// Continues a rollback that an earlier pod reported. Call this before the first [`Self::on_assignment`].
    pub fn inherit(&mut self, reported: Fallback) {
        self.state.rejected = reported.rejected;
        self.state.in_force = reported.in_force.or(self.state.in_force.take());
    }

    /// Handles a new assignment, or the error from reading the spec. If the assignment is refused, its safe part still
    /// applies.
    pub fn on_assignment(&mut self, offered: Result<Assignment, String>, now: Instant) {
        let new = match offered {
            Ok(new) => new,
            Err(error) => {
                self.error = Some(error);
                return;
            }
        };
        if self.is_rolled_back()
            && let Some(before_waiting) = self.before_waiting.take()
        {
            self.state.in_force = Some(before_waiting);
        }
        let after = self.baseline.effective(&new.scan, new.rate_share);
        self.error = after.as_ref().err().map(ToString::to_string);
        let Some(after) = after.ok().filter(|after| !self.repeats_rejected(&new, after)) else {
            let tightened = self.state.in_force.as_ref().map(|old| self.tightened(old, &new));
            let old = std::mem::replace(&mut self.state.in_force, tightened);
            if self.is_rolled_back() && new.rate_share == Some(0) {
                self.before_waiting = old;
            }
            return;
        };

        let is_unchanged = self.effective().as_ref() == Some(&after);
        let is_waiting = new.rate_share == Some(0);
        self.state.rejected = None;
        let old = self.state.in_force.replace(new);
        if is_unchanged {
            return;
        }
        // If this change follows another that is still on probation, neither is proven, so the fallback stays the same.
        let probation = self.probation.take().filter(|probation| now < probation.until);
        let proven = probation
            .map(|probation| probation.proven)
            .or(self.before_waiting.take())
            .or(old.filter(|old| old.rate_share != Some(0)));
        if is_waiting {
            self.before_waiting = proven;
        } else if let Some(proven) = proven
            && self.effective_of(&proven).is_some_and(|proven| !after.is_no_riskier_than(&proven))
        {
            self.probation = Some(Probation { proven, until: now + PROBATION });
        }
    }

    /// Rolls back to the last good settings if the link was lost soon after a risky change. Returns whether it rolled
    /// back.
    pub fn on_link_lost(&mut self, at: Instant) -> bool {
        let Some(probation) = self.probation.take().filter(|probation| at < probation.until) else { return false };
        let Some(failed) = self.state.in_force.take() else { return false };
        // A rollback must never send more, or probe anything that has been excluded since.
        self.state = Fallback { in_force: Some(self.tightened(&probation.proven, &failed)), rejected: Some(failed) };
        true
    }

    fn effective_of(&self, assignment: &Assignment) -> Option<Effective> {
        self.baseline.effective(&assignment.scan, assignment.rate_share).ok()
    }

    fn tightened(&self, older: &Assignment, newer: &Assignment) -> Assignment {
        let rate_share = older.rate_share.into_iter().chain(newer.rate_share).min();
        Assignment { scan: self.baseline.tighten(&older.scan, &newer.scan), rate_share, ..older.clone() }
    }

    /// Whether an assignment would repeat what caused the loss of the link. A revert never does, and nor does a value
    /// between the good one and the rejected one.
    fn repeats_rejected(&self, new: &Assignment, after: &Effective) -> bool {
        let Some(rejected) = &self.state.rejected else { return false };
        let Some(failed) = self.effective_of(rejected) else { return false };
        // People change these to protect the LAN, and not to try again.
        let rest = |scan: &ScanSettings| ScanSettings { exclude: Vec::new(), identify: None, ..scan.clone() };
        if rest(&new.scan) != rest(&rejected.scan) {
            return false;
        }
        let Some((in_force, current)) = self.state.in_force.as_ref().zip(self.effective()) else {
            // With no settings to fall back on, any change is better than not scanning.
            return (&new.scan, new.rate_share) == (&rejected.scan, rejected.rate_share);
        };
        if new.rate_share == Some(0) || in_force.rate_share == Some(0) {
            // A share of zero only makes the node wait. Starting to wait is no reason to retry the rejected settings,
            // and the node must not stay on a share of zero afterwards.
            return new.rate_share == Some(0);
        }
        // Shares also shrink when nodes join. So a smaller share is worth trying only if the share caused the failure.
        let with_failed_share = self.baseline.effective(&in_force.scan, rejected.rate_share);
        if failed.is_faster_than(after) && with_failed_share.is_ok_and(|with| failed.sends_no_more_than(&with)) {
            return false;
        }
        let probed_again = after.newly_probed(&current).intersection(&failed.newly_probed(&current));
        !after.sends_no_more_than(&current) || !probed_again.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failsafe(state: Fallback) -> Failsafe {
        Failsafe::new(Baseline::new(ScanSettings::default(), 1000), state)
    }

    fn spec(json: &str, rate_share: Option<u32>) -> Result<Assignment, String> {
        Ok(Assignment { scan: serde_json::from_str(json).unwrap(), rate_share, ..Assignment::default() })
    }

    /// A failsafe that was given these specs, and then lost its link.
    fn after_losing_the_link(specs: &[(&str, Option<u32>)]) -> Failsafe {
        let mut failsafe = failsafe(Fallback::default());
        let now = Instant::now();
        for &(json, share) in specs {
            failsafe.on_assignment(spec(json, share), now);
        }
        failsafe.on_link_lost(now + Duration::from_secs(2));
        failsafe
    }

    /// The failsafe's rate, how many addresses it excludes, and whether it is rolled back.
    fn summary(failsafe: &Failsafe) -> (u32, u64, bool) {
        let effective = failsafe.effective().unwrap();
        (effective.port_rate(), effective.settings().exclude.len(), failsafe.is_rolled_back())
    }

    #[test]
    fn there_are_no_settings_until_the_first_good_ones_and_those_are_capped() {
        let mut failsafe = failsafe(Fallback::default());
        assert_eq!(failsafe.effective(), None);
        failsafe.on_assignment(spec(r#"{"rate": 5000}"#, None), Instant::now());
        assert_eq!(summary(&failsafe), (1000, 0, false));
    }

    #[test]
    fn bad_settings_leave_the_last_good_ones_in_force() {
        let bad = r#"{"rate": 9, "exclude": ["198.18.0.9-198.18.0.1", "198.18.0.7"]}"#;
        let failsafe = after_losing_the_link(&[(r#"{"rate": 5}"#, None), (bad, None)]);
        assert_eq!(summary(&failsafe), (5, 1, false));
        assert!(failsafe.error().unwrap().starts_with("exclude: "));
    }

    #[test]
    fn losing_the_link_soon_after_a_change_undoes_it_until_the_spec_changes() {
        let bad = r#"{"rate": 200, "exclude": ["198.18.0.7"]}"#;
        let mut failsafe = after_losing_the_link(&[("{}", None), (r#"{"rate": 100}"#, None), (bad, None)]);
        for (json, expected) in [
            (bad, (10, 1, true)),
            (r#"{"rate": 200, "exclude": ["198.18.0.8"]}"#, (10, 2, true)),
            (r#"{"rate": 200, "identify": "Off"}"#, (10, 2, true)),
            (r#"{"rate": 12}"#, (12, 0, false)),
        ] {
            failsafe.on_assignment(spec(json, None), Instant::now());
            assert_eq!(summary(&failsafe), expected);
        }
    }

    #[test]
    fn after_a_raised_share_is_undone_a_new_pod_scans_and_takes_a_revert_or_a_compromise() {
        let scan = r#"{"rate": 50}"#;
        for (share, expected) in [(40, (10, 0, true)), (45, (10, 0, true)), (10, (10, 0, false)), (14, (14, 0, false))]
        {
            let mut new_pod = failsafe(Fallback::default());
            new_pod.inherit(after_losing_the_link(&[(scan, Some(10)), (scan, Some(40))]).state().clone());
            new_pod.on_assignment(spec(scan, Some(share)), Instant::now());
            assert_eq!(summary(&new_pod), expected);
        }
    }

    #[test]
    fn a_rate_that_cost_the_link_is_not_tried_again_because_the_share_has_moved() {
        let mut failsafe = after_losing_the_link(&[("{}", Some(100)), (r#"{"rate": 200}"#, Some(100))]);
        for (share, rate) in [(75, 10), (0, 0), (0, 0), (100, 10)] {
            failsafe.on_assignment(spec(r#"{"rate": 200}"#, Some(share)), Instant::now());
            assert_eq!(summary(&failsafe), (rate, 0, true));
        }
    }

    #[test]
    fn with_nothing_to_go_back_to_any_change_is_taken() {
        let mut failsafe = failsafe(Fallback::new(None, spec("{}", Some(10)).ok()));
        failsafe.on_assignment(spec("{}", Some(10)), Instant::now());
        assert_eq!(failsafe.effective(), None);
        failsafe.on_assignment(spec("{}", Some(11)), Instant::now());
        assert_eq!(summary(&failsafe), (10, 0, false));
    }

    #[test]
    fn a_swap_of_exclusions_is_undone_and_its_revert_is_taken() {
        let old = r#"{"exclude": ["198.18.0.7"]}"#;
        let new = r#"{"exclude": ["198.18.0.8"]}"#;
        let mut failsafe = after_losing_the_link(&[(old, None), (new, None)]);
        for (json, expected) in [(new, (10, 2, true)), (old, (10, 1, false))] {
            failsafe.on_assignment(spec(json, None), Instant::now());
            assert_eq!(summary(&failsafe), expected);
        }
    }

    #[test]
    fn going_back_never_raises_the_rate_and_never_lands_on_a_share_of_zero() {
        let slower = r#"{"rate": 5, "sweepInterval": "1m"}"#;
        assert_eq!(summary(&after_losing_the_link(&[(r#"{"rate": 50}"#, None), (slower, None)])), (5, 0, true));
        for (shares, expected) in
            [(&[0, 4][..], (4, 0, false)), (&[4, 0, 4], (4, 0, false)), (&[4, 0, 8], (4, 0, true))]
        {
            let specs: Vec<_> = shares.iter().map(|&share| ("{}", Some(share))).collect();
            assert_eq!(summary(&after_losing_the_link(&specs)), expected);
        }
    }

    #[test]
    fn a_link_lost_long_after_a_change_or_after_a_safe_one_undoes_nothing() {
        for (json, later) in [(r#"{"rate": 200}"#, PROBATION), (r#"{"rate": 2}"#, Duration::ZERO)] {
            let mut failsafe = failsafe(Fallback::default());
            let now = Instant::now();
            failsafe.on_assignment(spec("{}", None), now);
            failsafe.on_assignment(spec(json, None), now);
            assert!(!failsafe.on_link_lost(now + later));
        }
    }
}

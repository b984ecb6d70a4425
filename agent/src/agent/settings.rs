//! Which settings are in force: the spec's, the last good ones, or none yet.

use std::time::{Duration, Instant};

use arpscope_api::{Resolved, ScanSettings, SettingsError};
use arpscope_notation::AddressSet;
use serde::{Deserialize, Serialize};

/// A link that is lost within this time of a change is blamed on the change.
const PROBATION: Duration = Duration::from_mins(3);

/// The lowest layer: the agent's flags.
#[derive(Clone, Debug)]
pub(super) struct Baseline {
    scan: ScanSettings,
    resolved: Resolved,
    max_rate: u32,
    require_site: bool,
}

impl Baseline {
    pub(super) fn new(scan: ScanSettings, max_rate: u32, require_site: bool) -> Result<Self, SettingsError> {
        Ok(Self { resolved: scan.resolve()?, scan, max_rate, require_site })
    }

    fn resolve(&self, assignment: &Assignment) -> Result<Resolved, SettingsError> {
        assignment.scan.resolve_over(&self.scan, self.max_rate)
    }

    /// What an assignment puts on the wire: its settings, at no more than its share of the rate.
    fn load(&self, assignment: &Assignment) -> Option<Resolved> {
        let resolved = self.resolve(assignment).ok()?;
        Some(Resolved { rate: resolved.rate.min(assignment.rate_share.unwrap_or(u32::MAX)), ..resolved })
    }
}

/// What the cluster asks of this agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Assignment {
    /// Every layer above the flags.
    pub(super) scan: ScanSettings,
    pub(super) hash: Option<String>,
    pub(super) rate_share: Option<u32>,
    pub(super) has_site: bool,
    /// An Arpscan's Site has yet to say what must not be probed.
    pub(super) awaits_site: bool,
}

impl Assignment {
    /// Takes on the part of another that can only protect the LAN: its exclusions and a smaller share.
    fn tighten(&mut self, other: &Self) {
        let targets = self.scan.exclude.iter().chain(&other.scan.exclude).filter_map(|target| target.parse().ok());
        self.scan.exclude = AddressSet::all(targets).targets().map(Into::into).collect();
        self.rate_share = self.rate_share.into_iter().chain(other.rate_share).min();
    }
}

/// What the scanner is to do.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Orders {
    pub(super) settings: Resolved,
    pub(super) rate_share: Option<u32>,
    /// Why it must only listen, though the mode may be Active: a reason and a message.
    pub(super) muted: Option<(&'static str, &'static str)>,
}

/// What survives a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Kept {
    pub(super) in_force: Option<Assignment>,
    /// Settings that cost the link, and that are not tried again until the spec changes.
    rejected: Option<ScanSettings>,
}

#[derive(Debug)]
pub(super) struct Settings {
    baseline: Baseline,
    pub(super) kept: Kept,
    /// The settings to go back to, and until when a lost link does that.
    probation: Option<(Assignment, Instant)>,
    /// What is wrong with the latest spec.
    pub(super) error: Option<String>,
}

impl Settings {
    pub(super) fn new(baseline: Baseline, kept: Kept) -> Self {
        Self { baseline, kept, probation: None, error: None }
    }

    /// Takes a spec. A bad one leaves the last good settings in force, and so does one that has cost the link.
    pub(super) fn offer(&mut self, offered: Result<Assignment, String>, now: Instant) {
        self.error = offered
            .as_ref()
            .map_or_else(|error| Some(error.clone()), |it| self.baseline.resolve(it).err().map(|it| it.to_string()));
        let Ok(new) = offered else { return };
        let before = self.kept.in_force.as_ref().and_then(|old| self.baseline.load(old));
        let after = self.baseline.load(&new);
        let is_safe =
            before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| after.is_no_riskier_than(before));
        let bare = |scan: &ScanSettings| ScanSettings { exclude: Vec::new(), ..scan.clone() };
        if after.is_none() || (!is_safe && self.kept.rejected.as_ref().is_some_and(|it| bare(it) == bare(&new.scan))) {
            return self.kept.in_force.iter_mut().for_each(|old| old.tighten(&new));
        }
        self.kept.rejected = None;
        let Some(old) = self.kept.in_force.replace(new).filter(|_| before != after) else { return };
        // Of two changes in quick succession, neither has proved itself.
        let proven = self.probation.take().filter(|&(_, until)| now < until).map_or(old, |(proven, _)| proven);
        let is_risky =
            self.baseline.load(&proven).zip(after).is_some_and(|(proven, after)| !after.is_no_riskier_than(&proven));
        self.probation = is_risky.then_some((proven, now + PROBATION));
    }

    /// Carries on an earlier pod's refusal of the settings just offered. What it went back to is not known.
    pub(super) fn inherit_rollback(&mut self) {
        if self.kept.rejected.is_none() {
            self.kept.rejected = self.kept.in_force.take().map(|assignment| assignment.scan);
        }
    }

    /// Goes back to the previous settings if the link was lost soon after a change, and says whether it did.
    pub(super) fn lose_link(&mut self, at: Instant) -> bool {
        let Some((mut previous, _)) = self.probation.take().filter(|&(_, until)| at < until) else { return false };
        let Some(failed) = self.kept.in_force.take() else { return false };
        // Going back must never send more, or probe anything that has been excluded since.
        previous.tighten(&failed);
        previous.scan.rate =
            [&previous, &failed].into_iter().filter_map(|it| Some(self.baseline.resolve(it).ok()?.rate)).min();
        self.kept = Kept { in_force: Some(previous), rejected: Some(failed.scan) };
        true
    }

    pub(super) fn is_rolled_back(&self) -> bool {
        self.kept.rejected.is_some()
    }

    pub(super) fn orders(&self) -> Orders {
        let known = self.kept.in_force.as_ref().and_then(|it| Some((it, self.baseline.resolve(it).ok()?)));
        let Some((assignment, settings)) = known else {
            let muted = ("SettingsUnknown", "it has no good settings yet, and those may exclude fragile devices");
            return Orders { settings: self.baseline.resolved.clone(), rate_share: None, muted: Some(muted) };
        };
        let muted = if self.baseline.require_site && !assignment.has_site {
            Some(("NoSite", "the node belongs to no Site, and agent.requireSite is set: give it a Site's labels"))
        } else if assignment.awaits_site {
            Some(("SiteNotFound", "its Site, which may exclude fragile devices, does not exist: create it"))
        } else if assignment.rate_share == Some(0) {
            Some(("NoRateShare", "the Site has more nodes than its lanRate has frames: raise lanRate"))
        } else {
            None
        };
        Orders { settings, rate_share: assignment.rate_share, muted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Settings {
        Settings::new(Baseline::new(ScanSettings::default(), 1000, false).unwrap(), Kept::default())
    }

    fn spec(json: &str) -> Result<Assignment, String> {
        Ok(Assignment { scan: serde_json::from_str(json).unwrap(), ..Assignment::default() })
    }

    #[test]
    fn an_agent_that_has_never_seen_its_settings_only_listens() {
        let mut settings = settings();
        assert!(settings.orders().muted.is_some());
        settings.offer(spec(r#"{"rate": 5000}"#), Instant::now());
        assert_eq!((settings.orders().muted, settings.orders().settings.rate), (None, 1000));
    }

    #[test]
    fn bad_settings_leave_the_last_good_ones_in_force() {
        let mut settings = settings();
        settings.offer(spec(r#"{"rate": 5}"#), Instant::now());
        settings.offer(spec(r#"{"rate": 9, "exclude": ["198.18.0.9-198.18.0.1", "198.18.0.7"]}"#), Instant::now());
        assert_eq!((settings.orders().settings.rate, settings.orders().settings.exclude.len()), (5, 1));
        assert!(settings.error.unwrap().starts_with("exclude: "));
    }

    #[test]
    fn losing_the_link_soon_after_a_change_undoes_it_until_the_spec_changes() {
        let (mut settings, now) = (settings(), Instant::now());
        let bad = r#"{"rate": 200, "exclude": ["198.18.0.7"]}"#;
        for json in ["{}", r#"{"rate": 100}"#, bad] {
            settings.offer(spec(json), now);
        }
        assert!(settings.lose_link(now + Duration::from_secs(2)));
        settings.offer(spec(bad), now);
        let Resolved { rate, exclude, .. } = settings.orders().settings;
        assert_eq!((rate, exclude.len(), settings.is_rolled_back()), (10, 1, true));
        settings.offer(spec(r#"{"rate": 12}"#), now);
        assert_eq!((settings.orders().settings.rate, settings.is_rolled_back()), (12, false));
    }

    #[test]
    fn a_raised_share_is_undone_too_and_going_back_never_raises_the_rate() {
        let with_share = |json: &str, share: u32| spec(json).map(|it| Assignment { rate_share: Some(share), ..it });
        for (after, expected) in
            [(with_share(r#"{"rate": 50}"#, 40), 50), (with_share(r#"{"rate": 5, "sweepInterval": "1m"}"#, 10), 5)]
        {
            let (mut settings, now) = (settings(), Instant::now());
            settings.offer(with_share(r#"{"rate": 50}"#, 10), now);
            settings.offer(after, now);
            assert!(settings.lose_link(now));
            assert_eq!((settings.orders().settings.rate, settings.orders().rate_share), (expected, Some(10)));
        }
    }

    #[test]
    fn a_link_lost_long_after_a_change_or_after_a_safe_one_undoes_nothing() {
        for (json, later) in [(r#"{"rate": 200}"#, PROBATION), (r#"{"rate": 2}"#, Duration::ZERO)] {
            let (mut settings, now) = (settings(), Instant::now());
            settings.offer(spec("{}"), now);
            settings.offer(spec(json), now);
            assert!(!settings.lose_link(now + later));
        }
    }
}

//! A node's effective settings, and how to compare the risk of two sets of them.

use std::{collections::BTreeSet, time::Duration};

use arpscope_notation::AddressSet;

use crate::{
    DEFAULT_RATE, MAX_INTERFACES, Mode, ResolvedInterface, Revision, ScanSettings, Settings, SettingsError, dhcp_probe,
};

/// The lowest layer of settings, below every Site and override: the agents' flags and their ceiling on the rate.
#[derive(Clone, Debug)]
pub struct Baseline {
    flags: ScanSettings,
    max_rate: u32,
}

/// The settings that one node actually runs with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effective {
    /// All layers merged, with the rate capped at the ceiling.
    settings: Settings,
    /// The node's share of its Site's `lanRate`.
    share: Option<u32>,
}

/// How much of a change a node would actually try. The node with the greatest exposure is the best canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exposure {
    /// Whether the node sends any probes.
    probes: bool,
    /// The node's new rate if it is higher than the old one, or else zero. A higher rate is what can shut a switch
    /// port.
    raised_rate: u32,
    /// How many other settings change for the node.
    other_changes: usize,
}

impl Exposure {
    /// Whether the node would try anything that it has not tried before.
    pub fn is_risky(&self) -> bool {
        self.raised_rate > 0 || self.other_changes > 0
    }
}

impl Baseline {
    /// A baseline from the agent's settings (`--scan`, with the other flags on top) and `--max-rate`.
    pub fn new(flags: ScanSettings, max_rate: u32) -> Self {
        Self { flags, max_rate }
    }

    /// The effective settings of a node that has these layers above the flags, and this share of its Site's `lanRate`.
    pub fn effective(&self, layers: &ScanSettings, share: Option<u32>) -> Result<Effective, SettingsError> {
        let mut settings = layers.over(&self.flags).parse()?;
        settings.rate = settings.rate.min(self.max_rate);
        Ok(Effective { settings, share })
    }

    /// Whether changing a Site from `old` to `new` could harm a node that has this override, or a node that has none.
    pub fn needs_canary(&self, old: &Revision, new: &Revision, overrides: Option<&ScanSettings>) -> bool {
        let is_riskier = |overrides: &ScanSettings| {
            let [old, new] = [old, new].map(|revision| self.effective(&overrides.over(&revision.scan), None).ok());
            Some(!new?.is_no_riskier_than(&old?))
        };
        new.lan_rate.unwrap_or(u32::MAX) > old.lan_rate.unwrap_or(u32::MAX)
            || is_riskier(&ScanSettings::default()).unwrap_or(true)
            // An invalid override adds no risk, because an agent refuses all changes while its override is invalid.
            || overrides.and_then(is_riskier).unwrap_or(false)
    }

    /// `older`, plus the parts of `newer` that can only protect the LAN: its exclusions, a lower rate, Passive mode,
    /// a lower `identify` level and fewer DHCP probes. Fields are taken one by one, so that one bad value in `newer` does not block the
    /// others.
    pub fn tighten(&self, older: &ScanSettings, newer: &ScanSettings) -> ScanSettings {
        let old = older.over(&self.flags);
        let new = newer.over(&self.flags);
        let rate = |scan: &ScanSettings| scan.rate.unwrap_or(DEFAULT_RATE).min(self.max_rate);

        let mut tightened = older.clone();
        tightened.exclude.extend(new.excluded().without(&old.excluded()).targets().map(Into::into));
        if (1..rate(&old)).contains(&rate(&new)) {
            tightened.rate = Some(rate(&new));
        }
        if new.mode == Some(Mode::Passive) && old.mode != new.mode {
            tightened.mode = new.mode;
        }
        if new.identify.unwrap_or_default() < old.identify.unwrap_or_default() {
            tightened.identify = Some(new.identify.unwrap_or_default());
        }
        if let (Ok(was), Ok(is)) = (dhcp_probe(&old.dhcp_probe), dhcp_probe(&new.dhcp_probe))
            && is_rarer(is, was)
        {
            tightened.dhcp_probe = new.dhcp_probe.clone().or_else(|| "0s".parse().ok());
        }
        tightened
    }
}

/// Whether DHCP probes are sent less often than `before`. None is never.
fn is_rarer(interval: Option<Duration>, before: Option<Duration>) -> bool {
    interval.unwrap_or(Duration::MAX) > before.unwrap_or(Duration::MAX)
}

impl Effective {
    /// All layers merged. The rate is capped at the ceiling, but not at the node's share.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The node's share of its Site's `lanRate`.
    pub fn share(&self) -> Option<u32> {
        self.share
    }

    /// The most frames a second on any one switch port. Zero for a node that only listens.
    pub fn port_rate(&self) -> u32 {
        self.node_rate().min(self.settings.rate)
    }

    /// The most frames a second on all the node's ports together.
    pub fn node_rate(&self) -> u32 {
        let interfaces = &self.settings.interfaces;
        let ports = if interfaces.iter().any(ResolvedInterface::is_glob) {
            MAX_INTERFACES
        } else {
            interfaces.iter().map(|interface| &interface.name).collect::<BTreeSet<_>>().len().max(1)
        };
        match self.settings.mode {
            Mode::Active => self.settings.rate.saturating_mul(ports as u32).min(self.share.unwrap_or(u32::MAX)),
            Mode::Passive => 0,
        }
    }

    /// Whether changing from `before` to these settings can only mean fewer frames: a lower rate, more exclusions, or
    /// no probes at all.
    pub fn is_no_riskier_than(&self, before: &Self) -> bool {
        self.port_rate() == 0 || (self.sends_no_more_than(before) && self.newly_probed(before).is_empty())
    }

    /// Like [`Self::is_no_riskier_than`], but ignores exclusions.
    pub(super) fn sends_no_more_than(&self, before: &Self) -> bool {
        !self.is_faster_than(before) && self.other_changes(before) == 0
    }

    pub(super) fn is_faster_than(&self, before: &Self) -> bool {
        self.port_rate() > before.port_rate() || self.node_rate() > before.node_rate()
    }

    /// The addresses that `before` excluded, and these settings don't.
    pub(super) fn newly_probed(&self, before: &Self) -> AddressSet {
        before.settings.exclude.without(&self.settings.exclude)
    }

    /// How many settings differ, not counting those that are known to be safe in one direction.
    fn other_changes(&self, before: &Self) -> usize {
        let Settings { mode, rate, ref exclude, .. } = before.settings;
        let identify = self.settings.identify.max(before.settings.identify);
        let is_safer = is_rarer(self.settings.dhcp_probe, before.settings.dhcp_probe);
        let dhcp_probe = if is_safer { before } else { self }.settings.dhcp_probe;
        Settings { mode, rate, exclude: exclude.clone(), identify, dhcp_probe, ..self.settings.clone() }
            .differences(&before.settings)
    }

    /// How much a node would try in changing from `before` to these settings.
    pub fn exposure_since(&self, before: &Self) -> Exposure {
        if self.port_rate() == 0 {
            return Exposure::default();
        }
        Exposure {
            probes: true,
            raised_rate: if self.is_faster_than(before) { self.port_rate() } else { 0 },
            other_changes: self.other_changes(before) + usize::from(!self.newly_probed(before).is_empty()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn baseline() -> Baseline {
        Baseline::new(ScanSettings::default(), 1000)
    }

    fn scan(value: Value) -> ScanSettings {
        serde_json::from_value(value).unwrap()
    }

    fn effective(value: Value, share: Option<u32>) -> Effective {
        baseline().effective(&scan(value), share).unwrap()
    }

    #[test]
    fn only_fewer_frames_is_no_riskier() {
        let before = effective(json!({"exclude": ["198.18.0.1"]}), None);
        for (after, share, expected) in [
            (json!({"exclude": ["198.18.0.0/28"], "rate": 9}), None, true),
            (json!({"mode": "Passive"}), None, true),
            (json!({"rate": 900}), Some(0), true),
            (json!({"exclude": ["198.18.0.1"], "rate": 900}), Some(10), true),
            (json!({"exclude": ["198.18.0.1"], "rate": 11}), None, false),
            (json!({"exclude": ["198.18.0.1"], "interfaces": [{"name": "eth1"}]}), None, false),
            (json!({"rate": 1}), None, false),
        ] {
            assert_eq!(effective(after.clone(), share).is_no_riskier_than(&before), expected, "{after}");
        }
    }

    #[test]
    fn a_larger_share_is_riskier_only_where_it_can_be_used() {
        for (interface, expected) in [("eth0", true), ("eth*", false)] {
            let [before, after] =
                [10, 40].map(|share| effective(json!({"interfaces": [{"name": interface}]}), Some(share)));
            assert_eq!(after.is_no_riskier_than(&before), expected);
        }
    }

    #[test]
    fn a_passive_sites_rate_matters_to_a_node_that_overrides_the_mode() {
        let [old, new] = [10, 1000]
            .map(|rate| Revision { scan: scan(json!({"mode": "Passive", "rate": rate})), ..Revision::default() });
        assert!(!baseline().needs_canary(&old, &new, None));
        assert!(baseline().needs_canary(&old, &new, Some(&scan(json!({"mode": "Active"})))));
    }

    #[test]
    fn tightening_takes_only_what_protects() {
        let older = scan(json!({"rate": 20, "exclude": ["198.18.0.1"]}));
        for (newer, expected) in [
            (json!({"rate": 50, "sweepInterval": "1s"}), json!(older)),
            (json!({"rate": 0}), json!(older)),
            (
                json!({"mode": "Passive", "exclude": ["nonsense", "198.18.0.2"]}),
                json!({"mode": "Passive", "rate": 10, "exclude": ["198.18.0.1", "198.18.0.2"]}),
            ),
        ] {
            assert_eq!(json!(baseline().tighten(&older, &scan(newer))), expected);
        }
    }
}

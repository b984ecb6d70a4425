//! From the settings in force to what the scanner is to do.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    sync::Arc,
};

use arpscope_api::{
    NodeConfigSpec, ScanSettings, Settings, SettingsError, addresses,
    safety::{Baseline, Failsafe, Fallback},
};
use arpscope_notation::{AddressSet, Mac};

use super::trouble::Trouble;

/// Where the controller wants the node to spend its probes. Priorities can't add any frames, so they need no rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Priorities {
    /// The addresses that other nodes watch, by segment.
    pub(super) left_to_peers: BTreeMap<String, AddressSet>,
    pub(super) declared_macs: Arc<BTreeSet<Mac>>,
    /// The bindings that a switch's ARP table suggests.
    pub(super) hints: BTreeMap<Ipv4Addr, Mac>,
}

impl From<NodeConfigSpec> for Priorities {
    fn from(spec: NodeConfigSpec) -> Self {
        Self {
            left_to_peers: spec.left_to_peers.into_iter().map(|(key, ranges)| (key, addresses(&ranges))).collect(),
            declared_macs: Arc::new(spec.declared_macs.iter().filter_map(|mac| mac.parse().ok()).collect()),
            hints: spec.hints,
        }
    }
}

/// The scanner's configuration, worked out from the flags and the settings in force.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ScanConfig {
    pub(super) settings: Settings,
    /// The most frames a second on all ports together.
    pub(super) rate_share: Option<u32>,
    /// Why the agent must only listen, even if the mode is Active.
    pub(super) listen_only: Option<Trouble>,
}

/// The agent's own flags, which are the lowest layer of its settings.
#[derive(Clone, Debug)]
pub(super) struct Flags {
    baseline: Baseline,
    /// The parsed flags, which the agent listens with until it has settings.
    parsed: Settings,
    require_site: bool,
}

impl Flags {
    pub(super) fn new(scan: ScanSettings, max_rate: u32, require_site: bool) -> Result<Self, SettingsError> {
        Ok(Self { parsed: scan.parse()?, baseline: Baseline::new(scan, max_rate), require_site })
    }

    pub(super) fn failsafe(&self, state: Fallback) -> Failsafe {
        Failsafe::new(self.baseline.clone(), state)
    }

    pub(super) fn config(&self, failsafe: &Failsafe) -> ScanConfig {
        let (Some(assignment), Some(effective)) = (&failsafe.state().in_force, failsafe.effective()) else {
            let message = "it has no good settings yet, and those may exclude fragile devices";
            let why = Trouble::new("SettingsUnknown", message);
            return ScanConfig { settings: self.parsed.clone(), rate_share: None, listen_only: Some(why) };
        };
        let listen_only = if self.require_site && !assignment.has_site {
            let message = "the node belongs to no Site, and agent.requireSite is set: give it a Site's labels";
            Some(Trouble::new("NoSite", message))
        } else if assignment.awaits_site {
            Some(Trouble::new("SiteNotFound", "its Site, which may exclude fragile devices, does not exist: create it"))
        } else if assignment.rate_share == Some(0) {
            Some(Trouble::new("NoRateShare", "the Site's other nodes have all of its lanRate: raise lanRate"))
        } else {
            None
        };
        ScanConfig { settings: effective.settings().clone(), rate_share: effective.share(), listen_only }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use arpscope_api::safety::Assignment;

    use super::*;

    #[test]
    fn an_agent_that_has_never_seen_its_settings_only_listens() {
        let flags = Flags::new(ScanSettings::default(), 1000, false).unwrap();
        let mut failsafe = flags.failsafe(Fallback::default());
        assert_eq!(flags.config(&failsafe).listen_only.unwrap().reason, "SettingsUnknown");
        failsafe.on_assignment(Ok(Assignment::default()), Instant::now());
        assert_eq!(flags.config(&failsafe).listen_only, None);
    }
}

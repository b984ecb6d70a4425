//! What an agent reports, into a CustomNodeConfig's status or an Arpscan's.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_model::{Flag, LinkState, Machine, State, Uplink, Vlan};
use arpscope_notation::{AddressSet, Mac, Target};
use ipnet::Ipv4Net;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{JOURNAL_LANDMARKS, JOURNAL_LENGTH, Journal, Mode, Written, addresses, is_default};
use crate::safety::Fallback;

/// The most bindings that a report lists.
pub const MAX_LISTED: usize = 4096;
/// The most interfaces and VLANs that an agent watches.
pub const MAX_INTERFACES: usize = 64;

/// The most ranges in each list of a shared segment's coverage.
pub const MAX_SHARE_RANGES: usize = 512;

/// The agent's fields of a status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Who wrote this report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentInfo>,
    /// The spec.hash of the Site's settings that are in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub applied_hash: Option<String>,
    /// The generation of the spec that the agent last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The last generation whose settings have run for a whole sweep, or a minute of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swept_generation: Option<i64>,
    /// The last sweep that the arpscope.dev/rescan annotation asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescan: Option<Rescan>,
    /// Ready, AddressConflict, Truncated, Incomplete, ListenOnly, RolledBack, RateTooLow, SettingsSuspect, StoppedWatching and Behind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub conditions: Vec<Condition>,
    /// While RolledBack is True, the settings in force and the rejected ones, for the node's next agent to carry on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub rollback: Option<Fallback>,
    /// Addresses by state. The counts are exact even when the list is truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The last 20 changes, oldest first. They outlast Events, which expire in an hour.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub recent_changes: Vec<String>,
    /// The last 256 changes by number, and a few older ones, for the console to record. Each is a time, a reason and its fields.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = JOURNAL_LENGTH + JOURNAL_LANDMARKS))]
    pub journal: Journal,
    /// What is watched, by interface: eth0, or eth0.10 for its VLAN 10.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = MAX_INTERFACES))]
    pub interfaces: BTreeMap<String, InterfaceReport>,
}

/// For a field that only agents read. Its settings are checked by whoever uses them.
fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
}

/// The agent that wrote a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentInfo {
    /// The agent's version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// Whether it runs in a pod, whose readiness then says if this report is current.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: bool,
}

/// A sweep that was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rescan {
    /// The annotation's value.
    pub token: String,
    /// Whether that sweep is over.
    pub done: bool,
}

/// Counts of addresses, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// Addresses that one machine answers for.
    #[serde(default)]
    pub online: u32,
    /// Addresses whose holders have stopped answering.
    #[serde(default)]
    pub offline: u32,
    /// Addresses that several machines claim.
    #[serde(default)]
    pub conflicts: u32,
}

impl Summary {
    /// Counts one more address in this state.
    pub fn count(&mut self, state: State) {
        match state {
            State::Online => self.online += 1,
            State::Offline => self.offline += 1,
            State::Conflict => self.conflicts += 1,
            State::Unknown => {}
        }
    }
}

/// What is watched and found on one segment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterfaceReport {
    /// The interface's own MAC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// The VLAN, whether arpscope or the kernel adds the tag, or 0 for untagged frames.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 4094))]
    pub vlan: Option<u16>,
    /// The interface's subnets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 64))]
    pub subnets: Vec<Ipv4Net>,
    /// The node's own switch port, by LLDP or CDP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uplink: Option<Uplink>,
    /// What is really watched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub coverage: Coverage,
    /// Each address's current or last holder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    // Atomic, or managedFields would grow with it.
    #[schemars(with = "BTreeMap<String, AddressReport>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_LISTED))]
    pub devices: BTreeMap<Ipv4Addr, AddressReport>,
    /// What is known of each MAC. It lists only those that have an identity, are absent, or are strays.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Machine>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_LISTED))]
    pub machines: BTreeMap<Mac, Machine>,
}

impl InterfaceReport {
    /// Its VLAN. The first release's agents state it only in the `key` that this is listed under.
    pub fn vlan(&self, key: &str) -> Option<Vlan> {
        Vlan::new(self.vlan.or_else(|| key.rsplit_once('.')?.1.parse().ok())?)
    }
}

/// What is really watched on a segment, and how well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    /// Up, Down, or Silent: up, but no probe gets through.
    pub link: LinkState,
    /// Passive if nothing is probed here, whatever the reason.
    pub mode: Mode,
    /// The frames a second in force on this interface's port.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate: u32,
    /// The addresses that are watched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub targets: Vec<Written<Target>>,
    /// Set where targets is this node's share under its Site's watchers: all that it would watch alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 64))]
    pub shared_from: Vec<Written<Target>>,
    /// The targets that are only listened for. Beyond 64 ranges, or 512 in a share, the last one covers all the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub exclusions: Vec<Written<Target>>,
    /// Whether every target has been asked for.
    pub first_sweep_done: bool,
    /// The targets that have yet to be asked for, where others have been. Silence there says nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub pending: Vec<Written<Target>>,
    /// How long a sweep really takes. It is rewritten when it doubles or halves, or the rate or the targets change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep_seconds: Option<u32>,
    /// The loss that the last sweep measured. It is rewritten only when it changes by twenty points.
    #[serde(default, skip_serializing_if = "is_default")]
    pub loss_percent: u32,
    /// Whether the last sweep lost too much to be sure of having found everything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lossy: bool,
    /// The longest that a device is listed Online after it was last heard: offlineAfter plus refreshInterval, as the rate stretches it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offline_within_seconds: u32,
    /// Whether some devices are Unknown because the rate left no time to ask for them within offlineWithinSeconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_too_low: bool,
    /// Whether machines are asked what they are, as identify: Ask has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_identity: bool,
}

impl Coverage {
    /// All that the node would watch alone.
    pub fn whole(&self) -> AddressSet {
        addresses(if self.shared_from.is_empty() { &self.targets } else { &self.shared_from })
    }
    /// The targets that are asked for.
    pub fn probed(&self) -> AddressSet {
        match self.mode {
            Mode::Active => addresses(&self.targets).without(&addresses(&self.exclusions)),
            Mode::Passive => AddressSet::default(),
        }
    }

    /// The targets that a finished sweep has asked for.
    pub fn asked(&self) -> AddressSet {
        if self.first_sweep_done || !self.pending.is_empty() {
            self.probed().without(&addresses(&self.pending))
        } else {
            AddressSet::default()
        }
    }
}

/// One address, and the MACs that hold it or did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AddressReport {
    /// The MAC that answers for the address, or last did.
    pub mac: Mac,
    /// That MAC's binding.
    #[serde(flatten)]
    pub holder: BindingReport,
    /// Other MACs that are bound to this address: rivals, or earlier holders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, BindingReport>", extend("maxProperties" = 16))]
    pub others: BTreeMap<Mac, BindingReport>,
}

impl AddressReport {
    /// Every MAC that is bound to the address, the current one first.
    pub fn holders(&self) -> impl Iterator<Item = (Mac, &BindingReport)> {
        std::iter::once((self.mac, &self.holder)).chain(self.others.iter().map(|(&mac, holder)| (mac, holder)))
    }
}

/// One MAC's binding to an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BindingReport {
    /// Who the MAC's prefix is registered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub vendor: Option<String>,
    /// Online, Offline, Conflict, or Unknown where it is silent and can't be asked.
    pub state: State,
    /// The last change of state, not the last reply.
    pub since: Timestamp,
    /// Any of self, conflict, proxy, virtual, local and multihomed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 8))]
    pub flags: Vec<Flag>,
}

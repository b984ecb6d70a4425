//! An agent's report, which goes into the status of a CustomNodeConfig or an Arpscan.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_model::{Evidence, Flag, LinkState, Machine, State, Uplink, Vlan};
use arpscope_notation::{AddressSet, Mac, Target};
use ipnet::Ipv4Net;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{
    BacklogPart, Erasure, JOURNAL_LANDMARKS, JOURNAL_LENGTH, Journal, Mode, Overview, Written, addresses, is_default,
};
use crate::safety::Fallback;

/// The most bindings that a report lists.
pub const MAX_LISTED: usize = 4096;
/// The most interfaces and VLANs that an agent watches.
pub const MAX_INTERFACES: usize = 64;

/// The most ranges in each list of a shared segment's coverage.
pub const MAX_SHARE_RANGES: usize = 512;

/// The fields of a status that an agent writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The agent that wrote this report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentInfo>,
    /// The Site at which the machines were found. If the node is moved to another, its agent forgets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub site: Option<String>,
    /// The spec.hash of the Site's settings that the agent is running with.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub applied_hash: Option<String>,
    /// The metadata.generation of the spec that the agent last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The latest generation whose settings have run for a whole sweep, or for one minute of a sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swept_generation: Option<i64>,
    /// The last sweep that was requested with the arpscope.dev/rescan annotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescan: Option<Rescan>,
    /// The agent's conditions: Ready, AddressConflict, Truncated, Incomplete, ListenOnly, RolledBack, RateTooLow,
    /// SettingsSuspect, StoppedWatching, ClockWrong, LanFault and Behind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub conditions: Vec<Condition>,
    /// The settings in force and the settings that were rejected. Set while the condition RolledBack is True, so that
    /// the node's next agent continues the rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub rollback: Option<Fallback>,
    /// The number of addresses in each state. The counts are exact even when the list of devices is truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The faults of the LAN itself that this agent has evidence of. The Site's status leaves out those that are declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Evidence::MAX_A_REPORT))]
    pub faults: Vec<Evidence>,
    /// This report in a few lines of words, for people. Its wording may change, so programs should read the other fields.
    // `kubectl describe` sorts fields by name, and this name puts the overview before the long lists.
    #[serde(rename = "atAGlance", skip_serializing_if = "Option::is_none")]
    pub overview: Option<Overview>,
    /// True while the agent runs with identify: Off. Once that holds for every agent of a Site, the host names that were
    /// learnt there are erased from Devices and from the console's history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_no_names: bool,
    /// The ids of the erasures that the agent has been given, and has carried out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Erasure::MAX_A_SITE), inner(length(max = 32)))]
    pub erased: Vec<String>,
    /// The last 20 changes, oldest first. They remain here after the matching Events expire, which takes an hour.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub recent_changes: Vec<String>,
    /// The last 256 changes and a few older ones, by sequence number, for the console to record. An entry holds a time,
    /// a reason and the details of the change.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = JOURNAL_LENGTH + JOURNAL_LANDMARKS))]
    pub journal: Journal,
    /// Changes that no longer fit in the journal. Set only while the annotation arpscope.dev/backlog asks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backlog: Option<BacklogPart>,
    /// The agent's coverage and findings, by interface. A key is an interface name such as eth0, or eth0.10 for VLAN 10
    /// on eth0.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = MAX_INTERFACES))]
    pub interfaces: BTreeMap<String, InterfaceReport>,
}

impl Report {
    /// Takes out all that was found on the LAN, and any claim to have looked.
    pub fn forget_findings(&mut self) {
        self.recent_changes.clear();
        self.journal.clear();
        self.faults.clear();
        for watched in self.interfaces.values_mut() {
            watched.devices.clear();
            watched.machines.clear();
            watched.uplink = None;
            watched.coverage.first_sweep_done = false;
            watched.coverage.pending.clear();
        }
    }
}

/// A schema that accepts any object, for a field that only agents read. An agent checks the settings in it before use.
fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
}

/// The agent that wrote a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentInfo {
    /// The agent's version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// True if the agent runs in a pod. The pod's readiness then shows whether this report is current.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: bool,
    /// True if the agent renews a Lease, as it does outside a pod. The Lease then shows whether this report is current.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease: bool,
    /// True if the agent keeps a backlog of changes, and serves it on request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backlog: bool,
}

/// A sweep that was requested with the arpscope.dev/rescan annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rescan {
    /// The value of the annotation that requested the sweep.
    pub token: String,
    /// True once the requested sweep has finished.
    pub done: bool,
}

/// Counts of addresses, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// The number of addresses that exactly one machine answers for.
    #[serde(default)]
    pub online: u32,
    /// The number of addresses whose machines have stopped answering.
    #[serde(default)]
    pub offline: u32,
    /// The number of addresses that several machines claim.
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

/// The agent's coverage and findings on one interface or VLAN.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterfaceReport {
    /// The interface's own MAC address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// The VLAN ID, or 0 for untagged frames. Set whether arpscope or the kernel adds the tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 4094))]
    pub vlan: Option<u16>,
    /// The interface's subnets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 64))]
    pub subnets: Vec<Ipv4Net>,
    /// The switch port that this interface is connected to, learnt from LLDP or CDP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uplink: Option<Uplink>,
    /// Which addresses the agent actually watches on this interface, and how well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub coverage: Coverage,
    /// The machine that has each IP address, or last had it, by address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    // The map is atomic, because otherwise managedFields would grow with every address.
    #[schemars(with = "BTreeMap<String, AddressReport>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_LISTED))]
    pub devices: BTreeMap<Ipv4Addr, AddressReport>,
    /// Details of each machine, by MAC address. Lists only machines that have an identity, are absent, or are strays.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Machine>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_LISTED))]
    pub machines: BTreeMap<Mac, Machine>,
}

impl InterfaceReport {
    /// The interface's VLAN. Agents of the first release state it only in `key`, the name that this report is listed
    /// under.
    pub fn vlan(&self, key: &str) -> Option<Vlan> {
        Vlan::new(self.vlan.or_else(|| key.rsplit_once('.')?.1.parse().ok())?)
    }
}

/// Which addresses the agent actually watches on one interface or VLAN, and how well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    /// The state of the link: Up, Down or Silent. Silent means that the link is up, but no probe gets through.
    pub link: LinkState,
    /// Active if the agent sends probes on this interface. Passive if it sends none, for whatever reason.
    pub mode: Mode,
    /// The rate limit in force on this interface's switch port, in frames per second.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate: u32,
    /// The addresses that the agent watches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub targets: Vec<Written<Target>>,
    /// All the addresses that this node would watch on its own. Set only when the Site's spec.watchers has reduced
    /// targets to this node's share.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 64))]
    pub shared_from: Vec<Written<Target>>,
    /// The targets that the agent listens for but never probes. The list holds up to 64 ranges, or 512 when targets is
    /// a share. If there are more, the last range covers all the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub exclusions: Vec<Written<Target>>,
    /// True once every target has been probed.
    pub first_sweep_done: bool,
    /// The targets that have not been probed yet, when other targets have been. Silence from these addresses does not
    /// mean that they are unused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_SHARE_RANGES))]
    pub pending: Vec<Written<Target>>,
    /// How long a sweep actually takes, in seconds. Updated only when the time doubles or halves, or when the rate or
    /// the targets change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep_seconds: Option<u32>,
    /// The packet loss that the last sweep measured, as a percentage. Updated only when it changes by 20 percentage
    /// points.
    #[serde(default, skip_serializing_if = "is_default")]
    pub loss_percent: u32,
    /// True if the last sweep lost so many packets that it may have missed devices.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lossy: bool,
    /// The longest time, in seconds, that a device stays Online after it was last heard. This is offlineAfter plus
    /// refreshInterval, or longer if the rate slows the probes down.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offline_within_seconds: u32,
    /// True if some devices are Unknown because the rate is too low to probe them within offlineWithinSeconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_too_low: bool,
    /// True if the agent asks machines for their identity, as the setting identify: Ask requests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_identity: bool,
}

impl Coverage {
    /// All the addresses that the node would watch on its own.
    pub fn whole(&self) -> AddressSet {
        addresses(if self.shared_from.is_empty() { &self.targets } else { &self.shared_from })
    }
    /// The targets that the agent probes.
    pub fn probed(&self) -> AddressSet {
        match self.mode {
            Mode::Active => addresses(&self.targets).without(&addresses(&self.exclusions)),
            Mode::Passive => AddressSet::default(),
        }
    }

    /// The targets that a finished sweep has probed.
    pub fn asked(&self) -> AddressSet {
        if self.first_sweep_done || !self.pending.is_empty() {
            self.probed().without(&addresses(&self.pending))
        } else {
            AddressSet::default()
        }
    }
}

/// One IP address, and the MAC addresses that have it or had it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AddressReport {
    /// The MAC address that answers for this IP address, or last answered for it.
    pub mac: Mac,
    /// The binding of `mac` to the address.
    #[serde(flatten)]
    pub holder: BindingReport,
    /// Other MAC addresses that are bound to this IP address: machines that also claim it, or had it earlier.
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

/// The binding of one MAC address to an IP address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BindingReport {
    /// The organisation that the MAC address's prefix is registered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub vendor: Option<String>,
    /// The binding's state: Online, Offline, Conflict or Unknown. Unknown means that the machine is silent and the
    /// agent cannot probe it.
    pub state: State,
    /// When the state last changed. This is not the time of the last reply.
    pub since: Timestamp,
    /// Flags that describe the binding: any of self, conflict, proxy, virtual, local and multihomed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 8))]
    pub flags: Vec<Flag>,
}

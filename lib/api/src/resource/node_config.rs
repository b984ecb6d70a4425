//! CustomNodeConfig: one node's settings, and what its agent sees.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_notation::{Mac, Target};
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Erasure, MAX_INTERFACES, MAX_LISTED, Report, ScanSettings, Written, is_default};

/// The node's settings. The controller writes every field except override, which is for users.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "CustomNodeConfig",
    shortname = "cnc",
    shortname = "lan",
    category = "arpscope",
    doc = "One node's scan settings, and what its agent sees on the LAN. A CustomNodeConfig has the same name as its Node, which owns it.",
    status = "NodeConfigStatus",
    derive = "PartialEq",
    printcolumn(name = "Site", type_ = "string", json_path = ".spec.site"),
    printcolumn(name = "Liveness", type_ = "string", json_path = ".status.liveness.state"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Online", type_ = "integer", json_path = ".status.summary.online"),
    printcolumn(name = "Offline", type_ = "integer", json_path = ".status.summary.offline"),
    printcolumn(name = "Conflicts", type_ = "integer", json_path = ".status.summary.conflicts"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "On-LAN", type_ = "string", json_path = ".status.liveness.onLan", priority = "1"),
    printcolumn(name = "Settings", type_ = "string", json_path = ".status.appliedHash", priority = "1"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfigSpec {
    /// The name of the Site that the node belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The Site's scan settings for this node, together with the chart's agent.scan. During a rollout, these can be earlier ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan: Option<ScanSettings>,
    /// A hash of spec.scan. The agent copies it to status.appliedHash to acknowledge those settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub hash: Option<String>,
    /// This node's share of the Site's lanRate, in frames per second. With a share of 0, the node only listens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub rate_share: Option<u32>,
    /// The addresses that this node need not watch because other nodes do, by interface. Used when the Site sets
    /// spec.watchers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Vec<String>>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_INTERFACES))]
    pub left_to_peers: BTreeMap<String, Vec<Written<Target>>>,
    /// The MAC addresses of the Site's Devices, which the agent probes first when many machines fall silent, and whose
    /// changes it keeps longest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_LISTED))]
    pub declared_macs: Vec<Written<Mac>>,
    /// Addresses from the ARP tables of the Site's Switches that this node doesn't list, each with its MAC address. The
    /// agent probes each of them once, ahead of its sweep.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_LISTED))]
    pub hints: BTreeMap<Ipv4Addr, Mac>,
    /// The machines that the agent must forget.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Erasure::MAX_A_SITE))]
    pub erasures: Vec<Erasure>,
    /// Scan settings for this node only, which take precedence over the Site's. Only users change this field. If the
    /// Node is deleted, the override is kept for a day.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overrides: Option<ScanSettings>,
}

/// Ends the hash of settings that include the chart's `agent.scan`. An agent that has no such settings of its own must
/// not run on any others, such as those that the controller of an earlier release wrote.
pub const WITH_DEFAULTS: &str = "+defaults";

impl NodeConfigSpec {
    /// The Site's settings with the override applied on top.
    pub fn layers(&self) -> ScanSettings {
        let none = ScanSettings::default();
        self.overrides.as_ref().unwrap_or(&none).over(self.scan.as_ref().unwrap_or(&none))
    }
}

/// The node's state and inventory. The controller writes liveness, and the node's agent writes the other fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeConfigStatus {
    /// Whether the node's agent is reporting, and therefore whether the rest of this status is current.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Liveness>,
    /// The fields that the agent writes.
    // None if they fail to decode, so that a bad report can't hide the rest of the object.
    #[serde(flatten)]
    pub report: Option<Report>,
}

/// Whether a node's report is current.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Liveness {
    /// Reporting if the agent's report is current, AgentDown if the Node is reachable but has no report or no running
    /// agent, or Unreachable if the Node itself is unreachable.
    pub state: LivenessState,
    /// When the liveness state last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Whether other nodes still get ARP replies from this node: True, False or Unknown. Set only while the node is
    /// Unreachable.
    // `with` keeps this description. See the module comment in mod.rs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "OnLan", default)]
    pub on_lan: Option<OnLan>,
    /// True if the chart's agent.nodeSelector does not select this node, so the node is not expected to have an agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: bool,
}

/// The state of a node and its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LivenessState {
    /// The agent has reported, and its pod is ready or its Lease is current.
    Reporting,
    /// The Node is reachable, but has no report or no running agent.
    AgentDown,
    /// The Node's Ready condition is Unknown.
    Unreachable,
}

/// Whether an unreachable node still answers ARP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnLan {
    /// Other nodes still hear the node.
    True,
    /// Other nodes list the node as Offline.
    False,
    /// Too little time has passed, or no other node can tell.
    Unknown,
}

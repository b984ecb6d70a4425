//! CustomNodeConfig: one node's settings, and what its agent sees.

use std::collections::BTreeMap;

use arpscope_notation::{Mac, Target};
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_INTERFACES, MAX_LISTED, Report, ScanSettings, Written, is_default};

/// The node's settings. The controller writes every field but override.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "CustomNodeConfig",
    shortname = "cnc",
    shortname = "lan",
    category = "arpscope",
    doc = "One node's view of its LAN. It is named after its Node, and owned by it.",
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
    /// The Site that the node belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The Site's settings, as far as their rollout has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan: Option<ScanSettings>,
    /// A digest of scan, which the agent acknowledges in status.appliedHash.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub hash: Option<String>,
    /// This node's part of the Site's lanRate. With a share of 0 it only listens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub rate_share: Option<u32>,
    /// By interface, the addresses that other nodes watch under the Site's watchers, so that this one need not.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Vec<String>>", extend("x-kubernetes-map-type" = "atomic", "maxProperties" = MAX_INTERFACES))]
    pub left_to_peers: BTreeMap<String, Vec<Written<Target>>>,
    /// The MACs of the Site's Devices, which are asked for before guests. It is set once the node has reported RateTooLow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MAX_LISTED))]
    pub declared_macs: Vec<Written<Mac>>,
    /// Settings for this node alone, above the Site's. Only users change this, and it outlives its Node by a day.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overrides: Option<ScanSettings>,
}

impl NodeConfigSpec {
    /// The override over the Site's settings.
    pub fn layers(&self) -> ScanSettings {
        let none = ScanSettings::default();
        self.overrides.as_ref().unwrap_or(&none).over(self.scan.as_ref().unwrap_or(&none))
    }
}

/// The controller writes liveness, and the node's agent all the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeConfigStatus {
    /// Whether the rest of this status is current.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Liveness>,
    /// The agent's part. None if it won't decode, so that it can't hide the rest of the object.
    #[serde(flatten)]
    pub report: Option<Report>,
}

/// Whether a node's report is current.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Liveness {
    /// Reporting, AgentDown, or Unreachable where the Node itself is.
    pub state: LivenessState,
    /// When the state last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// For an unreachable node, whether its peers still get ARP replies from it: True, False or Unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_lan: Option<OnLan>,
    /// The chart's agent.nodeSelector leaves the node out, so having no agent is no fault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: bool,
}

/// The state of a node and its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LivenessState {
    /// The agent has reported, and its pod is ready.
    Reporting,
    /// The Node is reachable, but has no report or no ready agent.
    AgentDown,
    /// The Node's Ready condition is Unknown.
    Unreachable,
}

/// Whether an unreachable node still answers ARP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnLan {
    /// Its peers still hear it.
    True,
    /// Its peers list it as Offline.
    False,
    /// It is too early, or no peer can tell.
    Unknown,
}

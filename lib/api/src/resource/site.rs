//! Site: the nodes that share a LAN.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_notation::{Mac, Span};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::{
    apis::meta::v1::{Condition, LabelSelector},
    util::intstr::IntOrString,
};
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{GuestRule, ScanSettings, Written, is_default};

/// Which nodes share the LAN, and how they watch it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Site",
    category = "arpscope",
    doc = "The nodes that share a LAN. Two Sites may use the same addresses.",
    status = "SiteStatus",
    derive = "PartialEq",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodes.total"),
    printcolumn(name = "Reporting", type_ = "integer", json_path = ".status.nodes.reporting"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.nodes.updated"),
    printcolumn(name = "Online", type_ = "integer", json_path = ".status.summary.online"),
    printcolumn(name = "Conflicts", type_ = "integer", json_path = ".status.summary.conflicts"),
    printcolumn(name = "Missing", type_ = "integer", json_path = ".status.summary.missing"),
    printcolumn(name = "Unknown", type_ = "integer", json_path = ".status.summary.unknown"),
    printcolumn(name = "Rollout", type_ = "string", json_path = ".status.rollout.phase"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason",
        priority = "1"
    ),
    printcolumn(name = "Guests", type_ = "integer", json_path = ".status.summary.guests", priority = "1"),
    printcolumn(name = "Strays", type_ = "integer", json_path = ".status.summary.strays", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct SiteSpec {
    /// Selects the Site's nodes by label. An empty selector matches all, and none at all matches none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "label_selector", default)]
    pub node_selector: Option<LabelSelector>,
    /// A node that several Sites select belongs to the one with the highest priority.
    #[serde(default)]
    pub priority: i32,
    /// Scan settings for the Site's nodes, above the chart's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// A ceiling, in frames a second, for all the Site's nodes together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub lan_rate: Option<u32>,
    /// How many of the Site's nodes watch each address. Unset, every node watches everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub watchers: Option<u32>,
    /// Machines that match any of these count as guests, and not as unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub guests: Vec<GuestRule>,
    /// How a change of scan or lanRate reaches the nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: RolloutSpec,
    /// Whether deleting the Site deletes its Devices: Delete or Retain.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// An idle pod on one of the Site's nodes, to exec into and scan from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: ClientSpec,
    /// A Job that declares everything online as a Device, once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: BaselineSpec,
}

/// A selector that can't be read matches no node, so one typo would take the Site's exclusions off them all.
fn label_selector(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = LabelSelector::json_schema(generator);
    if let Some(expressions) = schema.pointer_mut("/properties/matchExpressions") {
        expressions["maxItems"] = json!(64);
        expressions["items"]["properties"]["operator"]["enum"] = json!(["In", "NotIn", "Exists", "DoesNotExist"]);
        expressions["items"]["x-kubernetes-validations"] = json!([{
            "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            "fieldPath": ".values",
            "message": "must be set for In and NotIn, and only for those",
        }]);
    }
    schema
}

/// How a change reaches the nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutSpec {
    /// How many nodes get a change first: a count, or a percentage such as "25%". Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",
        "message": "must be a count from 1 up, or a percentage from 1% to 100%",
    }]))]
    pub canary: Option<IntOrString>,
    /// How long the canaries must stay Ready before the rest follow. Default: 2m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Written<Span>>,
    /// Holds a rollout where it is. Pausing and resuming also retries a halted one.
    #[serde(default)]
    pub paused: bool,
}

/// What becomes of a deleted Site's Devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// They go with it.
    #[default]
    Delete,
    /// They stay.
    Retain,
}

/// A Site's idle pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(oldSelf.enabled && self.enabled && has(oldSelf.image)) || (has(self.image) && self.image == oldSelf.image)",
    "fieldPath": ".image",
    "message": "cannot be changed while the client is enabled: disable it first",
}]))]
pub struct ClientSpec {
    /// Whether the client runs.
    #[serde(default)]
    pub enabled: bool,
    /// One of the images that the chart allows. Default: arpscope's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512), regex(pattern = r"^\S+$"))]
    pub image: Option<String>,
    /// Secrets to mount read-only, from among those that the chart allows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["mountPath"]))]
    pub secrets: Vec<SecretMount>,
}

/// A Secret, and where the client finds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretMount {
    /// A Secret in the controller's namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The absolute path to mount it at.
    #[schemars(length(max = 256), regex(pattern = "^/[^:]+$"))]
    pub mount_path: String,
}

/// A Site's baseline Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BaselineSpec {
    /// Whether the Job runs. After one success it never runs again.
    #[serde(default)]
    pub enabled: bool,
}

/// What the controller makes of the Site's nodes and their reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteStatus {
    /// The generation of the spec that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, SiteUnreachable, AddressConflict, RolloutHalted, MembershipTie and, while it holds, RateWithheld.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Counts of the Site's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeCounts>,
    /// The first 256 addresses of nodes that have never reported their MACs, so that they are known as nodes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub node_addresses: BTreeMap<Ipv4Addr, String>,
    /// Counts over the merged inventory, in which a device that several nodes see counts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<SiteSummary>,
    /// The first 20 addresses that several machines claim.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<AddressConflict>,
    /// Where a change of settings stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// With a lanRate, each node's part of it, and what a node that can't be told of a change may still be using.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rate_shares: BTreeMap<String, RateShare>,
    /// The Site's modules in order, each with what it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleStatus>,
    /// The namespaces in which the Site's Devices and StatefulSets are honoured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The client's Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<WorkloadState>,
    /// The baseline Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_install: Option<WorkloadState>,
    /// StatefulSet pods with an address on the LAN, and what ARP says of each. Beyond 256, Silent and WrongMac come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<PodOnLan>,
    /// How many Silent and WrongMac verdicts did not fit in workloads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlisted_workload_faults: u32,
}

/// One node's part of lanRate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateShare {
    /// The most that the node is given in its spec.rateShare.
    #[serde(default)]
    pub granted: u32,
    /// A larger share that the node is not known to have given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<HeldRate>,
    /// Its peers can tell that it has left the LAN, so what it holds is not set aside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub off_lan: bool,
}

/// A share that a node may still be using.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldRate {
    /// Frames a second.
    pub rate: u32,
    /// When its share was lowered, or it left the Site.
    pub since: Timestamp,
}

/// Counts of a Site's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeCounts {
    /// Nodes that belong to the Site.
    pub total: u32,
    /// Those whose report is current.
    pub reporting: u32,
    /// Those whose agent has acknowledged the Site's latest settings.
    pub updated: u32,
}

/// Counts over a Site's merged inventory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SiteSummary {
    /// Machines that answer, and are in no conflict.
    #[serde(default)]
    pub online: u32,
    /// Machines and declared Devices that were asked for, and don't answer.
    #[serde(default)]
    pub offline: u32,
    /// Addresses that several machines claim.
    #[serde(default)]
    pub conflicts: u32,
    /// The Site's own nodes among the machines that answer.
    #[serde(default)]
    pub nodes: u32,
    /// Declared Devices that are Offline, and not Optional.
    #[serde(default)]
    pub missing: u32,
    /// Machines that answer and are no node, pod, declared Device or guest.
    #[serde(default)]
    pub unknown: u32,
    /// Machines that answer, are not declared, and match one of spec.guests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guests: u32,
    /// Machines that are heard only from outside the targets, or ask for DHCP in vain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strays: u32,
}

/// An address that several machines claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressConflict {
    /// The address.
    pub ip: Ipv4Addr,
    /// The MACs that claim it.
    pub macs: Vec<Mac>,
    /// The nodes and scanners that hear any of them.
    pub seen_by: Vec<String>,
}

/// Where a change of settings stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// Complete, Progressing, Soaking, Paused or Halted.
    pub phase: RolloutPhase,
    /// What it waits for, or why it halted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The last good settings, which every node but the canaries has.
    pub stable: Revision,
    /// The settings that the canaries try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Revision>,
    /// The nodes that have the candidate. None is ever replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<String>,
    /// When the last canary had swept with the candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaking_since: Option<Timestamp>,
}

/// The phase of a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutPhase {
    /// Every node is given the settings.
    #[default]
    Complete,
    /// The canaries have yet to try them.
    Progressing,
    /// The canaries must stay Ready for a while.
    Soaking,
    /// Each node keeps what it has.
    Paused,
    /// A canary failed.
    Halted,
}

/// One version of a Site's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// A digest of scan.
    pub hash: String,
    /// The Site's spec.scan at the time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// The Site's spec.lanRate at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lan_rate: Option<u32>,
}

/// Where one module stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleStatus {
    /// The module.
    pub name: String,
    /// Ready, Waiting, Failed or Disabled.
    pub state: ModuleState,
    /// What it waits for, or what went wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// The state of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ModuleState {
    /// Its objects are as they should be.
    Ready,
    /// It will be Ready with no help.
    Waiting,
    /// It needs help.
    Failed,
    /// The spec does not ask for it.
    Disabled,
}

/// Where a Deployment or a Job stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadState {
    /// The object's name, in the controller's namespace.
    pub name: String,
    /// Pending, Running, Succeeded or Failed.
    pub state: Phase,
    /// The result, or the cause of a delay or a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// The phase of a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// Its pod is not yet running.
    Pending,
    /// Its pod runs as specified.
    Running,
    /// It is scaled to zero.
    Suspended,
    /// Its Job is complete.
    Succeeded,
    /// It will not run with no help.
    Failed,
}

/// A StatefulSet's pod that has an address on the LAN.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodOnLan {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The StatefulSet that it belongs to.
    pub stateful_set: String,
    /// The node that it runs on.
    pub node: String,
    /// Its address on the LAN.
    pub ip: Ipv4Addr,
    /// The MAC that should answer for that address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// Confirmed, Silent, WrongMac, or Unobserved where no node is placed to tell.
    pub verdict: Verdict,
    /// The evidence for a verdict other than Confirmed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// What ARP says of a pod's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    /// The pod's MAC answers.
    Confirmed,
    /// Nothing answers.
    Silent,
    /// Another machine answers.
    WrongMac,
    /// No agent can tell.
    Unobserved,
}

/// Labels, as a Kubernetes object holds them.
pub type Labels = BTreeMap<String, String>;

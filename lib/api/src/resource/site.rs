//! Site: the nodes that share a LAN.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_model::Fault;
use arpscope_notation::{AddressOrMac, Mac, Span};
use jiff::{Timestamp, civil::Date};
use k8s_openapi::apimachinery::pkg::{
    apis::meta::v1::{Condition, LabelSelector},
    util::intstr::IntOrString,
};
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{GuestRule, ScanSettings, Written, is_default};
use crate::Opening;

/// The Site's settings: which nodes share the LAN, and how they watch it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Site",
    category = "arpscope",
    doc = "A group of nodes that share a LAN. Different Sites may use the same IP addresses.",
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
    printcolumn(name = "Strays", type_ = "integer", json_path = ".status.summary.strays", priority = "1"),
    printcolumn(name = "Unobserved", type_ = "integer", json_path = ".status.summary.unobserved", priority = "1"),
    printcolumn(name = "Fault", type_ = "string", json_path = ".status.faults[0].kind", priority = "1")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.timeZone) || ((!has(self.hours) || size(self.hours) == 0) && (!has(self.closedOn) || size(self.closedOn) == 0))",
    "fieldPath": ".timeZone",
    "message": "is needed for hours and closedOn: write a name such as Europe/London",
}]))]
pub struct SiteSpec {
    /// A name for the Site, for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 200))]
    pub display_name: String,
    /// The Site's time zone, such as Europe/London. The Site's hours and the times in messages are in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^(UTC|[A-Za-z]+/[-+/_A-Za-z0-9]+)$') && timestamp('2020-01-01T00:00:00Z').getHours(self) >= 0",
        "message": "must be a name such as Europe/London, America/New_York or UTC",
    }]))]
    pub time_zone: Option<String>,
    /// When the Site is open, such as "Mon-Sat 07:00-22:00". An entry may run past midnight. A DuringHours Device is missing
    /// only while the Site is open. If unset, the Site is always open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 21))]
    pub hours: Vec<Written<Opening>>,
    /// Dates on which the Site does not open, such as 2027-12-25.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 400))]
    pub closed_on: Vec<Date>,
    /// How long after opening a DuringHours Device may stay off. Default: 15m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening_grace: Option<Written<Span>>,
    /// Selects the Site's nodes by label. An empty selector matches every node. If the selector is left out, no node
    /// matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "label_selector", default)]
    pub node_selector: Option<LabelSelector>,
    /// If several Sites select a node, the node belongs to the Site with the highest priority.
    #[serde(default)]
    pub priority: i32,
    /// Scan settings for the Site's nodes. They take precedence over the chart's settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// The most frames per second that all the Site's nodes may send together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub lan_rate: Option<u32>,
    /// How many of the Site's nodes watch each address. If unset, every node watches every address.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub watchers: Option<u32>,
    /// Rules that identify guests. A machine that matches any rule counts as a guest instead of as unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub guests: Vec<GuestRule>,
    /// The addresses or MAC addresses of machines that may serve DHCP, besides the gateway and the declared Devices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub dhcp_servers: Vec<Written<AddressOrMac>>,
    /// The addresses or MAC addresses of machines that may be IPv6 routers, besides the gateway and the declared Devices. A
    /// MAC address in this list may also take the gateway's address over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub routers: Vec<Written<AddressOrMac>>,
    /// How a change to scan or lanRate is rolled out to the nodes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: RolloutSpec,
    /// Whether deleting the Site also deletes its Devices. Only DeleteDevices deletes them. Retain keeps them, and so does
    /// Delete, which earlier releases stored by default.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// An optional idle pod on one of the Site's nodes. Use kubectl exec to run scans from it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: ClientSpec,
    /// An optional Job that runs once, and creates a Device for every machine that is online.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: BaselineSpec,
}

/// A label selector's schema, with extra checks. An invalid selector matches no node, so without the checks one typo
/// would remove the Site's exclusions from all its nodes.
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

/// How a change of settings is rolled out to the nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutSpec {
    /// How many nodes (the canaries) get a change first: a count, or a percentage such as "25%". Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",
        "message": "must be a count from 1 up, or a percentage from 1% to 100%",
    }]))]
    pub canary: Option<IntOrString>,
    /// How long the canaries must stay Ready before the other nodes get the change. Default: 2m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Written<Span>>,
    /// If true, the rollout stops where it is. To retry a halted rollout, pause it and then resume it.
    #[serde(default)]
    pub paused: bool,
}

/// Whether deleting a Site also deletes its Devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// The Devices are kept. Earlier releases stored this in every Site that chose nothing, so it proves no wish.
    Delete,
    /// The Devices are kept.
    #[default]
    Retain,
    /// The Devices are deleted with the Site.
    DeleteDevices,
}

/// The settings of a Site's idle client pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(oldSelf.enabled && self.enabled && has(oldSelf.image)) || (has(self.image) && self.image == oldSelf.image)",
    "fieldPath": ".image",
    "message": "cannot be changed while the client is enabled: disable it first",
}]))]
pub struct ClientSpec {
    /// If true, the controller runs the client pod.
    #[serde(default)]
    pub enabled: bool,
    /// The client's image, which must be one that the chart allows. Default: the arpscope image.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512), regex(pattern = r"^\S+$"))]
    pub image: Option<String>,
    /// Secrets to mount read-only in the client pod. The chart must allow each of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["mountPath"]))]
    pub secrets: Vec<SecretMount>,
}

/// A Secret to mount in the client pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretMount {
    /// The name of a Secret in the controller's namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The absolute path at which the Secret is mounted.
    #[schemars(length(max = 256), regex(pattern = "^/[^:]+$"))]
    pub mount_path: String,
}

/// The settings of a Site's baseline Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BaselineSpec {
    /// If true, the controller runs the Job. Once the Job has succeeded, it never runs again.
    #[serde(default)]
    pub enabled: bool,
}

/// The Site's state, which the controller works out from the Site's nodes and their reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteStatus {
    /// The metadata.generation of the Site that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Site's conditions: Ready, Observed, SiteUnreachable, AddressConflict, LanFault, RolloutHalted and MembershipTie. RateWithheld,
    /// StoppedWatching and SettingsSuspect are listed only while they are True.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Counts of the Site's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeCounts>,
    /// Node names by IP address, for nodes that have never reported their MAC addresses, so that they are still
    /// recognised as nodes. Lists the first 256 addresses.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub node_addresses: BTreeMap<Ipv4Addr, String>,
    /// Counts from the Site's merged inventory. A device that several nodes see counts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<SiteSummary>,
    /// The first 20 addresses that several machines claim.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<AddressConflict>,
    /// The faults of the LAN itself, the worst first. Lists up to 5 of each kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub faults: Vec<Fault>,
    /// The progress of the latest change of settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// The share of lanRate that each node has, by node. Also records the old share that a node may still be using
    /// because it cannot be told of a change. Set only if the Site has a lanRate.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rate_shares: BTreeMap<String, RateShare>,
    /// The steps (modules) in which the controller sets up the Site, in order, with what each one is waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleStatus>,
    /// The namespaces in which the controller looks for the Site's Devices and StatefulSets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The namespace of the Site's Switches, if it has any. Switches in other namespaces are ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch_namespace: Option<String>,
    /// The state of the client's Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<WorkloadState>,
    /// The state of the baseline Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_install: Option<WorkloadState>,
    /// StatefulSet pods that have an address on the LAN, and whether each answers ARP as it should. Lists up to 256
    /// pods. If there are more, Silent and WrongMac pods are listed first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<PodOnLan>,
    /// The number of Silent and WrongMac verdicts that did not fit in the workloads list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlisted_workload_faults: u32,
    /// How far each request to forget a machine has got.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erasures: Vec<ErasureProgress>,
}

/// A request to forget a machine, while its marker is on the Site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErasureProgress {
    /// The marker's id.
    pub id: String,
    /// The first 50 of those who have yet to act: nodes, scanners, Switches, the console and the hub.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// True if nothing is erased, because the MAC address is or was a Device's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: bool,
    /// When the last one acted. The marker is deleted shortly afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done_at: Option<Timestamp>,
}

/// One node's share of the Site's lanRate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateShare {
    /// The highest spec.rateShare that the node's CustomNodeConfig may be given, in frames per second.
    #[serde(default)]
    pub granted: u32,
    /// An earlier, larger share that the node may still be using, because it is not known to have given it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<HeldRate>,
    /// True if other nodes can tell that this node has left the LAN. Its held share is then no longer reserved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub off_lan: bool,
}

/// A share that a node may still be using.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldRate {
    /// The share, in frames per second.
    pub rate: u32,
    /// When the node's share was lowered, or the node left the Site.
    pub since: Timestamp,
}

/// Counts of a Site's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeCounts {
    /// The number of nodes that belong to the Site.
    pub total: u32,
    /// The number of nodes whose report is current.
    pub reporting: u32,
    /// The number of nodes whose agent has acknowledged the Site's latest settings.
    pub updated: u32,
}

/// Counts from a Site's merged inventory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SiteSummary {
    /// The number of declared Devices and other machines that are heard and are not in an address conflict. A machine
    /// with several addresses counts once, and two Devices with one MAC count twice.
    #[serde(default)]
    pub online: u32,
    /// The number of machines and declared Devices that were probed and do not answer.
    #[serde(default)]
    pub offline: u32,
    /// The number of addresses that several machines claim.
    #[serde(default)]
    pub conflicts: u32,
    /// The number of answering machines that are the Site's own nodes.
    #[serde(default)]
    pub nodes: u32,
    /// The number of declared Devices that are Offline and are not Optional.
    #[serde(default)]
    pub missing: u32,
    /// The number of declared Devices that are not Optional, and of which no agent can tell whether they answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unobserved: u32,
    /// The number of answering machines that are not a node, a pod, a declared Device or a guest.
    #[serde(default)]
    pub unknown: u32,
    /// The number of answering machines that are not declared and match a rule in spec.guests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guests: u32,
    /// The number of machines that are heard only from addresses outside the targets, or that send DHCP requests
    /// without success.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strays: u32,
}

/// An address that several machines claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressConflict {
    /// The IP address that is in conflict.
    pub ip: Ipv4Addr,
    /// The MAC addresses that claim the IP address.
    pub macs: Vec<Mac>,
    /// The nodes and Arpscan scanners that hear any of these MAC addresses.
    pub seen_by: Vec<String>,
}

/// The progress of a change of settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// The rollout's phase: Complete, Progressing, Soaking, Paused or Halted.
    pub phase: RolloutPhase,
    /// The reason that the rollout is waiting, or has halted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The last good settings. Every node except the canaries has these.
    pub stable: Revision,
    /// The new settings that the canaries are trying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Revision>,
    /// The nodes that have the candidate settings. A canary is never replaced by another node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub canaries: Vec<String>,
    /// When the soak began, which is when the last canary finished a sweep with the candidate settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaking_since: Option<Timestamp>,
}

/// The phase of a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutPhase {
    /// Every node is given the settings.
    #[default]
    Complete,
    /// The canaries have not yet tried the new settings.
    Progressing,
    /// The canaries must stay Ready for a while.
    Soaking,
    /// Every node keeps the settings that it has.
    Paused,
    /// A canary failed.
    Halted,
}

/// One version of a Site's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// A hash of this revision's scan settings.
    pub hash: String,
    /// The Site's spec.scan in this revision, together with the chart's agent.scan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// The Site's spec.lanRate in this revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lan_rate: Option<u32>,
}

/// The state of one module, which is a step in setting up a Site or an Arpscan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleStatus {
    /// The module's name.
    pub name: String,
    /// The module's state: Ready, Waiting, Failed or Disabled.
    pub state: ModuleState,
    /// The reason that the module is waiting, or has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// The state of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ModuleState {
    /// The module's objects are as they should be.
    Ready,
    /// The module will become Ready by itself.
    Waiting,
    /// The module will not become Ready until someone fixes the cause.
    Failed,
    /// The spec does not enable the module.
    Disabled,
}

/// The state of a Deployment or a Job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadState {
    /// The name of the Deployment or Job, which is in the controller's namespace.
    pub name: String,
    /// The workload's state: Pending, Running, Succeeded or Failed.
    pub state: Phase,
    /// The workload's result, or the cause of a delay or a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// The phase of a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// The workload's pod is not yet running.
    Pending,
    /// The workload's pod runs as specified.
    Running,
    /// The workload is scaled to zero.
    Suspended,
    /// The Job is complete.
    Succeeded,
    /// The workload will not run until someone fixes the cause.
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
    /// The StatefulSet that the pod belongs to.
    pub stateful_set: String,
    /// The node that the pod runs on.
    pub node: String,
    /// The pod's IP address on the LAN.
    pub ip: Ipv4Addr,
    /// The MAC address that should answer for the pod's IP address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// Confirmed if the pod's MAC address answers, Silent if nothing answers, WrongMac if another machine answers, or
    /// Unobserved if no node is in a position to tell.
    pub verdict: Verdict,
    /// The evidence for the verdict, unless the verdict is Confirmed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// Whether a pod's address answers ARP as it should.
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

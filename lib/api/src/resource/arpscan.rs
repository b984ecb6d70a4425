//! Arpscan: an extra scanner, for a network that the DaemonSet's agents don't watch.

use arpscope_notation::Target;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Erasure, Labels, ModuleStatus, Phase, Report, ScanSettings, Written, is_default};

/// The scanner's settings: what to scan, and where its pod runs.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Arpscan",
    namespaced,
    shortname = "arp",
    category = "arpscope",
    doc = "An extra scanner, which runs as a Deployment. If the Arpscan has the label arpscope.dev/site, the scanner's findings join that Site's inventory.",
    status = "ArpscanStatus",
    derive = "PartialEq",
    printcolumn(name = "Site", type_ = "string", json_path = ".metadata.labels.arpscope\\.dev/site"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Online", type_ = "integer", json_path = ".status.summary.online"),
    printcolumn(name = "Offline", type_ = "integer", json_path = ".status.summary.offline"),
    printcolumn(name = "Conflicts", type_ = "integer", json_path = ".status.summary.conflicts"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Pods", type_ = "string", json_path = ".status.podNames", priority = "1")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!self.hostNetwork || !has(self.networks) || size(self.networks) == 0",
    "fieldPath": ".networks",
    "message": "hostNetwork and networks exclude each other",
}]))]
pub struct ArpscanSpec {
    /// The scanner's scan settings. A change applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// The scanner's pod runs only on a node that has all of these labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: Labels,
    /// If true, the scanner scans the node's interfaces instead of the pod's.
    #[serde(default)]
    pub host_network: bool,
    /// Multus networks to attach to the scanner's pod. Write each as NAME or NAMESPACE/NAME, optionally followed by
    /// @INTERFACE.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 16),
        inner(length(max = 200), regex(pattern = "^([a-z0-9-]+/)?[a-z0-9.-]+(@[A-Za-z0-9_.-]+)?$"))
    )]
    pub networks: Vec<String>,
    /// The port on which the scanner serves metrics and health checks.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1024, max = 65535))]
    pub port: u16,
    /// If true, the scanner's Deployment is scaled to zero.
    #[serde(default)]
    pub suspend: bool,
}

fn default_port() -> u16 {
    11211
}

impl Default for ArpscanSpec {
    fn default() -> Self {
        Self {
            scan: ScanSettings::default(),
            node_selector: Labels::new(),
            host_network: false,
            networks: Vec::new(),
            port: default_port(),
            suspend: false,
        }
    }
}

/// The scanner's state and findings. The controller writes phase, podNames, modules, assigned and the condition
/// Available. The scanner writes the other fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArpscanStatus {
    /// The phase of the scanner's Deployment: Pending, Running, Suspended or Failed.
    // `with` keeps this description. See the module comment in mod.rs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Phase", default)]
    pub phase: Option<Phase>,
    /// The names of the scanner's pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_names: Vec<String>,
    /// The steps (modules) in which the controller sets up the scanner, in order, with what each one is waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleStatus>,
    /// Restrictions from the controller, which the scanner obeys in addition to its spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assigned: Option<Assigned>,
    /// The fields that the scanner writes.
    // None if they fail to decode, so that a bad report can't hide the rest of the object.
    #[serde(flatten)]
    pub report: Option<Report>,
}

/// Restrictions that the controller passes to a scanner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assigned {
    /// Addresses that the scanner must not probe, because the chart or the Arpscan's Site excludes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub exclude: Vec<Written<Target>>,
    /// The name in the arpscope.dev/site label, set while no such Site exists. Until the Site exists, the scanner only
    /// listens.
    #[serde(rename = "awaitedSite", skip_serializing_if = "Option::is_none")]
    pub awaited_site: Option<String>,
    /// The machines that the scanner must forget.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Erasure::MAX_A_SITE))]
    pub erasures: Vec<Erasure>,
}

//! Arpscan: a scanner of its own, for a network that the DaemonSet doesn't watch.

use arpscope_notation::Target;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Labels, ModuleStatus, Phase, Report, ScanSettings, Written, is_default};

/// What the scanner watches, and where it runs.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Arpscan",
    namespaced,
    shortname = "arp",
    category = "arpscope",
    doc = "A scanner of its own, run as a Deployment. With the label arpscope.dev/site, what it finds joins that Site's inventory.",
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
    /// Scan settings. A change applies with no restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: ScanSettings,
    /// The labels of the nodes that it may run on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: Labels,
    /// Scan the node's interfaces instead of the pod's.
    #[serde(default)]
    pub host_network: bool,
    /// Multus networks to attach, each as NAME or NAMESPACE/NAME, with @INTERFACE if wanted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 16),
        inner(length(max = 200), regex(pattern = "^([a-z0-9-]+/)?[a-z0-9.-]+(@[A-Za-z0-9_.-]+)?$"))
    )]
    pub networks: Vec<String>,
    /// The port that serves metrics and health.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1024, max = 65535))]
    pub port: u16,
    /// Scale the scanner to zero.
    #[serde(default)]
    pub suspend: bool,
}

fn default_port() -> u16 {
    11211
}

impl Default for ArpscanSpec {
    fn default() -> Self {
        let (scan, node_selector, networks) = Default::default();
        Self { scan, node_selector, host_network: false, networks, port: default_port(), suspend: false }
    }
}

/// The controller writes phase, podNames, modules, assigned and the condition Available. The scanner writes the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArpscanStatus {
    /// Pending, Running, Suspended or Failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The scanner's pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_names: Vec<String>,
    /// The Arpscan's modules in order, each with what it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleStatus>,
    /// What the scanner must obey besides its spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assigned: Option<Assigned>,
    /// The agent's part. None if it won't decode, so that it can't hide the rest of the object.
    #[serde(flatten)]
    pub report: Option<Report>,
}

/// What the controller tells a scanner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assigned {
    /// The exclusions of the chart and of the Arpscan's Site.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub exclude: Vec<Written<Target>>,
    /// The Site that the label names, while it doesn't exist. The scanner only listens until it does.
    #[serde(rename = "awaitedSite", skip_serializing_if = "Option::is_none")]
    pub awaited_site: Option<String>,
}

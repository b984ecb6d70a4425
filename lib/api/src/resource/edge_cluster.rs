//! EdgeCluster: another cluster, whose relay reports to this one's console.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// How to recognise the cluster's relay. The label arpscope.dev/group puts all the cluster's Sites into a group.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "EdgeCluster",
    category = "arpscope",
    doc = "Another cluster, such as a shop's, whose relay reports to this cluster's console.",
    status = "EdgeClusterStatus",
    derive = "PartialEq",
    printcolumn(name = "Group", type_ = "string", json_path = ".metadata.labels.arpscope\\.dev/group"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Since", type_ = "date", json_path = ".status.since"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.version"),
    printcolumn(name = "Display-Name", type_ = "string", json_path = ".spec.displayName"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct EdgeClusterSpec {
    /// A name for the cluster, for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 200))]
    pub display_name: String,
    /// The SHA-256 of each token that the relay may use, as 64 hex digits. There are two while a token is rotated, and
    /// with none the cluster is cut off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2), inner(regex(pattern = "^[0-9a-fA-F]{64}$")))]
    pub token_sha256: Vec<String>,
}

/// What the console has heard of the cluster. The console writes this only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EdgeClusterStatus {
    /// Connected while the console has the relay's latest report, Silent if it no longer does, or NeverConnected.
    #[serde(default)]
    pub state: ClusterState,
    /// When the relay connected or, while it is Silent, when it was last heard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The release of arpscope that the relay runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The entry of spec.tokenSha256 that the relay last used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub token_in_use: String,
    /// What is wrong with the cluster's reports, if the console knows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// Whether a cluster's relay is heard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterState {
    /// The console has the relay's latest report.
    Connected,
    /// The relay is no longer heard.
    Silent,
    /// The relay has never been heard.
    #[default]
    NeverConnected,
}

impl EdgeCluster {
    /// The most characters in an EdgeCluster's name.
    pub const MAX_NAME: usize = 63;

    /// A token as `spec.tokenSha256` lists it.
    pub fn hash_of(token: &str) -> String {
        crate::sha256(token.as_bytes())
    }
}

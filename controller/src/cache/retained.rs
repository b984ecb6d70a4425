//! What is kept of a node in a ConfigMap, to outlive its Node.

use arpscope_api::{ObjectKey, ScanSettings, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// This is a stored format: later releases must read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Retained {
    pub(crate) node: String,
    /// Its CustomNodeConfig's `spec.override`.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub(crate) overrides: Option<ScanSettings>,
    /// Set while it is in no Site. A Node that registers again has lost the labels that were added by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) former_site: Option<FormerSite>,
    /// Since when there has been no such Node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gone_since: Option<Timestamp>,
}

/// The Site that a Node was in when it was deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FormerSite {
    pub(crate) name: String,
    pub(crate) left: Timestamp,
}

impl Retained {
    /// The ConfigMap's one key, whose value is this as JSON.
    pub(crate) const DATA_KEY: &str = "retained.json";

    /// The ConfigMap for a node. The digest keeps apart long names that start alike.
    pub(crate) fn key(namespace: &str, node: &str) -> ObjectKey {
        let start = node[..node.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        ObjectKey::new(namespace, &format!("retained-{start}-{}", digest(&node)))
    }
}

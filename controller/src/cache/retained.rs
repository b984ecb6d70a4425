//! The settings of a node that are stored in a ConfigMap, so that they outlive its Node and its Site.

use arpscope_api::{ObjectKey, ScanSettings, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The contents of a node's ConfigMap. This is a stored format, so later releases must be able to read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Retained {
    pub(crate) node: String,
    /// The `spec.override` of the node's CustomNodeConfig.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub(crate) overrides: Option<ScanSettings>,
    /// The node's last Site, set while the node is in no Site. A Node that registers again has lost any labels that
    /// were added by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) former_site: Option<FormerSite>,
    /// What the node's Site protected, set from when that Site is deleted until the node joins another. Equipment is
    /// no less fragile for its Site being gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) protection: Option<ScanSettings>,
    /// When the Node was found to be gone, if it is gone.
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
    /// The ConfigMap's only data key, whose value is this struct as JSON.
    pub(crate) const DATA_KEY: &str = "retained.json";

    /// The key of a node's ConfigMap. The digest distinguishes long node names that start alike.
    pub(crate) fn key(namespace: &str, node: &str) -> ObjectKey {
        let start = node[..node.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        ObjectKey::new(namespace, &format!("retained-{start}-{}", digest(&node)))
    }
}

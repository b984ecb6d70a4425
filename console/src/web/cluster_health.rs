//! How each of the other clusters stands.

use arpscope_api::{ClusterName, ClusterState, EdgeClusterStatus};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::Viewer,
    index::{Cluster, State},
};

/// Another cluster, whose relay reports to this console.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Cluster")]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterHealth {
    /// The EdgeCluster's name.
    pub(super) name: String,
    /// A name for people to read.
    pub(super) display_name: Option<String>,
    /// The group that the cluster's Sites are in.
    pub(super) group: Option<String>,
    /// Connected, Silent or NeverConnected.
    pub(super) state: ClusterState,
    /// When the relay connected or, while it is Silent, when it was last heard.
    pub(super) since: Option<Timestamp>,
    /// The release that the relay runs.
    pub(super) version: Option<String>,
    /// What is wrong with the cluster's reports, besides silence.
    pub(super) message: Option<String>,
    /// Whether the cluster takes edits of its Devices from this console.
    allows_edits: bool,
    /// The cluster's Sites, as far as the caller may see them.
    pub(super) sites: Vec<String>,
}

fn filled(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

impl ClusterHealth {
    pub(super) fn of(name: &ClusterName, cluster: &Cluster, viewer: &Viewer) -> Self {
        let EdgeClusterStatus { state, since, version, message, .. } = cluster.status();
        Self {
            name: name.to_string(),
            display_name: filled(cluster.enrolment.spec.display_name.clone()),
            group: cluster.group().map(String::from),
            state,
            since,
            version: filled(version),
            message: filled(message),
            allows_edits: cluster.relay.allows_edits,
            sites: cluster.sites.iter().filter(|site| viewer.scope.includes(site)).cloned().collect(),
        }
    }

    /// The clusters that a viewer may see and that are `wanted`, in order of name.
    pub(super) fn all(state: &State, viewer: &Viewer, wanted: impl Fn(&Cluster) -> bool) -> Vec<Self> {
        let clusters = state.clusters.iter().filter(|(_, cluster)| wanted(cluster) && viewer.may_see(cluster));
        clusters.map(|(name, cluster)| Self::of(name, cluster, viewer)).collect()
    }
}

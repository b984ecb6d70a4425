//! The cached form of a Node.

use std::{collections::BTreeSet, net::Ipv4Addr};

use arpscope_api::{Handle, Labels};
use arpscope_fleet::unreachable_since;
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Node, apimachinery::pkg::apis::meta::v1::OwnerReference};

#[derive(Debug, PartialEq)]
pub(crate) struct NodeInfo {
    pub(crate) as_owner: OwnerReference,
    pub(crate) labels: Labels,
    /// When the Node became unreachable, if it is unreachable.
    pub(crate) unreachable_since: Option<Timestamp>,
    pub(crate) deleting: bool,
    pub(crate) addresses: Vec<Ipv4Addr>,
    /// The keys of the NoSchedule taints that an operator has put on the Node. Kubernetes's own taints are left out,
    /// because they mean that the Node can't run pods.
    pub(crate) taints: BTreeSet<String>,
}

impl NodeInfo {
    pub(crate) fn new(node: Node) -> Self {
        let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let taints =
            taints.filter(|taint| taint.effect == "NoSchedule" && !taint.key.starts_with("node.kubernetes.io/"));
        Self {
            addresses: addresses.filter_map(|entry| entry.address.parse().ok()).take(8).collect(),
            taints: taints.map(|taint| taint.key.clone()).take(16).collect(),
            as_owner: Handle::of(&node).as_owner(true),
            unreachable_since: unreachable_since(&node),
            deleting: node.metadata.deletion_timestamp.is_some(),
            labels: node.metadata.labels.unwrap_or_default(),
        }
    }

    pub(super) fn has_labels(&self, labels: &Labels) -> bool {
        labels.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }
}

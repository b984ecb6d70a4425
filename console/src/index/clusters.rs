//! The other clusters that are enrolled at this console, and their tokens.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arpscope_api::{ClusterName, EdgeCluster, EdgeClusterStatus};

use super::Cluster;
use crate::intake::{Limits, Refusal};

/// How much is known of which clusters are enrolled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Roll {
    #[default]
    Unread,
    Read,
    /// The cluster has no CRD for EdgeClusters, or the console may not list them. It then works as if there were none.
    Unavailable,
}

#[derive(Default)]
pub(crate) struct Clusters {
    all: BTreeMap<ClusterName, Cluster>,
    /// The clusters that list each token's hash. There should be one.
    by_token: HashMap<String, BTreeSet<ClusterName>>,
    /// The clusters whose rows have yet to be read from the store.
    unloaded: BTreeSet<ClusterName>,
    /// The clusters whose statuses may differ from what they should be.
    unwritten: BTreeSet<ClusterName>,
    pub(super) roll: Roll,
}

impl Clusters {
    pub(crate) fn get(&self, name: &str) -> Option<&Cluster> {
        self.all.get(name)
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut Cluster> {
        self.all.get_mut(name)
    }

    /// The cluster that a Site or a node belongs to. None for one of the hub's own.
    pub(crate) fn of(&self, qualified: &str) -> Option<(&ClusterName, &Cluster)> {
        self.all.get_key_value(ClusterName::of(qualified)?)
    }

    /// Every cluster, in order of name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Cluster)> {
        self.all.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&ClusterName, &mut Cluster)> {
        self.all.iter_mut()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The cluster that a token with this hash speaks for.
    pub(crate) fn with_token(&self, hash: &str) -> Result<(&ClusterName, &Cluster), Refusal> {
        let mut names = self.by_token.get(hash).into_iter().flatten();
        match (names.next().and_then(|name| self.all.get_key_value(name)), names.next(), self.roll) {
            (_, _, Roll::Unread) => Err(Refusal::Unavailable("it is still starting")),
            (_, _, Roll::Unavailable) => {
                Err(Refusal::Unavailable("it can't list EdgeClusters: apply its chart's CRDs"))
            }
            (Some(found), None, Roll::Read) => Ok(found),
            (Some(_), Some(_), Roll::Read) => {
                Err(Refusal::Unknown("several EdgeClusters list this token: give each its own"))
            }
            (None, _, Roll::Read) => Err(Refusal::Unknown(
                "no EdgeCluster lists this token: check that the Secret holds it as it was made, or enroll the cluster again",
            )),
        }
    }

    /// The other clusters that list one of this one's tokens.
    pub(super) fn sharing_with(&self, name: &ClusterName) -> Vec<ClusterName> {
        let hashes = self.all.get(name).into_iter().flat_map(|cluster| &cluster.enrolment.spec.token_sha256);
        let listers = hashes.filter_map(|hash| self.by_token.get(&hash.to_ascii_lowercase())).flatten();
        listers.filter(|&other| other != name).cloned().collect()
    }

    fn forget_tokens(&mut self, name: &ClusterName) {
        for hash in self.all.get(name).into_iter().flat_map(|old| &old.enrolment.spec.token_sha256) {
            let hash = hash.to_ascii_lowercase();
            if self.by_token.get_mut(&hash).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.by_token.remove(&hash);
            }
        }
    }

    /// Lists an EdgeCluster's tokens, and adds the cluster if it is new.
    pub(super) fn admit(&mut self, name: &ClusterName, enrolment: &EdgeCluster, limits: Limits) {
        self.forget_tokens(name);
        // The hash of nothing is what a script makes when its token is missing, and would let in anyone.
        let hashes = enrolment.spec.token_sha256.iter().map(|hash| hash.to_ascii_lowercase());
        for hash in hashes.filter(|hash| *hash != EdgeCluster::hash_of("")) {
            self.by_token.entry(hash).or_default().insert(name.clone());
        }
        if !self.all.contains_key(name) {
            self.all.insert(name.clone(), Cluster::new(enrolment.clone(), limits));
            self.unloaded.insert(name.clone());
        }
    }

    pub(super) fn remove(&mut self, name: &ClusterName) {
        self.forget_tokens(name);
        self.all.remove(name);
        self.unloaded.remove(name);
        self.unwritten.remove(name);
    }

    pub(crate) fn unloaded(&self) -> impl Iterator<Item = &ClusterName> {
        self.unloaded.iter()
    }

    /// Whether the index has what every cluster last said.
    pub(crate) fn are_loaded(&self) -> bool {
        self.unloaded.is_empty()
    }

    /// Notes that something about a cluster has changed.
    pub(super) fn on_changed(&mut self, name: &ClusterName) {
        let Some(cluster) = self.all.get(name) else { return };
        cluster.changes.send_replace(());
        if cluster.is_loaded {
            self.unloaded.remove(name);
        }
        self.mark_unwritten(name);
    }

    pub(crate) fn mark_unwritten(&mut self, name: &ClusterName) {
        self.unwritten.insert(name.clone());
    }

    pub(crate) fn take_unwritten(&mut self) -> BTreeSet<ClusterName> {
        std::mem::take(&mut self.unwritten)
    }

    /// Keeps the status from being written again before the watch has shown it.
    pub(crate) fn on_status_written(&mut self, name: &ClusterName, status: EdgeClusterStatus) {
        if let Some(cluster) = self.all.get_mut(name) {
            cluster.enrolment.status = Some(status);
        }
    }
}

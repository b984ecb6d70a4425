//! Telling apart the Sites and nodes of different clusters, which are often clones of each other.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

/// The name of an EdgeCluster.
///
/// At a hub, another cluster's Site or node is called `NAME@CLUSTER`. No name in Kubernetes has an `@`, so the hub's own
/// objects keep their bare names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterName(Arc<str>);

impl ClusterName {
    /// The cluster of this name.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// What the hub calls one of this cluster's objects.
    pub fn qualify(&self, name: &str) -> String {
        format!("{name}@{self}")
    }

    /// The cluster in a name that the hub uses. None for one of the hub's own objects.
    pub fn of(qualified: &str) -> Option<&str> {
        Some(qualified.split_once('@')?.1)
    }

    /// What an object's own cluster calls it.
    pub fn strip(qualified: &str) -> &str {
        qualified.split_once('@').map_or(qualified, |(name, _)| name)
    }
}

impl Deref for ClusterName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ClusterName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

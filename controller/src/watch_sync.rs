//! Tracks which watches are in sync, and so which keys may be reconciled.
//!
//! Namespaces other than the controller's own belong to tenants. Once everything else is in sync, a failing watch in a
//! tenant's namespace blocks only the objects in that namespace.

use std::collections::HashSet;

use crate::{key::Key, sources::Source};

#[derive(Debug)]
pub(crate) struct WatchSync {
    own_namespace: String,
    /// The watches that block all reconciles until they are in sync.
    awaited: HashSet<Source>,
    /// The failing watches that block only their own namespace.
    failing: HashSet<Source>,
    /// The keys that wait for a failing watch.
    deferred: HashSet<Key>,
}

impl WatchSync {
    pub(crate) fn new(sources: impl IntoIterator<Item = Source>, own_namespace: String) -> Self {
        Self {
            own_namespace,
            awaited: sources.into_iter().collect(),
            failing: HashSet::new(),
            deferred: HashSet::new(),
        }
    }

    pub(crate) fn are_synced(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Records that a watch is in sync, and returns the keys to queue again.
    pub(crate) fn sync(&mut self, source: &Source) -> HashSet<Key> {
        if self.awaited.remove(source) && self.are_synced() {
            tracing::info!("caches are in sync");
        }
        if self.failing.remove(source) { std::mem::take(&mut self.deferred) } else { HashSet::new() }
    }

    /// Records that a watch failed. A `forbidden` list in a tenant's namespace is not waited for, because deleting a
    /// namespace also deletes the controller's Role in it.
    pub(crate) fn fail(&mut self, source: Source, forbidden: bool) {
        let is_a_tenants = !source.namespace.is_empty() && source.namespace != self.own_namespace;
        if is_a_tenants && (forbidden || !self.awaited.contains(&source)) {
            self.awaited.remove(&source);
            self.failing.insert(source);
        } else {
            self.awaited.insert(source);
        }
    }

    /// Defers a key if its namespace is not in sync. Returns whether the key was deferred.
    pub(crate) fn defer_if_unsynced(&mut self, key: &Key) -> bool {
        let (Key::Device(object) | Key::Arpscan(object)) = key else { return false };
        let is_failing = self.failing.iter().any(|source| source.namespace == object.namespace);
        if is_failing {
            self.deferred.insert(key.clone());
        }
        is_failing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::key;

    fn source(namespace: &str) -> Source {
        Source { kind: "Service".to_owned(), namespace: namespace.to_owned() }
    }

    #[test]
    fn trouble_in_a_tenants_namespace_holds_back_only_what_lives_there() {
        let mut sync = WatchSync::new(["own", "shop"].map(source), "own".to_owned());
        sync.sync(&source("own"));
        sync.fail(source("shop"), false);
        assert!(!sync.are_synced(), "a first list is waited for");

        let device = Key::Device(key("camera"));
        for forbidden in [true, false] {
            sync.fail(source("shop"), forbidden);
            assert!(
                sync.are_synced()
                    && sync.defer_if_unsynced(&device)
                    && !sync.defer_if_unsynced(&Key::Site("shop".to_owned()))
            );
            assert_eq!(sync.sync(&source("shop")), [device.clone()].into());
            assert!(!sync.defer_if_unsynced(&device));
        }
        sync.fail(source("own"), true);
        assert!(!sync.are_synced());
    }
}

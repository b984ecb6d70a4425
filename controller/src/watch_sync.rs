//! Which watches can be relied on, and so what may be decided.
//!
//! The chart's other namespaces are tenants'. Once the rest is in sync, trouble in one of them holds
//! back only what lives there.

use std::collections::HashSet;

use crate::{key::Key, sources::Source};

#[derive(Debug)]
pub(crate) struct WatchSync {
    own_namespace: String,
    /// Watches that hold back everything.
    awaited: HashSet<Source>,
    /// Watches that hold back their own namespace.
    ailing: HashSet<Source>,
    /// The keys that wait for an ailing watch.
    held: HashSet<Key>,
}

impl WatchSync {
    pub(crate) fn new(sources: impl IntoIterator<Item = Source>, own_namespace: String) -> Self {
        Self { own_namespace, awaited: sources.into_iter().collect(), ailing: HashSet::new(), held: HashSet::new() }
    }

    pub(crate) fn are_synced(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Notes that a watch has listed, and gives the keys to look at again.
    pub(crate) fn sync(&mut self, source: &Source) -> HashSet<Key> {
        if self.awaited.remove(source) && self.are_synced() {
            tracing::info!("caches are in sync");
        }
        if self.ailing.remove(source) { std::mem::take(&mut self.held) } else { HashSet::new() }
    }

    /// A namespace that was deleted has taken its Role along, so a `forbidden` list is not waited for.
    pub(crate) fn fail(&mut self, source: Source, forbidden: bool) {
        let is_a_tenants = !source.namespace.is_empty() && source.namespace != self.own_namespace;
        if is_a_tenants && (forbidden || !self.awaited.contains(&source)) {
            self.awaited.remove(&source);
            self.ailing.insert(source);
        } else {
            self.awaited.insert(source);
        }
    }

    /// Keeps a key for later if its namespace is not in sync, and says whether it did.
    pub(crate) fn holds(&mut self, key: &Key) -> bool {
        let (Key::Device(object) | Key::Arpscan(object)) = key else { return false };
        let is_ailing = self.ailing.iter().any(|source| source.namespace == object.namespace);
        if is_ailing {
            self.held.insert(key.clone());
        }
        is_ailing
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
            assert!(sync.are_synced() && sync.holds(&device) && !sync.holds(&Key::Site("shop".to_owned())));
            assert_eq!(sync.sync(&source("shop")), [device.clone()].into());
            assert!(!sync.holds(&device));
        }
        sync.fail(source("own"), true);
        assert!(!sync.are_synced());
    }
}

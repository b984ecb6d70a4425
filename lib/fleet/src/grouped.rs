//! A map whose values can also be found by the group that each is in.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
};

use arpscope_api::ObjectKey;

/// Objects by their keys, each in at most one group.
#[derive(Debug)]
pub struct Grouped<G, T> {
    items: HashMap<ObjectKey, (Option<G>, T)>,
    groups: HashMap<G, BTreeSet<ObjectKey>>,
}

impl<G, T> Default for Grouped<G, T> {
    fn default() -> Self {
        Self { items: HashMap::new(), groups: HashMap::new() }
    }
}

impl<G: Clone + Eq + Hash, T> Grouped<G, T> {
    /// The item with this key.
    pub fn get(&self, key: &ObjectKey) -> Option<&T> {
        self.items.get(key).map(|(_, item)| item)
    }

    /// The groups that have members, in no order.
    pub fn groups(&self) -> impl Iterator<Item = &G> {
        self.groups.keys()
    }

    /// Every item, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &T)> {
        self.items.iter().map(|(key, (_, item))| (key, item))
    }

    /// A group's members, in the order of their keys.
    pub fn group<'a, Q>(&'a self, group: &Q) -> impl Iterator<Item = (&'a ObjectKey, &'a T)> + use<'a, G, T, Q>
    where
        G: std::borrow::Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.groups.get(group).into_iter().flatten().filter_map(|key| Some((key, self.get(key)?)))
    }

    /// Stores or removes an item, and gives the groups that it was or is in.
    pub fn set(&mut self, key: ObjectKey, item: Option<(Option<G>, T)>) -> Vec<G> {
        let left = self.remove(&key).and_then(|(group, _)| group);
        let joined = item.as_ref().and_then(|(group, _)| group.clone());
        if let Some(group) = &joined {
            self.groups.entry(group.clone()).or_default().insert(key.clone());
        }
        if let Some(item) = item {
            self.items.insert(key, item);
        }
        let mut groups: Vec<G> = left.into_iter().chain(joined).collect();
        groups.dedup();
        groups
    }

    pub(crate) fn take(&mut self, key: &ObjectKey) -> Option<T> {
        self.remove(key).map(|(_, item)| item)
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<(Option<G>, T)> {
        let (group, item) = self.items.remove(key)?;
        if let Some(group) = &group
            && self.groups.get_mut(group).is_some_and(|members| members.remove(key) && members.is_empty())
        {
            self.groups.remove(group);
        }
        Some((group, item))
    }
}

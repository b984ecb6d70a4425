//! A map whose values can also be found by the group that each is in.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
};

use arpscope_api::ObjectKey;

#[derive(Debug)]
pub(crate) struct Grouped<G, T> {
    items: HashMap<ObjectKey, (Option<G>, T)>,
    groups: HashMap<G, BTreeSet<ObjectKey>>,
}

impl<G, T> Default for Grouped<G, T> {
    fn default() -> Self {
        Self { items: HashMap::new(), groups: HashMap::new() }
    }
}

impl<G: Clone + Eq + Hash, T> Grouped<G, T> {
    pub(crate) fn get(&self, key: &ObjectKey) -> Option<&T> {
        self.items.get(key).map(|(_, item)| item)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &T)> {
        self.items.iter().map(|(key, (_, item))| (key, item))
    }

    /// A group's members, in the order of their keys.
    pub(crate) fn group<'a, Q>(&'a self, group: &Q) -> impl Iterator<Item = (&'a ObjectKey, &'a T)> + use<'a, G, T, Q>
    where
        G: std::borrow::Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.groups.get(group).into_iter().flatten().filter_map(|key| Some((key, self.get(key)?)))
    }

    /// Stores or removes an item, and gives the groups that it was or is in.
    pub(super) fn set(&mut self, key: ObjectKey, item: Option<(Option<G>, T)>) -> Vec<G> {
        let left = self.items.remove(&key).and_then(|(group, _)| group);
        if let Some(group) = &left
            && self.groups.get_mut(group).is_some_and(|members| members.remove(&key) && members.is_empty())
        {
            self.groups.remove(group);
        }
        let joined = item.as_ref().and_then(|(group, _)| group.clone());
        joined.iter().for_each(|group| _ = self.groups.entry(group.clone()).or_default().insert(key.clone()));
        self.items.extend(item.map(|item| (key, item)));
        let mut groups: Vec<G> = left.into_iter().chain(joined).collect();
        groups.dedup();
        groups
    }
}

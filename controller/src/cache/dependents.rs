//! Tracks which resources want a child object of a given kind and name, whoever owns that object now.

use std::collections::HashMap;

use arpscope_api::Handle;
use arpscope_notation::text::shortened;

use crate::{
    key::Key,
    kind::{ChildKey, Kind},
};

#[derive(Debug, Default)]
struct Wanted {
    /// The resources that want the object. There is seldom more than one.
    parents: Vec<Key>,
    /// The API server's message, if it refused the last write to the object.
    refusal: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Dependents {
    by_parent: HashMap<Key, Vec<ChildKey>>,
    by_child: HashMap<ChildKey, Wanted>,
}

impl Dependents {
    /// Replaces the objects that a parent wants with those of its latest plan.
    pub(crate) fn set(&mut self, parent: &Key, children: Vec<ChildKey>) {
        for child in self.by_parent.remove(parent).into_iter().flatten().filter(|child| !children.contains(child)) {
            let wanted = self.by_child.entry(child.clone()).or_default();
            wanted.parents.retain(|other| other != parent);
            if wanted.parents.is_empty() {
                self.by_child.remove(&child);
            }
        }
        for child in &children {
            let parents = &mut self.by_child.entry(child.clone()).or_default().parents;
            if !parents.contains(parent) {
                parents.push(parent.clone());
            }
        }
        if !children.is_empty() {
            self.by_parent.insert(parent.clone(), children);
        }
    }

    pub(crate) fn note_refusal(&mut self, target: &Handle, cause: &str) {
        let kind = Kind::ALL.into_iter().find(|kind| kind.resource().kind == target.kind);
        if let Some(wanted) = kind.and_then(|kind| self.by_child.get_mut(&(kind, target.key()))) {
            wanted.refusal = Some(shortened(cause, 500).into_owned());
        }
    }

    pub(crate) fn refusal(&self, child: &ChildKey) -> Option<&str> {
        self.by_child.get(child)?.refusal.as_deref()
    }

    /// Records that an object has changed, and returns the resources that want it.
    pub(super) fn note_change(&mut self, child: &ChildKey) -> Vec<Key> {
        let Some(wanted) = self.by_child.get_mut(child) else { return Vec::new() };
        wanted.refusal = None;
        wanted.parents.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::key;

    #[test]
    fn a_change_wakes_whoever_wants_the_name_and_one_that_nobody_wants_leaves_nothing() {
        let mut dependents = Dependents::default();
        let child = (Kind::Deployment, key("s-client"));
        let parents = [Key::Site("s".to_owned()), Key::Arpscan(key("s-client"))];
        for parent in parents.iter().chain(&parents) {
            dependents.set(parent, vec![child.clone()]);
        }
        assert_eq!(dependents.note_change(&child), parents);
        for parent in &parents {
            dependents.set(parent, Vec::new());
        }
        assert!(dependents.by_child.is_empty() && dependents.by_parent.is_empty());
    }
}

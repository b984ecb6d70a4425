//! Which resources want an object of some kind and name, whoever has it now.

use std::collections::HashMap;

use arpscope_api::{Handle, ObjectKey};
use arpscope_notation::text::shortened;

use super::Key;
use crate::children::Kind;

pub(crate) type ChildKey = (Kind, ObjectKey);

#[derive(Debug, Default)]
struct Claim {
    /// Seldom more than one.
    parents: Vec<Key>,
    /// What the API server said to the last write, if it refused it.
    refusal: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    by_parent: HashMap<Key, Vec<ChildKey>>,
    by_child: HashMap<ChildKey, Claim>,
}

impl Claims {
    /// Replaces a parent's claims with those of its latest plan.
    pub(crate) fn set(&mut self, parent: &Key, children: Vec<ChildKey>) {
        for child in self.by_parent.remove(parent).into_iter().flatten().filter(|child| !children.contains(child)) {
            let claim = self.by_child.entry(child.clone()).or_default();
            claim.parents.retain(|other| other != parent);
            if claim.parents.is_empty() {
                self.by_child.remove(&child);
            }
        }
        for child in &children {
            let parents = &mut self.by_child.entry(child.clone()).or_default().parents;
            if !parents.contains(parent) {
                parents.push(parent.clone());
            }
        }
        self.by_parent.extend((!children.is_empty()).then(|| (parent.clone(), children)));
    }

    pub(crate) fn note_refusal(&mut self, target: &Handle, cause: &str) {
        let kind = Kind::ALL.into_iter().find(|kind| kind.resource().kind == target.kind);
        if let Some(claim) = kind.and_then(|kind| self.by_child.get_mut(&(kind, target.key()))) {
            claim.refusal = Some(shortened(cause, 500).into_owned());
        }
    }

    pub(crate) fn refusal(&self, child: &ChildKey) -> Option<&str> {
        self.by_child.get(child)?.refusal.as_deref()
    }

    /// Notes that an object has changed, and gives the resources that this concerns.
    pub(super) fn touch(&mut self, child: &ChildKey) -> Vec<Key> {
        let Some(claim) = self.by_child.get_mut(child) else { return Vec::new() };
        claim.refusal = None;
        claim.parents.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::key;

    #[test]
    fn a_change_wakes_whoever_wants_the_name_and_a_dropped_claim_leaves_nothing() {
        let (mut claims, child) = (Claims::default(), (Kind::Deployment, key("s-client")));
        let parents = [Key::Site("s".to_owned()), Key::Arpscan(key("s-client"))];
        parents.iter().chain(&parents).for_each(|parent| claims.set(parent, vec![child.clone()]));
        assert_eq!(claims.touch(&child), parents);
        parents.iter().for_each(|parent| claims.set(parent, Vec::new()));
        assert!(claims.by_child.is_empty() && claims.by_parent.is_empty());
    }
}

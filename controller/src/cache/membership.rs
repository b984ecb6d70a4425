//! Which Site each node belongs to.

use std::collections::{BTreeSet, HashMap};

use arpscope_api::{Labels, SiteSpec};
use kube::core::{Selector, SelectorExt};

/// A Site's node selector and priority. A selector that is missing or invalid matches no node.
#[derive(Debug, PartialEq)]
pub(super) struct Selection {
    selector: Option<Selector>,
    priority: i32,
}

impl Selection {
    pub(super) fn new(spec: &SiteSpec) -> Self {
        Self {
            selector: spec.node_selector.clone().and_then(|selector| selector.try_into().ok()),
            priority: spec.priority,
        }
    }

    fn matches(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Placement {
    /// Every Site that selects the node.
    matches: Vec<String>,
    /// The matching Sites that have the highest priority. More than one is a tie.
    pub(crate) winners: Vec<String>,
    /// The Site that the node belongs to: the only winner or, in a tie, the Site whose settings the node already has.
    pub(crate) site: Option<String>,
}

impl Placement {
    pub(crate) fn is_tie(&self) -> bool {
        self.winners.len() > 1
    }

    fn sites(&self) -> impl Iterator<Item = &String> {
        self.matches.iter().chain(&self.site)
    }
}

#[derive(Debug, Default)]
pub(super) struct Membership {
    selections: HashMap<String, Selection>,
    placements: HashMap<String, Placement>,
    /// For each Site, the nodes that it selects or that belong to it.
    related_nodes: HashMap<String, BTreeSet<String>>,
}

impl Membership {
    pub(super) fn placement(&self, node: &str) -> Option<&Placement> {
        self.placements.get(node)
    }

    /// The nodes that a Site selects or that belong to it, in order of name.
    pub(super) fn related_nodes<'a>(&'a self, site: &str) -> impl Iterator<Item = (&'a str, &'a Placement)> + use<'a> {
        let nodes = self.related_nodes.get(site).into_iter().flatten();
        nodes.filter_map(|node| Some((node.as_str(), self.placements.get(node)?)))
    }

    /// Stores a Site's selection, and returns the nodes whose Site must be worked out again.
    pub(super) fn set_selection<'a>(
        &mut self,
        site: &str,
        selection: Option<Selection>,
        nodes: impl Iterator<Item = (&'a String, &'a Labels)>,
    ) -> BTreeSet<String> {
        if self.selections.get(site) == selection.as_ref() {
            return BTreeSet::new();
        }
        let mut affected = self.related_nodes.get(site).cloned().unwrap_or_default();
        self.selections.remove(site);
        if let Some(selection) = selection {
            affected.extend(nodes.filter(|(_, labels)| selection.matches(labels)).map(|(name, _)| name.clone()));
            self.selections.insert(site.to_owned(), selection);
        }
        affected
    }

    /// Works out a node's Site, or removes the node if `labels` is None. Returns the Sites that are affected.
    pub(super) fn place(
        &mut self,
        node: &str,
        labels: Option<&Labels>,
        current_site: Option<&String>,
    ) -> BTreeSet<String> {
        let new = labels.map(|labels| {
            let mut matches: Vec<String> = self
                .selections
                .iter()
                .filter(|(_, selection)| selection.matches(labels))
                .map(|(site, _)| site.clone())
                .collect();
            matches.sort_unstable();
            let best = matches.iter().map(|site| self.selections[site].priority).max();
            let winners: Vec<String> =
                matches.iter().filter(|&site| Some(self.selections[site].priority) == best).cloned().collect();
            Placement {
                site: if winners.len() > 1 { current_site } else { winners.first() }.cloned(),
                matches,
                winners,
            }
        });
        if self.placements.get(node) == new.as_ref() {
            return BTreeSet::new();
        }
        let old = self.placements.remove(node).unwrap_or_default();
        for site in old.sites() {
            if self.related_nodes.get_mut(site).is_some_and(|nodes| nodes.remove(node) && nodes.is_empty()) {
                self.related_nodes.remove(site);
            }
        }
        for site in new.iter().flat_map(Placement::sites) {
            self.related_nodes.entry(site.clone()).or_default().insert(node.to_owned());
        }
        let changed = old.sites().chain(new.iter().flat_map(Placement::sites)).cloned().collect();
        if let Some(placement) = new {
            self.placements.insert(node.to_owned(), placement);
        }
        changed
    }
}

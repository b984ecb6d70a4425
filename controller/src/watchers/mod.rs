//! `Site.spec.watchers`: which node watches which addresses.
//!
//! A node is told only which addresses it may leave to its peers. So if anything goes wrong here, a node watches more,
//! never less.

mod blocks;
mod groups;
#[cfg(test)]
mod tests;
mod watcher;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_api::MAX_SHARE_RANGES;
use arpscope_fleet::Lan;
use arpscope_model::State;
use arpscope_notation::{AddressSet, Mac};

pub(crate) use self::watcher::Watcher;

/// The most ranges that a node leaves to its peers on one segment. The rest of `MAX_SHARE_RANGES` is for the node's own
/// addresses and its gateways.
const MAX_LEFT_RANGES: usize = MAX_SHARE_RANGES - 128;
/// How many of one node's addresses all the other nodes watch. A load balancer can put thousands of addresses on a
/// node.
const ADDRESSES_PER_NODE: usize = 2;
/// The most addresses of multihomed hosts that every node watches.
const MAX_MULTIHOMED: usize = 64;

/// The addresses that each watcher may leave to its peers, by node and then by segment.
#[derive(Debug, Default)]
pub(crate) struct Division(BTreeMap<String, BTreeMap<String, AddressSet>>);

impl Division {
    /// Assigns each address to `count` of the watchers. All of the watchers watch `common`.
    pub(crate) fn new(watchers: &[Watcher<'_>], count: usize, common: &AddressSet, lan: &Lan) -> Self {
        let mut division = Self::default();
        let common = common.union(&multihomed(lan));
        for group in groups::group_peers(watchers) {
            let left = if group.len() > count {
                divide(&group, count, &common.union(&node_addresses(lan, &group[0].segment.whole)))
            } else {
                vec![AddressSet::default(); group.len()]
            };
            for (member, left) in group.iter().zip(left) {
                division
                    .0
                    .entry(member.inventory.name.clone())
                    .or_default()
                    .insert(member.segment.key.to_string(), left);
            }
        }
        division
    }

    /// The addresses that a node may leave to its peers on a segment. None if the segment was not among the watchers.
    pub(crate) fn left_by(&self, node: &str, segment: &str) -> Option<&AddressSet> {
        self.0.get(node)?.get(segment)
    }
}

/// The addresses that each member of a group may leave to the others.
fn divide(members: &[&Watcher<'_>], count: usize, common: &AddressSet) -> Vec<AddressSet> {
    let whole = &members[0].segment.whole;
    let names: Vec<&str> = members.iter().map(|member| member.inventory.name.as_str()).collect();
    let owned = blocks::deal(whole, &names, count);

    // An address that any member excludes is not divided, because it could be assigned to that member alone.
    let shareable = members.iter().fold(whole.without(common), |rest, member| rest.without(&member.excluded));
    let mut taken_over = AddressSet::default();
    for (member, owned) in members.iter().zip(&owned).filter(|(member, _)| member.has_acknowledged && !member.is_lossy)
    {
        taken_over = taken_over.union(&member.covered().intersection(owned));
    }
    let left = members.iter().zip(&owned).map(|(member, owned)| {
        // A node keeps watching a block until a new owner has swept it, so that a new node's arrival leaves no gap.
        let left = shareable.without(owned).without(&member.covered().without(&taken_over));
        // Every new spec costs the agent a status write. Until the agent has acknowledged the last spec, it is told
        // only about addresses that it must take on.
        let left = if member.has_acknowledged { left } else { left.intersection(&member.left) };
        AddressSet::all(left.targets().take(MAX_LEFT_RANGES))
    });
    left.collect()
}

/// The current or last addresses of the Site's nodes. All nodes watch them, because a new or returning node can join a
/// group only if all its members hear it.
fn node_addresses(lan: &Lan, within: &AddressSet) -> AddressSet {
    let mut addresses = Vec::new();
    for mac in lan.inventories().filter(|inventory| inventory.is_node()).flat_map(|inventory| inventory.macs()) {
        let mut bindings: Vec<_> = lan.of(mac).filter(|binding| within.contains(binding.ip)).collect();
        bindings.sort_by_key(|binding| binding.state == State::Offline);
        addresses.extend(bindings.into_iter().take(ADDRESSES_PER_NODE).map(|binding| binding.ip));
    }
    addresses.into_iter().collect()
}

/// The addresses of multihomed hosts, which answer for each of their addresses from several MACs. A node that watched
/// only one of those addresses would report a conflict.
fn multihomed(lan: &Lan) -> AddressSet {
    let mut by_macs: BTreeMap<BTreeSet<Mac>, Vec<Ipv4Addr>> = BTreeMap::new();
    for (bindings, _) in lan.addresses().filter(|(bindings, _)| bindings.len() > 1) {
        let macs: BTreeSet<Mac> =
            bindings.iter().filter(|binding| binding.state.is_present()).map(|binding| binding.mac).collect();
        if macs.len() > 1 {
            by_macs.entry(macs).or_default().push(bindings[0].ip);
        }
    }
    by_macs.into_values().filter(|addresses| addresses.len() > 1).flatten().take(MAX_MULTIHOMED).collect()
}

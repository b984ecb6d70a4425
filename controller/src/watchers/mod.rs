//! `Site.spec.watchers`: which node watches which addresses.
//!
//! A node is told only what it may leave to its peers, so whatever goes wrong here, it watches more and never less.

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

/// The most ranges that a node leaves on one segment. The rest of the limit is for its own addresses and its gateways.
const MAX_LEFT_RANGES: usize = MAX_SHARE_RANGES - 128;
/// How many of one node's addresses all the others watch. A load balancer can put thousands on it.
const ADDRESSES_A_NODE: usize = 2;
/// The most addresses of multihomed hosts that every node watches.
const MAX_MULTIHOMED: usize = 64;

/// What each watcher may leave to its peers, by node and then by segment.
#[derive(Debug, Default)]
pub(crate) struct Division(BTreeMap<String, BTreeMap<String, AddressSet>>);

impl Division {
    /// Has `count` of the watchers watch each address, and all of them watch `common`.
    pub(crate) fn new(watchers: &[Watcher<'_>], count: usize, common: &AddressSet, lan: &Lan) -> Self {
        let (mut division, common) = (Self::default(), common.union(&multihomed(lan)));
        for group in groups::of_mutual_hearers(watchers) {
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

    /// None for a segment that was not among the watchers.
    pub(crate) fn left_by(&self, node: &str, segment: &str) -> Option<&AddressSet> {
        self.0.get(node)?.get(segment)
    }
}

/// What each member may leave to the others.
fn divide(members: &[&Watcher<'_>], count: usize, common: &AddressSet) -> Vec<AddressSet> {
    let whole = &members[0].segment.whole;
    let names: Vec<&str> = members.iter().map(|member| member.inventory.name.as_str()).collect();
    let owned = blocks::deal(whole, &names, count);

    // What one of them may not ask for could fall to it alone.
    let shareable = members.iter().fold(whole.without(common), |rest, member| rest.without(&member.excluded));
    let mut taken_over = AddressSet::default();
    for (member, owned) in members.iter().zip(&owned).filter(|(member, _)| member.has_acknowledged && !member.is_lossy)
    {
        taken_over = taken_over.union(&member.covered().intersection(owned));
    }
    let left = members.iter().zip(&owned).map(|(member, owned)| {
        // It goes on watching a block until a new owner has swept it, so that a node's arrival opens no gap.
        let left = shareable.without(owned).without(&member.covered().without(&taken_over));
        // Each new spec costs it a write. Until it has answered the last, it is told only of what it must take on.
        let left = if member.has_acknowledged { left } else { left.intersection(&member.left) };
        AddressSet::all(left.targets().take(MAX_LEFT_RANGES))
    });
    left.collect()
}

/// Where the Site's nodes are, or last were. One that is away or new can only join a group whose members all hear it.
fn node_addresses(lan: &Lan, within: &AddressSet) -> AddressSet {
    let mut addresses = Vec::new();
    for mac in lan.inventories().filter(|inventory| inventory.is_node()).flat_map(|inventory| inventory.macs()) {
        let mut entries: Vec<_> = lan.of(mac).filter(|entry| within.contains(entry.ip)).collect();
        entries.sort_by_key(|entry| entry.state == State::Offline);
        addresses.extend(entries.into_iter().take(ADDRESSES_A_NODE).map(|entry| entry.ip));
    }
    addresses.into_iter().collect()
}

/// The addresses of hosts that answer for each from several MACs. A node that saw only one would call it a conflict.
fn multihomed(lan: &Lan) -> AddressSet {
    let mut by_holders: BTreeMap<BTreeSet<Mac>, Vec<Ipv4Addr>> = BTreeMap::new();
    for (holders, _) in lan.addresses().filter(|(holders, _)| holders.len() > 1) {
        let macs: BTreeSet<Mac> =
            holders.iter().filter(|entry| entry.state.is_present()).map(|entry| entry.mac).collect();
        if macs.len() > 1 {
            by_holders.entry(macs).or_default().push(holders[0].ip);
        }
    }
    by_holders.into_values().filter(|addresses| addresses.len() > 1).flatten().take(MAX_MULTIHOMED).collect()
}

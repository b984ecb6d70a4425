//! Decides where a node spends its frames: which addresses it leaves to its peers, and which machines it probes first.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_api::{MAX_LISTED, NodeConfigSpec, ScanSettings, Site, Written, addresses, ranges};
use arpscope_model::LinkState;
use arpscope_notation::{AddressSet, Mac, Target};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    cache::Cache,
    desired,
    watchers::{Division, Watcher},
};

/// The most ranges in one node's `leftToPeers`. If a segment's ranges don't fit, the node watches that whole segment.
const MAX_RANGES: usize = 2048;

/// Fills in `leftToPeers`, `declaredMacs` and `hints` in the spec that a node should have.
pub(crate) fn assign(cache: &Cache, node: &str, current: &NodeConfigSpec, wanted: &mut NodeConfigSpec, now: Timestamp) {
    // If the node has not yet been told its Site, its report may be about another LAN.
    let Some(name) = wanted.site.as_deref().filter(|_| wanted.site == current.site) else { return };
    match cache.fleet.site(name).filter(|_| cache.frozen_site(name).is_none()) {
        Some(site) => {
            wanted.left_to_peers = left_to_peers(cache, site, node, current, now);
            wanted.declared_macs = declared_macs(cache, name, node, current);
            wanted.hints = hints(cache, name, node, current);
        }
        None => {
            wanted.left_to_peers.clone_from(&current.left_to_peers);
            wanted.declared_macs.clone_from(&current.declared_macs);
            wanted.hints.clone_from(&current.hints);
        }
    }
}

fn left_to_peers(
    cache: &Cache,
    site: &Site,
    node: &str,
    current: &NodeConfigSpec,
    now: Timestamp,
) -> BTreeMap<String, Vec<Written<Target>>> {
    let (Some(count), Some(reported)) = (site.spec.watchers, cache.reported(node)) else { return BTreeMap::new() };
    let division = cache.division(&site.name_any(), || divide(cache, site, count.max(1) as usize, now));
    let mut by_segment = BTreeMap::new();
    let mut total = 0;
    for segment in &reported.inventory.segments {
        let left = match division.left_by(node, &segment.key) {
            Some(left) => ranges(left),
            None if segment.link == LinkState::Up && segment.probed.is_empty() => Vec::new(),
            // The segment is not being watched for now. Keep its share, which will most likely be the same when it is
            // back.
            None => current.left_to_peers.get(&*segment.key).cloned().unwrap_or_default(),
        };
        total += left.len();
        if !left.is_empty() && total <= MAX_RANGES {
            by_segment.insert(segment.key.to_string(), left);
        }
    }
    by_segment
}

fn divide(cache: &Cache, site: &Site, count: usize, now: Timestamp) -> Division {
    let lan = cache.lan(&site.name_any(), now);
    let mut watchers = Vec::new();
    for inventory in lan.current().filter(|inventory| inventory.is_node()) {
        let Some(config) = cache.node_config(&inventory.name) else { continue };
        for segment in inventory.segments.iter().filter(|segment| segment.is_probing()) {
            let Some(mac) = segment.mac else { continue };
            watchers.push(Watcher {
                inventory,
                segment,
                mac,
                excluded: config.spec.overrides.as_ref().map(ScanSettings::excluded).unwrap_or_default(),
                left: config.spec.left_to_peers.get(&*segment.key).map(|left| addresses(left)).unwrap_or_default(),
                has_acknowledged: desired::has_acknowledged(cache, &inventory.name),
                is_lossy: segment.lossy,
            });
        }
    }
    // A node can't hear its own pods. With one watcher per address it might be their only watcher, so all nodes watch
    // them.
    let pods = site.status.iter().flat_map(|status| &status.workloads).map(|pod| pod.ip);
    let pods = if count == 1 { pods.collect() } else { AddressSet::default() };
    // All nodes keep the excluded addresses too. Listening costs no frames, and no sweep could hand such an address
    // over.
    let common = desired::exclusions(Some(site), &cache.config).union(&pods);
    Division::new(&watchers, count, &common, &lan)
}

/// The MACs of the Site's Devices. A node gets a new list only once it has acknowledged the last, so that a large import
/// costs it a few writes, and a node that is cut off none.
fn declared_macs(cache: &Cache, site: &str, node: &str, current: &NodeConfigSpec) -> Vec<Written<Mac>> {
    if !desired::has_acknowledged(cache, node) {
        return current.declared_macs.clone();
    }
    let devices = cache.fleet.devices().group(site);
    let macs: BTreeSet<Mac> = devices.flat_map(|(_, device)| device.spec.macs()).collect();
    macs.into_iter().take(MAX_LISTED).map(Written::from).collect()
}

/// What the Switches' ARP tables have at addresses that the node probes and doesn't list. An agent hears most newcomers by
/// itself, so the hints seldom change. Like `declaredMacs`, they wait for the node's acknowledgement.
fn hints(cache: &Cache, site: &str, node: &str, current: &NodeConfigSpec) -> BTreeMap<Ipv4Addr, Mac> {
    let wiring = cache.fleet.wiring(site);
    let Some(reported) = cache.reported(node).filter(|_| !wiring.is_empty()) else { return BTreeMap::new() };
    if !desired::has_acknowledged(cache, node) {
        return current.hints.clone();
    }
    let listed: BTreeSet<Ipv4Addr> = reported.inventory.bindings().map(|(ip, _)| ip).collect();
    let is_probed = |ip: Ipv4Addr| reported.inventory.segments.iter().any(|segment| segment.probed.contains(ip));
    wiring.arp_entries().filter(|&(ip, _)| is_probed(ip) && !listed.contains(&ip)).take(MAX_LISTED).collect()
}

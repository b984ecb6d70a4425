//! Reconciles a Site's status: its nodes, its merged inventory, its rollout and its modules.

mod conditions;
mod faults;
mod shares;
#[cfg(test)]
mod tests;
mod workloads;

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_api::{
    AddressConflict, Conditions, Erasure, Handle, LivenessState, NodeCounts, Notice, Site, SiteStatus, Write,
};
use arpscope_fleet::{Counts, Lan};
use jiff::Timestamp;
use serde_json::json;

use super::{deletion, inventory, rollout};
use crate::{
    cache::Cache,
    desired, erasures,
    modules::{self, Context},
    plan::ReconcilePlan,
    reconcile::handover,
};

const MAX_CONFLICTS: usize = 20;
const MAX_NODE_ADDRESSES: usize = 256;

pub(super) fn reconcile(cache: &Cache, name: &str, now: Timestamp, plan: &mut ReconcilePlan) {
    let Some(site) = cache.fleet.site(name) else { return };
    if !deletion::follow_policy(cache, site, plan) {
        return;
    }
    let before = site.status.clone().unwrap_or_default();
    let lan = inventory::lan(cache, name, now, plan);
    let deal = shares::deal(cache, site, now, plan);

    let (erasures, erased) = erasures::progress(cache, site, now, plan);
    let mut status = SiteStatus {
        erasures,
        observed_generation: site.metadata.generation,
        nodes: Some(count_nodes(cache, name, site)),
        node_addresses: unreported_addresses(cache, name),
        conflicts: conflicts(site, &lan, &before.conflicts),
        rollout: rollout::of_site(cache, site, now, plan),
        rate_shares: deal.shares,
        workloads: workloads::check_pods(cache, name, &lan, now, plan),
        namespaces: cache.config.namespaces.clone(),
        switch_namespace: cache.fleet.switches().group(name).next().map(|(key, _)| key.namespace.clone()),
        ..SiteStatus::default()
    };
    let view = cache.fleet.site_view(name, Some(&status), now);
    let evidence = view.evidence();
    status.summary = Some(Counts::of(&Vec::from_iter(view.rows())).summary());
    status.faults = faults::list(&view, &evidence, &before.faults);
    workloads::truncate(&mut status);
    status.modules = modules::run(modules::FOR_SITE, &Context { cache, parent: site }, &mut status, plan).statuses;
    let conditions = Conditions::after(&before.conditions, now);
    status.conditions = conditions::evaluate(cache, name, site, &status, &deal.blocked_by, conditions);

    let handle = Handle::of(site);
    let mut notices = conditions::notices(&before, &status, now);
    notices.extend(faults::notices(&view, &evidence, &before.faults, now));
    if let Some(damage) = cache.unreadable.get("Site", &handle.key()) {
        notices.push(Notice::new(
            "Unreadable",
            format!("{}; it has been worked out again", damage.describe()),
            true,
            now,
        ));
    }
    let mut events: Vec<_> = notices.into_iter().map(|notice| (handle.clone(), notice)).collect();
    events.extend(workloads::notices(cache, &before.workloads, &status.workloads, now));
    let stored = cache.unreadable.stored_status("Site", &handle.key(), &site.status);
    // The status is the only record of the rollout and the shares, so it is never written from a stale copy.
    plan.write_with_events(Write::patch_status_json(&handle, &stored, &json!(status)).map(Write::if_unchanged), events);
    plan.write(Erasure::remove(site, &erased));
}

/// Reports that a Site can't be decoded in full, and changes nothing else.
pub(super) fn report_frozen(cache: &Cache, name: &str, now: Timestamp, plan: &mut ReconcilePlan) {
    let (Some(site), Some(damage)) = (cache.fleet.site(name), cache.frozen_site(name)) else { return };
    let before = site.status.as_ref().map(|status| status.conditions.as_slice()).unwrap_or_default();
    let message = format!(
        "{}. Its nodes keep their settings: run the release that wrote it, or correct the field",
        damage.describe()
    );
    let mut conditions = Conditions::after(before, now);
    conditions.set("Ready", false, "Unreadable", &message);

    let handle = Handle::of(site);
    let after = conditions.finish_keeping_others();
    let write = Write::patch_status(&handle, &json!({"conditions": before}), &json!({"conditions": after}));
    plan.write_with_events(write, [(handle, Notice::new("Unreadable", message, true, now))]);
}

/// The Site's address conflicts. A conflict stays listed while its address is handed over to another node.
fn conflicts(site: &Site, lan: &Lan, before: &[AddressConflict]) -> Vec<AddressConflict> {
    let kept = before.iter().filter(|conflict| handover::may_still_be_contested(site, lan, conflict.ip)).cloned();
    let by_address: BTreeMap<_, _> =
        kept.chain(lan.conflicts().take(MAX_CONFLICTS)).map(|conflict| (conflict.ip, conflict)).collect();
    by_address.into_values().take(MAX_CONFLICTS).collect()
}

fn unreported_addresses(cache: &Cache, name: &str) -> BTreeMap<Ipv4Addr, String> {
    let unreported = cache.members(name).filter(|node| cache.reported(node).is_none());
    // Skip unreachable nodes. If a node is switched off, its DHCP lease may have gone to another machine.
    let running = unreported.filter(|node| cache.liveness(node) != LivenessState::Unreachable);
    let addresses =
        running.filter_map(|node| Some(cache.node(node)?.addresses.iter().map(|&ip| (ip, node.to_owned()))));
    addresses.flatten().take(MAX_NODE_ADDRESSES).collect()
}

fn count_nodes(cache: &Cache, name: &str, site: &Site) -> NodeCounts {
    let mut counts = NodeCounts::default();
    let hash = desired::newest(site, &cache.config).hash;
    for node in cache.members(name) {
        let full_share = site.spec.lan_rate.map(|lan_rate| desired::entitled_share(cache, name, node, lan_rate));
        let is_updated = desired::has_acknowledged(cache, node)
            && cache.reported(node).is_some_and(|reported| reported.applied_hash.as_ref() == Some(&hash))
            && cache.node_config(node).is_some_and(|config| config.spec.rate_share == full_share);
        counts.total += 1;
        counts.reporting += u32::from(cache.liveness(node) == LivenessState::Reporting);
        counts.updated += u32::from(is_updated);
    }
    counts
}

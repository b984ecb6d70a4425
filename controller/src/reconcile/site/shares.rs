//! The Site's record of how much of its `lanRate` each node may use.

use std::collections::BTreeMap;

use arpscope_api::{
    LivenessState, OnLan, Site,
    safety::{Deal, Member, deal_shares, equal_share},
};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{cache::Cache, desired, plan::ReconcilePlan};

/// Works out the next record of shares. The record is empty for a Site with no `lanRate`.
pub(super) fn deal(cache: &Cache, site: &Site, now: Timestamp, plan: &mut ReconcilePlan) -> Deal {
    let name = site.name_any();
    let stable = site.status.as_ref().and_then(|status| status.rollout.as_ref()?.stable.lan_rate);
    let Some(mut lan_rate) = stable.into_iter().chain(site.spec.lan_rate).min() else { return Deal::default() };

    let mut members = BTreeMap::new();
    let count = cache.members(&name).count();
    for (index, node) in cache.members(&name).enumerate() {
        // A canary may have a higher lanRate than the other nodes, or no lanRate.
        if let Some(own) = desired::revision_for(cache, site, node).lan_rate {
            lan_rate = lan_rate.max(own);
            members.insert(node, member(cache, &name, node, equal_share(own, count, index)));
        }
    }
    let has_moved_on = |node: &str| {
        let is_free = cache
            .node_config(node)
            .is_some_and(|config| config.spec.site.as_ref() != Some(&name) || config.spec.rate_share.is_none());
        is_free && cache.node(node).is_some() && desired::has_acknowledged(cache, node)
    };
    let before = site.status.as_ref().map(|status| status.rate_shares.clone()).unwrap_or_default();
    let deal = deal_shares(lan_rate, &before, &members, has_moved_on, now);
    if let Some(at) = deal.changes_at {
        plan.requeue_at(at);
    }
    deal
}

fn member(cache: &Cache, site: &str, node: &str, entitled: u32) -> Member {
    let spec = cache.node_config(node).map(|config| &config.spec);
    let asked_for = spec.and_then(|spec| cache.config.baseline().effective(&spec.layers(), None).ok());
    // An agent that can't read its spec acknowledges the generation, and keeps its old share.
    let has_refused = cache
        .reported(node)
        .and_then(|reported| reported.not_ready())
        .is_some_and(|fault| fault.reason == "InvalidSettings");
    let is_current = spec.is_some_and(|spec| spec.site.as_deref() == Some(site))
        && desired::has_acknowledged(cache, node)
        && !has_refused;
    let unreachable = cache.liveness(node) == LivenessState::Unreachable;
    let on_lan = cache.fleet.node(node).and_then(|observer| observer.liveness()?.on_lan);

    // An agent that has not read the latest spec runs on an earlier one, which its report may show.
    let demand = desired::reported_rate(cache, node).map(|reported| match &asked_for {
        Some(asked_for) => reported.max(asked_for.node_rate()),
        None => u32::MAX,
    });
    Member {
        entitled,
        unrecorded: desired::unrecorded_share(cache, site, node),
        demand,
        acknowledged: spec.and_then(|spec| spec.rate_share).filter(|_| is_current),
        unreachable,
        off_lan: unreachable && on_lan == Some(OnLan::False),
    }
}

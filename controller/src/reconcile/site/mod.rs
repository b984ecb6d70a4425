//! A Site's status: its nodes, its merged inventory, its rollout and its modules.

mod canary;
pub(crate) mod rollout;
#[cfg(test)]
mod tests;
mod workloads;

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_api::{
    Conditions, Handle, LivenessState, NodeCounts, Notice, RolloutPhase, Site, SiteStatus, SiteSummary, Write, Written,
    condition, digest,
    lan::{Known, Lan},
};
use arpscope_model::State;
use arpscope_notation::{AddressSet, Target};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{node::share, some_of};
use crate::{
    config::Config,
    modules::{self, Context},
    plan::Plan,
    world::{ConfigInfo, World},
};

const MAX_CONFLICTS: usize = 20;
const MAX_WORKLOADS: usize = 256;
const MAX_NODE_ADDRESSES: usize = 256;

pub(super) fn reconcile(world: &World, name: &str, now: Timestamp, plan: &mut Plan) {
    let Some(site) = world.site(name).filter(|site| site.metadata.deletion_timestamp.is_none()) else { return };
    let (before, lan) = (site.status.clone().unwrap_or_default(), super::lan(world, name, now, plan));
    let mut status = SiteStatus {
        observed_generation: site.metadata.generation,
        nodes: Some(count_nodes(world, name, site)),
        node_addresses: unreported_addresses(world, name),
        conflicts: lan.conflicts().take(MAX_CONFLICTS).collect(),
        rollout: rollout::advance(world, site, now, plan),
        workloads: workloads::judge(world, name, &lan, now, plan),
        namespaces: world.config.namespaces.clone(),
        ..SiteStatus::default()
    };
    status.summary = Some(summary(world, name, &lan, &status));
    status.workloads.truncate(MAX_WORKLOADS);
    status.modules = modules::run(modules::FOR_SITE, &Context { world, parent: site }, &mut status, plan);
    status.conditions = conditions(world, name, site, &status, Conditions::after(&before.conditions, now));

    let handle = Handle::of(site);
    let mut events: Vec<_> = notices(&before, &status, now).map(|notice| (handle.clone(), notice)).collect();
    events.extend(workloads::notices(world, &before.workloads, &status.workloads, now));
    // The status holds the rollout's memory, so it is never written from a stale copy.
    plan.write_and_tell(Write::patch_status(&handle, &site.status, &status).map(Write::if_unchanged), events);
}

/// Everything that the chart or the Site excludes, at any stage of a rollout.
pub(crate) fn exclusions(site: Option<&Site>, config: &Config) -> Vec<Written<Target>> {
    let stable = site.and_then(|site| site.status.as_ref()?.rollout.as_ref()).map(|rollout| &rollout.stable.scan);
    let layers = [Some(&config.scan), site.map(|site| &site.spec.scan), stable];
    let targets = layers.into_iter().flatten().flat_map(|scan| &scan.exclude).filter_map(|target| target.parse().ok());
    AddressSet::all(targets).targets().map(Written::from).collect()
}

fn summary(world: &World, name: &str, lan: &Lan, status: &SiteStatus) -> SiteSummary {
    let declared = world.devices.group(name).filter_map(|(key, device)| Some((key, device.spec.mac.parse().ok()?)));
    let states = world.devices.group(name).filter_map(|(_, device)| Some(device.status.as_ref()?.state));
    let missing = states.filter(|&state| state == State::Offline).count() as u32;
    SiteSummary { missing, ..lan.summary(&Known::new(lan, status, declared)) }
}

fn unreported_addresses(world: &World, name: &str) -> BTreeMap<Ipv4Addr, String> {
    let unreported = world.members(name).filter(|node| world.node_config(node).is_none_or(|it| it.reported.is_none()));
    // The lease of one that is switched off may have gone to a stranger.
    let running = unreported.filter(|node| world.liveness(node) != LivenessState::Unreachable);
    let addresses =
        running.filter_map(|node| Some(world.node(node)?.addresses.iter().map(|&ip| (ip, node.to_owned()))));
    addresses.flatten().take(MAX_NODE_ADDRESSES).collect()
}

fn count_nodes(world: &World, name: &str, site: &Site) -> NodeCounts {
    let (mut counts, hash) = (NodeCounts::default(), digest(&site.spec.scan));
    for node in world.members(name) {
        let wanted_share = site.spec.lan_rate.map(|lan_rate| share(world, name, node, lan_rate));
        let is_updated = world.node_config(node).is_some_and(|ConfigInfo { object, reported }| {
            reported.as_ref().is_some_and(|it| {
                it.applied_hash.as_ref() == Some(&hash)
                    && it.observed_generation == object.metadata.generation
                    && object.spec.rate_share == wanted_share
            })
        });
        counts.total += 1;
        counts.reporting += u32::from(world.liveness(node) == LivenessState::Reporting);
        counts.updated += u32::from(is_updated);
    }
    counts
}

fn conditions(
    world: &World,
    name: &str,
    site: &Site,
    status: &SiteStatus,
    mut conditions: Conditions<'_>,
) -> Vec<Condition> {
    let nodes = status.nodes.unwrap_or_default();
    let invalid = rollout::check(site, &world.config).err();
    let all_gone =
        nodes.total > 0 && world.members(name).all(|node| world.liveness(node) == LivenessState::Unreachable);
    let unreachable = all_gone
        .then(|| ("SiteUnreachable", "all its nodes are unreachable: look at the site's uplink and power".to_owned()));
    let halted = status
        .rollout
        .as_ref()
        .filter(|it| it.phase == RolloutPhase::Halted)
        .map(|it| ("RolloutHalted", it.message.clone()));
    let silent = some_of(
        world.members(name).filter(|node| world.liveness(node) != LivenessState::Reporting && !world.is_left_out(node)),
    );
    let trouble = [
        invalid.map(|message| ("InvalidSettings", message)),
        (nodes.total == 0)
            .then(|| ("NoNodes", "no node belongs to it: check its nodeSelector and priority".to_owned())),
        unreachable.clone(),
        halted.clone(),
        silent.map(|nodes| ("NodesNotReporting", format!("no current report from {nodes}"))),
    ];
    conditions.ready(trouble.into_iter().flatten().next(), "AllReporting");
    conditions.warn("SiteUnreachable", unreachable);
    let contested = some_of(status.conflicts.iter().map(|conflict| conflict.ip));
    conditions
        .warn("AddressConflict", contested.map(|ips| ("DuplicateAddress", format!("several machines claim {ips}"))));
    conditions.warn("RolloutHalted", halted);
    let ties = world.concerned(name).filter(|(_, it)| it.is_tie() && it.winners.iter().any(|winner| winner == name));
    let ties = some_of(ties.map(|(node, it)| format!("{node} ({})", it.winners.join(", "))));
    let remedy = "each keeps the settings that it has until a priority or a selector changes";
    conditions.warn(
        "MembershipTie",
        ties.map(|nodes| ("EqualPriority", format!("Sites of equal priority select {nodes}: {remedy}"))),
    );
    conditions.finish()
}

fn notices<'a>(before: &'a SiteStatus, after: &'a SiteStatus, now: Timestamp) -> impl Iterator<Item = Notice> + 'a {
    let began =
        ["SiteUnreachable", "AddressConflict", "RolloutHalted", "MembershipTie"].into_iter().filter_map(move |kind| {
            let new = condition(&after.conditions, kind, true)
                .filter(|_| condition(&before.conditions, kind, true).is_none())?;
            Some(Notice::new(kind, new.message.clone(), true, now))
        });
    let rolled = before.rollout.as_ref().zip(after.rollout.as_ref()).and_then(|(old, new)| match &new.candidate {
        Some(candidate) if new.canaries != old.canaries || new.candidate != old.candidate => {
            Some(("RolloutStarted", format!("settings {} go to {} first", candidate.hash, some_of(&new.canaries)?)))
        }
        None if new.stable != old.stable || old.candidate.is_some() => {
            Some(("RolloutComplete", format!("settings {} go to every node", new.stable.hash)))
        }
        _ => None,
    });
    began.chain(rolled.map(|(reason, message)| Notice::new(reason, message, false, now)))
}

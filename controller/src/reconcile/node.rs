//! One CustomNodeConfig for each Node: its labels, its Site's settings and its liveness.

use arpscope_api::{
    CustomNodeConfig, Handle, Liveness, LivenessState, NodeConfigSpec, Notice, OnLan, Write, lan::Finding,
};
use arpscope_model::State;
use jiff::Timestamp;
use serde_json::json;

use super::site::rollout;
use crate::{
    plan::{Plan, Step},
    world::{ConfigInfo, World},
};

pub(super) fn reconcile(world: &World, name: &str, now: Timestamp, plan: &mut Plan) {
    let stored = world.node_config(name);
    let Some(node) = world.node(name) else {
        let writes = stored.map(|orphan| Write::delete(Handle::of(&orphan.object)));
        plan.steps.extend(writes.map(|write| Step { unless_node_exists: Some(name.to_owned()), writes: vec![write] }));
        return;
    };
    let mut wanted =
        stored.map_or_else(|| CustomNodeConfig::new(name, NodeConfigSpec::default()), |it| it.object.clone());
    wanted.spec = wanted_spec(world, name, &wanted.spec);
    wanted.metadata.labels = Some(node.labels.clone()).filter(|labels| !labels.is_empty());
    let owners = wanted.metadata.owner_references.get_or_insert_default();
    if !owners.contains(&node.as_owner) {
        owners.retain(|owner| owner.kind != node.as_owner.kind && owner.controller != Some(true));
        owners.push(node.as_owner.clone());
    }
    match stored {
        None if node.deleting => {}
        // With its settings from the start, so that the agent never runs without its exclusions.
        None => plan.write(Some(Write::create(&wanted))),
        Some(stored) => {
            plan.write(Write::patch(&stored.object, &wanted));
            update_liveness(world, name, stored, now, plan);
        }
    }
}

/// The spec that a node should have, given the one that it has. `override` is never touched.
pub(crate) fn wanted_spec(world: &World, node: &str, current: &NodeConfigSpec) -> NodeConfigSpec {
    let placement = world.placement(node);
    if placement.is_some_and(|placement| placement.is_tie()) {
        return current.clone();
    }
    let unplaced = NodeConfigSpec { overrides: current.overrides.clone(), ..NodeConfigSpec::default() };
    let Some((name, site)) =
        placement.and_then(|it| it.site.as_deref()).and_then(|name| Some((name, world.site(name)?)))
    else {
        return unplaced;
    };
    let revision = rollout::revision_for(site, node, &world.config);
    let rate_share = revision.lan_rate.map(|lan_rate| share(world, name, node, lan_rate));
    NodeConfigSpec {
        site: Some(name.to_owned()),
        scan: Some(revision.scan),
        hash: Some(revision.hash),
        rate_share,
        ..unplaced
    }
}

/// A node's part of a Site's `lanRate`.
pub(super) fn share(world: &World, site: &str, node: &str, lan_rate: u32) -> u32 {
    match lan_rate / world.members(site).count().max(1) as u32 {
        // More nodes than frames: the first few probe, and the rest listen.
        0 => world.members(site).take(lan_rate as usize).any(|member| member == node).into(),
        share => share,
    }
}

fn update_liveness(world: &World, name: &str, stored: &ConfigInfo, now: Timestamp, plan: &mut Plan) {
    let (before, state) = (stored.liveness(), world.liveness(name));
    let on_lan = (state == LivenessState::Unreachable).then(|| peers_evidence(world, name, stored, now, plan));
    let since = before.filter(|before| before.state == state).and_then(|before| before.since).or(Some(now));
    let notice = match on_lan.filter(|_| before.is_none_or(|before| before.on_lan != on_lan)) {
        Some(OnLan::True) => {
            Some(("NodeStillOnLan", "is unreachable but still answers ARP: look at its kubelet and uplink"))
        }
        Some(OnLan::False) => {
            Some(("NodeOffLan", "is unreachable and no longer answers ARP: look at its power and cable"))
        }
        _ => None,
    };
    let handle = Handle::of(&stored.object);
    let write = Write::patch_status(
        &handle,
        &json!({"liveness": before}),
        &json!({"liveness": Liveness { state, since, on_lan, left_out: world.is_left_out(name) }}),
    );
    plan.write_and_tell(
        write,
        notice.map(|(reason, what)| (handle, Notice::new(reason, format!("{name} {what}"), true, now))),
    );
}

/// What an unreachable node's peers hear of the MACs that it last reported as its own.
fn peers_evidence(world: &World, name: &str, stored: &ConfigInfo, now: Timestamp, plan: &mut Plan) -> OnLan {
    let site = world.placement(name).and_then(|placement| placement.site.as_deref());
    let (Some(site), Some(reported), Some(lost_at)) =
        (site, &stored.reported, world.node(name).and_then(|it| it.unreachable_since))
    else {
        return OnLan::Unknown;
    };
    let lan = world.lan(site, now);
    let findings: Vec<Finding<'_>> = reported.observer.macs().map(|mac| lan.find(mac, &[])).collect();
    if findings.iter().any(|finding| matches!(finding, Finding::Present(_))) {
        // A pulled plug stays Online for a while. Only once that has passed does Online mean "heard since".
        let proven_at = lost_at.saturating_add(lan.offline_within()).unwrap_or(lost_at);
        if proven_at <= now {
            return OnLan::True;
        }
        plan.revisit(proven_at);
    } else if findings.iter().any(|it| matches!(it, Finding::Absent(Some(last)) if last.state == State::Offline)) {
        return OnLan::False;
    }
    OnLan::Unknown
}

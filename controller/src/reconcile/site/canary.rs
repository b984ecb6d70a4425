//! Which nodes try a change first, and what they make of it.

use arpscope_api::{LivenessState, Mode, Revision, Site};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    reconcile::node::{share, wanted_spec},
    world::{ConfigInfo, Reported, World},
};

/// None while no node is fit to try it.
pub(super) fn choose(world: &World, site: &Site, stable: &Revision, candidate: &Revision) -> Vec<String> {
    let name = site.name_any();
    let mut nodes: Vec<&str> = world.members(&name).filter(|node| !world.is_left_out(node)).collect();
    let count = match &site.spec.rollout.canary {
        Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(1),
        Some(IntOrString::String(percent)) => {
            (nodes.len() * percent.trim_end_matches('%').parse::<u8>().map_or(0, usize::from)).div_ceil(100)
        }
        None => 1,
    };
    // Where every node masks the change, it can harm none.
    prefer(&mut nodes, |node| !masks(world, &name, node, stable, candidate));
    nodes.retain(|node| {
        world.liveness(node) == LivenessState::Reporting && world.placement(node).is_some_and(|it| !it.is_tie())
    });
    // Where none is Ready, the change may be the remedy.
    prefer(&mut nodes, |node| {
        world.node_config(node).and_then(|config| config.reported.as_ref()).is_some_and(|it| it.trouble.is_none())
    });
    nodes.into_iter().take(count.max(1)).map(String::from).collect()
}

/// Keeps only the nodes that are `good`, unless none is.
fn prefer(nodes: &mut Vec<&str>, good: impl Fn(&str) -> bool) {
    if nodes.iter().any(|node| good(node)) {
        nodes.retain(|node| good(node));
    }
}

/// Whether a node would not really try the change, because it only listens or overrides a part of it.
fn masks(world: &World, site: &str, node: &str, stable: &Revision, candidate: &Revision) -> bool {
    let overrides = world.node_config(node).and_then(|it| it.object.spec.overrides.clone()).unwrap_or_default();
    let (own, old, new) = (json!(overrides), json!(stable.scan), json!(candidate.scan));
    let mut overridden = own.as_object().into_iter().flat_map(|fields| fields.keys());
    overridden.any(|field| field != "exclude" && old[field] != new[field])
        || overrides.mode == Some(Mode::Passive)
        || (overrides.rate.is_some() && stable.lan_rate != candidate.lan_rate)
        || candidate.lan_rate.is_some_and(|lan_rate| share(world, site, node, lan_rate) == 0)
}

/// Why a node can't vouch for its settings.
pub(super) fn fault(world: &World, site: &str, node: &str) -> Option<String> {
    if world.placement(node).is_none_or(|placement| placement.site.as_deref() != Some(site)) {
        return Some("has left the Site".to_owned());
    }
    match world.liveness(node) {
        LivenessState::Unreachable => Some("is unreachable: its switch port may have been shut".to_owned()),
        LivenessState::AgentDown => Some("has no running agent".to_owned()),
        LivenessState::Reporting => Some(format!("is not Ready: {}", current_report(world, node)?.trouble.as_ref()?)),
    }
}

/// A node's report, if it is about the spec that the node should have now.
fn current_report<'a>(world: &'a World, node: &str) -> Option<&'a Reported> {
    let ConfigInfo { object, reported } = world.node_config(node)?;
    let is_wanted = object.spec == wanted_spec(world, node, &object.spec);
    reported.as_ref().filter(|reported| is_wanted && reported.observed_generation == object.metadata.generation)
}

/// Whether a canary has the candidate, has acknowledged it, and has swept with it.
pub(super) fn has_tried(world: &World, node: &str, candidate: &Revision) -> bool {
    current_report(world, node).is_some_and(|it| {
        it.applied_hash.as_ref() == Some(&candidate.hash) && it.swept_generation == it.observed_generation
    })
}

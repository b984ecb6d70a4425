//! Which nodes try a change first, and what they make of it.

use arpscope_api::{LivenessState, Mode, Revision, ScanSettings, Site};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    reconcile::node::{share, wanted_spec},
    world::{ConfigInfo, Reported, World},
};

/// None while no node is fit to try it.
fn choose(world: &World, site: &Site, stable: &Revision, candidate: &Revision) -> Vec<String> {
    let name = site.name_any();
    let mut nodes: Vec<&str> = world.members(&name).filter(|node| !world.is_left_out(node)).collect();
    let count = match &site.spec.rollout.canary {
        Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(1),
        Some(IntOrString::String(percent)) => {
            (nodes.len() * percent.trim_end_matches('%').parse::<u8>().map_or(0, usize::from)).div_ceil(100)
        }
        None => 1,
    };
    let masking = |node: &str| masking(world, &name, node, stable, candidate);
    let least = nodes.iter().map(|node| masking(node)).min();
    nodes.retain(|node| Some(masking(node)) == least);
    nodes.sort_by_key(|node| overrides(world, node).rate.is_some());
    nodes.retain(|node| {
        world.liveness(node) == LivenessState::Reporting && world.placement(node).is_some_and(|it| !it.is_tie())
    });
    // Where none is Ready, the change may be the remedy.
    let is_ready = |node: &&str| {
        world.node_config(node).and_then(|config| config.reported.as_ref()).is_some_and(|it| it.trouble.is_none())
    };
    if nodes.iter().any(is_ready) {
        nodes.retain(is_ready);
    }
    nodes.into_iter().take(count.max(1)).map(String::from).collect()
}

/// The canaries for a new or edited candidate. Those of the last one stay, or each edit of a halted rollout would cost another node
/// its port. More join them only where they are well, but would not try the edit.
pub(super) fn renew(world: &World, site: &Site, kept: &[String], stable: &Revision, edited: &Revision) -> Vec<String> {
    let name = site.name_any();
    let masking = |node: &String| masking(world, &name, node, stable, edited);
    let is_needed =
        |new: &String| kept.iter().all(|old| masking(new) < masking(old) && fault(world, &name, old).is_none());
    kept.iter().cloned().chain(choose(world, site, stable, edited).into_iter().filter(is_needed)).collect()
}

fn overrides(world: &World, node: &str) -> ScanSettings {
    world.node_config(node).and_then(|it| it.object.spec.overrides.clone()).unwrap_or_default()
}

/// How much of a change a node would not really try.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Masking {
    Nothing,
    Part,
    /// The part that can shut a port.
    Rate,
    Everything,
}

fn masking(world: &World, site: &str, node: &str, stable: &Revision, candidate: &Revision) -> Masking {
    let overrides = overrides(world, node);
    let (own, old, new) = (json!(overrides), json!(stable.scan), json!(candidate.scan));
    let changes = |field: &str| field != "exclude" && old[field] != new[field];
    if overrides.mode == Some(Mode::Passive) || candidate.lan_rate.is_some_and(|it| share(world, site, node, it) == 0) {
        Masking::Everything
    } else if overrides.rate.is_some() && (changes("rate") || changes("mode") || stable.lan_rate != candidate.lan_rate)
    {
        Masking::Rate
    } else if own.as_object().is_some_and(|fields| fields.keys().any(|field| changes(field))) {
        Masking::Part
    } else {
        Masking::Nothing
    }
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

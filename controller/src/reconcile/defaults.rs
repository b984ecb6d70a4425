//! Rolls the chart's `agent.scan` out to the nodes that have no Site. The others get it through their Sites' rollouts.

use arpscope_api::{Handle, Notice, Rollout, RolloutPhase, RolloutSpec};
use jiff::Timestamp;
use serde_json::json;

use super::rollout::{self, Request};
use crate::{
    cache::{Cache, default_rollout},
    children::store_in_config_map,
    desired,
    plan::ReconcilePlan,
};

pub(super) fn reconcile(cache: &Cache, now: Timestamp, plan: &mut ReconcilePlan) {
    if cache.config.default_scan.is_none() {
        return;
    }
    let request =
        Request { site: None, policy: &RolloutSpec::default(), revision: desired::newest_defaults(&cache.config) };
    let after = rollout::advance(cache, request, unfinished(cache), now, plan);
    let Some(after) = after.filter(|after| Some(after) != cache.default_rollout.as_ref()) else { return };

    let canaries = after.canaries.iter().filter_map(|node| cache.node_config(node));
    let message = format!("the chart's agent.scan goes to no other node, because {}", after.message);
    let halted = canaries.filter(|_| after.phase == RolloutPhase::Halted);
    let events = halted.map(|config| (Handle::of(config), Notice::new("RolloutHalted", message.clone(), true, now)));
    let key = default_rollout::key(&cache.config);
    plan.write_with_events(Some(store_in_config_map(cache, key, default_rollout::DATA_KEY, &json!(after))), events);
}

/// The stored rollout, less the canaries that have since joined a Site. None if no node is left to roll out to.
fn unfinished(cache: &Cache) -> Option<Rollout> {
    let mut rollout = cache.default_rollout.clone().filter(|_| !cache.cohort(None).is_empty())?;
    if rollout.phase != RolloutPhase::Halted {
        rollout.canaries.retain(|node| cache.site_of(node).is_none());
    }
    Some(rollout)
}

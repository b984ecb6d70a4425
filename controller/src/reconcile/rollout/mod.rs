//! Rolling out settings: canaries first, since a rate that is too high can make a switch shut a port.
//!
//! A Site's rollout is stored in its status, and that of the nodes with no Site in a ConfigMap. There is no other state,
//! so a restarted controller continues exactly where it was.

mod canary;

use std::time::Duration;

use arpscope_api::{Revision, Rollout, RolloutPhase, RolloutSpec, Site};
use jiff::Timestamp;
use kube::ResourceExt;

use self::canary::{Exposures, canary_problem, has_its_share, has_tried, settings_warning};
use crate::{cache::Cache, desired, message::short_list, plan::ReconcilePlan};

/// A change of settings, and the nodes that it is for.
pub(super) struct Request<'a> {
    /// None for the nodes that have no Site.
    pub(super) site: Option<&'a str>,
    pub(super) policy: &'a RolloutSpec,
    pub(super) revision: Revision,
}

/// Whether a change must go to canaries first. A revert need not, nor a change that can only mean fewer frames on every
/// node. Nor need a change to a Site with no nodes, unless its nodes left in the middle of a rollout.
fn needs_canaries(cache: &Cache, site: Option<&str>, rollout: &Rollout, requested: &Revision) -> bool {
    let nodes = cache.cohort(site);
    if *requested == rollout.stable || (rollout.phase == RolloutPhase::Complete && nodes.is_empty()) {
        return false;
    }
    // A candidate stays on trial. The only node that it could harm may have left because it was harmed.
    if rollout.candidate.as_ref() == Some(requested) {
        return true;
    }
    let baseline = cache.config.baseline();
    let overrides = nodes.into_iter().filter_map(|node| desired::overrides(cache, node)).map(Some);
    overrides.chain([None]).any(|overrides| baseline.needs_canary(&rollout.stable, requested, overrides))
}

/// The next state of a Site's rollout.
pub(super) fn of_site(cache: &Cache, site: &Site, now: Timestamp, plan: &mut ReconcilePlan) -> Option<Rollout> {
    let before = desired::rollout(site, &cache.config);
    let Ok(revision) = desired::requested(site, &cache.config) else { return before };
    advance(cache, Request { site: Some(&site.name_any()), policy: &site.spec.rollout, revision }, before, now, plan)
}

/// The next state of a rollout.
pub(super) fn advance(
    cache: &Cache,
    Request { site, policy, revision: requested }: Request<'_>,
    before: Option<Rollout>,
    now: Timestamp,
    plan: &mut ReconcilePlan,
) -> Option<Rollout> {
    let complete = Some(Rollout { stable: requested.clone(), ..Rollout::default() });
    let Some(rollout) = before.filter(|before| needs_canaries(cache, site, before, &requested)) else {
        return complete;
    };

    let waiting = |phase: RolloutPhase, message: String, rollout: Rollout| {
        Some(Rollout { phase, message, soaking_since: None, ..rollout })
    };
    if policy.paused {
        return waiting(RolloutPhase::Paused, "spec.rollout.paused is set".to_owned(), rollout);
    }

    let is_same_candidate = rollout.candidate.as_ref() == Some(&requested);
    if is_same_candidate {
        // A halted rollout stays halted. Otherwise a port that a switch reopens after a while would be shut again and
        // again.
        if rollout.phase == RolloutPhase::Halted {
            return Some(rollout);
        }
        let failed = rollout
            .canaries
            .iter()
            .find_map(|node| Some(format!("canary {node} {}", canary_problem(cache, site, node)?)));
        if let Some(message) = failed {
            return waiting(RolloutPhase::Halted, message, rollout);
        }
    }

    // An override can change at any time, so whether the canaries really try the change is checked each time.
    let exposures = Exposures::new(cache, site, &rollout.stable, &requested);
    if !is_same_candidate || !exposures.are_covered_by(&rollout.canaries) {
        let canaries = exposures.renew(cache, site, policy, &rollout.canaries);
        let awaited = short_list(&canaries).filter(|_| exposures.are_covered_by(&canaries));
        let message = format!(
            "waiting for {}",
            awaited.as_deref().unwrap_or("a reporting node whose override doesn't hide the change")
        );
        return waiting(
            RolloutPhase::Progressing,
            message,
            Rollout { candidate: Some(requested), canaries, ..rollout },
        );
    }
    let is_short = |node: &&String| !has_its_share(cache, site, node, &rollout.stable, &requested);
    if let Some(nodes) = short_list(rollout.canaries.iter().filter(is_short)) {
        return waiting(
            RolloutPhase::Progressing,
            format!("waiting for {nodes} to get a full share of lanRate"),
            rollout,
        );
    }
    if let Some(nodes) = short_list(rollout.canaries.iter().filter(|node| !has_tried(cache, node, &requested))) {
        let message = format!("waiting for {nodes} to sweep with the change, and then get an answer from the LAN");
        return waiting(RolloutPhase::Progressing, message, rollout);
    }

    let since = rollout.soaking_since.unwrap_or(now);
    // Stored times are whole seconds, so one extra second ensures that the soak is no shorter than requested.
    let until = since.saturating_add(desired::soak(policy).ok()? + Duration::from_secs(1)).unwrap_or(since);
    if until <= now {
        return complete;
    }
    let up_to_a_second = jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Ceil);
    plan.requeue_at(until.round(up_to_a_second).unwrap_or(until));
    let caution = rollout.canaries.iter().find_map(|node| settings_warning(cache, node));
    let caution = caution.map(|caution| format!(", but {caution}")).unwrap_or_default();
    let message = format!("the canaries must stay Ready until {until}{caution}");
    Some(Rollout { phase: RolloutPhase::Soaking, message, soaking_since: Some(since), ..rollout })
}

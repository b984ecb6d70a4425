//! Choosing the nodes that try a change first (the canaries), and checking how they fare.

use std::collections::BTreeMap;

use arpscope_api::{
    LivenessState, Revision, RolloutSpec, ScanSettings,
    safety::{Exposure, equal_share},
};
use arpscope_fleet::Reported;
use arpscope_notation::text::shortened;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::{cache::Cache, desired};

/// How much of one change each node of a rollout would try. Nodes without an agent are left out.
pub(super) struct Exposures<'a>(BTreeMap<&'a str, Exposure>);

impl<'a> Exposures<'a> {
    pub(super) fn new(cache: &'a Cache, site: Option<&'a str>, stable: &Revision, candidate: &Revision) -> Self {
        let baseline = cache.config.baseline();
        let cohort = cache.cohort(site);
        let count = cohort.len();
        let none = ScanSettings::default();
        let exposure = |overrides: &ScanSettings, index: usize| {
            let [before, after] = [stable, candidate].map(|revision| {
                let share = revision.lan_rate.map(|lan_rate| equal_share(lan_rate, count, index));
                baseline.effective(&overrides.over(&revision.scan), share).ok()
            });
            after.zip(before).map(|(after, before)| after.exposure_since(&before)).unwrap_or_default()
        };
        // A node whose override raises the rate is no better a canary than a node that tries the Site's own rate.
        let ceiling = Some(exposure(&none, 0)).filter(|plain| plain.is_risky());
        let nodes = cohort.into_iter().enumerate().filter(|(_, node)| !cache.is_left_out(node));
        let exposures = nodes.map(|(index, node)| {
            let own = exposure(desired::overrides(cache, node).unwrap_or(&none), index);
            (node, ceiling.map_or(own, |ceiling| own.min(ceiling)))
        });
        Self(exposures.collect())
    }

    fn greatest(&self) -> Option<&Exposure> {
        self.0.values().max()
    }

    /// Whether one of the canaries tries as much of the change as any node would.
    pub(super) fn are_covered_by(&self, canaries: &[String]) -> bool {
        canaries.iter().any(|canary| self.0.get(canary.as_str()).is_some_and(|own| Some(own) == self.greatest()))
    }

    /// Chooses the canaries. The list is empty while no node is fit to try the change.
    fn choose(&self, cache: &Cache, policy: &RolloutSpec) -> Vec<String> {
        let count = match &policy.canary {
            Some(IntOrString::Int(count)) => usize::try_from(*count).unwrap_or(1),
            Some(IntOrString::String(percent)) => {
                (self.0.len() * percent.trim_end_matches('%').parse::<u8>().map_or(0, usize::from)).div_ceil(100)
            }
            None => 1,
        };
        let greatest = self.greatest();
        let mut nodes: Vec<&str> =
            self.0.iter().filter(|&(_, own)| Some(own) == greatest).map(|(&node, _)| node).collect();
        nodes.sort_by_key(|node| desired::overrides(cache, node).is_some_and(|overrides| overrides.rate.is_some()));
        nodes.retain(|node| {
            cache.liveness(node) == LivenessState::Reporting
                && cache.placement(node).is_some_and(|placement| !placement.is_tie())
        });
        // Prefer Ready nodes. If no node is Ready, use the others, because the change may be the fix.
        let is_ready = |node: &&str| cache.reported(node).is_some_and(|reported| reported.not_ready().is_none());
        if nodes.iter().any(is_ready) {
            nodes.retain(is_ready);
        }
        nodes.into_iter().take(count.max(1)).map(String::from).collect()
    }

    /// The new list of canaries. Earlier canaries stay, or each edit of a halted rollout could shut another node's
    /// switch port. More nodes are added only if the earlier canaries are healthy but would not try the change.
    pub(super) fn renew(
        &self,
        cache: &Cache,
        site: Option<&str>,
        policy: &RolloutSpec,
        kept: &[String],
    ) -> Vec<String> {
        let mut canaries = kept.to_vec();
        if !self.are_covered_by(kept) && kept.iter().all(|canary| canary_problem(cache, site, canary).is_none()) {
            canaries.extend(self.choose(cache, policy));
        }
        canaries
    }
}

/// Why a canary can't show that its settings are safe. None if it is healthy.
pub(super) fn canary_problem(cache: &Cache, site: Option<&str>, node: &str) -> Option<String> {
    if cache.site_of(node) != site {
        return Some("has left the Site".to_owned());
    }
    match cache.liveness(node) {
        LivenessState::Unreachable => Some("is unreachable: its switch port may have been shut".to_owned()),
        LivenessState::AgentDown => Some("has no running agent".to_owned()),
        LivenessState::Reporting => {
            let fault = current_report(cache, node)?.not_ready()?;
            Some(format!("is not Ready: {}", shortened(&format!("{}: {}", fault.reason, fault.message), 300)))
        }
    }
}

/// The warnings in a canary's report that suggest that the settings are a mistake.
pub(super) fn settings_warning(cache: &Cache, node: &str) -> Option<String> {
    let settings_warnings =
        current_report(cache, node)?.settings_warnings.iter().map(|caution| shortened(&caution.message, 300));
    let settings_warnings: Vec<_> = settings_warnings.collect();
    (!settings_warnings.is_empty()).then(|| format!("{node} warns: {}", settings_warnings.join("; ")))
}

/// A node's report, if it is about the spec that the node should have now.
fn current_report<'a>(cache: &'a Cache, node: &str) -> Option<&'a Reported> {
    let is_current = desired::has_acknowledged(cache, node) && desired::has_its_settings(cache, node);
    cache.reported(node).filter(|_| is_current)
}

/// Whether a canary has received its full share of a raised `lanRate`. Until then, it has not tried the higher rate.
pub(super) fn has_its_share(
    cache: &Cache,
    site: Option<&str>,
    node: &str,
    stable: &Revision,
    candidate: &Revision,
) -> bool {
    let full_share =
        site.zip(candidate.lan_rate).map(|(site, lan_rate)| desired::entitled_share(cache, site, node, lan_rate));
    candidate.lan_rate.unwrap_or(u32::MAX) <= stable.lan_rate.unwrap_or(u32::MAX)
        || cache.node_config(node).is_some_and(|config| config.spec.rate_share == full_share)
}

/// Whether a canary has the candidate, has acknowledged it, and has swept with it.
pub(super) fn has_tried(cache: &Cache, node: &str, candidate: &Revision) -> bool {
    current_report(cache, node).is_some_and(|reported| {
        reported.applied_hash.as_ref() == Some(&candidate.hash)
            && reported.swept_generation == reported.observed_generation
    })
}

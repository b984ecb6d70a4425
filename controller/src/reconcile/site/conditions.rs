//! A Site's conditions, and the Events that follow from a change in its status.

use arpscope_api::{Conditions, LivenessState, Notice, Rollout, RolloutPhase, Site, SiteStatus, condition};
use arpscope_fleet::LanId;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::faults;
use crate::{cache::Cache, desired, message::short_list};

/// Works out a Site's conditions. `withholding` lists the nodes whose old shares of `lanRate` leave the other nodes
/// short.
pub(super) fn evaluate(
    cache: &Cache,
    name: &str,
    site: &Site,
    status: &SiteStatus,
    withholding: &[String],
    mut conditions: Conditions<'_>,
) -> Vec<Condition> {
    let nodes = status.nodes.unwrap_or_default();
    let all_gone =
        nodes.total > 0 && cache.members(name).all(|node| cache.liveness(node) == LivenessState::Unreachable);
    let unreachable = all_gone
        .then(|| ("SiteUnreachable", "all its nodes are unreachable: look at the site's uplink and power".to_owned()));
    let halted = status.rollout.as_ref().filter(|rollout| rollout.phase == RolloutPhase::Halted);
    let halted = halted.map(|rollout| ("RolloutHalted", rollout.message.clone()));
    let is_silent = |node: &&str| cache.liveness(node) != LivenessState::Reporting && !cache.is_left_out(node);
    let silent = short_list(cache.members(name).filter(is_silent));
    let blindness = cache.fleet.blindness(&LanId::Site(name.to_owned()));
    let unobserved = blindness.map(|blindness| (blindness.reason(), blindness.advice().to_owned()));
    let blind_node = cache.members(name).filter(|node| !cache.is_left_out(node)).find_map(|node| {
        let blindness = cache.fleet.node(node)?.blindness()?;
        Some(("NodeNotObserving", format!("{node} doesn't see the LAN, since {}", blindness.advice())))
    });
    let is_stuck = |node: &&str| {
        cache.reported(node).is_some_and(|reported| {
            reported.applied_hash.is_none() && reported.not_ready().is_some_and(|fault| fault.type_ == "RolledBack")
        })
    };
    let stuck = short_list(cache.members(name).filter(is_stuck)).map(|nodes| {
        format!("{nodes} refused the settings, and has no earlier ones of this Site to run on: change scan or lanRate")
    });
    let withheld = short_list(withholding).map(|nodes| {
        let remedy = "if one is switched off for good, delete its Node and then its entry in status.rateShares";
        format!("{nodes} may still be using an old share of lanRate, so the other nodes get less: {remedy}")
    });
    let nothing_is_left =
        status.rate_shares.iter().all(|(node, share)| share.granted == 0 || withholding.contains(node));

    let troubles = [
        desired::requested(site, &cache.config).err().map(|message| ("InvalidSettings", message)),
        (nodes.total == 0)
            .then(|| ("NoNodes", "no node belongs to it: check its nodeSelector and priority".to_owned())),
        unreachable.clone(),
        halted.clone(),
        silent.map(|nodes| ("NodesNotReporting", format!("no current report from {nodes}"))),
        stuck.map(|message| ("SettingsRefused", message)),
        withheld.clone().filter(|_| nothing_is_left).map(|message| ("RateWithheld", message)),
        unobserved.clone(),
        blind_node,
        site.spec
            .opening_hours()
            .err()
            .map(|cause| ("InvalidHours", format!("it counts as always open, since {cause}"))),
    ];
    conditions.ready(troubles.into_iter().flatten().next(), "AllReporting");
    match unobserved {
        Some((reason, message)) => conditions.set("Observed", false, reason, &message),
        None => conditions.set("Observed", true, "LanHeard", ""),
    }
    conditions.warn("SiteUnreachable", unreachable);

    let contested = short_list(status.conflicts.iter().map(|conflict| conflict.ip));
    conditions
        .warn("AddressConflict", contested.map(|ips| ("DuplicateAddress", format!("several machines claim {ips}"))));
    let headlines = short_list(status.faults.iter().map(faults::headline));
    let worst = status.faults.first().map(|fault| fault.kind.name());
    conditions.warn("LanFault", worst.zip(headlines.map(|faults| format!("{faults}: status.faults says what to do"))));
    conditions.warn("RolloutHalted", halted);

    let ties = cache
        .related_nodes(name)
        .filter(|(_, placement)| placement.is_tie() && placement.winners.iter().any(|winner| winner == name));
    let ties = short_list(ties.map(|(node, placement)| format!("{node} ({})", placement.winners.join(", "))));
    let remedy = "each keeps the settings that it has until a priority or a selector changes";
    conditions.warn(
        "MembershipTie",
        ties.map(|nodes| ("EqualPriority", format!("Sites of equal priority select {nodes}: {remedy}"))),
    );
    if let Some(message) = withheld {
        conditions.set("RateWithheld", true, "ShareNotReturned", &message);
    }
    for kind in ["StoppedWatching", "SettingsSuspect"] {
        let current = cache.members(name).filter(|node| cache.liveness(node) == LivenessState::Reporting);
        let settings_warnings: Vec<(&str, &Condition)> = current
            .filter_map(|node| Some((node, condition(&cache.reported(node)?.settings_warnings, kind, true)?)))
            .collect();
        if let Some((node, first)) = settings_warnings.first() {
            let others = short_list(settings_warnings[1..].iter().map(|(node, _)| node));
            let others = others.map(|nodes| format!(" (see also {nodes})")).unwrap_or_default();
            conditions.set(kind, true, "ReportedByNode", &format!("{node}: {}{others}", first.message));
        }
    }
    conditions.finish()
}

pub(super) fn notices(before: &SiteStatus, after: &SiteStatus, now: Timestamp) -> Vec<Notice> {
    let mut notices = Vec::new();
    for kind in [
        "SiteUnreachable",
        "AddressConflict",
        "RolloutHalted",
        "MembershipTie",
        "RateWithheld",
        "StoppedWatching",
        "SettingsSuspect",
    ] {
        if let Some(began) = condition(&after.conditions, kind, true)
            && condition(&before.conditions, kind, true).is_none()
        {
            notices.push(Notice::new(kind, began.message.clone(), true, now));
        }
    }
    if let Some(lost) = condition(&after.conditions, "Observed", false)
        && condition(&before.conditions, "Observed", true).is_some()
    {
        notices.push(Notice::new("SiteUnobserved", lost.message.clone(), true, now));
    }
    if let Some((reason, message)) = before.rollout.as_ref().zip(after.rollout.as_ref()).and_then(rollout_event) {
        notices.push(Notice::new(reason, message, false, now));
    }
    if after.unlisted_workload_faults > before.unlisted_workload_faults {
        let message = format!(
            "{} more pods are Silent or WrongMac than status.workloads can list",
            after.unlisted_workload_faults
        );
        notices.push(Notice::new("TooManyWorkloadFaults", message, true, now));
    }
    notices
}

fn rollout_event((old, new): (&Rollout, &Rollout)) -> Option<(&'static str, String)> {
    match &new.candidate {
        Some(candidate) if new.canaries != old.canaries || new.candidate != old.candidate => {
            Some(("RolloutStarted", format!("settings {} go to {} first", candidate.hash, short_list(&new.canaries)?)))
        }
        None if (&new.stable.scan, new.stable.lan_rate) != (&old.stable.scan, old.stable.lan_rate)
            || old.candidate.is_some() =>
        {
            Some(("RolloutComplete", format!("settings {} go to every node", new.stable.hash)))
        }
        _ => None,
    }
}

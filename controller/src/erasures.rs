//! Decides which of a Site's markers are passed on, and who has yet to act on each.

use std::time::Duration;

use arpscope_api::{Erasure, ErasureOutcome, ErasureProgress, Historian, Site, Switch};
use arpscope_fleet::LanId;
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{cache::Cache, plan::ReconcilePlan};

/// How long agents wait for the console, which alone knows whether a MAC was once a Device's.
const WAIT_FOR_CONSOLE: Duration = Duration::from_secs(5);
/// A marker outlasts its last answer by this long, so that every reader has the reports from after it.
const LINGERS: Duration = Duration::from_secs(15);
const MAX_NAMED: usize = 50;

fn has_come(since: Timestamp, wait: Duration, now: Timestamp, plan: &mut ReconcilePlan) -> bool {
    let at = since.saturating_add(wait).unwrap_or(since);
    if now < at {
        plan.requeue_at(at);
    }
    at <= now
}

fn is_refused(cache: &Cache, site: &Site, erasure: &Erasure) -> bool {
    let mut macs = cache.fleet.devices().group(site.name_any().as_str()).flat_map(|(_, device)| device.spec.macs());
    erasure.answer_of(site, Historian::Console) == Some(ErasureOutcome::Declared) || macs.any(|mac| erasure.is_of(mac))
}

/// The markers that a Site's agents and its poller must act on.
pub(crate) fn in_force(cache: &Cache, site: &str, now: Timestamp, plan: &mut ReconcilePlan) -> Vec<Erasure> {
    let Some(site) = cache.fleet.site(site) else { return Vec::new() };
    let mut erasures = Erasure::all(site);
    erasures.retain(|erasure| {
        let wait =
            if erasure.answer_of(site, Historian::Console).is_some() { Duration::ZERO } else { WAIT_FOR_CONSOLE };
        has_come(erasure.at, wait, now, plan) && !is_refused(cache, site, erasure)
    });
    erasures
}

/// Whether a Switch still says where the machine was before the marker.
pub(crate) fn remembers(switch: &Switch, erasure: &Erasure) -> bool {
    let mut places = switch.status.iter().flat_map(|status| status.report.ports.values()).flat_map(|port| &port.macs);
    places.any(|(&mac, plugged)| plugged.since <= erasure.at && erasure.is_of(mac))
}

fn waiting_for(cache: &Cache, site: &Site, erasure: &Erasure) -> Vec<String> {
    let name = site.name_any();
    let historians = [(Historian::Console, cache.config.expect_console), (Historian::Hub, cache.config.expect_hub)];
    let historians = historians
        .into_iter()
        .filter(|&(historian, is_expected)| is_expected && erasure.answer_of(site, historian).is_none());
    let observers = cache.fleet.observers_at(&LanId::Site(name.clone())).filter(|(_, observer)| {
        !observer.is_left_out() && observer.reported().is_some_and(|reported| !reported.erased.contains(&erasure.id))
    });
    let switches = cache.fleet.switches().group(name.as_str()).filter(|(_, switch)| remembers(switch, erasure));
    (historians.map(|(historian, _)| format!("the {historian}")))
        .chain(observers.map(|(key, _)| format!("the agent of {key}")))
        .chain(switches.map(|(key, _)| format!("the Switch {}", key.name)))
        .take(MAX_NAMED)
        .collect()
}

/// How far each marker has got, and those that can be deleted.
pub(crate) fn progress(
    cache: &Cache,
    site: &Site,
    now: Timestamp,
    plan: &mut ReconcilePlan,
) -> (Vec<ErasureProgress>, Vec<Erasure>) {
    let (mut all, mut done) = (Vec::new(), Vec::new());
    for erasure in Erasure::all(site) {
        let refused = is_refused(cache, site, &erasure);
        let waiting_for = if refused { Vec::new() } else { waiting_for(cache, site, &erasure) };
        let before = site.status.iter().flat_map(|status| &status.erasures).find(|before| before.id == erasure.id);
        let done_at = waiting_for.is_empty().then(|| before.and_then(|before| before.done_at).unwrap_or(now));
        all.push(ErasureProgress { id: erasure.id.clone(), waiting_for, refused, done_at });
        if done_at.is_some_and(|at| has_come(at, LINGERS, now, plan))
            || has_come(erasure.at, Erasure::LONGEST, now, plan)
        {
            done.push(erasure);
        }
    }
    (all, done)
}

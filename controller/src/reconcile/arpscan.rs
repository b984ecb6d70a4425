//! Reconciles an Arpscan: its modules, and the restrictions that its scanner must obey.

use arpscope_api::{Arpscan, ArpscanStatus, Assigned, Conditions, Handle, ObjectKey, Phase, SITE_LABEL, Write};
use arpscope_notation::AddressSet;
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    cache::{Cache, Purpose},
    desired,
    modules::{self, Context},
    plan::ReconcilePlan,
};

pub(super) fn reconcile(cache: &Cache, key: &ObjectKey, now: Timestamp, plan: &mut ReconcilePlan) {
    let arpscan = cache.fleet.observer(key).and_then(|observer| observer.arpscan());
    let Some(arpscan) = arpscan.filter(|arpscan| arpscan.metadata.deletion_timestamp.is_none()) else { return };
    if !cache.config.scanner_namespaces.contains(&key.namespace) {
        plan.write(silence(arpscan, now));
        return;
    }
    let before = arpscan.status.clone().unwrap_or_default();

    let site = arpscan.labels().get(SITE_LABEL);
    let erasures = site.map(|site| crate::erasures::in_force(cache, site, now, plan)).unwrap_or_default();
    let assigned = Assigned { erasures, ..assigned(cache, site, before.assigned.as_ref()) };
    let pods = || cache.own_pods.group(&Purpose::Scanner(key.clone()));
    let pod_names = pods().map(|(key, _)| key.name.clone()).take(16).collect();
    let mut status = ArpscanStatus { assigned: Some(assigned), pod_names, phase: None, ..before.clone() };
    let outcome = modules::run(modules::FOR_ARPSCAN, &Context { cache, parent: arpscan }, &mut status, plan);
    status.modules = outcome.statuses;

    let unready = outcome.first_unready;
    let has_failed = unready.as_ref().is_some_and(|unready| unready.has_failed);
    let phase = *status.phase.get_or_insert(if has_failed { Phase::Failed } else { Phase::Pending });
    let message = unready.as_ref().map(ToString::to_string).unwrap_or_default();
    let reason = unready.and_then(|unready| unready.reason).unwrap_or_else(|| format!("{phase:?}"));

    let stored = before.report.as_ref().map(|report| report.conditions.as_slice()).unwrap_or_default();
    let mut conditions = Conditions::after(stored, now);
    conditions.set("Available", phase == Phase::Running, &reason, &message);
    // The scanner sets Ready while it runs. The controller sets it only when no scanner is running.
    if !pods().any(|(_, pod)| pod.running) {
        conditions.set("Ready", false, &reason, &message);
    }
    status.report.get_or_insert_default().conditions = conditions.finish_keeping_others();
    plan.write(Write::patch_status(&Handle::of(arpscan), &arpscan.status, &status).map(Write::if_unchanged));
}

/// Stops the probes of a scanner that the controller no longer manages. The controller has lost the right to delete its
/// Deployment, and could not pass on a new exclusion, so every address is excluded.
fn silence(arpscan: &Arpscan, now: Timestamp) -> Option<Write> {
    let mut status = arpscan.status.clone().unwrap_or_default();
    status.phase = Some(Phase::Failed);
    status.assigned = Some(Assigned { exclude: vec!["0.0.0.0/0".parse().ok()?], ..Assigned::default() });
    let report = status.report.get_or_insert_default();
    let mut conditions = Conditions::after(&report.conditions, now);
    let message = "its namespace is not in the chart's scannerNamespaces, so it probes nothing: add that, or delete it";
    conditions.set("Available", false, "NamespaceNotHonoured", message);
    report.conditions = conditions.finish_keeping_others();
    Write::patch_status(&Handle::of(arpscan), &arpscan.status, &status).map(Write::if_unchanged)
}

fn assigned(cache: &Cache, site_name: Option<&String>, before: Option<&Assigned>) -> Assigned {
    let site = site_name.and_then(|name| cache.fleet.site(name));
    let excluded = desired::exclusions(site, &cache.config);
    if site_name.is_some_and(|name| cache.frozen_site(name).is_some()) {
        // The unreadable part of the Site may hold exclusions. So a scanner keeps the exclusions that it has, and a new
        // scanner only listens.
        let had =
            AddressSet::all(before.iter().flat_map(|before| &before.exclude).filter_map(|target| target.parse().ok()));
        let awaited_site = before.map_or(site_name, |before| before.awaited_site.as_ref()).cloned();
        return Assigned { exclude: arpscope_api::ranges(&excluded.union(&had)), awaited_site, erasures: Vec::new() };
    }
    Assigned {
        exclude: arpscope_api::ranges(&excluded),
        awaited_site: site_name.filter(|_| site.is_none()).cloned(),
        erasures: Vec::new(),
    }
}

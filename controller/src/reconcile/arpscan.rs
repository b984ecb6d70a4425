//! An Arpscan: its modules, and what its scanner must obey.

use arpscope_api::{ArpscanStatus, Assigned, Conditions, Handle, ModuleState, ObjectKey, Phase, SITE_LABEL, Write};
use jiff::Timestamp;
use kube::ResourceExt;

use super::site::exclusions;
use crate::{
    modules::{self, Context},
    plan::Plan,
    world::{Purpose, World},
};

pub(super) fn reconcile(world: &World, key: &ObjectKey, now: Timestamp, plan: &mut Plan) {
    let arpscan = world.arpscans.get(key).map(|it| &it.object).filter(|it| it.metadata.deletion_timestamp.is_none());
    let Some(arpscan) = arpscan else { return };
    let before = arpscan.status.clone().unwrap_or_default();
    let site_name = arpscan.labels().get(SITE_LABEL);
    let site = site_name.and_then(|name| world.site(name));
    let assigned = Assigned {
        exclude: exclusions(site, &world.config),
        awaited_site: site_name.filter(|_| site.is_none()).cloned(),
    };
    let pods = || world.own_pods.group(&Purpose::Scanner(key.clone()));
    let pod_names = pods().map(|(key, _)| key.name.clone()).take(16).collect();
    let mut status = ArpscanStatus { assigned: Some(assigned), pod_names, phase: None, ..before.clone() };
    status.modules = modules::run(modules::FOR_ARPSCAN, &Context { world, parent: arpscan }, &mut status, plan);

    let unready = status.modules.iter().find(|module| module.state != ModuleState::Ready);
    let phase = *status.phase.get_or_insert(match unready {
        Some(module) if module.state == ModuleState::Failed => Phase::Failed,
        _ => Phase::Pending,
    });
    let message = unready.map_or("", |module| &module.message);
    // A module's message starts with the pod's own reason, where there is one.
    let cause =
        message.split_once(": ").map(|(reason, _)| reason).filter(|it| it.chars().all(|c| c.is_ascii_alphabetic()));
    let reason = cause.map_or_else(|| format!("{phase:?}"), String::from);
    let stored = before.report.as_ref().map(|report| report.conditions.as_slice()).unwrap_or_default();
    let mut conditions = Conditions::after(stored, now);
    conditions.set("Available", phase == Phase::Running, &reason, message);
    // Ready is the scanner's to set, while there is one.
    if !pods().any(|(_, pod)| pod.running) {
        conditions.set("Ready", false, &reason, message);
    }
    status.report.get_or_insert_default().conditions = conditions.finish_keeping_others();
    plan.write(Write::patch_status(&Handle::of(arpscan), &arpscan.status, &status).map(Write::if_unchanged));
}

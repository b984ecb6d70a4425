//! The reconcilers. A reconciler reads the cache and returns a plan, with no I/O and no clock.

mod access;
#[cfg(test)]
mod alert_tests;
mod arpscan;
mod defaults;
mod deletion;
mod device;
mod handover;
mod inventory;
mod node;
mod retention;
mod rollout;
#[cfg(test)]
mod safety_tests;
#[cfg(test)]
mod simulated;
mod site;
mod switches;

use jiff::Timestamp;

pub(crate) use self::deletion::set_finalizer;
use crate::{cache::Cache, key::Key, plan::ReconcilePlan};

pub(crate) fn plan(cache: &Cache, key: &Key, now: Timestamp) -> ReconcilePlan {
    let mut plan = ReconcilePlan::default();
    match key {
        Key::Site(name) if cache.is_frozen(key) => site::report_frozen(cache, name, now, &mut plan),
        _ if cache.is_frozen(key) => {}
        Key::Node(name) => node::reconcile(cache, name, now, &mut plan),
        Key::Site(name) => site::reconcile(cache, name, now, &mut plan),
        Key::Device(key) => device::reconcile(cache, key, now, &mut plan),
        Key::Arpscan(key) => arpscan::reconcile(cache, key, now, &mut plan),
        Key::Defaults => defaults::reconcile(cache, now, &mut plan),
    }
    // An agent can report even while its object, or its Site, is frozen.
    match key {
        Key::Node(name) => access::of_node(cache, name, &mut plan),
        Key::Site(name) => {
            access::of_site(cache, name, &mut plan);
            switches::reconcile(cache, name, now, &mut plan);
        }
        _ => {}
    }
    plan
}

//! Deciding. Each function here reads the world and gives a plan, with no I/O and no clock.

mod arpscan;
mod device;
pub(crate) mod node;
pub(crate) mod site;

use std::sync::Arc;

use arpscope_api::lan::Lan;
use jiff::Timestamp;

use crate::{
    plan::Plan,
    world::{Key, World},
};

pub(crate) fn plan(world: &World, key: &Key, now: Timestamp) -> Plan {
    let mut plan = Plan::default();
    match key {
        Key::Node(name) => node::reconcile(world, name, now, &mut plan),
        Key::Site(name) => site::reconcile(world, name, now, &mut plan),
        Key::Device(key) => device::reconcile(world, key, now, &mut plan),
        Key::Arpscan(key) => arpscan::reconcile(world, key, now, &mut plan),
    }
    plan
}

/// A Site's merged inventory, for a plan that must be made again if time alone changes that.
fn lan(world: &World, site: &str, now: Timestamp, plan: &mut Plan) -> Arc<Lan> {
    let lan = world.lan(site, now);
    lan.changes_at().into_iter().for_each(|at| plan.revisit(at));
    lan
}

/// The first few of many names, for a message.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(5).map(|name| name.to_string()).collect();
    match names.count() {
        _ if first.is_empty() => None,
        0 => Some(first.join(", ")),
        more => Some(format!("{} and {more} more", first.join(", "))),
    }
}

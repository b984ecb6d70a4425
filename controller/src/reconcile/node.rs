//! Keeps one CustomNodeConfig for each Node, with the Node's labels, its Site's settings and its liveness.

use arpscope_api::{CustomNodeConfig, Handle, Liveness, LivenessState, NodeConfigSpec, Notice, OnLan, Write};
use arpscope_fleet::Finding;
use arpscope_model::State;
use jiff::Timestamp;
use serde_json::json;

use super::retention;
use crate::{
    cache::Cache,
    desired, erasures,
    plan::{ReconcilePlan, Step},
    priorities,
};

pub(super) fn reconcile(cache: &Cache, name: &str, now: Timestamp, plan: &mut ReconcilePlan) {
    let stored = cache.node_config(name);
    let retain = retention::keep(cache, name, now, plan);
    let Some(node) = cache.node(name) else {
        let writes: Vec<Write> =
            retain.into_iter().chain(stored.map(|orphan| Write::delete(Handle::of(orphan)))).collect();
        if !writes.is_empty() {
            plan.steps.push(Step { unless_node_exists: Some(name.to_owned()), writes });
        }
        return;
    };

    let mut wanted = stored.cloned().unwrap_or_else(|| {
        let overrides = desired::overrides(cache, name).cloned();
        CustomNodeConfig::new(name, NodeConfigSpec { overrides, ..NodeConfigSpec::default() })
    });
    let current = std::mem::take(&mut wanted.spec);
    wanted.spec = desired::node_spec(cache, name, &current);
    priorities::assign(cache, name, &current, &mut wanted.spec, now);
    wanted.spec.erasures =
        wanted.spec.site.as_ref().map(|site| erasures::in_force(cache, site, now, plan)).unwrap_or_default();
    wanted.metadata.labels = Some(node.labels.clone()).filter(|labels| !labels.is_empty());
    let owners = wanted.metadata.owner_references.get_or_insert_default();
    if !owners.contains(&node.as_owner) {
        owners.retain(|owner| owner.kind != node.as_owner.kind && owner.controller != Some(true));
        owners.push(node.as_owner.clone());
    }

    match stored {
        None if node.deleting => {}
        // The object is created with its settings, so that the agent never runs without its exclusions.
        None => plan.write(Some(Write::create(&wanted))),
        Some(stored) => {
            plan.write(Write::patch(stored, &wanted));
            update_liveness(cache, name, stored, now, plan);
        }
    }
    plan.write(retain);
}

fn update_liveness(cache: &Cache, name: &str, stored: &CustomNodeConfig, now: Timestamp, plan: &mut ReconcilePlan) {
    let before = stored.status.as_ref().and_then(|status| status.liveness.as_ref());
    let state = cache.liveness(name);
    let on_lan = (state == LivenessState::Unreachable).then(|| on_lan_according_to_peers(cache, name, now, plan));
    let since = before.filter(|before| before.state == state).and_then(|before| before.since).or(Some(now));

    let notice = match on_lan.filter(|_| before.is_none_or(|before| before.on_lan != on_lan)) {
        Some(OnLan::True) => {
            Some(("NodeStillOnLan", "is unreachable but still answers ARP: look at its kubelet and uplink"))
        }
        Some(OnLan::False) => {
            Some(("NodeOffLan", "is unreachable and no longer answers ARP: look at its power and cable"))
        }
        _ => None,
    };
    let handle = Handle::of(stored);
    let write = Write::patch_status(
        &handle,
        &json!({"liveness": before}),
        &json!({"liveness": Liveness { state, since, on_lan, left_out: cache.is_left_out(name) }}),
    );
    plan.write_with_events(
        write,
        notice.map(|(reason, what)| (handle, Notice::new(reason, format!("{name} {what}"), true, now))),
    );
}

/// Whether an unreachable node's peers still hear the MACs that it last reported as its own.
fn on_lan_according_to_peers(cache: &Cache, name: &str, now: Timestamp, plan: &mut ReconcilePlan) -> OnLan {
    let Some(site) = cache.site_of(name) else { return OnLan::Unknown };
    let Some(reported) = cache.reported(name) else { return OnLan::Unknown };
    let Some(lost_at) = cache.node(name).and_then(|node| node.unreachable_since) else { return OnLan::Unknown };

    let lan = cache.lan(site, now);
    let findings: Vec<Finding<'_>> = reported.inventory.macs().map(|mac| lan.find(mac, &[])).collect();
    if findings.iter().any(|finding| matches!(finding, Finding::Present(_))) {
        // An unplugged node stays Online for a while. Only after that time does Online prove that the node was heard
        // since it became unreachable.
        let proven_at = lost_at.saturating_add(lan.offline_within()).unwrap_or(lost_at);
        if proven_at <= now {
            return OnLan::True;
        }
        plan.requeue_at(proven_at);
    } else if findings
        .iter()
        .any(|finding| matches!(finding, Finding::Absent(Some(last)) if last.state == State::Offline))
    {
        return OnLan::False;
    }
    OnLan::Unknown
}

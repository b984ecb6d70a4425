//! Handovers of addresses between a Site's nodes, under `spec.watchers`. During a handover the inventory changes
//! although the LAN has not, and these functions keep that from being reported as a change.

use std::net::Ipv4Addr;

use arpscope_api::{DeviceStatus, Site};
use arpscope_fleet::{Finding, Lan};
use arpscope_model::{Flag, State};
use jiff::Timestamp;

use crate::cache::Cache;

/// The state that a Device's Events last reported.
pub(super) fn known_state(status: &DeviceStatus) -> State {
    status.last_known_state.unwrap_or(status.state)
}

/// Whether a conflict that one node reported may still exist, although the node that took the address over has not
/// reported it yet.
pub(super) fn may_still_be_contested(site: &Site, lan: &Lan, ip: Ipv4Addr) -> bool {
    let rivals = lan.at(ip).iter().filter(|binding| binding.state.is_present() && !binding.has(Flag::Multihomed));
    site.spec.watchers.is_some() && (rivals.count() > 1 || lan.awaits_watcher(Some(ip)))
}

/// Whether a finding differs from the Device's known state at `ip` only because a node has not caught up with a
/// handover.
pub(super) fn explains_finding(
    site: &Site,
    lan: &Lan,
    finding: Finding<'_>,
    before: &DeviceStatus,
    ip: Option<Ipv4Addr>,
) -> bool {
    match (known_state(before), finding) {
        (State::Unknown, _) => false,
        (_, Finding::Unknown(..)) => site.spec.watchers.is_some() && lan.awaits_watcher(ip),
        (State::Conflict, Finding::Present(binding)) => {
            binding.state == State::Online && may_still_be_contested(site, lan, binding.ip)
        }
        _ => false,
    }
}

/// Until when to delay marking a present Device as Offline, if the node that took it over has merely not found it. A
/// sleeping device can miss a sweep's two probes, whereas the node that knew it would have kept probing for
/// `offlineAfter`.
pub(super) fn offline_grace_until(
    cache: &Cache,
    site: &Site,
    lan: &Lan,
    finding: Finding<'_>,
    before: &DeviceStatus,
    now: Timestamp,
) -> Option<Timestamp> {
    let is_merely_unlisted =
        matches!(finding, Finding::Absent(last) if last.is_none_or(|last| last.state != State::Offline));
    if site.spec.watchers.is_none() || !known_state(before).is_present() || !is_merely_unlisted {
        return None;
    }
    let scan = cache.config.with_defaults(&site.spec.scan);
    let next_sweep = cache.config.baseline().effective(&scan, None).ok()?.settings().sweep_interval;
    let since = before.since.filter(|_| before.state == State::Unknown).unwrap_or(now);
    since.checked_add(next_sweep + lan.offline_within()).ok().filter(|&until| now < until)
}

#[cfg(test)]
mod tests {
    use arpscope_api::Write;
    use arpscope_model::timestamp;
    use serde_json::json;

    use crate::{
        key::Key,
        reconcile::plan,
        testing::{cache, key, object, set_node, set_site},
    };

    #[test]
    fn a_device_that_its_new_watcher_has_not_found_is_offline_only_after_another_sweep() {
        let mut cache = cache();
        set_site(&mut cache, "shop", json!({"watchers": 1}), json!({}));
        let coverage = json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.0/24"], "firstSweepDone": true, "offlineWithinSeconds": 150});
        set_node(
            &mut cache,
            "edge",
            "shop",
            json!({"site": "shop"}),
            json!({"interfaces": {"eth0": {"coverage": coverage}}}),
        );
        let status =
            json!({"state": "Unknown", "lastKnownState": "Online", "ip": "198.18.0.50", "since": timestamp(0)});
        let metadata = json!({"name": "till", "namespace": "shop", "labels": {"arpscope.dev/site": "shop"}});
        cache.set_device(
            key("till"),
            object(json!({"metadata": metadata, "spec": {"mac": "00408c000050"}, "status": status})),
        );

        for (now, is_offline) in [(449, false), (450, true)] {
            let plan = plan(&cache, &Key::Device(key("till")), timestamp(now));
            let writes: Vec<String> =
                plan.steps.iter().flat_map(|step| &step.writes).map(|write: &Write| write.body().to_string()).collect();
            assert_eq!(writes.iter().any(|body| body.contains("DeviceOffline")), is_offline, "{writes:?}");
        }
    }
}

//! StatefulSet pods that have an address on the LAN, and whether each answers ARP as it should.

use std::{
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use arpscope_api::{Handle, Notice, ObjectKey, PodOnLan, SiteStatus, Verdict};
use arpscope_fleet::{Lan, MergedBinding, UnknownReason};
use arpscope_model::{Flag, State};
use arpscope_notation::Mac;
use jiff::Timestamp;

use crate::{
    cache::{Cache, SetPod},
    message::short_list,
    plan::ReconcilePlan,
};

/// The most pods that a Site's status lists.
const MAX_LISTED: usize = 256;
/// The time that the agents get to hear a new pod, and to notice that the previous machine at its address has gone.
const SETTLING: Duration = Duration::from_secs(10);

pub(super) fn check_pods(
    cache: &Cache,
    site: &str,
    lan: &Lan,
    now: Timestamp,
    plan: &mut ReconcilePlan,
) -> Vec<PodOnLan> {
    let mut checked = Vec::new();
    for (set_key, set) in cache.sets.group(site) {
        for (key, pod) in cache.pods_of(set) {
            let Some(node) = &pod.node else { continue };
            for (ip, mac) in addresses_on(lan, node, pod) {
                let host = Some(node.as_str()).filter(|_| !pod.host_network);
                let mut age = PodAge { started: pod.running_since, now, plan };
                let (verdict, message) = verdict(lan, ip, mac, host, &mut age);
                let namespace = key.namespace.clone();
                let stateful_set = set_key.name.clone();
                checked.push(PodOnLan {
                    namespace,
                    pod: key.name.clone(),
                    stateful_set,
                    node: node.clone(),
                    ip,
                    mac,
                    verdict,
                    message,
                });
            }
        }
    }
    checked
}

/// Truncates the list of pods to its limit. Pods with a bad verdict are kept first, because Events and metrics are made
/// from the list.
pub(super) fn truncate(status: &mut SiteStatus) {
    if status.workloads.len() > MAX_LISTED {
        status.workloads.sort_by_key(|pod| !is_bad(pod.verdict));
        let unlisted = status.workloads.drain(MAX_LISTED..);
        status.unlisted_workload_faults = unlisted.filter(|pod| is_bad(pod.verdict)).count() as u32;
    }
}

fn is_bad(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Silent | Verdict::WrongMac)
}

/// The pod's addresses that some agent watches, each with the MAC that should answer for it.
fn addresses_on(lan: &Lan, node: &str, pod: &SetPod) -> Vec<(Ipv4Addr, Option<Mac>)> {
    let watched = |ip: Ipv4Addr| lan.segments().any(|segment| segment.whole.contains(ip));
    if !pod.host_network {
        return pod.attachments.iter().copied().filter(|&(ip, _)| watched(ip)).collect();
    }
    // A host-network pod has all of its node's addresses, and its pod IP may be the node's address on the uplink.
    let macs = lan.inventories().filter(|inventory| inventory.name == node).flat_map(|inventory| inventory.macs());
    let own = macs.flat_map(|mac| lan.of(mac)).filter(|binding| binding.has(Flag::Own));
    match (own.min_by_key(|binding| Some(IpAddr::V4(binding.ip)) != pod.ip), pod.ip) {
        (Some(binding), _) => vec![(binding.ip, Some(binding.mac))],
        (None, Some(IpAddr::V4(ip))) if watched(ip) => vec![(ip, None)],
        _ => Vec::new(),
    }
}

/// Tells how long a pod has been running.
struct PodAge<'a> {
    started: Option<Timestamp>,
    now: Timestamp,
    plan: &'a mut ReconcilePlan,
}

impl PodAge<'_> {
    /// Whether the pod has run for this long. If not, the reconcile is requeued for when it will have.
    fn has_run_for(&mut self, time: Duration) -> bool {
        let Some(at) = self.started.and_then(|started| started.checked_add(time).ok()) else { return false };
        if self.now < at {
            self.plan.requeue_at(at);
        }
        at <= self.now
    }
}

/// The verdict on one address of a pod, with its evidence. `host` is the node that can't hear the address, because the
/// address is on one of that node's own macvlan children.
fn verdict(lan: &Lan, ip: Ipv4Addr, mac: Option<Mac>, host: Option<&str>, age: &mut PodAge<'_>) -> (Verdict, String) {
    let is_right = |binding: &&MergedBinding| mac.is_none_or(|mac| binding.mac == mac) || binding.has(Flag::Multihomed);
    let (right, others): (Vec<&MergedBinding>, Vec<&MergedBinding>) =
        lan.at(ip).iter().filter(|binding| binding.state.is_present()).partition(is_right);
    // The previous machine at the address, such as this pod before it moved, stays listed for a while after it has
    // gone, and the report that it has gone takes a moment more.
    let is_proven = |binding: &&&MergedBinding| {
        binding.state == State::Conflict
            || age.started.is_some_and(|started| binding.since() > started)
            || age.has_run_for(lan.offline_within() + SETTLING)
    };
    let verdict =
        match (short_list(others.iter().filter(is_proven).map(|binding| binding.mac)), lan.could_see(ip, host)) {
            (Some(others), _) => (Verdict::WrongMac, format!("{others} answers for {ip}")),
            _ if !right.is_empty() => (Verdict::Confirmed, String::new()),
            _ if !others.is_empty() => (Verdict::Unobserved, format!("the last holder of {ip} may not have gone")),
            (_, Ok(())) => (Verdict::Silent, format!("nothing answers for {ip}")),
            (_, Err(reason)) if reason != UnknownReason::Lossy && lan.could_see(ip, None).is_ok() => (
                Verdict::Unobserved,
                "only its own node could tell, and a node can't hear its macvlan children".to_owned(),
            ),
            (_, Err(reason)) => (Verdict::Unobserved, reason.explain().1.to_owned()),
        };
    if is_bad(verdict.0) && !age.has_run_for(SETTLING) {
        return (Verdict::Unobserved, "the pod has only just started".to_owned());
    }
    verdict
}

/// An Event on the StatefulSet for each verdict that has turned bad.
pub(super) fn notices(cache: &Cache, before: &[PodOnLan], after: &[PodOnLan], now: Timestamp) -> Vec<(Handle, Notice)> {
    let same =
        |a: &PodOnLan, b: &PodOnLan| (&a.namespace, &a.pod, a.ip, a.verdict) == (&b.namespace, &b.pod, b.ip, b.verdict);
    let news = after.iter().filter(|new| is_bad(new.verdict) && !before.iter().any(|old| same(old, new)));
    let notice = |pod: &PodOnLan| {
        let set = cache.sets.get(&ObjectKey::new(&pod.namespace, &pod.stateful_set))?;
        let reason = if pod.verdict == Verdict::Silent { "Silent" } else { "WrongMac" };
        Some((
            set.handle.clone(),
            Notice::new(reason, format!("pod {} on {}: {}", pod.pod, pod.node, pod.message), true, now),
        ))
    };
    news.filter_map(notice).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arpscope_fleet::Inventory;
    use arpscope_model::timestamp;
    use serde_json::json;

    use super::*;

    const ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 80);
    const BEFORE: Mac = Mac([2, 0, 0, 0, 0, 1]);
    const AFTER: Mac = Mac([2, 0, 0, 0, 0, 2]);

    /// The verdicts at seconds 1,005, 1,155 and 1,160 on a pod that started on edge-2 at second 1,000. A listing gives
    /// a node, the MAC that it lists, and since when.
    fn verdicts(listings: &[(&str, Mac, i64)]) -> [Verdict; 3] {
        let observer = |&(node, mac, since): &(&str, Mac, i64)| {
            let coverage = json!({"link": "Up", "mode": "Active", "targets": [ADDRESS], "firstSweepDone": true, "offlineWithinSeconds": 150});
            let devices = json!({ADDRESS.to_string(): {"mac": mac, "state": "Online", "since": timestamp(since)}});
            let report = json!({"interfaces": {"eth0": {"coverage": coverage, "devices": devices}}});
            (
                Arc::new(Inventory::new(node.to_owned(), &serde_json::from_value(report).unwrap())),
                arpscope_fleet::Currency::Current { since: None },
            )
        };
        [1005, 1155, 1160].map(|now| {
            let lan = Lan::merge(listings.iter().map(observer).collect(), timestamp(now));
            let mut age =
                PodAge { started: Some(timestamp(1000)), now: timestamp(now), plan: &mut ReconcilePlan::default() };
            verdict(&lan, ADDRESS, Some(AFTER), Some("edge-2"), &mut age).0
        })
    }

    #[test]
    fn a_pod_in_trouble_is_listed_however_many_come_before_it() {
        for (healthy, faulty, unlisted) in [(300, 1, 0), (0, 300, 44)] {
            let pod = |n: usize| {
                let verdict = if n < healthy { "Confirmed" } else { "Silent" };
                json!({"namespace": "a", "pod": format!("db-{n}"), "statefulSet": "db", "node": "n", "ip": ADDRESS, "verdict": verdict})
            };
            let pods: Vec<_> = (0..healthy + faulty).map(pod).collect();
            let mut status: SiteStatus = serde_json::from_value(json!({"workloads": pods})).unwrap();
            truncate(&mut status);
            let listed = status.workloads.iter().filter(|pod| is_bad(pod.verdict)).count();
            assert_eq!(
                (status.workloads.len(), listed, status.unlisted_workload_faults),
                (256, faulty.min(256), unlisted)
            );
        }
    }

    #[test]
    fn a_moved_pods_former_mac_is_wrong_only_once_it_would_have_gone_offline() {
        use Verdict::*;
        assert_eq!(verdicts(&[("edge-1", AFTER, 1001), ("edge-2", BEFORE, 0)]), [Confirmed, Confirmed, WrongMac]);
        assert_eq!(verdicts(&[("edge-2", BEFORE, 0)]), [Unobserved, Unobserved, WrongMac]);
        assert_eq!(verdicts(&[("edge-2", BEFORE, 1002)]), [Unobserved, WrongMac, WrongMac]);
    }
}

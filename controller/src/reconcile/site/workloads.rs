//! StatefulSet pods that hold an address on the LAN, and what ARP says of each.

use std::{net::IpAddr, net::Ipv4Addr, time::Duration};

use arpscope_api::{DeviceFlag, Handle, Notice, ObjectKey, PodOnLan, Verdict, lan::Lan};
use arpscope_notation::Mac;
use jiff::Timestamp;

use crate::{
    plan::Plan,
    reconcile::some_of,
    world::{SetPod, World},
};

/// The time that the agents get to hear a new pod and to see its address's last holder off.
const SETTLING: Duration = Duration::from_secs(10);

pub(super) fn judge(world: &World, site: &str, lan: &Lan, now: Timestamp, plan: &mut Plan) -> Vec<PodOnLan> {
    let mut judged = Vec::new();
    for (set_key, set) in world.sets.group(site) {
        for (key, pod) in world.pods_of(set) {
            let Some(node) = &pod.node else { continue };
            for (ip, mac) in addresses_on(lan, node, pod) {
                let (mut verdict, mut message) =
                    verdict(lan, ip, mac, Some(node.as_str()).filter(|_| !pod.host_network));
                let settled_at = pod.running_since.and_then(|since| since.checked_add(SETTLING).ok());
                if is_bad(verdict) && settled_at.is_none_or(|at| now < at) {
                    (verdict, message) = (Verdict::Unobserved, "the pod has only just started".to_owned());
                    settled_at.into_iter().for_each(|at| plan.revisit(at));
                }
                let (namespace, stateful_set) = (key.namespace.clone(), set_key.name.clone());
                judged.push(PodOnLan {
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
    judged
}

fn is_bad(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Silent | Verdict::WrongMac)
}

/// The pod's addresses that some agent watches, each with the MAC that should answer for it.
fn addresses_on(lan: &Lan, node: &str, pod: &SetPod) -> Vec<(Ipv4Addr, Option<Mac>)> {
    let watched = |ip: Ipv4Addr| lan.observers().flat_map(|(it, _)| &it.views).any(|view| view.watched.contains(ip));
    if !pod.host_network {
        return pod.attachments.iter().copied().filter(|&(ip, _)| watched(ip)).collect();
    }
    // It has all of its node's addresses, and its own IP may be the one on the uplink.
    let macs = lan.observers().filter(|(observer, _)| observer.name == node).flat_map(|(observer, _)| observer.macs());
    let own = macs.flat_map(|mac| lan.of(mac)).filter(|entry| entry.has(DeviceFlag::Own));
    match (own.min_by_key(|entry| Some(IpAddr::V4(entry.ip)) != pod.ip), pod.ip) {
        (Some(entry), _) => vec![(entry.ip, Some(entry.mac))],
        (None, Some(IpAddr::V4(ip))) if watched(ip) => vec![(ip, None)],
        _ => Vec::new(),
    }
}

/// `blind` is the node that can't hear this address, because it is one of its own macvlan children's.
fn verdict(lan: &Lan, ip: Ipv4Addr, mac: Option<Mac>, blind: Option<&str>) -> (Verdict, String) {
    let answering = || lan.at(ip).iter().filter(|entry| entry.state.is_present());
    let others =
        answering().filter(|entry| mac.is_some_and(|mac| entry.mac != mac) && !entry.has(DeviceFlag::Multihomed));
    if let Some(others) = some_of(others.map(|entry| entry.mac)) {
        return (Verdict::WrongMac, format!("{others} answers for {ip}"));
    }
    match lan.could_see(Some(ip), blind) {
        _ if answering().next().is_some() => (Verdict::Confirmed, String::new()),
        Ok(()) => (Verdict::Silent, format!("nothing answers for {ip}")),
        Err(_) if lan.could_see(Some(ip), None).is_ok() => {
            (Verdict::Unobserved, "only its own node could tell, and a node can't hear its macvlan children".to_owned())
        }
        Err(blindness) => (Verdict::Unobserved, blindness.explain().1.to_owned()),
    }
}

/// An Event on the StatefulSet for each verdict that has turned bad.
pub(super) fn notices(world: &World, before: &[PodOnLan], after: &[PodOnLan], now: Timestamp) -> Vec<(Handle, Notice)> {
    let same =
        |a: &PodOnLan, b: &PodOnLan| (&a.namespace, &a.pod, a.ip, a.verdict) == (&b.namespace, &b.pod, b.ip, b.verdict);
    let news = after.iter().filter(|new| is_bad(new.verdict) && !before.iter().any(|old| same(old, new)));
    let notice = |it: &PodOnLan| {
        let set = world.sets.get(&ObjectKey::new(&it.namespace, &it.stateful_set))?;
        let reason = if it.verdict == Verdict::Silent { "Silent" } else { "WrongMac" };
        Some((
            set.handle.clone(),
            Notice::new(reason, format!("pod {} on {}: {}", it.pod, it.node, it.message), true, now),
        ))
    };
    news.filter_map(notice).collect()
}

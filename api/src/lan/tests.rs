use serde_json::{Value, json};

use super::*;
use crate::{ObjectKey, SiteStatus};

fn ip(n: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, 0, n)
}

fn mac(n: u8) -> Mac {
    Mac([0, 0x40, 0x8c, 0, 0, n])
}

/// The report of node `n`, which lists each `(address, MAC, state)`, changed by a merge patch.
fn observer(n: u8, devices: &[(u8, u8, &str)], patch: Value) -> Arc<Observer> {
    let mut listed = json!({});
    for &(address, device, state) in devices {
        let (entry, holder) =
            (&mut listed[ip(address).to_string()], json!({"state": state, "since": timestamp(n.into())}));
        if entry.is_null() {
            *entry = holder;
            entry["mac"] = json!(mac(device));
        } else {
            entry["others"][mac(device).to_string()] = holder;
        }
    }
    let coverage =
        json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.1-198.18.0.254"], "firstSweepDone": true});
    let mut report = json!({"interfaces": {"eth0": {"mac": mac(n), "coverage": coverage, "devices": listed}}});
    json_patch::merge(&mut report, &patch);
    Arc::new(Observer::new(format!("edge-{n}"), &serde_json::from_value(report).unwrap()))
}

fn merge(observers: Vec<(Arc<Observer>, bool)>) -> Lan {
    Lan::merge(observers, timestamp(1000))
}

fn condition(kind: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": "True", "reason": "", "message": "", "lastTransitionTime": timestamp(0)}]})
}

fn lan(reports: &[&[(u8, u8, &str)]]) -> Lan {
    merge((1..).zip(reports).map(|(n, devices)| (observer(n, devices, json!({})), true)).collect())
}

#[test]
fn a_device_that_three_nodes_see_counts_once_and_nodes_are_nodes() {
    let report = [(50, 50, "Online"), (51, 51, "Online"), (1, 1, "Online"), (60, 60, "Offline")];
    let lan = lan(&[&report, &report, &report]);
    let summary =
        lan.summary(&Known::new(&lan, &SiteStatus::default(), [(&ObjectKey::new("shop", "camera"), mac(51))]));
    assert_eq!(
        json!(summary),
        json!({"online": 3, "offline": 1, "conflicts": 0, "nodes": 1, "missing": 0, "unknown": 1})
    );
    assert_eq!(lan.seen_by(lan.at(ip(50))), ["edge-1", "edge-2", "edge-3"]);
}

#[test]
fn two_nodes_that_hear_different_macs_have_found_a_conflict() {
    let conflicts: Vec<_> = lan(&[&[(50, 50, "Online")], &[(50, 99, "Online")]]).conflicts().collect();
    assert_eq!(json!(conflicts), json!([{"ip": ip(50), "macs": [mac(50), mac(99)], "seenBy": ["edge-1", "edge-2"]}]));
}

#[test]
fn a_failover_that_one_node_has_yet_to_see_is_no_conflict() {
    assert_eq!(lan(&[&[(50, 50, "Online")], &[(50, 99, "Online"), (50, 50, "Offline")]]).conflicts().count(), 0);
}

#[test]
fn a_stale_report_never_counts_as_current() {
    let stale = (observer(1, &[(50, 50, "Online"), (51, 51, "Online")], json!({})), false);
    let lan = merge(vec![stale.clone(), (observer(2, &[(50, 99, "Online")], json!({})), true)]);
    assert_eq!(json!(lan.summary(&Known::default()).addresses), json!({"online": 1, "offline": 0, "conflicts": 0}));
    assert!(matches!(lan.find(mac(51), &[]), Finding::Absent(_)));
    assert!(matches!(merge(vec![stale]).find(mac(51), &[]), Finding::Unknown(UnknownReason::NoReportingAgent, _)));
}

#[test]
fn offline_needs_an_agent_that_could_have_seen_it() {
    let coverage = |coverage: Value| json!({"interfaces": {"eth0": {"coverage": coverage}}});
    for (patch, expected) in [
        (coverage(json!({"exclusions": ["198.18.0.51"]})), Finding::Absent(None)),
        (coverage(json!({"link": "Down"})), Finding::Unknown(UnknownReason::LinkDown, None)),
        (coverage(json!({"mode": "Passive"})), Finding::Unknown(UnknownReason::Passive, None)),
        (coverage(json!({"firstSweepDone": false})), Finding::Unknown(UnknownReason::SweepPending, None)),
        (coverage(json!({"exclusions": ["198.18.0.50"]})), Finding::Unknown(UnknownReason::Excluded, None)),
        (coverage(json!({"targets": ["198.18.1.1"]})), Finding::Unknown(UnknownReason::NotCovered, None)),
        (condition("Truncated"), Finding::Unknown(UnknownReason::Truncated, None)),
        (coverage(json!({"lossy": true})), Finding::Unknown(UnknownReason::Lossy, None)),
    ] {
        assert_eq!(merge(vec![(observer(1, &[], patch), true)]).find(mac(50), &[ip(50)]), expected);
    }
}

#[test]
fn a_garbled_report_hides_only_itself() {
    let status = json!({"liveness": {"state": "Reporting"}, "interfaces": {"eth0": {"devices": {"garbage": {}}}}});
    let status: crate::NodeConfigStatus = serde_json::from_value(status).unwrap();
    assert!(status.liveness.is_some() && status.report.is_none());
}

#[test]
fn a_device_with_no_known_address_could_be_on_any_watched_network() {
    for (link, expected) in [("Up", Finding::Absent(None)), ("Down", Finding::Unknown(UnknownReason::LinkDown, None))] {
        let coverage = json!({"link": link, "mode": "Active", "targets": ["198.18.1.1"], "firstSweepDone": true});
        let lan = merge(vec![(observer(1, &[], json!({"interfaces": {"eth1": {"coverage": coverage}}})), true)]);
        assert_eq!(lan.find(mac(50), &[]), expected);
    }
}

#[test]
fn a_lossy_observer_calls_no_address_free_but_its_verdicts_stand() {
    let clean = json!({"link": "Up", "mode": "Active", "targets": ["198.18.1.1"], "firstSweepDone": true});
    let patch = json!({"interfaces": {"eth0": {"coverage": {"lossy": true}}, "eth1": {"coverage": clean}}});
    let lan = merge(vec![(observer(1, &[(50, 50, "Offline")], patch), true)]);
    assert_eq!(lan.vouched_for().len(), 1, "only the other interface's");
    assert!(matches!(lan.find(mac(50), &[]), Finding::Absent(Some(_))) && lan.could_see(ip(50), None).is_ok());
}

#[test]
fn an_addresses_last_holder_gets_its_time_to_go_offline_before_it_is_a_conflict() {
    let patch = json!({"interfaces": {"eth0": {"coverage": {"offlineWithinSeconds": 150}}}});
    let observers = [(1, 99), (2, 50)].map(|(n, device)| (observer(n, &[(80, device, "Online")], patch.clone()), true));
    let lans = [156, 157].map(|now| Lan::merge(observers.to_vec(), timestamp(now)));
    assert_eq!(lans.map(|lan| (lan.conflicts().count(), lan.changes_at())), [(0, Some(timestamp(157))), (1, None)]);
}

#[test]
fn a_node_that_has_never_reported_is_known_by_its_address() {
    let (lan, node_addresses) = (lan(&[&[(12, 12, "Online")]]), [(ip(12), "edge-2".to_owned())].into());
    let (site, camera) = (SiteStatus { node_addresses, ..SiteStatus::default() }, ObjectKey::new("shop", "camera"));
    assert_eq!(Known::new(&lan, &site, []).role(&lan.entries()[0]), Role::Node("edge-2"));
    assert_eq!(Known::new(&lan, &site, [(&camera, mac(12))]).role(&lan.entries()[0]), Role::Device("shop/camera"));
}

#[test]
fn a_vlan_is_what_the_report_says_and_not_what_the_interface_is_called() {
    for (key, vlan, conflicts) in [("lan.2", json!(0), 1), ("camera", json!(2), 0), ("eth0.2", Value::Null, 0)] {
        let device = json!({"mac": mac(99), "state": "Online", "since": timestamp(0)});
        let other = json!({"interfaces": {key: {"vlan": vlan, "devices": {"198.18.0.50": device}}}});
        let lan = merge(vec![(observer(1, &[(50, 50, "Online")], json!({})), true), (observer(2, &[], other), true)]);
        assert_eq!(lan.conflicts().count(), conflicts, "{key}");
    }
}

#[test]
fn a_machine_was_last_seen_by_whoever_heard_it_last_unless_someone_still_does() {
    let absent = |n: u8, second: i64| {
        let machines =
            json!({"interfaces": {"eth0": {"machines": {mac(50).to_string(): {"lastSeen": timestamp(second)}}}}});
        (observer(n, &[(50, 50, "Offline")], machines), true)
    };
    assert_eq!(merge(vec![absent(1, 70), absent(2, 60)]).machine(mac(50)).unwrap().last_seen, Some(timestamp(70)));
    assert_eq!(
        merge(vec![absent(1, 70), (observer(2, &[(50, 50, "Online")], json!({})), true)]).machine(mac(50)),
        None
    );
}

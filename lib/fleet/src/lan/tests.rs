use serde_json::{Value, json};

use super::{Currency::Stale, *};
use crate::testing::{CURRENT, inventory, ip, mac};

fn merge(inventories: Vec<(Arc<Inventory>, Currency)>) -> Lan {
    Lan::merge(inventories, timestamp(1000))
}

fn condition(kind: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": "True", "reason": "", "message": "", "lastTransitionTime": timestamp(0)}]})
}

fn lan(reports: &[&[(u8, u8, &str)]]) -> Lan {
    merge((1..).zip(reports).map(|(n, devices)| (inventory(n, devices, json!({})), CURRENT)).collect())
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
fn a_node_that_comes_back_does_not_revive_what_went_while_it_was_away() {
    let patch = json!({"interfaces": {"eth0": {"coverage": {"offlineWithinSeconds": 150}}}});
    let returned = (inventory(1, &[(50, 50, "Online")], patch), Currency::Current { since: Some(timestamp(900)) });
    let at = |now: i64, other: &str| {
        let other = (inventory(2, &[(50, 50, other)], json!({})), CURRENT);
        let lan = Lan::merge(vec![returned.clone(), other], timestamp(now));
        (lan.bindings()[0].state, lan.changes_at())
    };
    assert_eq!(at(1000, "Offline"), (State::Offline, Some(timestamp(1055))));
    assert_eq!(at(1055, "Offline"), (State::Online, None), "by now it has heard the device itself");
    assert_eq!(at(1000, "Unknown").0, State::Unknown, "the other may have seen it go before losing its own link");
    assert_eq!(at(1055, "Unknown"), (State::Online, None));
}

#[test]
fn a_stale_report_never_counts_as_current() {
    let stale = (inventory(1, &[(50, 50, "Online"), (51, 51, "Online")], json!({})), Stale { since: None });
    let lan = merge(vec![stale.clone(), (inventory(2, &[(50, 99, "Online")], json!({})), CURRENT)]);
    assert_eq!(Vec::from_iter(lan.addresses().map(|(_, state)| state)), [State::Online, State::Unknown]);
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
        assert_eq!(merge(vec![(inventory(1, &[], patch), CURRENT)]).find(mac(50), &[ip(50)]), expected);
    }
}

#[test]
fn a_garbled_report_hides_only_itself() {
    let status = json!({"liveness": {"state": "Reporting"}, "interfaces": {"eth0": {"devices": {"garbage": {}}}}});
    let status: arpscope_api::NodeConfigStatus = serde_json::from_value(status).unwrap();
    assert!(status.liveness.is_some() && status.report.is_none());
}

#[test]
fn a_device_with_no_known_address_could_be_on_any_watched_network() {
    for (link, expected) in [("Up", Finding::Absent(None)), ("Down", Finding::Unknown(UnknownReason::LinkDown, None))] {
        let coverage = json!({"link": link, "mode": "Active", "targets": ["198.18.1.1"], "firstSweepDone": true});
        let lan = merge(vec![(inventory(1, &[], json!({"interfaces": {"eth1": {"coverage": coverage}}})), CURRENT)]);
        assert_eq!(lan.find(mac(50), &[]), expected);
    }
}

#[test]
fn a_lossy_observer_calls_no_address_free_but_its_verdicts_stand() {
    let clean = json!({"link": "Up", "mode": "Active", "targets": ["198.18.1.1"], "firstSweepDone": true});
    let patch = json!({"interfaces": {"eth0": {"coverage": {"lossy": true}}, "eth1": {"coverage": clean}}});
    let lan = merge(vec![(inventory(1, &[(50, 50, "Offline")], patch), CURRENT)]);
    assert_eq!(lan.vouched_for().len(), 1, "only the other interface's");
    assert!(matches!(lan.find(mac(50), &[]), Finding::Absent(Some(_))) && lan.could_see(ip(50), None).is_ok());
}

#[test]
fn an_addresses_last_holder_gets_its_time_to_go_offline_before_it_is_a_conflict() {
    let patch = json!({"interfaces": {"eth0": {"coverage": {"offlineWithinSeconds": 150}}}});
    let inventories =
        [(1, 99), (2, 50)].map(|(n, device)| (inventory(n, &[(80, device, "Online")], patch.clone()), CURRENT));
    let lans = [156, 157].map(|now| Lan::merge(inventories.to_vec(), timestamp(now)));
    assert_eq!(lans.map(|lan| (lan.conflicts().count(), lan.changes_at())), [(0, Some(timestamp(157))), (1, None)]);
}

#[test]
fn a_vlan_is_what_the_report_says_and_not_what_the_interface_is_called() {
    for (key, vlan, conflicts) in [("lan.2", json!(0), 1), ("camera", json!(2), 0), ("eth0.2", Value::Null, 0)] {
        let device = json!({"mac": mac(99), "state": "Online", "since": timestamp(0)});
        let other = json!({"interfaces": {key: {"vlan": vlan, "devices": {"198.18.0.50": device}}}});
        let lan =
            merge(vec![(inventory(1, &[(50, 50, "Online")], json!({})), CURRENT), (inventory(2, &[], other), CURRENT)]);
        assert_eq!(lan.conflicts().count(), conflicts, "{key}");
    }
}

#[test]
fn a_machine_was_last_seen_by_whoever_heard_it_last_unless_someone_still_does() {
    let absent = |n: u8, second: i64| {
        let machines =
            json!({"interfaces": {"eth0": {"machines": {mac(50).to_string(): {"lastSeen": timestamp(second)}}}}});
        (inventory(n, &[(50, 50, "Offline")], machines), CURRENT)
    };
    assert_eq!(merge(vec![absent(1, 70), absent(2, 60)]).machine(mac(50)).unwrap().last_seen, Some(timestamp(70)));
    assert_eq!(
        merge(vec![absent(1, 70), (inventory(2, &[(50, 50, "Online")], json!({})), CURRENT)]).machine(mac(50)),
        None
    );
}

use serde_json::{Value, json};

use super::*;
use crate::{
    Counts, Group,
    testing::{CURRENT, inventory, ip, mac},
};

fn device(name: &str, spec: Value, state: &str) -> Arc<Device> {
    let device = json!({"metadata": {"namespace": "shop", "name": name}, "spec": spec, "status": {"state": state}});
    Arc::new(serde_json::from_value(device).unwrap())
}

fn view(inventories: Vec<(Arc<Inventory>, Currency)>, devices: Vec<Arc<Device>>, status: Value) -> LanView {
    let mut site = json!({"metadata": {"name": "a"}, "spec": {"guests": [{"addresses": [ip(200)]}]}, "status": status});
    site["status"]["namespaces"] = json!(["shop"]);
    let site = Some(Arc::new(serde_json::from_value(site).unwrap()));
    LanSnapshot { id: LanId::Site("a".to_owned()), site, devices, inventories, wiring: Default::default() }
        .merge(arpscope_model::timestamp(1000))
}

fn current(listed: &[(u8, u8, &str)], machines: Value) -> Vec<(Arc<Inventory>, Currency)> {
    vec![(inventory(1, listed, json!({"interfaces": {"eth0": {"machines": machines}}})), CURRENT)]
}

fn told(view: &LanView) -> Vec<String> {
    view.rows().map(|row| format!("{} {} {}", row.title(), row.profile.role, row.state_label())).collect()
}

fn summary(view: &LanView) -> Value {
    json!(Counts::of(&view.rows().collect::<Vec<_>>()).summary())
}

#[test]
fn every_device_has_one_row() {
    let devices = vec![
        device("a-node", json!({"mac": mac(1)}), "Online"),
        device("b-twin", json!({"mac": mac(50)}), "Online"),
        device("c-twin", json!({"mac": mac(50)}), "Online"),
        device("d-laptop", json!({"mac": mac(60), "otherMacs": [mac(61)]}), "Online"),
        device("e-never", json!({"mac": mac(70)}), "Offline"),
        device("f-away", json!({"mac": mac(71), "presence": "Optional"}), "Offline"),
    ];
    let listed = [(1, 1, "Online"), (50, 50, "Online"), (60, 60, "Offline"), (61, 61, "Online")];
    let view = view(current(&listed, json!({})), devices, json!({}));
    let expected = [
        "a-node node Online",
        "b-twin device Online",
        "c-twin device Online",
        "d-laptop device Online",
        "e-never device Missing",
        "f-away device Offline",
    ];
    assert_eq!(told(&view), expected);
    assert_eq!(
        summary(&view),
        json!({"online": 4, "offline": 2, "conflicts": 0, "nodes": 1, "missing": 1, "unknown": 0})
    );
    assert_eq!(view.by_mac().count(), 6, "history keeps the laptop's two MACs apart, and the twins' one");
}

#[test]
fn strays_guests_and_machines_with_no_ipv4_address_are_not_unknown() {
    let machines = json!({
        mac(80).to_string(): {"addresses": ["192.168.0.9"], "stray": true},
        mac(81).to_string(): {"addresses": ["fe80::81"]},
    });
    let listed = [(50, 50, "Online"), (51, 50, "Online"), (52, 52, "Offline"), (200, 200, "Online")];
    let view = view(current(&listed, machines), Vec::new(), json!({}));
    let roles: Vec<Role> = view.rows().map(|row| row.profile.role).collect();
    assert_eq!(roles, [Role::Unknown, Role::Unknown, Role::Stray, Role::Overheard, Role::Guest]);
    let expected = json!({"online": 4, "offline": 1, "conflicts": 0, "nodes": 0, "missing": 0, "unknown": 1, "guests": 1, "strays": 1});
    assert_eq!(summary(&view), expected);
}

#[test]
fn a_machine_that_three_nodes_see_counts_once_and_two_rivals_make_one_conflict() {
    let listed = [(50, 50, "Online"), (60, 60, "Conflict"), (60, 61, "Conflict")];
    let inventories = (1..=3).map(|node| (inventory(node, &listed, json!({})), CURRENT));
    let view = view(inventories.collect(), Vec::new(), json!({}));
    assert_eq!(
        summary(&view),
        json!({"online": 1, "offline": 0, "conflicts": 1, "nodes": 0, "missing": 0, "unknown": 3})
    );
    assert_eq!(view.seen_by(&view.rows().next().unwrap()), ["edge-1", "edge-2", "edge-3"]);
}

#[test]
fn a_device_that_is_heard_only_as_a_stray_is_both_missing_and_a_stray() {
    let machines = json!({mac(50).to_string(): {"addresses": ["192.168.0.9"], "stray": true}});
    let view = view(current(&[], machines), vec![device("till", json!({"mac": mac(50)}), "Offline")], json!({}));
    assert_eq!(told(&view), ["till stray Missing"]);
    assert!(Group::Strays.contains(&view.rows().next().unwrap()));
}

#[test]
fn a_device_is_not_called_missing_on_a_verdict_that_has_outlived_the_reports() {
    let stale = vec![(inventory(1, &[(50, 50, "Offline")], json!({})), Currency::Stale { since: None })];
    let view = view(stale, vec![device("till", json!({"mac": mac(50)}), "Offline")], json!({}));
    assert_eq!(told(&view), ["till device Not observed"]);
}

#[test]
fn a_device_behind_a_repeater_hides_nothing_else_there() {
    let spec = json!({"mac": mac(50), "otherMacs": [mac(90)], "expectedIP": ip(50)});
    let listed = [(50, 90, "Online"), (51, 90, "Online")];
    let view = view(current(&listed, json!({})), vec![device("till", spec, "Online")], json!({}));
    let rows: Vec<_> = view.rows().map(|row| (row.profile.role, row.profile.addresses)).collect();
    assert_eq!(rows, [(Role::Device, vec![ip(50).into()]), (Role::Unknown, vec![ip(51).into()])]);
}

#[test]
fn a_node_that_has_never_reported_is_known_by_its_address() {
    let status = json!({"nodeAddresses": {ip(12).to_string(): "edge-2"}});
    let with = |devices| view(current(&[(12, 12, "Online")], json!({})), devices, status.clone());
    assert_eq!(told(&with(Vec::new())), ["edge-2 node Online"]);
    assert_eq!(told(&with(vec![device("camera", json!({"mac": mac(12)}), "Online")])), ["camera device Online"]);
}

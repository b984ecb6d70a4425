//! A relay's mirror against a hub, with no network between them but what a test makes of it.

use std::collections::BTreeMap;

use fastrand::Rng;
use miniz_oxide::deflate::compress_to_vec_zlib;
use serde_json::{Value, json};

use super::Rehearsal;
use crate::{
    intake::{Limits, Refusal, weight},
    relay::Mirror,
    scope::Scope,
    wire::{Key, Push},
};

const NOW: i64 = 1_800_000_000;

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

fn body(push: &impl serde::Serialize) -> Vec<u8> {
    compress_to_vec_zlib(&serde_json::to_vec(push).unwrap(), 1)
}

fn node(site: &str, machines: impl IntoIterator<Item = (u16, &'static str)>) -> Value {
    let mut eth0 =
        json!({"coverage": {"link": "Up", "mode": "Active", "targets": ["198.18.0.0/20"], "firstSweepDone": true}});
    let mut journal = json!({});
    for (n, state) in machines {
        let [high, low] = n.to_be_bytes();
        let (ip, mac) = (format!("198.18.{high}.{low}"), format!("00:40:8c:00:{high:02x}:{low:02x}"));
        eth0["devices"][&ip] = json!({"mac": mac, "state": state, "since": "2026-01-05T09:30:00Z"});
        eth0["machines"][&mac] =
            json!({"name": format!("till-{n}"), "type": "Computer", "model": "TCx 810", "sources": "DHCP"});
        journal[format!("{:06}", n % 200)] = json!(format!("2026-01-05T09:30:00Z Device{state} {ip} {mac}"));
    }
    let status =
        json!({"liveness": {"state": "Reporting"}, "summary": {}, "journal": journal, "interfaces": {"eth0": eth0}});
    json!({"metadata": {}, "spec": {"site": site}, "status": status})
}

fn site() -> Value {
    json!({"metadata": {}, "spec": {"guests": [{"localMac": true}]}, "status": {"namespaces": ["shop"]}})
}

fn device(site: &str, owner: u8) -> Value {
    let spec = json!({"mac": "00:40:8c:00:00:01", "owner": owner.to_string(), "expectedIP": "198.18.0.1"});
    json!({"metadata": {"labels": {"arpscope.dev/site": site}}, "spec": spec, "status": {"state": "Offline"}})
}

fn whole(objects: impl IntoIterator<Item = (String, Value)>) -> Vec<u8> {
    let change = |(key, patch): (String, Value)| json!({"key": key, "digest": (!patch.is_null()).then_some("0"), "patch": patch});
    body(&json!({"changes": objects.into_iter().map(change).collect::<Vec<_>>()}))
}

/// One request of a relay's. Says whether there was anything to send.
fn exchange(mirror: &mut Mirror, hub: &mut Rehearsal, loses_answer: bool) -> bool {
    let Some((push, sent)) = mirror.next_push() else {
        mirror.resume(hub.objects.iter().map(|(key, (tally, _))| (key.clone(), tally.digest.clone())).collect());
        return true;
    };
    match hub.push(&body(&push), NOW) {
        Ok(_) if loses_answer => {}
        Ok(holds) => mirror.on_stored(sent, &holds),
        Err(Refusal::OutOfStep) => mirror.forget_held(),
        Err(refusal) => panic!("{refusal:?}"),
    }
    !push.changes.is_empty() || mirror.held().is_none()
}

#[test]
fn the_hubs_copy_ends_as_the_clusters_whatever_either_side_loses() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut objects = BTreeMap::<Key, Value>::new();
        let mut mirror = Mirror::default();
        let mut hub = Rehearsal::new(Limits::DEFAULT);
        for _ in 0..60 {
            let name = ["a", "b", "c"][random.usize(..3)];
            let at = ["store", "depot"][random.usize(..2)];
            let machines: Vec<_> =
                (1..random.u16(1..9)).map(|n| (n, ["Online", "Offline"][random.usize(..2)])).collect();
            let (key, object) = match random.u8(..3) {
                0 => (key(&format!("nodes/{name}")), node(at, machines)),
                1 => (key(&format!("devices/shop/{name}")), device(at, random.u8(..3))),
                _ => (key(&format!("sites/{at}")), site()),
            };
            let object = Some(object).filter(|_| random.u8(..5) > 0);
            mirror.set(key.clone(), object.as_ref());
            objects.remove(&key);
            objects.extend(object.map(|object| (key, object)));
            match random.u8(..12) {
                0 => hub = Rehearsal::new(Limits::DEFAULT),
                1 => {
                    mirror = Mirror::default();
                    objects.iter().for_each(|(key, object)| mirror.set(key.clone(), Some(object)));
                }
                2..6 => {}
                fault => _ = exchange(&mut mirror, &mut hub, fault < 8),
            }
        }
        assert!((0..6).any(|_| !exchange(&mut mirror, &mut hub, false)), "seed {seed}");
        let held = hub.objects.iter().map(|(key, (_, json))| (key.clone(), serde_json::from_str(json).unwrap()));
        assert_eq!(held.collect::<BTreeMap<Key, Value>>(), objects, "seed {seed}");
        let sites = objects.keys().filter_map(|key| Some(format!("{}@shop", key.as_str().strip_prefix("sites/")?)));
        assert_eq!(hub.index.site_names(&Scope::All), sites.collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn one_change_sends_only_that_change() {
    let mut mirror = Mirror::default();
    let mut hub = Rehearsal::new(Limits::DEFAULT);
    let report = |last: &'static str| node("store", (1..2000).map(|n| (n, "Online")).chain([(2000, last)]));
    mirror.set(key("nodes/a"), Some(&report("Online")));
    while exchange(&mut mirror, &mut hub, false) {}
    mirror.set(key("nodes/a"), Some(&report("Offline")));
    let (push, _): (Push, _) = mirror.next_push().unwrap();
    assert!(serde_json::to_string(&push).unwrap().len() < 400, "{push:?}");
}

#[test]
fn the_fullest_report_that_an_agent_can_write_is_taken() {
    let fullest = node("store", (1..=4096).map(|n| (n, "Online")));
    let mut hub = Rehearsal::new(Limits::DEFAULT);
    for n in 0..6 {
        assert!(hub.push(&whole([(format!("nodes/n{n}"), fullest.clone())]), NOW).is_ok());
    }
    let refusal = hub.push(&whole([("nodes/n6".to_owned(), fullest)]), NOW).unwrap_err();
    assert_eq!(refusal.reason(), "the cluster has more than 25000 machines: raise the hub's console.maxMachines");
    assert_eq!(hub.objects.len(), 6);
}

#[test]
fn a_cluster_cannot_have_history_under_ever_new_names() {
    let mut hub = Rehearsal::new(Limits { sites: 1, ..Limits::DEFAULT });
    let mut rename = |n: u8| hub.push(&whole([("devices/shop/a".to_owned(), device(&format!("s{n}"), 0))]), NOW);
    assert!((0..4).all(|n| rename(n).is_ok()));
    assert!(rename(4).unwrap_err().reason().contains("more than 4 present and former Sites"));
    assert!(rename(0).is_ok());
}

#[test]
fn sizes_that_an_api_server_would_refuse_are_refused() {
    let interfaces: BTreeMap<String, Value> = (0..65).map(|n| (format!("eth{n}"), json!({}))).collect();
    for (patch, field) in [
        (json!({"status": {"interfaces": interfaces}}), "status.interfaces is"),
        (
            json!({"status": {"interfaces": {"eth0": {"subnets": vec!["10.0.0.0/8"; 65]}}}}),
            "status.interfaces.*.subnets",
        ),
        (json!({"status": {"interfaces": {"eth0": [null, null, vec!["10.0.0.0/8"; 65]]}}}), "status.interfaces.* is"),
        (json!({"unheard of": "x".repeat(40_000)}), "field * is"),
    ] {
        let mut object = node("store", []);
        json_patch::merge(&mut object, &patch);
        let refusal = Rehearsal::new(Limits::DEFAULT).push(&whole([("nodes/a".to_owned(), object)]), NOW).unwrap_err();
        assert!(refusal.reason().contains(field), "{refusal:?}");
    }
}

#[test]
fn brackets_in_a_machines_name_weigh_no_more_than_letters() {
    assert_eq!(weight(br#"{"name":"{[,\"{"}"#), weight(br#"{"name":"abcdef"}"#));
}

/// Puts something else in the place of one random value.
fn mutate(value: &mut Value, random: &mut Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children).filter(|_| random.u8(..8) > 0) {
        return mutate(child, random);
    }
    let others = [
        json!(null),
        json!(u64::MAX),
        json!(-1),
        json!([]),
        json!({}),
        json!(["store@victim"]),
        json!("store@victim"),
        json!("\0"),
        json!("0.0.0.0/0"),
        json!("9999-12-30T00:00:00Z"),
        json!("-009999-01-03T00:00:00Z"),
        json!("9999-12-30T00:00:00Z Unobserved -009999-01-03T00:00:00Z"),
    ];
    *value = random.choice(others).unwrap();
}

/// The rehearsal asserts that whatever is recorded is the cluster's own.
#[test]
fn no_push_panics_the_hub_or_speaks_for_another_cluster() {
    let mut random = Rng::with_seed(1);
    let mut hub = Rehearsal::new(Limits::DEFAULT);
    let mut taken = 0;
    for _ in 0..1500 {
        let mut objects = [
            ("sites/store".to_owned(), site()),
            ("nodes/a".to_owned(), node("store", [(1, "Offline"), (2, "Online")])),
            ("devices/shop/a".to_owned(), device("store", 0)),
        ];
        for _ in 0..2 {
            mutate(&mut objects[random.usize(..3)].1, &mut random);
        }
        taken += u32::from(hub.push(&whole(objects), NOW).is_ok());
    }
    assert!((300..1400).contains(&taken), "{taken}");
}

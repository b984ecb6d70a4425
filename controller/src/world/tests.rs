use serde_json::{Value, json};

use super::*;
use crate::testing::{key, object, set_node, set_site, world};

/// StatefulSets `a` and `b`, each at a Site of its own name, with the UIDs `a1` and `b1`.
fn with_sets() -> World {
    let mut world = world();
    ["a", "b"].into_iter().for_each(|name| set_set(&mut world, name, &format!("{name}1"), json!(name)));
    world.take_dirty();
    world
}

fn set_set(world: &mut World, name: &str, uid: &str, service: Value) {
    let metadata = json!({"name": name, "namespace": "shop", "uid": uid, "labels": {SITE_LABEL: name}});
    world.set_stateful_set(
        key(name),
        object(json!({"metadata": metadata, "spec": {"serviceName": service}})).and_then(SetInfo::new),
    );
}

fn pod(version: &str, set: &str, uid: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": set, "uid": uid, "controller": true});
    json!({"metadata": {"resourceVersion": version, "ownerReferences": [owner]}})
}

/// Delivers a pod, or with null its deletion, and gives the sets that this queues.
fn deliver(world: &mut World, pod: Value) -> Vec<String> {
    world.set_stateful_pod(key("pod-0"), Some(pod).filter(|pod| !pod.is_null()).and_then(object).and_then(SetPod::new));
    world.take_dirty().into_iter().map(|key| if let Key::Site(name) = key { name } else { panic!("{key:?}") }).collect()
}

fn pods_of(world: &World, set: &str) -> usize {
    world.pods_of(world.sets.get(&key(set)).unwrap()).count()
}

#[test]
fn an_add_an_update_and_a_delete_each_queue_the_set_but_an_unchanged_version_does_not() {
    let mut world = with_sets();
    let queued = [pod("1", "a", "a1"), pod("2", "a", "a1"), pod("2", "a", "a1"), Value::Null]
        .map(|pod| deliver(&mut world, pod).concat());
    assert_eq!(queued, ["a", "a", "", "a"]);
}

#[test]
fn a_changed_owner_queues_the_old_set_and_the_new() {
    let mut world = with_sets();
    deliver(&mut world, pod("1", "a", "a1"));
    assert_eq!(deliver(&mut world, pod("2", "b", "b1")), ["a", "b"]);
    assert_eq!([pods_of(&world, "a"), pods_of(&world, "b")], [0, 1]);
}

#[test]
fn the_owner_is_checked_by_kind_name_and_uid() {
    for (field, value) in
        [("kind", json!("ReplicaSet")), ("name", json!("c")), ("uid", json!("a0")), ("controller", json!(false))]
    {
        let (mut world, mut pod) = (with_sets(), pod("1", "a", "a1"));
        pod["metadata"]["ownerReferences"][0][field] = value;
        assert_eq!((deliver(&mut world, pod).len(), pods_of(&world, "a")), (0, 0), "{field}");
    }
}

#[test]
fn a_recreated_set_inherits_no_pods_and_one_with_no_service_takes_no_part() {
    let mut world = with_sets();
    deliver(&mut world, pod("1", "a", "a1"));
    set_set(&mut world, "a", "a2", json!("a"));
    assert_eq!(pods_of(&world, "a"), 0);
    for service in ["", "a\n198.18.0.9 bank"] {
        set_set(&mut world, "a", "a2", json!(service));
        assert!(world.sets.get(&key("a")).is_none());
    }
}

#[test]
fn a_terminating_pod_counts_as_deleted_even_when_first_seen() {
    let mut terminating = pod("2", "a", "a1");
    terminating["metadata"]["deletionTimestamp"] = json!("2026-01-05T09:30:00Z");
    let (mut running, mut restarted) = (with_sets(), with_sets());
    deliver(&mut running, pod("1", "a", "a1"));
    assert_eq!(deliver(&mut running, terminating.clone()), ["a"]);
    deliver(&mut restarted, terminating);
    assert_eq!([pods_of(&running, "a"), pods_of(&restarted, "a")], [0, 0]);
}

#[test]
fn a_report_queues_only_its_own_site_and_a_heartbeat_nothing() {
    let mut world = world();
    for site in (0..50).map(|n| format!("s{n}")) {
        set_site(&mut world, &site, json!({}), Value::Null);
        ["a", "b"]
            .into_iter()
            .for_each(|node| set_node(&mut world, &format!("{site}-{node}"), &site, json!({}), json!({})));
    }
    world.take_dirty();
    set_node(&mut world, "s7-a", "s7", json!({}), json!({"appliedHash": "new"}));
    let expected = [Key::Node("s7-a".into()), Key::Node("s7-b".into()), Key::Site("s7".into())];
    assert_eq!(world.take_dirty(), expected.into());
    world.set_node(
        "s7-a",
        object(json!({"metadata": {"name": "s7-a", "labels": {"site": "s7"}, "resourceVersion": "9"}}))
            .map(NodeInfo::new),
    );
    assert_eq!(world.take_dirty(), [].into());
}

#[test]
fn a_report_from_a_pod_is_current_only_while_an_agents_pod_is_ready() {
    let mut world = world();
    set_node(&mut world, "edge-1", "s", json!({}), json!({"agent": {"pod": true}}));
    assert_eq!(world.liveness("edge-1"), LivenessState::AgentDown);
    for (namespace, ready, expected) in [
        ("scanners", "True", LivenessState::AgentDown),
        ("shop", "True", LivenessState::Reporting),
        ("shop", "False", LivenessState::AgentDown),
    ] {
        let (labels, conditions) =
            (json!({"app.kubernetes.io/component": "agent"}), json!([{"type": "Ready", "status": ready}]));
        let pod = json!({"metadata": {"labels": labels}, "spec": {"nodeName": "edge-1"}, "status": {"conditions": conditions}});
        world.set_own_pod(ObjectKey::new(namespace, "agent"), object(pod).and_then(OwnPod::new));
        assert_eq!(world.liveness("edge-1"), expected);
    }
}

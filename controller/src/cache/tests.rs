use std::collections::BTreeSet;

use arpscope_api::{LivenessState, ObjectKey, SITE_LABEL};
use serde_json::{Value, json};

use super::*;
use crate::{
    key::Key,
    testing::{cache, key, object, set_node, set_site},
};

/// A cache with the StatefulSets `a` and `b`, each at a Site of the same name, with the UIDs `a1` and `b1`.
fn with_sets() -> Cache {
    let mut cache = cache();
    for name in ["a", "b"] {
        set_set(&mut cache, name, &format!("{name}1"), json!(name));
    }
    cache.take_dirty();
    cache
}

fn set_set(cache: &mut Cache, name: &str, uid: &str, service: Value) {
    let metadata = json!({"name": name, "namespace": "shop", "uid": uid, "labels": {SITE_LABEL: name}});
    cache.set_stateful_set(
        key(name),
        object(json!({"metadata": metadata, "spec": {"serviceName": service}})).and_then(SetInfo::new),
    );
}

fn pod(version: &str, set: &str, uid: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": set, "uid": uid, "controller": true});
    json!({"metadata": {"resourceVersion": version, "ownerReferences": [owner]}})
}

/// Delivers a pod, or its deletion if `pod` is null. Returns the Sites that are queued, which are named after their
/// sets.
fn deliver(cache: &mut Cache, pod: Value) -> Vec<String> {
    cache.set_stateful_pod(key("pod-0"), Some(pod).filter(|pod| !pod.is_null()).and_then(object).and_then(SetPod::new));
    cache.take_dirty().into_keys().map(|key| if let Key::Site(name) = key { name } else { panic!("{key:?}") }).collect()
}

fn pods_of(cache: &Cache, set: &str) -> usize {
    cache.pods_of(cache.sets.get(&key(set)).unwrap()).count()
}

#[test]
fn an_add_an_update_and_a_delete_each_queue_the_set_but_an_unchanged_version_does_not() {
    let mut cache = with_sets();
    let queued = [pod("1", "a", "a1"), pod("2", "a", "a1"), pod("2", "a", "a1"), Value::Null]
        .map(|pod| deliver(&mut cache, pod).concat());
    assert_eq!(queued, ["a", "a", "", "a"]);
}

#[test]
fn a_changed_owner_queues_the_old_set_and_the_new() {
    let mut cache = with_sets();
    deliver(&mut cache, pod("1", "a", "a1"));
    assert_eq!(deliver(&mut cache, pod("2", "b", "b1")), ["a", "b"]);
    assert_eq!([pods_of(&cache, "a"), pods_of(&cache, "b")], [0, 1]);
}

#[test]
fn the_owner_is_checked_by_kind_name_and_uid() {
    for (field, value) in
        [("kind", json!("ReplicaSet")), ("name", json!("c")), ("uid", json!("a0")), ("controller", json!(false))]
    {
        let mut cache = with_sets();
        let mut pod = pod("1", "a", "a1");
        pod["metadata"]["ownerReferences"][0][field] = value;
        assert_eq!((deliver(&mut cache, pod).len(), pods_of(&cache, "a")), (0, 0), "{field}");
    }
}

#[test]
fn a_recreated_set_inherits_no_pods_and_one_with_no_service_takes_no_part() {
    let mut cache = with_sets();
    deliver(&mut cache, pod("1", "a", "a1"));
    set_set(&mut cache, "a", "a2", json!("a"));
    assert_eq!(pods_of(&cache, "a"), 0);
    for service in ["", "a\n198.18.0.9 bank"] {
        set_set(&mut cache, "a", "a2", json!(service));
        assert!(cache.sets.get(&key("a")).is_none());
    }
}

#[test]
fn a_terminating_pod_counts_as_deleted_even_when_first_seen() {
    let mut terminating = pod("2", "a", "a1");
    terminating["metadata"]["deletionTimestamp"] = json!("2026-01-05T09:30:00Z");
    let mut running = with_sets();
    let mut restarted = with_sets();
    deliver(&mut running, pod("1", "a", "a1"));
    assert_eq!(deliver(&mut running, terminating.clone()), ["a"]);
    deliver(&mut restarted, terminating);
    assert_eq!([pods_of(&running, "a"), pods_of(&restarted, "a")], [0, 0]);
}

#[test]
fn a_report_queues_only_its_own_site_and_a_heartbeat_nothing() {
    let mut cache = cache();
    for site in (0..50).map(|n| format!("s{n}")) {
        set_site(&mut cache, &site, json!({}), Value::Null);
        for node in ["a", "b"] {
            set_node(&mut cache, &format!("{site}-{node}"), &site, json!({}), json!({}));
        }
    }
    cache.take_dirty();
    set_node(&mut cache, "s7-a", "s7", json!({}), json!({"appliedHash": "new"}));
    let expected = [Key::Node("s7-a".into()), Key::Node("s7-b".into()), Key::Site("s7".into())];
    assert_eq!(cache.take_dirty().into_keys().collect::<BTreeSet<_>>(), expected.into());
    cache.set_node(
        "s7-a",
        object(json!({"metadata": {"name": "s7-a", "labels": {"site": "s7"}, "resourceVersion": "9"}}))
            .map(NodeInfo::new),
    );
    assert_eq!(cache.take_dirty(), [].into());
}

#[test]
fn a_report_from_a_pod_is_current_only_while_an_agents_pod_is_ready() {
    let mut cache = cache();
    set_node(&mut cache, "edge-1", "s", json!({}), json!({"agent": {"pod": true}}));
    assert_eq!(cache.liveness("edge-1"), LivenessState::AgentDown);
    for (namespace, ready, expected) in [
        ("scanners", "True", LivenessState::AgentDown),
        ("shop", "True", LivenessState::Reporting),
        ("shop", "False", LivenessState::AgentDown),
    ] {
        let labels = json!({"app.kubernetes.io/component": "agent"});
        let conditions = json!([{"type": "Ready", "status": ready}]);
        let pod = json!({"metadata": {"labels": labels}, "spec": {"nodeName": "edge-1"}, "status": {"conditions": conditions}});
        cache.set_own_pod(ObjectKey::new(namespace, "agent"), object(pod).and_then(OwnPod::new));
        assert_eq!(cache.liveness("edge-1"), expected);
    }
}

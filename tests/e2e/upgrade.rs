//! A fleet that runs a release is upgraded to this build. `make test-slow` builds each release, and then runs this.

use std::{collections::BTreeSet, path::PathBuf};

use arpscope_lab::{Cluster, Json, Kubelet, Lan, Tap, eventually, image, ip, packaged_chart, repository, until};
use serde_json::{Value, json};

use crate::cluster::{resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    let trials = trials![old_and_new_agents_work_side_by_side_and_nothing_is_lost];
    trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect()
}

/// The commit of the release to start from, and the folder in which `scripts/build-release` built it.
fn release() -> (String, PathBuf) {
    let commit = std::env::var("ARPSCOPE_FROM").expect("run this through `make test-slow`");
    let folder = repository("target/released").join(&commit);
    (commit, folder)
}

fn agent_pods(cluster: &Cluster, node: &str) -> Vec<Json> {
    cluster
        .get(&format!("pods?labelSelector=app.kubernetes.io/component%3Dagent&fieldSelector=spec.nodeName%3D{node}"))
        .list("items")
}

/// Stops the release's agent on a node, once the new one is waiting beside it, and waits for the new one to sweep.
fn hand_over(cluster: &Cluster, node: &Kubelet, commit: &str) {
    let pods = until(
        || agent_pods(cluster, &node.name),
        |pods| pods.len() == 2 && pods.iter().all(|pod| pod.text("status/phase") == "Running"),
    );
    let old = pods.iter().find(|pod| pod.text("spec/containers/0/image").ends_with(commit)).unwrap();
    cluster.sh(&format!("kubectl delete pod {}", old.text("metadata/name")));
    cluster.wait_until_gone(&format!("pods/{}", old.text("metadata/name")));
    // The first release doesn't report this field.
    cluster.wait_for(&format!("cnc/{}", node.name), "status/interfaces/eth0/vlan", 0);
    eventually(|| node.host.get("127.0.0.1:9711/metrics").1.contains("sweep_complete{"));
}

fn last_seen(node: &Kubelet, address: &str) -> i64 {
    let devices = Json::parse(&node.host.get("127.0.0.1:9711/devices").1).list("devices");
    let device = devices.iter().find(|device| device.text("ip") == address).unwrap();
    arpscope_lab::sh(&format!("date +%s -d {}", device.text("lastSeen"))).trim().parse().unwrap()
}

/// Lists the holders in a report's `devices`, as one line of address, MAC and state for each.
fn holders(devices: &Value) -> BTreeSet<String> {
    let devices = devices.as_object().into_iter().flatten();
    devices.map(|(ip, device)| format!("{} {} {}", json!(ip), device["mac"], device["state"])).collect()
}

/// Lists the holders in the checkpoint of a node's only agent. The first format kept a whole report.
fn checkpointed(node: &Kubelet) -> BTreeSet<String> {
    let agent = format!("$(grep -las NODE_NAME={} /proc/*/environ | xargs dirname | head -1)", node.name);
    let file = format!("{agent}/root/var/lib/arpscope/checkpoint.json");
    let checkpoint = Json::parse(&arpscope_lab::sh(&format!("cat {file} || true")));
    if checkpoint.at("version") == 1 {
        return holders(checkpoint.at("report/interfaces/eth0/devices"));
    }
    let bindings = checkpoint.list("segments/eth0/bindings").into_iter();
    bindings.map(|binding| format!("{} {} {}", binding.at("ip"), binding.at("mac"), binding.at("state"))).collect()
}

fn old_and_new_agents_work_side_by_side_and_nothing_is_lost() {
    let ((commit, released), cluster, lan) = (release(), Cluster::full(), Lan::empty());
    let images = [released.join("built/arpscope.tar"), image()];
    let nodes = [1, 2].map(|n| {
        let host = lan.plug(&format!("198.18.0.1{n}/24"), &format!("00:1b:21:00:00:1{n}"));
        cluster.join_with_images(&format!("edge-{n}"), &host, "site=store-12", &images)
    });
    let [_stays, leaves] = [50, 51].map(|n| lan.camera(n));

    // A new agent waits beside the old until the test stops that one.
    let scan = json!({"sweepInterval": "3s", "refreshInterval": "2s", "offlineAfter": "10s"});
    let agent = json!({"scan": scan, "minReadySeconds": 3600, "maxSurge": 2});
    let mut values = json!({"image": {"tag": commit}, "agent": agent});
    let has_history = released.join("console").exists();
    if has_history {
        cluster.add_volume();
        values["console"] = json!({"enabled": true});
    }
    cluster.helm(&released.join("charts/arpscope"), &values);
    let scan = json!({"rate": 300, "exclude": ["198.18.0.7"]});
    cluster.apply(&site(
        "store-12",
        json!({"scan": scan, "lanRate": 400, "rollout": {"soak": "1s"}, "client": {"enabled": true}}),
    ));
    cluster.apply(&resource("Device", "door", Some("store-12"), json!({"mac": "00:40:8c:00:00:50"})));
    let all_updated =
        || cluster.wait_for("sites/store-12", "status/nodes", json!({"total": 2, "reporting": 2, "updated": 2}));
    all_updated();
    cluster.patch("cnc/edge-2", &json!({"spec": {"override": {"exclude": ["198.18.0.9"]}}}));
    let wait_on_both = |state: &str| {
        for node in ["cnc/edge-1", "cnc/edge-2"] {
            cluster.wait(node, |config| {
                config.device("198.18.0.51", "state") == state
                    && config.at("status/sweptGeneration") == config.at("metadata/generation")
            });
        }
    };
    wait_on_both("Online");
    lan.set_cable(&leaves, false);
    wait_on_both("Offline");
    for node in &nodes {
        cluster.wait_for_event(&node.name, "DeviceOffline");
    }

    let memory = |node: &Kubelet| {
        let devices = cluster.get(&format!("cnc/{}", node.name)).at("status/interfaces/eth0/devices").clone();
        (devices, cluster.events(&node.name).iter().filter(|event| event.text("involvedObject/kind") != "Node").count())
    };
    let (before, left_at) = (nodes.each_ref().map(memory), last_seen(&nodes[0], "198.18.0.51"));
    let checkpoint = until(|| checkpointed(&nodes[0]), |devices| *devices == holders(&before[0].0));
    let old_plugin = format!("{}/built/kubectl-arpscope", released.display());
    let history = |plugin: &str| {
        let told = Json::parse(&cluster.run(&format!("{plugin} history 00:40:8c:00:00:51 -o json")).out);
        let outages = told.list("outages").into_iter().map(|outage| outage.text("from").to_owned());
        let changes =
            told.list("items").into_iter().map(|change| format!("{} {}", change.text("at"), change.text("kind")));
        outages.chain(changes).collect::<Vec<_>>()
    };
    let recorded = has_history.then(|| until(|| history(&old_plugin), |told| told.concat().contains("DeviceOffline")));
    // The first release lacks a right that the lab's API server demands of whoever sets an owner.
    let door = cluster
        .wait("devices/door", |door| commit == "38e0dd6" || door.text("metadata/ownerReferences/0/kind") == "Site");
    let taps = nodes.each_ref().map(|node| lan.tap(&node.host, None));

    let chart = packaged_chart();
    cluster.sh(&format!("helm show crds {} | kubectl apply --server-side --force-conflicts -f -", chart.display()));
    cluster.helm(&chart, &json!({"image": {"tag": "dev"}}));
    cluster.wait_for(
        "sites/store-12",
        "status/rateShares",
        json!({"edge-1": {"granted": 200}, "edge-2": {"granted": 200}}),
    );
    hand_over(&cluster, &nodes[0], &commit);

    let is_old = |pod: &Json| pod.text("spec/containers/0/image").ends_with(&commit);
    assert!(agent_pods(&cluster, "edge-2").iter().any(is_old), "edge-2 still runs the release");
    assert!((left_at - 3..=left_at).contains(&last_seen(&nodes[0], "198.18.0.51")));
    cluster.wait_for("devices/door", "status/seenBy", json!(["edge-1", "edge-2"]));
    for plugin in [old_plugin.as_str(), "kubectl-arpscope"] {
        until(
            || cluster.run(&format!("{plugin} whohas door")),
            |run| run.out.contains("seen by edge-1, edge-2") && run.err.is_empty(),
        );
    }
    cluster.patch("sites/store-12", &json!({"spec": {"lanRate": 500}}));
    for node in ["cnc/edge-1", "cnc/edge-2"] {
        cluster.wait_for(node, "status/interfaces/eth0/coverage/rate", 250);
    }

    hand_over(&cluster, &nodes[1], &commit);
    assert!(all_updated().condition("Ready").starts_with("True"));
    cluster.wait_for("sites/store-12", "status/client/state", "Running");
    assert_eq!(nodes.each_ref().map(memory), before);
    let [first, second] = taps.each_ref().map(Tap::targets);
    assert!(first.contains(&ip(9)) && !second.contains(&ip(9)) && !first.contains(&ip(7)) && !second.contains(&ip(7)));
    // The taps also count the kernels' replies to each other.
    assert!(Tap::busiest_second(&taps) <= 520, "{}", Tap::busiest_second(&taps));

    until(|| checkpointed(&nodes[0]), |devices| *devices == checkpoint);
    if let Some(recorded) = recorded {
        cluster.sh("kubectl rollout status statefulset/arpscope-console --timeout 90s");
        until(|| history("kubectl-arpscope"), |told| *told == recorded);
    }
    // No pod has the account that reads every node's object any more, so the next upgrade takes it away.
    cluster.helm(&chart, &json!({}));
    cluster.wait_until_gone("serviceaccounts/arpscope-agent");
    cluster.sh("kubectl delete site store-12 --cascade=foreground");
    let kept = cluster.wait("devices/door", |device| device.condition("Ready").contains("SiteNotFound"));
    assert_eq!(["metadata/uid", "spec"].map(|path| kept.at(path)), ["metadata/uid", "spec"].map(|path| door.at(path)));
}

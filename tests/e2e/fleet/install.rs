//! Installing, upgrading and removing the chart.

use std::fs;

use arpscope_lab::{Json, Tap, eventually, repository, scratch, until};
use serde_json::json;

use super::{FLEET, Fleet};
use crate::cluster::resource;

pub(super) fn locked_down_pods_report_the_lan() {
    let cluster = &FLEET.cluster;
    for node in ["cnc/edge-1", "cnc/edge-2"] {
        cluster.wait(node, |config| config.device("198.18.0.50", "vendor") == "Axis Communications AB");
    }
    let agent = Fleet::processes("environ", "NODE_NAME=edge-1").remove(0);
    let status = fs::read_to_string(format!("/proc/{agent}/status")).unwrap();
    for line in [
        "Uid:\t65532",
        "CapPrm:\t0000000000002000",
        "CapEff:\t0000000000000000",
        "CapBnd:\t0000000000002000",
        "NoNewPrivs:\t1",
        "Seccomp:\t2",
    ] {
        assert!(status.contains(line), "{line} in {status}");
    }
    assert_eq!(
        fs::write(format!("/proc/{agent}/root/x"), "").unwrap_err().kind(),
        std::io::ErrorKind::ReadOnlyFilesystem
    );

    let warnings = cluster.run("kubectl label --dry-run=server --overwrite namespace arpscope pod-security.kubernetes.io/enforce=restricted").err;
    assert!(warnings.contains("arpscope-agent") && !warnings.contains("arpscope-con"), "{warnings}");
}

pub(super) fn the_image_is_small_and_the_archive_runs() {
    let cluster = &FLEET.cluster;
    let layer = {
        let archive = repository("target/image/arpscope.tar");
        let manifest = arpscope_lab::Json::parse(&cluster.sh(&format!("tar -xOf {} manifest.json", archive.display())));
        cluster.sh(&format!("tar -xOf {} {} | tar -tv 2>/dev/null", archive.display(), manifest.text("0/Layers/0")))
    };
    let sizes: Vec<u64> = layer
        .lines()
        .filter(|line| line.starts_with('-'))
        .map(|line| line.split_whitespace().nth(2).unwrap().parse().unwrap())
        .collect();
    let console = fs::metadata(arpscope_lab::program("arpscope-console")).unwrap().len();
    let total: u64 = sizes.iter().sum();
    assert!(sizes.len() == 3 && total - console <= 30_000_000 && total <= 45_000_000, "{layer}");

    let (dist, elsewhere) = (repository("target/dist"), scratch("unpacked"));
    let unpacked = format!(
        "cd {}; tar -xzf {}/arpscope-*.tar.gz; ./arpscope-*/arpscope scan -x 198.18.0.50",
        elsewhere.display(),
        dist.display()
    );
    assert!(FLEET.nodes[0].host.sh(&unpacked).contains("Axis"));
}

pub(super) fn an_agents_token_is_good_only_for_its_own_node() {
    let (cluster, agent) = (&FLEET.cluster, Fleet::processes("environ", "NODE_NAME=edge-1").remove(0));
    let kubectl = |arguments: &str| FLEET.kubectl_as(&agent, arguments);
    kubectl("get cnc").fails_with(&["cannot list"]);
    kubectl("create token -n arpscope-nodes node-edge-2").fails_with(&["the node that its pod is on"]);
    let token = kubectl("create token -n arpscope-nodes node-edge-1").ok();
    let read = |node: &str| kubectl(&format!("--token {} get cnc --field-selector metadata.name={node}", token.trim()));
    assert!(read("edge-1").ok().contains("store-12"));
    read("edge-2").fails_with(&["cannot list"]);

    cluster
        .try_apply(&resource("Device", "stray", None, json!({"mac": "00408c000001"})))
        .fails_with(&["needs the label"]);
    cluster.run("kubectl label device door arpscope.dev/site=other --overwrite").fails_with(&["cannot be changed"]);
    let may = |what: &str| {
        cluster.run(&format!("kubectl auth can-i --as system:serviceaccount:arpscope:arpscope-controller {what}")).out
    };
    assert_eq!(
        [may("create services -n arpscope"), may("create services -n default"), may("get secrets")],
        ["yes\n", "no\n", "no\n"]
    );
}

fn is_upgraded(pod: &Json, mark: &str) -> bool {
    pod.text("metadata/annotations/mark") == mark && pod.condition("Ready").starts_with("True")
}

pub(super) fn an_upgrade_loses_nothing_even_with_an_uplink_cut() {
    let cluster = &FLEET.cluster;
    let memory = |node: &str| {
        let config = cluster.get(&format!("cnc/{node}"));
        // The kubelet has Events of its own, and the switch of another test may only now be reported gone.
        let events = cluster.events(node).into_iter().filter(|event| event.text("involvedObject/kind") != "Node");
        let told = events.map(|event| event.text("message").to_owned()).filter(|text| !text.starts_with("198.18.0.2 "));
        (["198.18.0.50", "198.18.0.51"].map(|ip| config.device(ip, "since").to_owned()), Vec::from_iter(told))
    };
    let upgrade = |mark: &str| {
        cluster.sh(&format!(
            "helm show crds {} | kubectl apply --server-side --force-conflicts -f -",
            FLEET.chart.display()
        ));
        cluster.helm(&FLEET.chart, &json!({"agent": {"podAnnotations": {"mark": mark}}}));
    };
    FLEET.nodes.iter().for_each(|node| {
        drop(cluster.wait(&format!("cnc/{}", node.name), |config| config.at("status/summary/online") == 4))
    });
    let (before, tap) = (["edge-1", "edge-2"].map(memory), FLEET.lan.tap(&FLEET.nodes[0].host, None));
    upgrade("one");
    until(
        || FLEET.pods("agent"),
        |pods| {
            assert!(
                pods.iter().filter(|pod| pod.condition("Ready").starts_with("True")).count() >= 2,
                "a node was left without an agent"
            );
            pods.len() == 2 && pods.iter().all(|pod| is_upgraded(pod, "one"))
        },
    );
    eventually(|| FLEET.nodes.iter().all(|node| node.host.get("127.0.0.1:9711/metrics").1.contains("sweep_complete")));
    assert_eq!(["edge-1", "edge-2"].map(memory), before);
    // The tap also counts the kernel's replies to the other node. Two agents would send 600.
    let busiest = Tap::busiest_second([&tap]);
    assert!(busiest <= 320, "two agents probed at once: {busiest} frames in a second");

    cluster.set_uplink(&FLEET.nodes[1].host, false);
    cluster.wait_for("cnc/edge-2", "status/liveness/state", "Unreachable");
    upgrade("two");
    until(
        || FLEET.pods("agent"),
        |pods| pods.iter().filter(|pod| pod.text("spec/nodeName") == "edge-1").all(|pod| is_upgraded(pod, "two")),
    );
    cluster.wait_for("cnc/edge-2", "status/liveness/onLan", "True");
    cluster.set_uplink(&FLEET.nodes[1].host, true);
    until(|| FLEET.pods("agent"), |pods| pods.len() == 2 && pods.iter().all(|pod| is_upgraded(pod, "two")));
    FLEET.wait_until_reporting(2);
    assert_eq!(["edge-1", "edge-2"].map(|node| memory(node).0), before.map(|(since, _)| since));
}

/// The new agents also reach the API server by its own address.
pub(super) fn on_delete_leaves_agents_running_until_each_is_deleted() {
    let cluster = &FLEET.cluster;
    let names = || FLEET.pods("agent").iter().map(|pod| pod.text("metadata/name").to_owned()).collect::<Vec<_>>();
    let (before, annotations) = (names(), json!({"mark": "direct"}));
    let agent = json!({"updateStrategy": "OnDelete", "apiServer": "https://192.0.2.1", "podAnnotations": annotations});
    cluster.helm(&FLEET.chart, &json!({"agent": agent}));
    cluster
        .wait("daemonsets/arpscope-agent", |set| set.at("status/observedGeneration") == set.at("metadata/generation"));
    assert_eq!(names(), before);
    cluster.sh("kubectl delete pods -l app.kubernetes.io/component=agent");
    until(|| FLEET.pods("agent"), |pods| pods.len() == 2 && pods.iter().all(|pod| is_upgraded(pod, "direct")));
    cluster.helm(&FLEET.chart, &json!({"agent": {"updateStrategy": "RollingUpdate"}}));
    FLEET.wait_until_reporting(2);
}

pub(super) fn the_controller_prefers_the_control_plane_and_leaves_a_lost_node() {
    let (cluster, role) = (&FLEET.cluster, "node-role.kubernetes.io/control-plane");
    let wait_until_on = |node: &str| {
        let running =
            || FLEET.pods("controller").into_iter().filter(|pod| pod.at("metadata/deletionTimestamp").is_null());
        let is_there = |pod: &Json| pod.text("spec/nodeName") == node && pod.condition("Ready").starts_with("True");
        until(|| running().collect::<Vec<_>>(), |pods| pods.len() == 1 && is_there(&pods[0]));
    };
    cluster.sh(&format!("kubectl label node edge-2 {role}=; kubectl taint node edge-2 {role}:NoSchedule"));
    let anywhere = json!({"kubernetes.io/hostname": null});
    cluster.helm(&FLEET.chart, &json!({"controller": {"replicas": 1, "nodeSelector": anywhere}}));
    wait_until_on("edge-2");
    cluster.set_uplink(&FLEET.nodes[1].host, false);
    wait_until_on("edge-1");
    cluster.wait_for("cnc/edge-2", "status/liveness/state", "Unreachable");
    cluster.sh(&format!("kubectl label node edge-2 {role}-; kubectl taint node edge-2 {role}-"));
    cluster.set_uplink(&FLEET.nodes[1].host, true);
    FLEET.wait_until_reporting(2);
}

pub(super) fn a_node_joins_and_leaves() {
    let cluster = &FLEET.cluster;
    let node = cluster.join("edge-3", &FLEET.lan.plug("198.18.0.13/24", ""), "site=store-12");
    cluster.sh("kubectl taint node edge-3 edge=true:NoExecute");
    FLEET.wait_until_reporting(3);
    cluster.wait("cnc/edge-3", |config| config.device("198.18.0.50", "state") == "Online");
    drop(node);
    cluster.sh("kubectl delete node edge-3");
    cluster.wait_until_gone("cnc/edge-3");
    cluster.sh("kubectl delete pods --field-selector spec.nodeName=edge-3 --force");
    FLEET.wait_until_reporting(2);
}

pub(super) fn an_uninstall_leaves_only_users_resources() {
    let cluster = &FLEET.cluster;
    cluster.apply(&resource("Arpscan", "kept", None, json!({})));
    cluster.patch("sites/store-12", &json!({"spec": {"client": {"enabled": true}, "deletionPolicy": "DeleteDevices"}}));
    cluster.wait_for("sites/store-12", "metadata/finalizers/0", "arpscope.dev/delete-devices");
    cluster.wait_for("arpscans/kept", "status/phase", "Running");
    cluster.wait_for("sites/store-12", "status/client/state", "Running");

    cluster.sh("helm uninstall arpscope --namespace arpscope");
    let leftovers = "kubectl get -o name pods,deployments,daemonsets,jobs,services,roles,rolebindings,serviceaccounts,leases,configmaps";
    until(|| cluster.sh(leftovers), |names| names == "serviceaccount/default\nconfigmap/kube-root-ca.crt\n");
    let everywhere = "kubectl get -o name clusterroles,clusterrolebindings,validatingadmissionpolicies,namespaces";
    until(|| cluster.sh(everywhere), |names| !names.contains("arpscope-"));
    assert!(
        ["sites/store-12", "devices/door", "arpscans/kept", "cnc/edge-1"]
            .iter()
            .all(|object| cluster.get(object).exists())
    );
    let found = cluster.run("kubectl arpscope whohas 198.18.0.50");
    assert!(found.err.contains("no controller is running") && found.out.contains("Unknown since"), "{found:?}");
    cluster.sh("kubectl delete arpscan/kept site/store-12 --timeout 20s");
    assert!(cluster.get("devices/door").exists());
}

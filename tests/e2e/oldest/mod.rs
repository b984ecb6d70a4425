//! The chart on the oldest API server that it supports. arpscope runs as plain processes, under the chart's accounts.

mod access;
mod chart_values;
mod sign_in;

use std::sync::{LazyLock, Mutex};

use arpscope_lab::{Agent, Cluster, FAST, Host, Json, Lan, Process, repository, until};
use serde_json::json;

use crate::cluster::{node, resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    let own = trials![
        the_chart_installs_and_works,
        a_viewer_reads_our_events_and_no_others,
        without_the_controller_nothing_says_that_all_is_well,
    ];
    [own, access::trials(), chart_values::trials(), sign_in::trials()].into_iter().flatten().collect()
}

struct Install {
    cluster: Cluster,
    controller: Mutex<Process>,
    lan: Lan,
    _agent: Agent,
    _camera: Host,
}

const VIEWER: &str = "--kubeconfig /run/lab/kubeconfig-viewer";

fn start_controller() -> Process {
    Process::start(
        "env KUBECONFIG=/run/lab/kubeconfig-arpscope-controller arpscope-controller --account-namespace arpscope-nodes",
    )
}

static INSTALL: LazyLock<Install> = LazyLock::new(|| {
    let (cluster, lan) = (Cluster::start_oldest(), Lan::empty());
    let viewers = json!([{"kind": "ServiceAccount", "name": "viewer", "namespace": "arpscope"}]);
    cluster.helm(&repository("charts/arpscope"), &json!({"viewers": viewers}));
    let host = node(&cluster, &lan, "old", 1);
    // An agent's token names its node only if it is bound to a pod there.
    let spec = json!({"nodeName": "old-1", "serviceAccountName": "arpscope-agent-login", "containers": [{"name": "a", "image": "a"}]});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent"}, "spec": spec}));
    cluster.sh("kubectl create serviceaccount viewer");
    for (account, flags) in [
        ("viewer", ""),
        ("arpscope-controller", ""),
        ("arpscope-agent-login", "--bound-object-kind Pod --bound-object-name agent"),
    ] {
        cluster.write_kubeconfig(
            account,
            &json!({"token": cluster.sh(&format!("kubectl create token {account} {flags}")).trim()}),
        );
    }
    let line = format!(
        "env KUBECONFIG=/run/lab/kubeconfig-arpscope-agent-login arpscope agent --node-name old-1 --account-namespace arpscope-nodes {FAST}"
    );
    let (controller, agent) = (start_controller(), Agent { process: host.start(&line), host });
    let camera = lan.camera(50);
    cluster.apply(&site("old", json!({"scan": {"exclude": ["198.18.0.100-109"]}})));
    cluster.apply(&resource(
        "Device",
        "door",
        Some("old"),
        json!({"mac": "00408c000050", "expectedIP": "198.18.0.50"}),
    ));
    cluster.wait_for("devices/door", "status/state", "Online");
    Install { cluster, controller: controller.into(), lan, _agent: agent, _camera: camera }
});

fn the_chart_installs_and_works() {
    let cluster = &INSTALL.cluster;
    assert_eq!(cluster.run("kubectl get --raw /version").json().text("minor"), "30");
    cluster.wait_for("cnc/old-1", "status/interfaces/eth0/coverage/exclusions", json!(["198.18.0.100-198.18.0.109"]));
    cluster.wait_for_event("old-1", "FirstSweepDone");
    let misspelt = json!({"mac": "00408c000051", "expectedIP": "198.18.0.256"});
    cluster.try_apply(&resource("Device", "refused", Some("old"), misspelt)).fails_with(&["spec.expectedIP"]);
}

fn a_viewer_reads_our_events_and_no_others() {
    let cluster = &INSTALL.cluster;
    let wait_until_described = |object: &str, reason: &str| {
        let described = || cluster.sh(&format!("kubectl {VIEWER} describe {object}"));
        until(described, |text| text.split_once("\nEvents:").is_some_and(|(_, events)| events.contains(reason)));
    };
    wait_until_described("devices.edge.arpscope.dev door", "DeviceOnline");
    let of_the_node = || cluster.sh(&format!("kubectl {VIEWER} events -n default --for customnodeconfig/old-1"));
    until(of_the_node, |events| events.contains("FirstSweepDone"));
    cluster.run(&format!("kubectl {VIEWER} get events -n kube-system")).fails_with(&["forbidden"]);
    // For an object with no namespace, kubectl asks for the Events of all.
    let requests = cluster.run(&format!("kubectl {VIEWER} describe cnc old-1 -v 6")).err;
    assert!(requests.contains("/api/v1/events?"), "{requests}");
    cluster.helm(&repository("charts/arpscope"), &json!({"viewersSeeAllEvents": true}));
    wait_until_described("cnc old-1", "FirstSweepDone");
    let found = cluster.run(&format!("kubectl arpscope whohas door {VIEWER}"));
    assert_eq!((found.code, found.err.as_str()), (Some(0), ""));
}

fn without_the_controller_nothing_says_that_all_is_well() {
    let (cluster, mut controller) = (&INSTALL.cluster, INSTALL.controller.lock().unwrap());
    let plugin = |command: &str| cluster.run(&format!("kubectl arpscope {command} {VIEWER}"));
    let door = || Json::parse(&plugin("whohas door -o json").out);
    assert_eq!(door().at("devices/0/since"), cluster.get("devices/door").at("status/since"));
    let watch = Process::start(&format!("kubectl-arpscope devices --watch {VIEWER}"));
    watch.wait_for_log("198.18.0.50");

    controller.kill();
    until(|| plugin("doctor"), |run| run.code == Some(1) && run.err.contains("the controller has not run since"));
    watch.wait_for_log("the controller has not run since");
    cluster.set_reachable("old-1", false);
    let lost_at = cluster.get("nodes/old-1").at("status/conditions/0/lastTransitionTime").clone();
    let door = door();
    assert_eq!((door.text("devices/0/state"), door.at("devices/0/since")), ("Unknown", &lost_at));
    assert!(plugin("doctor").out.contains("old-1: it is unreachable"));

    cluster.set_reachable("old-1", true);
    cluster.sh("kubectl delete lease arpscope-controller");
    plugin("doctor").fails_with(&["no controller is running"]);
    *controller = start_controller();
    until(|| plugin("doctor"), |run| run.code == Some(0) && run.err.is_empty());
}

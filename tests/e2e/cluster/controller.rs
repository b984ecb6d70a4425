//! Tests that start and stop the controller, or count the whole cluster's writes. They run one at a time.

use std::sync::LazyLock;

use arpscope_lab::{Agent, Cluster, FAST, Host, Json, Lan, Process, eventually, ip, metric, try_metric, until};
use serde_json::json;

use super::{agent, node, resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_settled_fleet_causes_no_writes_even_over_a_restart,
        a_rollout_resumes_with_the_same_canary,
        one_of_two_leads_and_the_other_takes_over,
        a_node_that_the_chart_leaves_out_is_no_fault,
        a_delete_missed_by_the_watch_is_noticed,
        a_site_from_a_newer_release_changes_nothing_and_is_reported,
    ]
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().with_crds());

/// A controller on a machine of its own.
struct Controller {
    host: Host,
    process: Process,
}

impl Controller {
    fn start(flags: &str) -> Self {
        let host = Host::bare();
        CLUSTER.connect(&host);
        let controller = Self { process: host.start(&format!("arpscope-controller {flags}")), host };
        eventually(|| controller.host.get("127.0.0.1:9712/readyz").0 == 200);
        controller
    }

    fn metric(&self, name: &str) -> f64 {
        metric(&self.host.scrape(9712), &format!("arpscope_{name}"), &[])
    }
}

fn a_settled_fleet_causes_no_writes_even_over_a_restart() {
    let lan = Lan::empty();
    let _cameras = [50, 51].map(|n| lan.camera(n));
    CLUSTER.apply(&site("calm", json!({"lanRate": 2000, "client": {"enabled": true}, "baseline": {"enabled": true}})));
    CLUSTER.apply(&resource(
        "Device",
        "calm",
        Some("calm"),
        json!({"mac": "00408c000050", "ports": [{"name": "rtsp", "port": 554}]}),
    ));
    CLUSTER.apply(&resource("Arpscan", "calm", Some("calm"), json!({"networks": ["plant"]})));
    let hosts = [1, 2].map(|n| node(&CLUSTER, &lan, "calm", n));

    let (before, mut rehearsal) = (CLUSTER.writes(), Controller::start("--dry-run"));
    rehearsal.process.wait_for_log("would create CustomNodeConfig calm-2");
    rehearsal.process.stop();
    assert_eq!(CLUSTER.writes(), before);

    let mut controller = Controller::start("");
    // With no kubelets, each module gets as far as waiting for its pod. Any further back is drift that never settles.
    CLUSTER.wait_for("arpscans/calm", "status/modules/1/message", "waiting for its pod");
    CLUSTER.wait_for("sites/calm", "status/client/message", "waiting for its pod");
    let start = |n: usize| Agent::start(&hosts[n - 1], &format!("--node-name calm-{n} {FAST}"));
    let agents = [1, 2].map(start);
    CLUSTER.wait_for("endpointslices/calm", "endpoints/0/conditions/ready", true);
    assert_eq!(
        CLUSTER.get("deployments/calm").text("spec/template/metadata/annotations/k8s.v1.cni.cncf.io~1networks"),
        "plant"
    );
    for agent in &agents {
        agent.wait_for("sweeps_total", &[], 3.0);
    }
    let settled = CLUSTER.writes();
    agents[0].sweeps(5);
    assert_eq!(CLUSTER.writes(), settled);
    controller.process.stop();
    controller = Controller::start("--log-level debug");
    agents[0].sweeps(5);
    assert!(controller.metric("reconciles_total") >= 5.0);
    assert_eq!(CLUSTER.writes(), settled, "{}", controller.process.log());
    controller.process.stop();
}

fn a_rollout_resumes_with_the_same_canary() {
    let (lan, mut controller) = (Lan::empty(), Controller::start(""));
    CLUSTER.apply(&site("roll", json!({"scan": {"rate": 500}, "rollout": {"soak": "1h"}})));
    let _agents = [1, 2].map(|n| agent(&CLUSTER, &lan, "roll", n));
    CLUSTER.wait_for("sites/roll", "status/nodes", json!({"total": 2, "reporting": 2, "updated": 2}));
    CLUSTER.patch("sites/roll", &json!({"spec": {"scan": {"rate": 900}}}));
    CLUSTER.wait_for("sites/roll", "status/rollout/phase", "Soaking");
    controller.process.stop();

    CLUSTER.set_reachable("roll-1", false);
    controller = Controller::start("");
    let halted = CLUSTER.wait_for("sites/roll", "status/rollout/phase", "Halted");
    assert!(halted.text("status/rollout/message").starts_with("canary roll-1 is unreachable"));
    assert_eq!(
        (halted.at("status/rollout/canaries"), CLUSTER.get("cnc/roll-2").at("spec/scan/rate")),
        (&json!(["roll-1"]), &json!(500))
    );
    controller.process.stop();
}

fn one_of_two_leads_and_the_other_takes_over() {
    let mut first = Controller::start("");
    eventually(|| first.metric("leader") == 1.0);
    // Earlier tests' nodes would give it writes to begin while it is cut off, and those may end at any time.
    CLUSTER.sh("kubectl delete nodes,sites.edge.arpscope.dev --all");
    CLUSTER.wait("cnc", |configs| configs.list("items").is_empty());
    eventually(|| first.metric("queue_depth") == 0.0);
    let mut second = Controller::start("");
    assert_eq!(second.metric("leader"), 0.0);

    // Cut off from the API server, it can't be told that it has lost. It must stop by itself, and first.
    CLUSTER.set_uplink(&first.host, false);
    until(
        || [second.metric("leader"), first.metric("leader")],
        |&[second, first]| {
            assert!(second + first <= 1.0, "two leaders");
            second == 1.0
        },
    );
    // The counter has no series until its first write.
    let writes = |controller: &Controller| try_metric(&controller.host.scrape(9712), "arpscope_writes_total", &[]);
    let before = writes(&first);
    CLUSTER.set_uplink(&first.host, true);
    CLUSTER.add_node("joiner", &json!({}));
    CLUSTER.wait_for("cnc/joiner", "status/liveness/state", "AgentDown");
    assert_eq!(writes(&first), before);
    eventually(|| writes(&second).is_some());

    eventually(|| first.host.get("127.0.0.1:9712/readyz").0 == 200);
    second.process.kill();
    eventually(|| first.metric("leader") == 1.0);
    first.process.stop();
}

fn a_node_that_the_chart_leaves_out_is_no_fault() {
    let mut controller = Controller::start(r#"--agent-node-selector '{"tier": "edge"}'"#);
    CLUSTER.add_node("cloud", &json!({}));
    CLUSTER.wait_for("cnc/cloud", "status/liveness/leftOut", true);
    let is_down = || controller.host.scrape(9712).contains(r#"node="cloud""#);
    let doctor = CLUSTER.run("kubectl arpscope doctor").out;
    assert!(!is_down() && doctor.contains("leaves out") && !doctor.contains("cloud"), "{doctor}");
    CLUSTER.sh("kubectl label node cloud tier=edge");
    eventually(is_down);
    controller.process.stop();
}

fn a_delete_missed_by_the_watch_is_noticed() {
    let mut controller = Controller::start("");
    CLUSTER.apply(&site("gone", json!({})));
    let template =
        json!({"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "db", "image": "db"}]}});
    let spec = json!({"serviceName": "db", "selector": {"matchLabels": {"app": "db"}}, "template": template});
    CLUSTER.apply(&json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "labels": {"arpscope.dev/site": "gone"}}, "spec": spec}));
    let set: Json = CLUSTER.get("statefulsets/db");
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": set.at("metadata/uid"), "controller": true});
    let metadata =
        json!({"name": "db-0", "labels": {"statefulset.kubernetes.io/pod-name": "db-0"}, "ownerReferences": [owner]});
    CLUSTER.sh("kubectl create serviceaccount default");
    CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}));
    CLUSTER.sh(r#"kubectl patch pod db-0 --subresource status -p '{"status": {"podIP": "198.19.0.9", "conditions": [{"type": "Ready", "status": "True"}]}}'"#);
    CLUSTER.wait_for("configmaps/gone-hosts", "data/hosts", "198.19.0.9 db-0.db.arpscope.svc.cluster.local\n");

    // A new API server remembers no history, so the watch can only list afresh.
    controller.process.signal("SIGSTOP");
    CLUSTER.crash(false);
    CLUSTER.sh("kubectl delete pod db-0");
    CLUSTER.crash(false);
    controller.process.signal("SIGCONT");
    CLUSTER.wait_for("configmaps/gone-hosts", "data/hosts", "");
    controller.process.stop();
}

/// Lets a field of the Site's schema take one more value, as a newer release's CRD would.
fn allow_value(path: &[&str], value: &str) {
    let field: String = path.iter().map(|name| format!("/properties/{name}")).collect();
    let patch = json!([{"op": "add", "path": format!("/spec/versions/0/schema/openAPIV3Schema{field}/enum/-"), "value": value}]);
    CLUSTER.sh(&format!("kubectl patch crd sites.edge.arpscope.dev --type json -p '{patch}'"));
}

fn a_site_from_a_newer_release_changes_nothing_and_is_reported() {
    allow_value(&["status", "rollout", "phase"], "Verifying");
    allow_value(&["spec", "scan", "mode"], "Stealth");
    let (lan, mut controller) = (Lan::empty(), Controller::start(""));
    CLUSTER.apply(&site("newer", json!({"lanRate": 800, "scan": {"exclude": ["198.18.0.7"]}})));
    CLUSTER.apply(&resource("Arpscan", "newer", Some("newer"), json!({})));
    let (agent, _camera) = (agent(&CLUSTER, &lan, "newer", 1), lan.camera(50));
    let given = CLUSTER.wait_for("cnc/newer-1", "status/interfaces/eth0/coverage/rate", 800).at("spec").clone();
    let assigned =
        CLUSTER.wait_for("arpscans/newer", "status/assigned/exclude/0", "198.18.0.7").at("status/assigned").clone();
    let tap = lan.tap(&agent.host, None);

    let set_phase =
        |phase: &str| format!("--subresource status -p '{}'", json!({"status": {"rollout": {"phase": phase}}}));
    let set_mode = |mode: Option<&str>| format!("-p '{}'", json!({"spec": {"scan": {"mode": mode}}}));
    let patch = |arguments: &str| {
        until(|| CLUSTER.run(&format!("kubectl patch site newer --type merge {arguments}")), |run| run.code == Some(0))
    };
    for (value, damage, repair) in [
        ("Verifying", set_phase("Verifying"), set_phase("Complete")),
        ("Stealth", set_mode(Some("Stealth")), set_mode(None)),
    ] {
        controller.process.stop();
        patch(&damage);
        controller = Controller::start("");
        CLUSTER.wait("sites/newer", |site| {
            site.condition("Ready").starts_with("False Unreadable") && site.condition("Ready").contains(value)
        });
        agent.sweeps(2);
        assert_eq!(CLUSTER.get("cnc/newer-1").at("spec"), &given);
        assert_eq!(CLUSTER.get("arpscans/newer").at("status/assigned"), &assigned);
        assert_eq!(controller.metric("unreadable_objects"), 1.0);
        let listed = CLUSTER.run("kubectl arpscope devices --site newer");
        assert!(
            listed.out.contains("198.18.0.11") && listed.err.contains("Site newer can't be read in full"),
            "{listed:?}"
        );

        patch(&repair);
        CLUSTER.wait("sites/newer", |site| site.condition("Ready").starts_with("True"));
        assert_eq!(controller.metric("unreadable_objects"), 0.0);
    }
    CLUSTER.wait_for_event("newer", "Unreadable");
    assert!(tap.targets().contains(&ip(6)) && !tap.targets().contains(&ip(7)));
    controller.process.stop();
}

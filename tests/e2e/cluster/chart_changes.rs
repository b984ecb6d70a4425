//! What an upgrade of the chart changes: the controller's flags, and perhaps not the CRDs.

use std::sync::LazyLock;

use arpscope_lab::{Agent, Cluster, FAST, Lan, Process, eventually, ip, repository, until};
use serde_json::{Value, json};

use super::{node, resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_risky_change_of_the_defaults_goes_to_canaries,
        a_scanner_whose_namespace_is_dropped_stops_probing,
        old_crds_are_named,
    ]
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().with_crds());

fn controller(flags: &str) -> Process {
    LazyLock::force(&CLUSTER);
    Process::start(&format!("arpscope-controller {flags}"))
}

fn a_risky_change_of_the_defaults_goes_to_canaries() {
    let with_defaults = |scan: Value| controller(&format!("--default-scan '{scan}'"));
    let mut running = with_defaults(json!({"rate": 500}));
    CLUSTER.apply(&site("member", json!({"rollout": {"soak": "1h"}})));
    let lans = [Lan::empty(), Lan::empty()];
    let mut agents = Vec::new();
    for (lan, group) in lans.iter().zip(["member", "loner"]) {
        for n in [1, 2] {
            let flags = format!("--node-name {group}-{n} --require-defaults --sweep-interval 2s");
            agents.push(Agent::start(&node(&CLUSTER, lan, group, n), &flags));
        }
    }
    let expect = |nodes: &[&str], field: &str, value: Value| {
        for node in nodes {
            CLUSTER.wait_for(
                &format!("cnc/{node}"),
                &format!("status/interfaces/eth0/coverage/{field}"),
                value.clone(),
            );
        }
    };
    let (canaries, others) = (["member-1", "loner-1"], ["member-2", "loner-2"]);
    expect(&[canaries, others].concat(), "rate", json!(500));

    running.stop();
    running = with_defaults(json!({"rate": 900, "exclude": ["198.18.0.7"]}));
    expect(&[canaries, others].concat(), "exclusions", json!(["198.18.0.7"]));
    expect(&canaries, "rate", json!(900));
    CLUSTER.set_reachable("loner-1", false);
    CLUSTER.wait_for_event("loner-1", "RolloutHalted");
    assert!(others.iter().all(|node| CLUSTER.get(&format!("cnc/{node}")).at("spec/scan/rate") == 500));
    running.stop();
}

fn a_scanner_whose_namespace_is_dropped_stops_probing() {
    let (lan, mut running) = (Lan::empty(), controller(""));
    let host = lan.plug("198.18.0.11/24", "");
    CLUSTER.connect(&host);
    CLUSTER.apply(&resource("Arpscan", "dropped", None, json!({})));
    let (tap, scanner) = (lan.tap(&host, None), Agent::start(&host, &format!("--arpscan arpscope/dropped {FAST}")));
    eventually(|| tap.targets().contains(&ip(50)));

    running.stop();
    running = controller("--scanner-namespaces default");
    CLUSTER
        .wait("arpscans/dropped", |arpscan| arpscan.condition("Available").starts_with("False NamespaceNotHonoured"));
    let silenced = CLUSTER.wait_for("arpscans/dropped", "status/interfaces/eth0/coverage/mode", "Passive");
    // A second scanner on the LAN lets time pass.
    let tap = lan.tap(&host, None);
    Agent::start(&lan.plug("198.18.0.12/24", ""), &format!("--standalone --exclude 198.18.0.11 {FAST}")).sweeps(2);
    assert!(tap.frames().is_empty(), "{silenced:?} {}", scanner.process.log());
    running.stop();
}

fn old_crds_are_named() {
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/summary/properties/unobserved";
    let patch = json!([{"op": "remove", "path": path}]);
    CLUSTER.sh(&format!("kubectl patch crd sites.edge.arpscope.dev --type json -p '{patch}'"));
    let mut running = controller("");
    running.wait_for_log("such as sites.status.summary.unobserved");
    let expect_metric = |value: u8| {
        let scrape = || CLUSTER.run("curl --silent 127.0.0.1:9712/metrics").out;
        until(scrape, |scrape| scrape.contains(&format!("arpscope_outdated_crds {value}")));
    };
    expect_metric(1);
    let doctor = CLUSTER.run("kubectl arpscope doctor");
    assert!(doctor.code == Some(1) && format!("{doctor:?}").contains("CreateReplace"), "{doctor:?}");
    let crds = repository("charts/arpscope/crds");
    CLUSTER.sh(&format!("kubectl apply --server-side --force-conflicts -f {}", crds.display()));
    expect_metric(0);
    running.stop();
}

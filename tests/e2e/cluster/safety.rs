//! Changes and faults that once made nodes send more than they should, or nothing at all.

use arpscope_lab::{Agent, FAST, Host, Json, Lan, Tap, eventually, ip};
use serde_json::json;

use super::{CLUSTER, agent, node, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_passive_sites_rate_goes_to_a_canary_if_its_nodes_override_the_mode,
        a_rollback_outlives_its_pod_and_yields_to_a_compromise_or_a_revert,
        a_cut_off_or_deleted_node_keeps_the_others_within_the_lan_rate,
        a_node_that_registers_again_keeps_its_exclusions,
        a_share_of_one_is_one_frame_a_second_over_all_ports,
    ]
}

#[track_caller]
fn wait_for_rate(node: &str, rate: u32) -> Json {
    CLUSTER.wait_for(&format!("cnc/{node}"), "status/interfaces/eth0/coverage/rate", rate)
}

fn a_passive_sites_rate_goes_to_a_canary_if_its_nodes_override_the_mode() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("woken", json!({"scan": {"mode": "Passive", "rate": 10}, "rollout": {"soak": "1h"}})));
    let _agents = [1, 2, 3].map(|n| agent(&CLUSTER, &lan, "woken", n));
    // The first node stays passive, so it would make a useless canary.
    for node in ["woken-2", "woken-3"] {
        CLUSTER.wait(&format!("cnc/{node}"), Json::exists);
        CLUSTER.patch(&format!("cnc/{node}"), &json!({"spec": {"override": {"mode": "Active"}}}));
        wait_for_rate(node, 10);
    }

    CLUSTER.patch("sites/woken", &json!({"spec": {"scan": {"rate": 1000}}}));
    let soaking = CLUSTER.wait_for("sites/woken", "status/rollout/phase", "Soaking");
    assert_eq!(soaking.at("status/rollout/canaries"), &json!(["woken-2"]));
    wait_for_rate("woken-2", 1000);
    assert_eq!(CLUSTER.get("cnc/woken-3").at("spec/scan/rate"), 10);
}

fn a_rollback_outlives_its_pod_and_yields_to_a_compromise_or_a_revert() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("back", json!({"lanRate": 10, "scan": {"rate": 50}, "rollout": {"soak": "1h"}})));
    let mut agent = agent(&CLUSTER, &lan, "back", 1);
    let set_lan_rate = |rate: u32| CLUSTER.patch("sites/back", &json!({"spec": {"lanRate": rate}}));
    wait_for_rate("back-1", 10);

    for next in [10, 14] {
        set_lan_rate(40);
        wait_for_rate("back-1", 40);
        lan.set_cable(&agent.host, false);
        CLUSTER.wait("cnc/back-1", |config| config.condition("RolledBack").starts_with("True"));
        lan.set_cable(&agent.host, true);

        // With no state folder, this is a new pod.
        agent.process.stop();
        agent = Agent::start(&agent.host, &format!("--node-name back-1 {FAST}"));
        agent.wait_for("probes_sent_total", &[], 5.0);
        assert!(wait_for_rate("back-1", 10).condition("RolledBack").starts_with("True"));

        set_lan_rate(next);
        CLUSTER.wait("cnc/back-1", |config| config.condition("RolledBack").is_empty());
        wait_for_rate("back-1", next);
        let sent = agent.metric("probes_sent_total", &[]);
        agent.wait_for("probes_sent_total", &[], sent + 5.0);
    }
}

/// The most requests that these machines send together in any second of the next five or so.
fn busiest_second(lan: &Lan, hosts: &[&Host], requests: usize) -> usize {
    let taps: Vec<Tap> = hosts.iter().map(|host| lan.tap(host, None)).collect();
    eventually(|| taps.iter().map(|tap| tap.frames().len()).sum::<usize>() >= requests);
    Tap::busiest_second(&taps)
}

fn a_cut_off_or_deleted_node_keeps_the_others_within_the_lan_rate() {
    let lan = Lan::empty();
    // The nodes don't ask for each other, so every frame that one sends is a probe.
    let scan = json!({"rate": 10, "exclude": ["198.18.0.11-198.18.0.13"]});
    CLUSTER.apply(&site("held", json!({"lanRate": 12, "scan": scan})));
    let first = agent(&CLUSTER, &lan, "held", 1);
    wait_for_rate("held-1", 10);

    CLUSTER.set_uplink(&first.host, false);
    let [second, third] = [2, 3].map(|n| agent(&CLUSTER, &lan, "held", n));
    let hosts = [&first.host, &second.host, &third.host];
    for node in ["held-2", "held-3"] {
        wait_for_rate(node, 1);
    }
    CLUSTER.wait("sites/held", |site| site.condition("RateWithheld").contains("held-1 may still be using"));
    assert!(busiest_second(&lan, &hosts, 60) <= 12);

    CLUSTER.set_uplink(&first.host, true);
    for node in ["held-1", "held-2", "held-3"] {
        wait_for_rate(node, 4);
    }
    CLUSTER.sh("kubectl delete node held-2 held-3");
    CLUSTER.wait("sites/held", |site| site.condition("RateWithheld").contains("held-2, held-3 may"));
    assert!(busiest_second(&lan, &hosts, 60) <= 12);

    // The remedy that the condition gives.
    drop((second, third));
    let forget = json!({"status": {"rateShares": {"held-2": null, "held-3": null}}});
    CLUSTER.sh(&format!("kubectl patch site held --subresource status --type merge -p '{forget}'"));
    wait_for_rate("held-1", 10);
}

fn a_node_that_registers_again_keeps_its_exclusions() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("again", json!({"scan": {"exclude": ["198.18.0.7"]}})));
    let agent = agent(&CLUSTER, &lan, "again", 1);
    CLUSTER.wait("cnc/again-1", Json::exists);
    CLUSTER.patch("cnc/again-1", &json!({"spec": {"override": {"exclude": ["198.18.0.9"]}}}));
    CLUSTER.wait_for("cnc/again-1", "status/interfaces/eth0/coverage/exclusions", json!(["198.18.0.7", "198.18.0.9"]));
    let (tap, is_retained) =
        (lan.tap(&agent.host, None), || CLUSTER.sh("kubectl get configmaps -o name").contains("retained-again-1"));

    // The second time, it has lost the label that put it in its Site.
    for labels in [json!({"site": "again"}), json!({})] {
        CLUSTER.sh("kubectl delete node again-1");
        CLUSTER.wait_until_gone("cnc/again-1");
        CLUSTER.add_node("again-1", &labels);
        let config = CLUSTER.wait_for("cnc/again-1", "status/observedGeneration", 1);
        assert_eq!(config.at("spec/override"), &json!({"exclude": ["198.18.0.9"]}));
        agent.sweeps(2);
    }
    let asked = tap.targets();
    assert!(asked.contains(&ip(8)) && !asked.contains(&ip(7)) && !asked.contains(&ip(9)) && is_retained());

    CLUSTER.sh("kubectl label node again-1 site=again");
    CLUSTER.patch("cnc/again-1", &json!({"spec": {"override": null}}));
    eventually(|| !is_retained());
}

fn a_share_of_one_is_one_frame_a_second_over_all_ports() {
    let lans = [(); 4].map(|()| Lan::empty());
    CLUSTER.apply(&site("ports", json!({"lanRate": 1, "scan": {"interfaces": [{"name": "eth*"}]}})));
    let host = node(&CLUSTER, &lans[0], "ports", 1);
    for (n, lan) in lans.iter().enumerate().skip(1) {
        lan.attach(&host, &format!("eth{n}"), &format!("198.18.{n}.11/24"), "");
    }
    let taps: Vec<Tap> = lans.iter().enumerate().map(|(n, lan)| lan.tap_interface(&host, &format!("eth{n}"))).collect();
    let _agent = Agent::start(&host, "--node-name ports-1");
    eventually(|| taps.iter().all(|tap| tap.frames().len() >= 2));
    assert_eq!(Tap::busiest_second(&taps), 1);
}

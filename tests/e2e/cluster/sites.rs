//! Sites: membership, rollouts and the merged view.

use arpscope_lab::{Agent, Json, Lan, Tap, eventually};
use serde_json::json;

use super::{CLUSTER, agent, node, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_bad_rate_trips_only_the_canary,
        a_canary_whose_port_goes_silent_vouches_for_nothing,
        peers_tell_a_hung_kubelet_from_a_pulled_plug,
        a_good_change_reaches_the_rest_after_the_soak,
        three_agents_stay_under_the_lan_rate,
        the_highest_priority_wins_and_a_tie_changes_nothing,
        the_merged_view_finds_what_no_one_node_can,
        a_node_with_no_site_can_be_made_to_listen,
    ]
}

/// Three nodes, whose agents run on their Site's settings alone.
fn plain_agents(lan: &Lan, name: &str) -> [Agent; 3] {
    let agents = [1, 2, 3].map(|n| Agent::start(&node(&CLUSTER, lan, name, n), &format!("--node-name {name}-{n}")));
    CLUSTER.wait_for(&format!("sites/{name}"), "status/nodes", json!({"total": 3, "reporting": 3, "updated": 3}));
    agents
}

fn rates(name: &str) -> [u64; 3] {
    [1, 2, 3].map(|n| CLUSTER.get(&format!("cnc/{name}-{n}")).at("spec/scan/rate").as_u64().unwrap())
}

fn the_highest_priority_wins_and_a_tie_changes_nothing() {
    CLUSTER.add_node("torn", &json!({"site": "first"}));
    CLUSTER.apply(&site("first", json!({"scan": {"rate": 5}})));
    CLUSTER.apply(&site("broken", json!({"scan": {"forgetAfter": "99999d"}})));
    CLUSTER.wait_for("cnc/torn", "spec/site", "first");
    CLUSTER.patch("cnc/torn", &json!({"spec": {"override": {"rate": 2}}}));

    CLUSTER.apply(&site("second", json!({"scan": {"rate": 7}, "nodeSelector": {"matchLabels": {"site": "first"}}})));
    for name in ["sites/first", "sites/second"] {
        CLUSTER.wait(name, |site| site.condition("MembershipTie").contains("torn (first, second)"));
    }
    assert_eq!(CLUSTER.get("cnc/torn").at("spec/scan/rate"), 5);
    CLUSTER.patch("sites/second", &json!({"spec": {"priority": 1}}));
    CLUSTER.wait_for("cnc/torn", "spec/scan/rate", 7);
    CLUSTER.wait("sites/first", |site| {
        site.condition("MembershipTie").starts_with("False") && site.at("status/nodes/total") == 0
    });

    CLUSTER.sh("kubectl label node torn site=broken --overwrite");
    CLUSTER.wait_for("cnc/torn", "spec/scan", json!({"mode": "Passive"}));
    CLUSTER.wait("sites/broken", |site| site.condition("Ready").starts_with("False InvalidSettings: scan.forgetAfter"));
    CLUSTER.sh("kubectl label node torn site-");
    CLUSTER.wait_for("cnc/torn", "spec", json!({"override": {"rate": 2}}));
}

fn a_node_with_no_site_can_be_made_to_listen() {
    let agent = Agent::start(&node(&CLUSTER, &Lan::empty(), "late", 1), "--node-name late-1 --require-site");
    CLUSTER.wait("cnc/late-1", |config| config.condition("ListenOnly").starts_with("True NoSite"));
    assert_eq!(agent.metric("probes_sent_total", &[]), 0.0);
    CLUSTER.apply(&site("late", json!({})));
    agent.wait_for("probes_sent_total", &[], 1.0);
}

fn three_agents_stay_under_the_lan_rate() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("shared", json!({"lanRate": 12})));
    // Everything behind the access point answers through its one port.
    let access_point = lan.plug("198.18.0.1/24", "");
    access_point.answer_for((2..255).filter(|n| !(11..14).contains(n)).map(arpscope_lab::ip));
    let agents = plain_agents(&lan, "shared");
    for n in 1..=3 {
        CLUSTER.wait_for(&format!("cnc/shared-{n}"), "status/interfaces/eth0/coverage/rate", 4);
    }
    let (nodes, replies) =
        (agents.each_ref().map(|agent| lan.tap(&agent.host, Some(15))), lan.tap(&access_point, Some(15)));
    eventually(|| replies.frames().len() >= 60);
    assert!((10..=12).contains(&Tap::busiest_second([&replies])) && !replies.tripped());
    assert!(nodes.iter().all(|tap| !tap.tripped() && Tap::busiest_second([tap]) <= 12));
}

fn a_good_change_reaches_the_rest_after_the_soak() {
    let lan = Lan::empty();
    CLUSTER.apply(&site(
        "good",
        json!({"scan": {"rate": 500}, "rollout": {"canary": "25%", "soak": "2s", "paused": true}}),
    ));
    let _agents = plain_agents(&lan, "good");
    CLUSTER.patch("sites/good", &json!({"spec": {"scan": {"rate": 900}}}));
    CLUSTER.wait_for("sites/good", "status/rollout/phase", "Paused");
    assert_eq!(rates("good"), [500; 3]);

    CLUSTER.patch("sites/good", &json!({"spec": {"rollout": {"paused": false, "soak": "1h"}}}));
    let soaking = CLUSTER.wait_for("sites/good", "status/rollout/phase", "Soaking");
    assert_eq!((rates("good"), soaking.at("status/nodes/updated")), ([900, 500, 500], &json!(1)));
    CLUSTER.patch("sites/good", &json!({"spec": {"rollout": {"soak": "2s"}}}));
    CLUSTER.wait_for("sites/good", "status/nodes/updated", 3);
    assert_eq!(rates("good"), [900; 3]);

    CLUSTER.patch(
        "sites/good",
        &json!({"spec": {"scan": {"rate": 600, "exclude": ["198.18.0.7"]}, "rollout": {"soak": "1h"}}}),
    );
    eventually(|| rates("good") == [600; 3]);
}

fn a_bad_rate_trips_only_the_canary() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("trip", json!({"scan": {"rate": 10}, "rollout": {"soak": "1s"}})));
    let agents = plain_agents(&lan, "trip");
    let ports = agents.each_ref().map(|agent| lan.tap(&agent.host, Some(15)));
    CLUSTER.patch("sites/trip", &json!({"spec": {"scan": {"rate": 200}}}));
    let halted = CLUSTER.wait_for("sites/trip", "status/rollout/phase", "Halted");
    assert!(halted.condition("RolloutHalted").contains("canary trip-1 is not Ready: LinkLost"), "{halted:?}");
    assert_eq!((ports.each_ref().map(Tap::tripped), rates("trip")), ([true, false, false], [200, 10, 10]));

    // Once its port is opened again, it is back at the old rate by itself.
    let port = lan.tap(&agents[0].host, Some(15));
    lan.set_cable(&agents[0].host, true);
    CLUSTER.wait("cnc/trip-1", |config| {
        config.condition("Ready").starts_with("True") && config.condition("RolledBack").starts_with("True")
    });
    eventually(|| port.frames().len() > 20);
    assert_eq!((port.tripped(), CLUSTER.get("sites/trip").text("status/rollout/phase")), (false, "Halted"));

    CLUSTER.patch("sites/trip", &json!({"spec": {"scan": {"rate": 10}}}));
    CLUSTER.wait("cnc/trip-1", |config| config.at("spec/scan/rate") == 10 && config.condition("RolledBack").is_empty());
    CLUSTER
        .wait("sites/trip", |site| site.condition("Ready").starts_with("True") && site.at("status/nodes/updated") == 3);
}

fn a_canary_whose_port_goes_silent_vouches_for_nothing() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("mute", json!({"scan": {"rate": 500, "sweepInterval": "1s"}, "rollout": {"soak": "1s"}})));
    let agents = plain_agents(&lan, "mute");
    CLUSTER.wait_for("cnc/mute-1", "status/summary/online", 3);
    agents[0].sweeps(1);
    // The node keeps its carrier, and the LAN is too small to be called silent.
    lan.impair(&agents[0].host, "drop");
    CLUSTER.patch("sites/mute", &json!({"spec": {"scan": {"rate": 900}}}));
    CLUSTER.wait_for("sites/mute", "status/nodes/updated", 1);
    agents[0].sweeps(5);
    assert_eq!(
        (rates("mute"), CLUSTER.get("sites/mute").text("status/rollout/phase")),
        ([900, 500, 500], "Progressing")
    );
    lan.repair(&agents[0].host);
    CLUSTER.wait_for("sites/mute", "status/nodes/updated", 3);
}

fn the_merged_view_finds_what_no_one_node_can() {
    let (lan, elsewhere) = (Lan::empty(), Lan::empty());
    let (rivals, _shared) = ([lan.camera(20), lan.plug("198.18.0.20/24", "00:40:8c:00:00:99")], lan.camera(50));
    let _namesake = elsewhere.plug("198.18.0.50/24", "00:40:8c:00:00:77");
    for name in ["merged", "apart"] {
        CLUSTER.apply(&site(name, json!({})));
    }
    let hosts = [1, 2].map(|n| node(&CLUSTER, &lan, "merged", n));
    for (host, rival) in hosts.iter().zip(["00:40:8c:00:00:20", "00:40:8c:00:00:99"]) {
        lan.impair(&rivals[usize::from(rival.ends_with("99"))], &format!("ether daddr {} drop", own_mac(host)));
    }
    let _agents =
        [1, 2].map(|n| Agent::start(&hosts[n - 1], &format!("--node-name merged-{n} {}", arpscope_lab::FAST)));
    let _other = agent(&CLUSTER, &elsewhere, "apart", 1);

    let expected = json!({"online": 3, "offline": 0, "conflicts": 1, "nodes": 2, "missing": 0, "unknown": 3});
    let merged = CLUSTER.wait_for("sites/merged", "status/summary", expected);
    assert_eq!(merged.at("status/conflicts/0/macs"), &json!(["00:40:8c:00:00:20", "00:40:8c:00:00:99"]));
    assert_eq!(CLUSTER.get("cnc/merged-1").at("status/summary/conflicts"), 0);
    assert_eq!(CLUSTER.wait_for("sites/apart", "status/summary/online", 2).at("status/summary/conflicts"), 0);
    let row = CLUSTER.sh("kubectl get sites merged --no-headers");
    assert!(row.split_whitespace().take(10).eq("merged True 2 2 2 3 1 0 3 Complete".split(' ')), "{row}");
}

fn own_mac(host: &arpscope_lab::Host) -> String {
    Json::parse(&host.sh("ip -json link show eth0")).text("0/address").to_owned()
}

fn peers_tell_a_hung_kubelet_from_a_pulled_plug() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("peers", json!({})));
    let [lost, _peer] = [1, 2].map(|n| agent(&CLUSTER, &lan, "peers", n));
    CLUSTER.wait("sites/peers", |site| site.at("status/summary/nodes") == 2 && site.at("status/nodes/reporting") == 2);
    CLUSTER.wait_for_event("peers-2", "FirstSweepDone");
    CLUSTER.set_uplink(&lost.host, false);
    CLUSTER.set_reachable("peers-1", false);
    assert_eq!(
        CLUSTER.wait_for("cnc/peers-1", "status/liveness/onLan", "True").text("status/liveness/state"),
        "Unreachable"
    );
    CLUSTER.wait_for_event("peers-1", "NodeStillOnLan");
    assert!(CLUSTER.run("kubectl arpscope doctor peers-1").out.contains("still answers ARP"));
    lan.set_cable(&lost.host, false);
    CLUSTER.wait_for("cnc/peers-1", "status/liveness/onLan", "False");
    CLUSTER.wait_for_event("peers-1", "NodeOffLan");

    CLUSTER.set_reachable("peers-2", false);
    let dark = CLUSTER.wait("sites/peers", |site| site.condition("SiteUnreachable").starts_with("True"));
    assert_eq!(dark.at("status/summary/online"), 0, "a stale report is not current");
    CLUSTER.wait_for("cnc/peers-1", "status/liveness/onLan", "Unknown");
    assert!(CLUSTER.run("kubectl arpscope devices --site peers").err.contains("peers-2 is stale (Unreachable)"));
}

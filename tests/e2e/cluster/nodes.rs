//! One node: its CustomNodeConfig, and its agent's reports.

use arpscope_lab::{Agent, FAST, FakeDevice, Json, Lan, eventually, ip, scratch, until};
use serde_json::json;

use super::{CLUSTER, agent, node};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        an_outage_stops_nothing_and_is_caught_up_with,
        a_new_process_that_is_slow_to_make_contact_resumes_too,
        each_node_has_one_config,
        a_time_that_wont_decode_holds_nothing_up,
        devices_and_their_changes_show_in_describe,
        a_spec_applies_with_no_restart_and_a_wiped_status_returns,
        conditions_give_the_cause_and_the_remedy,
        a_new_process_resumes_from_its_status,
        a_crowd_is_truncated_and_its_events_are_folded,
        a_dry_run_writes_nothing,
    ]
}

fn each_node_has_one_config() {
    CLUSTER.add_node("bare", &json!({"zone": "a", "rack": "1"}));
    let first = CLUSTER.wait_for("cnc/bare", "metadata/labels", json!({"zone": "a", "rack": "1"}));
    assert_eq!(first.at("metadata/ownerReferences/0/uid"), CLUSTER.get("nodes/bare").at("metadata/uid"));
    CLUSTER.sh("kubectl label node bare rack- zone=b --overwrite");
    CLUSTER.wait_for("cnc/bare", "metadata/labels", json!({"zone": "b"}));
    CLUSTER.sh("kubectl delete lan bare --wait=false");
    CLUSTER.wait("cnc/bare", |config| config.exists() && config.at("metadata/uid") != first.at("metadata/uid"));

    // The object has no owner, so only the controller can remove it.
    CLUSTER.apply(&super::resource("CustomNodeConfig", "orphan", None, json!({})));
    CLUSTER.wait_until_gone("cnc/orphan");
}

fn a_time_that_wont_decode_holds_nothing_up() {
    CLUSTER.add_node("doomsday", &json!({}));
    let ready = json!({"type": "Ready", "status": "Unknown", "lastHeartbeatTime": "9999-12-31T23:59:59Z"});
    CLUSTER.sh(&format!(
        "kubectl patch node doomsday --subresource status -p '{}'",
        json!({"status": {"conditions": [ready]}})
    ));
    CLUSTER.wait_for("cnc/doomsday", "status/liveness/state", "Unreachable");
}

fn devices_and_their_changes_show_in_describe() {
    let lan = Lan::empty();
    let (host, camera) = (lan.plug("198.18.0.11/24", ""), lan.camera(5));
    CLUSTER.connect(&host);
    let mut agent = Agent::start(&host, "--node-name seen --rate 20 --refresh-interval 1s --offline-after 2s");
    agent.process.wait_for_log("waiting for the object");
    agent.process.wait_for_log("SettingsUnknown");
    assert_eq!((host.get("127.0.0.1:9711/readyz").0, agent.metric("probes_sent_total", &[])), (503, 0.0));

    CLUSTER.add_node("seen", &json!({}));
    let early = CLUSTER.wait("cnc/seen", |config| config.device("198.18.0.5", "vendor") == "Axis Communications AB");
    assert_eq!(early.at("status/interfaces/eth0/coverage/firstSweepDone"), false, "it reports as it finds");
    CLUSTER.patch("cnc/seen", &json!({"spec": {"override": {"rate": 1000}}}));
    CLUSTER.wait_for_event("seen", "FirstSweepDone");
    let others = [lan.camera(60), lan.camera(61)];
    for other in &others {
        other.announce();
    }
    lan.set_cable(&camera, false);
    CLUSTER.wait_for_event("seen", "DeviceOffline");
    lan.set_cable(&camera, true);
    camera.announce();
    CLUSTER.wait_for_event("seen", "DeviceOnline");
    CLUSTER.wait("cnc/seen", |config| config.at("status/recentChanges").to_string().contains("DeviceOnline"));

    let described = CLUSTER.sh("kubectl describe cnc seen");
    let (status, events) = described.split_once("\nEvents:").unwrap();
    assert!(
        ["198.18.0.60:", "Axis Communications AB", "DeviceOffline: 198.18.0.5 "]
            .iter()
            .all(|text| status.contains(text)),
        "{status}"
    );
    let first_screen: Vec<&str> = status.lines().skip_while(|&line| line != "Status:").take(12).collect();
    for line in ["At A Glance:", "offline, 0 in conflict", "eth0: scanning 198.18.0.1-198.18.0.254 at"] {
        assert!(first_screen.iter().any(|shown| shown.contains(line)), "{status}");
    }
    assert_eq!(
        ["FirstSweepDone", "DeviceDiscovered", "DeviceOffline"].map(|reason| events.matches(reason).count()),
        [1, 2, 1],
        "{events}"
    );
    assert_eq!(host.get("127.0.0.1:9711/readyz").0, 200);
    agent.process.stop();
}

fn a_spec_applies_with_no_restart_and_a_wiped_status_returns() {
    let lan = Lan::empty();
    let (agent, _camera) = (agent(&CLUSTER, &lan, "spec", 1), lan.camera(50));
    let before = CLUSTER.wait("cnc/spec-1", |config| config.device("198.18.0.50", "state") == "Online");
    CLUSTER.patch("cnc/spec-1", &json!({"spec": {"override": {"exclude": ["198.18.0.48/29"]}}}));
    CLUSTER.wait_for("cnc/spec-1", "status/interfaces/eth0/coverage/exclusions", json!(["198.18.0.48-198.18.0.55"]));
    let tap = lan.tap(&agent.host, None);
    agent.sweeps(2);
    assert!(tap.targets().contains(&ip(47)) && !tap.targets().contains(&ip(50)));

    for garbage in [json!(null), json!({"interfaces": {"eth0": {"devices": null}, "eth9": {"subnets": ["nonsense"]}}})]
    {
        CLUSTER.sh(&format!(
            "kubectl patch cnc spec-1 --subresource status --type merge -p '{}'",
            json!({"status": garbage})
        ));
        let after = CLUSTER.wait("cnc/spec-1", |config| {
            config.device("198.18.0.11", "state") == "Online" && config.at("status/interfaces/eth9").is_null()
        });
        assert_eq!(after.device("198.18.0.11", "since"), before.device("198.18.0.11", "since"));
    }
    CLUSTER.wait_for("cnc/spec-1", "status/liveness/state", "Reporting");
}

fn conditions_give_the_cause_and_the_remedy() {
    let lan = Lan::empty();
    let mut agent = agent(&CLUSTER, &lan, "ailing", 1);
    lan.attach(&agent.host, "eth1", "", "");
    lan.attach(&agent.host, "eth2", "240.0.0.1/8", "");
    let expect = |settings: serde_json::Value, kind: &str, parts: [&str; 2]| {
        CLUSTER.wait("cnc/ailing-1", Json::exists);
        CLUSTER.sh(&format!(
            "kubectl patch cnc ailing-1 --type json -p '{}'",
            json!([{"op": "add", "path": "/spec/override", "value": settings}])
        ));
        CLUSTER.wait("cnc/ailing-1", |config| parts.iter().all(|part| config.condition(kind).contains(part)))
    };
    expect(json!({"interfaces": [{"name": "eth9"}]}), "Ready", ["False InterfaceNotFound", "usable interfaces: "]);
    expect(json!({"interfaces": [{"name": "eth1"}]}), "Ready", ["False NoAddress", "sourceIP"]);
    assert!(CLUSTER.run("kubectl arpscope doctor ailing-1").out.contains("eth1 has no IPv4 address"));
    CLUSTER.run("kubectl arpscope rescan --node ailing-1").fails_with(&["its link is down"]);
    expect(json!({"interfaces": [{"name": "eth2"}]}), "ListenOnly", ["True TooManyTargets", "narrower"]);
    expect(json!({"rate": 700}), "Ready", ["True", "Scanning"]);
    let bad =
        expect(json!({"rate": 900, "forgetAfter": "99999d"}), "Ready", ["False InvalidSettings", "forgetAfter: "]);
    assert_eq!(bad.at("status/interfaces/eth0/coverage/rate"), 700);

    agent.process.stop();
    let _powerless = agent.host.start("setpriv --bounding-set -all arpscope agent --node-name ailing-1");
    expect(json!({}), "Ready", ["False NoNetRaw", "NET_RAW"]);
}

fn a_new_process_resumes_from_its_status() {
    let lan = Lan::empty();
    let ([_stays, leaves], mut agent) = ([lan.camera(50), lan.camera(51)], agent(&CLUSTER, &lan, "resumed", 1));
    CLUSTER.wait_for_event("resumed-1", "FirstSweepDone");
    lan.set_cable(&leaves, false);
    CLUSTER.wait_for_event("resumed-1", "DeviceOffline");
    let before = CLUSTER.wait("cnc/resumed-1", |config| config.device("198.18.0.51", "state") == "Offline");
    let last_seen = |agent: &Agent| agent.wait_for_states("198.18.0.51", &["Offline"])[0].at("lastSeen").clone();
    let left_at = last_seen(&agent);
    assert_eq!(before.at("status/interfaces/eth0/machines"), &json!({"00:40:8c:00:00:51": {"lastSeen": left_at}}));
    agent.process.kill();

    let agent = Agent::start(&agent.host, &format!("--node-name resumed-1 {FAST}"));
    agent.sweeps(3);
    assert_eq!((CLUSTER.get("cnc/resumed-1").at("status"), last_seen(&agent)), (before.at("status"), left_at));
    assert_eq!((agent.metric("status_patches_total", &[]), CLUSTER.events("resumed-1").len()), (0.0, 2));
}

fn a_new_process_that_is_slow_to_make_contact_resumes_too() {
    let lan = Lan::empty();
    let (mut agent, _elsewhere) = (agent(&CLUSTER, &lan, "slow", 1), lan.plug("198.18.1.50/16", ""));
    CLUSTER.wait_for_event("slow-1", "FirstSweepDone");
    let interfaces = json!([{"name": "eth0", "targets": ["198.18.1.48/29"]}]);
    CLUSTER.patch("cnc/slow-1", &json!({"spec": {"override": {"interfaces": interfaces}}}));
    let before = CLUSTER.wait("cnc/slow-1", |config| {
        config.at("status/sweptGeneration") == config.at("metadata/generation") && config.at("metadata/generation") == 2
    });
    agent.process.stop();

    let events = CLUSTER.events("slow-1").len();
    CLUSTER.set_uplink(&agent.host, false);
    let agent = Agent::start(&agent.host, &format!("--node-name slow-1 {FAST}"));
    agent.process.wait_for_log("SettingsUnknown");
    CLUSTER.set_uplink(&agent.host, true);
    agent.sweeps(3);
    let (after, since) = (CLUSTER.get("cnc/slow-1"), |config: &Json| config.device("198.18.1.50", "since").to_owned());
    assert!(!since(&before).is_empty());
    assert_eq!((since(&after), CLUSTER.events("slow-1").len()), (since(&before), events));
}

fn an_outage_stops_nothing_and_is_caught_up_with() {
    let (lan, state) = (Lan::empty(), scratch("state"));
    let (host, camera) = (node(&CLUSTER, &lan, "cut", 1), lan.camera(50));
    CLUSTER.wait("cnc/cut-1", Json::exists);
    CLUSTER.patch("cnc/cut-1", &json!({"spec": {"override": {"exclude": ["198.18.0.7"]}}}));
    let flags = format!("--node-name cut-1 {FAST} --state-dir {}", state.display());
    let mut agent = Agent::start(&host, &flags);
    CLUSTER.wait_for_event("cut-1", "FirstSweepDone");
    CLUSTER.set_uplink(&host, false);
    agent.process.stop();

    // With no checkpoint it has never seen its settings, so it only listens.
    let (tap, mut ignorant) = (lan.tap(&host, None), Agent::start(&host, &format!("--node-name cut-1 {FAST}")));
    until(|| (camera.announce(), ignorant.devices()).1, |devices| devices.len() == 2);
    ignorant.process.stop();
    assert_eq!(tap.targets().len(), 0);

    agent = Agent::start(&host, &flags);
    // The first is the rest of the one that was under way.
    agent.sweeps(2);
    assert!(tap.targets().contains(&ip(6)) && !tap.targets().contains(&ip(7)));
    lan.set_cable(&camera, false);
    let went = agent.wait_for_states("198.18.0.50", &["Offline"]).remove(0);
    agent.sweeps(1);
    assert_eq!([host.get("127.0.0.1:9711/healthz").0, host.get("127.0.0.1:9711/readyz").0], [200, 503]);

    CLUSTER.set_uplink(&host, true);
    assert_eq!(CLUSTER.wait_for_event("cut-1", "DeviceOffline").text("firstTimestamp"), went.text("since"));
    assert_eq!(CLUSTER.get("cnc/cut-1").device("198.18.0.50", "since"), went.text("since"));
    assert_eq!(CLUSTER.events("cut-1").len(), 2);
}

fn a_crowd_is_truncated_and_its_events_are_folded() {
    let lan = Lan::empty();
    let (host, fakes) = (lan.plug("198.18.0.11/19", ""), lan.fake_devices(None));
    CLUSTER.connect(&host);
    CLUSTER.add_node("crowd", &json!({}));
    let flags = format!("--node-name crowd --rate 10000 --max-rate 10000 --state-dir {}", scratch("state").display());
    let mut agent = Agent::start(&host, &flags);
    CLUSTER.wait_for_event("crowd", "FirstSweepDone");
    fakes.crowd((100..5100).map(ip));
    fakes.set(ip(8000), &[FakeDevice::new("00:40:8c:ff:00:01"), FakeDevice::new("00:40:8c:ff:00:02")]);
    CLUSTER.sh("kubectl annotate cnc crowd arpscope.dev/rescan=1");
    agent.wait_for("devices", &["Conflict"], 1.0);

    assert_eq!(agent.devices().len(), 5003);
    eventually(|| CLUSTER.events("crowd").iter().any(|event| event.at("count").as_u64() > Some(10)));

    // The agent has far outrun its budget, but a stopping agent writes what it has.
    let listed = |config: &Json| config.at("status/interfaces/eth0/devices").as_object().unwrap().len();
    let before = listed(&CLUSTER.get("cnc/crowd"));
    agent.process.stop();
    // It gives up after a few seconds. On a busy machine, the next agent finishes the upload.
    let gave_up = agent.process.log().contains("no time to send the last changes");
    // A status lists 4,096 pairs, and the conflict has two at one address.
    assert!(listed(&CLUSTER.get("cnc/crowd")) == 4095 || gave_up, "from {before}");
    let is_whole =
        |config: &Json| *config.at("status/summary") == json!({"online": 5001, "offline": 0, "conflicts": 1});
    let finish = || {
        if !is_whole(&CLUSTER.get("cnc/crowd")) {
            let mut next = Agent::start(&host, &flags);
            next.wait_for("api_connected", &[], 1.0);
            next.process.stop();
        }
        CLUSTER.get("cnc/crowd")
    };
    let config = until(finish, is_whole);
    assert!(
        config.condition("Truncated").starts_with("True")
            && config.device(&ip(8000).to_string(), "state") == "Conflict"
    );
    assert!(listed(&config) <= 4096 && config.0.to_string().len() < 1 << 20);
    assert!(CLUSTER.events("crowd").len() < 20);
    assert!(CLUSTER.run("kubectl arpscope devices --node crowd").err.contains("crowd is truncated"));
}

fn a_dry_run_writes_nothing() {
    let (lan, state) = (Lan::empty(), scratch("state"));
    let (host, _camera) = (node(&CLUSTER, &lan, "dry", 1), lan.camera(50));
    let agent = Agent::start(&host, &format!("--node-name dry-1 {FAST} --dry-run --state-dir {}", state.display()));
    agent.process.wait_for_log("would create Event");
    assert!(
        agent.process.log().contains("would patch the status of CustomNodeConfig dry-1")
            && agent.process.log().contains("198.18.0.50")
    );
    assert!(CLUSTER.get("cnc/dry-1").at("status/summary").is_null() && CLUSTER.events("dry-1").is_empty());
    assert_eq!(state.read_dir().unwrap().count(), 0);
}

//! History through faults of the nodes, alone and in pairs.

use arpscope_lab::{Agent, FAST, FakeDevice, Json, Lan, WrongClock, eventually, ip, scratch, until};
use serde_json::json;

use super::{
    CLUSTER, Engine, KUBECONFIG, console,
    history::{mac, outage, place, shop},
    now, time,
};
use crate::cluster::{node, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_power_cut_behind_a_cut_uplink_and_a_stopped_console_is_recorded_whole,
        a_crash_on_a_quiet_lan_backdates_nothing,
        a_wrong_and_stepping_clock_gives_true_times_and_is_named,
        a_node_that_moves_to_another_site_brings_no_machines,
        the_console_may_ask_for_a_backlog_and_change_nothing_else,
    ]
}

/// How far a recorded time may be from the true one: 5 s, and the refresh interval.
const SLACK: i64 = 6;

fn a_power_cut_behind_a_cut_uplink_and_a_stopped_console_is_recorded_whole() {
    // More changes than one part of a backlog holds.
    const DEVICES: std::ops::Range<u32> = 100..1200;
    let ((mut console, _database), lan, state) = (console(Engine::Sqlite, ""), Lan::empty(), scratch("state"));
    let (host, fakes) = (lan.plug("198.18.0.11/21", ""), lan.fake_devices(None));
    CLUSTER.connect(&host);
    CLUSTER.add_node("blackout-1", &json!({"site": "blackout"}));
    CLUSTER.apply(&site("blackout", json!({})));
    fakes.crowd(DEVICES.chain([50]).map(ip));
    let flags = format!(
        "--node-name blackout-1 --rate 1000 --sweep-interval 10s --refresh-interval 5s --offline-after 5s --state-dir {}",
        state.display()
    );
    let mut agent = Agent::start(&host, &flags);
    let online = "machines?site=blackout&state=Online&q=axis&limit=2000";
    console.wait(online, |machines| machines.len() == DEVICES.len() + 1);

    console.process.kill();
    CLUSTER.set_uplink(&host, false);
    for n in DEVICES {
        fakes.set(ip(n), &[]);
    }
    agent.wait_for("devices", &["state=\"Offline\""], DEVICES.len() as f64);
    fakes.crowd(DEVICES.map(ip));
    fakes.announce(DEVICES.map(|n| (ip(n), FakeDevice::at(ip(n)))));
    eventually(|| agent.metric("devices", &["state=\"Offline\""]) == 0.0);
    let kept =
        || std::fs::read_to_string(state.join("backlog.jsonl")).unwrap_or_default().matches("DeviceOnline").count();
    until(kept, |&returns| returns >= DEVICES.len());
    agent.process.kill();
    let _agent = Agent::start(&host, &flags);
    CLUSTER.set_uplink(&host, true);
    console.restart();

    let ended = || {
        let outages = console.items("outages?site=blackout&limit=2000");
        (outages.len(), outages.iter().filter(|outage| outage.at("until").is_string()).count())
    };
    until(ended, |&counts| counts == (DEVICES.len(), DEVICES.len()));
    CLUSTER.wait("cnc/blackout-1", |config| config.at("status/backlog").is_null());
    assert_eq!(CLUSTER.get("cnc/blackout-1").at("metadata/annotations").get("arpscope.dev/backlog"), None);
}

fn a_crash_on_a_quiet_lan_backdates_nothing() {
    let ((console, _database), lan, state) = (console(Engine::Sqlite, ""), Lan::empty(), scratch("state"));
    CLUSTER.apply(&site("quiet", json!({})));
    let (host, fakes) = (node(&CLUSTER, &lan, "quiet", 1), lan.fake_devices(None));
    fakes.crowd([50, 51].map(ip));
    let start = || Agent::start(&host, &format!("--node-name quiet-1 {FAST} --state-dir {}", state.display()));
    let mut agent = start();
    console.wait("machines?site=quiet&state=Online&q=axis", |machines| machines.len() == 2);
    agent.sweeps(10);

    let crashed = now();
    agent.process.kill();
    place(&fakes, 50, &[]);
    eventually(|| now() >= crashed + 8);
    let agent = start();
    agent.wait_for_states(&ip(50).to_string(), &["Offline"]);
    let watching_again = now();
    let changes = console.wait("changes?site=quiet&kind=DeviceOffline", |changes| changes.len() == 1);
    assert!(time(&changes[0], "since") >= crashed - SLACK, "{crashed}: {changes:?}");
    let gaps = console.wait(&format!("gaps?site=quiet&mac={}", mac(51)), |gaps| {
        !gaps.is_empty() && gaps.iter().all(|gap| gap.at("until").is_string())
    });
    let is_the_absence = |gap: &Json| time(gap, "from") >= crashed - SLACK && time(gap, "until") <= watching_again;
    assert!(gaps.iter().all(is_the_absence), "{crashed} to {watching_again}: {gaps:?}");
}

fn a_wrong_and_stepping_clock_gives_true_times_and_is_named() {
    let ((console, _database), lan, clock) = (console(Engine::Sqlite, ""), Lan::empty(), WrongClock::new(3));
    CLUSTER.apply(&site("clock", json!({})));
    let (host, fakes) = (node(&CLUSTER, &lan, "clock", 1), lan.fake_devices(None));
    fakes.crowd([50, 51].map(ip));
    let process = host.start(&format!("env {} arpscope agent --node-name clock-1 {FAST}", clock.variables()));
    let agents = [Agent { host, process }];
    console.wait("machines?site=clock&state=Online&q=axis", |machines| machines.len() == 2);
    until(|| CLUSTER.run("kubectl arpscope doctor").out, |advice| advice.contains("clock is about 3 h ahead"));

    for (count, hours) in [(1, 7), (2, 0)] {
        let left = now();
        place(&fakes, 50, &[]);
        agents[0].wait_for_states(&ip(50).to_string(), &["Offline"]);
        clock.set(hours);
        agents[0].sweeps(1);
        let returned = now();
        place(&fakes, 50, &[50]);
        let outages =
            console.wait("outages?site=clock", |outages| outages.len() == count && outages[0].at("until").is_string());
        let errors = [time(&outages[0], "from") - left, time(&outages[0], "until") - returned];
        assert!(errors.iter().all(|error| error.abs() <= SLACK), "{errors:?}");
    }
    CLUSTER.wait("cnc/clock-1", |config| !config.condition("ClockWrong").starts_with("True"));
}

fn a_node_that_moves_to_another_site_brings_no_machines() {
    let (console, _database) = console(Engine::Sqlite, "");
    let (_lan, fakes, agents) = shop(&console, "old-shop", 1, &[50, 51]);
    outage(&fakes, &agents, 50);
    CLUSTER.apply(&site("new-shop", json!({})));

    // The node is carried to the other LAN, and runs there for a while before anyone changes its label.
    for n in [50, 51] {
        place(&fakes, n, &[]);
    }
    place(&fakes, 60, &[60]);
    agents[0].wait_for_states(&ip(51).to_string(), &["Offline"]);
    CLUSTER.sh("kubectl label node old-shop-1 site=new-shop --overwrite");
    console.wait("machines?site=new-shop&state=Online&q=axis", |machines| machines.len() == 1);
    agents[0].sweeps(3);
    assert_eq!(console.items("machines?site=new-shop&q=axis").len(), 1);
    assert_eq!(console.items("outages?site=new-shop"), []);
    assert_eq!(CLUSTER.get("sites/new-shop").at("status/summary/offline"), 0);
}

fn the_console_may_ask_for_a_backlog_and_change_nothing_else() {
    CLUSTER.add_node("asked", &json!({}));
    CLUSTER.wait("cnc/asked", Json::exists);
    let patch = |flags: &str, patch: serde_json::Value| {
        CLUSTER.run(&format!("kubectl --kubeconfig {KUBECONFIG} patch cnc asked {flags} --type merge -p '{patch}'"))
    };
    let annotate = |key: &str, value: Option<&str>| json!({"metadata": {"annotations": {key: value}}});
    // A new policy takes a moment to come into force.
    until(|| patch("--dry-run=server", annotate("a", Some("b"))).code, |&code| code != Some(0));
    for value in [Some("000007"), None] {
        patch("", annotate("arpscope.dev/backlog", value)).ok();
    }
    for other in [
        annotate("arpscope.dev/rescan", Some("1")),
        json!({"spec": {"override": {"rate": 1000}}}),
        json!({"metadata": {"labels": {"arpscope.dev/site": "other"}}}),
        json!({"metadata": {"finalizers": ["example.com/keep"]}}),
    ] {
        patch("", other).fails_with(&["may change only the annotation"]);
    }
    patch("", json!({"metadata": {"ownerReferences": null}})).fails_with(&["forbidden"]);
    patch("--subresource status", json!({"status": {"summary": {"online": 1}}})).fails_with(&["forbidden"]);
}

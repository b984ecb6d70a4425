//! A Site's Switches, with a poller as a plain process.

use std::{
    path::Path,
    sync::{Arc, LazyLock, Mutex},
};

use arpscope_lab::{
    Agent, Browser, Cluster, Console, FAST, Host, Json, Lan, ManagedSwitch, Mib, Process, SnmpAgent, eventually, ip,
    metric, scratch, until,
};
use serde_json::{Value, json};

use super::{mac, machine, manage, write_keys};
use crate::{
    cluster::{node, resource, site},
    console::expect_changes,
    generated::check_scrape,
};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_devices_port_is_shown_everywhere_and_outlasts_faults,
        a_quiet_switch_costs_no_writes_and_its_arp_table_is_a_hint
    ]
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}' --machine-metrics"#));
    cluster
});

fn declare(site: &str, name: &str, spec: Value) {
    CLUSTER.apply(&resource("Switch", name, Some(site), spec));
}

fn at(n: u32) -> Value {
    json!({"address": ip(n), "interval": "5s"})
}

fn poller(node: &Host, site: &str, secrets: &Path) -> Process {
    node.start(&format!(
        "arpscope poller --site {site} --namespace arpscope --credentials {} --log-level trace",
        secrets.display()
    ))
}

#[track_caller]
fn wait_for_state(switch: &str, state: &str, message: &str) -> Json {
    CLUSTER.wait(&format!("switches/{switch}"), |it| {
        it.text("status/state") == state && it.text("status/message").contains(message)
    })
}

#[track_caller]
fn wait_for_place(device: &str, place: [&str; 2]) {
    CLUSTER.wait(&format!("devices/{device}"), |it| {
        [it.text("status/attachment/switch"), it.text("status/attachment/port")] == place
    });
}

fn a_devices_port_is_shown_everywhere_and_outlasts_faults() {
    let [core, floor, desk] = [(); 3].map(|()| Lan::empty());
    core.trunk("p8", &floor, "p1");
    core.trunk("p5", &desk, "p1");
    let till = machine(&floor, "p3", 43);
    let _others = [machine(&floor, "p4", 44), machine(&desk, "p2", 45), machine(&desk, "p3", 46)];
    let node = node(&CLUSTER, &core, "shop", 1);
    let _switches = [manage(&core, "core-sw", 2, true), manage(&floor, "floor-sw", 3, true)];
    CLUSTER.apply(&site("shop", json!({"scan": {"exclude": ["198.18.0.7"]}})));
    let _agent = Agent::start(&node, &format!("--node-name shop-1 {FAST}"));
    for (name, n) in [("till", 43), ("scale", 44)] {
        CLUSTER.apply(&resource("Device", name, Some("shop"), json!({"mac": mac(n)})));
    }
    let office = Host::bare();
    CLUSTER.connect(&office);
    let console = Console::start(
        &office,
        &format!("arpscope-console --database sqlite:{}/db", scratch("history").display()),
        9713,
    );

    declare("shop", "core", at(2));
    declare("shop", "fragile", at(7));
    declare("shop", "nosy", json!({"address": ip(8), "credentialsSecret": "database"}));
    declare("shop", "twin", at(2));
    wait_for_state("core", "NotPolled", "poller is not running");
    wait_for_state("fragile", "NotPolled", "excluded");
    wait_for_state("nosy", "NotPolled", "poller.allowedSecrets");
    wait_for_state("twin", "NotPolled", "core has the same address");
    let secrets = scratch("secrets");
    let mut polling = poller(&node, "shop", &secrets);
    wait_for_state("core", "BadCredentials", "the Secret snmp");
    write_keys(&secrets.join("snmp"), &ManagedSwitch::USER);
    wait_for_place("till", ["core", "p8"]);
    until(
        || CLUSTER.run("kubectl arpscope doctor").err,
        |notes| notes.contains("core port p8 hears the switch \"floor-sw\""),
    );
    // The older of two keeps the address, whatever their names.
    declare("shop", "a-twin", at(2));
    wait_for_state("a-twin", "NotPolled", "core has the same address");
    CLUSTER.apply(&resource("Switch", "lost", None, at(9)));
    until(
        || CLUSTER.run("kubectl arpscope doctor"),
        |run| [&run.out, &run.err].iter().any(|told| told.contains("lost is not polled: name its Site")),
    );
    CLUSTER.sh("kubectl delete switches.edge.arpscope.dev fragile nosy twin a-twin lost");

    // Declaring the second switch makes the place more exact, and is no move.
    declare("shop", "floor", at(3));
    wait_for_place("till", ["floor", "p3"]);
    console.wait("machines?q=floor%20p3", |found| found.len() == 1 && found[0].text("attachment/port") == "p3");
    floor.move_cable("p3", &core, "p6");
    wait_for_place("till", ["core", "p6"]);
    assert_eq!(
        CLUSTER.wait_for_event("till", "PortChanged").text("message"),
        "it moved from floor port p3 to core port p6"
    );
    let moved = &expect_changes(&console, "site=shop&kind=PortChanged", &["PortChanged"])[0];
    assert_eq!([moved.text("mac"), moved.text("old"), moved.text("new")], [&mac(43), "floor port p3", "core port p6"]);
    for (command, part) in [
        ("whohas till", "last seen on: core port p6"),
        ("export --site shop", ",core,p6,"),
        ("devices --site shop", "switch floor"),
        ("ports core", "Unmanaged switch"),
        ("topology --site shop", "\n    p8 -> floor (Ready, 1 online)"),
        ("topology --site shop -o dot", "\"core\" -- \"floor\" [taillabel=\"p8\", headlabel=\"p1\"]"),
    ] {
        until(|| CLUSTER.sh(&format!("kubectl arpscope {command}")), |told| told.contains(part));
    }

    let browser = Browser::start(&office);
    browser.resize(390, 800);
    browser.open("http://127.0.0.1:9714/sites/shop/devices/arpscope/till");
    till.sh("ip address flush dev eth0");
    browser.wait_for("#port-verdict", "core port p6. That link is up, but it is silent");
    till.sh("ip link set eth0 down");
    browser.wait_for("#port-verdict", "core port p6, and that link is down");
    browser.click("#place a");
    browser.wait_for("#port-p6", "Down");
    assert_eq!(browser.evaluate("document.querySelector('#socket-port-p6 a').ariaLabel").0, "p6: A Device is missing");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").0, true);

    // A restart of the poller, and the loss of a whole switch, move nothing.
    polling.stop();
    let log = polling.log();
    core.switch().sh("ip link set p8 down");
    let polling = poller(&node, "shop", &secrets);
    browser.open("http://127.0.0.1:9714/sites/shop/devices/arpscope/scale");
    browser.wait_for("#port-verdict", "floor port p4, and the link to that switch is down, at core port p8");
    assert!(CLUSTER.sh("kubectl arpscope ports core").contains("Link to a switch is down"));
    assert!(CLUSTER.sh("kubectl arpscope whohas scale").contains("the link to that switch is down"));
    browser.open("http://127.0.0.1:9714/sites/shop");
    let drawn = "Array.from(document.querySelectorAll('.tree text:not(.detail)'), it => it.textContent).join(' ')";
    until(|| browser.evaluate(drawn).0, |names| names == "core till floor scale");
    assert_eq!(browser.complaints(), []);
    expect_changes(&console, "site=shop&kind=PortChanged", &["PortChanged"]);
    let everything =
        [log, polling.log(), CLUSTER.sh("kubectl get switches.edge.arpscope.dev,events -A -o json")].concat();
    assert!(!everything.contains("of-the-lab"));

    wait_for_state("floor", "Unreachable", "doesn't answer");
    let scrape = until(
        || CLUSTER.sh("curl --silent 127.0.0.1:9712/metrics"),
        |scrape| metric(scrape, "arpscope_switch_ready", &["switch=\"floor\""]) == 0.0,
    );
    assert_eq!(metric(&scrape, "arpscope_missing_device_port", &["name=\"till\"", "port=\"p6\""]), 1.0);
    let is_of_switches =
        |family: &&str| family.split(' ').next().is_some_and(|name| name.ends_with("_port") || name.contains("switch"));
    let families = scrape.split("# HELP ").filter(is_of_switches);
    check_scrape("switches", &families.flat_map(|family| ["# HELP ", family]).collect::<String>());

    // A Switch remembers who was on a port that is down, until it is asked to forget.
    core.switch().sh("ip link set p5 down");
    browser.open("http://127.0.0.1:9714/sites/shop/switches/core");
    browser.wait_for("#port-p5", "Disabled");
    let remembered = || CLUSTER.sh("kubectl get switches.edge.arpscope.dev,cnc -o json");
    assert!(CLUSTER.get("switches/core").0.to_string().contains(&mac(46)));
    assert!(CLUSTER.sh(&format!("kubectl arpscope forget {} --site shop", mac(46))).contains("is forgotten"));
    assert!(!remembered().contains(&mac(46)) && remembered().contains(&mac(45)));

    drop(polling);
    CLUSTER.sh("kubectl -n default delete lease arpscope-poller-shop");
    wait_for_state("core", "NotPolled", "poller is not running");
    browser.open("http://127.0.0.1:9714/sites/shop/devices/arpscope/till");
    browser.wait_for("#port-verdict", "the port's state is not known");
}

fn a_quiet_switch_costs_no_writes_and_its_arp_table_is_a_hint() {
    let lan = Lan::empty();
    let node = lan.plug("198.18.0.11/16", "");
    CLUSTER.connect(&node);
    CLUSTER.add_node("plant-1", &json!({"site": "plant"}));
    let [far, absent, excluded] = [50_001, 50_002, 50_003].map(ip);
    let _machines = [(far, 71), (excluded, 73)].map(|(ip, n)| lan.plug(&format!("{ip}/16"), &mac(n)));
    let mut mib = Mib::switch("router", mac(20).parse().unwrap(), 4);
    for (ip, n) in [(far, 71), (absent, 72), (excluded, 73)] {
        let index: Vec<u32> = [1].into_iter().chain(ip.octets().map(u32::from)).collect();
        mib.bytes("4.22.1.2", &index, mac(n).parse::<arpscope_notation::Mac>().unwrap().0);
    }
    mib.number("105.1.1.1.6", &[1, 2], 4);
    mib.number("10.7.2.1.19", &[3], 2);
    // Each change of `polls` ticks a counter, and has an entry age out or return.
    let polls = Arc::new(Mutex::new(0));
    let ticks = polls.clone();
    let switch = SnmpAgent::start(&lan.plug("198.18.0.20/16", &mac(20)), 161, move || {
        let mut mib = mib.clone();
        let polls: u32 = *ticks.lock().unwrap();
        mib.number("2.2.1.14", &[1], polls);
        if polls.is_multiple_of(2) {
            mib.learn(mac(99).parse().unwrap(), 4, false);
        }
        Arc::new(mib)
    });
    let interfaces = json!([{"name": "eth0", "targets": ["198.18.0.0/24", "198.18.128.0/17"]}]);
    CLUSTER.apply(&site("plant", json!({"scan": {"interfaces": interfaces, "rate": 5, "exclude": [excluded]}})));
    let tap = lan.tap(&node, None);
    let agent = Agent::start(&node, "--node-name plant-1");
    declare("plant", "router", at(20));
    let secrets = scratch("secrets");
    write_keys(&secrets.join("snmp"), &[("community", SnmpAgent::COMMUNITY)]);
    let _poller = poller(&node, "plant", &secrets);

    agent.wait_for_states(&far.to_string(), &["Online"]);
    CLUSTER.wait_for("cnc/plant-1", "spec/hints", json!({absent.to_string(): mac(72)}));
    assert!(!tap.targets().contains(&excluded));
    assert!(agent.devices().iter().all(|device| device.text("ip") != absent.to_string()));

    let next_poll = || {
        *polls.lock().unwrap() += 1;
        let gets = switch.gets();
        eventually(|| switch.gets() > gets);
    };
    let settled = until(
        || {
            next_poll();
            CLUSTER.get("switches/router")
        },
        |router| router.at("status/ports/Gi1/errors") == true,
    );
    (0..4).for_each(|_| next_poll());
    assert_eq!(CLUSTER.get("switches/router"), settled);
    let ports = CLUSTER.run("kubectl arpscope ports router -o json").json().list("ports");
    assert_eq!(
        json!([0, 1, 2].map(|port| ports[port].at("findings"))),
        json!([["Errors"], ["PoeFault"], ["HalfDuplex"]])
    );
    assert_eq!((ports[3].text("macs/0/mac"), switch.requests() > 0), (mac(99).as_str(), true));
}

//! What is recorded of real LANs. Each test that takes an engine runs on both databases.

use std::net::Ipv4Addr;

use arpscope_lab::{
    Agent, Console, FAST, FakeDevice, FakeDevices, Json, Lan, eventually, ip, repository, scratch, until,
};
use libtest_mimic::Trial;
use serde_json::json;

use super::{CLUSTER, Database, Engine, OnEither, console, expect_changes, on_both, start_console};
use crate::cluster::{agent, node, resource, site};

pub(super) fn trials() -> Vec<Trial> {
    let tests: [(&str, &str, OnEither); 5] = [
        ("two_nodes_tell_one_story", "story", two_nodes_tell_one_story),
        ("faults_lose_nothing_and_double_nothing", "faults", faults_lose_nothing_and_double_nothing),
        ("what_a_replaced_pod_had_not_sent_is_a_gap", "gaps", what_a_replaced_pod_had_not_sent_is_a_gap),
        ("old_history_expires_and_guests_first", "expiry", old_history_expires_and_guests_first),
        ("a_newer_releases_database_is_left_alone", "newer", a_newer_releases_database_is_left_alone),
    ];
    on_both("history", &tests).into_iter().chain(trials![one_replica_records_and_another_takes_over]).collect()
}

const DISCOVERED: &str = "DeviceDiscovered";
const OUTAGE: [&str; 2] = ["DeviceOffline", "DeviceOnline"];

pub(crate) fn mac(n: u32) -> String {
    FakeDevice::at(ip(n)).mac.to_string()
}

/// Has the devices with these numbers answer at an address, and announce that.
pub(crate) fn place(fakes: &FakeDevices, address: u32, devices: &[u32]) {
    let devices: Vec<_> = devices.iter().map(|&n| FakeDevice::at(ip(n))).collect();
    fakes.set(ip(address), &devices);
    fakes.announce(devices.into_iter().map(|device| (ip(address), device)));
}

/// Takes a device away until the agents have all missed it, and brings it back.
pub(crate) fn outage(fakes: &FakeDevices, agents: &[Agent], n: u32) {
    for (devices, state) in [(&[][..], "Offline"), (&[n], "Online")] {
        place(fakes, n, devices);
        for agent in agents {
            agent.wait_for_states(&ip(n).to_string(), &[state]);
            agent.sweeps(1);
        }
    }
}

/// A Site with devices at these addresses, which the console has recorded.
pub(super) fn shop(console: &Console, name: &str, nodes: u8, addresses: &[u32]) -> (Lan, FakeDevices, Vec<Agent>) {
    let lan = Lan::empty();
    let fakes = lan.fake_devices(None);
    fakes.crowd(addresses.iter().copied().map(ip));
    CLUSTER.apply(&site(name, json!({"guests": [{"localMac": true}]})));
    let agents = (1..=nodes).map(|n| agent(&CLUSTER, &lan, name, n)).collect();
    CLUSTER.wait_for(&format!("sites/{name}"), "status/nodes/reporting", nodes);
    console
        .wait(&format!("machines?site={name}&state=Online&q=00:40:8c"), |machines| machines.len() == addresses.len());
    (lan, fakes, agents)
}

fn two_nodes_tell_one_story(engine: Engine, name: &str) {
    let (console, _database) = console(engine, "");
    let (_lan, fakes, agents) = shop(&console, name, 2, &[50, 60, 70, 80]);
    let of = |n: u32| format!("site={name}&mac={}", mac(n));
    CLUSTER.apply(&resource("Device", name, Some(name), json!({"mac": mac(70), "displayName": "Till 3"})));
    fakes.say([(FakeDevice::at(ip(80)).mac, "yard-cam", "AXIS,Dome Camera,M3045-V,9.80.3")]);
    console.wait(&format!("machines?site={name}&q=M3045&type=camera"), |found| found.len() == 1);

    outage(&fakes, &agents, 50);
    let changes = expect_changes(&console, &of(50), &[DISCOVERED, OUTAGE[0], OUTAGE[1]]);
    let [outage] = &console.items(&format!("outages?{}", of(50)))[..] else { panic!("not one outage") };
    assert_eq!([outage.text("from"), outage.text("until")], [changes[1].text("since"), changes[2].text("at")]);
    assert!(outage.text("from") < changes[1].text("at"), "it begins when it was last heard: {outage:?}");

    place(&fakes, 60, &[]);
    place(&fakes, 61, &[60]);
    let moved = expect_changes(&console, &of(60), &[DISCOVERED, "AddressChanged"]);
    assert_eq!([moved[1].text("otherIp"), moved[1].text("ip")], ["198.18.0.60", "198.18.0.61"]);
    assert_eq!(console.items(&format!("machines?site={name}&q=198.18.0.60"))[0].text("addresses/0"), "198.18.0.61");

    fakes.say([(FakeDevice::at(ip(80)).mac, "gate-cam", "AXIS,Dome Camera,M3045-V,10.1")]);
    expect_changes(&console, &of(80), &[DISCOVERED, "NameChanged", "FirmwareChanged"]);
    place(&fakes, 80, &[80, 81]);
    console.wait(&format!("changes?{}&kind=AddressConflict", of(80)), |changes| !changes.is_empty());
    place(&fakes, 80, &[80]);
    console.wait(&format!("changes?{}&kind=ConflictResolved", of(80)), |changes| !changes.is_empty());

    place(&fakes, 70, &[]);
    expect_changes(&console, &of(70), &[DISCOVERED, OUTAGE[0]]);
    place(&fakes, 70, &[71]);
    let replaced = expect_changes(&console, &of(71), &[DISCOVERED, "MacChanged"]);
    CLUSTER.patch(&format!("devices/{name}"), &json!({"spec": {"mac": mac(71)}}));
    let is_ended = |outages: &[Json]| matches!(outages, [only] if only.text("until") == replaced[0].text("at"));
    let outages = console.wait(&format!("outages?site={name}&device=arpscope/{name}"), is_ended);
    for (at, holder) in [(outages[0].text("from"), 70), (replaced[0].text("at"), 71)] {
        let holders = console.items(&format!("holders?site={name}&ip=198.18.0.70&at={at}"));
        assert_eq!(holders.iter().map(|holder| holder.text("mac")).collect::<Vec<_>>(), [mac(holder)]);
    }

    let stray = || fakes.announce([(Ipv4Addr::new(192, 168, 0, 90), FakeDevice::at(ip(90)))]);
    until(|| (stray(), console.items(&format!("machines?site={name}&q=192.168.0.90"))).1, |found| !found.is_empty());
    for agent in &agents {
        agent.sweeps(2);
    }
    for kind in
        ["AddressChanged", "MacChanged", "AddressConflict", "ConflictResolved", "NameChanged", "StrayDiscovered"]
    {
        expect_changes(&console, &format!("site={name}&kind={kind}"), &[kind]);
    }
    assert_eq!(console.items(&format!("gaps?{}", of(50))), []);
    // Every route needs something to list, so the LAN goes unobserved.
    drop(agents);
    for node in 1..=2 {
        CLUSTER.set_reachable(&format!("{name}-{node}"), false);
    }
    super::description::check(&console, name);
}

fn faults_lose_nothing_and_double_nothing(engine: Engine, name: &str) {
    let (mut console, mut database) = console(engine, "");
    let (_lan, fakes, agents) = shop(&console, name, 1, &[50, 51]);
    let (query, node, mut expected) = (format!("site={name}&mac={}", mac(50)), format!("{name}-1"), vec![DISCOVERED]);
    let mut expect_outages = |console: &Console, more: usize| {
        expected.extend(OUTAGE.repeat(more));
        expect_changes(console, &query, &expected);
    };

    CLUSTER.set_uplink(&agents[0].host, false);
    CLUSTER.set_reachable(&node, false);
    console.wait(&format!("gaps?{query}"), |gaps| matches!(gaps, [gap] if gap.at("until").is_null()));
    outage(&fakes, &agents, 50);
    outage(&fakes, &agents, 50);
    CLUSTER.set_uplink(&agents[0].host, true);
    CLUSTER.set_reachable(&node, true);
    expect_outages(&console, 2);

    console.process.kill();
    outage(&fakes, &agents, 50);
    console.restart();
    expect_outages(&console, 1);

    let faults: [fn(&mut Database, bool); 2] =
        [|database, on| database.set_up(!on), |database, on| database.set_full(on)];
    for set_fault in faults {
        set_fault(&mut database, true);
        outage(&fakes, &agents, 50);
        eventually(|| console.metric("database_up", &[]) == 0.0);
        let page = console.get(&format!("/sites/{name}")).1;
        assert!(page.contains("History is not being recorded") && page.contains(&mac(51)), "{page}");
        set_fault(&mut database, false);
        expect_outages(&console, 1);
        eventually(|| console.metric("database_up", &[]) == 1.0);
    }
    console.wait(&format!("gaps?site={name}"), <[Json]>::is_empty);
    assert_eq!(console.items(&format!("outages?site={name}")).len(), 5);
}

fn what_a_replaced_pod_had_not_sent_is_a_gap(engine: Engine, name: &str) {
    let ((mut console, _database), lan) = (console(engine, ""), Lan::empty());
    CLUSTER.apply(&site(name, json!({})));
    let (host, fakes) = (node(&CLUSTER, &lan, name, 1), lan.fake_devices(None));
    fakes.crowd([50].into_iter().chain(100..250).map(ip));
    let start =
        || Agent::start(&host, &format!("--node-name {name}-1 {FAST} --state-dir {}", scratch("state").display()));
    let (mut agent, query) = (start(), format!("site={name}&mac={}", mac(50)));
    console.wait(&format!("machines?site={name}&state=Online&q=axis"), |machines| machines.len() == 151);

    // More changes than a journal holds, while no console reads it.
    console.process.kill();
    for (is_there, online) in [(false, 2.0), (true, 152.0)] {
        for n in 100..250 {
            place(&fakes, n, Some(n).filter(|_| is_there).as_slice());
        }
        eventually(|| agent.metric("devices", &["state=\"Online\""]) == online);
    }
    agent.sweeps(2);
    CLUSTER.wait(&format!("cnc/{name}-1"), |config| {
        config.at("status/journal").as_object().unwrap().keys().any(|key| key.as_str() > "000300")
    });
    // The new pod has the status to go by, and no backlog.
    agent.process.stop();
    let _agent = start();
    console.restart();
    let lost = console.wait(&format!("gaps?{query}"), |gaps| gaps.iter().any(|gap| gap.at("until").is_string()));
    assert!(lost.iter().all(|gap| gap.at("seconds").as_u64() < Some(120)), "{lost:?}");
    console.wait(&format!("changes?site={name}&kind=Unobserved"), |changes| !changes.is_empty());
    console.wait(&format!("machines?site={name}&state=Online&q=axis"), |machines| machines.len() == 151);
    for n in [100, 249] {
        let [outages, gaps] =
            ["outages", "gaps"].map(|route| console.items(&format!("{route}?site={name}&mac={}", mac(n))));
        assert!(outages.len() <= 1 && outages.len() + gaps.len() > 0, "{outages:?} {gaps:?}");
    }
    assert_eq!(console.items(&format!("outages?{query}")), []);
}

fn old_history_expires_and_guests_first(engine: Engine, name: &str) {
    let (mut keeper, database) = console(engine, "--guest-retention 15s");
    let (_lan, fakes, agents) = shop(&keeper, name, 1, &[50]);
    let (guest, of_till) = (FakeDevice::new("da:a1:19:77:03:9c"), format!("site={name}&mac={}", mac(50)));
    fakes.set(ip(140), &[guest]);
    expect_changes(&keeper, &format!("site={name}&mac={}", guest.mac), &[DISCOVERED]);
    outage(&fakes, &agents, 50);
    expect_changes(&keeper, &format!("site={name}&mac={}", guest.mac), &[]);
    expect_changes(&keeper, &of_till, &[DISCOVERED, OUTAGE[0], OUTAGE[1]]);

    keeper.process.stop();
    let brief = start_console(&keeper.host, &database, "--retention 2s", 9713);
    expect_changes(&brief, &of_till, &[]);
    brief.wait(&format!("outages?{of_till}"), <[Json]>::is_empty);
    assert_eq!(brief.items(&format!("holders?site={name}&ip=198.18.0.50")).len(), 1, "what still lasts stays");
    CLUSTER.sh(&format!("kubectl delete node {name}-1; kubectl delete sites.edge.arpscope.dev {name}; kubectl delete cnc {name}-1 --ignore-not-found"));
    brief.wait(&format!("machines?site={name}"), <[Json]>::is_empty);
    assert_eq!(database.run(&format!("SELECT COUNT(*) FROM holdings WHERE site = '{name}'")).trim(), "0");
}

fn a_newer_releases_database_is_left_alone(engine: Engine, _: &str) {
    let (mut console, database) = console(engine, "");
    console.process.wait_for_log("recording");
    // Users' databases hold these checksums, so a migration that is released can never change.
    let pinned = std::fs::read_to_string(repository("tests/golden/migrations")).unwrap();
    let checksum = if let Engine::Sqlite = engine { "lower(hex(checksum))" } else { "encode(checksum, 'hex')" };
    let stored = database.run(&format!("SELECT version, {checksum} FROM _sqlx_migrations"));
    assert!(stored.lines().all(|line| pinned.contains(line)), "{stored}");

    database.run("INSERT INTO _sqlx_migrations SELECT 99, description, installed_on, success, checksum, 0 FROM _sqlx_migrations LIMIT 1");
    console.restart();
    console.process.wait_for_log("a newer release has taken it to version 99");
    assert_eq!(console.metric("recording", &[]), 0.0);
}

fn one_replica_records_and_another_takes_over() {
    let (mut first, database) = console(Engine::Postgres, "");
    first.process.wait_for_log("recording");
    let second = start_console(&first.host, &database, "", 9723);
    let (_lan, fakes, agents) = shop(&second, "replicas", 1, &[50]);
    outage(&fakes, &agents, 50);
    assert_eq!([&first, &second].map(|replica| replica.metric("recording", &[])), [1.0, 0.0]);
    first.process.kill();
    outage(&fakes, &agents, 50);
    expect_changes(&second, &format!("site=replicas&mac={}", mac(50)), &[&[DISCOVERED][..], &OUTAGE, &OUTAGE].concat());
}

//! How soon history has a whole Site's power cut, at the default rate and over a thin uplink.

use std::{
    ops::Range,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Cluster, Console, FakeDevice, Host, Process, ip, scratch};
use serde_json::json;

use crate::{rig::Rig, row, table, wait_long};

/// The devices that lose power. The router, at the address before them, stays.
const DEVICES: Range<u32> = 3..1503;
/// Every thirtieth device is declared.
const DECLARED: usize = 50;

fn start(cluster: &Cluster) -> (Rig<'_>, Console) {
    cluster.keep(Process::start("arpscope-controller"));
    let resource = |kind: &str, name: &str, spec| {
        let metadata = json!({"name": name, "labels": {"arpscope.dev/site": "shop"}});
        cluster.apply(
            &json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}),
        );
    };
    resource("Site", "shop", json!({"nodeSelector": {"matchLabels": {"site": "shop"}}}));
    for n in DEVICES.step_by(DEVICES.len() / DECLARED) {
        resource("Device", &format!("till-{n}"), json!({"mac": FakeDevice::at(ip(n)).mac}));
    }
    let rig = Rig::new(cluster, "shop", 21, DEVICES.len() as u32 + 1, "");
    cluster.sh("kubectl label node shop site=shop");
    let desk = Host::bare();
    cluster.connect(&desk);
    let line = format!("arpscope-console --database sqlite:{}/history.db", scratch("history").display());
    let console = Console::start(&desk, &line, 9713);
    wait_long(|| count(&console, "machines?state=Online") == DEVICES.len() + 2);
    table("Measure");
    (rig, console)
}

fn count(console: &Console, route: &str) -> usize {
    sleep(Duration::from_millis(250));
    console.items(&format!("{route}&limit=2000")).len()
}

fn set_power(rig: &Rig<'_>, is_on: bool) {
    for n in DEVICES {
        rig.fakes.set(ip(n), Some(FakeDevice::at(ip(n))).filter(|_| is_on).as_slice());
    }
    if is_on {
        rig.fakes.announce(DEVICES.map(|n| (ip(n), FakeDevice::at(ip(n)))));
    }
}

fn ended_outages(console: &Console) -> usize {
    sleep(Duration::from_millis(250));
    console.items("outages?limit=2000").iter().filter(|outage| outage.at("until").is_string()).count()
}

pub(crate) fn crowd() {
    let cluster = Cluster::start().with_crds();
    let (rig, console) = start(&cluster);
    // The hurried first sweep heard all devices at once. After one round at the default rate, their refreshes are spread out.
    sleep(Duration::from_secs(200));
    set_power(&rig, false);
    let began = Instant::now();
    let offline = |role: &str| {
        let devices = rig.agent.devices().into_iter().filter(|device| device.text("state") == "Offline");
        let is_declared = |n: u32| ((n - DEVICES.start) as usize).is_multiple_of(DEVICES.len() / DECLARED);
        let numbers = devices
            .filter_map(|device| device.text("ip").parse().ok())
            .map(|own: std::net::Ipv4Addr| own.to_bits() - ip(0).to_bits());
        numbers.filter(|&n| role == "any" || is_declared(n)).count()
    };
    for (role, wanted, what) in [
        ("device", DECLARED, "the 50 declared Devices (limit 165 s)"),
        ("any", DEVICES.len(), "the last (limit 585 s)"),
    ] {
        wait_long(|| offline(role) == wanted);
        let at_the_agent = began.elapsed();
        let filter = if role == "any" { "" } else { "&role=device" };
        wait_long(|| count(&console, &format!("machines?state=Offline{filter}")) == wanted);
        row(
            &format!("1,500 devices vanish: until Offline, {what}"),
            format!("{at_the_agent:.0?} at the agent, {:.0?} in the console", began.elapsed()),
        );
    }
    set_power(&rig, true);
    let began = Instant::now();
    wait_long(|| ended_outages(&console) == DEVICES.len());
    row(
        "They return and announce themselves: until the console shows it (limit 15 s)",
        format!("{:.1?}", began.elapsed()),
    );
    row("Gaps that this left", count(&console, "gaps?site=shop").to_string());
}

pub(crate) fn backlog() {
    let cluster = Cluster::start().with_crds();
    let (rig, console) = start(&cluster);
    cluster.patch(
        "cnc/shop",
        &json!({"spec": {"override": {"rate": 1000, "refreshInterval": "10s", "offlineAfter": "20s"}}}),
    );
    cluster.wait_for("cnc/shop", "status/interfaces/eth0/coverage/rate", 1000);
    cluster.set_uplink(&rig.agent.host, false);
    for (is_on, offline) in [(false, DEVICES.len()), (true, 0)] {
        set_power(&rig, is_on);
        wait_long(|| rig.agent.metric("devices", &["Offline"]) as usize == offline);
    }
    cluster.shape_uplink(&rig.agent.host, 64);
    cluster.set_uplink(&rig.agent.host, true);
    let began = Instant::now();
    wait_long(|| ended_outages(&console) == DEVICES.len());
    row(
        "A backlog of 3,000 changes over 64 kbit/s: until all are stored (limit 180 s)",
        format!("{:.0?}", began.elapsed()),
    );
}

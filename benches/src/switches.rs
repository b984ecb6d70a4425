//! The poller: how soon it shows a move, what it asks, what it costs with 50 switches, and what a router's table saves.

use std::{
    collections::BTreeSet,
    fs,
    sync::Arc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, FakeDevice, Host, Lan, ManagedSwitch, Mib, Process, SnmpAgent, Tap, ip, scratch};
use arpscope_notation::Mac;
use serde_json::{Value, json};

use crate::{order::scattered, row, table, wait_long};

const SWITCHES: u8 = 50;
const PORTS: u8 = 48;

/// A cluster with one node at the Site `shop`, at the default settings.
struct Shop {
    cluster: Cluster,
    lan: Lan,
    node: Host,
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"arpscope.dev/site": "shop"}});
    json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn mac(kind: u8, switch: u8, port: u8) -> Mac {
    Mac([0, 0x40, 0x8c, kind, switch, port])
}

impl Shop {
    fn open(prefix: u8) -> Self {
        let cluster = Cluster::start().with_crds();
        cluster.keep(Process::start("arpscope-controller"));
        let lan = Lan::empty();
        let node = lan.plug(&format!("198.18.0.1/{prefix}"), &mac(9, 0, 0).to_string());
        cluster.connect(&node);
        cluster.add_node("edge-1", &json!({}));
        cluster.apply(&resource("Site", "shop", json!({"nodeSelector": {}})));
        Self { cluster, lan, node }
    }

    /// Declares Switches at these addresses, and starts their poller with the flags that the controller gives it.
    fn poll(&self, addresses: impl Iterator<Item = u32>) -> Process {
        let secrets = scratch("secrets");
        fs::create_dir(secrets.join("snmp"))
            .and_then(|()| fs::write(secrets.join("snmp/community"), SnmpAgent::COMMUNITY))
            .expect("a key");
        let switches: Vec<Value> =
            addresses.map(|n| resource("Switch", &format!("sw-{n}"), json!({"address": ip(n)}))).collect();
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": switches}));
        let names: String = switches.iter().map(|switch| format!(" --switch {}", switch["metadata"]["name"])).collect();
        self.node.start(&format!(
            "arpscope poller --site shop --namespace arpscope --credentials {}{names}",
            secrets.display()
        ))
    }

    fn wait_for(&self, object: &str, path: &str, value: &str) {
        wait_long(|| self.cluster.get(object).text(path) == value);
    }
}

fn serve(host: &Host, mib: Mib) -> SnmpAgent {
    let mib = Arc::new(mib);
    SnmpAgent::start(host, 161, move || mib.clone())
}

/// A device is moved just after a poll of its new switch, which is the worst moment.
pub(crate) fn moves() {
    let shop = Shop::open(24);
    let floor = Lan::empty();
    shop.lan.trunk("p8", &floor, "p1");
    // The till is plugged into each of these sockets in turn.
    let sockets = [(&floor, "p3"), (&floor, "p4"), (&shop.lan, "p5")];
    let tills = sockets.map(|(lan, port)| lan.plug_into(port, "198.18.0.43/24", "00:40:8c:00:00:43"));
    for till in &tills[1..] {
        till.sh("ip link set eth0 down");
    }
    let _switches = [(&shop.lan, 2), (&floor, 3)].map(|(lan, n)| {
        ManagedSwitch::start(lan, &format!("sw-{n}"), &format!("198.18.0.{n}/24"), &mac(1, n, 0).to_string(), true)
    });
    let _agent = Agent::start(&shop.node, "--node-name edge-1");
    shop.cluster.apply(&resource("Device", "till", json!({"mac": "00:40:8c:00:00:43"})));
    tills[0].announce();
    let _poller = shop.poll(2..4);
    shop.wait_for("devices/till", "status/attachment/port", "p3");
    table("A device is moved, at the default `interval` of 1m");
    for (to, measure) in [(1, "To another port"), (2, "To another switch")] {
        tills[to - 1].sh("ip link set eth0 down");
        tills[to].sh("ip link set eth0 up");
        let began = Instant::now();
        tills[to].announce();
        shop.wait_for("devices/till", "status/attachment/port", sockets[to].1);
        row(&format!("{measure}, until its Device shows it (limit 70 s)"), format!("{:.0?}", began.elapsed()));
    }
}

/// Switch 0 is the core, and each other has a machine on every port but its uplink. Each has learnt the whole LAN.
fn made_up_switch(switch: u8) -> Mib {
    let mut mib = Mib::switch(&format!("switch-{switch}"), mac(1, switch, 0), PORTS.into());
    let towards = |other: u8| if switch == 0 { u32::from(other).min(47) } else { PORTS.into() };
    mib.learn(mac(9, 0, 0), PORTS.into(), false);
    for other in 1..SWITCHES {
        if switch == 0 {
            mib.learn(mac(1, other, 0), towards(other), false);
        }
        for port in 1..PORTS {
            mib.learn(mac(2, other, port), if other == switch { port.into() } else { towards(other) }, false);
        }
    }
    mib
}

pub(crate) fn fifty() {
    let shop = Shop::open(22);
    let plug = |switch: u8| {
        serve(
            &shop.lan.plug(&format!("{}/22", ip(100 + u32::from(switch))), &mac(1, switch, 0).to_string()),
            made_up_switch(switch),
        )
    };
    let switches: Vec<SnmpAgent> = thread::scope(|scope| {
        let plugging: Vec<_> = (0..SWITCHES).map(|switch| scope.spawn(move || plug(switch))).collect();
        plugging.into_iter().map(|thread| thread.join().expect("a switch")).collect()
    });
    table("50 switches of 48 ports, each with 2,304 MACs");
    let walked = "1.2.1.2.2.1.{2,3,6,7,8,9,14,20} 1.2.1.31.1.1.1.{1,15,18} 1.2.1.10.7.2.1.19 1.2.1.17.1.4.1.2 1.2.1.17.7.1.2.2.1.{2,3} \
                  1.2.1.17.7.1.4.5.1.1 1.2.1.105.1.1.1.6";
    shop.node.sh(&format!(
        "for column in {walked}; do MIBS= snmpbulkwalk -v2c -c {} {} 1.3.6.$column; done",
        SnmpAgent::COMMUNITY,
        ip(101)
    ));
    row("Requests of `snmpbulkwalk`, for only those columns that have rows", switches[1].requests().to_string());

    let tap = shop.lan.tap(&shop.node, None);
    let _agent = Agent::start(&shop.node, "--node-name edge-1");
    let poller = shop.poll(100..150);
    let sample = &switches[2];
    let wait_for_a_poll = |done: usize| {
        wait_long(|| sample.requests() > done);
        let mut requests = 0;
        while std::mem::replace(&mut requests, sample.requests()) != requests {
            sleep(Duration::from_secs(2));
        }
        requests
    };
    let first = wait_for_a_poll(0);
    let second = wait_for_a_poll(first);
    row("Requests in a first poll, and in a later one", format!("{first} and {}", second - first));
    let placed = || -> usize {
        let switches = shop.cluster.get("switches").list("items");
        let ports = switches.iter().flat_map(|switch| switch.at("status/ports").as_object().into_iter().flatten());
        ports.map(|(_, port)| port["macs"].as_object().map_or(0, |macs| macs.len())).sum()
    };
    wait_long(|| placed() == usize::from(SWITCHES - 1) * usize::from(PORTS - 1) + 1);
    let writes = || shop.cluster.requests_for(&["PATCH"], &["switches"]);
    sleep(Duration::from_secs(5));
    let (writes_before, cpu_before, began) = (writes(), poller.cpu_seconds(), Instant::now());
    let third = wait_for_a_poll(second);
    wait_for_a_poll(third);
    let share = (poller.cpu_seconds() - cpu_before) / began.elapsed().as_secs_f64();
    row(
        &format!("Writes in a quiet {:.0?} (limit 0), and CPU", began.elapsed()),
        format!("{}, and {:.1}% of a core", writes() - writes_before, share * 100.0),
    );
    row("The poller's peak memory (limit 25 MB)", format!("{:.1} MB", poller.figure("VmHWM") as f64 * 1.024 / 1000.0));
    row(
        "The most ARP frames in a second from the node, whose agent sends 10 (limit 14)",
        Tap::busiest_second([&tap]).to_string(),
    );
    shop.lan.switch().sh(
        "for port in $(ip -brief link show master switch | cut -d@ -f1 | tail -n +2); do ip link set $port down; done",
    );
    shop.node.sh("ip neigh flush all");
    shop.cluster.sh("kubectl annotate cnc edge-1 arpscope.dev/rescan=1");
    sleep(Duration::from_mins(1));
    row("The same, in the minute after all 50 lose power", Tap::busiest_second([&tap]).to_string());
}

pub(crate) fn hints() {
    let shop = Shop::open(16);
    let devices = scattered(0);
    let fakes = shop.lan.fake_devices(None);
    fakes.crowd(devices.iter().copied().map(ip));
    let mut router = Mib::switch("router", mac(1, 0, 0), 4);
    for ip in devices.iter().copied().map(ip) {
        let index: Vec<u32> = [1].into_iter().chain(ip.octets().map(u32::from)).collect();
        router.bytes("4.22.1.2", &index, FakeDevice::at(ip).mac.0);
    }
    let _router = serve(&shop.lan.plug("198.18.255.254/16", ""), router);
    let tap = shop.lan.tap(&shop.node, None);
    let agent = Agent::start(&shop.node, "--node-name edge-1");
    let _poller = shop.poll([65_534].into_iter());
    let wanted: BTreeSet<String> = devices.iter().map(|&n| ip(n).to_string()).collect();
    let is_found =
        |device: &&arpscope_lab::Json| device.text("state") == "Online" && wanted.contains(device.text("ip"));
    wait_long(|| agent.devices().iter().filter(is_found).count() * 10 >= wanted.len() * 9);
    table("A /16 with 280 devices at random, and a router's table. The agent and the poller start together");
    row("Probes until 90% are Online (limit 500)", tap.targets().len().to_string());
}

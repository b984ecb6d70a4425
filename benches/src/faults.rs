//! Faults of the LAN itself, at the default settings: how soon a Site shows each, and what looking for them costs.

use std::{
    net::Ipv4Addr,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, Host, Lan, Process, Tap, forged_offer};
use serde_json::{Value, json};

use crate::{row, table, wait_long};

/// A Site with one node, whose gateway serves DHCP and advertises IPv6.
struct Shop {
    cluster: Cluster,
    lan: Lan,
    agent: Agent,
    dhcp_server: Option<Process>,
    _adverts: Process,
}

/// Has a machine get a lease, without taking the address.
fn lease(client: &Host) {
    client.sh("busybox udhcpc -f -q -T 1 -i eth0 -s /bin/true");
}

impl Shop {
    fn open(scan: &Value) -> Self {
        let cluster = Cluster::start().with_crds();
        cluster.keep(Process::start("arpscope-controller"));
        let lan = Lan::empty();
        let gateway = lan.camera(1);
        let node = lan.plug("198.18.0.11/24", "");
        cluster.connect(&node);
        node.sh("ip route replace default via 198.18.0.1");
        cluster.add_node("edge-1", &json!({}));
        let spec = json!({"nodeSelector": {}, "scan": scan});
        cluster.apply(&json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Site", "metadata": {"name": "shop"}, "spec": spec}));
        let dhcp_server = Some(gateway.dnsmasq("198.18.0.100,198.18.0.120", ""));
        let _adverts = gateway.radvd("2001:db8:1::/64");
        Self { agent: Agent::start(&node, "--node-name edge-1"), cluster, lan, dhcp_server, _adverts }
    }

    fn wait_for_first_sweep(&self) {
        wait_long(|| self.cluster.get("cnc/edge-1").at("status/interfaces/eth0/coverage/firstSweepDone") == true);
    }

    /// Prints the time from making a fault until the Site has it.
    fn time<T>(&self, kind: &str, measure: &str, make: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let made = make();
        wait_long(|| {
            self.cluster.get("sites/shop").list("status/faults").iter().any(|fault| fault.text("kind") == kind)
        });
        row(&format!("`{kind}`: {measure}"), format!("{:.1?}", began.elapsed()));
        made
    }
}

pub(crate) fn times() {
    let mut shop = Shop::open(&json!({}));
    let tills = [41, 42, 43].map(|n| shop.lan.plug("", &format!("00:40:8c:00:00:{n}")));
    shop.wait_for_first_sweep();
    lease(&tills[0]);
    table("Until the Site's status has the fault (limit 15 s, and 2 min for `DhcpSilent`)");

    shop.dhcp_server = None;
    let ask = || tills.each_ref().map(|till| till.start("busybox udhcpc -f -i eth0 -s /bin/true"));
    drop(shop.time("DhcpSilent", "three udhcpc begin to ask, at their own pace", ask));
    let home_router = shop.lan.plug("192.168.0.1/24", "");
    let _server = home_router.dnsmasq("192.168.0.100,192.168.0.120", "");
    shop.time("RogueDhcpServer", "a client begins to ask a home router", || lease(&tills[0]));
    let _adverts = shop.time("RogueRouter", "radvd starts", || home_router.radvd("2001:db8:7::/64"));
    let impostor = shop.lan.plug("198.18.0.1/24", "");
    shop.time("GatewayChanged", "a second machine announces the gateway's address", || impostor.announce());
    shop.lan.set_loop(true);
    let rescan = || shop.cluster.sh("kubectl annotate cnc edge-1 arpscope.dev/rescan=1");
    shop.time("Loop", "the agent is asked for a sweep", rescan);
    let tap = shop.lan.tap_everything(&shop.agent.host);
    let (cpu_before, began) = (shop.agent.process.cpu_seconds(), Instant::now());
    sleep(Duration::from_secs(30));
    let share = (shop.agent.process.cpu_seconds() - cpu_before) / began.elapsed().as_secs_f64();
    row(
        "Frames from the node in 30 s of that loop, and the agent's CPU",
        format!("{}, and {:.1}%", tap.frames().len(), share * 100.0),
    );
}

pub(crate) fn cost() {
    let shop = Shop::open(&json!({"dhcpProbe": "10s"}));
    let tap = shop.lan.tap_everything(&shop.agent.host);
    let tills = [41, 42, 43].map(|n| shop.lan.plug("", &format!("00:40:8c:00:00:{n}")));
    let forger = shop.lan.fake_devices(None);
    tills.iter().for_each(lease);
    shop.wait_for_first_sweep();
    sleep(Duration::from_secs(20));
    table("With `dhcpProbe: 10s`");
    let writes = || shop.cluster.requests_for(&["PATCH"], &["customnodeconfigs", "sites"]);
    let memory = || format!("{:.1} MB", shop.agent.process.figure("VmHWM") as f64 * 1.024 / 1000.0);

    let before = writes();
    for till in tills.iter().cycle().take(30) {
        lease(till);
        sleep(Duration::from_secs(2));
    }
    row("Writes during 30 leases and an advertisement every 4 s (limit 0)", (writes() - before).to_string());
    let is_probe = |frame: &Vec<u8>| frame.get(36..38) == Some(&[0, 67]);
    let probes = tap.frames().iter().filter(|frame| is_probe(frame)).count();
    row(
        "DHCP probes, and the most frames of any kind in a second (limit 10)",
        format!("{probes}, and {}", Tap::busiest_second([&tap])),
    );
    row("The agent's peak memory", memory());

    let (before, cpu_before, began) = (writes(), shop.agent.process.cpu_seconds(), Instant::now());
    let mut servers = (0x0a00_0001..).map(Ipv4Addr::from_bits);
    let mut sent = 0;
    while began.elapsed() < Duration::from_mins(1) {
        forger.send(servers.by_ref().take(100).map(forged_offer));
        sent += 100;
        sleep(Duration::from_millis(5));
    }
    let share = (shop.agent.process.cpu_seconds() - cpu_before) / began.elapsed().as_secs_f64();
    row(
        &format!("A minute of offers from {sent} forged servers: writes, CPU and peak memory"),
        format!("{}, {:.1}% and {}", writes() - before, share * 100.0, memory()),
    );
}

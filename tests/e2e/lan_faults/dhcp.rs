//! dnsmasq and udhcpc.

use arpscope_lab::{Browser, Console, Host, Process, metric, scratch, until};
use serde_json::json;

use super::{CLUSTER, Shop, assert_no_fault, mac};
use crate::{cluster::site, console::expect_changes};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_home_router_is_named_once_everywhere_until_it_is_declared,
        a_relayed_server_is_no_fault_but_its_silence_and_a_second_server_are,
        a_probe_goes_through_the_canary_finds_a_server_and_takes_no_lease
    ]
}

const OWN_RANGE: &str = "198.18.0.100,198.18.0.120";
const HOME_MAC: &str = "50:c7:bf:00:00:01";

fn home_router(shop: &Shop) -> Process {
    shop.lan.plug("192.168.0.1/24", HOME_MAC).dnsmasq("192.168.0.100,192.168.0.120", "")
}

fn lease(client: &Host, name: &str) -> Process {
    let asking = client.udhcpc(name, "");
    asking.wait_for_log("obtained");
    asking
}

fn a_home_router_is_named_once_everywhere_until_it_is_declared() {
    let shop = Shop::open("backwards", "1m", json!({}));
    let own_server = shop.machine(1).dnsmasq(OWN_RANGE, "");
    let nodes = [shop.node(1), shop.node(2)];
    let [mut first, _second] = [shop.agent(&nodes[0], 1), shop.agent(&nodes[1], 2)];
    let office = Host::bare();
    CLUSTER.connect(&office);
    let line = format!("arpscope-console --database sqlite:{}/db", scratch("history").display());
    let console = Console::start(&office, &line, 9713);
    let _till = lease(&shop.client(41), "till-1");
    assert_no_fault(&first);

    drop(own_server);
    let _router = home_router(&shop);
    let _tills = [lease(&shop.client(42), "till-2"), lease(&shop.client(43), "till-3")];
    let message = "is handing out addresses in 192.168.0.0/24. Two machines took one, among them till-2. Unplug it";
    let fault = shop.wait_for(&[("RogueDhcpServer", message)]).remove(0);
    assert_eq!(fault.text("ip"), "192.168.0.1");
    assert!(fault.at("mac").is_null(), "its offers were unicast, so no frame has proved its MAC");
    assert!(CLUSTER.get("cnc/backwards-2").condition("LanFault").starts_with("True"));
    let scrape = CLUSTER.sh("curl --silent 127.0.0.1:9712/metrics");
    assert_eq!(metric(&scrape, "arpscope_site_faults", &["site=\"backwards\"", "kind=\"RogueDhcpServer\""]), 1.0);
    assert!(
        CLUSTER.run("kubectl arpscope doctor backwards-1").out.contains("Site backwards: RogueDhcpServer: 192.168.0.1")
    );
    let changes = "site=backwards&kind=LanFault";
    assert_eq!(expect_changes(&console, changes, &["LanFault"])[0].text("fault"), "RogueDhcpServer");

    let before = CLUSTER.wait("cnc/backwards-1", |node| node.list("status/faults/0/clients").len() == 2);
    first.process.kill();
    let first = shop.agent(&nodes[0], 1);
    first.wait_for("lan_faults", &["kind=\"RogueDhcpServer\""], 1.0);
    assert_eq!(CLUSTER.get("cnc/backwards-1").at("status/faults"), before.at("status/faults"));

    // A client that asks for broadcast offers gives the server away.
    shop.client(44).sh("busybox udhcpc -f -q -B -T 1 -i eth0 -s /bin/true");
    assert_eq!(shop.wait_for(&[("RogueDhcpServer", "192.168.0.1 (TP-")])[0].text("mac"), HOME_MAC);
    let browser = Browser::start(&office);
    browser.resize(390, 800);
    let token = CLUSTER.sh("(kubectl create serviceaccount helpdesk
          kubectl create clusterrolebinding helpdesk --clusterrole cluster-admin --serviceaccount arpscope:helpdesk) >&2
         kubectl create token helpdesk");
    browser.open("http://127.0.0.1:9713/?show=faults");
    browser.fill("[name=token]", &format!("{}\n", token.trim()));
    browser.wait_for("#site-backwards", "Rogue DHCP server");
    browser.click("#site-backwards small a");
    browser.wait_for("#faults", "Three machines took one");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").0, true);
    browser.click("#faults .button");
    browser.wait_for("h1", "Declare");
    browser.click("#editor button");
    shop.wait_for(&[]);
    expect_changes(&console, "site=backwards&kind=LanFaultEnded", &["LanFaultEnded"]);
    expect_changes(&console, changes, &["LanFault"]);
    CLUSTER.wait_for_event("backwards", "LanFaultEnded");
    let events = CLUSTER.events("backwards");
    let [begun] = &Vec::from_iter(events.iter().filter(|event| event.text("reason") == "LanFault"))[..] else {
        panic!("not one Event: {events:?}")
    };
    assert!(!begun.text("message").contains("till"), "Events have no host names");
}

fn a_relayed_server_is_no_fault_but_its_silence_and_a_second_server_are() {
    let shop = Shop::open("relayed", "6s", json!({}));
    let (gateway, head_office) = (shop.machine(1), arpscope_lab::Lan::empty());
    head_office.attach(&gateway, "wan", "10.0.0.1/24", "");
    let server = head_office.plug("10.0.0.5/24", "");
    server.sh("ip route add default via 10.0.0.1");
    let _server = server.dnsmasq(&format!("{OWN_RANGE},255.255.255.0"), "");
    let relay = gateway.dhcp_relay("198.18.0.1", "10.0.0.5");
    let agent = shop.agent(&shop.node(1), 1);
    let _till = lease(&shop.client(41), "till-1");
    assert_no_fault(&agent);

    drop(relay);
    let _tills = [42, 43, 44].map(|n| shop.client(n).udhcpc(&format!("till-{n}"), ""));
    shop.wait_for(&[("DhcpSilent", "Three machines ask for an address and get none, among them till-4")]);
    let _second = shop.machine(6).dnsmasq(OWN_RANGE, "");
    let fault = shop.wait_for(&[("RogueDhcpServer", "and 10.0.0.5 serves this LAN too")]).remove(0);
    assert_eq!([fault.text("ip"), fault.text("mac")], ["198.18.0.6", &mac(6)]);

    CLUSTER.try_apply(&site("typo", json!({"dhcpServers": ["198.18.0"]}))).fails_with(&["must be an IPv4 address"]);
    CLUSTER.patch(
        "sites/relayed",
        &json!({"spec": {"dhcpServers": ["198.18.0.6"], "routers": ["fe80::1", "0040.8C00.0001"]}}),
    );
    shop.wait_for(&[]);
    assert_eq!(CLUSTER.get("cnc/relayed-1").text("status/faults/0/ip"), "198.18.0.6", "the evidence stays");
}

fn a_probe_goes_through_the_canary_finds_a_server_and_takes_no_lease() {
    let shop = Shop::open("probed", "1m", json!({"rollout": {"soak": "1h"}}));
    let own_server = shop.machine(1).dnsmasq(OWN_RANGE, "");
    let router = home_router(&shop);
    let nodes = [shop.node(1), shop.node(2)];
    let _agents = [shop.agent(&nodes[0], 1), shop.agent(&nodes[1], 2)];
    CLUSTER.wait_for("sites/probed", "status/nodes/updated", 2);
    assert!(!own_server.log().contains("DHCPDISCOVER"));

    CLUSTER.try_apply(&site("hasty", json!({"scan": {"dhcpProbe": "1s"}}))).fails_with(&["at least 10s"]);
    CLUSTER.patch("sites/probed", &json!({"spec": {"scan": {"dhcpProbe": "10s"}}}));
    let fault = shop.wait_for(&[("RogueDhcpServer", "in 192.168.0.0/24. Unplug it")]).remove(0);
    assert_eq!(fault.text("mac"), HOME_MAC);
    let log = until(|| router.log(), |log| log.matches("DHCPOFFER").count() >= 2);
    assert!(!log.contains("DHCPREQUEST") && !own_server.log().contains("DHCPACK"));
    let askers = ["00:1b:21:00:00:11", "00:1b:21:00:00:12"].map(|mac| log.contains(mac));
    assert_ne!(askers[0], askers[1], "only the canary asks");
    assert_eq!(CLUSTER.get("sites/probed").at("status/summary/strays").as_u64().unwrap_or(0), 0);

    CLUSTER.patch("sites/probed", &json!({"spec": {"scan": {"dhcpProbe": null}}}));
    CLUSTER.wait_for("sites/probed", "status/rollout/phase", "Complete");
}

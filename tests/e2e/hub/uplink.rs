//! What the hub records of a shop over an uplink that is slowed, cut and restarted.

use std::collections::BTreeMap;

use arpscope_lab::{Console, Host, Json, ip, metric, scratch, until};
use serde_json::json;

use super::{Hub, OfHub};
use crate::{
    cluster::resource,
    console::{
        expect_changes,
        history::{mac, outage, place},
        time,
    },
    generated::check_scrape,
};

pub(super) const TESTS: &[(&str, OfHub)] = &[("uplink::history_is_the_labs_truth", history_is_the_labs_truth)];

const SITE: &str = "site=store@leeds";
/// These devices go and come back during the cut. That makes more changes than a status holds.
const CROWD: std::ops::Range<u32> = 100..250;

/// How many outages each MAC has had. One that still lasts counts for a thousand.
fn outages(outages: &[Json]) -> BTreeMap<String, u32> {
    let mut counts = BTreeMap::new();
    for outage in outages {
        *counts.entry(outage.text("mac").to_owned()).or_default() +=
            if outage.at("until").is_null() { 1000 } else { 1 };
    }
    counts
}

impl Hub {
    /// Drops everything between the shop and the hub, with no word to either, or stops doing so.
    fn set_wan(&self, works: bool) {
        self.host.sh(if works {
            "nft delete table inet cut"
        } else {
            "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }
                  add chain inet cut out { type filter hook output priority 0; }
                  add rule inet cut in iifname wan drop; add rule inet cut out oifname wan drop'"
        });
    }

    fn restart_consoles(&mut self) {
        for console in &mut self.consoles {
            console.process.kill();
        }
        for (replica, console) in self.consoles.iter_mut().enumerate() {
            console.restart();
            if replica == 0 {
                console.process.wait_for_log("recording");
            }
        }
    }

    /// A console in the shop, which reads the same backlog. It may not list EdgeClusters, as before the CRD is applied.
    fn start_shops_own_console(&self) -> Console {
        let cluster = &self.shop.cluster;
        let token = cluster.sh("exec 3>&1 >/dev/null
            kubectl create serviceaccount own-console
            kubectl create clusterrole own-console --verb get,list,watch,patch --resource cnc,arpscans,leases \
                --resource sites.edge.arpscope.dev,devices.edge.arpscope.dev
            kubectl create clusterrolebinding own-console --clusterrole own-console --serviceaccount arpscope:own-console
            kubectl create token own-console >&3");
        let name = cluster.kubeconfig().replace('/', "-");
        let kubeconfig = cluster.write_kubeconfig(&name, &json!({"token": token.trim()}));
        let host = Host::bare();
        cluster.connect(&host);
        let database = scratch("history").join("history.db");
        Console::start(
            &host,
            &format!("env KUBECONFIG={kubeconfig} arpscope-console --database sqlite:{}", database.display()),
            9713,
        )
    }
}

fn history_is_the_labs_truth(mut hub: Hub) {
    let shop = hub.shop;
    let mut truth = BTreeMap::<String, u32>::new();
    let mut play_outage = |n: u32| {
        outage(&shop.fakes, &shop.agents, n);
        *truth.entry(mac(n)).or_default() += 1;
        truth.clone()
    };
    let expect = |hub: &Hub, truth: &BTreeMap<String, u32>| {
        until(|| outages(&hub.console().items(&format!("outages?{SITE}"))), |recorded| recorded == truth);
    };
    let mut shops_own = hub.start_shops_own_console();
    let line = hub.enrolled_relay();
    assert_eq!(hub.console().wait("clusters", |found| found.len() == 1)[0].text("state"), "NeverConnected");
    let mut relay = hub.connect(&line);
    let status = hub.own.cluster.wait_for("edgeclusters/leeds", "status/state", "Connected");
    assert_eq!(status.text("status/version"), env!("CARGO_PKG_VERSION"));
    let node = &hub.console().items(&format!("machines?{SITE}&role=node"))[0];
    assert_eq!([node.text("cluster"), node.text("knownAs")], ["leeds", "store-1@leeds"]);
    expect(&hub, &play_outage(50));
    a_switch_port_travels(&hub);

    for host in [&hub.host, &hub.back_office] {
        host.sh("ip link set wan gso_max_segs 1; tc qdisc replace dev wan root tbf rate 64kbit burst 3200 latency 2s");
    }
    hub.proxy.process.kill();
    let truth = play_outage(51);
    hub.proxy.restart();
    expect(&hub, &truth);

    // Both sides lose their state, one after the other.
    relay.kill();
    let truth = play_outage(50);
    let relay = hub.connect(&line);
    expect(&hub, &truth);
    for console in &mut hub.consoles {
        console.process.kill();
    }
    hub.database.run("DELETE FROM relayed_objects");
    hub.restart_consoles();
    hub.wait_until_current();
    expect(&hub, &play_outage(52));

    let till = json!({"mac": "00:40:8c:99:00:01", "expectedIP": "198.18.0.99", "displayName": "Till 9"});
    shop.cluster.apply(&resource("Device", "till-9", Some("store"), till));
    shop.fakes.crowd(CROWD.map(ip));
    hub.console().wait(&format!("machines?{SITE}&state=Online"), |machines| machines.len() == 6 + CROWD.len());
    hub.console().wait(&format!("sites?{SITE}"), |sites| sites[0].at("missing") == 1);
    let mut truth = play_outage(53);
    expect(&hub, &truth);

    // The seconds in which the hub had lost its copy stay a gap.
    let gaps_of_the_cut = format!("gaps?{SITE}&since={}", jiff::Timestamp::now());
    hub.set_wan(false);
    shops_own.process.kill();
    for (devices, offline) in [(false, CROWD.len()), (true, 0)] {
        for n in CROWD {
            place(&shop.fakes, n, &[n][..usize::from(devices)]);
        }
        shop.cluster.wait_for("cnc/store-1", "status/summary/offline", offline);
    }
    let before_the_cut = truth.clone();
    truth.extend(CROWD.map(|n| (mac(n), 1)));
    shops_own.restart();
    shops_own.wait("outages?site=store", |recorded| CROWD.clone().all(|n| outages(recorded).get(&mac(n)) == Some(&1)));

    let silent = hub.own.cluster.wait_for("edgeclusters/leeds", "status/state", "Silent");
    hub.restart_consoles();
    let gaps = hub.console().wait(&gaps_of_the_cut, |gaps| gaps.len() == 6 + CROWD.len());
    assert!(gaps.iter().all(|gap| gap.at("until").is_null()), "{gaps:?}");
    assert_eq!(gaps.iter().map(|gap| time(gap, "from")).min(), Some(time(&silent, "status/since")));
    expect(&hub, &before_the_cut);
    shows_what_a_silent_shop_last_said(&hub);

    hub.set_wan(true);
    hub.wait_until_current();
    expect(&hub, &truth);
    hub.console().wait(&gaps_of_the_cut, <[_]>::is_empty);
    let story = ["DeviceDiscovered", "DeviceOffline", "DeviceOnline"];
    let at_hub = expect_changes(hub.console(), &format!("{SITE}&mac={}", mac(CROWD.start)), &story);
    let at_shop = expect_changes(&shops_own, &format!("site=store&mac={}", mac(CROWD.start)), &story);
    assert!(at_hub.iter().map(|change| change.text("at")).eq(at_shop.iter().map(|change| change.text("at"))));
    shop.cluster.wait("cnc/store-1", |config| config.at("status/backlog").is_null());

    hub.own.cluster.sh("kubectl delete edgecluster leeds");
    relay.wait_for_log("no EdgeCluster lists this token");
    hub.console().wait("sites", |sites| sites.iter().map(|site| site.text("name")).eq(["store"]));
    expect(&hub, &truth);
    until(|| hub.database.run("SELECT COUNT(*) FROM relayed_objects"), |count| count.trim() == "0");
    shop.cluster.sh("kubectl delete devices.edge.arpscope.dev till-9");
}

fn a_switch_port_travels(hub: &Hub) {
    let shop = &hub.shop.cluster;
    shop.apply(&resource("Switch", "core", Some("store"), json!({"address": "198.18.0.2"})));
    let port = json!({"link": "Up", "macs": {mac(50): {"direct": true, "since": "2026-01-05T09:30:00Z"}}});
    let status = json!({"status": {"ports": {"Gi5": port}}});
    shop.sh(&format!("kubectl patch switches.edge.arpscope.dev core --subresource status --type merge -p '{status}'"));
    hub.console().wait(&format!("machines?{SITE}&q=Gi5"), |found| {
        found.len() == 1 && found[0].text("attachment/switch") == "core"
    });
    until(
        || hub.console().get("/sites/store@leeds/switches/core"),
        |(status, page)| *status == 200 && page.contains("Gi5"),
    );
    assert_eq!(hub.console().get("/sites/store/switches/core").0, 404);
    shop.sh("kubectl delete switches.edge.arpscope.dev core");
}

fn shows_what_a_silent_shop_last_said(hub: &Hub) {
    let page =
        |path: &str| until(|| hub.console().get(path), |(status, page)| *status == 200 && page.contains("ilent")).1;
    let fleet = page("/");
    // Open incidents come before the Sites.
    let (_, fleet) = fleet.split_once("<table class=\"sites\">").unwrap();
    assert!(fleet.find("/sites/store@leeds").unwrap() < fleet.find("/sites/store\"").unwrap(), "{fleet}");
    let site = page("/sites/store@leeds");
    let last_said = site.split("id=\"last-said\"").nth(1).unwrap().split("</p>").next().unwrap();
    assert!(
        last_said.contains("156 online") && last_said.contains("1 missing") && last_said.contains("Till 9"),
        "{last_said}"
    );

    let scrape = until(|| hub.host.scrape(Hub::METRICS_PORT), |scrape| scrape.contains("arpscope_cluster_silent"));
    assert_eq!(metric(&scrape, "arpscope_cluster_silent", &["edge_cluster=\"leeds\"", "group=\"north\""]), 1.0);
    assert_eq!(metric(&scrape, "arpscope_site_observed", &["site=\"store@leeds\""]), 0.0);
    assert_eq!(metric(&scrape, "arpscope_device_unobserved", &["name=\"till-9\""]), 1.0);
    assert!(!hub.host.scrape(9713).contains("leeds"));
    let is_hubs_own = |family: &&str| family.starts_with("arpscope_hub_") || family.starts_with("arpscope_cluster_");
    check_scrape(
        "hub",
        &scrape.split("# HELP ").filter(is_hubs_own).flat_map(|family| ["# HELP ", family]).collect::<String>(),
    );
}

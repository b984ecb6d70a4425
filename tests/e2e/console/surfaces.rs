//! One awkward Site, as each surface tells it: the status, metrics, the plugin, pages, the API and exports.

use std::collections::BTreeSet;

use arpscope_lab::{Browser, Console, FakeDevice, Json, Lan, ip, metric, until};
use serde_json::json;

use super::{CLUSTER, Engine, console};
use crate::cluster::{agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![every_surface_says_the_same_of_an_awkward_site]
}

/// The console's local port, which asks nobody to sign in.
const URL: &str = "http://127.0.0.1:9714";
const DEVICES: [&str; 8] = ["roamer", "sensor", "server", "spare", "till-1", "till-2", "till-3", "twin"];

/// Six Devices, the other node, the camera, the guest, the stray, and the machine with no IPv4 address.
const ONLINE: u32 = 11;
const OFFLINE: u32 = 2;
const MISSING: u32 = 1;
const CONFLICTS: u32 = 1;
const UNKNOWN: u32 = 3;
const GUESTS: u32 = 1;
const STRAYS: u32 = 1;

fn declare(name: &str, spec: serde_json::Value) {
    CLUSTER.apply(&resource("Device", name, Some("awkward"), spec));
}

fn every_surface_says_the_same_of_an_awkward_site() {
    let (console, _database) = console(Engine::Sqlite, "");
    let lan = Lan::empty();
    let fakes = lan.fake_devices(None);
    let [till_1, till_2, till_3, camera] = [54, 52, 44, 60].map(|host| FakeDevice::at(ip(host)).mac);
    fakes.crowd([54, 52, 44, 60].map(ip));
    fakes.set(ip(20), &[FakeDevice::new("00:40:8c:00:00:20"), FakeDevice::new("00:40:8c:00:00:99")]);
    fakes.set(ip(140), &[FakeDevice::new("da:a1:19:00:01:40")]);
    fakes.set(ip(61), &[FakeDevice::new("90:ac:3f:00:00:61")]);
    let ipv6_only = ["00:00:0c:00:00:06", "00:00:0c:00:00:07"].map(|mac| lan.plug("", mac));
    let stray = lan.plug("192.168.0.90/24", "00:40:8c:00:00:90");
    let _seeking_its_gateway = stray.start("busybox arping -w 900 -I eth0 192.168.0.1");
    let _radvd = ipv6_only.each_ref().map(|host| host.radvd("2001:db8::/64"));

    // radvd speaks every four seconds, and must not seem to leave in between.
    CLUSTER.apply(&site("awkward", json!({"guests": [{"localMac": true}], "scan": {"offlineAfter": "15s"}})));
    declare("till-1", json!({"mac": till_1, "displayName": "Till 1", "owner": "Checkout team", "serial": "SN-1"}));
    declare("till-2", json!({"mac": till_2, "displayName": "Till 2", "description": "By the door"}));
    declare("till-3", json!({"mac": till_3, "displayName": "Till 3"}));
    declare("twin", json!({"mac": till_3, "displayName": "Twin"}));
    declare("server", json!({"mac": "00:1b:21:00:00:11", "displayName": "Back office"}));
    declare("sensor", json!({"mac": "00:00:0c:00:00:07"}));
    declare("roamer", json!({"mac": "00:11:22:00:00:01", "otherMacs": ["90:ac:3f:00:00:61"]}));
    declare("spare", json!({"mac": "00:40:8c:00:00:77", "expectedIP": "198.18.0.77", "presence": "Optional"}));
    let _agents = [1, 2].map(|n| agent(&CLUSTER, &lan, "awkward", n));
    CLUSTER.wait_for("devices/till-2", "status/state", "Online");
    fakes.set(ip(52), &[]);

    let summary = json!({
        "online": ONLINE, "offline": OFFLINE, "conflicts": CONFLICTS, "nodes": 2,
        "missing": MISSING, "unknown": UNKNOWN, "guests": GUESTS, "strays": STRAYS,
    });
    let talk_and_look = || {
        fakes.say([(camera, "axis-lobby", "AXIS,Dome Camera,P3245-V,9.80.1")]);
        CLUSTER.get("sites/awkward").at("status/summary").clone()
    };
    until(talk_and_look, |stated| *stated == summary);
    console.wait("machines?site=awkward&q=00:00:0c:00:00:06", |found| found.len() == 1);
    console.wait("machines?site=awkward&q=P3245-V", |found| found.len() == 1);

    let browser = Browser::start(&console.host);
    the_metrics_count_alike();
    the_plugin_counts_alike();
    the_api_counts_alike(&console);
    the_pages_count_alike(&browser);
    every_device_has_its_row(&console, &browser);
    the_exports_are_alike(&console);
    console.wait("machines?site=awkward&q=brightsign", |found| found.len() == 1);
    assert!(CLUSTER.sh("kubectl arpscope whohas brightsign --site awkward").contains("roamer"));
    for (typed, macs) in [
        ("P3245-V", vec![camera]),
        ("9.80.1", vec![camera]),
        ("spare", vec![FakeDevice::new("00:40:8c:00:00:77").mac]),
        ("checkout team", vec![till_1]),
        ("awkward till 2", vec![till_2]),
        (&format!("MAC: {}.", till_1.to_string().to_uppercase().replace(':', "-")), vec![till_1]),
        // Tills 1 and 3 have a 4 in their addresses and MACs.
        ("till 4", vec![]),
    ] {
        the_searches_find(&console, &browser, typed, &macs.iter().map(ToString::to_string).collect());
    }
}

fn the_metrics_count_alike() {
    let series = [
        ("devices", "state=\"Online\"", ONLINE),
        ("devices", "state=\"Offline\"", OFFLINE),
        ("devices", "state=\"Conflict\"", CONFLICTS),
        ("missing_devices", "", MISSING),
        ("unknown_devices", "", UNKNOWN),
        ("guests", "", GUESTS),
        ("strays", "", STRAYS),
    ];
    for (name, label, count) in series {
        let scrape = || CLUSTER.sh("curl --silent 127.0.0.1:9712/metrics");
        let value = || metric(&scrape(), &format!("arpscope_site_{name}"), &["site=\"awkward\"", label]);
        until(value, |&value| value == f64::from(count));
    }
}

fn listed(flags: &str) -> Vec<Json> {
    let listing = CLUSTER.run(&format!("kubectl arpscope devices --site awkward -o json {flags}")).json();
    [listing.list("devices"), listing.list("unbound")].concat()
}

fn the_plugin_counts_alike() {
    for (flags, count) in [
        ("--unknown", UNKNOWN),
        ("--guests", GUESTS),
        ("--stray", STRAYS),
        ("--state Online", ONLINE),
        ("--state Offline", OFFLINE),
    ] {
        let lines = listed(flags);
        assert_eq!(lines.len(), count as usize, "{flags}: {lines:#?}");
    }
}

fn the_api_counts_alike(console: &Console) {
    let counts = json!([ONLINE, OFFLINE, CONFLICTS, MISSING, UNKNOWN, GUESTS, STRAYS]);
    let fields = ["online", "offline", "conflicts", "missing", "unknown", "guests", "strays"];
    console.wait("sites?site=awkward", |sites| json!(fields.map(|field| sites[0].at(field))) == counts);

    let tally = |machines: &[Json]| {
        let count = |field, value: serde_json::Value| machines.iter().filter(|item| *item.at(field) == value).count();
        let states = ["Online", "Offline"].map(|state| count("state", json!(state)));
        let roles = ["unknown", "guest", "stray"].map(|role| count("role", json!(role)));
        json!([states, roles, count("missing", json!(true))])
    };
    let expected = json!([[ONLINE, OFFLINE], [UNKNOWN, GUESTS, STRAYS], MISSING]);
    console.wait("machines?site=awkward", |machines| tally(machines) == expected);
}

fn the_pages_count_alike(browser: &Browser) {
    browser.open(URL);
    let cells = browser.evaluate("[...document.querySelectorAll('#site-awkward .number')].map(td => +td.textContent)");
    assert_eq!(cells.0, json!([MISSING, CONFLICTS, UNKNOWN, STRAYS, ONLINE, GUESTS]));

    for (group, count) in [("Missing", MISSING), ("Unknown", UNKNOWN), ("Strays", STRAYS), ("Guests", GUESTS)] {
        browser.open(&format!("{URL}/sites/awkward?show={}", group.to_lowercase()));
        assert_eq!(browser.text(&format!("#group-{} b", group.to_lowercase())), count.to_string(), "{group}");
        assert_eq!(rows(browser), count as usize, "{group}");
    }

    for page in ["/sites/awkward?show=missing", "/search?q=awkward+till+2", "/sites/awkward/devices/arpscope/till-2"] {
        browser.open(&format!("{URL}{page}"));
        browser.wait_for("main .badge.missing", "Missing");
    }
}

fn rows(browser: &Browser) -> usize {
    browser.evaluate("document.querySelectorAll('#machines tbody tr').length").0.as_u64().unwrap() as usize
}

/// Even a Device that is a node, that shares its MAC, or that was never heard.
fn every_device_has_its_row(console: &Console, browser: &Browser) {
    let names = |items: Vec<Json>, path: &str| {
        let mut names: Vec<String> = items.iter().map(|item| item.text(path).to_owned()).collect();
        names.retain(|name| !name.is_empty());
        names.sort();
        names
    };
    assert_eq!(names(console.items("machines?site=awkward"), "device/name"), DEVICES);
    let declared: Vec<Json> = listed("").into_iter().filter(|line| !line.at("device").is_null()).collect();
    assert_eq!(declared.len(), DEVICES.len());
    assert_eq!(names(declared, "device/displayName"), ["Back office", "Till 1", "Till 2", "Till 3", "Twin"]);

    browser.open(&format!("{URL}/sites/awkward?show=declared"));
    assert_eq!(rows(browser), DEVICES.len());
    for (name, title) in [("server", "Back office"), ("spare", "spare"), ("till-3", "Till 3"), ("twin", "Twin")] {
        browser.open(&format!("{URL}/sites/awkward/devices/arpscope/{name}"));
        browser.wait_for("h1", title);
    }
    browser.wait_for("#problems", "arpscope/till-3 has the same MAC");
}

fn the_exports_are_alike(console: &Console) {
    let lines = |csv: &str| csv.trim_start_matches('\u{feff}').lines().map(String::from).collect::<BTreeSet<_>>();
    let (from_page, from_plugin) = until(
        || {
            let from_page = console.get("/sites/awkward/machines.csv?show=declared").1;
            (lines(&from_page), lines(&CLUSTER.sh("kubectl arpscope export --site awkward")))
        },
        |(from_page, from_plugin)| from_page == from_plugin,
    );
    assert_eq!(from_plugin.len(), 1 + DEVICES.len());
    for cell in ["SN-1", "198.18.0.77", "By the door", "Optional"] {
        assert!(from_page.iter().any(|line| line.contains(cell)), "{cell}");
    }
    for file in ["awkward-missing.csv", "awkward-missing.xlsx"] {
        let extension = file.rsplit('.').next().unwrap();
        let url = format!("{URL}/sites/awkward/machines.{extension}?show=missing");
        let headers = console.host.sh(&format!("curl --silent --fail --output /dev/null --dump-header - '{url}'"));
        assert!(headers.contains(file), "{headers}");
    }
}

fn the_searches_find(console: &Console, browser: &Browser, typed: &str, macs: &BTreeSet<String>) {
    let macs_of = |items: Vec<Json>| items.iter().map(|item| item.text("mac").to_owned()).collect::<BTreeSet<_>>();
    let whohas = CLUSTER.run(&format!("kubectl arpscope whohas '{typed}' --site awkward -o json"));
    assert_eq!(macs_of(Json::parse(&whohas.out).list("devices")), *macs, "whohas {typed}");

    let query = format!("site=awkward&q={}", typed.replace(' ', "+"));
    assert_eq!(macs_of(console.items(&format!("machines?{query}"))), *macs, "the API, for {typed}");
    browser.open(&format!("{URL}/search?{query}"));
    assert_eq!(rows(browser), macs.len(), "the search page, for {typed}");
    browser.wait_for("#count", &format!("{} match", macs.len()));
}

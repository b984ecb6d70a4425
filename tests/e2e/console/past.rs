//! What an edit or a change of hands today leaves of the past, on both databases.

use arpscope_lab::{Console, FakeDevice, Json, eventually, ip};
use serde_json::json;

use super::{
    CLUSTER, Engine, console, expect_changes,
    history::{mac, outage, place, shop},
    now, on_both, time,
};
use crate::cluster::resource;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    on_both(
        "past",
        &[
            ("a_spare_takes_nothing_from_a_devices_past", "spare", a_spare_takes_nothing_from_a_devices_past),
            ("holders_keep_the_names_that_they_had", "dock", holders_keep_the_names_that_they_had),
        ],
    )
}

fn texts<'a>(items: &'a [Json], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| item.text(field)).collect()
}

fn page_text(console: &Console, path: &str) -> String {
    let page = console.get(path).1;
    let words = page.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    words.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn a_spare_takes_nothing_from_a_devices_past(engine: Engine, name: &str) {
    let (mut console, _database) = console(engine, "");
    let (_lan, fakes, agents) = shop(&console, name, 1, &[50, 60]);
    CLUSTER.apply(&resource("Device", name, Some(name), json!({"mac": mac(50), "displayName": "Till 3"})));
    let device = format!("site={name}&device=arpscope/{name}");
    console.wait(&format!("machines?site={name}&role=device"), |found| found.len() == 1);
    outage(&fakes, &agents, 60);
    outage(&fakes, &agents, 50);
    place(&fakes, 50, &[]);
    let before = console.wait(&format!("outages?{device}"), |outages| outages.len() == 2);

    // A typing mistake comes first, and the console is down for the correction.
    CLUSTER.patch(&format!("devices/{name}"), &json!({"spec": {"mac": mac(66)}}));
    console.wait(&format!("machines?site={name}&q={}", mac(66)), |found| found.len() == 1);
    console.process.kill();
    agents[0].sweeps(1);
    CLUSTER.patch(&format!("devices/{name}"), &json!({"spec": {"mac": mac(60)}}));
    let edited = now();
    agents[0].sweeps(2);
    console.restart();
    let kinds = ["DeviceDiscovered", "DeviceOffline", "DeviceOnline", "DeviceOffline", "DeviceReplaced"];
    let feed = expect_changes(&console, &device, &kinds);
    assert_eq!(texts(&feed, "name"), ["Till 3"; 5]);
    let after = console.wait(&format!("outages?{device}"), |outages| outages[0].at("until").is_string());
    assert_eq!((texts(&after, "from"), &after[1]), (texts(&before, "from"), &before[1]));
    assert_eq!(after[0].text("until"), feed[4].text("at"));
    assert!(time(&feed[4], "at") <= edited + 1 && feed[4].text("otherMac") == mac(50), "{edited}: {feed:?}");

    let of_machines = console.items(&format!("outages?site={name}&since=1h"));
    assert_eq!(texts(&of_machines, "mac"), [mac(50), mac(50), mac(60)]);
    assert_eq!(of_machines[0].text("until"), feed[4].text("at"), "the old MAC's outage ends at the swap");
    let of_spare = console.items(&format!("changes?site={name}&mac={}&kind=DeviceOffline", mac(60)));
    assert!(of_spare[0].at("name").is_null(), "it was not the till then: {of_spare:?}");
    let page = page_text(&console, &format!("/sites/{name}/devices/arpscope/{name}"));
    assert!(page.contains(&format!("Till 3 was replaced: {} took the place of {}", mac(60), mac(50))), "{page}");

    // Whoever removes a Device and declares its machine again sees that machine's past.
    CLUSTER.sh(&format!("kubectl delete devices.edge.arpscope.dev {name}"));
    CLUSTER.apply(&resource("Device", &format!("{name}-again"), Some(name), json!({"mac": mac(60)})));
    console.wait(&format!("outages?{device}-again"), |outages| outages.len() == 1);
}

fn holders_keep_the_names_that_they_had(engine: Engine, name: &str) {
    let (console, _database) = console(engine, "");
    let (_lan, fakes, agents) = shop(&console, name, 1, &[50, 70]);
    let dock = FakeDevice::at(ip(70)).mac;
    let holders = |query: &str| format!("holders?site={name}&ip=198.18.0.70{query}");
    fakes.say([(dock, "Design-MBP", "")]);
    let first = console.wait(&holders(""), |holders| texts(holders, "name") == ["Design-MBP"]);
    outage(&fakes, &agents, 70);
    fakes.say([(dock, "ACCOUNTS-7", "MSFT 5.0")]);
    console.wait(&holders(""), |holders| texts(holders, "name") == ["ACCOUNTS-7", "Design-MBP"]);
    assert_eq!(texts(&console.items(&holders(&format!("&at={}", first[0].text("from")))), "name"), ["Design-MBP"]);

    // An empty answer says whether anyone was watching.
    eventually(|| now() > time(&first[0], "from") + 5);
    let observed = |ip: &str, at: &str| {
        let (status, body) = console.get(&format!("/api/v1/holders?site={name}&ip={ip}&at={at}"));
        (status, Json::parse(&body).at("observed").as_bool())
    };
    assert_eq!(observed("198.18.0.99", "1s"), (200, Some(true)));
    assert_eq!(observed("198.18.0.99", "1h"), (200, Some(false)));
    assert_eq!(observed("198.19.0.99", "1s"), (200, Some(false)));
    assert_eq!(observed("198.18.0.70", "2999-01-01"), (400, None));

    for (route, status) in [
        (format!("outages?site={name}x"), 404),
        (format!("outages?site={name}&device=arpscope/nobody"), 404),
        (format!("changes?site={name}&kind=DeviceOnline&kind=DeviceOffline"), 400),
        (format!("machines?site={name}&role=visitor"), 400),
    ] {
        assert_eq!(console.get(&format!("/api/v1/{route}")).0, status, "{route}");
    }
    assert_eq!(console.items(&format!("machines?site={name}&role=unknown&q=axis")).len(), 2);
    assert_eq!(console.items(&format!("machines?site={name}&role=guest")), []);
}

//! What counts as up.

use std::net::Ipv4Addr;

use super::*;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![a_device_with_a_wrong_address_is_down_and_one_that_was_never_heard_is_named]
}

fn a_device_with_a_wrong_address_is_down_and_one_that_was_never_heard_is_named() {
    let (lan, host) = (Lan::empty(), office());
    let fakes = lan.fake_devices(None);
    fakes.crowd([1, 81].map(ip));
    CLUSTER.apply(&site("kiosk", json!({})));
    let _agent = agent(&CLUSTER, &lan, "kiosk", 1);
    let database = Database::start(Engine::Sqlite, &host);
    let console = start_console(&host, &database.url());
    for (name, n) in [("lost-lease", 81), ("unboxed", 82), ("mistyped", 83)] {
        CLUSTER.apply(&resource("Device", name, Some("kiosk"), json!({"mac": FakeDevice::at(ip(n)).mac})));
    }
    console.wait("machines?site=kiosk&q=lost-lease&state=Online", |found| !found.is_empty());

    fakes.set(ip(81), &[]);
    // A stray is listed only while it is heard.
    let while_they_speak = |route: &str| {
        fakes.announce([81, 82].map(|n| (Ipv4Addr::new(192, 168, 0, n), FakeDevice::at(ip(n.into())))));
        console.items(route)
    };
    until(|| while_they_speak("changes?site=kiosk&kind=StrayDiscovered"), |changes| changes.len() == 2);
    let is_of_addresses = |incident: &Json| incident.text("cause/text").contains("a wrong address");
    until(|| while_they_speak("incidents?site=kiosk&state=open"), |open| open.iter().any(is_of_addresses));
    for name in ["lost-lease", "unboxed"] {
        let route = format!("outages?site=kiosk&device=arpscope/{name}");
        until(|| while_they_speak(&route), |outages| matches!(&outages[..], [only] if only.at("until").is_null()));
    }
    let notes = || report(&console, "availability?site=kiosk&since=1h&by=site").at("notes").to_string();
    until(notes, |notes| notes.contains("in no availability: mistyped at kiosk."));
    CLUSTER.sh("kubectl delete node kiosk-1; kubectl delete sites.edge.arpscope.dev kiosk");
}

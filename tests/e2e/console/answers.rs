//! What the pages say of addresses and times, in a real browser.

use std::{net::Ipv4Addr, sync::mpsc, thread, time::Duration};

use arpscope_lab::{FakeDevice, eventually, ip};
use serde_json::json;

use super::{
    CLUSTER,
    history::{mac, place},
    now,
    pages::{Desk, URL},
    time,
};
use crate::cluster::resource;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        an_address_names_who_left_it_who_expects_it_and_who_held_it_last,
        a_short_outage_shows_its_seconds_and_is_found_by_its_minute,
        a_camera_with_its_factory_address_is_found_without_a_glossary,
    ]
}

fn an_address_names_who_left_it_who_expects_it_and_who_held_it_last() {
    let Desk { browser, console, fakes, .. } = &Desk::new("mapped", 1);
    let declare = |name: &str, spec| CLUSTER.apply(&resource("Device", name, Some("mapped"), spec));
    declare("mapped-plc", json!({"mac": mac(50), "displayName": "The PLC"}));
    declare("mapped-new", json!({"mac": mac(90), "displayName": "The new till", "expectedIP": ip(90)}));
    let wait_for = |kind: &str, count: usize| {
        console.wait(&format!("changes?site=mapped&kind={kind}"), |found| found.len() == count)
    };
    place(fakes, 50, &[50, 99]);
    wait_for("AddressConflict", 1);
    place(fakes, 50, &[50]);
    wait_for("ConflictResolved", 1);
    place(fakes, 50, &[]);
    place(fakes, 51, &[50]);
    wait_for("AddressChanged", 1);

    let map = browser.wait_for("#map", "Expected by a Device");
    assert!(map.contains("198.18.0.90 is not free: The new till expects it"), "{map}");
    browser.open(&format!("{URL}/sites/mapped/addresses/198.18.0.50"));
    browser.wait_for(".answer", "nothing answers for this address. The last to hold it was The PLC");
    browser.open(&format!("{URL}/sites/mapped/addresses/198.18.0.90"));
    browser.wait_for(".answer", "the address of The new till");
    browser.open(&format!("{URL}/sites/mapped/addresses/198.18.0.50?at=2999-01-01"));
    browser.wait_for("#failure", "in the future");

    place(fakes, 51, &[]);
    place(fakes, 50, &[50]);
    wait_for("AddressChanged", 2);
    browser.open(&format!("{URL}/sites/mapped"));
    // If the agent missed the PLC before it heard it elsewhere, it keeps the old address listed as Offline instead.
    let saw_the_move =
        CLUSTER.get("cnc/mapped-1").at("status/journal").to_string().contains("AddressChanged 198.18.0.50 ");
    let map =
        browser.wait_for("#map", if saw_the_move { "198.18.0.51 is not free: The PLC left it" } else { "Offline 1" });
    assert!(map.contains("198.18.0.52-198.18.0.89"), "{map}");
    let offered = CLUSTER.run("kubectl arpscope map --site mapped").ok();
    assert!(offered.contains("198.18.0.52-198.18.0.89"), "{offered}");
    browser.open(&format!("{URL}/sites/mapped/devices/arpscope/mapped-plc"));
    let stays = browser.evaluate("[...document.querySelectorAll('#addresses li a')].map(link => link.textContent)");
    assert_eq!(stays.0, json!([ip(50), ip(51), ip(50)]));
}

fn a_short_outage_shows_its_seconds_and_is_found_by_its_minute() {
    let Desk { browser, console, fakes, .. } = &Desk::new("timed", 2);
    place(fakes, 50, &[]);
    let went = console.wait("changes?site=timed&kind=DeviceOffline", |changes| changes.len() == 1).remove(0);
    eventually(|| now() > time(&went, "at"));
    place(fakes, 50, &[50]);
    browser.open(&format!("{URL}/sites/timed/machines/{}", mac(50)));
    browser.wait_for("#changes", "is back");
    let [from, until] = [1, 2].map(|column| browser.wait_for(&format!("#outages td:nth-child({column})"), "CE"));
    assert_ne!(from, until);
    let figures = browser.text("#presence");
    assert!(figures.contains("% of ") && figures.contains(" observed") && !figures.contains("30 days"), "{figures}");
    let age = browser.text("#changes time");
    assert!(age.ends_with(" min ago"), "{age}");
    browser.click("#changes time");
    browser.wait_for("#changes time", "CE");

    let minute = &went.text("at")[..16];
    browser.open(&format!("{URL}/changes?site=timed&kind=DeviceOffline&since={minute}Z&until={minute}Z"));
    browser.wait_for("tbody", "stopped answering");
    browser.evaluate("window.isOld = true");
    browser.click("#filters button");
    eventually(|| browser.evaluate("window.isOld ?? false").0 == false);
    browser.wait_for("tbody", "stopped answering");
}

fn a_camera_with_its_factory_address_is_found_without_a_glossary() {
    let Desk { browser, console, fakes, .. } = &Desk::new("factory", 2);
    thread::scope(|scope| {
        // A stray is listed only while it is heard, so it speaks until the test ends.
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(500)) == Err(mpsc::RecvTimeoutError::Timeout) {
                fakes.announce([(Ipv4Addr::new(192, 168, 0, 90), FakeDevice::at(ip(90)))]);
            }
        });
        console.wait("machines?site=factory&role=stray", |found| found.len() == 1);
        browser.wait_for("#groups", "Wrong or no address 1");
        browser.click("#group-strays");
        let page = browser.wait_for("main", "factory address");
        assert!(!page.to_lowercase().contains("stray") && !page.contains("Overheard"), "{page}");
        browser.click("td.address a");
        browser.wait_for(".answer", &format!("{} answers", mac(90)));
    });
}

//! The pages, in a real browser.

use arpscope_lab::{Agent, Browser, Console, FakeDevice, FakeDevices, Json, Lan, ip, until};
use serde_json::json;

use super::{CLUSTER, Database, Engine, account, allow_writing, console};
use crate::cluster::{agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        hostile_names_stay_text_on_every_page_at_every_width,
        an_open_page_follows_the_lan_and_keeps_the_readers_place,
        a_row_that_moves_takes_neither_the_view_nor_the_focus,
        going_back_and_going_wrong_say_what_is_true,
    ]
}

pub(super) const URL: &str = "http://127.0.0.1:9713";

/// A Site with devices at 198.18.0.50 and up, and a browser that is signed in as someone who may write.
pub(super) struct Desk {
    pub(super) browser: Browser,
    pub(super) console: Console,
    pub(super) fakes: FakeDevices,
    _rest: (Database, Agent, Lan),
}

impl Desk {
    pub(super) fn new(name: &str, devices: u32) -> Self {
        let ((console, database), lan) = (console(Engine::Sqlite, ""), Lan::empty());
        let fakes = lan.fake_devices(None);
        fakes.crowd((50..50 + devices).map(ip));
        CLUSTER.apply(&site(name, json!({})));
        let (agent, token, browser) =
            (agent(&CLUSTER, &lan, name, 1), account(name, &[name]), Browser::start(&console.host));
        allow_writing(name);
        console
            .wait(&format!("machines?site={name}&state=Online&q=axis"), |machines| machines.len() == devices as usize);
        browser.open(&format!("{URL}/sites/{name}"));
        browser.fill("[name=token]", "wrong\n");
        browser.wait_for("[role=alert]", "does not accept that token");
        browser.fill("[name=token]", &format!(" {token} \n"));
        browser.wait_for("h1", name);
        Self { browser, console, fakes, _rest: (database, agent, lan) }
    }
}

fn hostile_names_stay_text_on_every_page_at_every_width() {
    const NAME: &str = "<img src=x onerror=document.title=1>\"'&amp;";
    const NOTES: &str = "</textarea><script>document.title=1</script>";
    let Desk { browser, console, fakes, .. } = &Desk::new("hostile", 3);
    let class = "AXIS,Dome Camera,<b id=planted>,1";
    fakes.say([(50, NAME), (51, "=cmd|' /C calc'!A0")].map(|(n, name)| (FakeDevice::at(ip(n)).mac, name, class)));
    let spec = json!({"mac": FakeDevice::at(ip(52)).mac, "displayName": format!("\u{202e}{}", "W".repeat(199)), "description": NOTES});
    CLUSTER.apply(&resource("Device", "hostile", Some("hostile"), spec));
    console.wait("machines?site=hostile&q=planted", |found| found.len() == 2);
    console.wait("machines?site=hostile&q=wwww", |found| found.len() == 1);

    let (machine, device) = ("/sites/hostile/machines/00:40:8c:12:00:32", "/sites/hostile/devices/arpscope/hostile");
    let pages = [
        ("/", "hostile"),
        ("/sites/hostile", NAME),
        ("/search?q=%22%3E%3Cimg", NAME),
        ("/changes?site=hostile", NAME),
        ("/sites/hostile/addresses/198.18.0.50", NAME),
        (machine, NAME),
        (&format!("{machine}/edit"), NAME),
        (device, NOTES),
        (&format!("{device}/edit"), "WWWW"),
        ("/sites/%3Cimg%20id=planted%3E", "<img id=planted>"),
    ];
    for (path, shown) in pages {
        browser.open(&format!("{URL}{path}"));
        for width in [1280, 800, 360] {
            browser.resize(width, 800);
            browser.wait_for("main", shown);
            let faults = "[document.querySelectorAll('main img, main script, #planted').length, \
                document.documentElement.scrollWidth - innerWidth, \
                [...document.querySelectorAll('input:not([type=hidden]), select, textarea')] \
                    .filter(field => !field.labels.length && !field.ariaLabel).length]";
            assert_eq!(
                browser.evaluate(faults),
                Json(json!([0, 0, 0])),
                "markup, overflow, unlabelled: {path} at {width}"
            );
        }
    }
    assert_eq!(browser.complaints(), []);
    assert!(console.get("/sites/hostile/machines.csv").1.contains(",'=cmd|"));

    browser.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title = 1'}))",
    );
    assert!(browser.complaints()[0].text("message").contains("Content Security Policy"));
}

fn an_open_page_follows_the_lan_and_keeps_the_readers_place() {
    let mut desk = Desk::new("followed", 60);
    let Desk { browser, console, fakes, .. } = &mut desk;
    CLUSTER.apply(&resource(
        "Device",
        "followed",
        Some("followed"),
        json!({"mac": FakeDevice::at(ip(109)).mac, "displayName": "Till 3"}),
    ));
    browser.wait_for("#machines", "Till 3");
    browser.fill("#filters [name=q]", "half typed");
    let row = "document.getElementById('machine-00:40:8c:12:00:50')";
    browser.evaluate(&format!("[window.mark = 1, {row}.querySelector('a').focus(), {row}.scrollIntoView()]"));
    let place = || {
        let typed = "document.querySelector('#filters [name=q]').value";
        browser.evaluate(&format!("[window.mark, Math.round({row}.getBoundingClientRect().top / 4) + 0, {row}.contains(document.activeElement), {typed}]"))
    };
    fakes.set(ip(109), &[]);
    browser.wait_for("tbody tr", "Missing");
    assert_eq!(place(), Json(json!([1, 0, true, "half typed"])));

    browser.click("#group-missing");
    until(|| browser.evaluate("document.querySelectorAll('tbody tr').length").0, |rows| *rows == 1);
    browser.press("/till3\n");
    browser.wait_for("h1", "Search");
    browser.press("\t\n\t\n");
    browser.wait_for("#outages", "Not yet");
    fakes.crowd([ip(109)]);
    browser.wait_for("#title", "Online");
    browser.wait_for("#presence", "1 outage");
    until(|| browser.text("#outages"), |outages| !outages.contains("Not yet"));
    let in_berlin = "[...document.querySelectorAll('time:not(.age)')].every(time => time.textContent.endsWith( \
        new Date(time.dateTime).toLocaleTimeString('en-GB', {timeZone: 'Europe/Berlin', timeStyle: 'long'})))";
    assert_eq!(browser.evaluate(in_berlin).0, true);
    until(|| (browser.back(), browser.evaluate("location.search").0).1, |query| *query == "?show=missing");
    browser.wait_for("#machines", "No machine matches");

    browser.open(&format!("{URL}/sites/followed/addresses/198.18.0.109?at=2020-01-05T09:30:00Z"));
    assert_eq!(browser.evaluate("document.querySelector('[name=at]').value").0, "2020-01-05T10:30");
    browser.click("#filters button");
    until(|| browser.evaluate("decodeURIComponent(location.search)").0, |query| *query == "?at=2020-01-05T09:30Z");
    browser.wait_for(".answer", "was not observed");

    CLUSTER.set_reachable("followed-1", false);
    browser.wait_for("#warnings", "followed-1 is stale");
    console.process.kill();
    browser.wait_for(".connection", "can't be reached");
    console.restart();
    until(|| browser.text(".connection"), String::is_empty);
    assert_eq!(browser.complaints(), []);
}

fn a_row_that_moves_takes_neither_the_view_nor_the_focus() {
    let Desk { browser, fakes, .. } = &Desk::new("anchored", 60);
    let spec = json!({"mac": FakeDevice::at(ip(109)).mac, "displayName": "Till 3"});
    CLUSTER.apply(&resource("Device", "anchored", Some("anchored"), spec));
    let (till, other) =
        ("document.querySelector('[id$=\".anchored\"]')", "document.getElementById('machine-00:40:8c:12:00:36')");
    let top = || browser.evaluate(&format!("Math.round({other}.getBoundingClientRect().top)")).0.as_i64().unwrap();
    let miss_the_till = || {
        fakes.set(ip(109), &[]);
        browser.wait_for("tbody tr", "Missing");
        browser.evaluate(&format!("{till}.querySelector('a').focus()"));
    };
    browser.wait_for("#machines", "Till 3");
    miss_the_till();
    browser.evaluate(&format!("scrollBy(0, {till}.getBoundingClientRect().top + 20)"));
    let before = top();
    fakes.crowd([ip(109)]);
    browser.wait_for("#news", "Till 3 is back");
    until(|| browser.text("tbody tr"), |first| !first.contains("Till 3"));
    assert!((top() - before).abs() <= 2, "from {before} to {}", top());
    assert_eq!(browser.evaluate(&format!("{till}.contains(document.activeElement)")).0, true);

    browser.open(&format!("{URL}/sites/anchored?show=missing"));
    miss_the_till();
    fakes.crowd([ip(109)]);
    browser.wait_for("#machines", "No machine matches");
    assert_eq!(browser.evaluate("document.activeElement.id").0, "main");
    assert_eq!(browser.complaints(), []);
}

fn going_back_and_going_wrong_say_what_is_true() {
    let Desk { browser, .. } = &Desk::new("wayward", 3);
    let rows = || browser.evaluate("document.querySelectorAll('tbody tr').length").0;
    let all = rows();
    browser.fill("#filters [name=q]", "198.18.0.51\n");
    until(rows, |rows| *rows == 1);
    browser.back();
    until(
        || (rows(), browser.evaluate("document.querySelector('#filters [name=q]').value").0),
        |shown| *shown == (all.clone(), json!("")),
    );

    browser.open(&format!("{URL}/sites/wayward/?show=online"));
    assert_eq!(browser.evaluate("location.pathname + location.search").0, "/sites/wayward?show=online");

    CLUSTER.apply(&resource("Device", "wayward", Some("wayward"), json!({"mac": FakeDevice::at(ip(50)).mac})));
    browser.wait_for("#machines", "Declared");
    browser.open(&format!("{URL}/sites/wayward/devices/arpscope/wayward"));
    browser.click("#changes header a");
    browser.wait_for("#title", "for arpscope/wayward");
    browser.click("[name=site] option[value='']");
    browser.click("#filters button");
    until(|| browser.text("#title"), |title| title == "Changes The latest first.");

    // As a proxy in front of the console would answer.
    browser.evaluate("window.fetch = async () => new Response('', {status: 429})");
    browser.wait_for(".connection", "too many requests");

    browser.open(&format!("{URL}/sites/wayward/devices/arpscope/wayward/edit"));
    browser.evaluate("document.querySelector('textarea').value = 'x'.repeat(700_000)");
    browser.click("#editor button");
    browser.wait_for("#failure", "too large, so nothing was saved");
}

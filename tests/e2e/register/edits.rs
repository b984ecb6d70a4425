//! The log of edits, swaps, and the reports that rest on them.

use super::*;
use crate::console::{description, now, time};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    let slow = trials![libreoffice_opens_a_report_with_dates_as_dates_and_hostile_names_as_text];
    let quick =
        trials![every_edit_is_logged_and_a_swap_is_one_step, availability_is_by_the_hours_and_the_group_of_the_time];
    quick.into_iter().chain(slow.into_iter().map(|trial| trial.with_ignored_flag(true))).collect()
}

const CAMERAS: [&str; 4] = ["00:40:8c:00:01:01", "00:40:8c:00:01:02", "00:40:8c:00:01:03", "00:40:8c:00:01:04"];

fn every_edit_is_logged_and_a_swap_is_one_step() {
    let (lan, host) = (Lan::empty(), office());
    let fakes = lan.fake_devices(None);
    fakes.crowd([ip(1)]);
    CLUSTER.apply(&site("audit", json!({})));
    let agent = agent(&CLUSTER, &lan, "audit", 1);
    CLUSTER.wait_for("sites/audit", "status/summary/online", 2);
    let database = Database::start(Engine::Sqlite, &host);
    let mut console = start_console(&host, &database.url());
    let mut count = 0;
    let mut next = |console: &Console| {
        count += 1;
        let edits = console.wait("edits?site=audit&device=arpscope/door", |edits| edits.len() >= count);
        assert_eq!(edits.len(), count, "{edits:?}");
        edits[0].clone()
    };

    plug(&fakes, 50, CAMERAS[0], "door", "AXIS,Dome Camera,P3245-LVE,10.12.2");
    let spec =
        json!({"mac": CAMERAS[0], "make": "Axis", "model": "P3265", "serial": "OLD-1", "fields": {"Lease": "2029"}});
    CLUSTER.apply(&resource("Device", "door", Some("audit"), spec));
    let declared = next(&console);
    assert!(declared.text("action") == "Declared" && declared.text("by").starts_with("kubectl"), "{declared:?}");
    assert!(
        CLUSTER
            .wait_for_event("door", "RecordMismatch")
            .text("message")
            .contains("P3245-LVE, and the register has P3265")
    );
    assert_eq!(
        console.wait("machines?site=audit&q=lease+2029", |found| found.len() == 1)[0].text("device/make"),
        "Axis"
    );

    let browser = sign_in(&host);
    let page = "http://127.0.0.1:9713/sites/audit/devices/arpscope/door";
    browser.open(page);
    browser.wait_for("#problems", "it gives the model");
    browser.click("#edit");
    browser.fill("[name=model]", "P3245-LVE");
    browser.fill("[name=fields]", "Lease: <b>2030</b>");
    browser.fill("[name=reason]", "A slip\n");
    browser.wait_for("#log", "A slip");
    let by_form = next(&console);
    assert_eq!([by_form.text("by"), by_form.text("tool")], [ADA, "arpscope-console"]);
    assert_eq!(by_form.at("changes/0"), &json!({"field": "fields.Lease", "old": "2029", "new": "<b>2030</b>"}));
    CLUSTER.patch("devices/door", &json!({"spec": {"make": null}}));
    assert_eq!(next(&console).at("by"), &Value::Null);

    plug(&fakes, 50, CAMERAS[1], "door", "");
    browser.wait_for(".successor", CAMERAS[1]);
    browser.fill(".successor [name=serial]", "NEW-2");
    browser.fill(".successor [name=reason]", "Lens cracked\n");
    browser.wait_for("#register", "NEW-2");
    let swap = next(&console);
    assert_eq!([swap.text("action"), swap.text("person"), swap.text("reason")], ["Replaced", ADA, "Lens cracked"]);
    let before_the_plugin = time(&swap, "at");
    until(now, |&now| now > before_the_plugin + 1);

    let replace = "replace door --site audit --reason Stolen";
    let directly = |line: &str| CLUSTER.run(&format!("kubectl arpscope {line}"));
    CLUSTER.wait_for("devices/door", "status/state", "Online");
    directly(replace).fails_with(&["the Device answers"]);
    let node = agent.host.sh("ip -brief link show eth0 | awk '{printf $3}'");
    directly(&format!("{replace} {node}")).fails_with(&["is a node"]);
    as_ada(&host, &format!("{replace} 00:40:8c:00:09:99")).fails_with(&["has not been heard"]);
    for (mac, by) in [(CAMERAS[2], "kubectl-arpscope"), (CAMERAS[3], ADA)] {
        plug(&fakes, 50, mac, "door", "");
        CLUSTER.wait("devices/door", |door| door.condition("Ready").contains(mac));
        until(|| console.get("/sites/audit/devices/arpscope/door").1, |page| page.contains(mac));
        if by == ADA { as_ada(&host, replace) } else { directly(replace) }.ok();
        let swap = next(&console);
        assert_eq!([swap.text("by"), swap.text("reason"), swap.text("changes/0/new")], [by, "Stolen", mac]);
    }
    assert_eq!(CLUSTER.get("devices/door").at("spec/serial"), &Value::Null);
    let first_heard = &console.items(&format!("changes?site=audit&mac={}&kind=DeviceDiscovered", CAMERAS[0]))[0];
    let history = host.sh(&format!(
        "TZ=UTC kubectl arpscope --console http://127.0.0.1:9713 --token {} history door --site audit",
        token("ada")
    ));
    let since = first_heard.text("at").replace('T', " ").replace('Z', "");
    assert!(history.contains(&format!("outages since {since}")), "{since}: {history}");

    console.process.stop();
    let edited_after = now();
    CLUSTER.patch("devices/door", &json!({"spec": {"owner": "Security"}}));
    console.restart();
    let found = next(&console);
    assert!(time(&found, "since") <= edited_after && edited_after <= time(&found, "at"), "{found:?}");

    let (outages, is_open) = ("outages?site=audit&device=arpscope/door", |outage: &Json| outage.at("until").is_null());
    fakes.set(ip(50), &[]);
    console.wait(outages, |outages| outages.iter().any(is_open));
    browser.open(&format!("{page}/remove"));
    browser.click("#remover button");
    let removed = next(&console);
    assert_eq!([removed.text("action"), removed.text("by")], ["Removed", ADA]);
    browser.open(page);
    browser.wait_for("#log", "Lens cracked");
    browser.wait_for("#title", "Removed from the register");
    browser.wait_for("#identity", CAMERAS[3]);
    assert!(!console.items(outages).iter().any(is_open));
    description::check_lists(&console, &["/edits"], "audit");

    let then =
        report(&console, &format!("register?site=audit&until={}", arpscope_model::timestamp(before_the_plugin + 1)));
    assert_eq!(
        ["mac", "serial", "standing"].map(|name| then.text(&format!("items/0/{name}"))),
        [CAMERAS[1], "NEW-2", "Removed since"]
    );
    assert_eq!(then.text("items/0/changesSince").lines().count(), 4);
    let too_early = as_ada(&host, "report register --site audit --date 2020-01-01");
    assert!(too_early.out.is_empty() && too_early.err.contains("Recording began on"), "{too_early:?}");
    assert!(browser.complaints().is_empty());
}

fn availability_is_by_the_hours_and_the_group_of_the_time() {
    let (lan, host) = (Lan::empty(), office());
    let fakes = lan.fake_devices(None);
    fakes.crowd([ip(1)]);
    let mut bakery = site("bakery", json!({"timeZone": "UTC"}));
    bakery["metadata"]["labels"] = json!({"arpscope.dev/group": "north"});
    CLUSTER.apply(&bakery);
    let _agent = agent(&CLUSTER, &lan, "bakery", 1);
    plug(&fakes, 43, CAMERAS[0], "", "");
    let spec = json!({"mac": CAMERAS[0], "presence": "DuringHours", "category": "Oven", "displayName": "=1+1 <i>", "make": "Miwe"});
    CLUSTER.apply(&resource("Device", "oven", Some("bakery"), spec));
    CLUSTER.wait_for("devices/oven", "status/state", "Online");
    let database = Database::start(Engine::Postgres, &host);
    let console = start_console(&host, &database.url());
    let began = now();
    let seconds_pass = |seconds| {
        let end = now() + seconds;
        until(now, |&now| now >= end)
    };

    seconds_pass(4);
    fakes.set(ip(43), &[]);
    console.wait("outages?site=bakery", |outages| !outages.is_empty());
    plug(&fakes, 43, CAMERAS[0], "", "");
    let outage = console.wait("outages?site=bakery", |outages| !outages[0].at("until").is_null()).remove(0);
    as_ada(&host, "maintenance --site bakery --for 2s --reason Cleaning").ok();
    let end = seconds_pass(3);
    let [since, until] = [began, end].map(arpscope_model::timestamp);
    let query = format!("availability?site=bakery&since={since}&until={until}");
    let before = report(&console, &query);
    let down = time(&outage, "until") - time(&outage, "from");
    let figures = ["upSeconds", "downSeconds", "maintenanceSeconds", "outages"]
        .map(|name| before.at(&format!("items/0/{name}")).as_i64());
    assert_eq!(figures, [end - began - down - 2, down, 2, 1].map(Some), "{before:?}");

    // The Site closes, and changes its group.
    let days = CLUSTER.sh("for day in yesterday today tomorrow; do date -u -d $day +%F; done");
    let closed = json!({"metadata": {"labels": {"arpscope.dev/group": "south"}}, "spec": {"closedOn": Vec::from_iter(days.lines())}});
    CLUSTER.patch("sites/bakery", &closed);
    super::until(|| database.run("SELECT record FROM terms WHERE site = 'bakery'"), |terms| terms.contains("south"));
    seconds_pass(2);
    fakes.set(ip(43), &[]);
    console.wait("outages?site=bakery", |outages| outages.len() == 2);
    assert_eq!(report(&console, &query), before);
    assert_eq!(report(&console, &format!("{query}&group=south")).list("items"), []);
    assert_eq!(report(&console, "flakiest?site=bakery&group=north&since=1h").at("items/0/longestSeconds"), down);
    assert_eq!(console.items("outages?site=bakery&device=arpscope/oven").len(), 1);
    for (query, status) in
        [("month=2027-13", 400), ("month=2999-01", 400), ("by=shop", 400), ("group=nort", 404), ("sight=a", 400)]
    {
        assert_eq!(console.get(&format!("/api/v1/reports/availability?{query}")).0, status, "{query}");
    }

    let csv = as_ada(&host, "report models --site bakery -o csv").ok();
    assert_eq!(csv, "make,model,firmware,devices,sites,where\nMiwe,,,1,1,bakery (1)\n");
    assert_eq!(console.get("/reports/models.csv?site=bakery").1, csv);
    assert!(as_ada(&host, "report register --site bakery -o csv").ok().contains(",'=1+1 <i>,"));
    let browser = sign_in(&host);
    browser.resize(390, 800);
    for (name, part) in [
        ("availability?since=1h&", "=1+1 <i>"),
        ("flakiest?since=1h&", "=1+1 <i>"),
        ("models?", "Miwe"),
        ("register?", "Oven"),
    ] {
        browser.open(&format!("http://127.0.0.1:9713/reports/{name}site=bakery"));
        browser.wait_for("#chart", part);
        browser.wait_for("#rows", part);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").0, true, "{name}");
    }
    assert!(browser.complaints().is_empty());
}

fn libreoffice_opens_a_report_with_dates_as_dates_and_hostile_names_as_text() {
    let host = office();
    CLUSTER.apply(&site("calc", json!({})));
    let database = Database::start(Engine::Sqlite, &host);
    let console = start_console(&host, &database.url());
    CLUSTER.apply(&resource(
        "Device",
        "calc",
        Some("calc"),
        json!({"mac": CAMERAS[0], "displayName": "=1+1", "serial": "0012E3"}),
    ));
    let at = console.wait("edits?site=calc", |edits| edits.len() == 1)[0].text("at").replace('Z', "");
    until(|| report(&console, "availability?site=calc").list("items"), |rows| !rows.is_empty());
    let folder = scratch("calc").display().to_string();
    for name in ["register", "availability"] {
        as_ada(&host, &format!("report {name} --site calc -o xlsx >{folder}/{name}.xlsx")).ok();
    }
    let opened =
        CLUSTER.sh(&format!("cd {folder}; HOME={folder} localc --headless --convert-to fods *.xlsx >&2; cat *.fods"));
    for part in [
        &format!("office:date-value=\"{at}\""),
        "office:value-type=\"time\"",
        "<text:p>=1+1</text:p>",
        "<text:p>0012E3</text:p>",
    ] {
        assert!(opened.contains(part), "{part}");
    }
    assert!(!opened.contains("table:formula"));
}

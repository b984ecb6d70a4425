//! Backing history up, and restoring it into either database.

use super::*;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![sqlite_to_postgres_and_back_gives_the_same_answers]
}

/// What every route says of the Site's past.
fn answers(console: &Console, end: i64) -> Vec<Value> {
    let lists = [
        "machines?state=Offline&",
        "changes?",
        "outages?",
        "gaps?",
        "holders?ip=198.18.0.43&",
        "incidents?",
        "maintenance?",
        "edits?",
        "sites?",
    ];
    let lists = lists
        .map(|route| Value::from_iter(console.items(&format!("{route}site=vault")).into_iter().map(|item| item.0)));
    let until = arpscope_model::timestamp(end);
    let reports = [
        format!("availability?since=1d&until={until}&"),
        format!("flakiest?since=1d&until={until}&"),
        "register?".into(),
        "models?".into(),
    ];
    lists
        .into_iter()
        .chain(reports.map(|route| report(console, &format!("{route}site=vault")).at("items").clone()))
        .collect()
}

fn sqlite_to_postgres_and_back_gives_the_same_answers() {
    let (lan, host) = (Lan::empty(), office());
    let fakes = lan.fake_devices(None);
    fakes.crowd([1, 43, 44].map(ip));
    CLUSTER.apply(&site("vault", json!({})));
    let _agent = agent(&CLUSTER, &lan, "vault", 1);
    let [first, postgres, last] =
        [Engine::Sqlite, Engine::Postgres, Engine::Sqlite].map(|engine| Database::start(engine, &host));
    let mut console = start_console(&host, &first.url());
    CLUSTER.apply(&resource(
        "Device",
        "safe",
        Some("vault"),
        json!({"mac": FakeDevice::at(ip(43)).mac, "owner": "Zoë \u{1f512}\n'"}),
    ));
    CLUSTER.wait_for("devices/safe", "status/state", "Online");
    as_ada(&host, "maintenance --site vault --device safe --for 1s --reason Audit").ok();
    for n in [43, 44] {
        fakes.set(ip(n), &[]);
    }
    console
        .wait("incidents?site=vault&state=open", |open| open.iter().any(|incident| incident.text("kind") == "Outage"));
    fakes.crowd([ip(43)]);
    console
        .wait("incidents?site=vault&state=open", |open| open.iter().all(|incident| incident.text("kind") != "Outage"));
    let end = crate::console::now();
    // An outage that lasts goes on growing, and a machine that answers goes on being seen.
    let steady = |console: &Console| {
        let mut answers = answers(console, end);
        answers[2].as_array_mut().unwrap().retain(|outage| !outage["until"].is_null());
        let items = answers.iter_mut().flat_map(|answer| answer.as_array_mut().unwrap());
        for online in items.filter(|item| item["state"] == "Online") {
            online["lastSeen"].take();
        }
        answers
    };
    let expected = steady(&console);

    let file = scratch("backup").join("history.backup").display().to_string();
    let run = |command: &str, database: &Database| {
        host.run(&format!("ARPSCOPE_DATABASE='{}' arpscope-console {command}", database.url()))
    };
    run(&format!("backup {file}"), &last).fails_with(&["there is no file"]);
    run(&format!("backup '{}'", first.url().replace("sqlite:", "")), &first).fails_with(&["which is no backup"]);
    for (from, to) in [(&first, &postgres), (&postgres, &last)] {
        run(&format!("backup - >{file}"), from).ok();
        run(&format!("restore {file}"), from).fails_with(&["has data already"]);
        host.sh(&format!("head -c -9 {file} >{file}.cut; cp {file} {file}.bad; printf XX | dd of={file}.bad bs=1 seek=900 conv=notrunc"));
        for damaged in ["cut", "bad"] {
            run(&format!("restore {file}.{damaged}"), to).fails_with(&["nothing was restored"]);
        }
        run(&format!("restore - <{file}"), to).ok();
        console.process.stop();
        console = start_console(&host, &to.url());
        assert_eq!(steady(&console), expected);
    }

    let later = Database::start(Engine::Sqlite, &host);
    run(&format!("backup {file}"), &last).ok();
    host.sh(&format!(
        "zcat {file} | sed '1s/\"takenAt\":\"[^\"]*/\"takenAt\":\"{}/' | gzip >{file}.old",
        arpscope_model::timestamp(end - 600)
    ));
    CLUSTER.apply(&resource("Device", "alarm", Some("vault"), json!({"mac": FakeDevice::at(ip(44)).mac})));
    CLUSTER.wait_for("devices/alarm", "status/state", "Offline");
    run(&format!("restore {file}.old"), &later).ok();
    console.process.stop();
    let console = start_console(&host, &later.url());
    let rows = report(&console, &format!("availability?site=vault&since=1d&until={}", arpscope_model::timestamp(end)))
        .list("items");
    let row = rows.iter().find(|row| row.text("device") == "arpscope/safe").unwrap();
    assert!(row.at("upSeconds") == 0 && row.at("unobservedSeconds").as_i64() > Some(0), "{row:?}");
    assert_eq!(console.items("changes?site=vault&kind=Unobserved").len(), 1);

    // What has gone wrong since the backup is news.
    let is_the_alarms = |incident: &Json| incident.at("devices") == &json!(["arpscope/alarm"]);
    let open = console.wait("incidents?site=vault&state=open", |open| open.iter().any(is_the_alarms));
    let (status, page) =
        console.get(&format!("/incidents/{}", open.into_iter().find(is_the_alarms).unwrap().text("id")));
    assert!(status == 200 && !page.contains("before the console first saw"), "{page}");
}

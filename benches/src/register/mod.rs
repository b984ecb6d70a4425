//! Reports of a large fleet, and the backup of a long history, on each database.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Cluster, Console, Host, Json, repository};
use serde_json::json;

use crate::{database::Database, row, table, wait_long};

fn add_past(database: &Database) {
    let series = [("{devices}", 100_000), ("{outages}", 45), ("{nights}", 50), ("{months}", 12)];
    let script = series.iter().fold(include_str!("past.sql").to_owned(), |script, &(name, last)| {
        script.replace(name, &database.series(last))
    });
    database.fill(
        &script.replace("{now}", &arpscope_api::now().as_second().to_string()).replace("{padding}", &"x".repeat(1200)),
    );
}

fn reports(console: &Console, engine: &str) {
    let month = arpscope_model::timestamp(arpscope_api::now().as_second() - 31 * 86_400).strftime("%Y-%m");
    for (by, rows) in [("site", 2000), ("device", 100_000)] {
        let ask = |_| {
            let began = Instant::now();
            let (_, body) = console.get(&format!("/api/v1/reports/availability?month={month}&by={by}"));
            let took = began.elapsed();
            assert_eq!(Json::parse(&body).at("items").as_array().map(Vec::len), Some(rows), "{body:.300}");
            took
        };
        let mut times = [0; 3].map(ask);
        let first = times[0];
        times.sort();
        row(
            &format!("{engine}: a month's availability by {by} (limit 3 s): the first time, and the median of 3"),
            format!("{first:.1?}, {:.1?}", times[1]),
        );
    }
    row(&format!("{engine}: the console's peak memory"), format!("{} MB", console.process.figure("VmHWM") / 1000));
}

/// Runs `backup` or `restore`, and meanwhile edits a Device each second. Prints what that costs, and how long an edit waits.
fn copy(cluster: &Cluster, console: &Console, arguments: &str, what: &str) {
    let began = Instant::now();
    let mut process = console.host.start(&format!("time -f 'peak %M' arpscope-console {arguments}"));
    let mut longest = Duration::ZERO;
    while !process.has_ended() {
        let owner = format!("{what} {:?}", began.elapsed());
        cluster.patch("devices/till", &json!({"spec": {"owner": owner}}));
        let edited = Instant::now();
        while !console.get("/api/v1/edits?site=live&limit=1").1.contains(&owner) {
            sleep(Duration::from_millis(20));
        }
        longest = longest.max(edited.elapsed());
        sleep(Duration::from_secs(1));
    }
    let log = process.log();
    assert!(process.wait().success(), "{log}");
    let kilobytes: u32 = log.rsplit("peak ").next().and_then(|figure| figure.trim().parse().ok()).expect("a figure");
    let figure = format!("{:.0?}, {} MB, {longest:.1?}", began.elapsed(), kilobytes / 1000);
    row(
        &format!("{what}: the time, its memory (limit 100 MB), and the longest wait for an edit to be recorded"),
        figure,
    );
}

fn start(host: &Host, database: &Database) -> Console {
    let console = Console::start(host, &format!("arpscope-console --database '{}'", database.url()), 9713);
    wait_long(|| console.process.log().contains("recording"));
    console
}

fn measure(cluster: &Cluster, host: &Host, folder: &Path) {
    let (sqlite, postgres) = (Database::sqlite(host, folder), Database::postgres(host, folder));
    start(host, &sqlite).process.stop();
    add_past(&sqlite);
    table("The register, with 2,000 Sites and 100,000 Devices");
    row(
        "The database",
        format!("{} changes, {:.1} GB", sqlite.ask("SELECT COUNT(*) FROM changes;").trim(), sqlite.gigabytes()),
    );
    let file = folder.join("history.backup").display().to_string();
    for (database, other) in
        [(&sqlite, postgres.url()), (&postgres, format!("sqlite:{}/restored.db", folder.display()))]
    {
        let (console, engine) = (start(host, database), database.name());
        reports(&console, engine);
        copy(
            cluster,
            &console,
            &format!("backup {file} --database '{}'", database.url()),
            &format!("{engine}: a backup"),
        );
        copy(
            cluster,
            &console,
            &format!("restore {file} --database '{other}'"),
            &format!("{engine}: its restore into the other"),
        );
    }
    row("The backup's file", format!("{} MB", std::fs::metadata(file).expect("a file").len() / 1_000_000));
}

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    let metadata = json!({"name": "till", "labels": {"arpscope.dev/site": "live"}});
    cluster.apply(&json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Device", "metadata": metadata, "spec": {"mac": "00:40:8c:00:00:01"}}));
    cluster.apply(
        &json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Site", "metadata": {"name": "live"}, "spec": {}}),
    );
    let host = Host::bare();
    cluster.connect(&host);
    // The databases go on the disk, whereas the lab's own folders are in memory.
    measure(&cluster, &host, tempfile::tempdir_in(repository("target")).expect("a folder").path());
}

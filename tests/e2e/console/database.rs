//! What can befall the history's database, and what must not stay in it.

use arpscope_lab::{Console, FakeDevice, Json, eventually, ip, sh, until};
use serde_json::json;

use super::{CLUSTER, Database, Engine, console, history::shop, start_console};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_deleted_or_truncated_file_is_named,
        a_lower_retention_frees_a_full_volume,
        another_clusters_database_is_refused,
        passers_by_are_forgotten_before_a_former_device,
        identify_off_erases_the_names,
    ]
}

#[track_caller]
fn expect_trouble(console: &Console, cause: &str) {
    console.process.wait_for_log(cause);
    until(|| console.get("/").1, |page| page.contains(cause));
    eventually(|| console.metric("database_up", &[]) == 0.0);
}

fn folder(database: &Database) -> &str {
    let Database::Sqlite { folder, .. } = database else { panic!("only SQLite has a folder") };
    folder
}

fn a_deleted_or_truncated_file_is_named() {
    let (mut console, database) = console(Engine::Sqlite, "");
    let in_folder = |line: &str| sh(&format!("cd '{}'; {line}", folder(&database)));
    console.process.wait_for_log("recording");
    in_folder("rm history.db*");
    expect_trouble(&console, "was deleted while in use");

    console.restart();
    console.process.wait_for_log("recording");
    console.process.stop();
    in_folder("rm -f history.db-*; truncate --size 0 history.db");
    console.restart();
    expect_trouble(&console, "was truncated to nothing");
}

/// The numbers from 1 to `count`, as the table `n`.
fn numbers(count: u32) -> String {
    format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

fn a_lower_retention_frees_a_full_volume() {
    let (mut keeper, database) = console(Engine::Sqlite, "");
    keeper.process.wait_for_log("recording");
    keeper.process.stop();
    database.run(&format!(
        "{} INSERT INTO changes (at, site, kind, old) SELECT strftime('%s') - 86400, 'full', 'NameChanged', hex(zeroblob(1000)) FROM n",
        numbers(5000)
    ));
    // That leaves less room than the database keeps in reserve.
    sh(&format!(
        "cd '{}'; fallocate --length $(($(df --output=avail . | tail -1) - 14000))K filler",
        folder(&database)
    ));
    let brief = start_console(&keeper.host, &database, "--retention 1h", 9713);
    until(|| database.run("SELECT COUNT(*) FROM changes WHERE site = 'full'"), |count| count.trim() == "0");
    let _shop = shop(&brief, "freed", 1, &[50]);
    brief.wait("changes?site=freed", |changes| !changes.is_empty());
}

fn another_clusters_database_is_refused() {
    let (mut ours, database) = console(Engine::Postgres, "");
    let _shop = shop(&ours, "foreign", 1, &[50]);
    ours.process.stop();
    database.run("UPDATE cluster SET uid = 'elsewhere'");
    ours.restart();
    expect_trouble(&ours, "console.replacesCluster to elsewhere");
    assert_eq!(ours.try_items("changes?site=foreign"), None);
    ours.process.stop();
    let heir = start_console(&ours.host, &database, "--replaces-cluster elsewhere", 9713);
    heir.wait("changes?site=foreign", |changes| !changes.is_empty());
}

fn passers_by_are_forgotten_before_a_former_device() {
    let (mut console, database) = console(Engine::Postgres, "");
    console.process.wait_for_log("recording");
    console.process.stop();
    // Machine 1 has been gone the longest. The search lines are in today's format, so nothing reads these records.
    database.run(&format!(
        "{} INSERT INTO machines SELECT 'crowded', i, '{{}}', NULL, '#2 ', 'Offline', '', 0, 0, extract(epoch FROM now()) - 30000 + i FROM n;
         INSERT INTO links VALUES ('crowded', '1', 'arpscope/till', 0, 1)",
        numbers(20_001)
    ));
    console.restart();
    let oldest = || database.run("SELECT mac FROM machines WHERE site = 'crowded' ORDER BY last_heard LIMIT 2");
    until(oldest, |macs| macs == "1\n3\n");
}

fn identify_off_erases_the_names() {
    let (console, database) = console(Engine::Sqlite, "");
    let (_lan, fakes, agents) = shop(&console, "nameless", 1, &[50]);
    for name in ["Annas-iPhone", "Annas-iPad"] {
        fakes.say([(FakeDevice::at(ip(50)).mac, name, "")]);
        console.wait(&format!("machines?site=nameless&q={name}"), |found| found.len() == 1);
    }
    console.wait("changes?site=nameless&kind=NameChanged", |changes| changes.len() == 1);
    fakes.set(ip(50), &[]);
    CLUSTER.wait_for_event("nameless-1", "DeviceOffline");
    let told = format!("{:?}{}", CLUSTER.events("nameless-1"), agents[0].process.log());
    assert!(!told.contains("Annas"), "{told}");

    CLUSTER.patch("sites/nameless", &json!({"spec": {"scan": {"identify": "Off"}}}));
    CLUSTER.wait("cnc/nameless-1", |config| !format!("{config:?}").contains("Annas"));
    let everything = "SELECT * FROM machines; SELECT * FROM changes";
    until(|| database.run(everything), |rows| !rows.to_lowercase().contains("annas"));
    console.wait("outages?site=nameless", |outages: &[Json]| outages.len() == 1);
}

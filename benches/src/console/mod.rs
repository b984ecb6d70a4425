//! The console on each database, with a large fleet and a long past.

mod machines;
mod routes;

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use arpscope_lab::{Browser, Console, Host, repository};
use tokio::time::sleep;

use self::machines::Machine;
use crate::{
    database::Database,
    percentile, row,
    simulated::{Fleet, NODES_A_SITE, poll},
    table,
};

const BURSTS: usize = 5;
/// How many Sites lose all their machines at once.
const SITES_IN_A_BURST: usize = 200;

pub(crate) fn run() {
    // The databases go on the disk, whereas the lab's own folders are in memory.
    let folder = tempfile::tempdir_in(repository("target")).expect("a folder");
    Fleet::run(5000, async |fleet| measure(fleet, folder.path()).await);
}

fn now() -> i64 {
    arpscope_api::now().as_second()
}

fn peak_megabytes(console: &Console) -> f64 {
    console.process.figure("VmHWM") as f64 * 1.024 / 1000.0
}

async fn until_recording(console: &Console) {
    poll(Duration::from_millis(250), || console.process.log().contains("recording")).await;
}

fn add_past(database: &Database) {
    let address = match database {
        Database::Sqlite(_) => "record ->> '$.profile.addresses[0]'",
        Database::Postgres(..) => "record::json #>> '{profile,addresses,0}'",
    };
    database.fill(&format!(
        "CREATE TEMP TABLE numbered AS SELECT site, mac, {address} AS ip, ROW_NUMBER() OVER () AS number FROM machines;
         CREATE TEMP TABLE past AS SELECT site, mac, ip, number, value AS turn,
             {} - value * 8 * 86400 + number * 7919 % (7 * 86400) AS since FROM numbered, {};
         {}",
        now(),
        database.series(29),
        include_str!("past.sql")
    ));
}

/// Starts a console that has recorded the fleet, and gives it a long past.
async fn start(fleet: &Fleet, open: fn(&Host, &Path) -> Database, folder: &Path) -> (Console, Database) {
    let host = Host::bare();
    fleet.cluster.connect(&host);
    let database = open(&host, folder);
    let engine = database.name();
    let began = Instant::now();
    let mut console = Console::start(&host, &format!("arpscope-console --database '{}'", database.url()), 9713);
    until_recording(&console).await;
    let figure = format!("{:.0?}, with {:.0} MB of memory", began.elapsed(), peak_megabytes(&console));
    row(&format!("{engine}: from an empty database, until every machine is recorded"), figure);
    console.process.stop();
    add_past(&database);
    let [machines, changes] =
        ["machines", "changes"].map(|name| database.ask(&format!("SELECT COUNT(*) FROM {name};")));
    let size = format!("{} machines, {} changes, {:.1} GB", machines.trim(), changes.trim(), database.gigabytes());
    row(&format!("{engine}: the database"), size);

    let began = Instant::now();
    console.restart();
    poll(Duration::from_millis(50), || console.get("/sites/s1").1.contains(&Machine { site: 1, number: 1 }.name()))
        .await;
    let until_served = began.elapsed();
    until_recording(&console).await;
    row(
        &format!("{engine}: a restart, until it serves a Site's page (limit 5 s), and until it has caught up"),
        format!("{until_served:.1?}, {:.0?}", began.elapsed()),
    );
    (console, database)
}

async fn measure(mut fleet: Fleet, folder: &Path) {
    let _controller = fleet.host.start("arpscope-controller");
    fleet.start_agents(|node| machines::report(node, 0, 0)).await;
    let total: u32 = (0..fleet.sites()).map(machines::count).sum();
    fleet.settle(total as usize).await;
    let token = fleet.cluster.sh("kubectl create serviceaccount desk >&2
         kubectl create clusterrolebinding desk --clusterrole cluster-admin --serviceaccount arpscope:desk >&2
         kubectl create token desk --duration 2h");

    table("The console at 5,000 nodes");
    let mut consoles = Vec::new();
    for open in [Database::sqlite, Database::postgres] {
        let (console, database) = start(&fleet, open, folder).await;
        routes::measure(&console, database.name(), fleet.sites(), token.trim());
        consoles.push((console, database));
    }
    for number in 0..BURSTS {
        burst(&fleet, &consoles, number, total).await;
    }
    consoles.truncate(1);
    let (console, _) = &consoles[0];
    quiet(console, &folder.join("history.db")).await;
    fleet.stop_agents();
    open_page(&fleet, console).await;
    row("Peak memory", format!("{:.0} MB", peak_megabytes(console)));
}

/// Counts the writes in three quiet minutes by watching the index of SQLite's log, which every transaction that writes
/// anything changes.
async fn quiet(console: &Console, database: &Path) {
    let log_index = || fs::read(database.with_extension("db-shm")).expect("the log's index")[..48].to_vec();
    let mut last = log_index();
    let mut writes = 0;
    let cpu = console.process.cpu_seconds();
    let began = Instant::now();
    let span = Duration::from_mins(3);
    while began.elapsed() < span {
        sleep(Duration::from_millis(20)).await;
        writes += u32::from(std::mem::replace(&mut last, log_index()) != last);
    }
    let idle = (console.process.cpu_seconds() - cpu) / span.as_secs_f64() * 100.0;
    row("Three quiet minutes", format!("{writes} transactions, {idle:.2}% of a core"));
}

/// The consoles are paused while the statuses are written, or the API server would set the pace. Each then has its turn.
async fn burst(fleet: &Fleet, consoles: &[(Console, Database)], number: usize, total: u32) {
    let at = now();
    let each = machines::count(1);
    let changes = SITES_IN_A_BURST as u32 * each;
    let so_far = changes * (number as u32 + 1);
    for (console, _) in consoles {
        console.process.signal("SIGSTOP");
    }
    let first_site = 1 + number * SITES_IN_A_BURST;
    for node in first_site * NODES_A_SITE..(first_site + SITES_IN_A_BURST) * NODES_A_SITE {
        fleet.report(node, machines::report(node, each, at));
        poll(Duration::from_millis(5), || fleet.cluster.get(&format!("cnc/n{node}")).at("status/summary/online") == 0)
            .await;
    }
    fleet.settle((total - so_far) as usize).await;
    for (console, database) in consoles {
        let began = Instant::now();
        let cpu = console.process.cpu_seconds();
        console.process.signal("SIGCONT");
        poll(Duration::from_millis(100), || console.metric("changes_total", &["DeviceOffline"]) >= f64::from(so_far))
            .await;
        let seconds = began.elapsed().as_secs_f64();
        let cpu = console.process.cpu_seconds() - cpu;
        row(
            &format!("{}: a burst of {changes} changes, each from three nodes (limit 2,000 a second)", database.name()),
            format!("{:.0} recorded a second: {seconds:.1} s, with {cpu:.1} s of CPU", f64::from(changes) / seconds),
        );
    }
}

/// A machine is Online until the last of its Site's nodes says otherwise, so the time runs from when that is stored.
async fn open_page(fleet: &Fleet, console: &Console) {
    let browser = Browser::start(&console.host);
    let at = now();
    let mut seconds = Vec::new();
    let mut to_store = Vec::new();
    browser.open("http://127.0.0.1:9714/sites/s0");
    for gone in 1..=10 {
        let before_and_after = |node| [gone - 1, gone].map(|gone| machines::report(node, gone, at));
        let reports: Vec<_> = (0..NODES_A_SITE).map(before_and_after).collect();
        let began = Instant::now();
        let name = Machine { site: 0, number: gone }.name();
        for (node, [old, new]) in reports.iter().enumerate() {
            fleet.patch_status(node, old, new).await;
        }
        let stored = Instant::now();
        let is_shown =
            || browser.text("#group-offline") == format!("Offline {gone}") && browser.text(".feed li").contains(&name);
        poll(Duration::from_millis(50), is_shown).await;
        seconds.push(stored.elapsed().as_secs_f64());
        to_store.push((stored - began).as_secs_f64());
    }
    for (name, seconds) in [
        ("A change at the Site with 2,000: storing its three statuses", to_store),
        ("From then, until its open page shows it", seconds),
    ] {
        let [median, worst] = [0.5, 1.0].map(|share| percentile(seconds.clone(), share));
        row(name, format!("{median:.2} s median, {worst:.2} s at worst of 10"));
    }
}

//! The console on SQLite, with a large fleet and a long past.

mod machines;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use arpscope_lab::{Browser, Console, Host, Run, repository, sh};
use tokio::time::sleep;

use self::machines::Machine;
use crate::{
    percentile, row,
    simulated::{Fleet, NODES_A_SITE, poll},
    table,
};

const REQUESTS: usize = 200;
/// How many Sites lose all their machines at once.
const SITES_IN_A_BURST: usize = 200;

pub(crate) fn run() {
    // The database goes on the disk, whereas the lab's own folders are in memory.
    let folder = tempfile::tempdir_in(repository("target")).expect("a folder");
    Fleet::run(5000, async |fleet| measure(fleet, folder.path().join("history.db")).await);
}

fn now() -> i64 {
    arpscope_api::now().as_second()
}

fn sqlite(database: &Path, script: &str) -> String {
    let line = format!("sqlite3 -bail -cmd '.timeout 20000' '{}'", database.display());
    Run::shell(std::process::Command::new("env"), &line, script).ok()
}

fn add_past(database: &Path) {
    let of_indexes = |text: &str| {
        sqlite(database, &format!("SELECT {text} || ';' FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL;"))
    };
    sqlite(
        database,
        &[of_indexes("'DROP INDEX ' || name"), include_str!("past.sql").to_owned(), of_indexes("sql")].concat(),
    );
    sh(&format!("sync '{}'", database.display()));
}

fn peak_megabytes(console: &Console) -> f64 {
    console.process.figure("VmHWM") as f64 * 1.024 / 1000.0
}

async fn measure(mut fleet: Fleet, database: PathBuf) {
    let _controller = fleet.host.start("arpscope-controller");
    fleet.start_agents(|node| machines::report(node, 0, 0)).await;
    let total: u32 = (0..fleet.sites()).map(machines::count).sum();
    fleet.settle(total as usize).await;

    table("The console at 5,000 nodes");
    let began = Instant::now();
    let host = Host::bare();
    fleet.cluster.connect(&host);
    let mut console =
        Console::start(&host, &format!("arpscope-console --database 'sqlite:{}'", database.display()), 9713);
    poll(Duration::from_millis(250), || console.process.log().contains("recording")).await;
    row("From an empty database, until every machine is recorded", format!("{:.0?}", began.elapsed()));
    let first_peak = peak_megabytes(&console);
    console.process.stop();
    add_past(&database);
    let [machines, changes] =
        ["machines", "changes"].map(|name| sqlite(&database, &format!("SELECT COUNT(*) FROM {name};")));
    let gigabytes = fs::metadata(&database).expect("the database").len() as f64 / 1e9;
    row("The database", format!("{} machines, {} changes, {gigabytes:.1} GB", machines.trim(), changes.trim()));
    let began = Instant::now();
    console.restart();
    let until_ready = began.elapsed();
    poll(Duration::from_millis(250), || console.process.log().contains("recording")).await;
    row(
        "A restart, until it serves, and until it has caught up",
        format!("{until_ready:.0?}, {:.0?}", began.elapsed()),
    );

    pages(&fleet, &console);
    quiet(&console, &database).await;
    burst(&fleet, &console, total).await;
    fleet.stop_agents();
    open_page(&fleet, &console).await;
    row("Peak memory", format!("{:.0} MB", peak_megabytes(&console).max(first_peak)));
}

/// A search that a person might type: a name, an address, a MAC, part of a MAC, a model, two words, or something that
/// isn't there.
fn typed(machine: Machine, form: usize) -> String {
    match form % 7 {
        0 => machine.name(),
        1 => machine.ip().to_string(),
        2 => machine.mac().to_string(),
        3 => machine.mac().to_string()[6..].replace(':', "-"),
        4 => machine.model().replace(' ', "+"),
        5 => format!("store{}+axis", machine.site),
        _ => format!("fridge+{}", machine.number),
    }
}

fn pages(fleet: &Fleet, console: &Console) {
    let token = fleet.cluster.sh("kubectl create serviceaccount desk >&2
         kubectl create clusterrolebinding desk --clusterrole cluster-admin --serviceaccount arpscope:desk >&2
         kubectl create token desk");
    let mut random = fastrand::Rng::with_seed(1);
    let mut time = |name: &str, path: fn(Machine, usize) -> String| {
        let milliseconds = (0..REQUESTS).map(|request| {
            let site = random.usize(..fleet.sites());
            let path = path(Machine { site, number: random.u32(1..=machines::count(site)) }, request);
            let seconds = console.host.sh(&format!(
                "curl --silent --fail --output /dev/null --write-out '%{{time_total}}' \
                 --header 'Authorization: Bearer {}' 'http://127.0.0.1:9713{path}'",
                token.trim()
            ));
            seconds.parse::<f64>().expect("seconds") * 1000.0
        });
        let milliseconds: Vec<f64> = milliseconds.collect();
        let [median, tail] = [0.5, 0.95].map(|share| percentile(milliseconds.clone(), share));
        row(name, format!("{median:.0} ms median, {tail:.0} ms at the 95th percentile"));
    };
    time("Search", |machine, request| format!("/search?q={}", typed(machine, request)));
    time("A machine's page", |machine, _| format!("/sites/s{}/machines/{}", machine.site, machine.mac()));
    time("The same, at the Site with 2,000", |machine, _| {
        format!("/sites/s0/machines/{}", Machine { site: 0, ..machine }.mac())
    });
    time("The fleet page", |_, _| "/".to_owned());
    time("The page of the Site with 2,000 machines", |_, _| "/sites/s0".to_owned());
    time("An address's page", |machine, _| format!("/sites/s{}/addresses/{}", machine.site, machine.ip()));
    time("Changes, of the fleet, a Site or a kind", |machine, request| match request % 3 {
        0 => "/changes".to_owned(),
        1 => format!("/changes?site=s{}&kind=AddressConflict", machine.site),
        _ => "/changes?kind=DeviceOnline&until=100d".to_owned(),
    });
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

/// The console is paused while the statuses are written, or the API server would set the pace.
async fn burst(fleet: &Fleet, console: &Console, total: u32) {
    let at = now();
    let each = machines::count(1);
    let changes = SITES_IN_A_BURST as u32 * each;
    console.process.signal("SIGSTOP");
    for node in NODES_A_SITE..(1 + SITES_IN_A_BURST) * NODES_A_SITE {
        fleet.report(node, machines::report(node, each, at));
        poll(Duration::from_millis(5), || fleet.cluster.get(&format!("cnc/n{node}")).at("status/summary/online") == 0)
            .await;
    }
    fleet.settle((total - changes) as usize).await;
    let began = Instant::now();
    let cpu = console.process.cpu_seconds();
    console.process.signal("SIGCONT");
    poll(Duration::from_millis(100), || console.metric("changes_total", &["DeviceOffline"]) >= f64::from(changes))
        .await;
    let seconds = began.elapsed().as_secs_f64();
    let cpu = console.process.cpu_seconds() - cpu;
    row(
        &format!("A burst of {changes} changes, each from three nodes"),
        format!("{:.0} recorded a second: {seconds:.1} s, with {cpu:.1} s of CPU", f64::from(changes) / seconds),
    );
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
            || browser.text("#group-Offline") == format!("Offline {gone}") && browser.text(".feed li").contains(&name);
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

//! `make bench`: the real binaries, in the closed lab. It prints Markdown tables.

#![forbid(unsafe_code)]

mod access;
mod agent;
mod console;
mod controller;
mod database;
mod faults;
mod fleet;
mod floor;
mod history;
mod hub;
mod identity;
mod import;
mod incidents;
mod load;
mod order;
mod register;
mod rig;
mod scan;
mod simulated;
mod switches;
mod throughput;
mod uplink;
mod watchers;

use std::time::{Duration, Instant};

use arpscope_lab::ip;

const PARTS: [(&str, fn()); 31] = [
    ("scan-live", scan::speed),
    ("scan-read", scan::read),
    ("order", order::run),
    ("load", load::run),
    ("watchers-4", watchers::run),
    ("watchers-50", watchers::fifty_nodes),
    ("uplink", uplink::run),
    ("loss", scan::loss),
    ("agent", agent::run),
    ("identity-agent", identity::agent),
    ("identity-video", identity::video),
    ("identity-read", identity::read),
    ("throughput", throughput::run),
    ("controller", controller::run),
    ("access", access::run),
    ("import", import::run),
    ("fleet-500", || fleet::run(500)),
    ("fleet-5000", || fleet::run(5000)),
    ("history-crowd", history::crowd),
    ("history-backlog", history::backlog),
    ("console", console::run),
    ("hub-200", || hub::run(200, hub::Engine::Sqlite)),
    ("hub-2000", || hub::run(2000, hub::Engine::Sqlite)),
    ("hub-postgres", || hub::run(2000, hub::Engine::Postgres)),
    ("switches-move", switches::moves),
    ("switches-50", switches::fifty),
    ("switches-hints", switches::hints),
    ("faults-times", faults::times),
    ("faults-cost", faults::cost),
    ("incidents", incidents::run),
    ("register", register::run),
];

fn main() {
    let argument = std::env::args().nth(1).unwrap_or_default();
    if !arpscope_lab::is_sealed() {
        let wanted = PARTS
            .iter()
            .filter(|(name, _)| *name == argument || name.split('-').next() == Some(&argument) || argument.is_empty());
        let statuses: Vec<i32> = wanted.map(|(name, _)| arpscope_lab::run_sealed(&[("ARPSCOPE_PART", name)])).collect();
        assert!(!statuses.is_empty(), "the parts are {}", PARTS.map(|(name, _)| name).join(", "));
        std::process::exit(statuses.into_iter().max().unwrap_or(0));
    }
    if argument == "floor" {
        return floor::run();
    }
    arpscope_lab::seal();
    let part = std::env::var("ARPSCOPE_PART").unwrap_or_default();
    PARTS.iter().filter(|(name, _)| *name == part).for_each(|(_, run)| run());
}

fn table(heading: &str) {
    println!("\n| {heading} | Figure |\n|---|---|");
}

fn row(measure: &str, figure: String) {
    println!("| {measure} | {figure} |");
}

/// Waits for something that takes minutes at the default rate.
fn wait_long(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_mins(15), "still waiting");
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// A percentile: the value below which this share of the samples lies.
fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

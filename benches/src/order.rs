//! How a paced scan spends its probes, beside arp-scan and nmap.

use std::{collections::BTreeSet, net::Ipv4Addr};

use arpscope_lab::{Host, Lan, ip};

use crate::percentile;

const SEEDS: u64 = 9;
/// The commands to compare. Every tool probes a silent address twice, at a raised rate. The order does not depend on
/// the rate.
const TOOLS: [&str; 3] = [
    "arpscope scan -x --rate 20000",
    "arp-scan -l -x -i 50u",
    "nmap -sn -PR -n -T5 --min-rate 20000 --max-retries 1 198.18.0.0/16",
];

/// Seven runs of 30 to 75 addresses that are 50 to 90% full, and eight single devices, in 198.18.0.0/16.
pub(crate) fn clustered(seed: u64) -> BTreeSet<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut devices = BTreeSet::new();
    for _ in 0..7 {
        let first = random.u32(2..65_400);
        let length = random.u32(30..=75);
        let percent = random.u32(50..=90);
        devices.extend((first..first + length).filter(|_| random.u32(..100) < percent));
    }
    devices.extend((0..8).map(|_| random.u32(2..65_535)));
    devices
}

pub(crate) fn scattered(seed: u64) -> BTreeSet<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..280).map(|_| random.u32(2..65_535)).collect()
}

/// The probes on the wire until nine devices in ten had been asked for, and in all.
fn count(lan: &Lan, node: &Host, tool: &str, devices: &BTreeSet<u32>) -> (f64, f64) {
    let tap = lan.tap(node, None);
    node.sh(&format!("ip neigh flush all; {tool}"));
    let mut unasked: BTreeSet<Ipv4Addr> = devices.iter().copied().map(ip).collect();
    let targets = tap.targets();
    let until = targets.iter().position(|target| unasked.remove(target) && unasked.len() * 10 <= devices.len());
    (until.expect("it asks for every address") as f64 + 1.0, targets.len() as f64)
}

pub(crate) fn run() {
    println!(
        "\n| A /16 with about 280 devices | Command | Probes until 90% (median) | The worst | Probes in all |\n|---|---|---|---|---|"
    );
    for (title, layout, seeds) in
        [("In clusters", clustered as fn(u64) -> BTreeSet<u32>, SEEDS), ("At random", scattered, 3)]
    {
        let mut counts = [const { Vec::new() }; TOOLS.len()];
        for seed in 0..seeds {
            let lan = Lan::empty();
            let devices = layout(seed);
            let node = lan.plug("198.18.0.1/16", "");
            let responder = lan.plug("198.19.0.1/15", "");
            responder.answer_for(devices.iter().copied().map(ip));
            for (counts, tool) in counts.iter_mut().zip(TOOLS) {
                counts.push(count(&lan, &node, tool, &devices));
            }
        }
        for (counts, tool) in counts.iter().zip(TOOLS) {
            let [median, worst] = [0.5, 1.0].map(|share| percentile(counts.iter().map(|count| count.0), share));
            let all = percentile(counts.iter().map(|count| count.1), 0.5);
            println!("| {title}, {seeds} seeds | `{tool}` | {median} | {worst} | {all} |");
        }
    }
}

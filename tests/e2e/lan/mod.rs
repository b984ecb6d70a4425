//! Tests that need a kernel and no cluster.

mod agent;
mod command_line;
mod identity;
mod links;
mod scans;
mod sweeps;
mod unusual;

use arpscope_lab::{Host, Json, Lan, ip};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [
        identity::trials(),
        scans::trials(),
        sweeps::trials(),
        agent::trials(),
        links::trials(),
        unusual::trials(),
        command_line::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A LAN with a node at 198.18.0.11.
fn lan_and_node(prefix: u8) -> (Lan, Host) {
    let lan = Lan::empty();
    let node = lan.plug(&format!("198.18.0.11/{prefix}"), "00:1b:21:00:00:11");
    (lan, node)
}

fn scan(node: &Host, flags: &str) -> Json {
    node.run(&format!("arpscope scan -o json {flags}")).json()
}

/// The address, MAC and flags of every device but the node itself.
fn others(scan: &Json) -> Vec<String> {
    let line = |device: Json| format!("{} {} {}", device.text("ip"), device.text("mac"), device.at("flags"));
    scan.list("devices").into_iter().filter(|device| device.text("flags/0") != "self").map(line).collect()
}

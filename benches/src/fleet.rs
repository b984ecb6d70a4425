//! The controller under a large fleet.

use std::time::{Duration, Instant};

use arpscope_api::Report;
use arpscope_lab::{FakeDevice, Process};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    ip, percentile, row,
    simulated::{Fleet, NODES_A_SITE, interface, poll},
    table,
};

const DEVICES: u32 = 100;
const CHANGES: usize = 200;

fn report(node: usize, devices: u32) -> Report {
    let device = |n: u32| {
        let listed = json!({"mac": FakeDevice::at(ip(n)).mac, "vendor": "Axis Communications AB", "state": "Online", "since": "2026-01-05T09:30:00Z"});
        (ip(n).to_string(), listed)
    };
    let mut eth0 = interface(node, "198.18.0.0/24");
    eth0["devices"] = (1..=devices).map(device).collect();
    serde_json::from_value(json!({"summary": {"online": devices}, "interfaces": {"eth0": eth0}})).expect("a report")
}

pub(crate) fn run(nodes: usize) {
    Fleet::run(nodes, measure);
}

async fn measure(mut fleet: Fleet) {
    table(&format!("At {} nodes", fleet.nodes));
    let sites = fleet.sites();
    let began = Instant::now();
    let mut controller = fleet.host.start("arpscope-controller");
    fleet.start_agents(|node| report(node, DEVICES)).await;
    let mut online = sites * DEVICES as usize;
    fleet.settle(online).await;
    row("From nothing to every report merged", format!("{:.0?}", began.elapsed()));

    let reconciles = fleet.metric("reconciles_total", &[]);
    let cpu = controller.cpu_seconds();
    let mut latencies = Vec::new();
    let mut counts = vec![DEVICES; sites];
    for site in (0..CHANGES).map(|change| change * 7 % sites) {
        counts[site] += 1;
        online += 1;
        let began = Instant::now();
        fleet.report(site * NODES_A_SITE, report(site * NODES_A_SITE, counts[site]));
        let online_at_site = || fleet.cluster.get(&format!("sites/s{site}")).at("status/summary/online").clone();
        poll(Duration::from_millis(5), || online_at_site() == counts[site]).await;
        latencies.push(began.elapsed().as_secs_f64());
    }
    let millis = (controller.cpu_seconds() - cpu) * 1000.0 / CHANGES as f64;
    let each = (fleet.metric("reconciles_total", &[]) - reconciles) / CHANGES as f64;
    let median = percentile(latencies.clone(), 0.5);
    let tail = percentile(latencies, 0.99);
    row(
        "One device's change, until its Site has it",
        format!("{median:.3} s median, {tail:.3} s at the 99th percentile"),
    );
    row("The work for it", format!("{each:.1} reconciles, {millis:.1} ms of CPU"));

    let writes = fleet.cluster.writes();
    let cpu = controller.cpu_seconds();
    let span = Duration::from_secs(30);
    sleep(span).await;
    let idle = (controller.cpu_seconds() - cpu) / span.as_secs_f64() * 100.0;
    row("Idle", format!("{idle:.2}% of a core, {} writes", fleet.cluster.writes() - writes));
    fleet.stop_agents();
    relist_and_restart(&fleet, &mut controller, online).await;
}

async fn relist_and_restart(fleet: &Fleet, controller: &mut Process, online: usize) {
    let syncs = |controller: &Process| controller.log().matches("caches are in sync").count();
    let before = syncs(controller);
    fleet.cluster.crash(false);
    poll(Duration::from_millis(200), || syncs(controller) > before).await;
    fleet.settle(online).await;
    row(
        "Peak memory, through a relist and scrapes",
        format!("{:.0} MB", controller.figure("VmHWM") as f64 * 1.024 / 1000.0),
    );

    controller.stop();
    let writes = fleet.cluster.writes();
    let lists = fleet.cluster.requests(&["LIST"]);
    let cpu = fleet.cluster.cpu_seconds();
    let began = Instant::now();
    let _controller = fleet.host.start("arpscope-controller");
    fleet.settle(online).await;
    let took = began.elapsed();
    let cpu = fleet.cluster.cpu_seconds() - cpu;
    let writes = fleet.cluster.writes() - writes;
    let lists = fleet.cluster.requests(&["LIST"]) - lists;
    row(
        "A restart, until all is reconciled",
        format!("{took:.1?}, {writes} writes, {lists} list pages, {cpu:.1} s of API server and etcd CPU"),
    );
}

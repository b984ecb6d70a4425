//! An agent at the defaults behind a thin uplink, or an API server that is busy.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Cluster, FakeDevice, FlakyProxy, Process, ip};
use serde_json::json;

use crate::{rig::Rig, row, table, wait_long};

/// A wait that is long enough for all the traffic that follows a write to end.
const SETTLE: Duration = Duration::from_secs(10);

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    table("Measure");
    let cluster = &cluster;
    std::thread::scope(|scope| {
        scope.spawn(|| catch_up(cluster));
        scope.spawn(|| one_change_then_passive(cluster));
        scope.spawn(|| passive_during_an_upload(cluster));
        scope.spawn(|| busy_and_broken(cluster));
    });
}

fn arrive(rig: &Rig<'_>, devices: std::ops::Range<u32>) {
    rig.fakes.crowd(devices.clone().map(ip));
    rig.fakes.announce(devices.map(|n| (ip(n), FakeDevice::at(ip(n)))));
}

/// An agent that has learnt of this many devices while it was cut off, and has just got a thin uplink back.
fn reconnected<'a>(cluster: &'a Cluster, name: &str, devices: u32, kbits: u32) -> Rig<'a> {
    let rig = Rig::new(cluster, name, 19, 0, "");
    rig.hurry(true);
    cluster.set_uplink(&rig.agent.host, false);
    arrive(&rig, 2..2 + devices);
    wait_long(|| rig.agent.metric("devices", &["Online"]) > f64::from(devices));
    sleep(Duration::from_mins(1));
    cluster.shape_uplink(&rig.agent.host, kbits);
    cluster.set_uplink(&rig.agent.host, true);
    rig
}

fn catch_up(cluster: &Cluster) {
    let rig = reconnected(cluster, "cut", 3000, 64);
    let (began, [before, _]) = (Instant::now(), cluster.uplink_bytes(&rig.agent.host));
    wait_long(|| rig.online() == 3001);
    let time = began.elapsed();
    let sent = cluster.uplink_bytes(&rig.agent.host)[0] - before;
    let size = cluster.get("cnc/cut").at("status").to_string().len();
    row(
        "3,000 devices learnt while cut off, then 64 kbit/s: until stored (limit 120 s and 1.5 times)",
        format!("{time:.0?}, sending {:.2} times the status's {} kB", sent as f64 / size as f64, size / 1000),
    );
}

/// The seconds from the change of settings until the agent sends its last probe.
fn go_passive(cluster: &Cluster, name: &str, rig: &Rig<'_>) -> f64 {
    let began = Instant::now();
    cluster.patch(&format!("cnc/{name}"), &json!({"spec": {"override": {"mode": "Passive"}}}));
    let probes = || rig.agent.metric("probes_sent_total", &[]);
    let mut count = probes();
    let mut last_probe = began;
    wait_long(|| {
        if std::mem::replace(&mut count, probes()) != count {
            last_probe = Instant::now();
        }
        cluster.get(&format!("cnc/{name}")).at("status/interfaces/eth0/coverage/mode") == "Passive"
    });
    (last_probe - began).as_secs_f64()
}

fn one_change_then_passive(cluster: &Cluster) {
    let rig = Rig::new(cluster, "full", 19, 4094, "");
    sleep(SETTLE * 6);
    let [_, before] = cluster.uplink_bytes(&rig.agent.host);
    arrive(&rig, 5000..5001);
    rig.time_until(5000, "Online");
    sleep(SETTLE);
    let received = cluster.uplink_bytes(&rig.agent.host)[1] - before;
    row("Downlink for one change among 4,096 devices (limit 10 kB)", format!("{:.1} kB", received as f64 / 1000.0));

    cluster.shape_uplink(&rig.agent.host, 32);
    let time = go_passive(cluster, "full", &rig);
    row("`mode: Passive` with 4,096 devices at 32 kbit/s, until the last probe (limit 45 s)", format!("{time:.1} s"));
}

fn passive_during_an_upload(cluster: &Cluster) {
    let rig = reconnected(cluster, "uploading", 4095, 32);
    wait_long(|| cluster.get("cnc/uploading").condition("Behind").starts_with("True"));
    // The agent probes without a pause only while it sweeps.
    cluster.sh("kubectl annotate cnc uploading arpscope.dev/rescan=1");
    let time = go_passive(cluster, "uploading", &rig);
    row("`mode: Passive` while those 4,096 are going up at 32 kbit/s (limit 45 s)", format!("{time:.1} s"));
}

fn busy_and_broken(cluster: &Cluster) {
    let proxy = FlakyProxy::start();
    let rig = Rig::new(cluster, "busy", 24, 100, &format!("KUBECONFIG={}", FlakyProxy::KUBECONFIG));
    for (code, n) in [(429, 200), (503, 201)] {
        sleep(SETTLE);
        let tries = || rig.agent.metric("status_patches_total", &["error"]);
        let before = tries();
        let earlier = proxy.requests().len();
        proxy.answer("PATCH", code, Some(7));
        arrive(&rig, n..n + 1);
        wait_long(|| tries() >= before + 3.0);
        let uploads: Vec<_> =
            proxy.requests().split_off(earlier).into_iter().filter(|(_, line)| line.contains("/status")).collect();
        let gap = uploads.windows(2).map(|pair| pair[1].0 - pair[0].0).min().unwrap_or_default();
        row(
            &format!("{code} with `Retry-After: 7`: uploads in 3 tries"),
            format!("{}, at least {gap:.1?} apart", uploads.len()),
        );
        proxy.pass_all();
        rig.time_until(n, "Online");
    }
    sleep(SETTLE);
    let earlier = proxy.requests().len();
    proxy.disconnect();
    sleep(SETTLE);
    let reads = proxy.requests().split_off(earlier).into_iter().filter(|(_, line)| line.starts_with("GET"));
    let (watches, lists): (Vec<_>, Vec<_>) = reads.partition(|(_, line)| line.contains("watch=true"));
    row("A broken connection: watches and lists that follow", format!("{} and {}", watches.len(), lists.len()));
}

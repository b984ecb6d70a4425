//! An agent's resource use, and how soon it reports a change. Every measurement has a node and a LAN of its own.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Cluster, FakeDevice, FlakyProxy, Host, Json, Process, metric};
use serde_json::json;

use crate::{ip, percentile, rig::Rig, row, table};

fn megabytes(process: &Process) -> f64 {
    process.figure("VmHWM") as f64 * 1.024 / 1000.0
}

fn uplink_bytes(host: &Host) -> u64 {
    let link = Json::parse(&host.sh("ip -json -stats link show uplink"));
    ["rx", "tx"].iter().filter_map(|way| link.at(&format!("0/stats64/{way}/bytes")).as_u64()).sum()
}

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    let proxy = FlakyProxy::start();
    cluster.keep(Process::start("arpscope-controller"));
    table("Measure");
    let cluster = &cluster;
    std::thread::scope(|scope| {
        scope.spawn(|| unplugged(cluster));
        scope.spawn(|| idle(cluster));
        scope.spawn(|| thousand(cluster));
        scope.spawn(|| (announced(cluster, &proxy), quiet(cluster)));
    });
    flooded(cluster);
}

fn unplugged(cluster: &Cluster) {
    let rig = Rig::new(cluster, "unplugged", 24, 64, "");
    // The worst case: the device leaves just after it was last heard.
    rig.fakes.announce([(ip(9), FakeDevice::at(ip(9)))]);
    rig.fakes.set(ip(9), &[]);
    row(
        "A device is unplugged, until it is Offline in the status (limit 150 s)",
        format!("{:.1} s", rig.time_until(9, "Offline")),
    );
}

fn announced(cluster: &Cluster, proxy: &FlakyProxy) {
    let rig = Rig::new(cluster, "announced", 22, 1000, &format!("KUBECONFIG={}", FlakyProxy::KUBECONFIG));
    let mut times = Vec::new();
    let mut largest = 0;
    for n in 1005..1010 {
        sleep(Duration::from_secs(20));
        let before = proxy.patch_sizes().len();
        rig.fakes.crowd([ip(n)]);
        rig.fakes.announce([(ip(n), FakeDevice::at(ip(n)))]);
        times.push(rig.time_until(n, "Online"));
        largest = largest.max(proxy.patch_sizes()[before]);
    }
    row(
        "A device announces itself among 1,000, until it is in the status (worst of 5)",
        format!("{:.2} s", percentile(times, 1.0)),
    );
    row("The patch for it (largest of 5)", format!("{largest} bytes"));
}

fn quiet(cluster: &Cluster) {
    let rig = Rig::new(cluster, "quiet", 24, 64, "");
    cluster.patch("cnc/quiet", &json!({"spec": {"override": {"rate": 1000, "sweepInterval": "7s"}}}));
    // The checkpoint may be written up to a minute after that change.
    rig.agent.sweeps(10);
    let writes =
        || ["status_patches_total", "events_total", "checkpoint_writes_total"].map(|name| rig.agent.metric(name, &[]));
    let before = writes();
    rig.agent.sweeps(10);
    let [patches, events, disk] = std::array::from_fn(|index| writes()[index] - before[index]);
    row(
        "Writes over ten sweeps of an unchanged LAN",
        format!("{} to the API server, {disk} to disk", patches + events),
    );
}

fn idle(cluster: &Cluster) {
    let rig = Rig::new(cluster, "idle", 24, 64, "");
    rig.agent.sweeps(1);
    sleep(Duration::from_secs(5));
    // Two whole cycles of renewing the watch.
    let before = uplink_bytes(&rig.agent.host);
    let span = Duration::from_mins(4);
    sleep(span);
    let a_day = (uplink_bytes(&rig.agent.host) - before) as f64 * 86_400.0 / span.as_secs_f64();
    row("Uplink traffic of an idle agent, with all headers (from 4 minutes)", format!("{:.1} MB a day", a_day / 1e6));
}

fn thousand(cluster: &Cluster) {
    let rig = Rig::new(cluster, "thousand", 22, 1000, "");
    let before = rig.agent.process.cpu_seconds();
    let span = Duration::from_mins(4);
    sleep(span);
    let cpu = (rig.agent.process.cpu_seconds() - before) / span.as_secs_f64() * 100.0;
    row(
        "An agent with 1,000 devices at the defaults",
        format!("{:.1} MB at its peak, {cpu:.2}% of a core", megabytes(&rig.agent.process)),
    );
}

/// A million distinct senders over a minute, on a /16.
fn flooded(cluster: &Cluster) {
    let rig = Rig::new(cluster, "flooded", 16, 100, "");
    let patches = |scrape: &str| metric(scrape, "arpscope_status_patches_total", &["success"]);
    let mut stored = 0.0;
    let mut slowest = Duration::ZERO;
    let mut seen = patches(&rig.agent.scrape());
    let began = Instant::now();
    for burst in 0..1000u32 {
        rig.fakes.announce(
            (burst * 1000..(burst + 1) * 1000)
                .map(|n| (ip(1 + n.wrapping_mul(40_503) % 65_534), FakeDevice::at(ip(0x10_0000 + n)))),
        );
        let asked = Instant::now();
        let count = patches(&rig.agent.scrape());
        slowest = slowest.max(asked.elapsed());
        if count > seen {
            stored += (count - seen) * cluster.get("cnc/flooded").0.to_string().len() as f64;
            seen = count;
        }
        sleep((began + Duration::from_millis(60) * (burst + 1)).saturating_duration_since(Instant::now()));
    }
    let held = rig.agent.devices();
    let kept = held
        .iter()
        .filter(|device| device.text("mac").starts_with("00:40:8c:12:00") && device.text("state") == "Online")
        .count();
    let heard = rig.agent.metric("frames_received_total", &[]);
    row(
        "An agent that hears a million distinct senders in a minute",
        format!(
            "{:.1} MB at its peak, {} bindings from {heard} frames, {kept} of 100 real devices kept, slowest scrape {slowest:.0?}, {:.2} MB stored",
            megabytes(&rig.agent.process),
            held.len(),
            stored / 1e6
        ),
    );
}

//! How soon the controller reacts.

use std::time::Instant;

use arpscope_lab::{Agent, Cluster, FakeDevice, Host, Json, Lan, Process, eventually, ip, try_metric};
use serde_json::{Value, json};

use crate::{percentile, row, table, wait_long};

const RUNS: u32 = 5;

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"arpscope.dev/site": "bench"}});
    json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

/// Prints the longest that `effect` took to follow `cause`.
fn worst(measure: &str, mut cause: impl FnMut(u32), mut effect: impl FnMut(u32)) {
    let time = |run: u32| {
        cause(run);
        let began = Instant::now();
        effect(run);
        began.elapsed().as_secs_f64()
    };
    row(&format!("{measure} (worst of {RUNS})"), format!("{:.2} s", percentile((0..RUNS).map(time), 1.0)));
}

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    let mut controller = Process::start("arpscope-controller");
    table("Measure");
    devices(&cluster);
    deployments(&cluster);
    exclusion_during_a_flip(&cluster);
    controller.stop();
    takeover(&cluster);
}

fn devices(cluster: &Cluster) {
    let lan = Lan::empty();
    let host = lan.plug("198.18.0.1/24", "");
    let fakes = lan.fake_devices(None);
    cluster.connect(&host);
    cluster.add_node("edge", &json!({}));
    cluster.apply(&resource("Site", "bench", json!({"nodeSelector": {}, "scan": {"rate": 500}})));
    let _agent = Agent::start(&host, "--node-name edge");
    let announce = |run: u32| {
        let address = ip(50 + run);
        cluster.apply(&resource("Device", &format!("d{run}"), json!({"mac": FakeDevice::at(address).mac})));
        cluster.wait_for(&format!("devices/d{run}"), "status/state", "Offline");
        fakes.announce([(address, FakeDevice::at(address))]);
    };
    worst("A declared Device announces itself, until it is Online", announce, |run| {
        cluster.wait_for(&format!("devices/d{run}"), "status/state", "Online");
    });
}

fn deployments(cluster: &Cluster) {
    cluster.apply(&resource("Arpscan", "bench", json!({})));
    let spec = cluster.wait("deployments/bench", Json::exists).at("spec").clone();
    for (what, command) in
        [("edited", "set env deployment bench A=b"), ("deleted", "delete deployment bench --wait=false")]
    {
        worst(
            &format!("A scanner's Deployment is {what}, until it is put right"),
            |_| drop(cluster.sh(&format!("kubectl {command}"))),
            |_| drop(cluster.wait_for("deployments/bench", "spec", spec.clone())),
        );
    }
}

/// A Node's Ready flip changes each of its Site's 2,000 Devices, while the Site of [`devices`] gains an exclusion.
fn exclusion_during_a_flip(cluster: &Cluster) {
    let lan = Lan::empty();
    let host = lan.plug("198.18.0.1/21", "");
    let fakes = lan.fake_devices(None);
    fakes.crowd((2..2002).map(ip));
    cluster.connect(&host);
    let spec = json!({"nodeSelector": {"matchLabels": {"site": "large"}}, "priority": 1, "scan": {"rate": 500}});
    cluster.apply(&resource("Site", "large", spec));
    cluster.add_node("large", &json!({"site": "large"}));
    let _agent = Agent::start(&host, "--node-name large");
    let device = |n: u32| {
        let mut device = resource("Device", &format!("large-{n}"), json!({"mac": FakeDevice::at(ip(n)).mac}));
        device["metadata"]["labels"]["arpscope.dev/site"] = json!("large");
        device
    };
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": (2..2002).map(device).collect::<Value>()}));

    let count = |state: &str| {
        let devices = cluster.get("devices?labelSelector=arpscope.dev%2Fsite%3Dlarge").list("items");
        devices.iter().filter(|device| device.text("status/state") == state).count()
    };
    let time = |run: u32| {
        let (was, reachable) = if run.is_multiple_of(2) { ("Online", false) } else { ("Unknown", true) };
        wait_long(|| count(was) == 2000);
        cluster.set_reachable("large", reachable);
        cluster.wait("devices/large-10", |device| device.text("status/state") != was);
        let began = Instant::now();
        let exclude = json!((0..=run).map(|n| ip(200 + n)).collect::<Vec<_>>());
        cluster.patch("sites/bench", &json!({"spec": {"scan": {"exclude": exclude}}}));
        cluster.wait_for("cnc/edge", "spec/scan/exclude", exclude);
        let took = began.elapsed().as_secs_f64();
        assert!(count(was) > 0, "the flip was over too soon to be in the way");
        took
    };
    row(
        &format!(
            "A Site gains an exclusion while another's 2,000 Devices change, until its node has it (worst of {RUNS})"
        ),
        format!("{:.2} s", percentile((0..RUNS).map(time), 1.0)),
    );
}

fn takeover(cluster: &Cluster) {
    let hosts = [Host::bare(), Host::bare()];
    for host in &hosts {
        cluster.connect(host);
    }
    let host = |run: u32| &hosts[run as usize % 2];
    let leads = |run: u32| {
        eventually(|| try_metric(&host(run).get("127.0.0.1:9712/metrics").1, "arpscope_leader", &[]) == Some(1.0))
    };
    let mut leader = host(0).start("arpscope-controller");
    leads(0);
    let kill = |run: u32| {
        let standby = host(run + 1).start("arpscope-controller");
        standby.wait_for_log("caches are in sync");
        std::mem::replace(&mut leader, standby).kill();
    };
    worst("The leader is killed, until the standby leads", kill, |run| leads(run + 1));
}

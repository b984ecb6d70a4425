//! Agents behind uplinks that are thin, break, or are answered by something other than the API server.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use arpscope_lab::{Agent, Cluster, FAST, FakeDevice, FakeDevices, FlakyProxy, Json, Lan, Process, ip, until};
use serde_json::json;

use crate::cluster::node;

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_large_status_goes_up_in_parts_and_nothing_large_comes_down,
        a_busy_server_gets_one_upload_a_try_and_its_wait,
        a_broken_watch_resumes,
        events_that_a_proxy_swallows_are_sent_again,
        an_agent_that_is_behind_says_so_and_so_does_doctor,
    ]
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    cluster
});
static PROXY: LazyLock<Arc<FlakyProxy>> = LazyLock::new(FlakyProxy::start);

/// The agent of node `NAME-1`, which reaches the API server through the proxy and has nothing left to write.
fn proxied_agent(name: &str) -> (Agent, FakeDevices) {
    let lan = Lan::empty();
    let (host, fakes) = (node(&CLUSTER, &lan, name, 1), lan.fake_devices(None));
    PROXY.pass_all();
    let line = format!("env KUBECONFIG={} arpscope agent --node-name {name}-1 {FAST}", FlakyProxy::KUBECONFIG);
    let agent = Agent { process: host.start(&line), host };
    CLUSTER.wait_for_event(&format!("{name}-1"), "FirstSweepDone");
    CLUSTER.wait_for(&format!("cnc/{name}-1"), "status/sweptGeneration", 1);
    agent.sweeps(1);
    (agent, fakes)
}

fn arrive(fakes: &FakeDevices, n: u32) {
    fakes.crowd([ip(n)]);
    fakes.announce([(ip(n), FakeDevice::at(ip(n)))]);
}

#[track_caller]
fn wait_until_listed(object: &str, n: u32) -> Json {
    CLUSTER.wait(object, |config| config.device(&ip(n).to_string(), "state") == "Online")
}

fn a_large_status_goes_up_in_parts_and_nothing_large_comes_down() {
    let lan = Lan::empty();
    let (host, fakes) = (lan.plug("198.18.0.1/21", ""), lan.fake_devices(None));
    CLUSTER.connect(&host);
    CLUSTER.add_node("thin", &json!({}));
    let agent = Agent::start(&host, "--node-name thin --rate 1000 --sweep-interval 10s");
    CLUSTER.wait_for_event("thin", "FirstSweepDone");
    CLUSTER.set_uplink(&host, false);
    fakes.crowd((2..1502).map(ip));
    agent.wait_for("devices", &["Online"], 1501.0);

    CLUSTER.shape_uplink(&host, 256);
    let [sent_before, _] = CLUSTER.uplink_bytes(&host);
    CLUSTER.set_uplink(&host, true);
    let part = CLUSTER.wait("cnc/thin", |config| config.condition("Behind").starts_with("True"));
    assert!((2..1400).contains(&part.at("status/interfaces/eth0/devices").as_object().unwrap().len()));
    let size = CLUSTER.wait_for("cnc/thin", "status/summary/online", 1501).at("status").to_string().len() as u64;
    let sent = CLUSTER.uplink_bytes(&host)[0] - sent_before;
    assert!(sent <= size * 3 / 2, "{sent} bytes for a status of {size}");

    agent.sweeps(1);
    let received = || CLUSTER.uplink_bytes(&host)[1];
    let before = received();
    CLUSTER.patch("cnc/thin", &json!({"spec": {"override": {"rate": 900}}}));
    CLUSTER.wait_for("cnc/thin", "status/sweptGeneration", 2);
    arrive(&fakes, 2000);
    wait_until_listed("cnc/thin", 2000);
    agent.sweeps(1);
    assert!(received() - before < size / 4, "{} bytes came down for a status of {size}", received() - before);
}

fn a_busy_server_gets_one_upload_a_try_and_its_wait() {
    let (agent, fakes) = proxied_agent("busy");
    for (code, n) in [(429, 50), (503, 51)] {
        let (failures, earlier) = (agent.metric("status_patches_total", &["error"]), PROXY.requests().len());
        let patches = || PROXY.requests().split_off(earlier).into_iter().filter(|(_, line)| line.contains("/status"));
        PROXY.answer("PATCH", code, Some(4));
        arrive(&fakes, n);
        agent.wait_for("status_patches_total", &["error"], failures + 2.0);
        PROXY.pass_all();
        wait_until_listed("cnc/busy-1", n);
        let times: Vec<_> = patches().map(|(at, _)| at).collect();
        assert_eq!(times.len() as f64, agent.metric("status_patches_total", &["error"]) - failures + 1.0);
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(4)), "{times:?}");
    }
}

fn a_broken_watch_resumes() {
    let (_agent, _) = proxied_agent("reset");
    let earlier = PROXY.requests().len();
    PROXY.disconnect();
    let requests = until(|| PROXY.requests().split_off(earlier), |requests| !requests.is_empty());
    assert!(requests[0].1.contains("watch=true") && requests[0].1.contains("resourceVersion="), "{requests:?}");

    PROXY.disconnect();
    CLUSTER.patch("cnc/reset-1", &json!({"spec": {"override": {"rate": 900}}}));
    CLUSTER.wait_for("cnc/reset-1", "status/interfaces/eth0/coverage/rate", 900);
}

/// As OpenYurt's hub does while it is offline.
fn events_that_a_proxy_swallows_are_sent_again() {
    let (agent, fakes) = proxied_agent("hub");
    PROXY.answer("PATCH", 400, None);
    PROXY.answer("POST", 201, None);
    for n in [50, 51] {
        let failures = agent.metric("status_patches_total", &["error"]);
        arrive(&fakes, n);
        agent.wait_for("status_patches_total", &["error"], failures + 2.0);
    }
    PROXY.pass_all();
    let discoveries =
        || CLUSTER.events("hub-1").iter().filter(|event| event.text("reason") == "DeviceDiscovered").count();
    until(discoveries, |&count| count == 2);
}

fn an_agent_that_is_behind_says_so_and_so_does_doctor() {
    let (agent, fakes) = proxied_agent("late");
    PROXY.answer("", 502, None);
    PROXY.disconnect();
    arrive(&fakes, 50);
    CLUSTER.patch("cnc/late-1", &json!({"spec": {"override": {"mode": "Passive"}}}));
    assert!(CLUSTER.run("kubectl arpscope doctor late-1").out.contains("has not acknowledged its settings"));
    for (line, metric) in [("the status is behind", "status"), ("the copy of the settings is behind", "settings")] {
        agent.process.wait_for_log(line);
        assert!(agent.metric(&format!("{metric}_behind_seconds"), &[]) >= 20.0);
    }

    PROXY.pass_all();
    CLUSTER.wait_for("cnc/late-1", "status/observedGeneration", 2);
    agent.process.wait_for_log("the status has caught up");
    until(
        || ["status", "settings"].map(|what| agent.metric(&format!("{what}_behind_seconds"), &[])),
        |ages| *ages == [0.0; 2],
    );
    arrive(&fakes, 50);
    until(|| CLUSTER.run("kubectl arpscope doctor late-1"), |run| run.code == Some(0));
}

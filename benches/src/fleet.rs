//! The controller under a large fleet. Simulated agents write through the agent's own reporter.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope::internals::{ObjectRef, Outbox, Reporter, ReporterMetrics};
use arpscope_api::{Client, Live, Report, Site, Write, connect};
use arpscope_lab::{Cluster, FakeDevice, Host, Process, metric, try_metric};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

use crate::{ip, percentile, row, table};

const DEVICES: u32 = 100;
const CHANGES: usize = 200;
/// The longest that anything is waited for.
const DEADLINE: Duration = Duration::from_mins(20);

/// Looks at this interval until something is true. The simulated agents run meanwhile.
async fn poll(interval: Duration, mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < DEADLINE, "still waiting");
        sleep(interval).await;
    }
}

fn report(node: usize, devices: u32) -> Option<Arc<Report>> {
    let device = |n: u32| {
        let listed = json!({"mac": FakeDevice::at(ip(n)).mac, "vendor": "Axis Communications AB", "state": "Online", "since": "2026-01-05T09:30:00Z"});
        (ip(n).to_string(), listed)
    };
    let coverage =
        json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.1-198.18.0.254"], "firstSweepDone": true});
    let (mac, listed) = (FakeDevice::at(ip(1000 + node as u32)).mac, (1..=devices).map(device).collect::<Value>());
    let eth0 = json!({"mac": mac, "subnets": ["198.18.0.0/24"], "coverage": coverage, "devices": listed});
    serde_json::from_value(json!({"summary": {"online": devices}, "interfaces": {"eth0": eth0}})).ok().map(Arc::new)
}

struct Bench {
    cluster: Cluster,
    host: Host,
    nodes: usize,
}

impl Bench {
    fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        metric(&self.host.scrape(9712), &format!("arpscope_{name}"), labels)
    }

    /// Waits until the controller has everything in view and nothing left to do.
    async fn settle(&self, online: usize) {
        let began = Instant::now();
        loop {
            let scrape = self.host.get("127.0.0.1:9712/metrics").1;
            let figure = |name: &str, label: &str| try_metric(&scrape, name, &[label]).map(|value| value as usize);
            let seen = (figure("arpscope_site_devices", "Online"), figure("arpscope_node_liveness", "Reporting"));
            if seen == (Some(online), Some(self.nodes)) && figure("arpscope_queue_depth", "") == Some(0) {
                return;
            }
            assert!(began.elapsed() < DEADLINE, "not settled: {seen:?}");
            sleep((began.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(5))).await;
        }
    }
}

pub(crate) fn run(nodes: usize) {
    let (cluster, host) = (Cluster::start().with_crds(), Host::bare());
    cluster.connect(&host);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    runtime.block_on(tokio::task::LocalSet::new().run_until(measure(Bench { cluster, host, nodes })));
}

async fn create_fleet(client: &dyn Client, nodes: usize) {
    let node = |n: usize| {
        let node = json!({"metadata": {"name": format!("n{n}"), "labels": {"site": format!("s{}", n / 3)}}});
        Write::create(&serde_json::from_value::<Node>(node).expect("a Node"))
    };
    let site = |n: usize| {
        let spec = json!({"nodeSelector": {"matchLabels": {"site": format!("s{n}")}}});
        Write::create(&Site::new(&format!("s{n}"), serde_json::from_value(spec).expect("a spec")))
    };
    let writes = stream::iter((0..nodes).map(node).chain((0..nodes.div_ceil(3)).map(site)));
    writes.for_each_concurrent(16, async |write| drop(client.send(&write).await.expect("a create"))).await;
}

async fn measure(bench: Bench) {
    let kube = connect(kube::Config::infer().await.expect("the kubeconfig")).expect("a client");
    let (client, nodes) = (Arc::new(Live::new(kube.clone(), "bench")), bench.nodes);
    let sites = nodes.div_ceil(3);
    table(&format!("At {nodes} nodes"));
    create_fleet(&*client, nodes).await;
    let (began, mut controller) = (Instant::now(), bench.host.start("arpscope-controller"));

    let (metrics, mut agents, mut tasks) = (ReporterMetrics::new(&Default::default()), Vec::new(), Vec::new());
    for node in 0..nodes {
        // No faster than the controller makes their objects, as when a DaemonSet rolls out.
        if node % 50 == 0 && node > 0 {
            let earlier = format!("cnc/n{}", node - 50);
            poll(Duration::from_millis(100), || bench.cluster.get(&earlier).at("status/summary").is_object()).await;
        }
        let (reports, latest) = watch::channel(report(node, DEVICES));
        let (object, outbox) = (ObjectRef::Node(format!("n{node}")), Arc::new(Outbox::default()));
        let reporter = Reporter::new(object, kube.clone(), client.clone(), latest, outbox, metrics.clone());
        tasks.push(tokio::task::spawn_local(reporter.run(|_| (), std::future::pending())));
        agents.push(reports);
    }
    let mut online = sites * DEVICES as usize;
    bench.settle(online).await;
    row("From nothing to every report merged", format!("{:.0?}", began.elapsed()));

    let (reconciles, cpu) = (bench.metric("reconciles_total", &[]), controller.cpu_seconds());
    let (mut latencies, mut counts) = (Vec::new(), vec![DEVICES; sites]);
    for site in (0..CHANGES).map(|change| change * 7 % sites) {
        (counts[site], online) = (counts[site] + 1, online + 1);
        let began = Instant::now();
        agents[site * 3].send_replace(report(site * 3, counts[site]));
        let online_at_site = || bench.cluster.get(&format!("sites/s{site}")).at("status/summary/online").clone();
        poll(Duration::from_millis(5), || online_at_site() == counts[site]).await;
        latencies.push(began.elapsed().as_secs_f64());
    }
    let millis = (controller.cpu_seconds() - cpu) * 1000.0 / CHANGES as f64;
    let each = (bench.metric("reconciles_total", &[]) - reconciles) / CHANGES as f64;
    let (median, tail) = (percentile(latencies.clone(), 0.5), percentile(latencies, 0.99));
    row(
        "One device's change, until its Site has it",
        format!("{median:.3} s median, {tail:.3} s at the 99th percentile"),
    );
    row("The work for it", format!("{each:.1} reconciles, {millis:.1} ms of CPU"));

    let (writes, cpu, span) = (bench.cluster.writes(), controller.cpu_seconds(), Duration::from_secs(30));
    sleep(span).await;
    let idle = (controller.cpu_seconds() - cpu) / span.as_secs_f64() * 100.0;
    row("Idle", format!("{idle:.2}% of a core, {} writes", bench.cluster.writes() - writes));
    for task in &tasks {
        task.abort();
    }
    relist_and_restart(&bench, &mut controller, online).await;
}

async fn relist_and_restart(bench: &Bench, controller: &mut Process, online: usize) {
    let syncs = |controller: &Process| controller.log().matches("caches are in sync").count();
    let before = syncs(controller);
    bench.cluster.crash(false);
    poll(Duration::from_millis(200), || syncs(controller) > before).await;
    bench.settle(online).await;
    row(
        "Peak memory, through a relist and scrapes",
        format!("{:.0} MB", controller.figure("VmHWM") as f64 * 1.024 / 1000.0),
    );

    controller.stop();
    let (writes, lists, cpu) = (bench.cluster.writes(), bench.cluster.requests(&["LIST"]), bench.cluster.cpu_seconds());
    let (began, _controller) = (Instant::now(), bench.host.start("arpscope-controller"));
    bench.settle(online).await;
    let (took, cpu) = (began.elapsed(), bench.cluster.cpu_seconds() - cpu);
    let (writes, lists) = (bench.cluster.writes() - writes, bench.cluster.requests(&["LIST"]) - lists);
    row(
        "A restart, until all is reconciled",
        format!("{took:.1?}, {writes} writes, {lists} list pages, {cpu:.1} s of API server and etcd CPU"),
    );
}

//! A large fleet with no LANs. Simulated agents write through the agent's own status writer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope::internals::{ObjectRef, Outbox, StatusWriter, StatusWriterMetrics};
use arpscope_api::{Client, CustomNodeConfig, Handle, Live, Report, Site, Write, connect};
use arpscope_lab::{Cluster, FakeDevice, Host, ip, metric, try_metric};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet, time::sleep};

pub(crate) const NODES_A_SITE: usize = 3;
/// The longest that anything is waited for.
const DEADLINE: Duration = Duration::from_mins(20);

/// Looks at this interval until something is true. The simulated agents run meanwhile.
pub(crate) async fn poll(interval: Duration, mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < DEADLINE, "still waiting");
        sleep(interval).await;
    }
}

/// A node's `eth0`, which has swept its subnet and found nothing.
pub(crate) fn interface(node: usize, subnet: &str) -> Value {
    let coverage = json!({"link": "Up", "mode": "Active", "targets": [subnet], "firstSweepDone": true});
    json!({"mac": FakeDevice::at(ip(10_000 + node as u32)).mac, "subnets": [subnet], "coverage": coverage})
}

/// The nodes `n0` and up, at the Sites `s0` and up.
pub(crate) struct Fleet {
    pub(crate) cluster: Cluster,
    /// Where the controller runs.
    pub(crate) host: Host,
    pub(crate) nodes: usize,
    kube: kube::Client,
    reports: Vec<watch::Sender<Option<Arc<Report>>>>,
    agents: JoinSet<()>,
}

impl Fleet {
    /// Creates the Nodes and the Sites, and hands them to a benchmark.
    pub(crate) fn run(nodes: usize, measure: impl AsyncFnOnce(Self)) {
        let cluster = Cluster::start().with_crds();
        let host = Host::bare();
        cluster.connect(&host);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        runtime.block_on(tokio::task::LocalSet::new().run_until(async {
            let kube = connect(kube::Config::infer().await.expect("the kubeconfig")).expect("a client");
            let fleet = Self { cluster, host, nodes, kube, reports: Vec::new(), agents: JoinSet::new() };
            fleet.create().await;
            measure(fleet).await;
        }));
    }

    pub(crate) fn sites(&self) -> usize {
        self.nodes.div_ceil(NODES_A_SITE)
    }

    async fn create(&self) {
        let node = |n: usize| {
            let labels = json!({"site": format!("s{}", n / NODES_A_SITE)});
            let node = json!({"metadata": {"name": format!("n{n}"), "labels": labels}});
            Write::create(&serde_json::from_value::<Node>(node).expect("a Node"))
        };
        let site = |n: usize| {
            let spec = json!({"nodeSelector": {"matchLabels": {"site": format!("s{n}")}}});
            Write::create(&Site::new(&format!("s{n}"), serde_json::from_value(spec).expect("a spec")))
        };
        let client = Live::new(self.kube.clone(), "bench");
        let writes = stream::iter((0..self.nodes).map(node).chain((0..self.sites()).map(site)));
        writes.for_each_concurrent(16, async |write| drop(client.send(&write).await.expect("a create"))).await;
    }

    /// Starts each node's agent with its first report. A controller must be running.
    pub(crate) async fn start_agents(&mut self, report: impl Fn(usize) -> Report) {
        let client = Arc::new(Live::new(self.kube.clone(), "bench"));
        let metrics = StatusWriterMetrics::new(&Default::default());
        for node in 0..self.nodes {
            // Start the agents no faster than the controller makes their objects, as when a DaemonSet rolls out.
            if node % 50 == 0 && node > 0 {
                let earlier = format!("cnc/n{}", node - 50);
                poll(Duration::from_millis(100), || self.cluster.get(&earlier).at("status/summary").is_object()).await;
            }
            let (reports, latest) = watch::channel(Some(Arc::new(report(node))));
            let object = ObjectRef::Node(format!("n{node}"));
            let outbox = Arc::new(Outbox::default());
            let status_writer =
                StatusWriter::new(object, self.kube.clone(), client.clone(), latest, outbox, metrics.clone());
            self.agents.spawn_local(status_writer.run(|_| (), std::future::pending()));
            self.reports.push(reports);
        }
    }

    pub(crate) fn report(&self, node: usize, report: Report) {
        self.reports[node].send_replace(Some(Arc::new(report)));
    }

    /// Changes a node's status at once, with no agent and so no write budget.
    pub(crate) async fn patch_status(&self, node: usize, old: &Report, new: &Report) {
        let object = Handle::of(&CustomNodeConfig::new(&format!("n{node}"), Default::default()));
        let write = Write::patch_status(&object, old, new).expect("a change");
        Live::new(self.kube.clone(), "bench").send(&write).await.expect("a patch");
    }

    pub(crate) fn stop_agents(&mut self) {
        self.agents.abort_all();
    }

    /// One of the controller's metrics, named without `arpscope_`.
    pub(crate) fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        metric(&self.host.scrape(9712), &format!("arpscope_{name}"), labels)
    }

    /// Waits until the controller has everything in view and nothing left to do.
    pub(crate) async fn settle(&self, online: usize) {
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

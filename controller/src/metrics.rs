//! The controller's metrics. Metrics about the fleet are read from the cache at each scrape, so a series disappears
//! with its object, and only the leader exports them.

use std::{collections::BTreeSet, time::Duration};

use arpscope_api::{LivenessState, ObjectKey, OnLan, RolloutPhase, SITE_LABEL, SiteStatus, condition};
use arpscope_daemon::{Registry, outcome};
use arpscope_fleet::{LanId, SiteGauges};
use arpscope_notation::Target;
use jiff::Timestamp;
use kube::ResourceExt;
use prometheus::{Gauge, HistogramVec, IntCounterVec};

use crate::{cache::Cache, machine_metrics};

/// The most subnets per Site that get series. Subnets come from nodes' reports, so their number needs a limit.
const MAX_SUBNETS: usize = 16;

pub(crate) struct Metrics {
    registry: Registry,
    reconciles: IntCounterVec,
    durations: HistogramVec,
    writes: IntCounterVec,
    leader: Gauge,
    synced: Gauge,
    console_expected: Gauge,
    pub(crate) queue_depth: Gauge,
    pub(crate) outdated_crds: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let registry = Registry::new("controller");
        let single = |name: &str, help: &str| registry.gauge(name, help, &[]).with_label_values::<&str>(&[]);
        let buckets = [0.001, 0.01, 0.05, 0.25, 1.0, 5.0];
        let metrics = Self {
            reconciles: registry.counter(
                "reconciles_total",
                "Reconciles, by what was reconciled.",
                &["kind", "result"],
            ),
            durations: registry.histogram(
                "reconcile_duration_seconds",
                "Time to decide and to write.",
                &["kind"],
                &buckets,
            ),
            writes: registry.counter("writes_total", "Writes to the API server, the Lease aside.", &["kind", "result"]),
            leader: single("leader", "1 while this replica holds the Lease."),
            synced: single("caches_synced", "1 while this replica's watches are in step with the API server."),
            console_expected: single(
                "console_expected",
                "1 if the chart runs a console, so that its absence can raise an alert.",
            ),
            outdated_crds: single("outdated_crds", "1 while the cluster's CRDs are older than this controller."),
            queue_depth: single("queue_depth", "Objects that wait to be reconciled."),
            registry,
        };
        for kind in ["Node", "Site", "Device", "Arpscan"] {
            for succeeded in [true, false] {
                metrics.reconciles.with_label_values(&[kind, outcome(succeeded)]);
            }
        }
        metrics
    }

    pub(crate) fn count_reconcile(&self, kind: &str, succeeded: bool, took: Duration) {
        self.reconciles.with_label_values(&[kind, outcome(succeeded)]).inc();
        self.durations.with_label_values(&[kind]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_write(&self, kind: &str, succeeded: bool) {
        self.writes.with_label_values(&[kind, outcome(succeeded)]).inc();
    }

    /// The scrape. Only a leader whose cache is in step may speak for the fleet.
    pub(crate) fn render(&self, cache: &Cache, is_leading: bool, is_synced: bool, now: Timestamp) -> String {
        self.leader.set(is_leading.into());
        self.synced.set(is_synced.into());
        self.console_expected.set(cache.config.expect_console.into());
        let fleet = Registry::default();
        if is_leading && is_synced {
            show_nodes(&fleet, cache);
            show_sites(&fleet, cache);
            show_subnets(&fleet, cache, now);
            show_unreadable(&fleet, cache);
            if cache.config.machine_metrics {
                machine_metrics::show(&fleet, cache, now);
            }
        }
        self.registry.render() + &fleet.render()
    }
}

fn show_nodes(fleet: &Registry, cache: &Cache) {
    let liveness =
        fleet.gauge("node_liveness", "Always 1, labelled with a node's status.liveness.", &["node", "site", "state"]);
    let on_lan = fleet.gauge("node_on_lan", "1 if an unreachable node still answers ARP, 0 if not.", &["node", "site"]);
    for (ObjectKey { name: node, .. }, observer) in cache.fleet.observers() {
        let (Some(config), Some(stored)) = (observer.config(), observer.liveness()) else { continue };
        let node = node.as_str();
        let site = config.spec.site.as_deref().unwrap_or_default();
        if !(stored.left_out && stored.state == LivenessState::AgentDown) {
            liveness.with_label_values(&[node, site, &format!("{:?}", stored.state)]).set(1.0);
        }
        if let Some(verdict @ (OnLan::True | OnLan::False)) = stored.on_lan {
            on_lan.with_label_values(&[node, site]).set((verdict == OnLan::True).into());
        }
    }
}

fn show_sites(fleet: &Registry, cache: &Cache) {
    let gauge = |name: &str, help: &str| fleet.gauge(name, help, &["site"]);
    let nodes = fleet.gauge("site_nodes", "A Site's nodes, by liveness.", &["site", "state"]);
    let shared = SiteGauges::new(fleet, &["site"]);
    let updated = gauge("site_updated_nodes", "Nodes that have acknowledged the Site's latest settings.");
    let halted = gauge(
        "site_rollout_halted",
        "1 while a rollout is halted. With no site, it is that of the nodes that have no Site.",
    );
    let unreachable = gauge("site_unreachable", "1 while all of a Site's nodes are unreachable.");
    let labels = ["site", "namespace", "statefulset", "pod", "verdict"];
    let verdicts =
        fleet.gauge("workload_verdict", "Always 1, labelled with what ARP says of a pod's LAN address.", &labels);
    if cache.default_rollout.as_ref().is_some_and(|rollout| rollout.phase == RolloutPhase::Halted) {
        halted.with_label_values(&[""]).set(1.0);
    }
    for (site, status) in cache.fleet.sites().filter_map(|(name, site)| Some((name, site.status.as_ref()?))) {
        let SiteStatus { conditions, rollout, workloads, .. } = status;
        for state in [LivenessState::Reporting, LivenessState::AgentDown, LivenessState::Unreachable] {
            let count = cache.members(site).filter(|node| cache.liveness(node) == state).count();
            nodes.with_label_values(&[site, &format!("{state:?}")]).set(count as f64);
        }
        shared.show_summary(site, status.summary.unwrap_or_default());
        shared.show_faults(site, &status.faults);
        shared.show_observed(&[site], cache.fleet.blindness(&LanId::Site(site.to_owned())).is_none());
        updated.with_label_values(&[site]).set(status.nodes.unwrap_or_default().updated.into());
        halted
            .with_label_values(&[site])
            .set(rollout.as_ref().is_some_and(|rollout| rollout.phase == RolloutPhase::Halted).into());
        unreachable.with_label_values(&[site]).set(condition(conditions, "SiteUnreachable", true).is_some().into());
        for pod in workloads {
            verdicts
                .with_label_values(&[site, &pod.namespace, &pod.stateful_set, &pod.pod, &format!("{:?}", pod.verdict)])
                .set(1.0);
        }
    }
    for site in cache.fleet.switches().groups() {
        shared.show_switches(site, &cache.fleet.wiring(site));
    }
    for (_, device) in cache.fleet.devices().iter() {
        if let Some(site) = device.labels().get(SITE_LABEL) {
            shared.show_device(site, device, true);
        }
    }
}

fn show_subnets(fleet: &Registry, cache: &Cache, now: Timestamp) {
    let size = fleet.gauge("site_subnet_addresses", "Usable addresses in a subnet.", &["site", "subnet"]);
    let used = fleet.gauge("site_subnet_used_addresses", "Those that something answers for.", &["site", "subnet"]);
    for (site, _) in cache.fleet.sites() {
        let lan = cache.lan(site, now);
        let subnets = lan.current_segments().flat_map(|segment| &segment.subnets);
        // Skip the smallest subnets, because a virtual address's /32 would always look full.
        for &subnet in
            subnets.filter(|subnet| subnet.prefix_len() < 31).collect::<BTreeSet<_>>().into_iter().take(MAX_SUBNETS)
        {
            let labels = [site, &subnet.to_string()];
            let in_use =
                lan.addresses().filter(|(bindings, state)| state.is_present() && subnet.contains(&bindings[0].ip));
            let usable = Target::Network(subnet).usable();
            size.with_label_values(&labels).set(f64::from(usable.end() - usable.start()) + 1.0);
            used.with_label_values(&labels).set(in_use.count() as f64);
        }
    }
}

fn show_unreadable(fleet: &Registry, cache: &Cache) {
    let help = "Watched objects that can't be decoded in full, such as those that a newer release wrote.";
    let unreadable = fleet.gauge("unreadable_objects", help, &["kind"]);
    for (kind, count) in [("Site", 0)].into_iter().chain(cache.unreadable.counts()) {
        unreadable.with_label_values(&[kind]).set(count as f64);
    }
}

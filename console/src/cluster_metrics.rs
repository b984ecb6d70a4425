//! Metrics about the other clusters and their Sites. They name shops, so they are not served where people sign in. The
//! names are the controller's, so the same alert rules cover every cluster.

use std::sync::Arc;

use arpscope_api::{ClusterName, ClusterState};
use arpscope_daemon::{Health, Registry};
use arpscope_fleet::{LanId, SiteGauges};

use crate::{
    index::{Cluster, State},
    web::Console,
};

/// The console's own metrics, and those of the other clusters.
pub(crate) struct AllMetrics(pub(crate) Arc<Console>);

impl Health for AllMetrics {
    fn metrics(&self) -> String {
        let registry = Registry::default();
        show(&registry, &self.0.index.lock());
        self.0.metrics.metrics() + &registry.render()
    }

    fn live(&self) -> Result<(), &'static str> {
        self.0.metrics.live()
    }

    fn ready(&self) -> Result<(), &'static str> {
        self.0.metrics.ready()
    }
}

/// Only the recording replica speaks for the clusters, so that a sum counts each once.
fn show(registry: &Registry, state: &State) {
    if !state.is_recorder || !state.has_loaded || !state.clusters.are_loaded() {
        return;
    }
    let count = registry.gauge("hub_clusters", "The clusters that are enrolled at this console.", &[]);
    count.with_label_values::<&str>(&[]).set(state.clusters.iter().count() as f64);
    let info = registry.gauge(
        "cluster_info",
        "Always 1, labelled with an EdgeCluster's state and its relay's version.",
        &["edge_cluster", "group", "state", "version"],
    );
    let silent = registry.gauge(
        "cluster_silent",
        "1 while a cluster that has reported is no longer heard.",
        &["edge_cluster", "group"],
    );
    let sites = SiteGauges::new(registry, &["site", "edge_cluster"]);
    for (name, cluster) in state.clusters.iter() {
        let status = cluster.status();
        let group = cluster.group().unwrap_or_default();
        info.with_label_values::<&str>(&[name, group, &format!("{:?}", status.state), &status.version]).set(1.0);
        silent.with_label_values::<&str>(&[name, group]).set((status.state == ClusterState::Silent).into());
        show_sites(&sites, state, name, cluster);
    }
}

fn show_sites(gauges: &SiteGauges, state: &State, name: &ClusterName, cluster: &Cluster) {
    // Without its controller, a cluster's statuses stay as they were.
    let is_current = cluster.stale_since().is_none() && !cluster.relay.freshness.is_controller_down();
    for site in &cluster.sites {
        let is_observed = is_current && state.fleet.blindness(&LanId::Site(site.clone())).is_none();
        gauges.show_observed(&[site, name], is_observed);
        if let Some(status) = state.fleet.site(site).and_then(|site| site.status.as_ref())
            && let Some(summary) = status.summary
        {
            gauges.show_summary(site, summary);
            gauges.show_faults(site, &status.faults);
        }
        gauges.show_switches(site, &state.fleet.wiring(site));
        for (_, device) in state.fleet.devices().group(site) {
            gauges.show_device(site, device, is_current);
        }
    }
}

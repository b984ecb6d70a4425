//! Tests against a real API server, with arpscope as plain processes and Nodes that have no kubelet.

mod advice;
pub(crate) mod chart_changes;
mod children;
pub(crate) mod controller;
mod devices;
mod identity;
mod nodes;
mod observed;
mod plugin;
mod register;
mod safety;
mod schema;
mod sites;
mod watchers;

use std::sync::LazyLock;

use arpscope_lab::{Agent, Cluster, FAST, Host, Lan, Process};
use serde_json::{Value, json};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [
        observed::trials(),
        safety::trials(),
        sites::trials(),
        watchers::trials(),
        nodes::trials(),
        devices::trials(),
        advice::trials(),
        identity::trials(),
        children::trials(),
        plugin::trials(),
        register::trials(),
        schema::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// With one controller for all tests, which keep apart by their names.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds().with_controllers("garbagecollector");
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}'"#));
    cluster
});

pub(crate) fn resource(kind: &str, name: &str, site: Option<&str>, spec: Value) -> Value {
    let labels = site.map(|site| json!({"arpscope.dev/site": site}));
    json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec})
}

/// A Site that selects the nodes labelled `site=NAME`.
pub(crate) fn site(name: &str, mut spec: Value) -> Value {
    if spec["nodeSelector"].is_null() {
        spec["nodeSelector"] = json!({"matchLabels": {"site": name}});
    }
    resource("Site", name, None, spec)
}

/// Node `SITE-N`, at 198.18.0.1N on the LAN, with no agent yet.
pub(crate) fn node(cluster: &Cluster, lan: &Lan, site: &str, n: u8) -> Host {
    let host = lan.plug(&format!("198.18.0.1{n}/24"), &format!("00:1b:21:00:00:1{n}"));
    cluster.connect(&host);
    cluster.add_node(&format!("{site}-{n}"), &json!({"site": site}));
    host
}

/// The same, with an agent that sweeps every two seconds.
pub(crate) fn agent(cluster: &Cluster, lan: &Lan, site: &str, n: u8) -> Agent {
    Agent::start(&node(cluster, lan, site, n), &format!("--node-name {site}-{n} {FAST}"))
}

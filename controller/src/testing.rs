//! Builds caches for tests, from JSON as the API server would send it.

use arpscope_api::ObjectKey;
use clap::Parser;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Args,
    cache::{Cache, NodeInfo},
};

pub(crate) fn cache() -> Cache {
    Cache::new(Args::parse_from(["controller"]).config.with_default_namespace("shop"))
}

pub(crate) fn object<K: DeserializeOwned>(json: Value) -> Option<K> {
    Some(serde_json::from_value(json).unwrap())
}

pub(crate) fn key(name: &str) -> ObjectKey {
    ObjectKey::new("shop", name)
}

/// Stores a Site that selects the nodes labelled `site=NAME`.
pub(crate) fn set_site(cache: &mut Cache, name: &str, mut spec: Value, status: Value) {
    spec["nodeSelector"] = json!({"matchLabels": {"site": name}});
    cache.set_site(name, object(json!({"metadata": {"name": name, "uid": name}, "spec": spec, "status": status})));
}

/// Stores a Node, and its CustomNodeConfig with this spec and this agent's report.
pub(crate) fn set_node(cache: &mut Cache, name: &str, site: &str, spec: Value, mut report: Value) {
    cache.set_node(name, object(json!({"metadata": {"name": name, "labels": {"site": site}}})).map(NodeInfo::new));
    report["summary"] = json!({});
    cache
        .set_config(name, object(json!({"metadata": {"name": name, "generation": 1}, "spec": spec, "status": report})));
}

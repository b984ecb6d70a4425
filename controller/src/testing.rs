//! Builds worlds for tests, from JSON as the API server would send it.

use arpscope_api::ObjectKey;
use clap::Parser;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Args,
    world::{NodeInfo, World},
};

pub(crate) fn world() -> World {
    World::new(Args::parse_from(["controller"]).config.with_default_namespace("shop"))
}

pub(crate) fn object<K: DeserializeOwned>(json: Value) -> Option<K> {
    Some(serde_json::from_value(json).unwrap())
}

pub(crate) fn key(name: &str) -> ObjectKey {
    ObjectKey::new("shop", name)
}

/// A Site that selects the nodes labelled `site=NAME`.
pub(crate) fn set_site(world: &mut World, name: &str, mut spec: Value, status: Value) {
    spec["nodeSelector"] = json!({"matchLabels": {"site": name}});
    world.set_site(name, object(json!({"metadata": {"name": name, "uid": name}, "spec": spec, "status": status})));
}

/// A Node, and its CustomNodeConfig with this spec and an agent's report.
pub(crate) fn set_node(world: &mut World, name: &str, site: &str, spec: Value, mut report: Value) {
    world.set_node(name, object(json!({"metadata": {"name": name, "labels": {"site": site}}})).map(NodeInfo::new));
    report["summary"] = json!({});
    world
        .set_config(name, object(json!({"metadata": {"name": name, "generation": 1}, "spec": spec, "status": report})));
}

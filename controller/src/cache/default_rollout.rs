//! Where the rollout to the nodes that have no Site is stored. A Site keeps its own in its status.

use arpscope_api::ObjectKey;

use crate::config::Config;

/// The ConfigMap's only data key. Its value is a `Rollout` as JSON, which later releases must be able to read.
pub(crate) const DATA_KEY: &str = "rollout.json";

pub(crate) fn key(config: &Config) -> ObjectKey {
    ObjectKey::new(&config.namespace, "arpscope-rollout")
}

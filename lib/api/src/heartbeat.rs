//! The sign of life of an agent that is no pod. An agent in a pod sends none, since the pod's readiness says as much.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::ObjectMeta;
use serde_json::json;

use crate::{Handle, Write};

/// The names and times of an agent's Lease.
pub struct Heartbeat;

impl Heartbeat {
    /// The Leases are where the agents' Events are, so that neither side has to be told where to look.
    pub const NAMESPACE: &str = "default";
    /// How often an agent renews its Lease.
    pub const INTERVAL: Duration = Duration::from_secs(15);
    /// A Lease that is not renewed for this long has lapsed.
    pub const DURATION: Duration = Duration::from_mins(1);
    const PREFIX: &str = "arpscope-agent-";

    /// The node that a Lease of this name speaks for.
    pub fn node_of(lease: &str) -> Option<&str> {
        lease.strip_prefix(Self::PREFIX)
    }

    /// The write that creates or renews the Lease of a CustomNodeConfig's agent. The Lease goes when that object does.
    pub fn renewal(config: &Handle, now: Timestamp) -> Write {
        let metadata = ObjectMeta {
            name: Some(format!("{}{}", Self::PREFIX, config.name)),
            namespace: Some(Self::NAMESPACE.to_owned()),
            owner_references: Some(vec![config.as_owner(false)]),
            ..ObjectMeta::default()
        };
        let spec = LeaseSpec {
            holder_identity: Some(config.name.clone()),
            lease_duration_seconds: Some(Self::DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(now)),
            ..LeaseSpec::default()
        };
        let lease = Lease { metadata, spec: Some(spec) };
        Write::apply_to_any(Handle::of(&lease), json!(lease))
    }
}

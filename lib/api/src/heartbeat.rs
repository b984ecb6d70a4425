//! The sign of life of an agent or a poller that is no pod. A pod sends none, since its readiness says as much.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::ObjectMeta;
use serde_json::json;

use crate::{Handle, Write};

/// The process that a Lease speaks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Beating {
    /// The agent of this node.
    Agent(String),
    /// The poller of this Site.
    Poller(String),
}

/// The names and times of these Leases.
pub struct Heartbeat;

impl Heartbeat {
    /// The Leases are where the agents' Events are, so that neither side has to be told where to look.
    pub const NAMESPACE: &str = "default";
    /// How often an agent renews its Lease.
    pub const INTERVAL: Duration = Duration::from_secs(15);
    /// A Lease that is not renewed for this long has lapsed.
    pub const DURATION: Duration = Duration::from_mins(1);
    const OF_AGENT: &str = "arpscope-agent-";
    const OF_POLLER: &str = "arpscope-poller-";

    /// The process that a Lease of this name speaks for.
    pub fn of(lease: &str) -> Option<Beating> {
        let agent = lease.strip_prefix(Self::OF_AGENT).map(|node| Beating::Agent(node.to_owned()));
        agent.or_else(|| Some(Beating::Poller(lease.strip_prefix(Self::OF_POLLER)?.to_owned())))
    }

    /// The write that creates or renews the Lease of a CustomNodeConfig's agent. The Lease goes when that object does.
    pub fn renewal(config: &Handle, now: Timestamp) -> Write {
        Self::write(Self::OF_AGENT, &config.name, Some(config), now)
    }

    /// The write that creates or renews the Lease of a Site's poller.
    pub fn pollers_renewal(site: &str, now: Timestamp) -> Write {
        Self::write(Self::OF_POLLER, site, None, now)
    }

    fn write(prefix: &str, holder: &str, owner: Option<&Handle>, now: Timestamp) -> Write {
        let metadata = ObjectMeta {
            name: Some(format!("{prefix}{holder}")),
            namespace: Some(Self::NAMESPACE.to_owned()),
            owner_references: owner.map(|owner| vec![owner.as_owner(false)]),
            ..ObjectMeta::default()
        };
        let spec = LeaseSpec {
            holder_identity: Some(holder.to_owned()),
            lease_duration_seconds: Some(Self::DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(now)),
            ..LeaseSpec::default()
        };
        let lease = Lease { metadata, spec: Some(spec) };
        Write::apply_to_any(Handle::of(&lease), json!(lease))
    }
}

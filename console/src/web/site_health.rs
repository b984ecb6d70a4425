//! The health of each Site, from its status.

use std::cmp::Reverse;

use arpscope_api::{ClusterName, Site, condition};
use arpscope_fleet::{Blindness, LanId};
use arpscope_model::Fault;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    index::{Cluster, State},
    scope::Scope,
};

/// How a Site stands. The counts are those of its status.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Site")]
#[serde(rename_all = "camelCase")]
pub(super) struct SiteHealth {
    /// The Site's name. That of another cluster's Site is SITE@CLUSTER.
    pub(super) name: String,
    /// The EdgeCluster that the Site is in. Null for one of the console's own cluster.
    pub(super) cluster: Option<String>,
    /// A name for people to read.
    pub(super) display_name: Option<String>,
    /// The group that the Site is in.
    pub(super) group: Option<String>,
    /// When the Site's cluster was last heard, if it is silent.
    #[serde(skip)]
    pub(super) silent_since: Option<i64>,
    /// What else is wrong with the reports of the Site's cluster.
    #[serde(skip)]
    pub(super) problem: Option<String>,
    /// The release that the relay of the Site's cluster runs.
    #[serde(skip)]
    pub(super) version: Option<String>,
    /// Whether the counts say what is there, and not what was. That takes every node to be reporting, and to see
    /// the LAN.
    pub(super) current: bool,
    /// Whether a live agent, on a link that is up, hears the Site's LAN.
    pub(super) observed: bool,
    #[serde(skip)]
    pub(super) blindness: Option<Blindness>,
    /// The nodes that should have an agent.
    pub(super) nodes: u32,
    /// The nodes whose reports are current.
    pub(super) reporting: u32,
    /// The nodes that don't see the LAN, whether or not they are reporting.
    #[serde(skip)]
    pub(super) blind_nodes: u32,
    /// Machines that answer, and are in no conflict.
    pub(super) online: u32,
    /// Machines and declared Devices that were asked for, and don't answer.
    pub(super) offline: u32,
    /// Addresses that several machines claim.
    pub(super) conflicts: u32,
    /// Declared Devices that are Offline, and not Optional.
    pub(super) missing: u32,
    /// Declared Devices that are not Optional, and of which no agent can tell whether they answer.
    pub(super) unobserved: u32,
    /// Machines that answer, and that nothing accounts for.
    pub(super) unknown: u32,
    /// Machines that answer, and match a guest rule.
    pub(super) guests: u32,
    /// Machines that are heard only from outside the targets, or ask for DHCP in vain.
    pub(super) strays: u32,
    /// The faults of the LAN itself, the worst first. Left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) faults: Vec<Fault>,
}

impl SiteHealth {
    pub(super) fn of(state: &State, name: &str, site: &Site) -> Self {
        let status = site.status.as_ref();
        let summary = status.and_then(|status| status.summary).unwrap_or_default();
        let lan_id = LanId::Site(name.to_owned());
        let blindness = state.fleet.blindness(&lan_id);
        let observers = state.fleet.observers_at(&lan_id).map(|(_, observer)| observer);
        let mut nodes = 0;
        let mut reporting = 0;
        let mut blind_nodes = 0;
        for observer in observers.filter(|observer| !observer.is_left_out()) {
            let is_node = observer.config().is_some();
            let is_current = observer.staleness().is_none();
            nodes += u32::from(is_node);
            reporting += u32::from(is_node && is_current);
            blind_nodes += u32::from(is_node && observer.blindness().is_some());
        }
        let cluster = state.clusters.of(name).map(|(_, cluster)| cluster);
        let health = Self {
            name: name.to_owned(),
            cluster: ClusterName::of(name).map(String::from),
            display_name: state.display_name(name),
            group: state.group_of(name).map(String::from),
            silent_since: cluster.and_then(Cluster::silent_since),
            problem: cluster.and_then(Cluster::problem),
            version: cluster.map(Cluster::version),
            current: state.is_followed(name) && blindness.is_none() && blind_nodes == 0,
            observed: blindness.is_none(),
            blindness,
            blind_nodes,
            nodes,
            reporting,
            online: summary.online,
            offline: summary.offline,
            conflicts: summary.conflicts,
            missing: summary.missing,
            unobserved: summary.unobserved,
            unknown: summary.unknown,
            guests: summary.guests,
            strays: summary.strays,
            faults: status.map(|status| status.faults.clone()).unwrap_or_default(),
        };
        if state.has_nodes_of(name) {
            return health;
        }
        // The nodes' reports are still being read, so the Site's status stands in for them.
        let nodes = status.and_then(|status| status.nodes).unwrap_or_default();
        let observed = status.is_some_and(|status| condition(&status.conditions, "Observed", true).is_some());
        Self { observed, blindness: None, blind_nodes: 0, nodes: nodes.total, reporting: nodes.reporting, ..health }
    }

    /// The health of every Site in `scope`, in order of name.
    pub(super) fn all(state: &State, scope: &Scope) -> Vec<Self> {
        let sites = state.fleet.sites().filter(|(name, _)| scope.includes(name));
        sites.map(|(name, site)| Self::of(state, name, site)).collect()
    }

    /// A sort key, worst first. A Site that nobody can see may have anything wrong with it.
    pub(super) fn by_need(&self) -> impl Ord + use<> {
        Reverse((
            self.silent_since.is_some(),
            !self.faults.is_empty(),
            !self.observed,
            self.missing + self.conflicts,
            self.unobserved,
            !self.current,
            self.unknown + self.strays,
        ))
    }

    pub(super) fn is_well(&self) -> bool {
        self.current
            && self.problem.is_none()
            && self.faults.is_empty()
            && self.missing + self.unobserved + self.conflicts + self.unknown + self.strays == 0
    }
}

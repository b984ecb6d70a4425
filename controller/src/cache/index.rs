//! The cache's contents, and the queries that reconcilers make.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use arpscope_api::{Beating, CustomNodeConfig, Labels, LivenessState, ObjectKey, Rollout};
use arpscope_fleet::{Fleet, Grouped, Lan, LanId, Reported};
use arpscope_notation::Mac;
use jiff::Timestamp;

use super::{
    child::Child,
    default_rollout,
    dependents::Dependents,
    heartbeats::Heartbeats,
    membership::{Membership, Placement},
    node::NodeInfo,
    pods::{OwnPod, Purpose, SetInfo, SetPod},
    retained::Retained,
    unreadable::{Damage, Unreadable},
};
use crate::{
    config::Config,
    key::Key,
    kind::{ChildKey, Kind},
    watchers::Division,
};

pub(crate) struct Cache {
    pub(crate) config: Config,
    /// CustomNodeConfigs, Sites, Devices, Arpscans and Switches.
    pub(crate) fleet: Fleet,
    pub(super) nodes: HashMap<String, NodeInfo>,
    pub(super) membership: Membership,
    /// The `nodeSelector` of each Arpscan that has one.
    pub(super) scanner_selectors: HashMap<ObjectKey, Labels>,
    /// An index of the Devices by Site and MAC.
    pub(crate) declared: Grouped<(String, Mac), ()>,
    /// StatefulSets, grouped by Site.
    pub(crate) sets: Grouped<String, SetInfo>,
    /// StatefulSet pods, grouped by the StatefulSet that controls them.
    pub(super) set_pods: Grouped<ObjectKey, SetPod>,
    pub(crate) own_pods: Grouped<Purpose, OwnPod>,
    /// How many of `own_pods` are agents.
    pub(super) agent_pods: usize,
    pub(super) heartbeats: Heartbeats,
    pub(super) children: HashMap<ChildKey, Child>,
    pub(crate) dependents: Dependents,
    /// Whether the fleet is so large that the agents are given their access by Site.
    pub(crate) grants_by_site: bool,
    /// The retained settings of nodes, by the key of their ConfigMap.
    pub(super) retained: HashMap<ObjectKey, Retained>,
    /// The rollout of `--default-scan` to the nodes that have no Site.
    pub(crate) default_rollout: Option<Rollout>,
    /// The Site of each deleted Node, until it has been stored in `retained`.
    pub(super) former_sites: HashMap<String, String>,
    /// For each node, the Sites whose `status.rateShares` may still list it although it has left.
    pub(super) former_shares: HashMap<String, BTreeSet<String>>,
    pub(crate) unreadable: Unreadable,
    /// The keys that need reconciling because of changes since the last [`Self::take_dirty`].
    pub(super) dirty: BTreeSet<Key>,
    /// The dirty keys whose settings may have changed.
    pub(super) urgent: BTreeSet<Key>,
    /// How each Site's nodes divide their addresses. A division is computed on first use, and dropped when anything at
    /// its Site changes.
    pub(super) divisions: RefCell<HashMap<String, Arc<Division>>>,
}

impl Cache {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            fleet: Fleet::default(),
            nodes: HashMap::new(),
            membership: Membership::default(),
            scanner_selectors: HashMap::new(),
            declared: Grouped::default(),
            sets: Grouped::default(),
            set_pods: Grouped::default(),
            own_pods: Grouped::default(),
            agent_pods: 0,
            heartbeats: Heartbeats::default(),
            children: HashMap::new(),
            dependents: Dependents::default(),
            grants_by_site: false,
            retained: HashMap::new(),
            default_rollout: None,
            former_sites: HashMap::new(),
            former_shares: HashMap::new(),
            unreadable: Unreadable::default(),
            dirty: BTreeSet::from([Key::Defaults]),
            urgent: BTreeSet::new(),
            divisions: RefCell::default(),
        }
    }

    pub(crate) fn node(&self, name: &str) -> Option<&NodeInfo> {
        self.nodes.get(name)
    }

    /// The nodes that have all of these labels.
    pub(crate) fn nodes_labelled<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a NodeInfo> {
        self.nodes.values().filter(|node| node.has_labels(labels))
    }

    /// Whether the node has no agent because the chart's `agent.nodeSelector` does not select it.
    pub(crate) fn is_left_out(&self, name: &str) -> bool {
        self.node(name).is_some_and(|node| !node.has_labels(&self.config.agent_node_selector))
            && self.liveness(name) != LivenessState::Reporting
    }

    /// A node's CustomNodeConfig. Only `liveness` is kept of its status.
    pub(crate) fn node_config(&self, name: &str) -> Option<&CustomNodeConfig> {
        self.fleet.node(name)?.config()
    }

    pub(crate) fn reported(&self, node: &str) -> Option<&Reported> {
        self.fleet.node(node)?.reported()
    }

    pub(crate) fn child(&self, kind: Kind, key: &ObjectKey) -> Option<&Child> {
        self.children.get(&(kind, key.clone()))
    }

    pub(crate) fn retained(&self, node: &str) -> Option<&Retained> {
        self.retained.get(&Retained::key(&self.config.namespace, node))
    }

    /// The Site that a node was in when its Node was deleted, if that is not yet stored in a ConfigMap.
    pub(crate) fn unrecorded_former_site(&self, node: &str) -> Option<&str> {
        self.former_sites.get(node).map(String::as_str)
    }

    /// Whether an object must be left unchanged, because an input to its reconcile can't be decoded.
    pub(crate) fn is_frozen(&self, key: &Key) -> bool {
        let freezes = |kind: &str, name: &str| self.unreadable.freezes(kind, &ObjectKey::new("", name));
        match key {
            Key::Node(name) => {
                freezes("Node", name)
                    || freezes("CustomNodeConfig", name)
                    || self.unreadable.freezes("ConfigMap", &Retained::key(&self.config.namespace, name))
            }
            Key::Defaults => self.unreadable.freezes("ConfigMap", &default_rollout::key(&self.config)),
            Key::Site(name) => freezes("Site", name),
            Key::Device(object) | Key::Arpscan(object) => self.unreadable.freezes(key.kind(), object),
        }
    }

    /// The damage to a Site, if it is bad enough to freeze the Site.
    pub(crate) fn frozen_site(&self, name: &str) -> Option<&Damage> {
        self.unreadable.get("Site", &ObjectKey::new("", name)).filter(|damage| damage.freezes_object())
    }

    pub(crate) fn placement(&self, node: &str) -> Option<&Placement> {
        self.membership.placement(node)
    }

    pub(crate) fn site_of(&self, node: &str) -> Option<&str> {
        self.placement(node)?.site.as_deref()
    }

    /// The nodes that a Site selects or that belong to it, in order of name.
    pub(crate) fn related_nodes<'a>(&'a self, site: &str) -> impl Iterator<Item = (&'a str, &'a Placement)> + use<'a> {
        self.membership.related_nodes(site)
    }

    /// The nodes that belong to a Site, in order of name.
    pub(crate) fn members<'a>(&'a self, site: &'a str) -> impl Iterator<Item = &'a str> {
        self.related_nodes(site)
            .filter(move |(_, placement)| placement.site.as_deref() == Some(site))
            .map(|(node, _)| node)
    }

    /// The nodes that share a rollout, in order of name: those of a Site or, with None, those that no Site selects.
    pub(crate) fn cohort<'a>(&'a self, site: Option<&'a str>) -> Vec<&'a str> {
        if let Some(site) = site {
            return self.members(site).collect();
        }
        let is_unselected = |node: &&str| self.placement(node).is_some_and(|placement| placement.winners.is_empty());
        let mut nodes: Vec<&str> = self.nodes.keys().map(String::as_str).filter(is_unselected).collect();
        nodes.sort_unstable();
        nodes
    }

    /// The live pods of a StatefulSet. Pods left behind by an earlier StatefulSet of the same name are not included.
    pub(crate) fn pods_of<'a>(&'a self, set: &'a SetInfo) -> impl Iterator<Item = (&'a ObjectKey, &'a SetPod)> {
        self.set_pods.group(&set.handle.key()).filter(|(_, pod)| set.handle.uid.as_ref() == Some(&pod.set_uid))
    }

    /// Whether a node's report is current. The Node and the agent's pod show that, or the Lease of an agent that
    /// is no pod.
    pub(crate) fn liveness(&self, node: &str) -> LivenessState {
        if self.nodes.get(node).is_none_or(|node| node.unreachable_since.is_some()) {
            return LivenessState::Unreachable;
        }
        let Some(reported) = self.reported(node) else { return LivenessState::AgentDown };
        let has_ready_pod = self.own_pods.group(&Purpose::Agent(node.to_owned())).any(|(_, pod)| pod.ready);
        let is_alive_without_pod = if reported.has_lease {
            self.heartbeats.is_current(&Beating::Agent(node.to_owned()))
        } else {
            // The report promises no sign of life, so it is believed unless the cluster's agents are pods.
            !reported.in_pod && self.agent_pods == 0
        };
        if has_ready_pod || is_alive_without_pod { LivenessState::Reporting } else { LivenessState::AgentDown }
    }

    /// Whether a Site's poller is running, by its pod or, if it is no pod, by its Lease.
    pub(crate) fn has_poller(&self, site: &str) -> bool {
        self.own_pods.group(&Purpose::Poller(site.to_owned())).any(|(_, pod)| pod.ready)
            || self.heartbeats.is_current(&Beating::Poller(site.to_owned()))
    }

    /// How a Site's nodes divide their work. `divide` is called only if that may have changed.
    pub(crate) fn division(&self, site: &str, divide: impl FnOnce() -> Division) -> Arc<Division> {
        self.divisions.borrow_mut().entry(site.to_owned()).or_insert_with(|| Arc::new(divide())).clone()
    }

    /// A Site's merged inventory.
    pub(crate) fn lan(&self, site: &str, now: Timestamp) -> Arc<Lan> {
        self.fleet.lan(&LanId::Site(site.to_owned()), now)
    }
}

//! Everything that the controller knows, as a plain index that tests drive with no cluster.
//!
//! A change marks the keys that it concerns. Only a Node's labels and the selectors of Sites and Arpscans are ever
//! compared with the whole fleet: any other change costs as much as its own Site is large.

mod claims;
mod digests;
mod grouped;
mod membership;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use arpscope_api::{Arpscan, CustomNodeConfig, Device, Labels, LivenessState, ObjectKey, SITE_LABEL, Site, lan::Lan};
use arpscope_notation::Mac;
use jiff::Timestamp;
use kube::ResourceExt;

pub(crate) use self::{
    claims::ChildKey,
    digests::{ArpscanInfo, Child, ConfigInfo, NodeInfo, OwnPod, Purpose, Reported, SetInfo, SetPod},
    membership::Placement,
};
use self::{
    claims::Claims,
    grouped::Grouped,
    membership::{Claim, Membership},
};
use crate::{children::Kind, config::Config};

/// Something to reconcile. A StatefulSet is reconciled as part of its Site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Node(String),
    Site(String),
    Device(ObjectKey),
    Arpscan(ObjectKey),
}

impl Key {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Node(_) => "Node",
            Self::Site(_) => "Site",
            Self::Device(_) => "Device",
            Self::Arpscan(_) => "Arpscan",
        }
    }
}

pub(crate) struct World {
    pub(crate) config: Config,
    nodes: HashMap<String, NodeInfo>,
    configs: HashMap<String, ConfigInfo>,
    sites: HashMap<String, Site>,
    membership: Membership,
    /// These three are grouped by Site.
    pub(crate) devices: Grouped<String, Device>,
    pub(crate) arpscans: Grouped<String, ArpscanInfo>,
    pub(crate) sets: Grouped<String, SetInfo>,
    /// Devices again, by Site and MAC.
    pub(crate) declared: Grouped<(String, Mac), ()>,
    /// By the StatefulSet that each names as its controller.
    set_pods: Grouped<ObjectKey, SetPod>,
    pub(crate) own_pods: Grouped<Purpose, OwnPod>,
    agent_pods: usize,
    children: HashMap<ChildKey, Child>,
    pub(crate) claims: Claims,
    /// Merged on first use, and dropped when a report or a liveness behind it changes.
    lans: RefCell<HashMap<String, Arc<Lan>>>,
    dirty: BTreeSet<Key>,
}

impl World {
    pub(crate) fn new(config: Config) -> Self {
        let (nodes, configs, sites, membership, children, lans, dirty) = Default::default();
        let (devices, declared, arpscans, sets, set_pods, own_pods) = Default::default();
        Self {
            config,
            nodes,
            configs,
            sites,
            membership,
            devices,
            declared,
            arpscans,
            sets,
            set_pods,
            own_pods,
            agent_pods: 0,
            children,
            claims: Claims::default(),
            lans,
            dirty,
        }
    }

    /// The keys that changes have concerned since the last call.
    pub(crate) fn take_dirty(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.dirty)
    }

    pub(crate) fn node(&self, name: &str) -> Option<&NodeInfo> {
        self.nodes.get(name)
    }

    /// The nodes that have all of these labels.
    pub(crate) fn nodes_labelled<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a NodeInfo> {
        self.nodes.values().filter(|node| node.has_labels(labels))
    }

    /// Whether the node has no agent because the chart gives it none.
    pub(crate) fn is_left_out(&self, node: &str) -> bool {
        self.node(node).is_some_and(|it| !it.has_labels(&self.config.agent_node_selector))
            && self.liveness(node) != LivenessState::Reporting
    }

    pub(crate) fn node_config(&self, name: &str) -> Option<&ConfigInfo> {
        self.configs.get(name)
    }

    pub(crate) fn configs(&self) -> impl Iterator<Item = (&str, &ConfigInfo)> {
        self.configs.iter().map(|(name, config)| (name.as_str(), config))
    }

    pub(crate) fn site(&self, name: &str) -> Option<&Site> {
        self.sites.get(name)
    }

    pub(crate) fn sites(&self) -> impl Iterator<Item = (&str, &Site)> {
        self.sites.iter().map(|(name, site)| (name.as_str(), site))
    }

    pub(crate) fn child(&self, kind: Kind, key: &ObjectKey) -> Option<&Child> {
        self.children.get(&(kind, key.clone()))
    }

    pub(crate) fn placement(&self, node: &str) -> Option<&Placement> {
        self.membership.placement(node)
    }

    /// The nodes that a Site selects or holds, in order.
    pub(crate) fn concerned<'a>(&'a self, site: &str) -> impl Iterator<Item = (&'a str, &'a Placement)> + use<'a> {
        self.membership.concerned(site)
    }

    /// A Site's nodes, in order.
    pub(crate) fn members<'a>(&'a self, site: &'a str) -> impl Iterator<Item = &'a str> {
        self.concerned(site).filter(move |(_, it)| it.site.as_deref() == Some(site)).map(|(node, _)| node)
    }

    /// The live pods of a StatefulSet. One that an earlier set of the same name left behind is not among them.
    pub(crate) fn pods_of<'a>(&'a self, set: &'a SetInfo) -> impl Iterator<Item = (&'a ObjectKey, &'a SetPod)> {
        self.set_pods.group(&set.handle.key()).filter(|(_, pod)| set.handle.uid.as_ref() == Some(&pod.set_uid))
    }

    /// Whether a node's report is current. It takes no heartbeat: the Node and the agent's pod tell.
    pub(crate) fn liveness(&self, node: &str) -> LivenessState {
        if self.nodes.get(node).is_none_or(|node| node.unreachable_since.is_some()) {
            return LivenessState::Unreachable;
        }
        let Some(reported) = self.configs.get(node).and_then(|config| config.reported.as_ref()) else {
            return LivenessState::AgentDown;
        };
        // Where agents run as plain processes there is no pod to ask.
        let podless = !reported.in_pod && self.agent_pods == 0;
        let ready = self.own_pods.group(&Purpose::Agent(node.to_owned())).any(|(_, pod)| pod.ready);
        if podless || ready { LivenessState::Reporting } else { LivenessState::AgentDown }
    }

    /// A Site's merged inventory.
    pub(crate) fn lan(&self, site: &str, now: Timestamp) -> Arc<Lan> {
        let merge = || {
            let nodes = self.members(site).filter_map(|node| {
                Some((
                    self.configs.get(node)?.reported.as_ref()?.observer.clone(),
                    self.liveness(node) == LivenessState::Reporting,
                ))
            });
            let scanners = self.arpscans.group(site).filter_map(|(key, arpscan)| {
                let ready = self.own_pods.group(&Purpose::Scanner(key.clone())).any(|(_, pod)| pod.ready);
                Some((arpscan.reported.as_ref()?.observer.clone(), ready))
            });
            Arc::new(Lan::merge(nodes.chain(scanners).collect(), now))
        };
        let mut lans = self.lans.borrow_mut();
        let cached = lans.get(site).filter(|lan| lan.changes_at().is_none_or(|at| now < at)).cloned();
        cached.unwrap_or_else(|| lans.entry(site.to_owned()).insert_entry(merge()).get().clone())
    }

    /// Marks a Site, and everything that is decided from it or from its inventory.
    fn touch_site(&mut self, site: &str) {
        self.lans.get_mut().remove(site);
        let nodes = self.membership.concerned(site).map(|(node, _)| Key::Node(node.to_owned()));
        let devices = self.devices.group(site).map(|(key, _)| Key::Device(key.clone()));
        let arpscans = self.arpscans.group(site).map(|(key, _)| Key::Arpscan(key.clone()));
        self.dirty.extend(nodes.chain(devices).chain(arpscans).chain([Key::Site(site.to_owned())]));
    }

    fn touch_node(&mut self, node: &str) {
        self.dirty.insert(Key::Node(node.to_owned()));
        self.placement(node).and_then(|it| it.site.clone()).into_iter().for_each(|site| self.touch_site(&site));
    }

    fn place(&mut self, node: &str) {
        let current_site = self.configs.get(node).and_then(|config| config.object.spec.site.as_ref());
        for site in self.membership.place(node, self.nodes.get(node).map(|it| &it.labels), current_site) {
            self.dirty.insert(Key::Node(node.to_owned()));
            self.touch_site(&site);
        }
    }

    pub(crate) fn set_node(&mut self, name: &str, node: Option<NodeInfo>) {
        // Most updates are the kubelet's heartbeats.
        let old = self.nodes.get(name);
        if old != node.as_ref() {
            // A scanner's tolerations come from the nodes that it may run on.
            let selecting = self.arpscans.iter().filter(|(_, arpscan)| {
                let selector = &arpscan.object.spec.node_selector;
                !selector.is_empty() && old.into_iter().chain(&node).any(|it| it.has_labels(selector))
            });
            self.dirty.extend(selecting.map(|(key, _)| Key::Arpscan(key.clone())));
            store(&mut self.nodes, name.to_owned(), node);
            self.place(name);
            self.touch_node(name);
        }
    }

    pub(crate) fn set_config(&mut self, name: &str, config: Option<CustomNodeConfig>) {
        store(&mut self.configs, name.to_owned(), config.map(ConfigInfo::new));
        if self.placement(name).is_some_and(Placement::is_tie) {
            self.place(name);
        }
        self.touch_node(name);
    }

    pub(crate) fn set_site(&mut self, name: &str, site: Option<Site>) {
        let claim = site.as_ref().map(|site| Claim::new(&site.spec));
        store(&mut self.sites, name.to_owned(), site);
        for node in self.membership.set_claim(name, claim, self.nodes.iter().map(|(name, node)| (name, &node.labels))) {
            self.place(&node);
        }
        self.touch_site(name);
    }

    pub(crate) fn set_device(&mut self, key: ObjectKey, device: Option<Device>) {
        let site = device.as_ref().and_then(|device| device.labels().get(SITE_LABEL).cloned());
        let identity = device.as_ref().map(|device| (site.clone().zip(device.spec.mac.parse().ok()), ()));
        for identity in self.declared.set(key.clone(), identity) {
            // A few are enough for each to name a twin, and more would make a thousand copies cost a million.
            self.dirty.extend(self.declared.group(&identity).take(16).map(|(twin, ())| Key::Device(twin.clone())));
        }
        self.dirty.insert(Key::Device(key.clone()));
        let sites = self.devices.set(key, device.map(|device| (site, device)));
        self.dirty.extend(sites.into_iter().map(Key::Site));
    }

    pub(crate) fn set_arpscan(&mut self, key: ObjectKey, arpscan: Option<Arpscan>) {
        self.dirty.insert(Key::Arpscan(key.clone()));
        let item = arpscan.map(|it| (it.labels().get(SITE_LABEL).cloned(), ArpscanInfo::new(&key, it)));
        self.arpscans.set(key, item).iter().for_each(|site| self.touch_site(site));
    }

    pub(crate) fn set_stateful_set(&mut self, key: ObjectKey, set: Option<SetInfo>) {
        let sites = self.sets.set(key, set.map(|set| (Some(set.site.clone()), set)));
        self.dirty.extend(sites.into_iter().map(Key::Site));
    }

    pub(crate) fn set_stateful_pod(&mut self, key: ObjectKey, pod: Option<SetPod>) {
        let old = self.set_pods.get(&key);
        if old.map(|old| &old.version) == pod.as_ref().map(|new| &new.version) {
            return;
        }
        let set_key = |pod: &SetPod| ObjectKey::new(&key.namespace, &pod.set);
        let owner =
            |pod: &SetPod| self.sets.get(&set_key(pod)).filter(|set| set.handle.uid.as_ref() == Some(&pod.set_uid));
        let sites: Vec<Key> =
            old.into_iter().chain(&pod).filter_map(owner).map(|set| Key::Site(set.site.clone())).collect();
        self.dirty.extend(sites);
        let item = pod.map(|pod| (Some(set_key(&pod)), pod));
        self.set_pods.set(key, item);
    }

    pub(crate) fn set_own_pod(&mut self, key: ObjectKey, pod: Option<OwnPod>) {
        // Anyone who can make a pod in a scanner's namespace can give it any labels.
        let pod =
            pod.filter(|pod| key.namespace == self.config.namespace || matches!(pod.purpose, Purpose::Scanner(_)));
        let old = self.own_pods.get(&key);
        if old == pod.as_ref() {
            return;
        }
        let is_agent =
            |pod: Option<&OwnPod>| usize::from(pod.is_some_and(|pod| matches!(pod.purpose, Purpose::Agent(_))));
        let had_agent_pods = self.agent_pods > 0;
        self.agent_pods = self.agent_pods + is_agent(pod.as_ref()) - is_agent(old);
        if had_agent_pods != (self.agent_pods > 0) {
            self.nodes.keys().cloned().collect::<Vec<_>>().iter().for_each(|node| self.touch_node(node));
        }
        for purpose in self.own_pods.set(key, pod.map(|pod| (Some(pod.purpose.clone()), pod))) {
            match purpose {
                Purpose::Agent(node) => self.touch_node(&node),
                Purpose::Client(site) | Purpose::Baseline(site) => _ = self.dirty.insert(Key::Site(site)),
                Purpose::Scanner(key) => {
                    let site = self.arpscans.get(&key).and_then(|it| it.object.labels().get(SITE_LABEL).cloned());
                    site.into_iter().for_each(|site| self.touch_site(&site));
                    self.dirty.insert(Key::Arpscan(key));
                }
            }
        }
    }

    pub(crate) fn set_child(&mut self, kind: Kind, key: ObjectKey, child: Option<Child>) {
        let key = (kind, key);
        self.dirty.extend(self.claims.touch(&key));
        store(&mut self.children, key, child);
    }
}

fn store<K: Eq + std::hash::Hash, T>(map: &mut HashMap<K, T>, key: K, value: Option<T>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

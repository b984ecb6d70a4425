//! Storing watch events in the cache, and marking the keys that they affect as dirty.
//!
//! Every setter takes an object, or None if the object was deleted.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Instant,
};

use arpscope_api::{
    Arpscan, Beating, CustomNodeConfig, Device, Labels, ObjectKey, Rollout, RolloutPhase, SITE_LABEL, Site, Switch,
};
use arpscope_fleet::LanId;
use jiff::Timestamp;
use kube::ResourceExt;
use serde::de::DeserializeOwned;

use super::{
    child::Child,
    default_rollout,
    index::Cache,
    membership::{Placement, Selection},
    node::NodeInfo,
    pods::{OwnPod, Purpose, SetInfo, SetPod},
    retained::Retained,
    unreadable::Damage,
};
use crate::{
    key::{Key, Urgency},
    kind::Kind,
};

/// The most nodes that each get a grant of their own. More would add over a millisecond to each of the API server's
/// requests.
const MOST_NODE_GRANTS: usize = 4000;

impl Cache {
    /// Takes the keys that have become dirty since the last call.
    pub(crate) fn take_dirty(&mut self) -> BTreeMap<Key, Urgency> {
        let routine = std::mem::take(&mut self.dirty).into_iter().map(|key| (key.urgency(), key));
        let urgent = std::mem::take(&mut self.urgent).into_iter().map(|key| (Urgency::Settings, key));
        routine.chain(urgent).map(|(urgency, key)| (key, urgency)).collect()
    }

    /// The keys of a Site, and of the nodes and scanners that take settings from it.
    fn site_and_followers(&self, site: &str) -> Vec<Key> {
        let nodes = self.membership.related_nodes(site).map(|(node, _)| Key::Node(node.to_owned()));
        let scanners =
            self.fleet.observers_at(&LanId::Site(site.to_owned())).filter(|(_, observer)| observer.arpscan().is_some());
        nodes.chain(scanners.map(|(key, _)| Key::Arpscan(key.clone()))).chain([Key::Site(site.to_owned())]).collect()
    }

    /// Marks a Site as dirty, along with everything that depends on the Site or on its inventory.
    fn mark_site_dirty(&mut self, site: &str) {
        self.divisions.get_mut().remove(site);
        self.dirty.extend(self.site_and_followers(site));
        self.dirty.extend(self.fleet.devices().group(site).map(|(key, _)| Key::Device(key.clone())));
    }

    fn mark_lans_dirty(&mut self, lan_ids: &[LanId]) {
        for site in lan_ids.iter().filter_map(LanId::site) {
            self.mark_site_dirty(site);
        }
    }

    /// Marks a node as dirty, and updates its Site and liveness in the fleet index.
    fn update_node(&mut self, node: &str) {
        self.dirty.insert(Key::Node(node.to_owned()));
        if self.default_rollout.as_ref().is_some_and(|rollout| rollout.phase != RolloutPhase::Complete) {
            self.dirty.insert(Key::Defaults);
        }
        let site = self.site_of(node).map(String::from);
        let liveness = self.liveness(node);
        self.fleet.assume(node, site.as_deref(), liveness);
        if site.is_some() {
            self.former_sites.remove(node);
        }
    }

    /// Like [`Self::update_node`], but also marks the node's Site as dirty.
    fn mark_node_dirty(&mut self, node: &str) {
        self.update_node(node);
        if let Some(site) = self.site_of(node).map(String::from) {
            self.mark_site_dirty(&site);
        }
    }

    /// Works out a node's Site again, and returns the Sites that are affected.
    fn place(&mut self, node: &str) -> BTreeSet<String> {
        let current_site = self.fleet.node(node).and_then(|observer| observer.config()?.spec.site.as_ref());
        let sites = self.membership.place(node, self.nodes.get(node).map(|node| &node.labels), current_site);
        if !sites.is_empty() {
            self.urgent.insert(Key::Node(node.to_owned()));
        }
        sites
    }

    fn place_and_mark_dirty(&mut self, node: &str) {
        for site in self.place(node) {
            self.mark_site_dirty(&site);
        }
        self.mark_node_dirty(node);
    }

    pub(crate) fn set_node(&mut self, name: &str, node: Option<NodeInfo>) {
        let old = self.nodes.get(name);
        // Most updates are the kubelet's heartbeats, which change nothing that is cached.
        if old == node.as_ref() {
            return;
        }
        // A scanner's tolerations come from the nodes that it may run on.
        let selects_it = |selector: &Labels| old.into_iter().chain(&node).any(|node| node.has_labels(selector));
        let scanners = self.scanner_selectors.iter().filter(|(_, selector)| selects_it(selector));
        self.dirty.extend(scanners.map(|(key, _)| Key::Arpscan(key.clone())));

        let was_deleted = old.is_some_and(|old| node.as_ref().is_none_or(|new| new.as_owner.uid != old.as_owner.uid));
        let protects =
            |site: &&str| self.fleet.site(site).is_some_and(|site| self.config.protection(&site.spec.scan).is_some());
        if was_deleted && let Some(site) = self.site_of(name).filter(protects) {
            self.former_sites.insert(name.to_owned(), site.to_owned());
        }
        store(&mut self.nodes, name.to_owned(), node);
        self.place_and_mark_dirty(name);
        self.choose_grants();
    }

    fn choose_grants(&mut self) {
        // The way back starts lower, so that a fleet of about that size doesn't change over again and again.
        let most = if self.grants_by_site { MOST_NODE_GRANTS - MOST_NODE_GRANTS / 8 } else { MOST_NODE_GRANTS };
        if self.grants_by_site != (self.nodes.len() > most) {
            self.grants_by_site = !self.grants_by_site;
            self.dirty.extend(self.nodes.keys().cloned().map(Key::Node));
            self.dirty.extend(self.fleet.sites().map(|(site, _)| Key::Site(site.to_owned())));
        }
    }

    pub(crate) fn set_config(&mut self, name: &str, config: Option<CustomNodeConfig>) {
        // A Site that the node has left reserves the node's share of lanRate until the node acknowledges leaving.
        let former_sites = self.former_shares.get(name).into_iter().flatten();
        self.dirty.extend(former_sites.cloned().map(Key::Site));
        self.fleet.set_node(name, config);
        if self.placement(name).is_some_and(Placement::is_tie) {
            self.place_and_mark_dirty(name);
        } else {
            self.mark_node_dirty(name);
        }
    }

    pub(crate) fn set_site(&mut self, name: &str, site: Option<Site>) {
        for node in former_members(self.fleet.site(name)) {
            if self.former_shares.get_mut(node).is_some_and(|sites| sites.remove(name) && sites.is_empty()) {
                self.former_shares.remove(node);
            }
        }
        for node in former_members(site.as_ref()) {
            self.former_shares.entry(node.clone()).or_default().insert(name.to_owned());
        }

        let selection = site.as_ref().map(|site| Selection::new(&site.spec));
        let has_new_settings = self.fleet.site(name).map(settings) != site.as_ref().map(settings);
        self.fleet.set_site(name, site);
        let nodes = self.nodes.iter().map(|(name, node)| (name, &node.labels));
        let mut sites = BTreeSet::from([name.to_owned()]);
        for node in self.membership.set_selection(name, selection, nodes) {
            sites.extend(self.place(&node));
            self.update_node(&node);
        }
        for site in sites {
            self.mark_site_dirty(&site);
        }
        if has_new_settings {
            self.urgent.extend(self.site_and_followers(name));
        }
    }

    pub(crate) fn set_device(&mut self, key: ObjectKey, device: Option<Device>) {
        let site = device.as_ref().and_then(|device| device.labels().get(SITE_LABEL).cloned());
        let identity = device.as_ref().map(|device| (site.zip(device.spec.mac.parse().ok()), ()));
        for identity in self.declared.set(key.clone(), identity) {
            // Sixteen Devices are enough for each to name a duplicate. Without a limit, a thousand copies of one MAC
            // would cost a million steps.
            self.dirty.extend(self.declared.group(&identity).take(16).map(|(twin, ())| Key::Device(twin.clone())));
        }
        self.dirty.insert(Key::Device(key.clone()));
        let concerns_site =
            self.fleet.devices().get(&key).map(|known| counted_fields(known)) != device.as_ref().map(counted_fields);
        let lan_ids = self.fleet.set_device(key, device);
        for site in lan_ids.iter().filter_map(LanId::site).filter(|_| concerns_site) {
            let nodes: Vec<Key> = self.members(site).map(|node| Key::Node(node.to_owned())).collect();
            self.dirty.extend(nodes);
            self.dirty.insert(Key::Site(site.to_owned()));
        }
    }

    pub(crate) fn set_arpscan(&mut self, key: ObjectKey, arpscan: Option<Arpscan>) {
        let has_had_a_scanner =
            |arpscan: &Arpscan| arpscan.status.as_ref().is_some_and(|status| status.assigned.is_some());
        let is_honoured = self.config.scanner_namespaces.contains(&key.namespace);
        let arpscan = arpscan.filter(|arpscan| is_honoured || has_had_a_scanner(arpscan));
        self.dirty.insert(Key::Arpscan(key.clone()));
        let selector = arpscan.as_ref().map(|arpscan| arpscan.spec.node_selector.clone());
        store(&mut self.scanner_selectors, key.clone(), selector.filter(|labels| !labels.is_empty()));
        let lan_ids = self.fleet.set_arpscan(key, arpscan);
        self.mark_lans_dirty(&lan_ids);
    }

    pub(crate) fn set_switch(&mut self, key: ObjectKey, switch: Option<Switch>) {
        let lan_ids = self.fleet.set_switch(key, switch);
        self.mark_lans_dirty(&lan_ids);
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
        self.dirty.extend(old.into_iter().chain(&pod).filter_map(owner).map(|set| Key::Site(set.site.clone())));
        let item = pod.map(|pod| (Some(set_key(&pod)), pod));
        self.set_pods.set(key, item);
    }

    pub(crate) fn set_own_pod(&mut self, key: ObjectKey, pod: Option<OwnPod>) {
        // Anyone who can create a pod in a scanner's namespace can give it any labels, so only scanner pods count
        // there.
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
        for purpose in self.own_pods.set(key, pod.map(|pod| (Some(pod.purpose.clone()), pod))) {
            match purpose {
                Purpose::Agent(node) => self.mark_node_dirty(&node),
                Purpose::Client(site) | Purpose::Poller(site) | Purpose::Baseline(site) => {
                    self.dirty.insert(Key::Site(site));
                }
                Purpose::Scanner(key) => {
                    self.dirty.insert(Key::Arpscan(key));
                }
            }
        }
        if had_agent_pods != (self.agent_pods > 0) {
            for node in self.nodes.keys().cloned().collect::<Vec<_>>() {
                self.mark_node_dirty(&node);
            }
        }
    }

    /// Stores the time in the Lease of an agent or a poller.
    pub(crate) fn set_heartbeat(&mut self, holder: Beating, renewed: Option<Timestamp>, now: Instant) {
        let was_current = self.heartbeats.is_current(&holder);
        self.heartbeats.set(&holder, renewed, Timestamp::now(), now);
        if self.heartbeats.is_current(&holder) != was_current {
            self.on_heartbeat_changed(holder);
        }
    }

    pub(crate) fn lapse_heartbeats(&mut self, now: Instant) {
        for holder in self.heartbeats.lapse(now) {
            self.on_heartbeat_changed(holder);
        }
    }

    fn on_heartbeat_changed(&mut self, holder: Beating) {
        match holder {
            Beating::Agent(node) => self.mark_node_dirty(&node),
            Beating::Poller(site) => drop(self.dirty.insert(Key::Site(site))),
        }
    }

    pub(crate) fn set_child(&mut self, kind: Kind, key: ObjectKey, child: Option<Child>) {
        let data = |name: &str| child.as_ref().and_then(|child| child.object["data"][name].as_str());
        match kind {
            Kind::ConfigMap if key == default_rollout::key(&self.config) => {
                self.set_default_rollout(&key, data(default_rollout::DATA_KEY));
            }
            Kind::ConfigMap => self.set_retained(&key, data(Retained::DATA_KEY)),
            _ => {}
        }
        let key = (kind, key);
        self.dirty.extend(self.dependents.note_change(&key));
        store(&mut self.children, key, child);
    }

    /// Decodes the JSON in one of the controller's own ConfigMaps, and records whether that failed.
    fn decode_config_map<T: DeserializeOwned>(&mut self, key: &ObjectKey, json: Option<&str>) -> Option<T> {
        let decoded = json.map(serde_json::from_str::<T>).transpose();
        let damage = decoded.as_ref().err().map(|error| Damage {
            cause: error.to_string(),
            in_spec: true,
            in_status: Vec::new(),
        });
        self.set_damage("ConfigMap", key, damage);
        decoded.ok().flatten()
    }

    fn set_default_rollout(&mut self, key: &ObjectKey, json: Option<&str>) {
        self.default_rollout = self.decode_config_map::<Rollout>(key, json);
        let nodes: Vec<Key> = self.cohort(None).into_iter().map(|node| Key::Node(node.to_owned())).collect();
        self.urgent.extend(nodes);
        self.urgent.insert(Key::Defaults);
    }

    fn set_retained(&mut self, key: &ObjectKey, json: Option<&str>) {
        let retained = self.decode_config_map::<Retained>(key, json);
        if let Some(node) = retained.as_ref().or(self.retained.get(key)).map(|retained| retained.node.clone()) {
            if retained.as_ref().is_none_or(|retained| retained.former_site.is_some()) {
                self.former_sites.remove(&node);
            }
            self.dirty.insert(Key::Node(node));
        }
        store(&mut self.retained, key.clone(), retained);
    }

    /// Records that the agent's part of a status can't be decoded, unless the object already has other damage.
    pub(crate) fn set_unreadable_report(&mut self, key: &ObjectKey) {
        if self.unreadable.get("CustomNodeConfig", key).is_none() {
            let cause = "the agent's report has a value that this release doesn't know".to_owned();
            self.set_damage("CustomNodeConfig", key, Some(Damage { cause, in_spec: false, in_status: Vec::new() }));
        }
    }

    /// Records the parts of an object that can't be decoded. None means that the whole object decodes.
    pub(crate) fn set_damage(&mut self, kind: &str, key: &ObjectKey, damage: Option<Damage>) {
        if !self.unreadable.set(kind, key, damage) {
            return;
        }
        match kind {
            "Node" | "CustomNodeConfig" => self.mark_node_dirty(&key.name),
            // Mark every node. This case is rare, and the unreadable part may be the one that says which nodes are
            // affected.
            "Site" | "ConfigMap" => self.dirty.extend(self.nodes.keys().cloned().map(Key::Node)),
            _ => {}
        }
        if kind == "Site" {
            self.mark_site_dirty(&key.name);
        }
    }
}

/// The parts of a Site that its nodes' settings depend on.
fn settings(site: &Site) -> impl PartialEq {
    (&site.spec, site.status.as_ref().map(|status| (&status.rollout, &status.rate_shares)))
}

/// The parts of a Device that its Site's status and its nodes' specs depend on.
fn counted_fields(device: &Device) -> impl PartialEq {
    let spec = &device.spec;
    let state = (device.status.as_ref().map(|status| status.state), device.must_be_observed(), device.is_missing());
    (device.labels().get(SITE_LABEL), &spec.mac, &spec.other_macs, &spec.expected_ip, spec.presence, state)
}

/// The nodes that a Site grants nothing to, but still reserves a share for.
fn former_members(site: Option<&Site>) -> impl Iterator<Item = &String> {
    let shares = site.and_then(|site| site.status.as_ref()).into_iter().flat_map(|status| &status.rate_shares);
    shares.filter(|(_, share)| share.granted == 0 && share.held.is_some()).map(|(node, _)| node)
}

fn store<K: Eq + std::hash::Hash, T>(map: &mut HashMap<K, T>, key: K, value: Option<T>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

//! The fleet index: every report, Site and Device, and each LAN merged from them.
//!
//! Watches feed the index, which does no I/O. The controller, the plugin and the console all read it, so they can't
//! disagree about which LAN a report belongs to, or whether it is current.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use arpscope_api::{
    Arpscan, ClusterName, CustomNodeConfig, Device, LivenessState, ObjectKey, SITE_LABEL, Site, SiteStatus, Switch,
};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{Currency, Grouped, Inventory, Lan, LanId, LanSnapshot, LanView, Observer, Staleness, Wiring};

/// The index. A setter takes an object, or None for one that is gone, and returns the LANs that the change concerns.
#[derive(Default)]
pub struct Fleet {
    /// Nodes, whose keys have no namespace, and Arpscans.
    observers: Grouped<LanId, Observer>,
    sites: BTreeMap<String, Arc<Site>>,
    /// The Devices, grouped by the Site that each names.
    devices: Grouped<String, Arc<Device>>,
    /// The Switches, grouped in the same way.
    switches: Grouped<String, Arc<Switch>>,
    /// The cache of each Site's wiring, which is dropped when the Site or one of its Switches changes.
    wirings: RefCell<HashMap<String, Arc<Wiring>>>,
    /// The cache of merged LANs. A LAN is merged on first use, and dropped when one of its observers changes.
    lans: RefCell<HashMap<LanId, Arc<Lan>>>,
}

impl Fleet {
    /// Stores a node's CustomNodeConfig.
    pub fn set_node(&mut self, name: &str, config: Option<CustomNodeConfig>) -> Vec<LanId> {
        self.set_observer(ObjectKey::new("", name), config.map(Observer::of_node))
    }

    /// Stores an Arpscan.
    pub fn set_arpscan(&mut self, key: ObjectKey, arpscan: Option<Arpscan>) -> Vec<LanId> {
        let observer = arpscan.map(|arpscan| Observer::of_arpscan(&key, arpscan));
        self.set_observer(key, observer)
    }

    /// Stores a Site.
    pub fn set_site(&mut self, name: &str, site: Option<Site>) -> Vec<LanId> {
        self.wirings.get_mut().remove(name);
        match site {
            Some(site) => self.sites.insert(name.to_owned(), Arc::new(site)),
            None => self.sites.remove(name),
        };
        vec![LanId::Site(name.to_owned())]
    }

    /// Stores a Device.
    pub fn set_device(&mut self, key: ObjectKey, device: Option<Device>) -> Vec<LanId> {
        let item = device.map(|device| (device.labels().get(SITE_LABEL).cloned(), Arc::new(device)));
        self.devices.set(key, item).into_iter().map(LanId::Site).collect()
    }

    /// Stores a Switch.
    pub fn set_switch(&mut self, key: ObjectKey, switch: Option<Switch>) -> Vec<LanId> {
        let item = switch.map(|switch| (switch.labels().get(SITE_LABEL).cloned(), Arc::new(switch)));
        let sites = self.switches.set(key, item);
        self.wirings.get_mut().retain(|site, _| !sites.contains(site));
        sites.into_iter().map(LanId::Site).collect()
    }

    /// Treats a node as being at this Site and in this state, until its CustomNodeConfig is next stored. The controller
    /// uses this: it decides both, and so knows them before they are written.
    pub fn assume(&mut self, node: &str, site: Option<&str>, liveness: LivenessState) -> Vec<LanId> {
        let key = ObjectKey::new("", node);
        let lan_id = LanId::of(site, node);
        let staleness = Staleness::of_node(Some(liveness));
        if self.observers.get(&key).is_none_or(|old| old.lan_id == lan_id && old.staleness == staleness) {
            return Vec::new();
        }
        let Some(old) = self.observers.take(&key) else { return Vec::new() };
        self.lans.get_mut().remove(&old.lan_id);
        let left = old.lan_id.clone();
        let mut lan_ids = self.set_observer(key, Some(Observer { lan_id, staleness, ..old }));
        lan_ids.insert(0, left);
        lan_ids.dedup();
        lan_ids
    }

    /// Treats a report as stale, from the given time if one is known, until its object is next stored or `verdict` is
    /// None. A reader uses this when it finds the controller gone. Returns the LANs for which that changes anything.
    pub fn overrule(&mut self, key: &ObjectKey, verdict: Option<(Staleness, Option<Timestamp>)>) -> Vec<LanId> {
        if self.observers.get(key).is_none_or(|observer| observer.overruled == verdict) {
            return Vec::new();
        }
        let observer = self.observers.take(key).map(|old| Observer { overruled: verdict, ..old });
        self.set_observer(key.clone(), observer)
    }

    /// Calls [`Self::overrule`] for each of a LAN's observers. Says whether that changed any.
    pub fn overrule_at(
        &mut self,
        lan_id: &LanId,
        verdict: impl Fn(&ObjectKey, &Observer) -> Option<(Staleness, Option<Timestamp>)>,
    ) -> bool {
        let observers = self.observers_at(lan_id);
        let verdicts: Vec<_> = observers.map(|(key, observer)| (key.clone(), verdict(key, observer))).collect();
        let mut has_changed = false;
        for (key, verdict) in verdicts {
            has_changed |= !self.overrule(&key, verdict).is_empty();
        }
        has_changed
    }

    fn set_observer(&mut self, key: ObjectKey, observer: Option<Observer>) -> Vec<LanId> {
        let lan_ids = self.observers.set(key, observer.map(|observer| (Some(observer.lan_id.clone()), observer)));
        for lan_id in &lan_ids {
            self.lans.get_mut().remove(lan_id);
        }
        lan_ids
    }

    /// A node's agent.
    pub fn node(&self, name: &str) -> Option<&Observer> {
        self.observers.get(&ObjectKey::new("", name))
    }

    /// An Arpscan's scanner, or with no namespace in the key a node's agent.
    pub fn observer(&self, key: &ObjectKey) -> Option<&Observer> {
        self.observers.get(key)
    }

    /// A node's agent by the node's name, or an Arpscan's scanner by its `namespace/name`.
    pub fn observer_named(&self, name: &str) -> Option<&Observer> {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        self.observer(&ObjectKey::new(namespace, name))
    }

    /// Every agent and scanner, in no order.
    pub fn observers(&self) -> impl Iterator<Item = (&ObjectKey, &Observer)> {
        self.observers.iter()
    }

    /// The agents of one LAN and then its scanners, each in order.
    pub fn observers_at<'a>(&'a self, lan_id: &LanId) -> impl Iterator<Item = (&'a ObjectKey, &'a Observer)> + use<'a> {
        self.observers.group(lan_id)
    }

    /// The LANs that have an agent or a scanner, in no order.
    pub fn lan_ids(&self) -> impl Iterator<Item = &LanId> {
        self.observers.groups()
    }

    /// The Site of this name.
    pub fn site(&self, name: &str) -> Option<&Site> {
        self.sites.get(name).map(Arc::as_ref)
    }

    /// Every Site, in order.
    pub fn sites(&self) -> impl Iterator<Item = (&str, &Site)> {
        self.sites.iter().map(|(name, site)| (name.as_str(), site.as_ref()))
    }

    /// One of a Site's Devices, by its key in its own cluster.
    pub fn device(&self, site: &str, key: &ObjectKey) -> Option<&Device> {
        let name =
            ClusterName::of(site).map_or(key.name.clone(), |cluster| ClusterName::new(cluster).qualify(&key.name));
        let device = self.devices.get(&ObjectKey::new(&key.namespace, &name))?;
        (device.labels().get(SITE_LABEL)? == site).then_some(device)
    }

    /// Every Device, grouped by the Site that it names. At a hub, the key of another cluster's Device names that cluster.
    pub fn devices(&self) -> &Grouped<String, Arc<Device>> {
        &self.devices
    }

    /// Every Switch, grouped by the Site that it names.
    pub fn switches(&self) -> &Grouped<String, Arc<Switch>> {
        &self.switches
    }

    /// A Site's Switches, in the namespace where the controller honours them.
    pub fn wiring(&self, site: &str) -> Arc<Wiring> {
        if self.switches.group(site).next().is_none() {
            return Arc::default();
        }
        let status = self.site(site).and_then(|site| site.status.as_ref());
        let is_honoured =
            |key: &ObjectKey| status.is_none_or(|status| status.switch_namespace.as_ref() == Some(&key.namespace));
        let honoured = self.switches.group(site).filter(|(key, _)| is_honoured(key)).map(|(_, switch)| switch.clone());
        self.wirings.borrow_mut().entry(site.to_owned()).or_insert_with(|| Arc::new(Wiring::new(honoured))).clone()
    }

    /// A LAN's merged inventory, which is kept until a report behind it changes.
    pub fn lan(&self, lan_id: &LanId, now: Timestamp) -> Arc<Lan> {
        let mut lans = self.lans.borrow_mut();
        if let Some(lan) = lans.get(lan_id).filter(|lan| lan.changes_at().is_none_or(|at| now < at)) {
            return lan.clone();
        }
        let lan = Arc::new(Lan::merge(self.inventories_at(lan_id), now));
        // Don't cache a LAN that has no observer, since nothing would ever evict it.
        if self.observers_at(lan_id).next().is_some() {
            lans.insert(lan_id.clone(), lan.clone());
        }
        lan
    }

    fn inventories_at(&self, lan_id: &LanId) -> Vec<(Arc<Inventory>, Currency)> {
        let observers = self.observers_at(lan_id).map(|(_, observer)| observer);
        observers.filter_map(|observer| Some((observer.reported()?.inventory.clone(), observer.currency()))).collect()
    }

    /// All that a view of one LAN needs. This only copies pointers, so a reader can take it under a lock, and merge later.
    pub fn snapshot(&self, lan_id: &LanId) -> LanSnapshot {
        let site = lan_id.site().and_then(|name| self.sites.get(name));
        let devices = lan_id.site().into_iter().flat_map(|name| self.devices.group(name));
        LanSnapshot {
            id: lan_id.clone(),
            site: site.cloned(),
            devices: devices.map(|(_, device)| device.clone()).collect(),
            inventories: self.inventories_at(lan_id),
            wiring: lan_id.site().map(|site| self.wiring(site)).unwrap_or_default(),
        }
    }

    /// A view of a Site from its kept merge, under a status that may not be stored yet. The controller uses this.
    pub fn site_view(&self, site: &str, status: Option<&SiteStatus>, now: Timestamp) -> LanView {
        let lan_id = LanId::Site(site.to_owned());
        LanView::new(self.snapshot(&lan_id), self.lan(&lan_id, now), status)
    }
}

#[cfg(test)]
mod tests {
    use arpscope_api::Phase;
    use arpscope_model::{State, timestamp};
    use serde_json::{Value, json};

    use super::*;

    fn object<K: serde::de::DeserializeOwned>(spec: Value, mut status: Value) -> Option<K> {
        let device = json!({"mac": "00:40:8c:00:00:50", "state": "Online", "since": timestamp(0)});
        status["summary"] = json!({});
        status["interfaces"] = json!({"eth0": {"devices": {"198.18.0.50": device}}});
        let metadata = json!({"name": "a", "labels": {SITE_LABEL: "shop"}});
        Some(serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap())
    }

    fn states(fleet: &Fleet, site: &str) -> Vec<State> {
        fleet.lan(&LanId::Site(site.to_owned()), timestamp(0)).bindings().iter().map(|binding| binding.state).collect()
    }

    #[test]
    fn an_arpscans_report_is_current_only_while_it_is_running() {
        let mut fleet = Fleet::default();
        for (phase, expected) in [(Phase::Running, State::Online), (Phase::Suspended, State::Unknown)] {
            fleet.set_arpscan(ObjectKey::new("ns", "a"), object(json!({}), json!({"phase": phase})));
            assert_eq!(states(&fleet, "shop"), [expected]);
        }
    }

    #[test]
    fn a_device_is_unknown_from_when_its_report_went_stale() {
        let mut fleet = Fleet::default();
        let key = ObjectKey::new("", "a");
        let shop = LanId::Site("shop".to_owned());
        let config =
            |state| object(json!({"site": "shop"}), json!({"liveness": {"state": state, "since": timestamp(50)}}));
        let seen = |fleet: &Fleet| {
            let binding = fleet.lan(&shop, timestamp(99)).bindings()[0].clone();
            (binding.state, binding.since().as_second())
        };
        fleet.set_node("a", config("Unreachable"));
        assert_eq!(seen(&fleet), (State::Unknown, 50));
        fleet.set_node("a", config("Reporting"));
        fleet.overrule(&key, Some((Staleness::Node(LivenessState::Unreachable), Some(timestamp(70)))));
        assert_eq!(seen(&fleet), (State::Unknown, 70));
        fleet.overrule(&key, None);
        assert_eq!(seen(&fleet), (State::Online, 0));
    }

    #[test]
    fn what_the_controller_assumes_holds_until_the_object_is_stored_again() {
        let mut fleet = Fleet::default();
        let config = || object(json!({"site": "shop"}), json!({"liveness": {"state": "Reporting"}}));
        fleet.set_node("a", config());
        assert_eq!(states(&fleet, "shop"), [State::Online]);

        assert_eq!(fleet.assume("a", Some("depot"), LivenessState::Unreachable).len(), 2);
        assert_eq!([states(&fleet, "shop"), states(&fleet, "depot")], [vec![], vec![State::Unknown]]);
        fleet.set_node("a", config());
        assert_eq!([states(&fleet, "shop"), states(&fleet, "depot")], [vec![State::Online], vec![]]);
    }
}

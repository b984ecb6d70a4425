//! Putting other clusters, and their objects, into the index.

use std::collections::BTreeSet;

use arpscope_api::{ClusterName, EdgeCluster, ObjectKey};
use arpscope_fleet::LanId;

use super::{Cluster, Index, State};
use crate::{
    intake::Object,
    wire::{Digest, Key, Kind},
};

/// An object's key in the fleet.
fn qualified(cluster: &ClusterName, key: &Key) -> ObjectKey {
    let ObjectKey { namespace, name } = key.object();
    ObjectKey { namespace, name: cluster.qualify(&name) }
}

impl State {
    /// The LANs of a cluster's Sites, nodes and Arpscans.
    fn lans_of(&self, name: &ClusterName) -> BTreeSet<LanId> {
        let Some(cluster) = self.clusters.get(name) else { return BTreeSet::new() };
        let observers =
            cluster.rows.digests.keys().filter(|key| matches!(key.kind(), Some(Kind::Nodes | Kind::Arpscans)));
        let lan_ids = observers.filter_map(|key| Some(self.fleet.observer(&qualified(name, key))?.lan_id().clone()));
        lan_ids.chain(cluster.sites.iter().cloned().map(LanId::Site)).collect()
    }

    fn change_cluster(&mut self, name: &ClusterName, change: impl FnOnce(&mut Cluster)) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        let standing = cluster.standing();
        let edits = cluster.rows.edits.clone();
        change(cluster);
        let shows = cluster.standing() != standing || cluster.rows.edits != edits;
        self.clusters.on_changed(name);
        if shows {
            for lan_id in self.lans_of(name) {
                self.on_change(&lan_id);
            }
            self.refresh_fleet_pages();
        }
    }
}

impl Index {
    /// Stores an EdgeCluster. With None it was deleted, and its Sites leave the fleet.
    pub(crate) fn set_enrolment(&self, name: &ClusterName, enrolment: Option<EdgeCluster>) {
        let mut concerned = self.lock().clusters.sharing_with(name);
        if let Some(enrolment) = enrolment {
            let mut state = self.lock();
            state.clusters.admit(name, &enrolment, self.limits);
            state.change_cluster(name, |cluster| {
                cluster.enrolment = enrolment;
                cluster.void_former_edits();
            });
        } else {
            let digests = self.lock().clusters.get(name).map(|cluster| cluster.rows.digests.clone());
            for key in digests.unwrap_or_default().keys() {
                self.set_relayed(name, key, None, Object::decode(name, key, None));
            }
            self.lock().clusters.remove(name);
        }
        let mut state = self.lock();
        concerned.extend(state.clusters.sharing_with(name));
        for name in concerned.iter().chain([name]) {
            let shares_a_token = !state.clusters.sharing_with(name).is_empty();
            state.change_cluster(name, |cluster| cluster.shares_a_token = shares_a_token);
        }
        state.refresh_fleet_pages();
        self.changed.notify_one();
    }

    /// Changes what is known of a cluster, if it is enrolled. Its Sites and its status follow.
    pub(crate) fn change_cluster(&self, name: &ClusterName, change: impl FnOnce(&mut Cluster)) {
        let mut state = self.lock();
        state.change_cluster(name, change);
        if state.has_unrecorded() {
            self.changed.notify_one();
        }
    }

    /// Marks the clusters that have fallen silent by now.
    pub(crate) fn pass_time(&self, now: i64, is_able_to_hear: bool) {
        let mut changed = Vec::new();
        for (name, cluster) in self.lock().clusters.iter_mut() {
            let contact = cluster.contact.at(now, is_able_to_hear);
            if contact.differs_from(cluster.contact) {
                changed.push((name.clone(), contact));
            } else {
                cluster.contact = contact;
            }
        }
        for (name, contact) in changed {
            self.change_cluster(&name, |cluster| cluster.contact = contact);
        }
    }

    /// Waits until `look` finds something in a cluster. None if the cluster is not enrolled, or no longer.
    pub(crate) async fn wait_for_cluster<T>(
        &self,
        name: &ClusterName,
        look: impl Fn(&Cluster) -> Option<T>,
    ) -> Option<T> {
        let mut changes = self.lock().clusters.get(name)?.changes.subscribe();
        loop {
            if let Some(found) = look(self.lock().clusters.get(name)?) {
                return Some(found);
            }
            changes.changed().await.ok()?;
        }
    }

    /// Stores one of a cluster's objects. With no digest, the object is gone.
    pub(crate) fn set_relayed(&self, name: &ClusterName, key: &Key, digest: Option<Digest>, object: Object) {
        let mut state = self.lock();
        let Some(cluster) = state.clusters.get_mut(name) else { return };
        match digest {
            Some(digest) => cluster.rows.digests.insert(key.clone(), digest),
            None => cluster.rows.digests.remove(key),
        };
        let key = qualified(name, key);
        let lan_ids = match object {
            Object::Relay(report) => {
                state.change_cluster(name, |cluster| cluster.relay = report.unwrap_or_default());
                Vec::new()
            }
            Object::Site(site) => {
                match site {
                    Some(_) => cluster.sites.insert(key.name.clone()),
                    None => cluster.sites.remove(&key.name),
                };
                state.fleet.set_site(&key.name, site.map(|site| *site))
            }
            Object::Device(device) => state.fleet.set_device(key, device.map(|device| *device)),
            Object::Switch(switch) => state.fleet.set_switch(key, switch.map(|switch| *switch)),
            Object::Node(config) => {
                self.receive_journal(&key, config.as_ref().map(|config| config.status.as_ref()?.report.as_ref()));
                state.fleet.set_node(&key.name, config.map(|config| *config))
            }
            Object::Arpscan(arpscan) => {
                self.receive_journal(&key, arpscan.as_ref().map(|arpscan| arpscan.status.as_ref()?.report.as_ref()));
                state.fleet.set_arpscan(key, arpscan.map(|arpscan| *arpscan))
            }
            Object::Backlog(part) => {
                let observer = state.fleet.observer(&key);
                if observer.is_some() || part.is_some() {
                    self.receive_backlog(&key, part.as_ref().map(|part| part.from), part);
                } else {
                    self.receive_journal(&key, None);
                }
                Vec::from_iter(observer.map(|observer| observer.lan_id().clone()))
            }
            Object::Other => Vec::new(),
        };
        for lan_id in lan_ids {
            state.on_change(&lan_id);
        }
        self.changed.notify_one();
    }
}

//! Copying a Site out of the index, for the recorder.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::{ClusterName, ObjectKey, edit_time};
use arpscope_fleet::{Currency, LanId, LanView, MachineView, Observer};
use arpscope_notation::{AddressSet, Mac};

use super::{Cluster, Index, State};
use crate::{
    history::{Inbox, Liveness, ObserverJournal, SiteSnapshot},
    incidents::{Contact, Situation},
    register::{Register, Terms},
};

impl State {
    fn contact(&self, site: &str) -> Contact {
        let cluster = self.clusters.of(site).map(|(_, cluster)| cluster);
        match cluster.filter(|cluster| cluster.stale_since().is_some()) {
            Some(cluster) => Contact::Lost(match cluster.problem().filter(|_| cluster.silent_since().is_none()) {
                Some(problem) => format!("at its cluster {problem}"),
                None => "its cluster has fallen silent: check the uplink and the power there".to_owned(),
            }),
            None if self.is_followed(site) => Contact::Followed,
            None => Contact::Unsure,
        }
    }
}

impl Index {
    /// What a Site's register has now. `unwatched_since` is set while the Site's cluster is not heard.
    pub(crate) fn register(&self, site: &str, now: i64) -> Register {
        let state = self.lock();
        let cluster = state.clusters.of(site).map(|(_, cluster)| cluster);
        let group = state.group_of(site).map(String::from);
        Register {
            devices: state
                .fleet
                .devices()
                .group(site)
                .map(|(_, device)| (ObjectKey::of(&device.metadata).to_string(), device.clone()))
                .collect(),
            terms: state.fleet.site(site).map(|site| Terms::new(&site.spec, group)),
            is_unenrolled: ClusterName::of(site).is_some() && cluster.is_none(),
            unwatched_since: (!state.is_heard(site)).then(|| cluster.and_then(Cluster::stale_since).unwrap_or(now)),
        }
    }

    /// A copy of all that the recorder needs to know of a Site.
    pub(crate) fn observe(&self, site: &str, now: i64) -> (SiteSnapshot, Situation) {
        let lan_id = LanId::Site(site.to_owned());
        // Read the journals and the reports under one lock, so that they are consistent.
        let state = self.lock();
        let snapshot = state.fleet.snapshot(&lan_id);
        let is_followed = state.is_followed(site);
        let journal = |(_, observer)| self.journal_of(observer, is_followed, now);
        let mut observers: Vec<ObserverJournal> = state.fleet.observers_at(&lan_id).filter_map(journal).collect();
        // A Site that was deleted has no observer left to say so.
        let follows_the_fleet = observers.is_empty() && state.keeps_no_names(ClusterName::of(site));
        let sight = (state.contact(site), state.fleet.blindness(&lan_id));
        let (display_name, group) = (state.display_name(site), state.group_of(site).map(String::from));
        drop(state);

        let view = snapshot.merge(arpscope_model::timestamp(now));
        for inventory in view.lan().inventories() {
            let Some(observer) = observers.iter_mut().find(|observer| observer.name == inventory.name) else {
                continue;
            };
            for segment in &inventory.segments {
                let bindings = inventory.bindings().filter(|&(ip, _)| segment.whole.contains(ip));
                observer.segments.insert(segment.key.to_string(), bindings.map(|(_, mac)| mac).collect());
            }
        }
        let probing = view.lan().current_segments().filter(|segment| segment.is_probing());
        let machines = view.by_mac().map(|machine| (machine.mac, machine)).collect();
        let situation = Situation::new(site, &view, &machines, sight, now).known_as(display_name, group);
        let observed = SiteSnapshot {
            probed: probing.fold(AddressSet::default(), |all, segment| all.union(&segment.probed)),
            is_shared: view.site().is_some_and(|site| site.spec.watchers.is_some()),
            site: site.to_owned(),
            observers,
            machines,
            faults: view.evidence(),
            reported_faults: view.reported_faults().collect(),
            intended: view.intended(),
            devices: device_rows_by_mac(&view),
            edit_times: view
                .devices()
                .filter_map(|device| Some((ObjectKey::of(&device.metadata), edit_time(&device.metadata)?.as_second())))
                .collect(),
            offline_within: view.lan().offline_within().as_secs().cast_signed(),
            keeps_no_names: follows_the_fleet || view.lan().keeps_no_names(),
            changes_at: view.lan().changes_at().map(|at| at.as_second()),
        };
        (observed, situation)
    }

    /// An observer's journal, with its segments yet to be filled in. None if the observer has made no report at its Site.
    fn journal_of(&self, observer: &Observer, is_followed: bool, now: i64) -> Option<ObserverJournal> {
        let reported = observer.reported().filter(|reported| !reported.is_of_another_site)?;
        let name = reported.inventory.name.clone();
        let liveness = match observer.currency() {
            _ if !reported.in_pod && !reported.has_lease => Liveness::Unconfirmable,
            Currency::Stale { since } => Liveness::Unconfirmed { since: since.map_or(now, |since| since.as_second()) },
            Currency::Current { .. } if !is_followed => Liveness::Unconfirmed { since: now },
            Currency::Current { .. } => Liveness::Confirmed,
        };
        let inboxes = self.inboxes();
        let inbox = inboxes.get(&name);
        Some(ObserverJournal {
            entries: inbox.map(|inbox| inbox.ready().to_vec()).unwrap_or_default(),
            whole_until: inbox.and_then(Inbox::whole_until),
            name,
            is_current: observer.staleness().is_none(),
            liveness,
            is_uploading: reported.is_uploading,
            erased: reported.erased.clone(),
            segments: BTreeMap::new(),
        })
    }
}

/// Groups the Devices' rows by the MACs that belong wholly to a Device. A repeater's MAC keeps its own row.
fn device_rows_by_mac(view: &LanView) -> BTreeMap<Mac, Vec<MachineView>> {
    let mut rows: BTreeMap<Mac, Vec<MachineView>> = BTreeMap::new();
    for device in view.devices() {
        let row = MachineView { bindings: Vec::new(), ..view.device_row(device) };
        for mac in BTreeSet::from_iter(device.spec.macs()) {
            if view.device_with_mac(mac).is_some() {
                rows.entry(mac).or_default().push(row.clone());
            }
        }
    }
    rows
}

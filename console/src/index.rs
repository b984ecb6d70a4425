//! The live state of the fleet, with the journal entries and the Sites that have yet to be recorded.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use arpscope_api::{Arpscan, CustomNodeConfig, ObjectKey, Report, SITE_LABEL, watch};
use arpscope_fleet::{Currency, Fleet, Freshness, LanId, LanView, MachineView, Observer, Update, updates};
use arpscope_notation::Mac;
use futures::{StreamExt, stream};
use kube::{Api, ResourceExt, runtime::watcher};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::{
    history::{Inbox, Liveness, ObserverJournal, Position, SiteSnapshot},
    scope::Scope,
};

#[derive(Default)]
pub(crate) struct Index {
    state: Mutex<State>,
    /// The unrecorded journal entries, by the name of the observer.
    inboxes: Mutex<HashMap<String, Inbox>>,
    /// Wakes the recorder.
    pub(crate) changed: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) fleet: Fleet,
    /// Whether every watch has caught up at least once.
    pub(crate) has_loaded: bool,
    /// The kinds whose watches have not caught up, each with the cause if it has failed.
    behind: BTreeMap<&'static str, Option<String>>,
    pub(crate) freshness: Option<Freshness>,
    /// Why history can't be recorded.
    pub(crate) database_trouble: Option<String>,
    /// The Sites that have changed since the recorder last took them.
    unrecorded: BTreeSet<String>,
    /// Counts the changes to anything that a page shows.
    revision: u64,
    /// The revision of the last change that affected every page.
    revision_of_all: u64,
    revision_of_site: HashMap<String, u64>,
}

impl State {
    /// Whether every watch is in sync with the API server.
    pub(crate) fn is_in_step(&self) -> bool {
        self.has_loaded && self.behind.is_empty()
    }

    pub(crate) fn is_controller_down(&self) -> bool {
        self.freshness.as_ref().is_some_and(Freshness::is_controller_down)
    }

    /// Why a watch has lost contact.
    pub(crate) fn watch_trouble(&self) -> Option<&str> {
        self.behind.values().find_map(Option::as_deref)
    }

    /// A number that grows whenever a page about these Sites may have changed.
    pub(crate) fn revision(&self, scope: &Scope) -> u64 {
        let Scope::Sites(sites) = scope else { return self.revision };
        sites.iter().filter_map(|site| self.revision_of_site.get(site)).copied().fold(self.revision_of_all, u64::max)
    }

    /// Makes the open pages about this Site reload. With None, every page reloads.
    pub(crate) fn refresh_pages(&mut self, site: Option<&str>) {
        self.revision += 1;
        match site.filter(|site| self.fleet.site(site).is_some()) {
            Some(site) => _ = self.revision_of_site.insert(site.to_owned(), self.revision),
            None => self.revision_of_all = self.revision,
        }
    }

    pub(crate) fn set_database_trouble(&mut self, trouble: Option<String>) {
        if self.database_trouble != trouble {
            self.database_trouble = trouble;
            self.refresh_pages(None);
        }
    }

    /// Whether every observer in the fleet runs with `identify: Off`.
    pub(crate) fn keeps_no_names(&self) -> bool {
        let mut reports = self.fleet.observers().filter_map(|(_, observer)| observer.reported()).peekable();
        reports.peek().is_some() && reports.all(|reported| reported.inventory.keeps_no_names)
    }

    pub(crate) fn take_unrecorded(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.unrecorded)
    }

    fn on_change(&mut self, lan_id: &LanId) {
        if let Some(freshness) = &self.freshness {
            freshness.mark_stale_reports(&mut self.fleet, lan_id);
        }
        let Some(site) = lan_id.site() else {
            self.revision += 1;
            return;
        };
        self.revision_of_site.remove(site);
        self.refresh_pages(Some(site));
        self.unrecorded.insert(site.to_owned());
    }

    fn on_update(&mut self, kind: &'static str, update: Update) {
        match update {
            Update::Edit(edit) => {
                for lan_id in edit(&mut self.fleet) {
                    self.on_change(&lan_id);
                }
            }
            Update::Unreadable(what) => tracing::warn!("{what}, so try a newer console"),
            Update::Synced if self.behind.contains_key(kind) => {
                self.behind.remove(kind);
                self.has_loaded |= self.behind.is_empty();
                self.refresh_pages(None);
            }
            Update::Failed(cause) => {
                tracing::warn!("cannot watch {kind}, and will try again: {cause}");
                self.behind.insert(kind, Some(format!("cannot watch {kind}: {cause}")));
                self.refresh_pages(None);
            }
            Update::Checked(freshness) if self.freshness.as_ref() != Some(&freshness) => {
                let concerns_all = freshness.is_controller_down() != self.is_controller_down();
                for lan_id in self.fleet.lan_ids().cloned().collect::<Vec<_>>() {
                    if (freshness.mark_stale_reports(&mut self.fleet, &lan_id) || concerns_all)
                        && let LanId::Site(site) = lan_id
                    {
                        self.unrecorded.insert(site);
                    }
                }
                self.freshness = Some(freshness);
                self.refresh_pages(None);
            }
            _ => {}
        }
    }
}

impl Index {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn inboxes(&self) -> MutexGuard<'_, HashMap<String, Inbox>> {
        self.inboxes.lock()
    }

    /// Keeps the index up to date, for ever.
    pub(crate) async fn follow(self: &Arc<Self>, kube: &kube::Client) {
        let pages = || watcher::Config::default().page_size(100);
        let for_nodes = self.clone();
        let for_arpscans = self.clone();
        let set_node = move |fleet: &mut Fleet, key: ObjectKey, config: Option<CustomNodeConfig>| {
            for_nodes.receive(&key, config.as_ref().map(|config| config.status.as_ref()?.report.as_ref()));
            fleet.set_node(&key.name, config)
        };
        let set_arpscan = move |fleet: &mut Fleet, key: ObjectKey, arpscan: Option<Arpscan>| {
            for_arpscans.receive(&key, arpscan.as_ref().map(|arpscan| arpscan.status.as_ref()?.report.as_ref()));
            fleet.set_arpscan(key, arpscan)
        };
        let set_site = |fleet: &mut Fleet, key: ObjectKey, site| fleet.set_site(&key.name, site);
        let watches = [
            ("CustomNodeConfigs", updates(watch(Api::all(kube.clone()), pages()), set_node)),
            ("Arpscans", updates(watch(Api::all(kube.clone()), pages()), set_arpscan)),
            ("Sites", updates(watch(Api::all(kube.clone()), pages()), set_site)),
            ("Devices", updates(watch(Api::all(kube.clone()), pages()), Fleet::set_device)),
        ];
        self.lock().behind = watches.iter().map(|&(kind, _)| (kind, None)).collect();
        let freshness = Freshness::check(kube).await;
        let checks = stream::iter([freshness.clone()]).chain(freshness.follow(kube.clone())).map(Update::Checked);
        let feeds = watches.into_iter().chain([("the controller", checks.boxed())]);
        let mut all = stream::select_all(feeds.map(|(kind, feed)| feed.map(move |update| (kind, update))));
        while let Some((kind, update)) = all.next().await {
            self.lock().on_update(kind, update);
            self.changed.notify_one();
            tokio::task::consume_budget().await;
        }
    }

    /// Puts an observer's new journal entries into its inbox. `object` is None if the object was deleted, and
    /// `Some(None)` if it has no report.
    fn receive(&self, key: &ObjectKey, object: Option<Option<&Report>>) {
        match object {
            Some(Some(report)) => self.inboxes().entry(key.to_string()).or_default().receive(&report.journal),
            Some(None) => {}
            None => drop(self.inboxes().remove(&key.to_string())),
        }
    }

    /// Drops each observer's entries up to the position that the database has recorded.
    pub(crate) fn acknowledge(&self, positions: impl IntoIterator<Item = (String, Position)>) {
        let mut inboxes = self.inboxes();
        for (observer, position) in positions {
            inboxes.entry(observer).or_default().acknowledge(position);
        }
    }

    pub(crate) fn pending_entries(&self) -> usize {
        self.inboxes().values().map(|inbox| inbox.entries().len()).sum()
    }

    /// The current view of a Site. The reports are merged after the lock is released, so that a large Site blocks no
    /// other request.
    pub(crate) fn view(&self, site: &str) -> LanView {
        let snapshot = self.lock().fleet.snapshot(&LanId::Site(site.to_owned()));
        snapshot.merge(arpscope_api::now())
    }

    /// The main MAC of one of a Site's Devices.
    pub(crate) fn main_mac(&self, site: &str, key: &ObjectKey) -> Option<Mac> {
        let state = self.lock();
        let device = state.fleet.devices().get(key)?;
        let is_at_site = device.labels().get(SITE_LABEL).is_some_and(|own| own == site);
        device.spec.mac.parse().ok().filter(|_| is_at_site)
    }

    /// The names of the Sites that someone may see, in order.
    pub(crate) fn site_names(&self, scope: &Scope) -> Vec<String> {
        self.lock().fleet.sites().map(|(name, _)| name).filter(|name| scope.includes(name)).map(String::from).collect()
    }

    /// A copy of all that the recorder needs to know of a Site.
    pub(crate) fn observe(&self, site: &str, now: i64) -> SiteSnapshot {
        let lan_id = LanId::Site(site.to_owned());
        // Read the journals and the reports under one lock, so that they are consistent.
        let state = self.lock();
        let snapshot = state.fleet.snapshot(&lan_id);
        let journal = |(_, observer)| self.journal_of(observer, state.is_controller_down(), now);
        let mut observers: Vec<ObserverJournal> = state.fleet.observers_at(&lan_id).filter_map(journal).collect();
        // A Site that was deleted has no observer left to say so.
        let follows_the_fleet = observers.is_empty() && state.keeps_no_names();
        drop(state);

        let view = snapshot.merge(arpscope_model::timestamp(now));
        for (observer, inventory) in observers.iter_mut().zip(view.lan().inventories()) {
            for segment in &inventory.segments {
                let bindings = inventory.bindings().filter(|&(ip, _)| segment.whole.contains(ip));
                observer.segments.insert(segment.key.to_string(), bindings.map(|(_, mac)| mac).collect());
            }
        }
        SiteSnapshot {
            site: site.to_owned(),
            observers,
            machines: view.by_mac().map(|machine| (machine.mac, machine)).collect(),
            devices: device_rows_by_mac(&view),
            offline_within: view.lan().offline_within().as_secs().cast_signed(),
            keeps_no_names: follows_the_fleet || view.lan().keeps_no_names(),
            changes_at: view.lan().changes_at().map(|at| at.as_second()),
        }
    }

    /// An observer's journal, with its segments yet to be filled in. None if the observer has made no report.
    fn journal_of(&self, observer: &Observer, is_controller_down: bool, now: i64) -> Option<ObserverJournal> {
        let reported = observer.reported()?;
        let name = reported.inventory.name.clone();
        let liveness = match observer.currency() {
            _ if !reported.in_pod => Liveness::NotAPod,
            Currency::Stale { since } => Liveness::Unconfirmed { since: since.map_or(now, |since| since.as_second()) },
            Currency::Current { .. } if is_controller_down => Liveness::Unconfirmed { since: now },
            Currency::Current { .. } => Liveness::Confirmed,
        };
        Some(ObserverJournal {
            entries: self.inboxes().get(&name).map(|inbox| inbox.entries().to_vec()).unwrap_or_default(),
            name,
            is_current: observer.staleness().is_none(),
            liveness,
            is_uploading: reported.is_uploading,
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

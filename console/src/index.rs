//! The live state of the fleet, with the journal entries and the Sites that have yet to be recorded.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{
    Arpscan, BACKLOG_ANNOTATION, CustomNodeConfig, DeviceSpec, Handle, ObjectKey, Report, SITE_LABEL, edit_time, watch,
    watch_with_edit_times, within_deadline,
};
use arpscope_fleet::{Currency, Fleet, Freshness, LanId, LanView, MachineView, Observer, Update, updates};
use arpscope_notation::{AddressSet, Mac};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta},
    core::Selector,
    runtime::watcher,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::{
    history::{BacklogState, Inbox, Liveness, ObserverJournal, Position, Request, SiteSnapshot},
    scope::Scope,
};

const NODES: &str = "CustomNodeConfigs";
/// The nodes' reports are most of a fleet. If they take longer than this to read, the console serves without them.
const WAIT_FOR_NODES: Duration = Duration::from_secs(3);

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
    /// When the watches began.
    began: Option<Instant>,
    /// The Sites whose nodes were read while the rest were loading.
    loaded_ahead: BTreeSet<String>,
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

    /// Whether enough has been read to serve pages.
    pub(crate) fn can_serve(&self) -> bool {
        let lacks_only_nodes = self.behind.iter().eq([(&NODES, &None)]);
        self.has_loaded || (lacks_only_nodes && self.began.is_some_and(|began| began.elapsed() > WAIT_FOR_NODES))
    }

    /// Whether a Site's nodes have been read.
    pub(crate) fn has_nodes_of(&self, site: &str) -> bool {
        self.has_loaded || self.loaded_ahead.contains(site)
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
            for_nodes.receive(
                &key,
                config
                    .as_ref()
                    .map(|config| (&config.metadata, config.status.as_ref().and_then(|status| status.report.as_ref()))),
            );
            fleet.set_node(&key.name, config)
        };
        let set_arpscan = move |fleet: &mut Fleet, key: ObjectKey, arpscan: Option<Arpscan>| {
            for_arpscans.receive(
                &key,
                arpscan.as_ref().map(|arpscan| {
                    (&arpscan.metadata, arpscan.status.as_ref().and_then(|status| status.report.as_ref()))
                }),
            );
            fleet.set_arpscan(key, arpscan)
        };
        let set_site = |fleet: &mut Fleet, key: ObjectKey, site| fleet.set_site(&key.name, site);
        let watches = [
            (NODES, self.after_the_rest(updates(watch(Api::all(kube.clone()), pages()), set_node))),
            ("Arpscans", updates(watch(Api::all(kube.clone()), pages()), set_arpscan)),
            ("Sites", updates(watch(Api::all(kube.clone()), pages()), set_site)),
            ("Devices", updates(watch_with_edit_times(Api::all(kube.clone()), pages()), Fleet::set_device)),
        ];
        self.lock().began = Some(Instant::now());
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

    /// Holds the nodes' watch back until each other watch has caught up or failed, since pages need those first.
    fn after_the_rest(self: &Arc<Self>, nodes: BoxStream<'static, Update>) -> BoxStream<'static, Update> {
        let index = self.clone();
        let turn = async move {
            while index.lock().behind.iter().any(|(&kind, failure)| kind != NODES && failure.is_none()) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            nodes
        };
        stream::once(turn).flatten().boxed()
    }

    /// Puts an observer's new journal entries into its inbox. `object` is None if the object was deleted.
    fn receive(&self, key: &ObjectKey, object: Option<(&ObjectMeta, Option<&Report>)>) {
        match object {
            Some((metadata, Some(report))) => {
                let backlog = BacklogState {
                    is_kept: report.agent.as_ref().is_some_and(|agent| agent.backlog),
                    asked: metadata.annotations.as_ref().and_then(|all| all.get(BACKLOG_ANNOTATION)?.parse().ok()),
                    part: report.backlog.as_ref(),
                };
                self.inboxes().entry(key.to_string()).or_default().receive(&report.journal, backlog);
            }
            Some((_, None)) => {}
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
        self.inboxes().values().map(Inbox::len).sum()
    }

    /// The requests for backlogs that are due at a Site, each with its observer's name and object.
    pub(crate) fn requests(&self, site: &str, now: i64) -> Vec<(String, Handle, Request)> {
        let state = self.lock();
        let mut inboxes = self.inboxes();
        let requests = state.fleet.observers_at(&LanId::Site(site.to_owned())).filter_map(|(key, observer)| {
            let request = inboxes.get_mut(&key.to_string())?.request(observer.staleness().is_none(), now)?;
            let object = observer.config().map(Handle::of).or(observer.arpscan().map(Handle::of))?;
            Some((key.to_string(), object, request))
        });
        requests.collect()
    }

    /// Changes an observer's inbox, if it has one.
    pub(crate) fn with_inbox(&self, observer: &str, change: impl FnOnce(&mut Inbox)) {
        if let Some(inbox) = self.inboxes().get_mut(observer) {
            change(inbox);
        }
    }

    /// Reads one Site's nodes ahead of the rest, if the fleet's reports are still loading.
    pub(crate) async fn load_ahead(&self, kube: &kube::Client, site: &str) -> kube::Result<()> {
        let selector = {
            let state = self.lock();
            let Some(unread) = state.fleet.site(site).filter(|_| !state.has_nodes_of(site)) else { return Ok(()) };
            unread.spec.node_selector.clone().and_then(|selector| Selector::try_from(selector).ok())
        };
        let mut configs = Vec::new();
        if let Some(selector) = selector {
            let api = Api::<CustomNodeConfig>::all(kube.clone());
            // Any version will do, so the API server answers from its cache. Otherwise it would decode every node's report.
            configs = within_deadline(api.list(&ListParams::default().labels_from(&selector).match_any())).await?.items;
        }
        let mut state = self.lock();
        for config in configs {
            if !state.has_loaded && state.fleet.node(&config.name_any()).is_none() {
                for lan_id in state.fleet.set_node(&config.name_any(), Some(config)) {
                    state.on_change(&lan_id);
                }
            }
        }
        state.loaded_ahead.insert(site.to_owned());
        Ok(())
    }

    /// The current view of a Site. The reports are merged after the lock is released, so that a large Site blocks no
    /// other request.
    pub(crate) fn view(&self, site: &str) -> LanView {
        let snapshot = self.lock().fleet.snapshot(&LanId::Site(site.to_owned()));
        snapshot.merge(arpscope_api::now())
    }

    /// Waits a moment for the watch, so that the next page shows what was written to a Device. None means that it was deleted.
    pub(crate) async fn catch_up(&self, key: &ObjectKey, spec: Option<&DeviceSpec>) {
        for _ in 0..100 {
            if self.lock().fleet.devices().get(key).map(|device| &device.spec) == spec {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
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
        SiteSnapshot {
            probed: probing.fold(AddressSet::default(), |all, segment| all.union(&segment.probed)),
            is_shared: view.site().is_some_and(|site| site.spec.watchers.is_some()),
            site: site.to_owned(),
            observers,
            machines: view.by_mac().map(|machine| (machine.mac, machine)).collect(),
            devices: device_rows_by_mac(&view),
            edit_times: view
                .devices()
                .filter_map(|device| Some((ObjectKey::of(&device.metadata), edit_time(&device.metadata)?.as_second())))
                .collect(),
            offline_within: view.lan().offline_within().as_secs().cast_signed(),
            keeps_no_names: follows_the_fleet || view.lan().keeps_no_names(),
            changes_at: view.lan().changes_at().map(|at| at.as_second()),
        }
    }

    /// An observer's journal, with its segments yet to be filled in. None if the observer has made no report at its Site.
    fn journal_of(&self, observer: &Observer, is_controller_down: bool, now: i64) -> Option<ObserverJournal> {
        let reported = observer.reported().filter(|reported| !reported.is_of_another_site)?;
        let name = reported.inventory.name.clone();
        let liveness = match observer.currency() {
            _ if !reported.in_pod && !reported.has_lease => Liveness::Unconfirmable,
            Currency::Stale { since } => Liveness::Unconfirmed { since: since.map_or(now, |since| since.as_second()) },
            Currency::Current { .. } if is_controller_down => Liveness::Unconfirmed { since: now },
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

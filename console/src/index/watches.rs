//! Filling the index from the API server.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{
    Arpscan, ClusterName, CustomNodeConfig, EdgeCluster, ObjectKey, WatchEvent, watch, watch_if_served,
    watch_with_edit_times, within_deadline,
};
use arpscope_fleet::{Fleet, Freshness, Update, updates};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::{Api, ResourceExt, api::ListParams, core::Selector, runtime::watcher};

use super::{
    Index,
    clusters::Roll,
    state::{EDGE_CLUSTERS, NODES},
};

impl Index {
    /// Keeps the index up to date, for ever.
    pub(crate) async fn follow(self: &Arc<Self>, kube: &kube::Client) {
        let pages = || watcher::Config::default().page_size(100);
        let for_nodes = self.clone();
        let for_arpscans = self.clone();
        let set_node = move |fleet: &mut Fleet, key: ObjectKey, config: Option<CustomNodeConfig>| {
            let report = config.as_ref().and_then(|config| config.status.as_ref()?.report.as_ref());
            for_nodes.receive(&key, config.as_ref().map(|config| (&config.metadata, report)));
            fleet.set_node(&key.name, config)
        };
        let set_arpscan = move |fleet: &mut Fleet, key: ObjectKey, arpscan: Option<Arpscan>| {
            let report = arpscan.as_ref().and_then(|arpscan| arpscan.status.as_ref()?.report.as_ref());
            for_arpscans.receive(&key, arpscan.as_ref().map(|arpscan| (&arpscan.metadata, report)));
            fleet.set_arpscan(key, arpscan)
        };
        let set_site = |fleet: &mut Fleet, key: ObjectKey, site| fleet.set_site(&key.name, site);
        let watches = [
            (NODES, self.after_the_rest(updates(watch(Api::all(kube.clone()), pages()), set_node))),
            ("Arpscans", updates(watch(Api::all(kube.clone()), pages()), set_arpscan)),
            ("Sites", updates(watch(Api::all(kube.clone()), pages()), set_site)),
            ("Devices", updates(watch_with_edit_times(Api::all(kube.clone()), pages()), Fleet::set_device)),
            ("Switches", updates(watch_if_served(Api::all(kube.clone()), pages()), Fleet::set_switch)),
            (EDGE_CLUSTERS, self.enrolments(kube, pages())),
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

    /// Stores the EdgeClusters as they come, and passes on only how their watch is doing.
    fn enrolments(self: &Arc<Self>, kube: &kube::Client, config: watcher::Config) -> BoxStream<'static, Update> {
        let index = self.clone();
        let store = move |event: WatchEvent<EdgeCluster>| {
            match event {
                WatchEvent::Apply(cluster) => {
                    index.set_enrolment(&ClusterName::new(&cluster.name_any()), Some(cluster))
                }
                WatchEvent::Unreadable(bad) => {
                    index.set_enrolment(&ClusterName::new(bad.metadata.name.as_ref()?), bad.salvaged)
                }
                WatchEvent::Delete(key, _) => index.set_enrolment(&ClusterName::new(&key.name), None),
                WatchEvent::Listing => {}
                WatchEvent::Synced => {
                    index.lock().clusters.roll = Roll::Read;
                    return Some(Update::Synced);
                }
                // `helm upgrade` installs no new CRD, and a console with no other clusters does not need this one.
                WatchEvent::Failed(cause)
                    if (cause.is_not_found() || cause.is_forbidden()) && index.lock().clusters.is_empty() =>
                {
                    if std::mem::replace(&mut index.lock().clusters.roll, Roll::Unavailable) != Roll::Unavailable {
                        tracing::warn!("cannot watch EdgeClusters, so no other cluster can report here: {cause}");
                    }
                    return Some(Update::Synced);
                }
                WatchEvent::Failed(cause) => return Some(Update::Failed(cause)),
            }
            None
        };
        watch(Api::all(kube.clone()), config).map(store).flat_map(stream::iter).boxed()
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
}

//! Filling the mirror from the API server.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use arpscope_api::{
    Arpscan, CustomNodeConfig, Device, Handle, ObjectKey, Site, Switch, WatchError, WatchEvent, watch, watch_if_served,
    watch_with_edit_times,
};
use arpscope_fleet::Freshness;
use futures::{Stream, StreamExt, stream};
use kube::{Api, runtime::watcher};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::sleep;

use super::{Relay, State, trim::Relayed};
use crate::{
    history::asked_of,
    wire::{Key, Kind, Trouble},
};

/// A watch that has failed for this many seconds is reported to the hub. An API server's restart takes less.
const PATIENCE: i64 = 15;

/// The kinds whose watches have not caught up, each with its failure if it has failed.
type Behind = Mutex<BTreeMap<String, Option<Trouble>>>;

impl State {
    fn set<K: Relayed + Serialize>(&mut self, key: &ObjectKey, object: Option<K>) {
        if matches!(K::KIND, Kind::Nodes | Kind::Arpscans) {
            let seen = object.as_ref().map(|object| {
                let part = object.report().and_then(|report| report.backlog.clone());
                (Handle::of(object), asked_of(object.meta()), part)
            });
            self.backlogs.on_object(key, seen);
        }
        self.mirror.set(Key::new(K::KIND, key), object.and_then(K::trimmed).as_ref());
    }
}

impl Relay {
    /// Keeps the mirror up to date, for ever.
    pub(super) async fn follow(&self) {
        let kube = &self.kube;
        let pages = || watcher::Config::default().page_size(20);
        let kinds = [Kind::Nodes, Kind::Arpscans, Kind::Sites, Kind::Devices, Kind::Switches];
        let behind = Behind::new(kinds.into_iter().map(|kind| (kind.to_string(), None)).collect());
        let freshness = Freshness::check(kube).await;
        let checks = stream::iter([freshness.clone()]).chain(freshness.follow(kube.clone()));
        tokio::join!(
            checks.for_each(async |freshness| self.update(|state| state.report.freshness = freshness)),
            self.mirror(watch::<CustomNodeConfig>(Api::all(kube.clone()), pages()), &behind),
            self.mirror(watch::<Arpscan>(Api::all(kube.clone()), pages()), &behind),
            self.mirror(watch::<Site>(Api::all(kube.clone()), pages()), &behind),
            self.mirror(watch_with_edit_times::<Device>(Api::all(kube.clone()), pages()), &behind),
            self.mirror(watch_if_served::<Switch>(Api::all(kube.clone()), pages()), &behind),
            self.report_trouble(&behind),
        );
    }

    async fn mirror<K>(&self, events: impl Stream<Item = WatchEvent<K>>, behind: &Behind)
    where
        K: Relayed + Clone + Debug + Serialize + DeserializeOwned,
    {
        let on_failure = |cause: WatchError| {
            let cause = format!("cannot watch {}: {cause}", K::plural(&()));
            tracing::warn!("{cause}, and will try again");
            let mut behind = behind.lock();
            behind.entry(K::KIND.to_string()).or_default().get_or_insert(Trouble { since: arpscope_api::now(), cause });
        };
        let mut events = std::pin::pin!(events);
        while let Some(event) = events.next().await {
            self.update(|state| match event {
                WatchEvent::Apply(object) => state.set(&ObjectKey::of(object.meta()), Some(object)),
                WatchEvent::Unreadable(bad) => {
                    let key = ObjectKey::of(&bad.metadata);
                    tracing::warn!(
                        "{} {key} can't be read in full ({}), so try a newer relay",
                        K::kind(&()),
                        bad.cause
                    );
                    if bad.salvaged.is_some() {
                        state.set(&key, bad.salvaged);
                    }
                }
                WatchEvent::Delete(key, _) => state.set::<K>(&key, None),
                WatchEvent::Synced => {
                    behind.lock().remove(&K::KIND.to_string());
                    state.has_loaded |= behind.lock().is_empty();
                }
                WatchEvent::Failed(cause) => on_failure(cause),
                WatchEvent::Listing => {}
            });
            self.backlogs_changed.notify_one();
        }
    }

    async fn report_trouble(&self, behind: &Behind) {
        loop {
            sleep(Duration::from_secs(2)).await;
            let first = behind.lock().values().flatten().min_by_key(|trouble| trouble.since).cloned();
            let lasting =
                first.filter(|trouble| arpscope_api::now().as_second() - trouble.since.as_second() >= PATIENCE);
            if self.state.lock().report.trouble != lasting {
                self.update(|state| state.report.trouble = lasting);
            }
        }
    }
}

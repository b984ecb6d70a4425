//! Reading what the clusters have said from the store into the index. A replica reads its own writes this way too.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use arpscope_api::ClusterName;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{Hub, notices::Notice};
use crate::{intake::Object, now, wire::Key};

/// How often the clusters' revisions are compared with the database's, in case a notice was lost.
const COMPARISON: Duration = Duration::from_secs(30);
/// How often the index is asked for clusters that are newly enrolled.
const TICK: Duration = Duration::from_millis(250);
/// How many objects are read at a time.
const OBJECTS_A_READ: usize = 50;
/// If a second between two looks at the clusters takes this long, the hub was not running, and could hear nobody.
const STALL: Duration = Duration::from_secs(15);

/// The notices that this replica has yet to act on.
#[derive(Default)]
pub(super) struct Queue {
    notices: Mutex<BTreeMap<ClusterName, Notice>>,
    must_compare: AtomicBool,
    has_work: Notify,
}

impl Queue {
    pub(super) fn add(&self, cluster: &ClusterName, notice: Notice) {
        self.notices.lock().entry(cluster.clone()).or_default().add(notice);
        self.has_work.notify_one();
    }

    /// Has the revisions compared soon, because notices may have been missed.
    pub(super) fn compare_revisions(&self) {
        self.must_compare.store(true, Ordering::Relaxed);
    }
}

impl Hub {
    pub(super) async fn follow(&self) {
        let mut compared = Instant::now();
        loop {
            drop(timeout(TICK, self.queue.has_work.notified()).await);
            if compared.elapsed() > COMPARISON || self.queue.must_compare.swap(false, Ordering::Relaxed) {
                compared = Instant::now();
                if let Err(error) = self.compare_revisions().await {
                    tracing::debug!("cannot compare the clusters' revisions: {error:#}");
                }
            }
            let mut notices = std::mem::take(&mut *self.queue.notices.lock());
            for cluster in self.index.lock().clusters.unloaded() {
                notices.entry(cluster.clone()).or_default();
            }
            if let Err(error) = self.act_on(&mut notices).await {
                tracing::debug!("cannot read what the clusters have said: {error:#}");
                for (cluster, notice) in notices {
                    self.queue.add(&cluster, notice);
                }
                sleep(TICK).await;
            }
        }
    }

    async fn compare_revisions(&self) -> anyhow::Result<()> {
        if self.index.lock().clusters.is_empty() {
            return Ok(());
        }
        let stored = self.store.revisions().await?;
        for (name, cluster) in self.index.lock().clusters.iter() {
            if cluster.rows.revision != stored.get(name).copied().unwrap_or_default() {
                self.queue.add(name, Notice::CHANGED);
            }
        }
        Ok(())
    }

    /// Takes each notice out as it is done with. A cluster counts as heard only once the index has what it said.
    async fn act_on(&self, notices: &mut BTreeMap<ClusterName, Notice>) -> anyhow::Result<()> {
        while let Some(entry) = notices.first_entry() {
            let is_loaded = self.index.lock().clusters.get(entry.key()).map(|cluster| cluster.is_loaded);
            if is_loaded == Some(false) || (is_loaded.is_some() && entry.get().changed) {
                self.load(entry.key()).await?;
            }
            if let (cluster, Notice { heard: Some(heard), .. }) = entry.remove_entry() {
                self.index.change_cluster(&cluster, |known| known.on_heard(heard));
            }
        }
        Ok(())
    }

    async fn load(&self, name: &ClusterName) -> anyhow::Result<()> {
        let rows = self.store.cluster_rows(name).await?;
        let known = self.index.lock().clusters.get(name).map(|known| (known.is_loaded, known.rows.digests.clone()));
        let Some((is_loaded, known)) = known else { return Ok(()) };
        if !is_loaded {
            let alive_at = self.store.alive_at().await?;
            self.index.change_cluster(name, |cluster| cluster.resume(!rows.digests.is_empty(), alive_at, now()));
        }
        for gone in known.keys().filter(|key| !rows.digests.contains_key(key)) {
            self.index.set_relayed(name, gone, None, Object::decode(name, gone, None));
        }
        let changed = rows.digests.iter().filter(|&(key, digest)| known.get(key) != Some(digest));
        for keys in changed.map(|(key, _)| key).collect::<Vec<&Key>>().chunks(OBJECTS_A_READ) {
            for stored in self.store.objects(name, keys).await? {
                let object = Object::decode(name, &stored.key, Some(&stored.json));
                self.index.set_relayed(name, &stored.key, Some(stored.digest), object);
                tokio::task::consume_budget().await;
            }
        }
        self.index.change_cluster(name, |cluster| cluster.on_loaded(rows));
        Ok(())
    }

    /// Marks the clusters that are no longer heard, for ever.
    pub(super) async fn watch_for_silence(&self) {
        loop {
            let before = Instant::now();
            sleep(Duration::from_secs(1)).await;
            let is_able = before.elapsed() < STALL && self.index.lock().database_trouble.is_none();
            self.index.pass_time(now(), is_able);
        }
    }
}

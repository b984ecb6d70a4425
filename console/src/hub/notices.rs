//! Telling every replica that a cluster has changed, or was heard. A quiet cluster must cause no writes, so signs of life
//! go through no table.

use std::{collections::BTreeMap, time::Duration};

use arpscope_api::ClusterName;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::Hub;
use crate::intake::Heard;

/// How many notices share a message. One takes under 170 bytes, and a message may take 8,000.
const NOTICES_A_MESSAGE: usize = 45;
/// How long a sign of life from a connected cluster may wait for others to share its message.
const ROUTINE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

/// What there is to know of one cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notice {
    /// Whether the cluster's rows have changed.
    pub(super) changed: bool,
    pub(super) heard: Option<Heard>,
}

impl Notice {
    pub(super) const CHANGED: Self = Self { changed: true, heard: None };

    pub(super) fn add(&mut self, other: Self) {
        self.changed |= other.changed;
        self.heard = self.heard.take().max(other.heard);
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Message {
    from: u64,
    /// Whether the sender has just begun to listen, and asks what the others have heard.
    is_hello: bool,
    notices: Vec<(String, Notice)>,
}

/// The notices that the other replicas have yet to be sent.
pub(super) struct Notices {
    /// Tells this replica's messages from the others'.
    replica: u64,
    unsent: Mutex<BTreeMap<ClusterName, Notice>>,
    is_urgent: Notify,
}

impl Notices {
    pub(super) fn new() -> Self {
        Self { replica: fastrand::u64(..), unsent: Mutex::default(), is_urgent: Notify::new() }
    }

    fn add(&self, cluster: &ClusterName, notice: Notice) {
        self.unsent.lock().entry(cluster.clone()).or_default().add(notice);
    }
}

impl Hub {
    /// Tells every replica, this one included.
    pub(super) fn announce(&self, cluster: &ClusterName, notice: Notice) {
        if self.store.is_shared() {
            let is_connected =
                self.index.lock().clusters.get(cluster).is_some_and(|known| known.contact.is_connected());
            if notice.changed || !is_connected {
                self.notices.is_urgent.notify_one();
            }
            self.notices.add(cluster, notice.clone());
        }
        self.queue.add(cluster, notice);
    }

    /// Exchanges notices with the other replicas, for ever. It ends at once if there can be none.
    pub(super) async fn share_notices(&self) {
        if self.store.is_shared() {
            tokio::join!(self.send_notices(), self.receive_notices());
        }
    }

    async fn send(&self, message: Message) -> anyhow::Result<()> {
        self.store.broadcast(&serde_json::to_string(&Message { from: self.notices.replica, ..message })?).await
    }

    /// A notice that is lost does no lasting harm: the relay's next request makes another, and revisions are compared.
    async fn send_notices(&self) {
        loop {
            drop(timeout(ROUTINE, self.notices.is_urgent.notified()).await);
            let unsent = std::mem::take(&mut *self.notices.unsent.lock());
            let unsent: Vec<_> = unsent.into_iter().map(|(cluster, notice)| (cluster.to_string(), notice)).collect();
            for notices in unsent.chunks(NOTICES_A_MESSAGE) {
                if let Err(error) = self.send(Message { notices: notices.to_vec(), ..Message::default() }).await {
                    tracing::debug!("cannot tell the other replicas: {error:#}");
                }
            }
        }
    }

    async fn receive_notices(&self) {
        loop {
            // A console with no other clusters needs no connection for this.
            if !self.index.lock().clusters.is_empty() {
                let Err(error) = self.listen().await;
                tracing::debug!("cannot hear the other replicas: {error:#}");
            }
            sleep(RETRY).await;
        }
    }

    async fn listen(&self) -> anyhow::Result<std::convert::Infallible> {
        let mut listener = self.store.listen().await?;
        self.send(Message { is_hello: true, ..Message::default() }).await?;
        self.queue.compare_revisions();
        loop {
            let message: Message = serde_json::from_str(&listener.next().await?).unwrap_or_default();
            if message.from == self.notices.replica {
                continue;
            }
            for (cluster, notice) in message.notices {
                self.queue.add(&ClusterName::new(&cluster), notice);
            }
            if message.is_hello {
                for (name, cluster) in self.index.lock().clusters.iter() {
                    self.notices.add(name, Notice { changed: false, heard: cluster.last_heard() });
                }
                self.notices.is_urgent.notify_one();
            }
        }
    }
}

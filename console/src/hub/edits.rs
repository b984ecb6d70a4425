//! The hub's orders to a cluster: edits of its Devices, and requests for its agents' backlogs.

use std::time::Duration;

use arpscope_api::{ClusterName, Sequence};
use tokio::time::timeout;

use super::{Hub, notices::Notice};
use crate::store::{Amendment, RelayedEdit, Revision};

/// The most edits that wait for one cluster, or that it has refused and nobody has dismissed.
const MAX_EDITS: usize = 100;
/// How long the person who made an edit waits for the cluster's answer. After that, the edit shows as pending.
const PATIENCE: Duration = Duration::from_secs(3);

/// What has come of an edit so far.
#[derive(Debug, PartialEq)]
pub(crate) enum Fate {
    Applied,
    Pending,
    /// The edit was not made, for this reason.
    Refused(String),
}

impl Hub {
    async fn commit(&self, cluster: &ClusterName, amendment: Amendment) -> anyhow::Result<Revision> {
        let revision = amendment.commit().await?;
        self.announce(cluster, Notice::CHANGED);
        Ok(revision)
    }

    /// Asks for an observer's backlog from a number on, or with None stops asking.
    pub(crate) async fn request_backlog(&self, observer: &str, from: Option<Sequence>) -> anyhow::Result<()> {
        let cluster = ClusterName::new(ClusterName::of(observer).unwrap_or_default());
        let observer = ClusterName::strip(observer);
        if self
            .index
            .lock()
            .clusters
            .get(&cluster)
            .is_none_or(|known| known.rows.requests.get(observer) == from.as_ref())
        {
            return Ok(());
        }
        let mut amendment = self.store.amend(&cluster).await?;
        amendment.set_request(observer, from).await?;
        self.commit(&cluster, amendment).await.map(drop)
    }

    /// Has every replica read a cluster's orders again.
    pub(crate) async fn renew_orders(&self, cluster: &ClusterName) -> anyhow::Result<()> {
        self.commit(cluster, self.store.amend(cluster).await?).await.map(drop)
    }

    /// Sends an edit to its cluster, and waits a moment for the answer.
    pub(crate) async fn order(&self, cluster: &ClusterName, edit: RelayedEdit) -> anyhow::Result<Fate> {
        let mut amendment = self.store.amend(cluster).await?;
        let others = amendment.edits().await?;
        match others.iter().find(|other| other.order.device == edit.order.device) {
            Some(refused) if refused.refusal.is_some() => amendment.remove_edit(&refused.order.id).await?,
            // The form was sent twice.
            Some(same) if same.order.action == edit.order.action => return Ok(Fate::Pending),
            Some(_) => {
                let problem = "An earlier edit of this Device is still pending. Wait for that one, or withdraw it.";
                return Ok(Fate::Refused(problem.to_owned()));
            }
            None if others.len() >= MAX_EDITS => {
                return Ok(Fate::Refused(format!("{cluster} has {MAX_EDITS} edits that are pending or were refused.")));
            }
            None => {}
        }
        amendment.add_edit(&edit).await?;
        let revision = self.commit(cluster, amendment).await?;
        let fate = timeout(PATIENCE, self.fate(cluster, &edit.order.id, revision)).await.unwrap_or(Fate::Pending);
        if matches!(fate, Fate::Refused(_)) {
            // The form tells the person, so no page has to.
            self.withdraw(cluster, &edit.order.id).await?;
        }
        Ok(fate)
    }

    /// Waits until the index has an edit, which was stored at this revision, and then until the cluster has answered.
    async fn fate(&self, cluster: &ClusterName, id: &str, revision: Revision) -> Fate {
        let fate = self.index.wait_for_cluster(cluster, |known| {
            match known.rows.edits.iter().find(|edit| edit.order.id == id) {
                _ if known.rows.revision < revision => None,
                None => Some(Fate::Applied),
                Some(edit) if edit.refusal.is_none() && !known.contact.is_connected() => Some(Fate::Pending),
                Some(edit) => edit.refusal.clone().map(Fate::Refused),
            }
        });
        fate.await.unwrap_or(Fate::Pending)
    }

    /// Takes back a pending edit, or dismisses one that was refused.
    pub(crate) async fn withdraw(&self, cluster: &ClusterName, id: &str) -> anyhow::Result<()> {
        let mut amendment = self.store.amend(cluster).await?;
        amendment.remove_edit(id).await?;
        let revision = self.commit(cluster, amendment).await?;
        let shown = self.index.wait_for_cluster(cluster, |known| (known.rows.revision >= revision).then_some(()));
        drop(timeout(PATIENCE, shown).await);
        Ok(())
    }
}

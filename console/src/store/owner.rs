//! Which cluster a PostgreSQL database belongs to. Replicas share a database, so without this the console of another
//! cluster would take itself for a standby, and serve machines that are not its own.

use anyhow::ensure;
use sqlx::{AnyConnection, Row};
use tokio::sync::OnceCell;

use super::sql::Sql;
use crate::cluster::cluster_uid;

pub(crate) struct ThisCluster {
    kube: kube::Client,
    uid: OnceCell<String>,
    /// The cluster that this one replaces, and whose database it may therefore have.
    replaces: Option<String>,
}

impl ThisCluster {
    pub(crate) fn new(kube: kube::Client, replaces: Option<String>) -> Self {
        Self { kube, uid: OnceCell::new(), replaces }
    }

    async fn uid(&self) -> anyhow::Result<&str> {
        Ok(self.uid.get_or_try_init(|| cluster_uid(&self.kube)).await?)
    }

    /// The database's owner. A database that has none becomes this cluster's, and so does that of the replaced cluster.
    pub(super) async fn owner_of(&self, connection: &mut AnyConnection) -> anyhow::Result<String> {
        let uid = self.uid().await?;
        loop {
            let rows = Sql::new("SELECT uid FROM cluster").fetch(connection).await?;
            let claim = match rows.first().map(|row| row.try_get::<String, _>("uid")).transpose()? {
                None => Sql::new("INSERT INTO cluster (id, uid)").with("VALUES (1, ?) ON CONFLICT DO NOTHING", [uid]),
                Some(owner) if owner != uid && self.replaces.as_ref() == Some(&owner) => {
                    Sql::new("UPDATE cluster").with("SET uid = ? WHERE uid = ?", [uid, &owner])
                }
                Some(owner) => return Ok(owner),
            };
            claim.fetch(connection).await?;
        }
    }

    /// Fails unless `owner` is this cluster.
    pub(super) fn require(&self, owner: &str) -> anyhow::Result<()> {
        ensure!(
            self.uid.get().is_some_and(|uid| uid == owner),
            "it holds the history of another cluster: give each cluster a database of its own or, if this cluster \
             replaces that one, set the chart's console.replacesCluster to {owner}"
        );
        Ok(())
    }
}

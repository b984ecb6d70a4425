//! What other clusters last said, and what the hub asks of them. A push reaches one replica, and the others read it here.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::{ClusterName, Erasure, Sequence};
use serde::{Deserialize, Serialize};
use sqlx::{Any, Row, Transaction, any::AnyRow};
use tokio::sync::OwnedMutexGuard;

use super::{
    Store,
    sql::{self, Sql, Value, with_deadline},
    writer::{Upsert, to_json},
};
use crate::{
    intake::amend::{Amended, Tally},
    wire::{Digest, Edit, Erased, Key, Outcome, Trouble},
};

/// The most keys in one statement.
const KEYS_A_STATEMENT: usize = 200;

/// Counts the changes to a cluster's rows. It is 0 for a cluster that has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Revision(i64);

/// An edit that its cluster has not applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RelayedEdit {
    pub(crate) order: Edit,
    pub(crate) at: i64,
    /// What pages call the machine, and the address of its page.
    pub(crate) title: String,
    pub(crate) url: String,
    /// The UID of the EdgeCluster that the edit was made under.
    #[serde(default)]
    pub(crate) enrolment: Option<String>,
    /// Why the cluster refused the edit. None while the edit is pending.
    #[serde(skip)]
    pub(crate) refusal: Option<String>,
}

/// All that is stored of a cluster, apart from the objects themselves.
#[derive(Debug, Default)]
pub(crate) struct ClusterRows {
    pub(crate) revision: Revision,
    pub(crate) refusal: Option<Trouble>,
    pub(crate) digests: BTreeMap<Key, Digest>,
    /// The first entry that the recorder lacks, by the name that the observer has in its cluster.
    pub(crate) requests: BTreeMap<String, Sequence>,
    /// The oldest first.
    pub(crate) edits: Vec<RelayedEdit>,
    /// What the hub has done about the markers on the cluster's Sites.
    pub(crate) erased: Vec<Erased>,
}

/// One object, as its relay sent it.
pub(crate) struct StoredObject {
    pub(crate) key: Key,
    pub(crate) digest: Digest,
    pub(crate) json: String,
}

impl StoredObject {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        Ok(Self {
            key: sql::parsed(row, "name")?,
            digest: Digest(row.try_get("digest")?),
            json: row.try_get("object")?,
        })
    }
}

fn of_cluster(query: &'static str, cluster: &ClusterName) -> Sql {
    Sql::new(query).with("WHERE cluster = ?", [&**cluster])
}

fn objects(cluster: &ClusterName, keys: &[&Key]) -> Sql {
    let all = of_cluster("SELECT name, digest, object FROM relayed_objects", cluster);
    all.push("AND name IN").list(keys.iter().map(|key| key.as_str()))
}

fn read_edit(row: &AnyRow) -> anyhow::Result<RelayedEdit> {
    Ok(RelayedEdit { refusal: row.try_get("refusal")?, ..sql::json(row, "edit")? })
}

impl Store {
    /// The revision of every cluster that has rows.
    pub(crate) async fn revisions(&self) -> anyhow::Result<BTreeMap<ClusterName, Revision>> {
        let rows = self.fetch(Sql::new("SELECT name, revision FROM relays")).await?;
        rows.iter()
            .map(|row| Ok((ClusterName::new(row.try_get("name")?), Revision(row.try_get("revision")?))))
            .collect()
    }

    /// A cluster's rows. They are at least as new as the revision that they come with.
    pub(crate) async fn cluster_rows(&self, cluster: &ClusterName) -> anyhow::Result<ClusterRows> {
        let found =
            self.fetch(Sql::new("SELECT revision, refusal FROM relays").with("WHERE name = ?", [&**cluster])).await?;
        let Some(row) = found.first() else { return Ok(ClusterRows::default()) };
        let refusal = row.try_get::<Option<&str>, _>("refusal")?.and_then(|json| serde_json::from_str(json).ok());
        let mut rows = ClusterRows { revision: Revision(row.try_get("revision")?), refusal, ..ClusterRows::default() };
        // The edits are read first, so that one is never seen as done before the Device is seen as changed.
        for row in self.fetch(of_cluster("SELECT edit, refusal FROM relayed_edits", cluster)).await? {
            rows.edits.push(read_edit(&row)?);
        }
        rows.edits.sort_by_key(|edit| edit.at);
        for row in self.fetch(of_cluster("SELECT observer, number FROM relayed_requests", cluster)).await? {
            rows.requests.insert(row.try_get("observer")?, sql::parsed(&row, "number")?);
        }
        let erased = of_cluster("SELECT site, marker, outcome FROM erasures", cluster)
            .push("AND outcome IS NOT NULL ORDER BY id");
        for row in self.fetch(erased).await? {
            let site = ClusterName::strip(row.try_get("site")?).to_owned();
            rows.erased.push(Erased {
                site,
                id: sql::json::<Erasure>(&row, "marker")?.id,
                outcome: sql::parsed(&row, "outcome")?,
            });
        }
        rows.digests = self.digests(cluster).await?;
        Ok(rows)
    }

    pub(crate) async fn digests(&self, cluster: &ClusterName) -> anyhow::Result<BTreeMap<Key, Digest>> {
        let rows = self.fetch(of_cluster("SELECT name, digest FROM relayed_objects", cluster)).await?;
        rows.iter().map(|row| Ok((sql::parsed(row, "name")?, Digest(row.try_get("digest")?)))).collect()
    }

    /// Those of these objects that are stored. Ask for a few at a time.
    pub(crate) async fn objects(&self, cluster: &ClusterName, keys: &[&Key]) -> anyhow::Result<Vec<StoredObject>> {
        self.fetch(objects(cluster, keys)).await?.iter().map(StoredObject::read).collect()
    }

    /// Begins to change a cluster's rows. Any other change to them waits, on any replica, until this one has ended.
    pub(crate) async fn amend(&self, cluster: &ClusterName) -> anyhow::Result<Amendment> {
        self.require_trust()?;
        let turn = self.turns.take().await;
        let mut transaction = with_deadline(self.pool.begin_with(self.dialect.begin())).await?;
        let claim = Sql::new("INSERT INTO relays (name, revision, sites)")
            .with("VALUES (?, 1, '[]')", [&**cluster])
            .push("ON CONFLICT (name) DO UPDATE SET revision = relays.revision + 1 RETURNING revision, sites");
        let rows = claim.fetch(&mut transaction).await?;
        let row = rows.first().ok_or_else(|| anyhow::anyhow!("the cluster's row was not stored"))?;
        let revision = Revision(row.try_get("revision")?);
        Ok(Amendment {
            cluster: cluster.clone(),
            revision,
            named_sites: sql::json(row, "sites")?,
            transaction,
            _turn: turn,
        })
    }
}

/// A transaction on one cluster's rows. Dropping it changes nothing.
pub(crate) struct Amendment {
    cluster: ClusterName,
    revision: Revision,
    /// Every Site that the cluster has ever named.
    pub(crate) named_sites: BTreeSet<String>,
    transaction: Transaction<'static, Any>,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Amendment {
    async fn run(&mut self, sql: Sql) -> anyhow::Result<Vec<AnyRow>> {
        sql.fetch(&mut self.transaction).await
    }

    fn of_cluster(&self, query: &'static str) -> Sql {
        of_cluster(query, &self.cluster)
    }

    pub(crate) async fn commit(self) -> anyhow::Result<Revision> {
        with_deadline(self.transaction.commit()).await.map(|()| self.revision)
    }

    /// What each stored object counts for.
    pub(crate) async fn tallies(&mut self) -> anyhow::Result<BTreeMap<Key, Tally>> {
        let rows =
            self.run(self.of_cluster("SELECT name, digest, site, machines, weight FROM relayed_objects")).await?;
        let read = |row: &AnyRow| {
            let count = |column: &str| anyhow::Ok(usize::try_from(row.try_get::<i64, _>(column)?)?);
            let digest = Digest(row.try_get("digest")?);
            let tally =
                Tally { digest, site: row.try_get("site")?, machines: count("machines")?, weight: count("weight")? };
            Ok((sql::parsed(row, "name")?, tally))
        };
        rows.iter().map(read).collect()
    }

    /// The JSON of these objects.
    pub(crate) async fn objects(&mut self, keys: &[&Key]) -> anyhow::Result<BTreeMap<Key, String>> {
        let mut found = BTreeMap::new();
        for keys in keys.chunks(KEYS_A_STATEMENT) {
            for row in self.run(objects(&self.cluster, keys)).await? {
                let StoredObject { key, json, .. } = StoredObject::read(&row)?;
                found.insert(key, json);
            }
        }
        Ok(found)
    }

    /// Stores the outcome of a push.
    pub(crate) async fn store(&mut self, amended: Amended) -> anyhow::Result<()> {
        for keys in amended.deleted.chunks(KEYS_A_STATEMENT) {
            let delete = self.of_cluster("DELETE FROM relayed_objects").push("AND name IN");
            self.run(delete.list(keys.iter().map(Key::as_str))).await?;
        }
        let mut upsert = Upsert::new(
            "INSERT INTO relayed_objects (cluster, name, digest, site, machines, weight, object)",
            "ON CONFLICT (cluster, name) DO UPDATE SET digest = excluded.digest, site = excluded.site, \
             machines = excluded.machines, weight = excluded.weight, object = excluded.object",
        );
        for (key, (tally, json)) in amended.stored {
            upsert.rows.push(vec![
                (*self.cluster).into(),
                key.as_str().into(),
                tally.digest.0.as_str().into(),
                Value::text(tally.site),
                (tally.machines as i64).into(),
                (tally.weight as i64).into(),
                Value::Text(Some(json)),
            ]);
        }
        upsert.run(&mut self.transaction).await?;
        let values = [to_json(&amended.named_sites), (*self.cluster).into()];
        self.run(Sql::new("UPDATE relays").with("SET sites = ? WHERE name = ?", values)).await.map(drop)
    }

    pub(crate) async fn set_refusal(&mut self, refusal: Option<&Trouble>) -> anyhow::Result<()> {
        let values = [refusal.map_or(Value::Text(None), to_json), (*self.cluster).into()];
        self.run(Sql::new("UPDATE relays").with("SET refusal = ? WHERE name = ?", values)).await.map(drop)
    }

    /// Asks for an observer's backlog from a number on, or with None stops asking.
    pub(crate) async fn set_request(&mut self, observer: &str, from: Option<Sequence>) -> anyhow::Result<()> {
        self.run(self.of_cluster("DELETE FROM relayed_requests").with("AND observer = ?", [observer])).await?;
        let Some(from) = from else { return Ok(()) };
        let insert = Sql::new("INSERT INTO relayed_requests (cluster, observer, number) VALUES");
        self.run(insert.list([&*self.cluster, observer, &from.to_string()])).await.map(drop)
    }

    pub(crate) async fn edits(&mut self) -> anyhow::Result<Vec<RelayedEdit>> {
        self.run(self.of_cluster("SELECT edit, refusal FROM relayed_edits")).await?.iter().map(read_edit).collect()
    }

    pub(crate) async fn add_edit(&mut self, edit: &RelayedEdit) -> anyhow::Result<()> {
        let [cluster, id, device] = [&*self.cluster, &edit.order.id, &edit.order.device.to_string()].map(Value::from);
        let insert = Sql::new("INSERT INTO relayed_edits (cluster, id, device, edit) VALUES");
        self.run(insert.list([cluster, id, device, to_json(edit)])).await.map(drop)
    }

    pub(crate) async fn remove_edit(&mut self, id: &str) -> anyhow::Result<()> {
        self.run(self.of_cluster("DELETE FROM relayed_edits").with("AND id = ?", [id])).await.map(drop)
    }

    /// An edit that was applied is done with. One that was refused stays until someone has read why.
    pub(crate) async fn conclude_edit(&mut self, Outcome { id, refusal }: &Outcome) -> anyhow::Result<()> {
        let Some(refusal) = refusal else { return self.remove_edit(id).await };
        let update = Sql::new("UPDATE relayed_edits").with("SET refusal = ?", [refusal.as_str()]);
        self.run(update.with("WHERE cluster = ? AND id = ?", [&*self.cluster, id])).await.map(drop)
    }

    /// Deletes all the cluster's rows in these tables. Its history stays.
    pub(crate) async fn remove_cluster(&mut self) -> anyhow::Result<()> {
        for delete in ["DELETE FROM relayed_objects", "DELETE FROM relayed_requests", "DELETE FROM relayed_edits"] {
            self.run(self.of_cluster(delete)).await?;
        }
        self.run(Sql::new("DELETE FROM relays").with("WHERE name = ?", [&*self.cluster])).await.map(drop)
    }
}

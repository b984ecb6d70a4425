//! Erasing a machine from the database, down to the bytes of SQLite's file.

use anyhow::ensure;
use arpscope_api::{Erasure, ErasureOutcome};
use arpscope_notation::Mac;
use sqlx::{AssertSqlSafe, Executor, Row, any::AnyRow};

use super::{
    Store, Writer,
    sql::{self, Sql, Value},
    writer::to_json,
};

#[derive(Clone, Debug)]
pub(crate) struct StoredErasure {
    pub(crate) site: String,
    pub(crate) marker: Erasure,
    /// The cluster whose Site carries the marker, which is empty for the console's own. None if it is only in here.
    pub(crate) cluster: Option<String>,
    /// None until the recorder has acted.
    pub(crate) outcome: Option<ErasureOutcome>,
}

impl StoredErasure {
    /// Whether the recorder has acted, and has not refused.
    pub(crate) fn is_granted(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome != ErasureOutcome::Declared)
    }

    /// The other cluster that the marker has come from.
    pub(crate) fn relayed_from(&self) -> Option<&str> {
        self.cluster.as_deref().filter(|cluster| !cluster.is_empty())
    }

    fn insert(&self) -> Sql {
        let values = [
            self.site.as_str().into(),
            self.marker.id.as_str().into(),
            Value::text(self.cluster.as_ref()),
            to_json(&self.marker),
        ];
        Sql::new("INSERT INTO erasures (site, id, cluster, marker) VALUES").list(values).push("ON CONFLICT DO NOTHING")
    }

    fn only(&self, sql: Sql) -> Sql {
        sql.with("WHERE site = ? AND id = ?", [self.site.as_str(), &self.marker.id])
    }
}

/// Whether a pragma's answer begins with a 0.
fn is_zero(answer: &[AnyRow]) -> bool {
    answer.first().is_some_and(|row| row.try_get(0).ok() == Some(0_i64))
}

impl Store {
    pub(crate) async fn add_erasure(&self, erasure: &StoredErasure) -> anyhow::Result<()> {
        self.write(erasure.insert()).await
    }

    pub(crate) async fn erasures(&self) -> anyhow::Result<Vec<StoredErasure>> {
        let rows = self.fetch(Sql::new("SELECT site, cluster, marker, outcome FROM erasures")).await?;
        let erasures = rows.iter().map(|row| {
            let (site, cluster) = (row.try_get("site")?, row.try_get("cluster")?);
            Ok(StoredErasure {
                site,
                cluster,
                marker: sql::json(row, "marker")?,
                outcome: sql::optional(row, "outcome")?,
            })
        });
        erasures.collect()
    }

    pub(crate) async fn conclude_erasure(&self, erasure: &StoredErasure) -> anyhow::Result<()> {
        self.write(erasure.only(Sql::new("UPDATE erasures").with("SET outcome = ?", [Value::text(erasure.outcome)])))
            .await
    }

    pub(crate) async fn remove_erasure(&self, erasure: &StoredErasure) -> anyhow::Result<()> {
        self.write(erasure.only(Sql::new("DELETE FROM erasures"))).await
    }

    /// Whether any Device of a Site has ever had a MAC.
    pub(crate) async fn was_declared(&self, site: &str, mac: Mac) -> anyhow::Result<bool> {
        let sql = Sql::new("SELECT 1 FROM links")
            .with("WHERE site = ? AND mac = ? UNION ALL", [Value::from(site), mac.into()])
            .with("SELECT 1 FROM edits WHERE site = ? AND record LIKE ? LIMIT 1", [site, &format!("%{mac}%")]);
        Ok(!self.fetch(sql).await?.is_empty())
    }

    /// The MAC that a marker is of, if the Site's history has it.
    pub(crate) async fn find_erased(
        &self,
        StoredErasure { site, marker, .. }: &StoredErasure,
    ) -> anyhow::Result<Option<Mac>> {
        // Other machines' changes and the incidents may outlast a machine's own record.
        for select in
            ["SELECT mac FROM machines", "SELECT DISTINCT other_mac FROM changes", "SELECT record FROM incidents"]
        {
            let rows = self.fetch(Sql::new(select).with("WHERE site = ?", [site.as_str()])).await?;
            if let Some(mac) = rows.iter().find_map(|row| marker.find_in(row.try_get(0).ok()?)) {
                return Ok(Some(mac));
            }
        }
        Ok(None)
    }

    /// Notes that SQLite's file must be scrubbed. The note is in the file's header, so it outlasts a restart.
    pub(crate) async fn owe_scrub(&self) -> anyhow::Result<()> {
        if self.file.is_some() {
            self.write(Sql::new("PRAGMA user_version = 1")).await?;
        }
        Ok(())
    }

    /// Writes SQLite's file afresh if that is owed, since its pages and its log keep copies of rows that are gone. That
    /// takes room for two more copies, and nothing else is written meanwhile.
    pub(crate) async fn scrub(&self, writer: &mut Writer) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        if is_zero(&self.fetch(Sql::new("PRAGMA user_version")).await?) {
            return Ok(());
        }
        let _turn = self.turns.take().await;
        let connection = &mut writer.connection;
        let on_disk = format!("{}; VACUUM", file.working_on_disk());
        let rewritten = connection.execute(AssertSqlSafe(on_disk)).await.map_err(sql::cause);
        file.on_rewritten();
        connection.execute(self.dialect.settings()).await.map_err(sql::cause)?;
        let checkpoint = Sql::new("PRAGMA wal_checkpoint(TRUNCATE)").fetch(connection).await?;
        rewritten?;
        ensure!(is_zero(&checkpoint), "a backup or another reader holds it");
        Sql::new("PRAGMA user_version = 0").fetch(connection).await?;
        Ok(())
    }
}

impl Writer {
    /// Within a transaction, deletes a machine's own rows.
    pub(super) async fn delete_machine(&mut self, site: &str, mac: &str) -> anyhow::Result<()> {
        for table in ["changes", "outages", "gaps", "holdings", "links", "machines"] {
            let delete = Sql::new("DELETE FROM").push(table).with("WHERE mac = ? AND site = ?", [mac, site]);
            delete.fetch(&mut self.connection).await?;
        }
        Ok(())
    }

    /// Deletes a machine's history. Where something else's record names it, a MAC of zeros takes its place.
    pub(crate) async fn erase(&mut self, site: &str, mac: Mac) -> anyhow::Result<()> {
        let (mac, zeros, pattern) = (mac.to_string(), Mac::ZERO.to_string(), format!("%{mac}%"));
        self.begin().await?;
        self.delete_machine(site, &mac).await?;
        let as_other = Sql::new("DELETE FROM changes").with("WHERE other_mac = ? AND site = ?", [mac.as_str(), site]);
        as_other.fetch(&mut self.connection).await?;
        for (table, column, of_site) in [
            ("machines", "record", "site = ?"),
            ("sites", "record", "name = ?"),
            ("incidents", "record", "site = ?"),
            ("incidents", "acknowledgement", "site = ?"),
            ("outbox", "message", "incident IN (SELECT id FROM incidents WHERE site = ?)"),
        ] {
            let set = Sql::new("UPDATE").push(table).push("SET").push(column).push("= replace(").push(column);
            let update = set.with(", ?, ?) WHERE", [mac.as_str(), &zeros]).with(of_site, [site]);
            update.push("AND").push(column).with("LIKE ?", [pattern.as_str()]).fetch(&mut self.connection).await?;
        }
        self.commit().await
    }
}

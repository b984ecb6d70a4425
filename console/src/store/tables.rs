//! Reading whole tables for a backup, and filling them from one.

use std::ops::Range;

use anyhow::{Context, ensure};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row};

use super::{
    Dialect, MIGRATIONS, Store, Writer,
    sql::{self, Sql, Value, with_deadline},
    writer::ROWS_A_STATEMENT,
};

/// Rows are inserted once they have this many bytes of text, if there are not enough of them before.
const BYTES_A_STATEMENT: usize = 1 << 20;
/// A backup that is restored within this many seconds leaves no gap. The console takes as long a pause of its own in stride.
const NO_GAP_WITHIN: i64 = 120;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Null,
    Number(i64),
    Text(String),
}

pub(crate) struct Table {
    pub(crate) name: &'static str,
    /// The names, of which those of numbers begin with #.
    columns: &'static str,
}

/// What a backup holds. The other tables have sessions, markers of machines to forget, and what must not be done or
/// believed a second time.
pub(crate) const TABLES: [Table; 18] = [
    Table { name: "alive", columns: "#id #at" },
    Table { name: "sites", columns: "name record" },
    Table { name: "cursors", columns: "name record" },
    Table {
        name: "machines",
        columns: "site mac record title words state type #is_listed #is_guest #last_heard #unobserved_since #first_seen",
    },
    Table { name: "changes", columns: "#id #at site kind mac ip other_mac other_ip #since old new" },
    Table { name: "outages", columns: "site mac #since #until" },
    Table { name: "gaps", columns: "site mac #since #until" },
    Table { name: "holdings", columns: "site mac ip #since #until" },
    Table { name: "links", columns: "site mac device #since #until" },
    Table { name: "relays", columns: "name #revision sites refusal" },
    Table { name: "relayed_objects", columns: "cluster name digest site #machines #weight object" },
    Table { name: "casebooks", columns: "name record" },
    Table { name: "incidents", columns: "id site #severity #opened_at #closed_at record acknowledgement #is_news" },
    Table { name: "maintenance", columns: "id site device #since #until reason author #is_news" },
    Table { name: "outbox", columns: "#id receiver incident digest #at message #attempts #finished_at failure" },
    Table { name: "edits", columns: "#id #at site device record" },
    Table { name: "entries", columns: "site device #since #until #edit mark #is_first presence category title" },
    Table { name: "terms", columns: "site #since record" },
];

impl Table {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.columns.split(' ').map(|column| column.trim_start_matches('#'))
    }

    fn are_numbers(&self) -> impl Iterator<Item = bool> {
        self.columns.split(' ').map(|column| column.starts_with('#'))
    }

    fn insert(&self) -> Sql {
        let mut columns = self.columns();
        let sql = Sql::new("INSERT INTO").push(self.name).push("(").push(columns.next().unwrap_or_default());
        columns.fold(sql, |sql, column| sql.push(",").push(column)).push(") VALUES")
    }
}

/// The database as it was at one moment. It holds no writer up.
pub(crate) struct Snapshot(AnyConnection);

impl Snapshot {
    pub(crate) async fn for_each_row(
        &mut self,
        table: &Table,
        mut visit: impl FnMut(Vec<Cell>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let select = format!("SELECT {} FROM {}", Vec::from_iter(table.columns()).join(", "), table.name);
        let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(&mut self.0);
        while let Some(row) = rows.try_next().await.map_err(sql::cause)? {
            let cell = |(index, is_a_number)| match is_a_number {
                true => Ok(row.try_get::<Option<i64>, _>(index)?.map_or(Cell::Null, Cell::Number)),
                false => Ok(row.try_get::<Option<String>, _>(index)?.map_or(Cell::Null, Cell::Text)),
            };
            visit(table.are_numbers().enumerate().map(cell).collect::<sqlx::Result<_>>()?)?;
        }
        Ok(())
    }
}

/// One transaction that fills an empty database. Dropping it changes nothing.
pub(crate) struct Restore {
    writer: Writer,
    /// The statements that make the indexes again. That is several times faster than adding to them row by row.
    indexes: Vec<String>,
    /// The statement that is being put together, its table, and how many rows and bytes it has.
    pending: Option<(Sql, &'static str, usize, usize)>,
}

impl Restore {
    async fn flush(&mut self) -> anyhow::Result<()> {
        let Some((sql, table, ..)) = self.pending.take() else { return Ok(()) };
        sql.fetch(&mut self.writer.connection).await.map(drop).with_context(|| format!("cannot fill the table {table}"))
    }

    pub(crate) async fn add(&mut self, table: &Table, cells: Vec<Cell>) -> anyhow::Result<()> {
        let is_due = |&(_, name, rows, bytes): &(Sql, &str, usize, usize)| {
            name != table.name || rows >= ROWS_A_STATEMENT || bytes >= BYTES_A_STATEMENT
        };
        if self.pending.as_ref().is_some_and(is_due) {
            self.flush().await?;
        }
        let size: usize = cells.iter().map(|cell| if let Cell::Text(text) = cell { text.len() } else { 0 }).sum();
        let is_whole = cells.len() == table.columns().count();
        let values = cells.into_iter().zip(table.are_numbers()).map(|cell| match cell {
            (Cell::Null, true) => Some(Value::Number(None)),
            (Cell::Null, false) => Some(Value::Text(None)),
            (Cell::Number(number), true) => Some(number.into()),
            (Cell::Text(text), false) => Some(Value::Text(Some(text))),
            _ => None,
        });
        let values: Vec<Value> = values
            .collect::<Option<_>>()
            .filter(|_| is_whole)
            .context("it is damaged: a row does not fit its table")?;
        let (sql, rows, bytes) = self
            .pending
            .take()
            .map_or_else(|| (table.insert(), 0, 0), |(sql, _, rows, bytes)| (sql.push(","), rows, bytes));
        self.pending = Some((sql.list(values), table.name, rows + 1, bytes + size));
        Ok(())
    }

    /// Commits. `lost` is the time from the backup until now.
    pub(crate) async fn finish(mut self, lost: Range<i64>) -> anyhow::Result<()> {
        self.flush().await?;
        // These and the commit take longer than any other statement may.
        for index in self.indexes {
            self.writer.connection.execute(AssertSqlSafe(index)).await.map_err(sql::cause)?;
        }
        self.writer.mark_casebooks_restored().await?;
        // They may have been sent since the backup.
        let unsent = Sql::new("UPDATE outbox SET failure = 'it was waiting when the backup was taken',");
        let mut statements = vec![unsent.with("finished_at = ? WHERE finished_at IS NULL", [lost.end])];
        if lost.end - lost.start > NO_GAP_WITHIN {
            let watched = "FROM machines WHERE is_listed = 1 AND first_seen IS NOT NULL";
            let gaps = Sql::new("INSERT INTO gaps (site, mac, since, until) SELECT site, mac,")
                .with("?, ?", [lost.start, lost.end]);
            let notices = Sql::new("INSERT INTO changes (id, at, since, site, kind)")
                .with(
                    "SELECT ? + ROW_NUMBER() OVER (ORDER BY site), ?, ?,",
                    [self.writer.last_change().await?, lost.end, lost.start],
                )
                .push("site, 'Unobserved'");
            statements.extend([
                gaps.push(watched).push("ON CONFLICT DO NOTHING"),
                notices.push(watched).push("GROUP BY site"),
            ]);
        }
        for statement in statements {
            statement.fetch(&mut self.writer.connection).await?;
        }
        self.writer.connection.execute("COMMIT").await.map_err(sql::cause)?;
        if self.writer.dialect == Dialect::Postgres {
            drop(self.writer.connection.execute("VACUUM ANALYZE").await);
        }
        sqlx::Connection::close(self.writer.connection).await.map_err(sql::cause)
    }
}

impl Store {
    pub(crate) async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        self.file.as_ref().map_or(Ok(()), |file| file.require())?;
        let mut connection = self.connect().await?;
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        with_deadline(connection.execute(begin)).await?;
        let latest = Sql::new("SELECT MAX(version) FROM _sqlx_migrations")
            .fetch(&mut connection)
            .await
            .context("it has no history")?;
        let version: Option<i64> = latest.first().map(|row| row.try_get(0)).transpose()?;
        ensure!(
            version == Some(MIGRATIONS.len() as i64),
            "another release has last recorded into it: use that one, or start this one's console"
        );
        Ok(Snapshot(connection))
    }

    pub(crate) async fn restore(&self) -> anyhow::Result<Restore> {
        let mut writer = self.writer().await.context("cannot use the database")?;
        let has_no_recorder = writer.try_lead().await?;
        if let Some(file) = &self.file {
            with_deadline(writer.connection.execute(AssertSqlSafe(file.working_on_disk()))).await?;
        }
        writer.begin().await?;
        Sql::new("DELETE FROM alive").fetch(&mut writer.connection).await?;
        for table in &TABLES {
            let rows = Sql::new("SELECT 1 FROM").push(table.name).push("LIMIT 1").fetch(&mut writer.connection).await?;
            ensure!(
                rows.is_empty(),
                "the database has data already: name a new file or an empty database in --database"
            );
        }
        ensure!(has_no_recorder, "a console is recording into the database: stop it, or name another in --database");
        let all = match self.dialect {
            Dialect::Sqlite => {
                "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL AND tbl_name IN"
            }
            Dialect::Postgres => {
                "SELECT CAST(indexname AS TEXT), indexdef FROM pg_indexes \
                 WHERE schemaname = current_schema() AND indexdef NOT LIKE 'CREATE UNIQUE%' AND tablename IN"
            }
        };
        let mut indexes = Vec::new();
        for row in Sql::new(all).list(TABLES.iter().map(|table| table.name)).fetch(&mut writer.connection).await? {
            with_deadline(
                writer.connection.execute(AssertSqlSafe(format!("DROP INDEX \"{}\"", row.try_get::<&str, _>(0)?))),
            )
            .await?;
            indexes.push(row.try_get(1)?);
        }
        Ok(Restore { writer, indexes, pending: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{DatabaseArg, Retention};

    #[tokio::test]
    async fn a_backup_has_every_column_of_every_table_that_is_not_left_out_on_purpose() {
        let folder = tempfile::tempdir().unwrap();
        let database = DatabaseArg { database: format!("sqlite:{}/history.db", folder.path().display()) };
        let mut writer = Store::new(&database, Retention::default()).unwrap().writer().await.unwrap();
        let all = Sql::new("SELECT tables.name, group_concat(columns.name, ' ') FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns")
            .push("WHERE tables.type = 'table' AND tables.name NOT LIKE 'trigrams%' AND columns.name != 'number' GROUP BY 1");
        let left_out =
            "_sqlx_migrations cluster erasures failing_receivers relayed_edits relayed_requests sessions signatures";
        for row in all.fetch(&mut writer.connection).await.unwrap() {
            let (name, columns): (&str, &str) = (row.get(0), row.get(1));
            match TABLES.iter().find(|table| table.name == name) {
                Some(table) => assert_eq!(table.columns.replace('#', ""), columns),
                None => assert!(left_out.split(' ').any(|known| known == name), "{name}"),
            }
        }
    }
}

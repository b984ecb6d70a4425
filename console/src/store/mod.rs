//! The database, which is SQLite or PostgreSQL. One set of statements serves both, apart from `trigrams`.

mod casebooks;
mod changes;
mod channel;
mod edits;
mod erasures;
mod file;
mod holdings;
mod incidents;
mod intervals;
mod machines;
mod maintenance;
mod names;
mod outbox;
mod owner;
mod past;
mod register;
mod relayed;
mod retention;
mod sessions;
mod sql;
mod tables;
mod tenures;
mod trigrams;
mod writer;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use sqlx::{
    AnyPool, AssertSqlSafe, Executor, Row, SqlSafeStr,
    any::{AnyPoolOptions, AnyRow},
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};
use tokio::sync::OwnedMutexGuard;

pub(crate) use self::{
    changes::{ChangeFilter, StoredChange},
    edits::{EditFilter, StoredEdit},
    erasures::StoredErasure,
    holdings::StoredHolding,
    incidents::IncidentFilter,
    intervals::{IntervalFilter, MachinePeriod},
    machines::{MachineFilter, RowPosition, StoredMachine, StoredRow},
    outbox::Posted,
    owner::ThisCluster,
    relayed::{Amendment, ClusterRows, RelayedEdit, Revision},
    retention::Retention,
    sessions::StoredSession,
    tables::{Cell, TABLES},
    tenures::{Subject, Tenure},
    writer::{Updated, Writer},
};
use self::{file::DatabaseFile, sql::Sql};
use crate::history::{Cursor, Position};

/// The versions of the schema. Never change one that has been released: the database holds its checksum.
const MIGRATIONS: [(i64, &str, &str); 6] = [
    (1, "history", include_str!("../../migrations/0001_history.sql")),
    (2, "cluster", include_str!("../../migrations/0002_cluster.sql")),
    (3, "indexes", include_str!("../../migrations/0003_indexes.sql")),
    (4, "relays", include_str!("../../migrations/0004_relays.sql")),
    (5, "incidents", include_str!("../../migrations/0005_incidents.sql")),
    (6, "register", include_str!("../../migrations/0006_register.sql")),
];

/// With a write-ahead log, pages are read while history is written. A power cut may then undo the last transactions,
/// but it undoes their cursors too, so the journals are read again.
const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; \
    PRAGMA cache_size = -4000; PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = ON";
/// The server must notice a recorder whose node has died, or its lock is never freed. The best plan for a statement depends
/// on its values, and no statement takes long enough to gain from being compiled.
const POSTGRES_SETTINGS: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; \
    SET plan_cache_mode = force_custom_plan; SET jit = off";

#[derive(clap::Args)]
pub(crate) struct DatabaseArg {
    /// Where history is kept: sqlite:PATH, or postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(long, value_name = "URL", default_value = "sqlite:arpscope-history.db")]
    #[arg(env = "ARPSCOPE_DATABASE", hide_env_values = true)]
    pub(crate) database: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Sqlite,
    Postgres,
}

/// Takes turns at writing. SQLite allows one writer, and leaves the others to poll for its lock, so a busy one could keep
/// the rest out for ever.
#[derive(Clone)]
struct Turns(Option<Arc<tokio::sync::Mutex<()>>>);

impl Turns {
    async fn take(&self) -> Option<OwnedMutexGuard<()>> {
        Some(self.0.clone()?.lock_owned().await)
    }
}

impl Dialect {
    fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN",
        }
    }

    fn settings(self) -> &'static str {
        match self {
            Self::Sqlite => SQLITE_SETTINGS,
            Self::Postgres => POSTGRES_SETTINGS,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    dialect: Dialect,
    turns: Turns,
    /// None for PostgreSQL.
    file: Option<Arc<DatabaseFile>>,
    /// None until [`Self::belonging_to`] is called.
    cluster: Option<Arc<ThisCluster>>,
    /// Why nothing may be read: the database is damaged, or is not known to be this cluster's.
    distrust: Arc<Mutex<Option<String>>>,
    pub(crate) retention: Retention,
}

/// One page of an ordered list.
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// The value of `after` that gives the next page, if there is one.
    pub(crate) next: Option<String>,
}

impl<T> Page<T> {
    /// Makes a page from up to `limit + 1` items. The extra item shows that there is a next page.
    pub(crate) fn new(mut items: Vec<T>, limit: usize, position: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(position), items }
    }

    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

impl Store {
    /// Sets up the store. The connection is made on first use, so that the console can start while the database is
    /// down.
    pub(crate) fn new(DatabaseArg { database: url }: &DatabaseArg, retention: Retention) -> anyhow::Result<Self> {
        let (dialect, file) = match url.trim().split_once(':') {
            Some(("postgres" | "postgresql", _)) => (Dialect::Postgres, None),
            Some(("sqlite", path)) => (Dialect::Sqlite, Some(Arc::new(DatabaseFile::new(path)?))),
            _ => bail!("--database must be sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE"),
        };
        let url = file.as_ref().map_or_else(|| url.trim().to_owned(), |file| file.url());
        let settings = dialect.settings();
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new()
            .max_connections(6)
            .acquire_timeout(Duration::from_secs(3))
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(settings).await.map(drop) }))
            .connect_lazy(&url)
            .context("cannot read --database; in a password, write any of / ? # @ % as %2F %3F %23 %40 %25")?;
        let distrust = Arc::new(Mutex::new(Some("it can't be reached".to_owned())));
        let turns = Turns(file.as_ref().map(|_| Arc::default()));
        Ok(Self { pool, dialect, turns, file, cluster: None, distrust, retention })
    }

    /// Makes the store refuse a PostgreSQL database that belongs to another cluster.
    pub(crate) fn belonging_to(self, cluster: ThisCluster) -> Self {
        Self { cluster: (self.dialect == Dialect::Postgres).then(|| Arc::new(cluster)), ..self }
    }

    /// Stops all reads if a check of the database has failed.
    fn heed(&self, check: anyhow::Result<()>) -> anyhow::Result<()> {
        check.inspect_err(|error| *self.distrust.lock() = Some(format!("{error:#}")))
    }

    fn check_file(&self) -> anyhow::Result<()> {
        self.heed(self.file.as_ref().map_or(Ok(()), |file| file.check()))
    }

    /// Checks that the database is still sound, and still this cluster's. Reads are allowed only after this has passed.
    pub(crate) async fn check(&self, writer: &mut Writer) -> anyhow::Result<()> {
        self.check_file()?;
        if let Some(cluster) = &self.cluster {
            let owner = cluster.owner_of(&mut writer.connection).await?;
            self.heed(cluster.require(&owner))?;
        }
        *self.distrust.lock() = None;
        Ok(())
    }

    /// Creates the tables, or brings them up to this release.
    async fn migrate(&self, connection: &mut sqlx::AnyConnection) -> anyhow::Result<()> {
        let (id, clustered, sqlite_only, postgres_only) = match self.dialect {
            Dialect::Sqlite => ("INTEGER", "WITHOUT ROWID", "", "--"),
            Dialect::Postgres => ("BIGINT", "", "--", ""),
        };
        let migrations = MIGRATIONS.map(|(version, name, sql)| {
            let sql = sql.replace("{id}", id).replace("{clustered}", clustered);
            let sql = sql.replace("{sqlite}", sqlite_only).replace("{postgres}", postgres_only);
            Migration::new(version, name.into(), MigrationType::Simple, AssertSqlSafe(sql).into_sql_str(), false)
        });
        match Migrator::with_migrations(migrations.into()).run(connection).await {
            Err(MigrateError::VersionMissing(version)) => {
                bail!("a newer release has taken it to version {version}: run that release, or restore a backup")
            }
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => Err(sql::cause(error)),
            result => result.context("cannot create its tables"),
        }
    }

    fn require_trust(&self) -> anyhow::Result<()> {
        self.distrust.lock().clone().map_or(Ok(()), |cause| bail!("{cause}"))
    }

    /// Runs one statement that writes.
    async fn write(&self, sql: Sql) -> anyhow::Result<()> {
        let _turn = self.turns.take().await;
        self.fetch(sql).await.map(drop)
    }

    /// Runs one statement that writes, and says whether it found a row.
    async fn write_if(&self, sql: Sql) -> anyhow::Result<bool> {
        let _turn = self.turns.take().await;
        Ok(!self.fetch(sql.push("RETURNING 1")).await?.is_empty())
    }

    async fn fetch(&self, sql: Sql) -> anyhow::Result<Vec<AnyRow>> {
        self.require_trust()?;
        sql.fetch(&mut *self.pool.acquire().await.map_err(sql::cause)?).await
    }

    /// Whether anything was ever recorded of a Site.
    pub(crate) async fn knows_site(&self, site: &str) -> anyhow::Result<bool> {
        let sql = Sql::new("SELECT 1 FROM sites")
            .with("WHERE name = ? UNION ALL SELECT 1 FROM machines WHERE site = ? LIMIT 1", [site, site]);
        Ok(!self.fetch(sql).await?.is_empty())
    }

    /// When a console last had everything recorded.
    pub(crate) async fn alive_at(&self) -> anyhow::Result<Option<i64>> {
        let rows = self.fetch(Sql::new("SELECT at FROM alive")).await?;
        Ok(rows.first().map(|row| row.try_get("at")).transpose()?)
    }

    /// How far each observer's journal is recorded.
    pub(crate) async fn positions(&self) -> anyhow::Result<Vec<(String, Position)>> {
        let mut positions = Vec::new();
        for row in self.fetch(Sql::new("SELECT name, record FROM cursors")).await? {
            if let Some(position) = sql::json::<Cursor>(&row, "record")?.position {
                positions.push((row.try_get("name")?, position));
            }
        }
        Ok(positions)
    }
}

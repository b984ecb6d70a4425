//! The recorder's connection. History and the cursors that say what it covers are written in one transaction, so a
//! crash at any moment neither loses nor duplicates anything.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_model::{EventKind, FaultKind};
use arpscope_notation::Mac;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};
use tokio::sync::OwnedMutexGuard;

use super::{
    Dialect, Store, Turns,
    sql::{self, Sql, Value, with_deadline},
};
use crate::{
    history::{Cursor, Ledger, Record, SiteSnapshot},
    incidents::{Casebook, Message},
    register::Register,
};

/// The PostgreSQL advisory lock that the recording replica holds. The number spells "arpscope" in ASCII.
const RECORDER_LOCK: i64 = 0x6172_7073_636f_7065;
pub(super) const ROWS_A_STATEMENT: usize = 200;

pub(crate) struct Writer {
    pub(super) connection: AnyConnection,
    pub(super) dialect: Dialect,
    turns: Turns,
    /// Held from the start of a transaction to its end.
    turn: Option<OwnedMutexGuard<()>>,
}

/// The outcome of [`Writer::update`].
pub(crate) struct Updated {
    /// The ledgers as they are now, by Site.
    pub(crate) ledgers: BTreeMap<String, Ledger>,
    /// How many rows the transaction wrote, for each Site that had any.
    pub(crate) written: BTreeMap<String, usize>,
}

/// A table's new and changed rows.
pub(super) struct Upsert {
    insert: &'static str,
    on_conflict: &'static str,
    pub(super) rows: Vec<Vec<Value>>,
}

impl Upsert {
    pub(super) fn new(insert: &'static str, on_conflict: &'static str) -> Self {
        Self { insert, on_conflict, rows: Vec::new() }
    }

    pub(super) async fn run(&mut self, connection: &mut AnyConnection) -> anyhow::Result<()> {
        let mut rows = self.rows.drain(..);
        while let Some(first) = rows.next() {
            let sql = Sql::new(self.insert).push("VALUES").list(first);
            let sql = rows.by_ref().take(ROWS_A_STATEMENT - 1).fold(sql, |sql, row| sql.push(",").list(row));
            sql.push(self.on_conflict).fetch(connection).await?;
        }
        Ok(())
    }
}

impl Store {
    /// A connection that is not from the pool, which would hide why it fails.
    pub(super) async fn connect(&self) -> anyhow::Result<AnyConnection> {
        self.check_file()?;
        let mut connection = with_deadline(AnyConnection::connect_with(&self.pool.connect_options())).await?;
        with_deadline(connection.execute(self.dialect.settings())).await?;
        Ok(connection)
    }

    /// Opens a dedicated connection for the recorder, and migrates the database to this release's schema.
    pub(crate) async fn writer(&self) -> anyhow::Result<Writer> {
        let connection = self.connect().await?;
        let mut writer = Writer { connection, dialect: self.dialect, turns: self.turns.clone(), turn: None };
        // A database that is locked or read-only can't be migrated, and should still be read. A new one fails this check.
        drop(self.check(&mut writer).await);
        self.migrate(&mut writer.connection).await?;
        self.file.as_ref().map_or(Ok(()), |file| file.mark_begun())?;
        self.check(&mut writer).await?;
        Ok(writer)
    }

    /// Keeps SQLite from filling its volume to the brim.
    pub(crate) async fn limit_growth(&self, writer: &mut Writer) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let page_bytes = writer.fetch_number(Sql::new("PRAGMA page_size")).await?.unwrap_or(4096);
        let pages = writer.fetch_number(Sql::new("PRAGMA page_count")).await?.unwrap_or_default();
        let limit = pages + file.room()?.cast_signed() / page_bytes;
        // A pragma takes no parameters.
        let pragma = AssertSqlSafe(format!("PRAGMA max_page_count = {limit}"));
        with_deadline(writer.connection.execute(pragma)).await.map(drop)
    }
}

impl Writer {
    /// Tries to become the replica that records, and returns whether that worked. The replica stays the leader for as
    /// long as this connection lasts.
    pub(crate) async fn try_lead(&mut self) -> anyhow::Result<bool> {
        if self.dialect == Dialect::Sqlite {
            return Ok(true);
        }
        let lock = Sql::new("SELECT 1 WHERE").with("pg_try_advisory_lock(?)", [RECORDER_LOCK]);
        Ok(!lock.fetch(&mut self.connection).await?.is_empty())
    }

    pub(super) async fn fetch_number(&mut self, sql: Sql) -> anyhow::Result<Option<i64>> {
        let rows = sql.fetch(&mut self.connection).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    pub(crate) async fn mark_alive(&mut self, now: i64) -> anyhow::Result<()> {
        let _turn = self.turns.take().await;
        let mark = Sql::new("INSERT INTO alive (id, at)").with("VALUES (1, ?)", [now]);
        mark.push("ON CONFLICT (id) DO UPDATE SET at = excluded.at").fetch(&mut self.connection).await.map(drop)
    }

    pub(crate) async fn last_change(&mut self) -> anyhow::Result<i64> {
        Ok(self.fetch_number(Sql::new("SELECT id FROM changes ORDER BY id DESC LIMIT 1")).await?.unwrap_or_default())
    }

    /// The Sites that had machines when they were last recorded.
    pub(crate) async fn sites(&mut self) -> anyhow::Result<BTreeSet<String>> {
        self.site_names(Sql::new("SELECT DISTINCT site FROM machines WHERE is_listed = 1")).await
    }

    pub(super) async fn site_names(&mut self, sql: Sql) -> anyhow::Result<BTreeSet<String>> {
        sql.fetch(&mut self.connection).await?.iter().map(|row| Ok(row.try_get("site")?)).collect()
    }

    /// Begins a transaction. After an error the writer must be dropped, which rolls the transaction back.
    pub(super) async fn begin(&mut self) -> anyhow::Result<()> {
        self.turn = self.turns.take().await;
        with_deadline(self.connection.execute(self.dialect.begin())).await.map(drop)
    }

    pub(super) async fn commit(&mut self) -> anyhow::Result<()> {
        with_deadline(self.connection.execute("COMMIT")).await?;
        self.turn = None;
        Ok(())
    }

    /// Loads these Sites' ledgers, calls `record` on each and then `review`, and stores what changed there and in their registers, all in one
    /// transaction.
    pub(crate) async fn update(
        &mut self,
        sites: &BTreeMap<String, SiteSnapshot>,
        registers: &BTreeMap<String, Register>,
        mut record: impl FnMut(&str, &mut Ledger),
        mut review: impl FnMut(&str, &Ledger, &mut Casebook) -> Vec<Message>,
        now: i64,
    ) -> anyhow::Result<Updated> {
        self.begin().await?;
        let mut ledgers = self.load(sites).await?;
        let mut tables = Tables::new(self.last_change().await?);
        let mut written = BTreeMap::new();
        for (site, ledger) in &mut ledgers {
            let before = tables.row_count();
            let old_site = ledger.site.clone();
            let old_machines = ledger.machines.clone();
            let old_cursors = ledger.cursors.clone();
            record(site, ledger);
            if ledger.site != old_site {
                tables.sites.rows.push(vec![site.as_str().into(), to_json(&ledger.site)]);
            }
            for (&mac, record) in ledger.machines.iter().filter(|&(mac, record)| old_machines.get(mac) != Some(record))
            {
                tables.add_machine(site, mac, record);
            }
            for (name, cursor) in ledger.cursors.iter().filter(|&(name, cursor)| old_cursors.get(name) != Some(cursor))
            {
                tables.cursors.rows.push(vec![name.as_str().into(), to_json(cursor)]);
            }
            tables.add_rows(site, ledger);
            if tables.row_count() > before {
                written.insert(site.clone(), tables.row_count() - before);
            }
        }
        for table in tables.all() {
            table.run(&mut self.connection).await?;
        }
        let names: Vec<&str> = sites.keys().map(String::as_str).collect();
        let reviewed =
            self.update_casebooks(&names, |site, casebook| review(site, &ledgers[site], casebook), now).await?;
        let edited = self.update_registers(registers, now).await?;
        for (site, rows) in reviewed.into_iter().chain(edited).filter(|&(_, rows)| rows > 0) {
            *written.entry(site).or_default() += rows;
        }
        self.commit().await?;
        Ok(Updated { ledgers, written })
    }

    async fn load(&mut self, sites: &BTreeMap<String, SiteSnapshot>) -> anyhow::Result<BTreeMap<String, Ledger>> {
        let names = || sites.keys().map(String::as_str);
        let observers = sites.values().flat_map(|observed| &observed.observers).map(|observer| observer.name.as_str());
        let mut records = self.by_name(Sql::new("SELECT name, record FROM sites WHERE name IN").list(names())).await?;
        let mut cursors: BTreeMap<String, Cursor> =
            self.by_name(Sql::new("SELECT name, record FROM cursors WHERE name IN").list(observers)).await?;
        let mut ledgers = BTreeMap::new();
        for (name, observed) in sites {
            let own = observed.observers.iter().filter_map(|observer| cursors.remove_entry(&observer.name)).collect();
            let site = records.remove(name).unwrap_or_default();
            ledgers.insert(name.clone(), Ledger { site, cursors: own, ..Ledger::default() });
        }

        let machines = Sql::new("SELECT site, mac, record FROM machines WHERE");
        self.load_machines(machines.clone().push("is_listed = 1 AND site IN").list(names()), &mut ledgers).await?;
        for (site, observed) in sites {
            if observed.keeps_no_names && !ledgers[site].site.keeps_no_names {
                // The pass erases the names in the records that are loaded, so this once it needs those of former machines.
                self.load_machines(machines.clone().with("is_listed = 0 AND site = ?", [site.as_str()]), &mut ledgers)
                    .await?;
                let renamings = Sql::new("DELETE FROM changes")
                    .with("WHERE site = ? AND kind = ?", [site.as_str(), EventKind::NameChanged.name()]);
                renamings.fetch(&mut self.connection).await?;
            }
            let mut others = observed.macs();
            others.retain(|mac| !ledgers[site].machines.contains_key(mac));
            for macs in Vec::from_iter(others).chunks(ROWS_A_STATEMENT) {
                let sql = machines.clone().with("site = ? AND mac IN", [site.as_str()]).list(macs.iter().copied());
                self.load_machines(sql, &mut ledgers).await?;
            }
        }
        Ok(ledgers)
    }

    pub(super) async fn by_name<T: DeserializeOwned>(&mut self, sql: Sql) -> anyhow::Result<BTreeMap<String, T>> {
        let rows = sql.fetch(&mut self.connection).await?;
        rows.iter().map(|row| Ok((row.try_get("name")?, sql::json(row, "record")?))).collect()
    }

    async fn load_machines(&mut self, sql: Sql, ledgers: &mut BTreeMap<String, Ledger>) -> anyhow::Result<()> {
        for row in sql.fetch(&mut self.connection).await? {
            if let Some(ledger) = ledgers.get_mut(row.try_get::<&str, _>("site")?) {
                ledger.machines.insert(sql::parsed(&row, "mac")?, sql::json(&row, "record")?);
            }
        }
        Ok(())
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Value {
    Value::Text(serde_json::to_string(value).ok())
}

/// All that one transaction writes.
struct Tables {
    last_change: i64,
    sites: Upsert,
    cursors: Upsert,
    machines: Upsert,
    changes: Upsert,
    outages: Upsert,
    gaps: Upsert,
    holdings: Upsert,
    links: Upsert,
}

impl Tables {
    fn new(last_change: i64) -> Self {
        let replace_record = "ON CONFLICT (name) DO UPDATE SET record = excluded.record";
        Self {
            last_change,
            sites: Upsert::new("INSERT INTO sites (name, record)", replace_record),
            cursors: Upsert::new("INSERT INTO cursors (name, record)", replace_record),
            machines: Upsert::new(
                "INSERT INTO machines \
                 (site, mac, record, title, words, state, type, is_listed, is_guest, last_heard, unobserved_since, first_seen)",
                "ON CONFLICT (site, mac) DO UPDATE SET record = excluded.record, title = excluded.title, \
                 words = excluded.words, state = excluded.state, type = excluded.type, is_listed = excluded.is_listed, \
                 is_guest = excluded.is_guest, last_heard = excluded.last_heard, \
                 unobserved_since = excluded.unobserved_since, first_seen = excluded.first_seen",
            ),
            changes: Upsert::new(
                "INSERT INTO changes (id, at, site, kind, mac, ip, other_mac, other_ip, since, old, new)",
                "",
            ),
            outages: Upsert::new(
                "INSERT INTO outages (site, mac, since, until)",
                "ON CONFLICT (mac, site, since) DO UPDATE SET until = excluded.until",
            ),
            gaps: Upsert::new(
                "INSERT INTO gaps (site, mac, since, until)",
                "ON CONFLICT (mac, site, since) DO UPDATE SET until = excluded.until WHERE excluded.until > gaps.until",
            ),
            holdings: Upsert::new(
                "INSERT INTO holdings (site, mac, ip, since, until)",
                "ON CONFLICT (mac, site, ip, since) DO UPDATE SET until = excluded.until",
            ),
            links: Upsert::new(
                "INSERT INTO links (site, mac, device, since, until)",
                "ON CONFLICT (mac, site, device, since) DO UPDATE SET until = excluded.until",
            ),
        }
    }

    fn all(&mut self) -> [&mut Upsert; 8] {
        let Self { last_change: _, sites, cursors, machines, changes, outages, gaps, holdings, links } = self;
        [sites, cursors, machines, changes, outages, gaps, holdings, links]
    }

    fn row_count(&mut self) -> usize {
        self.all().iter().map(|table| table.rows.len()).sum()
    }

    fn add_machine(&mut self, site: &str, mac: Mac, record: &Record) {
        // A MAC has several rows only if several Devices claim it, and those are alike in state and type.
        let rows = record.rows(mac);
        let profile = rows.first().map_or(&record.profile, |row| &row.profile);
        self.machines.rows.push(vec![
            site.into(),
            mac.into(),
            to_json(record),
            Value::text(profile.title()),
            record.search_line(mac).as_str().into(),
            profile.state.name().into(),
            profile.facts.kind.as_deref().unwrap_or_default().to_lowercase().as_str().into(),
            i64::from(record.is_listed).into(),
            i64::from(record.is_guest()).into(),
            record.last_heard().into(),
            record.gap.as_ref().map(|gap| gap.since).into(),
            record.first_seen.into(),
        ]);
    }

    fn add_rows(&mut self, site: &str, Ledger { rows, .. }: &Ledger) {
        for event in &rows.events {
            self.last_change += 1;
            let values = event.values();
            self.changes.rows.push(vec![
                self.last_change.into(),
                event.at.into(),
                site.into(),
                event.kind().name().into(),
                Value::text(event.mac),
                Value::text(event.ip),
                Value::text(event.other_mac()),
                Value::text(event.other_ip()),
                event.since.into(),
                Value::text(values.and_then(|values| values.old.as_ref())),
                Value::text(values.map(|values| &*values.new).or(event.fault_kind().map(FaultKind::name))),
            ]);
        }
        for (&(mac, since), &until) in &rows.outages {
            self.outages.rows.push(vec![site.into(), mac.into(), since.into(), until.into()]);
        }
        for (&(mac, since), &until) in &rows.gaps {
            self.gaps.rows.push(vec![site.into(), mac.into(), since.into(), until.into()]);
        }
        for (&(mac, ip, since), &until) in &rows.holdings {
            self.holdings.rows.push(vec![site.into(), mac.into(), Value::text(Some(ip)), since.into(), until.into()]);
        }
        for (&(mac, ref device, since), &until) in &rows.links {
            self.links.rows.push(vec![site.into(), mac.into(), device.as_str().into(), since.into(), until.into()]);
        }
    }
}

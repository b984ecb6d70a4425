//! Finding machines.

use arpscope_fleet::{MachineView, Reading, Role, Search, Within, Words};
use arpscope_model::State;
use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store, Writer,
    sql::{self, Sql, Value},
};
use crate::{history::Record, scope::Scope};

/// The fewest records that are read at a time.
const SMALLEST_BATCH: usize = 200;

/// One MAC's record at one Site.
#[derive(Clone, Debug)]
pub(crate) struct StoredMachine {
    pub(crate) site: String,
    pub(crate) mac: Mac,
    pub(crate) record: Record,
}

impl StoredMachine {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        Ok(Self { site: row.try_get("site")?, mac: sql::parsed(row, "mac")?, record: sql::json(row, "record")? })
    }
}

/// A row of the machine view, with the record that it is filed under.
#[derive(Debug)]
pub(crate) struct StoredRow {
    pub(crate) stored: StoredMachine,
    pub(crate) row: MachineView,
    /// The row's place among the record's rows.
    index: usize,
}

/// Where a page of rows ended.
#[derive(Clone, Debug)]
pub(crate) struct RowPosition {
    pub(crate) site: String,
    pub(crate) mac: Mac,
    pub(crate) index: usize,
}

#[derive(Debug, Default)]
pub(crate) struct MachineFilter {
    pub(crate) search: Option<Search>,
    pub(crate) state: Option<State>,
    pub(crate) kind: Option<String>,
    pub(crate) role: Option<Role>,
    pub(crate) after: Option<RowPosition>,
}

impl StoredMachine {
    /// The rows that this record adds to a list. A Device's row is stored under each of its MACs, but is normally
    /// listed only under its main MAC. The row is listed under another MAC if the search matches only through that
    /// MAC's history.
    fn rows_found_by(&self, reading: Option<&Reading>) -> impl Iterator<Item = StoredRow> {
        let is_found = move |row: &MachineView| match reading {
            None => row.mac == self.mac,
            Some(reading) => {
                reading.finds(&self.site, &self.record.words(row))
                    && (row.mac == self.mac || !reading.finds(&self.site, &Words::of(row)))
            }
        };
        let rows = self
            .record
            .rows(self.mac)
            .into_iter()
            .enumerate()
            .filter(move |(_, row)| !self.record.never_existed() && is_found(row));
        rows.map(|(index, row)| StoredRow { stored: self.clone(), row, index })
    }
}

impl Writer {
    /// Rebuilds the search lines that an earlier release wrote in another format.
    pub(crate) async fn renew_search_lines(&mut self) -> anyhow::Result<()> {
        let current = format!("{} %", Words::LINE_FORMAT);
        let mut after = (String::new(), String::new());
        loop {
            let keys = Sql::new("SELECT site, mac, record FROM (SELECT site, mac FROM machines")
                .with("WHERE words NOT LIKE ? AND (site, mac) > (?, ?)", [current.as_str(), &after.0, &after.1]);
            let rows = records_of(keys, SMALLEST_BATCH).fetch(&mut self.connection).await?;
            if rows.is_empty() {
                return Ok(());
            }
            self.begin().await?;
            for row in &rows {
                let StoredMachine { site, mac, record } = StoredMachine::read(row)?;
                after = (site, mac.to_string());
                let values = [&record.search_line(mac), &after.0, &after.1].map(|text| Value::from(text.as_str()));
                let update = Sql::new("UPDATE machines").with("SET words = ? WHERE site = ? AND mac = ?", values);
                update.fetch(&mut self.connection).await?;
            }
            self.commit().await?;
        }
    }
}

/// Completes a query whose subquery selects keys. The subquery needs only an index, and does not read the table.
fn records_of(keys: Sql, limit: usize) -> Sql {
    keys.push("ORDER BY site, mac").page(limit).push(") AS found JOIN machines USING (site, mac) ORDER BY site, mac")
}

impl Store {
    /// The rows of current and former machines, in order of Site and MAC.
    pub(crate) async fn machines(
        &self,
        scope: &Scope,
        filter: &MachineFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredRow>> {
        let keys = Sql::new("SELECT site, mac, record FROM (SELECT site, mac FROM machines WHERE TRUE")
            .in_scope(scope)
            .with_optional("AND state = ?", filter.state.map(State::name))
            .with_optional("AND type = ?", filter.kind.as_deref().map(str::to_lowercase).as_deref())
            .with_optional(
                "AND words LIKE ?",
                filter.role.map(|role| format!("%{}%", Record::role_word(role))).as_deref(),
            );
        let rows = match &filter.search {
            Some(search) => self.search(keys, search, filter.after.as_ref(), limit + 1).await?,
            None => self.scan(&keys, None, filter.after.as_ref(), limit + 1).await?,
        };
        Ok(Page::new(rows, limit, |last| format!("{},{},{}", last.stored.site, last.stored.mac, last.index)))
    }

    /// Runs a search. The database picks candidates by their search lines, and [`Search`] decides which of those match.
    async fn search(
        &self,
        keys: Sql,
        search: &Search,
        after: Option<&RowPosition>,
        wanted: usize,
    ) -> anyhow::Result<Vec<StoredRow>> {
        for reading in search.readings() {
            let fragments = reading.fragments();
            let there = match reading.within() {
                Some(Within::Site(site)) => keys.clone().with("AND site = ?", [site.as_str()]),
                Some(Within::Cluster(cluster)) => {
                    keys.clone().with("AND site LIKE ?", [format!("%@{cluster}").as_str()])
                }
                None => keys.clone(),
            };
            let mut candidates = self.narrow_by_trigrams(there, &fragments).await?;
            for fragment in &fragments {
                candidates = candidates.with("AND words LIKE ?", [format!("%{fragment}%").as_str()]);
            }
            // A later page must use the reading that the first page did.
            let first = self.scan(&candidates, Some(reading), None, if after.is_some() { 1 } else { wanted }).await?;
            match after {
                _ if first.is_empty() => {}
                Some(_) => return self.scan(&candidates, Some(reading), after, wanted).await,
                None => return Ok(first),
            }
        }
        Ok(Vec::new())
    }

    /// Reads candidates a batch at a time, until there are enough rows or no more candidates.
    async fn scan(
        &self,
        keys: &Sql,
        reading: Option<&Reading>,
        after: Option<&RowPosition>,
        wanted: usize,
    ) -> anyhow::Result<Vec<StoredRow>> {
        let mut found = Vec::new();
        let mut after = after.cloned();
        let batch_size = wanted.max(SMALLEST_BATCH);
        loop {
            let mut keys = keys.clone();
            if let Some(RowPosition { site, mac, .. }) = &after {
                keys = keys.with("AND (site, mac) >= (?, ?)", [site.as_str(), &mac.to_string()]);
            }
            let batch = self.fetch(records_of(keys, batch_size)).await?;
            for record in &batch {
                let stored = StoredMachine::read(record)?;
                let resumed = after.filter(|after| (&after.site, after.mac) == (&stored.site, stored.mac));
                let is_new = |row: &StoredRow| resumed.as_ref().is_none_or(|after| row.index > after.index);
                found.extend(stored.rows_found_by(reading).filter(is_new));
                if found.len() >= wanted {
                    return Ok(found);
                }
                after = Some(RowPosition { site: stored.site, mac: stored.mac, index: usize::MAX });
            }
            if batch.len() <= batch_size {
                return Ok(found);
            }
        }
    }

    /// The records of these MACs.
    pub(crate) async fn records(&self, scope: &Scope, macs: &[Mac]) -> anyhow::Result<Vec<StoredMachine>> {
        if macs.is_empty() {
            return Ok(Vec::new());
        }
        let sql = Sql::new("SELECT site, mac, record FROM machines WHERE mac IN").list(macs.iter().copied());
        self.fetch(sql.in_scope(scope)).await?.iter().map(StoredMachine::read).collect()
    }
}

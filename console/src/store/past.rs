//! Reading what reports are worked out from.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use anyhow::Context;
use arpscope_api::{ObjectKey, Presence};
use serde::{Deserialize, de::DeserializeOwned};
use sqlx::{Row, any::AnyRow};

use super::{
    Dialect, Store, incidents,
    intervals::{DAY, Ends},
    sql::{self, Sql},
    tenures::{Link, tenures_of},
};
use crate::{
    history::{Interval, MachineHistory},
    incidents::Incident,
    register::{DevicePast, Entry, Held, SitePast},
    scope::Scope,
};

type Pasts = BTreeMap<String, SitePast>;
/// By Site and MAC. A MAC stays text, since a report would otherwise parse a million.
type Histories<'a> = BTreeMap<&'a str, HashMap<&'a str, MachineHistory>>;
/// A table of intervals, by its name.
type Table = (&'static str, Ends);

const OUTAGES: Table = ("outages", Ends::MayBeOpen);
const GAPS: Table = ("gaps", Ends::Known);
const ENTRY_COLUMNS: &str = "device, since, until, is_first, presence, category, title";

#[derive(Deserialize)]
struct EntryRow {
    device: String,
    since: i64,
    until: Option<i64>,
    is_first: u8,
    presence: Presence,
    category: String,
    title: String,
}

/// A link, with what is known of its machine.
#[derive(Deserialize)]
struct LinkRow {
    device: String,
    mac: String,
    since: i64,
    until: Option<i64>,
    first_seen: Option<i64>,
    unobserved_since: Option<i64>,
}

/// Puts each entry with its Device. An entry from when recording began stands for all the time before.
fn add_entries(devices: &mut BTreeMap<String, DevicePast>, mut rows: Vec<EntryRow>) {
    rows.sort_by_key(|row| row.since);
    for EntryRow { device, since, until, is_first, presence, category, title } in rows {
        let start = if is_first == 1 { i64::MIN } else { since };
        let entry = Held { time: start..until.unwrap_or(i64::MAX), what: Entry { presence, category, title } };
        devices.entry(device).or_default().entries.push(entry);
    }
}

fn read_interval(text: &str) -> Option<(&str, Interval)> {
    let mut words = text.split(' ');
    let (mac, since) = (words.next()?, words.next()?.parse().ok()?);
    Some((mac, Interval { since, until: words.next().map(str::parse).transpose().ok()? }))
}

/// Adds to `sql` the query for a table's intervals that overlap a window, and are of MACs that some Device has had. A row has
/// a Site, and a text of many, since the cost of a row would otherwise be most of a report's time.
fn select_intervals(sql: Sql, (table, ends): Table, scope: &Scope, window: &Range<i64>) -> Sql {
    let select = |sql: Sql| {
        sql.push("SELECT site, string_agg(concat_ws(' ', mac, since, until), ',') AS intervals FROM")
            .push(table)
            // The concatenation has each database filter a scan by time, and not look each MAC up.
            .push("WHERE mac || site IN (SELECT mac || site FROM links WHERE TRUE")
            .in_scope(scope)
            .push(")")
            .in_scope(scope)
    };
    let recent = select(sql).with("AND since >= ? AND since < ?", [window.start - DAY, window.end]);
    select(recent.push("GROUP BY site UNION ALL"))
        .with("AND since < ? AND (until IS NULL OR until > ?)", [window.start - DAY, window.start])
        .push(ends.only_long())
        .push("GROUP BY site")
}

/// `rows` are from [`select_intervals`].
fn add_intervals(
    histories: &mut Histories<'_>,
    rows: &[AnyRow],
    list: fn(&mut MachineHistory) -> &mut Vec<Interval>,
) -> anyhow::Result<()> {
    for row in rows {
        let Some(macs) = histories.get_mut(row.try_get::<&str, _>("site")?) else { continue };
        for text in row.try_get::<&str, _>("intervals")?.split(',') {
            let (mac, interval) = read_interval(text).context("a stored interval is damaged")?;
            if let Some(history) = macs.get_mut(mac) {
                list(history).push(interval);
            }
        }
    }
    Ok(())
}

impl Store {
    /// The past of each Site whose register was ever recorded. Only the terms are filled in.
    pub(crate) async fn terms(&self, scope: &Scope) -> anyhow::Result<Pasts> {
        let mut pasts = Pasts::new();
        let sql =
            Sql::new("SELECT site, since, record FROM terms WHERE TRUE").in_scope(scope).push("ORDER BY site, since");
        for row in self.fetch(sql).await? {
            pasts.entry(row.try_get("site")?).or_default().add_terms(row.try_get("since")?, sql::json(&row, "record")?);
        }
        Ok(pasts)
    }

    /// Reads some columns of many rows, by Site. `from` adds the tables and the conditions. A Site's rows come as one text,
    /// since the driver spends far more on a row than on its values.
    async fn rows_by_site<T: DeserializeOwned>(
        &self,
        columns: &'static str,
        from: impl FnOnce(Sql) -> Sql,
    ) -> anyhow::Result<BTreeMap<String, Vec<T>>> {
        let arrays = match self.dialect {
            Dialect::Sqlite => "json_group_array(json_array(",
            Dialect::Postgres => "json_agg(json_build_array(",
        };
        let select = Sql::new("SELECT site, CAST(").push(arrays).push(columns).push(")) AS TEXT) AS list");
        let rows = self.fetch(from(select).push("GROUP BY site")).await?;
        rows.iter().map(|row| Ok((row.try_get("site")?, sql::json(row, "list")?))).collect()
    }

    /// One Device's entries, without its MACs.
    pub(crate) async fn entries(&self, site: &str, device: &ObjectKey) -> anyhow::Result<DevicePast> {
        let key = device.to_string();
        let own = |sql: Sql| sql.with("FROM entries WHERE site = ? AND device = ?", [site, &key]);
        let mut devices = BTreeMap::new();
        add_entries(&mut devices, self.rows_by_site(ENTRY_COLUMNS, own).await?.remove(site).unwrap_or_default());
        Ok(devices.remove(&key).unwrap_or_default())
    }

    async fn links_by_site(&self, scope: &Scope) -> anyhow::Result<BTreeMap<String, Vec<LinkRow>>> {
        // SQLite would take the unique index, and then read each machine's whole row.
        let index = if self.dialect == Dialect::Sqlite { "INDEXED BY machines_first_seen" } else { "" };
        let from = |sql: Sql| sql.push("FROM links JOIN machines").push(index).push("USING (site, mac) WHERE TRUE");
        self.rows_by_site("device, mac, since, until, first_seen, unobserved_since", |sql| from(sql).in_scope(scope))
            .await
    }

    /// Gives each Device its MACs' histories.
    async fn add_histories(&self, pasts: &mut Pasts, scope: &Scope, window: &Range<i64>) -> anyhow::Result<()> {
        let replacements = Sql::new("SELECT site, mac, at FROM changes WHERE kind = 'DeviceReplaced'")
            .push("AND kind NOT IN ('DeviceOffline', 'DeviceOnline')");
        let link_rows = self.links_by_site(scope).await?;
        let replacements = self.fetch(replacements.in_scope(scope)).await?;
        let outages = self.fetch(select_intervals(Sql::new(""), OUTAGES, scope, window)).await?;
        let gaps = self.fetch(select_intervals(Sql::new(""), GAPS, scope, window)).await?;
        let mut histories = Histories::new();
        let mut links = Vec::new();
        for (site, rows) in &link_rows {
            let macs = histories.entry(site).or_default();
            for &LinkRow { ref device, ref mac, since, until, first_seen, unobserved_since } in rows {
                if let Some(first_seen) = first_seen {
                    let gaps = Vec::from_iter(unobserved_since.map(|since| Interval { since, until: None }));
                    macs.insert(mac, MachineHistory { first_seen, outages: Vec::new(), gaps });
                }
                let mac = mac.parse().context("a stored mac is damaged")?;
                links.push(Link { site: site.clone(), device: device.clone(), mac, time: Interval { since, until } });
            }
        }
        add_intervals(&mut histories, &outages, |history| &mut history.outages)?;
        add_intervals(&mut histories, &gaps, |history| &mut history.gaps)?;
        let replacements =
            replacements.iter().map(|row| Ok((row.try_get("site")?, sql::parsed(row, "mac")?, row.try_get("at")?)));
        let replacements: BTreeSet<_> = replacements.collect::<anyhow::Result<_>>()?;
        for ((site, device), tenures) in tenures_of(links, &replacements) {
            let Some(past) = pasts.get_mut(&site).and_then(|past| past.devices.get_mut(&device)) else { continue };
            // History knows for how long a Device had been declared when the register's own recording began.
            if let (Some(entry), Some(first)) = (past.entries.first_mut(), tenures.first()) {
                entry.time.start = if entry.time.start == i64::MIN { first.declared.since } else { entry.time.start };
            }
            for tenure in tenures {
                let Some(history) =
                    histories.get(site.as_str()).and_then(|macs| macs.get(tenure.mac.to_string().as_str()))
                else {
                    continue;
                };
                let first_seen = history.first_seen.max(tenure.since);
                past.macs.push((tenure.declared, MachineHistory { first_seen, ..history.clone() }));
            }
        }
        Ok(())
    }

    /// Fills in the Devices and the maintenance that a few Sites had within a window.
    pub(crate) async fn fill_in(&self, pasts: &mut Pasts, window: &Range<i64>) -> anyhow::Result<()> {
        let scope = Scope::Sites(pasts.keys().cloned().collect());
        let entries = |sql: Sql| {
            sql.with(
                "FROM entries WHERE (since < ? OR is_first = 1) AND (until IS NULL OR until > ?)",
                [window.end, window.start],
            )
            .in_scope(&scope)
        };
        let maintenance = Sql::new("SELECT site, device, since, until FROM maintenance")
            .with("WHERE until > ? AND since < ? AND since < until", [window.start, window.end])
            .in_scope(&scope);
        for (site, rows) in self.rows_by_site(ENTRY_COLUMNS, entries).await? {
            pasts.entry(site).and_modify(|past| add_entries(&mut past.devices, rows));
        }
        for row in self.fetch(maintenance).await? {
            let Some(past) = pasts.get_mut(row.try_get::<&str, _>("site")?) else { continue };
            past.maintenance
                .entry(row.try_get("device")?)
                .or_default()
                .insert(row.try_get("since")?..row.try_get("until")?);
        }
        self.add_histories(pasts, &scope, window).await?;
        for past in pasts.values_mut() {
            let firsts = past.devices.values_mut().filter_map(|device| device.entries.first_mut());
            firsts.filter(|first| first.time.start == i64::MIN).for_each(|first| first.time.start = past.began);
        }
        Ok(())
    }

    /// A Site's incidents that were open at some time within a window.
    pub(crate) async fn incidents_within(&self, site: &str, window: &Range<i64>) -> anyhow::Result<Vec<Incident>> {
        let sql = Sql::new("SELECT record, acknowledgement FROM incidents")
            .with("WHERE site = ?", [site])
            .with("AND opened_at < ? AND (closed_at IS NULL OR closed_at > ?)", [window.end + DAY, window.start]);
        self.fetch(sql).await?.iter().map(incidents::read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{DatabaseArg, Retention};

    #[tokio::test]
    async fn a_report_reads_of_the_time_before_its_period_only_the_long_intervals() {
        let folder = tempfile::tempdir().unwrap();
        let database = DatabaseArg { database: format!("sqlite:{}/history.db", folder.path().display()) };
        let mut writer = Store::new(&database, Retention::default()).unwrap().writer().await.unwrap();
        let scope = Scope::Sites(["north", "south"].map(String::from).into());
        for table @ (name, _) in [OUTAGES, GAPS] {
            let explain = select_intervals(Sql::new("EXPLAIN QUERY PLAN"), table, &scope, &(10 * DAY..40 * DAY));
            let steps = explain.fetch(&mut writer.connection).await.unwrap();
            let plan = String::from_iter(steps.iter().map(|step| step.get::<&str, _>("detail")));
            for search in ["by_site (site=? AND since>? AND since<?)", "long_by_site (site=? AND since<?)"] {
                assert!(plan.contains(&format!("COVERING INDEX {name}_{search}")), "{plan}");
            }
        }
    }
}

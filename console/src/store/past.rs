//! Reading what reports are worked out from.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use anyhow::{Context, anyhow};
use arpscope_api::{ObjectKey, Presence};
use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Store, incidents,
    intervals::{DAY, IS_LONG},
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
type Histories<'a> = BTreeMap<&'a str, BTreeMap<Mac, MachineHistory>>;

const ENTRIES: &str = "SELECT site, device, since, until, is_first, presence, category, title FROM entries WHERE TRUE";

/// An entry from when recording began stands for all the time before.
fn read_entry(row: &AnyRow) -> anyhow::Result<Held<Entry>> {
    let since = if row.try_get::<i64, _>("is_first")? == 1 { i64::MIN } else { row.try_get("since")? };
    let presence: Presence =
        row.try_get::<&str, _>("presence")?.parse().map_err(|_| anyhow!("a stored presence is damaged"))?;
    Ok(Held {
        time: since..row.try_get::<Option<i64>, _>("until")?.unwrap_or(i64::MAX),
        what: Entry { presence, category: row.try_get("category")?, title: row.try_get("title")? },
    })
}

fn read_interval(text: &str) -> Option<(Mac, Interval)> {
    let mut words = text.split(' ');
    let (mac, since) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    Some((mac, Interval { since, until: words.next().map(str::parse).transpose().ok()? }))
}

/// `rows` are from [`Store::of_devices`].
fn add_intervals(
    histories: &mut Histories<'_>,
    rows: &[AnyRow],
    list: fn(&mut MachineHistory) -> &mut Vec<Interval>,
) -> anyhow::Result<()> {
    for row in rows {
        let Some(macs) = histories.get_mut(row.try_get::<&str, _>("site")?) else { continue };
        for text in row.try_get::<&str, _>("intervals")?.split(',') {
            let (mac, interval) = read_interval(text).context("a stored interval is damaged")?;
            macs.entry(mac).and_modify(|history| list(history).push(interval));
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

    /// One Device's entries, without its MACs.
    pub(crate) async fn entries(&self, site: &str, device: &ObjectKey) -> anyhow::Result<DevicePast> {
        let sql = Sql::new(ENTRIES).with("AND site = ? AND device = ? ORDER BY since", [site, &device.to_string()]);
        Ok(DevicePast {
            entries: self.fetch(sql).await?.iter().map(read_entry).collect::<anyhow::Result<_>>()?,
            macs: Vec::new(),
        })
    }

    /// The intervals of a table that overlap a window, and are of MACs that some Device has had. A row has a Site, and a text
    /// of many, since the cost of a row would otherwise be most of a report's time.
    async fn of_devices(&self, table: &'static str, scope: &Scope, window: &Range<i64>) -> anyhow::Result<Vec<AnyRow>> {
        let select = |sql: Sql| {
            sql.push(
                "SELECT site, string_agg(mac || ' ' || since || COALESCE(' ' || until, ''), ',') AS intervals FROM",
            )
            .push(table)
            // The concatenation has each database filter a scan by time, and not look each MAC up.
            .push("WHERE mac || site IN (SELECT mac || site FROM links WHERE TRUE")
            .in_scope(scope)
            .push(")")
            .in_scope(scope)
        };
        let recent = select(Sql::new("")).with("AND since >= ? AND since < ?", [window.start - DAY, window.end]);
        let long = select(recent.push("GROUP BY site UNION ALL"))
            .with("AND since < ? AND (until IS NULL OR until > ?)", [window.start - DAY, window.start])
            .push(IS_LONG);
        self.fetch(long.push("GROUP BY site")).await
    }

    /// Gives each Device its MACs' histories.
    async fn add_histories(&self, pasts: &mut Pasts, scope: &Scope, window: &Range<i64>) -> anyhow::Result<()> {
        let links = Sql::new(
            "SELECT * FROM (SELECT links.site, device, links.mac, since, until, first_seen, unobserved_since",
        )
        .push(
            "FROM links JOIN machines ON machines.site = links.site AND machines.mac = links.mac) AS known WHERE TRUE",
        );
        let replacements = Sql::new("SELECT site, mac, at FROM changes WHERE kind = 'DeviceReplaced'")
            .push("AND kind NOT IN ('DeviceOffline', 'DeviceOnline')");
        let (link_rows, replacements, outages, gaps) = tokio::try_join!(
            self.fetch(links.in_scope(scope)),
            self.fetch(replacements.in_scope(scope)),
            self.of_devices("outages", scope, window),
            self.of_devices("gaps", scope, window),
        )?;
        let mut histories = Histories::new();
        for row in &link_rows {
            let Some(first_seen) = row.try_get("first_seen")? else { continue };
            let open_gap =
                row.try_get::<Option<i64>, _>("unobserved_since")?.map(|since| Interval { since, until: None });
            let history = MachineHistory { first_seen, outages: Vec::new(), gaps: Vec::from_iter(open_gap) };
            histories.entry(row.try_get("site")?).or_default().insert(sql::parsed(row, "mac")?, history);
        }
        add_intervals(&mut histories, &outages, |history| &mut history.outages)?;
        add_intervals(&mut histories, &gaps, |history| &mut history.gaps)?;
        let replacements =
            replacements.iter().map(|row| Ok((row.try_get("site")?, sql::parsed(row, "mac")?, row.try_get("at")?)));
        let replacements: BTreeSet<_> = replacements.collect::<anyhow::Result<_>>()?;
        let links = link_rows.iter().map(Link::read).collect::<anyhow::Result<_>>()?;
        for ((site, device), tenures) in tenures_of(links, &replacements) {
            let Some(past) = pasts.get_mut(&site).and_then(|past| past.devices.get_mut(&device)) else { continue };
            // History knows for how long a Device had been declared when the register's own recording began.
            if let (Some(entry), Some(first)) = (past.entries.first_mut(), tenures.first()) {
                entry.time.start = if entry.time.start == i64::MIN { first.declared.since } else { entry.time.start };
            }
            for tenure in tenures {
                let Some(history) = histories.get(site.as_str()).and_then(|macs| macs.get(&tenure.mac)) else {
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
        let entries = Sql::new(ENTRIES)
            .in_scope(&scope)
            .with("AND (since < ? OR is_first = 1) AND (until IS NULL OR until > ?)", [window.end, window.start])
            .push("ORDER BY site, device, since");
        let maintenance = Sql::new("SELECT site, device, since, until FROM maintenance")
            .with("WHERE until > ? AND since < ? AND since < until", [window.start, window.end])
            .in_scope(&scope);
        for row in self.fetch(entries).await? {
            let Some(past) = pasts.get_mut(row.try_get::<&str, _>("site")?) else { continue };
            past.devices.entry(row.try_get("device")?).or_default().entries.push(read_entry(&row)?);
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

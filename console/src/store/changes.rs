//! Reading the feed of changes.

use std::net::IpAddr;

use anyhow::{Context, bail};
use arpscope_model::{Change, Event, EventKind, Label, NewValue};
use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store,
    sql::{self, Sql, Value},
};
use crate::scope::Scope;

#[derive(Debug)]
pub(crate) struct StoredChange {
    pub(crate) id: i64,
    pub(crate) site: String,
    pub(crate) event: Event,
    /// The machine's current name.
    pub(crate) title: Option<String>,
    /// The current name of the machine with the event's other MAC.
    pub(crate) other_title: Option<String>,
    pub(crate) is_of_guest: bool,
}

impl StoredChange {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        let event = Event {
            at: row.try_get("at")?,
            change: read_change(row)?,
            mac: sql::optional(row, "mac")?,
            ip: sql::optional(row, "ip")?,
            since: row.try_get("since")?,
        };
        let title = row.try_get("title")?;
        let other_title = row.try_get("other_title")?;
        let is_of_guest = row.try_get::<Option<i64>, _>("is_guest")? == Some(1);
        Ok(Self { id: row.try_get("id")?, site: row.try_get("site")?, event, title, other_title, is_of_guest })
    }
}

fn read_change(row: &AnyRow) -> anyhow::Result<Change> {
    let new_value = || {
        let [old, new] = ["old", "new"].map(|column| row.try_get(column).ok().and_then(Label::new));
        anyhow::Ok(NewValue { old, new: new.context("a stored change has no new value")? })
    };
    Ok(match sql::parsed(row, "kind")? {
        EventKind::DeviceOffline => Change::DeviceOffline,
        EventKind::DeviceOnline => Change::DeviceOnline,
        EventKind::DeviceDiscovered => Change::DeviceDiscovered,
        EventKind::AddressChanged => Change::AddressChanged { from: sql::parsed(row, "other_ip")? },
        EventKind::MacChanged => Change::MacChanged { from: sql::parsed(row, "other_mac")? },
        EventKind::AddressConflict => Change::AddressConflict { rival: sql::parsed(row, "other_mac")? },
        EventKind::ConflictResolved => Change::ConflictResolved { rival: sql::optional(row, "other_mac")? },
        EventKind::StrayDiscovered => Change::StrayDiscovered,
        EventKind::NameChanged => Change::NameChanged(new_value()?),
        EventKind::FirmwareChanged => Change::FirmwareChanged(new_value()?),
        EventKind::Unobserved => Change::Unobserved { segment: None },
        kind @ (EventKind::JournalBegan | EventKind::Erased | EventKind::FirstSweepDone | EventKind::DeviceUnknown) => {
            bail!("a stored change is of the kind {kind}, which this release does not record")
        }
    })
}

#[derive(Debug, Default)]
pub(crate) struct ChangeFilter {
    /// Keeps the changes that name one of these MACs, as either the main MAC or the other one.
    pub(crate) macs: Option<Vec<Mac>>,
    /// Keeps the changes that name this address, as either the main address or the other one.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) kind: Option<EventKind>,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    /// The time and id of the last change on the previous page.
    pub(crate) after: Option<(i64, i64)>,
}

/// Restricts a query to the changes that have one of the values in either column. The condition is a union, so that
/// each half can use its index.
fn either_column_in(sql: Sql, [column, other]: [&'static str; 2], values: &[Value], scope: &Scope) -> Sql {
    let half = |sql: Sql, column| {
        sql.push("SELECT id FROM changes WHERE").push(column).push("IN").list(values.to_vec()).in_scope(scope)
    };
    half(half(sql.push("AND id IN ("), column).push("UNION ALL"), other).push(")")
}

impl Store {
    /// The changes that pass the filter, latest first.
    pub(crate) async fn changes(
        &self,
        scope: &Scope,
        filter: &ChangeFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredChange>> {
        let mut sql = Sql::new("SELECT found.*, one.title, one.is_guest, other.title AS other_title")
            .push("FROM (SELECT * FROM changes WHERE TRUE");
        if let Some(macs) = &filter.macs {
            sql =
                either_column_in(sql, ["mac", "other_mac"], &Vec::from_iter(macs.iter().map(|&mac| mac.into())), scope);
        }
        if let Some(ip) = filter.ip {
            sql = either_column_in(sql, ["ip", "other_ip"], &[ip.into()], scope);
        }
        let is_narrow = filter.macs.is_some() || filter.ip.is_some();
        // A Site has far fewer changes than a kind has. The concatenation keeps the planner off the kind's index.
        let of_kind = if is_narrow || *scope != Scope::All { "AND kind || '' = ?" } else { "AND kind = ?" };
        sql = if is_narrow { sql } else { sql.in_scope(scope) }
            .with_optional(of_kind, filter.kind.map(EventKind::name))
            .with_optional("AND at >= ?", filter.since)
            .with_optional("AND at <= ?", filter.until);
        if let Some((at, id)) = filter.after {
            sql = sql.with("AND at <= ? AND (at < ? OR id < ?)", [at, at, id]);
        }
        let sql = sql.push("ORDER BY at DESC, id DESC").page(limit).push(
            ") AS found LEFT JOIN machines AS one ON one.site = found.site AND one.mac = found.mac \
             LEFT JOIN machines AS other ON other.site = found.site AND other.mac = found.other_mac \
             ORDER BY at DESC, id DESC",
        );
        let changes = self.fetch(sql).await?.iter().map(StoredChange::read).collect::<anyhow::Result<_>>()?;
        Ok(Page::new(changes, limit, |last| format!("{},{}", last.event.at, last.id)))
    }
}

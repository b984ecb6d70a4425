//! Reading the feed of changes.

use std::net::IpAddr;

use anyhow::{Context, bail};
use arpscope_model::{Change, Event, EventKind, FaultKind, Label, NewValue};
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store, Tenure,
    sql::{self, Sql, Value},
};
use crate::{history::Interval, scope::Scope};

#[derive(Debug)]
pub(crate) struct StoredChange {
    pub(crate) id: i64,
    pub(crate) site: String,
    pub(crate) event: Event,
    /// The machine's name at that time.
    pub(crate) title: Option<String>,
    /// The same, of the machine with the event's other MAC.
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
    let fault_kind = || sql::parsed(row, "new").unwrap_or(FaultKind::Other);
    Ok(match sql::parsed(row, "kind")? {
        EventKind::DeviceOffline => Change::DeviceOffline,
        EventKind::DeviceOnline => Change::DeviceOnline,
        EventKind::DeviceDiscovered => Change::DeviceDiscovered,
        EventKind::AddressChanged => Change::AddressChanged { from: sql::parsed(row, "other_ip")? },
        EventKind::MacChanged => Change::MacChanged { from: sql::parsed(row, "other_mac")? },
        EventKind::DeviceReplaced => Change::DeviceReplaced { from: sql::parsed(row, "other_mac")? },
        EventKind::AddressConflict => Change::AddressConflict { rival: sql::parsed(row, "other_mac")? },
        EventKind::ConflictResolved => Change::ConflictResolved { rival: sql::optional(row, "other_mac")? },
        EventKind::StrayDiscovered => Change::StrayDiscovered,
        EventKind::NameChanged => Change::NameChanged(new_value()?),
        EventKind::FirmwareChanged => Change::FirmwareChanged(new_value()?),
        EventKind::PortChanged => Change::PortChanged(new_value()?),
        EventKind::LanFault => Change::LanFault { kind: fault_kind(), other: sql::optional(row, "other_mac")? },
        EventKind::LanFaultEnded => Change::LanFaultEnded { kind: fault_kind() },
        EventKind::Unobserved => Change::Unobserved { segment: None },
        kind @ (EventKind::JournalBegan | EventKind::Erased | EventKind::FirstSweepDone | EventKind::DeviceUnknown) => {
            bail!("a stored change is of the kind {kind}, which this release does not record")
        }
    })
}

#[derive(Debug, Default)]
pub(crate) struct ChangeFilter {
    /// Keeps the changes that name a MAC in its tenure, as either the main MAC or the other one.
    pub(crate) tenures: Option<Vec<Tenure>>,
    /// Keeps the changes that name this address, as either the main address or the other one.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) kind: Option<EventKind>,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    /// The time and id of the last change on the previous page.
    pub(crate) after: Option<(i64, i64)>,
}

impl ChangeFilter {
    /// Ends a query for one page of the changes that are in the filter's time.
    fn latest(&self, sql: Sql, limit: usize) -> Sql {
        let mut sql = sql.with_optional("AND at >= ?", self.since).with_optional("AND at <= ?", self.until);
        if let Some((at, id)) = self.after {
            sql = sql.with("AND at <= ? AND (at < ? OR id < ?)", [at, at, id]);
        }
        sql.push("ORDER BY at DESC, id DESC").page(limit)
    }

    /// Restricts a query to the latest changes that have one of the values in either column, within that value's time.
    /// The condition is a union, so that each part can use its column's index.
    fn among(
        &self,
        sql: Sql,
        columns: [&'static str; 2],
        values: &[(Value, Interval)],
        scope: &Scope,
        limit: usize,
    ) -> Sql {
        let mut sql = sql.push("AND id IN (SELECT id FROM changes WHERE FALSE");
        for ((value, time), column) in values.iter().flat_map(|value| columns.map(|column| (value, column))) {
            let part = sql
                .push("UNION ALL SELECT id FROM (SELECT id FROM changes WHERE")
                .push(column)
                .with("= ?", [value.clone()])
                .in_scope(scope)
                .with("AND at + 0 >= ?", [time.since])
                .with_optional("AND at + 0 <= ?", time.until)
                .with_optional("AND kind || '' = ?", self.kind.map(EventKind::name));
            let part = match self.ip.filter(|_| self.tenures.is_some()) {
                Some(ip) => part.with("AND ? IN (ip || '', other_ip || '')", [ip]),
                None => part,
            };
            sql = self.latest(part, limit).push(") AS part");
        }
        sql.push(")")
    }
}

impl Store {
    /// The changes that pass the filter, latest first.
    pub(crate) async fn changes(
        &self,
        scope: &Scope,
        filter: &ChangeFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredChange>> {
        let sql = Sql::new("SELECT found.*, one.title, one.is_guest, other.title AS other_title")
            .push("FROM (SELECT * FROM changes WHERE TRUE");
        let narrow = match (&filter.tenures, filter.ip) {
            (Some(tenures), _) => Some((
                ["mac", "other_mac"],
                Vec::from_iter(tenures.iter().map(|tenure| (tenure.mac.into(), tenure.time()))),
            )),
            (None, ip) => ip.map(|ip| (["ip", "other_ip"], vec![(ip.into(), Interval { since: 0, until: None })])),
        };
        let found = if let Some((columns, values)) = narrow {
            filter.among(sql, columns, &values, scope, limit).push("ORDER BY at + 0 DESC, id DESC").page(limit)
        } else {
            let of_kind = match filter.kind {
                _ if *scope == Scope::All => "AND kind = ?",
                // A Site has far fewer changes than these kinds have. The concatenation keeps the planner off their index.
                Some(EventKind::DeviceOffline | EventKind::DeviceOnline) => "AND kind || '' = ?",
                // The index `changes_rare` needs this very condition.
                _ => "AND kind NOT IN ('DeviceOffline', 'DeviceOnline') AND kind = ?",
            };
            filter.latest(sql.in_scope(scope).with_optional(of_kind, filter.kind.map(EventKind::name)), limit)
        };
        let sql = found.push(
            ") AS found LEFT JOIN machines AS one ON one.site = found.site AND one.mac = found.mac \
             LEFT JOIN machines AS other ON other.site = found.site AND other.mac = found.other_mac \
             ORDER BY at DESC, id DESC",
        );
        let changes = self.fetch(sql).await?.iter().map(StoredChange::read).collect::<anyhow::Result<_>>()?;
        let mut page = Page::new(changes, limit, |last: &StoredChange| format!("{},{}", last.event.at, last.id));
        self.name_as_then(scope, &mut page.items).await?;
        Ok(page)
    }

    /// Gives the machines of these changes, which come latest first, the names that they had at the time.
    async fn name_as_then(&self, scope: &Scope, changes: &mut [StoredChange]) -> anyhow::Result<()> {
        let Some(earliest) = changes.last() else { return Ok(()) };
        let macs = changes.iter().flat_map(|change| change.event.macs()).collect();
        let names = self.names(scope, &macs, earliest.event.at - 1).await?;
        for StoredChange { site, event, title, other_title, .. } in changes {
            for (mac, title) in [(event.mac, title), (event.other_mac(), other_title)] {
                if let Some(then) = mac.and_then(|mac| names.profile_at(site, mac, event.at)) {
                    *title = then.title().map(String::from);
                }
            }
        }
        Ok(())
    }
}

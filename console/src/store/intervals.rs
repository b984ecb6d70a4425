//! Reading outages and gaps.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store, StoredMachine, Tenure,
    sql::{self, Sql, Value},
};
use crate::{
    history::{Interval, MachineHistory, Outage, Timeline},
    scope::Scope,
};

/// A timeline is built from at most this many of the latest outages, and as many gaps.
pub(super) const MAX_INTERVALS: usize = 20_000;
pub(super) const DAY: i64 = 86_400;

/// Whether a table's `until` may be null.
#[derive(Clone, Copy)]
pub(super) enum Ends {
    MayBeOpen,
    Known,
}

impl Ends {
    /// Selects by the indexes of long intervals, which need this very condition. SQLite rewrites `IS NULL` on a column
    /// that can't be null, and then no longer sees that the index fits.
    pub(super) fn only_long(self) -> &'static str {
        match self {
            Self::MayBeOpen => "AND (until IS NULL OR until - since > 86400)",
            Self::Known => "AND until - since > 86400",
        }
    }
}

/// An interval or an outage, with the machine that it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct MachinePeriod<T> {
    pub(crate) site: String,
    pub(crate) mac: Mac,
    pub(crate) period: T,
}

impl MachinePeriod<Interval> {
    pub(super) fn read(row: &AnyRow) -> anyhow::Result<Self> {
        let period = Interval { since: row.try_get("since")?, until: row.try_get("until")? };
        Ok(Self { site: row.try_get("site")?, mac: sql::parsed(row, "mac")?, period })
    }

    fn position(&self) -> String {
        format!("{},{},{}", self.period.since, self.mac, self.site)
    }
}

#[derive(Debug, Default)]
pub(crate) struct IntervalFilter {
    pub(crate) macs: Option<Vec<Mac>>,
    /// Keeps the intervals that lasted to this time or beyond.
    pub(crate) since: Option<i64>,
    /// Keeps the intervals that had begun by this time.
    pub(crate) until: Option<i64>,
    /// The start, MAC and Site of the last interval on the previous page.
    pub(crate) after: Option<(i64, Mac, String)>,
}

impl IntervalFilter {
    /// Applies the filter's times as the database would. A Device's outages need this, because they are computed from
    /// those of several MACs.
    pub(crate) fn admits(&self, time: Interval) -> bool {
        self.since.zip(time.until).is_none_or(|(since, end)| since <= end)
            && self.until.is_none_or(|until| time.since <= until)
            && self.after.as_ref().is_none_or(|&(after, ..)| time.since < after)
    }
}

const ENDED_GAPS: &str = "SELECT site, mac, since, until FROM gaps WHERE TRUE";
const OPEN_GAPS: &str = "SELECT * FROM (SELECT site, mac, unobserved_since AS since, CAST(NULL AS BIGINT) AS until \
    FROM machines WHERE unobserved_since IS NOT NULL) AS gaps WHERE TRUE";
const OUTAGES: &str = "SELECT site, mac, since, until FROM outages WHERE TRUE";

impl Store {
    /// The intervals of `table` that pass the filter, latest first.
    pub(super) async fn intervals(
        &self,
        table: Sql,
        ends: Ends,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<MachinePeriod<Interval>>> {
        let mut sql = table
            .in_scope(scope)
            .with_optional("AND (until IS NULL OR until >= ?)", filter.since)
            .with_optional("AND since <= ?", filter.until);
        if let Some((since, mac, site)) = &filter.after {
            let position = [Value::from(*since), (*since).into(), (*mac).into(), site.as_str().into()];
            sql = sql.with("AND since <= ? AND (since, mac, site) < (?, ?, ?)", position);
        }
        let latest_first = "ORDER BY since DESC, mac DESC, site DESC";
        let queries = match (&filter.macs, filter.since) {
            // Adding 0 stops the query planner from scanning a whole Site's rows just to get them in order.
            (Some(macs), _) => {
                vec![
                    sql.push("AND mac IN")
                        .list(macs.iter().copied())
                        .push("ORDER BY since + 0 DESC, mac DESC, site DESC"),
                ]
            }
            // Of all that began long before the time asked about, only the long intervals can have lasted until then.
            (None, Some(since)) => vec![
                sql.clone().with("AND since >= ?", [since - DAY]).push(latest_first),
                sql.with("AND since < ?", [since - DAY]).push(ends.only_long()).push(latest_first),
            ],
            (None, None) => vec![sql.push(latest_first)],
        };
        let mut found = Vec::new();
        for query in queries {
            let Some(wanted) = limit.checked_sub(found.len()) else { break };
            for row in self.fetch(query.page(wanted)).await? {
                found.push(MachinePeriod::read(&row)?);
            }
        }
        Ok(Page::new(found, limit, MachinePeriod::position))
    }

    pub(crate) async fn gaps(
        &self,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<MachinePeriod<Interval>>> {
        let mut gaps = Vec::new();
        for (table, ends) in [(ENDED_GAPS, Ends::Known), (OPEN_GAPS, Ends::MayBeOpen)] {
            gaps.extend(self.intervals(Sql::new(table), ends, scope, filter, limit + 1).await?.items);
        }
        gaps.sort_by_cached_key(|gap| Reverse((gap.period.since, gap.mac, gap.site.clone())));
        Ok(Page::new(gaps, limit, MachinePeriod::position))
    }

    /// The outages that pass the filter, latest first, with unobserved time taken out.
    pub(crate) async fn outages(
        &self,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
        now: i64,
    ) -> anyhow::Result<Page<MachinePeriod<Outage>>> {
        let Page { items, next } = self.intervals(Sql::new(OUTAGES), Ends::MayBeOpen, scope, filter, limit).await?;
        let macs = Vec::from_iter(BTreeSet::from_iter(items.iter().map(|outage| outage.mac)));
        let replaced = self.replaced(scope, &macs).await?;
        let since = items.last().map(|last| last.period.since);
        let until = items.iter().map(|outage| outage.period.until.unwrap_or(now)).max();
        let overlapping = IntervalFilter { macs: Some(macs), since, until, after: None };
        let mut gaps: BTreeMap<_, Vec<Interval>> = BTreeMap::new();
        for gap in self.gaps(scope, &overlapping, MAX_INTERVALS).await?.items {
            gaps.entry((gap.site, gap.mac)).or_default().push(gap.period);
        }
        let observed = items.into_iter().filter_map(|MachinePeriod { site, mac, mut period }| {
            // Nobody waits for a machine that has been replaced.
            if let Some(&(.., at)) = replaced.range((site.clone(), mac, period.since)..=(site.clone(), mac, now)).next()
            {
                period.until = Some(period.until.map_or(at, |until| until.min(at)));
            }
            if filter.since.zip(period.until).is_some_and(|(since, until)| until < since) {
                return None;
            }
            let gaps = gaps.get(&(site.clone(), mac)).cloned().unwrap_or_default();
            let history = MachineHistory { first_seen: period.since, outages: vec![period], gaps };
            let mut outage = Timeline::of_machine(&history).outages(now).pop()?;
            // The machine was heard again during a gap that is still open.
            if outage.time.until.is_none() && period.until.is_some() {
                outage.time.until = period.until;
                outage.unobserved_seconds = outage.time.seconds(now) - outage.seconds;
            }
            Some(MachinePeriod { site, mac, period: outage })
        });
        Ok(Page { items: observed.collect(), next })
    }

    /// When each of these MACs gave up its place as a Device's MAC to another.
    async fn replaced(&self, scope: &Scope, macs: &[Mac]) -> anyhow::Result<BTreeSet<(String, Mac, i64)>> {
        let sql =
            Sql::new("SELECT site, other_mac, at FROM changes WHERE kind || '' = 'DeviceReplaced' AND other_mac IN");
        let rows = self.fetch(sql.list(macs.iter().copied()).filtered_by_scope(scope).page(MAX_INTERVALS)).await?;
        rows.iter().map(|row| Ok((row.try_get("site")?, sql::parsed(row, "other_mac")?, row.try_get("at")?))).collect()
    }

    /// The timeline of one or several MACs, with their records.
    pub(crate) async fn timeline(
        &self,
        site: &str,
        tenures: &[Tenure],
        now: i64,
    ) -> anyhow::Result<(Timeline, Vec<StoredMachine>)> {
        let scope = Scope::of(site);
        let macs = Vec::from_iter(tenures.iter().map(|tenure| tenure.mac));
        let records = self.records(&scope, &macs).await?;
        let filter = IntervalFilter { macs: Some(macs), ..IntervalFilter::default() };
        let outages = self.intervals(Sql::new(OUTAGES), Ends::MayBeOpen, &scope, &filter, MAX_INTERVALS).await?;
        let gaps = self.gaps(&scope, &filter, MAX_INTERVALS).await?;
        // Start the timeline after any history that was not read or has expired. That time would otherwise look like
        // presence.
        let cut = [&outages, &gaps].map(|page| page.next.as_ref().and(page.items.last()).map(|last| last.period.since));
        let histories = tenures.iter().filter_map(|&Tenure { mac, declared, since }| {
            let record = &records.iter().find(|stored| stored.mac == mac)?.record;
            let own = |page: &Page<MachinePeriod<Interval>>| -> Vec<Interval> {
                page.items.iter().filter(|item| item.mac == mac).map(|item| item.period).collect()
            };
            let outages = own(&outages);
            let gaps = own(&gaps);
            let horizon = self.retention.horizon(record.is_guest(), now);
            let known_from = outages.iter().map(|outage| outage.since).fold(horizon, i64::min);
            let first_seen = cut.into_iter().flatten().fold(record.first_seen?.max(known_from).max(since), i64::max);
            Some((declared, MachineHistory { first_seen, outages, gaps }))
        });
        let mut timeline = Timeline::of_device(&histories.collect::<Vec<_>>());
        // Nobody waits for a Device that has been removed.
        let ends: Option<Vec<i64>> = tenures.iter().map(|tenure| tenure.declared.until).collect();
        if let Some(removed_at) = ends.into_iter().flatten().max() {
            timeline.leave_out(removed_at..i64::MAX);
        }
        Ok((timeline, records))
    }
}

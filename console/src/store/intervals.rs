//! Reading outages, gaps, and who held which address.

use std::{collections::BTreeMap, net::IpAddr};

use arpscope_api::ObjectKey;
use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Page, Store, StoredMachine,
    sql::{self, Sql, Value},
};
use crate::{
    history::{Interval, MachineHistory, Outage, Timeline},
    scope::Scope,
};

/// A timeline is built from at most this many of the latest outages, and as many gaps.
const MAX_INTERVALS: usize = 20_000;
/// A Device's history covers at most this many of its latest MACs.
const MAX_LINKS: i64 = 64;

/// An interval or an outage, with the machine that it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct MachinePeriod<T> {
    pub(crate) site: String,
    pub(crate) mac: Mac,
    pub(crate) period: T,
}

impl MachinePeriod<Interval> {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        let period = Interval { since: row.try_get("since")?, until: row.try_get("until")? };
        Ok(Self { site: row.try_get("site")?, mac: sql::parsed(row, "mac")?, period })
    }

    fn position(&self) -> String {
        format!("{},{},{}", self.period.since, self.mac, self.site)
    }
}

/// A time for which a machine held an address.
#[derive(Debug)]
pub(crate) struct StoredHolding {
    pub(crate) machine: StoredMachine,
    pub(crate) time: Interval,
    /// Whether the machine was unobserved at the time asked about. Set only if the query is for a single moment.
    pub(crate) is_unobserved: bool,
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

/// The machine or Device whose history is asked for.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Machine(Mac),
    Device(ObjectKey),
}

/// Selects the stored gaps, and the gaps that are still open.
const GAPS: &str = "SELECT site, mac, since, until FROM (SELECT site, mac, since, until FROM gaps UNION ALL \
    SELECT site, mac, unobserved_since, NULL FROM machines WHERE unobserved_since IS NOT NULL) AS gaps WHERE TRUE";
const OUTAGES: &str = "SELECT site, mac, since, until FROM outages WHERE TRUE";

impl Store {
    /// The intervals of `table` that pass the filter, latest first.
    async fn intervals(
        &self,
        table: Sql,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<MachinePeriod<Interval>>> {
        let mut sql = table.in_scope(scope).with_optional("AND (until IS NULL OR until >= ?)", filter.since);
        let mut order = "ORDER BY since DESC, mac DESC, site DESC";
        if let Some(macs) = &filter.macs {
            sql = sql.push("AND mac IN").list(macs.iter().copied());
            // Adding 0 stops the query planner from scanning a whole Site's rows just to get them in order.
            order = "ORDER BY since + 0 DESC, mac DESC, site DESC";
        }
        if let Some((since, mac, site)) = &filter.after {
            sql = sql
                .with("AND (since, mac, site) < (?, ?, ?)", [Value::from(*since), (*mac).into(), site.as_str().into()]);
        }
        let rows = self.fetch(sql.with_optional("AND since <= ?", filter.until).push(order).page(limit)).await?;
        Ok(Page::new(
            rows.iter().map(MachinePeriod::read).collect::<anyhow::Result<_>>()?,
            limit,
            MachinePeriod::position,
        ))
    }

    pub(crate) async fn gaps(
        &self,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<MachinePeriod<Interval>>> {
        self.intervals(Sql::new(GAPS), scope, filter, limit).await
    }

    /// The outages that pass the filter, latest first, with unobserved time taken out.
    pub(crate) async fn outages(
        &self,
        scope: &Scope,
        filter: &IntervalFilter,
        limit: usize,
        now: i64,
    ) -> anyhow::Result<Page<MachinePeriod<Outage>>> {
        let Page { items, next } = self.intervals(Sql::new(OUTAGES), scope, filter, limit).await?;
        let macs = items.iter().map(|outage| outage.mac).collect();
        let since = items.last().map(|last| last.period.since);
        let overlapping = IntervalFilter { macs: Some(macs), since, ..IntervalFilter::default() };
        let mut gaps: BTreeMap<_, Vec<Interval>> = BTreeMap::new();
        for gap in self.gaps(scope, &overlapping, MAX_INTERVALS).await?.items {
            gaps.entry((gap.site, gap.mac)).or_default().push(gap.period);
        }
        let observed = items.into_iter().filter_map(|MachinePeriod { site, mac, period }| {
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

    /// A subject's MACs, earliest first, each with the period in which it belonged to the subject.
    pub(crate) async fn macs_of(&self, site: &str, subject: &Subject) -> anyhow::Result<Vec<(Mac, Interval)>> {
        let key = match subject {
            Subject::Machine(mac) => return Ok(vec![(*mac, Interval { since: 0, until: None })]),
            Subject::Device(key) => key.to_string(),
        };
        let sql =
            Sql::new("SELECT site, mac, since, until FROM links").with("WHERE device = ? AND site = ?", [&key, site]);
        let rows = self.fetch(sql.with("ORDER BY since DESC, mac LIMIT ?", [MAX_LINKS])).await?;
        rows.iter().rev().map(|row| MachinePeriod::read(row).map(|link| (link.mac, link.period))).collect()
    }

    /// The timeline of one or several MACs, with their records.
    pub(crate) async fn timeline(
        &self,
        site: &str,
        links: &[(Mac, Interval)],
        now: i64,
    ) -> anyhow::Result<(Timeline, Vec<StoredMachine>)> {
        let scope = Scope::of(site);
        let macs = Vec::from_iter(links.iter().map(|&(mac, _)| mac));
        let records = self.records(&scope, &macs).await?;
        let filter = IntervalFilter { macs: Some(macs), ..IntervalFilter::default() };
        let outages = self.intervals(Sql::new(OUTAGES), &scope, &filter, MAX_INTERVALS).await?;
        let gaps = self.gaps(&scope, &filter, MAX_INTERVALS).await?;
        // Start the timeline after any history that was not read or has expired. That time would otherwise look like
        // presence.
        let cut = [&outages, &gaps].map(|page| page.next.as_ref().and(page.items.last()).map(|last| last.period.since));
        let histories = links.iter().filter_map(|&(mac, link)| {
            let record = &records.iter().find(|stored| stored.mac == mac)?.record;
            let own = |page: &Page<MachinePeriod<Interval>>| -> Vec<Interval> {
                page.items.iter().filter(|item| item.mac == mac).map(|item| item.period).collect()
            };
            let outages = own(&outages);
            let gaps = own(&gaps);
            let horizon = self.retention.horizon(record.is_guest(), now);
            let known_from = outages.iter().map(|outage| outage.since).fold(horizon, i64::min);
            let first_seen = cut.into_iter().flatten().fold(record.first_seen?.max(known_from), i64::max);
            Some((link, MachineHistory { first_seen, outages, gaps }))
        });
        Ok((Timeline::of_device(&histories.collect::<Vec<_>>()), records))
    }

    /// The machines that held an address, latest first.
    pub(crate) async fn holders(
        &self,
        scope: &Scope,
        ip: IpAddr,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredHolding>> {
        let holdings = Sql::new("SELECT site, mac, since, until FROM holdings").with("WHERE ip = ?", [ip]);
        let Page { items, next } = self.intervals(holdings, scope, filter, limit).await?;
        let macs: Vec<Mac> = items.iter().map(|holding| holding.mac).collect();
        let records = self.records(scope, &macs).await?;
        let mut gaps = Vec::new();
        if let Some(at) = filter.since.filter(|_| filter.since == filter.until) {
            let then = IntervalFilter { macs: Some(macs), since: Some(at + 1), until: Some(at), after: None };
            gaps = self.gaps(scope, &then, MAX_INTERVALS).await?.items;
        }
        let held = items.into_iter().filter_map(|MachinePeriod { site, mac, period: time }| {
            let machine = records.iter().find(|stored| stored.site == site && stored.mac == mac)?.clone();
            Some(StoredHolding {
                machine,
                time,
                is_unobserved: gaps.iter().any(|gap| gap.site == site && gap.mac == mac),
            })
        });
        Ok(Page { items: held.collect(), next })
    }

    /// The addresses that these MACs have held, latest first. An address's interval runs from when it was first taken
    /// to when it was last left.
    pub(crate) async fn addresses(
        &self,
        site: &str,
        macs: &[Mac],
        limit: usize,
    ) -> anyhow::Result<Vec<(IpAddr, Interval)>> {
        let sql = Sql::new(
            "SELECT ip, MIN(since) AS since, MAX(COALESCE(until, 9223372036854775807)) AS until FROM holdings",
        )
        .with("WHERE site = ? AND mac IN", [site])
        .list(macs.iter().copied())
        .with("GROUP BY ip ORDER BY 3 DESC, 2 DESC LIMIT ?", [limit as i64]);
        let address = |row: &AnyRow| {
            let until = Some(row.try_get("until")?).filter(|&until| until < i64::MAX);
            Ok((sql::parsed(row, "ip")?, Interval { since: row.try_get("since")?, until }))
        };
        self.fetch(sql).await?.iter().map(address).collect()
    }
}

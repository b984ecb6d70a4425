//! Reading who held which address.

use std::net::IpAddr;

use arpscope_notation::Mac;
use sqlx::Row;

use super::{
    IntervalFilter, MachinePeriod, Page, Store, StoredMachine, Tenure,
    intervals::{Ends, MAX_INTERVALS},
    sql::{self, Sql},
};
use crate::{
    history::{Interval, Stay, stays},
    scope::Scope,
};

/// A machine's stays are worked out from this many of its latest holdings.
const MAX_HOLDINGS: usize = 2000;
const HOLDINGS: &str = "SELECT site, mac, ip, since, until FROM holdings";

/// A time for which a machine held an address.
#[derive(Debug)]
pub(crate) struct StoredHolding {
    /// The machine, under the name that it had then.
    pub(crate) machine: StoredMachine,
    pub(crate) time: Interval,
    /// Whether the machine was unobserved at the moment asked about. Set only if the query is for a single moment.
    pub(crate) is_unobserved: bool,
}

impl Store {
    /// The machines that held an address, latest first.
    pub(crate) async fn holders(
        &self,
        scope: &Scope,
        ip: IpAddr,
        filter: &IntervalFilter,
        limit: usize,
    ) -> anyhow::Result<Page<StoredHolding>> {
        let Page { items, next } = self
            .intervals(Sql::new(HOLDINGS).with("WHERE ip = ?", [ip]), Ends::MayBeOpen, scope, filter, limit)
            .await?;
        let moment = filter.since.filter(|_| filter.since == filter.until);
        Ok(Page { items: self.describe_holdings(scope, ip, items, moment).await?, next })
    }

    /// The machine that was the last to leave an address before `moment`.
    pub(crate) async fn last_holder(
        &self,
        site: &str,
        ip: IpAddr,
        moment: i64,
    ) -> anyhow::Result<Option<StoredHolding>> {
        let scope = Scope::of(site);
        let sql = Sql::new(HOLDINGS).with("WHERE ip = ?", [ip]).in_scope(&scope);
        let rows = self.fetch(sql.with("AND until <= ? ORDER BY until DESC, since LIMIT 1", [moment])).await?;
        let holdings = rows.iter().map(MachinePeriod::read).collect::<anyhow::Result<_>>()?;
        Ok(self.describe_holdings(&scope, ip, holdings, Some(moment)).await?.pop())
    }

    async fn describe_holdings(
        &self,
        scope: &Scope,
        ip: IpAddr,
        holdings: Vec<MachinePeriod<Interval>>,
        moment: Option<i64>,
    ) -> anyhow::Result<Vec<StoredHolding>> {
        let macs: Vec<Mac> = holdings.iter().map(|holding| holding.mac).collect();
        let records = self.records(scope, &macs).await?;
        let earliest = holdings.iter().map(|holding| holding.period.since).min().unwrap_or_default();
        let names = self.names(scope, &macs.iter().copied().collect(), earliest).await?;
        let mut gaps = Vec::new();
        if let Some(at) = moment {
            let then = IntervalFilter { macs: Some(macs), since: Some(at + 1), until: Some(at), after: None };
            gaps = self.gaps(scope, &then, MAX_INTERVALS).await?.items;
        }
        let described = holdings.into_iter().filter_map(|MachinePeriod { site, mac, period: time }| {
            let mut machine = records.iter().find(|stored| stored.site == site && stored.mac == mac)?.clone();
            let profile = &mut machine.record.profile;
            // A machine says its name a little after it takes an address, so the end of a holding tells more than the start.
            let named_at = moment.into_iter().chain(time.until).min();
            if let Some(then) = named_at.and_then(|at| names.profile_at(&site, mac, at)) {
                *profile = then;
            }
            if let IpAddr::V4(ip) = ip
                && let Some(name) = profile.address_names.get(&ip)
            {
                profile.facts.name = Some(name.clone());
            }
            let is_unobserved = gaps.iter().any(|gap| gap.site == site && gap.mac == mac);
            Some(StoredHolding { machine, time, is_unobserved })
        });
        Ok(described.collect())
    }

    /// Whether history shows that a Site's LAN was watched at some time: a machine was answering, and was in no gap.
    pub(crate) async fn was_observed(&self, site: &str, at: i64, now: i64) -> anyhow::Result<bool> {
        if at < self.retention.horizon(false, now) {
            return Ok(false);
        }
        let sql = Sql::new("SELECT 1 FROM machines")
            .with("WHERE site = ?", [site])
            .with("AND (unobserved_since IS NULL OR unobserved_since > ?)", [at])
            .push("AND (SELECT 1 FROM holdings WHERE holdings.mac = machines.mac AND holdings.site = machines.site")
            .with("AND since <= ? AND (until IS NULL OR until >= ?) LIMIT 1) = 1", [at, at])
            .push("AND (SELECT 1 FROM gaps WHERE gaps.mac = machines.mac AND gaps.site = machines.site")
            .with("AND since <= ? AND until > ? LIMIT 1) IS NULL LIMIT 1", [at, at]);
        Ok(!self.fetch(sql).await?.is_empty())
    }

    /// A subject's stays at each address, latest first.
    pub(crate) async fn stays(&self, site: &str, tenures: &[Tenure]) -> anyhow::Result<Vec<Stay>> {
        let sql = Sql::new(HOLDINGS).with("WHERE site = ? AND mac IN", [site]).list(tenures.iter().map(|own| own.mac));
        let mut holdings = Vec::new();
        for row in self.fetch(sql.push("ORDER BY since + 0 DESC").page(MAX_HOLDINGS)).await? {
            let ip = sql::parsed(&row, "ip")?;
            let mac: Mac = sql::parsed(&row, "mac")?;
            let time = Interval { since: row.try_get("since")?, until: row.try_get("until")? };
            let own = tenures.iter().filter(|tenure| tenure.mac == mac);
            holdings.extend(own.filter_map(|tenure| time.within(tenure.time())).map(|time| Stay { ip, time }));
        }
        Ok(stays(holdings))
    }
}

//! Which MACs were a Device's, and when. Only what a MAC did in its tenure is part of the Device's past.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::ObjectKey;
use arpscope_notation::Mac;
use sqlx::{Row, any::AnyRow};

use super::{
    Store,
    sql::{self, Sql},
};
use crate::{history::Interval, scope::Scope};

/// A Device's history covers at most this many of its latest MACs.
const MAX_TENURES: usize = 64;
/// The most links that are read at once.
const MAX_LINKS: usize = 20_000;
/// Selects by the index `changes_of_identity`, which needs this very condition.
pub(super) const IDENTITY_CHANGES: &str =
    "SELECT site, mac, kind, at, old FROM changes WHERE kind || '' IN ('NameChanged', 'DeviceReplaced')";

/// The machine or Device whose history is asked for.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Machine(Mac),
    Device(ObjectKey),
}

/// A time in which a MAC stood for a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tenure {
    pub(crate) mac: Mac,
    /// The time for which the Device named the MAC.
    pub(crate) declared: Interval,
    /// When the tenure began. That is earlier than the declaration for a Device's first MAC, and for a replacement that
    /// was plugged in before the Device was edited.
    pub(crate) since: i64,
}

impl Tenure {
    /// A tenure that still lasts.
    pub(crate) fn since(mac: Mac, since: i64) -> Self {
        Self { mac, declared: Interval { since, until: None }, since }
    }

    pub(crate) fn time(self) -> Interval {
        Interval { since: self.since, until: self.declared.until }
    }
}

/// A row of the table `links`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Link {
    pub(super) site: String,
    pub(super) device: String,
    pub(super) mac: Mac,
    pub(super) time: Interval,
}

impl Link {
    fn read(row: &AnyRow) -> anyhow::Result<Self> {
        let time = Interval { since: row.try_get("since")?, until: row.try_get("until")? };
        Ok(Self { site: row.try_get("site")?, device: row.try_get("device")?, mac: sql::parsed(row, "mac")?, time })
    }
}

/// Tenures, earliest first, by Site and by the Device's `namespace/name`.
pub(super) type Tenures = BTreeMap<(String, String), Vec<Tenure>>;

/// Works out each link's tenure. `replacements` has the times at which each MAC took another's place.
pub(super) fn tenures_of(mut links: Vec<Link>, replacements: &BTreeSet<(String, Mac, i64)>) -> Tenures {
    links.retain(|link| link.time.until != Some(link.time.since));
    links.sort_by_key(|link| (link.time.since, link.mac));
    let mut tenures = Tenures::new();
    for Link { site, device, mac, time } in links {
        let earlier = tenures.entry((site.clone(), device)).or_default();
        let latest_start = earlier.last().map(|last| last.declared.since);
        // A MAC that returns with no other having come meanwhile never really left, as when a typing mistake is undone.
        let is_resumed = |own: &&mut Tenure| own.mac == mac && own.declared.until > latest_start;
        if let Some(resumed) = earlier.iter_mut().rev().find(is_resumed) {
            resumed.declared.until = time.until;
            continue;
        }
        let since = match earlier.first().map(|first| first.declared.since).filter(|&first| first < time.since) {
            None => 0,
            Some(first) => {
                let own = replacements.range((site.clone(), mac, first)..=(site, mac, time.since));
                let own_last_end =
                    earlier.iter().filter(|own| own.mac == mac).filter_map(|own| own.declared.until).max();
                own.last().map(|&(.., at)| at).filter(|&at| Some(at) >= own_last_end).unwrap_or(time.since)
            }
        };
        earlier.push(Tenure { mac, declared: time, since });
    }
    tenures
}

impl Store {
    /// The tenures of every Device that has had one of these MACs.
    pub(super) async fn tenures_around(&self, scope: &Scope, macs: &BTreeSet<Mac>) -> anyhow::Result<Tenures> {
        let links = Sql::new("SELECT site, device, mac, since, until FROM links")
            .push("WHERE (device, site) IN (SELECT device, site FROM links WHERE mac IN")
            .list(macs.iter().copied())
            .in_scope(scope)
            .push(") ORDER BY since DESC");
        let links =
            self.fetch(links.page(MAX_LINKS)).await?.iter().map(Link::read).collect::<anyhow::Result<Vec<_>>>()?;
        let mut replacements = BTreeSet::new();
        if !links.is_empty() {
            let sql = Sql::new(IDENTITY_CHANGES).push("AND kind || '' = 'DeviceReplaced' AND mac IN");
            for row in
                self.fetch(sql.list(links.iter().map(|link| link.mac)).filtered_by_scope(scope).page(MAX_LINKS)).await?
            {
                replacements.insert((row.try_get("site")?, sql::parsed(&row, "mac")?, row.try_get("at")?));
            }
        }
        Ok(tenures_of(links, &replacements))
    }

    /// A subject's tenures, earliest first.
    pub(crate) async fn tenures(&self, site: &str, subject: &Subject) -> anyhow::Result<Vec<Tenure>> {
        let device = match subject {
            Subject::Machine(mac) => return Ok(vec![Tenure::since(*mac, 0)]),
            Subject::Device(key) => key.to_string(),
        };
        let sql = Sql::new("SELECT mac FROM links").with("WHERE device = ? AND site = ?", [&device, site]);
        let rows = self.fetch(sql.push("ORDER BY since DESC").page(MAX_TENURES)).await?;
        let macs = rows.iter().map(|row| sql::parsed(row, "mac")).collect::<anyhow::Result<_>>()?;
        let mut all = self.tenures_around(&Scope::of(site), &macs).await?;
        let mut own = all.remove(&(site.to_owned(), device)).unwrap_or_default();
        Ok(own.split_off(own.len().saturating_sub(MAX_TENURES)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenure_reaches_back_only_for_a_first_mac_or_to_a_swap_and_skips_mistakes() {
        let [first, replacement, spare] = [1, 2, 3].map(|last| Mac([2, 0, 0, 0, 0, last]));
        let link = |device: &str, mac, since, until| Link {
            site: "shop".into(),
            device: device.into(),
            mac,
            time: Interval { since, until },
        };
        let links = vec![
            link("till", first, 100, Some(500)),
            link("till", replacement, 500, Some(800)),
            link("till", spare, 800, None),
            link("kiosk", Mac::ZERO, 850, Some(850)),
            link("kiosk", first, 900, Some(950)),
            link("kiosk", Mac::ZERO, 950, Some(950)),
            link("kiosk", first, 960, None),
        ];
        let tenures = tenures_of(links, &[("shop".into(), replacement, 400), ("shop".into(), spare, 800)].into());
        let starts =
            |device: &str| Vec::from_iter(tenures[&("shop".into(), device.into())].iter().map(|own| own.since));
        assert_eq!((starts("till"), starts("kiosk")), (vec![0, 400, 800], vec![0]));
    }
}

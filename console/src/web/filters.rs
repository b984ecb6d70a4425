//! From query parameters to the database's filters. Pages and the API share these.

use arpscope_fleet::Search;
use arpscope_notation::Mac;

use super::{
    Console, Failure,
    query::{ChangeQuery, Given, HistoryQuery, ListQuery, MachineQuery, PeriodQuery, Typed, seconds},
};
use crate::{
    history::Interval,
    scope::Scope,
    store::{ChangeFilter, IntervalFilter, MachineFilter, RowPosition, Subject},
};

impl Console {
    /// A subject's MACs, earliest first, each with the period in which it belonged to the subject.
    pub(super) async fn macs_of(&self, site: &str, subject: &Subject) -> Result<Vec<(Mac, Interval)>, Failure> {
        let mut links = self.store.macs_of(site, subject).await.map_err(Failure::of_store)?;
        // History links a MAC to the first Device that claims it. Another Device with that MAC shares its history.
        if let Subject::Device(key) = subject
            && let Some(mac) = self.index.main_mac(site, key)
            && !links.iter().any(|(linked, time)| *linked == mac && time.until.is_none())
        {
            let since = links.iter().filter_map(|(_, time)| time.until).max().unwrap_or_default();
            links.push((mac, Interval { since, until: None }));
        }
        Ok(links)
    }

    /// The MACs that `mac` or `device` stands for. None if neither is given.
    pub(super) async fn links(
        &self,
        list: &ListQuery,
        whose: &HistoryQuery,
    ) -> Result<Option<Vec<(Mac, Interval)>>, Failure> {
        let subject = match (&whose.mac, &whose.device) {
            (None, None) => return Ok(None),
            (Some(Given(mac)), None) => Subject::Machine(*mac),
            (None, Some(Given(key))) if list.site.is_some() => Subject::Device(key.clone()),
            _ => return Err(Failure::bad_request("device needs site, and takes the place of mac.")),
        };
        self.macs_of(list.site.as_deref().unwrap_or_default(), &subject).await.map(Some)
    }

    pub(super) async fn macs(&self, list: &ListQuery, whose: &HistoryQuery) -> Result<Option<Vec<Mac>>, Failure> {
        Ok(self.links(list, whose).await?.map(|links| links.iter().map(|&(mac, _)| mac).collect()))
    }

    pub(super) async fn change_filter(
        &self,
        list: &ListQuery,
        (whose, what, period): &(HistoryQuery, ChangeQuery, PeriodQuery),
    ) -> Result<ChangeFilter, Failure> {
        Ok(ChangeFilter {
            macs: self.macs(list, whose).await?,
            ip: what.ip.map(|Given(ip)| ip),
            kind: what.kind.map(|Given(kind)| kind),
            since: seconds(period.since),
            until: seconds(period.until),
            after: list.position(|[at, id]| at.parse().ok().zip(id.parse().ok()))?,
        })
    }

    /// `scope` has the Sites whose names may be among the words of a search.
    pub(super) fn machine_filter(
        &self,
        scope: &Scope,
        list: &ListQuery,
        query: MachineQuery,
    ) -> Result<MachineFilter, Failure> {
        let search = |Given(Typed(typed))| Search::new(&typed, self.index.site_names(scope).iter().map(String::as_str));
        Ok(MachineFilter {
            search: query.q.map(search),
            state: query.state.map(|Given(state)| state),
            kind: query.kind,
            after: list.position(|[site, mac, index]| {
                Some(RowPosition { site: site.to_owned(), mac: mac.parse().ok()?, index: index.parse().ok()? })
            })?,
        })
    }
}

/// A filter of every machine's intervals.
pub(super) fn interval_filter(list: &ListQuery, period: &PeriodQuery) -> Result<IntervalFilter, Failure> {
    Ok(IntervalFilter {
        macs: None,
        since: seconds(period.since),
        until: seconds(period.until),
        after: list.position(|[since, mac, site]| Some((since.parse().ok()?, mac.parse().ok()?, site.to_owned())))?,
    })
}

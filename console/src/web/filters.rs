//! From query parameters to the database's filters. Pages and the API share these.

use arpscope_fleet::Search;
use arpscope_notation::text::quoted;

use super::{
    Console, Failure,
    params::Params,
    query::{ChangeQuery, Given, HistoryQuery, ListQuery, MachineQuery, PeriodQuery, Typed, seconds},
};
use crate::{
    access::Viewer,
    scope::Scope,
    store::{ChangeFilter, IntervalFilter, MachineFilter, RowPosition, Subject, Tenure},
};

impl Console {
    /// Fails unless a Site exists or has a history. A misspelt name would otherwise look like a Site where nothing happens.
    pub(super) async fn require_site(&self, site: &str) -> Result<(), Failure> {
        let exists = self.index.lock().fleet.site(site).is_some();
        if exists || self.store.knows_site(site).await.map_err(Failure::of_store)? {
            return Ok(());
        }
        Err(Failure::not_found(format!("There is no Site named {}.", quoted(site))))
    }

    /// The one Site that is asked about, or else all that the viewer may see.
    pub(super) async fn scope(&self, viewer: &Viewer, params: &Params) -> Result<Scope, Failure> {
        let scope = params.scope(viewer)?;
        if let Some(site) = params.get("site") {
            self.require_site(site).await?;
        }
        Ok(scope)
    }

    /// A subject's tenures, earliest first.
    pub(super) async fn tenures_of(&self, site: &str, subject: &Subject) -> Result<Vec<Tenure>, Failure> {
        let mut tenures = self.store.tenures(site, subject).await.map_err(Failure::of_store)?;
        let Subject::Device(key) = subject else { return Ok(tenures) };
        // History links a MAC to the first Device that claims it. Another Device with that MAC shares its history.
        if let Some(mac) = self.index.main_mac(site, key)
            && !tenures.iter().any(|tenure| tenure.mac == mac && tenure.declared.until.is_none())
        {
            let since = tenures.iter().filter_map(|tenure| tenure.declared.until).max().unwrap_or_default();
            tenures.push(Tenure::since(mac, since));
        }
        if tenures.is_empty() {
            return Err(Failure::not_found(format!("{site} has no Device named {}.", quoted(&key.to_string()))));
        }
        Ok(tenures)
    }

    /// The tenures that `mac` or `device` stands for. None if neither is given.
    pub(super) async fn tenures(&self, list: &ListQuery, whose: &HistoryQuery) -> Result<Option<Vec<Tenure>>, Failure> {
        let subject = match (&whose.mac, &whose.device) {
            (None, None) => return Ok(None),
            (Some(Given(mac)), None) => Subject::Machine(*mac),
            (None, Some(Given(key))) if list.site.is_some() => Subject::Device(key.clone()),
            _ => return Err(Failure::bad_request("device needs site, and takes the place of mac.")),
        };
        self.tenures_of(list.site.as_deref().unwrap_or_default(), &subject).await.map(Some)
    }

    pub(super) async fn change_filter(
        &self,
        list: &ListQuery,
        (whose, what, period): &(HistoryQuery, ChangeQuery, PeriodQuery),
    ) -> Result<ChangeFilter, Failure> {
        Ok(ChangeFilter {
            tenures: self.tenures(list, whose).await?,
            ip: what.ip.map(|Given(ip)| ip),
            kind: what.kind.map(|Given(kind)| kind),
            since: seconds(period.since),
            until: period.until(),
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
            role: query.role.map(|Given(role)| role),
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
        until: period.until(),
        after: list.position(|[since, mac, site]| Some((since.parse().ok()?, mac.parse().ok()?, site.to_owned())))?,
    })
}

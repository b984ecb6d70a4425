//! From query parameters to the database's filters. Pages and the API share these.

use arpscope_api::ClusterName;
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
        let is_hub = !self.index.lock().clusters.is_empty();
        let hint = if is_hub && !site.contains('@') { " Write another cluster's as SITE@CLUSTER." } else { "" };
        Err(Failure::not_found(format!("There is no Site named {}.{hint}", quoted(site))))
    }

    /// The Sites that are asked about by `site`, `group` and `cluster`, or else all that the viewer may see.
    pub(super) async fn scope(&self, viewer: &Viewer, params: &Params) -> Result<Scope, Failure> {
        let scope = params.scope(viewer)?;
        if let Some(site) = params.get("site") {
            self.require_site(site).await?;
        }
        let [group, cluster] = ["group", "cluster"].map(|name| params.get(name));
        if group.is_none() && cluster.is_none() {
            return Ok(scope);
        }
        let state = self.index.lock();
        let sites = || state.fleet.sites().map(|(site, _)| site).filter(|site| viewer.scope.includes(site));
        let clusters = || state.clusters.iter().filter(|(_, cluster)| viewer.may_see(cluster));
        let is_in_group = |site: &&str| group.is_none_or(|group| state.group_of(site) == Some(group));
        // A misspelt name must not pass for a quiet one, nor tell anyone what else there is.
        if let Some(group) = group
            && !sites().any(|site| is_in_group(&site))
            && !clusters().any(|(_, cluster)| cluster.group() == Some(group))
        {
            return Err(Failure::not_found(format!("Nothing that you may see is in a group named {}.", quoted(group))));
        }
        if let Some(wanted) = cluster.filter(|&wanted| clusters().all(|(name, _)| **name != *wanted)) {
            return Err(Failure::not_found(format!(
                "No enrolled cluster that you may see is named {}. Ask for a former one's history by `site`.",
                quoted(wanted)
            )));
        }
        let is_in_cluster = |site: &&str| cluster.is_none_or(|cluster| ClusterName::of(site) == Some(cluster));
        let wanted = sites().filter(|site| scope.includes(site)).filter(is_in_group).filter(is_in_cluster);
        Ok(Scope::Sites(wanted.map(String::from).collect()))
    }

    /// Why what the console has of a Site, or of any Site, may be incomplete or out of date.
    pub(super) fn warnings(&self, site: Option<&str>) -> Vec<String> {
        let state = self.index.lock();
        let is_relayed = site.is_some_and(|site| ClusterName::of(site).is_some());
        let mut warnings = Vec::new();
        if let Some(cause) = state.watch_trouble().filter(|_| !is_relayed) {
            warnings
                .push(format!("the console has lost contact with Kubernetes, so this may be out of date ({cause})"));
        }
        if state.is_controller_down() && !is_relayed {
            warnings.push("the controller is not running, so counts and Devices may be out of date".to_owned());
        }
        warnings.extend(site.into_iter().flat_map(|site| state.warnings(site)));
        warnings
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

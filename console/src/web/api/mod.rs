//! The routes under `/api/v1`.

mod items;
mod routes;

use std::sync::Arc;

use arpscope_notation::Mac;
use axum::Router;

pub(super) use self::routes::PREFIX;
use self::{
    items::{Change, Edit, Gap, Holding, Machine, Observation, Outage, Window},
    routes::{Asked, List, NothingMore, Routes},
};
use super::{
    Console, Failure,
    cluster_health::ClusterHealth,
    filters::interval_filter,
    now,
    pages::Replace,
    query::{
        ChangeQuery, EditQuery, Given, HistoryQuery, HolderQuery, IncidentQuery, MachineQuery, MaintenanceQuery,
        PeriodQuery, SiteQuery, seconds,
    },
    reports::Kind,
    responses::{Acknowledge, Maintain},
    site_health::SiteHealth,
};
use crate::{
    access::Viewer,
    incidents::Summary,
    store::{IntervalFilter, MachinePeriod, Page, Subject},
};

type Answer<Item, More = NothingMore> = Result<List<Item, More>, Failure>;

pub(super) fn routes() -> Router<Arc<Console>> {
    Routes::new()
        .list("sites", "Each Site, by name.", sites)
        .list("clusters", "The other clusters that are enrolled at this console, by name.", clusters)
        .list("machines", "Devices and machines of now and of the past, by Site and MAC.", machines)
        .list("changes", "Changes, the latest first.", changes)
        .list("outages", "Outages, the latest first.", outages)
        .list("gaps", "Times in which nobody observed a machine, the latest first. They may overlap.", gaps)
        .list("holders", "The machines that held an address, the latest first.", holders)
        .list("incidents", "Incidents, the latest first.", incidents)
        .action("acknowledgements", "Says that the caller is seeing to an incident.", acknowledge)
        .list("maintenance", "The maintenance windows that have not ended.", maintenance)
        .action("maintenance", "Begins or ends the maintenance of a Site or a Device.", maintain)
        .list("edits", "The edits of Devices, the latest first.", edits)
        .action("replacements", "Gives a Device the machine that has replaced its own.", replace)
        .report(Kind::Availability)
        .report(Kind::Flakiest)
        .report(Kind::Models)
        .report(Kind::Register)
        .finish()
}

async fn incidents(Asked { console, scope, list, .. }: Asked, (query,): (IncidentQuery,)) -> Answer<Summary> {
    let page = console.incidents(&scope, &list, &query, list.limit()).await?;
    Ok(page.map(|incident| incident.summary(console.index.lock().display_name(&incident.site))).into())
}

async fn acknowledge(console: Arc<Console>, viewer: Arc<Viewer>, form: Acknowledge) -> Result<(), Failure> {
    console.acknowledge(&viewer, form).await
}

async fn maintenance(Asked { console, scope, list, .. }: Asked, (query,): (MaintenanceQuery,)) -> Answer<Window> {
    let since = seconds(query.since).unwrap_or_else(now);
    let page = console.store.maintenance(&scope, since, list.after.as_deref(), list.limit()).await;
    Ok(page.map_err(Failure::of_store)?.map(Window::from).into())
}

async fn maintain(console: Arc<Console>, viewer: Arc<Viewer>, form: Maintain) -> Result<(), Failure> {
    console.maintain(&viewer, form).await
}

async fn edits(Asked { console, scope, list, .. }: Asked, query: (EditQuery, PeriodQuery)) -> Answer<Edit> {
    Ok(console.edits(&scope, &list, query, list.limit()).await?.map(Edit::from).into())
}

async fn replace(console: Arc<Console>, viewer: Arc<Viewer>, form: Replace) -> Result<(), Failure> {
    form.apply(&console, &viewer).await.map(drop)
}

async fn sites(Asked { console, scope, list, .. }: Asked, _: (SiteQuery,)) -> Answer<SiteHealth> {
    let mut sites = SiteHealth::all(&console.index.lock(), &scope);
    sites.retain(|site| list.after.as_ref().is_none_or(|after| site.name > *after));
    Ok(Page::new(sites, list.limit(), |last| last.name.clone()).into())
}

async fn clusters(Asked { console, viewer, list, .. }: Asked, _: (SiteQuery,)) -> Answer<ClusterHealth> {
    let mut clusters = ClusterHealth::all(&console.index.lock(), &viewer, |_| true);
    clusters.retain(|cluster| {
        list.after.as_ref().is_none_or(|after| cluster.name > *after)
            && list.cluster.as_ref().is_none_or(|name| cluster.name == *name)
            && list.group.as_ref().is_none_or(|group| cluster.group.as_ref() == Some(group))
            && list.site.as_ref().is_none_or(|site| cluster.sites.contains(site))
    });
    Ok(Page::new(clusters, list.limit(), |last| last.name.clone()).into())
}

async fn machines(Asked { console, scope, list, .. }: Asked, (query,): (MachineQuery,)) -> Answer<Machine> {
    let filter = console.machine_filter(&scope, &list, query)?;
    let page = console.store.machines(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(|found| Machine::new(found.stored, found.row)).into())
}

async fn changes(
    Asked { console, scope, list, .. }: Asked,
    query: (HistoryQuery, ChangeQuery, PeriodQuery),
) -> Answer<Change> {
    let filter = console.change_filter(&list, &query).await?;
    let page = console.store.changes(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(Change::from).into())
}

async fn outages(
    Asked { console, scope, list, .. }: Asked,
    (whose, period): (HistoryQuery, PeriodQuery),
) -> Answer<Outage> {
    let filter = interval_filter(&list, &period)?;
    if whose.device.is_none() {
        let filter = IntervalFilter { macs: whose.mac.map(|Given(mac)| vec![mac]), ..filter };
        let page = console.store.outages(&scope, &filter, list.limit(), now()).await.map_err(Failure::of_store)?;
        return Ok(page.map(|outage| Outage::new(outage.site, Some(outage.mac), outage.period)).into());
    }
    // A Device's outages are worked out from those of all its MACs.
    let tenures = console.tenures(&list, &whose).await?.unwrap_or_default();
    let site = list.site.as_deref().unwrap_or_default();
    let (mut timeline, _) = console.store.timeline(site, &tenures, now()).await.map_err(Failure::of_store)?;
    if let Some(Given(key)) = whose.device {
        console.keep_to_hours(site, &Subject::Device(key), &mut timeline).await?;
    }
    let mut outages = timeline.outages(now());
    outages.retain(|outage| filter.admits(outage.time));
    let page = Page::new(outages, list.limit(), |last| format!("{},{},{site}", last.time.since, Mac::ZERO));
    Ok(page.map(|outage| Outage::new(site.to_owned(), None, outage)).into())
}

async fn gaps(Asked { console, scope, list, .. }: Asked, (whose, period): (HistoryQuery, PeriodQuery)) -> Answer<Gap> {
    let tenures = console.tenures(&list, &whose).await?;
    let macs = tenures.as_ref().map(|tenures| tenures.iter().map(|tenure| tenure.mac).collect());
    let filter = IntervalFilter { macs, ..interval_filter(&list, &period)? };
    let mut page = console.store.gaps(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    if let Some(tenures) = tenures {
        let in_a_tenure = |gap: MachinePeriod<_>| {
            let mut own = tenures.iter().filter(|tenure| tenure.mac == gap.mac);
            let period = own.find_map(|tenure| tenure.time().within(gap.period))?;
            Some(MachinePeriod { period, ..gap })
        };
        page.items = page.items.into_iter().filter_map(in_a_tenure).collect();
    }
    Ok(page.map(Gap::from).into())
}

async fn holders(
    Asked { console, scope, list, .. }: Asked,
    (query, period): (HolderQuery, PeriodQuery),
) -> Answer<Holding, Observation> {
    let Given(ip) = query.ip.ok_or_else(|| Failure::bad_request("ip is needed."))?;
    let at = query.at()?;
    let mut filter = interval_filter(&list, &period)?;
    if at.is_some() {
        filter.since = at;
        filter.until = at;
    }
    let page = console.store.holders(&scope, ip, &filter, list.limit()).await.map_err(Failure::of_store)?;
    let sites = list.site.map_or_else(|| console.index.site_names(&scope), |site| vec![site]);
    let observed = match (at, sites.as_slice()) {
        (Some(_), [_]) if !page.items.is_empty() => Some(page.items.iter().any(|held| !held.is_unobserved)),
        (Some(_), [site]) => Some(console.silence(site, ip, at).await?.is_observed()),
        _ => None,
    };
    Ok(List::with(page.map(|held| Holding::new(ip, held, at.is_some())), Observation { observed }))
}

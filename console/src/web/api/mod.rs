//! The routes under `/api/v1`.

mod items;
mod routes;

use std::sync::Arc;

use arpscope_notation::Mac;
use axum::Router;

pub(super) use self::routes::PREFIX;
use self::{
    items::{Change, Gap, Holding, Machine, Outage},
    routes::{Asked, Routes},
};
use super::{
    Console, Failure,
    filters::interval_filter,
    now,
    query::{ChangeQuery, Given, HistoryQuery, HolderQuery, MachineQuery, PeriodQuery, SiteQuery, seconds},
    site_health::SiteHealth,
};
use crate::store::{IntervalFilter, Page};

type Answer<Item> = Result<Page<Item>, Failure>;

pub(super) fn routes() -> Router<Arc<Console>> {
    Routes::new()
        .list("sites", "Each Site, by name.", sites)
        .list("machines", "Devices and machines of now and of the past, by Site and MAC.", machines)
        .list("changes", "Changes, the latest first.", changes)
        .list("outages", "Outages, the latest first.", outages)
        .list("gaps", "Times in which nobody observed a machine, the latest first. They may overlap.", gaps)
        .list("holders", "The machines that held an address, the latest first.", holders)
        .finish()
}

async fn sites(Asked { console, scope, list }: Asked, _: (SiteQuery,)) -> Answer<SiteHealth> {
    let mut sites = SiteHealth::all(&console.index.lock(), &scope);
    sites.retain(|site| list.after.as_ref().is_none_or(|after| site.name > *after));
    Ok(Page::new(sites, list.limit(), |last| last.name.clone()))
}

async fn machines(Asked { console, scope, list }: Asked, (query,): (MachineQuery,)) -> Answer<Machine> {
    let filter = console.machine_filter(&scope, &list, query)?;
    let page = console.store.machines(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(|found| Machine::new(found.stored, found.row)))
}

async fn changes(
    Asked { console, scope, list }: Asked,
    query: (HistoryQuery, ChangeQuery, PeriodQuery),
) -> Answer<Change> {
    let filter = console.change_filter(&list, &query).await?;
    let page = console.store.changes(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(Change::from))
}

async fn outages(
    Asked { console, scope, list }: Asked,
    (whose, period): (HistoryQuery, PeriodQuery),
) -> Answer<Outage> {
    let filter = interval_filter(&list, &period)?;
    if whose.device.is_none() {
        let filter = IntervalFilter { macs: console.macs(&list, &whose).await?, ..filter };
        let page = console.store.outages(&scope, &filter, list.limit(), now()).await.map_err(Failure::of_store)?;
        return Ok(page.map(|outage| Outage::new(outage.site, Some(outage.mac), outage.period)));
    }
    // A Device's outages are worked out from those of all its MACs.
    let links = console.links(&list, &whose).await?.unwrap_or_default();
    let site = list.site.as_deref().unwrap_or_default();
    let (timeline, _) = console.store.timeline(site, &links, now()).await.map_err(Failure::of_store)?;
    let mut outages = timeline.outages(now());
    outages.retain(|outage| filter.admits(outage.time));
    let page = Page::new(outages, list.limit(), |last| format!("{},{},{site}", last.time.since, Mac::ZERO));
    Ok(page.map(|outage| Outage::new(site.to_owned(), None, outage)))
}

async fn gaps(Asked { console, scope, list }: Asked, (whose, period): (HistoryQuery, PeriodQuery)) -> Answer<Gap> {
    let filter = IntervalFilter { macs: console.macs(&list, &whose).await?, ..interval_filter(&list, &period)? };
    let page = console.store.gaps(&scope, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(Gap::from))
}

async fn holders(
    Asked { console, scope, list }: Asked,
    (query, period): (HolderQuery, PeriodQuery),
) -> Answer<Holding> {
    let Given(ip) = query.ip.ok_or_else(|| Failure::bad_request("ip is needed."))?;
    let mut filter = interval_filter(&list, &period)?;
    if let Some(at) = seconds(query.at) {
        filter.since = Some(at);
        filter.until = Some(at);
    }
    let page = console.store.holders(&scope, ip, &filter, list.limit()).await.map_err(Failure::of_store)?;
    Ok(page.map(|held| Holding::new(ip, held, query.at.is_some())))
}

//! The Address page: which machines held an address, and when.

use std::net::Ipv4Addr;

use arpscope_fleet::Claim;
use arpscope_notation::text::quoted;
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};

use super::{
    Answer, Frame, Pager, Reader, render,
    wording::{self, ChangeRow, Exact, MachineRow},
};
use crate::{
    history::Interval,
    store::{ChangeFilter, IntervalFilter, StoredHolding},
    web::{
        Failure, Shared,
        filters::interval_filter,
        now,
        params::{Params, require_site_access},
        query::HolderQuery,
        silence::{Doubt, Silence},
    },
};

const HOLDERS_A_PAGE: usize = 50;

struct HolderRow {
    machine: MachineRow,
    time: Interval,
    is_unobserved: bool,
}

impl HolderRow {
    fn new(StoredHolding { machine, time, is_unobserved }: StoredHolding) -> Self {
        Self { machine: MachineRow::stored(machine), time, is_unobserved }
    }
}

#[derive(Template)]
#[template(path = "address.html")]
struct AddressPage {
    frame: Frame,
    site: String,
    ip: Ipv4Addr,
    now: i64,
    /// The time that is asked about, unless that is now.
    at: Option<i64>,
    /// The machines that held the address at that time.
    then: Vec<HolderRow>,
    /// The last holder before that time, if nobody held the address then.
    before: Option<HolderRow>,
    /// Why nobody can tell who had the address, if nobody is known to have.
    doubt: Option<Doubt>,
    /// Whether the time is older than what is kept of guests.
    are_guests_forgotten: bool,
    /// The Device that expects the address.
    expected_by: Option<MachineRow>,
    holders: Vec<HolderRow>,
    pager: Pager,
    changes: Result<Vec<ChangeRow>, Failure>,
    changes_url: String,
}

pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path((site, ip)): Path<(String, String)>,
    params: Params,
) -> Answer {
    let scope = require_site_access(&viewer, &site)?;
    let ip: Ipv4Addr =
        ip.parse().map_err(|_| Failure::not_found(format!("{} is not an IPv4 address.", quoted(&ip))))?;
    let frame = Frame::new(&console, &viewer, &format!("{ip} at {site}"), Some(&site));
    let now = now();
    console.require_site(&site).await?;
    let at = params.parse::<HolderQuery>()?.at()?;
    let after = interval_filter(&params.parse()?, &params.parse()?)?.after;
    let holders = async |filter: IntervalFilter, limit: usize| {
        console.store.holders(&scope, ip.into(), &filter, limit).await.map_err(Failure::of_store)
    };
    let moment = at.or(Some(now + 1));
    let then = holders(IntervalFilter { since: moment, until: moment, ..IntervalFilter::default() }, 16).await?.items;
    let Silence { doubt, last_holder } =
        if then.is_empty() { console.silence(&site, ip.into(), at).await? } else { Silence::default() };
    let claim = Claim::all(&console.index.view(&site), arpscope_api::now()).remove(&ip);
    let expectation =
        claim.filter(|claim| claim.left_at.is_none() && then.iter().all(|held| held.machine.mac != claim.claimant.mac));
    let all = holders(IntervalFilter { after, ..IntervalFilter::default() }, HOLDERS_A_PAGE).await?;
    Ok(render(&AddressPage {
        frame,
        ip,
        now,
        at,
        before: last_holder.map(HolderRow::new),
        doubt,
        are_guests_forgotten: at.is_some_and(|at| at < console.store.retention.horizon(true, now)),
        expected_by: expectation.map(|claim| MachineRow { site: site.clone(), view: claim.claimant }),
        then: then.into_iter().map(HolderRow::new).collect(),
        pager: Pager::after(all.next.as_ref(), &params, &wording::address_url(&site, ip)),
        holders: all.items.into_iter().map(HolderRow::new).collect(),
        changes: console
            .recent_changes(&site, &ChangeFilter { ip: Some(ip.into()), ..ChangeFilter::default() }, 10)
            .await,
        changes_url: Params::default().with("site", &site).with("ip", ip).url("/changes"),
        site,
    }))
}

//! The Address page: which machines held an address, and when.

use std::net::Ipv4Addr;

use arpscope_notation::text::quoted;
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};

use super::{
    Answer, Frame, Pager, Reader, render,
    wording::{self, ChangeRow, MachineRow, Moment},
};
use crate::{
    history::Interval,
    store::{ChangeFilter, IntervalFilter, StoredHolding},
    web::{
        Failure, Shared,
        filters::interval_filter,
        now,
        params::{Params, require_site_access},
        query::{HolderQuery, seconds},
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
    let at = seconds(params.parse::<HolderQuery>()?.at);
    let after = interval_filter(&params.parse()?, &params.parse()?)?.after;
    let holders = async |filter: IntervalFilter, limit: usize| {
        console.store.holders(&scope, ip.into(), &filter, limit).await.map_err(Failure::of_store)
    };
    let moment = at.or(Some(now + 1));
    let then = holders(IntervalFilter { since: moment, until: moment, ..IntervalFilter::default() }, 16).await?.items;
    let before = holders(IntervalFilter { until: moment, ..IntervalFilter::default() }, 1).await?.items.pop();
    let mut before = before.filter(|_| then.is_empty());
    if let Some(held) = &mut before {
        let of_it = IntervalFilter { macs: Some(vec![held.machine.mac]), since: moment, until: moment, after: None };
        held.is_unobserved = !console.store.gaps(&scope, &of_it, 1).await.map_err(Failure::of_store)?.items.is_empty();
    }
    let all = holders(IntervalFilter { after, ..IntervalFilter::default() }, HOLDERS_A_PAGE).await?;
    Ok(render(&AddressPage {
        frame,
        ip,
        now,
        at,
        before: before.map(HolderRow::new),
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

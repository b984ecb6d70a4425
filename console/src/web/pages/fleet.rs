//! The Fleet page: every Site that the reader may see, worst first.

use askama::Template;
use axum::{Extension, extract::State};

use super::{Answer, Frame, Pager, Reader, render, wording};
use crate::{
    scope::Scope,
    web::{Shared, params::Params, site_health::SiteHealth},
};

const SITES_A_PAGE: usize = 100;

/// A total, which is also a filter.
struct Tile {
    count: u32,
    label: &'static str,
    shape: &'static str,
    url: String,
    is_chosen: bool,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage {
    frame: Frame,
    total: usize,
    ailing: usize,
    tiles: Vec<Tile>,
    sites: Vec<SiteHealth>,
    pager: Pager,
    sees_all: bool,
    /// Nodes that no Site selects. Nothing is recorded of their LANs.
    loose_nodes: usize,
}

type Count = fn(&SiteHealth) -> u32;

/// The tiles: the value of `show`, the label, the shape and the count of each.
const TILES: [(&str, &str, &str, Count); 5] = [
    ("missing", "Missing devices", "missing", |site| site.missing),
    ("conflicts", "Address conflicts", "conflict", |site| site.conflicts),
    ("unknown", "Unknown machines", "new", |site| site.unknown),
    ("strays", "Wrong or no address", "new", |site| site.strays),
    ("stale", "Sites not fully observed", "unknown", |site| u32::from(!site.current || site.unobserved > 0)),
];

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    let frame = Frame::new(&console, &viewer, "Fleet", None);
    let state = console.index.lock();
    let sees_all = viewer.scope == Scope::All;
    let mut sites = SiteHealth::all(&state, &viewer.scope);
    let is_loose =
        |observer: &arpscope_fleet::Observer| observer.lan_id().site().is_none() && observer.reported().is_some();
    let loose_nodes = state.fleet.observers().filter(|&(_, observer)| sees_all && is_loose(observer)).count();
    let total = sites.len();
    let ailing = sites.iter().filter(|site| !site.is_well()).count();
    let tiles = TILES.map(|(name, label, shape, count)| {
        let is_chosen = params.text("show") == name;
        let url = Params::default().with("show", if is_chosen { "" } else { name }).url("/");
        Tile { count: sites.iter().map(count).sum(), label, shape, url, is_chosen }
    });
    if let Some((.., count)) = TILES.into_iter().find(|&(name, ..)| name == params.text("show")) {
        sites.retain(|site| count(site) > 0);
    }
    sites.sort_by_key(SiteHealth::by_need);
    let pager = Pager::cut(&mut sites, SITES_A_PAGE, &params, "/")?;
    Ok(render(&FleetPage { frame, total, ailing, tiles: tiles.into(), sites, pager, sees_all, loose_nodes }))
}

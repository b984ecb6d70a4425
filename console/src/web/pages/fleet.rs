//! The Fleet page: every Site that the reader may see, worst first. Sites that are in groups are folded by group.

use std::collections::BTreeMap;

use arpscope_api::ClusterState;
use askama::Template;
use axum::{Extension, extract::State};

use super::{Answer, Frame, Pager, Reader, incidents::Leading, render, wording};
use crate::{
    index::Cluster,
    scope::Scope,
    web::{Shared, cluster_health::ClusterHealth, params::Params, site_health::SiteHealth},
};

const SITES_A_PAGE: usize = 100;
const FOLDS_A_PAGE: usize = 50;
/// The most rows in a fold, and in each list above the folds.
const ROWS_A_FOLD: usize = 10;

/// A total, which is also a filter.
struct Tile {
    count: u32,
    label: &'static str,
    shape: &'static str,
    url: String,
    is_chosen: bool,
}

/// Some Sites, of which the worst are shown.
struct Fold {
    /// None for the Sites that are in no group.
    group: Option<String>,
    total: usize,
    ailing: usize,
    missing: u32,
    worst: Vec<SiteHealth>,
    /// Where all the Sites are listed.
    url: String,
}

impl Fold {
    /// `sites` come worst first.
    fn new(group: Option<String>, mut sites: Vec<SiteHealth>, url: String) -> Self {
        let total = sites.len();
        let ailing = sites.iter().filter(|site| !site.is_well()).count();
        let missing = sites.iter().map(|site| site.missing).sum();
        sites.truncate(ROWS_A_FOLD);
        Self { group, total, ailing, missing, worst: sites, url }
    }

    /// A fold for each group, the one with the worst Site first.
    fn all(sites: Vec<SiteHealth>) -> Vec<Self> {
        let mut groups = BTreeMap::<Option<String>, Vec<SiteHealth>>::new();
        for site in sites {
            groups.entry(site.group.clone()).or_default().push(site);
        }
        let fold = |(group, sites): (Option<String>, Vec<SiteHealth>)| {
            let (name, value) = group.as_ref().map_or(("show", UNGROUPED), |group| ("group", group));
            let url = Params::default().with(name, value).url("/");
            Self::new(group, sites, url)
        };
        let mut folds: Vec<Self> = groups.into_iter().map(fold).collect();
        folds.sort_by_key(|fold| fold.worst.first().map(SiteHealth::by_need));
        folds
    }
}

enum Listing {
    Flat(Vec<SiteHealth>),
    /// The Sites of silent clusters come first, whatever group they are in.
    Folded {
        silent: Fold,
        groups: Vec<Fold>,
    },
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage {
    frame: Frame,
    params: Params,
    incidents: Leading,
    total: usize,
    ailing: usize,
    tiles: Vec<Tile>,
    /// The groups that the reader can filter by.
    groups: Vec<String>,
    listing: Listing,
    pager: Pager,
    /// The first of the clusters that have no Site to show.
    bare_clusters: Vec<ClusterHealth>,
    bare_count: usize,
    sees_all: bool,
    /// Nodes that no Site selects. Nothing is recorded of their LANs.
    loose_nodes: usize,
}

type Count = fn(&SiteHealth) -> u32;

/// The values of `show` that list the Sites of silent clusters, and those that are in no group.
const SILENT: &str = "silent";
const UNGROUPED: &str = "ungrouped";

/// The tiles: the value of `show`, the label, the shape and the count of each.
const TILES: [(&str, &str, &str, Count); 6] = [
    ("faults", "LAN faults", "missing", |site| site.faults.len() as u32),
    ("missing", "Missing devices", "missing", |site| site.missing),
    ("conflicts", "Address conflicts", "conflict", |site| site.conflicts),
    ("unknown", "Unknown machines", "new", |site| site.unknown),
    ("strays", "Wrong or no address", "new", |site| site.strays),
    ("stale", "Not fully observed", "unknown", |site| u32::from(!site.current || site.unobserved > 0)),
];

fn is_shown(site: &SiteHealth, show: &str) -> bool {
    match show {
        SILENT => site.silent_since.is_some(),
        UNGROUPED => site.group.is_none(),
        _ => TILES.into_iter().find(|&(name, ..)| name == show).is_none_or(|(.., count)| count(site) > 0),
    }
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    let mut frame = Frame::new(&console, &viewer, "Fleet", None);
    let scope = console.scope(&viewer, &params).await?;
    frame.warnings.extend(console.receiver_warnings(&viewer).await);
    let incidents = console.leading_incidents(&scope, &Params::default().with("group", params.text("group"))).await;
    let state = console.index.lock();
    let sees_all = viewer.scope == Scope::All;
    let group = params.get("group");
    let mut sites = SiteHealth::all(&state, &scope);
    let is_loose =
        |observer: &arpscope_fleet::Observer| observer.lan_id().site().is_none() && observer.reported().is_some();
    let loose_nodes = state.fleet.observers().filter(|&(_, observer)| sees_all && is_loose(observer)).count();
    let is_bare =
        |cluster: &Cluster| cluster.sites.is_empty() && group.is_none_or(|group| cluster.group() == Some(group));
    let mut bare_clusters = ClusterHealth::all(&state, &viewer, is_bare);
    let bare_count = bare_clusters.len();
    bare_clusters.sort_by_key(|cluster| cluster.state == ClusterState::NeverConnected && cluster.message.is_none());
    bare_clusters.truncate(ROWS_A_FOLD);

    let total = sites.len();
    let ailing = sites.iter().filter(|site| !site.is_well()).count();
    let tiles = TILES.map(|(name, label, shape, count)| {
        let is_chosen = params.text("show") == name;
        let url = params.with("page", "").with("show", if is_chosen { "" } else { name }).url("/");
        Tile { count: sites.iter().map(count).sum(), label, shape, url, is_chosen }
    });
    let groups = viewer.visible_groups(&state);
    sites.retain(|site| is_shown(site, params.text("show")));
    sites.sort_by_key(SiteHealth::by_need);
    let has_several_groups = sites.iter().any(|site| site.group != sites[0].group);
    let (listing, pager) = if has_several_groups && params.get("show").is_none() {
        let silent = sites.iter().filter(|site| is_shown(site, SILENT)).cloned().collect();
        let silent = Fold::new(None, silent, Params::default().with("show", SILENT).url("/"));
        let mut groups = Fold::all(sites);
        let pager = Pager::cut(&mut groups, FOLDS_A_PAGE, &params, "/")?;
        (Listing::Folded { silent, groups }, pager)
    } else {
        let pager = Pager::cut(&mut sites, SITES_A_PAGE, &params, "/")?;
        (Listing::Flat(sites), pager)
    };
    Ok(render(&FleetPage {
        frame,
        params,
        incidents,
        total,
        ailing,
        tiles: tiles.into(),
        groups,
        listing,
        pager,
        bare_clusters,
        bare_count,
        sees_all,
        loose_nodes,
    }))
}

//! The Site page. Its data comes from the index, so the page works while the database is down.

use std::collections::BTreeSet;

use arpscope_api::SiteSummary;
use arpscope_fleet::{AddressMap, Claim, Counts, Diagnosis, Fleet, Group, LanId, LanView, WatchedSegment};
use arpscope_model::{Fault, FaultKind};
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};
use futures::future::join_all;
use kube::Api;

use super::{
    Answer, Frame, Pager, Reader,
    address_map::Picture,
    incidents::Leading,
    render, site_rows,
    switch_tree::{self, Twig},
    wording::{self, Badge, ChangeRow, MachineRow},
};
use crate::{
    access::Viewer,
    incidents::Maintenance,
    index,
    scope::Scope,
    store::ChangeFilter,
    web::{
        Failure, Shared,
        cluster_health::ClusterHealth,
        now,
        params::{Params, require_site_access},
    },
};

const MAX_NAMED: usize = 12;
const MAX_NODES: usize = 50;

/// A link that filters or sorts.
struct Choice {
    /// The choice's name in a URL.
    name: &'static str,
    label: &'static str,
    url: String,
    count: u32,
    /// The value of the link's ARIA attribute, if this is the current choice.
    chosen: Option<&'static str>,
}

struct Node {
    name: String,
    badge: Badge,
    /// The node's interfaces, each with its switch port if that is known.
    links: Vec<String>,
    advice: Option<String>,
}

struct FaultRow {
    fault: Fault,
    /// The page of the machine at fault.
    machine_url: Option<String>,
    /// The form that declares the machine, if that would end the fault.
    declare_url: Option<String>,
}

impl FaultRow {
    fn all(site: &str, view: &LanView, viewer: &Viewer) -> Vec<Self> {
        let row = |fault: &Fault| {
            let url = fault.mac.map(|mac| wording::machine_url(site, mac));
            let may_be_intended = matches!(fault.kind, FaultKind::RogueDhcpServer | FaultKind::RogueRouter);
            Self {
                declare_url: url
                    .as_ref()
                    .filter(|_| may_be_intended && viewer.user.is_some())
                    .map(|url| format!("{url}/edit")),
                machine_url: url.filter(|_| fault.mac.and_then(|mac| view.row_of_mac(mac)).is_some()),
                fault: fault.clone(),
            }
        };
        view.site().and_then(|site| site.status.as_ref()).iter().flat_map(|status| &status.faults).map(row).collect()
    }
}

struct LastSaid {
    summary: SiteSummary,
    /// The first of the Devices that were missing.
    missing: Vec<MachineRow>,
}

impl LastSaid {
    fn of(site: &str, view: &LanView) -> Option<Self> {
        let missing = view.devices().filter(|device| device.is_missing()).take(MAX_NAMED);
        let missing =
            missing.map(|device| MachineRow { site: site.to_owned(), view: view.device_row(device) }).collect();
        Some(Self { summary: view.site()?.status.as_ref()?.summary?, missing })
    }
}

/// What a Site is called, and where it belongs.
struct About {
    display_name: Option<String>,
    group: Option<String>,
    /// Whether the Site is outside its hours, or within the grace after opening.
    is_off_duty: bool,
    /// The other cluster that the Site is in.
    cluster: Option<ClusterHealth>,
    /// The Site's counts as they last were, if its cluster is no longer heard.
    last_said: Option<LastSaid>,
}

impl About {
    fn of(state: &index::State, viewer: &Viewer, site: &str, view: &LanView) -> Self {
        let cluster = state.clusters.of(site);
        Self {
            display_name: state.display_name(site),
            group: state.group_of(site).map(String::from),
            is_off_duty: view.site().and_then(|site| site.spec.duty(now())).is_some_and(|duty| duty.since.is_none()),
            cluster: cluster.map(|(name, cluster)| ClusterHealth::of(name, cluster, viewer)),
            last_said: cluster.and_then(|(_, cluster)| cluster.stale_since()).and_then(|_| LastSaid::of(site, view)),
        }
    }
}

#[derive(Template)]
#[template(path = "site.html")]
struct SitePage {
    frame: Frame,
    site: String,
    about: About,
    incidents: Leading,
    windows: Vec<Maintenance>,
    faults: Vec<FaultRow>,
    params: Params,
    groups: Vec<Choice>,
    kinds: BTreeSet<String>,
    columns: Vec<Choice>,
    has_machines: bool,
    /// Whether the reader is signed in, and some machine here could be declared.
    offers_declaring: bool,
    machines: Vec<MachineRow>,
    pager: Pager,
    csv_url: String,
    xlsx_url: String,
    switches: Vec<Twig>,
    pictures: Vec<Picture>,
    nodes: Vec<Node>,
    changes: Result<Vec<ChangeRow>, Failure>,
    changes_url: String,
}

/// The Site's nodes, those that need attention first.
fn nodes(fleet: &Fleet, lan_id: &LanId) -> Vec<(Node, Option<Diagnosis>)> {
    let nodes =
        fleet.observers_at(lan_id).filter(|(_, observer)| observer.config().is_some() && !observer.is_left_out());
    let mut nodes: Vec<_> = nodes
        .map(|(key, observer)| {
            let diagnosis = Diagnosis::of(fleet, &key.name);
            let badge = match observer.staleness() {
                Some(_) => Badge { shape: "unknown", word: "Not reporting" },
                None if diagnosis.is_some() => Badge { shape: "conflict", word: "Needs attention" },
                None => Badge { shape: "online", word: "Reporting" },
            };
            let links =
                observer.reported().iter().flat_map(|reported| &reported.inventory.segments).map(link).collect();
            (Node { name: key.name.clone(), badge, links, advice: None }, diagnosis)
        })
        .collect();
    nodes.sort_by_key(|(_, diagnosis)| diagnosis.is_none());
    nodes.truncate(MAX_NODES);
    nodes
}

fn link(WatchedSegment { key: name, uplink, .. }: &WatchedSegment) -> String {
    let Some(uplink) = uplink else { return format!("{name}: no switch has announced its port") };
    let parts = [
        uplink.switch.as_ref().map(|switch| format!("switch {switch}")),
        uplink.port.as_ref().map(|port| format!("port {port}")),
        uplink.vlan.map(|vlan| format!("VLAN {vlan}")),
    ];
    format!("{name}: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// A link for all rows, and one for each group that has any.
fn groups(machines: &[MachineRow], params: &Params, path: &str) -> Vec<Choice> {
    let counts = Counts::of(machines.iter().map(|machine| &machine.view));
    let all = ("", "All", machines.len() as u32);
    let groups = Group::all().map(|group| (group.name(), group.label(), counts.get(group)));
    let choices = [all].into_iter().chain(groups).map(|(name, label, count)| Choice {
        name,
        label,
        url: params.with("show", name).with("page", "").url(path),
        count,
        chosen: (name == params.text("show")).then_some("true"),
    });
    choices.filter(|choice| choice.count > 0 || choice.chosen.is_some()).collect()
}

fn columns(params: &Params, path: &str) -> Vec<Choice> {
    let current = params.get("sort").unwrap_or("state");
    let columns =
        [("name", "Machine"), ("state", "State"), ("address", "Address"), ("role", "Role"), ("since", "Since")];
    let column = |(name, label): (&'static str, &'static str)| {
        let (next, chosen) = match current.strip_prefix('-') {
            None if current == name => (format!("-{name}"), Some("ascending")),
            reversed => (name.to_owned(), (reversed == Some(name)).then_some("descending")),
        };
        Choice { name, label, url: params.with("sort", next).with("page", "").url(path), count: 0, chosen }
    };
    columns.map(column).into()
}

pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    params: Params,
) -> Answer {
    require_site_access(&viewer, &site)?;
    let frame = Frame::new(&console, &viewer, &site, Some(&site));
    let path = wording::site_url(&site);
    let view = site_rows::view(&console, &site)?;
    let mut machines = site_rows::all(&view);
    let kinds =
        machines.iter().filter_map(|machine| machine.view.profile.facts.kind.as_deref().map(String::from)).collect();
    let has_machines = !machines.is_empty();
    site_rows::narrow(&mut machines, &site, &params)?;
    let groups = groups(&machines, &params, &path);
    site_rows::arrange(&mut machines, &params);
    let nodes = nodes(&console.index.lock().fleet, view.id());
    let pods = &Api::namespaced(console.kube.clone(), &console.namespace);
    let advised = nodes.into_iter().map(|(mut node, diagnosis)| async move {
        if let Some(diagnosis) = diagnosis {
            node.advice = Some(wording::sentence(&diagnosis.advice(pods).await));
        }
        node
    });
    let claims = Claim::all(&view, arpscope_api::now());
    let about = About::of(&console.index.lock(), &viewer, &site, &view);
    Ok(render(&SitePage {
        frame,
        about,
        incidents: console.leading_incidents(&Scope::of(&site), &Params::default().with("site", &site)).await,
        windows: console.windows(&Scope::of(&site)).await,
        faults: FaultRow::all(&site, &view, &viewer),
        groups,
        kinds,
        columns: columns(&params, &path),
        has_machines,
        offers_declaring: viewer.user.is_some() && machines.iter().any(MachineRow::can_be_ticked),
        pager: Pager::cut(&mut machines, site_rows::A_PAGE, &params, &path)?,
        machines,
        csv_url: params.with("page", "").url(&format!("{path}/machines.csv")),
        xlsx_url: params.with("page", "").url(&format!("{path}/machines.xlsx")),
        pictures: AddressMap::of(&view, &claims).iter().take(8).map(|map| Picture::new(&site, map, &claims)).collect(),
        switches: switch_tree::of(&site, &view),
        nodes: join_all(advised).await,
        changes: console.recent_changes(&site, &ChangeFilter::default(), 8).await,
        changes_url: Params::default().with("site", &site).url("/changes"),
        site,
        params,
    }))
}

//! A Switch's page: its front panel, and what is on each port.

use arpscope_fleet::{PortFinding, PortView};
use arpscope_model::{Attachment, PortLink, SwitchState};
use arpscope_notation::{Mac, text::quoted};
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};

use super::{
    Answer, Frame, Reader, render, site_rows, switch_tree,
    wording::{self, Badge, MachineRow, Moment, Piece},
};
use crate::web::{Failure, Shared, params::require_site_access};

/// The most machines that are named on one port.
const MAX_NAMED: usize = 20;

pub(super) struct PortRow {
    pub(super) name: String,
    pub(super) anchor: String,
    /// What the front panel prints beside the socket.
    pub(super) number: String,
    pub(super) badge: Badge,
    link: String,
    since: Option<Moment>,
    /// The description, the VLAN, the aggregate and the neighbour.
    about: String,
    leads_to: Option<Piece>,
    machines: Vec<MachineRow>,
    /// The MACs that only the switch knows.
    unheard: Vec<Mac>,
    unnamed: usize,
    findings: Vec<PortFinding>,
}

impl PortRow {
    pub(super) fn new(site: &str, view: PortView<'_>) -> Self {
        let port = view.port;
        let has_missing = view.machines.iter().any(|machine| machine.row.as_ref().is_some_and(|row| row.is_missing));
        let (shape, word) = match port.link {
            _ if has_missing => ("missing", "A Device is missing"),
            _ if !view.findings.is_empty() => ("conflict", "Needs a look"),
            PortLink::Up => ("online", "Up"),
            PortLink::Down | PortLink::Disabled => ("offline", "No link"),
        };
        let neighbour =
            port.neighbour.as_ref().filter(|_| view.leads_to.is_none()).and_then(|neighbour| neighbour.name.as_ref());
        let about = [
            port.description.as_deref().map(String::from),
            port.vlan.map(|vlan| format!("VLAN\u{a0}{vlan}")),
            port.aggregate.as_ref().map(|aggregate| format!("Part of {aggregate}")),
            neighbour.map(|name| format!("Neighbour: {name}")),
        ];
        let digits = view.name.rsplit(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        let mut row = Self {
            name: view.name.to_string(),
            anchor: wording::port_anchor(view.name),
            number: digits.unwrap_or(view.name).chars().take(4).collect(),
            badge: Badge { shape, word },
            link: view.link(),
            since: port.since.map(|since| Moment(since.as_second())),
            about: about.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            leads_to: view
                .leads_to
                .map(|other| Piece { text: other.to_owned(), url: Some(wording::switch_url(site, other)) }),
            machines: Vec::new(),
            unheard: Vec::new(),
            unnamed: view.machines.len().saturating_sub(MAX_NAMED),
            findings: view.findings,
        };
        for machine in view.machines.into_iter().take(MAX_NAMED) {
            match machine.row {
                Some(view) => row.machines.push(MachineRow { site: site.to_owned(), view }),
                None => row.unheard.push(machine.mac),
            }
        }
        row
    }
}

#[derive(Template)]
#[template(path = "switch.html")]
struct SwitchPage {
    frame: Frame,
    site: String,
    name: String,
    badge: Badge,
    since: Option<Moment>,
    /// Why the page may be out of date.
    problem: Option<String>,
    parent: Option<Piece>,
    facts: Vec<(&'static str, String)>,
    ports: Vec<PortRow>,
}

pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path((site, name)): Path<(String, String)>,
) -> Answer {
    require_site_access(&viewer, &site)?;
    let frame = Frame::new(&console, &viewer, &format!("{name} at {site}"), Some(&site));
    let view = site_rows::view(&console, &site)?;
    let unknown = || Failure::not_found(format!("This Site has no Switch named {}.", quoted(&name)));
    let branch = view.wiring().get(&name).ok_or_else(unknown)?;
    let status = branch.switch.status.as_ref();
    let problem = status.filter(|status| !status.message.is_empty()).map(|status| {
        let broken = view.wiring().broken_link_above(&name).filter(|_| status.state == SwitchState::Unreachable);
        let cause = broken.map_or_else(
            || status.message.clone(),
            |link| format!("it doesn't answer, and the link at {link} is down"),
        );
        let effect = if branch.report.ports.is_empty() { "" } else { " Its ports are shown as they were last read." };
        format!("{}{effect}", wording::sentence(&cause))
    });
    let report = branch.report;
    let facts = [
        ("Its own name", &report.name),
        ("Model", &report.model),
        ("Serial", &report.serial),
        ("Firmware", &report.firmware),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some((label, value.as_ref()?.to_string())));
    let parent = report.parent.as_ref().map(|parent| Piece {
        text: Attachment::place(&parent.switch, &parent.port),
        url: Some(format!("{}#{}", wording::switch_url(&site, &parent.switch), wording::port_anchor(&parent.port))),
    });
    Ok(render(&SwitchPage {
        frame,
        badge: switch_tree::badge(&view, &branch),
        since: status.and_then(|status| status.since).map(|since| Moment(since.as_second())),
        problem,
        parent,
        facts: [("Address", branch.switch.spec.address.to_string())].into_iter().chain(facts).collect(),
        ports: view.ports(&branch).into_iter().map(|port| PortRow::new(&site, port)).collect(),
        name: name.clone(),
        site,
    }))
}

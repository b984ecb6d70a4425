//! An incident's page: its cause, its Devices, what has happened, and who was told.

use arpscope_api::ObjectKey;
use arpscope_fleet::LanView;
use askama::Template;
use axum::{
    Extension, Form,
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};

use super::{
    Answer, Frame, Reader,
    incidents::IncidentRow,
    render,
    switch::PortRow,
    wording::{self, Badge, Exact, Piece},
};
use crate::{
    access::Response,
    incidents::{Incident, Maintenance},
    scope::Scope,
    store::Posted,
    web::{Failure, Shared, params::Params, responses::MAX_NOTE},
};

const MAX_DEVICES: usize = 500;

struct DeviceRow {
    name: Piece,
    /// How it stands now. None if it has been removed.
    badge: Option<Badge>,
    owner: String,
    location: String,
    place: Option<Piece>,
}

impl DeviceRow {
    fn all(incident: &Incident, view: &LanView) -> Vec<Self> {
        let row = |(key, title): (&str, &str)| {
            let device = ObjectKey::from_path(key).and_then(|key| view.device(&key));
            let machine =
                device.map(|device| wording::MachineRow { site: incident.site.clone(), view: view.device_row(device) });
            Self {
                name: Piece { text: title.to_owned(), url: machine.as_ref().map(wording::MachineRow::url) },
                badge: machine.as_ref().map(wording::MachineRow::badge),
                owner: device.map(|device| device.spec.owner.clone()).unwrap_or_default(),
                location: device.map(|device| device.spec.location.clone()).unwrap_or_default(),
                place: machine.and_then(|machine| machine.place()),
            }
        };
        incident.members.iter().take(MAX_DEVICES).map(|(key, member)| row((key, &member.title))).collect()
    }
}

/// The front panel of the switch that the cause names.
struct Panel {
    name: String,
    url: String,
    ports: Vec<PortRow>,
}

impl Panel {
    fn of(incident: &Incident, view: &LanView) -> Option<Self> {
        let branch = view.wiring().get(incident.switch()?)?;
        let ports = view.ports(&branch).into_iter().map(|port| PortRow::new(&incident.site, port)).collect();
        Some(Self { name: branch.name.to_owned(), url: wording::switch_url(&incident.site, branch.name), ports })
    }
}

#[derive(Template)]
#[template(path = "incident.html")]
struct IncidentPage {
    frame: Frame,
    row: IncidentRow,
    devices: Vec<DeviceRow>,
    panel: Option<Panel>,
    timeline: Vec<(i64, String)>,
    messages: Vec<Posted>,
    windows: Vec<Maintenance>,
    may_acknowledge: bool,
}

fn timeline(incident: &Incident) -> Vec<(i64, String)> {
    let acknowledged = incident.acknowledgement.iter().map(|given| (given.at, format!("Acknowledged by {}", given.by)));
    let mut lines: Vec<_> =
        incident.timeline.iter().map(|entry| (entry.at, entry.text.clone())).chain(acknowledged).collect();
    lines.sort_by_key(|&(at, _)| at);
    lines
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, Path(id): Path<String>) -> Answer {
    let site = console.incident(&viewer, &id).await?.site;
    let frame = Frame::new(&console, &viewer, "", Some(&site));
    let incident = console.incident(&viewer, &id).await?;
    let view = console.index.view(&site);
    let awaits_someone = incident.is_open() && incident.acknowledgement.is_none();
    let mut windows = console.windows(&Scope::of(&site)).await;
    windows.retain(|window| window.device.as_ref().is_none_or(|key| incident.members.contains_key(key)));
    Ok(render(&IncidentPage {
        frame: Frame { title: format!("{} at {site}", incident.title()), ..frame },
        devices: DeviceRow::all(&incident, &view),
        panel: Panel::of(&incident, &view),
        timeline: timeline(&incident),
        messages: console.store.messages_about(&id).await.map_err(Failure::of_store)?,
        windows,
        may_acknowledge: awaits_someone && console.may_respond(&viewer, Response::Acknowledge, &site).await?,
        row: IncidentRow::new(&console, incident),
    }))
}

pub(super) async fn acknowledge(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(id): Path<String>,
    Form(typed): Form<Params>,
) -> Answer {
    console.acknowledge(&viewer, typed.with("incident", &id).parse()?).await?;
    Ok(Redirect::to(&wording::incident_url(&id)).into_response())
}

//! The page of a machine or a Device: what it is, and when it was there.

use std::net::IpAddr;

use arpscope_api::{Device, ObjectKey, condition};
use arpscope_fleet::{Column, Field};
use arpscope_notation::Mac;
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};

use super::{
    Answer, Frame, Pager, Reader, render,
    strip::Strip,
    subject::{Found, Named},
    wording::{self, ChangeRow, Exact, MachineRow, Moment, Piece},
};
use crate::{
    history::{Outage, Stay},
    incidents::Maintenance,
    register::Action,
    scope::Scope,
    store::{ChangeFilter, EditFilter, StoredEdit, StoredMachine, Subject, Tenure},
    web::{Console, Failure, Shared, now, params::Params, responses::MAX_NOTE},
};

const OUTAGES_A_PAGE: usize = 25;
const MAX_STAYS: usize = 20;
const MAX_EDITS: usize = 10;
const MAX_SUCCESSORS: usize = 3;

struct History {
    first_seen: Option<Moment>,
    /// When the latest outage ended.
    last_return: Option<i64>,
    strips: Vec<Strip>,
    outages: Vec<Outage>,
    pager: Pager,
    stays: Vec<Stay>,
    /// A Device's MACs, without any that was declared by mistake and never heard.
    tenures: Vec<Tenure>,
    changes: Result<Vec<ChangeRow>, Failure>,
    records: Vec<StoredMachine>,
}

impl History {
    async fn read(console: &Console, found: &Found, params: &Params) -> Result<Self, Failure> {
        let store = &console.store;
        let site = &found.site;
        let now = now();
        let mut tenures = console.tenures_of(site, &found.subject).await?;
        let (mut timeline, mut records) = store.timeline(site, &tenures, now).await.map_err(Failure::of_store)?;
        records.retain(|stored| !stored.record.never_existed());
        tenures.retain(|tenure| records.iter().any(|stored| stored.mac == tenure.mac));
        let first_seen_in = |tenure: &Tenure| {
            let stored = records.iter().find(|stored| stored.mac == tenure.mac)?;
            Some(Moment(stored.record.first_seen?.max(tenure.since)))
        };
        let last_return = timeline.outages(now).first().and_then(|outage| outage.time.until);
        console.keep_to_hours(site, &found.subject, &mut timeline).await?;
        let mut outages = timeline.outages(now);
        let mut stays = store.stays(site, &tenures).await.map_err(Failure::of_store)?;
        stays.truncate(MAX_STAYS);
        let of_subject = ChangeFilter { tenures: Some(tenures.clone()), ..ChangeFilter::default() };
        Ok(Self {
            first_seen: tenures.iter().filter_map(first_seen_in).min(),
            last_return,
            strips: Strip::all(&timeline, &outages, now),
            pager: Pager::cut(&mut outages, OUTAGES_A_PAGE, params, &found.url())?,
            outages,
            stays,
            changes: console.recent_changes(site, &of_subject, 10).await,
            tenures,
            records,
        })
    }
}

#[derive(Template)]
#[template(path = "machine.html")]
struct MachinePage {
    frame: Frame,
    machine: MachineRow,
    title: String,
    /// When the Device was removed, if it was.
    removed_at: Option<Exact>,
    /// The facts that the machine has announced about itself.
    identity: Vec<(&'static str, String)>,
    /// The fields of the machine's Device, if it has one.
    register: Option<Vec<(&'static str, String)>>,
    /// What the Device's conditions say is amiss.
    problems: Vec<String>,
    port_verdict: Option<String>,
    edit_url: Option<String>,
    forget_url: Option<String>,
    maintenance_url: Option<String>,
    windows: Vec<Maintenance>,
    history: Result<History, Failure>,
    changes_url: String,
    /// The Device, as `namespace/name`.
    key: Option<String>,
    /// The machines that may have replaced the Device's, if the reader could say so.
    successors: Vec<MachineRow>,
    /// The latest edits of a Device, which may have been removed.
    logged: Vec<StoredEdit>,
    edits_url: String,
}

fn filled(facts: impl IntoIterator<Item = (&'static str, String)>) -> Vec<(&'static str, String)> {
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn identity(MachineRow { site, view }: &MachineRow, seen_by: &[String]) -> Vec<(&'static str, String)> {
    let with_name = |&ip: &IpAddr| match view.profile.address_names.iter().find(|&(&named, _)| named == ip) {
        Some((_, name)) => format!("{ip} ({name})"),
        None => ip.to_string(),
    };
    let addresses: Vec<String> = view.profile.addresses.iter().map(with_name).collect();
    let mut facts = vec![("MAC", view.mac.to_string()), ("Addresses", addresses.join("\n"))];
    facts.extend(Column::identity().map(|column| (column.label(), column.cell(site, view).into_owned())));
    facts.extend([("Learnt from", view.profile.sources.to_string()), ("Seen by", seen_by.join(", "))]);
    filled(facts)
}

fn register(device: &Device) -> Vec<(&'static str, String)> {
    // The page's title and the Identity card already have these two.
    let fields = Field::OF_SPEC.into_iter().filter(|field| ![Field::DisplayName, Field::Mac].contains(field));
    let key = ("Device", ObjectKey::of(&device.metadata).to_string());
    filled([key].into_iter().chain(fields.map(|field| (field.label(), field.get(&device.spec)))))
}

fn problems(device: &Device) -> Vec<String> {
    let conditions = device.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let amiss = [("Ready", false), ("UnexpectedAddress", true), ("DuplicateMac", true), ("RecordMismatch", true)];
    let found = amiss.into_iter().filter_map(|(kind, status)| condition(conditions, kind, status));
    found.map(|condition| condition.message.clone()).collect()
}

async fn latest_edits(console: &Console, found: &Found) -> Vec<StoredEdit> {
    let Subject::Device(key) = &found.subject else { return Vec::new() };
    let filter = EditFilter { device: Some(key.clone()), ..EditFilter::default() };
    console.store.edits(&Scope::of(&found.site), &filter, MAX_EDITS).await.map(|page| page.items).unwrap_or_default()
}

fn successors(console: &Console, found: &Found) -> Vec<MachineRow> {
    let rows = found.device.iter().flat_map(|device| console.index.view(&found.site).successors(device));
    rows.take(MAX_SUCCESSORS).map(|view| MachineRow { site: found.site.clone(), view }).collect()
}

pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(named): Path<Named>,
    params: Params,
) -> Answer {
    let frame = Frame::new(&console, &viewer, "", Some(&named.site));
    let mut found = named.find(&console, &viewer)?;
    let history = History::read(&console, &found, &params).await;
    let of_subject = match &found.subject {
        Subject::Machine(mac) => Params::default().with("mac", mac),
        Subject::Device(key) => Params::default().with("device", key),
    };
    let of_subject = of_subject.with("site", &found.site);
    let logged = latest_edits(&console, &found).await;
    let stored = |mac: Option<Mac>| {
        let History { records, tenures, .. } = history.as_ref().ok()?;
        let mac = mac.or(tenures.last().map(|tenure| tenure.mac))?;
        records.iter().find(|stored| stored.mac == mac).cloned().map(MachineRow::stored)
    };
    let mut machine = match found.machine.take() {
        Some(mut machine) => {
            if let Some(earlier) = stored(Some(machine.view.mac)) {
                machine.view.profile = machine.view.profile.or(&earlier.view.profile);
            }
            machine
        }
        // Its edits outlast the history of a Device that was removed.
        None if stored(None).is_none() && !logged.is_empty() => {
            return Ok(Redirect::to(&of_subject.url("/edits")).into_response());
        }
        None => stored(None).ok_or_else(|| {
            let unknown = Failure::not_found("No such machine has been seen at this Site, or its history has expired.");
            history.as_ref().err().cloned().unwrap_or(unknown)
        })?,
    };
    // A status misses an outage that was over before its node could report it, and history doesn't.
    if let Some(back) = history.as_ref().ok().and_then(|history| history.last_return)
        && machine.view.profile.state.is_present()
    {
        machine.view.since = machine.view.since.max(Some(back));
    }
    let is_editable = found.device.is_some() || matches!(found.subject, Subject::Machine(_));
    let key = found.device.as_ref().map(|device| ObjectKey::of(&device.metadata).to_string());
    let mut windows = console.windows(&Scope::of(&found.site)).await;
    windows.retain(|window| window.device.is_none() || window.device == key);
    let maintenance_url = |key| Params::default().with("device", key).url(&wording::maintenance_url(&found.site));
    let removal = logged.first().filter(|last| last.edit.action == Action::Removed && found.device.is_none());
    let title = removal.map_or_else(|| machine.title(), |removal| removal.device.clone());
    let may_be_forgotten = match found.subject {
        Subject::Machine(mac) if viewer.user.is_some() => {
            console.store.was_declared(&found.site, mac).await.is_ok_and(|was| !was)
        }
        _ => false,
    };
    Ok(render(&MachinePage {
        removed_at: removal.map(|removal| Exact(removal.edit.at)),
        maintenance_url: key.clone().filter(|_| viewer.user.is_some()).map(maintenance_url),
        key,
        successors: if viewer.user.is_some() { successors(&console, &found) } else { Vec::new() },
        logged,
        edits_url: of_subject.url("/edits"),
        forget_url: may_be_forgotten.then(|| format!("{}/forget", found.url())),
        windows,
        frame: Frame { title: format!("{title} at {}", found.site), ..frame.about_one(&found.url()) },
        identity: identity(&machine, &found.seen_by),
        register: found.device.as_ref().map(register),
        problems: found.device.as_ref().map(problems).unwrap_or_default(),
        port_verdict: found.port_verdict.as_deref().map(wording::sentence),
        edit_url: (viewer.user.is_some() && is_editable).then(|| format!("{}/edit", found.url())),
        changes_url: of_subject.url("/changes"),
        title,
        machine,
        history,
    }))
}

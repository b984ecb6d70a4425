//! The page of a machine or a Device: what it is, and when it was there.

use std::{net::IpAddr, ops::Range};

use arpscope_api::{Device, ObjectKey, condition};
use arpscope_fleet::{Column, Field};
use arpscope_notation::Mac;
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};

use super::{
    Answer, Frame, Pager, Reader, render,
    subject::{Found, Named},
    wording::{self, ChangeRow, MachineRow, Moment, Piece},
};
use crate::{
    history::{Availability, Interval, Outage, Timeline},
    store::{ChangeFilter, StoredMachine, Subject},
    web::{Console, Failure, Shared, now, params::Params},
};

const DAY: i64 = 86_400;
const PERIODS: [(&str, i64); 3] = [("Last 24 hours", DAY), ("Last 7 days", 7 * DAY), ("Last 30 days", 30 * DAY)];
const OUTAGES_A_PAGE: usize = 25;
/// A strip's width, in the units of its picture.
const WIDTH: i64 = 1000;

/// A period of one availability in a strip.
struct Bar {
    x: i64,
    width: i64,
    phase: &'static str,
}

/// One period, as a picture and in figures.
struct Strip {
    label: &'static str,
    start: Moment,
    availability: String,
    summary: String,
    bars: Vec<Bar>,
}

impl Strip {
    fn new(label: &'static str, timeline: &Timeline, outages: &[Outage], window: Range<i64>) -> Self {
        let x = |at: i64| (at - window.start) * WIDTH / (window.end - window.start);
        let mut bars = Vec::<Bar>::new();
        let mut down = 0;
        let mut unobserved = 0;
        // Outages are drawn last and never too thin to see.
        for (wanted, phase, narrowest) in
            [(Availability::Present, "up", 1), (Availability::Unobserved, "gap", 3), (Availability::Absent, "down", 4)]
        {
            for (time, _) in timeline.within(window.clone()).filter(|&(_, phase)| phase == wanted) {
                let left = x(time.start).min(WIDTH - narrowest);
                let right = x(time.end);
                let right = right.max(left + narrowest);
                match bars.last_mut().filter(|last| last.phase == phase && left <= last.x + last.width) {
                    Some(last) => last.width = right - last.x,
                    None => bars.push(Bar { x: left, width: right - left, phase }),
                }
                down += if wanted == Availability::Absent { time.end - time.start } else { 0 };
                unobserved += if wanted == Availability::Unobserved { time.end - time.start } else { 0 };
            }
        }
        let count = outages.iter().filter(|outage| outage.time.until.is_none_or(|until| until > window.start)).count();
        let mut summary = match count {
            0 => "No outages".to_owned(),
            _ => format!("{}, {} in all", wording::count(count, "outage"), wording::length(down)),
        };
        if unobserved > 0 {
            summary += &format!("; not observed for {}", wording::length(unobserved));
        }
        // Rounded down, so that only a perfect record reads 100%.
        let percent = |share: f64| format!("{}%", (share * 10_000.0).floor() / 100.0);
        let availability = timeline.availability(window.clone()).map_or_else(|| "No data".to_owned(), percent);
        Self { label, start: Moment(window.start), availability, summary, bars }
    }
}

struct History {
    first_seen: Option<Moment>,
    strips: Vec<Strip>,
    outages: Vec<Outage>,
    pager: Pager,
    addresses: Vec<(IpAddr, Interval)>,
    /// A Device's MACs, with the time for which each was its own.
    macs: Vec<(Mac, Interval)>,
    changes: Result<Vec<ChangeRow>, Failure>,
    records: Vec<StoredMachine>,
}

impl History {
    async fn read(console: &Console, found: &Found, params: &Params) -> Result<Self, Failure> {
        let store = &console.store;
        let site = &found.site;
        let now = now();
        let links = console.macs_of(site, &found.subject).await?;
        let (timeline, records) = store.timeline(site, &links, now).await.map_err(Failure::of_store)?;
        let macs: Vec<Mac> = links.iter().map(|&(mac, _)| mac).collect();
        let mut outages = timeline.outages(now);
        let first_seen = records.iter().filter_map(|stored| stored.record.first_seen).min();
        // A machine that is only minutes old would be a sliver in the longer periods, so it gets a period of its own.
        let young = first_seen.filter(|&at| (now - DAY..now).contains(&at)).map(|at| ("Since first seen", now - at));
        let periods = young.into_iter().chain(PERIODS);
        Ok(Self {
            first_seen: first_seen.map(Moment),
            strips: periods.map(|(label, length)| Strip::new(label, &timeline, &outages, now - length..now)).collect(),
            pager: Pager::cut(&mut outages, OUTAGES_A_PAGE, params, &found.url())?,
            outages,
            addresses: store.addresses(site, &macs, 20).await.map_err(Failure::of_store)?,
            changes: console
                .recent_changes(site, &ChangeFilter { macs: Some(macs), ..ChangeFilter::default() }, 10)
                .await,
            macs: links,
            records,
        })
    }
}

#[derive(Template)]
#[template(path = "machine.html")]
struct MachinePage {
    frame: Frame,
    machine: MachineRow,
    /// The facts that the machine has announced about itself.
    identity: Vec<(&'static str, String)>,
    /// The fields of the machine's Device, if it has one.
    register: Option<Vec<(&'static str, String)>>,
    /// What the Device's conditions say is amiss.
    problems: Vec<String>,
    edit_url: Option<String>,
    history: Result<History, Failure>,
    changes_url: String,
}

fn filled(facts: impl IntoIterator<Item = (&'static str, String)>) -> Vec<(&'static str, String)> {
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn identity(MachineRow { site, view }: &MachineRow, seen_by: &[String]) -> Vec<(&'static str, String)> {
    let addresses: Vec<String> = view.profile.addresses.iter().map(IpAddr::to_string).collect();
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
    let amiss = [("Ready", false), ("UnexpectedAddress", true), ("DuplicateMac", true)];
    let found = amiss.into_iter().filter_map(|(kind, status)| condition(conditions, kind, status));
    found.map(|condition| condition.message.clone()).collect()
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
    let stored = |mac: Option<Mac>| {
        let records = &history.as_ref().ok()?.records;
        records.iter().find(|stored| mac.is_none_or(|mac| stored.mac == mac)).cloned().map(MachineRow::stored)
    };
    let machine = match found.machine.take() {
        Some(mut machine) => {
            if let Some(earlier) = stored(Some(machine.view.mac)) {
                machine.view.profile = machine.view.profile.or(&earlier.view.profile);
            }
            machine
        }
        None => stored(None).ok_or_else(|| {
            let unknown = Failure::not_found("No such machine has been seen at this Site, or its history has expired.");
            history.as_ref().err().cloned().unwrap_or(unknown)
        })?,
    };
    let of_subject = match &found.subject {
        Subject::Machine(mac) => Params::default().with("mac", mac),
        Subject::Device(key) => Params::default().with("device", key),
    };
    let is_editable = found.device.is_some() || matches!(found.subject, Subject::Machine(_));
    Ok(render(&MachinePage {
        frame: Frame { title: format!("{} at {}", machine.title(), found.site), ..frame },
        identity: identity(&machine, &found.seen_by),
        register: found.device.as_ref().map(register),
        problems: found.device.as_ref().map(problems).unwrap_or_default(),
        edit_url: (viewer.user.is_some() && is_editable).then(|| format!("{}/edit", found.url())),
        changes_url: of_subject.with("site", &found.site).url("/changes"),
        machine,
        history,
    }))
}

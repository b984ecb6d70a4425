//! Which Devices and switch ports failed most often, and for longest.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use arpscope_fleet::{
    CellKind::{Count, Seconds, Text},
    Heading, Report,
};
use rangemap::RangeSet;

use super::{
    Question,
    question::Beginnings,
    tally::{Account, length},
};
use crate::{
    incidents::{Incident, Kind},
    register::SitePast,
};

const COLUMNS: [Heading; 7] = [
    Heading::new("site", "Site", Text),
    Heading::new("kind", "Kind", Text),
    Heading::new("device", "Device", Text),
    Heading::new("name", "Name", Text),
    Heading::new("outages", "Outages", Count),
    Heading::new("downSeconds", "Down", Seconds),
    Heading::new("longestSeconds", "Longest", Seconds),
];

struct Row {
    site: String,
    /// None for a port.
    device: Option<String>,
    name: String,
    /// The length of each.
    outages: Vec<i64>,
}

pub(crate) struct FlakiestReport {
    question: Question,
    rows: Vec<Row>,
    beginnings: Beginnings,
}

/// The port that an incident has found to be the cause of a Device's time down.
fn port_at_fault(incidents: &[Incident], device: &str, down: &Range<i64>) -> Option<String> {
    incidents.iter().filter(|incident| incident.kind() == Kind::Outage).find_map(|incident| {
        let went = incident.members.get(device)?.went.min(incident.opened_at);
        let overlaps = went < down.end && incident.closed_at.is_none_or(|closed| down.start < closed);
        overlaps.then_some(format!("{} port {}", incident.cause.switch.as_ref()?, incident.cause.port.as_ref()?))
    })
}

impl FlakiestReport {
    pub(crate) fn new(question: Question) -> Self {
        Self { question, rows: Vec::new(), beginnings: Beginnings::default() }
    }

    pub(crate) fn add(&mut self, name: &str, site: &SitePast, incidents: &[Incident]) {
        self.beginnings.add(name, site, &self.question);
        // Each port's times down, and the whole outages that they are parts of.
        let mut ports: BTreeMap<String, [RangeSet<i64>; 2]> = BTreeMap::new();
        for account in Account::all(site, &self.question) {
            let downs = Vec::from_iter(account.stretches.iter().flat_map(|stretch| stretch.downs.iter().cloned()));
            for parts in account.outages(&downs) {
                let whole = parts[0].start..parts[parts.len() - 1].end;
                if let Some(port) = port_at_fault(incidents, account.device, &whole) {
                    let [counted, wholes] = ports.entry(port).or_default();
                    counted.extend(parts.iter().cloned());
                    wholes.insert(whole);
                }
            }
            let outages = account.outages(&downs).map(|parts| parts.iter().map(length).sum()).collect();
            if let Some(last) = account.stretches.last().filter(|_| !downs.is_empty()) {
                let device = Some(account.device.to_owned());
                self.rows.push(Row { site: name.to_owned(), device, name: last.entry.title.clone(), outages });
            }
        }
        for (port, [counted, wholes]) in ports {
            let outages = wholes.iter().map(|whole| counted.overlapping(whole).map(length).sum()).collect();
            self.rows.push(Row { site: name.to_owned(), device: None, name: port, outages });
        }
    }

    pub(crate) fn finish(mut self) -> Report {
        self.rows.sort_by_cached_key(|row| Reverse((row.outages.len(), row.outages.iter().sum::<i64>())));
        let cells = |Row { site, device, name, outages }| {
            let kind = if device.is_some() { "Device" } else { "Port" };
            let (down, longest) = (outages.iter().sum::<i64>(), outages.iter().max().copied());
            vec![
                site.into(),
                kind.into(),
                device.into(),
                name.into(),
                outages.len().into(),
                down.into(),
                longest.into(),
            ]
        };
        Report {
            title: self.question.title(&format!("Flakiest Devices and ports, {}", self.question.period)),
            notes: self.beginnings.notes(&self.question),
            columns: COLUMNS.into(),
            rows: self.rows.into_iter().map(cells).collect(),
        }
    }
}

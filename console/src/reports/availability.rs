//! For how much of the time Devices answered when they should have.

use std::{collections::BTreeMap, ops::Range};

use arpscope_fleet::{
    CellKind::{Count, Seconds, Share, Text},
    Heading, Report,
};
use arpscope_notation::text::listed;
use serde_json::Value;
use strum::{Display, EnumIter, EnumString};

use super::{
    Question,
    question::Beginnings,
    tally::{Account, Stretch, Tally},
};
use crate::register::SitePast;

/// What a row stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum By {
    #[default]
    Device,
    Site,
    Group,
    Category,
}

const SITE: Heading = Heading::new("site", "Site", Text);
const GROUP: Heading = Heading::new("group", "Group", Text);
const CATEGORY: Heading = Heading::new("category", "Category", Text);
const DEVICES: Heading = Heading::new("devices", "Devices", Count);
const FIGURES: [Heading; 6] = [
    Heading::new("availability", "Availability", Share),
    Heading::new("outages", "Outages", Count),
    Heading::new("upSeconds", "Up", Seconds),
    Heading::new("downSeconds", "Down", Seconds),
    Heading::new("maintenanceSeconds", "Maintenance", Seconds),
    Heading::new("unobservedSeconds", "Not observed", Seconds),
];

#[derive(Default)]
struct Row {
    /// The first cells, as of the latest stretch.
    labels: Vec<Value>,
    devices: usize,
    outages: usize,
    tally: Tally,
}

pub(crate) struct AvailabilityReport {
    question: Question,
    by: By,
    rows: BTreeMap<String, Row>,
    beginnings: Beginnings,
    /// The Devices that were expected, and never seen to be up or down. A Site's figure would hide them.
    unobserved: Vec<String>,
}

impl By {
    fn key(self, site: &str, device: &str, stretch: &Stretch<'_>) -> String {
        match self {
            Self::Device => format!("{site} {device}"),
            Self::Site => site.to_owned(),
            Self::Group => stretch.group.unwrap_or_default().to_owned(),
            Self::Category => stretch.entry.category.to_lowercase(),
        }
    }

    fn labels(self, site: &str, device: &str, Stretch { entry, group, .. }: &Stretch<'_>) -> Vec<Value> {
        let category = Some(entry.category.as_str()).filter(|category| !category.is_empty());
        match self {
            Self::Device => vec![site.into(), device.into(), entry.title.as_str().into(), category.into()],
            Self::Site => vec![site.into(), (*group).into()],
            Self::Group => vec![(*group).into()],
            Self::Category => vec![category.into()],
        }
    }

    fn headings(self) -> Vec<Heading> {
        match self {
            Self::Device => {
                vec![SITE, Heading::new("device", "Device", Text), Heading::new("name", "Name", Text), CATEGORY]
            }
            Self::Site => vec![SITE, GROUP, DEVICES],
            Self::Group => vec![GROUP, DEVICES],
            Self::Category => vec![CATEGORY, DEVICES],
        }
    }
}

impl AvailabilityReport {
    pub(crate) fn new(question: Question, by: By) -> Self {
        Self { question, by, rows: BTreeMap::new(), beginnings: Beginnings::default(), unobserved: Vec::new() }
    }

    pub(crate) fn add(&mut self, name: &str, site: &SitePast) {
        self.beginnings.add(name, site, &self.question);
        for account in Account::all(site, &self.question) {
            let mut whole = Tally::default();
            account.stretches.iter().for_each(|stretch| whole += stretch.tally);
            if let Some(last) =
                account.stretches.last().filter(|_| whole.availability().is_none() && whole.unobserved > 0)
            {
                self.unobserved.push(format!("{} at {name}", last.entry.title));
            }
            let mut by_row: BTreeMap<String, Vec<&Stretch<'_>>> = BTreeMap::new();
            for stretch in &account.stretches {
                by_row.entry(self.by.key(name, account.device, stretch)).or_default().push(stretch);
            }
            for (key, stretches) in by_row {
                let row = self.rows.entry(key).or_default();
                let mut downs: Vec<Range<i64>> = Vec::new();
                for stretch in stretches {
                    row.labels = self.by.labels(name, account.device, stretch);
                    row.tally += stretch.tally;
                    downs.extend_from_slice(&stretch.downs);
                }
                row.devices += 1;
                row.outages += account.outages(&downs).count();
            }
        }
    }

    /// The worst rows come first.
    pub(crate) fn finish(self) -> Report {
        let mut rows = Vec::from_iter(self.rows.into_values());
        let rank = |row: &Row| row.tally.availability().unwrap_or(f64::INFINITY);
        rows.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
        let cells = |Row { mut labels, devices, outages, tally }| {
            if self.by != By::Device {
                labels.push(devices.into());
            }
            labels.extend([tally.availability().into(), outages.into()]);
            labels.extend([tally.up, tally.down, tally.maintenance, tally.unobserved].map(Value::from));
            labels
        };
        let mut notes = self.beginnings.notes(&self.question);
        if !self.unobserved.is_empty() {
            let names = listed(&self.unobserved, 10);
            notes.push(format!("Never heard or observed in this period, and so in no availability: {names}."));
        }
        Report {
            title: self.question.title(&format!("Availability by {}, {}", self.by, self.question.period)),
            notes,
            columns: [self.by.headings(), FIGURES.into()].concat(),
            rows: rows.into_iter().map(cells).collect(),
        }
    }
}

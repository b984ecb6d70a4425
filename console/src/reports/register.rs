//! The register as it stood at the end of a period, with the changes since.

use std::collections::BTreeMap;

use arpscope_fleet::{
    CellKind::{Text, Time},
    Field, Heading, Report,
};
use arpscope_model::timestamp;
use arpscope_notation::text::listed;
use serde_json::Value;

use super::{Period, Question, period::in_words};
use crate::register::{Action, Edit, FieldChange, SitePast};

const FIELDS: [Field; 11] = [
    Field::DisplayName,
    Field::Category,
    Field::Make,
    Field::Model,
    Field::Serial,
    Field::Location,
    Field::Owner,
    Field::AssetTag,
    Field::Mac,
    Field::Address,
    Field::Presence,
];

pub(crate) struct RegisterReport {
    question: Question,
    rows: Vec<Vec<Value>>,
    /// The Sites that were first recorded after the date, each with when that was.
    unrecorded: BTreeMap<String, i64>,
    has_a_recorded_site: bool,
    /// Whether the period has yet to end at some Site.
    is_of_now: bool,
}

/// An edit on one line.
fn line(edit: &Edit) -> String {
    let when = match edit.since {
        Some(since) => format!("Between {} and {}", in_words(since), in_words(edit.at)),
        None => in_words(edit.at).to_string(),
    };
    let by = edit.by().map(|by| format!(" by {by}")).unwrap_or_default();
    let reason = edit.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let change = |change @ FieldChange { old, new, .. }: &FieldChange| {
        let [old, new] = [old, new].map(|text| text.as_deref().unwrap_or_default());
        format!("; {} from “{old}” to “{new}”", change.label())
    };
    let changes = edit.changes.iter().filter(|_| matches!(edit.action, Action::Changed | Action::Replaced));
    format!("{when}: {}{by}{reason}{}", edit.action.label(), String::from_iter(changes.map(change)))
}

fn lines(texts: impl Iterator<Item = String>) -> Value {
    Some(Vec::from_iter(texts).join("\n")).filter(|text| !text.is_empty()).into()
}

impl RegisterReport {
    pub(crate) fn new(question: Question) -> Self {
        Self { question, rows: Vec::new(), unrecorded: BTreeMap::new(), has_a_recorded_site: false, is_of_now: false }
    }

    /// The moment that is asked about, at a Site.
    pub(crate) fn moment(&self, site: &SitePast) -> i64 {
        (self.question.period.at(site).end - 1).min(self.question.now)
    }

    /// `edits` has for each Device the edit that held at the [moment](Self::moment), if any, and all later ones.
    pub(crate) fn add(&mut self, name: &str, site: &SitePast, edits: &BTreeMap<String, Vec<Edit>>) {
        let moment = self.moment(site);
        if moment < site.began {
            self.unrecorded.insert(name.to_owned(), site.began);
            return;
        }
        self.has_a_recorded_site = true;
        self.is_of_now |= moment == self.question.now;
        let group = site.terms_at(moment).and_then(|terms| terms.group.as_deref());
        for (device, edits) in edits {
            let Some((first, rest)) = edits.split_first() else { continue };
            let was_there = first.at <= moment;
            if !self.question.admits(group, first.cells.get(Field::Category).unwrap_or_default()) {
                continue;
            }
            let standing = match (was_there, rest.last().map(|last| last.action)) {
                (false, _) => "Declared since",
                (true, None) => "Unchanged",
                (true, Some(Action::Removed)) => "Removed since",
                (true, Some(_)) if rest.iter().any(|edit| edit.action == Action::Replaced) => "Replaced since",
                (true, Some(_)) => "Changed since",
            };
            let standing = Some(standing).filter(|_| moment < self.question.now);
            let was_made = was_there && first.action != Action::Present;
            let mut row: Vec<Value> = vec![name.into(), device.as_str().into(), standing.into()];
            row.extend(FIELDS.map(|field| first.cells.get(field).into()));
            row.push(lines(first.cells.own().map(|(heading, text)| format!("{heading}: {text}"))));
            row.push(was_made.then(|| timestamp(first.at).to_string()).into());
            row.push(first.by().filter(|_| was_made).into());
            row.push(lines(if was_there { rest } else { &edits[..] }.iter().map(line)));
            self.rows.push(row);
        }
    }

    pub(crate) fn finish(self) -> Report {
        let first = [
            Heading::new("site", "Site", Text),
            Heading::new("device", "Device", Text),
            Heading::new("standing", "Since then", Text),
        ];
        let label = |field: Field| if field == Field::DisplayName { "Name" } else { field.label() };
        let fields =
            FIELDS.into_iter().chain([Field::Fields]).map(|field| Heading::new(field.heading(), label(field), Text));
        let last = [
            Heading::new("editedAt", "Last edit", Time),
            Heading::new("editedBy", "Edited by", Text),
            Heading::new("changesSince", "Changes since", Text),
        ];
        let note = self.unrecorded.values().min().map(|&began| match self.has_a_recorded_site {
            true => format!(
                "Recording began only later at {}, so nothing is known of them.",
                listed(self.unrecorded.keys(), 20)
            ),
            false => format!("Recording began on {}, so nothing is known of the register before.", in_words(began)),
        });
        let when = match &self.question.period {
            Period::Times(times) => format!("on {}", in_words(times.end - 1)),
            period if self.is_of_now => format!("on {}, before the end of {period}", in_words(self.question.now)),
            period => format!("at the end of {period}"),
        };
        Report {
            title: self.question.title(&format!("The register {when}")),
            notes: Vec::from_iter(note),
            columns: first.into_iter().chain(fields).chain(last).collect(),
            rows: self.rows,
        }
    }
}

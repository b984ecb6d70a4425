//! A report's first rows as bars.

use std::collections::BTreeMap;

use arpscope_fleet::Report;
use serde_json::Value;

use crate::web::reports::Kind;

const MAX_BARS: usize = 12;

/// A part of a bar, in percent of the chart's width.
pub(super) struct Part {
    pub(super) class: &'static str,
    pub(super) x: f64,
    pub(super) width: f64,
}

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) figure: String,
    pub(super) parts: Vec<Part>,
}

struct Row<'a>(&'a Report, &'a [Value]);

impl Row<'_> {
    fn text(&self, name: &str) -> Option<String> {
        let (column, cell) = self.0.columns.iter().zip(self.1).find(|(column, _)| column.name == name)?;
        (!cell.is_null()).then(|| column.kind.show(cell).into_owned())
    }

    fn number(&self, name: &str) -> f64 {
        self.0
            .columns
            .iter()
            .zip(self.1)
            .find(|(column, _)| column.name == name)
            .and_then(|(_, cell)| cell.as_f64())
            .unwrap_or_default()
    }

    fn label(&self, names: &[&str]) -> String {
        let known = Vec::from_iter(names.iter().filter_map(|name| self.text(name)));
        if known.is_empty() { "(none)".to_owned() } else { known.join(", ") }
    }

    /// The whole bar is the time in which Devices were expected.
    fn availability(&self) -> Bar {
        let classes = [
            ("upSeconds", "up"),
            ("downSeconds", "down"),
            ("maintenanceSeconds", "held"),
            ("unobservedSeconds", "gap"),
        ];
        let whole = classes.iter().map(|(name, _)| self.number(name)).sum::<f64>().max(1.0);
        let mut x = 0.0;
        let parts = classes.map(|(name, class)| {
            let width = 100.0 * self.number(name) / whole;
            x += width;
            Part { class, x: x - width, width }
        });
        Bar {
            label: self.label(if self.text("site").is_some() { &["name", "site"] } else { &["group", "category"] }),
            figure: self.text("availability").unwrap_or_else(|| "Not observed".to_owned()),
            parts: parts.into_iter().filter(|part| part.width > 0.0).collect(),
        }
    }
}

/// Bars of counts, of which the largest has the whole width.
fn counts(counts: impl Iterator<Item = (String, f64)>, class: &'static str) -> Vec<Bar> {
    let counts = Vec::from_iter(counts);
    let most = counts.iter().map(|&(_, count)| count).fold(1.0, f64::max);
    let bar = |(label, count): (String, f64)| Bar {
        label,
        figure: count.to_string(),
        parts: vec![Part { class, x: 0.0, width: 100.0 * count / most }],
    };
    counts.into_iter().map(bar).collect()
}

/// The register's Devices by their standing or, since the register of now has none, by their category.
fn of_register(report: &Report) -> (&'static str, Vec<(String, f64)>) {
    let rows = report.rows.iter().map(|cells| Row(report, cells));
    let has_standings = rows.clone().any(|row| row.text("standing").is_some());
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.label(&[if has_standings { "standing" } else { "category" }])).or_default() += 1.0;
    }
    let mut counts: Vec<(String, f64)> = counts.into_iter().collect();
    counts.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    (if has_standings { "Devices, by what has become of them since" } else { "Devices by category" }, counts)
}

/// A caption, and the bars.
pub(super) fn of(kind: Kind, report: &Report) -> (String, Vec<Bar>) {
    let first = report.rows.iter().map(|cells| Row(report, cells)).take(MAX_BARS);
    let mut all = report.rows.len();
    let (subject, bars) = match kind {
        Kind::Availability => ("Availability, from the worst", first.map(|row| row.availability()).collect()),
        Kind::Flakiest => {
            ("Outages", counts(first.map(|row| (row.label(&["name", "site"]), row.number("outages"))), "down"))
        }
        Kind::Models => {
            let builds = first.map(|row| (row.label(&["make", "model", "firmware"]), row.number("devices")));
            ("Devices by model", counts(builds, "count"))
        }
        Kind::Register => {
            let (subject, devices) = of_register(report);
            all = devices.len();
            (subject, counts(devices.into_iter().take(MAX_BARS), "count"))
        }
    };
    (if all > MAX_BARS { format!("{subject}: the first {MAX_BARS} of {all}") } else { subject.to_owned() }, bars)
}

//! A report's page, and its files.

use arpscope_fleet::{CellKind, Report};
use arpscope_notation::{name::slug, text::shortened};
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::{
    Answer, Frame, Pager, Reader,
    chart::{self, Bar},
    export::Format,
    render,
    wording::Exact,
};
use crate::{
    reports::{By, Month},
    web::{Failure, Shared, now, params::Params, reports::Kind},
};

const ROWS_A_PAGE: usize = 1000;
/// The most bytes of a cell that a page shows. The files have it whole.
const MAX_CELL: usize = 2000;

/// A link to a report, or to the log of edits.
pub(super) struct Tab {
    pub(super) label: &'static str,
    pub(super) url: String,
    pub(super) is_chosen: bool,
}

/// The links keep those filters that each report takes. None stands for the log of edits.
pub(super) fn tabs(chosen: Option<Kind>, params: &Params) -> Vec<Tab> {
    let keeping =
        |names: &[&str]| names.iter().fold(Params::default(), |kept, name| kept.with(name, params.text(name)));
    let tab = |kind: Kind| {
        let (label, kept) = match kind {
            Kind::Availability => {
                ("Availability", keeping(&kind.parameters()).with("by", params.get("by").unwrap_or("site")))
            }
            Kind::Flakiest => ("Flakiest", keeping(&kind.parameters())),
            Kind::Models => ("Models", keeping(&kind.parameters())),
            Kind::Register => ("Register", keeping(&["site", "group", "category"])),
        };
        Tab { label, url: kept.url(&format!("/reports/{kind}")), is_chosen: chosen == Some(kind) }
    };
    let edits = Tab { label: "Edits", url: keeping(&["site"]).url("/edits"), is_chosen: chosen.is_none() };
    Kind::iter().map(tab).chain([edits]).collect()
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage {
    frame: Frame,
    kind: Kind,
    tabs: Vec<Tab>,
    params: Params,
    sites: Vec<String>,
    groups: Vec<String>,
    /// The month in the form. Empty if another period was asked for.
    month: String,
    caption: String,
    bars: Vec<Bar>,
    report: Report,
    /// Which columns have a value in some row of this page.
    is_filled: Vec<bool>,
    pager: Pager,
}

fn time(kind: CellKind, cell: &Value) -> Option<Exact> {
    let time: jiff::Timestamp = cell.as_str().filter(|_| kind == CellKind::Time)?.parse().ok()?;
    Some(Exact(time.as_second()))
}

impl ReportPage {
    fn file_url(&self, extension: &str) -> String {
        self.params.url(&format!("/reports/{}.{extension}", self.kind))
    }
}

/// `name` is that of a report, with an extension for a file.
pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(name): Path<String>,
    all: Params,
) -> Answer {
    let unknown = || Failure::not_found("There is no such report.");
    let (name, extension) =
        name.split_once('.').map_or((name.as_str(), None), |(name, extension)| (name, Some(extension)));
    let kind: Kind = name.parse().map_err(|_| unknown())?;
    let format = extension.map(|extension| extension.parse::<Format>().map_err(|_| unknown())).transpose()?;
    let params = Params::read(&all.with("page", "").query());
    let mut report = console.report(&viewer, kind, &params).await?;
    if let Some(format) = format {
        let file = match format {
            Format::Csv => report.csv(),
            Format::Xlsx => report.xlsx(),
        };
        return format.attach(&slug(&format!("{} {:.80}", params.text("site"), report.title)), file);
    }
    let (caption, bars) = chart::of(kind, &report);
    let pager = Pager::cut(&mut report.rows, ROWS_A_PAGE, &all, &format!("/reports/{kind}"))?;
    let has_a_period = ["month", "date", "since"].iter().any(|name| params.get(name).is_some());
    let groups = viewer.visible_groups(&console.index.lock());
    Ok(render(&ReportPage {
        // A large fleet's report is too much work to do again for every change.
        frame: Frame { revision: None, ..Frame::new(&console, &viewer, &report.title, params.get("site")) },
        kind,
        tabs: tabs(Some(kind), &params),
        sites: console.index.site_names(&viewer.scope),
        groups,
        month: if has_a_period { params.text("month").to_owned() } else { Month::at(now()).to_string() },
        is_filled: (0..report.columns.len())
            .map(|column| report.rows.iter().any(|row| !row[column].is_null()))
            .collect(),
        caption,
        bars,
        report,
        pager,
        params,
    }))
}

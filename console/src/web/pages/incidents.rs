//! Lists of incidents: the Incidents page, and the open ones that lead the Fleet page and a Site's.

use askama::Template;
use axum::{Extension, extract::State};

use super::{
    Answer, Frame, Pager, Reader, render,
    wording::{self, Badge},
};
use crate::{
    access::Viewer,
    incidents::{Incident, Maintenance, Severity},
    scope::Scope,
    web::{Console, Shared, now, params::Params},
};

const INCIDENTS_A_PAGE: usize = 100;
const LEADING: i64 = 5;
const MAX_WINDOWS: usize = 100;

pub(super) struct IncidentRow {
    pub(super) incident: Incident,
    /// The Site, for people to read.
    pub(super) place: String,
}

impl IncidentRow {
    pub(super) fn new(console: &Console, incident: Incident) -> Self {
        Self {
            place: console.index.lock().display_name(&incident.site).unwrap_or_else(|| incident.site.clone()),
            incident,
        }
    }

    pub(super) fn badge(&self) -> Badge {
        let (shape, word) = match self.incident.severity {
            _ if !self.incident.is_open() => ("online", "Closed"),
            Severity::Critical => ("missing", "Critical"),
            Severity::Warning => ("conflict", "Warning"),
            Severity::Info => ("new", "Info"),
        };
        Badge { shape, word }
    }
}

/// The most urgent of the open incidents.
#[derive(Default)]
pub(super) struct Leading {
    pub(super) rows: Vec<IncidentRow>,
    pub(super) total: usize,
    /// Where they are all listed.
    pub(super) url: String,
}

impl Console {
    /// A page is still shown if these can't be read. Its frame then says what is wrong with the database.
    pub(super) async fn leading_incidents(&self, scope: &Scope, params: &Params) -> Leading {
        if self.index.lock().database_trouble.is_some() {
            return Leading::default();
        }
        let (incidents, total) = self.store.leading_incidents(scope, LEADING).await.unwrap_or_default();
        let rows = incidents.into_iter().map(|incident| IncidentRow::new(self, incident)).collect();
        Leading { rows, total, url: params.with("state", "open").url("/incidents") }
    }

    /// The windows that have not ended.
    pub(super) async fn windows(&self, scope: &Scope) -> Vec<Maintenance> {
        if self.index.lock().database_trouble.is_some() {
            return Vec::new();
        }
        self.store.maintenance(scope, now(), None, MAX_WINDOWS).await.map(|page| page.items).unwrap_or_default()
    }

    /// Why messages may not arrive. Receivers belong to the whole fleet, so only those who see all of it are told.
    pub(super) async fn receiver_warnings(&self, viewer: &Viewer) -> Vec<String> {
        if viewer.scope != Scope::All || self.index.lock().database_trouble.is_some() {
            return Vec::new();
        }
        let failing = self.store.failing_receivers().await.unwrap_or_default().into_iter().map(|failing| {
            let since = arpscope_model::timestamp(failing.since).strftime("%-d %b, %H:%M UTC");
            format!("The receiver {} has been failing since {since}: {}.", failing.name, failing.cause)
        });
        let refusal =
            self.notifier.refusal().map(|refusal| format!("The console {refusal}. The last good receivers stay."));
        refusal.into_iter().chain(failing).collect()
    }
}

#[derive(Template)]
#[template(path = "incidents.html")]
struct IncidentsPage {
    frame: Frame,
    params: Params,
    sites: Vec<String>,
    rows: Vec<IncidentRow>,
    pager: Pager,
    windows: Vec<Maintenance>,
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    let scope = console.scope(&viewer, &params).await?;
    let mut frame = Frame::new(&console, &viewer, "Incidents", params.get("site"));
    frame.warnings.extend(console.receiver_warnings(&viewer).await);
    let page = console.incidents(&scope, &params.parse()?, &params.parse()?, INCIDENTS_A_PAGE).await?;
    Ok(render(&IncidentsPage {
        frame,
        sites: console.index.site_names(&viewer.scope),
        pager: Pager::after(page.next.as_ref(), &params, "/incidents"),
        rows: page.items.into_iter().map(|incident| IncidentRow::new(&console, incident)).collect(),
        windows: console.windows(&scope).await,
        params,
    }))
}

//! The Changes page: the fleet's feed.

use arpscope_model::EventKind;
use askama::Template;
use axum::{
    Extension,
    extract::State,
    response::{IntoResponse, Redirect},
};

use super::{
    Answer, Frame, Pager, Reader, render,
    wording::{self, ChangeRow, Exact},
};
use crate::{
    scope::Scope,
    store::ChangeFilter,
    web::{Console, Failure, Shared, params::Params},
};

const CHANGES_A_PAGE: usize = 100;

#[derive(Template)]
#[template(path = "changes.html")]
struct ChangesPage {
    frame: Frame,
    params: Params,
    sites: Vec<String>,
    since: Option<i64>,
    until: Option<i64>,
    changes: Vec<ChangeRow>,
    pager: Pager,
}

impl Console {
    /// The latest changes, for a section of another page. That page is still shown if they can't be read.
    pub(super) async fn recent_changes(
        &self,
        site: &str,
        filter: &ChangeFilter,
        limit: usize,
    ) -> Result<Vec<ChangeRow>, Failure> {
        let page = self.store.changes(&Scope::of(site), filter, limit).await.map_err(Failure::of_store)?;
        Ok(page.items.into_iter().map(ChangeRow::new).collect())
    }
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    // A Device is at one Site, so whoever chooses All Sites has left it behind.
    if params.get("device").is_some() && params.get("site").is_none() {
        return Ok(Redirect::to(&params.with("device", "").url("/changes")).into_response());
    }
    let scope = console.scope(&viewer, &params).await?;
    let frame = Frame::new(&console, &viewer, "Changes", params.get("site"));
    let filter = console.change_filter(&params.parse()?, &(params.parse()?, params.parse()?, params.parse()?)).await?;
    let page = console.store.changes(&scope, &filter, CHANGES_A_PAGE).await.map_err(Failure::of_store)?;
    Ok(render(&ChangesPage {
        frame,
        sites: console.index.site_names(&viewer.scope),
        since: filter.since,
        until: filter.until,
        pager: Pager::after(page.next.as_ref(), &params, "/changes"),
        changes: page.items.into_iter().map(ChangeRow::new).collect(),
        params,
    }))
}

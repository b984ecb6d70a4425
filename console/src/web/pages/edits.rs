//! The log of edits.

use askama::Template;
use axum::{Extension, extract::State};

use super::{
    Answer, Frame, Pager, Reader, render,
    reports::{self, Tab},
    wording,
};
use crate::{
    store::StoredEdit,
    web::{Shared, params::Params},
};

const EDITS_A_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "edits.html")]
struct EditsPage {
    frame: Frame,
    tabs: Vec<Tab>,
    params: Params,
    sites: Vec<String>,
    rows: Vec<StoredEdit>,
    pager: Pager,
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, params: Params) -> Answer {
    let scope = console.scope(&viewer, &params).await?;
    let frame = Frame::new(&console, &viewer, "Edits", params.get("site"));
    let page = console.edits(&scope, &params.parse()?, (params.parse()?, params.parse()?), EDITS_A_PAGE).await?;
    Ok(render(&EditsPage {
        frame,
        tabs: reports::tabs(None, &params),
        sites: console.index.site_names(&viewer.scope),
        pager: Pager::after(page.next.as_ref(), &params, "/edits"),
        rows: page.items,
        params,
    }))
}

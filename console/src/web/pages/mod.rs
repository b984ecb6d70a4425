//! The pages. Each handler gathers a typed view, and a template in `templates/` lays it out and escapes it.

mod address;
mod address_map;
mod changes;
mod chart;
mod declare;
mod edits;
mod export;
mod fleet;
mod forget;
mod form;
mod incident;
mod incidents;
mod machine;
mod maintenance;
mod relayed_edits;
mod remove;
mod replace;
mod reports;
mod search;
pub(super) mod sign_in;
mod site;
mod site_rows;
mod strip;
mod subject;
mod switch;
mod switch_tree;
mod wording;

use std::sync::{Arc, LazyLock};

use askama::Template;
use axum::{
    Extension, Router,
    extract::State,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};

use self::relayed_edits::EditNotice;
pub(super) use self::replace::Replace;
use super::{
    Console, Failure, Shared,
    params::Params,
    query::{Given, PageQuery},
};
use crate::{
    access::{User, Viewer},
    scope::Scope,
};

type Reader = Extension<Arc<Viewer>>;
type Answer = Result<Response, Failure>;

/// A digest that goes into the assets' URLs, so that a browser may keep the assets until they change.
static ASSETS: LazyLock<String> = LazyLock::new(|| {
    arpscope_api::digest(&[include_str!("../../../assets/console.css"), include_str!("../../../assets/console.js")])
});

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/", get(fleet::page))
        .route("/search", get(search::page))
        .route("/changes", get(changes::page))
        .route("/incidents", get(incidents::page))
        .route("/incidents/{id}", get(incident::page).post(incident::acknowledge))
        .route("/edits", get(edits::page))
        .route("/reports", get(async || Redirect::to("/reports/availability?by=site")))
        .route("/reports/{name}", get(reports::page))
        .route("/replacements", post(replace::post))
        .route("/sites/{site}", get(site::page))
        .route("/sites/{site}/declare", post(declare::post))
        .route("/sites/{site}/maintenance", get(maintenance::page).post(maintenance::set))
        .route("/sites/{site}/machines.csv", get(export::csv))
        .route("/sites/{site}/machines.xlsx", get(export::xlsx))
        .route("/sites/{site}/addresses/{ip}", get(address::page))
        .route("/sites/{site}/switches/{name}", get(switch::page))
        .route("/sites/{site}/machines/{mac}", get(machine::page))
        .route("/sites/{site}/machines/{mac}/edit", get(form::page).post(form::save))
        .route("/sites/{site}/machines/{mac}/forget", get(forget::page).post(forget::erase))
        .route("/sites/{site}/devices/{namespace}/{name}", get(machine::page))
        .route("/sites/{site}/devices/{namespace}/{name}/edit", get(form::page).post(form::save))
        .route("/sites/{site}/devices/{namespace}/{name}/remove", get(remove::page).post(remove::delete))
        .route("/sites/{site}/edits/{id}/withdraw", post(relayed_edits::withdraw))
        .route("/revision", get(revision))
}

/// Serves the index's revision. An open page polls this each second, and reloads when it changes.
async fn revision(State(console): Shared, Extension(viewer): Reader, params: Params) -> Result<String, Failure> {
    Ok(console.index.lock().revision(&params.scope(&viewer)?).to_string())
}

/// The data for the layout that surrounds every page.
#[derive(Default)]
struct Frame {
    title: String,
    assets: &'static str,
    /// Whether the reader has been let in.
    is_admitted: bool,
    user: Option<User>,
    /// The text in the search box.
    search: String,
    /// Reasons why the page may be out of date.
    warnings: Vec<String>,
    /// Edits that another cluster has yet to apply, or has refused.
    edits: Vec<EditNotice>,
    /// Where to ask for the revision, and the one that the page shows.
    revision: Option<(String, u64)>,
}

impl Frame {
    fn bare(title: &str) -> Self {
        Self { title: title.to_owned(), assets: &ASSETS, ..Self::default() }
    }

    /// A frame must be made before the page's data is read, so that no change falls between the two.
    fn new(console: &Console, viewer: &Viewer, title: &str, site: Option<&str>) -> Self {
        let mut warnings: Vec<String> =
            console.warnings(site).iter().take(5).map(|doubt| wording::sentence(doubt)).collect();
        let state = console.index.lock();
        let scope = site.map_or_else(|| viewer.scope.clone(), Scope::of);
        if let Some(cause) = &state.database_trouble {
            warnings.push(format!("History is not being recorded, because its database can't be used: {cause}."));
        }
        if !state.has_loaded || !state.clusters.are_loaded() {
            warnings.push("The console has just started, so the latest changes may not be shown yet.".to_owned());
        }
        Self {
            is_admitted: true,
            user: viewer.user.clone(),
            warnings,
            edits: EditNotice::all(&state, viewer, site),
            revision: Some((
                Params::default().with("site", site.unwrap_or_default()).url("/revision"),
                state.revision(&scope),
            )),
            ..Self::bare(title)
        }
    }

    /// Leaves out the edits of other machines than the one at this URL.
    fn about_one(mut self, url: &str) -> Self {
        self.edits.retain(|edit| edit.url == url);
        self
    }
}

/// Links to the parts of a long list.
#[derive(Default)]
struct Pager {
    /// The range that is shown, such as "251 to 500 of 2000".
    position: String,
    previous: Option<String>,
    next: Option<String>,
}

impl Pager {
    /// Cuts a list down to the page that is asked for.
    fn cut<T>(items: &mut Vec<T>, size: usize, params: &Params, path: &str) -> Result<Self, Failure> {
        let total = items.len();
        let pages = items.len().div_ceil(size).max(1);
        let page = params.parse::<PageQuery>()?.page.map_or(1, |Given(page)| page.get() as usize).min(pages);
        items.drain(..(page - 1) * size);
        items.truncate(size);
        let first = (page - 1) * size;
        let link = |page: usize| params.with("page", page).url(path);
        Ok(Self {
            position: format!("{} to {} of {total}", first + 1, first + items.len()),
            previous: (page > 1).then(|| link(page - 1)),
            next: (page < pages).then(|| link(page + 1)),
        })
    }

    /// A pager for a list that the database gives a page at a time.
    fn after(next: Option<&String>, params: &Params, path: &str) -> Self {
        let link = |after: &str| params.with("after", after).url(path);
        Self {
            position: String::new(),
            previous: params.get("after").map(|_| link("")),
            next: next.map(|after| link(after)),
        }
    }
}

fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    frame: Frame,
    failure: &'a Failure,
}

pub(super) fn failure(console: &Console, viewer: Option<&Viewer>, failure: &Failure) -> Response {
    let heading = failure.heading();
    let frame = viewer.map_or_else(|| Frame::bare(heading), |viewer| Frame::new(console, viewer, heading, None));
    (failure.status, render(&FailurePage { frame, failure })).into_response()
}

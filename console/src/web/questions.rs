//! Answering the plugin's questions for every Site that the caller may see. These routes are the plugin's own, and no part
//! of the public API.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_fleet::{AnswerPage, Answered, Filter, LanId, Lookup, Question, Register};
use axum::{Extension, Json, Router, extract::State, routing::get};

use super::{Console, Failure, Shared, params::Params};
use crate::access::Viewer;

/// Sites are added to a page until it has this many bindings, or has taken this long.
const BINDINGS_A_PAGE: usize = 5000;
const TIME_A_PAGE: Duration = Duration::from_millis(500);

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route(Filter::PATH, get(answer::<Filter>))
        .route(Lookup::PATH, get(answer::<Lookup>))
        .route(Register::PATH, get(answer::<Register>))
}

async fn answer<Q: Question>(
    State(console): Shared,
    Extension(viewer): Extension<Arc<Viewer>>,
    params: Params,
) -> Result<Json<AnswerPage<Q::Answer>>, Failure> {
    let question: Q = serde_json::from_str(params.text("question"))
        .map_err(|error| Failure::bad_request(format!("This console may be older than the plugin ({error}).")))?;
    let scope = console.scope(&viewer, &params).await?;
    let is_whole = console.index.lock().clusters.are_loaded();
    if !(is_whole && console.index.lock().has_loaded) {
        return Err(Failure::unavailable("The console is still reading the fleet."));
    }
    let began = Instant::now();
    let mut page = AnswerPage { items: Vec::new(), next: None };
    let mut bindings = 0;
    for site in console.index.site_names(&scope).into_iter().filter(|site| site.as_str() > params.text("after")) {
        if !question.concerns(&console.index.lock().fleet, &LanId::Site(site.clone())) {
            continue;
        }
        let view = console.index.view(&site);
        bindings += view.lan().bindings().len() + view.devices().count();
        let answer = question.answer(&console.index.lock().fleet, &view);
        page.items.push(Answered { warnings: console.warnings(Some(&site)), answer, site: Some(site.clone()) });
        if bindings >= BINDINGS_A_PAGE || began.elapsed() > TIME_A_PAGE {
            page.next = Some(params.with("after", site).url(Q::PATH));
            break;
        }
        // The console has one thread, and a page or a relay may be waiting for it.
        tokio::task::yield_now().await;
    }
    Ok(Json(page))
}

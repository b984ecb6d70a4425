//! The pages and the API, on two ports that differ only in who may use them.

mod api;
mod cluster_health;
mod edits;
mod failure;
mod filters;
mod guard;
mod headers;
mod hours;
mod pages;
mod params;
mod query;
mod questions;
mod reports;
mod responses;
mod silence;
mod site_health;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{Uri, header::CONTENT_TYPE},
    middleware::{from_fn, from_fn_with_state},
    response::Redirect,
    routing::get,
};

use self::failure::Failure;
use crate::{
    access::{Access, Oidc},
    hub::{self, Hub},
    index::Index,
    metrics::Metrics,
    notify::Notifier,
    now,
    store::Store,
};

/// The largest form. A Device has up to 17,000 characters, sent twice, and a character can take 20 bytes.
const MAX_BODY_BYTES: usize = 640 << 10;

/// The state that all requests share.
pub(crate) struct Console {
    pub(crate) index: Arc<Index>,
    pub(crate) store: Store,
    pub(crate) hub: Arc<Hub>,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) access: Access,
    pub(crate) oidc: Option<Oidc>,
    /// Where people open the console, such as `https://lan.example.com`, if that is over TLS.
    pub(crate) secure_origin: Option<String>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) kube: kube::Client,
    /// The namespace of the agents' pods.
    pub(crate) namespace: String,
}

type Shared = axum::extract::State<Arc<Console>>;

/// The routes of the public port, where people sign in and relays report.
pub(crate) fn public(console: Arc<Console>) -> Router {
    let guarded = content().layer(from_fn_with_state(console.clone(), guard::signed_in));
    let health = arpscope_daemon::routes(console.metrics.clone());
    let over_tls = from_fn_with_state(console.clone(), guard::over_tls);
    let relays = hub::routes(console.hub.clone());
    finish(guarded.merge(pages::sign_in::routes()), console).layer(over_tls).merge(health).merge(relays)
}

/// The routes of the local port, which serves anyone who can reach the pod's loopback.
pub(crate) fn local(console: Arc<Console>) -> Router {
    finish(content().layer(from_fn_with_state(console.clone(), guard::on_loopback)), console)
}

/// The routes that show data about the fleet.
fn content() -> Router<Arc<Console>> {
    pages::routes().merge(questions::routes()).nest(api::PREFIX, api::routes()).fallback(unknown_path)
}

/// Sends a path that ends in a slash to the same path without it.
async fn unknown_path(uri: Uri) -> Result<Redirect, Failure> {
    // A browser takes a path that starts with two slashes, or a slash and a backslash, for another host.
    let path = uri.path().strip_suffix('/').filter(|path| path.as_bytes().get(1).is_some_and(u8::is_ascii_alphabetic));
    let path = path.ok_or_else(|| Failure::not_found("There is nothing at this address."))?;
    Ok(Redirect::permanent(&uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"))))
}

fn finish(routes: Router<Arc<Console>>, console: Arc<Console>) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    routes
        .route("/assets/console.css", asset("text/css; charset=utf-8", include_str!("../../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("../../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn(guard::same_origin))
        .layer(from_fn_with_state(console.clone(), guard::answer))
        .with_state(console)
}

//! The middleware that every request passes through.

use std::{sync::Arc, time::Instant};

use arpscope_api::is_loopback;
use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{
    Console, Failure, Shared,
    headers::{forwarded_scheme, session, text},
    now, pages,
    params::Params,
};
use crate::access::{Credential, Resumed, Viewer, bearer_token};

/// Forbids inline scripts and styles, so that a hostile name from the LAN could do nothing even if it were not escaped.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

fn is_for_a_program(request: &Request) -> bool {
    request.uri().path().starts_with("/api/") || request.uri().path() == "/revision"
}

/// Puts a failure into the form that the caller reads, and sets the headers that every answer has.
pub(super) async fn answer(State(console): Shared, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let wants_json = is_for_a_program(&request);
    let is_asset = request.uri().path().starts_with("/assets/");
    let mut response = next.run(request).await;
    let failure = response.extensions_mut().remove::<Failure>().or_else(|| Failure::of_framework(response.status()));
    if let Some(failure) = failure {
        response = if wants_json {
            (failure.status, Json(json!({"error": failure.message}))).into_response()
        } else {
            pages::failure(&console, response.extensions().get::<Arc<Viewer>>().map(Arc::as_ref), &failure)
        };
    }
    let status = response.status();
    let headers = response.headers_mut();
    headers.extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    if is_asset && status.is_success() {
        // An asset's URL holds its digest, so browsers may cache it.
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("max-age=86400"));
    }
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    console.metrics.requests.with_label_values(&[status.as_str()]).observe(began.elapsed().as_secs_f64());
    response
}

/// Keeps people on TLS. Some ingress controllers, such as Traefik on k3s, serve a host on port 80 too.
pub(super) async fn over_tls(State(console): Shared, request: Request, next: Next) -> Response {
    let scheme = forwarded_scheme(request.headers());
    if let (Some("http"), Some(origin)) = (scheme, &console.secure_origin) {
        return Redirect::permanent(&format!("{origin}{}", target(&request))).into_response();
    }
    let is_over_tls = scheme == Some("https") || console.secure_origin.is_some();
    let mut response = next.run(request).await;
    if is_over_tls {
        response.headers_mut().insert(header::STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000"));
    }
    response
}

/// The path and query that a request asks for.
fn target(request: &Request) -> &str {
    request.uri().path_and_query().map(|target| target.as_str()).filter(|target| target.starts_with('/')).unwrap_or("/")
}

/// Refuses a write that a browser sends on behalf of another site. Browsers set these headers, and pages can't.
pub(super) async fn same_origin(request: Request, next: Next) -> Result<Response, Failure> {
    let headers = request.headers();
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| text(headers, header::HOST) == Some(host))
        }
        // The client is not a browser, so it must not use a browser's session.
        (None, None) => session(headers).is_none(),
    };
    if !request.method().is_safe() && !is_own {
        return Err(Failure::forbidden("This form did not come from the console, so nothing was changed."));
    }
    Ok(next.run(request).await)
}

async fn credential(console: &Console, headers: &HeaderMap) -> Result<Resumed, Failure> {
    if let Some(token) = bearer_token(headers) {
        return Ok(Resumed::Valid(Credential::Token(token.to_owned())));
    }
    let Some(cookie) = session(headers) else { return Ok(Resumed::Ended) };
    let is_store_down = console.index.lock().database_trouble.is_some();
    console
        .access
        .sessions
        .resume(&cookie, console.oidc.as_ref(), is_store_down, now())
        .await
        .map_err(Failure::of_store)
}

/// Lets in someone who has a session or a token.
pub(super) async fn signed_in(State(console): Shared, request: Request, next: Next) -> Result<Response, Failure> {
    let way_in = match credential(&console, request.headers()).await? {
        Resumed::Valid(credential) => match console.access.viewer(&credential).await.map_err(Failure::of_cluster)? {
            Some(viewer) => return Ok(admit(&console, viewer, request, next).await),
            None => "/sign-in",
        },
        Resumed::Lapsed => "/sign-in/oidc",
        Resumed::ProviderDown(error) => {
            tracing::warn!("cannot renew a session: {error:#}");
            return Err(Failure::unavailable(
                "The sign-in provider can't be asked whether you may still come in. Try again.",
            ));
        }
        Resumed::Ended => "/sign-in",
    };
    let advice = if is_for_a_program(&request) || request.headers().contains_key(header::AUTHORIZATION) {
        "Send a valid Kubernetes token in the header Authorization: Bearer TOKEN."
    } else if request.method().is_safe() {
        return Ok(Redirect::to(&Params::default().with("next", target(&request)).url(way_in)).into_response());
    } else {
        "To keep what you typed, sign in again in another tab, and then reload this one."
    };
    Err(Failure::new(StatusCode::UNAUTHORIZED, advice))
}

/// Lets anyone read, if the Host header is a loopback name. Without that check, another website could point its own
/// name at a forwarded port (DNS rebinding).
pub(super) async fn on_loopback(State(console): Shared, request: Request, next: Next) -> Result<Response, Failure> {
    let host = text(request.headers(), header::HOST).and_then(|host| host.parse::<Authority>().ok());
    if !host.is_some_and(|host| is_loopback(host.host())) {
        return Err(Failure::forbidden("This port answers only to localhost and 127.0.0.1."));
    }
    if !request.method().is_safe() {
        return Err(Failure::forbidden(
            "This port is read-only. To make changes, sign in at the console's own address.",
        ));
    }
    Ok(admit(&console, Arc::new(Viewer::of_everything()), request, next).await)
}

/// Whether the index holds what a page needs. While the fleet's reports load, a Site's own are fetched ahead of the rest.
async fn has_read_enough(console: &Console, viewer: &Viewer, path: &str) -> bool {
    let site = path.strip_prefix("/sites/").and_then(|rest| rest.split('/').next());
    let site = site.map(|site| percent_decode_str(site).decode_utf8_lossy());
    let site = site.as_deref();
    let can_serve = {
        let state = console.index.lock();
        state.can_serve() && site.and_then(|site| state.clusters.of(site)).is_none_or(|(_, cluster)| cluster.is_loaded)
    };
    match site.filter(|site| viewer.scope.includes(site)) {
        Some(site) => can_serve && console.index.load_ahead(&console.kube, site).await.is_ok(),
        None => can_serve,
    }
}

async fn admit(console: &Console, viewer: Arc<Viewer>, mut request: Request, next: Next) -> Response {
    request.extensions_mut().insert(viewer.clone());
    let path = request.uri().path().to_owned();
    let mut response = if path != "/revision" && !has_read_enough(console, &viewer, &path).await {
        Failure::unavailable("The console is still reading the fleet.").into_response()
    } else {
        next.run(request).await
    };
    response.extensions_mut().insert(viewer);
    response
}

//! Signing in and out. These are the only pages that are open to anyone.

use std::sync::Arc;

use askama::Template;
use axum::{
    Form, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use cookie::{Cookie, SameSite, time::Duration};

use super::{Frame, render};
use crate::{
    access::{Credential, User},
    web::{
        Console, Failure, Shared,
        headers::{SESSION, cookie, session, text},
        now,
        params::Params,
    },
};

const ATTEMPT: &str = "arpscope-sign-in";
/// A token that lists many groups is a few kilobytes.
const MAX_TOKEN_BYTES: usize = 16 << 10;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    frame: Frame,
    next: String,
    /// The link that begins to sign in by OIDC.
    provider: Option<String>,
    problem: Option<String>,
}

pub(in crate::web) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/sign-in", get(offer).post(by_token))
        .route("/sign-in/oidc", get(go_to_provider))
        .route("/sign-in/callback", get(return_from_provider))
        .route("/sign-out", post(sign_out))
}

/// Sets a cookie. With no `age`, the cookie lasts until the browser closes.
fn set_cookie(
    console: &Console,
    headers: &HeaderMap,
    (name, value): (&str, &str),
    age: Option<Duration>,
) -> AppendHeaders<[(header::HeaderName, String); 1]> {
    let is_secure = text(headers, "x-forwarded-proto") == Some("https")
        || text(headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"))
        || console.oidc.as_ref().is_some_and(|oidc| oidc.is_secure());
    let mut cookie = Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax).build();
    cookie.set_secure(is_secure);
    cookie.set_max_age(age);
    AppendHeaders([(header::SET_COOKIE, cookie.to_string())])
}

/// The page to show after signing in, which is always one of the console's own.
fn destination(next: Option<&str>) -> String {
    let is_own = |next: &&str| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    next.filter(is_own).unwrap_or("/").to_owned()
}

fn page(console: &Console, params: &Params, problem: Option<(StatusCode, String)>) -> Response {
    let next = destination(params.get("next"));
    let provider = console.oidc.as_ref().map(|_| Params::default().with("next", &next).url("/sign-in/oidc"));
    let (status, problem) = problem.unzip();
    (status.unwrap_or_default(), render(&SignIn { frame: Frame::bare("Sign in"), next, provider, problem }))
        .into_response()
}

async fn offer(State(console): Shared, params: Params) -> Response {
    page(&console, &params, None)
}

async fn begin_session(
    console: &Console,
    headers: &HeaderMap,
    user: &User,
    credential: &Credential,
    next: Option<&str>,
) -> Result<Response, Failure> {
    let key = console.access.sessions.begin(&user.name, credential, now()).await.map_err(Failure::of_store)?;
    Ok((set_cookie(console, headers, (SESSION, &key), None), Redirect::to(&destination(next))).into_response())
}

async fn by_token(State(console): Shared, headers: HeaderMap, Form(form): Form<Params>) -> Result<Response, Failure> {
    // A pasted token may have been wrapped by a terminal, or copied with `Bearer` in front.
    let token: String =
        form.get("token").unwrap_or_default().trim_start_matches("Bearer ").split_whitespace().collect();
    let credential = Some(token).filter(|token| token.len() <= MAX_TOKEN_BYTES).map(Credential::Token);
    if let Some(credential) = credential
        && let Some(viewer) = console.access.viewer(&credential).await.map_err(Failure::of_cluster)?
        && let Some(user) = &viewer.user
    {
        return begin_session(&console, &headers, user, &credential, form.get("next")).await;
    }
    let problem = "Kubernetes does not accept that token. It may have expired, or be cut short: get a new one.";
    Ok(page(&console, &form, Some((StatusCode::UNAUTHORIZED, problem.to_owned()))))
}

async fn go_to_provider(State(console): Shared, headers: HeaderMap, params: Params) -> Response {
    let Some(oidc) = &console.oidc else { return page(&console, &params, None) };
    match oidc.begin(destination(params.get("next"))).await {
        Ok((url, attempt)) => {
            let cookie = set_cookie(&console, &headers, (ATTEMPT, &attempt), Some(Duration::minutes(10)));
            (cookie, Redirect::to(url.as_str())).into_response()
        }
        Err(error) => {
            tracing::warn!("cannot begin a sign-in: {error:#}");
            let problem = "The sign-in provider can't be used. Try again, or see the console's log.";
            page(&console, &params, Some((StatusCode::BAD_GATEWAY, problem.to_owned())))
        }
    }
}

async fn return_from_provider(State(console): Shared, headers: HeaderMap, params: Params) -> Result<Response, Failure> {
    let refuse = |cause: String| {
        page(&console, &params, Some((StatusCode::UNAUTHORIZED, format!("The sign-in failed: {cause}. Try again."))))
    };
    let (Some(oidc), Some(code)) = (&console.oidc, params.get("code")) else {
        return Ok(refuse("the provider did not let you in".to_owned()));
    };
    let attempt = cookie(&headers, ATTEMPT).unwrap_or_default();
    let state = params.get("state").unwrap_or_default();
    match oidc.finish(&attempt, state, code.to_owned()).await {
        Ok((user, next)) => {
            tracing::info!(user = user.name, "signed in");
            let signed_in =
                begin_session(&console, &headers, &user, &Credential::User(user.clone()), Some(&next)).await?;
            Ok((set_cookie(&console, &headers, (ATTEMPT, ""), Some(Duration::ZERO)), signed_in).into_response())
        }
        Err(error) => {
            tracing::warn!("a sign-in failed: {error:#}");
            Ok(refuse(error.to_string()))
        }
    }
}

async fn sign_out(State(console): Shared, headers: HeaderMap) -> Response {
    if let Err(error) = console.access.sessions.end(&session(&headers).unwrap_or_default()).await {
        tracing::warn!("cannot end a session in the database: {error:#}");
    }
    (set_cookie(&console, &headers, (SESSION, ""), Some(Duration::ZERO)), Redirect::to("/sign-in")).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        for next in ["//example.com", "/\\example.com", "https://example.com", "/\t/example.com", "/\r\nx: y", ""] {
            assert_eq!(destination(Some(next)), "/");
        }
        assert_eq!(destination(Some("/sites/shop?q=till%203")), "/sites/shop?q=till%203");
    }
}

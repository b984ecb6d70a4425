//! Signing in and out. These are the only pages that are open to anyone.

use std::sync::Arc;

use arpscope_notation::text::shortened;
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
    access::{Attempt, Credential, Scopes, Session, User},
    web::{
        Console, Failure, Shared,
        headers::{SESSION, cookie, forwarded_scheme, session, text},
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
    let is_secure = forwarded_scheme(headers) == Some("https")
        || text(headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"))
        || console.secure_origin.is_some();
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
    new: &Session,
    next: Option<&str>,
) -> Result<Response, Failure> {
    let sessions = &console.access.sessions;
    sessions.end(&session(headers).unwrap_or_default()).await.map_err(Failure::of_store)?;
    let key = sessions.begin(&user.name, new, now()).await.map_err(Failure::of_store)?;
    Ok((set_cookie(console, headers, (SESSION, &key), None), Redirect::to(&destination(next))).into_response())
}

async fn by_token(State(console): Shared, headers: HeaderMap, Form(form): Form<Params>) -> Result<Response, Failure> {
    // A pasted token may have been wrapped by a terminal, or copied with `Bearer` in front.
    let token: String =
        form.get("token").unwrap_or_default().trim_start_matches("Bearer ").split_whitespace().collect();
    if token.len() <= MAX_TOKEN_BYTES
        && let Some(viewer) =
            console.access.viewer(&Credential::Token(token.clone())).await.map_err(Failure::of_cluster)?
        && let Some(user) = &viewer.user
    {
        return begin_session(&console, &headers, user, &Session::Token(token), form.get("next")).await;
    }
    let problem = "Kubernetes does not accept that token. It may have expired, or be cut short: get a new one.";
    Ok(page(&console, &form, Some((StatusCode::UNAUTHORIZED, problem.to_owned()))))
}

async fn go_to_provider(State(console): Shared, headers: HeaderMap, params: Params) -> Response {
    send_to_provider(&console, &headers, &params, Scopes::WithGroups).await
}

async fn send_to_provider(console: &Console, headers: &HeaderMap, params: &Params, scopes: Scopes) -> Response {
    let Some(oidc) = &console.oidc else { return page(console, params, None) };
    match oidc.begin(destination(params.get("next")), scopes).await {
        Ok((url, attempt)) => {
            let cookie = set_cookie(console, headers, (ATTEMPT, &attempt.to_cookie()), Some(Duration::minutes(10)));
            (cookie, Redirect::to(url.as_str())).into_response()
        }
        Err(error) => {
            tracing::warn!("cannot begin a sign-in: {error:#}");
            let problem =
                "The sign-in provider can't be used. Try again, or check console.oidc.issuer and the console's log.";
            page(console, params, Some((StatusCode::BAD_GATEWAY, problem.to_owned())))
        }
    }
}

/// The provider's own words for why it sent no code.
fn refusal(answer: &Params) -> String {
    let said = [answer.text("error"), answer.text("error_description")].map(|text| shortened(text, 500));
    let setting = if said[0] == "invalid_scope" { ": check console.oidc.scopes" } else { "" };
    format!("the provider did not let you in ({}){setting}", said.join(": ").trim_end_matches([':', ' ']))
}

async fn return_from_provider(State(console): Shared, headers: HeaderMap, answer: Params) -> Result<Response, Failure> {
    let attempt = Attempt::from_cookie(&cookie(&headers, ATTEMPT).unwrap_or_default(), answer.text("state"));
    let params = Params::default().with("next", attempt.as_ref().map_or("", |attempt| &attempt.destination));
    let refuse = |cause: String| {
        tracing::warn!(?cause, "a sign-in failed");
        page(&console, &params, Some((StatusCode::UNAUTHORIZED, format!("The sign-in failed: {cause}. Try again."))))
    };
    // Anyone can write a link to this page, so nothing in it is shown unless it answers this browser's own attempt.
    let (Some(oidc), Some(attempt)) = (&console.oidc, attempt) else {
        return Ok(refuse("it did not begin in this browser, or took more than ten minutes".to_owned()));
    };
    let Some(code) = answer.get("code") else {
        // A provider may offer a scope, and still refuse it to this client.
        if answer.text("error") == "invalid_scope" && attempt.scopes == Scopes::WithGroups {
            return Ok(send_to_provider(&console, &headers, &params, Scopes::Configured).await);
        }
        return Ok(refuse(refusal(&answer)));
    };
    match oidc.finish(attempt, code.to_owned(), now()).await {
        Ok(voucher) => {
            let user = voucher.user.clone();
            tracing::info!(user = user.name, hints = ?user.hints, "signed in");
            let signed_in =
                begin_session(&console, &headers, &user, &Session::Vouched(voucher), params.get("next")).await?;
            Ok((set_cookie(&console, &headers, (ATTEMPT, ""), Some(Duration::ZERO)), signed_in).into_response())
        }
        Err(error) => Ok(refuse(shortened(&format!("{error:#}"), 600).into_owned())),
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

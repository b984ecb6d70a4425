//! Reading a request's headers and cookies.

use axum::http::{
    HeaderMap,
    header::{self, AsHeaderName},
};
use cookie::Cookie;

/// The name of the cookie that holds a session's key.
pub(super) const SESSION: &str = "arpscope-session";

pub(super) fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The scheme by which the first proxy got the request. None if no proxy says.
pub(super) fn forwarded_scheme(headers: &HeaderMap) -> Option<&str> {
    Some(text(headers, "x-forwarded-proto")?.split(',').next()?.trim())
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name).map(|found| found.value().into())
}

pub(super) fn session(headers: &HeaderMap) -> Option<String> {
    cookie(headers, SESSION)
}

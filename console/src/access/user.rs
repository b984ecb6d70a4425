//! Who is asking.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};

/// A user's identity, as RBAC knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) name: String,
    pub(super) uid: Option<String>,
    pub(crate) groups: Vec<String>,
    pub(super) extra: Option<BTreeMap<String, Vec<String>>>,
    /// What pages call the user, if not by `name`.
    pub(crate) shown_as: Option<String>,
    /// Why the user may lack rights that they expect, each with the setting to look at.
    pub(crate) hints: Vec<String>,
}

/// The proof of identity that comes with a request.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Credential {
    /// A bearer token, for the API server to check.
    Token(String),
    /// Someone whom the OIDC provider has vouched for.
    User(User),
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

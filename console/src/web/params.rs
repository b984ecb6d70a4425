//! The fields of a query or a form.

use std::{borrow::Borrow, collections::BTreeMap};

use arpscope_notation::text::quoted;
use axum::{extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, de::DeserializeOwned};

use super::Failure;
use crate::{access::Viewer, fields::Values, scope::Scope};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Params(BTreeMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let fields: Vec<(String, String)> =
            serde_urlencoded::from_str(parts.uri.query().unwrap_or_default()).unwrap_or_default();
        let mut params = BTreeMap::new();
        for (name, value) in fields {
            if params.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Failure::bad_request(format!("{} is given twice. Ask for one at a time.", quoted(&name))));
            }
        }
        Ok(Self(params))
    }
}

impl From<Values> for Params {
    fn from(values: Values) -> Self {
        Self(values)
    }
}

impl Params {
    pub(super) fn values(&self) -> &Values {
        &self.0
    }

    pub(super) fn read(query: &str) -> Self {
        serde_urlencoded::from_str(query).unwrap_or_default()
    }

    pub(super) fn query(&self) -> String {
        let filled: Vec<_> = self.0.iter().filter(|(_, value)| !value.is_empty()).collect();
        serde_urlencoded::to_string(filled).unwrap_or_default()
    }

    pub(super) fn url(&self, path: &str) -> String {
        match self.query() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    /// A copy with one field set. An empty value removes the field.
    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut params = self.clone();
        params.0.insert(name.to_owned(), value.to_string());
        params
    }

    /// A field's value. None if the field is absent or blank.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// The names of the fields, blank ones included.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Refuses a field that is not known. A filter with a misspelt name would otherwise match everything.
    pub(super) fn refuse_unknown(&self, known: &[impl Borrow<str>]) -> Result<(), Failure> {
        match self.names().find(|&name| known.iter().all(|known| known.borrow() != name)) {
            Some(name) => Err(Failure::bad_request(format!("{} is not one of {}.", quoted(name), known.join(", ")))),
            None => Ok(()),
        }
    }

    /// Reads the fields that a type of [`super::query`] has. A blank field counts as absent.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let filled = self.names().filter_map(|name| Some((name, self.get(name)?)));
        serde_path_to_error::deserialize(serde_json::Value::from_iter(filled))
            .map_err(|error| Failure::bad_request(format!("{} {}.", error.path(), error.inner())))
    }

    /// The one Site that is asked about, or else all that the viewer may see.
    pub(super) fn scope(&self, viewer: &Viewer) -> Result<Scope, Failure> {
        self.get("site").map_or_else(|| Ok(viewer.scope.clone()), |site| require_site_access(viewer, site))
    }
}

/// Fails unless the viewer may see the Site. The failure is the same as for a Site that does not exist, so it reveals
/// nothing about other people's Sites.
pub(super) fn require_site_access(viewer: &Viewer, site: &str) -> Result<Scope, Failure> {
    if viewer.scope.includes(site) {
        return Ok(Scope::of(site));
    }
    Err(Failure::forbidden(format!("You may not see a Site named {}. Ask for the right to get it.", quoted(site))))
}

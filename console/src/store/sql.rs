//! Building a statement whose conditions vary. sqlx's own builder writes placeholders that PostgreSQL refuses,
//! and sea-query takes more code for these statements than this file has.
//!
//! A statement's text can only be made of constants, so every value is bound as a parameter.

use std::{fmt::Write, net::IpAddr, str::FromStr, time::Duration};

use anyhow::{Context, anyhow};
use arpscope_notation::Mac;
use serde::de::DeserializeOwned;
use sqlx::{AnyConnection, AssertSqlSafe, Row, any::AnyRow};

use crate::scope::Scope;

/// A database that does not answer within this time counts as down.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(Option<i64>),
    Text(Option<String>),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<Option<i64>> for Value {
    fn from(number: Option<i64>) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::text(Some(text))
    }
}

impl From<Mac> for Value {
    fn from(mac: Mac) -> Self {
        Self::text(Some(mac))
    }
}

impl From<IpAddr> for Value {
    fn from(ip: IpAddr) -> Self {
        Self::text(Some(ip))
    }
}

impl Value {
    /// A text value. Zero bytes are replaced, because PostgreSQL's text can't hold them.
    pub(super) fn text(value: Option<impl ToString>) -> Self {
        Self::Text(value.map(|value| value.to_string().replace('\0', "\u{fffd}")))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Sql {
    /// The statement, with a `?` for each value.
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub(super) fn new(text: &'static str) -> Self {
        Self { text: text.to_owned(), values: Vec::new() }
    }

    pub(super) fn push(mut self, text: &'static str) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self
    }

    /// Adds text that has a `?` for each value.
    pub(super) fn with<V: Into<Value>>(mut self, text: &'static str, values: impl IntoIterator<Item = V>) -> Self {
        self.values.extend(values.into_iter().map(Into::into));
        self.push(text)
    }

    /// Adds text that has one `?`, if there is a value for it.
    pub(super) fn with_optional(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(text, [value]),
            None => self,
        }
    }

    /// Adds a list of values in brackets. An empty list becomes `(NULL)`, which matches nothing.
    pub(super) fn list<V: Into<Value>>(mut self, values: impl IntoIterator<Item = V>) -> Self {
        let before = self.values.len();
        self.values.extend(values.into_iter().map(Into::into));
        match self.values.len() - before {
            0 => self.text.push_str(" (NULL)"),
            count => _ = write!(self.text, " (?{})", ",?".repeat(count - 1)),
        }
        self
    }

    /// Restricts the statement to the Sites in `scope`.
    pub(super) fn in_scope(self, scope: &Scope) -> Self {
        match scope {
            Scope::All => self,
            Scope::Sites(sites) => self.push("AND site IN").list(sites.iter().map(String::as_str)),
        }
    }

    /// Like [`Self::in_scope`], for a statement whose other conditions select far fewer rows than a Site has. The
    /// concatenation keeps the planner off the indexes that begin with the Site.
    pub(super) fn filtered_by_scope(self, scope: &Scope) -> Self {
        match scope {
            Scope::All => self,
            Scope::Sites(sites) => self.push("AND site || '' IN").list(sites.iter().map(String::as_str)),
        }
    }

    /// Adds a LIMIT of one row more than `limit`. The extra row shows whether there is a next page.
    pub(super) fn page(self, limit: usize) -> Self {
        self.with("LIMIT ?", [limit as i64 + 1])
    }

    pub(super) async fn fetch(self, connection: &mut AnyConnection) -> anyhow::Result<Vec<AnyRow>> {
        let mut text = self.text;
        if connection.backend_name() == "PostgreSQL" {
            let parts = text.split('?').enumerate();
            text = parts
                .map(|(number, part)| if number == 0 { part.into() } else { format!("${number}{part}") })
                .collect();
        }
        // Cache only small statements. Few recur word for word, and a large one takes megabytes to keep.
        let mut query = sqlx::query(AssertSqlSafe(text)).persistent(self.values.len() < 16);
        for value in self.values {
            query = match value {
                Value::Number(number) => query.bind(number),
                Value::Text(text) => query.bind(text),
            };
        }
        with_deadline(query.fetch_all(connection)).await
    }
}

pub(super) async fn with_deadline<T>(work: impl Future<Output = sqlx::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(DEADLINE, work).await.map_err(|_| anyhow!("it does not answer"))?.map_err(cause)
}

/// Flattens an sqlx error into one message, because its own message repeats those of its sources.
pub(super) fn cause(error: sqlx::Error) -> anyhow::Error {
    match error {
        sqlx::Error::PoolTimedOut => anyhow!("it can't be reached"),
        sqlx::Error::Database(error) => anyhow!("{}{}", error.message(), remedy(error.code().as_deref())),
        other => anyhow!("{other}"),
    }
}

/// What to do about SQLite's errors that don't pass by themselves, by their result codes.
fn remedy(code: Option<&str>) -> &'static str {
    match code {
        Some("11" | "26") => {
            ": its file is damaged or truncated, so restore it from a backup, or delete it to begin afresh"
        }
        Some("13") => ": raise the chart's console.persistence.size, or lower console.retention",
        _ => "",
    }
}

pub(super) fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> anyhow::Result<T> {
    serde_json::from_str(row.try_get(column)?).with_context(|| format!("a stored {column} is damaged"))
}

/// A text column that may be null.
pub(super) fn optional<T: FromStr>(row: &AnyRow, column: &str) -> anyhow::Result<Option<T>> {
    let text: Option<String> = row.try_get(column)?;
    text.map(|text| text.parse().map_err(|_| anyhow!("a stored {column} is damaged"))).transpose()
}

pub(super) fn parsed<T: FromStr>(row: &AnyRow, column: &str) -> anyhow::Result<T> {
    optional(row, column)?.with_context(|| format!("a stored {column} is missing"))
}

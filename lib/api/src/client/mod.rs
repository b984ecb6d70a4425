//! The one way that arpscope writes to Kubernetes.
//!
//! A [`Write`] is a value: deciding on one takes no I/O, and where nothing differs there is no `Write`.
//! A [`Client`] then sends it, or in a dry run only logs it.

mod certificates;
mod connection;
mod diff;
mod live;
mod tls;
mod write;

use std::time::Duration;

use futures::future::BoxFuture;

pub(crate) use self::connection::cause;
pub use self::{
    certificates::read_certificates,
    connection::{ReadDeadline, connect, explain, retry_after, within_deadline},
    diff::merge_diff,
    live::Live,
    write::{Handle, Operation, Write},
};

/// Carries out writes.
pub trait Client: Send + Sync {
    /// Makes one write. Deleting an object that is already gone counts as success.
    fn send<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Receipt, WriteError>>;

    /// Whether it only pretends.
    fn is_dry_run(&self) -> bool {
        false
    }
}

/// A write that went through.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// The object's new version. A deletion and a dry run have none.
    pub resource_version: Option<String>,
}

/// A write that did not go through, or may not have.
#[derive(Debug, thiserror::Error)]
#[error("cannot {write}: {cause}")]
pub struct WriteError {
    write: String,
    cause: String,
    /// The HTTP status, if the API server answered.
    pub code: Option<u16>,
    retry_after: Duration,
}

impl WriteError {
    /// For a write that was accepted with no resource version, so by something that did not store it.
    pub fn not_stored(write: &Write) -> Self {
        let cause = "a proxy accepted it without storing it".to_owned();
        Self { write: write.to_string(), cause, code: Some(502), retry_after: Duration::ZERO }
    }
    /// What went wrong, without what was being done.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// How long the API server asked its caller to wait. Zero if it didn't.
    pub fn retry_after(&self) -> Duration {
        self.retry_after
    }

    /// The object exists already, or has changed since it was read.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// The API server understood and said no, so sending the same again won't help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 404 | 413 | 422))
    }
}

/// Logs each write and makes none.
#[derive(Debug)]
pub struct DryRun;

impl Client for DryRun {
    fn send<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Receipt, WriteError>> {
        tracing::info!(body = %write.body(), "dry run: would {write}");
        Box::pin(async { Ok(Receipt::default()) })
    }

    fn is_dry_run(&self) -> bool {
        true
    }
}

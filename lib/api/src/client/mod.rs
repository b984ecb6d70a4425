//! The one way that arpscope writes to Kubernetes.
//!
//! A [`Write`] is a value, so deciding on one needs no I/O. If nothing differs, no `Write` is made. A [`Client`] then
//! sends the write, or in a dry run only logs it.

mod account;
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
    account::{connect_as, node_account},
    certificates::read_certificates,
    connection::{ReadDeadline, connect, explain, retry_after, within_deadline},
    diff::merge_diff,
    live::Live,
    write::{Handle, Operation, Write},
};

/// Sends writes.
pub trait Client: Send + Sync {
    /// Makes one write. Deleting an object that is already gone counts as success.
    fn send<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Receipt, WriteError>>;

    /// Whether this client only logs writes, and sends none.
    fn is_dry_run(&self) -> bool {
        false
    }
}

/// The result of a successful write.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// The object's new resource version. None for a deletion or a dry run.
    pub resource_version: Option<String>,
}

/// A write that failed, or whose outcome is unknown.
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
    /// The error for a write that was accepted without a resource version, which means that it was not stored.
    pub fn not_stored(write: &Write) -> Self {
        let cause = "a proxy accepted it without storing it".to_owned();
        Self { write: write.to_string(), cause, code: Some(502), retry_after: Duration::ZERO }
    }
    /// The cause of the failure, without the description of the write.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// How long the API server asked its caller to wait. Zero if it didn't.
    pub fn retry_after(&self) -> Duration {
        self.retry_after
    }

    /// Whether the object exists already, or has changed since it was read.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// Whether the API server understood the write and refused it, so that sending it again won't help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 404 | 413 | 422))
    }
}

/// A [`Client`] that logs each write and sends none.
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

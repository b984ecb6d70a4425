//! What limits one cluster's requests at this replica.

use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Budget, Limits, Refusal};

/// A cluster has one push and one request for orders at a time: a later one displaces an earlier, which may well be on a
/// dead connection.
#[derive(Debug)]
pub(crate) struct Gate {
    requests: Mutex<Budget>,
    work: Mutex<Budget>,
    another_push: Notify,
    another_wait: Notify,
}

impl Gate {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            requests: Mutex::new(Limits::requests()),
            work: Mutex::new(limits.work()),
            another_push: Notify::new(),
            another_wait: Notify::new(),
        }
    }

    /// Counts a request, unless the cluster has made too many.
    pub(crate) fn admit(&self) -> Result<(), Refusal> {
        require_no_debt(&self.requests)?;
        self.requests.lock().spend(1, Instant::now());
        Ok(())
    }

    /// Fails if the cluster has caused more work than it may.
    pub(crate) fn admit_work(&self) -> Result<(), Refusal> {
        require_no_debt(&self.work)
    }

    pub(crate) fn charge(&self, cost: usize) {
        self.work.lock().spend(cost, Instant::now());
    }

    pub(crate) async fn as_only_push<T>(&self, push: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        displacing(&self.another_push, push).await
    }

    pub(crate) async fn as_only_wait<T>(&self, wait: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        displacing(&self.another_wait, wait).await
    }
}

fn require_no_debt(budget: &Mutex<Budget>) -> Result<(), Refusal> {
    budget.lock().debt(Instant::now()).map_or(Ok(()), |debt| Err(Refusal::TooFast(debt)))
}

/// Runs `work` in place of any earlier work of its kind, until later work takes its place in turn.
async fn displacing<T>(another: &Notify, work: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
    another.notify_waiters();
    tokio::select! {
        biased;
        () = another.notified() => Err(Refusal::Displaced),
        done = work => done,
    }
}

//! The console as a hub: taking other clusters' reports from their relays.
//!
//! The `routes` check a relay's token, `intake` works out what a push changes, and the store keeps the
//! result. Every replica then learns of it from the `notices`, and `follow` reads it into the index, under names that end
//! in `@CLUSTER`. From there on, another cluster's Site is like one of the hub's own.

mod edits;
mod follow;
mod notices;
mod rehearsal;
mod routes;
mod upkeep;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub(crate) use self::{edits::Fate, rehearsal::Rehearsal, routes::routes};
use self::{follow::Queue, notices::Notices};
use crate::{index::Index, intake::Limits, store::Store};

/// How many pushes are decoded and stored at once. That bounds their memory, and leaves connections to the database for
/// pages.
const PUSHES_AT_ONCE: usize = 2;

pub(crate) struct Hub {
    index: Arc<Index>,
    store: Store,
    pub(crate) limits: Limits,
    queue: Queue,
    notices: Notices,
    pushes: Arc<Semaphore>,
}

impl Hub {
    pub(crate) fn new(index: Arc<Index>, store: Store, limits: Limits) -> Self {
        Self {
            index,
            store,
            limits,
            queue: Queue::default(),
            notices: Notices::new(),
            pushes: Arc::new(Semaphore::new(PUSHES_AT_ONCE)),
        }
    }

    /// Keeps the index in step with what the clusters have said, for ever.
    pub(crate) async fn run(&self, client: &dyn arpscope_api::Client) {
        tokio::join!(self.follow(), self.share_notices(), self.watch_for_silence(), self.keep_up(client));
    }
}

//! Staggering the polls of many switches.
//!
//! The first request of a poll makes the node's kernel send ARP: a request and a reply for a switch that is there, and a
//! request each second for one that is not. Those frames count towards the limit on the node's own switch port. So first
//! requests take turns, and all polls together cause about three frames a second at most.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

/// The least time from one turn to the next.
const SPACING: Duration = Duration::from_secs(1);
/// How many switches are read at once. If they all lose power in mid-poll, each causes an ARP request a second.
const POLLS_AT_ONCE: usize = 3;

/// The turns of all the switches that one process polls.
pub struct Turns {
    /// When the next turn may begin, for switches that answered their last poll.
    answering: Mutex<Instant>,
    /// The same for the others, whose turns are long and so must not hold those up.
    doubtful: Mutex<Instant>,
    polls: Semaphore,
}

/// The right to make a first request. The next switch waits until this is dropped.
pub(crate) struct Turn<'a> {
    _lane: MutexGuard<'a, Instant>,
}

impl Default for Turns {
    fn default() -> Self {
        let now = Instant::now();
        Self { answering: Mutex::new(now), doubtful: Mutex::new(now), polls: Semaphore::new(POLLS_AT_ONCE) }
    }
}

impl Turns {
    /// Waits for a turn, and for a permit to hold until the poll has ended.
    pub(crate) async fn take(&self, has_answered: bool) -> (Turn<'_>, Option<SemaphorePermit<'_>>) {
        let mut lane = if has_answered { &self.answering } else { &self.doubtful }.lock().await;
        let permit = self.polls.acquire().await.ok();
        sleep_until(*lane).await;
        *lane = Instant::now() + SPACING;
        (Turn { _lane: lane }, permit)
    }
}

//! The relay's two conversations with its hub. One pushes changes, and the other waits for orders.

use std::time::Duration;

use arpscope_api::Backoff;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use super::{RETRIES, Relay, link::Failure};
use crate::wire::{Briefing, Digest, LONGEST_WAIT, Wait};

/// The time for the nodes, the Site and the Device to tell of one change, so that they share a push.
const GATHERING: Duration = Duration::from_millis(250);
/// A push that is too large stays so until someone acts, and each try costs the whole push.
const RETRIES_OF_EXCESS: Backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_mins(5) };
/// The shortest time for which the hub is asked to hold a request.
const SHORTEST_WAIT: u64 = 10;
/// After this many requests that ran their time, the relay tries the longest wait again.
const WAITS_UNTIL_LONGER: u32 = 20;
/// A lasting failure is logged again after this long.
const REMINDER: Duration = Duration::from_mins(10);

/// Counts a conversation's failures, and logs each new cause.
#[derive(Default)]
struct Attempts {
    failures: u32,
    logged: Option<(String, Instant)>,
}

impl Attempts {
    async fn back_off(&mut self, failure: Failure) {
        self.failures = self.failures.saturating_add(1);
        if self.logged.as_ref().is_none_or(|(message, at)| *message != failure.message || at.elapsed() > REMINDER) {
            tracing::warn!("{}; will try again", failure.message);
            self.logged = Some((failure.message, Instant::now()));
        }
        let is_excess = failure.refusal == Some(StatusCode::PAYLOAD_TOO_LARGE);
        sleep(failure.retry_after + if is_excess { RETRIES_OF_EXCESS } else { RETRIES }.after(self.failures)).await;
    }
}

impl Relay {
    /// Sends the hub whatever it lacks, for ever.
    pub(super) async fn push(&self) {
        let mut attempts = Attempts::default();
        let mut is_in_step = false;
        loop {
            if !self.state.lock().has_loaded {
                self.has_news.notified().await;
                continue;
            }
            match self.push_once().await {
                Ok(true) => {}
                Ok(false) => {
                    if !std::mem::replace(&mut is_in_step, true) {
                        tracing::info!("the hub is up to date");
                    }
                    attempts = Attempts::default();
                    self.has_news.notified().await;
                    sleep(GATHERING).await;
                }
                Err(failure) => {
                    is_in_step = false;
                    attempts.back_off(failure).await;
                }
            }
        }
    }

    /// Makes one request. Returns false if there was nothing to send.
    async fn push_once(&self) -> Result<bool, Failure> {
        let next = self.state.lock().mirror.next_push();
        let Some((mut push, sent)) = next else {
            let listing = self.link.list().await?;
            self.state.lock().mirror.resume(listing.objects);
            return Ok(true);
        };
        let outcomes = self.state.lock().edits.unsent();
        if push.changes.is_empty() && outcomes.is_empty() {
            return Ok(false);
        }
        push.outcomes.clone_from(&outcomes);
        let stored = self.link.push(push).await;
        let mut state = self.state.lock();
        match &stored {
            Ok(stored) => {
                state.mirror.on_stored(sent, &stored.holds);
                state.edits.on_sent(&outcomes);
            }
            // The hub has another version than the patch is for, as when the answer to an earlier push was lost.
            Err(failure) if failure.refusal == Some(StatusCode::PRECONDITION_FAILED) => state.mirror.forget_held(),
            Err(_) => {}
        }
        stored.map(|_| true)
    }

    /// Keeps a request open at the hub, for ever. The hub takes that for a sign of life, and answers it with its orders.
    pub(super) async fn take_orders(&self) {
        let mut attempts = Attempts::default();
        let mut seen = Digest::default();
        let mut seconds = LONGEST_WAIT;
        let mut full_waits = 0;
        let mut times_behind = 0;
        while !self.state.lock().has_loaded {
            sleep(GATHERING).await;
        }
        loop {
            let held_before = self.state.lock().mirror.held();
            let wait = Wait { has: self.state.lock().mirror.has(), seen: seen.clone(), seconds };
            let began = Instant::now();
            let briefing = match self.link.wait(&wait).await {
                Ok(briefing) => briefing,
                Err(failure) => {
                    // Some proxies end a request sooner than the hub would answer it.
                    if failure.refusal.is_none() && began.elapsed().as_secs() > SHORTEST_WAIT {
                        seconds = (seconds / 2).max(SHORTEST_WAIT);
                        full_waits = 0;
                    }
                    attempts.back_off(failure).await;
                    continue;
                }
            };
            if std::mem::take(&mut attempts).failures > 0 {
                tracing::info!("the hub answers again");
            }
            full_waits += u32::from(began.elapsed().as_secs() >= seconds);
            if full_waits >= WAITS_UNTIL_LONGER {
                seconds = LONGEST_WAIT;
            }
            seen.clone_from(&briefing.seen);
            let is_in_step = self.on_briefing(briefing, held_before.as_ref());
            times_behind = if is_in_step { 0 } else { times_behind + 1 };
            // Even a hub that answers at once can't make the relay spin.
            let pause = if times_behind > 0 { RETRIES.after(times_behind) } else { GATHERING };
            sleep(pause.saturating_sub(began.elapsed())).await;
        }
    }

    /// Takes in the hub's answer. Returns whether the hub has all that the relay has.
    fn on_briefing(&self, Briefing { holds, now, orders, .. }: Briefing, held_before: Option<&Digest>) -> bool {
        let is_in_step = self.update(|state| {
            // While no push was stored, the hub's copy should not have changed.
            let held = state.mirror.held();
            if held.as_ref() == held_before && held.is_some_and(|held| held != holds) {
                state.mirror.forget_held();
            }
            let error = arpscope_api::now().as_second().saturating_sub(now);
            if error.saturating_sub(i64::from(state.report.clock_error_minutes) * 60).saturating_abs() > 60 {
                state.report.clock_error_minutes = (error as f64 / 60.0).round() as i32;
            }
            state.backlogs.on_orders(orders.backlogs);
            state.edits.on_orders(orders.edits);
            state.erased = orders.erased;
            state.mirror.has() == holds
        });
        self.backlogs_changed.notify_one();
        self.edits_changed.notify_one();
        is_in_step
    }
}

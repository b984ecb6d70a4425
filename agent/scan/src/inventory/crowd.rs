//! Noticing that many devices have fallen silent together, or are coming back.
//!
//! One silent device is asked a dozen times before it is Offline. At the default rate, a thousand would take twenty
//! minutes that way. So while a crowd is silent each gets the fewest probes that may decide, and routine work waits.

use std::time::{Duration, Instant};

use super::{Policy, entry::BindingEntry, phase::Trigger, reachability::responders, table::Table};
use crate::bindings::Key;

/// This many of a crowd returning within [`RETURN_WINDOW`] suggests that the rest are back too.
const RETURNS: usize = 8;
const RETURN_WINDOW: Duration = Duration::from_mins(2);
/// Fewer devices than this are never a crowd, however low the rate.
const SMALLEST: usize = 32;

/// How many silent devices half the rate can ask in the usual way: twice in each refresh interval, and three times more.
fn threshold(policy: &Policy) -> usize {
    let Some(rate) = policy.rate.per_second() else { return usize::MAX };
    let each = 2.0 / policy.intervals.refresh.as_secs_f64() + 3.0 / policy.intervals.offline_after.as_secs_f64();
    ((f64::from(rate) / f64::from(policy.sharers.max(1)) / 2.0 / each) as usize).max(SMALLEST)
}

#[derive(Debug, Default)]
pub(super) struct Crowd {
    /// Whether a crowd is silent among the devices without priority, and among those with it. Guests that come and go
    /// must not cost a till its retries.
    is_silent: [bool; 2],
    /// When the first of the latest returns came, and how many there have been.
    returns: Option<(Instant, usize)>,
}

impl Crowd {
    pub(super) fn is_silent(&self) -> bool {
        self.is_silent.contains(&true)
    }

    /// Whether a device is one of a silent crowd.
    pub(super) fn includes(&self, entry: &BindingEntry) -> bool {
        self.is_silent[usize::from(entry.has_priority())]
    }

    /// Follows the number of unanswered devices. When a crowd falls silent, the devices that matter most are asked at once.
    pub(super) fn review(&mut self, table: &mut Table, now: Instant) {
        let (threshold, was_silent) = (threshold(table.policy()), self.is_silent());
        for (is_silent, unanswered) in self.is_silent.iter_mut().zip(table.unanswered()) {
            *is_silent = unanswered >= if *is_silent { threshold / 2 } else { threshold };
        }
        if was_silent || !self.is_silent() {
            return;
        }
        // Routers are mostly at the ends of a subnet. If one answers, the silence is not this node's own link.
        let unasked: Vec<(Key, bool)> = responders(table)
            .filter(|(_, entry)| entry.asked_at().is_none())
            .map(|(key, entry)| (key, entry.is_declared()))
            .collect();
        for (index, &(key, is_declared)) in unasked.iter().enumerate() {
            if is_declared || index < 2 || index + 2 >= unasked.len() {
                table.update(key, |entry| entry.apply(Trigger::Invalidated { ask_at: now }, now));
            }
        }
    }

    /// Notes that a device which went with a crowd is back. After a few, the rest are asked for.
    pub(super) fn on_return(&mut self, table: &mut Table, now: Instant) {
        let (first_at, count) =
            self.returns.filter(|&(first_at, _)| now < first_at + RETURN_WINDOW).unwrap_or((now, 0));
        self.returns = Some((first_at, count + 1));
        if count + 1 == RETURNS {
            table.update_all(BindingEntry::recall);
        }
    }
}

//! Events that wait to be sent. The Events of a burst, or of a long outage, are folded into one Event with a count.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use arpscope_api::Notice;
use parking_lot::{Mutex, MutexGuard};

use crate::agent::token_bucket::TokenBucket;

/// How many Events of one reason are sent singly, and how many messages a folded Event quotes.
const BURST: usize = 10;
const REFILL: Duration = Duration::from_secs(10);

/// A bounded queue of Events. Every reason has its own token bucket, so a flood of discoveries can't hold up a
/// conflict.
#[derive(Debug, Default)]
pub struct Outbox(Mutex<BTreeMap<&'static str, Queue>>);

#[derive(Debug, Default)]
struct Queue {
    /// The first few Events in full. The last of them also counts all later ones.
    waiting: Vec<Notice>,
    /// None until the first Event is sent.
    bucket: Option<TokenBucket>,
}

impl Outbox {
    fn queues(&self) -> MutexGuard<'_, BTreeMap<&'static str, Queue>> {
        self.0.lock()
    }

    pub(in crate::agent) fn push(&self, notice: Notice) {
        let mut queues = self.queues();
        let waiting = &mut queues.entry(notice.reason).or_default().waiting;
        match waiting.get_mut(BURST) {
            Some(rest) => {
                rest.count = rest.count.saturating_add(1);
                rest.last = notice.last;
            }
            None => waiting.push(notice),
        }
    }

    /// Drops the waiting Events that have this reason.
    pub(in crate::agent) fn discard(&self, reason: &str) {
        self.queues().remove(reason);
    }

    pub(in crate::agent) fn retain(&self, keeps: impl Fn(&Notice) -> bool) {
        self.queues().values_mut().for_each(|queue| queue.waiting.retain(&keeps));
    }

    /// When [`Self::take`] will have an Event.
    pub(super) fn ready_at(&self, now: Instant) -> Option<Instant> {
        let ready_at = |queue: &Queue| queue.bucket.as_ref().map_or(now, |bucket| bucket.holds_at(1));
        self.queues().values().filter(|queue| !queue.waiting.is_empty()).map(ready_at).min()
    }

    /// The Events that may go now, oldest first.
    pub(super) fn take(&self, now: Instant) -> Vec<Notice> {
        let mut notices = Vec::new();
        for Queue { waiting, bucket } in self.queues().values_mut().filter(|queue| !queue.waiting.is_empty()) {
            let bucket = bucket.get_or_insert_with(|| TokenBucket::new(BURST, 1, REFILL, now));
            if bucket.take(waiting.len(), now) {
                notices.append(waiting);
            } else if bucket.take(1, now) {
                notices.extend(fold(std::mem::take(waiting)));
            }
        }
        notices.sort_by_key(|notice| notice.first);
        notices
    }
}

fn fold(notices: Vec<Notice>) -> Option<Notice> {
    let count = notices.iter().fold(0u32, |count, notice| count.saturating_add(notice.count));
    let examples: Vec<&str> = notices.iter().take(BURST).map(|notice| notice.message.as_str()).collect();
    let message = format!("{count} changes, starting with: {}", examples.join("; "));
    Some(Notice { message, count, last: notices.last()?.last, ..notices.first()?.clone() })
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    fn notice(reason: &'static str, second: i64) -> Notice {
        Notice::new(reason, format!("at {second}"), false, timestamp(second))
    }

    #[test]
    fn a_few_changes_each_get_an_event_with_their_true_time() {
        let outbox = Outbox::default();
        let notices = [notice("DeviceOnline", 1), notice("DeviceOffline", 2), notice("DeviceOnline", 3)];
        for notice in &notices {
            outbox.push(notice.clone());
        }
        assert_eq!(outbox.take(Instant::now()), notices);
    }

    #[test]
    fn a_flood_is_folded_and_holds_up_nothing_else() {
        let outbox = Outbox::default();
        let start = Instant::now();
        let mut sent = Vec::new();
        for second in 0..600 {
            (0..1000).for_each(|_| outbox.push(notice("DeviceDiscovered", second)));
            sent.extend(outbox.take(start + Duration::from_secs(second as u64)));
        }
        outbox.push(notice("AddressConflict", 600));
        assert_eq!(outbox.take(start + Duration::from_secs(599)), [notice("AddressConflict", 600)]);
        sent.extend(outbox.take(start + Duration::from_secs(700)));
        assert!(sent.len() <= 71);
        assert_eq!(sent.iter().map(|notice| notice.count).sum::<u32>(), 600_000);
    }
}

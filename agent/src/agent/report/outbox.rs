//! Events that wait to be sent. A burst, or a long outage, is folded into one with a count.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use arpscope_api::Notice;

use crate::agent::allowance::Allowance;

/// Events of one reason that go out singly, and how many a folded one spells out.
const BURST: usize = 10;
const REFILL: Duration = Duration::from_secs(10);

/// A bounded queue of Events. Each reason has its own allowance, so no flood of discoveries can hold up a conflict.
#[derive(Debug, Default)]
pub struct Outbox(Mutex<BTreeMap<&'static str, Line>>);

#[derive(Debug, Default)]
struct Line {
    /// The first few in full. The last of them counts all later ones too.
    waiting: Vec<Notice>,
    allowance: Option<Allowance>,
}

impl Outbox {
    fn lines(&self) -> MutexGuard<'_, BTreeMap<&'static str, Line>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in crate::agent) fn push(&self, notice: Notice) {
        let mut lines = self.lines();
        let waiting = &mut lines.entry(notice.reason).or_default().waiting;
        match waiting.get_mut(BURST) {
            Some(rest) => (rest.count, rest.last) = (rest.count.saturating_add(1), notice.last),
            None => waiting.push(notice),
        }
    }

    /// Forgets what waits under this reason.
    pub(in crate::agent) fn discard(&self, reason: &str) {
        self.lines().remove(reason);
    }

    /// When [`Self::take`] will have something.
    pub(super) fn ready_at(&self, now: Instant) -> Option<Instant> {
        let ready_at = |line: &Line| line.allowance.as_ref().map_or(now, |allowance| allowance.holds_at(1));
        self.lines().values().filter(|line| !line.waiting.is_empty()).map(ready_at).min()
    }

    /// The Events that may go now, oldest first.
    pub(super) fn take(&self, now: Instant) -> Vec<Notice> {
        let mut notices = Vec::new();
        for Line { waiting, allowance } in self.lines().values_mut().filter(|line| !line.waiting.is_empty()) {
            let allowance = allowance.get_or_insert_with(|| Allowance::new(BURST, 1, REFILL, now));
            if allowance.take(waiting.len(), now) {
                notices.append(waiting);
            } else if allowance.take(1, now) {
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
        notices.iter().for_each(|notice| outbox.push(notice.clone()));
        assert_eq!(outbox.take(Instant::now()), notices);
    }

    #[test]
    fn a_flood_is_folded_and_holds_up_nothing_else() {
        let (outbox, start) = (Outbox::default(), Instant::now());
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

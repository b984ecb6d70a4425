//! The work queue. The most urgent key runs first, then the oldest. A key never runs twice at once.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use arpscope_api::Backoff;

use crate::key::{Key, Urgency};

const RETRIES: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };

/// A key of this urgency starts only while fewer than this many keys are running. This always leaves room for settings,
/// and stops this controller's status writes from making settings queue at the API server instead.
fn concurrency(urgency: Urgency) -> usize {
    match urgency {
        Urgency::Settings => 20,
        Urgency::Status => 16,
        Urgency::Bulk => 8,
    }
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// The keys that may run now, sorted by urgency and then by ticket number.
    order: BTreeSet<(Urgency, u64, Key)>,
    /// The keys that are in `order`, or that go there when their current run ends.
    wanted: HashMap<Key, (Urgency, u64)>,
    /// The latest ticket number.
    last_ticket: u64,
    /// The keys that were popped and are not yet finished, with the urgency that each had.
    running: HashMap<Key, Urgency>,
    /// The keys that are scheduled for later, soonest first.
    later: BTreeSet<(Instant, Key)>,
    /// The entries of `later` by key, with the urgency that each key will be queued with.
    later_at: HashMap<Key, (Instant, Urgency)>,
    /// The number of consecutive failures of each key, for the backoff.
    failures: HashMap<Key, u32>,
}

impl Queue {
    pub(crate) fn len(&self) -> usize {
        self.wanted.len()
    }

    pub(crate) fn push(&mut self, key: Key, urgency: Urgency) {
        if let Some(&(was, ticket)) = self.wanted.get(&key) {
            if was <= urgency {
                return;
            }
            self.order.remove(&(was, ticket, key.clone()));
        }
        self.last_ticket += 1;
        self.wanted.insert(key.clone(), (urgency, self.last_ticket));
        if !self.running.contains_key(&key) {
            self.order.insert((urgency, self.last_ticket, key));
        }
    }

    /// Takes the next key, if there is room to run it. Hand it back with [`Self::finish`].
    pub(crate) fn pop(&mut self, now: Instant) -> Option<Key> {
        while self.wake_at().is_some_and(|at| at <= now)
            && let Some((_, key)) = self.later.pop_first()
        {
            let urgency = self.later_at.remove(&key).map_or(key.urgency(), |(_, urgency)| urgency);
            self.push(key, urgency);
        }
        self.order.first().filter(|&&(urgency, ..)| self.running.len() < concurrency(urgency))?;
        let (urgency, _, key) = self.order.pop_first()?;
        self.wanted.remove(&key);
        if let Some((at, _)) = self.later_at.remove(&key) {
            self.later.remove(&(at, key.clone()));
        }
        self.running.insert(key.clone(), urgency);
        Some(key)
    }

    pub(crate) fn finish(&mut self, key: Key, succeeded: bool, requeue_at: Option<Instant>, now: Instant) {
        // A key that failed is retried with the urgency that it had.
        let urgency = self.running.remove(&key).filter(|_| !succeeded).unwrap_or(key.urgency());
        let failures = self.failures.remove(&key).unwrap_or(0).saturating_add(1);
        let mut retry_at = None;
        if !succeeded {
            self.failures.insert(key.clone(), failures);
            retry_at = Some(now + RETRIES.after(failures));
        }
        if let Some((wanted, _)) = self.wanted.remove(&key) {
            self.push(key, wanted.min(urgency));
        } else if let Some(at) = retry_at.into_iter().chain(requeue_at).min() {
            self.later.insert((at, key.clone()));
            self.later_at.insert(key, (at, urgency));
        }
    }

    /// When the next scheduled key is due.
    pub(crate) fn wake_at(&self) -> Option<Instant> {
        self.later.first().map(|&(at, _)| at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(name: &str) -> Key {
        Key::Site(name.to_owned())
    }

    #[test]
    fn a_busy_key_runs_again_after_the_others_and_never_twice_at_once() {
        let mut queue = Queue::default();
        let now = Instant::now();
        queue.push(site("busy"), Urgency::Status);
        queue.pop(now);
        for name in ["busy", "other", "busy"] {
            queue.push(site(name), Urgency::Status);
        }
        queue.finish(site("busy"), true, None, now);
        assert_eq!([queue.pop(now), queue.pop(now), queue.pop(now)], [Some(site("other")), Some(site("busy")), None]);
    }

    #[test]
    fn settings_wait_neither_behind_statuses_nor_for_room() {
        let mut queue = Queue::default();
        let now = Instant::now();
        for n in 0..2000 {
            queue.push(site(&n.to_string()), Urgency::Status);
        }
        assert_eq!(std::iter::from_fn(|| queue.pop(now)).count(), 16);
        queue.push(site("1999"), Urgency::Settings);
        assert_eq!([queue.pop(now), queue.pop(now)], [Some(site("1999")), None]);
        queue.finish(site("1999"), false, None, now);
        assert_eq!(queue.pop(now + Duration::from_secs(1)), Some(site("1999")));
    }

    #[test]
    fn a_failing_key_backs_off() {
        let mut queue = Queue::default();
        let start = Instant::now();
        queue.push(site("bad"), Urgency::Status);
        let mut now = start;
        for _ in 0..12 {
            let key = queue.pop(now).unwrap();
            queue.finish(key, false, None, now);
            now = queue.wake_at().unwrap();
        }
        assert!((Duration::from_secs(30)..Duration::from_mins(3)).contains(&(now - start)));
    }
}

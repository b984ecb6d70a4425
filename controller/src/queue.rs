//! The work queue: first come, first served, and no key twice at once.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use arpscope_api::Backoff;

use crate::key::Key;

const RETRIES: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// The keys that may run now, oldest first.
    order: VecDeque<Key>,
    /// In `order`, or to be put there when its run ends.
    wanted: HashSet<Key>,
    /// Popped, and not yet finished.
    running: HashSet<Key>,
    /// The keys that were put off, soonest first.
    later: BTreeSet<(Instant, Key)>,
    /// The same, by key.
    later_at: HashMap<Key, Instant>,
    /// Failures in a row, for the backoff.
    failures: HashMap<Key, u32>,
}

impl Queue {
    pub(crate) fn len(&self) -> usize {
        self.wanted.len()
    }

    pub(crate) fn push(&mut self, key: Key) {
        if self.wanted.insert(key.clone()) && !self.running.contains(&key) {
            self.order.push_back(key);
        }
    }

    /// Takes the next key. Hand it back with [`Self::finish`].
    pub(crate) fn pop(&mut self, now: Instant) -> Option<Key> {
        while self.wake_at().is_some_and(|at| at <= now)
            && let Some((_, key)) = self.later.pop_first()
        {
            self.push(key);
        }
        let key = self.order.pop_front()?;
        self.wanted.remove(&key);
        if let Some(at) = self.later_at.remove(&key) {
            self.later.remove(&(at, key.clone()));
        }
        self.running.insert(key.clone());
        Some(key)
    }

    pub(crate) fn finish(&mut self, key: Key, succeeded: bool, again_at: Option<Instant>, now: Instant) {
        self.running.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or(0).saturating_add(1);
        let mut retry_at = None;
        if !succeeded {
            self.failures.insert(key.clone(), failures);
            retry_at = Some(now + RETRIES.after(failures));
        }
        if self.wanted.contains(&key) {
            self.order.push_back(key);
        } else if let Some(at) = retry_at.into_iter().chain(again_at).min() {
            self.later.insert((at, key.clone()));
            self.later_at.insert(key, at);
        }
    }

    /// When a key that was put off is due.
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
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(site("busy"));
        queue.pop(now);
        for name in ["busy", "other", "busy"] {
            queue.push(site(name));
        }
        queue.finish(site("busy"), true, None, now);
        assert_eq!([queue.pop(now), queue.pop(now), queue.pop(now)], [Some(site("other")), Some(site("busy")), None]);
    }

    #[test]
    fn a_failing_key_backs_off() {
        let (mut queue, start) = (Queue::default(), Instant::now());
        queue.push(site("bad"));
        let mut now = start;
        for _ in 0..12 {
            let key = queue.pop(now).unwrap();
            queue.finish(key, false, None, now);
            now = queue.wake_at().unwrap();
        }
        assert!((Duration::from_secs(30)..Duration::from_mins(3)).contains(&(now - start)));
    }
}

//! Fetching the parts of agents' backlogs that the hub lacks.
//!
//! A console in this cluster asks through the same annotation, and withdraws a request as soon as it has seen the answer.
//! So the relay keeps each part itself, for as long as the hub wants it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use arpscope_api::{BacklogPart, Client, Handle, ObjectKey, Sequence};
use tokio::time::{sleep, timeout};

use super::Relay;
use crate::{
    backlog,
    history::Request,
    wire::{Key, Kind},
};

/// The pause after a round of requests, which limits the writes that a hub can cause.
const PAUSE: Duration = Duration::from_millis(500);
/// The wait before a request that failed is made again.
const RETRY: Duration = Duration::from_secs(10);

/// A node's or an Arpscan's backlog.
#[derive(Debug)]
struct Backlog {
    object: Handle,
    /// The number that some reader asks for.
    asked: Option<Sequence>,
    /// The part that the status holds now.
    served: Option<BacklogPart>,
    /// The part that the hub wants, once it has been seen.
    kept: Option<BacklogPart>,
}

impl Backlog {
    fn request(&self, wanted: Option<Sequence>) -> Option<Request> {
        let is_pending = self.asked.is_some() && self.asked != self.served.as_ref().map(|part| part.from);
        match wanted.filter(|_| self.kept.is_none()) {
            // Another reader's request is not replaced before it has been served.
            _ if is_pending => None,
            Some(from) => Some(Request::From(from)),
            None => self.asked.map(|_| Request::Withdraw),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Backlogs {
    observers: BTreeMap<ObjectKey, Backlog>,
    /// The first entry that the hub lacks, by the name of the observer.
    wanted: BTreeMap<String, Sequence>,
    /// The observers whose kept part has changed.
    changed: BTreeSet<ObjectKey>,
}

impl Backlogs {
    /// Takes in an observer's object, the number that is asked of it, and its part. None means that it was deleted.
    pub(super) fn on_object(&mut self, key: &ObjectKey, seen: Option<(Handle, Option<Sequence>, Option<BacklogPart>)>) {
        let kept = self.observers.remove(key).and_then(|old| old.kept);
        match seen {
            Some((object, asked, served)) => {
                self.observers.insert(key.clone(), Backlog { object, asked, served, kept });
                self.keep_what_is_wanted();
            }
            None => _ = self.changed.insert(key.clone()),
        }
    }

    pub(super) fn on_orders(&mut self, wanted: BTreeMap<String, Sequence>) {
        self.wanted = wanted;
        self.keep_what_is_wanted();
    }

    fn keep_what_is_wanted(&mut self) {
        for (key, backlog) in &mut self.observers {
            let wanted = self.wanted.get(&key.to_string());
            let fitting = backlog.kept.iter().chain(&backlog.served).find(|part| Some(&part.from) == wanted);
            if fitting != backlog.kept.as_ref() {
                backlog.kept = fitting.cloned();
                self.changed.insert(key.clone());
            }
        }
    }

    /// The parts that the hub should get, and with None those that it no longer should.
    pub(super) fn take_changes(&mut self) -> Vec<(Key, Option<BacklogPart>)> {
        let part = |key: ObjectKey| {
            (Key::new(Kind::Backlogs, &key), self.observers.get(&key).and_then(|backlog| backlog.kept.clone()))
        };
        std::mem::take(&mut self.changed).into_iter().map(part).collect()
    }

    fn requests(&self) -> Vec<(Handle, Request)> {
        let request = |(key, backlog): (&ObjectKey, &Backlog)| {
            Some((backlog.object.clone(), backlog.request(self.wanted.get(&key.to_string()).copied())?))
        };
        self.observers.iter().filter_map(request).collect()
    }
}

impl Relay {
    /// Asks agents for what the hub wants, for ever.
    pub(super) async fn ask_for_backlogs(&self) {
        loop {
            drop(timeout(RETRY, self.backlogs_changed.notified()).await);
            let requests = self.state.lock().backlogs.requests();
            let mut pause = if requests.is_empty() { Duration::ZERO } else { PAUSE };
            for write in requests.into_iter().filter_map(|(object, request)| backlog::write(&object, request)) {
                if let Err(error) = self.writer.send(&write).await {
                    tracing::warn!("{error}, so the hub may lack changes that the status no longer holds");
                    pause = RETRY;
                }
            }
            sleep(pause).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use arpscope_api::CustomNodeConfig;

    use super::*;

    fn number(n: u32) -> Sequence {
        n.to_string().parse().unwrap()
    }

    fn see(backlogs: &mut Backlogs, asked: Option<u32>, served: Option<u32>) {
        let object = Handle::of(&CustomNodeConfig::new("edge-1", Default::default()));
        let part = served.map(|from| BacklogPart::new(number(from), number(0), std::iter::empty()));
        backlogs.on_object(&object.key(), Some((object.clone(), asked.map(number), part)));
    }

    fn requests(backlogs: &Backlogs) -> Vec<Request> {
        backlogs.requests().into_iter().map(|(_, request)| request).collect()
    }

    fn offered(backlogs: &mut Backlogs) -> Vec<Option<Sequence>> {
        backlogs.take_changes().into_iter().map(|(_, part)| part.map(|part| part.from)).collect()
    }

    #[test]
    fn a_part_is_kept_for_the_hub_though_another_reader_has_moved_on() {
        let mut backlogs = Backlogs::default();
        see(&mut backlogs, Some(900), None);
        backlogs.on_orders([("edge-1".to_owned(), number(7))].into());
        assert_eq!(requests(&backlogs), []);
        see(&mut backlogs, Some(900), Some(900));
        assert_eq!(requests(&backlogs), [Request::From(number(7))]);
        assert_eq!(offered(&mut backlogs), []);

        see(&mut backlogs, Some(7), Some(7));
        assert_eq!(requests(&backlogs), [Request::Withdraw]);
        see(&mut backlogs, None, None);
        assert_eq!(offered(&mut backlogs), [Some(number(7))]);
        assert_eq!(requests(&backlogs), []);

        backlogs.on_orders(BTreeMap::new());
        assert_eq!(offered(&mut backlogs), [None]);
    }
}

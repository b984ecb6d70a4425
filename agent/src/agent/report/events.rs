//! Events on their way from the outbox to the API server.
//!
//! A node's proxy may answer for the API server while the uplink is down. OpenYurt's proxy then refuses a status patch,
//! but accepts an Event and drops it. So only a stored status proves that Events get through.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use arpscope_api::Notice;

use super::Outbox;

/// How many sent Events are kept for sending again.
const MAX_UNPROVEN: usize = 128;

pub(super) struct Events {
    outbox: Arc<Outbox>,
    /// Events that have left the outbox, and have yet to reach the API server.
    unsent: VecDeque<Notice>,
    /// Events that were sent before the status that they belong to was stored. They are sent again if that status
    /// fails.
    unproven: VecDeque<Notice>,
    /// The last status patch may not have reached the API server, so all Events wait.
    are_held: bool,
}

impl Events {
    pub(super) fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, unsent: VecDeque::new(), unproven: VecDeque::new(), are_held: false }
    }

    /// When [`Self::poll`] will have an Event.
    pub(super) fn ready_at(&self, now: Instant) -> Option<Instant> {
        if self.are_held {
            None
        } else if self.unsent.is_empty() {
            self.outbox.ready_at(now)
        } else {
            Some(now)
        }
    }

    /// The next Event to send. The same Event is returned until [`Self::on_sent`] is called.
    pub(super) fn poll(&mut self, now: Instant) -> Option<&Notice> {
        if self.are_held {
            return None;
        }
        if self.unsent.is_empty() {
            self.unsent.extend(self.outbox.take(now));
        }
        self.unsent.front()
    }

    pub(super) fn on_sent(&mut self, is_ahead_of_status: bool) {
        let sent = self.unsent.pop_front();
        if is_ahead_of_status {
            self.unproven.extend(sent);
            self.unproven.drain(..self.unproven.len().saturating_sub(MAX_UNPROVEN));
        }
    }

    pub(super) fn on_status_stored(&mut self) {
        self.unproven.clear();
        self.are_held = false;
    }

    /// If the uplink may be down, holds all Events and queues the unproven ones again. An Event's name comes from its
    /// content, so resending one that did get through makes no duplicate.
    pub(super) fn on_status_failed(&mut self, may_be_offline: bool) {
        self.are_held = may_be_offline;
        if !may_be_offline {
            return;
        }
        self.unproven.append(&mut self.unsent);
        self.unsent = std::mem::take(&mut self.unproven);
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    #[test]
    fn an_event_that_went_ahead_of_a_status_that_failed_is_sent_again_once_one_is_stored() {
        let outbox = Arc::new(Outbox::default());
        let now = Instant::now();
        let mut events = Events::new(outbox.clone());
        let notice = Notice::new("A", "a".into(), false, timestamp(1));
        outbox.push(notice.clone());
        assert_eq!(events.poll(now), Some(&notice));
        events.on_sent(true);
        events.on_status_failed(true);
        assert_eq!((events.ready_at(now), events.poll(now)), (None, None));
        events.on_status_stored();
        assert_eq!(events.poll(now), Some(&notice));
        events.on_sent(false);
        events.on_status_failed(true);
        events.on_status_stored();
        assert_eq!(events.poll(now), None);
    }
}

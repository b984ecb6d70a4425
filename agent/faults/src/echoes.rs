//! Copies of ARP requests, which show a loop.
//!
//! Only the node's own requests prove one, since it knows that it sent each just once. The agent then stops sending, so
//! from there on anyone's copies show that the storm goes on.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::{Evidence, FaultKind};
use arpscope_notation::Mac;

use crate::Terms;

const WINDOW: Duration = Duration::from_secs(3);
const MAX_REQUESTS: usize = 256;
/// The kernel asks for a dead neighbour three times in a window, and bonds and hairpins may echo each three times.
const OWN_COPIES: u32 = 12;
/// A capture doesn't say how often a request was sent, so it must show far more copies than any host sends.
const CAPTURED_COPIES: u32 = 100;
/// This many repeats in a window, of any requests, are a storm.
const STORM: u32 = 150;
/// A storm is over after this long without copies. The time doubles whenever the loop turns out to be still there.
const CALM: Duration = Duration::from_secs(10);
const LONGEST_CALM: Duration = Duration::from_mins(3);

/// How often each request was heard in the current window, by its sender and its target.
#[derive(Default)]
struct Tally(BTreeMap<(Mac, Ipv4Addr), u32>);

impl Tally {
    fn count(&mut self, request: (Mac, Ipv4Addr)) -> u32 {
        if self.0.len() >= MAX_REQUESTS && !self.0.contains_key(&request) {
            return 1;
        }
        let count = self.0.entry(request).or_default();
        *count = count.saturating_add(1);
        *count
    }
}

#[derive(Clone, Copy)]
struct Storm {
    /// When copies last proved the loop.
    proved_at: Instant,
    last_copy: Instant,
    calm: Duration,
    is_over: bool,
}

#[derive(Default)]
pub(crate) struct Echoes {
    window_ends: Option<Instant>,
    own: Tally,
    others: Tally,
    repeats: u32,
    /// The latest storm.
    storm: Option<Storm>,
}

impl Echoes {
    pub(crate) fn is_storming(&self) -> bool {
        self.storm.is_some_and(|storm| !storm.is_over)
    }

    /// Notes that the agent has sent a request, so that its echo is no copy of an earlier one.
    pub(crate) fn on_sent(&mut self, own_mac: Mac, target: Ipv4Addr) {
        self.own.0.remove(&(own_mac, target));
    }

    pub(crate) fn on_request(&mut self, sender: Mac, target: Ipv4Addr, terms: &Terms, now: Instant) {
        let proof = match terms.own_mac {
            None => Some(CAPTURED_COPIES),
            Some(own) if own == sender => Some(OWN_COPIES),
            Some(_) if self.is_storming() => None,
            Some(_) => return,
        };
        if self.window_ends.is_none_or(|ends| ends <= now) {
            *self = Self { window_ends: Some(now + WINDOW), storm: self.storm, ..Self::default() };
        }
        let copies = if proof.is_some() { &mut self.own } else { &mut self.others }.count((sender, target));
        self.repeats = self.repeats.saturating_add(u32::from(copies > 1));

        let recent = self.storm.filter(|storm| now < storm.proved_at + terms.long_time());
        if proof.is_some_and(|proof| copies >= proof) {
            let calm = recent.map_or(CALM, |storm| if storm.is_over { storm.calm * 2 } else { storm.calm });
            self.storm = Some(Storm { proved_at: now, last_copy: now, calm: calm.min(LONGEST_CALM), is_over: false });
        } else if let Some(storm) = recent.filter(|storm| !storm.is_over && self.repeats >= STORM) {
            self.storm = Some(Storm { last_copy: now, ..storm });
        }
    }

    pub(crate) fn review(&mut self, now: Instant) -> Option<Evidence> {
        let storm = self.storm.as_mut().filter(|storm| !storm.is_over)?;
        storm.is_over = now >= storm.last_copy + storm.calm;
        Some(Evidence::new(FaultKind::Loop, None, None))
    }
}

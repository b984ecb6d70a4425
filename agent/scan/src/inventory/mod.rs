//! Watching one LAN for good: what is there, what went away, and who claims whose address.
//!
//! A [`Monitor`] is one state machine, split by job:
//!
//! | Module | Job |
//! |---|---|
//! | `hearing` | Takes in claims |
//! | `inquiry` | Settles the ambiguous ones by asking |
//! | `conflict` | Judges an address that has several holders |
//! | `own` | Follows this host's own addresses |
//! | `probing` | Spends the rate |
//! | `liveness` | Times each binding |
//! | `reach` | Tells a dead link from dead devices |
//! | `view` | Reads it all out |

mod conflict;
mod hearing;
mod inquiry;
mod liveness;
mod own;
mod policy;
mod port;
mod probing;
mod reach;
mod table;
#[cfg(test)]
mod tests;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    net::Ipv4Addr,
    time::Instant,
};

use arpscope_model::{Change, ChangeKind, LinkState};
use arpscope_notation::Mac;

use self::{
    inquiry::Inquiry,
    liveness::{Binding, Phase, Queue},
    probing::Sweeps,
    reach::{Reach, RollCall},
    table::Table,
};
pub use self::{
    policy::{Intervals, Policy},
    port::Port,
    probing::Swept,
    view::{Address, Sighting},
};
use crate::bindings::{Holder, Key};

/// A moment on both clocks. Only `mono` decides anything, since a board with no RTC steps the other by years.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub mono: Instant,
    /// Seconds since 1970, for stamping.
    pub unix: i64,
}

/// What is known of a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Conflict,
    Online,
    /// Not heard, and it can't be asked.
    Unknown,
    Offline,
}

/// The inventory of one VLAN on one interface. It starts with its link down: call [`Self::watch`].
#[derive(Debug)]
pub struct Monitor {
    table: Table,
    hearing: LinkState,
    last_answer: Option<Instant>,
    /// A silent link was shown to work by a station that is no target, and no target has answered since.
    only_others_answer: bool,
    roll_call: Option<RollCall>,
    inquiries: Vec<Inquiry>,
    /// Addresses with two live holders, and when that counts as a conflict.
    suspects: BTreeMap<Ipv4Addr, Instant>,
    conflicts: BTreeSet<Ipv4Addr>,
    /// Addresses that this host has let go of, with its MAC and the time.
    released: BTreeMap<Ipv4Addr, (Mac, Instant)>,
    /// Bindings that the kernel believes in, to be asked for first.
    hints: VecDeque<Key>,
    /// The latest probes, to tell an answer from a claim that nobody asked for.
    asked: VecDeque<(Ipv4Addr, Instant)>,
    sweeps: Sweeps,
    turn: usize,
    changes: Vec<Change>,
}

impl Monitor {
    pub fn new(now: Now, seed: u64) -> Self {
        Self {
            table: Table::default(),
            hearing: LinkState::Down,
            last_answer: None,
            only_others_answer: false,
            roll_call: None,
            inquiries: Vec::new(),
            suspects: BTreeMap::new(),
            conflicts: BTreeSet::new(),
            released: BTreeMap::new(),
            hints: VecDeque::new(),
            asked: VecDeque::new(),
            sweeps: Sweeps::new(now.mono, seed),
            turn: 0,
            changes: Vec::new(),
        }
    }

    /// Says that the link is up, and what to do on it. Calling it again with the same policy does nothing.
    pub fn watch(&mut self, policy: Policy, now: Now) {
        let was_down = self.hearing == LinkState::Down;
        if !was_down && policy == self.table.policy {
            return;
        }
        let old = std::mem::replace(&mut self.table.policy, policy);
        let new = &self.table.policy;
        if !new.probe.without(&old.probe).is_empty() && !old.listen.is_empty() {
            self.sweeps.first_done = false;
        }
        let only_listens = new.probe.is_empty();
        if was_down || (&new.probe, new.rate) != (&old.probe, old.rate) {
            self.start_sweep(now);
        }
        if only_listens {
            self.sweeps.last = None;
        }
        if was_down || (only_listens && self.hearing == LinkState::Silent) {
            self.set_hearing(LinkState::Up, now);
        }
        self.apply_policy(now);
    }

    /// Says that the link is down or gone. Nothing can be known until the next [`Self::watch`].
    pub fn lose_link(&mut self, now: Now) {
        self.only_others_answer = false;
        self.set_hearing(LinkState::Down, now);
    }

    /// Takes in an earlier inventory without announcing it. Its live bindings are asked for first.
    /// Set the policy before this, or the last one would drop what it didn't cover.
    pub fn restore(&mut self, sightings: impl IntoIterator<Item = Sighting>, first_sweep_done: bool, now: Now) {
        self.sweeps.first_done |= first_sweep_done;
        for sighting in sightings {
            let key = (sighting.ip, sighting.mac);
            let restored = Binding::restored(&sighting, now);
            if sighting.state == State::Conflict {
                self.conflicts.insert(sighting.ip);
            }
            match self.table.get(key) {
                None => self.table.insert(key, restored),
                Some(known) if known.state == restored.state => self.table.update(key, |it| it.since = restored.since),
                Some(_) => {}
            }
        }
        if self.hearing == LinkState::Down {
            self.lose_link(now);
        } else {
            self.apply_policy(now);
        }
    }

    /// Names bindings that are likely to be there, such as the kernel's neighbours.
    pub fn hint(&mut self, likely: impl IntoIterator<Item = (Ipv4Addr, Mac)>) {
        self.hints = likely.into_iter().take(self.table.policy.capacity).collect();
    }

    /// Does whatever is due and needs no probe.
    pub fn advance(&mut self, now: Now) {
        if self.hearing == LinkState::Down {
            return;
        }
        while let Some(key) = self.table.due(Queue::Verdict, now.mono) {
            self.pronounce(key, now);
        }
        while let Some(key) = self.table.due(Queue::Forget, now.mono).or(self.table.due(Queue::Discard, now.mono)) {
            self.table.remove(key);
        }
        self.settle_inquiries(now);
        self.settle_suspects(now);
    }

    /// When [`Self::advance`] has more to do.
    fn timer_at(&self) -> Option<Instant> {
        let bindings =
            [Queue::Verdict, Queue::Forget, Queue::Discard].into_iter().filter_map(|queue| self.table.first(queue));
        let inquiries = self.inquiries.iter().filter_map(Inquiry::verdict_at);
        let timers = bindings.map(|(at, _)| at).chain(inquiries).chain(self.suspects.values().copied());
        timers.min().filter(|_| self.hearing != LinkState::Down)
    }

    /// The changes since the last call, oldest first.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn announce(&mut self, kind: ChangeKind, (ip, mac): Key, now: Now) {
        self.changes.push(Change { kind, ip, mac, at: now.unix });
    }

    /// Ends a binding's silence with a verdict.
    fn pronounce(&mut self, key: Key, now: Now) {
        let asked = self.table.policy.probe.contains(key.0);
        match if asked { self.check_reach(now) } else { Reach::Shown } {
            Reach::Shown => {}
            Reach::Pending => return self.table.update(key, |it| it.phase = Phase::LastCall { asked: now.mono }),
            Reach::Lost => {
                self.on_send_stalled(now);
                let ask_at = now.mono + self.table.policy.intervals.refresh;
                return self.table.update(key, |binding| {
                    binding.phase = Phase::Unverified { ask_at };
                    binding.set_state(State::Unknown, now);
                });
            }
        }
        let rivals_remain = self.table.live_holders(key.0).nth(1).is_some();
        self.table.update(key, |binding| binding.retire(if asked { State::Offline } else { State::Unknown }, now));
        if asked && !rivals_remain {
            self.announce(ChangeKind::Offline, key, now);
        }
        self.review(key.0, now);
        self.review_addresses_of(key.1, now);
    }

    fn set_hearing(&mut self, hearing: LinkState, now: Now) {
        (self.hearing, self.roll_call) = (hearing, None);
        self.abandon_inquiries();
        self.suspects.clear();
        for key in self.table.keys() {
            self.table.update(key, |binding| match hearing {
                _ if !binding.is_live() => {}
                LinkState::Up if !binding.is_own() => binding.phase = Phase::Unverified { ask_at: now.mono },
                LinkState::Silent | LinkState::Up if binding.is_own() => binding.set_state(State::Online, now),
                _ => binding.set_state(State::Unknown, now),
            });
        }
        if hearing != LinkState::Up {
            self.sweeps.abandon(now.mono);
        }
    }

    /// Brings every binding in line with the policy.
    fn apply_policy(&mut self, now: Now) {
        for key in self.table.keys() {
            let asked = self.table.policy.probe.contains(key.0);
            if !self.table.policy.listen.contains(key.0) {
                self.table.remove(key);
                continue;
            }
            self.table.update(key, |binding| {
                if asked && binding.state == Some(State::Unknown) && !binding.is_live() {
                    binding.phase = Phase::Unverified { ask_at: now.mono };
                }
            });
        }
        self.follow_own_addresses(now);
        while self.table.len() > self.table.policy.capacity && self.make_room(true) {}
        let listen = &self.table.policy.listen;
        self.conflicts.retain(|&ip| listen.contains(ip));
        let shared = self.table.iter().map(|((ip, _), _)| ip).filter(|&ip| self.table.sharing(ip).is_some());
        for ip in shared.chain(self.conflicts.iter().copied()).collect::<BTreeSet<_>>() {
            self.review(ip, now);
        }
    }
}

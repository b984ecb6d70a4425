//! Claims that could mean two things, settled by asking.
//!
//! A known MAC at a new address has moved, or has taken a second one. A new MAC at a held address
//! has taken it over, or is in conflict. A few broadcasts for the addresses concerned tell which.

use std::{
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::ChangeKind;
use arpscope_notation::Mac;

use super::{Monitor, Now, State};
use crate::{
    Ignored, Probe,
    bindings::{Holder, Key},
};

/// Inquiries under way at once. Past that a rival's claim is ignored, and its next one gets a hearing.
const MAX_INQUIRIES: usize = 32;
/// A MAC that holds more addresses than this is a server or a proxy, and doesn't move.
const MAX_FORMER_ADDRESSES: usize = 3;
const ROUNDS: usize = 5;
const ROUND_GAP: Duration = Duration::from_millis(500);
const LAST_WAIT: Duration = Duration::from_secs(1);
/// In a failover both holders may speak for a moment.
const HANDOVER: Duration = Duration::from_millis(750);

#[derive(Debug)]
pub(super) struct Inquiry {
    key: Key,
    /// Whether another MAC holds the address.
    contested: bool,
    /// The live addresses that the MAC may have left.
    former: Vec<Ipv4Addr>,
    /// The probes still to send, last first.
    to_ask: Vec<Ipv4Addr>,
    began: Instant,
    due: Instant,
}

impl Inquiry {
    pub(super) fn probe_at(&self) -> Option<Instant> {
        (!self.to_ask.is_empty()).then_some(self.due)
    }

    pub(super) fn verdict_at(&self) -> Option<Instant> {
        self.to_ask.is_empty().then_some(self.due)
    }

    pub(super) fn next_probe(&mut self, now: Instant) -> Option<Probe> {
        let ip = self.to_ask.pop()?;
        let per_round = u32::from(self.contested) + self.former.len() as u32;
        self.due = now + if self.to_ask.is_empty() { LAST_WAIT } else { ROUND_GAP / per_round };
        Some(Probe::broadcast(ip))
    }
}

impl Monitor {
    /// Decides what a claim from a binding that is not live means, or starts to find out.
    pub(super) fn consider(&mut self, key @ (ip, mac): Key, now: Now) -> Result<(), Ignored> {
        let Some(binding) = self.table.get(key).filter(|binding| !binding.questioned) else { return Ok(()) };
        let (before, policy) = (binding.state, &self.table.policy);
        let contested = self.table.live_holders(ip).next().is_some();
        // This host holds its address for certain. And with no way to ask, a displaced holder's return is the proof.
        let certain = policy.own_addresses.contains(&ip) || (before.is_some() && !policy.probe.contains(ip));
        if contested && certain {
            let is_ours = policy.own_addresses.contains(&ip);
            self.table.update(key, |binding| {
                if is_ours {
                    binding.allow_for_muteness(now);
                }
                binding.revive(now);
            });
            // A virtual address's new holder may speak before netlink says that this host has let go.
            self.suspects.entry(ip).or_insert(if is_ours { now.mono + HANDOVER } else { now.mono });
            self.review(ip, now);
            return Ok(());
        }
        let mut former = self.other_addresses(key);
        former
            .retain(|&other| policy.probe.contains(other) && self.table.get((other, mac)).is_some_and(Holder::is_live));
        let has_room = self.inquiries.len() < MAX_INQUIRIES;
        if contested && !has_room {
            self.dismiss(key);
            return Err(Ignored::InventoryFull);
        }
        if !contested {
            self.table.update(key, |binding| binding.revive(now));
            if before.is_some() || former.is_empty() || !has_room {
                self.announce_arrival(key, before, now);
                return Ok(());
            }
        }
        self.inquire(key, contested, former, now);
        Ok(())
    }

    pub(super) fn inquire(&mut self, key @ (ip, _): Key, contested: bool, former: Vec<Ipv4Addr>, now: Now) {
        let round =
            former.iter().copied().chain(Some(ip).filter(|&ip| contested && self.table.policy.probe.contains(ip)));
        let to_ask = round.collect::<Vec<_>>().repeat(ROUNDS);
        let due = if to_ask.is_empty() { now.mono + ROUND_GAP * ROUNDS as u32 } else { now.mono };
        self.inquiries.push(Inquiry { key, contested, former, to_ask, began: now.mono, due });
        self.table.update(key, |binding| binding.questioned = true);
    }

    /// The MAC's other addresses, if it holds few enough to be something that moves.
    fn other_addresses(&self, (ip, mac): Key) -> Vec<Ipv4Addr> {
        let others: Vec<_> =
            self.table.addresses(mac).filter(|&other| other != ip).take(MAX_FORMER_ADDRESSES + 1).collect();
        if others.len() > MAX_FORMER_ADDRESSES { Vec::new() } else { others }
    }

    /// An address that the MAC has stopped answering for, and is not about to take up again.
    fn left_addresses(&self, key @ (_, mac): Key) -> impl Iterator<Item = Ipv4Addr> {
        let is_left = move |&other: &Ipv4Addr| {
            self.table.get((other, mac)).is_some_and(|it| it.state == Some(State::Offline) && !it.questioned)
        };
        self.other_addresses(key).into_iter().filter(is_left)
    }

    fn announce_move(&mut self, key @ (_, mac): Key, from: Ipv4Addr, now: Now) {
        self.table.remove((from, mac));
        self.announce(ChangeKind::AddressChanged { from }, key, now);
    }

    /// Says what an uncontested binding's arrival was, now that its MAC's other addresses are settled.
    fn announce_arrival(&mut self, key @ (ip, mac): Key, before: Option<State>, now: Now) {
        let (ours, left) = (self.take_released(ip, now), self.left_addresses(key).next());
        let earlier = self.table.holders(ip).filter(|&(other, holder)| other != mac && holder.state.is_some());
        let earlier = earlier.max_by_key(|(_, holder)| holder.heard).filter(|(_, holder)| !holder.is_live());
        match (ours, before, left, earlier.map(|(from, _)| from)) {
            (Some(from), ..) | (None, None, None, Some(from)) => {
                self.announce(ChangeKind::MacChanged { from }, key, now)
            }
            (_, Some(State::Offline), ..) => self.announce(ChangeKind::Online, key, now),
            (_, None, Some(from), _) => self.announce_move(key, from, now),
            (_, None, ..) if !self.sweeps.is_first() => self.announce(ChangeKind::Discovered, key, now),
            _ => {}
        }
        self.review_addresses_of(mac, now);
    }

    /// Drops a claim that came to nothing.
    fn dismiss(&mut self, key: Key) {
        self.table.update(key, |binding| binding.questioned = false);
        if self.table.get(key).is_some_and(|binding| binding.state.is_none()) {
            self.table.remove(key);
        }
    }

    pub(super) fn abandon_inquiries(&mut self) {
        for inquiry in std::mem::take(&mut self.inquiries) {
            self.dismiss(inquiry.key);
        }
    }

    fn heard_after(&self, key: Key, moment: Instant) -> bool {
        self.table.get(key).is_some_and(|binding| binding.heard > moment)
    }

    pub(super) fn settle_inquiries(&mut self, now: Now) {
        while let Some(index) = self.inquiries.iter().position(|inquiry| {
            let kept_all = || inquiry.former.iter().all(|&ip| self.heard_after((ip, inquiry.key.1), inquiry.began));
            inquiry.verdict_at().is_some_and(|at| at <= now.mono) || (!inquiry.contested && kept_all())
        }) {
            let inquiry = self.inquiries.remove(index);
            self.conclude(&inquiry, now);
        }
    }

    fn conclude(&mut self, inquiry: &Inquiry, now: Now) {
        let key @ (ip, mac) = inquiry.key;
        let Some(binding) = self.table.get(key) else { return };
        let could_ask = self.table.policy.probe.contains(ip) && !binding.is_own();
        if inquiry.contested && could_ask && !self.heard_after(key, inquiry.began + HANDOVER) {
            return self.dismiss(key);
        }
        self.table.update(key, |binding| binding.questioned = false);
        for &former in &inquiry.former {
            if !self.heard_after((former, mac), inquiry.began) {
                self.table.update((former, mac), |binding| binding.retire(State::Offline, now));
                self.review(former, now);
            }
        }
        if inquiry.contested {
            self.decide_contest(key, inquiry.began + HANDOVER, now);
        } else {
            self.announce_arrival(key, None, now);
        }
    }

    /// The claimant is real. It shares the address with any holder that spoke after `settled`, or else has taken it over.
    fn decide_contest(&mut self, key @ (ip, mac): Key, settled: Instant, now: Now) {
        let is_new = self.table.get(key).is_some_and(|binding| binding.state.is_none());
        let rivals: Vec<Mac> = self.table.live_holders(ip).filter(|&rival| rival != mac).collect();
        self.table.update(key, |binding| binding.revive(now));
        let stays = |&rival: &Mac| self.heard_after((ip, rival), settled) || rival == self.table.policy.mac;
        match rivals.first() {
            None => return self.announce_arrival(key, None, now),
            Some(_) if rivals.iter().any(stays) => {
                // This host is no interface of another's, so there is nothing to wait for.
                self.suspects.extend(self.table.policy.own_addresses.contains(&ip).then_some((ip, now.mono)));
            }
            Some(&from) => {
                let state = if self.table.policy.probe.contains(ip) { State::Offline } else { State::Unknown };
                for &rival in &rivals {
                    self.table.update((ip, rival), |binding| binding.retire(state, now));
                }
                // Virtual addresses go back and forth, and neither of two is the other's successor.
                let left = self.left_addresses(key).find(|&left| is_new && self.table.live_holders(left).count() == 0);
                left.into_iter().for_each(|from| self.announce_move(key, from, now));
                self.announce(ChangeKind::MacChanged { from }, key, now);
            }
        }
        self.review(ip, now);
        self.review_addresses_of(mac, now);
    }
}

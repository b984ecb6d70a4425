//! Claims that could mean two things, settled by asking.
//!
//! A known MAC at a new address has moved, or has taken a second one. A new MAC at a held address
//! has taken it over, or is in conflict. A few broadcasts for the addresses concerned tell which.

use std::{
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_notation::Mac;

use super::{ChangeKind, Monitor, Now, State};
use crate::{
    Flag, Ignored, Probe,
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
/// The longest that a conflict is held back while a sweep looks for signs of a multihomed host.
const MAX_SUSPICION: Duration = Duration::from_secs(45);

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
            self.table.update(key, |binding| binding.revive(now));
            self.suspects.insert(ip, now.mono);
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
        let round =
            former.iter().copied().chain(Some(ip).filter(|&ip| contested && self.table.policy.probe.contains(ip)));
        let to_ask = round.collect::<Vec<_>>().repeat(ROUNDS);
        let due = if to_ask.is_empty() { now.mono + ROUND_GAP * ROUNDS as u32 } else { now.mono };
        self.inquiries.push(Inquiry { key, contested, former, to_ask, began: now.mono, due });
        self.table.update(key, |binding| binding.questioned = true);
        Ok(())
    }

    /// The MAC's other addresses, if it holds few enough to be something that moves.
    fn other_addresses(&self, (ip, mac): Key) -> Vec<Ipv4Addr> {
        let others: Vec<_> =
            self.table.addresses(mac).filter(|&other| other != ip).take(MAX_FORMER_ADDRESSES + 1).collect();
        if others.len() > MAX_FORMER_ADDRESSES { Vec::new() } else { others }
    }

    /// Says what an uncontested binding's arrival was, now that its MAC's other addresses are settled.
    fn announce_arrival(&mut self, key @ (ip, mac): Key, before: Option<State>, now: Now) {
        let is_offline = |key: Key| self.table.get(key).is_some_and(|binding| binding.state == Some(State::Offline));
        let left = self.other_addresses(key).into_iter().find(|&other| is_offline((other, mac)));
        let earlier = self.table.holders(ip).filter(|&(other, holder)| other != mac && holder.state.is_some());
        let kind = match (before, left, earlier.max_by_key(|(_, holder)| holder.heard)) {
            (Some(State::Offline), ..) => ChangeKind::Online,
            (Some(_), ..) => return,
            (None, Some(from), _) => {
                self.table.remove((from, mac));
                ChangeKind::AddressChanged { from }
            }
            (None, None, Some((from, holder))) if !holder.is_live() => ChangeKind::MacChanged { from },
            _ if self.sweeps.is_first() => return,
            _ => ChangeKind::Discovered,
        };
        self.announce(kind, key, now);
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
        let settled = inquiry.began + HANDOVER;
        let could_ask = self.table.policy.probe.contains(ip);
        if self.table.get(key).is_none() || (inquiry.contested && could_ask && !self.heard_after(key, settled)) {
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
            let rivals: Vec<Mac> = self.table.live_holders(ip).filter(|&rival| rival != mac).collect();
            self.table.update(key, |binding| binding.revive(now));
            if rivals.iter().any(|&rival| self.heard_after((ip, rival), settled)) {
                // A second shared address also clears the first.
                return inquiry.former.iter().chain([&ip]).for_each(|&ip| self.review(ip, now));
            }
            let state = if could_ask { State::Offline } else { State::Unknown };
            for rival in rivals {
                self.table.update((ip, rival), |binding| {
                    if !binding.is_own() {
                        binding.retire(state, now);
                    }
                });
            }
            self.review(ip, now);
        }
        self.announce_arrival(key, None, now);
    }

    /// Compares an address's holders with whether it is known to be in conflict.
    pub(super) fn review(&mut self, ip: Ipv4Addr, now: Now) {
        let holders: Vec<Mac> = self.table.live_holders(ip).collect();
        let kind = match (self.table.sharing(ip) == Some(Flag::Conflict), self.conflicts.contains(&ip)) {
            // One that is only remembered is no rival until it is heard.
            (true, false) if self.table.holders(ip).filter(|(_, it)| it.state == Some(State::Online)).count() < 2 => {
                self.suspects.remove(&ip);
                return;
            }
            (true, false) if self.suspicion_ends(ip, now) > now.mono => return,
            (true, false) => {
                self.conflicts.insert(ip);
                ChangeKind::Conflict { rival: holders[1] }
            }
            (false, true) => {
                self.conflicts.remove(&ip);
                ChangeKind::ConflictResolved
            }
            _ => {
                self.suspects.remove(&ip);
                return;
            }
        };
        self.suspects.remove(&ip);
        self.table.revision += 1;
        for &mac in &holders {
            self.table.update((ip, mac), |binding| binding.since = now.unix);
        }
        self.announce(kind, (ip, holders.first().copied().unwrap_or_default()), now);
    }

    /// Two MACs are one machine's if they share a second address, and it takes a sweep to find that.
    fn suspicion_ends(&mut self, ip: Ipv4Addr, now: Now) -> Instant {
        if let Some(&ends) = self.suspects.get(&ip) {
            return ends;
        }
        if self.suspects.len() >= MAX_INQUIRIES {
            return now.mono;
        }
        let policy = &self.table.policy;
        let lap = policy.rate.per_second().map_or(0.0, |rate| policy.probe.len() as f64 / f64::from(rate));
        let ends = now.mono + Duration::from_secs_f64(1.0 + lap * 1.3).min(MAX_SUSPICION);
        self.suspects.insert(ip, ends);
        self.sweeps.hasten(now.mono);
        ends
    }

    pub(super) fn settle_suspects(&mut self, now: Now) {
        while let Some(ip) = self.suspects.iter().find(|&(_, &ends)| ends <= now.mono).map(|(&ip, _)| ip) {
            self.review(ip, now);
        }
    }
}

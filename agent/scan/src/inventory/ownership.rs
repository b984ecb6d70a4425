//! Who holds which address: arrivals, moves, takeovers and conflicts, this host's own addresses included.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::{Change, Event, Flag, State};
use arpscope_notation::Mac;

use super::{
    Now,
    conflicts::Conflicts,
    entry::BindingEntry,
    event,
    table::Table,
    verification::{Question, Step, Verifications, was_heard_after},
};
use crate::{
    Ignored, Probe,
    bindings::{BindingStatus, Key, PROXY_ADDRESSES},
};

/// A MAC that holds more addresses than this is a server or a proxy, and is never reported as having moved.
const MAX_FORMER_ADDRESSES: usize = 3;
/// During a failover, both holders may send ARP for this long.
const HANDOVER: Duration = Duration::from_millis(750);
/// A MAC that uses an address within this time of this host releasing it has taken the address over.
const TAKEOVER_WINDOW: Duration = Duration::from_mins(1);

/// This host's release of one of its own addresses.
#[derive(Clone, Copy, Debug)]
struct Release {
    /// The MAC that this host held the address under.
    mac: Mac,
    at: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Ownership {
    verifications: Verifications,
    conflicts: Conflicts,
    /// The addresses that this host has recently released.
    released: BTreeMap<Ipv4Addr, Release>,
    /// The events since the last [`Self::poll_events`].
    events: Vec<Event>,
}

impl Ownership {
    pub(super) fn conflicts(&self) -> &Conflicts {
        &self.conflicts
    }

    pub(super) fn restore_conflict(&mut self, ip: Ipv4Addr) {
        self.conflicts.restore(ip);
    }

    pub(super) fn poll_events(&mut self) -> impl Iterator<Item = Event> {
        self.events.drain(..)
    }

    pub(super) fn poll_sweep_request(&mut self) -> bool {
        self.conflicts.poll_sweep_request()
    }

    pub(super) fn probe_at(&self) -> Option<Instant> {
        self.verifications.probe_at()
    }

    pub(super) fn poll_probe(&mut self, now: Instant) -> Option<Probe> {
        self.verifications.poll_probe(now)
    }

    /// When [`Self::on_timer`] has more to do.
    pub(super) fn timer_at(&self) -> Option<Instant> {
        self.verifications.timer_at().into_iter().chain(self.conflicts.timer_at()).min()
    }

    pub(super) fn on_timer(&mut self, table: &mut Table, now: Now) {
        while let Some(question) = self.verifications.poll_finished(table, now.mono) {
            self.conclude(&question, table, now);
        }
        while let Some(ip) = self.conflicts.due(now.mono) {
            self.review(ip, table, now);
        }
    }

    /// Abandons every verification and suspect, since frames from before and after a link change can't be compared.
    pub(super) fn on_link_change(&mut self, table: &mut Table) {
        for question in self.verifications.abandon() {
            dismiss(question.key, table);
        }
        self.conflicts.clear_suspects();
    }

    /// Handles a frame from a binding that is not live: decides at once what the frame means, or starts a verification.
    pub(super) fn on_arrival(&mut self, key @ (ip, mac): Key, table: &mut Table, now: Now) -> Result<(), Ignored> {
        let Some(entry) = table.get(key).filter(|entry| !entry.is_verifying()) else { return Ok(()) };
        let before = entry.state();
        let policy = table.policy();
        let contested = table.live_holders(ip).next().is_some();
        let is_ours = policy.is_own(ip);
        // Two cases need no verification. This host holds its own address for certain. And where probing is not
        // allowed, a displaced holder's return proves the conflict.
        if contested && (is_ours || (before.is_some() && !policy.may_probe(ip))) {
            table.update(key, |entry| {
                if is_ours {
                    entry.extend_grace(now);
                }
                entry.revive(now);
            });
            if !self.conflicts.is_suspected(ip) {
                // A virtual address's new holder may send ARP before netlink reports that this host has released the
                // address.
                self.conflicts.suspect(ip, if is_ours { now.mono + HANDOVER } else { now.mono });
            }
            self.review(ip, table, now);
            return Ok(());
        }

        let mut former = other_addresses(key, table);
        former.retain(|&other| policy.may_probe(other) && table.get((other, mac)).is_some_and(BindingStatus::is_live));
        let is_urgent = table.holders(ip).any(|(_, holder)| holder.is_live() && holder.has_priority());
        let has_room = self.verifications.has_room(is_urgent);
        if contested && !has_room {
            dismiss(key, table);
            return Err(Ignored::InventoryFull);
        }
        if !contested {
            table.update(key, |entry| entry.revive(now));
            if before.is_some() || former.is_empty() || !has_room {
                self.announce_arrival(key, before, table, now);
                return Ok(());
            }
        }
        self.verify(Question { key, contested, step: Step::First, former, is_urgent, began: now.mono }, table);
        Ok(())
    }

    /// Checks for conflicts at a binding's address and at its MAC's other addresses, after the binding has come or
    /// gone.
    pub(super) fn review_binding(&mut self, (ip, mac): Key, table: &mut Table, now: Now) {
        self.review(ip, table, now);
        self.review_addresses_of(mac, table, now);
    }

    pub(super) fn review(&mut self, ip: Ipv4Addr, table: &mut Table, now: Now) {
        if let Some(change) = self.conflicts.review(ip, table, now) {
            self.events.push(change);
        }
    }

    /// Reviews a MAC's shared addresses. A change at one of them can show whether the holders of another are one
    /// machine.
    fn review_addresses_of(&mut self, mac: Mac, table: &mut Table, now: Now) {
        let is_shared = |&ip: &Ipv4Addr| table.live_holders(ip).nth(1).is_some();
        for ip in table.addresses(mac).take(PROXY_ADDRESSES).filter(is_shared).collect::<Vec<_>>() {
            self.review(ip, table, now);
        }
    }

    /// Reviews every address that is shared or in conflict.
    pub(super) fn review_all(&mut self, table: &mut Table, now: Now) {
        self.conflicts.retain_watched(table.policy());
        let shared = table.iter().map(|((ip, _), _)| ip).filter(|&ip| table.sharing(ip).is_some());
        for ip in shared.chain(self.conflicts.addresses()).collect::<BTreeSet<_>>() {
            self.review(ip, table, now);
        }
    }

    /// Makes the table's own bindings match the addresses that the policy gives this host. These may be virtual
    /// addresses, which move between this host and other machines.
    pub(super) fn follow_own_addresses(&mut self, table: &mut Table, now: Now) {
        let own: Vec<Key> = table.policy().own_bindings().collect();
        self.released.retain(|_, release| now.mono < release.at + TAKEOVER_WINDOW);
        let outdated = table.iter().filter(|&(key, entry)| entry.is_own() != own.contains(&key));
        for key in outdated.map(|(key, _)| key).collect::<Vec<_>>() {
            table.remove(key);
            if !own.iter().any(|&(ip, _)| ip == key.0) {
                self.release(key, table, now);
            }
        }
        for key @ (ip, _) in own {
            if table.get(key).is_none() {
                table.insert(key, BindingEntry::own(now));
            }
            let is_judged = self.conflicts.contains(ip)
                || self.conflicts.is_suspected(ip)
                || table.get(key).is_some_and(BindingEntry::is_verifying);
            if !is_judged && table.live_holders(ip).nth(1).is_some() {
                self.verify(Question::contest(key, Step::First, true, now.mono), table);
            }
        }
    }

    fn release(&mut self, (ip, from): Key, table: &Table, now: Now) {
        match table.live_holders(ip).next() {
            Some(_) if self.conflicts.contains(ip) => {}
            Some(successor) => self.events.push(event(Change::MacChanged { from }, (ip, successor), now)),
            None => {
                self.released.insert(ip, Release { mac: from, at: now.mono });
            }
        }
    }

    fn verify(&mut self, question: Question, table: &mut Table) {
        table.update(question.key, |entry| entry.set_verifying(true));
        let may_probe = table.policy().may_probe(question.key.0);
        self.verifications.start(question, may_probe);
    }

    fn conclude(&mut self, question: &Question, table: &mut Table, now: Now) {
        let Question { key: key @ (ip, mac), contested, step, ref former, is_urgent, began } = *question;
        let Some(entry) = table.get(key) else { return };
        let was_asked = contested && table.policy().may_probe(ip) && !entry.is_own();
        if was_asked
            && step == Step::First
            && let Some(silent) = may_be_bonded(key, began + HANDOVER, table)
        {
            let direct = Question::contest(key, Step::Direct(silent), is_urgent, began);
            // The MAC's former addresses have already been probed, in the first step.
            self.retire_former(mac, former, began, table, now);
            self.verify(direct, table);
            return;
        }
        if was_asked && !was_heard_after(key, began + HANDOVER, table) {
            dismiss(key, table);
            self.hand_back(key, began + HANDOVER, table, now);
            return;
        }
        table.update(key, |entry| entry.set_verifying(false));
        self.retire_former(mac, former, began, table, now);
        if contested {
            self.decide_contest(question, table, now);
        } else {
            self.announce_arrival(key, None, table, now);
        }
    }

    /// Makes the MAC Offline at each `former` address that it has not answered for since `began`.
    fn retire_former(&mut self, mac: Mac, former: &[Ipv4Addr], began: Instant, table: &mut Table, now: Now) {
        for &former in former {
            if !was_heard_after((former, mac), began, table) {
                table.update((former, mac), |entry| entry.retire(State::Offline, now));
                self.review(former, table, now);
            }
        }
    }

    /// Reports that a newcomer has given the address back, if it answered at first and then fell silent while the
    /// earlier holder kept answering.
    fn hand_back(&mut self, key @ (ip, from): Key, settled: Instant, table: &mut Table, now: Now) {
        let holder = table.live_holders(ip).find(|&holder| was_heard_after((ip, holder), settled, table));
        if let Some(holder) = holder.filter(|_| table.get(key).is_some_and(BindingStatus::is_live)) {
            table.update(key, |entry| entry.retire(State::Offline, now));
            self.events.push(event(Change::MacChanged { from }, (ip, holder), now));
            self.review_binding(key, table, now);
        }
    }

    /// Settles a contest whose candidate has proved real. The candidate shares the address with any holder that has
    /// been heard since the handover time. If there is none, the candidate has taken the address over.
    fn decide_contest(&mut self, question: &Question, table: &mut Table, now: Now) {
        let key @ (ip, mac) = question.key;
        let settled = question.began + HANDOVER;
        let is_new = table.get(key).is_some_and(|entry| entry.state().is_none());
        let rivals: Vec<Mac> = table.live_holders(ip).filter(|&rival| rival != mac).collect();
        table.update(key, |entry| entry.revive(now));
        let Some(&from) = rivals.first() else {
            self.announce_arrival(key, None, table, now);
            return;
        };

        if rivals.iter().any(|&rival| was_heard_after((ip, rival), settled, table) || rival == table.policy().mac) {
            // This host can't be a second interface of the rival, so no sweep is needed to rule that out.
            if table.policy().is_own(ip) {
                self.conflicts.suspect(ip, now.mono);
            } else if question.step != Step::Second
                && table.policy().may_probe(ip)
                && table.sharing(ip) == Some(Flag::Conflict)
            {
                self.verify(Question::contest(key, Step::Second, question.is_urgent, now.mono), table);
            }
        } else {
            let state = if table.policy().may_probe(ip) { State::Offline } else { State::Unknown };
            for &rival in &rivals {
                table.update((ip, rival), |entry| entry.retire(state, now));
            }
            // If another MAC has taken the former address, that was a virtual address failing over, and this MAC did
            // not move.
            let left = left_addresses(key, table).find(|&left| is_new && table.live_holders(left).next().is_none());
            if let Some(left) = left {
                self.announce_move(key, left, table, now);
            }
            self.events.push(event(Change::MacChanged { from }, key, now));
        }
        self.review_binding(key, table, now);
    }

    fn announce_move(&mut self, key @ (_, mac): Key, from: Ipv4Addr, table: &mut Table, now: Now) {
        table.remove((from, mac));
        self.events.push(event(Change::AddressChanged { from }, key, now));
    }

    /// Emits the event for an uncontested binding's arrival, once its MAC's other addresses have been checked.
    fn announce_arrival(&mut self, key @ (ip, mac): Key, before: Option<State>, table: &mut Table, now: Now) {
        let released = self.released.remove(&ip).filter(|release| now.mono < release.at + TAKEOVER_WINDOW);
        let left = left_addresses(key, table).next();
        if let Some(Release { mac: from, .. }) = released {
            self.events.push(event(Change::MacChanged { from }, key, now));
        } else if let Some(state) = before {
            // A binding that was Unknown was never reported as offline, so its return needs no event.
            if state == State::Offline {
                self.events.push(event(Change::DeviceOnline, key, now));
            }
        } else if let Some(from) = left {
            self.announce_move(key, from, table, now);
        } else {
            let kind = predecessor(key, table).map_or(Change::DeviceDiscovered, |from| Change::MacChanged { from });
            self.events.push(event(kind, key, now));
        }
        self.review_addresses_of(mac, table, now);
    }
}

/// In a contest where one MAC has answered, returns the other MAC if it may belong to the same machine, as on a bond.
fn may_be_bonded((ip, mac): Key, settled: Instant, table: &Table) -> Option<Mac> {
    let has_answered = |entry: &BindingEntry| entry.heard() > settled && !entry.may_be_answered_for();
    let candidate = table.get((ip, mac))?;
    let holder = table.live_holders(ip).find(|&holder| holder != mac)?;
    let held = table.get((ip, holder))?;
    if has_answered(candidate) {
        held.may_be_answered_for().then_some(holder)
    } else {
        has_answered(held).then_some(mac)
    }
}

/// The MAC that last held the address before this one, if it has gone.
fn predecessor((ip, mac): Key, table: &Table) -> Option<Mac> {
    let earlier = table.holders(ip).filter(|&(other, holder)| other != mac && holder.state().is_some());
    earlier.max_by_key(|(_, holder)| holder.heard()).filter(|(_, holder)| !holder.is_live()).map(|(other, _)| other)
}

/// The MAC's other addresses. Empty if it holds so many that it is a server or a proxy, which doesn't move.
fn other_addresses((ip, mac): Key, table: &Table) -> Vec<Ipv4Addr> {
    let others: Vec<_> = table.addresses(mac).filter(|&other| other != ip).take(MAX_FORMER_ADDRESSES + 1).collect();
    if others.len() > MAX_FORMER_ADDRESSES { Vec::new() } else { others }
}

/// The addresses that the MAC has stopped answering for, and is not about to take up again. There are none while it
/// still answers for another, as a host does when one of its containers stops and another starts.
fn left_addresses(key @ (_, mac): Key, table: &Table) -> impl Iterator<Item = Ipv4Addr> {
    let others = other_addresses(key, table);
    let has_stayed = others.iter().any(|&other| table.get((other, mac)).is_some_and(BindingStatus::is_live));
    others.into_iter().filter(move |_| !has_stayed).filter(move |&other| {
        table.get((other, mac)).is_some_and(|entry| entry.state() == Some(State::Offline) && !entry.is_verifying())
    })
}

/// Ends a verification that confirmed nothing. An entry that was only a candidate is removed.
fn dismiss(key: Key, table: &mut Table) {
    table.update(key, |entry| entry.set_verifying(false));
    if table.get(key).is_some_and(|entry| entry.state().is_none()) {
        table.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        inventory::tests::{key, later, start, table_of},
        sim::{ip, mac},
    };

    #[test]
    fn a_rival_that_answers_while_the_holder_does_not_has_taken_over() {
        for (answers, expected) in [(true, vec![Change::MacChanged { from: mac(20) }]), (false, vec![])] {
            let mut ownership = Ownership::default();
            let now = start();
            let rival = (ip(20), mac(99));
            let mut table = table_of([20], now);
            table.insert(rival, BindingEntry::candidate(now));
            ownership.on_arrival(rival, &mut table, now).unwrap();
            while ownership.poll_probe(now.mono).is_some() {}
            if answers {
                table.update(rival, |entry| entry.on_frame(Some(Duration::ZERO), true, later(now, 1)));
            }
            ownership.on_timer(&mut table, later(now, 2));

            assert_eq!(ownership.poll_events().map(|event| event.change).collect::<Vec<_>>(), expected);
            assert_eq!(table.live_holders(ip(20)).collect::<Vec<_>>(), [if answers { rival.1 } else { key(20).1 }]);
        }
    }
}

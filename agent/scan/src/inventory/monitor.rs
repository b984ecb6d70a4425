//! The monitor, which passes each event to the parts that it concerns.

use std::{
    cmp::Reverse,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::{Binding, Change, Event, Flag, LinkState, State};
use arpscope_notation::{AddressSet, Mac};

use super::{
    Now, Policy, Remembered, Swept,
    entry::{BindingEntry, Queue},
    event,
    expiry::Expiry,
    phase::Trigger,
    reachability,
    reachability::{LinkVerdict, ReplyEffect},
    scheduler::{Parts, Scheduler},
    stand_ins,
};
use crate::{
    Ignored, Observation, Probe, SavedSweep,
    bindings::{BindingStatus, Key},
};

/// A probe that was sent up to this long before the loss of carrier was noticed may not have left the host.
const CARRIER_LAG: Duration = Duration::from_secs(2);
/// A priority MAC gets priority on at most this many addresses, since anyone can forge that MAC on more.
const MAX_PRIORITY_ADDRESSES: usize = 4;

/// The inventory of one segment. A new monitor has its link down until [`Self::watch`] is called.
#[derive(Debug)]
pub struct Monitor {
    /// The table, and the parts that act on it.
    parts: Parts,
    /// Chooses among the parts' probes.
    scheduler: Scheduler,
    /// Limits how long a device stays Online after it was last heard.
    expiry: Expiry,
    /// The events since the last [`Self::take_events`].
    events: Vec<Event>,
    /// The LAN has a loop, so nothing is sent, and nothing that is heard is believed.
    is_paused: bool,
}

impl Monitor {
    /// An empty inventory. `seed` decides the order of its sweeps.
    pub fn new(now: Now, seed: u64) -> Self {
        Self {
            parts: Parts::new(now.mono, seed),
            scheduler: Scheduler::default(),
            expiry: Expiry::default(),
            events: Vec::new(),
            is_paused: false,
        }
    }

    /// Tells the monitor that the link is up, and sets the policy. A repeated call with the same policy does nothing.
    pub fn watch(&mut self, policy: Policy, now: Now) {
        let was_down = self.link_state() == LinkState::Down;
        if !was_down && policy == *self.policy() {
            return;
        }
        let old = self.parts.table.replace_policy(policy);
        self.parts.sweeps.on_policy(&old, self.parts.table.policy(), now.mono);
        // With no probes, nothing could show that a silent link works again.
        if was_down || (self.link_state() == LinkState::Silent && self.policy().probe.is_empty()) {
            self.set_link_state(if self.is_paused { LinkState::Silent } else { LinkState::Up }, now);
        }
        self.apply_policy(now);
    }

    /// Tells the monitor that the link is down or gone. Devices are Unknown until the next [`Self::watch`].
    pub fn lose_link(&mut self, now: Now) {
        self.set_link_state(LinkState::Down, now);
    }

    /// Tells the monitor that no probe can leave the host. Devices are Unknown until [`Self::on_send_resumed`], or a
    /// reply.
    pub fn on_send_stalled(&mut self, now: Now) {
        if self.link_state() == LinkState::Up {
            self.set_link_state(LinkState::Silent, now);
        }
    }

    /// Tells the monitor that probes leave the host again.
    pub fn on_send_resumed(&mut self, now: Now) {
        if self.link_state() == LinkState::Silent && !self.is_paused {
            self.set_link_state(LinkState::Up, now);
        }
    }

    /// Stops all probes and verdicts while the LAN has a loop, or starts them again. Devices are Unknown meanwhile.
    pub fn set_paused(&mut self, is_paused: bool, now: Now) {
        match (std::mem::replace(&mut self.is_paused, is_paused), is_paused) {
            (false, true) => self.on_send_stalled(now),
            (true, false) => self.on_send_resumed(now),
            (false, false) | (true, true) => {}
        }
    }

    fn is_at_work(&self) -> bool {
        self.link_state() != LinkState::Down && !self.is_paused
    }

    /// Loads an earlier inventory, with no events. Its live bindings are probed first.
    ///
    /// Set the policy before calling this. Otherwise the previous policy drops the bindings that it doesn't cover.
    pub fn resume(&mut self, remembered: Remembered, now: Now) {
        let Parts { table, ownership, sweeps, .. } = &mut self.parts;
        sweeps.restore(&remembered.asked, &remembered.places, table.policy(), now.mono);
        for binding in remembered.bindings {
            let key = (binding.ip, binding.mac);
            let restored = BindingEntry::restored(&binding, remembered.unconfirmed, now);
            if binding.state == State::Conflict {
                ownership.restore_conflict(binding.ip);
            }
            match table.get(key).map(BindingEntry::state) {
                None => table.insert(key, restored),
                Some(state) if state == restored.state() => table.update(key, |entry| entry.set_since(binding.since)),
                Some(_) => {}
            }
        }
        if self.link_state() == LinkState::Down {
            self.lose_link(now);
        } else {
            self.apply_policy(now);
        }
    }

    /// Names bindings that are likely to be there, such as the kernel's neighbours.
    pub fn hint(&mut self, likely: impl IntoIterator<Item = (Ipv4Addr, Mac)>) {
        self.parts.sweeps.set_hints(likely.into_iter().take(self.policy().capacity).collect());
    }

    /// Starts a sweep now, in place of any that is under way.
    pub fn start_sweep(&mut self, now: Now) {
        self.parts.sweeps.start_over(now.mono);
    }

    /// Requests a new sweep as soon as the one under way has finished.
    pub fn request_sweep(&mut self, now: Now) {
        self.parts.sweeps.request_sweep_since(now.mono);
    }

    /// Probes a few devices now, so that [`Self::last_answer`] soon shows whether probes get through.
    pub fn check_link(&mut self, now: Now) {
        self.parts.link.start_check(&self.parts.table, now.mono);
    }

    /// Queues a probe for a binding that another protocol suggests. Returns false, and queues nothing, if the binding
    /// is already live or may not be probed.
    pub fn suggest(&mut self, ip: Ipv4Addr, mac: Mac) -> bool {
        let is_known = self.parts.table.get((ip, mac)).is_some_and(BindingEntry::is_live);
        let is_wanted = self.link_state() == LinkState::Up && self.policy().may_probe(ip) && !is_known;
        if is_wanted {
            self.parts.sweeps.add_hint((ip, mac));
        }
        is_wanted
    }

    /// Notes that the kernel dropped frames, which may have been replies.
    pub fn note_dropped(&mut self) {
        self.parts.sweeps.on_dropped_frames();
    }

    /// Learns from one ARP frame.
    pub fn hear(&mut self, observation: &Observation, now: Now) -> Result<(), Ignored> {
        let key @ (ip, mac) = (observation.ip, observation.mac);
        if mac == self.policy().mac {
            return Err(Ignored::OwnFrame);
        }
        if self.is_paused {
            return Err(Ignored::Loop);
        }
        if let Some(sought) = observation.sought {
            self.parts.sweeps.on_request(mac, sought);
        }
        let replies_to_us = observation.reply_to == Some(self.policy().mac);
        if replies_to_us {
            self.on_answer(ip, now);
        }
        if self.link_state() == LinkState::Down || !self.policy().listen.contains(ip) {
            return Err(Ignored::OutsideTargets);
        }
        self.parts.sweeps.on_observation(observation, replies_to_us);

        let rtt = if replies_to_us { self.scheduler.round_trip(key, &self.parts.table, now.mono) } else { None };
        let is_refreshed = self.policy().refreshes(ip);
        let addressee = if replies_to_us { self.scheduler.addressee(key, &self.parts.table, now.mono) } else { None };
        stand_ins::on_frame(key, addressee, &mut self.parts.table, now);
        let mut result = Ok(());
        if let Some(before) = self.parts.table.get(key).filter(|entry| entry.is_live()).map(BindingEntry::state) {
            self.parts.table.update(key, |entry| {
                entry.on_frame(rtt, is_refreshed, now);
                entry.revive(now);
            });
            if before == Some(State::Unknown) {
                self.parts.ownership.review(ip, &mut self.parts.table, now);
            }
        } else {
            stand_ins::apply_router_group_rule(observation, &mut self.parts.table)?;
            let Parts { table, ownership, sweeps, crowd, .. } = &mut self.parts;
            if table.get(key).is_some_and(|entry| entry.is_in_crowd() && entry.is_gone()) {
                crowd.on_return(table, now.mono);
            }
            if table.get(key).is_none() {
                table.make_room_for(ip, rtt.is_some(), |ip| ownership.conflicts().contains(ip), now.mono)?;
                table.insert(key, BindingEntry::candidate(now));
                // A device that the first sweep finds was there before the agent, so it gets priority. A guest
                // announces itself instead.
                let is_declared = table.policy().priority_macs.contains(&mac)
                    && table.addresses(mac).nth(MAX_PRIORITY_ADDRESSES).is_none();
                if is_declared {
                    table.update(key, BindingEntry::declare);
                } else if rtt.is_some() && sweeps.is_in_first_sweep(ip) {
                    table.update(key, BindingEntry::give_priority);
                }
            }
            table.update(key, |entry| entry.on_frame(rtt, is_refreshed, now));
            if table.live_holders(ip).next().is_some() {
                sweeps.on_second_holder(ip, now.mono);
            }
            result = ownership.on_arrival(key, table, now);
        }
        self.collect_events(now);
        result
    }

    /// Does whatever is due and needs no probe.
    pub fn advance(&mut self, now: Now) {
        if !self.is_at_work() {
            return;
        }
        while let Some(key) = self.parts.table.due(Queue::Verdict, now.mono) {
            self.judge_silence(key, now);
            self.collect_events(now);
        }
        let Parts { table, ownership, .. } = &mut self.parts;
        while let Some(key) = table.due(Queue::Forget, now.mono).or(table.due(Queue::Discard, now.mono)) {
            table.remove(key);
        }
        ownership.on_timer(table, now);
        if self.expiry.timer_at(table).is_some_and(|at| at <= now.mono) {
            self.expiry.review(table, now);
        }
        self.collect_events(now);
    }

    /// Moves the times from `from` on by some seconds, once the wall clock is found to have been wrong.
    pub fn shift_times(&mut self, from: i64, by: i64) {
        self.parts.table.update_all(|entry| entry.shift_times(from, by));
    }

    /// The changes since the last call, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.parts.table.policy()
    }

    /// Whether the segment can be watched.
    pub fn link_state(&self) -> LinkState {
        self.parts.link.state()
    }

    /// A counter that changes whenever an address, a state or a `since` does.
    pub fn revision(&self) -> u64 {
        self.parts.table.revision()
    }

    /// The latest sweep that finished.
    pub fn last_sweep(&self) -> Option<Swept> {
        self.parts.sweeps.last()
    }

    /// Whether every target has been asked for, by this process or the one that it resumed from.
    pub fn first_sweep_done(&self) -> bool {
        self.parts.sweeps.is_first_done()
    }

    /// The targets that no finished sweep has probed. Silence at these addresses proves nothing.
    pub fn pending(&self) -> &AddressSet {
        self.parts.sweeps.pending()
    }

    /// The targets that a finished sweep has asked for, for [`Remembered::having_asked`].
    pub fn asked(&self) -> &AddressSet {
        self.parts.sweeps.asked()
    }

    /// The places of the sweeps under way, for [`Remembered::with_places`].
    pub fn places(&self) -> Vec<SavedSweep> {
        self.parts.sweeps.places()
    }

    /// The longest that a device is Online after it was last heard.
    pub fn offline_within(&self) -> Duration {
        self.expiry.bound()
    }

    /// Whether some devices are Unknown because the rate has left no time to ask for them.
    pub fn is_behind(&self) -> bool {
        self.expiry.is_behind()
    }

    /// Whether any device is known that should answer a probe.
    pub fn expects_answers(&self) -> bool {
        reachability::expects_answers(&self.parts.table)
    }

    /// When a probe was last answered.
    pub fn last_answer(&self) -> Option<Instant> {
        self.parts.link.last_answer()
    }

    /// How many bindings the monitor holds, including those that are still being verified.
    pub fn binding_count(&self) -> usize {
        self.parts.table.len()
    }

    /// An address's holders, the current one first. The order is the same after a restart.
    pub fn bindings_at(&self, ip: Ipv4Addr) -> Vec<Binding> {
        let table = &self.parts.table;
        let in_conflict = self.parts.ownership.conflicts().contains(ip);
        let sharing =
            if in_conflict { Some(Flag::Conflict) } else { table.sharing(ip).filter(|&flag| flag != Flag::Conflict) };
        let mut holders: Vec<(Mac, &BindingEntry)> = table.holders(ip).collect();
        holders.sort_by_key(|&(mac, entry)| {
            let gone_since = (!entry.is_live()).then_some(Reverse(entry.since()));
            (entry.state().map(State::by_presence), !entry.is_own(), gone_since, mac)
        });
        let bindings = holders.into_iter().filter_map(|(mac, entry)| {
            let mut binding = entry.binding((ip, mac))?;
            binding.flags = table.flags(mac, entry, sharing);
            if in_conflict && binding.state == State::Online {
                binding.state = State::Conflict;
            }
            Some(binding)
        });
        bindings.collect()
    }

    /// Drops the bindings that a machine had by a time, with no event. One that is in a conflict is being heard, and stays.
    /// Returns whether there were any.
    pub fn erase(&mut self, mac: Mac, until: i64) -> bool {
        let is_contested = |ip| self.bindings_at(ip).iter().any(|binding| binding.state == State::Conflict);
        let old = self.bindings_of(mac).filter(|binding| binding.since.min(binding.last_seen) <= until);
        let addresses: Vec<Ipv4Addr> = old.map(|binding| binding.ip).filter(|&ip| !is_contested(ip)).collect();
        for &ip in &addresses {
            if self.parts.table.get((ip, mac)).is_some_and(|entry| !entry.is_own()) {
                self.parts.table.remove((ip, mac));
            }
        }
        !addresses.is_empty()
    }

    /// A MAC's bindings in address order. Other holders are ignored, so no binding has flags or the state Conflict.
    pub fn bindings_of(&self, mac: Mac) -> impl Iterator<Item = Binding> {
        let table = &self.parts.table;
        table.addresses(mac).filter_map(move |ip| table.get((ip, mac))?.binding((ip, mac)))
    }

    /// [`Self::bindings_at`] for each address that has any, in order, from `first` on.
    pub fn bindings_from(&self, first: Ipv4Addr) -> impl Iterator<Item = Vec<Binding>> {
        let mut previous = None;
        let addresses = self.parts.table.starting_at(first).map(|((ip, _), _)| ip);
        let distinct = addresses.filter(move |&ip| previous.replace(ip) != Some(ip));
        distinct.map(|ip| self.bindings_at(ip)).filter(|holders| !holders.is_empty())
    }

    /// When [`Self::advance`] has more to do.
    pub(super) fn timer_at(&self) -> Option<Instant> {
        let queues = [Queue::Verdict, Queue::Forget, Queue::Discard].map(|queue| self.parts.table.due_at(queue));
        let others = [self.parts.ownership.timer_at(), self.expiry.timer_at(&self.parts.table)];
        let earliest = queues.into_iter().chain(others).flatten().min();
        earliest.filter(|_| self.is_at_work())
    }

    /// When there is a probe to send.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        if self.can_probe() { self.parts.probe_at() } else { None }
    }

    /// The next probe that is due. The caller must be free to send it.
    pub(super) fn poll_probe(&mut self, now: Now) -> Option<Probe> {
        if !self.can_probe() {
            return None;
        }
        let pending = self.pending().len();
        let probe = self.scheduler.poll_probe(&mut self.parts, now.mono);
        if self.pending().len() != pending {
            self.parts.table.bump_revision();
        }
        if self.parts.sweeps.take_first_sweep_ended() {
            let addresses = self.bindings_from(Ipv4Addr::UNSPECIFIED);
            let online = addresses.filter(|holders| holders[0].state.is_present()).count();
            self.events.push(Event::new(now.unix, Change::FirstSweepDone { online }));
        }
        probe
    }

    fn can_probe(&self) -> bool {
        self.is_at_work() && !self.policy().probe.is_empty()
    }

    /// Collects the events from `ownership`. Devices that the first sweep discovers are left to its summary event, and
    /// conflicts that a peer has announced are left out.
    fn collect_events(&mut self, now: Now) {
        let Parts { ownership, sweeps, .. } = &mut self.parts;
        let is_news = |event: &Event| match (&event.change, event.binding()) {
            (Change::DeviceDiscovered, Some((ip, _))) => !sweeps.is_in_first_sweep(ip),
            (Change::AddressConflict { .. }, Some((ip, _))) => !sweeps.take_inherited_conflict(ip, now.mono),
            _ => true,
        };
        self.events.extend(ownership.poll_events().filter(is_news));
        if ownership.poll_sweep_request() && sweeps.pending().is_empty() {
            sweeps.request_sweep_since(now.mono);
        }
    }

    fn on_answer(&mut self, from: Ipv4Addr, now: Now) {
        match self.parts.link.on_answer(self.policy().may_probe(from), now.mono) {
            ReplyEffect::NothingNew => {}
            ReplyEffect::Recovered => self.on_send_resumed(now),
            ReplyEffect::CheckPassed { after_loss } => {
                self.parts.table.update_all(|entry| entry.apply(Trigger::LinkProven { after_loss }, now.mono));
            }
        }
    }

    /// Makes a silent binding Offline if it was probed over a working link, and otherwise Unknown.
    fn judge_silence(&mut self, key @ (ip, _): Key, now: Now) {
        let Parts { table, ownership, link, .. } = &mut self.parts;
        let was_asked = table.policy().refreshes(ip);
        match if was_asked { link.judge(table, now.mono) } else { LinkVerdict::Works } {
            LinkVerdict::Pending => table.update(key, |entry| entry.apply(Trigger::Deferred, now.mono)),
            LinkVerdict::Lost => {
                self.on_send_stalled(now);
                let ask_at = now.mono + self.policy().intervals.refresh;
                self.parts.table.update(key, |entry| {
                    entry.apply(Trigger::Invalidated { ask_at }, now.mono);
                    entry.set_state(State::Unknown, now);
                });
            }
            LinkVerdict::Works => {
                let rivals_remain = table.live_holders(ip).nth(1).is_some();
                table.update(key, |entry| entry.retire(if was_asked { State::Offline } else { State::Unknown }, now));
                if was_asked && !rivals_remain {
                    self.events.push(event(Change::DeviceOffline, key, now));
                }
                ownership.review_binding(key, table, now);
            }
        }
    }

    fn set_link_state(&mut self, state: LinkState, now: Now) {
        let Parts { table, ownership, link, sweeps, .. } = &mut self.parts;
        link.set_state(state);
        ownership.on_link_change(table);
        table.update_all(|entry| match state {
            _ if !entry.is_live() => {}
            LinkState::Up | LinkState::Silent if entry.is_own() => entry.set_state(State::Online, now),
            LinkState::Up => entry.apply(Trigger::Invalidated { ask_at: now.mono }, now.mono),
            LinkState::Silent | LinkState::Down => entry.set_state(State::Unknown, now),
        });
        let intervals = table.policy().intervals;
        let ago = |time: Duration| now.mono.checked_sub(time).unwrap_or(now.mono);
        let lost_at = match state {
            LinkState::Silent => link.last_answer().max(Some(ago(intervals.refresh + intervals.offline_after * 2))),
            LinkState::Up | LinkState::Down => None,
        };
        sweeps.on_link_state(state, lost_at.unwrap_or(ago(CARRIER_LAG)), table.policy(), now.mono);
    }

    /// Brings every binding in line with the policy.
    fn apply_policy(&mut self, now: Now) {
        let Parts { table, ownership, .. } = &mut self.parts;
        for key @ (ip, _) in table.keys() {
            let is_undecided = |entry: &BindingEntry| entry.state() == Some(State::Unknown) && !entry.is_live();
            if !table.policy().listen.contains(ip) {
                table.remove(key);
            } else if table.policy().refreshes(ip) && table.get(key).is_some_and(is_undecided) {
                table.update(key, |entry| entry.apply(Trigger::Invalidated { ask_at: now.mono }, now.mono));
            }
        }
        for &mac in table.policy().priority_macs.clone().iter() {
            for ip in table.addresses(mac).take(MAX_PRIORITY_ADDRESSES).collect::<Vec<_>>() {
                table.update((ip, mac), BindingEntry::declare);
            }
        }
        ownership.follow_own_addresses(table, now);
        table.shrink_to_capacity(|ip| ownership.conflicts().contains(ip));
        ownership.review_all(table, now);
        self.expiry.review(table, now);
        self.collect_events(now);
    }
}

//! One Site's history while a pass changes it.
//!
//! The same change can arrive many times: several nodes report it, a status shows it again, and a journal may be days
//! late. So each method here takes effect only if it alters the record and is no older than what it alters. Only then
//! is an event recorded.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    ops::Range,
};

use arpscope_model::{Attachment, Change, Event, Fact, Label, Move, NewValue};
use arpscope_notation::Mac;

use super::{
    Cursor, Record,
    record::{Conflict, Replaced, SiteRecord},
};

/// Seconds by which two nodes' times for one frame may differ.
const CLOCK_SLACK: i64 = 2;
/// A machine that takes its first address within this many seconds of being first heard is not discovered again.
const SETTLING_IN: i64 = 60;
/// How many addresses' conflicts are remembered, besides those that are open.
const MAX_CONFLICTS: usize = 512;

/// The rows that a pass adds to the tables. An interval's key ends with its start time. The value is its end time, or
/// None while it is open.
#[derive(Debug, Default)]
pub(crate) struct NewRows {
    pub(crate) events: Vec<Event>,
    pub(crate) outages: BTreeMap<(Mac, i64), Option<i64>>,
    pub(crate) gaps: BTreeMap<(Mac, i64), i64>,
    pub(crate) holdings: BTreeMap<(Mac, Ipv4Addr, i64), Option<i64>>,
    /// Which Device a MAC belonged to.
    pub(crate) links: BTreeMap<(Mac, String, i64), Option<i64>>,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) site: SiteRecord,
    /// The loaded records. These include every machine that is listed, was listed at the last pass, or is named by a
    /// journal entry.
    pub(crate) machines: BTreeMap<Mac, Record>,
    /// The cursors, by the name of the observer.
    pub(crate) cursors: BTreeMap<String, Cursor>,
    pub(crate) rows: NewRows,
}

impl Ledger {
    pub(super) fn machine(&mut self, mac: Mac) -> &mut Record {
        self.machines.entry(mac).or_default()
    }

    pub(super) fn holds(&self, mac: Mac, ip: Ipv4Addr) -> bool {
        self.machines.get(&mac).is_some_and(|record| record.held.contains_key(&ip))
    }

    fn add_event(&mut self, at: i64, change: Change, mac: Mac, ip: Option<IpAddr>) -> &mut Event {
        self.rows.events.push_mut(Event::of_machine(at, change, mac, ip))
    }

    /// Begins a machine's history, unless it has one. Returns whether the machine is new.
    pub(super) fn discover(&mut self, mac: Mac, ip: Option<IpAddr>, at: i64) -> bool {
        let is_new = self.machine(mac).first_seen.is_none();
        if is_new {
            self.machine(mac).first_seen = Some(at);
            self.add_event(at, Change::DeviceDiscovered, mac, ip);
        }
        is_new
    }

    /// Records that a MAC holds an address, and ends the machine's outage. Returns whether the record changed.
    fn hold(&mut self, mac: Mac, ip: Ipv4Addr, at: i64) -> bool {
        let record = self.machine(mac);
        if record.held.contains_key(&ip) || record.released.get(&ip).is_some_and(|&released| at < released) {
            return false;
        }
        record.released.remove(&ip);
        record.held.insert(ip, at);
        if let Some(since) = record.absent_since.take() {
            self.rows.outages.insert((mac, since), Some(at.max(since)));
        }
        self.rows.holdings.insert((mac, ip, at), None);
        self.discover(mac, Some(ip.into()), at);
        true
    }

    /// Records that a MAC held an address until `last_heard`. The loss was detected at `at`. Returns whether the record
    /// changed.
    pub(super) fn release(&mut self, mac: Mac, ip: Ipv4Addr, last_heard: i64, at: i64) -> bool {
        let record = self.machine(mac);
        let Some(&since) = record.held.get(&ip).filter(|&&since| since <= last_heard + CLOCK_SLACK) else {
            return false;
        };
        record.held.remove(&ip);
        record.remember_released(ip, at.max(since));
        self.rows.holdings.insert((mac, ip, since), Some(last_heard.max(since)));
        true
    }

    /// Like [`Self::release`], but also begins an outage if that was the machine's last address.
    fn lose(&mut self, mac: Mac, ip: Ipv4Addr, last_heard: i64, at: i64) -> bool {
        let since = self.machine(mac).held.get(&ip).map_or(last_heard, |&held| held.max(last_heard));
        let was_released = self.release(mac, ip, last_heard, at);
        if was_released && self.machine(mac).held.is_empty() {
            self.machine(mac).absent_since = Some(since);
            self.machine(mac).overruled.settle(&(since..at));
            self.rows.outages.insert((mac, since), None);
        }
        was_released
    }

    pub(super) fn arrive(&mut self, mac: Mac, ip: Ipv4Addr, at: i64) {
        let record = self.machine(mac);
        // A machine often announces itself a moment before it answers for its first address.
        let is_settling_in =
            record.last_change().is_none() && record.first_seen.is_some_and(|seen| at - seen <= SETTLING_IN);
        let was_seen = record.first_seen.is_some() && !is_settling_in;
        let absent_since = record.absent_since;
        let is_back = absent_since.is_some() || record.released.contains_key(&ip);
        // A machine that dropped out of sight got no offline event, so its return gets no online event.
        let was_lost_from_sight = record.is_out_of_sight() && is_back;
        if self.hold(mac, ip, at) && was_seen && !was_lost_from_sight {
            let change = if is_back { Change::DeviceOnline } else { Change::DeviceDiscovered };
            self.add_event(at, change, mac, Some(ip.into())).since = absent_since;
        }
    }

    /// Like [`Self::arrive`], for a node that watches only a share, and so can't see the machine's other addresses.
    pub(super) fn arrive_in_a_share(&mut self, mac: Mac, ip: Ipv4Addr, at: i64) {
        let record = self.machine(mac);
        match record.last_released().filter(|&from| from != ip && record.absent_since.is_some()) {
            Some(from) => self.change_address(mac, from, ip, at),
            None if record.held.is_empty() || record.undecided.is_some() => self.arrive(mac, ip, at),
            None => {
                if self.hold(mac, ip, at) {
                    self.machine(mac).undecided = Some((ip, at));
                }
            }
        }
    }

    /// Records that an undecided address was an additional one, and no move.
    pub(super) fn decide_additional(&mut self, mac: Mac) {
        if let Some((ip, at)) = self.machine(mac).undecided.take() {
            self.add_event(at, Change::DeviceDiscovered, mac, Some(ip.into()));
        }
    }

    pub(super) fn depart(&mut self, mac: Mac, ip: Ipv4Addr, last_heard: i64, at: i64) {
        if self.lose(mac, ip, last_heard, at) {
            self.add_event(at, Change::DeviceOffline, mac, Some(ip.into())).since = Some(last_heard);
        }
    }

    /// Records an outage that was over before it was believed.
    pub(super) fn add_past_outage(&mut self, mac: Mac, ip: Ipv4Addr, time: Range<i64>, missed_at: i64) {
        self.rows.outages.insert((mac, time.start), Some(time.end));
        for (at, change) in [(missed_at, Change::DeviceOffline), (time.end, Change::DeviceOnline)] {
            self.add_event(at, change, mac, Some(ip.into())).since = Some(time.start);
        }
    }

    /// Begins the outage of a machine that holds no address.
    pub(super) fn begin_outage_without_address(&mut self, mac: Mac, last_heard: i64, at: i64) {
        let record = self.machine(mac);
        if record.first_seen.is_some() && record.is_out_of_sight() {
            record.absent_since = Some(last_heard);
            let ip = record.profile.addresses.first().copied();
            self.rows.outages.insert((mac, last_heard), None);
            self.add_event(at, Change::DeviceOffline, mac, ip).since = Some(last_heard);
        }
    }

    /// Records that a machine was heard, though it answers for no watched address.
    pub(super) fn mark_heard(&mut self, mac: Mac, ip: Option<IpAddr>, at: i64) {
        self.discover(mac, ip, at);
        if let Some(since) = self.machine(mac).absent_since.take() {
            self.rows.outages.insert((mac, since), Some(at.max(since)));
            self.add_event(at, Change::DeviceOnline, mac, ip).since = Some(since);
        }
    }

    pub(super) fn change_address(&mut self, mac: Mac, from: Ipv4Addr, ip: Ipv4Addr, at: i64) {
        let has_arrived = self.hold(mac, ip, at);
        let has_left = self.holds(mac, ip) && self.release(mac, from, at, at);
        if has_arrived || has_left {
            self.machine(mac).undecided.take_if(|(undecided, _)| *undecided == ip);
            self.add_event(at, Change::AddressChanged { from }, mac, Some(ip.into()));
        }
    }

    /// Records that an address passed from the MAC `from` to `mac`. `last_heard` is when `from` was last heard, or None
    /// if some node still hears it.
    pub(super) fn change_mac(&mut self, ip: Ipv4Addr, from: Mac, mac: Mac, last_heard: Option<i64>, at: i64) {
        let has_left = last_heard.is_some_and(|last_heard| self.lose(from, ip, last_heard, at));
        if self.hold(mac, ip, at) || (has_left && self.machine(mac).took != Some((ip, from))) {
            self.machine(mac).took = Some((ip, from));
            self.add_event(at, Change::MacChanged { from }, mac, Some(ip.into()));
        }
    }

    pub(super) fn begin_conflict(&mut self, ip: Ipv4Addr, macs: [Mac; 2], at: i64) {
        let conflicts = &mut self.site.conflicts;
        if conflicts.get(&ip).is_some_and(|last| last.is_open || at <= last.at) {
            return;
        }
        let ended = || conflicts.iter().filter(|(_, conflict)| !conflict.is_open);
        if ended().count() >= MAX_CONFLICTS
            && let Some((&oldest, _)) = ended().min_by_key(|(_, conflict)| conflict.at)
        {
            conflicts.remove(&oldest);
        }
        conflicts.insert(ip, Conflict { is_open: true, at, macs });
        self.add_event(at, Change::AddressConflict { rival: macs[1] }, macs[0], Some(ip.into()));
    }

    pub(super) fn end_conflict(&mut self, ip: Ipv4Addr, winner: Option<Mac>, at: i64) {
        let Some(conflict) = self.site.conflicts.get_mut(&ip).filter(|last| last.is_open && last.at <= at) else {
            return;
        };
        let began = conflict.at;
        let mut macs = conflict.macs;
        conflict.is_open = false;
        conflict.at = at;
        if winner == Some(macs[1]) {
            macs.reverse();
        }
        self.add_event(at, Change::ConflictResolved { rival: Some(macs[1]) }, macs[0], Some(ip.into())).since =
            Some(began);
    }

    pub(super) fn set_stray(&mut self, mac: Mac, ip: Option<IpAddr>, is_stray: bool, at: i64) {
        let record = self.machine(mac);
        if record.stray.0 != is_stray && record.stray.1 <= at {
            record.stray = (is_stray, at);
            if is_stray {
                self.discover(mac, ip, at);
                self.add_event(at, Change::StrayDiscovered, mac, ip);
            }
        }
    }

    /// Records which address a machine uses as a stray, if any.
    pub(super) fn set_stray_address(&mut self, mac: Mac, ip: Option<Ipv4Addr>, at: i64) {
        let known = &mut self.machines.entry(mac).or_default().stray_address;
        if known.map(|(ip, _)| ip) == ip {
            return;
        }
        if let Some((former, since)) = std::mem::replace(known, ip.map(|ip| (ip, at))) {
            self.rows.holdings.insert((mac, former, since), Some(at.max(since)));
        }
        self.rows.holdings.extend(ip.map(|ip| ((mac, ip, at), None)));
    }

    /// Records a machine's name or firmware. The first value that a machine gives is stored without an event.
    pub(super) fn set_fact(&mut self, mac: Mac, fact: Fact, new: &Label, at: i64) {
        let record = self.machine(mac);
        let (change, last): (fn(NewValue) -> Change, _) = match fact {
            Fact::Name => (Change::NameChanged, &mut record.renamed),
            Fact::Firmware => (Change::FirmwareChanged, &mut record.updated),
            _ => return,
        };
        let value = &mut record.profile.facts[fact];
        if value.as_ref() == Some(new) || last.as_ref().is_some_and(|last| at < last.at) {
            return;
        }
        let Some(old) = value.replace(new.clone()) else { return };
        *last = Some(Replaced { old: old.clone(), at });
        if fact == Fact::Name {
            record.remember_name(&old);
        }
        let ip = record.profile.addresses.first().copied();
        self.add_event(at, change(NewValue { old: Some(old), new: new.clone() }), mac, ip);
    }

    /// Records a machine's switch port. The poller says whether the machine has moved there, or was only found there.
    pub(super) fn set_attachment(&mut self, mac: Mac, place: &Attachment, now: i64) {
        let record = self.machine(mac);
        let known = record.profile.attachment.replace(place.clone());
        let Some(known) = known.filter(|_| record.first_seen.is_some()) else { return };
        let ip = record.profile.addresses.first().copied();
        for Move { at, from, to } in place.moves().filter(|step| step.at > known.plugged.since) {
            let change = Change::PortChanged(NewValue { old: Some(from), new: to });
            self.add_event(at.as_second().min(now), change, mac, ip);
        }
    }

    /// Takes the host names out of the loaded records, and out of the changes that this pass has found.
    pub(super) fn erase_names(&mut self) {
        self.rows.events.retain(|event| !matches!(event.change, Change::NameChanged(_)));
        for record in self.machines.values_mut() {
            record.profile.facts.name = None;
            record.renamed = None;
            record.former_names.clear();
            for device in &mut record.devices {
                device.profile.facts.name = None;
            }
        }
    }

    /// Records which Device a MAC belongs to, if any.
    pub(super) fn link(&mut self, mac: Mac, device: Option<String>, at: i64) {
        let record = self.machines.entry(mac).or_default();
        if record.link.as_ref().map(|(device, _)| device) == device.as_ref() {
            return;
        }
        if let Some((former, since)) = record.link.take() {
            record.remember_name(former.split_once('/').map_or(former.as_str(), |(_, name)| name));
            // A MAC that was never heard was a typing mistake. Its link is left empty, and so counts for nothing.
            let until = if record.first_seen.is_some() { at } else { since };
            self.rows.links.insert((mac, former, since), Some(until));
        }
        if let Some(device) = device {
            record.link = Some((device.clone(), at));
            record.was_declared = true;
            self.rows.links.insert((mac, device, at), None);
        }
    }
}

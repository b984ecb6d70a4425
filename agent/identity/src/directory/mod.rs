//! The machines of one segment: what each has said, and which are strays. Times are seconds since 1970.

mod belief;
mod identity;
mod names;
mod presence;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use arpscope_model::{Label, Machine, timestamp};
use arpscope_notation::Mac;

use self::{
    identity::Identity,
    presence::{AddressEvidence, AddressStatus, Place, Presence},
};
use crate::{Announcement, Rules};

/// How many machines one call of [`Directory::review`] looks at.
const REVIEW_BATCH: usize = 512;
/// A machine that turns stray again within this many seconds is not announced again.
const REANNOUNCE_AFTER: i64 = 24 * 3600;

/// The segment's ARP inventory, as the directory needs to see it.
pub trait KnownBindings {
    /// Whether any of a MAC's bindings answers. None if the MAC has no binding.
    fn answers(&self, mac: Mac) -> Option<bool>;

    /// Whether a MAC has a binding that can't have been made by one forged frame.
    fn is_confirmed(&self, mac: Mac) -> bool;

    /// Whether a MAC has a binding that is silent, but has not been asked for.
    fn is_unverified(&self, _: Mac) -> bool {
        false
    }

    /// The MACs that answer for an address.
    fn holders(&self, ip: Ipv4Addr) -> Vec<Mac>;

    /// Whether an address is among the targets of any of the segment's watchers.
    fn is_inside(&self, ip: Ipv4Addr) -> bool;

    /// Whether an address is on one of the segment's own subnets.
    fn is_on_subnet(&self, _: Ipv4Addr) -> bool {
        false
    }

    /// Whether every target that will be swept has been swept.
    fn is_swept(&self) -> bool;

    /// Whether other watchers have part of the segment, so that a machine may have bindings that are not known here.
    fn is_shared(&self) -> bool {
        false
    }
}

fn place_of(ip: Ipv4Addr, inventory: &impl KnownBindings) -> Place {
    if inventory.is_inside(ip) {
        Place::Inside
    } else if inventory.is_on_subnet(ip) && !ip.is_link_local() {
        Place::Beside
    } else {
        Place::Outside
    }
}

/// A directory's size and its timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DirectoryLimits {
    capacity: usize,
    /// How long a machine with no binding stays unlisted. By then most real machines have a binding, and a forged one
    /// has been evicted.
    grace: i64,
    absent_after: i64,
    forget_after: i64,
}

impl DirectoryLimits {
    /// The limits for a segment with these settings. `capacity` is a number of machines.
    pub fn new(capacity: usize, offline_after: Duration, forget_after: Duration) -> Self {
        let [absent_after, forget_after] =
            [offline_after, forget_after].map(|time| time.as_secs().max(1).cast_signed());
        Self { capacity, grace: absent_after.min(10), absent_after, forget_after }
    }

    /// The limits for a single scan or a capture, in which no time passes.
    pub fn at_once(capacity: usize) -> Self {
        Self { capacity, grace: 0, absent_after: i64::MAX, forget_after: i64::MAX }
    }
}

#[derive(Debug)]
struct MachineEntry {
    identity: Identity,
    presence: Presence,
    /// When the machine was last announced as a stray.
    stray_announced_at: Option<i64>,
}

impl MachineEntry {
    fn is_listed(&self) -> bool {
        match self.presence.address_status {
            AddressStatus::New | AddressStatus::Beside => false,
            AddressStatus::Bound | AddressStatus::Unbound => !self.identity.is_empty(),
            AddressStatus::Stray => true,
        }
    }

    fn machine(&self, mac: Mac) -> Machine {
        let mut machine = self.identity.machine(mac);
        machine.addresses.splice(..0, self.presence.addresses());
        machine.stray = self.presence.address_status == AddressStatus::Stray;
        machine.last_seen = self.presence.is_absent.then(|| timestamp(self.presence.last_heard));
        machine
    }
}

/// Everything that is known of a segment's machines besides their bindings.
///
/// A newcomer waits in a queue that holds an eighth of the capacity. When later newcomers push it out of the queue, it
/// stays in the directory only if it has a confirmed binding, or if it has outlasted the grace period and half the
/// capacity is free. So a flood can't displace a real machine.
#[derive(Debug)]
pub struct Directory {
    limits: DirectoryLimits,
    entries: BTreeMap<Mac, MachineEntry>,
    newcomers: VecDeque<Mac>,
    /// Where the next review begins.
    cursor: Mac,
    new_strays: Vec<Mac>,
    revision: u64,
    /// The revision at which the machines' names were last compared.
    names_compared_at: u64,
}

impl Directory {
    /// An empty directory.
    pub fn new(limits: DirectoryLimits) -> Self {
        Self {
            limits,
            entries: BTreeMap::new(),
            newcomers: VecDeque::new(),
            cursor: Mac::ZERO,
            new_strays: Vec::new(),
            revision: 0,
            names_compared_at: 0,
        }
    }

    /// Changes the limits. A directory that is over its new capacity takes no more machines.
    pub fn set_limits(&mut self, limits: DirectoryLimits) {
        self.limits = limits;
    }

    /// Takes in a machine from an earlier report or checkpoint, without announcing it.
    pub fn resume(
        &mut self,
        mac: Mac,
        machine: &Machine,
        (rules, vendor): (&Rules, Option<&str>),
        inventory: &impl KnownBindings,
        now: i64,
    ) {
        let is_beside = |ip: &IpAddr| matches!(*ip, IpAddr::V4(ip) if place_of(ip, inventory) == Place::Beside);
        let is_wanted = (machine.stray || !machine.sources.is_empty()) && !machine.addresses.iter().any(is_beside);
        if is_wanted && self.entries.len() < self.limits.capacity {
            let identity = Identity::resumed(machine, rules, vendor, now);
            let presence = Presence::resumed(machine, inventory.answers(mac).is_some(), &self.limits, now);
            self.entries
                .insert(mac, MachineEntry { identity, presence, stray_announced_at: machine.stray.then_some(now) });
            self.revision += 1;
        }
    }

    /// Learns from an announcement, and says whether it was believed.
    pub fn hear(&mut self, announcement: &Announcement, inventory: &impl KnownBindings, now: i64) -> bool {
        let mac = self.subject(announcement, inventory);
        let answers = inventory.answers(mac) == Some(true);
        // A link-local source address is never routed, so it needs no check.
        if let Some(sender) = announcement.sender.filter(|sender| !sender.is_link_local()) {
            let holders = inventory.holders(sender);
            if !holders.contains(&mac) && (answers || !holders.is_empty()) {
                return false;
            }
        }
        let grace = self.limits.grace;
        self.update(mac, inventory, now, |MachineEntry { identity, presence, .. }| {
            let mut has_changed = identity.hear(mac, announcement, &|ip| inventory.holders(ip).contains(&mac), now);
            for (ip, evidence) in
                [(announcement.sender, AddressEvidence::Sender), (announcement.claimed, AddressEvidence::Claimed)]
            {
                if let Some(ip) = ip.filter(|_| !answers) {
                    has_changed |= presence.on_address(ip, evidence, place_of(ip, inventory), now);
                }
            }
            if let Some(lease) = announcement.lease {
                presence.on_lease(lease, grace, now);
            }
            has_changed
        });
        true
    }

    /// Learns from an ARP frame that the inventory has seen, whether or not its sender is among the targets.
    pub fn hear_arp(&mut self, ip: Ipv4Addr, mac: Mac, inventory: &impl KnownBindings, now: i64) {
        let place = place_of(ip, inventory);
        let address_status = self.entries.get(&mac).map(|entry| entry.presence.address_status);
        let is_news = match address_status {
            None | Some(AddressStatus::Bound) => {
                place != Place::Inside && inventory.answers(mac) != Some(true) && !mac.is_multicast()
            }
            Some(_) => true,
        };
        if is_news {
            self.update(mac, inventory, now, |entry| entry.presence.on_address(ip, AddressEvidence::Arp, place, now));
        }
    }

    /// The machine that an announcement is about. LLDP and CDP come from the MAC of one port, so they are credited to
    /// the same machine's MAC in the ARP inventory, or else to its chassis.
    fn subject(&mut self, announcement: &Announcement, inventory: &impl KnownBindings) -> Mac {
        let port = announcement.mac;
        let Some(link) = &announcement.link else { return port };
        let chassis = link.chassis.filter(|&chassis| !chassis.is_multicast() && chassis != Mac::ZERO);
        let managed = link.management_address.into_iter().flat_map(|ip| inventory.holders(ip));
        let mut aliases = [port].into_iter().chain(chassis).chain(managed.filter(|mac| mac.0[..3] == port.0[..3]));
        let machine = aliases.find(|&mac| inventory.answers(mac).is_some()).or(chassis).unwrap_or(port);
        // Until ARP showed the machine, its announcements were filed under one of its other MACs.
        let is_first = self.entries.get(&machine).is_none_or(|entry| !entry.identity.has_heard(announcement.source));
        for other in [port].into_iter().chain(chassis.filter(|_| is_first)) {
            if other != machine && inventory.answers(other).is_none() {
                self.revision += u64::from(self.entries.remove(&other).is_some_and(|entry| entry.is_listed()));
            }
        }
        machine
    }

    /// Notes a frame from a machine. `learn` updates the entry, and returns whether it has changed anything.
    fn update(
        &mut self,
        mac: Mac,
        inventory: &impl KnownBindings,
        now: i64,
        learn: impl FnOnce(&mut MachineEntry) -> bool,
    ) {
        if !self.entries.contains_key(&mac) {
            self.make_room(inventory);
            self.newcomers.push_back(mac);
        }
        let new =
            || MachineEntry { identity: Identity::default(), presence: Presence::new(now), stray_announced_at: None };
        let entry = self.entries.entry(mac).or_insert_with(new);
        let was_absent = entry.presence.is_absent;
        entry.presence.on_frame(now);
        if (learn(entry) || was_absent) && entry.is_listed() {
            self.revision += 1;
        }
        self.review_one(mac, inventory, now);
    }

    fn make_room(&mut self, inventory: &impl KnownBindings) {
        let capacity = self.limits.capacity;
        let queue = self.limits.capacity.div_ceil(8);
        while self.newcomers.len() >= queue
            && let Some(mac) = self.newcomers.pop_front()
        {
            let Some(entry) = self.entries.get(&mac) else { continue };
            let status = entry.presence.address_status;
            let has_lasted = matches!(status, AddressStatus::Unbound | AddressStatus::Stray)
                || (status == AddressStatus::Beside && !entry.identity.is_empty());
            let room = if inventory.is_confirmed(mac) {
                capacity
            } else if has_lasted {
                capacity / 2
            } else {
                0
            };
            if self.entries.len() >= room {
                self.revision += u64::from(entry.is_listed());
                self.entries.remove(&mac);
            }
        }
    }

    /// Updates the next few machines for the passing of time and for changes in the inventory. Call this every second
    /// or so.
    pub fn review(&mut self, inventory: &impl KnownBindings, now: i64) {
        let mut macs: Vec<Mac> =
            self.entries.range(self.cursor..).map(|(&mac, _)| mac).take(REVIEW_BATCH + 1).collect();
        let next = if macs.len() > REVIEW_BATCH { macs.pop() } else { None };
        self.cursor = next.unwrap_or(Mac::ZERO);
        for mac in macs {
            self.review_one(mac, inventory, now);
        }
        if next.is_none() {
            self.compare_names();
        }
    }

    /// Finds the names that several machines give, which then count for less. [`Self::review`] does this too.
    pub fn compare_names(&mut self) {
        if self.names_compared_at == self.revision {
            return;
        }
        let mut given = HashSet::new();
        let listed = self.entries.values().filter(|entry| entry.is_listed());
        let names = listed.flat_map(|entry| entry.identity.names.distinct());
        let shared: HashSet<Label> = names.filter(|&name| !given.insert(name)).cloned().collect();
        for entry in self.entries.values_mut() {
            self.revision += u64::from(entry.identity.names.mark_shared(&shared) && entry.is_listed());
        }
        self.names_compared_at = self.revision;
    }

    /// Moves the times from `from` on by some seconds, once the clock is found to have been wrong.
    pub fn shift_times(&mut self, from: i64, by: i64) {
        for MachineEntry { presence, .. } in self.entries.values_mut() {
            for time in [&mut presence.first_heard, &mut presence.last_heard] {
                *time += if *time >= from { by } else { 0 };
            }
        }
        self.revision += 1;
    }

    fn review_one(&mut self, mac: Mac, inventory: &impl KnownBindings, now: i64) {
        let Some(MachineEntry { identity, presence, stray_announced_at }) = self.entries.get_mut(&mac) else { return };
        let old_status = presence.address_status;
        let was_absent = presence.is_absent;
        let answers = inventory.answers(mac);
        if answers != Some(true) {
            presence.review(mac, inventory, &self.limits, now);
        } else if presence.on_bound(|ip| inventory.holders(ip).contains(&mac), now) {
            identity.forget_routable();
        }
        if presence.address_status == AddressStatus::Stray
            && old_status != AddressStatus::Stray
            && stray_announced_at.is_none_or(|at| now - at > REANNOUNCE_AFTER)
        {
            *stray_announced_at = Some(now);
            self.new_strays.push(mac);
        }
        let is_forgotten = answers.is_none() && now - presence.last_heard > self.limits.forget_after;
        let is_unlisted = |status: AddressStatus| matches!(status, AddressStatus::New | AddressStatus::Beside);
        let has_changed = presence.address_status != old_status || presence.is_absent != was_absent || is_forgotten;
        if has_changed && !(is_unlisted(old_status) && presence.address_status == AddressStatus::Beside) {
            self.revision += 1;
        }
        if is_forgotten {
            self.entries.remove(&mac);
        }
    }

    /// Every machine that the directory holds, listed or not.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.entries.keys().copied()
    }

    /// Forgets all that a machine has said.
    pub fn erase(&mut self, mac: Mac) {
        self.revision += u64::from(self.entries.remove(&mac).is_some());
    }

    /// The machines that have become strays since the last call.
    pub fn take_new_strays(&mut self) -> Vec<Mac> {
        std::mem::take(&mut self.new_strays)
    }

    /// A counter that changes whenever the result of [`Self::machines`] may have changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// How many machines the directory holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the directory holds no machine, so that there is nothing to review.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// One machine, without what its bindings say.
    pub fn machine(&self, mac: Mac) -> Option<Machine> {
        self.entries.get(&mac).map(|entry| entry.machine(mac))
    }

    /// The machines that are worth listing, from this MAC on, without what their bindings say. Every machine comes with
    /// the time at which it was first heard.
    pub fn machines(&self, from: Mac) -> impl Iterator<Item = (Mac, Machine, i64)> {
        let listed = self.entries.range(from..).filter(|(_, entry)| entry.is_listed());
        listed.map(|(&mac, entry)| (mac, entry.machine(mac), entry.presence.first_heard))
    }
}

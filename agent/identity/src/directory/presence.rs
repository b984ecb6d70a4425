//! Tracks a machine that is heard while none of its bindings answers, and decides whether it is a stray.

use std::net::{IpAddr, Ipv4Addr};

use arpscope_model::Machine;
use arpscope_notation::Mac;

use super::{DirectoryLimits, KnownBindings};
use crate::announcement::Lease;

const MAX_IPV4: usize = 4;
/// A machine with no binding can't be probed. So it counts as absent only after this multiple of the longest silence
/// that it has come back from.
const SILENCE_FACTOR: i64 = 4;
const MAX_SILENCE: i64 = 24 * 3600;
/// The grace period, in seconds, for a machine that may still have an address among the targets that can't be probed.
const UNVERIFIED_GRACE: i64 = 3600;

/// The evidence that an address is the machine's, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AddressEvidence {
    /// The machine sent ARP from the address. No router forwards ARP.
    Arp,
    /// The machine named the address as its own in an announcement.
    Claimed,
    /// A packet from the machine's MAC had the address as its source.
    Sender,
}

/// Where an address lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Among the targets.
    Inside,
    /// On the segment's subnet, in a part that nobody asked to have watched.
    Beside,
    Outside,
}

/// Whether a machine has an address that ARP has shown among the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddressStatus {
    /// The machine is still in its grace period, so it is not listed.
    New,
    /// One of the machine's bindings answers, or did after the machine was last heard in any other way.
    Bound,
    /// The machine has announced something, but holds no address that ARP has shown.
    Unbound,
    /// The machine is heard only from outside the targets, or asks for a DHCP lease and gets none.
    Stray,
    /// The machine is in a part of the subnet that is not watched, so it is not listed.
    Beside,
}

#[derive(Debug)]
pub(super) struct Presence {
    pub(super) address_status: AddressStatus,
    pub(super) is_absent: bool,
    pub(super) first_heard: i64,
    pub(super) last_heard: i64,
    longest_silence: i64,
    ipv4: Vec<(Ipv4Addr, AddressEvidence)>,
    /// Since when the machine has been heard from outside the targets, or has asked for a lease without getting one.
    astray_since: Option<i64>,
    /// When the machine was last heard from an address inside the targets.
    inside_at: Option<i64>,
    /// When the machine was last heard from a part of the subnet that is not watched.
    beside_at: Option<i64>,
    /// The time of the machine's first DHCPDISCOVER since it was last offered a lease.
    first_discover: Option<i64>,
}

impl Presence {
    pub(super) fn new(now: i64) -> Self {
        Self {
            address_status: AddressStatus::New,
            is_absent: false,
            first_heard: now,
            last_heard: now,
            longest_silence: 0,
            ipv4: Vec::new(),
            astray_since: None,
            inside_at: None,
            beside_at: None,
            first_discover: None,
        }
    }

    pub(super) fn resumed(machine: &Machine, is_bound: bool, limits: &DirectoryLimits, now: i64) -> Self {
        let last_heard = machine.last_seen.map_or(now, |at| at.as_second().min(now));
        let ipv4 = machine.addresses.iter().filter_map(|&address| match address {
            IpAddr::V4(address) if machine.stray || !is_bound => Some((address, AddressEvidence::Claimed)),
            _ => None,
        });
        Self {
            address_status: if machine.stray {
                AddressStatus::Stray
            } else if is_bound {
                AddressStatus::Bound
            } else {
                AddressStatus::Unbound
            },
            is_absent: machine.last_seen.is_some() && (machine.stray || !is_bound),
            // How often the machine sends is not saved. Assume a long silence, so that a restart doesn't make it
            // absent.
            longest_silence: if machine.last_seen.is_none() { limits.absent_after * 8 } else { 0 },
            ipv4: ipv4.take(MAX_IPV4).collect(),
            astray_since: machine.stray.then_some(last_heard - limits.grace),
            ..Self::new(last_heard)
        }
    }

    pub(super) fn on_frame(&mut self, now: i64) {
        // The cap keeps a step of the clock from counting as a very long silence.
        self.longest_silence = self.longest_silence.max(now - self.last_heard).min(MAX_SILENCE);
        self.last_heard = now;
        self.is_absent = false;
    }

    /// Notes an address of a machine that has no answering binding. Returns whether the address was added.
    pub(super) fn on_address(&mut self, ip: Ipv4Addr, evidence: AddressEvidence, place: Place, now: i64) -> bool {
        match place {
            Place::Inside => (self.inside_at, self.beside_at, self.astray_since) = (Some(now), None, None),
            Place::Beside => (self.beside_at, self.astray_since) = (Some(now), None),
            Place::Outside => _ = self.astray_since.get_or_insert(now),
        }
        if let Some((_, known)) = self.ipv4.iter_mut().find(|(known, _)| *known == ip) {
            *known = evidence.min(*known);
            return false;
        }
        let has_room = self.ipv4.len() < MAX_IPV4;
        if has_room {
            self.ipv4.push((ip, evidence));
            self.ipv4.sort_unstable();
        }
        has_room
    }

    pub(super) fn on_lease(&mut self, lease: Lease, grace: i64, now: i64) {
        if lease == Lease::Offered {
            self.first_discover = None;
            // A machine with an address outside the targets stays astray until it is heard from the offered address.
            self.astray_since.take_if(|_| self.ipv4.is_empty());
        } else if let Some(first) = self.first_discover.filter(|first| now - first >= grace) {
            self.astray_since.get_or_insert(first);
        } else {
            self.first_discover.get_or_insert(now);
        }
    }

    /// Notes that one of the machine's bindings answers. Returns whether the machine has acted as a router: whether it
    /// has sent packets from an address that, according to `holds`, is not its own.
    pub(super) fn on_bound(&mut self, holds: impl Fn(Ipv4Addr) -> bool, now: i64) -> bool {
        let is_others = |&(ip, evidence): &(Ipv4Addr, AddressEvidence)| {
            evidence == AddressEvidence::Sender && !ip.is_link_local() && !holds(ip)
        };
        let has_routed = self.ipv4.iter().any(is_others);
        *self = Self { address_status: AddressStatus::Bound, first_heard: self.first_heard, ..Self::new(now) };
        has_routed
    }

    /// Updates the machine's address status while none of its bindings answers.
    pub(super) fn review(&mut self, mac: Mac, inventory: &impl KnownBindings, limits: &DirectoryLimits, now: i64) {
        let was_bound = inventory.answers(mac).is_some();
        let grace = if self.address_status != AddressStatus::Stray && inventory.is_unverified(mac) {
            UNVERIFIED_GRACE
        } else {
            limits.grace
        };
        let was_inside = self.inside_at.is_some_and(|at| inventory.is_shared() || now - at < limits.absent_after);
        let is_astray = self.astray_since.is_some_and(|since| now - since >= grace) && !was_inside;
        // A machine that has been reset is heard from its factory address, and no longer from its old one.
        let is_beside = self.beside_at.is_some_and(|at| !is_astray || now - at < UNVERIFIED_GRACE);
        let is_astray = is_astray && !is_beside;
        // Until a sweep is over, the machine may have an address among the targets that has yet to be probed.
        self.address_status = if is_astray && (inventory.is_swept() || self.address_status == AddressStatus::Stray) {
            AddressStatus::Stray
        } else if was_bound {
            AddressStatus::Bound
        } else if is_beside {
            AddressStatus::Beside
        } else if self.address_status != AddressStatus::New || now - self.first_heard >= limits.grace {
            AddressStatus::Unbound
        } else {
            AddressStatus::New
        };
        let allowed_silence = (self.longest_silence * SILENCE_FACTOR).min(MAX_SILENCE).max(limits.absent_after);
        self.is_absent =
            self.address_status != AddressStatus::Bound && (self.is_absent || now - self.last_heard > allowed_silence);
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.ipv4.iter().map(|&(ip, _)| ip.into())
    }
}

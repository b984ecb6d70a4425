//! One site's LAN, merged from the reports of its nodes and scanners.

mod declared;
mod evidence;
mod inventory;
mod machines;
#[cfg(test)]
mod tests;

use std::{
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
};

use arpscope_api::AddressConflict;
use arpscope_model::{Flag, Flags, State, Vlan, timestamp};
use arpscope_notation::{AddressSet, Mac};
use jiff::Timestamp;

use self::inventory::Sighting;
pub use self::{
    evidence::{Finding, UnknownReason},
    inventory::{Inventory, WatchedSegment},
};

/// Seconds for a report to arrive, and for clocks to differ.
const GRACE: i64 = 5;

/// One address and MAC, however many observers list it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedBinding {
    /// The address.
    pub ip: Ipv4Addr,
    /// The MAC that answers for it, or once did.
    pub mac: Mac,
    /// The best evidence that any current observer has.
    pub state: State,
    /// Who the MAC's prefix is registered to.
    pub vendor: Option<Arc<str>>,
    since: i64,
    flags: Flags,
    /// The binding as each current observer lists it.
    listings: Box<[Listing]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Listing {
    observer: u32,
    vlan: Option<Vlan>,
    state: State,
}

/// Whether a report says what is there, or only what was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Currency {
    /// The observer is running, and can reach the API server.
    Current {
        /// When the report became current, if that is known.
        since: Option<Timestamp>,
    },
    /// The report may be out of date.
    Stale {
        /// When the report stopped being current, if that is known.
        since: Option<Timestamp>,
    },
}

impl Currency {
    fn is_current(self) -> bool {
        matches!(self, Self::Current { .. })
    }
}

/// Where a sighting comes from.
#[derive(Clone, Copy)]
enum Origin {
    Current { observer: u32, comeback: Option<Comeback> },
    Stale { since: i64 },
}

/// The time just after an observer has come back. It lists what it heard before it was away as Online, until it has
/// had time to ask again.
#[derive(Clone, Copy)]
struct Comeback {
    at: i64,
    verified_at: i64,
}

/// When an observer will have checked a sighting that is left over from before its absence. None unless another
/// observer saw the machine go meanwhile, or may have: one that loses its link no longer says what was Offline.
fn leftover_until(seen: &Sighting, origin: Origin, listed: &[(&Sighting, Origin)]) -> Option<i64> {
    let Origin::Current { comeback: Some(comeback), .. } = origin else { return None };
    let casts_doubt = |(other, _): &(&Sighting, Origin)| match other.state {
        State::Offline => seen.since < other.since && other.since <= comeback.at,
        State::Unknown => seen.since < other.since,
        State::Online | State::Conflict => false,
    };
    (seen.state.is_present() && listed.iter().any(casts_doubt)).then_some(comeback.verified_at)
}

impl MergedBinding {
    /// Merges every sighting of one address and MAC.
    fn merge(listed: &[(&Sighting, Origin)]) -> Self {
        let first = listed[0].0;
        let state_of = |seen: &Sighting, origin: Origin| {
            if leftover_until(seen, origin, listed).is_some() { State::Unknown } else { seen.state }
        };
        let states = listed.iter().map(|&(seen, origin)| match origin {
            Origin::Stale { since } if seen.state != State::Unknown => (State::Unknown, since.max(seen.since)),
            Origin::Stale { .. } | Origin::Current { .. } => (state_of(seen, origin), seen.since),
        });
        // A binding is in a known state from when the first observer said so, but Unknown only once the last has lost sight.
        let rank = |&(state, since): &(State, i64)| {
            (state.by_evidence(), if state == State::Unknown { -since } else { since })
        };
        let (state, since) = states.min_by_key(rank).unwrap_or_default();
        let listings = listed.iter().filter_map(|&(seen, origin)| match origin {
            Origin::Current { observer, .. } => {
                Some(Listing { observer, vlan: seen.vlan, state: state_of(seen, origin) })
            }
            Origin::Stale { .. } => None,
        });
        let flags = listed.iter().fold(Flags::default(), |flags, (seen, _)| flags.union(seen.flags));
        Self {
            ip: first.ip,
            mac: first.mac,
            state,
            vendor: first.vendor.clone(),
            since,
            flags,
            listings: listings.collect(),
        }
    }

    /// The earliest time from which any observer has seen the binding in this state. For Unknown, when the last
    /// observer lost sight of it.
    pub fn since(&self) -> Timestamp {
        timestamp(self.since)
    }

    /// Whether any observer lists the binding with this flag.
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(flag)
    }

    /// The flags that any observer gives the binding.
    pub fn flags(&self) -> Flags {
        self.flags
    }
}

/// The merged inventory.
#[derive(Debug, Default)]
pub struct Lan {
    /// The observers' inventories. A stale one says only what was there, never what is there now.
    inventories: Vec<(Arc<Inventory>, Currency)>,
    /// The merged bindings, in address order.
    bindings: Vec<MergedBinding>,
    /// The indices of the bindings, in MAC order.
    by_mac: Vec<u32>,
    changes_at: Option<Timestamp>,
    /// The cache behind [`Self::awaits_watcher`], computed on first use.
    awaiting_watcher: OnceLock<AddressSet>,
}

impl Lan {
    /// Merges the inventories of one LAN's observers.
    pub fn merge(inventories: Vec<(Arc<Inventory>, Currency)>, now: Timestamp) -> Self {
        let mut listed = Vec::with_capacity(inventories.iter().map(|(inventory, _)| inventory.sightings.len()).sum());
        for (observer, (inventory, currency)) in (0..).zip(&inventories) {
            let origin = match currency {
                Currency::Current { since } => {
                    let wait = inventory.offline_within().as_secs().cast_signed() + GRACE;
                    let comeback = since
                        .map(Timestamp::as_second)
                        .map(|at| Comeback { at, verified_at: at.min(now.as_second()) + wait });
                    Origin::Current {
                        observer,
                        comeback: comeback.filter(|comeback| now.as_second() < comeback.verified_at),
                    }
                }
                Currency::Stale { since } => Origin::Stale { since: since.unwrap_or_default().as_second() },
            };
            listed.extend(inventory.sightings.iter().map(|seen| (seen, origin)));
        }
        listed.sort_by_key(|(seen, _)| (seen.ip, seen.mac));
        let by_binding = || listed.chunk_by(|(a, _), (b, _)| (a.ip, a.mac) == (b.ip, b.mac));
        let mut bindings: Vec<MergedBinding> = by_binding().map(MergedBinding::merge).collect();
        let leftovers =
            by_binding().flat_map(|same| same.iter().filter_map(|&(seen, origin)| leftover_until(seen, origin, same)));
        let leftovers_end = leftovers.min();
        bindings.shrink_to_fit();
        let mut by_mac: Vec<u32> = (0..bindings.len() as u32).collect();
        by_mac.sort_by_key(|&index| bindings[index as usize].mac);
        let mut lan = Self { inventories, bindings, by_mac, ..Self::default() };
        let wait = lan.offline_within().as_secs().cast_signed() + GRACE;
        let addresses = lan.bindings.chunk_by_mut(|a, b| a.ip == b.ip);
        let verdicts = addresses.filter_map(|holders| mark_hidden_conflicts(holders, wait, now.as_second()));
        lan.changes_at = verdicts.chain(leftovers_end).min().map(timestamp);
        lan
    }

    /// When the merge will change through the passing of time alone, with no new report.
    pub fn changes_at(&self) -> Option<Timestamp> {
        self.changes_at
    }

    /// Every binding, in address order.
    pub fn bindings(&self) -> &[MergedBinding] {
        &self.bindings
    }

    /// An address's bindings.
    pub fn at(&self, ip: Ipv4Addr) -> &[MergedBinding] {
        let rest = &self.bindings[self.bindings.partition_point(|binding| binding.ip < ip)..];
        &rest[..rest.partition_point(|binding| binding.ip == ip)]
    }

    /// A MAC's bindings, in address order.
    pub fn of(&self, mac: Mac) -> impl Iterator<Item = &MergedBinding> {
        let binding = |&index: &u32| &self.bindings[index as usize];
        let first = self.by_mac.partition_point(|index| binding(index).mac < mac);
        self.by_mac[first..].iter().map(binding).take_while(move |binding| binding.mac == mac)
    }

    /// Every observer's inventory, current or not.
    pub fn inventories(&self) -> impl Iterator<Item = &Inventory> {
        self.inventories.iter().map(|(inventory, _)| &**inventory)
    }

    /// The inventories whose reports are current.
    pub fn current(&self) -> impl Iterator<Item = &Inventory> {
        self.inventories.iter().filter(|(_, currency)| currency.is_current()).map(|(inventory, _)| &**inventory)
    }

    fn stale(&self) -> impl Iterator<Item = &Inventory> {
        self.inventories.iter().filter(|(_, currency)| !currency.is_current()).map(|(inventory, _)| &**inventory)
    }

    /// Every segment that an observer watches, or last did.
    pub fn segments(&self) -> impl Iterator<Item = &WatchedSegment> {
        self.inventories().flat_map(|inventory| &inventory.segments)
    }

    /// The segments of the current reports.
    pub fn current_segments(&self) -> impl Iterator<Item = &WatchedSegment> {
        self.current().flat_map(|inventory| &inventory.segments)
    }

    /// The names of the observers that hear any of these bindings now, sorted.
    pub fn seen_by<'a>(&self, bindings: impl IntoIterator<Item = &'a MergedBinding>) -> Vec<String> {
        let listings =
            bindings.into_iter().flat_map(|binding| &binding.listings).filter(|listing| listing.state.is_present());
        let mut names: Vec<String> =
            listings.map(|listing| self.inventories[listing.observer as usize].0.name.clone()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The segment that a binding is on, as the first observer that lists the binding has it.
    pub fn segment_of(&self, binding: &MergedBinding) -> Option<&WatchedSegment> {
        let holds = |segment: &&WatchedSegment| segment.whole.contains(binding.ip);
        match binding.listings.first() {
            Some(listing) => {
                let (inventory, _) = &self.inventories[listing.observer as usize];
                inventory.segments.iter().filter(|segment| segment.vlan == listing.vlan).find(holds)
            }
            None => self.segments().find(holds),
        }
    }

    /// The bindings of each address, with the best of their states.
    pub fn addresses(&self) -> impl Iterator<Item = (&[MergedBinding], State)> {
        let addresses = self.bindings.chunk_by(|a, b| a.ip == b.ip);
        addresses.map(|holders| {
            (
                holders,
                holders.iter().map(|binding| binding.state).min_by_key(|state| state.by_evidence()).unwrap_or_default(),
            )
        })
    }

    /// The addresses that several machines claim, in order.
    pub fn conflicts(&self) -> impl Iterator<Item = AddressConflict> {
        self.addresses().filter(|&(_, state)| state == State::Conflict).map(|(holders, _)| {
            let rivals = || holders.iter().filter(|binding| binding.state == State::Conflict);
            let macs = rivals().take(16).map(|binding| binding.mac).collect();
            AddressConflict { ip: holders[0].ip, macs, seen_by: self.seen_by(rivals()).into_iter().take(16).collect() }
        })
    }
}

/// Finds the conflicts that no one observer can see: each hears a different MAC for the address.
///
/// An observer that lists both MACs has already judged them, as a failover, say, and is believed.
/// One that has not heard the newcomer lists the last holder for a while after it has gone, so
/// both must outlast `wait` seconds. Returns the time at which to look again, if one has yet to.
fn mark_hidden_conflicts(holders: &mut [MergedBinding], wait: i64, now: i64) -> Option<i64> {
    // This limit is far more than any real address has, and few enough to compare in pairs.
    const MAX_RIVALS: usize = 32;
    let contends = |binding: &MergedBinding| {
        binding.state.is_present() && !binding.mac.is_virtual() && !binding.has(Flag::Multihomed)
    };
    let rivals: Vec<usize> = (0..holders.len()).filter(|&index| contends(&holders[index])).take(MAX_RIVALS).collect();
    let mut again = None;
    for (position, &a) in rivals.iter().enumerate() {
        for &b in &rivals[position + 1..] {
            let pairs = || holders[a].listings.iter().flat_map(|x| holders[b].listings.iter().map(move |y| (x, y)));
            let is_hidden = pairs().all(|(x, y)| x.observer != y.observer) && pairs().any(|(x, y)| x.vlan == y.vlan);
            if !is_hidden {
                continue;
            }
            let due = holders[a].since.max(holders[b].since) + wait;
            // A node whose clock is further ahead can't put the verdict off.
            if now < due && due <= now + wait + GRACE {
                again = again.into_iter().chain([due]).min();
            } else {
                holders[a].state = State::Conflict;
                holders[b].state = State::Conflict;
            }
        }
    }
    again
}

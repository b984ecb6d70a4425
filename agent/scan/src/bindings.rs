//! The many-to-many table of IP addresses and MACs, and the flags (conflict, proxy, multihomed) derived from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_model::{Flag, Flags};
use arpscope_notation::Mac;

/// A MAC that answers for this many addresses is taken to be doing proxy ARP. Servers hold only a handful.
pub(crate) const PROXY_ADDRESSES: usize = 16;
/// The most MACs that are remembered for one address.
pub(crate) const MAX_HOLDERS: usize = 8;

pub(crate) type Key = (Ipv4Addr, Mac);

/// The status that [`Bindings`] needs from each of its values, to decide how an address is shared.
pub(crate) trait BindingStatus {
    /// Whether the MAC holds the address now, as far as is known.
    fn is_live(&self) -> bool;
    /// Whether the binding is this host's own.
    fn is_own(&self) -> bool;

    /// Whether probes addressed to this MAC are answered by another MAC of the same machine, as on a bond.
    fn is_answered_for(&self) -> bool {
        false
    }

    /// Whether the MAC once held the address, and has stopped answering for it.
    fn is_gone(&self) -> bool {
        false
    }
}

#[derive(Debug)]
pub(crate) struct Bindings<T> {
    by_address: BTreeMap<Key, T>,
    by_mac: BTreeSet<(Mac, Ipv4Addr)>,
}

impl<T> Default for Bindings<T> {
    fn default() -> Self {
        Self { by_address: BTreeMap::new(), by_mac: BTreeSet::new() }
    }
}

impl<T: BindingStatus> Bindings<T> {
    pub(crate) fn len(&self) -> usize {
        self.by_address.len()
    }

    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.by_address.get(&key)
    }

    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.by_address.get_mut(&key)
    }

    pub(crate) fn insert(&mut self, (ip, mac): Key, value: T) {
        self.by_mac.insert((mac, ip));
        self.by_address.insert((ip, mac), value);
    }

    pub(crate) fn remove(&mut self, (ip, mac): Key) -> Option<T> {
        self.by_mac.remove(&(mac, ip));
        self.by_address.remove(&(ip, mac))
    }

    /// The bindings in address order, from `first` on.
    pub(crate) fn starting_at(&self, first: Ipv4Addr) -> impl Iterator<Item = (Key, &T)> {
        self.by_address.range((first, Mac::ZERO)..).map(|(&key, value)| (key, value))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        self.starting_at(Ipv4Addr::UNSPECIFIED)
    }

    pub(crate) fn holders(&self, ip: Ipv4Addr) -> impl Iterator<Item = (Mac, &T)> {
        self.starting_at(ip).map_while(move |(key, value)| (key.0 == ip).then_some((key.1, value)))
    }

    pub(crate) fn live_holders(&self, ip: Ipv4Addr) -> impl Iterator<Item = Mac> {
        self.holders(ip).filter(|(_, holder)| holder.is_live()).map(|(mac, _)| mac)
    }

    pub(crate) fn addresses(&self, mac: Mac) -> impl Iterator<Item = Ipv4Addr> {
        self.by_mac.range((mac, Ipv4Addr::UNSPECIFIED)..=(mac, Ipv4Addr::BROADCAST)).map(|&(_, ip)| ip)
    }

    fn is_proxy(&self, mac: Mac) -> bool {
        self.addresses(mac).nth(PROXY_ADDRESSES - 1).is_some()
    }

    /// [`Flag::Conflict`] or [`Flag::Multihomed`], if several MACs hold the address. None if they are all forwarders of
    /// one GLBP gateway.
    ///
    /// Linux answers for all of its addresses on all of its interfaces. Two machines seldom collide on two addresses,
    /// so MACs that share a second address are taken to belong to one machine. The exception is a split cluster whose
    /// halves both hold its virtual addresses. There, each MAC also has an address that it does not share.
    pub(crate) fn sharing(&self, ip: Ipv4Addr) -> Option<Flag> {
        self.live_holders(ip).nth(1)?;
        let answering = self.holders(ip).filter(|(_, holder)| holder.is_live() && !holder.is_answered_for());
        let macs: Vec<Mac> = answering.map(|(mac, _)| mac).collect();
        if macs.len() < 2 {
            return Some(Flag::Multihomed);
        }
        if macs.iter().all(|mac| mac.takes_turns_with(macs[0])) {
            return None;
        }
        let others = |mac: Mac| self.addresses(mac).take(PROXY_ADDRESSES).filter(|&other| other != ip);
        let is_shared =
            |other: Ipv4Addr| macs.iter().all(|&mac| self.get((other, mac)).is_some_and(|holder| !holder.is_gone()));
        let has_one_to_itself =
            |&mac: &Mac| others(mac).any(|other| self.get((other, mac)).is_some_and(T::is_live) && !is_shared(other));
        let one_machine = others(macs[0]).any(is_shared)
            && macs.iter().all(|&mac| self.is_proxy(mac) == self.is_proxy(macs[0]))
            && (self.is_proxy(macs[0]) || !macs.iter().all(has_one_to_itself))
            && !self.holders(ip).any(|(_, holder)| holder.is_own());
        Some(if one_machine { Flag::Multihomed } else { Flag::Conflict })
    }

    /// A binding's flags, given how its address is shared.
    pub(crate) fn flags(&self, mac: Mac, holder: &T, sharing: Option<Flag>) -> Flags {
        let sharing = sharing.filter(|_| holder.is_live());
        Flags::default()
            .with_if(Flag::Own, holder.is_own())
            .with_if(Flag::Conflict, sharing == Some(Flag::Conflict))
            .with_if(Flag::Proxy, !holder.is_own() && self.is_proxy(mac))
            .with_if(Flag::Virtual, mac.is_virtual())
            .with_if(Flag::Local, mac.is_local())
            .with_if(Flag::Multihomed, sharing == Some(Flag::Multihomed))
    }
}

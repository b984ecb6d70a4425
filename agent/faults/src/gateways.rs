//! Who answers for the node's default gateways.

use std::{
    collections::{BTreeMap, VecDeque},
    net::{IpAddr, Ipv4Addr},
    time::Instant,
};

use arpscope_model::{Binding, Evidence, FaultKind, Flag, State};
use arpscope_notation::Mac;

use crate::{Inventory, Terms};

const MAX_MACS: usize = 8;
/// Router groups nearly always have two members.
const GROUP_SIZE: usize = 2;

#[derive(Default)]
struct Gateway {
    /// The MACs that may answer for the address, the latest first.
    known: VecDeque<Mac>,
    /// The MACs that have claimed the address by VRRP, the latest first. keepalived uses no virtual MAC by default.
    members: VecDeque<Mac>,
    /// A new MAC that answers alone, and since when.
    successor: Option<(Mac, Instant)>,
}

fn put_first(macs: &mut VecDeque<Mac>, mac: Mac) {
    macs.retain(|&other| other != mac);
    macs.truncate(MAX_MACS - 1);
    macs.push_front(mac);
}

impl Gateway {
    fn has_mac(&self, mac: Mac) -> bool {
        self.known.contains(&mac) || self.members.contains(&mac)
    }

    fn review(&mut self, ip: Ipv4Addr, holders: &[Binding], terms: &Terms, now: Instant) -> Option<Evidence> {
        if self.known.is_empty() {
            self.known.extend(holders.first().map(|holder| holder.mac));
        }
        let present: Vec<&Binding> = holders.iter().filter(|holder| holder.state.is_present()).collect();
        let is_new = |holder: &&&Binding| {
            !self.has_mac(holder.mac) && !holder.mac.is_virtual() && !holder.flags.contains(Flag::Multihomed)
        };
        let rival = || present.get(1).filter(|holder| holder.state == State::Conflict);
        let Some(culprit) = present.iter().find(is_new).or_else(rival).map(|holder| holder.mac) else {
            self.successor = None;
            if let Some(holder) = present.first() {
                put_first(&mut self.known, holder.mac);
            }
            return None;
        };
        let other = present.iter().map(|holder| holder.mac).find(|&mac| mac != culprit);
        let alone_since = self.successor.take().filter(|&(mac, _)| mac == culprit).map_or(now, |(_, since)| since);
        if other.is_none() {
            if now >= alone_since + terms.long_time() {
                put_first(&mut self.known, culprit);
                return None;
            }
            self.successor = Some((culprit, alone_since));
        }
        Some(Evidence {
            other_mac: other.or(self.known.front().copied()),
            both_answer: other.is_some(),
            ..Evidence::new(FaultKind::GatewayChanged, Some(ip.into()), Some(culprit))
        })
    }
}

#[derive(Default)]
pub(crate) struct Gateways(BTreeMap<Ipv4Addr, Gateway>);

impl Gateways {
    pub(crate) fn set_addresses(&mut self, addresses: &[Ipv4Addr]) {
        self.0.retain(|ip, _| addresses.contains(ip));
        for &ip in addresses {
            self.0.entry(ip).or_default();
        }
    }

    /// Whether a MAC is that of a gateway's machine.
    pub(crate) fn has_mac(&self, mac: Mac) -> bool {
        self.0.values().any(|gateway| gateway.has_mac(mac))
    }

    /// How many of the machines that route for the segment may have a MAC that is not known.
    pub(crate) fn unidentified_machines(&self) -> usize {
        let of_gateway = |gateway: &Gateway| {
            let is_group = !gateway.members.is_empty() || gateway.known.iter().any(|mac| mac.is_virtual());
            let identified = gateway.known.iter().filter(|mac| !mac.is_virtual()).count();
            if is_group { GROUP_SIZE } else { 1 }.saturating_sub(identified)
        };
        self.0.values().map(of_gateway).reduce(|sum, count| sum + count).unwrap_or(1)
    }

    pub(crate) fn on_vrrp(&mut self, sender: Mac, addresses: &[Ipv4Addr]) {
        for (_, gateway) in self.0.iter_mut().filter(|(ip, _)| addresses.contains(ip)) {
            put_first(&mut gateway.members, sender);
        }
    }

    pub(crate) fn resume(&mut self, evidence: &Evidence) {
        if let (Some(IpAddr::V4(ip)), Some(former)) = (evidence.fault.ip, evidence.other_mac)
            && let Some(gateway) = self.0.get_mut(&ip)
        {
            gateway.known = [former].into();
        }
    }

    pub(crate) fn review(&mut self, terms: &Terms, inventory: &impl Inventory, now: Instant) -> Vec<Evidence> {
        self.0.iter_mut().filter_map(|(&ip, gateway)| gateway.review(ip, &inventory.holders(ip), terms, now)).collect()
    }
}

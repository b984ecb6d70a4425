//! Which addresses of a Site's subnets are used, and which are free.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_model::State;
use arpscope_notation::{AddressSet, Target};
use ipnet::Ipv4Net;
use jiff::Timestamp;

use crate::{Lan, LanView, MachineView};

/// For this many seconds after a machine has moved, its former address is not called free.
const KEPT_AFTER_A_MOVE: i64 = 86_400;

/// Why an address at which nothing answers is not free.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The machine or Device that may want the address.
    pub claimant: MachineView,
    /// When the machine moved away from the address. None if it is a Device that expects the address.
    pub left_at: Option<i64>,
}

impl Claim {
    /// The claims on a LAN's addresses, whether or not anything answers there.
    pub fn all(view: &LanView, now: Timestamp) -> BTreeMap<Ipv4Addr, Self> {
        let mut moves: Vec<_> = view.lan().inventories().flat_map(|inventory| &inventory.moves).collect();
        moves.retain(|moved| now.as_second() - moved.at < KEPT_AFTER_A_MOVE);
        moves.sort_by_key(|moved| moved.at);
        let left = moves.into_iter().filter_map(|moved| {
            let declared = view.device_with_mac(moved.mac).map(|device| view.device_row(device));
            let claimant = declared.or_else(|| view.row_of_mac(moved.mac))?;
            Some((moved.from, Self { claimant, left_at: Some(moved.at) }))
        });
        let expected = view.devices().filter_map(|device| {
            Some((device.spec.expected()?, Self { claimant: view.device_row(device), left_at: None }))
        });
        left.chain(expected).collect()
    }
}

/// One subnet's usable addresses, each in exactly one set.
#[derive(Debug)]
pub struct AddressMap {
    /// The subnet.
    pub subnet: Ipv4Net,
    /// The addresses that several machines claim.
    pub conflict: AddressSet,
    /// The addresses that answer, or that belong to a pod or a node that may not be heard.
    pub used: AddressSet,
    /// The addresses that were last held by a machine that may come back, or that have a [`Claim`].
    pub offline: AddressSet,
    /// The addresses at which no current agent would be sure to find a machine. These are never called free.
    pub unknown: AddressSet,
    /// The addresses that were probed, and are silent.
    pub free: AddressSet,
}

impl AddressMap {
    /// One map for each subnet of a LAN.
    pub fn of(view: &LanView, claims: &BTreeMap<Ipv4Addr, Claim>) -> Vec<Self> {
        let lan = view.lan();
        let status = view.site().and_then(|site| site.status.as_ref());
        let claimed = claims.keys().copied().collect();
        let held = status.map(|status| {
            status.workloads.iter().map(|pod| pod.ip).chain(status.node_addresses.keys().copied()).collect()
        });
        let held: AddressSet = held.unwrap_or_default();
        subnets(lan).into_iter().map(|subnet| Self::new(subnet, lan, &held, &claimed)).collect()
    }

    fn new(subnet: Ipv4Net, lan: &Lan, held: &AddressSet, claimed: &AddressSet) -> Self {
        let mut rest = AddressSet::usable([Target::Network(subnet)]);
        let mut take = |set: &AddressSet| {
            let taken = rest.intersection(set);
            rest = rest.without(set);
            taken
        };
        let in_state = |wanted: State| {
            lan.addresses().filter(|&(_, state)| state == wanted).map(|(holders, _)| holders[0].ip).collect()
        };
        let conflict = take(&in_state(State::Conflict));
        let used = take(&held.union(&in_state(State::Online)));
        let offline = take(&claimed.union(&in_state(State::Offline)));
        let free = take(&lan.vouched_for().without(&in_state(State::Unknown)));
        Self { subnet, conflict, used, offline, unknown: rest, free }
    }
}

/// The interfaces' subnets and, for a VLAN, which has none, the smallest one around its targets.
fn subnets(lan: &Lan) -> BTreeSet<Ipv4Net> {
    let mut subnets = BTreeSet::new();
    for segment in lan.segments() {
        subnets.extend(segment.subnets.iter().filter(|subnet| subnet.prefix_len() < 32).map(Ipv4Net::trunc));
        let elsewhere = segment.whole.without(&AddressSet::all(segment.subnets.iter().copied().map(Target::Network)));
        for range in elsewhere.targets().map(Target::all) {
            let length = (range.start() ^ range.end()).leading_zeros().min(24) as u8;
            subnets.extend(Ipv4Net::new((*range.start()).into(), length).map(|subnet| subnet.trunc()));
        }
    }
    subnets
}

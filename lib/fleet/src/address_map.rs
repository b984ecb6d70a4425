//! Which addresses of a Site's subnets are used, and which are free.

use std::collections::BTreeSet;

use arpscope_model::State;
use arpscope_notation::{AddressSet, Target};
use ipnet::Ipv4Net;

use crate::{Lan, LanView};

/// One subnet's usable addresses, each in exactly one set.
#[derive(Debug)]
pub struct AddressMap {
    /// The subnet.
    pub subnet: Ipv4Net,
    /// The addresses that several machines claim.
    pub conflict: AddressSet,
    /// The addresses that answer, or that belong to a pod or a node that may not be heard.
    pub used: AddressSet,
    /// The addresses that were last held by a machine that may come back, or that a declared Device expects.
    pub offline: AddressSet,
    /// The addresses at which no current agent would be sure to find a machine. These are never called free.
    pub unknown: AddressSet,
    /// The addresses that were probed, and are silent.
    pub free: AddressSet,
}

impl AddressMap {
    /// One map for each subnet of a LAN.
    pub fn of(view: &LanView) -> Vec<Self> {
        let lan = view.lan();
        let status = view.site().and_then(|site| site.status.as_ref());
        let expected = view.devices().filter_map(|device| device.spec.expected()).collect();
        let held = status.map(|status| {
            status.workloads.iter().map(|pod| pod.ip).chain(status.node_addresses.keys().copied()).collect()
        });
        let held: AddressSet = held.unwrap_or_default();
        subnets(lan).into_iter().map(|subnet| Self::new(subnet, lan, &held, &expected)).collect()
    }

    fn new(subnet: Ipv4Net, lan: &Lan, held: &AddressSet, expected: &AddressSet) -> Self {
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
        let offline = take(&expected.union(&in_state(State::Offline)));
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

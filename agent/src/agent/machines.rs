//! Which machines a report lists, and which of them come first when space is short.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::{AddressReport, Identify, InterfaceReport};
use arpscope_identity::Rules;
use arpscope_model::{Binding, Label, Machine};
use arpscope_notation::Mac;
use arpscope_scan::Vendors;

use super::scanner::SegmentCopy;

/// The most strays that a segment lists, and the most other machines with no binding.
const MAX_UNBOUND: usize = 128;

/// A segment's machines in order of priority: the ones that can't have been forged come first. `watched` is the
/// segment's report, with its devices already listed.
pub(super) fn ranked(
    segment: &SegmentCopy,
    watched: &InterfaceReport,
    rules: &Rules,
    vendors: &Vendors,
) -> Vec<(Mac, Machine)> {
    let listed: BTreeSet<Mac> = watched.devices.values().flat_map(AddressReport::holders).map(|(mac, _)| mac).collect();
    let mut bindings: BTreeMap<Mac, Vec<&Binding>> = BTreeMap::new();
    for binding in &segment.bindings {
        if listed.contains(&binding.mac) || segment.machines.contains_key(&binding.mac) {
            bindings.entry(binding.mac).or_default().push(binding);
        }
    }

    let mut confirmed = Vec::new();
    let mut unconfirmed = Vec::new();
    let mut by_vendor = rules.by_vendor();
    for (&mac, bindings) in bindings.iter().filter(|(mac, _)| listed.contains(mac)) {
        let said = segment.machines.get(&mac).map(|heard| heard.machine.clone());
        let known = said.or_else(|| by_vendor(&vendors.lookup(mac).filter(|_| segment.identify != Identify::Off)?));
        let machine = known.map(|machine| machine.with_bindings(bindings));
        if let Some(machine) = machine.or_else(|| Machine::from_bindings(bindings.iter().copied())) {
            let is_confirmed = bindings.iter().any(|binding| binding.confirmed);
            if is_confirmed {
                confirmed.push((mac, machine));
            } else {
                unconfirmed.push((mac, machine));
            }
        }
    }

    let mut unbound: Vec<_> = segment
        .machines
        .iter()
        .filter(|(mac, heard)| !bindings.contains_key(mac) && is_ours(segment, **mac, &heard.machine))
        .collect();
    unbound.sort_by_key(|(_, heard)| (heard.machine.last_seen.is_some(), heard.first_heard));
    for is_stray in [true, false] {
        let some = unbound.iter().filter(|(_, heard)| heard.machine.stray == is_stray).take(MAX_UNBOUND);
        confirmed.extend(some.map(|&(&mac, heard)| {
            let mut machine = heard.machine.clone();
            machine.vendor = vendors.lookup(mac).and_then(|vendor| Label::new(&vendor));
            (mac, machine)
        }));
    }
    confirmed.append(&mut unconfirmed);
    confirmed
}

/// Whether this node should list a machine that has no binding. On a shared segment, every agent hears the machine.
fn is_ours(segment: &SegmentCopy, mac: Mac, machine: &Machine) -> bool {
    let Some(whole) = &segment.shared_from else { return true };
    let is_inside = |address: &std::net::IpAddr| matches!(*address, std::net::IpAddr::V4(ip) if whole.contains(ip));
    (machine.stray || !machine.addresses.iter().any(is_inside))
        && super::scanner::is_in_share(mac, whole, &segment.policy.listen)
}

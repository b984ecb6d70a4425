//! Finding a declared Device, which may have several MACs.

use std::{collections::BTreeSet, net::Ipv4Addr};

use arpscope_api::DeviceSpec;
use arpscope_model::Machine;
use arpscope_notation::Mac;

use super::{Finding, Lan, MergedBinding};

impl Lan {
    /// Whether a MAC looks like a repeater's, which answers for `expected` among other addresses.
    pub(crate) fn relays(&self, mac: Mac, expected: Ipv4Addr) -> bool {
        let answers_for_several = self.of(mac).filter(|binding| binding.state.is_present()).nth(1).is_some();
        answers_for_several || (self.of(mac).any(|binding| binding.ip == expected) && self.of(mac).nth(1).is_some())
    }

    /// A Device's bindings, its main MAC's first. Of a repeater's, only that at the expected address is the Device's.
    pub fn of_declared(&self, spec: &DeviceSpec) -> Vec<&MergedBinding> {
        let own = spec.mac.parse().into_iter().flat_map(|mac| self.of(mac));
        let others = spec.others().flat_map(|mac| {
            let only = spec.expected().filter(|&expected| self.relays(mac, expected));
            self.of(mac).filter(move |binding| only.is_none_or(|ip| binding.ip == ip))
        });
        own.chain(others).collect()
    }

    /// As [`Self::find`], by any of a Device's MACs.
    pub fn find_declared(&self, spec: &DeviceSpec, likely: &[Ipv4Addr]) -> Finding<'_> {
        self.find_among(&self.of_declared(spec), likely)
    }

    /// The observers that hear a Device which has no IPv4 address, such as a switch that speaks only LLDP. Empty if the
    /// Device has a binding, expects an address, or is a stray, because then it should answer ARP.
    pub fn overhearing(&self, spec: &DeviceSpec) -> BTreeSet<&str> {
        if spec.expected().is_some() || !self.of_declared(spec).is_empty() {
            return BTreeSet::new();
        }
        let overheard = spec.macs().filter(|&mac| self.machine(mac).is_some_and(|machine| !machine.stray));
        overheard.flat_map(|mac| self.heard_by(mac)).collect()
    }

    /// The identity of a Device's machine. A MAC with several addresses may be a repeater's, so it adds nothing.
    pub fn declared_machine(&self, spec: &DeviceSpec) -> Option<Machine> {
        let macs = spec.mac.parse().into_iter().chain(spec.others().filter(|&mac| self.of(mac).nth(1).is_none()));
        let mut machine = macs.filter_map(|mac| self.machine(mac)).reduce(|merged, other| merged.or(&other))?;
        if self.of_declared(spec).iter().any(|binding| binding.state.is_present()) {
            machine.last_seen = None;
        }
        Some(machine)
    }
}

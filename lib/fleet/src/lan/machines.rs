//! Merging what a LAN's observers know of each machine.

use std::collections::BTreeSet;

use arpscope_model::Machine;
use arpscope_notation::Mac;

use super::{Inventory, Lan};

impl Inventory {
    fn machine(&self, mac: Mac) -> Option<&Machine> {
        Some(&self.machines[self.machines.binary_search_by_key(&mac, |&(mac, _)| mac).ok()?].1)
    }
}

impl Lan {
    /// Merges what these inventories say of a MAC. The inventory with the best source takes precedence.
    fn reported_machine<'a>(inventories: impl Iterator<Item = &'a Inventory>, mac: Mac) -> Option<Machine> {
        let mut reported: Vec<&Machine> = inventories.filter_map(|inventory| inventory.machine(mac)).collect();
        reported.sort_by_key(|machine| machine.sources.iter().next());
        let (&first, others) = reported.split_first()?;
        Some(others.iter().fold(first.clone(), |merged, other| merged.or(other)))
    }

    /// A MAC's identity, apart from its bindings. A stale report still says what the machine is, but not where or when
    /// it was heard.
    pub fn machine(&self, mac: Mac) -> Option<Machine> {
        let mut machine = match (Self::reported_machine(self.current(), mac), Self::reported_machine(self.stale(), mac))
        {
            (Some(current), Some(stale)) => Machine {
                addresses: current.addresses.clone(),
                last_seen: current.last_seen,
                stray: current.stray,
                facts: current.facts.clone().or_earlier(&stale.facts),
                ..current.or(&stale)
            },
            (current, stale) => current.or(stale)?,
        };
        if self.of(mac).any(|binding| binding.state.is_present()) {
            machine.last_seen = None;
            machine.unconfirmed = false;
            machine.stray = false;
        }
        Some(machine).filter(|machine| *machine != Machine::default())
    }

    /// Whether every observer runs with `identify: Off`, so that the names which were learnt here must go.
    pub fn keeps_no_names(&self) -> bool {
        self.inventories().next().is_some() && self.inventories().all(|inventory| inventory.keeps_no_names)
    }

    /// Every MAC that a report lists, whether or not it has a binding.
    pub fn macs(&self) -> BTreeSet<Mac> {
        let described = self.inventories().flat_map(|inventory| &inventory.machines).map(|&(mac, _)| mac);
        self.bindings().iter().map(|binding| binding.mac).chain(described).collect()
    }

    /// The names of the observers that hear a machine with no binding now, in order.
    pub fn heard_by(&self, mac: Mac) -> impl Iterator<Item = &str> {
        let hears =
            move |inventory: &&Inventory| inventory.machine(mac).is_some_and(|machine| machine.last_seen.is_none());
        self.current().filter(hears).map(|inventory| inventory.name.as_str())
    }
}

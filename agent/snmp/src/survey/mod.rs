//! A Site's switches over time. Polls go in, and reports come out that change only when the LAN does. There is no I/O and
//! no clock here, and times are seconds since 1970.

mod bridge;
mod mac_table;
mod places;
mod port_watch;
#[cfg(test)]
mod tests;
mod topology;

use std::collections::BTreeMap;

use arpscope_model::SwitchReport;
use arpscope_notation::Mac;

use self::{bridge::Bridge, mac_table::PollNumber, places::Places, topology::Topology};
use crate::Reading;

/// All that is known of a Site's switches, by their names.
#[derive(Default)]
pub struct Survey {
    bridges: BTreeMap<String, Bridge>,
    places: Places,
    /// The MACs of the Site's nodes. The port that has one points to the root.
    node_macs: Vec<Mac>,
    polls: PollNumber,
}

impl Survey {
    /// A survey with no switches yet.
    pub fn new(node_macs: Vec<Mac>) -> Self {
        Self { node_macs, ..Self::default() }
    }

    /// Adds a switch, with the report that an earlier survey made of it.
    pub fn declare(&mut self, switch: &str, mut report: SwitchReport, now: i64) {
        self.places.restore(switch, &mut report, now);
        self.bridges.insert(switch.to_owned(), Bridge::restored(report));
    }

    /// Holds every place as it is, until this switch has been polled again.
    pub fn expect(&mut self, switch: &str) {
        if let Some(bridge) = self.bridges.get_mut(switch) {
            bridge.has_been_tried = false;
        }
    }

    /// Notes that a switch is not being polled. What is known of it stays.
    pub fn pass_over(&mut self, switch: &str) {
        if let Some(bridge) = self.bridges.get_mut(switch) {
            bridge.record(None, self.polls, 0);
        }
    }

    /// Takes a switch away, with the places on it.
    pub fn remove(&mut self, switch: &str) {
        self.bridges.remove(switch);
        self.places.forget(switch);
        for bridge in self.bridges.values_mut() {
            bridge.report.parent.take_if(|parent| parent.switch == switch);
        }
    }

    /// Forgets where a machine was up to a time. While a switch still has it in its table, it is placed anew.
    pub fn erase(&mut self, is_meant: impl Fn(Mac) -> bool, until: i64) {
        self.places.erase(is_meant, until);
    }

    /// Takes in a poll. With no reading, nothing that was known of the switch changes.
    pub fn record(&mut self, switch: &str, reading: Option<Reading>, now: i64) {
        let Some(bridge) = self.bridges.get_mut(switch) else { return };
        self.polls += 1;
        bridge.record(reading, self.polls, now);
        // Until each switch has been tried, the machines behind one would be taken for its neighbour's.
        if !self.bridges.values().all(|bridge| bridge.has_been_tried) {
            return;
        }
        let topology = Topology::of(&self.bridges, &self.node_macs);
        for (name, bridge) in &mut self.bridges {
            bridge.report.parent = topology.parent(name).cloned();
            bridge.mark_shared_ports(|port| topology.is_link(name, port), now);
        }
        self.places.update(&self.bridges, &topology, now);
    }

    /// What is known of a switch.
    pub fn report(&self, switch: &str) -> Option<SwitchReport> {
        let mut report = self.bridges.get(switch)?.report.clone();
        self.places.fill_in(switch, &mut report);
        Some(report)
    }
}

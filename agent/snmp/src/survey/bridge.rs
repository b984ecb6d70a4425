//! One switch, from poll to poll.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_model::{Label, Neighbour, PortLink, SwitchReport};
use arpscope_notation::Mac;

use super::{
    mac_table::{MacTable, PollNumber, Sighting},
    port_watch::PortWatch,
};
use crate::Reading;

/// The polls for which a switch has been read without a break.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) first: PollNumber,
    pub(super) last: PollNumber,
}

pub(super) struct Bridge {
    /// The report, without its MACs.
    pub(super) report: SwitchReport,
    pub(super) has_been_tried: bool,
    /// None if the last poll gave no reading.
    pub(super) run: Option<Run>,
    pub(super) own_macs: BTreeSet<Mac>,
    /// Every neighbour, with the port or aggregate that it is on.
    pub(super) neighbours: Vec<(Label, Neighbour)>,
    /// The last MAC table that was read. None before the first.
    table: Option<MacTable>,
    watches: BTreeMap<Label, PortWatch>,
}

impl Bridge {
    pub(super) fn restored(report: SwitchReport) -> Self {
        Self {
            own_macs: report.mac.into_iter().collect(),
            report,
            has_been_tried: false,
            run: None,
            neighbours: Vec::new(),
            table: None,
            watches: BTreeMap::new(),
        }
    }

    /// The MAC table, if the last poll read it.
    fn current_table(&self) -> Option<&MacTable> {
        self.table.as_ref().filter(|_| self.run.is_some())
    }

    pub(super) fn sightings(&self) -> impl Iterator<Item = Sighting<'_>> {
        self.current_table().into_iter().flat_map(MacTable::all)
    }

    pub(super) fn sightings_of(&self, mac: Mac) -> impl Iterator<Item = Sighting<'_>> {
        self.current_table().into_iter().flat_map(move |table| table.of(mac))
    }

    pub(super) fn port_of(&self, mac: Mac) -> Option<&Label> {
        self.sightings_of(mac).next().map(|sighting| sighting.port)
    }

    pub(super) fn record(&mut self, reading: Option<Reading>, poll: PollNumber, now: i64) {
        self.has_been_tried = true;
        let Some(reading) = reading else {
            self.run = None;
            return;
        };
        self.run = Some(Run { first: self.run.map_or(poll, |run| run.first), last: poll });
        self.record_ports(&reading, now);

        self.table = Some(MacTable::new(&reading.learnt, self.table.as_ref(), poll));
        // A router is a machine on some switch's port, like any other.
        self.own_macs = if reading.mac.is_some() { reading.own_macs } else { BTreeSet::new() };

        let report = &mut self.report;
        report.name = reading.name;
        report.model = reading.model;
        report.serial = reading.serial;
        report.firmware = reading.firmware;
        report.mac = reading.mac;
        // An entry that has aged out stays, so that its return is no change.
        report.arp_table.extend(&reading.arp_table);
        if report.arp_table.len() > SwitchReport::MAX_MACS {
            report.arp_table = reading.arp_table;
        }
    }

    fn record_ports(&mut self, reading: &Reading, now: i64) {
        let mut before = std::mem::take(&mut self.report.ports);
        self.watches.retain(|name, _| reading.ports.contains_key(name));
        self.neighbours.clear();
        for (name, read) in &reading.ports {
            let old = before.remove(name);
            let watch = self.watches.entry(name.clone()).or_insert_with(|| PortWatch::new(old.as_ref(), read, now));
            self.report.ports.insert(name.clone(), watch.next(old, read, now));
            let whole = read.port.aggregate.as_ref().unwrap_or(name);
            self.neighbours.extend(read.neighbours.iter().map(|neighbour| (whole.clone(), neighbour.clone())));
        }
    }

    /// Marks the ports that have more machines than their neighbours account for.
    pub(super) fn mark_shared_ports(&mut self, is_link: impl Fn(&str) -> bool, now: i64) {
        if self.run.is_none() {
            return;
        }
        let mut counts: BTreeMap<Label, usize> = BTreeMap::new();
        let mut last = None;
        // A router has its virtual MAC besides its own, and a phone has one MAC in two VLANs.
        for Sighting { mac, port, .. } in self.sightings().filter(|sighting| !sighting.mac.is_virtual()) {
            if last.replace((mac, port)) != Some((mac, port)) {
                *counts.entry(port.clone()).or_default() += 1;
            }
        }
        for (name, port) in self.report.ports.iter_mut().filter(|(_, port)| port.link == PortLink::Up) {
            if let Some(watch) = self.watches.get_mut(name) {
                port.shared = !is_link(name) && watch.is_shared(port, counts.get(name).copied().unwrap_or(0), now);
            }
        }
    }
}

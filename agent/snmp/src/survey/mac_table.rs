//! A switch's MAC table, as it is kept from poll to poll. Every switch of a LAN has all its MACs, so these entries are most
//! of a poller's data.

use std::collections::BTreeSet;

use arpscope_model::Label;
use arpscope_notation::Mac;

use crate::Learnt;

/// Counts the polls of all of a Site's switches, and so says which of two things was seen later. Zero is before the first.
pub(super) type PollNumber = u32;

/// An entry of the table.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub(super) mac: Mac,
    pub(super) vlan: Option<u16>,
    pub(super) port: &'a Label,
    /// The poll since which the entry has been there.
    pub(super) first: PollNumber,
}

/// A [`Sighting`] whose port is an index.
struct Entry {
    mac: Mac,
    vlan: Option<u16>,
    port: u16,
    first: PollNumber,
}

pub(super) struct MacTable {
    ports: Vec<Label>,
    /// In order of MAC.
    entries: Vec<Entry>,
}

impl MacTable {
    /// The table that a poll has read. With no `earlier` one, its entries have been there from the start.
    pub(super) fn new(learnt: &[Learnt], earlier: Option<&Self>, poll: PollNumber) -> Self {
        let ports: BTreeSet<&Label> = learnt.iter().map(|learnt| &learnt.port).collect();
        let ports: Vec<Label> = ports.into_iter().cloned().collect();
        let entry = |&Learnt { mac, vlan, ref port }: &Learnt| {
            let is_same = |old: &Sighting<'_>| (old.vlan, old.port) == (vlan, port);
            let first = earlier.map_or(0, |earlier| earlier.of(mac).find(is_same).map_or(poll, |old| old.first));
            Some(Entry { mac, vlan, port: ports.binary_search(port).ok()?.try_into().ok()?, first })
        };
        let mut entries = Vec::with_capacity(learnt.len());
        entries.extend(learnt.iter().filter_map(entry));
        Self { ports, entries }
    }

    fn sighting(&self, &Entry { mac, vlan, port, first }: &Entry) -> Sighting<'_> {
        Sighting { mac, vlan, port: &self.ports[usize::from(port)], first }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Sighting<'_>> {
        self.entries.iter().map(|entry| self.sighting(entry))
    }

    pub(super) fn of(&self, mac: Mac) -> impl Iterator<Item = Sighting<'_>> {
        let from_mac = &self.entries[self.entries.partition_point(|entry| entry.mac < mac)..];
        from_mac.iter().take_while(move |entry| entry.mac == mac).map(|entry| self.sighting(entry))
    }
}

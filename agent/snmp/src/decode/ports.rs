//! Which of a switch's interfaces are ports, what they are called, and how they are doing.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_model::{Duplex, Label, Neighbour, Poe, Port, PortLink, SwitchReport};

use super::vendor::{IfIndex, Vendor};
use crate::{
    PortReading,
    mib::*,
    tables::{Tables, Value, View},
};

/// The values of ifType for Ethernet, with the three obsolete ones that switches still use.
const ETHERNET: [u32; 4] = [6, 62, 69, 117];
const AGGREGATE: u32 = 161;
// The values of ifOperStatus and ifAdminStatus.
const UP: u32 = 1;
const DOWN: u32 = 2;
const UNKNOWN: u32 = 4;
const NOT_PRESENT: u32 = 6;

/// How a switch's interfaces relate to each other.
pub(super) struct Interfaces<'a> {
    main: &'a View,
    /// The port of each logical unit.
    units: BTreeMap<IfIndex, IfIndex>,
    /// The interface of each port number of the MAC table, in each view.
    port_maps: BTreeMap<Option<u16>, BTreeMap<u32, IfIndex>>,
    /// The aggregate of each member.
    aggregates: BTreeMap<IfIndex, IfIndex>,
}

impl<'a> Interfaces<'a> {
    pub(super) fn new(tables: &'a Tables, vendor: &dyn Vendor) -> Self {
        let main = &tables.main;
        let port_maps = tables.views().map(|(vlan, view)| (vlan, vendor.port_map(view))).collect();
        let mut interfaces = Self { main, units: vendor.units(main), port_maps, aggregates: BTreeMap::new() };
        let attached = main.numbered(ATTACHED_AGGREGATE).filter_map(|(member, to)| Some((member, to.number()?)));
        let stacked = main.rows(IF_STACK_STATUS).filter_map(|(index, status)| match *index {
            [higher, lower] if status.number() == Some(UP) => Some((lower, higher)),
            _ => None,
        });
        let pairs = stacked.chain(attached).map(|(member, to)| (interfaces.whole(member), interfaces.whole(to)));
        // A Catalyst gives its aggregates the type of any virtual interface.
        let is_member = |&(member, to): &(IfIndex, IfIndex)| {
            let is_attached = main.number(ATTACHED_AGGREGATE, &[member]) == Some(to) && interfaces.exists(to);
            interfaces.is_ethernet(member)
                && !interfaces.is_ethernet(to)
                && (is_attached || interfaces.is_aggregate(to))
        };
        interfaces.aggregates = pairs.filter(is_member).collect();
        interfaces
    }

    /// The interface itself, or the port that it is a unit of.
    pub(super) fn whole(&self, interface: IfIndex) -> IfIndex {
        self.units.get(&interface).copied().unwrap_or(interface)
    }

    /// The interface of a bridge port. A switch that has no map at all numbers its ports as its interfaces.
    pub(super) fn of_bridge_port(&self, vlan: Option<u16>, port: u32) -> Option<IfIndex> {
        let map = self.port_maps.get(&vlan)?;
        let interface = if map.is_empty() && vlan.is_none() { port } else { *map.get(&port)? };
        Some(self.whole(interface)).filter(|&interface| self.exists(interface))
    }

    fn status(&self, interface: IfIndex) -> Option<u32> {
        self.main.number(IF_OPER_STATUS, &[interface])
    }

    pub(super) fn exists(&self, interface: IfIndex) -> bool {
        self.status(interface).is_some_and(|status| status != NOT_PRESENT)
    }

    pub(super) fn is_up(&self, interface: IfIndex) -> bool {
        matches!(self.status(interface), Some(UP | UNKNOWN))
    }

    pub(super) fn is_ethernet(&self, interface: IfIndex) -> bool {
        self.main.number(IF_TYPE, &[interface]).is_some_and(|kind| ETHERNET.contains(&kind))
    }

    fn is_aggregate(&self, interface: IfIndex) -> bool {
        self.main.number(IF_TYPE, &[interface]) == Some(AGGREGATE)
    }

    /// The names of the interfaces that are ports. Those that are `in_use` have MACs or neighbours, and so certainly are.
    pub(super) fn port_names(&self, in_use: &BTreeSet<IfIndex>) -> BTreeMap<IfIndex, Label> {
        let bridged: BTreeSet<IfIndex> = self.port_maps.values().flatten().map(|(_, &to)| self.whole(to)).collect();
        let with_members: BTreeSet<IfIndex> = self.aggregates.values().copied().collect();
        let is_port = |interface: &IfIndex| {
            let is_wired = bridged.is_empty() || bridged.contains(interface) || self.aggregates.contains_key(interface);
            (self.is_ethernet(*interface) && is_wired)
                || with_members.contains(interface)
                || (self.is_aggregate(*interface) && self.is_up(*interface))
        };
        let others = self.main.numbered(IF_OPER_STATUS).map(|(interface, _)| interface).filter(is_port);
        let ports: BTreeSet<IfIndex> = others.chain(in_use.iter().copied()).filter(|&port| self.exists(port)).collect();

        let given = |port: IfIndex| self.main.text(IF_NAME, &[port]).or_else(|| self.main.text(IF_DESCR, &[port]));
        let mut namesakes: BTreeMap<Label, usize> = BTreeMap::new();
        for name in ports.iter().filter_map(|&port| given(port)) {
            *namesakes.entry(name).or_default() += 1;
        }
        let name = |port: IfIndex| match given(port) {
            Some(name) if namesakes[&name] == 1 => Some(name),
            Some(name) => Label::new(&format!("{port} ({name})")),
            None => Label::new(&port.to_string()),
        };
        ports.into_iter().filter_map(|port| Some((port, name(port)?))).take(SwitchReport::MAX_PORTS).collect()
    }

    pub(super) fn ports(
        &self,
        names: &BTreeMap<IfIndex, Label>,
        neighbours: &BTreeMap<IfIndex, Vec<Neighbour>>,
        poe: &BTreeMap<IfIndex, Poe>,
        vendor: &dyn Vendor,
    ) -> BTreeMap<Label, PortReading> {
        let untagged = vendor.untagged_vlans(self.main).into_iter().filter(|(_, vlan)| (1..4095).contains(vlan));
        let untagged: BTreeMap<IfIndex, u16> =
            untagged.map(|(interface, vlan)| (self.whole(interface), vlan)).collect();
        let reading = |interface: IfIndex, name: &Label| {
            let number = |column| self.main.get(column, &[interface]).and_then(Value::number::<u32>);
            let is_up = self.is_up(interface);
            let duplex = match number(DUPLEX_STATUS) {
                Some(2) => Some(Duplex::Half),
                Some(3) => Some(Duplex::Full),
                _ => None,
            };
            let port = Port {
                link: match number(IF_ADMIN_STATUS) {
                    _ if is_up => PortLink::Up,
                    Some(DOWN) => PortLink::Disabled,
                    _ => PortLink::Down,
                },
                speed: number(IF_HIGH_SPEED).filter(|speed| is_up && (1..=i32::MAX as u32).contains(speed)),
                duplex: duplex.filter(|_| is_up),
                vlan: untagged.get(&interface).copied(),
                description: self.main.text(IF_ALIAS, &[interface]).filter(|description| description != name),
                poe: poe.get(&interface).copied(),
                aggregate: self.aggregates.get(&interface).and_then(|aggregate| names.get(aggregate)).cloned(),
                ..Port::default()
            };
            PortReading {
                port,
                neighbours: neighbours.get(&interface).cloned().unwrap_or_default(),
                error_count: number(IF_IN_ERRORS).unwrap_or(0).wrapping_add(number(IF_OUT_ERRORS).unwrap_or(0)),
                last_change: number(IF_LAST_CHANGE),
            }
        };
        names.iter().map(|(&interface, name)| (name.clone(), reading(interface, name))).collect()
    }
}

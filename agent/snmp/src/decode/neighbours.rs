//! What announces itself on each port (IEEE 802.1AB).

use std::collections::BTreeMap;

use arpscope_model::{Label, Neighbour, NeighbourKind};
use arpscope_notation::Mac;

use super::vendor::{IfIndex, Vendor};
use super::{interfaces_by_name, ports::Interfaces};
use crate::{
    mib::*,
    tables::{Value, View},
};

/// The most neighbours that are kept of one port. An unmanaged switch passes on the announcements of all behind it.
const MAX_NEIGHBOURS: usize = 16;

fn kind(capabilities: Option<&Value>) -> NeighbourKind {
    const BRIDGE: u8 = 0x20;
    const ACCESS_POINT: u8 = 0x10;
    const PHONE: u8 = 0x04;
    let bits = match capabilities {
        Some(Value::Bytes(bytes)) => bytes.first().copied().unwrap_or(0),
        // A switch that gives a number has the bits as they are on the wire, which is the other way round.
        Some(&Value::Number(number)) => (number as u8).reverse_bits(),
        _ => 0,
    };
    let kinds =
        [(PHONE, NeighbourKind::Phone), (ACCESS_POINT, NeighbourKind::AccessPoint), (BRIDGE, NeighbourKind::Switch)];
    kinds.into_iter().find(|(bit, _)| bits & bit != 0).map_or(NeighbourKind::Other, |(_, kind)| kind)
}

/// A value that is text, and no binary address.
fn printable(value: &Value) -> Option<Label> {
    let text = str::from_utf8(value.bytes()?).ok()?.trim_end_matches('\0');
    Label::new(text).filter(|_| !text.contains(char::is_control))
}

/// The neighbour in one row of LLDP-MIB's table of remote systems.
pub(crate) fn lldp_neighbour(main: &View, index: &[u32]) -> Neighbour {
    let port_id = main.get(LLDP_REM_PORT_ID, index);
    let port_name = port_id.and_then(printable);
    // A MAC or a bare number means little to someone who stands before the switch.
    let is_telling = |name: &Label| name.parse::<Mac>().is_err() && name.parse::<u32>().is_err();
    let description = || main.text(LLDP_REM_PORT_DESC, index);
    // A phone's chassis is its IP address, and its port is its MAC.
    let port_mac = || port_id.filter(|_| port_name.is_none()).and_then(Value::mac);
    Neighbour {
        kind: kind(main.get(LLDP_REM_CAP_ENABLED, index)),
        name: main.text(LLDP_REM_SYS_NAME, index),
        mac: main.get(LLDP_REM_CHASSIS_ID, index).and_then(Value::mac).or_else(port_mac),
        port: port_name.clone().filter(is_telling).or_else(description).or(port_name.clone()),
    }
}

/// Finds the interface that LLDP means by a local port's number, which is a bridge port's on some switches, an ifIndex on
/// others, and neither on a few.
struct LocalPorts<'a> {
    main: &'a View,
    interfaces: &'a Interfaces<'a>,
    by_name: BTreeMap<Label, IfIndex>,
    /// None for a MAC that several interfaces have.
    by_mac: BTreeMap<Mac, Option<IfIndex>>,
}

impl<'a> LocalPorts<'a> {
    fn new(main: &'a View, interfaces: &'a Interfaces<'a>) -> Self {
        let mut by_mac = BTreeMap::new();
        for (interface, mac) in
            main.numbered(IF_PHYS_ADDRESS).filter_map(|(interface, mac)| Some((interface, mac.mac()?)))
        {
            by_mac.entry(mac).and_modify(|only| *only = None).or_insert(Some(interface));
        }
        Self { main, interfaces, by_name: interfaces_by_name(main), by_mac }
    }

    fn interface(&self, number: u32) -> Option<IfIndex> {
        let id = self.main.get(LLDP_LOC_PORT_ID, &[number]);
        let named = |column| self.by_name.get(&self.main.text(column, &[number])?).copied();
        let is_own_number = id.and_then(Value::text).is_some_and(|id| id.parse() == Ok(number));
        let found = named(LLDP_LOC_PORT_ID)
            .or_else(|| *self.by_mac.get(&id?.mac()?)?)
            .or_else(|| named(LLDP_LOC_PORT_DESC))
            .or((is_own_number && self.interfaces.is_ethernet(number)).then_some(number))
            .or_else(|| self.interfaces.of_bridge_port(None, number))
            .unwrap_or(number);
        Some(self.interfaces.whole(found)).filter(|&interface| self.interfaces.exists(interface))
    }
}

/// Each interface's neighbours, in order.
pub(super) fn by_interface(
    main: &View,
    interfaces: &Interfaces<'_>,
    vendor: &dyn Vendor,
) -> BTreeMap<IfIndex, Vec<Neighbour>> {
    let local_ports = LocalPorts::new(main, interfaces);
    let standard = main.rows(LLDP_REM_CHASSIS_ID).filter_map(|(index, _)| match *index {
        [_, port, _] => Some((local_ports.interface(port)?, lldp_neighbour(main, index))),
        _ => None,
    });
    let mut neighbours: BTreeMap<IfIndex, Vec<Neighbour>> = BTreeMap::new();
    for (interface, neighbour) in standard.chain(vendor.neighbours(main)) {
        let known = neighbours.entry(interface).or_default();
        // A neighbour may be listed twice, or by both LLDP and CDP.
        let is_same = |other: &Neighbour| match (other.mac, neighbour.mac) {
            (Some(one), Some(another)) => one == another,
            _ => other.name == neighbour.name,
        };
        if known.len() < MAX_NEIGHBOURS && !known.iter().any(is_same) {
            known.push(neighbour);
        }
    }
    neighbours.values_mut().for_each(|known| known.sort());
    neighbours
}

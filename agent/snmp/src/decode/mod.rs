//! From a switch's tables to a [`Reading`]. There is no I/O here, and any row may be nonsense.

mod macs;
mod neighbours;
mod ports;
mod power;
mod vendor;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_model::{Label, SwitchReport};
use arpscope_notation::{Mac, can_be_held};

use self::ports::Interfaces;
pub(crate) use self::{
    macs::mac_at_the_end,
    neighbours::lldp_neighbour,
    power::poe_state,
    vendor::{IfIndex, Vendor, standard_port_map, standard_untagged_vlans},
};
use crate::{
    Learnt, Reading,
    mib::*,
    tables::{Tables, Value, View},
};

/// The entity that is the switch, or the first member of a stack.
pub(crate) fn chassis(main: &View) -> Option<u32> {
    const CHASSIS: u32 = 3;
    main.numbered(ENT_CLASS).find(|(_, class)| class.number() == Some(CHASSIS)).map(|(entity, _)| entity)
}

/// The interfaces, by their short names and by their long ones.
pub(crate) fn interfaces_by_name(main: &View) -> BTreeMap<Label, IfIndex> {
    let names = main.numbered(IF_DESCR).chain(main.numbered(IF_NAME));
    names.filter_map(|(interface, name)| Some((name.text()?, interface))).collect()
}

fn arp_table(main: &View) -> BTreeMap<Ipv4Addr, Mac> {
    let address = |index: &[u32]| match *index {
        // In the newer table, an address has its type and its length before it.
        [_, a, b, c, d] | [_, 1, 4, a, b, c, d] => {
            let [a, b, c, d] = [a, b, c, d].map(|arc| u8::try_from(arc).ok());
            Some(Ipv4Addr::new(a?, b?, c?, d?)).filter(|&ip| can_be_held(ip))
        }
        _ => None,
    };
    let rows = main.rows(NET_TO_MEDIA).chain(main.rows(NET_TO_PHYSICAL));
    rows.filter_map(|(index, mac)| Some((address(index)?, mac.mac()?))).take(SwitchReport::MAX_MACS).collect()
}

pub(crate) fn decode(tables: &Tables, vendor: &dyn Vendor) -> Reading {
    let main = &tables.main;
    let interfaces = Interfaces::new(tables, vendor);
    let entries = macs::entries(tables, &interfaces, vendor);
    let neighbours = neighbours::by_interface(main, &interfaces, vendor);
    let in_use = entries.iter().map(|entry| entry.interface).chain(neighbours.keys().copied()).collect();
    let names = interfaces.port_names(&in_use);

    let scalars = [BRIDGE_ADDRESS, LLDP_CHASSIS_ID].into_iter().filter_map(|column| main.get(column, &[0]));
    let addresses = scalars.chain(main.numbered(IF_PHYS_ADDRESS).map(|(_, mac)| mac)).filter_map(Value::mac);
    // Two routers share a virtual MAC, so it tells neither from the other.
    let addresses: Vec<Mac> = addresses.filter(|mac| !mac.is_virtual()).collect();
    let is_bridge = main.has(BASE_PORT_IF_INDEX) || !entries.is_empty();
    let own_macs: BTreeSet<Mac> = addresses.iter().copied().collect();

    // A link that goes down flushes what was learnt on it, so what is left there was configured by hand.
    let learnt = entries.iter().filter(|entry| !own_macs.contains(&entry.mac) && interfaces.is_up(entry.interface));
    let learnt = learnt.filter_map(|entry| {
        Some(Learnt { mac: entry.mac, vlan: entry.vlan, port: names.get(&entry.interface)?.clone() })
    });
    let mut learnt: Vec<Learnt> = learnt.collect();
    learnt.sort_unstable();
    learnt.dedup();

    let of_chassis = |column| main.text(column, &[chassis(main)?]);
    Reading {
        name: main.text(SYS_NAME, &[0]),
        model: of_chassis(ENT_MODEL).or_else(|| main.text(SYS_DESCR, &[0])),
        serial: of_chassis(ENT_SERIAL),
        firmware: of_chassis(ENT_SOFTWARE),
        mac: addresses.first().copied().filter(|_| is_bridge),
        own_macs,
        ports: interfaces.ports(&names, &neighbours, &power::by_interface(main, &interfaces, &names, vendor), vendor),
        learnt,
        arp_table: arp_table(main),
    }
}

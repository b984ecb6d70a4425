//! Cisco. A Catalyst has a bridge for each VLAN, and its plain view shows only VLAN 1, with no error. Cisco's small
//! switches lack the tables that are named here, and follow the standards.

use std::collections::BTreeMap;

use arpscope_model::{Neighbour, NeighbourKind, Poe};

use crate::{
    decode::{IfIndex, Vendor, interfaces_by_name, poe_state, standard_untagged_vlans},
    mib::{Column, ENT_NAME, POE_STATUS, Table, When},
    tables::{Value, View},
};

/// The index is the VTP domain, and then the VLAN.
const VTP_VLAN_STATE: Column = Column("1.3.6.1.4.1.9.9.46.1.3.1.1.2");
const ACCESS_VLAN: Column = Column("1.3.6.1.4.1.9.9.68.1.2.2.1.2");
/// The index is the ifIndex, and then a serial number.
const CDP_DEVICE: Column = Column("1.3.6.1.4.1.9.9.23.1.2.1.1.6");
const CDP_PORT: Column = Column("1.3.6.1.4.1.9.9.23.1.2.1.1.7");
const CDP_CAPABILITIES: Column = Column("1.3.6.1.4.1.9.9.23.1.2.1.1.9");
/// The entity of each row of the standard PoE table.
const POE_ENTITY: Column = Column("1.3.6.1.4.1.9.9.402.1.2.1.11");

const OPERATIONAL: u32 = 1;

pub(super) struct Cisco;

fn kind(capabilities: Option<&[u8]>) -> NeighbourKind {
    const TRANSPARENT_BRIDGE: u8 = 0x02;
    const SWITCH: u8 = 0x08;
    const PHONE: u8 = 0x80;
    match capabilities.and_then(<[u8]>::last).copied().unwrap_or(0) {
        bits if bits & PHONE != 0 => NeighbourKind::Phone,
        bits if bits & SWITCH != 0 => NeighbourKind::Switch,
        bits if bits & TRANSPARENT_BRIDGE != 0 => NeighbourKind::AccessPoint,
        _ => NeighbourKind::Other,
    }
}

impl Vendor for Cisco {
    fn tables(&self) -> &'static [Table] {
        const TABLES: [Table; 4] = [
            Table::essential("VLANs", When::Rarely, &[VTP_VLAN_STATE]),
            Table::optional("access VLANs", When::Relinked, &[ACCESS_VLAN]),
            Table::optional("CDP neighbours", When::Always, &[CDP_DEVICE, CDP_PORT, CDP_CAPABILITIES]),
            Table::optional("PoE ports", When::Rarely, &[POE_ENTITY, ENT_NAME]),
        ];
        &TABLES
    }

    fn vlan_views(&self, main: &View) -> Vec<u16> {
        let active = main.rows(VTP_VLAN_STATE).filter(|(_, state)| state.number() == Some(OPERATIONAL));
        let vlans = active.filter_map(|(index, _)| u16::try_from(*index.last()?).ok());
        // Asking for the VLANs of Token Ring and FDDI makes the switch log failed logins.
        vlans.filter(|vlan| matches!(vlan, 2..=1001 | 1006..=4094)).collect()
    }

    fn main_vlan(&self, main: &View) -> Option<u16> {
        main.has(VTP_VLAN_STATE).then_some(1)
    }

    fn untagged_vlans(&self, main: &View) -> BTreeMap<IfIndex, u16> {
        let access = main.numbered(ACCESS_VLAN).filter_map(|(interface, vlan)| Some((interface, vlan.number()?)));
        standard_untagged_vlans(main).into_iter().chain(access).collect()
    }

    fn neighbours(&self, main: &View) -> Vec<(IfIndex, Neighbour)> {
        let neighbour = |(index, device): (&[u32], &Value)| {
            let kind = kind(main.get(CDP_CAPABILITIES, index).and_then(Value::bytes));
            Some((
                *index.first()?,
                Neighbour { kind, name: device.text(), mac: None, port: main.text(CDP_PORT, index) },
            ))
        };
        main.rows(CDP_DEVICE).filter_map(neighbour).collect()
    }

    fn poe(&self, main: &View) -> Option<BTreeMap<IfIndex, Poe>> {
        let interfaces = interfaces_by_name(main);
        let of_row = |(index, entity): (&[u32], &Value)| {
            let interface = interfaces.get(&main.text(ENT_NAME, &[entity.number()?])?)?;
            Some((*interface, poe_state(main.number(POE_STATUS, index)?)))
        };
        main.has(POE_ENTITY).then(|| main.rows(POE_ENTITY).filter_map(of_row).collect())
    }
}

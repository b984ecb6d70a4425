//! Where a vendor may depart from the standards. Each method's default is the standard.

use std::collections::BTreeMap;

use arpscope_model::{Neighbour, Poe};

use crate::{
    mib::{BASE_PORT_IF_INDEX, PVID, Table},
    tables::{Value, View},
};

/// The number of one of a switch's interfaces.
pub(crate) type IfIndex = u32;

pub(crate) trait Vendor: Sync {
    /// The vendor's own tables.
    fn tables(&self) -> &'static [Table] {
        &[]
    }

    /// The VLANs whose MAC tables are in views of their own.
    fn vlan_views(&self, _main: &View) -> Vec<u16> {
        Vec::new()
    }

    /// The VLAN of the main view's MAC table, if that table names none.
    fn main_vlan(&self, _main: &View) -> Option<u16> {
        None
    }

    /// The interface of each port number that a view's MAC table uses.
    fn port_map(&self, view: &View) -> BTreeMap<u32, IfIndex> {
        standard_port_map(view)
    }

    /// The port that a logical interface is a unit of.
    fn units(&self, _main: &View) -> BTreeMap<IfIndex, IfIndex> {
        BTreeMap::new()
    }

    /// The VLAN of each filtering database, where the standard table lacks it.
    fn vlans_of_databases(&self, _main: &View) -> BTreeMap<u32, u16> {
        BTreeMap::new()
    }

    /// Each port's untagged VLAN.
    fn untagged_vlans(&self, main: &View) -> BTreeMap<IfIndex, u16> {
        standard_untagged_vlans(main)
    }

    /// The neighbours that the standard LLDP table lacks.
    fn neighbours(&self, _main: &View) -> Vec<(IfIndex, Neighbour)> {
        Vec::new()
    }

    /// Each port's PoE. None if the standard table has it.
    fn poe(&self, _main: &View) -> Option<BTreeMap<IfIndex, Poe>> {
        None
    }
}

pub(crate) fn standard_port_map(view: &View) -> BTreeMap<u32, IfIndex> {
    view.numbered(BASE_PORT_IF_INDEX).filter_map(|(port, interface)| Some((port, interface.number()?))).collect()
}

pub(crate) fn standard_untagged_vlans(main: &View) -> BTreeMap<IfIndex, u16> {
    let of_port = |(port, vlan): (u32, &Value)| Some((main.number(BASE_PORT_IF_INDEX, &[port])?, vlan.number()?));
    main.numbered(PVID).filter_map(of_port).collect()
}

//! The MAC table (RFC 4188 and RFC 4363).

use std::collections::BTreeMap;

use arpscope_notation::Mac;

use super::{
    ports::Interfaces,
    vendor::{IfIndex, Vendor},
};
use crate::{
    mib::{Q_FDB_PORT, Q_FDB_STATUS, TP_FDB_PORT, TP_FDB_STATUS, VLAN_FDB_ID},
    tables::{Tables, View},
};

// The statuses of entries that are no machine's.
const INVALID: u32 = 2;
const THE_SWITCH_ITSELF: u32 = 4;

pub(super) struct Entry {
    pub(super) mac: Mac,
    pub(super) vlan: Option<u16>,
    pub(super) interface: IfIndex,
}

/// The MAC that ends an index. Some switches put its length before it.
pub(crate) fn mac_at_the_end(index: &[u32]) -> Option<Mac> {
    let [a, b, c, d, e, f] = index.last_chunk::<6>()?.map(|arc| u8::try_from(arc).ok());
    Some(Mac([a?, b?, c?, d?, e?, f?])).filter(|mac| mac.can_be_held())
}

/// The VLAN of each filtering database. It is None where several VLANs share the database.
fn vlans_of_databases(main: &View, vendor: &dyn Vendor) -> BTreeMap<u32, Option<u16>> {
    let mut vlans = BTreeMap::new();
    for (index, database) in main.rows(VLAN_FDB_ID) {
        let vlan = index.last().and_then(|&vlan| u16::try_from(vlan).ok());
        if let Some(database) = database.number() {
            vlans
                .entry(database)
                .and_modify(|known: &mut Option<u16>| *known = known.filter(|&known| Some(known) == vlan))
                .or_insert(vlan);
        }
    }
    vlans.extend(vendor.vlans_of_databases(main).into_iter().map(|(database, vlan)| (database, Some(vlan))));
    vlans
}

pub(super) fn entries(tables: &Tables, interfaces: &Interfaces<'_>, vendor: &dyn Vendor) -> Vec<Entry> {
    let vlans = vlans_of_databases(&tables.main, vendor);
    // A switch that doesn't list its databases numbers them as its VLANs.
    let vlan_of = |database: u32| if vlans.is_empty() { database.try_into().ok() } else { *vlans.get(&database)? };
    let main_vlan = vendor.main_vlan(&tables.main);
    let mut entries = Vec::new();
    for (view_vlan, view) in tables.views() {
        let has_databases = view.has(Q_FDB_PORT);
        let (ports, statuses) = if has_databases { (Q_FDB_PORT, Q_FDB_STATUS) } else { (TP_FDB_PORT, TP_FDB_STATUS) };
        let rows = view
            .rows(ports)
            .filter(|(index, _)| !matches!(view.number(statuses, index), Some(INVALID | THE_SWITCH_ITSELF)));
        entries.extend(rows.filter_map(|(index, port)| {
            let vlan = if has_databases { vlan_of(*index.first()?) } else { view_vlan.or(main_vlan) };
            Some(Entry {
                mac: mac_at_the_end(index)?,
                vlan: vlan.filter(|vlan| (1..4095).contains(vlan)),
                interface: interfaces.of_bridge_port(view_vlan, port.number().filter(|&port| port != 0)?)?,
            })
        }));
    }
    entries
}

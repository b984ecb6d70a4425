//! TP-Link's JetStream and Omada switches. Their tables use the numbers on the front panel, and neighbours and PoE are in
//! private MIBs.

use std::collections::BTreeMap;

use arpscope_model::{Neighbour, NeighbourKind, Poe};

use crate::{
    decode::{IfIndex, Vendor, standard_port_map},
    mib::{Column, Table, When},
    tables::{Value, View},
};

/// The index is the ifIndex, and then a serial number.
const NEIGHBOUR_CHASSIS: Column = Column("1.3.6.1.4.1.11863.6.35.1.2.2.1.4");
const NEIGHBOUR_PORT: Column = Column("1.3.6.1.4.1.11863.6.35.1.2.2.1.6");
const NEIGHBOUR_NAME: Column = Column("1.3.6.1.4.1.11863.6.35.1.2.2.1.9");
/// The capabilities, in words.
const NEIGHBOUR_CAPABILITIES: Column = Column("1.3.6.1.4.1.11863.6.35.1.2.2.1.12");
const POWER_STATUS: Column = Column("1.3.6.1.4.1.11863.6.56.1.1.2.1.1.11");

/// The ifIndex of a port is its number on the front panel, plus this.
const FRONT_PANEL: IfIndex = 49152;

pub(super) struct TpLink;

impl Vendor for TpLink {
    fn tables(&self) -> &'static [Table] {
        const NEIGHBOURS: [Column; 4] = [NEIGHBOUR_CHASSIS, NEIGHBOUR_PORT, NEIGHBOUR_NAME, NEIGHBOUR_CAPABILITIES];
        const TABLES: [Table; 2] = [
            Table::optional("LLDP neighbours", When::Always, &NEIGHBOURS),
            Table::optional("PoE", When::Always, &[POWER_STATUS]),
        ];
        &TABLES
    }

    fn port_map(&self, view: &View) -> BTreeMap<u32, IfIndex> {
        let standard = standard_port_map(view);
        let by_panel =
            standard.values().filter_map(|&interface| Some((interface.checked_sub(FRONT_PANEL)?, interface)));
        by_panel.chain(standard.clone()).collect()
    }

    fn neighbours(&self, main: &View) -> Vec<(IfIndex, Neighbour)> {
        let neighbour = |(index, chassis): (&[u32], &Value)| {
            let words = main.text(NEIGHBOUR_CAPABILITIES, index).map(|words| words.to_lowercase()).unwrap_or_default();
            let kinds = [
                ("phone", NeighbourKind::Phone),
                ("wlan", NeighbourKind::AccessPoint),
                ("bridge", NeighbourKind::Switch),
            ];
            let kind =
                kinds.iter().find(|(word, _)| words.contains(word)).map_or(NeighbourKind::Other, |&(_, kind)| kind);
            let [name, port] = [NEIGHBOUR_NAME, NEIGHBOUR_PORT].map(|column| main.text(column, index));
            Some((*index.first()?, Neighbour { kind, name, mac: chassis.mac(), port }))
        };
        main.rows(NEIGHBOUR_CHASSIS).filter_map(neighbour).collect()
    }

    fn poe(&self, main: &View) -> Option<BTreeMap<IfIndex, Poe>> {
        let of_port = |(port, status): (u32, &Value)| {
            let state = match status.number::<u32>()? {
                2 => Poe::Delivering,
                // An overload, a short circuit, a wrong voltage, broken hardware or heat. 5 is a device that takes no power.
                3 | 4 | 6..=9 => Poe::Fault,
                _ => Poe::Off,
            };
            Some((port.checked_add(FRONT_PANEL)?, state))
        };
        main.has(POWER_STATUS).then(|| main.numbered(POWER_STATUS).filter_map(of_port).collect())
    }
}

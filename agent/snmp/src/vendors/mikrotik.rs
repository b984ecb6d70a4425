//! MikroTik. Some releases of RouterOS put an ifIndex where the standards have a bridge port, and list neighbours by a
//! serial number alone.

use std::collections::BTreeMap;

use arpscope_model::Neighbour;

use crate::{
    decode::{IfIndex, Vendor, lldp_neighbour, mac_at_the_end, standard_port_map},
    mib::{Column, IF_OPER_STATUS, IF_PHYS_ADDRESS, LLDP_REM_CHASSIS_ID, Q_FDB_PORT, TP_FDB_PORT, Table, When},
    tables::{Value, View},
};

const NEIGHBOUR_INTERFACE: Column = Column("1.3.6.1.4.1.14988.1.1.11.1.1.8");

pub(super) struct MikroTik;

impl Vendor for MikroTik {
    fn tables(&self) -> &'static [Table] {
        const TABLES: [Table; 1] = [Table::optional("neighbours", When::Always, &[NEIGHBOUR_INTERFACE])];
        &TABLES
    }

    /// The table has the switch's own MACs too, each on its own interface. Those show which numbers it uses.
    fn port_map(&self, view: &View) -> BTreeMap<u32, IfIndex> {
        let proof = |map: &BTreeMap<u32, IfIndex>| {
            let fits = |&(index, port): &(&[u32], &Value)| {
                let interface = port.number().and_then(|port| map.get(&port));
                let own = interface.and_then(|&interface| view.get(IF_PHYS_ADDRESS, &[interface])?.mac());
                own.is_some() && own == mac_at_the_end(index)
            };
            view.rows(Q_FDB_PORT).chain(view.rows(TP_FDB_PORT)).filter(fits).count()
        };
        let standard = standard_port_map(view);
        let direct = view.numbered(IF_OPER_STATUS).map(|(interface, _)| (interface, interface)).collect();
        if proof(&direct) > proof(&standard) { direct } else { standard }
    }

    fn neighbours(&self, main: &View) -> Vec<(IfIndex, Neighbour)> {
        let neighbour = |(row, _)| Some((main.number(NEIGHBOUR_INTERFACE, &[row])?, lldp_neighbour(main, &[row])));
        main.numbered(LLDP_REM_CHASSIS_ID).filter_map(neighbour).collect()
    }
}

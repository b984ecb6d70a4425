//! Juniper. Bridge ports and the members of aggregates are logical units, such as `ge-0/0/1.0`, and a private table has
//! the VLANs.

use std::collections::BTreeMap;

use crate::{
    decode::{IfIndex, Vendor, interfaces_by_name},
    mib::{Column, IF_NAME, Table, When},
    tables::{Value, View},
};

const VLAN_TAG: Column = Column("1.3.6.1.4.1.2636.3.48.1.3.1.1.3");
const VLAN_FDB_ID: Column = Column("1.3.6.1.4.1.2636.3.48.1.3.1.1.5");
/// The tag of each filtering database, in the Junos releases that lack the table above.
const OLDER_VLAN_TAG: Column = Column("1.3.6.1.4.1.2636.3.40.1.5.1.5.1.5");

pub(super) struct Juniper;

impl Vendor for Juniper {
    fn tables(&self) -> &'static [Table] {
        const TABLES: [Table; 2] = [
            Table::essential("VLANs", When::Rarely, &[VLAN_TAG, VLAN_FDB_ID]),
            Table::essential("VLANs", When::Rarely, &[OLDER_VLAN_TAG]),
        ];
        &TABLES
    }

    fn units(&self, main: &View) -> BTreeMap<IfIndex, IfIndex> {
        let interfaces = interfaces_by_name(main);
        let of_unit =
            |(unit, name): (IfIndex, &Value)| Some((unit, *interfaces.get(name.text()?.rsplit_once('.')?.0)?));
        main.numbered(IF_NAME).filter_map(of_unit).collect()
    }

    fn vlans_of_databases(&self, main: &View) -> BTreeMap<u32, u16> {
        // Without its column, a database's ID is the VLAN's row in the upper 16 bits.
        let database = |row: u32| main.number(VLAN_FDB_ID, &[row]).or(row.checked_mul(1 << 16));
        let newer = main.numbered(VLAN_TAG).filter_map(|(row, tag)| Some((database(row)?, tag.number()?)));
        let older = main.numbered(OLDER_VLAN_TAG).filter_map(|(database, tag)| Some((database, tag.number()?)));
        older.chain(newer).collect()
    }
}

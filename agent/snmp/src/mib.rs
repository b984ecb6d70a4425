//! The standard objects that are read, under the names that their MIBs give them.

/// The OID of a table's column, or of a scalar without its final zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column(pub(crate) &'static str);

impl Column {
    pub(crate) fn arcs(self) -> Vec<u32> {
        self.0.split('.').filter_map(|arc| arc.parse().ok()).collect()
    }
}

/// When a table is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum When {
    Always,
    /// After a link has gone up or down.
    Relinked,
    /// At first, after a restart of the switch or a change in its interfaces, and now and then.
    Rarely,
}

/// Some columns that are read together.
pub(crate) struct Table {
    /// What messages call the table.
    pub(crate) name: &'static str,
    pub(crate) when: When,
    /// Whether a machine could be put on a wrong port without this table.
    pub(crate) is_essential: bool,
    /// If the first column is empty, the others are not asked for.
    pub(crate) columns: &'static [Column],
}

impl Table {
    pub(crate) const fn essential(name: &'static str, when: When, columns: &'static [Column]) -> Self {
        Self { name, when, is_essential: true, columns }
    }

    pub(crate) const fn optional(name: &'static str, when: When, columns: &'static [Column]) -> Self {
        Self { name, when, is_essential: false, columns }
    }
}

// SNMPv2-MIB (RFC 3418).
pub(crate) const SYS_DESCR: Column = Column("1.3.6.1.2.1.1.1");
pub(crate) const SYS_OBJECT_ID: Column = Column("1.3.6.1.2.1.1.2");
pub(crate) const SYS_UP_TIME: Column = Column("1.3.6.1.2.1.1.3");
pub(crate) const SYS_NAME: Column = Column("1.3.6.1.2.1.1.5");

// IF-MIB (RFC 2863) and EtherLike-MIB (RFC 3635). The index is the ifIndex.
pub(crate) const IF_DESCR: Column = Column("1.3.6.1.2.1.2.2.1.2");
pub(crate) const IF_TYPE: Column = Column("1.3.6.1.2.1.2.2.1.3");
pub(crate) const IF_PHYS_ADDRESS: Column = Column("1.3.6.1.2.1.2.2.1.6");
pub(crate) const IF_ADMIN_STATUS: Column = Column("1.3.6.1.2.1.2.2.1.7");
pub(crate) const IF_OPER_STATUS: Column = Column("1.3.6.1.2.1.2.2.1.8");
pub(crate) const IF_LAST_CHANGE: Column = Column("1.3.6.1.2.1.2.2.1.9");
pub(crate) const IF_IN_ERRORS: Column = Column("1.3.6.1.2.1.2.2.1.14");
pub(crate) const IF_OUT_ERRORS: Column = Column("1.3.6.1.2.1.2.2.1.20");
pub(crate) const IF_NAME: Column = Column("1.3.6.1.2.1.31.1.1.1.1");
pub(crate) const IF_HIGH_SPEED: Column = Column("1.3.6.1.2.1.31.1.1.1.15");
pub(crate) const IF_ALIAS: Column = Column("1.3.6.1.2.1.31.1.1.1.18");
/// The index is the higher interface, and then the lower.
pub(crate) const IF_STACK_STATUS: Column = Column("1.3.6.1.2.1.31.1.2.1.3");
pub(crate) const DUPLEX_STATUS: Column = Column("1.3.6.1.2.1.10.7.2.1.19");
/// dot3adAggPortAttachedAggID, of IEEE 802.1AX.
pub(crate) const ATTACHED_AGGREGATE: Column = Column("1.2.840.10006.300.43.1.2.1.1.13");

// BRIDGE-MIB (RFC 4188) and Q-BRIDGE-MIB (RFC 4363). A bridge port's number is no ifIndex.
pub(crate) const BRIDGE_ADDRESS: Column = Column("1.3.6.1.2.1.17.1.1");
pub(crate) const BASE_PORT_IF_INDEX: Column = Column("1.3.6.1.2.1.17.1.4.1.2");
/// The index is the MAC.
pub(crate) const TP_FDB_PORT: Column = Column("1.3.6.1.2.1.17.4.3.1.2");
pub(crate) const TP_FDB_STATUS: Column = Column("1.3.6.1.2.1.17.4.3.1.3");
/// The index is the filtering database's ID, and then the MAC.
pub(crate) const Q_FDB_PORT: Column = Column("1.3.6.1.2.1.17.7.1.2.2.1.2");
pub(crate) const Q_FDB_STATUS: Column = Column("1.3.6.1.2.1.17.7.1.2.2.1.3");
/// The index is a time mark, and then the VLAN.
pub(crate) const VLAN_FDB_ID: Column = Column("1.3.6.1.2.1.17.7.1.4.2.1.3");
pub(crate) const PVID: Column = Column("1.3.6.1.2.1.17.7.1.4.5.1.1");

// LLDP-MIB (IEEE 802.1AB). A neighbour's index is a time mark, the local port's number, and a serial number.
pub(crate) const LLDP_CHASSIS_ID: Column = Column("1.0.8802.1.1.2.1.3.2");
pub(crate) const LLDP_LOC_PORT_ID: Column = Column("1.0.8802.1.1.2.1.3.7.1.3");
pub(crate) const LLDP_LOC_PORT_DESC: Column = Column("1.0.8802.1.1.2.1.3.7.1.4");
pub(crate) const LLDP_REM_CHASSIS_ID: Column = Column("1.0.8802.1.1.2.1.4.1.1.5");
pub(crate) const LLDP_REM_PORT_ID: Column = Column("1.0.8802.1.1.2.1.4.1.1.7");
pub(crate) const LLDP_REM_PORT_DESC: Column = Column("1.0.8802.1.1.2.1.4.1.1.8");
pub(crate) const LLDP_REM_SYS_NAME: Column = Column("1.0.8802.1.1.2.1.4.1.1.9");
pub(crate) const LLDP_REM_CAP_ENABLED: Column = Column("1.0.8802.1.1.2.1.4.1.1.12");

/// pethPsePortDetectionStatus (RFC 3621). The index is a group and a port, which is no ifIndex.
pub(crate) const POE_STATUS: Column = Column("1.3.6.1.2.1.105.1.1.1.6");

// ENTITY-MIB (RFC 6933). Its logical table is never read, because that holds the community.
pub(crate) const ENT_CLASS: Column = Column("1.3.6.1.2.1.47.1.1.1.1.5");
pub(crate) const ENT_NAME: Column = Column("1.3.6.1.2.1.47.1.1.1.1.7");
pub(crate) const ENT_SOFTWARE: Column = Column("1.3.6.1.2.1.47.1.1.1.1.10");
pub(crate) const ENT_SERIAL: Column = Column("1.3.6.1.2.1.47.1.1.1.1.11");
pub(crate) const ENT_MODEL: Column = Column("1.3.6.1.2.1.47.1.1.1.1.13");

// IP-MIB (RFC 4293). Either index ends with the address.
pub(crate) const NET_TO_MEDIA: Column = Column("1.3.6.1.2.1.4.22.1.2");
pub(crate) const NET_TO_PHYSICAL: Column = Column("1.3.6.1.2.1.4.35.1.4");

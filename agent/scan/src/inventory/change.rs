//! What a monitor has to tell.

use std::net::Ipv4Addr;

use arpscope_notation::Mac;

/// Something that happened to the device with this address and MAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub kind: ChangeKind,
    pub ip: Ipv4Addr,
    pub mac: Mac,
    /// Seconds since 1970.
    pub at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// Stands for every discovery of the first sweep. The address and MAC say nothing.
    FirstSweep {
        online: usize,
    },
    Discovered,
    Offline,
    Online,
    AddressChanged {
        from: Ipv4Addr,
    },
    MacChanged {
        from: Mac,
    },
    Conflict {
        rival: Mac,
    },
    ConflictResolved,
}

//! What happened on a segment.

use std::net::Ipv4Addr;

use arpscope_notation::Mac;

/// Something that happened to the binding with this address and MAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// The binding's address.
    pub ip: Ipv4Addr,
    /// The binding's MAC.
    pub mac: Mac,
    /// When it happened, in seconds since 1970.
    pub at: i64,
}

/// What can happen to a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// The first sweep has ended. This stands for all that it found, and the change's address and MAC are zero.
    FirstSweep {
        /// How many addresses are in use.
        online: usize,
    },
    /// It was heard for the first time.
    Discovered,
    /// It stopped answering.
    Offline,
    /// It answers again.
    Online,
    /// Its MAC moved here from another address.
    AddressChanged {
        /// The address that it left.
        from: Ipv4Addr,
    },
    /// Its MAC took the address over.
    MacChanged {
        /// The MAC that held the address.
        from: Mac,
    },
    /// Another machine holds its address too.
    Conflict {
        /// The other machine's MAC.
        rival: Mac,
    },
    /// Its address is no longer in conflict.
    ConflictResolved,
}

impl ChangeKind {
    /// Every value of [`Self::reason`].
    pub const REASONS: &[&str] = &[
        "FirstSweepDone",
        "DeviceDiscovered",
        "DeviceOffline",
        "DeviceOnline",
        "AddressChanged",
        "MacChanged",
        "AddressConflict",
        "ConflictResolved",
    ];

    /// Its name in Events, logs and metrics.
    pub fn reason(self) -> &'static str {
        Self::REASONS[match self {
            Self::FirstSweep { .. } => 0,
            Self::Discovered => 1,
            Self::Offline => 2,
            Self::Online => 3,
            Self::AddressChanged { .. } => 4,
            Self::MacChanged { .. } => 5,
            Self::Conflict { .. } => 6,
            Self::ConflictResolved => 7,
        }]
    }

    /// Whether its Event is a Warning.
    pub fn is_warning(self) -> bool {
        matches!(self, Self::Offline | Self::Conflict { .. } | Self::MacChanged { .. })
    }
}

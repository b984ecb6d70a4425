//! Something that happened on a LAN.
//!
//! One type feeds the journal, Kubernetes Events, logs, metrics and history. Match it without a `_` arm, so that the
//! compiler lists every place that a new kind concerns.

use std::net::{IpAddr, Ipv4Addr};

use arpscope_notation::Mac;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumDiscriminants, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::{Evidence, Fault, FaultKind, Label};

/// A change, with the machine that it concerns and its time. Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// When the change happened.
    pub at: i64,
    /// The change that happened.
    pub change: Change,
    /// The machine that the event is about. None for an event of a whole segment or agent.
    pub mac: Option<Mac>,
    /// The machine's address.
    pub ip: Option<IpAddr>,
    /// When the machine that went silent was last heard, or when the outage, conflict, fault or unobserved time began.
    pub since: Option<i64>,
}

/// A change on a LAN. A variant's name is stored in journals and databases, and documented: never rename one.
#[derive(Clone, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(name(EventKind))]
#[strum_discriminants(derive(Display, EnumIter, EnumString, IntoStaticStr, Serialize, Deserialize, JsonSchema))]
#[strum_discriminants(doc = "The kind of an event.")]
pub enum Change {
    /// The agent keeps a journal from here on. Without this, a quiet LAN would look like an agent that keeps none.
    JournalBegan,
    /// This stands in for an entry that held a name, so that a reader doesn't take the hole for lost changes.
    Erased,
    /// The first sweep has ended. This one event stands for all that the sweep found.
    FirstSweepDone {
        /// How many addresses are in use.
        online: usize,
    },
    /// A machine stopped answering.
    DeviceOffline,
    /// A machine answers again.
    DeviceOnline,
    /// A machine was heard for the first time.
    DeviceDiscovered,
    /// No agent can tell any more whether a declared Device answers.
    DeviceUnknown,
    /// A machine moved here from another address.
    AddressChanged {
        /// The address that the machine left.
        from: Ipv4Addr,
    },
    /// A machine took an address over.
    MacChanged {
        /// The MAC that held the address.
        from: Mac,
    },
    /// A Device was given another machine's MAC.
    DeviceReplaced {
        /// The MAC that the Device had.
        from: Mac,
    },
    /// Two machines hold one address.
    AddressConflict {
        /// The other machine.
        rival: Mac,
    },
    /// An address is no longer in conflict.
    ConflictResolved {
        /// The other machine. History knows it, and a journal does not.
        rival: Option<Mac>,
    },
    /// A machine is heard only from outside the targets, or asks for DHCP in vain.
    StrayDiscovered,
    /// A machine gave another host name.
    NameChanged(NewValue),
    /// A machine gave another firmware version.
    FirmwareChanged(NewValue),
    /// A machine moved to another switch port.
    PortChanged(NewValue),
    /// A fault of the LAN itself began.
    LanFault {
        /// The kind of fault.
        kind: FaultKind,
        /// The other MAC that answers for the gateway, or that did before.
        other: Option<Mac>,
    },
    /// A fault of the LAN itself ended.
    LanFaultEnded {
        /// The kind of fault.
        kind: FaultKind,
    },
    /// A time has ended in which nobody watched some machines, or whose changes were lost.
    Unobserved {
        /// The key of the segment whose link was down. None if the agent was not running.
        segment: Option<Label>,
    },
}

/// A fact that has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewValue {
    /// The value before. History knows it, and a journal does not.
    pub old: Option<Label>,
    /// The value now.
    pub new: Label,
}

impl Event {
    /// An event of a whole segment or agent.
    pub fn new(at: i64, change: Change) -> Self {
        Self { at, change, mac: None, ip: None, since: None }
    }

    /// An event of one machine.
    pub fn of_machine(at: i64, change: Change, mac: Mac, ip: Option<IpAddr>) -> Self {
        Self { at, change, mac: Some(mac), ip, since: None }
    }

    /// The beginning of a fault.
    pub fn fault_began(at: i64, evidence: &Evidence) -> Self {
        let change = Change::LanFault { kind: evidence.fault.kind, other: evidence.other_mac };
        Self { mac: evidence.fault.mac, ip: evidence.fault.ip, ..Self::new(at, change) }
    }

    /// The end of a fault.
    pub fn fault_ended(at: i64, &Fault { kind, ip, mac, since, .. }: &Fault) -> Self {
        Self { at, change: Change::LanFaultEnded { kind }, mac, ip, since: Some(since.as_second()) }
    }

    /// The kind of the fault that began or ended.
    pub fn fault_kind(&self) -> Option<FaultKind> {
        if let Change::LanFault { kind, .. } | Change::LanFaultEnded { kind } = self.change { Some(kind) } else { None }
    }

    /// The change, without its details.
    pub fn kind(&self) -> EventKind {
        EventKind::from(&self.change)
    }

    /// The IPv4 address and the MAC, if the event has both.
    pub fn binding(&self) -> Option<(Ipv4Addr, Mac)> {
        match self.ip? {
            IpAddr::V4(ip) => Some((ip, self.mac?)),
            IpAddr::V6(_) => None,
        }
    }

    /// The rival in a conflict, or the MAC that lost the address or was replaced.
    pub fn other_mac(&self) -> Option<Mac> {
        match self.change {
            Change::MacChanged { from } | Change::DeviceReplaced { from } => Some(from),
            Change::AddressConflict { rival } => Some(rival),
            Change::ConflictResolved { rival } => rival,
            Change::LanFault { other, .. } => other,
            _ => None,
        }
    }

    /// The address that the machine left.
    pub fn other_ip(&self) -> Option<Ipv4Addr> {
        if let Change::AddressChanged { from } = self.change { Some(from) } else { None }
    }

    /// The name, firmware version or switch port, before and after.
    pub fn values(&self) -> Option<&NewValue> {
        if let Change::NameChanged(values) | Change::FirmwareChanged(values) | Change::PortChanged(values) =
            &self.change
        {
            Some(values)
        } else {
            None
        }
    }

    /// The machines that the event is about.
    pub fn macs(&self) -> impl Iterator<Item = Mac> + use<> {
        self.mac.into_iter().chain(self.other_mac())
    }

    /// The event as logs, Kubernetes Events and `recentChanges` tell it. `describe` says who a MAC is.
    pub fn sentence(&self, segment: &str, describe: impl Fn(Mac) -> String) -> String {
        let who = self.mac.map(&describe).unwrap_or_default();
        let ip = self.ip.map(|ip| ip.to_string()).unwrap_or_default();
        let culprit: String =
            [&ip, &who].iter().filter(|part| !part.is_empty()).map(|part| format!(", {part}")).collect();
        match &self.change {
            Change::JournalBegan => "the journal began".to_owned(),
            Change::Erased => "an entry was erased".to_owned(),
            Change::FirstSweepDone { online } => {
                format!("the first sweep of {segment} found {online} addresses in use")
            }
            Change::DeviceOffline => format!("{ip} on {segment}, {who}, stopped answering"),
            Change::DeviceOnline => format!("{ip} on {segment}, {who}, answers again"),
            Change::DeviceDiscovered => format!("{ip} on {segment} is {who}"),
            Change::DeviceUnknown => format!("{ip} on {segment}, {who}, can no longer be observed"),
            Change::AddressChanged { from } => format!("{who} on {segment} moved from {from} to {ip}"),
            Change::MacChanged { from } => format!("{ip} on {segment} passed from {} to {who}", describe(*from)),
            Change::DeviceReplaced { from } => format!("{} on {segment} was replaced by {who}", describe(*from)),
            Change::AddressConflict { rival } => {
                format!("{ip} on {segment} is claimed by both {who} and {}", describe(*rival))
            }
            Change::ConflictResolved { .. } => format!("{ip} on {segment} is no longer contested"),
            Change::StrayDiscovered if self.ip.is_some() => {
                format!("a stray on {segment}, {who}, is heard only from {ip}, outside the targets")
            }
            Change::StrayDiscovered => format!("a stray on {segment}, {who}, asks for DHCP and gets no lease"),
            Change::NameChanged(name) => format!("{who} on {segment} is now called {}", name.new),
            Change::FirmwareChanged(version) => format!("{who} on {segment} now runs firmware {}", version.new),
            Change::PortChanged(place) => format!("{who} on {segment} moved to {}", place.new),
            Change::LanFault { kind, .. } => format!("{segment} shows signs of the fault {kind}{culprit}"),
            Change::LanFaultEnded { kind } => format!("{segment} no longer shows signs of the fault {kind}{culprit}"),
            Change::Unobserved { .. } => format!("{segment} is watched again"),
        }
    }
}

impl EventKind {
    /// The kind's name in journals, Kubernetes Events, logs, metrics, the database and the API.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The kind's name on pages.
    pub fn label(self) -> &'static str {
        match self {
            Self::JournalBegan => "Journal began",
            Self::Erased => "Erased",
            Self::FirstSweepDone => "First sweep",
            Self::DeviceOffline => "Went offline",
            Self::DeviceOnline => "Came back",
            Self::DeviceDiscovered => "First seen",
            Self::DeviceUnknown => "Out of sight",
            Self::AddressChanged => "Moved",
            Self::MacChanged => "Took an address",
            Self::DeviceReplaced => "Replaced",
            Self::AddressConflict => "Conflict",
            Self::ConflictResolved => "Conflict ended",
            Self::StrayDiscovered => "Wrong or no address",
            Self::NameChanged => "Renamed",
            Self::FirmwareChanged => "New firmware",
            Self::PortChanged => "Changed port",
            Self::LanFault => "LAN fault",
            Self::LanFaultEnded => "LAN fault ended",
            Self::Unobserved => "Not observed",
        }
    }

    /// Whether a Kubernetes Event of this kind is a Warning.
    pub fn is_warning(self) -> bool {
        match self {
            Self::DeviceOffline
            | Self::DeviceUnknown
            | Self::MacChanged
            | Self::AddressConflict
            | Self::LanFault
            | Self::StrayDiscovered => true,
            Self::JournalBegan
            | Self::Erased
            | Self::FirstSweepDone
            | Self::DeviceOnline
            | Self::DeviceDiscovered
            | Self::AddressChanged
            | Self::ConflictResolved
            | Self::NameChanged
            | Self::FirmwareChanged
            | Self::PortChanged
            | Self::DeviceReplaced
            | Self::LanFaultEnded
            | Self::Unobserved => false,
        }
    }

    /// The kinds that an agent logs, counts and sends as Kubernetes Events.
    pub fn announced() -> impl Iterator<Item = Self> {
        Self::iter().filter(|kind| matches!(kind.audience(), Audience::Node | Audience::NodeAndHistory))
    }

    /// The kinds that history lists as changes.
    pub fn recorded() -> impl Iterator<Item = Self> {
        Self::iter().filter(|kind| matches!(kind.audience(), Audience::History | Audience::NodeAndHistory))
    }

    fn audience(self) -> Audience {
        match self {
            Self::JournalBegan | Self::Erased => Audience::Recorder,
            Self::FirstSweepDone => Audience::Node,
            Self::DeviceUnknown => Audience::Device,
            Self::NameChanged | Self::FirmwareChanged | Self::PortChanged | Self::DeviceReplaced | Self::Unobserved => {
                Audience::History
            }
            Self::DeviceOffline
            | Self::DeviceOnline
            | Self::DeviceDiscovered
            | Self::AddressChanged
            | Self::MacChanged
            | Self::AddressConflict
            | Self::ConflictResolved
            | Self::LanFault
            | Self::LanFaultEnded
            | Self::StrayDiscovered => Audience::NodeAndHistory,
        }
    }
}

/// Where a kind of event is shown.
enum Audience {
    /// Nowhere. Only the console's recorder reads it.
    Recorder,
    /// In the node's Events, log and metrics.
    Node,
    /// In a declared Device's Events.
    Device,
    /// In the console's changes.
    History,
    NodeAndHistory,
}

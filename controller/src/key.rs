//! The work queue's keys.

use std::fmt;

use arpscope_api::ObjectKey;

/// An object to reconcile. A StatefulSet is reconciled as part of its Site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Node(String),
    Site(String),
    Device(ObjectKey),
    Arpscan(ObjectKey),
    /// The rollout of `--default-scan` to the nodes that have no Site.
    Defaults,
}

/// How soon a key is reconciled. A key waits only behind keys that are at least as urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// The reconcile may change what a node sends.
    Settings,
    /// The reconcile updates the status of a Site, a node or an Arpscan.
    Status,
    /// The reconcile is for a Device. One change at a Site can affect thousands of Devices.
    Bulk,
}

impl Key {
    /// The key's urgency when no settings are known to have changed.
    pub(crate) fn urgency(&self) -> Urgency {
        if matches!(self, Self::Device(_)) { Urgency::Bulk } else { Urgency::Status }
    }
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Node(_) => "Node",
            Self::Site(_) => "Site",
            Self::Device(_) => "Device",
            Self::Arpscan(_) => "Arpscan",
            Self::Defaults => "Defaults",
        }
    }
}

/// Shows the object's name, with its namespace if it has one.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(name) | Self::Site(name) => name.fmt(out),
            Self::Device(key) | Self::Arpscan(key) => key.fmt(out),
            Self::Defaults => out.write_str("--default-scan"),
        }
    }
}

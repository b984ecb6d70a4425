//! The work queue's keys.

use std::fmt;

use arpscope_api::ObjectKey;

/// Something to reconcile. A StatefulSet is reconciled as part of its Site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Node(String),
    Site(String),
    Device(ObjectKey),
    Arpscan(ObjectKey),
}

impl Key {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Node(_) => "Node",
            Self::Site(_) => "Site",
            Self::Device(_) => "Device",
            Self::Arpscan(_) => "Arpscan",
        }
    }
}

/// Its name, with its namespace if it has one.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(name) | Self::Site(name) => name.fmt(out),
            Self::Device(key) | Self::Arpscan(key) => key.fmt(out),
        }
    }
}

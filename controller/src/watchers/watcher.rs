//! What the division of work needs to know of a node.

use arpscope_fleet::{Inventory, WatchedSegment};
use arpscope_notation::{AddressSet, Mac};

/// One segment of a node whose report is current, and which is probing it.
pub(crate) struct Watcher<'a> {
    pub(crate) inventory: &'a Inventory,
    pub(crate) segment: &'a WatchedSegment,
    pub(crate) mac: Mac,
    /// What its override keeps it from asking for.
    pub(crate) excluded: AddressSet,
    /// What its stored spec leaves to its peers.
    pub(crate) left: AddressSet,
    /// Its report is about that spec.
    pub(crate) has_acknowledged: bool,
    /// Its last sweep may have missed devices.
    pub(crate) is_lossy: bool,
}

impl Watcher<'_> {
    /// What it has swept, and has not been told to let go of.
    pub(super) fn covered(&self) -> AddressSet {
        self.segment.asked.without(&self.left)
    }
}

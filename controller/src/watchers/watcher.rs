//! The facts about a node that are needed to divide the addresses.

use arpscope_fleet::{Inventory, WatchedSegment};
use arpscope_notation::{AddressSet, Mac};

/// One segment that a node is probing, for a node whose report is current.
pub(crate) struct Watcher<'a> {
    pub(crate) inventory: &'a Inventory,
    pub(crate) segment: &'a WatchedSegment,
    pub(crate) mac: Mac,
    /// The addresses that the node's override excludes.
    pub(crate) excluded: AddressSet,
    /// The addresses that the node's stored spec leaves to its peers.
    pub(crate) left: AddressSet,
    /// Whether the node's report is about its stored spec.
    pub(crate) has_acknowledged: bool,
    /// Whether the node's last sweep may have missed devices.
    pub(crate) is_lossy: bool,
}

impl Watcher<'_> {
    /// The addresses that the node has swept, and has not been told to leave to its peers.
    pub(super) fn covered(&self) -> AddressSet {
        self.segment.asked.without(&self.left)
    }
}

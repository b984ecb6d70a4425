//! The networks that are watched.

use std::{fmt, num::NonZeroU16};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An IEEE 802.1Q VLAN identifier. Zero is not one: it marks a frame tagged only for its priority. 4095 is reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vlan(NonZeroU16);

impl Vlan {
    /// The VLAN with this ID. None outside 1 to 4094.
    pub fn new(id: u16) -> Option<Self> {
        NonZeroU16::new(id).filter(|id| id.get() <= 4094).map(Self)
    }

    /// The VLAN that a received tag names. That may be 4095, which is reserved but still keeps its frames apart.
    pub fn in_tag(id: u16) -> Option<Self> {
        NonZeroU16::new(id & 0xfff).map(Self)
    }

    /// The number in the tag.
    pub fn id(self) -> u16 {
        self.0.get()
    }
}

impl fmt::Display for Vlan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// One VLAN of one interface. A segment prints as `eth0`, or as `eth0.10` for eth0's VLAN 10.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    /// The interface's name.
    pub interface: String,
    /// The tag that arpscope puts on probes, and expects on replies.
    pub vlan: Option<Vlan>,
}

impl Segment {
    /// With no `vlan`, the segment is the interface's untagged traffic.
    pub fn new(interface: &str, vlan: Option<Vlan>) -> Self {
        Self { interface: interface.to_owned(), vlan }
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.vlan {
            Some(vlan) => write!(out, "{}.{vlan}", self.interface),
            None => out.write_str(&self.interface),
        }
    }
}

/// Whether a segment can be watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LinkState {
    /// Frames get through.
    Up,
    /// There is a carrier, but probes don't get through: everything stopped answering at once.
    Silent,
    /// There is no carrier, or no interface.
    #[default]
    Down,
}

//! arpscope's model of a LAN. The scanner, the reports, the fleet index and the views all use these types.
//!
//! | Type | Is |
//! |---|---|
//! | [`Segment`] | One VLAN of one interface |
//! | [`Binding`] | An address and a MAC on one segment, as ARP proves them, with a [`State`] and [`Flags`] |
//! | [`Machine`] | What is known of a MAC, whichever addresses it holds |
//! | [`Facts`] | What a machine says of itself: its name, its model and so on |
//! | [`SwitchReport`] | A managed switch and its ports. An [`Attachment`] is a machine's place on one |
//! | [`Fault`] | A fault of the LAN itself. [`Evidence`] is one agent's account of it |
//! | [`Event`] | Something that happened. Its text form is a line of the journal |
#![forbid(unsafe_code)]

mod binding;
mod event;
mod facts;
mod fault;
mod flags;
mod journal;
mod label;
mod machine;
mod name;
mod segment;
mod source;
mod state;
mod switch;

pub use binding::Binding;
pub use event::{Change, Event, EventKind, NewValue};
pub use facts::{Fact, Facts};
pub use fault::{DHCP_PROBE_CLASS, Evidence, Fault, FaultId, FaultKind};
pub use flags::{Flag, Flags};
pub use journal::UnknownEvent;
pub use label::Label;
pub use machine::{Machine, Uplink};
pub use name::NameQuality;
pub use segment::{LinkState, Segment, Vlan};
pub use source::{Source, Sources};
pub use state::State;
pub use switch::{
    Attachment, Duplex, Move, Neighbour, NeighbourKind, Parent, Plugged, Poe, Port, PortLink, SwitchReport,
    SwitchState, panel_order,
};

/// The time that is this many seconds after 1970, or 1970 itself if the calendar has no such time.
pub fn timestamp(unix: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(unix).unwrap_or_default()
}

/// Whether a field is left out when it is written.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

//! A managed switch, its ports, and the place of a machine on them.
//!
//! The doc comments here become the descriptions of the Switch and Device CRDs, so write them for users.

use std::{collections::BTreeMap, fmt, net::Ipv4Addr};

use arpscope_notation::Mac;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Label, is_default};

/// How the last poll of a switch went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
pub enum SwitchState {
    /// The switch has yet to be polled.
    #[default]
    Pending,
    /// Every table was read.
    Ready,
    /// The switch answered, but a table could not be read to its end.
    Partial,
    /// The switch did not answer.
    Unreachable,
    /// The credentials can't be read, or the switch refused them.
    BadCredentials,
    /// No poller reads the switch.
    NotPolled,
}

/// What is known of a switch. All of it is the last that was known, and outlasts a failed poll.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SwitchReport {
    /// The name that the switch gives itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// The switch's model, or else the start of its description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Label>,
    /// The serial number of the switch, or of the first member of a stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<Label>,
    /// The version of the switch's software.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Label>,
    /// The switch's own MAC address. A router that has no MAC table has none here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// The next of the Site's Switches on the way to its nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    /// The switch's ports, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Port>")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic", "maxProperties" = SwitchReport::MAX_PORTS))]
    pub ports: BTreeMap<Label, Port>,
    /// The MAC address that the switch's own ARP table has had for each IP address. Agents probe these first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic", "maxProperties" = SwitchReport::MAX_MACS))]
    pub arp_table: BTreeMap<Ipv4Addr, Mac>,
}

impl SwitchReport {
    /// The most ports of one switch.
    pub const MAX_PORTS: usize = 1024;
    /// The most MACs on all of a switch's ports together, and the most entries of its ARP table.
    pub const MAX_MACS: usize = 4096;
}

/// The link from a switch to the next one on the way to the nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Parent {
    /// The name of that Switch.
    #[schemars(length(max = 63))]
    pub switch: String,
    /// The port of that switch which leads here.
    pub port: Label,
    /// The port of this switch which leads there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_port: Option<Label>,
}

/// One port of a switch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    /// Up, Down, or Disabled if the port is switched off in the switch's configuration.
    #[serde(default)]
    pub link: PortLink,
    /// When a poll first found the link in that state. Not set if it has been so since the first poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The link's speed in Mbit/s, while it is up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<u32>,
    /// Full or Half, while the link is up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Duplex", default)]
    pub duplex: Option<Duplex>,
    /// The port's untagged VLAN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vlan: Option<u16>,
    /// The description in the switch's configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Label>,
    /// Delivering, Off or Fault, for a port that can supply power.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Poe", default)]
    pub poe: Option<Poe>,
    /// True if the port's count of errors grew in three of the last 16 polls. It stays so until 16 polls find no new error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub errors: bool,
    /// True if the link changed in four of the last 16 polls. It stays so until 16 polls find no change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flapping: bool,
    /// True if the port has had more machines at once than its neighbour accounts for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: bool,
    /// The link aggregate that the port is a member of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Label>,
    /// What announces itself on the port by LLDP or CDP, or last did before the link went down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neighbour: Option<Neighbour>,
    /// The machines that were last seen on this port, by MAC address. Those behind another of the Site's Switches are left out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Plugged>", extend("maxProperties" = SwitchReport::MAX_MACS))]
    pub macs: BTreeMap<Mac, Plugged>,
}

/// The state of a port's link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
pub enum PortLink {
    /// Something is plugged in and powered.
    Up,
    /// The port has no link.
    #[default]
    Down,
    /// The port is switched off in the switch's configuration.
    Disabled,
}

/// Whether a link sends and receives at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
pub enum Duplex {
    /// It does.
    Full,
    /// It takes turns.
    Half,
}

/// The state of a port's Power over Ethernet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
pub enum Poe {
    /// The port powers a device.
    Delivering,
    /// Nothing asks for power, or power is switched off.
    Off,
    /// The port has stopped supplying power, as after an overload or a short circuit.
    Fault,
}

/// What announces itself on a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Neighbour {
    /// Switch, AccessPoint, Phone or Other, by the capabilities that it claims.
    pub kind: NeighbourKind,
    /// The name that it gives itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// Its MAC address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// Its name for its own port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<Label>,
}

/// What a neighbour claims to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum NeighbourKind {
    /// A switch.
    Switch,
    /// A Wi-Fi access point.
    AccessPoint,
    /// A telephone, which may have one machine behind it.
    Phone,
    /// Anything else.
    Other,
}

/// How a machine is on its port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plugged {
    /// The VLAN that the machine is in, if the switch says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vlan: Option<u16>,
    /// False if an access point, or a switch that is not read, is between the port and the machine.
    #[serde(default)]
    pub direct: bool,
    /// When the machine was first seen on this port.
    pub since: Timestamp,
    /// The switch and the port that the machine moved here from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<Label>,
    /// The machine's moves before that one, oldest first, so that a console which was away can record them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Move::MAX_A_MACHINE))]
    pub earlier_moves: Vec<Move>,
}

/// A machine's move from one switch port to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// When the machine was first seen on the new port.
    pub at: Timestamp,
    /// The switch and the port that it left.
    pub from: Label,
    /// The switch and the port that it came to.
    pub to: Label,
}

impl Move {
    /// The most earlier moves of one machine that are kept.
    pub const MAX_A_MACHINE: usize = 16;
    /// The most that are kept for all the machines on one switch.
    pub const MAX_A_SWITCH: usize = 512;
}

/// The switch port that a machine was last seen on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// The name of the Switch.
    #[schemars(length(max = 63))]
    pub switch: String,
    /// The switch's name for the port.
    pub port: Label,
    /// How the machine is on that port.
    #[serde(flatten)]
    pub plugged: Plugged,
}

impl Attachment {
    /// A switch and a port in one line, such as `core port Gi1/0/5`.
    pub fn place(switch: &str, port: &str) -> String {
        let says_port = port.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("port"));
        format!("{switch} {}{port}", if says_port { "" } else { "port " })
    }

    /// The machine's moves, oldest first. A machine that was only found on this port has not moved to it.
    pub fn moves(&self) -> impl Iterator<Item = Move> {
        let Plugged { since, moved_from, earlier_moves, .. } = &self.plugged;
        let last =
            moved_from.clone().zip(Label::new(&self.to_string())).map(|(from, to)| Move { at: *since, from, to });
        earlier_moves.iter().cloned().chain(last)
    }
}

impl fmt::Display for Attachment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Self::place(&self.switch, &self.port))
    }
}

/// A sort key that puts `Gi1/0/2` before `Gi1/0/10`.
pub fn panel_order(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|one, other| one.is_ascii_digit() == other.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_in_the_order_of_their_numbers() {
        let mut names = ["Gi2/0/1", "Te1/1", "Gi1/0/10", "Gi1/0/2", "10", "9"];
        names.sort_by_key(|name| panel_order(name));
        assert_eq!(names, ["9", "10", "Gi1/0/2", "Gi1/0/10", "Gi2/0/1", "Te1/1"]);
    }
}

//! What one poll found, with no vendor's quirks left in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_model::{Label, Neighbour, Port};
use arpscope_notation::Mac;

/// A switch at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// The name that the switch gives itself.
    pub name: Option<Label>,
    /// The switch's model.
    pub model: Option<Label>,
    /// The switch's serial number.
    pub serial: Option<Label>,
    /// The version of the switch's software.
    pub firmware: Option<Label>,
    /// The bridge's own MAC. None for a router that has no MAC table.
    pub mac: Option<Mac>,
    /// That MAC, and those of all the switch's interfaces.
    pub own_macs: BTreeSet<Mac>,
    /// The ports, by name.
    pub ports: BTreeMap<Label, PortReading>,
    /// The MAC table, in order, without the switch's own MACs.
    pub learnt: Vec<Learnt>,
    /// The ARP table. Empty in most polls, which don't read it.
    pub arp_table: BTreeMap<Ipv4Addr, Mac>,
}

/// A port at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PortReading {
    /// What one poll can tell. The fields that take several polls, or several switches, are not set.
    pub port: Port,
    /// Everything that announces itself on the port, in order.
    pub neighbours: Vec<Neighbour>,
    /// The sum of the port's error counters.
    pub error_count: u32,
    /// The switch's own time at which the link last changed.
    pub last_change: Option<u32>,
}

/// An entry of a MAC table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Learnt {
    /// The machine's MAC.
    pub mac: Mac,
    /// The VLAN that it was learnt in, if the switch says.
    pub vlan: Option<u16>,
    /// The port that it was learnt on.
    pub port: Label,
}

//! What a monitor is told to do.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_notation::{AddressSet, Mac};

use crate::{Rate, bindings::Key};

/// The settings of one LAN, already resolved against its interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The addresses whose claims are believed.
    pub listen: AddressSet,
    /// Those of them that may be asked for. Empty is passive.
    pub probe: AddressSet,
    pub mac: Mac,
    pub own_addresses: Vec<Ipv4Addr>,
    /// The port's rate, which a sweep may go under.
    pub rate: Rate,
    pub intervals: Intervals,
    /// The most bindings to hold.
    pub capacity: usize,
}

impl Default for Policy {
    /// Hears nothing and asks nothing.
    fn default() -> Self {
        Self {
            listen: AddressSet::default(),
            probe: AddressSet::default(),
            mac: Mac::ZERO,
            own_addresses: Vec::new(),
            rate: Rate::at_least_one(1),
            intervals: Intervals::default(),
            capacity: 0,
        }
    }
}

impl Policy {
    pub(super) fn own_bindings(&self) -> impl Iterator<Item = Key> {
        self.own_addresses.iter().filter(|&&ip| self.listen.contains(ip)).map(|&ip| (ip, self.mac))
    }
}

/// How often to look, and how long to wait. They stretch where the rate can't meet them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Intervals {
    pub sweep: Duration,
    pub refresh: Duration,
    pub offline_after: Duration,
    pub forget_after: Duration,
}

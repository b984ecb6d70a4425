//! A monitor's settings.

use std::{collections::BTreeSet, net::Ipv4Addr, sync::Arc, time::Duration};

use arpscope_notation::{AddressSet, Mac};

use crate::{Rate, bindings::Key};

/// The settings of one segment, already resolved against its interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The sender addresses whose frames are accepted.
    pub listen: AddressSet,
    /// The addresses that may be asked for. No probe goes to any other, so with none the monitor is passive.
    pub probe: AddressSet,
    /// The part of `probe` that sweeps search for new devices. None is all of it.
    pub sweep: Option<AddressSet>,
    /// The part of `probe` whose known devices are asked for when they fall silent. None is all of it.
    /// A silent device outside it becomes Unknown, and not Offline.
    pub refresh: Option<AddressSet>,
    /// The addresses are one node's share of a segment. The share changes as other nodes come and go.
    pub is_shared: bool,
    /// Machines that are probed before short-lived guests, just as long-known machines are.
    pub priority_macs: Arc<BTreeSet<Mac>>,
    /// The interface's own MAC.
    pub mac: Mac,
    /// The interface's own addresses on this segment.
    pub own_addresses: Vec<Ipv4Addr>,
    /// The port's rate, which a sweep may go under.
    pub rate: Rate,
    /// How many segments probe within that rate.
    pub sharers: u32,
    /// The timers.
    pub intervals: Intervals,
    /// The most bindings to hold.
    pub capacity: usize,
}

impl Default for Policy {
    /// A policy that accepts no frame and sends no probe.
    fn default() -> Self {
        Self {
            listen: AddressSet::default(),
            probe: AddressSet::default(),
            sweep: None,
            refresh: None,
            is_shared: false,
            priority_macs: Arc::default(),
            sharers: 1,
            mac: Mac::ZERO,
            own_addresses: Vec::new(),
            rate: Rate::at_least_one(1),
            intervals: Intervals::default(),
            capacity: 0,
        }
    }
}

impl Policy {
    pub(super) fn may_probe(&self, ip: Ipv4Addr) -> bool {
        self.probe.contains(ip)
    }

    pub(super) fn refreshes(&self, ip: Ipv4Addr) -> bool {
        self.may_probe(ip) && self.refresh.as_ref().is_none_or(|refresh| refresh.contains(ip))
    }

    pub(super) fn swept(&self) -> AddressSet {
        self.sweep.as_ref().map_or_else(|| self.probe.clone(), |sweep| sweep.intersection(&self.probe))
    }

    pub(super) fn is_own(&self, ip: Ipv4Addr) -> bool {
        self.own_addresses.contains(&ip)
    }

    pub(super) fn own_bindings(&self) -> impl Iterator<Item = Key> {
        self.own_addresses.iter().filter(|&&ip| self.listen.contains(ip)).map(|&ip| (ip, self.mac))
    }
}

/// A monitor's timers. The real intervals are longer where the rate can't meet these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Intervals {
    /// From the start of one sweep to the start of the next.
    pub sweep: Duration,
    /// How long a known device may be silent before it is asked for.
    pub refresh: Duration,
    /// How long the device must then leave probes unanswered to be Offline.
    pub offline_after: Duration,
    /// How long a device that has gone stays in the inventory.
    pub forget_after: Duration,
}

impl Intervals {
    /// How long before the promised time a verdict is made, so that it reaches the API server in time.
    pub(super) fn verdict_margin(&self) -> Duration {
        (self.refresh.min(self.offline_after) / 2).min(Duration::from_millis(1500))
    }

    /// How long a reply may take. A dozing Wi-Fi station needs about a third of a second.
    pub(super) fn reply_wait(&self) -> Duration {
        (self.refresh / 4).min(Duration::from_secs(1))
    }
}

//! A monitor on a simulated LAN, for hours of simulated time.

mod identity;
mod limits;
mod liveness;
mod overload;
mod stand_ins;
mod sweeping;

use std::{collections::BTreeSet, net::Ipv4Addr, time::Duration};

use arpscope_model::{Binding, Flag, LinkState, State};
use arpscope_notation::{AddressSet, Mac};

use super::{entry::BindingEntry, table::Table, *};
use crate::{
    Ignored, Observation, Rate,
    sim::{Lan, NODE, ip, mac},
};

const OWN: u32 = 11;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(super) fn start() -> Now {
    Now { mono: Instant::now(), unix: 1_800_000_000 }
}

pub(super) fn later(now: Now, by: u64) -> Now {
    Now { mono: now.mono + seconds(by), unix: now.unix + by as i64 }
}

pub(super) fn key(n: u32) -> Key {
    (ip(n), mac(n))
}

/// A device that has just answered a probe.
pub(super) fn answering(now: Now) -> BindingEntry {
    let mut entry = BindingEntry::candidate(now);
    entry.on_frame(Some(Duration::ZERO), true, now);
    entry.revive(now);
    entry.give_priority();
    entry
}

/// A /24 with such a device on each of these addresses.
pub(super) fn table_of(devices: impl IntoIterator<Item = u32>, now: Now) -> Table {
    let mut table = Table::default();
    table.replace_policy(policy(254));
    for n in devices {
        table.insert(key(n), answering(now));
    }
    table
}

/// The agent's defaults, on the first `size` addresses.
pub(super) fn policy(size: u32) -> Policy {
    let targets: AddressSet = (1..=size).map(ip).collect();
    Policy {
        listen: targets.clone(),
        probe: targets,
        mac: NODE,
        own_addresses: vec![ip(OWN)],
        rate: Rate::at_least_one(10),
        intervals: Intervals {
            sweep: seconds(300),
            refresh: seconds(30),
            offline_after: seconds(120),
            forget_after: seconds(7 * 86_400),
        },
        capacity: 65_536,
        ..Policy::default()
    }
}

struct Rig {
    lan: Lan,
    monitor: Monitor,
    port: Port,
    mono: Instant,
    clock_error: i64,
}

impl Rig {
    fn with(policy: Policy, seed: u64) -> Self {
        let lan = Lan::new(seed);
        let mono = lan.start;
        let port = Port::new(policy.rate, lan.start);
        let mut rig = Self { monitor: Monitor::new(Now { mono, unix: 0 }, seed), lan, port, mono, clock_error: 0 };
        rig.watch(policy);
        rig
    }

    /// A /24 with a device on each of these addresses, whose first sweep is over and accounted for.
    fn settled(devices: impl IntoIterator<Item = u32>) -> Self {
        let mut rig = Self::with(policy(254), 1);
        rig.plug(devices);
        assert!(matches!(rig.run(100)[..], [Change::FirstSweepDone { .. }]));
        rig
    }

    fn plug(&mut self, devices: impl IntoIterator<Item = u32>) {
        for n in devices {
            self.lan.plug(ip(n), mac(n));
        }
    }

    fn now(&self) -> Now {
        Now { mono: self.mono, unix: 1_800_000_000 + (self.mono - self.lan.start).as_secs() as i64 + self.clock_error }
    }

    fn watch(&mut self, policy: Policy) {
        self.port.set_rate(policy.rate);
        self.monitor.watch(policy, self.now());
    }

    /// A request or a gratuitous ARP from this sender.
    fn announce(&mut self, ip: Ipv4Addr, mac: Mac) -> Result<(), Ignored> {
        self.monitor.hear(&Observation { ip, mac, reply_to: None, sought: None, vlan: None }, self.now())
    }

    fn run(&mut self, length: u64) -> Vec<Change> {
        self.run_for(seconds(length))
    }

    fn run_for(&mut self, length: Duration) -> Vec<Change> {
        let end = self.mono + length;
        let mut ticks_at_one_moment = 0;
        loop {
            let now = self.now();
            while let Some(observation) = self.lan.take_reply(now.mono) {
                let _ = self.monitor.hear(&observation, now);
            }
            self.monitor.advance(now);
            while let Some((_, probe)) = self.port.next_probe(&mut [&mut self.monitor], now) {
                self.lan.send(probe, now.mono);
                self.port.sent(now.mono);
            }
            if now.mono >= end {
                return self.monitor.take_events().into_iter().map(|event| event.change).collect();
            }
            let next = [self.port.wake_at(&self.monitor), self.lan.next_reply_at()]
                .into_iter()
                .flatten()
                .fold(end, Instant::min);
            ticks_at_one_moment = if next > now.mono { 0 } else { ticks_at_one_moment + 1 };
            assert!(ticks_at_one_moment < 100, "the monitor spins");
            self.mono = next.max(now.mono);
        }
    }

    fn holders(&self, n: u32) -> Vec<(Mac, State)> {
        self.monitor.bindings_at(ip(n)).into_iter().map(|holder| (holder.mac, holder.state)).collect()
    }

    fn count(&self, state: State) -> usize {
        self.monitor.bindings_from(Ipv4Addr::UNSPECIFIED).filter(|holders| holders[0].state == state).count()
    }

    fn everything(&self) -> Vec<Binding> {
        self.monitor.bindings_from(Ipv4Addr::UNSPECIFIED).flatten().collect()
    }

    /// Replaces the monitor with a new one that resumes from an inventory.
    fn restart(&mut self, remembered: Remembered) {
        self.monitor = Monitor::new(self.now(), 2);
        self.watch(policy(254));
        self.monitor.resume(remembered, self.now());
    }
}

//! A plain copy of the scanner's state. Reports and checkpoints are built from the copy, without holding the lock.

use std::{collections::BTreeMap, net::Ipv4Addr, ops::Deref, time::Duration};

use arpscope_api::{Identify, safety::Fallback};
use arpscope_model::{Binding, Evidence, LinkState, Machine, Segment, Uplink};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{Interface, Policy, Swept};

use super::{Scanner, SegmentScanner, identifier::Identifier};
use crate::agent::trouble::Trouble;

/// How many addresses are copied while the lock is held once. One page delays a probe by about a millisecond.
const PAGE: usize = 1024;

#[derive(Debug, Default)]
pub(in crate::agent) struct ScannerCopy {
    pub(in crate::agent) segments: Vec<SegmentCopy>,
    /// The settings in force, and any that were rolled back.
    pub(in crate::agent) settings: Fallback,
    /// The settings in force have `identify: Off`.
    pub(in crate::agent) keeps_no_names: bool,
    /// The error in the latest spec, if it is invalid.
    pub(in crate::agent) settings_error: Option<String>,
    /// The latest spec has run for a sweep, and the LAN still answers.
    pub(in crate::agent) settings_checked: bool,
    /// The latest rescan is over.
    pub(in crate::agent) rescan_done: bool,
    /// The problems that keep the agent from being Ready.
    pub(in crate::agent) not_ready: Vec<Trouble>,
    /// The reasons why some targets are not probed. They set `ListenOnly`.
    pub(in crate::agent) listen_only: Vec<Trouble>,
    /// Valid settings that look like a mistake. They set `SettingsSuspect`.
    pub(in crate::agent) settings_warnings: Vec<Trouble>,
    /// The interface that was chosen as the default: eth0, or else the default route's.
    pub(in crate::agent) default_interface: Option<String>,
}

#[derive(Debug)]
pub(in crate::agent) struct SegmentCopy {
    pub(in crate::agent) segment: Segment,
    /// None while the interface can't be used.
    pub(in crate::agent) interface: Option<Interface>,
    pub(in crate::agent) policy: Policy,
    pub(in crate::agent) link: LinkState,
    /// The send queue of the segment's port takes no frames.
    pub(in crate::agent) stalled: bool,
    /// Frames are going round a loop, so the agent sends none.
    pub(in crate::agent) is_storming: bool,
    /// The open faults, without their messages.
    pub(in crate::agent) faults: Vec<Evidence>,
    /// If the policy covers only this node's share, all the addresses that the node would watch without peers.
    pub(in crate::agent) shared_from: Option<AddressSet>,
    /// The targets that a finished sweep has probed.
    pub(in crate::agent) asked: AddressSet,
    pub(in crate::agent) offline_within: Duration,
    /// Some devices are Unknown because the rate leaves no time to probe them.
    pub(in crate::agent) rate_too_low: bool,
    pub(in crate::agent) last_sweep: Option<Swept>,
    pub(in crate::agent) first_sweep_done: bool,
    /// In address order, with each address's current holder first.
    pub(in crate::agent) bindings: Vec<Binding>,
    pub(in crate::agent) identify: Identify,
    /// Whether identify requests are really sent, which takes more than `identify: Ask`.
    pub(in crate::agent) asks: bool,
    pub(in crate::agent) uplink: Option<Uplink>,
    /// The machines that have been heard on the segment.
    pub(in crate::agent) machines: BTreeMap<Mac, HeardMachine>,
}

/// The details that a machine has announced, and the time at which it was first heard.
#[derive(Debug)]
pub(in crate::agent) struct HeardMachine {
    pub(in crate::agent) machine: Machine,
    /// When the machine was first heard.
    pub(in crate::agent) first_heard: i64,
}

impl SegmentCopy {
    /// The bindings, grouped by address.
    pub(in crate::agent) fn addresses(&self) -> impl Iterator<Item = &[Binding]> + Clone {
        self.bindings.chunk_by(|a, b| a.ip == b.ip)
    }

    /// Copies the addresses and machines that are still missing, up to `budget`. Returns true if the copy is now
    /// complete.
    fn extend_from(&mut self, source: &SegmentScanner, budget: &mut usize) -> bool {
        self.extend_bindings(source, budget) && self.extend_machines(source, budget)
    }

    fn extend_machines(&mut self, source: &SegmentScanner, budget: &mut usize) -> bool {
        let last = self.machines.last_key_value().map(|(&mac, _)| mac);
        let machines =
            source.identifier.iter().flat_map(|identifier| identifier.directory.machines(last.unwrap_or(Mac::ZERO)));
        for (mac, machine, first_heard) in machines.filter(|&(mac, ..)| Some(mac) != last) {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            self.machines.insert(mac, HeardMachine { machine, first_heard });
        }
        true
    }

    fn extend_bindings(&mut self, source: &SegmentScanner, budget: &mut usize) -> bool {
        let first = self.bindings.last().map_or(Some(0), |last| last.ip.to_bits().checked_add(1));
        let Some(first) = first.map(Ipv4Addr::from_bits) else { return true };
        for holders in source.monitor.bindings_from(first) {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            self.bindings.extend(holders);
        }
        true
    }
}

impl ScannerCopy {
    /// Copies the scanner, taking the lock once for each page. A change between two pages leads to a new copy soon
    /// after.
    pub(in crate::agent) fn take<Guard: Deref<Target = Scanner>>(lock: impl Fn() -> Guard) -> Self {
        let mut scanner = lock();
        let mut copy = Self::without_bindings(&scanner);
        let mut plans_made = scanner.plans_made;
        let mut done = 0;
        loop {
            let mut budget = PAGE;
            while done < copy.segments.len() && copy.segments[done].extend_from(&scanner.segments[done], &mut budget) {
                done += 1;
            }
            if done == copy.segments.len() {
                return copy;
            }
            drop(scanner);
            std::thread::yield_now();
            scanner = lock();
            // Netlink can cause a new plan every 50 ms, so the copy starts over only if a plan changed the segments.
            let was_replanned = scanner.plans_made != plans_made;
            plans_made = scanner.plans_made;
            if was_replanned && !copy.has_segments_of(&scanner) {
                copy = Self::without_bindings(&scanner);
                done = 0;
            }
        }
    }

    fn has_segments_of(&self, scanner: &Scanner) -> bool {
        self.segments.iter().map(|copy| &copy.segment).eq(scanner.segments.iter().map(SegmentScanner::segment))
    }

    fn without_bindings(scanner: &Scanner) -> Self {
        let segment = |source: &SegmentScanner| SegmentCopy {
            segment: source.segment().clone(),
            interface: source.interface().cloned(),
            policy: source.monitor.policy().clone(),
            link: source.monitor.link_state(),
            stalled: source.is_stalled(),
            is_storming: source.lookout.is_storming(),
            faults: source.lookout.faults().cloned().collect(),
            shared_from: source.plan.watch.as_ref().and_then(|watch| watch.shared_from.clone()),
            asked: source.monitor.asked().clone(),
            offline_within: source.monitor.offline_within(),
            rate_too_low: source.monitor.is_behind(),
            last_sweep: source.monitor.last_sweep(),
            first_sweep_done: source.monitor.first_sweep_done(),
            bindings: Vec::with_capacity(source.monitor.binding_count() + PAGE),
            identify: source.plan.identify,
            asks: source.identifier.as_ref().is_some_and(Identifier::asks),
            uplink: source.identifier.as_ref().and_then(|identifier| identifier.uplink.clone()),
            machines: BTreeMap::new(),
        };
        Self {
            segments: scanner.segments.iter().map(segment).collect(),
            settings: scanner.failsafe.state().clone(),
            keeps_no_names: scanner
                .failsafe
                .effective()
                .is_some_and(|effective| effective.settings().identify == Identify::Off),
            settings_error: scanner.failsafe.error().map(String::from),
            settings_checked: scanner.are_settings_checked(),
            rescan_done: scanner
                .rescan_began
                .is_some_and(|began| scanner.segments.iter().all(|segment| segment.has_swept_since(began))),
            not_ready: scanner.not_ready.clone(),
            listen_only: scanner.listen_only.clone(),
            settings_warnings: scanner.settings_warnings.clone(),
            default_interface: scanner.default_interface.clone(),
        }
    }
}

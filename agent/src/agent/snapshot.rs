//! From a copy of the scanner's state to the inventory in a report, which is of bounded size.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_api::{
    AddressReport, BindingReport, Coverage, InterfaceReport, MAX_LISTED, MAX_SHARE_RANGES, Mode, Report, Summary,
    addresses, safety::Fallback,
};
use arpscope_identity::Rules;
use arpscope_model::{Binding, Evidence, LinkState, State, Vlan, timestamp};
use arpscope_scan::Vendors;

use super::{
    machines,
    scanner::{ScannerCopy, SegmentCopy},
    size::{json_len, ranges},
};
use crate::faults::explained;

/// Leaves room under 1 MiB for the conditions, the recent changes and the journal.
const MAX_BYTES: usize = 950_000;
/// The most ranges in any one list, on a segment that is not shared.
pub(super) const MAX_RANGES: usize = 64;
/// How many addresses in conflict a condition names.
const NAMED_CONFLICTS: usize = 10;

/// The large parts of a report.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub(super) interfaces: BTreeMap<String, InterfaceReport>,
    pub(super) rollback: Option<Fallback>,
    pub(super) summary: Summary,
    /// For each segment, the number of addresses in each state.
    pub(super) counts: BTreeMap<String, BTreeMap<State, u32>>,
    /// The first few addresses in conflict.
    pub(super) conflicts: Vec<Ipv4Addr>,
    /// The faults of the LAN itself, the worst first.
    pub(super) faults: Vec<Evidence>,
    /// How many addresses did not fit.
    pub(super) unlisted: usize,
}

impl Snapshot {
    /// `before` is the previous report. Its measurements are kept if the new ones differ only slightly, since any
    /// change costs a write.
    pub(super) fn new(copy: &ScannerCopy, vendors: &Vendors, rules: &Rules, before: &Report) -> Self {
        let rollback = copy.settings.rejected.is_some().then(|| copy.settings.clone());
        let mut snapshot = Self { rollback, ..Self::default() };
        for segment in &copy.segments {
            let key = segment.segment.to_string();
            let mut counts = BTreeMap::new();
            for &Binding { ip, state, .. } in segment.addresses().map(|holders| &holders[0]) {
                *counts.entry(state).or_default() += 1;
                snapshot.summary.count(state);
                if state == State::Conflict && snapshot.conflicts.len() < NAMED_CONFLICTS {
                    snapshot.conflicts.push(ip);
                }
                snapshot.unlisted += 1;
            }
            snapshot
                .faults
                .extend(segment.faults.iter().map(|evidence| explained(evidence.clone(), Some(&key), vendors)));
            snapshot.interfaces.insert(key.clone(), describe(segment, before.interfaces.get(&key)));
            snapshot.counts.insert(key, counts);
        }
        snapshot.faults.sort_by_key(|evidence| (evidence.fault.kind, evidence.came_first));
        snapshot.faults.truncate(Evidence::MAX_A_REPORT);
        let mut room =
            MAX_BYTES.saturating_sub(json_len(&(&snapshot.interfaces, &snapshot.rollback, &snapshot.faults)));
        snapshot.list_devices(&copy.segments, vendors, &mut room);
        snapshot.list_machines(&copy.segments, vendors, rules, &mut room);
        snapshot
    }

    /// Lists as many devices as fit: conflicts first, then devices that have answered a probe, and last those that may
    /// be forged.
    fn list_devices(&mut self, segments: &[SegmentCopy], vendors: &Vendors, room: &mut usize) {
        let rank = |holders: &[Binding]| match holders[0].state {
            State::Conflict => 0,
            _ if !holders.iter().any(|holder| holder.confirmed) => 3,
            State::Online | State::Unknown => 1,
            State::Offline => 2,
        };
        let mut bindings = 0;
        for wanted in 0..=3 {
            for segment in segments {
                let devices = &mut self.interfaces.entry(segment.segment.to_string()).or_default().devices;
                for holders in segment.addresses().filter(|holders| rank(holders) == wanted) {
                    let device = listed(holders, vendors);
                    bindings += holders.len();
                    if bindings > MAX_LISTED || !reserve(room, json_len(&device) + "\"255.255.255.255\":,".len()) {
                        return;
                    }
                    devices.insert(holders[0].ip, device);
                    self.unlisted -= 1;
                }
            }
        }
    }

    /// Adds what is known of the machines, in the room that is left.
    fn list_machines(&mut self, segments: &[SegmentCopy], vendors: &Vendors, rules: &Rules, room: &mut usize) {
        for segment in segments {
            let watched = self.interfaces.entry(segment.segment.to_string()).or_default();
            for (mac, machine) in machines::ranked(segment, watched, rules, vendors).into_iter().take(MAX_LISTED) {
                if !reserve(room, json_len(&machine) + "\"00:00:00:00:00:00\":,".len()) {
                    return;
                }
                watched.machines.insert(mac, machine);
            }
        }
    }
}

/// Subtracts `bytes` from `room` if they fit, and says whether they did.
fn reserve(room: &mut usize, bytes: usize) -> bool {
    let Some(left) = room.checked_sub(bytes) else { return false };
    *room = left;
    true
}

fn listed(holders: &[Binding], vendors: &Vendors) -> AddressReport {
    let holder = |binding: &Binding| BindingReport {
        vendor: vendors.lookup(binding.mac).map(String::from),
        state: binding.state,
        since: timestamp(binding.since),
        flags: binding.flags.iter().collect(),
    };
    let others = holders[1..].iter().map(|other| (other.mac, holder(other))).collect();
    AddressReport { mac: holders[0].mac, holder: holder(&holders[0]), others }
}

/// A segment's report, without its devices.
fn describe(segment: &SegmentCopy, before: Option<&InterfaceReport>) -> InterfaceReport {
    let was = before.map(|before| before.coverage.clone()).unwrap_or_default();
    let tag = segment.segment.vlan;
    let Some(interface) = segment.interface.as_ref().filter(|_| segment.link != LinkState::Down) else {
        // Keep the interface's last known details, which still tell peers which MAC to look for.
        let (mac, vlan, subnets) =
            before.map(|before| (before.mac, before.vlan, before.subnets.clone())).unwrap_or_default();
        let coverage = Coverage { link: LinkState::Down, ..was };
        return InterfaceReport {
            mac,
            vlan: tag.map(Vlan::id).or(vlan),
            subnets,
            coverage,
            ..InterfaceReport::default()
        };
    };

    InterfaceReport {
        mac: Some(interface.mac),
        vlan: Some(tag.or(interface.vlan()).map_or(0, Vlan::id)),
        // The interface's untagged addresses are not on the tagged VLAN.
        subnets: if tag.is_none() { interface.subnets().into_iter().take(MAX_RANGES).collect() } else { Vec::new() },
        uplink: segment.uplink.clone(),
        coverage: coverage(segment, &was),
        ..InterfaceReport::default()
    }
}

fn coverage(segment: &SegmentCopy, was: &Coverage) -> Coverage {
    let policy = &segment.policy;
    let sweep = segment.last_sweep;
    let active = !policy.probe.is_empty();
    let limit = if policy.is_shared { MAX_SHARE_RANGES } else { MAX_RANGES };
    let rate = policy.rate.per_second().filter(|_| active).unwrap_or(0);
    let targets = ranges(&policy.listen, limit);
    // Where the last range covers gaps between targets, those gaps count as excluded.
    let exclusions = if active { ranges(&addresses(&targets).without(&policy.probe), limit) } else { Vec::new() };
    let is_partly_asked = !segment.first_sweep_done && !segment.asked.is_empty();

    let is_same_work = (rate, &targets, &exclusions) == (was.rate, &was.targets, &was.exclusions);
    let was_seconds = was.sweep_seconds.filter(|_| is_same_work);
    let seconds = sweep.map(|sweep| sweep.duration.as_secs_f64().ceil() as u32);
    let seconds = seconds.filter(|&now| was_seconds.is_none_or(|was| now.abs_diff(was) > now.min(was).max(5)));
    let loss = sweep.map(|sweep| (sweep.outcome.loss_ratio * 100.0).round() as u32);
    Coverage {
        link: segment.link,
        mode: if active { Mode::Active } else { Mode::Passive },
        rate,
        targets,
        shared_from: segment.shared_from.as_ref().map(|whole| ranges(whole, MAX_RANGES)).unwrap_or_default(),
        exclusions,
        first_sweep_done: segment.first_sweep_done,
        pending: if is_partly_asked { ranges(&policy.probe.without(&segment.asked), limit) } else { Vec::new() },
        sweep_seconds: seconds.or(was_seconds),
        loss_percent: loss.filter(|&now| now.abs_diff(was.loss_percent) >= 20).unwrap_or(was.loss_percent),
        lossy: sweep.is_some_and(|sweep| !sweep.outcome.complete),
        offline_within_seconds: segment.offline_within.as_secs_f64().ceil() as u32,
        rate_too_low: segment.rate_too_low,
        asks_identity: segment.asks,
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::time::Duration;

    use arpscope_model::Segment;
    use arpscope_notation::{AddressSet, Mac};
    use arpscope_scan::Policy;

    use super::*;

    /// A copy with 10,000 bindings on eth0, of which the last two share an address. `edit` is applied to every binding.
    pub(in crate::agent) fn crowd(edit: impl Fn(&mut Binding)) -> ScannerCopy {
        let binding = |n: u32| {
            let state = if n >= 9998 { State::Conflict } else { State::Online };
            let mac = Mac([2, 0, 0, 0, (n >> 8) as u8, n as u8]);
            let mut binding = Binding::new((0xc612_0000 + n.min(9998)).into(), mac, state, 1000);
            edit(&mut binding);
            binding
        };
        let segment = SegmentCopy {
            segment: Segment::new("eth0", None),
            interface: None,
            policy: Policy::default(),
            link: LinkState::Up,
            stalled: false,
            is_storming: false,
            faults: Vec::new(),
            shared_from: None,
            asked: AddressSet::default(),
            offline_within: Duration::ZERO,
            rate_too_low: false,
            identify: arpscope_api::Identify::Listen,
            asks: false,
            uplink: None,
            machines: BTreeMap::new(),
            last_sweep: None,
            first_sweep_done: true,
            bindings: (0..10_000).map(binding).collect(),
        };
        ScannerCopy { segments: vec![segment], ..ScannerCopy::default() }
    }

    #[test]
    fn a_long_list_is_cut_with_conflicts_kept_first() {
        let snapshot = Snapshot::new(&crowd(|_| ()), &Vendors::default(), &Rules::default(), &Report::default());
        let devices = &snapshot.interfaces["eth0"].devices;
        assert_eq!((devices.len(), snapshot.unlisted), (MAX_LISTED - 1, 9999 - (MAX_LISTED - 1)));
        assert_eq!(devices.last_key_value().unwrap().1.holder.state, State::Conflict);
        assert!(snapshot.interfaces["eth0"].machines.is_empty(), "a machine that answers has nothing to add");
    }

    #[test]
    fn under_the_size_limit_bindings_come_before_machines() {
        for (vendor_length, all_fit) in [(1, true), (40, false), (200, false)] {
            let vendors = Vendors::with_overrides(&format!("02 {}", "\\".repeat(vendor_length))).unwrap();
            let snapshot = Snapshot::new(
                &crowd(|binding| binding.state = State::Offline),
                &vendors,
                &Rules::default(),
                &Report::default(),
            );
            let watched = &snapshot.interfaces["eth0"];
            let bytes = json_len(&snapshot.interfaces);
            assert!(bytes <= MAX_BYTES && (all_fit || bytes >= 900_000), "{bytes}");
            assert_eq!(watched.machines.len() == MAX_LISTED, all_fit);
            assert!(watched.devices.len() == MAX_LISTED || watched.machines.len() < 5);
        }
    }
}

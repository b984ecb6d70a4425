//! From the monitors to a report of bounded size, and back.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use arpscope_api::{
    Coverage, DeviceFlag, DeviceState, Holder, InterfaceReport, ListedDevice, MAX_LISTED, Mode, Report, Summary,
    Written,
};
use arpscope_model::{LinkState, timestamp};
use arpscope_notation::{AddressSet, Target};
use arpscope_scan::{Address, Flag, Monitor, Policy, Sighting, State, Vendors};

use super::scanner::{Remembered, Segment};

/// Leaves room under 1 MiB for the conditions and the recent changes.
const MAX_BYTES: usize = 950_000;
/// The CRD's limit on each list of ranges.
const MAX_RANGES: usize = 64;

const STATES: [(State, DeviceState); 4] = [
    (State::Conflict, DeviceState::Conflict),
    (State::Online, DeviceState::Online),
    (State::Offline, DeviceState::Offline),
    (State::Unknown, DeviceState::Unknown),
];

pub(super) fn device_state(state: State) -> DeviceState {
    STATES.iter().find(|pair| pair.0 == state).map_or(DeviceState::Unknown, |pair| pair.1)
}

fn device_flag(flag: Flag) -> DeviceFlag {
    match flag {
        Flag::Own => DeviceFlag::Own,
        Flag::Conflict => DeviceFlag::Conflict,
        Flag::Proxy => DeviceFlag::Proxy,
        Flag::Virtual => DeviceFlag::Virtual,
        Flag::Local => DeviceFlag::Local,
        Flag::Multihomed => DeviceFlag::Multihomed,
    }
}

/// The inventory's part of a report.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub(super) interfaces: BTreeMap<String, InterfaceReport>,
    pub(super) summary: Summary,
    /// The first few.
    pub(super) conflicts: Vec<Ipv4Addr>,
    pub(super) unlisted: usize,
}

impl Snapshot {
    /// Also sets the gauges. `before` keeps measurements from changing by a hair, which would be a write.
    pub(super) fn take(segments: &[Segment], vendors: &Vendors, before: &Report) -> Self {
        let mut snapshot = Self::default();
        for segment in segments {
            let mut counts: BTreeMap<DeviceState, u32> = BTreeMap::new();
            for address in segment.monitor.addresses() {
                *counts.entry(device_state(address.state)).or_default() += 1;
                snapshot.summary.count(device_state(address.state));
                snapshot
                    .conflicts
                    .extend((address.state == State::Conflict && snapshot.conflicts.len() < 10).then_some(address.ip));
                snapshot.unlisted += 1;
            }
            segment.metrics.show(&segment.monitor, &counts);
            let live = counts.iter().filter(|(state, _)| state.is_present()).map(|(_, count)| count).sum();
            let sharers = segments.iter().filter(|other| other.is_probing() && other.port() == segment.port()).count();
            let lag = offline_within(segment.monitor.policy(), live, sharers as u32);
            let described = describe(segment, lag, before.interfaces.get(segment.key()));
            snapshot.interfaces.insert(segment.key().to_owned(), described);
        }
        snapshot.list_devices(segments.iter().map(|segment| (segment.key(), &segment.monitor)), vendors);
        snapshot
    }

    /// Lists as many as fit: conflicts first, then what has answered a probe, and only then what may be forged.
    fn list_devices<'a>(&mut self, monitors: impl Iterator<Item = (&'a str, &'a Monitor)> + Clone, vendors: &Vendors) {
        let rank = |address: &Address| match address.state {
            State::Conflict => 0,
            State::Online | State::Unknown if address.confirmed => 1,
            _ if address.confirmed => 2,
            _ => 3,
        };
        let (mut bindings, mut bytes) = (0, json_len(&self.interfaces));
        for wanted in 0..=3 {
            for (key, monitor) in monitors.clone().filter(|_| self.unlisted > 0).collect::<Vec<_>>() {
                let devices = &mut self.interfaces.entry(key.to_owned()).or_default().devices;
                for address in monitor.addresses().filter(|address| rank(address) == wanted) {
                    let Some(device) = listed(monitor.holders(address.ip), vendors) else { continue };
                    bindings += 1 + device.others.len();
                    bytes += json_len(&device) + "\"255.255.255.255\":,".len();
                    if bindings > MAX_LISTED || bytes > MAX_BYTES {
                        return;
                    }
                    devices.insert(address.ip, device);
                    self.unlisted -= 1;
                }
            }
        }
    }
}

fn json_len(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

fn listed(holders: Vec<Sighting>, vendors: &Vendors) -> Option<ListedDevice> {
    let mut holders = holders.into_iter().map(|Sighting { mac, state, since, flags, .. }| {
        let (vendor, flags) = (vendors.lookup(mac).map(String::from), flags.into_iter().map(device_flag).collect());
        (mac, Holder { vendor, state: device_state(state), since: timestamp(since), flags })
    });
    let (mac, holder) = holders.next()?;
    Some(ListedDevice { mac, holder, others: holders.collect() })
}

/// At most [`MAX_RANGES`] ranges that cover the set. The last stands for all that remain.
fn ranges(set: &AddressSet) -> Vec<Written<Target>> {
    let mut ranges: Vec<Target> = set.targets().collect();
    if let [first, .., last] = ranges.get(MAX_RANGES - 1..).unwrap_or_default() {
        let rest = Target::Range((*first.all().start()).into(), (*last.all().end()).into());
        ranges.splice(MAX_RANGES - 1.., [rest]);
    }
    ranges.into_iter().map(Written::from).collect()
}

/// How long a device may be gone and still be Online, with this many to refresh and this many segments on the port.
fn offline_within(policy: &Policy, devices: u32, sharers: u32) -> Duration {
    let (refresh, rate) = (policy.intervals.refresh, policy.rate.per_second().unwrap_or(u32::MAX));
    // A sweep takes every other turn. Whole intervals keep the figure from changing with each device.
    let lap = f64::from(devices) * f64::from(2 * sharers) / f64::from(rate);
    policy.intervals.offline_after + refresh.mul_f64((lap / refresh.as_secs_f64().max(0.1)).ceil().max(1.0))
}

fn describe(segment: &Segment, offline_within: Duration, before: Option<&InterfaceReport>) -> InterfaceReport {
    let (monitor, was) = (&segment.monitor, before.map(|it| it.coverage.clone()).unwrap_or_default());
    let Some(interface) = segment.interface().filter(|_| monitor.link_state() != LinkState::Down) else {
        // What it was last known as still tells peers which MAC to look for.
        let (mac, subnets) = before.map(|it| (it.mac, it.subnets.clone())).unwrap_or_default();
        return InterfaceReport {
            mac,
            subnets,
            coverage: Coverage { link: LinkState::Down, ..was },
            devices: BTreeMap::new(),
        };
    };
    let (policy, sweep) = (monitor.policy(), monitor.last_sweep());
    let active = !policy.probe.is_empty();
    let seconds = sweep.map(|sweep| sweep.duration.as_secs_f64().ceil() as u32);
    let seconds = seconds.filter(|&now| was.sweep_seconds.is_none_or(|was| now.abs_diff(was) > now.min(was).max(5)));
    let loss = sweep.map(|sweep| (sweep.outcome.loss_ratio * 100.0).round() as u32);
    let targets = ranges(&policy.listen);
    // Against the ranges as written, so that a gap which they paper over counts as excluded.
    let unprobed = AddressSet::all(targets.iter().filter_map(|target| target.parse().ok())).without(&policy.probe);
    let coverage = Coverage {
        link: if monitor.link_state() == LinkState::Up { LinkState::Up } else { LinkState::Silent },
        mode: if active { Mode::Active } else { Mode::Passive },
        rate: policy.rate.per_second().filter(|_| active).unwrap_or(0),
        targets,
        exclusions: if active { ranges(&unprobed) } else { Vec::new() },
        first_sweep_done: monitor.first_sweep_done(),
        sweep_seconds: seconds.or(was.sweep_seconds),
        loss_percent: loss.filter(|&now| now.abs_diff(was.loss_percent) >= 20).unwrap_or(was.loss_percent),
        lossy: sweep.is_some_and(|sweep| !sweep.outcome.complete),
        offline_within_seconds: offline_within.as_secs_f64().ceil() as u32,
    };
    let subnets = interface.subnets().into_iter().filter(|_| segment.vlan().is_none()).take(MAX_RANGES).collect();
    InterfaceReport { mac: Some(interface.mac), subnets, coverage, devices: BTreeMap::new() }
}

/// The inventories in a report, for monitors to resume from.
pub(super) fn remembered(report: &Report) -> BTreeMap<String, Remembered> {
    // What a truncated report left out must be found again, and that is no news.
    let is_whole = arpscope_api::condition(&report.conditions, "Truncated", true).is_none();
    let inventory = |watched: &InterfaceReport| {
        let holders = watched.devices.iter().flat_map(|(&ip, device)| device.holders().map(move |holder| (ip, holder)));
        let sightings = holders.take(MAX_LISTED).map(|(ip, (mac, holder))| Sighting {
            ip,
            mac,
            state: STATES.iter().find(|pair| pair.1 == holder.state).map_or(State::Unknown, |pair| pair.0),
            since: holder.since.as_second(),
            last_seen: holder.since.as_second(),
            rtt_micros: None,
            flags: holder.flags.contains(&DeviceFlag::Own).then_some(Flag::Own).into_iter().collect(),
        });
        Remembered { sightings: sightings.collect(), first_sweep_done: watched.coverage.first_sweep_done && is_whole }
    };
    report.interfaces.iter().map(|(key, watched)| (key.clone(), inventory(watched))).collect()
}

#[cfg(test)]
mod tests {
    use arpscope_notation::Mac;

    use super::*;

    /// 10,000 devices, of which the two highest share an address.
    fn snapshot(vendors: &Vendors) -> Snapshot {
        let now = crate::agent::scanner::now();
        let sighting = |n: u32| Sighting {
            ip: (0xc612_0000 + n.min(9998)).into(),
            mac: Mac([2, 0, 0, 0, (n >> 8) as u8, n as u8]),
            state: if n >= 9998 { State::Conflict } else { State::Online },
            since: now.unix,
            last_seen: now.unix,
            rtt_micros: None,
            flags: Vec::new(),
        };
        let mut monitor = Monitor::new(now, 1);
        let listen = AddressSet::all(["198.18.0.0/16".parse().unwrap()]);
        monitor.watch(Policy { listen, capacity: 65_536, ..Policy::default() }, now);
        monitor.restore((0..10_000).map(sighting), true, now);
        let mut snapshot = Snapshot { unlisted: 9999, ..Snapshot::default() };
        snapshot.list_devices([("eth0", &monitor)].into_iter(), vendors);
        snapshot
    }

    #[test]
    fn a_long_list_is_cut_with_conflicts_kept_first() {
        let snapshot = snapshot(&Vendors::default());
        let devices = &snapshot.interfaces["eth0"].devices;
        assert_eq!((devices.len(), snapshot.unlisted), (MAX_LISTED - 1, 9999 - (MAX_LISTED - 1)));
        assert_eq!(devices.last_key_value().unwrap().1.holder.state, DeviceState::Conflict);
    }

    #[test]
    fn long_vendor_names_do_not_take_it_past_the_size_limit() {
        let snapshot = snapshot(&Vendors::with_overrides(&format!("02 {}", "\\".repeat(200))).unwrap());
        assert!((900_000..=MAX_BYTES).contains(&json_len(&snapshot.interfaces)));
    }

    #[test]
    fn many_ranges_are_covered_by_few() {
        let ranges = ranges(&(0..100).map(|n| Ipv4Addr::new(198, 18, 0, n * 2)).collect());
        assert_eq!((ranges.len(), ranges[63].to_string()), (64, "198.18.0.126-198.18.0.198".to_owned()));
    }

    #[test]
    fn a_rate_that_stretches_the_refreshes_stretches_the_time_to_offline() {
        let (refresh, offline_after) = (Duration::from_secs(30), Duration::from_mins(2));
        let intervals = arpscope_scan::Intervals { refresh, offline_after, ..Default::default() };
        let policy = Policy { rate: arpscope_scan::Rate::at_least_one(10), intervals, ..Policy::default() };
        let seconds = [(150, 1), (1000, 1), (150, 2), (1000, 0)]
            .map(|(n, on_port)| offline_within(&policy, n, on_port).as_secs());
        assert_eq!(seconds, [150, 330, 180, 150]);
    }
}

//! One agent's report, cut down to what merging needs: 40 bytes a device.

use std::{collections::HashSet, hash::Hash, net::Ipv4Addr, sync::Arc, time::Duration};

use arpscope_api::{InterfaceReport, MAX_LISTED, Mode, Report, Written, addresses, condition};
use arpscope_model::{Change, Event, Evidence, Facts, Flag, Flags, LinkState, Machine, State, Uplink, Vlan};
use arpscope_notation::{AddressSet, Mac};
use ipnet::Ipv4Net;

/// One listed binding, packed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Sighting {
    pub(super) ip: Ipv4Addr,
    pub(super) mac: Mac,
    pub(super) vlan: Option<Vlan>,
    pub(super) state: State,
    pub(super) flags: Flags,
    pub(super) since: i64,
    pub(super) vendor: Option<Arc<str>>,
}

/// A machine's move away from an address, as the report's journal has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) from: Ipv4Addr,
    pub(crate) mac: Mac,
    pub(crate) at: i64,
}

impl Move {
    fn read(line: &Written<Event>) -> Option<Self> {
        let event = line.parse().ok()?;
        let Change::AddressChanged { from } = event.change else { return None };
        Some(Self { from, mac: event.mac?, at: event.at })
    }
}

/// How one observer watches one segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedSegment {
    /// The segment's key in the report, such as `eth0.10`.
    pub key: Box<str>,
    /// The segment's VLAN.
    pub vlan: Option<Vlan>,
    /// The interface's own MAC.
    pub mac: Option<Mac>,
    /// The subnets in which the interface has an address.
    pub subnets: Vec<Ipv4Net>,
    /// The switch port that the interface is plugged into.
    pub uplink: Option<Box<Uplink>>,
    /// Whether probes get through.
    pub link: LinkState,
    /// Passive if nothing is probed.
    pub mode: Mode,
    /// The frames a second in force on the port.
    pub rate: u32,
    /// All that the node would watch if it shared the work with no peer.
    pub whole: AddressSet,
    /// The addresses that are listened for.
    pub watched: AddressSet,
    /// The watched addresses that are also asked for.
    pub probed: AddressSet,
    /// The addresses that a finished sweep has asked for.
    pub asked: AddressSet,
    /// Whether every target has been asked for.
    pub first_sweep_done: bool,
    /// How long a sweep takes.
    pub sweep_seconds: Option<u32>,
    /// Whether the last sweep lost too much to be sure of having found everything.
    pub lossy: bool,
    /// Whether some devices are Unknown because the rate left no time to ask for them.
    pub rate_too_low: bool,
    /// How long a device may be gone and still be listed Online.
    pub offline_within: Duration,
}

impl WatchedSegment {
    fn new(key: &str, report: &InterfaceReport) -> Self {
        let coverage = &report.coverage;
        Self {
            key: key.into(),
            vlan: report.vlan(key),
            mac: report.mac,
            subnets: report.subnets.clone(),
            uplink: report.uplink.clone().map(Box::new),
            link: coverage.link,
            mode: coverage.mode,
            rate: coverage.rate,
            whole: coverage.whole(),
            watched: addresses(&coverage.targets),
            probed: coverage.probed(),
            asked: coverage.asked(),
            first_sweep_done: coverage.first_sweep_done,
            sweep_seconds: coverage.sweep_seconds,
            lossy: coverage.lossy,
            rate_too_low: coverage.rate_too_low,
            offline_within: Duration::from_secs(coverage.offline_within_seconds.into()),
        }
    }

    /// Whether probes are being sent, and get through.
    pub fn is_probing(&self) -> bool {
        self.link == LinkState::Up && !self.probed.is_empty()
    }
}

/// The segments, bindings and machines that one observer has reported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// A node's name, or an Arpscan's as `namespace/name`.
    pub name: String,
    /// The segments that the observer watches.
    pub segments: Vec<WatchedSegment>,
    /// Whether the observer knows of more devices than its report lists.
    pub truncated: bool,
    /// Whether the observer runs with `identify: Off`.
    pub keeps_no_names: bool,
    pub(crate) faults: Vec<Evidence>,
    pub(crate) moves: Vec<Move>,
    pub(super) sightings: Vec<Sighting>,
    /// The machines' identities, in MAC order.
    pub(super) machines: Box<[(Mac, Machine)]>,
}

impl Inventory {
    /// Keeps what merging needs of a report.
    pub fn new(name: String, report: &Report) -> Self {
        let mut vendors = HashSet::new();
        let mut sightings = Vec::new();
        for (interface, watched) in &report.interfaces {
            let vlan = watched.vlan(interface);
            for (&ip, device) in &watched.devices {
                // A well-behaved agent never exceeds this limit. Don't rely on that.
                sightings.extend(device.holders().take(MAX_LISTED - sightings.len()).map(|(mac, holder)| Sighting {
                    ip,
                    mac,
                    vlan,
                    state: holder.state,
                    flags: holder.flags.iter().copied().collect(),
                    since: holder.since.as_second(),
                    vendor: holder.vendor.as_deref().map(|vendor| shared(&mut vendors, vendor.into())),
                }));
            }
        }
        sightings.shrink_to_fit();
        let machines = report.interfaces.values().flat_map(|watched| &watched.machines).take(MAX_LISTED);
        let mut machines: Box<[(Mac, Machine)]> = machines.map(|(&mac, machine)| (mac, machine.clone())).collect();
        let mut labels = HashSet::new();
        for (_, machine) in &mut machines {
            let Facts { kind, model, firmware, .. } = &mut machine.facts;
            for label in [kind, model, firmware, &mut machine.vendor].into_iter().flatten() {
                *label = shared(&mut labels, label.clone());
            }
        }
        machines.sort_by_key(|&(mac, _)| mac);
        Self {
            name,
            segments: report.interfaces.iter().map(|(key, watched)| WatchedSegment::new(key, watched)).collect(),
            truncated: condition(&report.conditions, "Truncated", true).is_some(),
            faults: report.faults.iter().take(Evidence::MAX_A_REPORT).cloned().collect(),
            moves: report.journal.values().filter_map(Move::read).collect(),
            keeps_no_names: report.keeps_no_names,
            sightings,
            machines,
        }
    }

    /// Whether the observer is a node's agent, and not a scanner.
    pub fn is_node(&self) -> bool {
        !self.name.contains('/')
    }

    /// The bindings that answer on one of the observer's segments.
    pub fn present_in<'a>(&'a self, segment: &'a WatchedSegment) -> impl Iterator<Item = (Ipv4Addr, Mac)> + use<'a> {
        let is_here = |seen: &&Sighting| seen.vlan == segment.vlan && segment.whole.contains(seen.ip);
        self.sightings.iter().filter(|seen| seen.state.is_present()).filter(is_here).map(|seen| (seen.ip, seen.mac))
    }

    /// Every address and MAC that the report lists.
    pub fn bindings(&self) -> impl Iterator<Item = (Ipv4Addr, Mac)> {
        self.sightings.iter().map(|seen| (seen.ip, seen.mac))
    }

    /// Whether any machine but the observer itself answers it now.
    pub(crate) fn hears_another_machine(&self) -> bool {
        let is_own = |seen: &Sighting| seen.flags.contains(Flag::Own) || self.macs().any(|mac| mac == seen.mac);
        self.sightings.iter().any(|seen| seen.state.is_present() && !is_own(seen))
    }

    /// How long something may be gone, and still be listed here as Online.
    pub(super) fn offline_within(&self) -> Duration {
        self.segments.iter().map(|segment| segment.offline_within).max().unwrap_or_default()
    }

    /// The MACs of the observer's own interfaces.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.segments.iter().filter_map(|segment| segment.mac)
    }
}

/// The pool's copy of a reference-counted text. A LAN has many machines of one make, and one copy does for all.
fn shared<T: Clone + Eq + Hash>(pool: &mut HashSet<T>, text: T) -> T {
    if let Some(known) = pool.get(&text) {
        return known.clone();
    }
    pool.insert(text.clone());
    text
}

//! A scan's result, for people and for programs.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufWriter, Write},
};

use arpscope_model::{Binding, Evidence, Flag, Machine, Vlan};
use arpscope_notation::{Mac, table, text::tell};
use arpscope_scan::{Outcome, Vendors};

use super::identities::Machines;
use crate::listing::{Listing, MachineListing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// Columns for people
    Table,
    /// IP, MAC and vendor, separated by tabs, as arp-scan prints them
    Plain,
    /// The devices, and figures about the scan
    Json,
    /// A header, then one row for each device
    Csv,
    #[value(skip)]
    Quiet,
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stats {
    pub(super) targets: u64,
    pub(super) probes: u64,
    pub(super) replies: u64,
    pub(super) loss_ratio: f64,
    pub(super) complete: bool,
    /// The probes that only measured loss.
    pub(super) loss_checks: u32,
    /// Frames that the kernel had no room for.
    pub(super) dropped: u64,
    /// The rate at the end, if the scan slowed down.
    pub(super) slowed_to: Option<u32>,
}

impl Stats {
    pub(super) fn of_sweep(targets: u64, replies: u64, dropped: u64, outcome: Outcome) -> Self {
        let Outcome { probes, loss_checks, complete, .. } = outcome;
        let loss_ratio = (outcome.loss_ratio * 1000.0).ceil() / 1000.0;
        let slowed_to = outcome.slowed_to.and_then(|rate| rate.per_second());
        Self { targets, probes, replies, loss_ratio, complete, loss_checks, dropped, slowed_to }
    }
}

/// A fault that a capture proves.
#[derive(serde::Serialize)]
pub(super) struct FaultListing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) vlan: Option<u16>,
    #[serde(flatten)]
    pub(super) evidence: Evidence,
}

impl FaultListing {
    fn line(&self) -> String {
        let fault = &self.evidence.fault;
        format!("{}{}: {}", fault.kind, text(self.vlan.map(|id| format!(" on VLAN {id}"))), fault.message)
    }
}

pub(super) fn write(
    format: Format,
    devices: &[(Option<Vlan>, Binding)],
    machines: Option<&Machines>,
    interface: Option<&str>,
    vendors: &Vendors,
    stats: &Stats,
    faults: &[FaultListing],
) -> io::Result<()> {
    // Programs read the other formats line by line, and those have no place for a fault.
    if !matches!(format, Format::Table | Format::Json) {
        faults.iter().for_each(|fault| tell("warning", &fault.line()));
    }
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut listings = devices.iter().map(|(vlan, device)| Listing::new(device, interface, *vlan, vendors));
    match format {
        Format::Table => {
            write_table(&mut out, devices, machines, vendors, stats)?;
            faults.iter().try_for_each(|fault| writeln!(out, "\n{}", fault.line()))?;
        }
        Format::Quiet => devices.iter().try_for_each(|(_, device)| writeln!(out, "{}\t{}", device.ip, device.mac))?,
        Format::Plain => listings.try_for_each(|Listing { ip, mac, vendor, .. }| {
            let unknown = if mac.is_local() { "(Unknown: locally administered)" } else { "(Unknown)" };
            writeln!(out, "{ip}\t{mac}\t{}", vendor.as_deref().unwrap_or(unknown))
        })?,
        Format::Json => {
            out.write_all(b"{\"devices\": [")?;
            for (index, listing) in listings.enumerate() {
                out.write_all(if index == 0 { b"\n  " } else { b",\n  " })?;
                serde_json::to_writer(&mut out, &listing)?;
            }
            if let Some(machines) = machines {
                out.write_all(b"],\n \"machines\": [")?;
                for (index, (&(vlan, mac), machine)) in machines.iter().enumerate() {
                    out.write_all(if index == 0 { b"\n  " } else { b",\n  " })?;
                    serde_json::to_writer(
                        &mut out,
                        &MachineListing { mac, interface, vlan: vlan.map(Vlan::id), machine },
                    )?;
                }
            }
            out.write_all(b"],")?;
            if !faults.is_empty() {
                write!(out, "\n \"faults\": {},", serde_json::to_string(faults)?)?;
            }
            writeln!(out, "\n \"stats\": {}}}", serde_json::to_string(stats)?)?;
        }
        Format::Csv => {
            let row = |Listing { ip, mac, vendor, interface, vlan, rtt_micros, flags }| {
                let flags: Vec<String> = flags.iter().map(|flag| flag.to_string()).collect();
                [
                    ip.to_string(),
                    mac.to_string(),
                    text(vendor),
                    text(interface),
                    text(vlan),
                    text(rtt_micros),
                    flags.join(" "),
                ]
            };
            let header = ["ip", "mac", "vendor", "interface", "vlan", "rttMicros", "flags"];
            let Some(machines) = machines else {
                return table::write_csv(&mut out, Some(header), listings.map(row)).and_then(|()| out.flush());
            };
            let bound = devices
                .iter()
                .zip(listings)
                .map(|((vlan, device), listing)| with_identity(row(listing), identity_at(machines, *vlan, device)));
            let unbound = unbound(devices, machines).map(|(vlan, mac, machine)| {
                let [ip, vendor] = [text(machine.addresses.first()), text(vendors.lookup(mac))];
                let cells = [
                    ip,
                    mac.to_string(),
                    vendor,
                    text(interface),
                    text(vlan.map(Vlan::id)),
                    String::new(),
                    String::new(),
                ];
                with_identity(cells, identity(Some(machine)))
            });
            let header: [&str; 10] = with_identity(header, ["name", "type", "model"]);
            table::write_csv(&mut out, Some(header), bound.chain(unbound))?;
        }
    }
    out.flush()
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn identity_at(machines: &Machines, vlan: Option<Vlan>, device: &Binding) -> [String; 3] {
    identity(machines.get(&(vlan, device.mac)).map(|machine| machine.clone().at(device.ip)).as_ref())
}

fn identity(machine: Option<&Machine>) -> [String; 3] {
    machine
        .map(|machine| [&machine.facts.name, &machine.facts.kind, &machine.facts.model].map(|fact| text(fact.as_ref())))
        .unwrap_or_default()
}

/// A row, with the name, the type and the model as its last cells.
fn with_identity<T: Default, const N: usize, const ALL: usize>(cells: [T; N], identity: [T; 3]) -> [T; ALL] {
    let mut cells = cells.into_iter().chain(identity);
    std::array::from_fn(|_| cells.next().unwrap_or_default())
}

/// The machines that ARP has not shown.
fn unbound<'a>(
    devices: &[(Option<Vlan>, Binding)],
    machines: &'a Machines,
) -> impl Iterator<Item = (Option<Vlan>, Mac, &'a Machine)> + use<'a> {
    let keys = devices.iter().map(|(vlan, device)| (*vlan, device.mac));
    let bound: BTreeSet<_> = keys.filter(|key| machines.contains_key(key)).collect();
    machines.iter().filter(move |(key, _)| !bound.contains(key)).map(|(&(vlan, mac), machine)| (vlan, mac, machine))
}

fn write_table(
    out: &mut impl Write,
    devices: &[(Option<Vlan>, Binding)],
    machines: Option<&Machines>,
    vendors: &Vendors,
    stats: &Stats,
) -> io::Result<()> {
    // A proxy gets one line, except where it is in a conflict.
    let folds = |device: &Binding| device.flags.contains(Flag::Proxy) && !device.flags.contains(Flag::Conflict);
    let mut proxies: BTreeMap<Mac, (usize, usize)> = BTreeMap::new();
    for (index, (_, device)) in devices.iter().enumerate().filter(|(_, (_, device))| folds(device)) {
        let (_first, count) = proxies.entry(device.mac).or_insert((index, 0));
        *count += 1;
    }

    let row = |(index, (vlan, device)): (usize, &(Option<Vlan>, Binding))| {
        let address = match proxies.get(&device.mac).filter(|_| folds(device)) {
            Some(&(first, count)) if first == index => format!("{} and {} more", device.ip, count - 1),
            Some(_) => return None,
            None => device.ip.to_string(),
        };
        let identity = machines.map(|machines| identity_at(machines, *vlan, device)).unwrap_or_default();
        let Listing { mac, vendor, vlan, rtt_micros, flags, .. } = Listing::new(device, None, *vlan, vendors);
        let rtt = text(rtt_micros.map(|micros| format!("{:.1} ms", f64::from(micros) / 1000.0)));
        let notes: Vec<String> =
            flags.iter().map(|flag| flag.to_string()).chain(vlan.map(|id| format!("vlan {id}"))).collect();
        Some(with_identity([address, mac.to_string(), text(vendor), rtt, notes.join(", ")], identity))
    };
    let unbound: Vec<[String; 8]> = machines
        .into_iter()
        .flat_map(|machines| unbound(devices, machines))
        .map(|(vlan, mac, machine)| {
            let address = text(machine.addresses.first());
            let vlan = text(vlan.map(|vlan| format!("vlan {}", vlan.id())));
            with_identity(
                [address, mac.to_string(), text(vendors.lookup(mac)), String::new(), vlan],
                identity(Some(machine)),
            )
        })
        .collect();
    if !devices.is_empty() || !unbound.is_empty() {
        let rows = || devices.iter().enumerate().filter_map(row).chain(unbound.iter().cloned());
        let headings = if machines.is_some() { ["NAME", "TYPE", "MODEL"] } else { [""; 3] };
        for line in table::aligned_lines(with_identity(["ADDRESS", "MAC", "VENDOR", "RTT", "FLAGS"], headings), rows) {
            writeln!(out, "{line}")?;
        }
        writeln!(out)?;
    }
    let contested = devices.iter().filter(|(_, device)| device.flags.contains(Flag::Conflict));
    let conflicts: BTreeSet<_> = contested.map(|(_, device)| device.ip).collect();
    let parts = [
        Some(format!("{} found", devices.len())),
        (!unbound.is_empty()).then(|| format!("{} heard without ARP", unbound.len())),
        (!conflicts.is_empty()).then(|| format!("{} contested", conflicts.len())),
        (stats.probes > 0).then(|| format!("{} asked for with {} probes", stats.targets, stats.probes)),
        (stats.loss_ratio > 0.0).then(|| format!("{:.1}% loss", stats.loss_ratio * 100.0)),
        stats.slowed_to.map(|rate| format!("slowed to {rate} a second")),
        (!stats.complete).then(|| "incomplete".to_owned()),
    ];
    writeln!(out, "{}.", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

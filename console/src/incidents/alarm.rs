//! The troubles that name their own cause: a dark Site, a fault of the LAN, a conflict, a replacement and newcomers.

use std::{collections::BTreeMap, net::IpAddr};

use arpscope_api::{AddressConflict, Device};
use arpscope_fleet::{LanView, MachineView, Naming, Role};
use arpscope_model::{Evidence, FaultKind};
use arpscope_notation::Mac;

use super::{
    Severity,
    diagnosis::Cause,
    incident::{Subject, listed},
    standing::{Standing, Stranger, Whereabouts, key_of},
};

/// The most conflicts of a Site that get an incident, and the most replacements.
const MAX_OF_A_KIND: usize = 20;

#[derive(Clone, Debug)]
pub(super) struct Alarm {
    pub(super) subject: Subject,
    pub(super) severity: Severity,
    pub(super) headline: String,
    pub(super) cause: Cause,
    pub(super) since: i64,
    /// The Devices that it touches. It accounts for those of them that are missing.
    pub(super) devices: Vec<String>,
}

fn cause_at(view: &LanView, mac: Option<Mac>, text: String) -> Cause {
    let (switch, port) =
        mac.and_then(|mac| view.wiring().attachment(mac)).map(|place| (place.switch, place.port.to_string())).unzip();
    Cause { switch, port, text }
}

/// A machine as a message may name it, which is never by its host name.
fn describe(view: &LanView, mac: Mac) -> String {
    let name = view.device_with_mac(mac).and_then(|device| device.metadata.name.clone());
    let place = view.wiring().attachment(mac).map(|place| format!(" on {place}")).unwrap_or_default();
    format!("{}{place}", name.map_or_else(|| mac.to_string(), |name| format!("{name} ({mac})")))
}

/// The Devices among some machines, and whether a Device or a node is among them.
fn touched(view: &LanView, machines: &BTreeMap<Mac, MachineView>, macs: &[Mac]) -> (Vec<String>, bool) {
    let devices: Vec<String> = macs.iter().filter_map(|&mac| view.device_with_mac(mac)).map(key_of).collect();
    let has_a_node = macs.iter().any(|mac| machines.get(mac).is_some_and(|row| row.profile.role == Role::Node));
    let matters = has_a_node || !devices.is_empty();
    (devices, matters)
}

impl Alarm {
    pub(super) fn all(
        view: &LanView,
        machines: &BTreeMap<Mac, MachineView>,
        devices: &BTreeMap<String, Standing>,
    ) -> Vec<Self> {
        let faults = view.evidence();
        let is_the_gateways = |conflict: &AddressConflict| {
            let at_it = |evidence: &&Evidence| evidence.fault.ip == Some(IpAddr::V4(conflict.ip));
            faults.iter().filter(at_it).any(|evidence| evidence.fault.kind == FaultKind::GatewayChanged)
        };
        let conflicts = view.lan().conflicts().filter(|conflict| !is_the_gateways(conflict)).take(MAX_OF_A_KIND);
        let replacements = view.devices().filter_map(|device| Self::of_replacement(view, device, devices));
        let of_faults = faults.iter().map(|evidence| Self::of_fault(view, machines, evidence, devices));
        of_faults
            .chain(conflicts.map(|conflict| Self::of_conflict(view, machines, &conflict)))
            .chain(replacements.take(MAX_OF_A_KIND))
            .collect()
    }

    fn of_fault(
        view: &LanView,
        machines: &BTreeMap<Mac, MachineView>,
        evidence: &Evidence,
        all: &BTreeMap<String, Standing>,
    ) -> Self {
        let fault = view.fault(evidence, Naming::Declared);
        let (clients, matters) = touched(view, machines, &evidence.clients);
        let touches_all = matches!(fault.kind, FaultKind::Loop | FaultKind::GatewayChanged);
        let is_a_storm = fault.kind == FaultKind::Loop && !evidence.has_ceased;
        Self {
            subject: Subject::Fault(fault.id()),
            severity: if matters || touches_all { Severity::Critical } else { Severity::Warning },
            headline: format!("{}{}", fault.kind.label(), fault.ip.map(|ip| format!(" at {ip}")).unwrap_or_default()),
            since: fault.since.as_second(),
            cause: cause_at(view, fault.mac, fault.message),
            devices: if is_a_storm { all.keys().cloned().collect() } else { clients },
        }
    }

    fn of_conflict(view: &LanView, machines: &BTreeMap<Mac, MachineView>, conflict: &AddressConflict) -> Self {
        let AddressConflict { ip, macs, .. } = conflict;
        let (devices, matters) = touched(view, machines, macs);
        let rivals: Vec<String> = macs.iter().map(|&mac| describe(view, mac)).collect();
        let intruder = macs.iter().copied().find(|&mac| view.device_with_mac(mac).is_none());
        let text = format!("These all answer for {ip}: {}. Give all but one another address.", listed(&rivals));
        Self {
            subject: Subject::Conflict(*ip),
            severity: if matters { Severity::Critical } else { Severity::Warning },
            headline: format!("Address conflict at {ip}"),
            cause: cause_at(view, intruder.filter(|_| !devices.is_empty()), text),
            since: view.lan().at(*ip).iter().map(|binding| binding.since().as_second()).max().unwrap_or_default(),
            devices,
        }
    }

    fn of_replacement(view: &LanView, device: &Device, all: &BTreeMap<String, Standing>) -> Option<Self> {
        let key = key_of(device);
        let Standing { title, whereabouts: Whereabouts::Missing { since, .. }, .. } = all.get(&key)? else {
            return None;
        };
        let addresses = device.spec.expected().into_iter().chain(device.status.as_ref()?.ip);
        let other = addresses.flat_map(|ip| view.lan().at(ip)).find(|binding| binding.state.is_present())?;
        let text = format!(
            "{title} doesn't answer, and {} answers at its address, {}. If it was swapped, give the Device the new MAC.",
            describe(view, other.mac),
            other.ip
        );
        Some(Self {
            subject: Subject::Replaced(key.clone()),
            severity: Severity::Warning,
            headline: format!("Another machine has the address of {title}"),
            cause: cause_at(view, Some(other.mac), text),
            since: other.since().as_second().max(*since),
            devices: vec![key],
        })
    }

    pub(super) fn of_darkness(reason: &str, since: i64, all: &BTreeMap<String, Standing>) -> Self {
        Self {
            subject: Subject::Site,
            severity: Severity::Critical,
            headline: "The Site is dark".to_owned(),
            cause: Cause { text: format!("Nobody can see its LAN, since {reason}."), ..Cause::default() },
            since,
            devices: all.keys().cloned().collect(),
        }
    }

    /// `newcomers` has when each was first seen.
    pub(super) fn of_newcomers(newcomers: &[(i64, &Stranger)]) -> Option<Self> {
        let described: Vec<&str> = newcomers.iter().map(|(_, stranger)| stranger.description.as_str()).collect();
        let text = format!("New in the last day: {}. Declare what is yours.", listed(&described));
        Some(Self {
            subject: Subject::Newcomers,
            severity: Severity::Info,
            headline: match newcomers.len() {
                1 => "An unknown machine has come".to_owned(),
                count => format!("{count} unknown machines have come"),
            },
            cause: Cause { text, ..Cause::default() },
            since: newcomers.iter().map(|&(first_seen, _)| first_seen).max()?,
            devices: Vec::new(),
        })
    }
}

//! A switch's ports as people see them: what is on each, and what is amiss.

use arpscope_model::{Duplex, Label, Plugged, Poe, Port, PortLink, State, panel_order};
use arpscope_notation::Mac;
use serde::Serialize;

use super::{LanView, MachineView, Role};
use crate::Branch;

/// Something about a port that someone should look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum PortFinding {
    /// The port leads to another Switch, and has no link.
    TrunkDown,
    /// The port has stopped supplying power.
    PoeFault,
    /// The link goes up and down.
    Flapping,
    /// The port's error counters grow.
    Errors,
    /// The link is half duplex.
    HalfDuplex,
    /// The port has several machines, and nothing announces itself there.
    UnmanagedSwitch,
    /// The switch has a MAC here that no agent has heard.
    UnheardMac,
}

impl PortFinding {
    /// The finding in a few words.
    pub fn label(self) -> &'static str {
        match self {
            Self::TrunkDown => "Link to a switch is down",
            Self::PoeFault => "PoE fault",
            Self::Flapping => "Flapping link",
            Self::Errors => "Growing errors",
            Self::HalfDuplex => "Half duplex",
            Self::UnmanagedSwitch => "Unmanaged switch",
            Self::UnheardMac => "Not heard by ARP",
        }
    }

    /// What the finding means, or what to do about it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::TrunkDown => "Everything behind this port is cut off. Check the cable, and the other switch's power.",
            Self::PoeFault => "The port has cut its power. Check the cable, and how much the device draws.",
            Self::Flapping => "The link keeps going up and down. Check the cable and the device's power.",
            Self::Errors => "Frames arrive damaged. Check the cable, and that both ends have the same duplex.",
            Self::HalfDuplex => "Unless the device is very old, one end has a fixed speed and the other doesn't.",
            Self::UnmanagedSwitch => {
                "Several machines share the port, and nothing announces itself. That is an unmanaged switch, or a host with \
                 virtual machines."
            }
            Self::UnheardMac => {
                "The switch has seen a MAC here that no agent lists. It may have no IPv4 address, or be in a VLAN that \
                 nobody watches."
            }
        }
    }
}

/// A MAC on a port.
pub struct PortMachine<'a> {
    /// The MAC.
    pub mac: Mac,
    /// How it is on the port.
    pub plugged: &'a Plugged,
    /// Its row. None if no agent lists the MAC, and no Device claims it.
    pub row: Option<MachineView>,
}

/// One port.
pub struct PortView<'a> {
    /// The switch's name for the port.
    pub name: &'a Label,
    /// The port's state.
    pub port: &'a Port,
    /// The Switch at the other end.
    pub leads_to: Option<&'a str>,
    /// What was last seen on the port, the missing Devices first.
    pub machines: Vec<PortMachine<'a>>,
    /// What is amiss, the worst first.
    pub findings: Vec<PortFinding>,
}

impl PortView<'_> {
    /// The link in a few words, such as `Up, 1 Gbit/s, PoE`.
    pub fn link(&self) -> String {
        let speed = self.port.speed.map(|speed| match speed {
            0..1000 => format!("{speed} Mbit/s"),
            _ => format!("{} Gbit/s", f64::from(speed) / 1000.0),
        });
        let power = (self.port.poe == Some(Poe::Delivering)).then(|| "PoE".to_owned());
        [Some(self.port.link.to_string()), speed, power].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl LanView {
    /// A Switch's ports, in the order of its front panel.
    pub fn ports<'a>(&'a self, switch: &Branch<'a>) -> Vec<PortView<'a>> {
        let mut ports: Vec<_> =
            switch.report.ports.iter().map(|(name, port)| self.port(switch.name, name, port)).collect();
        ports.sort_by_cached_key(|view| panel_order(view.name));
        ports
    }

    /// What the port of a machine that has gone is doing, as a clause.
    pub fn port_verdict(&self, row: &MachineView) -> Option<String> {
        // Without a current report the machine is not Offline, so a Switch's stale status is never taken for news.
        let place = row.profile.attachment.as_ref().filter(|_| row.profile.state == State::Offline)?;
        self.wiring.explain_silence(place)
    }

    /// The missing Devices that were last seen on a Switch, each with its port.
    pub fn missing_on(&self, switch: &str) -> Vec<(Label, MachineView)> {
        let rows = self.devices().filter(|device| device.is_missing()).map(|device| self.device_row(device));
        let on_it = |row: MachineView| {
            let port =
                row.profile.attachment.as_ref().filter(|place| row.is_missing && place.switch == switch)?.port.clone();
            Some((port, row))
        };
        let mut missing: Vec<_> = rows.filter_map(on_it).collect();
        missing.sort_by(|(one, _), (other, _)| panel_order(one).cmp(&panel_order(other)));
        missing
    }

    fn port<'a>(&'a self, switch: &str, name: &'a Label, port: &'a Port) -> PortView<'a> {
        let machine = |(&mac, plugged)| {
            let row = self.device_with_mac(mac).map(|device| self.device_row(device)).or_else(|| self.row_of_mac(mac));
            PortMachine { mac, plugged, row }
        };
        let mut machines: Vec<PortMachine<'a>> = port.macs.iter().map(machine).collect();
        machines
            .sort_by_key(|machine| machine.row.as_ref().map_or((true, true), |row| (!row.is_missing, !row.is_heard)));

        let is_up = port.link == PortLink::Up;
        let leads_to = self.wiring.leads_to(switch, name);
        // A node's pods may have MACs of their own.
        let has_a_node =
            machines.iter().filter_map(|machine| machine.row.as_ref()).any(|row| row.profile.role == Role::Node);
        let is_unheard = |mac: &Mac| self.lan.of(*mac).next().is_none() && self.lan.machine(*mac).is_none();
        let has_swept = self.lan.current_segments().any(|segment| segment.first_sweep_done);
        let findings = [
            (PortFinding::TrunkDown, !is_up && leads_to.is_some()),
            (PortFinding::PoeFault, port.poe == Some(Poe::Fault)),
            (PortFinding::Flapping, port.flapping),
            (PortFinding::Errors, port.errors),
            (PortFinding::HalfDuplex, port.duplex == Some(Duplex::Half)),
            (PortFinding::UnmanagedSwitch, is_up && port.shared && port.neighbour.is_none() && !has_a_node),
            (PortFinding::UnheardMac, is_up && has_swept && leads_to.is_none() && port.macs.keys().any(is_unheard)),
        ];
        let findings = findings.into_iter().filter_map(|(finding, is_so)| is_so.then_some(finding)).collect();
        PortView { name, port, leads_to, machines, findings }
    }
}

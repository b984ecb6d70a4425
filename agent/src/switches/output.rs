//! The result of `arpscope switches`, for people and for programs.

use std::io::{self, Write, stdout};

use arpscope_model::{Label, Parent, Plugged, PortLink, panel_order};
use arpscope_notation::{Mac, table::aligned, text::printable_json};
use arpscope_scan::Vendors;
use serde_json::{Value, json};

use super::Surveyed;

const NONE: &str = "<none>";

impl Surveyed {
    /// The switch's own name, or else its address.
    fn name(&self) -> &str {
        self.report.name.as_deref().unwrap_or(&self.address)
    }

    fn machines(&self) -> impl Iterator<Item = (Mac, &Label, &Plugged)> {
        self.report
            .ports
            .iter()
            .flat_map(|(name, port)| port.macs.iter().map(move |(&mac, plugged)| (mac, name, plugged)))
    }

    fn parent<'a>(&'a self, all: &'a [Self]) -> Option<(&'a Self, &'a Parent)> {
        let parent = self.report.parent.as_ref()?;
        Some((all.iter().find(|other| other.address == parent.switch)?, parent))
    }

    /// Each port, with everything that the switch has learnt on it, also from other switches.
    fn ports(&self) -> Vec<Value> {
        let learnt = self.poll.reading.as_ref().map_or(&[][..], |reading| &reading.learnt);
        let ports = self.report.ports.iter().map(|(name, port)| {
            let macs = learnt.iter().filter(|entry| entry.port == *name);
            let mut json = json!(port);
            json["name"] = json!(name);
            json["up"] = json!(port.link == PortLink::Up);
            json["macs"] = macs.map(|entry| json!({"mac": entry.mac, "vlan": entry.vlan})).collect();
            json
        });
        ports.collect()
    }
}

pub(super) fn json(all: &[Surveyed]) -> io::Result<()> {
    let switches = all.iter().map(|switch| {
        let Surveyed { address, poll, report } = switch;
        json!({
            "address": address, "name": switch.name(), "model": report.model, "serial": report.serial,
            "firmware": report.firmware, "state": poll.state, "message": poll.message, "ports": switch.ports(),
        })
    });
    let links = all.iter().filter_map(|switch| {
        let (parent, link) = switch.parent(all)?;
        Some(json!({"switch": parent.name(), "port": link.port, "peer": switch.name(), "peerPort": link.own_port}))
    });
    let machines = all.iter().flat_map(|switch| {
        switch.machines().map(|(mac, port, Plugged { vlan, direct, .. })| {
            json!({"mac": mac, "switch": switch.name(), "port": port, "vlan": vlan, "direct": direct})
        })
    });
    let document = json!({"switches": Value::from_iter(switches), "links": Value::from_iter(links), "machines": Value::from_iter(machines)});
    writeln!(stdout().lock(), "{}", printable_json(&format!("{document:#}")))
}

pub(super) fn table(all: &[Surveyed]) -> io::Result<()> {
    let or_none = |text: Option<String>| text.unwrap_or_else(|| NONE.to_owned());
    let switches = all.iter().map(|switch| {
        let parent = switch.parent(all).map(|(parent, link)| format!("{} {}", parent.name(), link.port));
        let model = switch.report.model.as_ref().map(Label::to_string);
        [
            switch.name().to_owned(),
            switch.address.clone(),
            switch.poll.state.to_string(),
            or_none(parent),
            or_none(model),
        ]
    });
    let vendors = &Vendors::default();
    let machines = all.iter().flat_map(|switch| {
        switch.machines().map(move |(mac, port, plugged)| {
            let vlan = or_none(plugged.vlan.map(|vlan| vlan.to_string()));
            let direct = if plugged.direct { "yes" } else { "no" }.to_owned();
            [
                switch.name().to_owned(),
                port.to_string(),
                vlan,
                direct,
                mac.to_string(),
                or_none(vendors.lookup(mac).map(String::from)),
            ]
        })
    });
    let mut lines = aligned(["SWITCH", "ADDRESS", "STATE", "HANGS-ON", "MODEL"], &switches.collect::<Vec<_>>());
    let mut machines: Vec<_> = machines.collect();
    machines.sort_by(|[switch, port, ..], [other, its_port, ..]| {
        (switch, panel_order(port)).cmp(&(other, panel_order(its_port)))
    });
    if !machines.is_empty() {
        lines.push(String::new());
        lines.extend(aligned(["SWITCH", "PORT", "VLAN", "DIRECT", "MAC", "VENDOR"], &machines));
    }
    writeln!(stdout().lock(), "{}", lines.join("\n"))
}

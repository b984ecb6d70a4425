//! The reports of the simulated agents, in which every machine has said what it is.

use std::net::Ipv4Addr;

use arpscope_api::Report;
use arpscope_lab::ip;
use arpscope_notation::Mac;
use serde_json::{Value, json};

use crate::simulated::{NODES_A_SITE, interface};

/// The start of the name, the type, the vendor and the model.
const KINDS: [[&str; 4]; 5] = [
    ["cam", "Camera", "Axis Communications AB", "M3045-V"],
    ["till", "Computer", "Toshiba Global Commerce Solutions", "TCx 810"],
    ["printer", "Printer", "Brother Industries, LTD.", "HL-L2350DW"],
    ["plc", "PLC", "Beckhoff Automation GmbH", "CX5130"],
    ["phone", "Phone", "Yealink Network Technology", "SIP-T54W"],
];

/// How many machines a Site has. The first Site is the large one.
pub(super) fn count(site: usize) -> u32 {
    if site == 0 { 2000 } else { 101 }
}

#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub(super) site: usize,
    /// The machine's number, counted from 1.
    pub(super) number: u32,
}

impl Machine {
    pub(super) fn ip(self) -> Ipv4Addr {
        ip(self.number)
    }

    pub(super) fn mac(self) -> Mac {
        let ([site_high, site_low], [high, low]) =
            ((self.site as u16).to_be_bytes(), (self.number as u16).to_be_bytes());
        Mac([0x00, 0x40, site_high, site_low, high, low])
    }

    fn kind(self) -> [&'static str; 4] {
        KINDS[self.number as usize % KINDS.len()]
    }

    pub(super) fn name(self) -> String {
        format!("{}-{}-store-{}", self.kind()[0], self.number, self.site)
    }

    pub(super) fn model(self) -> &'static str {
        self.kind()[3]
    }
}

/// A node's report, in which the first `gone` machines went offline at `at`.
pub(super) fn report(node: usize, gone: u32, at: i64) -> Report {
    let site = node / NODES_A_SITE;
    let mut eth0 = interface(node, if site == 0 { "198.18.0.0/21" } else { "198.18.0.0/24" });
    let last_heard = arpscope_model::timestamp(at - 5);
    let at = arpscope_model::timestamp(at);
    let mut journal = json!({});
    for machine in (1..=count(site)).map(|number| Machine { site, number }) {
        let (ip, mac, [_, kind, vendor, model]) = (machine.ip().to_string(), machine.mac().to_string(), machine.kind());
        let mut listed = json!({"mac": mac, "vendor": vendor, "state": "Online", "since": "2026-01-05T09:30:00Z"});
        let mut said = json!({"name": machine.name(), "type": kind, "model": model, "sources": "DHCP"});
        if machine.number <= gone {
            listed["state"] = json!("Offline");
            listed["since"] = json!(at);
            said["lastSeen"] = json!(last_heard);
            journal[format!("{:06}", machine.number)] =
                Value::from(format!("{at} DeviceOffline {ip} {mac} {last_heard}"));
        }
        eth0["devices"][&ip] = listed;
        eth0["machines"][&mac] = said;
    }
    let summary = json!({"online": count(site) - gone, "offline": gone});
    serde_json::from_value(json!({"summary": summary, "journal": journal, "interfaces": {"eth0": eth0}}))
        .expect("a report")
}

//! Reports for tests.

use std::{net::Ipv4Addr, sync::Arc};

use arpscope_model::timestamp;
use arpscope_notation::Mac;
use serde_json::{Value, json};

use crate::{Currency, Inventory};

pub(crate) const CURRENT: Currency = Currency::Current { since: None };

pub(crate) fn ip(n: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, 0, n)
}

pub(crate) fn mac(n: u8) -> Mac {
    Mac([0, 0x40, 0x8c, 0, 0, n])
}

/// The report of node `n`, which lists each `(address, MAC, state)`, changed by a merge patch.
pub(crate) fn inventory(n: u8, devices: &[(u8, u8, &str)], patch: Value) -> Arc<Inventory> {
    let mut listed = json!({});
    for &(address, device, state) in devices {
        let entry = &mut listed[ip(address).to_string()];
        let holder = json!({"state": state, "since": timestamp(n.into())});
        if entry.is_null() {
            *entry = holder;
            entry["mac"] = json!(mac(device));
        } else {
            entry["others"][mac(device).to_string()] = holder;
        }
    }
    let coverage =
        json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.1-198.18.0.254"], "firstSweepDone": true});
    let mut report = json!({"interfaces": {"eth0": {"mac": mac(n), "coverage": coverage, "devices": listed}}});
    json_patch::merge(&mut report, &patch);
    Arc::new(Inventory::new(format!("edge-{n}"), &serde_json::from_value(report).unwrap()))
}

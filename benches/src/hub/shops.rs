//! Simulated shops. Each is a thread that speaks to the hub as a relay does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use arpscope_api::{Backoff, SITE_LABEL};
use arpscope_lab::{FakeRelay, Host, ip};
use arpscope_notation::Mac;
use serde_json::{Value, json};

use crate::simulated::{NODES_A_SITE, interface};

pub(super) const MACHINES: u32 = 80;
/// How many of a shop's machines are declared.
const DEVICES: u32 = 20;
pub(super) const GROUPS: usize = 10;
/// The relay's own figures.
const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(40) };
const WAIT_SECONDS: u32 = 50;
const SINCE: &str = "2026-01-05T09:30:00Z";

const KINDS: [[&str; 4]; 4] = [
    ["cam", "Camera", "Axis Communications AB", "M3045-V"],
    ["till", "Computer", "Toshiba Global Commerce Solutions", "TCx 810"],
    ["printer", "Printer", "Brother Industries, LTD.", "HL-L2350DW"],
    ["phone", "Phone", "Yealink Network Technology", "SIP-T54W"],
];

pub(super) fn mac(shop: usize, machine: u32) -> Mac {
    let [high, low] = (shop as u16).to_be_bytes();
    Mac([0x00, 0x40, high, low, 0, machine as u8])
}

/// Every shop has the same names and addresses.
pub(super) fn name(machine: u32) -> String {
    format!("{}-{machine}", KINDS[machine as usize % KINDS.len()][0])
}

/// A node's report, with a journal that is full, as it is after some days.
pub(super) fn report(shop: usize, node: usize) -> Value {
    let mut eth0 = interface(node, "198.18.0.0/24");
    for machine in 1..=MACHINES {
        let [_, kind, vendor, model] = KINDS[machine as usize % KINDS.len()];
        let mac = mac(shop, machine);
        eth0["devices"][ip(machine).to_string()] =
            json!({"mac": mac, "vendor": vendor, "state": "Online", "since": SINCE});
        eth0["machines"][mac.to_string()] =
            json!({"name": name(machine), "type": kind, "model": model, "sources": "DHCP"});
    }
    let entry = |number: u32| {
        let machine = 1 + number % MACHINES;
        (format!("{number:06}"), json!(format!("{SINCE} DeviceDiscovered {} {}", ip(machine), mac(shop, machine))))
    };
    let journal = Value::from_iter((1..=256).map(entry));
    json!({"summary": {"online": MACHINES}, "journal": journal, "interfaces": {"eth0": eth0}})
}

fn objects(shop: usize) -> Vec<(String, Value)> {
    let ready =
        json!([{"type": "Ready", "status": "True", "reason": "Reporting", "message": "", "lastTransitionTime": SINCE}]);
    let summary = json!({"online": MACHINES, "unknown": MACHINES - DEVICES});
    let site = json!({"metadata": {}, "spec": {}, "status": {"summary": summary, "namespaces": ["arpscope"], "conditions": ready}});
    let node = |node: usize| {
        let mut status = report(shop, node);
        status["liveness"] = json!({"state": "Reporting", "since": SINCE});
        status["agent"] = json!({"version": "0.1.0", "pod": true, "backlog": true});
        status["conditions"] = ready.clone();
        let labels = json!({"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "kubernetes.io/hostname": "edge", "site": "store"});
        (
            format!("nodes/edge-{node}"),
            json!({"metadata": {"labels": labels}, "spec": {"site": "store"}, "status": status}),
        )
    };
    let device = |machine: u32| {
        let [_, kind, vendor, model] = KINDS[machine as usize % KINDS.len()];
        let uid = format!("{shop:08}-0000-4000-8000-{machine:012}");
        let metadata = json!({"labels": {SITE_LABEL: "store"}, "uid": uid, "managedFields": [{"time": SINCE}]});
        let spec =
            json!({"mac": mac(shop, machine), "displayName": name(machine), "owner": "Retail", "location": "Lane 3"});
        let status = json!({"state": "Online", "ip": ip(machine), "vendor": vendor, "name": name(machine), "type": kind, "model": model, "since": SINCE});
        (format!("devices/arpscope/{}", name(machine)), json!({"metadata": metadata, "spec": spec, "status": status}))
    };
    [("sites/store".to_owned(), site)]
        .into_iter()
        .chain((0..NODES_A_SITE).map(node))
        .chain((1..=DEVICES).map(device))
        .collect()
}

/// The shops run until this is dropped, and their hub is gone.
pub(super) struct Shops {
    is_over: Arc<AtomicBool>,
}

impl Drop for Shops {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

pub(super) fn relay(shop: usize) -> FakeRelay {
    FakeRelay::new(&format!("shop-{shop}"), "127.0.0.1:9713")
}

impl Shops {
    /// Starts the shops on the hub's machine. No more than a few make their first push at once, since the benchmark's
    /// own memory would otherwise hold all of them.
    pub(super) fn start(host: &Host, count: usize) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let reported = Arc::new(AtomicUsize::new(0));
        host.inside(|| {
            for shop in 0..count {
                while shop > reported.load(Ordering::Relaxed) + 16 {
                    thread::sleep(Duration::from_millis(5));
                }
                let is_over = is_over.clone();
                let reported = reported.clone();
                thread::spawn(move || run(shop, &reported, &is_over));
            }
        });
        Self { is_over }
    }
}

fn run(shop: usize, reported: &AtomicUsize, is_over: &AtomicBool) {
    let relay = relay(shop);
    let mut failures = 0;
    while relay.push([relay.report()].into_iter().chain(objects(shop))).0 != 200 {
        failures += 1;
        assert!(failures < 20, "the hub does not take shop {shop}");
        thread::sleep(RETRIES.after(failures));
    }
    reported.fetch_add(1, Ordering::Relaxed);
    let mut seen = String::new();
    while !is_over.load(Ordering::Relaxed) {
        let (status, briefing) = relay.wait(&seen, WAIT_SECONDS);
        failures = if status == 200 { 0 } else { failures + 1 };
        if failures > 0 {
            thread::sleep(RETRIES.after(failures));
        } else {
            briefing.text("seen").clone_into(&mut seen);
        }
    }
}

//! The work that is done for each frame, and for each report.

use std::{hint::black_box, net::Ipv4Addr, time::Instant};

use arpscope_api::{CustomNodeConfig, Handle, Write};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{Frame, Monitor, Now, Observation, Policy, Probe, Vendors};
use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::json;

fn observation(n: u32) -> Observation {
    let [.., c, d] = n.to_be_bytes();
    Observation {
        ip: Ipv4Addr::new(198, 18, c, d),
        mac: Mac([0x00, 0x40, 0x8c, 0, c, d]),
        reply_to: None,
        sought: None,
        vlan: None,
    }
}

fn frames(criterion: &mut Criterion) {
    let Observation { ip, mac, .. } = observation(50);
    let frame = Frame::request(Probe::broadcast(ip), mac, ip, None);
    criterion.bench_function("parse a frame", |bencher| bencher.iter(|| Observation::parse(black_box(frame.bytes()))));
    criterion.bench_function("build a frame", |bencher| {
        bencher.iter(|| Frame::request(Probe::broadcast(black_box(ip)), mac, ip, None))
    });
}

fn inventory(criterion: &mut Criterion) {
    let now = Now { mono: Instant::now(), unix: 0 };
    let listen = (0..65_536).map(|n| observation(n).ip).collect::<AddressSet>();
    let mut monitor = Monitor::new(now, 1);
    monitor.watch(Policy { listen, capacity: 65_536, ..Policy::default() }, now);
    let mut observations = (0..65_536).map(|n| observation(n * 40_503)).cycle();
    criterion.bench_function("hear one of 65,536 devices", |bencher| {
        bencher.iter(|| observations.next().map(|observation| monitor.hear(&observation, now)))
    });
}

fn vendors(criterion: &mut Criterion) {
    let vendors = Vendors::default();
    let mac = Mac([0x34, 0xe1, 0xd1, 0x80, 0, 1]);
    criterion.bench_function("look up a vendor", |bencher| bencher.iter(|| vendors.lookup(black_box(mac))));
}

fn patches(criterion: &mut Criterion) {
    let status = |count: u32| {
        let device = |it: Observation| {
            (it.ip.to_string(), json!({"mac": it.mac, "state": "Online", "since": "2026-01-05T09:30:00Z"}))
        };
        json!({"interfaces": {"eth0": {"devices": (0..count).map(observation).map(device).collect::<serde_json::Value>()}}})
    };
    let old = status(1000);
    let new = status(1001);
    let target = Handle::of(&CustomNodeConfig::new("edge-1", Default::default()));
    criterion.bench_function("patch one device among 1,000", |bencher| {
        bencher.iter(|| Write::patch_status_json(&target, &old, black_box(&new)))
    });
}

criterion_group!(benches, frames, inventory, vendors, patches);
criterion_main!(benches);

//! `Site.spec.watchers`.

use std::collections::BTreeMap;

use arpscope_lab::{FakeDevice, Json, Tap, ip, until};

use super::*;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        nodes_share_a_lan_and_a_nodes_loss_and_return_are_no_news,
        nodes_that_cannot_hear_each_other_each_watch_everything,
    ]
}

/// The nodes that list each of these addresses.
fn listers(site: &str, nodes: &[u8], addresses: &[u32]) -> Vec<Vec<u8>> {
    let configs: Vec<(u8, Json)> = nodes.iter().map(|&n| (n, CLUSTER.get(&format!("cnc/{site}-{n}")))).collect();
    let listing = |address: &u32| {
        let lists = |(_, config): &&(u8, Json)| !config.device(&ip(*address).to_string(), "state").is_empty();
        configs.iter().filter(lists).map(|&(n, _)| n).collect()
    };
    addresses.iter().map(listing).collect()
}

/// Every Event about the Site, its nodes and its Devices, but those about the nodes themselves.
fn news(names: &[String]) -> BTreeMap<String, Vec<String>> {
    let about = |name: &String| {
        let events = CLUSTER.events(name);
        let events = events.iter().filter(|event| !event.text("reason").starts_with("Node"));
        (name.clone(), events.map(|event| format!("{} x{}", event.text("message"), event.at("count"))).collect())
    };
    names.iter().map(about).collect()
}

fn nodes_share_a_lan_and_a_nodes_loss_and_return_are_no_news() {
    let (lan, cameras): (Lan, Vec<u32>) = (Lan::empty(), (20..250).step_by(16).collect());
    let fakes = lan.fake_devices(None);
    fakes.crowd(cameras.iter().copied().map(ip));
    CLUSTER.apply(&site("divided", json!({"watchers": 1})));
    let mut agents: Vec<Agent> = (1..=3).map(|n| agent(&CLUSTER, &lan, "divided", n)).collect();
    let settle = |nodes: &[u8]| {
        let is_dealt = |listers: &Vec<Vec<u8>>| {
            listers.iter().all(|nodes| nodes.len() == 1) && nodes.iter().all(|&n| listers.contains(&vec![n]))
        };
        let listers = until(|| listers("divided", nodes, &cameras), is_dealt);
        for n in nodes {
            CLUSTER.wait_for(&format!("cnc/divided-{n}"), "status/interfaces/eth0/coverage/firstSweepDone", true);
        }
        listers
    };
    let dealt = settle(&[1, 2, 3]);
    assert_eq!(listers("divided", &[1, 2, 3], &[11, 12, 13]), [[1, 2, 3]; 3]);
    let coverage = CLUSTER.get("cnc/divided-1").at("status/interfaces/eth0/coverage").clone();
    assert_eq!(coverage["sharedFrom"], json!(["198.18.0.1-198.18.0.254"]));

    let taps: Vec<Tap> = agents.iter().map(|agent| lan.tap(&agent.host, None)).collect();
    for agent in &agents {
        agent.sweeps(2);
    }
    for address in cameras.iter().map(|camera| ip(camera + 1)) {
        assert_eq!(taps.iter().filter(|tap| tap.targets().contains(&address)).count(), 1, "{address}");
    }

    // In the share of node 3: a Device that answers, one that is in conflict, and one that is missing.
    let its: Vec<u32> = cameras.iter().zip(&dealt).filter(|(_, nodes)| **nodes == [3]).map(|(&n, _)| n).collect();
    let rival = FakeDevice::new("00:40:8c:00:99:99");
    fakes.set(ip(its[1]), &[FakeDevice::at(ip(its[1])), rival]);
    let devices = [("there", its[0], "Online"), ("contested", its[1], "Conflict"), ("missing", its[0] + 1, "Offline")];
    CLUSTER.wait_for("sites/divided", "status/summary/conflicts", 1);
    for (name, n, _) in devices {
        let spec = json!({"mac": FakeDevice::at(ip(n)).mac, "expectedIP": ip(n)});
        CLUSTER.apply(&resource("Device", &format!("divided-{name}"), Some("divided"), spec));
    }
    let wait_for_devices = |seen_by_3: bool| {
        for (name, _, state) in devices {
            CLUSTER.wait(&format!("devices/divided-{name}"), |device| {
                let is_seen_by_3 = device.at("status/seenBy") == &json!(["divided-3"]);
                device.text("status/state") == state && (state == "Offline" || is_seen_by_3 == seen_by_3)
            });
        }
    };
    wait_for_devices(true);
    for (name, reason) in [
        ("there", "DeviceOnline"),
        ("contested", "AddressConflict"),
        ("missing", "DeviceOffline"),
        ("3", "AddressConflict"),
    ] {
        CLUSTER.wait_for_event(&format!("divided-{name}"), reason);
    }
    CLUSTER.wait_for_event("divided", "AddressConflict");
    let names = ["", "-1", "-2", "-3", "-there", "-contested", "-missing"].map(|suffix| format!("divided{suffix}"));
    let before = news(&names);

    agents[2].process.kill();
    CLUSTER.set_reachable("divided-3", false);
    settle(&[1, 2]);
    wait_for_devices(false);
    CLUSTER.wait_for("cnc/divided-3", "status/liveness/onLan", "True");
    CLUSTER.wait_for("sites/divided", "status/summary/online", cameras.len() + 2);

    agents[2] = Agent::start(&agents[2].host, &format!("--node-name divided-3 {FAST}"));
    CLUSTER.set_reachable("divided-3", true);
    until(|| listers("divided", &[1, 2, 3], &cameras), |listers| *listers == dealt);
    wait_for_devices(true);
    agents[0].sweeps(2);
    assert_eq!(news(&names), before);

    CLUSTER.patch("sites/divided", &json!({"spec": {"watchers": null}}));
    until(|| listers("divided", &[1, 2, 3], &cameras), |listers| listers.iter().all(|nodes| nodes.len() == 3));
}

fn nodes_that_cannot_hear_each_other_each_watch_everything() {
    let (lan, isolated) = (Lan::empty(), Lan::empty());
    CLUSTER.apply(&site("isolated", json!({"watchers": 1})));
    let agents = [(&lan, 1), (&lan, 2), (&isolated, 3)].map(|(lan, n)| agent(&CLUSTER, lan, "isolated", n));
    for n in [1, 2] {
        CLUSTER.wait(&format!("cnc/isolated-{n}"), |config| {
            config.at("status/interfaces/eth0/coverage/sharedFrom").is_array()
        });
    }
    agents[2].sweeps(2);
    let alone = CLUSTER.get("cnc/isolated-3");
    assert_eq!(alone.at("status/interfaces/eth0/coverage/targets"), &json!(["198.18.0.1-198.18.0.254"]));
    assert!(alone.at("spec/leftToPeers").is_null());
}

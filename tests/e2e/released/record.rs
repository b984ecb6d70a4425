//! `make record-release`: runs a small site, and keeps what the programs print and store.

use std::fs;

use arpscope_lab::{Agent, FakeDevice, FakeDevices, Host, Json, Lan, Process, ip, repository, scratch};
use serde_json::json;

use super::{CLUSTER, Release, history::Consoles, interface};
use crate::cluster::{node, resource, site};

/// Names the release to record.
pub(super) const RELEASE: &str = "ARPSCOPE_RECORD";

const SCANS: [&str; 7] = ["", "-x", "-q", "-o csv", "-o json", "-x -g", "-x -Q 10"];
const PLUGIN: [&str; 14] = [
    "devices",
    "devices -o wide",
    "devices -o csv",
    "devices -o json",
    "devices -o yaml --site store --unknown",
    "devices --node store-2 --state Offline,Conflict",
    "whohas door",
    "whohas 198.18.0.20",
    "whohas 00:40:8c:00:00:51 -o json",
    "map --site store",
    "map --site store -o json",
    "doctor store-1",
    "adopt --site store --dry-run",
    "adopt --site store --dry-run -o yaml",
];

/// What stays on the LAN: a camera, two rivals, a phone, and a camera on VLAN 10.
pub(super) fn devices(lan: &Lan) -> ([Host; 4], FakeDevices) {
    let tagged = lan.fake_devices(Some(10));
    tagged.set(ip(0x105), &[FakeDevice::new("00:40:8c:00:10:05")]);
    let (rival, phone) =
        (lan.plug("198.18.0.20/24", "00:40:8c:00:00:99"), lan.plug("198.18.0.140/24", "da:a1:19:00:01:40"));
    ([lan.camera(50), lan.camera(20), rival, phone], tagged)
}

fn transcript(program: &str, arguments: &[&str], run: impl Fn(&str) -> String) -> String {
    let commands = arguments.iter().map(|arguments| format!("{program} {arguments}").trim_end().to_owned());
    commands.map(|command| format!("\n$ {command}\n{}", run(&command))).collect()
}

fn has_ended(interval: &Json) -> bool {
    !interval.at("until").is_null()
}

pub(super) fn a_release() {
    let release = Release(repository("tests/released").join(std::env::var(RELEASE).unwrap()));
    fs::create_dir_all(&release.0).unwrap();
    let keep = |file: &str, text: String| release.write(file, &text);
    keep("flags.txt", interface::flags().join("\n") + "\n");
    keep("metrics.txt", interface::metrics().join("\n") + "\n");
    keep("chart-values.txt", interface::chart_values().join("\n") + "\n");
    keep("resource-fields.txt", interface::resource_fields().join("\n") + "\n");
    keep("scan.txt", transcript("arpscope scan --read lan.pcap", &SCANS, interface::beside_a_capture));

    let (lan, state) = (Lan::empty(), scratch("state"));
    let ([door_camera, ..], _tagged) = &devices(&lan);
    let leaver = lan.camera(51);
    let consoles = Consoles::start(None);
    let vlan = json!({"name": "eth0", "vlan": 10, "sourceIP": "198.18.1.20", "targets": ["198.18.1.0/28"]});
    let scan = json!({
        "interfaces": [{"name": "eth0"}, vlan], "exclude": ["198.18.0.7"], "rate": 500,
        "sweepInterval": "2s", "refreshInterval": "1s", "offlineAfter": "3s", "forgetAfter": "3650d",
    });
    let spec = json!({"scan": scan, "lanRate": 1000, "rollout": {"soak": "1h"}, "client": {"enabled": true}, "baseline": {"enabled": true}});
    CLUSTER.apply(&site("store", spec));
    let door = json!({"mac": "0040.8C00.0050", "expectedIP": "198.18.0.50", "ports": [{"name": "rtsp", "port": 554}]});
    CLUSTER.apply(&resource("Device", "door", Some("store"), door));
    CLUSTER.apply(&resource("Device", "yard", Some("store"), json!({"mac": "00:40:8c:00:00:51"})));
    CLUSTER.apply(&resource("Arpscan", "plant", Some("store"), json!({"scan": {"mode": "Passive"}})));
    let hosts = [1, 2].map(|n| node(&CLUSTER, &lan, "store", n));
    let mut controller = Process::start("arpscope-controller");
    CLUSTER.wait("cnc/store-1", Json::exists);
    CLUSTER.patch("cnc/store-1", &json!({"spec": {"override": {"exclude": ["198.18.0.8"]}}}));
    let start_agents = || {
        let first = Agent::start(&hosts[0], &format!("--node-name store-1 --state-dir {}", state.display()));
        [first, Agent::start(&hosts[1], "--node-name store-2")]
    };
    let mut agents = start_agents();
    let pod = Lan::empty().plug("198.18.2.2/24", "00:1b:21:00:02:02");
    CLUSTER.connect(&pod);
    let _scanner = Agent::start(&pod, "--arpscan arpscope/plant");
    CLUSTER.wait_for("arpscans/plant", "status/summary/online", 1);
    for name in ["cnc/store-1", "cnc/store-2"] {
        CLUSTER.wait_for(name, "status/summary", json!({"online": 6, "offline": 0, "conflicts": 1}));
    }

    // History gets an outage and a gap that have ended, and an outage that lasts.
    lan.set_cable(door_camera, false);
    CLUSTER.wait_for("devices/door", "status/state", "Offline");
    lan.set_cable(door_camera, true);
    consoles.wait("outages", |outages| outages.iter().any(has_ended));
    for (agent, node) in agents.iter_mut().zip(["store-1", "store-2"]) {
        agent.process.stop();
        CLUSTER.set_reachable(node, false);
    }
    let door_gaps = "gaps?mac=00:40:8c:00:00:50";
    consoles.wait(door_gaps, |gaps| gaps.iter().any(|gap| gap.at("seconds").as_i64() > Some(15)));
    agents = start_agents();
    for node in ["store-1", "store-2"] {
        CLUSTER.set_reachable(node, true);
    }
    consoles.wait(door_gaps, |gaps| gaps.iter().any(has_ended));
    CLUSTER.wait_for("cnc/store-2", "status/summary/online", 6);
    lan.set_cable(&leaver, false);
    CLUSTER.wait_for("devices/yard", "status/state", "Offline");
    CLUSTER.patch("sites/store", &json!({"spec": {"scan": {"sweepInterval": "3s"}}}));
    CLUSTER.wait_for("sites/store", "status/rollout/phase", "Soaking");

    consoles.wait("outages", |outages| !outages.iter().all(has_ended));
    consoles.record(&release);
    keep("devices.json", hosts[0].get("127.0.0.1:9711/devices").1);
    agents[0].process.stop();
    controller.stop();
    keep("checkpoint.json", fs::read_to_string(state.join("checkpoint.json")).unwrap());
    keep("plugin.txt", transcript("kubectl arpscope", &PLUGIN, |command| CLUSTER.sh(command)));
    let portable = |object: Json| {
        let mut metadata = object.at("metadata").clone();
        metadata.as_object_mut().unwrap().retain(|field, _| ["name", "labels"].contains(&field.as_str()));
        let [version, kind, spec, status] = ["apiVersion", "kind", "spec", "status"].map(|field| object.at(field));
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
    };
    let objects: Vec<_> = CLUSTER
        .run("kubectl get cnc,sites,devices,arpscans -o json")
        .json()
        .list("items")
        .into_iter()
        .map(portable)
        .collect();
    keep("resources.json", format!("{:#}\n", json!({"items": objects})));

    let maps = CLUSTER.run("kubectl get configmaps -o json").json().list("items");
    let retained = maps.iter().find(|map| map.text("metadata/name").starts_with("retained-store-1")).unwrap();
    let metadata = json!({"name": retained.at("metadata/name"), "labels": retained.at("metadata/labels")});
    let retained = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": retained.at("data")});
    keep("retained.json", format!("{retained:#}\n"));
}

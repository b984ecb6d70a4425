//! Resources and checkpoints that a release wrote.

use std::{fs, sync::LazyLock};

use arpscope_api::{Arpscan, CONTROLLER_LEASE, CustomNodeConfig, Device, Site};
use arpscope_lab::{Agent, Json, Lan, ip, scratch};
use serde_json::{Value, json};

use super::{CLUSTER, Release, assert_contains};

/// Puts a release's resources into the cluster with their statuses, in place of any others.
fn restore(release: &Release) -> Vec<Json> {
    CLUSTER.sh("kubectl delete customnodeconfigs,sites,devices,arpscans --all");
    let objects = release.json("resources.json").list("items");
    for object in &objects {
        CLUSTER.apply(&object.0);
        let (kind, name) = (object.text("kind"), object.text("metadata/name"));
        if kind == "CustomNodeConfig" {
            CLUSTER.add_node(name, object.at("metadata/labels"));
        }
        let file = scratch("status").join("patch.json");
        fs::write(&file, json!({"status": object.at("status")}).to_string()).unwrap();
        CLUSTER.sh(&format!(
            "kubectl patch {kind} {name} --subresource status --type merge --patch-file {}",
            file.display()
        ));
    }
    objects
}

fn read_and_written_again<K: serde::de::DeserializeOwned + serde::Serialize>(object: &Json) -> Value {
    json!(serde_json::from_value::<K>(object.0.clone()).unwrap())
}

pub(super) fn resources_open_whole() {
    for object in Release::all().iter().flat_map(restore) {
        let (kind, name) = (object.text("kind"), object.text("metadata/name"));
        let typed = match kind {
            "CustomNodeConfig" => read_and_written_again::<CustomNodeConfig>(&object),
            "Site" => read_and_written_again::<Site>(&object),
            "Device" => read_and_written_again::<Device>(&object),
            _ => read_and_written_again::<Arpscan>(&object),
        };
        assert_contains(&typed, &object.0, name);
        assert_contains(&CLUSTER.run(&format!("kubectl get {kind} {name} -o json")).json().0, &object.0, name);
    }
}

pub(super) fn the_plugin_prints_as_it_did() {
    for release in Release::all() {
        restore(&release);
        release.assert_same_output("plugin.txt", |command| {
    // It was recorded beside a running controller, which the plugin tells by the Lease.
    let spec = json!({"holderIdentity": "recording", "renewTime": CLUSTER.sh("date -u +%FT%T.%6NZ").trim()});
    CLUSTER.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": CONTROLLER_LEASE}, "spec": spec}));
    CLUSTER.run(command).out
});
    }
}

pub(super) fn a_checkpoint_opens_whole() {
    for release in Release::all() {
        let (lan, folder) = (Lan::empty(), scratch("state"));
        let node = lan.plug("198.18.0.11/24", "00:1b:21:00:00:11");
        let _devices = super::record::devices(&lan);
        // The recording grows old, and an Offline device would rightly be forgotten after forgetAfter.
        assert!(release.read("checkpoint.json").contains(r#""forgetAfter":"3650d""#));
        fs::copy(release.0.join("checkpoint.json"), folder.join("checkpoint.json")).unwrap();

        // Its node has no uplink, so all that it knows comes from the file.
        LazyLock::force(&CLUSTER);
        let tap = lan.tap(&node, None);
        let agent = Agent::start(&node, &format!("--node-name store-1 --state-dir {}", folder.display()));
        agent.wait_for("sweeps_total", &["\"eth0\""], 1.0);
        let mut recorded = release.json("devices.json").0;
        let today = Json::parse(&node.get("127.0.0.1:9711/devices").1).0;
        // Measurements differ from run to run, so only their presence is compared.
        for (index, device) in recorded["devices"].as_array_mut().unwrap().iter_mut().enumerate() {
            for field in ["lastSeen", "rttMicros"] {
                device[field] = today["devices"][index].get(field).unwrap().clone();
            }
        }
        for (field, value) in recorded["stats"].as_object_mut().unwrap() {
            *value = today["stats"].get(field).unwrap().clone();
        }
        assert_contains(&today, &recorded, "/devices");
        assert_eq!(agent.metric("changes_total", &[]), 0.0, "nothing is news");
        let asked = tap.targets();
        assert!(asked.contains(&ip(6)) && !asked.contains(&ip(7)) && !asked.contains(&ip(8)), "its exclusions hold");
    }
}

//! Resources, checkpoints and ConfigMaps that a release wrote.

use std::{fs, sync::LazyLock};

use arpscope_api::{Arpscan, CONTROLLER_LEASE, CustomNodeConfig, Device, Site};
use arpscope_lab::{Agent, Json, Lan, Process, ip, scratch};
use serde_json::{Value, json};

use super::{CLUSTER, Release, assert_contains};

/// Puts a release's resources into the cluster with their statuses, in place of any others.
pub(super) fn restore(release: &Release) -> Vec<Json> {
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

/// The recordings were made beside a running controller, which the plugin and the console tell by its Lease.
pub(super) fn renew_the_controllers_lease() {
    let spec = json!({"holderIdentity": "recording", "renewTime": CLUSTER.sh("date -u +%FT%T.%6NZ").trim()});
    let metadata = json!({"name": CONTROLLER_LEASE});
    CLUSTER
        .apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}));
}

pub(super) fn the_plugin_prints_as_it_did() {
    for release in Release::all() {
        restore(&release);
        release.assert_same_output("plugin.txt", |command| {
            renew_the_controllers_lease();
            CLUSTER.run(command).out
        });
    }
}

pub(super) fn a_retained_override_returns_with_its_node() {
    for release in Release::that_stored("retained.json") {
        CLUSTER.sh(&format!(
            "kubectl delete nodes,customnodeconfigs,sites,devices,arpscans --all
             kubectl delete lease {CONTROLLER_LEASE} --ignore-not-found"
        ));
        CLUSTER.apply(&release.json("retained.json").0);
        CLUSTER.add_node("store-1", &json!({}));
        let mut controller = Process::start("arpscope-controller");
        let config = CLUSTER.wait("cnc/store-1", Json::exists);
        assert_eq!(config.at("spec/override"), &json!({"exclude": ["198.18.0.8"]}));
        controller.stop();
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

        // The node has no uplink, so all that the agent knows comes from the file.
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

//! The register outlives its Site and its cluster, under the real garbage collector and the chart's policies.

use std::{process::Command, sync::LazyLock};

use arpscope_lab::{Cluster, Json, Process, Run, repository, until};
use serde_json::{Value, json};

use crate::cluster::{resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        only_delete_devices_deletes_them,
        a_dump_is_restored_whole_twenty_times_over,
        a_dump_with_owners_that_are_gone_is_restored_whole,
        the_historys_claim_survives_every_change_of_values,
    ]
}

const DEVICES: usize = 22;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.helm(&repository("charts/arpscope"), &json!({}));
    let token = cluster.sh("kubectl create token arpscope-controller");
    cluster.write_kubeconfig("controller", &json!({"token": token.trim()}));
    let unlabelled = resource("Device", "unlabelled", None, json!({"mac": "00408c000001"}));
    let dry_run = format!("kubectl create --dry-run=server -f - <<<'{unlabelled}'");
    until(|| cluster.run(&dry_run).err, |refusal| refusal.contains("needs the label"));
    cluster.with_controllers("garbagecollector")
});

fn controller() -> Process {
    LazyLock::force(&CLUSTER);
    Process::start("env KUBECONFIG=/run/lab/kubeconfig-controller arpscope-controller")
}

/// The Site `name` and its Devices, which have this owner.
fn register(name: &str, policy: Option<&str>, owner: Option<&Value>) -> Value {
    let device = |n: usize| {
        let spec = json!({"mac": format!("00:40:8c:00:00:{n:02}"), "owner": format!("Owner {n}")});
        let mut device = resource("Device", &format!("{name}-{n}"), Some(name), spec);
        device["metadata"]["ownerReferences"] = json!(owner.map(|owner| [owner]));
        device
    };
    let items: Vec<Value> = (0..DEVICES).map(device).chain([site(name, json!({"deletionPolicy": policy}))]).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn devices(site: &str) -> Vec<Json> {
    CLUSTER.get(&format!("devices?labelSelector=arpscope.dev/site%3D{site}")).list("items")
}

/// Waits until the garbage collector has dealt with all that came before.
fn collect_garbage() {
    let mut orphan = resource("Device", "orphan", Some("orphans"), json!({"mac": "00408c000099"}));
    orphan["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}]);
    CLUSTER.apply(&orphan);
    CLUSTER.wait_until_gone("devices/orphan");
}

/// Waits until the controller has seen to every Device of a Site, and checks that none is lost or owned.
#[track_caller]
fn expect_whole(site: &str) {
    collect_garbage();
    let is_settled =
        |device: &Json| device.at("status/state").is_string() && device.at("metadata/ownerReferences").is_null();
    let settled = until(|| devices(site), |devices| devices.iter().all(is_settled));
    assert_eq!(settled.iter().filter(|device| device.text("spec/owner").starts_with("Owner")).count(), DEVICES);
}

fn only_delete_devices_deletes_them() {
    let mut controller = controller();
    for policy in [None, Some("Retain"), Some("Delete")] {
        CLUSTER.apply(&register("kept", policy, None));
        expect_whole("kept");
        CLUSTER.sh("kubectl delete site kept --cascade=foreground");
        expect_whole("kept");
    }
    CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "idle"}}));
    let told = CLUSTER.run("kubectl arpscope doctor").out;
    assert!(told.contains(&format!("Site kept: it doesn't exist, so its {DEVICES} Devices")), "{told}");
    CLUSTER.sh("kubectl delete node idle");
    CLUSTER.apply(&register("doomed", Some("DeleteDevices"), None));
    CLUSTER.wait_for("sites/doomed", "metadata/finalizers/0", "arpscope.dev/delete-devices");
    expect_whole("doomed");
    CLUSTER.sh("kubectl delete site doomed");
    assert_eq!([devices("doomed").len(), devices("kept").len()], [0, DEVICES]);
    controller.stop();
}

/// Leaves the cluster without Sites and Devices, as a new one is.
fn lose_everything() {
    let group = "/apis/edge.arpscope.dev/v1alpha1";
    CLUSTER.sh(&format!("kubectl delete --raw {group}/namespaces/arpscope/devices; kubectl delete sites --all"));
}

fn a_dump_is_restored_whole_twenty_times_over() {
    let mut controller = controller();
    lose_everything();
    CLUSTER.apply(&register("dumped", Some("DeleteDevices"), None));
    expect_whole("dumped");
    for round in 0..=20 {
        let dump = CLUSTER.sh("kubectl get sites,devices -A -o yaml | grep -Ev '^    (resourceVersion|uid):'");
        if round == 0 {
            CLUSTER.patch("devices/dumped-0", &json!({"spec": {"owner": "Edited since"}}));
        } else {
            lose_everything();
        }
        Run::shell(Command::new("env"), "kubectl apply -f -", &dump).ok();
        expect_whole("dumped");
    }
    controller.stop();
}

/// The first releases made a Site the owner of its Devices. The collector gets to these before the controller does.
fn a_dump_with_owners_that_are_gone_is_restored_whole() {
    let owner = json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Site", "name": "owned", "uid": "of-another-cluster"});
    CLUSTER.apply(&register("owned", Some("Delete"), Some(&owner)));
    collect_garbage();
    assert_eq!(devices("owned").len(), DEVICES);
    let mut controller = controller();
    expect_whole("owned");
    controller.stop();
}

fn the_historys_claim_survives_every_change_of_values() {
    let set = |console: Value| CLUSTER.helm(&repository("charts/arpscope"), &json!({"console": console}));
    let claim = || CLUSTER.get("persistentvolumeclaims/arpscope-console");
    CLUSTER.apply(&json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": "lab", "allowVolumeExpansion": true}));
    set(json!({"enabled": true, "persistence": {"size": "1Gi", "storageClass": "fast"}}));
    let made = claim();
    assert_eq!(made.text("metadata/annotations/argocd.argoproj.io~1sync-options"), "Prune=false,Delete=false");
    CLUSTER.sh(r#"kubectl patch pvc arpscope-console --subresource status -p '{"status": {"phase": "Bound"}}'"#);
    CLUSTER.patch("pvc/arpscope-console", &json!({"spec": {"resources": {"requests": {"storage": "5Gi"}}}}));
    for console in [
        json!({"retention": "30d"}),
        json!({"persistence": {"storageClass": "slow"}}),
        json!({"enabled": false}),
        json!({"enabled": true, "databaseSecret": "postgres"}),
        json!({"databaseSecret": ""}),
    ] {
        set(console);
        let kept = claim();
        assert_eq!(
            (kept.at("metadata/uid"), kept.text("spec/resources/requests/storage")),
            (made.at("metadata/uid"), "5Gi")
        );
        assert!(kept.at("metadata/deletionTimestamp").is_null());
    }
}

//! What the API server accepts, and what it refuses.

use std::{fs, process::Command, sync::LazyLock};

use arpscope_lab::{Run, repository};
use serde_json::json;

use super::{CLUSTER, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        bad_specs_are_refused_by_field,
        a_clients_image_is_fixed_while_it_is_enabled,
        every_manifest_in_the_manual_applies
    ]
}

fn bad_specs_are_refused_by_field() {
    let scan = |scan| site("refused", json!({"scan": scan}));
    let selecting = |expression| site("refused", json!({"nodeSelector": {"matchExpressions": [expression]}}));
    let twice = json!([{"name": "a", "port": 554}, {"name": "b", "port": 554, "protocol": "TCP"}]);
    for (manifest, field) in [
        (scan(json!({"exclude": ["198.18.1.9-198.18.0.10"]})), "ends before it starts"),
        (scan(json!({"exclude": ["198.18.0.60-10"]})), "ends before it starts"),
        (scan(json!({"exclude": ["198.18.*.1"]})), "spec.scan.exclude[0]"),
        (scan(json!({"exclude": ["198.18.0.0:255.0.255.0"]})), "one bits must come first"),
        (scan(json!({"exclude": ["198.18.0.8", "255.255.255.248"]})), "spec.scan.exclude[1]"),
        (scan(json!({"refreshInterval": "50ms"})), "spec.scan.refreshInterval"),
        (scan(json!({"forgetAfter": "0d"})), "spec.scan.forgetAfter"),
        (selecting(json!({"key": "site", "operator": "in", "values": ["a"]})), "matchExpressions[0].operator"),
        (selecting(json!({"key": "site", "operator": "In"})), "matchExpressions[0].values"),
        (resource("Device", "refused", Some("x"), json!({"mac": "00408c000050", "ports": twice})), "spec.ports"),
        (scan(json!({"rate": 0})), "spec.scan.rate"),
        (scan(json!({"mode": "Loud"})), "spec.scan.mode"),
        (scan(json!({"exclude": ["198.18.0.256"]})), "spec.scan.exclude[0]"),
        (scan(json!({"sweepInterval": "5 minutes"})), "spec.scan.sweepInterval"),
        (scan(json!({"offlineAfter": "0s"})), "spec.scan.offlineAfter"),
        (scan(json!({"interfaces": [{"name": "eth0", "vlan": 5000}]})), "interfaces[0].vlan"),
        (scan(json!({"interfaces": [{"name": "eth0", "sourceIP": "::1"}]})), "interfaces[0].sourceIP"),
        (scan(json!({"interfaces": [{"name": "eth0", "targets": ["198.18.0.0/33"]}]})), "interfaces[0].targets[0]"),
        (site("refused", json!({"rollout": {"canary": 0}})), "spec.rollout.canary"),
        (site("refused", json!({"rollout": {"canary": "150%"}})), "spec.rollout.canary"),
        (site("refused", json!({"client": {"image": ""}})), "spec.client.image"),
        (site(&"x".repeat(51), json!({})), "metadata.name"),
        (resource("CustomNodeConfig", "refused", None, json!({"override": {"rate": -1}})), "spec.override.rate"),
        (resource("Device", "refused", Some("x"), json!({"mac": "00:40:8c"})), "spec.mac"),
        (resource("Device", "1st", Some("x"), json!({"mac": "00408c000050"})), "metadata.name"),
        (resource("Arpscan", "refused", None, json!({"hostNetwork": true, "networks": ["plant"]})), "spec.networks"),
    ] {
        CLUSTER.try_apply(&manifest).fails_with(&[field]);
    }
    let exclude = [
        "198.18.0.200-198.18.1.9",
        "198.18.0.9-198.18.0.9",
        "198.18.0.0:255.255.240.0",
        "198.18.0.1:255.255.255.255",
        "198.18.0.10-60",
        "198.18.2-3.*",
    ];
    CLUSTER.apply(&site(
        "accepted",
        json!({"scan": {"exclude": exclude, "refreshInterval": "0.1s", "forgetAfter": "1d12h"}}),
    ));
}

fn a_clients_image_is_fixed_while_it_is_enabled() {
    let with = |enabled: bool, image: &str| site("fixed", json!({"client": {"enabled": enabled, "image": image}}));
    CLUSTER.apply(&with(true, "tools:1"));
    CLUSTER.wait("sites/fixed", |site| site.text("status/client/message").contains("client.allowedImages"));
    CLUSTER.try_apply(&with(true, "tools:2")).fails_with(&["spec.client.image", "disable it first"]);
    CLUSTER.apply(&with(false, "tools:1"));
    CLUSTER.apply(&with(true, "tools:2"));
    assert!(!CLUSTER.get("deployments/fixed-client").exists());
}

fn every_manifest_in_the_manual_applies() {
    LazyLock::force(&CLUSTER);
    let files =
        ["docs", "charts/arpscope/examples"].into_iter().flat_map(|folder| fs::read_dir(repository(folder)).unwrap());
    let mut manifests = Vec::new();
    for path in files.map(|entry| entry.unwrap().path()).chain([repository("README.md")]) {
        let text = || fs::read_to_string(&path).unwrap();
        match path.extension().unwrap().to_str() {
            Some("yaml") => manifests.push(text()),
            Some("md") => manifests
                .extend(text().split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned())),
            _ => {}
        }
    }
    // Other blocks are chart values and Prometheus's configuration.
    manifests.retain(|manifest| manifest.contains("apiVersion:"));
    assert!(manifests.len() >= 4);
    for manifest in manifests {
        Run::shell(Command::new("env"), "kubectl apply --validate=strict --warnings-as-errors -f -", &manifest).ok();
    }
}

//! What the controller runs, through the chart's own RBAC.

use arpscope_lab::{Json, Lan, eventually, metric, until};
use serde_json::json;

use super::{FLEET, Fleet};
use crate::cluster::{resource, site};

pub(super) fn an_arpscan_watches_a_second_lan() {
    let (cluster, plant) = (&FLEET.cluster, Lan::empty());
    let _plc = plant.plug("198.18.1.20/24", "00:1b:1b:00:01:20");
    plant.attach(&FLEET.nodes[1].host, "eth1", "198.18.1.12/24", "");
    let scan = json!({"interfaces": [{"name": "eth1"}], "rate": 5000});
    let spec = json!({"hostNetwork": true, "nodeSelector": {"kubernetes.io/hostname": "nowhere"}, "scan": scan});
    cluster.apply(&resource("Arpscan", "plant", Some("store-12"), spec));
    cluster.wait("arpscans/plant", |arpscan| arpscan.condition("Available").starts_with("False Unschedulable"));

    cluster.patch("arpscans/plant", &json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "edge-2"}}}));
    cluster.wait_for("arpscans/plant", "status/interfaces/eth1/devices/198.18.1.20/vendor", "Siemens AG");
    let running = cluster.wait_for("arpscans/plant", "status/phase", "Running");
    assert_eq!(running.at("status/interfaces/eth1/coverage/rate"), 1000, "it obeys maxRate");
    assert_eq!(
        cluster.get("deployments/plant").at("spec/selector/matchLabels"),
        &json!({"app": "kubedge", "kubedge_cr": "plant"})
    );
    assert!(cluster.get("cnc/edge-2").at("status/interfaces/eth1").is_null());
    assert!(cluster.sh("kubectl arpscope whohas 198.18.1.20").contains("seen by arpscope/plant"));
    assert_eq!(FLEET.nodes[1].host.get("127.0.0.1:11211/metrics").0, 200);

    let scanner = Fleet::processes("cmdline", "--arpscan=arpscope/plant").remove(0);
    let may = |what: &str| FLEET.kubectl_as(&scanner, &format!("auth can-i -n arpscope {what}")).out == "yes\n";
    assert!(may("patch arpscans/plant --subresource status") && !may("patch arpscans/other --subresource status"));
    assert!(!may("patch arpscans/plant") && !may("list cnc") && !may("create events"));
    let forged =
        FLEET.patch_as(&scanner, "namespaces/arpscope/arpscans/plant/status", &json!({"status": {"assigned": null}}));
    assert!(forged.text("message").contains("status.assigned is the controller's"), "{forged:?}");

    // New settings need no restart, and on the agent's own port it only listens.
    cluster.patch("sites/store-12", &json!({"spec": {"scan": {"exclude": ["198.18.0.7", "198.18.1.7"]}}}));
    cluster.wait_for("arpscans/plant", "status/interfaces/eth1/coverage/exclusions", json!(["198.18.1.7"]));
    cluster.patch("arpscans/plant", &json!({"spec": {"scan": {"interfaces": [{"name": "eth0"}]}}}));
    let listening =
        cluster.wait("arpscans/plant", |arpscan| arpscan.condition("ListenOnly").starts_with("True PortShared"));
    assert_eq!(
        (listening.at("status/podNames"), listening.text("status/interfaces/eth0/coverage/mode")),
        (running.at("status/podNames"), "Passive")
    );

    cluster.patch("arpscans/plant", &json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "edge-1"}}}));
    eventually(|| {
        assert!(Fleet::processes("cmdline", "--arpscan=arpscope/plant").len() <= 1, "two scanners at once");
        FLEET.nodes[0].host.get("127.0.0.1:11211/readyz").0 == 200
    });

    cluster.patch("deployments/plant", &json!({"spec": {"paused": true, "strategy": {"type": "RollingUpdate"}}}));
    cluster.wait("deployments/plant", |deployment| {
        deployment.at("spec/paused").is_null() && deployment.text("spec/strategy/type") == "Recreate"
    });
    let port = "spec/template/spec/containers/0/ports";
    cluster.sh(&format!(r#"kubectl patch deployment plant --type json -p '[{{"op": "add", "path": "/{port}/0/containerPort", "value": 2000}}]'"#));
    cluster.wait_for(
        "deployments/plant",
        port,
        json!([{"name": "arpscan", "containerPort": 11211, "protocol": "TCP"}]),
    );
    cluster.patch("arpscans/plant", &json!({"spec": {"suspend": true}}));
    assert!(cluster.wait_for("arpscans/plant", "status/phase", "Suspended").at("status/podNames").is_null());
    let first = cluster.get("deployments/plant");
    cluster.sh("kubectl delete deployment plant");
    cluster.wait("deployments/plant", |deployment| {
        deployment.exists() && deployment.at("metadata/uid") != first.at("metadata/uid")
    });

    cluster.sh("kubectl create quota none --hard pods=0; kubectl wait quota none --for jsonpath={.status.hard.pods}=0");
    cluster.patch("arpscans/plant", &json!({"spec": {"suspend": false}}));
    assert!(cluster.wait_for("arpscans/plant", "status/phase", "Failed").condition("Ready").contains("exceeded quota"));
    cluster.sh("kubectl delete quota none; kubectl delete arpscan plant");
    until(
        || cluster.sh("kubectl get -o name deployments,pods,serviceaccounts,roles,rolebindings"),
        |names| !names.contains("plant"),
    );
}

pub(super) fn the_client_scans_and_the_baseline_adopts() {
    let cluster = &FLEET.cluster;
    // Without this right the Job fails, while the client is tried out.
    let verbs = |verb: &str| json!({"rules": [{"apiGroups": ["edge.arpscope.dev"], "resources": ["devices"], "verbs": [verb]}]});
    cluster.patch("role/arpscope-baseline", &verbs("get"));
    let secret = |name: &str| json!({"enabled": true, "secrets": [{"name": name, "mountPath": "/etc/login"}]});
    cluster.patch("sites/store-12", &json!({"spec": {"client": secret("admin-token"), "baseline": {"enabled": true}}}));
    cluster.wait("sites/store-12", |site| site.text("status/client/message").contains("client.allowedSecrets"));
    cluster.sh("kubectl create secret generic plc-login --from-literal user=service");
    cluster.patch("sites/store-12", &json!({"spec": {"client": secret("plc-login")}}));
    cluster.wait_for("sites/store-12", "status/client", json!({"name": "store-12-client", "state": "Running"}));
    let inside = |command: &str| cluster.run(&format!("kubectl exec deployment/store-12-client -- {command}"));
    let scan = inside("arpscope scan -o json 198.18.0.0/26").json();
    assert!(scan.at("stats/targets") == 61 && scan.list("devices").len() == 4, "{scan:?}");
    assert_eq!(
        FLEET.pods("client")[0].at("spec/containers/0/env/0"),
        &json!({"name": "ARPSCOPE_RATE", "value": "100"})
    );
    assert!(inside("kubectl-arpscope whohas door").ok().contains("198.18.0.50"));
    inside("kubectl-arpscope rescan --site store-12").fails_with(&["forbidden"]);

    let failed = cluster.wait_for("sites/store-12", "status/postInstall/state", "Failed");
    let message = failed.text("status/postInstall/message");
    assert!(
        message.contains("forbidden") && message.contains("delete Job arpscope/store-12-install-post"),
        "{message}"
    );
    cluster.patch("role/arpscope-baseline", &verbs("create"));
    cluster.sh("kubectl delete job store-12-install-post");
    let done = cluster.wait_for("sites/store-12", "status/postInstall/state", "Succeeded");
    assert!(done.text("status/postInstall/message").starts_with("1 adopted"), "{done:?}");
    let names = || {
        cluster
            .get("devices")
            .list("items")
            .iter()
            .map(|device| device.text("metadata/name").to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(names(), ["door", "store-12-axis-000051"]);

    cluster.wait_for("sites/store-12", "status/summary/unknown", 0);
    let sweeps = || metric(&FLEET.nodes[0].host.scrape(9711), "arpscope_sweeps_total", &[]);
    let two_more = |from: f64| eventually(|| sweeps() >= from + 2.0);
    two_more(sweeps());
    // The kubelets write Events of their own, and ask for tokens.
    let kinds =
        ["customnodeconfigs", "sites", "devices", "arpscans", "deployments", "jobs", "configmaps", "services", "roles"];
    let writes = || cluster.requests_for(&["POST", "PUT", "PATCH", "APPLY", "DELETE"], &kinds);
    let settled = writes();
    two_more(sweeps());
    assert_eq!(writes(), settled, "a running client and a finished Job are settled");

    // A restore from a backup brings the annotation, and no status.
    let mut restored = site("restored", json!({"baseline": {"enabled": true}}));
    restored["metadata"]["annotations"] = cluster
        .wait("sites/store-12", |site| site.at("metadata/annotations/arpscope.dev~1baseline").is_string())
        .at("metadata/annotations")
        .clone();
    cluster.apply(&restored);
    cluster.sh("kubectl delete job store-12-install-post");
    cluster.patch("sites/store-12", &json!({"spec": {"client": {"enabled": false}}}));
    cluster.wait_for("sites/restored", "status/postInstall/state", "Succeeded");
    let states = |site: &Json| {
        site.list("status/modules")
            .iter()
            .map(|module| format!("{} {}", module.text("name"), module.text("state")))
            .collect::<Vec<_>>()
    };
    cluster.wait("sites/store-12", |site| {
        states(site) == ["nodeSettings Ready", "hosts Ready", "client Disabled", "baseline Ready", "poller Disabled"]
    });
    eventually(|| FLEET.pods("client").is_empty());
    assert_eq!(cluster.get("jobs").list("items"), []);
    cluster.sh("kubectl delete site restored");
}

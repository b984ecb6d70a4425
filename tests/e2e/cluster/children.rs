//! The objects that the controller makes for users' resources.

use arpscope_api::{Handle, Write};
use arpscope_lab::{Json, NAMESPACE, Run};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::{CLUSTER, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        whatever_is_added_to_a_deployment_is_taken_out,
        anothers_objects_are_reported_and_left_alone,
        a_first_apply_takes_nothing_over,
        a_refused_object_shows_its_cause,
        a_pod_tolerates_its_nodes_taints_but_not_their_death,
    ]
}

fn settled(name: &str) -> Json {
    CLUSTER.wait_for(&format!("arpscans/{name}"), "status/modules/1/message", "waiting for its pod");
    CLUSTER.get(&format!("deployments/{name}"))
}

fn whatever_is_added_to_a_deployment_is_taken_out() {
    CLUSTER.apply(&resource("Arpscan", "edited", None, json!({})));
    let rendered = settled("edited").at("spec").clone();
    let pod = |spec| format!("patch deployment edited -p '{}'", json!({"spec": {"template": {"spec": spec}}}));
    for edit in [
        "set env deployment edited ARPSCOPE_RATE=max".to_owned(),
        "set image deployment edited arpscan=other".to_owned(),
        "scale deployment edited --replicas 2".to_owned(),
        pod(json!({"containers": [{"name": "sidecar", "image": "other"}]})),
        pod(json!({"hostPID": true, "nodeName": "edge-9", "imagePullSecrets": [{"name": "other"}]})),
    ] {
        CLUSTER.sh(&format!("kubectl {edit}"));
        CLUSTER.wait_for("deployments/edited", "spec", rendered.clone());
    }
    let restarted = CLUSTER.run("kubectl rollout restart deployment edited -o json").json();
    let checked = CLUSTER.wait("deployments/edited", |deployment| {
        deployment.at("metadata/generation") != restarted.at("metadata/generation")
    });
    assert_eq!(checked.at("spec"), restarted.at("spec"));
    settled("edited");
}

fn anothers_objects_are_reported_and_left_alone() {
    let create = |what: &str| CLUSTER.run(&format!("kubectl create {what} -o json")).json();
    let theirs = [
        ("deployments/rival-client", create("deployment rival-client --image theirs")),
        ("configmaps/rival-hosts", create("configmap rival-hosts")),
        ("serviceaccounts/arpscan-rival", create("serviceaccount arpscan-rival")),
    ];
    CLUSTER.apply(&site("rival", json!({"client": {"enabled": true}})));
    CLUSTER.apply(&resource("Arpscan", "rival", None, json!({})));
    for (parent, module) in [("sites/rival", 1), ("sites/rival", 2), ("arpscans/rival", 0)] {
        CLUSTER.wait(parent, |object| {
            object.text(&format!("status/modules/{module}/message")).contains("belongs to someone else")
        });
    }
    assert_eq!(CLUSTER.get("arpscans/rival").text("status/modules/1/message"), "waiting for the module access");
    for (object, before) in &theirs {
        assert_eq!(CLUSTER.get(object).at("metadata/resourceVersion"), before.at("metadata/resourceVersion"));
    }
    CLUSTER.sh("kubectl delete serviceaccount arpscan-rival");
    settled("rival");
}

/// What the controller sends when its cache has yet to show that the name is taken.
fn a_first_apply_takes_nothing_over() {
    let manifest =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "race", "namespace": NAMESPACE}});
    let target = Handle::of(&serde_json::from_value::<ConfigMap>(manifest.clone()).unwrap());
    let body = Write::apply(target, manifest).body().to_string();
    let apply =
        || Run::shell(std::process::Command::new("env"), "kubectl apply --server-side --force-conflicts -f -", &body);
    apply().ok();
    apply().fails_with(&["the object has been modified"]);
}

fn a_refused_object_shows_its_cause() {
    CLUSTER.apply(&resource("Arpscan", "misplaced", None, json!({"nodeSelector": {"site": "store 12"}})));
    let available = CLUSTER.wait_for("arpscans/misplaced", "status/phase", "Failed").condition("Available");
    assert!(available.starts_with("False Refused") && available.contains("store 12"), "{available}");
    CLUSTER.patch("arpscans/misplaced", &json!({"spec": {"nodeSelector": {"site": "store-12"}}}));
    settled("misplaced");
}

fn a_pod_tolerates_its_nodes_taints_but_not_their_death() {
    CLUSTER.add_node("tainted", &json!({"site": "tainted"}));
    CLUSTER.apply(&site("tainted", json!({"client": {"enabled": true}})));
    CLUSTER.apply(&resource("Arpscan", "tainted", None, json!({"nodeSelector": {"site": "tainted"}})));
    settled("tainted");
    CLUSTER.add_node("tainted-more", &json!({"site": "tainted"}));
    CLUSTER.sh("kubectl taint node tainted-more edge=true:NoSchedule maintenance:NoSchedule");
    CLUSTER.sh("kubectl taint node tainted edge=true:NoSchedule node.kubernetes.io/unreachable:NoSchedule");
    for deployment in ["deployments/tainted", "deployments/tainted-client"] {
        let expected = json!([{"key": "edge", "operator": "Exists", "effect": "NoSchedule"}]);
        CLUSTER.wait_for(deployment, "spec/template/spec/tolerations", expected);
    }
}

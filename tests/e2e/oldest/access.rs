//! What a stolen node, or a stolen controller, can do with its token.

use arpscope_lab::{Run, until};
use serde_json::{Value, json};

use super::INSTALL;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_node_reads_and_writes_only_its_own,
        an_agent_outlives_its_account_and_its_role,
        the_controller_touches_only_the_nodes_roles
    ]
}

fn a_node_reads_and_writes_only_its_own() {
    let cluster = &INSTALL.cluster;
    cluster.add_node("other", &json!({}));
    until(|| cluster.run("kubectl get -n arpscope-nodes serviceaccount node-other").code, |&code| code == Some(0));
    let as_pod =
        |line: &str| cluster.run(&format!("kubectl --kubeconfig /run/lab/kubeconfig-arpscope-agent-login {line}"));
    as_pod("get cnc").fails_with(&["forbidden"]);
    as_pod("create token arpscope-controller").fails_with(&["forbidden"]);
    as_pod("create token -n arpscope-nodes node-other").fails_with(&["the node that its pod is on"]);
    as_pod("create token -n arpscope-nodes node-old-1 --duration 25h").fails_with(&["a day at most"]);

    let token = as_pod("create token -n arpscope-nodes node-old-1").ok();
    let path = cluster.write_kubeconfig("old-1", &json!({"token": token.trim()}));
    let as_node = |line: &str| cluster.run(&format!("kubectl --kubeconfig {path} {line}"));
    assert!(as_node("get cnc --field-selector metadata.name=old-1 -o json").ok().contains("198.18.0.50"));
    for theirs in ["cnc", "cnc other", "cnc --field-selector metadata.name=other", "devices -A", "events -n default"] {
        as_node(&format!("get {theirs}")).fails_with(&["forbidden"]);
    }
    let patch = |object: &str, body: Value| {
        let url = format!("https://192.0.2.1/apis/edge.arpscope.dev/v1alpha1/customnodeconfigs/{object}");
        let headers =
            format!("-H 'Authorization: Bearer {}' -H 'Content-Type: application/merge-patch+json'", token.trim());
        cluster.run(&format!("curl --silent --insecure -X PATCH {headers} --data '{body}' {url}")).json()
    };
    for (object, body, refusal) in [
        ("other/status", json!({}), "cannot patch resource"),
        ("old-1", json!({"spec": {"override": {"rate": 999}}}), "cannot patch resource"),
        ("old-1/status", json!({"status": {"liveness": {"state": "Unreachable"}}}), "is the controller's"),
        ("old-1/status", json!({"status": null}), "is the controller's"),
    ] {
        let answer = patch(object, body);
        assert!(answer.at("code") == 403 && answer.text("message").contains(refusal), "{answer:?}");
    }
    let create = |object: Value| as_node(&format!("create --validate=false -n default -f - <<<'{object}'"));
    let event = |node: &str| {
        let about = json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "CustomNodeConfig", "name": node});
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "test-"}, "involvedObject": about})
    };
    create(event("old-1")).ok();
    create(event("other")).fails_with(&["only about its own node"]);
    let lease =
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "arpscope-agent-other"}});
    create(lease).fails_with(&["only its own node's Lease"]);
    cluster.run("kubectl get clusterrolebinding arpscope-agent").fails_with(&["not found"]);
    cluster.sh("kubectl delete node other");
}

fn an_agent_outlives_its_account_and_its_role() {
    let cluster = &INSTALL.cluster;
    let token = cluster.sh("kubectl create token -n arpscope-nodes node-old-1");
    let path = cluster.write_kubeconfig("void", &json!({"token": token.trim()}));
    cluster.sh("kubectl delete -n arpscope-nodes serviceaccount/node-old-1 clusterrole/arpscope-node-old-1");
    // The API server remembers a good token for some seconds.
    until(|| cluster.run(&format!("kubectl --kubeconfig {path} get cnc")).err, |err| err.contains("logged in"));
    let _camera = INSTALL.lan.camera(51);
    cluster.wait("cnc/old-1", |config| config.device("198.18.0.51", "state") == "Online");
}

fn the_controller_touches_only_the_nodes_roles() {
    const GROUP: &str = "rbac.authorization.k8s.io";
    let kubectl = |line: &str| -> Run {
        INSTALL.cluster.run(&format!("kubectl --kubeconfig /run/lab/kubeconfig-arpscope-controller {line}"))
    };
    for verb in ["escalate", "bind"] {
        assert_eq!(kubectl(&format!("auth can-i {verb} clusterroles")).out, "no\n");
    }
    let create = |kind: &str, metadata: Value, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (json!(format!("{GROUP}/v1")), json!(kind));
        object["metadata"] = metadata;
        kubectl(&format!("create --dry-run=server --validate=false -f - <<<'{object}'"))
    };
    let rules = |resource: &str, names: &[&str]| json!({"rules": [{"apiGroups": ["edge.arpscope.dev"], "resources": [resource], "resourceNames": names, "verbs": ["list", "watch"]}]});
    let own = json!({"name": "arpscope-node-x"});
    create("ClusterRole", own.clone(), rules("customnodeconfigs", &["x"])).ok();
    create("ClusterRole", json!({"name": "arpscope-site-s"}), rules("customnodeconfigs", &["x", "y"])).ok();
    create("ClusterRole", json!({"name": "mine"}), rules("customnodeconfigs", &["x"])).fails_with(&["only the roles"]);
    let aggregated = json!({"name": "arpscope-node-x", "labels": {format!("{GROUP}/aggregate-to-view"): "true"}});
    for (metadata, role) in [
        (own.clone(), rules("customnodeconfigs", &["y"])),
        (own, rules("sites", &["x"])),
        (json!({"name": "arpscope-site-s"}), rules("customnodeconfigs", &[])),
        (aggregated, rules("customnodeconfigs", &["x"])),
    ] {
        create("ClusterRole", metadata, role).fails_with(&["objects that it names"]);
    }
    let binding = json!({
        "roleRef": {"apiGroup": GROUP, "kind": "ClusterRole", "name": "arpscope-controller"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "arpscope-nodes", "name": "node-x"}],
    });
    create("ClusterRoleBinding", json!({"name": "arpscope-node-x"}), binding).fails_with(&["only to that node's"]);
    for object in ["clusterrolebinding cluster-admin", "clusterrole view", "serviceaccount viewer"] {
        kubectl(&format!("delete --dry-run=server {object}")).fails_with(&["only the roles"]);
    }
}

//! What the nodes' own roles and bindings add to the API server's authorisation of every request.

use std::process::Command;

use arpscope_lab::{Cluster, Run, metric, until};
use serde_json::{Value, json};

use crate::{percentile, row, table};

const REQUESTS: usize = 1000;
const RUNS: usize = 5;
const GROUP: &str = "rbac.authorization.k8s.io";

/// A role and a binding for each `per_grant` nodes.
fn grants(nodes: usize, per_grant: usize) -> Value {
    let nodes: Vec<String> = (0..nodes).map(|node| format!("edge-{node}")).collect();
    let grant = |nodes: &[String]| {
        let metadata = json!({"name": format!("arpscope-node-{}", nodes[0]), "labels": {"bench": "access"}});
        let rule = json!({"apiGroups": ["edge.arpscope.dev"], "resources": ["customnodeconfigs"], "resourceNames": nodes, "verbs": ["list"]});
        let subject =
            |node: &String| json!({"kind": "ServiceAccount", "namespace": "nodes", "name": format!("node-{node}")});
        let role = json!({"apiGroup": GROUP, "kind": "ClusterRole", "name": metadata["name"]});
        let subjects: Vec<Value> = nodes.iter().map(subject).collect();
        let version = format!("{GROUP}/v1");
        [
            json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}),
            json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": role, "subjects": subjects}),
        ]
    };
    json!({"apiVersion": "v1", "kind": "List", "items": nodes.chunks(per_grant).flat_map(grant).collect::<Vec<_>>()})
}

/// The milliseconds that authorising a request takes, by the API server's own metric. The request is refused, so RBAC
/// goes through every binding, as it does for one that a namespace's Role allows.
fn milliseconds(cluster: &Cluster) -> f64 {
    let token = cluster.sh("kubectl create token stranger");
    let spent = || {
        let scrape = cluster.sh("kubectl get --raw /metrics");
        ["sum", "count"].map(|part| metric(&scrape, &format!("authorization_duration_seconds_{part}"), &["no-opinion"]))
    };
    let ask = || {
        let url = format!("https://192.0.2.1/api/v1/nodes?n=[1-{REQUESTS}]");
        cluster.sh(&format!("curl --silent --insecure -H 'Authorization: Bearer {}' '{url}' >/dev/null", token.trim()))
    };
    ask();
    let runs = (0..RUNS).map(|_| {
        let [seconds_before, count_before] = spent();
        ask();
        let [seconds, count] = spent();
        (seconds - seconds_before) * 1000.0 / (count - count_before)
    });
    percentile(runs.collect::<Vec<_>>(), 0.5)
}

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    cluster.sh("kubectl create serviceaccount stranger");
    table("Authorising one request");
    row("With no bindings of ours", format!("{:.2} ms", milliseconds(&cluster)));
    for (nodes, per_grant) in [(5000, 1), (4000, 1), (5000, 5)] {
        cluster.sh(&format!(
            "for kind in clusterroles clusterrolebindings; do kubectl delete --raw /apis/{GROUP}/v1/$kind?labelSelector=bench; done"
        ));
        let create = "kubectl create --validate=false -f - >/dev/null";
        Run::shell(Command::new("env"), create, &grants(nodes, per_grant).to_string()).ok();
        let last = format!("edge-{}", nodes - 1);
        let ask = format!("kubectl auth can-i --as system:serviceaccount:nodes:node-{last} list cnc/{last}");
        until(|| cluster.run(&ask).out, |answer| answer.trim() == "yes");
        row(
            &format!("With {} bindings, for {nodes} nodes", nodes / per_grant),
            format!("{:.2} ms", milliseconds(&cluster)),
        );
    }
}

//! What the chart renders for platforms that can't run in the lab.

use arpscope_lab::{Json, repository};
use serde_json::{Value, json};

use super::INSTALL;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        for_openshift_no_pod_names_a_user,
        an_agent_can_be_given_another_way_in,
        targets_may_be_in_nmaps_forms,
        the_console_takes_postgresql_oidc_and_an_ingress
    ]
}

fn template(values: &Value) -> arpscope_lab::Run {
    let chart = repository("charts/arpscope");
    INSTALL.cluster.run(&format!("echo '{values}' | helm template arpscope {} -n arpscope -f -", chart.display()))
}

/// Finds the objects by kind and name. The API server has accepted all of those whose kinds it knows.
fn render(values: &Value) -> impl Fn(&str, &str) -> Json + use<> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&template(values).ok()).unwrap();
    let known: Vec<_> = objects.iter().filter(|object| object["kind"] != "SecurityContextConstraints").collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": known}).to_string();
    let apply = "kubectl apply --server-side --force-conflicts --field-manager helm --dry-run=server -f -";
    arpscope_lab::Run::shell(std::process::Command::new("env"), apply, &list).ok();
    move |kind, name| {
        Json(
            objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap().clone(),
        )
    }
}

fn for_openshift_no_pod_names_a_user() {
    let object = render(&json!({"openshift": true, "console": {"enabled": true}}));
    let locked_down = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for (kind, name) in [
        ("DaemonSet", "arpscope-agent"),
        ("Deployment", "arpscope-controller"),
        ("Job", "arpscope-uninstall"),
        ("StatefulSet", "arpscope-console"),
    ] {
        assert_eq!(object(kind, name).at("spec/template/spec/securityContext"), &locked_down);
    }
    let args = object("Deployment", "arpscope-controller").list("spec/template/spec/containers/0/args");
    assert!(args.contains(&Json(json!("--assigned-user"))));
    assert_eq!(object("SecurityContextConstraints", "arpscope").at("allowedCapabilities"), &json!(["NET_RAW"]));
    assert_eq!(object("RoleBinding", "arpscope-scc").text("subjects/3/name"), "system:serviceaccounts:arpscope");
}

fn an_agent_can_be_given_another_way_in() {
    let (env, affinity) =
        (json!({"name": "HTTPS_PROXY", "value": "http://127.0.0.1:3128"}), json!({"podAffinity": {}}));
    let object = render(&json!({"agent": {"kubeconfigSecret": "edge", "env": [env], "affinity": affinity}}));
    let pod = Json(object("DaemonSet", "arpscope-agent").at("spec/template/spec").clone());
    assert_eq!((pod.text("volumes/1/secret/secretName"), pod.at("affinity")), ("edge", &affinity));
    assert!(pod.list("containers/0/env").contains(&Json(env)));

    let plain = render(&json!({"agent": {"apiServer": "http://127.0.0.1:10550"}}))("ConfigMap", "arpscope-kubeconfig");
    assert!(plain.text("data/kubeconfig").contains("10550") && !plain.text("data/kubeconfig").contains("token"));
    template(&json!({"agent": {"apiServer": "https://a", "kubeconfigSecret": "edge"}})).fails_with(&["not both"]);
}

fn targets_may_be_in_nmaps_forms() {
    let excluding = |targets: &[&str]| template(&json!({"agent": {"scan": {"exclude": targets}}}));
    excluding(&["198.18.0.10-60", "198.18.*.*", "198.18.0.1-198.18.0.9", "198.18.0.0/28"]).ok();
    for bad in ["198.18.*", "198.18.*.1", "198.18.0.1-256", "255.255.255.248", "0.0.0.7"] {
        excluding(&[bad]).fails_with(&["exclude"]);
    }
}

fn the_console_takes_postgresql_oidc_and_an_ingress() {
    let oidc =
        json!({"issuer": "https://idp.example", "clientId": "arpscope", "clientSecret": "oidc", "caConfigMap": "ca"});
    let ingress = json!({"host": "lan.example", "tlsSecret": "tls"});
    let object = render(
        &json!({"console": {"enabled": true, "replicas": 2, "databaseSecret": "db", "oidc": oidc, "ingress": ingress}}),
    );
    assert_eq!(object("Ingress", "arpscope-console").text("spec/tls/0/secretName"), "tls");
    let container = Json(object("StatefulSet", "arpscope-console").at("spec/template/spec/containers/0").clone());
    assert_eq!(container.text("env/0/valueFrom/secretKeyRef/name"), "db");
    let args: Vec<String> = serde_json::from_value(container.at("args").clone()).unwrap();
    assert!(args.contains(&"--url=https://lan.example".to_owned()), "{args:?}");
    // The program takes every flag, and gets as far as the file that only a pod has.
    let line = format!("arpscope-console --database sqlite:/run/lab/unused '{}'", args.join("' '"));
    INSTALL.cluster.run(&line).fails_with(&["cannot read /oidc/ca.crt"]);
    template(&json!({"console": {"enabled": true, "replicas": 2}})).fails_with(&["needs PostgreSQL"]);
}

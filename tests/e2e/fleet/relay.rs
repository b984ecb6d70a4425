//! The relay as the chart installs it. Its hub is its own cluster's console, behind a TLS proxy.

use arpscope_lab::{Host, Json, TlsProxy, until};
use serde_json::json;

use super::FLEET;

pub(super) fn the_charts_relay_reports_and_may_change_nothing() {
    let cluster = &FLEET.cluster;
    let console = cluster.wait("pods/arpscope-console-0", |pod| pod.condition("Ready").starts_with("True"));
    let console = console.text("status/podIP");
    let ingress = Host::bare();
    let address = cluster.connect(&ingress);
    ingress.sh("ip route add 198.19.0.0/16 via 192.0.2.1");
    std::fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
    let proxy = TlsProxy::start(&ingress, &address, &[&format!("{console}:9713")]);
    cluster.sh(&format!(
        "kubectl arpscope enroll leeds --group north | kubectl apply -f -
         kubectl create configmap hub-ca --from-file ca.crt={}",
        proxy.ca_file()
    ));
    cluster.helm(&FLEET.chart, &json!({"relay": {"hub": proxy.url, "caConfigMap": "hub-ca"}}));

    cluster.wait_for("edgeclusters/leeds", "status/state", "Connected");
    until(|| cluster.run("kubectl arpscope history door").out, |told| told.contains("at store-12@leeds"));
    let [on_its_own_port, behind_the_ingress] =
        [9715, 9713].map(|port| cluster.sh(&format!("curl --silent {console}:{port}/metrics")));
    assert!(
        on_its_own_port.contains(r#"arpscope_device_up{name="door",namespace="arpscope",site="store-12@leeds"} 1"#)
    );
    assert!(!behind_the_ingress.contains("leeds"));

    let [pod] = &FLEET.pods("relay")[..] else { panic!("not one relay") };
    assert_eq!(pod.at("status/containerStatuses/0/restartCount"), 0);
    assert!(pod.at("spec/containers/0/ports").is_null());
    assert!(pod.list("spec/volumes").iter().all(|volume: &Json| volume.at("persistentVolumeClaim").is_null()));
    let as_relay = "kubectl --as system:serviceaccount:arpscope:arpscope-relay";
    let faster = json!({"spec": {"override": {"rate": 1000}}});
    cluster
        .run(&format!("{as_relay} patch cnc edge-1 --type merge -p '{faster}'"))
        .fails_with(&["the relay may change only"]);
    cluster.run(&format!("{as_relay} delete devices.edge.arpscope.dev door")).fails_with(&["forbidden"]);

    cluster.helm(&FLEET.chart, &json!({"relay": {"hub": ""}}));
    cluster.sh("kubectl delete edgecluster/leeds secret/arpscope-relay configmap/hub-ca");
    until(|| FLEET.pods("relay"), Vec::is_empty);
}

//! The poller as the controller runs it, on a kubelet.

use arpscope_lab::{ManagedSwitch, SnmpAgent, until};
use serde_json::json;

use super::FLEET;
use crate::cluster::resource;

pub(super) fn a_secret_and_a_switch_are_all_that_it_takes() {
    let cluster = &FLEET.cluster;
    let switch = ManagedSwitch::start(&FLEET.lan, "core", "198.18.0.2/24", "00:aa:00:00:00:02", false);
    let set_community = |community: &str| {
        cluster.sh(&format!("kubectl create secret generic snmp --from-literal community={community} --dry-run=client -o yaml | kubectl apply -f -"))
    };
    set_community("mistaken");
    let spec = json!({"address": "198.18.0.2", "interval": "5s"});
    cluster.apply(&resource("Switch", "core", Some("store-12"), spec.clone()));
    cluster.apply(&resource("Switch", "elsewhere", Some("store-13"), spec.clone()));
    cluster.try_apply(&resource("Switch", "loose", None, spec)).fails_with(&["needs the label"]);
    cluster.wait_for("switches/core", "status/state", "Unreachable");
    let [pod] = &FLEET.pods("poller")[..] else { panic!("not one poller") };

    set_community(SnmpAgent::COMMUNITY);
    // The kubelet would update the volume within a minute. Any change of the pod has it do so at once.
    cluster.sh(&format!("kubectl annotate pod {} hurry=yes", pod.text("metadata/name")));
    cluster.wait_for("devices/door", "status/attachment/switch", "core");
    assert_eq!(FLEET.pods("poller")[0].at("metadata/uid"), pod.at("metadata/uid"));

    let restricted =
        "kubectl label --dry-run=server --overwrite namespace arpscope pod-security.kubernetes.io/enforce=restricted";
    let complaints = cluster.run(restricted).err;
    assert!(complaints.contains("arpscope-agent") && !complaints.contains("poller"), "{complaints}");
    let as_poller = "kubectl --as system:serviceaccount:arpscope:poller-store-12";
    for forbidden in [
        "get switches.edge.arpscope.dev",
        "get secret snmp",
        r#"patch switches.edge.arpscope.dev core --type merge -p '{"spec": {"port": 1}}'"#,
    ] {
        cluster.run(&format!("{as_poller} {forbidden}")).fails_with(&["forbidden"]);
    }
    for (name, may) in [("core", "yes"), ("elsewhere", "no")] {
        let answer = cluster
            .run(&format!("{as_poller} auth can-i patch switches.edge.arpscope.dev/{name} --subresource status"))
            .out;
        assert_eq!(answer.trim(), may);
    }

    cluster.sh("kubectl delete switches.edge.arpscope.dev core elsewhere; kubectl delete secret snmp");
    until(|| FLEET.pods("poller"), Vec::is_empty);
    cluster.wait("devices/door", |door| door.at("status/attachment").is_null());
    drop(switch);
    FLEET.lan.switch().sh("ip address flush dev switch");
}

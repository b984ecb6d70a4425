//! StatefulSet pods, under the real StatefulSet controller and the real macvlan plugin.

use arpscope_lab::{Json, PAUSE_IMAGE, cni_folder, scratch, until};
use serde_json::json;

use super::{FLEET, Fleet};

const SET: &str = "statefulsets/db-store-12";

/// The set's pods run on edge-1.
pub(super) fn create_set(replicas: u32, host_network: bool) {
    let container = json!({"name": "db", "image": PAUSE_IMAGE});
    let pod = json!({"containers": [container], "hostNetwork": host_network, "terminationGracePeriodSeconds": 0, "nodeSelector": {"kubernetes.io/hostname": "edge-1"}});
    let template = json!({"metadata": {"labels": {"app": "db"}}, "spec": pod});
    let spec = json!({"serviceName": "db", "replicas": replicas, "podManagementPolicy": "Parallel", "selector": {"matchLabels": {"app": "db"}}, "template": template});
    let metadata = json!({"name": "db-store-12", "labels": {"arpscope.dev/site": "store-12"}});
    FLEET.cluster.apply(&json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}));
}

pub(super) fn delete_set() {
    FLEET.cluster.sh("kubectl delete statefulset db-store-12");
    settle(0, "");
}

/// Waits until this many pods are ready on this node, and gives the hosts file that they should have.
fn settle(replicas: usize, node: &str) -> String {
    let ready = |pod: &Json| pod.condition("Ready").starts_with("True") && pod.text("spec/nodeName") == node;
    let pods = until(
        || FLEET.cluster.get("pods?labelSelector=app%3Ddb").list("items"),
        |pods| pods.len() == replicas && pods.iter().all(ready),
    );
    let mut lines: Vec<_> = (0..)
        .zip(&pods)
        .map(|(n, pod)| format!("{} db-{n}.db.arpscope.svc.cluster.local\n", pod.text("status/podIP")))
        .collect();
    lines.sort();
    lines.concat()
}

/// An earlier pod of its name may run on for a moment after it was deleted.
fn first_pods_process() -> String {
    until(|| Fleet::processes("environ", "HOSTNAME=db-store-12-0"), |processes| processes.len() == 1).remove(0)
}

/// Does for the first pod what Multus would: runs the plugin, and reports the result in an annotation.
fn attach(node: usize) {
    let process = first_pods_process();
    let ipam = json!({"type": "static", "addresses": [{"address": "198.18.0.80/24"}]});
    let config = json!({"cniVersion": "0.4.0", "name": "lan", "type": "macvlan", "master": "eth0", "ipam": ipam});
    let variables = format!(
        "CNI_COMMAND=ADD CNI_CONTAINERID=db CNI_NETNS=/proc/{process}/ns/net CNI_IFNAME=net1 CNI_PATH={}",
        cni_folder()
    );
    let result = FLEET.nodes[node].host.run(&format!("{variables} {}/macvlan <<<'{config}'", cni_folder())).json();
    let status =
        json!([{"name": "lan", "interface": "net1", "ips": ["198.18.0.80"], "mac": result.at("interfaces/0/mac")}]);
    FLEET.cluster.sh(&format!("kubectl annotate pod db-store-12-0 k8s.v1.cni.cncf.io/network-status='{status}'"));
}

/// Does what Multus would when the first pod ends. Its namespace may outlive it by seconds, and would go on answering.
fn detach() {
    FLEET.cluster.sh(&format!("nsenter --net=/proc/{}/ns/net ip link delete net1", first_pods_process()));
}

fn move_to(node: &str) {
    FLEET
        .cluster
        .patch(SET, &json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}}}));
}

fn set_controllers(replicas: usize) {
    FLEET.cluster.sh(&format!("kubectl scale deployment arpscope-controller --replicas {replicas}"));
    until(|| FLEET.pods("controller"), |pods| pods.len() == replicas);
}

pub(super) fn pods_get_names_and_verdicts() {
    let cluster = &FLEET.cluster;
    let scale = |replicas: usize| cluster.patch(SET, &json!({"spec": {"replicas": replicas}}));
    let steps: [(&dyn Fn(), usize, &str); 4] = [
        (&|| scale(2), 2, "edge-1"),
        (&|| scale(1), 1, "edge-1"),
        (&|| move_to("edge-2"), 1, "edge-2"),
        (&|| (cluster.sh("kubectl delete statefulset db-store-12"), create_set(1, false)).1, 1, "edge-1"),
    ];
    create_set(1, false);
    for controller_is_stopped in [false, true] {
        for (step, replicas, node) in steps {
            if controller_is_stopped {
                set_controllers(0);
            }
            step();
            let hosts = settle(replicas, node);
            set_controllers(2);
            cluster.wait_for("configmaps/store-12-hosts", "data", json!({"hosts": hosts}));
        }
    }
    a_resolver_answers_from_the_hosts_file();

    let verdict = |verdict: &str| cluster.wait_for("sites/store-12", "status/workloads/0/verdict", verdict);
    attach(0);
    assert_eq!(verdict("Confirmed").at("status/summary/unknown"), 1, "only the undeclared camera");
    a_move_with_a_fixed_address_is_no_fault();
    let squatter = FLEET.lan.plug("198.18.0.80/24", "");
    verdict("WrongMac");
    cluster.wait_for_event("db-store-12", "WrongMac");
    FLEET.lan.set_cable(&squatter, false);
    cluster.sh(&format!("nsenter --net=/proc/{}/ns/net ip link set net1 down", first_pods_process()));
    verdict("Silent");
    cluster.patch("cnc/edge-2", &json!({"spec": {"override": {"mode": "Passive"}}}));
    assert!(verdict("Unobserved").text("status/workloads/0/message").contains("macvlan"));
    cluster.patch("cnc/edge-2", &json!({"spec": {"override": null}}));

    cluster.patch(SET, &json!({"spec": {"template": {"spec": {"hostNetwork": true}}}}));
    assert_eq!(verdict("Confirmed").text("status/workloads/0/ip"), "198.18.0.11");
    delete_set();
}

/// The pod goes to edge-2 and back, with a new MAC each time, and with the controller running and stopped.
fn a_move_with_a_fixed_address_is_no_fault() {
    let cluster = &FLEET.cluster;
    for (node, name, controllers) in [(1, "edge-2", 2), (0, "edge-1", 0)] {
        set_controllers(controllers);
        detach();
        move_to(name);
        settle(1, name);
        attach(node);
        set_controllers(2);
        cluster.wait("sites/store-12", |site| {
            (site.text("status/workloads/0/node"), site.text("status/workloads/0/verdict")) == (name, "Confirmed")
        });
    }
    let events = [cluster.events("db-store-12"), cluster.events("store-12")].concat();
    assert_eq!(events.iter().find(|event| ["WrongMac", "AddressConflict"].contains(&event.text("reason"))), None);
}

fn a_resolver_answers_from_the_hosts_file() {
    let (node, folder) = (&FLEET.nodes[0].host, scratch("hosts"));
    std::fs::write(folder.join("hosts"), FLEET.cluster.get("configmaps/store-12-hosts").text("data/hosts")).unwrap();
    let flags =
        "--keep-in-foreground --log-facility=- --pid-file= --conf-file=/dev/null --no-resolv --no-hosts --user=root";
    let _resolver = node.start(&format!("dnsmasq {flags} --hostsdir={}", folder.display()));
    let address = FLEET.cluster.get("pods/db-store-12-0").text("status/podIP").to_owned();
    until(
        || node.run("busybox nslookup -type=a db-0.db.arpscope.svc.cluster.local 127.0.0.1").out,
        |answer| answer.contains(&address),
    );
}

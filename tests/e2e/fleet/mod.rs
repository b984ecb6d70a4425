//! The chart and the image on two real kubelets. The tests share one install, so the one that removes it is last.
//! None needs another to have run.

mod console;
mod install;
mod modules;
mod monitoring;
mod poller;
mod relay;
mod stateful_sets;

use std::sync::LazyLock;

use arpscope_lab::{Cluster, Host, Json, Kubelet, Lan, packaged_chart};
use serde_json::json;

use crate::cluster::{resource, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    // Only `make test-slow` builds what is released.
    let released = trials![install::the_image_is_small_and_the_archive_runs];
    let released = released.into_iter().map(|trial| trial.with_ignored_flag(true));
    let others = trials![
        install::locked_down_pods_report_the_lan,
        install::an_agents_token_is_good_only_for_its_own_node,
        stateful_sets::pods_get_names_and_verdicts,
        modules::an_arpscan_watches_a_second_lan,
        modules::the_client_scans_and_the_baseline_adopts,
        monitoring::prometheus_finds_everything,
        console::a_viewer_reads_history_that_outlasts_the_pod,
        console::the_manuals_commands_work_in_the_pod,
        relay::the_charts_relay_reports_and_may_change_nothing,
        poller::a_secret_and_a_switch_are_all_that_it_takes,
        install::an_upgrade_loses_nothing_even_with_an_uplink_cut,
        install::on_delete_leaves_agents_running_until_each_is_deleted,
        install::a_node_joins_and_leaves,
        install::the_controller_prefers_the_control_plane_and_leaves_a_lost_node,
        install::an_uninstall_leaves_only_users_resources,
    ];
    released.chain(others).collect()
}

struct Fleet {
    cluster: Cluster,
    lan: Lan,
    nodes: [Kubelet; 2],
    chart: std::path::PathBuf,
    _cameras: [Host; 2],
}

static FLEET: LazyLock<Fleet> = LazyLock::new(|| {
    let (cluster, lan, chart) = (Cluster::full(), Lan::empty(), packaged_chart());
    let join = |n: u8| {
        cluster.join(
            &format!("edge-{n}"),
            &lan.plug(&format!("198.18.0.1{n}/24"), &format!("00:1b:21:00:00:1{n}")),
            "site=store-12",
        )
    };
    let nodes =
        std::thread::scope(|scope| [1, 2].map(|n| scope.spawn(move || join(n))).map(|node| node.join().unwrap()));
    let scan = json!({"rate": 300, "sweepInterval": "3s", "refreshInterval": "2s", "offlineAfter": "4s"});
    // The controller stays on edge-1, because it is edge-2 that gets cut off.
    let controller = json!({"replicas": 2, "nodeSelector": {"kubernetes.io/hostname": "edge-1"}});
    let agent = json!({"scan": scan, "minReadySeconds": 2});
    cluster.sh("kubectl create secret generic notify --from-literal 'notify.yaml=receivers: [{name: desk, sites: [none], slack: {url: \"http://127.0.0.1:9/\"}}]'");
    let console = json!({"enabled": true, "notifySecret": "notify", "nodeSelector": controller["nodeSelector"]});
    let viewers = json!([{"kind": "ServiceAccount", "namespace": "default", "name": "reader"}]);
    cluster.add_volume();
    cluster.helm(&chart, &json!({"console": console, "viewers": viewers, "agent": agent, "controller": controller, "client": {"allowedSecrets": ["plc-login"]}, "monitoring": {"machineMetrics": true}}));
    cluster.apply(&site("store-12", json!({"scan": {"exclude": ["198.18.0.7"]}})));
    cluster.apply(&resource("Device", "door", Some("store-12"), json!({"mac": "00:40:8c:00:00:50"})));
    let fleet = Fleet { _cameras: [lan.camera(50), lan.camera(51)], cluster, lan, nodes, chart };
    fleet.wait_until_reporting(2);
    fleet
});

impl Fleet {
    #[track_caller]
    fn wait_until_reporting(&self, nodes: u32) {
        self.cluster.wait_for(
            "sites/store-12",
            "status/nodes",
            json!({"total": nodes, "reporting": nodes, "updated": nodes}),
        );
    }

    /// The pods of one of arpscope's components.
    fn pods(&self, component: &str) -> Vec<Json> {
        self.cluster.get(&format!("pods?labelSelector=app.kubernetes.io/component%3D{component}")).list("items")
    }

    /// The IDs of the processes, on any node, whose command line or environment holds this text.
    fn processes(file: &str, text: &str) -> Vec<String> {
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let holds = |entry: &std::fs::DirEntry| {
            std::fs::read(entry.path().join(file)).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        entries.filter(holds).map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    /// Sends a merge patch with the token that is mounted in a running process's pod, which may not `get`.
    fn patch_as(&self, process: &str, path: &str, body: &serde_json::Value) -> Json {
        let token = format!("$(cat /proc/{process}/root/var/run/secrets/kubernetes.io/serviceaccount/token)");
        let headers = format!("-H \"Authorization: Bearer {token}\" -H 'Content-Type: application/merge-patch+json'");
        let url = format!("https://192.0.2.1/apis/edge.arpscope.dev/v1alpha1/{path}");
        self.cluster.run(&format!("curl --silent --insecure -X PATCH {headers} --data '{body}' {url}")).json()
    }

    /// Runs kubectl with the token that is mounted in a running process's pod.
    fn kubectl_as(&self, process: &str, arguments: &str) -> arpscope_lab::Run {
        let account = format!("/proc/{process}/root/var/run/secrets/kubernetes.io/serviceaccount");
        let login = format!(
            "--kubeconfig /dev/null --server https://192.0.2.1 --insecure-skip-tls-verify --token $(cat {account}/token)"
        );
        self.cluster.run(&format!("kubectl {login} {arguments}"))
    }
}

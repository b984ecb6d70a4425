//! A real Prometheus, which finds arpscope through Kubernetes as the manual says to.

use std::{fs, process::Command};

use arpscope_lab::{Json, Process, Run, metric, repository, scratch, until};
use serde_json::{Value, json};

use super::{
    FLEET,
    stateful_sets::{create_set, delete_set},
};
use crate::{
    cluster::{resource, site},
    generated::check_scrape,
};

fn query(expression: &str) -> Vec<Json> {
    let curl = "curl --silent --data-urlencode query@- http://127.0.0.1:9090/api/v1/query || true";
    Run::shell(Command::new("env"), curl, expression).json().list("data/result")
}

#[track_caller]
fn expect(expression: &str, value: &str) {
    until(|| (expression, query(expression)), |(_, results)| results.len() == 1 && results[0].text("value/1") == value);
}

fn start_prometheus() -> Process {
    let (page, folder) = (fs::read_to_string(repository("docs/metrics.md")).unwrap(), scratch("prometheus"));
    let mut config: Value =
        serde_saphyr::from_str(page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    config["global"] = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
    config["rule_files"] = json!([repository("charts/arpscope/files/alerts.yaml")]);
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] =
        json!(std::env::var("KUBECONFIG").unwrap());
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    Process::start(&format!("prometheus --config.file {0}/config.json --storage.tsdb.path {0}/data", folder.display()))
}

pub(super) fn prometheus_finds_everything() {
    let (cluster, _prometheus) = (&FLEET.cluster, start_prometheus());
    create_set(1, true);
    // Two agents, two controllers and the console.
    expect("sum(up)", "5");
    expect("sum(arpscope_console_recording)", "1");
    expect(r#"count(arpscope_workload_verdict{verdict="Confirmed"})"#, "1");
    expect("sum(arpscope_leader)", "1");
    expect(r#"count(arpscope_devices{interface="eth0", state="Online", node=~"edge-[12]"} == 4)"#, "2");
    expect("count(rate(arpscope_probes_sent_total[10s]) > 0)", "2");
    expect(r#"arpscope_device_up{namespace="arpscope", name="door", site="store-12"}"#, "1");

    let rogue = FLEET.lan.plug("198.18.0.77/24", "b8:27:eb:00:00:77");
    let _stray = FLEET.lan.plug("", "00:40:8c:00:00:91").udhcpc("unserved", "");
    cluster.apply(&resource(
        "Device",
        "lost",
        Some("store-12"),
        json!({"mac": "00:40:8c:00:00:92", "expectedIP": "198.18.0.92", "owner": "Facilities"}),
    ));
    cluster.apply(&site("dark", json!({})));
    cluster.apply(&resource("Device", "unseen", Some("dark"), json!({"mac": "00:40:8c:00:00:93"})));
    expect(r#"arpscope_device_unobserved{name="unseen"}"#, "1");
    for alert in [
        r#"alertname="ArpscopeSiteUnobserved", site="dark""#,
        r#"alertname="ArpscopeUnknownMachine", site="store-12", ip="198.18.0.77", mac="b8:27:eb:00:00:77", vendor=~"Rasp.*""#,
        r#"alertname="ArpscopeStrayMachine", name="unserved""#,
        r#"alertname="ArpscopeDeviceMissing", name="lost", owner="Facilities""#,
    ] {
        expect(&format!("count(ALERTS{{{alert}}})"), "1");
    }

    for dashboard in ["fleet", "site"] {
        let json = Json::parse(
            &fs::read_to_string(repository(&format!("charts/arpscope/files/dashboards/{dashboard}.json"))).unwrap(),
        );
        let targets: Vec<Json> = json.list("panels").iter().flat_map(|panel| panel.list("targets")).collect();
        assert!(targets.len() >= 10);
        for expression in targets
            .iter()
            .map(|target| target.text("expr").replace("$site", "store-12").replace("$__rate_interval", "1m"))
        {
            until(|| (&expression, query(&expression)), |(_, results)| !results.is_empty());
        }
    }

    let scrape = |pod: &Json, port: u16| {
        cluster.sh(&format!("curl --silent http://{}:{port}/metrics", pod.text("status/podIP")))
    };
    check_scrape("agent", &scrape(&FLEET.pods("agent")[0], 9711));
    let leader = FLEET
        .pods("controller")
        .into_iter()
        .find(|pod| metric(&scrape(pod, 9712), "arpscope_leader", &[]) == 1.0)
        .unwrap();
    // Only an unreachable node has this series, so one that has no kubelet stands in.
    let stand_in = FLEET.lan.plug("198.18.0.14/24", "00:1b:21:00:00:14");
    cluster.add_node("hung", &json!({"site": "store-12"}));
    cluster.wait("cnc/hung", Json::exists);
    let report = json!({"status": {"summary": {"online": 0}, "interfaces": {"eth0": {"mac": "00:1b:21:00:00:14"}}}});
    cluster.sh(&format!("kubectl patch cnc hung --subresource status --type merge -p '{report}'"));
    cluster.set_reachable("hung", false);
    expect(r#"count(ALERTS{alertname="ArpscopeNodeUnreachableOnLan", node="hung"})"#, "1");
    check_scrape("controller", &scrape(&leader, 9712));
    cluster.sh("kubectl delete node/hung device/lost device/unseen site/dark");
    FLEET.lan.set_cable(&rogue, false);
    delete_set();
    FLEET.lan.set_cable(&stand_in, false);
    expect(r#"absent(arpscope_node_liveness{node="hung"})"#, "1");
    expect(r#"count(arpscope_devices{state="Online"} == 4)"#, "2");

    let values = "--set monitoring.podMonitors.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboards.enabled=true";
    let rendered = cluster.sh(&format!(
        "helm template arpscope {} {values} --show-only templates/monitoring.yaml",
        FLEET.chart.display()
    ));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    assert_eq!(objects.iter().filter(|object| object["kind"] == "PodMonitor").count(), 3);
    let rules = objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
    Run::shell(Command::new("env"), "promtool check rules /dev/stdin", &rules["spec"].to_string()).ok();
}

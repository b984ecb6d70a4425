//! The alerts lead to their runbooks, and a real Alertmanager makes one message of one cause.

use std::fs;

use arpscope_lab::{Json, Process, Run, repository, scratch, sh, until};
use serde_json::Value;

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![each_links_to_its_section, the_route_pages_once_for_a_dead_site]
}

fn each_links_to_its_section() {
    let values =
        "--set monitoring.prometheusRule.enabled=true,monitoring.runbookBaseUrl=https://wiki.example/arpscope/";
    let chart = repository("charts/arpscope");
    let rendered =
        sh(&format!("helm template a {} --kube-version 1.30.0 {values} -s templates/monitoring.yaml", chart.display()));
    let rules = Json(serde_saphyr::from_str::<Value>(&rendered).unwrap()).list("spec/groups/0/rules");
    let manual = fs::read_to_string(repository("docs/alerts.md")).unwrap();
    assert_eq!(rules.len(), manual.matches("\n## Arpscope").count());
    for rule in rules {
        let name = rule.text("alert");
        assert!(manual.contains(&format!("\n## {name}\n")), "{name} has no section");
        let link = format!("https://wiki.example/arpscope/alerts.md#{}", name.to_lowercase());
        assert_eq!([rule.text("annotations/runbook"), rule.text("annotations/runbook_url")], [&link; 2]);
    }
}

fn the_route_pages_once_for_a_dead_site() {
    let config = repository("charts/arpscope/files/alertmanager.yaml").display().to_string();
    sh(&format!("amtool check-config {config}"));
    for (severity, receiver) in
        [("critical", "arpscope-page"), ("warning", "arpscope-ticket"), ("info", "arpscope-ticket")]
    {
        let test =
            format!("amtool config routes test --config.file {config} alertname=ArpscopeAny severity={severity}");
        assert_eq!(sh(&test).trim(), receiver);
    }

    let _alertmanager = Process::start(&format!(
        "prometheus-alertmanager --config.file {config} --storage.path {} --cluster.listen-address= --web.listen-address 127.0.0.1:9093",
        scratch("alertmanager").display()
    ));
    let amtool = |line: &str| {
        let line = format!("amtool --alertmanager.url http://127.0.0.1:9093 {line}");
        Run::shell(std::process::Command::new("env"), &line, "")
    };
    for (site, alerts) in [
        ("cut-off", "SiteUnreachable SiteUnobserved DevicesUnobserved DeviceMissing"),
        ("dead-switch", "SiteUnobserved DevicesUnobserved DeviceMissing UnknownMachine"),
        ("well", "DeviceMissing"),
    ] {
        for alert in alerts.split(' ') {
            until(|| amtool(&format!("alert add Arpscope{alert} site={site}")), |run| run.code == Some(0));
        }
    }
    for alert in ["ClusterSilent", "SiteUnobserved", "DeviceMissing"] {
        amtool(&format!("alert add Arpscope{alert} site=silent edge_cluster=shop-12")).ok();
    }
    for alert in ["LanFault kind=Loop", "SiteUnobserved", "DeviceMissing"] {
        amtool(&format!("alert add Arpscope{alert} site=looped")).ok();
    }
    let notifying = || {
        let alerts: Vec<Value> = serde_json::from_str(&amtool("alert query -o json").ok()).unwrap();
        let describe = |alert: Json| format!("{} {}", alert.text("labels/site"), alert.text("labels/alertname"));
        alerts.into_iter().map(Json).map(describe).collect::<std::collections::BTreeSet<_>>()
    };
    let expected = [
        "cut-off ArpscopeSiteUnreachable",
        "dead-switch ArpscopeSiteUnobserved",
        "looped ArpscopeLanFault",
        "silent ArpscopeClusterSilent",
        "well ArpscopeDeviceMissing",
    ];
    until(notifying, |alerts| alerts.iter().eq(expected));
}

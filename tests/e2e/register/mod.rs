//! The register's past, its reports, forgetting a machine, and backups. The tests take turns, since a cluster has one console.

mod availability;
mod backups;
mod edits;
mod forgetting;
mod shops;

use std::sync::LazyLock;

use arpscope_lab::{
    Agent, Browser, Cluster, Console, FAST, FakeDevice, FakeDevices, Host, Json, Lan, Process, Run, ip, repository,
    scratch, until,
};
use serde_json::{Value, json};

use crate::{
    cluster::{agent, node, resource, site},
    console::{Database, Engine},
};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [edits::trials(), shops::trials(), availability::trials(), backups::trials(), forgetting::trials()]
        .into_iter()
        .flatten()
        .collect()
}

const KUBECONFIG: &str = "/run/lab/kubeconfig-console";
/// Someone who may see and edit everything, as RBAC calls them.
const ADA: &str = "system:serviceaccount:arpscope:ada";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}' --expect-console"#));
    cluster.sh(&format!(
        "helm template arpscope {} -n arpscope --set console.enabled=true -s templates/viewer.yaml -s templates/responder.yaml \
         -s templates/console-rbac.yaml | kubectl apply -f -
         kubectl create serviceaccount ada; kubectl create serviceaccount reader
         kubectl create clusterrolebinding reader --clusterrole arpscope-viewer --serviceaccount arpscope:reader
         for role in viewer device-editor device-remover responder eraser; do
           kubectl create clusterrolebinding ada-$role --clusterrole arpscope-$role --serviceaccount arpscope:ada
         done",
        repository("charts/arpscope").display()
    ));
    cluster.write_kubeconfig("console", &json!({"token": cluster.sh("kubectl create token arpscope-console").trim()}));
    cluster
});

fn token(name: &str) -> String {
    CLUSTER.sh(&format!("kubectl create token {name}")).trim().to_owned()
}

fn office() -> Host {
    let host = Host::bare();
    CLUSTER.connect(&host);
    host
}

fn start_console(host: &Host, url: &str) -> Console {
    let console =
        Console::start(host, &format!("env KUBECONFIG={KUBECONFIG} arpscope-console --database '{url}'"), 9713);
    console.process.wait_for_log("recording");
    console
}

/// A browser in which Ada has signed in.
fn sign_in(host: &Host) -> Browser {
    let browser = Browser::start(host);
    browser.open("http://127.0.0.1:9713/");
    browser.fill("[name=token]", &format!("{}\n", token("ada")));
    browser.wait_for("h1", "Fleet");
    browser
}

/// Runs the plugin through the console, as Ada.
fn as_ada(host: &Host, line: &str) -> Run {
    host.run(&format!("kubectl arpscope --console http://127.0.0.1:9713 --token {} {line}", token("ada")))
}

/// Puts a machine at an address, where it gives a host name and a vendor class by DHCP.
fn plug(fakes: &FakeDevices, n: u32, mac: &str, name: &str, class: &str) {
    let machine = FakeDevice::new(mac);
    fakes.set(ip(n), &[machine]);
    fakes.announce([(ip(n), machine)]);
    fakes.say([(machine.mac, name, class)]);
}

fn report(console: &Console, query: &str) -> Json {
    let (status, body) = console.get(&format!("/api/v1/reports/{query}"));
    assert_eq!(status, 200, "{body}");
    Json::parse(&body)
}

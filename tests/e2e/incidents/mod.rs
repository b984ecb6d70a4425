//! Incidents, from a pulled cable to each kind of receiver.

mod delivery;
mod hours;
mod outage;
mod troubles;

use std::{fs, path::PathBuf, sync::LazyLock};

use arpscope_lab::{Agent, Cluster, Console, FAST, Host, Json, Lan, Post, Process, repository, scratch, until};
use serde_json::{Value, json};

use crate::{
    cluster::{node, resource, site},
    console::Database,
    switches::mac,
};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [outage::trials(), delivery::trials(), hours::trials(), troubles::trials()].into_iter().flatten().collect()
}

const SECRET: &str = "whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}'"#));
    cluster.sh(&format!(
        "helm template arpscope {} -n arpscope --set console.enabled=true -s templates/viewer.yaml -s templates/responder.yaml \
         | kubectl apply -f -",
        repository("charts/arpscope").display()
    ));
    cluster
});

/// A Site with one node on the LAN.
fn open_shop(lan: &Lan, name: &str, spec: Value) -> Agent {
    let node = node(&CLUSTER, lan, name, 1);
    CLUSTER.apply(&site(name, spec));
    Agent::start(&node, &format!("--node-name {name}-1 {FAST}"))
}

/// Declares the machine N, and waits until it is Online.
fn declare(site: &str, name: &str, n: u8, mut spec: Value) {
    spec["mac"] = json!(mac(n));
    CLUSTER.apply(&resource("Device", name, Some(site), spec));
    CLUSTER.wait_for(&format!("devices/{name}"), "status/state", "Online");
}

/// The console's machine, and its file of receivers.
struct Office {
    host: Host,
    file: PathBuf,
}

impl Office {
    fn new() -> Self {
        let host = Host::bare();
        CLUSTER.connect(&host);
        Self { host, file: scratch("notify").join("notify.yaml") }
    }

    /// Replaces the file in one step, as the kubelet does.
    fn write(&self, text: &str) {
        fs::write(self.file.with_extension("new"), text).unwrap();
        fs::rename(self.file.with_extension("new"), &self.file).unwrap();
    }

    fn start_console(&self, database: &Database, port: u16) -> Console {
        let flags = format!("--notify-file {} --url http://127.0.0.1:9713 --log-level trace", self.file.display());
        Console::start(&self.host, &format!("arpscope-console --database '{}' {flags}", database.url()), port)
    }
}

/// Waits until the console has seen a Site's first sweep. What goes wrong from then on is news.
fn wait_until_reviewed(database: &Database, site: &str) {
    until(
        || database.run(&format!("SELECT record FROM casebooks WHERE name = '{site}'")),
        |record| record.contains("\"sweptAt\":1"),
    );
}

fn webhook(name: &str, site: &str) -> String {
    format!(
        "  - {{name: {name}, sites: [{site}], webhook: {{url: 'http://127.0.0.1:8080/{name}', secret: {SECRET}}}}}\n"
    )
}

fn types(posts: &[Post]) -> Vec<String> {
    posts.iter().map(|post| Json::parse(&post.body).text("type").to_owned()).collect()
}

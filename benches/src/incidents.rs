//! Incidents at the default settings: how soon a pulled cable becomes a message, and what they write on a quiet fleet.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, Console, Hook, Host, Json, Lan, Process, scratch};
use serde_json::json;

use crate::{row, table, wait_long};

const QUIET: Duration = Duration::from_mins(3);

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    let [core, floor] = [(); 2].map(|()| Lan::empty());
    core.trunk("p8", &floor, "p1");
    let _gateway = core.camera(1);
    let _cameras: Vec<Host> = (40..52).map(|n| floor.camera(n)).collect();
    let node = core.plug("198.18.0.11/24", "");
    cluster.connect(&node);
    cluster.add_node("edge-1", &json!({}));
    let version = "edge.arpscope.dev/v1alpha1";
    cluster.apply(
        &json!({"apiVersion": version, "kind": "Site", "metadata": {"name": "shop"}, "spec": {"nodeSelector": {}}}),
    );
    for n in 40..52 {
        let metadata = json!({"name": format!("camera-{n}"), "labels": {"arpscope.dev/site": "shop"}});
        let spec = json!({"mac": format!("00:40:8c:00:00:{n}")});
        cluster.apply(&json!({"apiVersion": version, "kind": "Device", "metadata": metadata, "spec": spec}));
    }
    let _agent = Agent::start(&node, "--node-name edge-1");

    let office = Host::bare();
    cluster.connect(&office);
    let hook = Hook::start(&office);
    let file = scratch("notify").join("notify.yaml");
    let secret = "whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo";
    fs::write(
        &file,
        format!("receivers: [{{name: desk, webhook: {{url: 'http://127.0.0.1:8080/', secret: {secret}}}}}]"),
    )
    .expect("a file");
    let database = scratch("history").join("history.db");
    let line = format!("arpscope-console --database sqlite:{} --notify-file {}", database.display(), file.display());
    let console = Console::start(&office, &line, 9713);
    wait_long(|| cluster.get("cnc/edge-1").at("status/interfaces/eth0/coverage/firstSweepDone") == true);
    // The first sweep's machines are still being identified.
    sleep(Duration::from_mins(1));

    table("Incidents, at the default settings");
    let writes = || [cluster.writes(), console.metric("writes_total", &[])];
    let before = writes();
    sleep(QUIET);
    let [api, database] = [0, 1].map(|index| writes()[index] - before[index]);
    row("Writes in 3 quiet minutes: to the API server, and transactions of history", format!("{api} and {database}"));

    let pulled = Instant::now();
    core.switch().sh("ip link set p8 down");
    wait_long(|| !hook.posts("/").is_empty());
    let waited = pulled.elapsed();
    sleep(Duration::from_mins(1));
    let posts = hook.posts("/");
    let devices = Json::parse(&posts[0].body).list("data/devices").len();
    row("From a pulled cable to the message (limit 210 s)", format!("{waited:.0?}"));
    row("Messages, and the Devices in the first, of 12", format!("{} and {devices}", posts.len()));
}

//! The traffic that `Site.spec.watchers` saves, with real agents at the defaults.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, FakeDevice, FakeDevices, Host, Json, Lan, Process, Tap, ip};
use serde_json::json;

use crate::{row, table, wait_long};

struct Site<'a> {
    cluster: &'a Cluster,
    name: &'static str,
    lan: Lan,
    fakes: FakeDevices,
    hosts: Vec<Host>,
}

impl<'a> Site<'a> {
    /// Makes a Site whose nodes have the lowest addresses, and no agents yet.
    fn new(cluster: &'a Cluster, name: &'static str, prefix: u8, nodes: u32, watchers: Option<u32>) -> Self {
        let spec = json!({"nodeSelector": {"matchLabels": {"site": name}}, "watchers": watchers});
        cluster.apply(&json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Site", "metadata": {"name": name}, "spec": spec}));
        let lan = Lan::empty();
        let add_node = |n: u32| {
            let host = lan.plug(&format!("{}/{prefix}", ip(n + 1)), "");
            cluster.connect(&host);
            cluster.add_node(&format!("{name}-{n}"), &json!({"site": name}));
            cluster.wait_for(&format!("cnc/{name}-{n}"), "spec/site", name);
            host
        };
        Self { cluster, name, hosts: (0..nodes).map(add_node).collect(), fakes: lan.fake_devices(None), lan }
    }

    fn start_agents(&self) -> Vec<Agent> {
        let hosts = self.hosts.iter().enumerate();
        hosts.map(|(n, host)| Agent::start(host, &format!("--node-name {}-{n}", self.name))).collect()
    }

    fn configs(&self) -> Vec<Json> {
        self.cluster.get(&format!("cnc?labelSelector=site%3D{}", self.name)).list("items")
    }

    fn wait_until_swept(&self, devices: usize) {
        wait_long(|| {
            self.cluster.get(&format!("sites/{}", self.name)).at("status/summary/online") == devices + self.hosts.len()
                && self
                    .configs()
                    .iter()
                    .all(|config| config.at("status/interfaces/eth0/coverage/firstSweepDone") == true)
        });
    }
}

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    table("Measure");
    let [alone, shared] = std::thread::scope(|scope| {
        let sites = [Site::new(&cluster, "alone", 22, 1, None), Site::new(&cluster, "shared", 22, 4, Some(1))];
        sites.map(|site| scope.spawn(move || sweep_a_slash_22(&site))).map(|thread| thread.join().expect("it ends"))
    });
    row(
        "Four nodes with `watchers: 1`: the first complete inventory of a /22",
        format!("{:.0} s, against {:.0} s for one node: {:.2} times", shared.0, alone.0, shared.0 / alone.0),
    );
    row(
        "The same: broadcasts on the LAN in the first `sweepInterval`",
        format!("{}, against {} for one node: {:.2} times", shared.1, alone.1, shared.1 as f64 / alone.1 as f64),
    );
}

/// The seconds until every target has been swept, and the broadcasts of one interval.
fn sweep_a_slash_22(site: &Site<'_>) -> (f64, usize) {
    site.fakes.crowd((0..60).map(|n| ip(20 + n * 16)));
    let taps: Vec<Tap> = site.hosts.iter().map(|host| site.lan.tap(host, None)).collect();
    let began = Instant::now();
    let _agents = site.start_agents();
    site.wait_until_swept(60);
    let took = began.elapsed();
    // The second sweep starts at 300 s.
    sleep(Duration::from_secs(299).saturating_sub(took));
    (took.as_secs_f64(), taps.iter().flat_map(Tap::frames).filter(|frame| frame[..6] == [0xff; 6]).count())
}

pub(crate) fn fifty_nodes() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    let site = Site::new(&cluster, "large", 20, 50, Some(2));
    site.fakes.crowd((0..2000).map(|n| ip(60 + n * 2)));
    let _agents = site.start_agents();
    site.wait_until_swept(2000);

    let stored = || -> BTreeMap<String, usize> {
        let objects = site.configs().into_iter().chain([cluster.get("sites/large")]);
        objects.map(|object| (object.text("metadata/resourceVersion").to_owned(), object.0.to_string().len())).collect()
    };
    let wait_for_quiet = || {
        wait_long(|| {
            let before = cluster.writes();
            sleep(Duration::from_secs(15));
            cluster.writes() == before
        });
    };
    let count = || {
        [["customnodeconfigs", "sites"].as_slice(), &["events"]]
            .map(|kinds| cluster.requests_for(&["POST", "PATCH", "PUT"], kinds))
    };
    wait_for_quiet();
    let before = stored();
    let counted = count();
    site.fakes.crowd([ip(1001)]);
    site.fakes.announce([(ip(1001), FakeDevice::at(ip(1001)))]);
    cluster.wait_for("sites/large", "status/summary/online", 2051);
    wait_for_quiet();

    let bytes: usize =
        stored().into_iter().filter(|(version, _)| !before.contains_key(version)).map(|(_, size)| size).sum();
    let [writes, events] = std::array::from_fn(|index| count()[index] - counted[index]);
    table("Measure");
    row(
        "50 nodes, 2,000 devices, `watchers: 2`: one change",
        format!("{writes} writes, {} kB stored, and {events} Events", bytes / 1000),
    );
}

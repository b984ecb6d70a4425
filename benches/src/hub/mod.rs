//! A hub with many simulated shops, and one real one whose relay reports through a TLS proxy.

mod shops;

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Browser, Cluster, Console, Host, Lan, Postgres, Process, TlsProxy, ip, repository, scratch};
use serde_json::{Value, json};

use self::shops::{GROUPS, MACHINES, Shops};
use crate::{percentile, row, simulated::NODES_A_SITE, table, wait_long};

const REQUESTS: usize = 100;
/// How many of the relay's requests for orders the quiet time covers.
const QUIET_REQUESTS: u32 = 3;
const SCRAPE_INTERVAL: Duration = Duration::from_secs(30);
/// The number of the real shop, which is beyond those of the simulated ones.
const REAL: usize = 60_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Engine {
    Sqlite,
    Postgres,
}

fn megabytes(process: &Process) -> f64 {
    process.figure("VmHWM") as f64 * 1.024 / 1000.0
}

/// A shop with an API server, a controller and a relay. The benchmark writes its nodes' statuses.
struct RealShop {
    cluster: Cluster,
    host: Host,
    relay: Process,
    _uplink: (Lan, TlsProxy),
}

impl RealShop {
    fn open(hub: &Cluster, hub_host: &Host) -> Self {
        let cluster = hub.start_second().with_crds();
        let host = Host::bare();
        cluster.connect(&host);
        cluster.keep(host.start(&cluster.command("arpscope-controller")));
        cluster.apply(&json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Site", "metadata": {"name": "store"}, "spec": {"nodeSelector": {}}}));
        for node in 0..NODES_A_SITE {
            cluster.add_node(&format!("edge-{node}"), &json!({}));
            cluster.wait_for(&format!("cnc/edge-{node}"), "spec/site", "store");
            patch_status(&cluster, node, &shops::report(REAL, node));
        }
        let wan = Lan::empty();
        wan.attach(hub_host, "wan", "203.0.113.1/24", "");
        wan.attach(&host, "wan", "203.0.113.2/24", "");
        let proxy = TlsProxy::start(hub_host, "203.0.113.1", &["127.0.0.1:9713"]);
        hub.sh("kubectl arpscope enroll real | sed -n 's/^  token: //p' >/run/lab/token");
        let line = format!(
            "arpscope-console relay --hub {} --ca-file {} --token-file /run/lab/token",
            proxy.url,
            proxy.ca_file()
        );
        let relay = host.start(&cluster.command(&line));
        relay.wait_for_log("the hub is up to date");
        Self { cluster, host, relay, _uplink: (wan, proxy) }
    }

    /// The bytes on the uplink so far, both ways, with all headers down to Ethernet's.
    fn traffic(&self) -> u64 {
        let link = self.host.run("ip -json -statistics link show wan").json();
        ["tx", "rx"].iter().map(|way| link.at(&format!("0/stats64/{way}/bytes")).as_u64().expect("a count")).sum()
    }
}

fn patch_status(cluster: &Cluster, node: usize, status: &Value) {
    let file = scratch("patch").join("status.json");
    fs::write(&file, json!({"status": status}).to_string()).expect("a file");
    cluster.sh(&format!(
        "kubectl patch cnc edge-{node} --subresource status --type merge --patch-file {}",
        file.display()
    ));
}

fn current_sites(console: &Console) -> usize {
    console.try_items("sites?limit=2000").unwrap_or_default().iter().filter(|site| site.at("current") == true).count()
}

fn wait_until_recorded(console: &Console, count: usize) {
    wait_long(|| {
        sleep(Duration::from_secs(1));
        current_sites(console) > count && console.metric("pending_entries", &[]) == 0.0
    });
}

pub(crate) fn run(count: usize, engine: Engine) {
    // The databases go on the disk, whereas the lab's own folders are in memory.
    let folder = tempfile::tempdir_in(repository("target")).expect("a folder");
    let cluster = Cluster::start().with_crds();
    let host = Host::bare();
    cluster.connect(&host);
    cluster.keep(host.start("arpscope-controller"));
    let enrolments: Vec<Value> =
        (0..count).map(|shop| shops::relay(shop).enrolment(&format!("g{}", shop % GROUPS))).collect();
    fs::write("/run/lab/shops.json", json!({"apiVersion": "v1", "kind": "List", "items": enrolments}).to_string())
        .expect("a file");
    cluster.sh("kubectl create -f /run/lab/shops.json");
    let (database, _postgres) = match engine {
        Engine::Sqlite => (format!("sqlite:{}/history.db", folder.path().display()), None),
        Engine::Postgres => (Postgres::URL.to_owned(), Some(Postgres::start_in(&host, folder.path().join("postgres")))),
    };
    let line = format!("arpscope-console --database '{database}' --metrics-listen 127.0.0.1:9715");
    let mut console = Console::start(&host, &line, 9713);
    let real = RealShop::open(&cluster, &host);

    table(&format!("A hub on {engine:?}, with {count} shops"));
    let began = Instant::now();
    let _shops = Shops::start(&host, count);
    wait_until_recorded(&console, count);
    row("From an empty database, until every shop is recorded", format!("{:.0?}", began.elapsed()));
    wait_long(|| cluster.get(&format!("edgeclusters/shop-{}", count - 1)).text("status/state") == "Connected");
    pages(&cluster, &console, count);
    open_page(&real, &console);
    quiet(&cluster, &real, &console);
    row("The hub's peak memory (limit 400 MB)", format!("{:.0} MB", megabytes(&console.process)));
    row("The relay's peak memory (limit 20 MB)", format!("{:.1} MB", megabytes(&real.relay)));

    let began = Instant::now();
    console.restart();
    wait_long(|| {
        sleep(Duration::from_secs(1));
        current_sites(&console) > count
    });
    let until_current = began.elapsed();
    wait_long(|| console.process.log().contains("recording"));
    row(
        "A restart: until every shop is current (limit 2 min), and until history has caught up",
        format!("{until_current:.0?}, {:.0?}, with {:.0} MB", began.elapsed(), megabytes(&console.process)),
    );
}

/// The milliseconds that each of these paths takes.
fn time(console: &Console, flags: &str, paths: impl Iterator<Item = String>) -> Vec<f64> {
    let urls: String = paths.map(|path| format!(" --output /dev/null 'http://127.0.0.1:9713{path}'")).collect();
    let seconds =
        console.host.sh(&format!("curl --silent --fail --fail-early --write-out '%{{time_total}} ' {flags}{urls}"));
    seconds.split_whitespace().map(|seconds| seconds.parse::<f64>().expect("seconds") * 1000.0).collect()
}

fn pages(cluster: &Cluster, console: &Console, count: usize) {
    let account = |name: &str, rule: Value| {
        cluster.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]}));
        let token = cluster.sh(&format!(
            "kubectl create serviceaccount {name} >&2
             kubectl create clusterrolebinding {name} --clusterrole {name} --serviceaccount arpscope:{name} >&2
             kubectl create token {name}"
        ));
        token.trim().to_owned()
    };
    let may_get = |resource: &str, names: &[&str]| json!({"apiGroups": ["edge.arpscope.dev"], "resources": [resource], "resourceNames": names, "verbs": ["get"]});
    let desk = account("desk", may_get("sites", &[]));
    let manager = account("manager", may_get("groups", &["g1"]));

    let began = Instant::now();
    let jar = scratch("jar").join("cookies");
    let page = console
        .host
        .sh(&format!("curl --silent --location -c {} --data token={manager} 127.0.0.1:9713/sign-in", jar.display()));
    assert!(page.contains(&format!("of {} Sites", count / GROUPS)), "{page}");
    row("A group manager's sign-in and first page (limit 1 s)", format!("{:.0?}", began.elapsed()));

    let mut random = fastrand::Rng::with_seed(1);
    let mut search = |request: usize| {
        let shop = random.usize(..count);
        let machine = random.u32(1..=MACHINES);
        let typed = match request % 6 {
            0 => shops::name(machine),
            1 => ip(machine).to_string(),
            2 => shops::mac(shop, machine).to_string(),
            3 => format!("shop-{shop}+till"),
            4 => "M3045-V".to_owned(),
            _ => format!("fridge+{machine}"),
        };
        format!("/search?q={typed}")
    };
    for (who, token) in [("the help desk", desk), ("a group manager", manager)] {
        let flags = format!("--header 'Authorization: Bearer {token}'");
        let p95 = |paths: Vec<String>| percentile(time(console, &flags, paths.into_iter()), 0.95);
        let [fleet, filtered, changes] =
            ["/", "/?show=unknown", "/changes"].map(|path| p95(vec![path.to_owned(); REQUESTS]));
        let search = p95((0..REQUESTS).map(&mut search).collect());
        row(
            &format!("For {who}, at the 95th percentile (limit 100 ms)"),
            format!("Fleet {fleet:.0} ms, filtered {filtered:.0} ms, Search {search:.0} ms, Changes {changes:.0} ms"),
        );
    }
}

/// A machine is Online until the last of its nodes says otherwise, so the time runs from when that is stored.
fn open_page(real: &RealShop, console: &Console) {
    let browser = Browser::start(&console.host);
    browser.open("http://127.0.0.1:9714/sites/store@real");
    let mut seconds = Vec::new();
    let traffic = real.traffic();
    for gone in 1..=10 {
        let at = arpscope_api::now();
        let entry = format!("{at} DeviceOffline {} {}", ip(gone), shops::mac(REAL, gone));
        let journal = json!({format!("{gone:06}"): null, format!("{:06}", 256 + gone): entry});
        let devices = json!({ip(gone).to_string(): {"state": "Offline", "since": at}});
        for node in 0..NODES_A_SITE {
            patch_status(
                &real.cluster,
                node,
                &json!({"journal": journal, "interfaces": {"eth0": {"devices": devices}}}),
            );
        }
        let stored = Instant::now();
        while browser.text("#group-offline") != format!("Offline {gone}")
            || !browser.text(".feed li").contains(&shops::name(gone))
        {
            assert!(stored.elapsed() < Duration::from_mins(1), "still waiting");
            sleep(Duration::from_millis(50));
        }
        seconds.push(stored.elapsed().as_secs_f64());
    }
    let [median, worst] = [0.5, 1.0].map(|share| percentile(seconds.clone(), share));
    row(
        "From a change in a shop's status, until an open page shows it (limit 2 s)",
        format!("{median:.2} s median, {worst:.2} s at worst of 10"),
    );
    row("The traffic of one such change", format!("{:.1} kB", (real.traffic() - traffic) as f64 / 10_000.0));
}

/// Measures from the start of one of the relay's requests to the start of a later one, while Prometheus would scrape.
fn quiet(cluster: &Cluster, real: &RealShop, console: &Console) {
    let mut scraped = Instant::now();
    let mut until_next_request = || {
        let mut traffic = real.traffic();
        let mut changed = Instant::now();
        loop {
            sleep(Duration::from_millis(500));
            if scraped.elapsed() >= SCRAPE_INTERVAL {
                scraped = Instant::now();
                console.host.scrape(9715);
            }
            let now = real.traffic();
            if now > traffic + 300 && changed.elapsed() > Duration::from_secs(10) {
                return traffic;
            }
            if now > traffic + 300 {
                changed = Instant::now();
            }
            traffic = now;
        }
    };
    let traffic = until_next_request();
    let began = Instant::now();
    let cpu = console.process.cpu_seconds();
    let writes = || cluster.requests_for(&["PATCH"], &["edgeclusters"]) + console.metric("writes_total", &[]);
    let writes_before = writes();
    let traffic = (0..QUIET_REQUESTS).fold(0, |_, _| until_next_request()) - traffic;
    let seconds = began.elapsed().as_secs_f64();
    let cpu = (console.process.cpu_seconds() - cpu) / seconds * 100.0;
    row(
        "The hub while all shops are quiet (limit 5% of a core)",
        format!("{cpu:.1}% of a core, {} writes", writes() - writes_before),
    );
    row(
        "A quiet shop's traffic (limit 3 MB a day)",
        format!("{:.2} MB a day", traffic as f64 / seconds * 86_400.0 / 1e6),
    );
}

//! Two real clusters that are clones of each other: both have the Site `store`, the node `store-1`, and the same addresses
//! and MACs. Each is the other's hub, one on SQLite and one on two replicas with PostgreSQL.

mod edits;
mod enrolling;
mod forgetting;
mod groups;
pub(crate) mod hostile;
mod incidents;
mod uplink;

use std::{
    path::PathBuf,
    sync::{LazyLock, Mutex, MutexGuard},
};

use arpscope_lab::{
    Agent, Cluster, Console, FAST, FakeDevices, Host, Lan, Process, TlsProxy, ip, repository, scratch, until,
};
use serde_json::json;

use crate::{
    cluster::{node, site},
    console::{Database, Engine},
};

/// A test that takes a hub.
type OfHub = fn(Hub);

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    let on_each = |(name, test): (&str, OfHub)| {
        [(Engine::Sqlite, "sqlite"), (Engine::Postgres, "postgres")].map(|(engine, word)| {
            libtest_mimic::Trial::test(format!("hub::{name}::{word}"), move || {
                test(Hub::start(engine));
                Ok(())
            })
        })
    };
    [uplink::TESTS, edits::TESTS, hostile::TESTS, enrolling::TESTS, groups::TESTS, incidents::TESTS, forgetting::TESTS]
        .concat()
        .into_iter()
        .flat_map(on_each)
        .collect()
}

/// A cluster with its LAN.
struct Shop {
    cluster: Cluster,
    fakes: FakeDevices,
    agents: [Agent; 1],
    /// The kubeconfigs of the chart's accounts.
    as_console: String,
    as_relay: String,
    /// A cluster can have one hub at a time, since a hub writes the status of every EdgeCluster.
    turn: Mutex<()>,
    lan: Lan,
}

impl Shop {
    fn open(cluster: Cluster, name: &str) -> Self {
        let cluster = cluster.with_crds();
        let host = Host::bare();
        cluster.connect(&host);
        cluster.keep(host.start(&cluster.command(r#"arpscope-controller --scan '{"rate": 1000}' --expect-hub"#)));
        cluster.sh(&format!(
            "helm template arpscope {} -n arpscope --set console.enabled=true,relay.hub=https://hub,relay.allowEdits=true \
             -s templates/viewer.yaml -s templates/console-rbac.yaml -s templates/relay-rbac.yaml | kubectl apply -f -",
            repository("charts/arpscope").display()
        ));
        let [as_console, as_relay] = ["console", "relay"].map(|account| {
            let token = cluster.sh(&format!("kubectl create token arpscope-{account}"));
            cluster.write_kubeconfig(&format!("{name}-{account}"), &json!({"token": token.trim()}))
        });
        let lan = Lan::empty();
        let fakes = lan.fake_devices(None);
        fakes.crowd((50..55).map(ip));
        cluster.apply(&site("store", json!({"displayName": "Shop floor"})));
        let line = format!("arpscope agent --node-name store-1 {FAST} --state-dir {}", scratch("state").display());
        let agents = [Agent::start_line(&node(&cluster, &lan, "store", 1), &cluster.command(&line))];
        cluster.wait_for("sites/store", "status/summary/online", 6);
        Self { cluster, fakes, agents, as_console, as_relay, turn: Mutex::new(()), lan }
    }
}

static SHOPS: LazyLock<[Shop; 2]> = LazyLock::new(|| {
    let first = Cluster::start();
    let second = first.start_second();
    std::thread::scope(|scope| {
        let opening =
            [(first, "first"), (second, "second")].map(|(cluster, name)| scope.spawn(|| Shop::open(cluster, name)));
        opening.map(|shop| shop.join().unwrap())
    })
});

/// A hub with an empty database and no EdgeClusters, behind a TLS proxy.
struct Hub {
    /// The hub's own cluster.
    own: &'static Shop,
    /// The cluster that reports to it.
    shop: &'static Shop,
    host: Host,
    /// The replicas. The first records, and on PostgreSQL the last does not.
    consoles: Vec<Console>,
    database: Database,
    /// The file of receivers, which has none at first.
    notify_file: PathBuf,
    proxy: TlsProxy,
    /// Where the shop's relay runs. It reaches the hub only over `wan`.
    back_office: Host,
    _wan: Lan,
    _turn: MutexGuard<'static, ()>,
}

impl Hub {
    const METRICS_PORT: u16 = 9715;

    fn start(engine: Engine) -> Self {
        let (own, shop, ports) = match engine {
            Engine::Sqlite => (&SHOPS[0], &SHOPS[1], &[9713][..]),
            Engine::Postgres => (&SHOPS[1], &SHOPS[0], &[9713, 9723][..]),
        };
        let turn = own.turn.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        own.cluster.sh("kubectl delete edgeclusters --all");
        let wan = Lan::empty();
        let [host, back_office] = [1, 2].map(|n| {
            let host = Host::bare();
            own.cluster.connect(&host);
            wan.attach(&host, "wan", &format!("203.0.113.{n}/24"), "");
            host
        });
        let database = Database::start(engine, &host);
        let notify_file = scratch("notify").join("notify.yaml");
        std::fs::write(&notify_file, "receivers: []").unwrap();
        let start = |&port: &u16| {
            let flags = format!(
                "--database '{}' --metrics-listen 127.0.0.1:{} --max-sites 3 --notify-file {}",
                database.url(),
                port + 2,
                notify_file.display()
            );
            let console =
                Console::start(&host, &format!("env KUBECONFIG={} arpscope-console {flags}", own.as_console), port);
            if port == ports[0] {
                console.process.wait_for_log("recording");
            }
            console
        };
        let consoles = ports.iter().map(start).collect();
        let backends: Vec<String> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let proxy = TlsProxy::start(&host, "203.0.113.1", &backends.iter().map(String::as_str).collect::<Vec<_>>());
        Self { own, shop, host, consoles, database, notify_file, proxy, back_office, _wan: wan, _turn: turn }
    }

    /// The replica that is the last to hear of anything.
    fn console(&self) -> &Console {
        self.consoles.last().unwrap()
    }

    /// Enrolls the shop as the manual says to, and writes its token to a file as a kubelet would.
    fn enroll(&self, flags: &str, token_file: &str) {
        self.own.cluster.sh(&format!(
            "kubectl arpscope enroll leeds {flags} | kubectl --kubeconfig {0} apply -f -
             kubectl --kubeconfig {0} get secret arpscope-relay -o jsonpath={{.data.token}} | base64 -d >{token_file}.new
             mv {token_file}.new {token_file}",
            self.shop.cluster.kubeconfig()
        ));
    }

    /// The command line of the shop's relay.
    fn relay_line(&self, token_file: &str) -> String {
        let Self { shop, proxy, .. } = self;
        let flags = format!("--hub {} --ca-file {} --token-file {token_file}", proxy.url, proxy.ca_file());
        format!("env KUBECONFIG={} arpscope-console relay {flags}", shop.as_relay)
    }

    /// Enrolls the shop as `leeds`, and gives its relay's command line.
    fn enrolled_relay(&self) -> String {
        let token_file = scratch("relay").join("token").display().to_string();
        self.enroll("--group north --display-name Leeds", &token_file);
        self.relay_line(&token_file)
    }

    /// Starts a relay, and waits until the hub has recorded the shop.
    fn connect(&self, line: &str) -> Process {
        let relay = self.back_office.start(line);
        relay.wait_for_log("the hub is up to date");
        self.wait_until_current();
        self.console().wait("machines?site=store@leeds&state=Online", |machines| machines.len() >= 6);
        relay
    }

    #[track_caller]
    fn wait_until_current(&self) {
        for console in &self.consoles {
            console
                .wait("sites?site=store@leeds", |sites| sites.first().is_some_and(|site| site.at("current") == true));
        }
    }

    /// Makes a service account with a ClusterRole of these rules, and gives its token.
    fn account(&self, name: &str, rules: &serde_json::Value) -> String {
        let cluster = &self.own.cluster;
        cluster.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
        cluster.sh(&format!(
            "kubectl create serviceaccount {name}
             kubectl create clusterrolebinding {name} --clusterrole {name} --serviceaccount arpscope:{name}"
        ));
        let rights = format!("kubectl auth can-i --list --as system:serviceaccount:arpscope:{name}");
        until(|| cluster.sh(&rights), |rights| rights.contains("edge.arpscope.dev"));
        cluster.sh(&format!("kubectl create token {name}")).trim().to_owned()
    }
}

/// A rule that lets someone get these Sites or groups.
fn may_get(resource: &str, names: &[&str]) -> serde_json::Value {
    json!({"apiGroups": ["edge.arpscope.dev"], "resources": [resource], "resourceNames": names, "verbs": ["get"]})
}

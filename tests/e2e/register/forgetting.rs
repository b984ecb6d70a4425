//! Erasing a guest's phone.

use super::*;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        the_plugin_erases_a_phone_from_sqlite_and_from_a_node_that_was_offline,
        a_rewrite_that_a_reader_held_up_outlasts_a_crash,
        the_button_erases_a_phone_from_postgres
    ]
}

const PHONE: &str = "5e:0b:7c:21:90:a1";
const FORMER: &str = "00:40:8c:00:03:50";
/// The phone's MAC and its name, in every spelling that arpscope stores.
const TRACES: &str = "-i -E '5e:?0b:?7c:?21:?90:?a1|grace-?s?-?phone'";

/// A Site with two nodes, at which a phone has come and gone, and a Device has been removed.
struct Cafe {
    name: &'static str,
    fakes: FakeDevices,
    agents: Vec<Agent>,
    lines: Vec<String>,
    /// Holds the agents' state folders.
    state: String,
    host: Host,
    database: Database,
    console: Console,
    _lan: Lan,
}

impl Cafe {
    fn open(name: &'static str, engine: Engine) -> Self {
        let (lan, host) = (Lan::empty(), office());
        let fakes = lan.fake_devices(None);
        fakes.crowd([ip(1)]);
        CLUSTER.apply(&site(name, json!({})));
        let state = scratch("state").display().to_string();
        let lines = Vec::from_iter([1, 2].map(|n| format!("--node-name {name}-{n} {FAST} --state-dir {state}/{n}")));
        let agents =
            Vec::from_iter((1..).zip(&lines).map(|(n, line)| Agent::start(&node(&CLUSTER, &lan, name, n), line)));
        let database = Database::start(engine, &host);
        let console = start_console(&host, &database.url());
        for n in [1, 2] {
            CLUSTER.wait_for(&format!("cnc/{name}-{n}"), "status/interfaces/eth0/coverage/firstSweepDone", true);
        }
        plug(&fakes, 141, PHONE, "Graces-phone", "android-dhcp-14");
        plug(&fakes, 50, FORMER, "", "");
        CLUSTER.apply(&resource("Device", name, Some(name), json!({"mac": FORMER})));
        console.wait(&format!("machines?site={name}&q=graces"), |found| !found.is_empty());
        console.wait(&format!("edits?site={name}"), |edits| !edits.is_empty());
        fakes.set(ip(141), &[]);
        console.wait(&format!("changes?site={name}&mac={PHONE}&kind=DeviceOffline"), |changes| !changes.is_empty());
        Self { name, fakes, agents, lines, state, host, database, console, _lan: lan }
    }

    /// The places that have a trace of the phone.
    fn traces(&self) -> String {
        let Self { name, state, .. } = self;
        let folder = scratch("dumps").display().to_string();
        let files = match &self.database {
            Database::Sqlite { folder, .. } => format!("'{folder}'"),
            Database::Postgres(postgres) => {
                std::fs::write(format!("{folder}/postgres"), postgres.dump()).unwrap();
                String::new()
            }
        };
        CLUSTER.sh(&format!(
            "kubectl get cnc/{name}-1 cnc/{name}-2 sites/{name} -o yaml >{folder}/objects
             kubectl get events -A -o yaml >{folder}/events
             grep -r -l -a {TRACES} {folder} {state} {files} || true"
        ))
    }

    fn wait_until_the_marker_is_gone(&self) {
        CLUSTER.wait(&format!("sites/{}", self.name), |site| !site.0.to_string().contains("forget.arpscope.dev"));
        until(|| self.database.run("SELECT COUNT(*) FROM erasures"), |count| count.trim() == "0");
    }
}

fn the_plugin_erases_a_phone_from_sqlite_and_from_a_node_that_was_offline() {
    let mut cafe = Cafe::open("cafe", Engine::Sqlite);
    let forget = |mac: &str, flags: &str| CLUSTER.run(&format!("kubectl arpscope forget {mac} --site cafe {flags}"));
    forget(FORMER, "").fails_with(&["a MAC of the Device cafe"]);
    CLUSTER.sh("kubectl delete devices.edge.arpscope.dev cafe");
    forget(FORMER, "").fails_with(&["was once a Device's"]);
    forget("5e:0b:7c:21:90:1a", "").fails_with(&["nothing was known of"]);
    cafe.agents[1].process.stop();
    let before = cafe.traces();
    assert!(
        ["objects", "events", "checkpoint.json", "backlog.jsonl", "history.db"]
            .iter()
            .all(|place| before.contains(place)),
        "{before}"
    );

    forget(&PHONE.to_uppercase().replace(':', "-"), "--timeout 4s").fails_with(&[
        "has yet to be forgotten by",
        "the agent of cafe-2",
        "backups",
    ]);
    CLUSTER.wait("sites/cafe", |site| {
        site.list("status/erasures").iter().any(|erasure| erasure.at("waitingFor") == &json!(["the agent of cafe-2"]))
    });
    // The offline node's status still lists it, and a console that starts again must not record that.
    cafe.console.restart();
    cafe.console.process.wait_for_log("recording");
    assert_eq!(cafe.console.items(&format!("changes?site=cafe&mac={PHONE}")), []);

    cafe.agents[1] = Agent::start(&cafe.agents[1].host.clone(), &cafe.lines[1]);
    cafe.wait_until_the_marker_is_gone();
    until(|| cafe.traces(), String::is_empty);
    assert!(!cafe.console.items(&format!("changes?site=cafe&mac={FORMER}")).is_empty());

    // Nobody can hide a machine that is there.
    plug(&cafe.fakes, 141, PHONE, "", "");
    cafe.console.wait(&format!("changes?site=cafe&mac={PHONE}"), |changes| !changes.is_empty());
    let asked_at = crate::console::now();
    assert!(forget(PHONE, "").ok().contains("is forgotten at cafe"));
    let again = cafe.console.wait(&format!("changes?site=cafe&mac={PHONE}"), |changes| !changes.is_empty());
    assert!(again.iter().all(|change| crate::console::time(change, "at") >= asked_at), "{again:?}");
    cafe.fakes.set(ip(141), &[]);
    CLUSTER.sh("kubectl delete node cafe-1 cafe-2; kubectl delete sites.edge.arpscope.dev cafe");
}

fn a_rewrite_that_a_reader_held_up_outlasts_a_crash() {
    let mut cafe = Cafe::open("bistro", Engine::Sqlite);
    let Database::Sqlite { folder, .. } = &cafe.database else { unreachable!() };
    let script = "'.timeout 20000' BEGIN 'SELECT COUNT(*) FROM changes' '.shell echo reading; exec sleep 600'";
    let mut reader = Process::start(&format!("sqlite3 '{folder}/history.db' {script}"));
    reader.wait_for_log("reading");

    CLUSTER.sh(&format!("kubectl arpscope forget {PHONE} --site bistro --timeout 90s"));
    cafe.wait_until_the_marker_is_gone();
    cafe.console.process.kill();
    reader.kill();
    assert!(cafe.traces().contains("history.db"));

    cafe.console.restart();
    until(|| cafe.traces(), String::is_empty);
    CLUSTER.sh("kubectl delete node bistro-1 bistro-2; kubectl delete sites.edge.arpscope.dev bistro");
}

fn the_button_erases_a_phone_from_postgres() {
    let cafe = Cafe::open("diner", Engine::Postgres);
    let page = format!("127.0.0.1:9713/sites/diner/machines/{PHONE}");
    let refused =
        cafe.host.sh(&format!("curl --silent -X POST -H 'Authorization: Bearer {}' {page}/forget", token("reader")));
    assert!(refused.contains("arpscope-eraser"), "{refused}");
    assert!(cafe.traces().contains("postgres"));

    let browser = sign_in(&cafe.host);
    browser.open(&format!("http://{page}"));
    browser.click("#forget");
    browser.wait_for("#forgetter", "It stays in backups");
    browser.click("#forgetter button");
    browser.wait_for("h1", "It is being forgotten");
    cafe.wait_until_the_marker_is_gone();
    until(|| cafe.traces(), String::is_empty);
    assert_eq!(cafe.console.get(&format!("/sites/diner/machines/{PHONE}")).0, 404);

    CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "other"}, "involvedObject": {"apiVersion": "v1", "namespace": "arpscope"}}));
    let as_console = |line: &str| CLUSTER.run(&format!("kubectl --kubeconfig {KUBECONFIG} {line}"));
    as_console("-n arpscope delete event other").fails_with(&["only the Events of arpscope's"]);
    as_console("label sites.edge.arpscope.dev diner a=b").fails_with(&["may change only"]);
}

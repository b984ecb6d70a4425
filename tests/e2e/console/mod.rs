//! The console against a real API server, with the rights that the chart gives it. Each test has a console of its own.

mod access;
mod answers;
mod database;
pub(crate) mod description;
mod faults;
mod forms;
pub(crate) mod history;
mod pages;
mod past;
mod providers;
mod surfaces;

use std::sync::LazyLock;

use arpscope_lab::{Cluster, Console, Host, Json, Postgres, Process, repository, scratch, sh, until};
use serde_json::json;

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [
        faults::trials(),
        history::trials(),
        past::trials(),
        answers::trials(),
        forms::trials(),
        database::trials(),
        access::trials(),
        providers::trials(),
        pages::trials(),
        surfaces::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

const KUBECONFIG: &str = "/run/lab/kubeconfig-console";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start(r#"arpscope-controller --scan '{"rate": 1000}'"#));
    cluster.sh(&format!(
        "helm template arpscope {} -n arpscope --set console.enabled=true -s templates/viewer.yaml \
         -s templates/console-rbac.yaml | kubectl apply -f -",
        repository("charts/arpscope").display()
    ));
    cluster.write_kubeconfig("console", &json!({"token": cluster.sh("kubectl create token arpscope-console").trim()}));
    cluster
});

pub(crate) enum Database {
    /// On a small file system of its own, in this folder.
    Sqlite {
        folder: String,
        lock: Option<Process>,
    },
    Postgres(Postgres),
}

#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Sqlite,
    Postgres,
}

impl Database {
    pub(crate) fn start(engine: Engine, host: &Host) -> Self {
        if let Engine::Postgres = engine {
            return Self::Postgres(Postgres::start(host));
        }
        let folder = scratch("history of 100%?").display().to_string();
        sh(&format!("mount -t tmpfs -o size=64m history '{folder}'"));
        Self::Sqlite { folder, lock: None }
    }

    pub(crate) fn url(&self) -> String {
        match self {
            Self::Sqlite { folder, .. } => format!("sqlite:{folder}/history.db"),
            Self::Postgres(_) => Postgres::URL.to_owned(),
        }
    }

    pub(crate) fn run(&self, statement: &str) -> String {
        match self {
            Self::Sqlite { folder, .. } => {
                sh(&format!("sqlite3 -cmd '.timeout 20000' '{folder}/history.db' \"{statement}\""))
            }
            Self::Postgres(postgres) => postgres.run(statement),
        }
    }

    /// SQLite has no server to go down, so another program takes its lock.
    pub(crate) fn set_up(&mut self, is_up: bool) {
        match self {
            Self::Sqlite { lock, .. } if is_up => *lock = None,
            Self::Sqlite { folder, lock } => {
                let script = "'.timeout 20000' 'BEGIN EXCLUSIVE' '.shell echo locked; exec sleep 600'";
                lock.insert(Process::start(&format!("sqlite3 '{folder}/history.db' {script}"))).wait_for_log("locked");
            }
            Self::Postgres(postgres) if is_up => postgres.recover(),
            Self::Postgres(postgres) => postgres.crash(),
        }
    }

    /// A hosted PostgreSQL turns read-only when its disk is full.
    fn set_full(&self, is_full: bool) {
        match self {
            Self::Sqlite { folder, .. } if is_full => {
                self.run("PRAGMA wal_checkpoint(TRUNCATE)");
                sh(&format!("cat /dev/zero >'{folder}/filler' || true"));
            }
            Self::Sqlite { folder, .. } => drop(sh(&format!("rm '{folder}/filler'"))),
            Self::Postgres(postgres) => {
                postgres.run(&format!("ALTER SYSTEM SET default_transaction_read_only = {is_full}"));
                postgres.run("SELECT pg_reload_conf()");
            }
        }
    }
}

fn start_console(host: &Host, database: &Database, flags: &str, port: u16) -> Console {
    let line = format!("env KUBECONFIG={KUBECONFIG} arpscope-console --database '{}' {flags}", database.url());
    Console::start(host, &line, port)
}

/// A console on port 9713 of a new machine.
fn console(engine: Engine, flags: &str) -> (Console, Database) {
    let host = Host::bare();
    CLUSTER.connect(&host);
    let database = Database::start(engine, &host);
    (start_console(&host, &database, flags, 9713), database)
}

/// A test that takes an engine, and the name of a Site that is its own.
type OnEither = fn(Engine, &str);

/// A trial on each database for each test's name, start of a Site's name, and function.
fn on_both(module: &str, tests: &[(&str, &'static str, OnEither)]) -> Vec<libtest_mimic::Trial> {
    let on_each = |&(name, site, test): &(&str, &'static str, OnEither)| {
        [(Engine::Sqlite, "sqlite"), (Engine::Postgres, "postgres")].map(|(engine, word)| {
            libtest_mimic::Trial::test(format!("console::{module}::{name}::{word}"), move || {
                test(engine, &format!("{site}-{word}"));
                Ok(())
            })
        })
    };
    tests.iter().flat_map(on_each).collect()
}

pub(crate) fn now() -> i64 {
    arpscope_api::now().as_second()
}

/// A time of an item, in seconds since 1970. An end that is still to come is later than any.
pub(crate) fn time(item: &Json, field: &str) -> i64 {
    item.text(field).parse().map_or(i64::MAX, |time: jiff::Timestamp| time.as_second())
}

/// Waits until the kinds of the changes that a query finds are these, earliest first, and gives the changes.
#[track_caller]
pub(crate) fn expect_changes(console: &Console, query: &str, kinds: &[&str]) -> Vec<Json> {
    let is_expected =
        |changes: &[Json]| changes.iter().rev().map(|change| change.text("kind")).eq(kinds.iter().copied());
    console.wait(&format!("changes?{query}"), is_expected).into_iter().rev().collect()
}

/// Makes a service account that may get these Sites, or with none every Site, and gives its token.
fn account(name: &str, sites: &[&str]) -> String {
    let names: String = sites.iter().map(|site| format!(" --resource-name {site}")).collect();
    CLUSTER.sh(&format!(
        "kubectl create serviceaccount {name}
         kubectl create clusterrole {name} --verb get --resource sites.edge.arpscope.dev {names}
         kubectl create clusterrolebinding {name} --clusterrole {name} --serviceaccount arpscope:{name}"
    ));
    let question = format!(
        "kubectl auth can-i get sites.edge.arpscope.dev/{} --as system:serviceaccount:arpscope:{name}",
        sites.first().unwrap_or(&"any")
    );
    until(|| CLUSTER.run(&question).out, |answer| answer.trim() == "yes");
    CLUSTER.sh(&format!("kubectl create token {name}")).trim().to_owned()
}

fn allow_writing(name: &str) {
    CLUSTER.sh(&format!(
        "kubectl create rolebinding {name} --clusterrole arpscope-device-editor --serviceaccount arpscope:{name}"
    ));
}

//! History databases that a release wrote: an SQLite file, and a dump of PostgreSQL.

use std::{fs, path::PathBuf};

use arpscope_lab::{Console, FakeRelay, Host, Json, Postgres, scratch, sh, until};
use serde_json::{Map, Value, json};

use super::{CLUSTER, Release, stored::restore};
use crate::hub::hostile::{node, site};

const SQLITE_FILE: &str = "history.db";
const POSTGRES_DUMP: &str = "history.sql";
const ROUTES: [&str; 5] = ["machines", "changes", "outages", "gaps", "holders?ip=198.18.0.50"];

/// A console on each database.
pub(super) struct Consoles {
    on_sqlite: Console,
    on_postgres: Console,
    sqlite_file: PathBuf,
    postgres: Postgres,
}

impl Consoles {
    /// Starts the consoles on a release's databases, or on empty ones.
    pub(super) fn start(release: Option<&Release>) -> Self {
        let host = Host::bare();
        CLUSTER.connect(&host);
        let sqlite_file = scratch("history").join(SQLITE_FILE);
        let postgres = Postgres::start(&host);
        if let Some(release) = release {
            fs::copy(release.0.join(SQLITE_FILE), &sqlite_file).unwrap();
            postgres.load(&release.0.join(POSTGRES_DUMP));
        }
        // The recording grows old, and would rightly be deleted after the usual retention.
        let start = |database: &str, port| {
            let line = format!("arpscope-console --database {database} --retention 3650d --guest-retention 3650d");
            Console::start(&host, &line, port)
        };
        let on_sqlite = start(&format!("sqlite:{}", sqlite_file.display()), 9713);
        let on_postgres = start(Postgres::URL, 9715);
        Self { on_sqlite, on_postgres, sqlite_file, postgres }
    }

    /// Makes each console the hub of a cluster that has the recorded Site's name, and one of its addresses and MACs.
    fn add_a_clone(&self) {
        for (console, port) in [(&self.on_sqlite, 9713), (&self.on_postgres, 9715)] {
            let relay = FakeRelay::new("clone", &format!("127.0.0.1:{port}"));
            CLUSTER.apply(&relay.enrolment("north"));
            let push = || relay.push([relay.report(), site("store", 1), node("store", "cloned")]);
            until(|| console.host.inside(push), |(status, _)| *status == 200);
            console.wait("machines?site=store@clone&q=cloned", |found| found.len() == 1);
        }
    }

    /// The consoles, with the names of the files that hold their APIs' answers.
    fn each(&self) -> [(&Console, &str); 2] {
        [(&self.on_sqlite, "history-sqlite.json"), (&self.on_postgres, "history-postgres.json")]
    }

    /// Waits until a route's items are `good` at both consoles.
    pub(super) fn wait(&self, route: &str, good: impl Fn(&[Json]) -> bool) {
        for (console, _) in self.each() {
            console.wait(route, &good);
        }
    }

    /// Saves what each API answers, and the databases.
    pub(super) fn record(mut self, release: &Release) {
        for (console, file) in self.each() {
            let items = |route: &str| console.items(route).into_iter().map(|item| item.0).collect();
            let answers: Map<String, Value> =
                ROUTES.map(|route| (route.to_owned(), items(route))).into_iter().collect();
            release.write(file, &format!("{:#}\n", json!(answers)));
        }
        self.on_sqlite.process.stop();
        self.on_postgres.process.stop();
        let copy = release.0.join(SQLITE_FILE);
        sh(&format!("rm -f {0}; sqlite3 {1} \"VACUUM INTO '{0}'\"", copy.display(), self.sqlite_file.display()));
        release.write(POSTGRES_DUMP, &self.postgres.dump());
    }
}

/// An item without the fields that move with the clock.
fn settled_fields(mut item: Value) -> Map<String, Value> {
    let fields = item.as_object_mut().unwrap();
    fields.remove("lastSeen");
    if fields.get("until").is_some_and(Value::is_null) {
        fields.retain(|name, _| !["until", "seconds", "unobservedSeconds"].contains(&name.as_str()));
    }
    fields.clone()
}

/// Whether `today` has every field of `recorded`, with the same value.
fn contains(today: &Value, recorded: &Value) -> bool {
    match recorded.as_object() {
        Some(fields) => fields.iter().all(|(name, field)| today.get(name).is_some_and(|kept| contains(kept, field))),
        None => today == recorded,
    }
}

pub(super) fn databases_open_whole_as_a_hubs() {
    for release in Release::that_stored(SQLITE_FILE) {
        restore(&release);
        super::stored::renew_the_controllers_lease();
        let consoles = Consoles::start(Some(&release));
        consoles.add_a_clone();
        for (console, file) in consoles.each() {
            // The console may have to make the stored search lines again.
            console.wait("machines?site=store&q=198.18.0.50", |found| {
                found.len() == 1 && found[0].text("device/name") == "door"
            });
            for link in ["", "/machines/00:40:8c:00:00:50", "/addresses/198.18.0.50"] {
                let (status, page) = console.get(&format!("/sites/store{link}"));
                assert!(status == 200 && page.contains("198.18.0.50") && !page.contains("cloned"), "{link}: {page}");
            }
            let answers = release.json(file);
            for route in ROUTES {
                let recorded = answers.0[route].as_array().unwrap();
                assert!(!recorded.is_empty(), "{file} has nothing at {route}");
                let today: Vec<Json> = console.items(route);
                for item in recorded.iter().map(|item| json!(settled_fields(item.clone()))) {
                    let is_kept = today.iter().any(|kept| contains(&kept.0, &item));
                    assert!(is_kept, "{file}: {route} has lost {item}. It has {today:#?}");
                }
            }
        }
    }
}

//! The console as a plain process, and a PostgreSQL for it.

use std::path::PathBuf;

use crate::{Host, Json, Process, metric, scratch, until};

/// A running console, killed when this is dropped.
pub struct Console {
    /// The machine that the console runs on.
    pub host: Host,
    /// The console's process, for signals and its log.
    pub process: Process,
    /// The port for people who sign in. The local port is the next one up.
    port: u16,
    line: String,
}

impl Console {
    /// Runs a command line that ends in the console's flags, and waits until it is ready.
    pub fn start(host: &Host, line: &str, port: u16) -> Self {
        let line = format!("{line} --listen 127.0.0.1:{port} --local-listen 127.0.0.1:{}", port + 1);
        let console = Self { host: host.clone(), process: host.start(&line), port, line };
        console.wait_until_ready();
        console
    }

    fn wait_until_ready(&self) {
        until(|| self.host.get(&format!("127.0.0.1:{}/readyz", self.port)), |(status, _)| *status == 200);
    }

    /// Starts the console again, after killing it if it still runs.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.host.start(&self.line);
        self.wait_until_ready();
    }

    /// The status and body of a path on the local port.
    pub fn get(&self, path: &str) -> (u16, String) {
        self.host.get(&format!("127.0.0.1:{}{path}", self.port + 1))
    }

    /// The items of all pages of a route such as `changes?site=shop`. None while the API fails.
    pub fn try_items(&self, route: &str) -> Option<Vec<Json>> {
        let mut path = format!("/api/v1/{route}");
        let mut items = Vec::new();
        while !path.is_empty() {
            let page =
                Some(self.get(&path)).filter(|(status, _)| *status == 200).map(|(_, body)| Json::parse(&body))?;
            items.extend(page.list("items"));
            page.text("next").clone_into(&mut path);
        }
        Some(items)
    }

    /// Waits until a route's items are `good`, and gives them.
    #[track_caller]
    pub fn wait(&self, route: &str, mut good: impl FnMut(&[Json]) -> bool) -> Vec<Json> {
        until(|| self.try_items(route), |items| items.as_deref().is_some_and(&mut good)).unwrap_or_default()
    }

    /// A route's items, once it answers.
    #[track_caller]
    pub fn items(&self, route: &str) -> Vec<Json> {
        self.wait(route, |_| true)
    }

    /// A metric, named without `arpscope_console_`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        metric(&self.host.scrape(self.port), &format!("arpscope_console_{name}"), labels)
    }
}

/// A PostgreSQL server on a machine's loopback.
pub struct Postgres {
    host: Host,
    folder: PathBuf,
    process: Process,
}

impl Postgres {
    /// The URL that the console connects to.
    pub const URL: &str = "postgres://postgres@127.0.0.1/postgres";

    /// The command for one of PostgreSQL's programs. PostgreSQL won't run as root, and Debian keeps its programs off
    /// PATH.
    fn program(name: &str) -> String {
        format!(
            "unshare --map-user=1000 --map-group=1000 \"$(PATH=$PATH$(printf :%s /usr/lib/postgresql/*/bin) command -v {name})\""
        )
    }

    /// Starts a server with an empty database, in memory.
    pub fn start(host: &Host) -> Self {
        Self::start_in(host, scratch("postgres"))
    }

    /// Starts a server with an empty database, in this folder.
    pub fn start_in(host: &Host, folder: PathBuf) -> Self {
        host.sh(&format!(
            "{} --pgdata {} --username postgres --auth trust --encoding UTF8",
            Self::program("initdb"),
            folder.display()
        ));
        let postgres = Self { host: host.clone(), process: Self::launch(host, &folder), folder };
        postgres.run("SELECT 1");
        postgres
    }

    fn launch(host: &Host, folder: &std::path::Path) -> Process {
        host.start(&format!(
            "{} -D {} -c unix_socket_directories= -c listen_addresses=127.0.0.1",
            Self::program("postgres"),
            folder.display()
        ))
    }

    /// Runs a statement, once the server takes it, and gives its output.
    #[track_caller]
    pub fn run(&self, statement: &str) -> String {
        let line =
            format!("{} {} --no-align --tuples-only --command \"{statement}\"", Self::program("psql"), Self::URL);
        until(|| self.host.run(&line), |run| run.code == Some(0)).out
    }

    /// The whole database, as SQL.
    pub fn dump(&self) -> String {
        self.host.sh(&format!("{} {} --no-owner --no-comments", Self::program("pg_dump"), Self::URL))
    }

    /// Runs a file of SQL, such as a dump.
    pub fn load(&self, file: &std::path::Path) {
        let psql = Self::program("psql");
        self.host.sh(&format!("{psql} {} --set ON_ERROR_STOP=1 <{}", Self::URL, file.display()));
    }

    /// Ends the server as a crash would.
    pub fn crash(&mut self) {
        self.process.signal("SIGQUIT");
        self.process.wait();
    }

    /// Starts the server again after a crash.
    pub fn recover(&mut self) {
        self.process = Self::launch(&self.host, &self.folder);
    }
}

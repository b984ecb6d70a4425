//! The benchmarks' two databases, and how each is given a long past.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use arpscope_lab::{Host, Postgres, Run, sh};

pub(crate) enum Database {
    Sqlite(PathBuf),
    /// With its default settings.
    Postgres(Postgres, PathBuf),
}

impl Database {
    pub(crate) fn sqlite(_: &Host, folder: &Path) -> Self {
        Self::Sqlite(folder.join("history.db"))
    }

    pub(crate) fn postgres(host: &Host, folder: &Path) -> Self {
        Self::Postgres(Postgres::start_in(host, folder.join("postgres")), folder.join("script.sql"))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(..) => "PostgreSQL",
        }
    }

    pub(crate) fn url(&self) -> String {
        match self {
            Self::Sqlite(file) => format!("sqlite:{}", file.display()),
            Self::Postgres(..) => Postgres::URL.to_owned(),
        }
    }

    pub(crate) fn ask(&self, query: &str) -> String {
        match self {
            Self::Sqlite(file) => {
                let line = format!("sqlite3 -bail -cmd '.timeout 20000' '{}'", file.display());
                Run::shell(Command::new("env"), &line, query).ok()
            }
            Self::Postgres(postgres, _) => postgres.run(query),
        }
    }

    pub(crate) fn gigabytes(&self) -> f64 {
        let bytes = match self {
            Self::Sqlite(_) => self.ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size;"),
            Self::Postgres(..) => self.ask("SELECT pg_database_size('postgres')"),
        };
        bytes.trim().parse::<f64>().expect("a number") / 1e9
    }

    /// The numbers from 1 on, as a table with the column `value`.
    pub(crate) fn series(&self, last: u32) -> String {
        match self {
            Self::Sqlite(_) => format!("generate_series(1, {last})"),
            Self::Postgres(..) => format!("generate_series(1, CAST({last} AS BIGINT)) AS value"),
        }
    }

    /// Runs a script that adds many rows. The indexes are dropped meanwhile, and made again.
    pub(crate) fn fill(&self, script: &str) {
        let (settings, indexes, after) = match self {
            Self::Sqlite(_) => (
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000;",
                "(SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL)",
                "",
            ),
            Self::Postgres(..) => (
                "SET work_mem = '1GB'; SET maintenance_work_mem = '2GB'; SET synchronous_commit = off;",
                "(SELECT indexname AS name, indexdef AS sql FROM pg_indexes WHERE schemaname = 'public' AND indexdef NOT LIKE '%UNIQUE%')",
                // Autovacuum would do this by itself within minutes.
                "VACUUM ANALYZE; CHECKPOINT;",
            ),
        };
        let of_indexes = |text: &str| self.ask(&format!("SELECT {text} || ';' FROM {indexes} AS indexes;"));
        let script = [settings, &of_indexes("'DROP INDEX ' || name"), script, &of_indexes("sql"), after].join("\n");
        match self {
            Self::Sqlite(_) => drop(self.ask(&script)),
            Self::Postgres(postgres, file) => {
                fs::write(file, script).expect("a file");
                postgres.load(file);
            }
        }
        sh("sync");
    }
}

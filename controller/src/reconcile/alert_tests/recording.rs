//! Scrapes, kept as the series of a promtool test.

use std::{
    collections::BTreeMap,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{END, STEP};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/arpscope/files/alerts.yaml");

/// Each series' values, by the second.
#[derive(Default)]
pub(super) struct Recording(BTreeMap<String, BTreeMap<i64, String>>);

impl Recording {
    pub(super) fn add(&mut self, now: i64, pod: &str, scrape: &str) {
        for (series, value) in
            scrape.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '))
        {
            let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
            self.0.entry(format!("{name}{{pod=\"{pod}\",{labels}")).or_default().insert(now, value.to_owned());
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.keys().any(|series| series.starts_with(name))
    }

    /// Checks that these expressions never have a result. The error gives the first second at which each has one.
    pub(super) fn check_never(&self, expressions: &[String]) -> Result<(), String> {
        let series = self.0.iter().map(|(series, values)| {
            let value = |at: i64| match values.get(&at) {
                Some(value) => value,
                None if values.contains_key(&(at - STEP)) => "stale",
                None => "_",
            };
            json!({"series": series, "values": (0..=END).step_by(STEP as usize).map(value).collect::<Vec<_>>().join(" ")})
        });
        let checks = expressions.iter().map(|expression| {
            let first = format!("min_over_time(timestamp({expression})[{END}s:{STEP}s])");
            json!({"expr": first, "eval_time": format!("{END}s"), "exp_samples": []})
        });
        let interval = format!("{STEP}s");
        let test = json!({"interval": interval, "input_series": Value::from_iter(series), "promql_expr_test": Value::from_iter(checks)});
        let file = json!({"rule_files": [RULES], "evaluation_interval": interval, "tests": [test]});

        let mut command = Command::new("promtool");
        command
            .args(["test", "rules", "/dev/stdin"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut promtool = command.spawn().expect("promtool, which `make test-unit` installs");
        promtool.stdin.take().unwrap().write_all(file.to_string().as_bytes()).unwrap();
        let output = promtool.wait_with_output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }
}

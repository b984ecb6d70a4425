//! What each release offered and stored, held against today's programs.
//!
//! A folder in `tests/released` was recorded from a build of the commit that it is named after.

mod history;
mod interface;
mod record;
mod stored;

use std::{fs, path::PathBuf, sync::LazyLock};

use arpscope_lab::{Cluster, Json, repository};
use serde_json::Value;

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    if std::env::var_os(record::RELEASE).is_some() {
        return trials![record::a_release];
    }
    trials![
        interface::flags_keep_their_names_and_defaults,
        interface::metrics_keep_their_names_and_labels,
        interface::chart_values_keep_their_names_and_defaults,
        interface::resource_fields_keep_their_names_and_types,
        interface::scans_print_as_they_did,
        stored::resources_open_whole,
        stored::the_plugin_prints_as_it_did,
        stored::a_checkpoint_opens_whole,
        stored::a_retained_override_returns_with_its_node,
        history::databases_open_whole_as_a_hubs,
    ]
}

/// The values in the recorded output that have changed on purpose. The changelog has a step for each.
const CHANGED: [(&str, &str); 3] = [
    // A virtual MAC's vendor: in CSV, in a table, and elsewhere.
    (",\"ICANN, IANA Department\",", ",VRRP group 1,"),
    ("ICANN, IANA Department  ", "VRRP group 1            "),
    ("ICANN, IANA Department", "VRRP group 1"),
];

/// The cluster has no controller, so a stored status stays as it is.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().with_crds());

/// One release's recordings.
#[derive(Debug)]
struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let folders = fs::read_dir(repository("tests/released")).unwrap();
        let releases: Vec<Self> = folders.map(|folder| Self(folder.unwrap().path())).collect();
        assert!(!releases.is_empty());
        releases
    }

    /// The releases that have a recording of this name. The older ones had no such format.
    fn that_stored(file: &str) -> Vec<Self> {
        let mut releases = Self::all();
        releases.retain(|release| release.0.join(file).exists());
        assert!(!releases.is_empty(), "no release has {file}");
        releases
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.join(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    fn json(&self, file: &str) -> Json {
        Json(self.read(file).parse().unwrap())
    }

    /// Every line of a recorded list must be in today's.
    #[track_caller]
    fn assert_kept(&self, file: &str, today: &[String]) {
        let recorded = self.read(file);
        let lost: Vec<&str> = recorded.lines().filter(|line| !today.iter().any(|kept| kept == line)).collect();
        assert!(recorded.lines().count() > 10 && lost.is_empty(), "{self:?} had these {file}: {lost:#?}");
    }

    /// Runs each command of a transcript again. JSON and YAML may have gained fields, and a wide table columns at its
    /// end. Other text may differ in nothing but ages.
    #[track_caller]
    fn assert_same_output(&self, file: &str, run: impl Fn(&str) -> String) {
        let transcript = CHANGED.iter().fold(self.read(file), |text, (was, is)| text.replace(was, is));
        assert!(transcript.starts_with("\n$ "));
        for entry in transcript.split("\n$ ").skip(1) {
            let (command, recorded) = entry.split_once('\n').unwrap();
            let today = run(command);
            if command.contains("-o json") || command.contains("-o yaml") {
                let parse = |text: &str| serde_saphyr::from_str::<Value>(text).unwrap();
                assert_contains(&parse(&today), &parse(recorded), command);
            } else if command.contains("-o wide") {
                let (today, recorded) = (without_ages(&today), without_ages(recorded));
                assert_eq!(today.lines().count(), recorded.lines().count(), "{command}");
                for (today, recorded) in today.lines().zip(recorded.lines()) {
                    assert!(today == recorded || today.starts_with(&format!("{recorded}   ")), "{command}: {today}");
                }
            } else {
                assert_eq!(without_ages(&today), without_ages(recorded), "{command}");
            }
        }
    }
}

/// Masks each word such as `2m5s`, and the padding after it.
fn without_ages(text: &str) -> String {
    let is_age = |word: &str| {
        let word = word.trim_matches(['(', ')', ',']);
        word.starts_with(char::is_numeric)
            && word.ends_with(['s', 'm', 'h', 'd'])
            && word.chars().all(|c| c.is_ascii_digit() || "smhd".contains(c))
    };
    let mask = |line: &str| match line.split(' ').find(|word| *word == "AGE" || is_age(word)) {
        Some(age) => {
            let (before, after) = line.split_once(&format!(" {age}")).unwrap();
            format!("{before} AGE {}\n", after.trim_start())
        }
        None => format!("{line}\n"),
    };
    text.lines().map(mask).collect()
}

/// `today` must have every field of `recorded`, with the same value.
#[track_caller]
fn assert_contains(today: &Value, recorded: &Value, path: &str) {
    match (today, recorded) {
        (Value::Object(today), Value::Object(fields)) => {
            for (name, recorded) in fields {
                let today = today.get(name).unwrap_or_else(|| panic!("{path}/{name} is lost"));
                assert_contains(today, recorded, &format!("{path}/{name}"));
            }
        }
        (Value::Array(today), Value::Array(recorded)) if today.len() == recorded.len() => {
            for (index, (today, recorded)) in today.iter().zip(recorded).enumerate() {
                assert_contains(today, recorded, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(today, recorded, "{path}"),
    }
}

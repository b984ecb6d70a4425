//! How many Devices there are now of each model and firmware, and where.

use std::{cmp::Reverse, collections::BTreeMap};

use arpscope_api::Device;
use arpscope_fleet::{
    CellKind::{Count, Text},
    Heading, Report,
};
use serde_json::Value;

use super::{Question, period::in_words};

const COLUMNS: [Heading; 6] = [
    Heading::new("make", "Make", Text),
    Heading::new("model", "Model", Text),
    Heading::new("firmware", "Firmware", Text),
    Heading::new("devices", "Devices", Count),
    Heading::new("sites", "Sites", Count),
    Heading::new("where", "Where", Text),
];

/// A make, a model and a firmware, as far as they are known.
type Build = [Option<String>; 3];

pub(crate) struct ModelsReport {
    question: Question,
    /// By its lower case: a build as it was first spelt, and how many each Site has.
    builds: BTreeMap<Build, (Build, BTreeMap<String, usize>)>,
}

/// The register's words count, unless the machine says that it is another model.
fn build(Device { spec, status, .. }: &Device) -> Build {
    let facts = status.as_ref().map(|status| &status.facts);
    let is_another = facts.is_some_and(|facts| spec.other_model(facts).is_some());
    let declared = |text: &String| Some(text.clone()).filter(|text| !text.is_empty() && !is_another);
    [
        declared(&spec.make).or_else(|| status.as_ref()?.vendor.clone()),
        declared(&spec.model).or_else(|| Some(facts?.model.as_ref()?.to_string())),
        facts.and_then(|facts| Some(facts.firmware.as_ref()?.to_string())),
    ]
}

impl ModelsReport {
    pub(crate) fn new(question: Question) -> Self {
        Self { question, builds: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, site: &str, group: Option<&str>, device: &Device) {
        if self.question.admits(group, &device.spec.category) {
            let build = build(device);
            let key = build.each_ref().map(|part| part.as_ref().map(|part| part.to_lowercase()));
            let (_, sites) = self.builds.entry(key).or_insert((build, BTreeMap::new()));
            *sites.entry(site.to_owned()).or_default() += 1;
        }
    }

    pub(crate) fn finish(self) -> Report {
        let mut builds = Vec::from_iter(self.builds.into_values());
        builds.sort_by_cached_key(|(_, sites)| Reverse(sites.values().sum::<usize>()));
        let cells = |(build, sites): (Build, BTreeMap<String, usize>)| {
            let places = Vec::from_iter(sites.iter().map(|(site, count)| format!("{site} ({count})"))).join(", ");
            let counts = [sites.values().sum::<usize>().into(), sites.len().into(), places.into()];
            build.map(Value::from).into_iter().chain(counts).collect()
        };
        Report {
            title: self.question.title(&format!("Models and firmware, {}", in_words(self.question.now))),
            notes: Vec::new(),
            columns: COLUMNS.into(),
            rows: builds.into_iter().map(cells).collect(),
        }
    }
}

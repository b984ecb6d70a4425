//! An incident, as it is stored. A new field needs a default.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_model::FaultId;
use arpscope_notation::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::diagnosis::{Cause, Diagnosis};

const MAX_TIMELINE: usize = 100;

/// How urgent an incident is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Severity {
    #[serde(alias = "info")]
    Info,
    #[serde(alias = "warning")]
    Warning,
    #[serde(alias = "critical")]
    Critical,
}

/// What an incident is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Subject {
    Site,
    Outage(Diagnosis),
    Conflict(Ipv4Addr),
    Fault(FaultId),
    /// The Device, as `namespace/name`.
    Replaced(String),
    Newcomers,
}

/// A Device in an incident.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Member {
    pub(crate) title: String,
    /// When it was last heard or, if that is later, when it was due.
    pub(crate) went: i64,
    pub(crate) last_heard: Option<i64>,
    /// When it answered again, or ceased to be expected.
    pub(crate) back: Option<i64>,
}

/// Someone's word that they are seeing to an incident.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Acknowledgement {
    pub(crate) by: String,
    pub(crate) note: String,
    pub(crate) at: i64,
}

/// A line of an incident's timeline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) at: i64,
    pub(crate) text: String,
}

/// What has been put into the outbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Told {
    /// The receivers that take the incident to be open.
    pub(super) receivers: BTreeSet<String>,
    /// The severity and the title that they last got, and when.
    pub(super) gist: String,
    pub(super) at: i64,
    pub(super) of_acknowledgement: bool,
    /// How many messages there have been.
    pub(super) count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Incident {
    pub(crate) id: String,
    pub(crate) site: String,
    pub(super) subject: Subject,
    pub(crate) severity: Severity,
    pub(super) headline: String,
    pub(crate) cause: Cause,
    pub(crate) opened_at: i64,
    pub(crate) closed_at: Option<i64>,
    /// The Devices, by `namespace/name`.
    pub(crate) members: BTreeMap<String, Member>,
    pub(crate) timeline: Vec<Entry>,
    /// Since when all has been well, while the incident waits to see if that lasts.
    pub(crate) calm_since: Option<i64>,
    /// How often the trouble has come back.
    pub(super) relapses: u32,
    /// Whether the trouble began before the console first looked at the Site. Nobody is told of it.
    pub(crate) is_inherited: bool,
    pub(super) told: Told,
    /// People write this, so it has a column of its own.
    #[serde(skip)]
    pub(crate) acknowledgement: Option<Acknowledgement>,
}

impl Incident {
    /// `seed` tells apart the incidents that one subject has in one second.
    pub(super) fn new(site: &str, subject: Subject, severity: Severity, seed: &str, now: i64) -> Self {
        Self {
            id: arpscope_api::digest(&(site, &subject, seed, now)),
            site: site.to_owned(),
            subject,
            severity,
            headline: String::new(),
            cause: Cause::default(),
            opened_at: now,
            closed_at: None,
            members: BTreeMap::new(),
            timeline: Vec::new(),
            calm_since: None,
            relapses: 0,
            is_inherited: false,
            told: Told::default(),
            acknowledgement: None,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub(crate) fn title(&self) -> String {
        format!("{}{}", self.headline, if self.relapses > 0 { " (flapping)" } else { "" })
    }

    /// The Switch whose picture helps most.
    pub(crate) fn switch(&self) -> Option<&str> {
        self.cause.switch.as_deref()
    }

    /// The Devices that are not back.
    pub(super) fn absent(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.members.iter().filter(|(_, member)| member.back.is_none())
    }

    /// Adds to the timeline, which keeps its first line and its latest ones.
    pub(super) fn note(&mut self, at: i64, text: String) {
        if self.timeline.len() >= MAX_TIMELINE {
            self.timeline.remove(1);
        }
        self.timeline.push(Entry { at, text });
    }

    /// Notes that the trouble is there now. If it had ended, the incident is open again.
    pub(super) fn persist(&mut self, now: i64) {
        if self.calm_since.take().or(self.closed_at.take()).is_some() {
            self.relapses += 1;
            self.is_inherited = false;
            self.note(now, "It has come back".to_owned());
        }
    }

    pub(super) fn close(&mut self, at: i64, reason: &str) {
        self.calm_since = None;
        self.closed_at = Some(at);
        self.note(at, format!("Closed, since {reason}"));
    }
}

/// Names a few, and counts the rest.
pub(super) fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    text::listed(names, 12)
}

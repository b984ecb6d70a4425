//! All that is kept of one Site's incidents between two reviews.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Incident, Situation};

/// No incident opens again after it has been closed for this long.
pub(crate) const REOPENS_WITHIN: i64 = 2 * 3600;
/// With so many open at a Site, further troubles wait.
const MAX_OPEN: usize = 200;

/// What is remembered of a Site, besides its incidents. It is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Memory {
    /// When the Site was first reviewed while it could be seen.
    pub(super) began: Option<i64>,
    /// When its first sweep was known to be done. Machines that were there by then are no newcomers.
    pub(super) swept_at: Option<i64>,
    pub(super) dark_since: Option<i64>,
    /// The missing Devices that are in no incident yet, and since when each has waited for others.
    pub(super) waiting: BTreeMap<String, i64>,
    /// Whether this has come from a backup, and the Site has yet to be reviewed.
    pub(super) is_restored: bool,
}

impl Memory {
    pub(crate) fn restored(self) -> Self {
        Self { is_restored: true, ..self }
    }
}

/// A time in which no message is sent about a Site or a Device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Maintenance {
    pub(crate) id: String,
    pub(crate) site: String,
    /// The Device, as `namespace/name`. None for the whole Site.
    pub(crate) device: Option<String>,
    pub(crate) since: i64,
    pub(crate) until: i64,
    pub(crate) reason: String,
    pub(crate) author: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Casebook {
    pub(crate) memory: Memory,
    /// The open incidents, and those that closed so lately that they may open again.
    pub(crate) incidents: Vec<Incident>,
    /// The windows that have not ended.
    pub(crate) maintenance: Vec<Maintenance>,
}

pub(super) fn has_room(casebook: &Casebook) -> bool {
    casebook.incidents.iter().filter(|incident| incident.is_open()).count() < MAX_OPEN
}

/// Whether a trouble that comes now would be this incident's flapping, and not a new one.
pub(super) fn may_reopen(incident: &Incident, situation: &Situation, now: i64) -> bool {
    incident.closed_at.is_none_or(|at| now - at <= REOPENS_WITHIN.min(12 * situation.offline_within))
}

/// The earliest of the times at which a Site must be reviewed again, though nothing changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timer {
    pub(super) now: i64,
    pub(super) next: Option<i64>,
}

impl Timer {
    pub(super) fn new(now: i64) -> Self {
        Self { now, next: None }
    }

    /// Whether a time has come. If not, a review is due then.
    pub(super) fn has_reached(&mut self, at: i64) -> bool {
        if at > self.now {
            self.next = Some(self.next.map_or(at, |next| next.min(at)));
        }
        at <= self.now
    }
}

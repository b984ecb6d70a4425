//! What a report needs to know of a Site itself.

use arpscope_api::{Hours, SiteSpec};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// A Site's hours and group. It is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Terms {
    pub(crate) group: Option<String>,
    /// Only the fields that say when the Site is open.
    spec: SiteSpec,
}

impl Terms {
    pub(crate) fn new(site: &SiteSpec, group: Option<String>) -> Self {
        let SiteSpec { time_zone, hours, closed_on, opening_grace, .. } = site.clone();
        Self { group, spec: SiteSpec { time_zone, hours, closed_on, opening_grace, ..SiteSpec::default() } }
    }

    pub(super) fn zone(&self) -> TimeZone {
        self.spec.zone().unwrap_or(TimeZone::UTC)
    }

    /// None if the Site is always open.
    pub(super) fn hours(&self) -> Option<Hours> {
        self.spec.opening_hours().ok()?
    }
}

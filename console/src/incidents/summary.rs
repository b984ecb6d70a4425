//! An incident as the API lists it and as receivers get it. The doc comments become the OpenAPI description.

use arpscope_model::{FaultKind, timestamp};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Incident, Severity,
    diagnosis::Cause,
    incident::{Subject, listed},
};

/// The most Devices that a summary lists.
const MAX_DEVICES: usize = 500;

/// A kind of incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "IncidentKind")]
pub(crate) enum Kind {
    SiteDark,
    Outage,
    AddressConflict,
    Replaced,
    UnknownMachine,
    Loop,
    GatewayChanged,
    DhcpSilent,
    RogueDhcpServer,
    RogueRouter,
    LanFault,
    Test,
}

impl Kind {
    /// Whether its severity depends on what it touches.
    pub(crate) fn may_be_a_warning(self) -> bool {
        matches!(
            self,
            Self::AddressConflict | Self::DhcpSilent | Self::RogueDhcpServer | Self::RogueRouter | Self::LanFault
        )
    }
}

/// One cause, with all that it touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Incident")]
pub(crate) struct Summary {
    /// It stays the same for as long as the incident is kept.
    pub(crate) id: String,
    /// The Site. That of another cluster is SITE@CLUSTER.
    pub(crate) site: String,
    /// The Site's name for people, if it has one.
    pub(crate) site_name: Option<String>,
    /// The kind of incident.
    pub(crate) kind: Kind,
    /// Critical, Warning or Info.
    pub(crate) severity: Severity,
    /// What is wrong, in one line.
    pub(crate) title: String,
    /// When it opened.
    pub(crate) opened_at: Timestamp,
    /// When it closed. Null while it is open.
    pub(crate) closed_at: Option<Timestamp>,
    /// Who is seeing to it.
    pub(crate) acknowledged_by: Option<String>,
    /// What they wrote.
    pub(crate) note: Option<String>,
    /// The first 500 Devices that it touches, as NAMESPACE/NAME.
    pub(crate) devices: Vec<String>,
    /// What the evidence says.
    pub(crate) cause: Cause,
}

impl Incident {
    pub(crate) fn kind(&self) -> Kind {
        match &self.subject {
            Subject::Site => Kind::SiteDark,
            Subject::Outage(_) => Kind::Outage,
            Subject::Conflict(_) => Kind::AddressConflict,
            Subject::Replaced(_) => Kind::Replaced,
            Subject::Newcomers => Kind::UnknownMachine,
            Subject::Fault(id) => match id.kind() {
                FaultKind::Loop => Kind::Loop,
                FaultKind::GatewayChanged => Kind::GatewayChanged,
                FaultKind::DhcpSilent => Kind::DhcpSilent,
                FaultKind::RogueDhcpServer => Kind::RogueDhcpServer,
                FaultKind::RogueRouter => Kind::RogueRouter,
                FaultKind::Other => Kind::LanFault,
            },
        }
    }

    pub(crate) fn summary(&self, site_name: Option<String>) -> Summary {
        let acknowledgement = self.acknowledgement.as_ref();
        Summary {
            id: self.id.clone(),
            site: self.site.clone(),
            site_name,
            kind: self.kind(),
            severity: self.severity,
            title: self.title(),
            opened_at: timestamp(self.opened_at),
            closed_at: self.closed_at.map(timestamp),
            acknowledged_by: acknowledgement.map(|given| given.by.clone()),
            note: acknowledgement.map(|given| given.note.clone()).filter(|note| !note.is_empty()),
            devices: self.members.keys().take(MAX_DEVICES).cloned().collect(),
            cause: self.cause.clone(),
        }
    }
}

impl Summary {
    /// What a test message carries.
    pub(crate) fn of_test(now: i64) -> Self {
        let mut incident = Incident::new("test", Subject::Newcomers, Severity::Info, "", now);
        incident.headline = "A test message from arpscope".to_owned();
        incident.cause.text = "Nothing is wrong. Someone is checking that messages arrive here.".to_owned();
        Self { kind: Kind::Test, ..incident.summary(None) }
    }

    /// The path of the incident's page.
    pub(crate) fn path(&self) -> String {
        if self.kind == Kind::Test { "/incidents".to_owned() } else { format!("/incidents/{}", self.id) }
    }

    /// The Site, for people to read.
    pub(crate) fn place(&self) -> String {
        self.site_name.as_ref().map_or_else(|| self.site.clone(), |name| format!("{name} ({})", self.site))
    }

    /// The names of the first few Devices. None if there are none.
    pub(crate) fn device_names(&self) -> Option<String> {
        let names: Vec<&str> = self.devices.iter().filter_map(|key| key.rsplit('/').next()).collect();
        (!names.is_empty()).then(|| listed(&names))
    }
}

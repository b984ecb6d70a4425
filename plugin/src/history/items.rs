//! The parts of the console's API responses that `history` reads.

use std::net::IpAddr;

use arpscope_fleet::Profile;
use arpscope_notation::Mac;
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Machine {
    pub(super) site: String,
    pub(super) mac: Mac,
    pub(super) first_seen: Option<Timestamp>,
    #[serde(flatten)]
    pub(super) profile: Profile,
}

impl Machine {
    pub(super) fn title(&self) -> String {
        self.profile.names().next().map_or_else(|| self.mac.to_string(), String::from)
    }

    /// The parameter that asks for the machine's history. A Device's history goes on across its MACs.
    pub(super) fn selector(&self) -> (&'static str, String) {
        match &self.profile.device {
            Some(device) => ("device", device.key().to_string()),
            None => ("mac", self.mac.to_string()),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Holding {
    #[serde(flatten)]
    pub(super) machine: Machine,
    pub(super) ip: IpAddr,
    pub(super) from: Timestamp,
    pub(super) until: Option<Timestamp>,
    pub(super) observed: Option<bool>,
}

/// An outage or a gap.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Interval {
    pub(super) from: Timestamp,
    pub(super) until: Option<Timestamp>,
    pub(super) seconds: u64,
    #[serde(default)]
    pub(super) unobserved_seconds: u64,
}

impl Interval {
    pub(super) fn contains(&self, at: Timestamp) -> bool {
        self.from <= at && self.until.is_none_or(|until| at < until)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RecordedChange {
    pub(super) at: Timestamp,
    pub(super) site: String,
    pub(super) kind: String,
    pub(super) ip: Option<IpAddr>,
    pub(super) mac: Option<Mac>,
    pub(super) name: Option<String>,
    pub(super) other_ip: Option<IpAddr>,
    pub(super) other_mac: Option<Mac>,
    pub(super) since: Option<Timestamp>,
    pub(super) fault: Option<String>,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

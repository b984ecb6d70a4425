//! The items that the API lists. Their doc comments become the OpenAPI description.

use std::net::{IpAddr, Ipv4Addr};

use arpscope_api::ClusterName;
use arpscope_fleet::{MachineView, Profile};
use arpscope_model::{EventKind, FaultKind, Label, timestamp};
use arpscope_notation::Mac;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    history::{self, Interval},
    incidents::Maintenance,
    register::{Action, FieldChange},
    store::{MachinePeriod, StoredChange, StoredEdit, StoredHolding, StoredMachine},
    web::{now, query::Given},
};

#[derive(Serialize, JsonSchema)]
struct Place {
    /// The Site. That of another cluster is SITE@CLUSTER.
    site: String,
    /// The EdgeCluster that the Site is in. Null for one of the console's own cluster.
    cluster: Option<String>,
}

impl From<String> for Place {
    fn from(site: String) -> Self {
        Self { cluster: ClusterName::of(&site).map(String::from), site }
    }
}

/// A declared Device, or a machine that no Device claims.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Machine {
    #[serde(flatten)]
    place: Place,
    /// The machine's MAC, or a Device's main one.
    mac: Mac,
    #[serde(flatten)]
    profile: Profile,
    /// Whether this is a required Device that is known not to answer.
    missing: bool,
    /// When this MAC was first heard. Null for a Device whose main MAC never was.
    first_seen: Option<Timestamp>,
    /// When the machine was last heard. While it answers, this is now.
    last_seen: Option<Timestamp>,
}

impl Machine {
    pub(super) fn new(StoredMachine { site, record, .. }: StoredMachine, row: MachineView) -> Self {
        let last_seen =
            if row.profile.state.is_present() { Some(now()) } else { record.last_heard().or(row.last_heard) };
        Self {
            place: site.into(),
            mac: row.mac,
            profile: row.profile,
            missing: row.is_missing,
            first_seen: record.first_seen.map(timestamp),
            last_seen: last_seen.map(timestamp),
        }
    }
}

/// Something that happened at a Site.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    /// When it happened.
    at: Timestamp,
    #[serde(flatten)]
    place: Place,
    /// The kind of change.
    #[schemars(with = "Given<EventKind>")]
    kind: EventKind,
    /// The machine's address.
    ip: Option<IpAddr>,
    /// The machine.
    mac: Option<Mac>,
    /// The machine's name at that time.
    name: Option<String>,
    /// The address that the machine left.
    #[serde(skip_serializing_if = "Option::is_none")]
    other_ip: Option<Ipv4Addr>,
    /// The rival in a conflict, the MAC that lost the address, or the MAC that was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    other_mac: Option<Mac>,
    /// When the machine was last heard, or when the conflict, the fault or the unobserved time began.
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    /// The kind of the LAN's fault that began or ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<FaultKind>,
    /// The name or firmware before.
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<Label>,
    /// The name or firmware after.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<Label>,
}

impl From<StoredChange> for Change {
    fn from(StoredChange { site, event, title, .. }: StoredChange) -> Self {
        Self {
            at: timestamp(event.at),
            place: site.into(),
            kind: event.kind(),
            ip: event.ip,
            mac: event.mac,
            name: title,
            other_ip: event.other_ip(),
            other_mac: event.other_mac(),
            since: event.since.map(timestamp),
            fault: event.fault_kind(),
            old: event.values().and_then(|values| values.old.clone()),
            new: event.values().map(|values| values.new.clone()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Times {
    /// When it began.
    from: Timestamp,
    /// When it ended. Null while it lasts.
    until: Option<Timestamp>,
}

impl From<Interval> for Times {
    fn from(interval: Interval) -> Self {
        Self { from: timestamp(interval.since), until: interval.until.map(timestamp) }
    }
}

/// The time from when a machine was last heard to when it was heard again.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outage {
    #[serde(flatten)]
    place: Place,
    /// The machine. Null for a Device's outage, which is of all its MACs.
    mac: Option<Mac>,
    #[serde(flatten)]
    times: Times,
    /// The length, without the time that nobody observed.
    seconds: i64,
    /// The time within the outage that nobody observed.
    unobserved_seconds: i64,
}

impl Outage {
    pub(super) fn new(site: String, mac: Option<Mac>, outage: history::Outage) -> Self {
        let history::Outage { time, seconds, unobserved_seconds } = outage;
        Self { place: site.into(), mac, times: time.into(), seconds, unobserved_seconds }
    }
}

/// A time in which nobody observed a machine.
#[derive(Serialize, JsonSchema)]
pub(super) struct Gap {
    #[serde(flatten)]
    place: Place,
    /// The machine.
    mac: Mac,
    #[serde(flatten)]
    times: Times,
    /// The length so far.
    seconds: i64,
}

impl From<MachinePeriod<Interval>> for Gap {
    fn from(MachinePeriod { site, mac, period }: MachinePeriod<Interval>) -> Self {
        Self { place: site.into(), mac, times: period.into(), seconds: period.seconds(now()) }
    }
}

/// A machine, under the name that it had then, and a time for which it held an address.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Holder")]
pub(super) struct Holding {
    #[serde(flatten)]
    machine: Machine,
    /// The address.
    ip: IpAddr,
    #[serde(flatten)]
    times: Times,
    /// Given with at: whether anyone was watching the machine at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<bool>,
}

impl Holding {
    pub(super) fn new(ip: IpAddr, held: StoredHolding, is_for_a_moment: bool) -> Self {
        let row = held.machine.record.own_row(held.machine.mac);
        let observed = is_for_a_moment.then_some(!held.is_unobserved);
        Self { machine: Machine::new(held.machine, row), ip, times: held.time.into(), observed }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Observation {
    /// Given with at, for one Site: whether the address was watched at that time. If it was not, an empty list does not
    /// mean that the address was free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) observed: Option<bool>,
}

/// A time in which no message is sent about a Site or a Device.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Maintenance")]
pub(super) struct Window {
    #[serde(flatten)]
    place: Place,
    /// The Device, as NAMESPACE/NAME. Null for the whole Site.
    device: Option<String>,
    /// When it began.
    from: Timestamp,
    /// When it ends.
    until: Timestamp,
    /// Why.
    reason: String,
    /// Who began it.
    author: String,
}

impl From<Maintenance> for Window {
    fn from(Maintenance { site, device, since, until, reason, author, .. }: Maintenance) -> Self {
        Self { place: site.into(), device, from: timestamp(since), until: timestamp(until), reason, author }
    }
}

/// An edit of a Device.
#[derive(Serialize, JsonSchema)]
pub(super) struct Edit {
    /// A number that no other edit has.
    id: i64,
    #[serde(flatten)]
    place: Place,
    /// The Device, as NAMESPACE/NAME.
    device: String,
    /// When the edit was made or, if since is set, when it was found.
    at: Timestamp,
    /// Set if the console did not see the edit being made. It, or several, were made between this time and at.
    since: Option<Timestamp>,
    /// What happened to the Device.
    action: Action,
    /// The person, or else the tool. Null if neither is known.
    by: Option<String>,
    /// Who made the edit, if the console has proof of that.
    person: Option<String>,
    /// The field manager that the API server has for the edit, such as kubectl-edit.
    tool: Option<String>,
    /// The reason that was given.
    reason: Option<String>,
    /// Each field that changed.
    changes: Vec<FieldChange>,
}

impl From<StoredEdit> for Edit {
    fn from(StoredEdit { id, site, device, edit }: StoredEdit) -> Self {
        Self {
            id,
            place: site.into(),
            device,
            at: timestamp(edit.at),
            since: edit.since.map(timestamp),
            action: edit.action,
            by: edit.by().map(String::from),
            person: edit.person,
            tool: edit.tool,
            reason: edit.reason,
            changes: edit.changes,
        }
    }
}

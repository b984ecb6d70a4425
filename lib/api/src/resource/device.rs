//! Device: equipment that is expected on a site's LAN.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_model::{Attachment, Facts, State};
use arpscope_notation::{Mac, name::letters};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Written, is_default};
use crate::condition;

/// How to recognise the device, and your own records about it. The label arpscope.dev/site names the device's Site.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Device",
    namespaced,
    category = "arpscope",
    doc = "Equipment that you expect to find on a site's LAN.",
    status = "DeviceStatus",
    derive = "PartialEq",
    printcolumn(name = "Site", type_ = "string", json_path = ".metadata.labels.arpscope\\.dev/site"),
    printcolumn(name = "MAC", type_ = "string", json_path = ".spec.mac"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "IP", type_ = "string", json_path = ".status.ip"),
    printcolumn(name = "Vendor", type_ = "string", json_path = ".status.vendor"),
    printcolumn(name = "Since", type_ = "date", json_path = ".status.since"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason",
        priority = "1"
    ),
    printcolumn(name = "Display-Name", type_ = "string", json_path = ".spec.displayName", priority = "1"),
    printcolumn(name = "Type", type_ = "string", json_path = ".status.type", priority = "1"),
    printcolumn(name = "Model", type_ = "string", json_path = ".status.model", priority = "1"),
    printcolumn(name = "Owner", type_ = "string", json_path = ".spec.owner", priority = "1"),
    printcolumn(name = "Location", type_ = "string", json_path = ".spec.location", priority = "1"),
    printcolumn(name = "Asset-Tag", type_ = "string", json_path = ".spec.assetTag", priority = "1"),
    printcolumn(name = "Switch", type_ = "string", json_path = ".status.attachment.switch", priority = "1"),
    printcolumn(name = "Port", type_ = "string", json_path = ".status.attachment.port", priority = "1"),
    printcolumn(name = "Make", type_ = "string", json_path = ".spec.make", priority = "1"),
    printcolumn(name = "Declared-Model", type_ = "string", json_path = ".spec.model", priority = "1"),
    printcolumn(name = "Category", type_ = "string", json_path = ".spec.category", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct DeviceSpec {
    /// The device's MAC address. Write it with colons, hyphens, Cisco-style dots or no separator, in upper or lower
    /// case.
    pub mac: Written<Mac>,
    /// Other MAC addresses that count as this device, such as a second NIC, a dock, or a repeater that answers for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = DeviceSpec::MAX_OTHER_MACS))]
    pub other_macs: Vec<Written<Mac>>,
    /// Required (the default) if the device should always answer. Optional if it should not count as missing while it
    /// is away. DuringHours if it should answer while its Site is open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub presence: Presence,
    /// A name for the device, for people to read.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub display_name: String,
    /// Free-form notes about the device.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_DESCRIPTION))]
    pub description: String,
    /// The person or team that looks after the device.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub owner: String,
    /// The device's physical location.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub location: String,
    /// The number on the device's asset label.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub asset_tag: String,
    /// The device's serial number, according to your records. The serial number that the device itself reports is in
    /// the status.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub serial: String,
    /// Who made the device.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub make: String,
    /// The device's model, according to your records. If the device reports another model or serial number, the
    /// condition RecordMismatch becomes True.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub model: String,
    /// What the device is for, such as Card terminal. Reports can be by category.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub category: String,
    /// Any other facts, by headings of your own. There may be 32, and a heading and a text may each have 200 characters.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = DeviceSpec::MAX_FIELDS,
        "additionalProperties" = {"type": "string", "maxLength": DeviceSpec::MAX_TEXT},
        "x-kubernetes-validations" = [{
            "rule": "self.all(heading, size(heading) >= 1 && size(heading) <= 200)",
            "message": "a heading must have from 1 to 200 characters",
        }]
    ))]
    pub fields: BTreeMap<String, String>,
    /// The IP address that the device should have. If it answers at another address, the condition UnexpectedAddress
    /// becomes True.
    #[serde(rename = "expectedIP", skip_serializing_if = "Option::is_none")]
    pub expected_ip: Option<Written<Ipv4Addr>>,
    /// The ports to publish. If any are listed, the controller keeps a headless Service with the Device's name, which
    /// points to the device's current address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))",
        "message": "must not name one port and protocol twice",
    }]))]
    pub ports: Vec<DevicePort>,
}

impl DeviceSpec {
    /// The most entries in `other_macs`.
    pub const MAX_OTHER_MACS: usize = 16;
    /// The most characters in `description`.
    pub const MAX_DESCRIPTION: usize = 2000;
    /// The most characters in any other free-text field.
    pub const MAX_TEXT: usize = 200;
    /// The most entries in `fields`.
    pub const MAX_FIELDS: usize = 32;

    /// A spec with only `mac` set.
    pub fn new(mac: Mac) -> Self {
        Self {
            mac: mac.into(),
            other_macs: Vec::new(),
            presence: Presence::default(),
            display_name: String::new(),
            description: String::new(),
            owner: String::new(),
            location: String::new(),
            asset_tag: String::new(),
            serial: String::new(),
            make: String::new(),
            model: String::new(),
            category: String::new(),
            fields: BTreeMap::new(),
            expected_ip: None,
            ports: Vec::new(),
        }
    }

    /// The entries of `other_macs` that parse.
    pub fn others(&self) -> impl Iterator<Item = Mac> {
        self.other_macs.iter().filter_map(|mac| mac.parse().ok())
    }

    /// The device's main MAC, followed by its other MACs.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.mac.parse().into_iter().chain(self.others())
    }

    /// `expected_ip`, if it is set and parses.
    pub fn expected(&self) -> Option<Ipv4Addr> {
        self.expected_ip.as_ref()?.parse().ok()
    }

    /// The serial number that a machine gives, if it is not the declared one. Case and punctuation don't count.
    pub fn other_serial<'a>(&self, observed: &'a Facts) -> Option<&'a str> {
        observed.serial.as_deref().filter(|given| !self.serial.is_empty() && letters(given) != letters(&self.serial))
    }

    /// Whether a model may be the declared one. Either may be empty, or have more words, such as the make.
    pub fn admits_model(&self, model: &str) -> bool {
        let [declared, given] = [&self.model, model].map(letters);
        declared.contains(&given) || given.contains(&declared)
    }

    /// The model that a machine gives, if it is not the declared one.
    pub fn other_model<'a>(&self, observed: &'a Facts) -> Option<&'a str> {
        observed.model.as_deref().filter(|given| !self.admits_model(given))
    }
}

impl Device {
    /// Whether the device should answer now.
    fn is_expected(&self) -> bool {
        match self.spec.presence {
            Presence::Required => true,
            Presence::Optional => false,
            Presence::DuringHours => self.status.as_ref().is_some_and(|status| !status.off_duty),
        }
    }

    /// Whether the device should answer now, and is known to be Offline.
    pub fn is_missing(&self) -> bool {
        self.is_expected() && self.status.as_ref().is_some_and(|status| status.state == State::Offline)
    }

    /// Whether someone should be told if the device can't be observed. That holds for one that should answer, unless it has
    /// never been heard and is on a network that no agent is asked to watch.
    pub fn must_be_observed(&self) -> bool {
        let is_elsewhere = |status: &DeviceStatus| {
            let not_ready = condition(&status.conditions, "Ready", false);
            status.ip.is_none() && not_ready.is_some_and(|ready| ready.reason == "NotCovered")
        };
        self.is_expected() && self.status.as_ref().is_some_and(|status| !is_elsewhere(status))
    }
}

/// Whether a device counts as missing while it is away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Presence {
    /// The device should always answer.
    #[default]
    Required,
    /// The device is known, and may come and go.
    Optional,
    /// The device should answer while its Site is open.
    DuringHours,
}

/// A port of a Device's Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DevicePort {
    /// The port's name in the Service.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The port number on the device.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// The port's protocol: TCP, UDP or SCTP.
    #[serde(default)]
    pub protocol: Protocol,
}

/// A port's protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    /// TCP.
    #[default]
    Tcp,
    /// UDP.
    Udp,
    /// SCTP.
    Sctp,
}

/// The device's state, according to the merged inventory of its Site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceStatus {
    /// The device's state: Online, Offline, Conflict or Unknown. Unknown means that no agent was in a position to see
    /// the device.
    #[serde(default)]
    pub state: State,
    /// The device's previous state. Set only while the device's address is being handed over from one node to another,
    /// in a Site that sets spec.watchers.
    // `with` keeps this description. See the module comment in mod.rs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "State", default)]
    pub last_known_state: Option<State>,
    /// True while a DuringHours device does not answer, and its Site is closed or has only just opened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub off_duty: bool,
    /// The device's current IP address, or the last one that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<Ipv4Addr>,
    /// The organisation that the prefix of the device's MAC address is registered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// The facts that the device has reported about itself.
    #[serde(flatten)]
    pub facts: Facts,
    /// The switch port that the device was last seen on, if the Site has Switches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
    /// When the device was last heard. Set only while the device does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Timestamp>,
    /// The nodes and Arpscan scanners that hear the device.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen_by: Vec<String>,
    /// When the device's state last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The metadata.generation of the Device that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Device's conditions: Ready, UnexpectedAddress, DuplicateMac, RecordMismatch if spec.serial or spec.model is
    /// set, and ServiceReady if spec.ports is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[cfg(test)]
mod tests {
    use arpscope_model::Label;

    use super::*;

    #[test]
    fn only_another_serial_or_model_differs_from_the_record() {
        let observed =
            Facts { serial: Label::new("AC-CC8E01"), model: Label::new("AXIS P3245-LVE"), ..Facts::default() };
        for (serial, model, differs) in [
            ("", "", [false, false]),
            ("accc8e01", "p3245 lve", [false, false]),
            ("ACCC8E0", "Axis P3245-LVE dome", [true, false]),
            ("ACCC8E01", "P3265-LVE", [false, true]),
        ] {
            let spec = DeviceSpec { serial: serial.into(), model: model.into(), ..DeviceSpec::new(Mac::ZERO) };
            assert_eq!([spec.other_serial(&observed).is_some(), spec.other_model(&observed).is_some()], differs);
            assert_eq!([spec.other_serial(&Facts::default()), spec.other_model(&Facts::default())], [None, None]);
        }
    }
}

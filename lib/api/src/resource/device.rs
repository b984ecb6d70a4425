//! Device: something that should be on a site's LAN.

use std::net::Ipv4Addr;

use arpscope_model::{Facts, State};
use arpscope_notation::Mac;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Written, is_default};

/// How to recognise the device, and what the register says of it. The label arpscope.dev/site names its Site.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Device",
    namespaced,
    category = "arpscope",
    doc = "Something that should be on a site's LAN.",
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
    printcolumn(name = "Asset-Tag", type_ = "string", json_path = ".spec.assetTag", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct DeviceSpec {
    /// Its MAC: with colons, hyphens, Cisco's dots or no separator, in either case.
    pub mac: Written<Mac>,
    /// Other MACs that count as the device: a second NIC, a dock, or the repeater that answers for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = DeviceSpec::MAX_OTHER_MACS))]
    pub other_macs: Vec<Written<Mac>>,
    /// Required, the default, or Optional for one that is not missed when it is away.
    #[serde(default, skip_serializing_if = "is_default")]
    pub presence: Presence,
    /// What people call it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub display_name: String,
    /// Notes on it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_DESCRIPTION))]
    pub description: String,
    /// Who looks after it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub owner: String,
    /// Where it is.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub location: String,
    /// The number on its asset label.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub asset_tag: String,
    /// Its serial number, as recorded. The one that it gives itself is in the status.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = DeviceSpec::MAX_TEXT))]
    pub serial: String,
    /// The address that it should have. Any other sets the condition UnexpectedAddress.
    #[serde(rename = "expectedIP", skip_serializing_if = "Option::is_none")]
    pub expected_ip: Option<Written<Ipv4Addr>>,
    /// With ports, a headless Service of the Device's name follows its address.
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
    /// The most characters in any other free text.
    pub const MAX_TEXT: usize = 200;

    /// One with nothing but a MAC.
    pub fn new(mac: Mac) -> Self {
        let (other_macs, presence, expected_ip, ports) = Default::default();
        let [display_name, description, owner, location, asset_tag, serial] = Default::default();
        Self {
            mac: mac.into(),
            other_macs,
            presence,
            display_name,
            description,
            owner,
            location,
            asset_tag,
            serial,
            expected_ip,
            ports,
        }
    }

    /// Those of `other_macs` that parse.
    pub fn others(&self) -> impl Iterator<Item = Mac> {
        self.other_macs.iter().filter_map(|mac| mac.parse().ok())
    }

    /// Its main MAC, and then the others.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.mac.parse().into_iter().chain(self.others())
    }

    /// `expected_ip`, if it is set and parses.
    pub fn expected(&self) -> Option<Ipv4Addr> {
        self.expected_ip.as_ref()?.parse().ok()
    }
}

impl Device {
    /// Whether it should answer, and is known not to.
    pub fn is_missing(&self) -> bool {
        self.spec.presence == Presence::Required
            && self.status.as_ref().is_some_and(|status| status.state == State::Offline)
    }
}

/// Whether a device is missed when it is away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Presence {
    /// It should always answer.
    #[default]
    Required,
    /// It is known, and may come and go.
    Optional,
}

/// A port of a Device's Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DevicePort {
    /// The port's name in the Service.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The port's number on the device.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// TCP, UDP or SCTP.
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

/// What the Site's merged inventory says of the device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceStatus {
    /// Online, Offline, Conflict, or Unknown where no agent could have seen it.
    #[serde(default)]
    pub state: State,
    /// The state that it had, while its address is passing between the Site's watchers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_known_state: Option<State>,
    /// Its address, or the last one that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<Ipv4Addr>,
    /// Who its MAC's prefix is registered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// What the machine has said of itself.
    #[serde(flatten)]
    pub facts: Facts,
    /// When it was last heard. It is set only while it doesn't answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Timestamp>,
    /// The nodes and scanners that hear it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen_by: Vec<String>,
    /// The last change of state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The generation of the spec that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, UnexpectedAddress, DuplicateMac and, with ports, ServiceReady.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

//! Switch: a managed switch or a router, which its Site's poller reads by SNMP.

use std::{
    net::{Ipv4Addr, SocketAddrV4},
    time::Duration,
};

use arpscope_model::{SwitchReport, SwitchState};
use arpscope_notation::Span;
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Erasure, Written, is_default};

/// Where the switch is, and how to sign in to it. The label arpscope.dev/site names the switch's Site.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "edge.arpscope.dev",
    version = "v1alpha1",
    kind = "Switch",
    plural = "switches",
    namespaced,
    category = "arpscope",
    doc = "A managed switch or a router, which arpscope reads by SNMP to learn which port each machine is on.",
    status = "SwitchStatus",
    derive = "PartialEq",
    printcolumn(name = "Site", type_ = "string", json_path = ".metadata.labels.arpscope\\.dev/site"),
    printcolumn(name = "Address", type_ = "string", json_path = ".spec.address"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Since", type_ = "date", json_path = ".status.since"),
    printcolumn(name = "Parent", type_ = "string", json_path = ".status.parent.switch"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Model", type_ = "string", json_path = ".status.model", priority = "1"),
    printcolumn(name = "Serial", type_ = "string", json_path = ".status.serial", priority = "1"),
    printcolumn(name = "Firmware", type_ = "string", json_path = ".status.firmware", priority = "1")
)]
#[serde(rename_all = "camelCase")]
pub struct SwitchSpec {
    /// The switch's IPv4 address. The credentials are sent to this address, and to no other.
    pub address: Written<Ipv4Addr>,
    /// The UDP port of the switch's SNMP agent.
    #[serde(default = "SwitchSpec::default_port")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// A Secret in the same namespace, with the key community, or the keys username, authProtocol, authPassword,
    /// privProtocol and privPassword. It must be in the chart's poller.allowedSecrets.
    #[serde(default = "SwitchSpec::default_secret")]
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub credentials_secret: String,
    /// How often to poll the switch. The default is 1m, and anything under 5s counts as 5s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Written<Span>>,
}

impl SwitchSpec {
    /// SNMP's port.
    pub const DEFAULT_PORT: u16 = 161;
    /// The Secret that a Switch uses unless it names another, and that the chart allows.
    pub const DEFAULT_SECRET: &str = "snmp";
    /// The most Switches that are polled at one Site.
    pub const MAX_A_SITE: usize = 128;

    fn default_port() -> u16 {
        Self::DEFAULT_PORT
    }

    fn default_secret() -> String {
        Self::DEFAULT_SECRET.to_owned()
    }

    /// Whether an address is one machine's. Credentials that went to any other would reach many.
    pub fn is_unicast(address: Ipv4Addr) -> bool {
        !(address.is_multicast() || address.is_broadcast() || address.is_unspecified())
    }

    /// Where to send requests. None if the address is not one machine's.
    pub fn target(&self) -> Option<SocketAddrV4> {
        let address = self.address.parse().ok().filter(|&address| Self::is_unicast(address))?;
        Some(SocketAddrV4::new(address, self.port))
    }

    /// The time from the start of one poll to the start of the next.
    pub fn interval(&self) -> Duration {
        let given = self.interval.as_ref().and_then(|interval| interval.parse().ok());
        given.map_or(Duration::from_mins(1), Duration::from).max(Duration::from_secs(5))
    }
}

/// What the Site's poller has read. It is written only when it changes, and what a failed poll couldn't read stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SwitchStatus {
    /// Ready, Partial if a table could not be read to its end, Unreachable, BadCredentials, Pending until the first poll,
    /// or NotPolled if the controller finds that no poller may or does read the switch.
    #[serde(default)]
    pub state: SwitchState,
    /// When the state began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// What is wrong, with the remedy.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = SwitchStatus::MAX_MESSAGE))]
    pub message: String,
    /// The machines that the poller must forget. The controller adds them, and the poller takes them out again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Erasure::MAX_A_SITE))]
    pub erasures: Vec<Erasure>,
    /// What is known of the switch.
    #[serde(flatten)]
    pub report: SwitchReport,
}

impl SwitchStatus {
    /// The most bytes in a message.
    pub const MAX_MESSAGE: usize = 1024;

    /// Sets the state and its message. `since` changes only with the state.
    pub fn set_state(&mut self, state: SwitchState, message: &str, now: Timestamp) {
        self.since = self.since.filter(|_| self.state == state).or(Some(now));
        self.state = state;
        self.message = arpscope_notation::text::shortened(message, Self::MAX_MESSAGE - 3).into_owned();
    }
}

impl Switch {
    /// How the last poll went.
    pub fn state(&self) -> SwitchState {
        self.status.as_ref().map(|status| status.state).unwrap_or_default()
    }
}

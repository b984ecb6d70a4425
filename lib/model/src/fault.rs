//! A fault of the LAN itself, and the evidence for it.
//!
//! The doc comments here become descriptions in the CRDs, so write them for users.

use std::net::{IpAddr, Ipv4Addr};

use arpscope_notation::Mac;
use ipnet::Ipv4Net;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::{Label, is_default};

/// The vendor class of an agent's DHCP probe. Other agents know by it that no machine is asking for an address.
pub const DHCP_PROBE_CLASS: &[u8] = b"arpscope-probe";

/// A kind of fault. The one that does most harm comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum FaultKind {
    /// Broadcasts go round in a circle.
    Loop,
    /// A new MAC address, or more than one, answers for the gateway.
    GatewayChanged,
    /// Several machines ask for DHCP in vain.
    DhcpSilent,
    /// A machine hands out addresses that it should not.
    RogueDhcpServer,
    /// A machine other than the gateway offers itself as an IPv6 router.
    RogueRouter,
    /// A kind that only a newer release knows.
    #[serde(other)]
    Other,
}

impl FaultKind {
    /// The kinds that this release finds.
    pub const ALL: [Self; 5] =
        [Self::Loop, Self::GatewayChanged, Self::DhcpSilent, Self::RogueDhcpServer, Self::RogueRouter];

    /// The kind's name in statuses, metrics and the API.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The kind's name on pages.
    pub fn label(self) -> &'static str {
        match self {
            Self::Loop => "Loop",
            Self::GatewayChanged => "Gateway changed",
            Self::DhcpSilent => "DHCP is silent",
            Self::RogueDhcpServer => "Rogue DHCP server",
            Self::RogueRouter => "Rogue IPv6 router",
            Self::Other => "LAN fault",
        }
    }
}

/// A fault of the LAN itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// Loop, GatewayChanged, DhcpSilent, RogueDhcpServer or RogueRouter.
    pub kind: FaultKind,
    /// The address of the server, the router or the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", length(max = 45))]
    pub ip: Option<IpAddr>,
    /// The MAC address of the machine at fault. Set only if a frame has proved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// When the fault was first seen.
    pub since: Timestamp,
    /// What was seen, and what to do.
    #[serde(default)]
    #[schemars(length(max = 1024))]
    pub message: String,
}

/// What tells one fault from another, whichever node sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FaultId {
    kind: FaultKind,
    ip: Option<IpAddr>,
    mac: Option<Mac>,
}

impl FaultId {
    /// A router is known by its MAC. The MAC of a server or a gateway may be learnt later, or change.
    pub fn new(kind: FaultKind, ip: Option<IpAddr>, mac: Option<Mac>) -> Self {
        if kind == FaultKind::RogueRouter { Self { kind, ip: None, mac } } else { Self { kind, ip, mac: None } }
    }

    /// The fault's kind.
    pub fn kind(self) -> FaultKind {
        self.kind
    }
}

impl Fault {
    /// What tells this fault from others.
    pub fn id(&self) -> FaultId {
        FaultId::new(self.kind, self.ip, self.mac)
    }

    /// Whether this is an earlier fault that goes on. It is not if another machine has taken the gateway's address since.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.id() == earlier.id() && (self.kind != FaultKind::GatewayChanged || self.mac == earlier.mac)
    }
}

/// A fault as one agent sees it, with no regard to what is declared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    /// The fault.
    #[serde(flatten)]
    pub fault: Fault,
    /// The interface or VLAN on which the fault was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<Label>,
    /// The organisation that the MAC address's prefix is registered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<Label>,
    /// The other MAC address that answers for the gateway, or that did before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_mac: Option<Mac>,
    /// True if both MAC addresses answer for the gateway.
    #[serde(default, skip_serializing_if = "is_default")]
    pub both_answer: bool,
    /// A network that holds all the addresses which the DHCP server was heard to hand out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", length(max = 18))]
    pub leases: Option<Ipv4Net>,
    /// Another DHCP server. Set if this one's only fault is that there are two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_server: Option<Ipv4Addr>,
    /// True if this DHCP server was there before the other. It is at fault only if the other is declared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub came_first: bool,
    /// The first machines that took an address from the server, or that ask for one in vain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Evidence::MAX_CLIENTS))]
    pub clients: Vec<Mac>,
    /// True if there is no sign of the fault any more. It ends if that lasts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_ceased: bool,
}

impl Evidence {
    /// The most clients that are listed. Each new one costs a write.
    pub const MAX_CLIENTS: usize = 8;
    /// The most entries in a report.
    pub const MAX_A_REPORT: usize = 32;

    /// Evidence with no details, time or message yet.
    pub fn new(kind: FaultKind, ip: Option<IpAddr>, mac: Option<Mac>) -> Self {
        Self {
            fault: Fault { kind, ip, mac, since: Timestamp::default(), message: String::new() },
            interface: None,
            vendor: None,
            other_mac: None,
            both_answer: false,
            leases: None,
            other_server: None,
            came_first: false,
            clients: Vec::new(),
            has_ceased: false,
        }
    }

    /// Says what was seen, and what to do. `place` is the culprit's switch port, and `client` the name of any one client.
    pub fn explain(&self, place: Option<&str>, client: Option<&str>) -> String {
        let lead = "There is no sign of this now, and it is cleared if that lasts. The report was: ";
        format!("{}{}", if self.has_ceased { lead } else { "" }, self.describe(place, client))
    }

    fn describe(&self, place: Option<&str>, client: Option<&str>) -> String {
        let ip = text(self.fault.ip);
        let mac = text(self.fault.mac);
        let culprit = |name: &str, fallback: Option<Mac>| {
            let make = self.vendor.as_deref().map(String::from).or(fallback.map(|mac| mac.to_string()));
            let details: Vec<String> = make.into_iter().chain(place.map(|place| format!("on {place}"))).collect();
            if details.is_empty() { name.to_owned() } else { format!("{name} ({})", details.join(", ")) }
        };
        match self.fault.kind {
            FaultKind::RogueDhcpServer => self.explain_server(&culprit(&ip, self.fault.mac), client),
            FaultKind::RogueRouter => format!(
                "{} advertises itself as an IPv6 router, at {ip}, and is not the gateway. Machines will send it their IPv6 \
                 traffic. Unplug it, or add it to the Site's routers.",
                culprit(&mac, None)
            ),
            FaultKind::GatewayChanged if self.both_answer => format!(
                "Both {} and {} answer for the gateway's address, {ip}. Unplug the one that is not your router. If they are \
                 a pair, declare both MACs in one Device.",
                culprit(&mac, None),
                text(self.other_mac)
            ),
            FaultKind::GatewayChanged => format!(
                "{} now answers for the gateway's address, {ip}, in place of {}. Unplug it or, if it is your new router, add \
                 its MAC to the Site's routers.",
                culprit(&mac, None),
                text(self.other_mac)
            ),
            FaultKind::DhcpSilent => format!(
                "{} ask for an address and get none{}. DHCP has worked on this LAN: check that its server or relay is \
                 running, and has addresses left.",
                self.count_clients(),
                self.among_them(client)
            ),
            FaultKind::Loop => {
                "A broadcast comes back again and again, so the LAN has a loop. Look for a cable with both \
                ends in switches, most likely the last one that was plugged in, and unplug it."
                    .to_owned()
            }
            FaultKind::Other => self.fault.message.clone(),
        }
    }

    fn explain_server(&self, server: &str, client: Option<&str>) -> String {
        let mut message = format!("{server} is handing out addresses");
        if let Some(leases) = self.leases {
            message += &format!(" in {leases}");
        }
        if let Some(other) = self.other_server {
            message += &format!(", and {other} serves this LAN too");
        }
        if !self.clients.is_empty() {
            message += &format!(". {} took one{}", self.count_clients(), self.among_them(client));
        }
        let which = if self.other_server.is_some() { "Unplug the one that shouldn't" } else { "Unplug it" };
        let what = if self.other_server.is_some() { "both" } else { "it" };
        let unheard = " Its MAC has not been heard, so list it by its address. scan.dhcpProbe finds the MAC.";
        let hint = if self.fault.mac.is_none() { unheard } else { "" };
        format!("{message}. {which}, or add {what} to the Site's dhcpServers.{hint}")
    }

    fn count_clients(&self) -> &'static str {
        const COUNTS: [&str; Evidence::MAX_CLIENTS] = [
            "No machines",
            "One machine",
            "Two machines",
            "Three machines",
            "Four machines",
            "Five machines",
            "Six machines",
            "Seven machines",
        ];
        COUNTS.get(self.clients.len()).unwrap_or(&"At least eight machines")
    }

    fn among_them(&self, client: Option<&str>) -> String {
        let lead = if self.clients.len() == 1 { ":" } else { ", among them" };
        let name = client.map(String::from).or(self.clients.first().map(Mac::to_string));
        text(name.map(|name| format!("{lead} {name}")))
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_says_what_was_seen_and_what_to_do() {
        let evidence = Evidence {
            vendor: Label::new("TP-Link"),
            leases: "192.168.0.0/24".parse().ok(),
            clients: vec![Mac::ZERO; 3],
            ..Evidence::new(FaultKind::RogueDhcpServer, "192.168.0.1".parse().ok(), Some(Mac::ZERO))
        };
        assert_eq!(
            evidence.explain(Some("core port 7"), Some("till-2")),
            "192.168.0.1 (TP-Link, on core port 7) is handing out addresses in 192.168.0.0/24. Three machines took one, \
             among them till-2. Unplug it, or add it to the Site's dhcpServers."
        );
        let unheard = Evidence::new(FaultKind::RogueDhcpServer, evidence.fault.ip, None);
        assert!(unheard.explain(None, None).contains("list it by its address"));
    }

    #[test]
    fn a_newer_releases_kind_keeps_its_message() {
        let json = r#"{"kind": "Flood", "since": "2026-01-05T09:30:00Z", "message": "too much"}"#;
        assert_eq!(serde_json::from_str::<Evidence>(json).unwrap().explain(None, None), "too much");
    }
}

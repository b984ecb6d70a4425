//! The record of one MAC, apart from its bindings.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Binding, Facts, Label, NameQuality, Sources, timestamp};

/// The machine that has one MAC, whichever addresses it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    /// Up to four of the machine's IPv4 addresses, and six of its IPv6 addresses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 16))]
    pub addresses: Vec<IpAddr>,
    /// The facts that the machine has given about itself.
    #[serde(flatten)]
    pub facts: Facts,
    /// The name of each address. Set only if they differ, as on a host whose containers share its MAC.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Label>", extend("maxProperties" = 16))]
    pub names: BTreeMap<Ipv4Addr, Label>,
    /// The vendor that the MAC's prefix is registered to. Set only if no entry of devices gives the vendor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<Label>,
    /// The protocols that the machine was heard by, separated by commas.
    #[serde(default, skip_serializing_if = "Sources::is_empty")]
    #[schemars(with = "String", length(max = 256))]
    pub sources: Sources,
    /// When the machine was last heard. Set only while it doesn't answer, so that a quiet LAN causes no writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Timestamp>,
    /// The machine went silent without ever answering a probe or being heard for long, so it may have been forged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    /// The machine is heard only from an address outside the targets, or asks for DHCP and gets no lease.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stray: bool,
}

/// The most IPv4 addresses that a machine lists. A proxy has thousands.
const MAX_IPV4: usize = 4;
const MAX_ADDRESSES: usize = 16;

impl Machine {
    /// The machine as one MAC's bindings describe it. None if there is nothing to add to the bindings themselves.
    pub fn from_bindings<'a>(bindings: impl Iterator<Item = &'a Binding> + Clone) -> Option<Self> {
        if bindings.clone().any(|binding| binding.state.is_present()) {
            return None;
        }
        let last_seen = bindings.clone().map(|binding| binding.last_seen).max()?;
        Some(Self {
            last_seen: Some(timestamp(last_seen)),
            unconfirmed: !bindings.into_iter().any(|binding| binding.confirmed),
            ..Self::default()
        })
    }

    /// This machine, with the addresses and last-seen time from its bindings. A stray is unchanged, because it has left
    /// its bindings behind.
    #[must_use]
    pub fn with_bindings(mut self, bindings: &[&Binding]) -> Self {
        let Some(latest) = bindings.iter().max_by_key(|binding| binding.last_seen).filter(|_| !self.stray) else {
            return self;
        };
        let present = bindings.iter().filter(|binding| binding.state.is_present()).take(MAX_IPV4);
        let mut held: Vec<IpAddr> = present.map(|binding| binding.ip.into()).collect();
        if held.is_empty() {
            held.push(latest.ip.into());
        }
        self.addresses.retain(IpAddr::is_ipv6);
        self.addresses.splice(..0, held);
        let absent = Self::from_bindings(bindings.iter().copied()).unwrap_or_default();
        Self { last_seen: absent.last_seen, unconfirmed: absent.unconfirmed, ..self }
    }

    /// This machine, with its gaps filled from what another observer knows of the same MAC.
    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        for address in other.addresses.iter().take(MAX_ADDRESSES) {
            if !self.addresses.contains(address) {
                self.addresses.push(*address);
            }
        }
        self.addresses.sort_unstable();
        self.addresses.truncate(MAX_ADDRESSES);
        let quality = |facts: &Facts| {
            facts.name.as_deref().map(|name| NameQuality::of_host_name(name, None, facts.model.as_deref()))
        };
        if quality(&other.facts) > quality(&self.facts) {
            self.facts.name.clone_from(&other.facts.name);
        }
        Self {
            addresses: self.addresses,
            names: if self.names.is_empty() { other.names.clone() } else { self.names },
            facts: self.facts.or(&other.facts),
            vendor: self.vendor.or_else(|| other.vendor.clone()),
            sources: self.sources.iter().chain(other.sources.iter()).collect(),
            last_seen: self.last_seen.zip(other.last_seen).map(|(ours, theirs)| ours.max(theirs)),
            unconfirmed: self.unconfirmed && other.unconfirmed,
            stray: self.stray || other.stray,
        }
    }

    /// This machine as it is known at one of its addresses.
    #[must_use]
    pub fn at(mut self, ip: Ipv4Addr) -> Self {
        self.facts.name = self.names.get(&ip).cloned().or(self.facts.name);
        self
    }

    /// The machine's name for use in a sentence, such as `lobby-cam, Axis M3045-V`. None if it has neither name nor
    /// model.
    pub fn title(&self, vendor: Option<&str>) -> Option<String> {
        let maker = vendor.and_then(|vendor| vendor.split([' ', ',']).next());
        let model = self.facts.model.as_ref().map(|model| match maker {
            Some(maker) if !model.to_lowercase().contains(&maker.to_lowercase()) => format!("{maker} {model}"),
            _ => model.to_string(),
        });
        self.facts.name.iter().map(Label::to_string).chain(model).reduce(|name, model| format!("{name}, {model}"))
    }
}

/// The switch port that a node is plugged into.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Uplink {
    /// The switch's name, or else its MAC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch: Option<Label>,
    /// The switch's name for the port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<Label>,
    /// The port's untagged VLAN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vlan: Option<u16>,
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use arpscope_notation::Mac;
    use serde_json::json;

    use super::*;
    use crate::State;

    fn binding(n: u8, state: State, last_seen: i64) -> Binding {
        Binding { last_seen, ..Binding::new(Ipv4Addr::new(198, 18, 0, n), Mac::ZERO, state, 900) }
    }

    fn machine(json: serde_json::Value) -> Machine {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_machine_has_a_last_seen_only_while_none_of_its_addresses_answers() {
        let [early, late, online] =
            [binding(1, State::Offline, 100), binding(2, State::Unknown, 200), binding(3, State::Online, 300)];
        let said = || machine(json!({"name": "a", "addresses": ["169.254.0.9", "fe80::1"]}));
        let absent = json!({"name": "a", "addresses": ["198.18.0.2", "fe80::1"], "lastSeen": timestamp(200), "unconfirmed": true});
        assert_eq!(json!(said().with_bindings(&[&early, &late])), absent);
        assert_eq!(
            json!(said().with_bindings(&[&early, &online])),
            json!({"name": "a", "addresses": ["198.18.0.3", "fe80::1"]})
        );
        assert_eq!(Machine::from_bindings([early, online].iter()), None);
    }

    #[test]
    fn a_title_names_the_maker_once() {
        let title = |json| machine(json).title(Some("Axis Communications AB"));
        assert_eq!(title(json!({"name": "lobby-cam", "model": "M3045-V"})).unwrap(), "lobby-cam, Axis M3045-V");
        assert_eq!(title(json!({"model": "AXIS M3045-V"})).unwrap(), "AXIS M3045-V");
        assert_eq!(title(json!({"type": "Camera"})), None);
    }
}

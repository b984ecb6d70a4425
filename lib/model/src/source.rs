//! The protocols that a machine's identity is learnt from.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// A protocol. Where two disagree on a fact, the earlier one here is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
pub enum Source {
    /// PROFINET's Discovery and Configuration Protocol.
    #[strum(serialize = "DCP")]
    Dcp,
    /// EtherNet/IP's ListIdentity.
    #[strum(serialize = "EtherNet/IP")]
    EtherNetIp,
    /// The Link Layer Discovery Protocol.
    #[strum(serialize = "LLDP")]
    Lldp,
    /// The Cisco Discovery Protocol.
    #[strum(serialize = "CDP")]
    Cdp,
    /// A DHCP client's request.
    #[strum(serialize = "DHCP")]
    Dhcp,
    /// Multicast DNS.
    #[strum(serialize = "mDNS")]
    Mdns,
    /// NetBIOS over TCP/IP.
    #[strum(serialize = "NetBIOS")]
    NetBios,
    /// A reverse look-up at the node's resolver.
    #[strum(serialize = "DNS")]
    Dns,
    /// WS-Discovery, which ONVIF uses.
    #[strum(serialize = "WS-Discovery")]
    WsDiscovery,
    /// UPnP's Simple Service Discovery Protocol.
    #[strum(serialize = "SSDP")]
    Ssdp,
    /// BACnet's I-Am.
    #[strum(serialize = "BACnet")]
    Bacnet,
    /// IPv6 neighbour discovery.
    #[strum(serialize = "NDP")]
    Ndp,
}

impl Source {
    /// Every source, the most trusted first.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The source's name in reports, metrics and rules.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A set of sources, written as `DHCP, mDNS`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sources(u16);

impl Sources {
    /// Whether the set is empty.
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    /// The set's members, the most trusted first.
    pub fn iter(self) -> impl Iterator<Item = Source> {
        Source::all().filter(move |&source| self.0 & 1 << source as u16 != 0)
    }

    /// Adds a source, and says whether it is new.
    pub fn insert(&mut self, source: Source) -> bool {
        let with = self.0 | 1 << source as u16;
        std::mem::replace(&mut self.0, with) != with
    }
}

impl FromIterator<Source> for Sources {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        Self(sources.into_iter().fold(0, |bits, source| bits | 1 << source as u16))
    }
}

impl fmt::Display for Sources {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.iter().map(Source::name).collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Sources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Deserialising skips the sources that only a later release knows.
impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Source::all().filter(|source| text.split(", ").any(|name| name == source.name())).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sources_are_written_in_order_and_unknown_ones_are_passed_over() {
        assert!(Source::all().enumerate().all(|(index, source)| source as usize == index));
        let sources: Sources = serde_json::from_value(json!("mDNS, Telepathy, DHCP")).unwrap();
        assert_eq!(json!(sources), "DHCP, mDNS");
    }
}

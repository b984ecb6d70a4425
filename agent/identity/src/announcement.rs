//! The information that one frame gives about one machine.

use std::net::{Ipv4Addr, Ipv6Addr};

use arpscope_model::{Facts, Label, Source, Uplink, Vlan};
use arpscope_notation::Mac;

/// A machine type, and the rank of the rule that gave it. An earlier rule has a lower rank, and wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TypeMatch {
    pub(crate) rank: usize,
    pub(crate) kind: Label,
}

/// More traits than this in one frame add nothing but work.
const MAX_TRAITS: usize = 16;
const MAX_ADDRESSES: usize = 8;

/// A machine's description of itself, from one frame. The type rules look at no other part of the frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SelfDescription {
    /// Every fact but the type, which the rules decide.
    pub(crate) facts: Facts,
    /// A name that a person has given the machine, besides its host name.
    pub(crate) chosen_name: Option<Label>,
    /// The host name may be only one of several that the machine answers to.
    pub(crate) may_be_alias: bool,
    /// Other hints at the machine's type: services, classes, capabilities and descriptions.
    pub(crate) traits: Vec<Label>,
}

impl SelfDescription {
    /// Sets the name, without `.local` or a trailing dot. A placeholder such as `localhost` counts as no name.
    pub(crate) fn set_name(&mut self, name: &[u8]) {
        let name = String::from_utf8_lossy(name);
        let name = name.trim_end_matches(['\0', '.']);
        let is_placeholder = |name: &Label| ["localhost", "localhost.localdomain", "(none)"].contains(&&**name);
        self.facts.name = Label::new(name.strip_suffix(".local").unwrap_or(name)).filter(|name| !is_placeholder(name));
    }

    pub(crate) fn add_trait(&mut self, text: &str) {
        if let Some(label) =
            Label::new(text).filter(|label| self.traits.len() < MAX_TRAITS && !self.traits.contains(label))
        {
            self.traits.push(label);
        }
    }
}

/// How far a DHCP client has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lease {
    Sought,
    Offered,
}

/// An LLDP or CDP neighbour's description of the link that it shares with this host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LinkInfo {
    /// The neighbour's port, if the neighbour is a switch.
    pub(crate) switch_port: Option<Uplink>,
    /// For how many seconds this information is valid.
    pub(crate) lifetime: u16,
    /// The MAC of the neighbour's chassis. The frame itself comes from the MAC of one port.
    pub(crate) chassis: Option<Mac>,
    pub(crate) management_address: Option<Ipv4Addr>,
}

/// The information that one frame gives about one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    /// The machine that the announcement is about.
    pub(crate) mac: Mac,
    pub(crate) source: Source,
    pub(crate) vlan: Option<Vlan>,
    pub(crate) said: SelfDescription,
    /// The packet's source address. The facts are about that address, which is not `mac`'s if a router forwarded the
    /// packet.
    pub(crate) sender: Option<Ipv4Addr>,
    /// An address that the machine says it has.
    pub(crate) claimed: Option<Ipv4Addr>,
    pub(crate) ipv6: Vec<Ipv6Addr>,
    pub(crate) lease: Option<Lease>,
    pub(crate) link: Option<LinkInfo>,
    /// Set by a [`crate::Classifier`].
    pub(crate) type_match: Option<TypeMatch>,
}

impl Announcement {
    pub(crate) fn new(mac: Mac, source: Source) -> Self {
        Self {
            mac,
            source,
            vlan: None,
            said: SelfDescription::default(),
            sender: None,
            claimed: None,
            ipv6: Vec::new(),
            lease: None,
            link: None,
            type_match: None,
        }
    }

    pub(crate) fn add_ipv6(&mut self, address: Ipv6Addr) {
        let is_unicast = !(address.is_unspecified() || address.is_loopback() || address.is_multicast());
        if is_unicast && self.ipv6.len() < MAX_ADDRESSES && !self.ipv6.contains(&address) {
            self.ipv6.push(address);
        }
    }

    /// The address that the announcement's name is for. None if it is for the whole machine.
    pub(crate) fn named_address(&self) -> Option<Ipv4Addr> {
        self.sender.or(self.claimed).filter(|_| matches!(self.source, Source::Mdns | Source::NetBios | Source::Dns))
    }

    /// The machine that the announcement is about.
    pub fn mac(&self) -> Mac {
        self.mac
    }

    /// The protocol.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The innermost tag among the frame's bytes.
    pub fn vlan(&self) -> Option<Vlan> {
        self.vlan
    }

    /// The IPv4 address that the announcement came from.
    pub fn sender(&self) -> Option<Ipv4Addr> {
        self.sender
    }
}

//! What one frame says of one machine.

use std::net::{Ipv4Addr, Ipv6Addr};

use arpscope_model::{Facts, Label, Source, Uplink, Vlan};
use arpscope_notation::Mac;

use crate::rules::Verdict;

/// More traits than this in one frame add nothing but work.
const MAX_TRAITS: usize = 16;
const MAX_ADDRESSES: usize = 8;

/// What a frame says of its machine. The rules look at nothing else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Said {
    /// All but the type, which the rules decide.
    pub(crate) facts: Facts,
    /// Whatever else hints at its type: services, classes, capabilities and descriptions.
    pub(crate) traits: Vec<Label>,
}

impl Said {
    /// Sets the name, without `.local` or a last dot. A placeholder is no name.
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

/// What a neighbour says of the link that it shares with this host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    /// Its port, if it is a switch.
    pub(crate) switch_port: Option<Uplink>,
    /// For how many seconds this holds.
    pub(crate) lifetime: u16,
    /// The MAC that it gives for itself as a whole. The frame is from that of one port.
    pub(crate) chassis: Option<Mac>,
    pub(crate) management_address: Option<Ipv4Addr>,
}

/// What one frame says of one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    /// The machine that it is about.
    pub(crate) mac: Mac,
    pub(crate) source: Source,
    pub(crate) vlan: Option<Vlan>,
    pub(crate) said: Said,
    /// The packet's source. The facts are that address's, which is not the MAC's if a router has passed them on.
    pub(crate) sender: Option<Ipv4Addr>,
    /// An address that it says that it has.
    pub(crate) claimed: Option<Ipv4Addr>,
    pub(crate) ipv6: Vec<Ipv6Addr>,
    pub(crate) lease: Option<Lease>,
    pub(crate) link: Option<Link>,
    /// Set by a [`crate::Classifier`].
    pub(crate) verdict: Option<Verdict>,
}

impl Announcement {
    pub(crate) fn new(mac: Mac, source: Source) -> Self {
        let (said, ipv6) = Default::default();
        Self {
            mac,
            source,
            vlan: None,
            said,
            sender: None,
            claimed: None,
            ipv6,
            lease: None,
            link: None,
            verdict: None,
        }
    }

    pub(crate) fn add_ipv6(&mut self, address: Ipv6Addr) {
        let is_unicast = !(address.is_unspecified() || address.is_loopback() || address.is_multicast());
        if is_unicast && self.ipv6.len() < MAX_ADDRESSES && !self.ipv6.contains(&address) {
            self.ipv6.push(address);
        }
    }

    /// The machine that it is about.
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

    /// The IPv4 address that it came from.
    pub fn sender(&self) -> Option<Ipv4Addr> {
        self.sender
    }
}

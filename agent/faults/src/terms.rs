//! What a lookout is told of its segment.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_model::Binding;
use arpscope_notation::{AddressSet, Mac};

/// A segment's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The interface's own MAC. None for a capture.
    pub own_mac: Option<Mac>,
    /// The addresses that belong on the segment. None if its subnets are not known.
    pub inside: Option<AddressSet>,
    /// The node's default gateways on the segment.
    pub gateways: Vec<Ipv4Addr>,
    /// How long a device may be silent. The times for which evidence counts are multiples of this.
    pub offline_after: Duration,
    /// How often the node asks for DHCP itself, if it does.
    pub dhcp_probe: Option<Duration>,
}

impl Default for Terms {
    fn default() -> Self {
        let offline_after = Duration::from_mins(2);
        Self { own_mac: None, inside: None, gateways: Vec::new(), offline_after, dhcp_probe: None }
    }
}

impl Terms {
    pub(crate) fn is_inside(&self, ip: Ipv4Addr) -> bool {
        self.inside.as_ref().is_some_and(|inside| inside.contains(ip))
    }

    pub(crate) fn is_outside(&self, ip: Ipv4Addr) -> bool {
        self.inside.as_ref().is_some_and(|inside| !inside.contains(ip))
    }

    /// How long it may take for evidence of DHCP to come again. Windows asks every five minutes.
    pub(crate) fn lull(&self) -> Duration {
        self.offline_after * 5
    }

    /// How long a state must last to be taken as the LAN's new normal.
    pub(crate) fn long_time(&self) -> Duration {
        self.offline_after * 30
    }
}

/// What ARP has proved on a segment.
pub trait Inventory {
    /// The MACs that have an address or had it, the current one first.
    fn holders(&self, ip: Ipv4Addr) -> Vec<Binding>;

    /// Whether a MAC has an address of the segment, or may have one that only another node watches.
    fn may_have_address(&self, mac: Mac) -> bool;

    /// Whether every address has been asked for.
    fn is_swept(&self) -> bool;
}

//! The sockets for learning what machines are, as `scan --identify` and the agent both use them.

mod questioner;

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    path::Path,
};

use arpscope_identity::{Announcement, Classifier, Rules};
use arpscope_scan::{Interface, Vendors};
use socket2::{Domain, InterfaceIndexOrAddress, Socket, Type};

pub(crate) use self::questioner::Questioner;
use crate::failure::{Failure, parse_file};

/// The built-in type rules, after those in `file` if one is named.
pub(crate) fn rules(file: Option<&Path>) -> Result<Rules, Failure> {
    file.map_or_else(|| Ok(Rules::default()), |path| parse_file(path, Rules::with_additions))
}

/// Gives an announcement its type.
pub(crate) fn classified(
    mut announcement: Announcement,
    classifier: &mut Classifier,
    vendors: &Vendors,
) -> Announcement {
    let vendor = vendors.lookup(announcement.mac());
    classifier.classify(&mut announcement, vendor.as_deref());
    announcement
}

/// Memberships of the multicast groups of mDNS, SSDP and WS-Discovery. Without them, a snooping switch withholds those
/// announcements.
///
/// The kernel reports the memberships by IGMP and MLD until this is dropped. The sockets are bound to no port.
pub(crate) struct Joins {
    _sockets: [Option<Socket>; 2],
}

impl Joins {
    /// Joins as many of the groups as possible. Failures are ignored, since a host may have no IPv6.
    pub(crate) fn new(interface: &Interface) -> Self {
        let [ipv4, ipv6] = [Domain::IPV4, Domain::IPV6].map(|domain| Socket::new(domain, Type::DGRAM, None).ok());
        if let Some(socket) = &ipv4 {
            for group in [Ipv4Addr::new(224, 0, 0, 251), Ipv4Addr::new(239, 255, 255, 250)] {
                let _ = socket.join_multicast_v4_n(&group, &InterfaceIndexOrAddress::Index(interface.index));
            }
        }
        if let Some(socket) = &ipv6 {
            for group in [0xfb, 0x0c] {
                let _ = socket.join_multicast_v6(&Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, group), interface.index);
            }
        }
        Self { _sockets: [ipv4, ipv6] }
    }
}

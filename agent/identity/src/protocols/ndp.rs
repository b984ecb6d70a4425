//! IPv6 neighbour discovery (RFC 4861), with duplicate address detection (RFC 4862).
//!
//! A hop limit of 255 proves that no router is between, so the source address is the sending MAC's own.

use std::net::Ipv6Addr;

use arpscope_model::Source;
use arpscope_notation::Mac;

use crate::Announcement;

const ROUTER_SOLICITATION: u8 = 133;
const ROUTER_ADVERTISEMENT: u8 = 134;
const NEIGHBOUR_SOLICITATION: u8 = 135;
const NEIGHBOUR_ADVERTISEMENT: u8 = 136;
/// A proxy must leave this flag of an advertisement clear.
const OVERRIDE: u8 = 0x20;

pub(super) fn parse(mac: Mac, from: Ipv6Addr, hop_limit: u8, icmp: &[u8]) -> Option<Announcement> {
    let (&[kind, 0, _, _, flags, _, lifetime @ ..], rest) =
        icmp.split_first_chunk::<8>().filter(|_| hop_limit == 255)?
    else {
        return None;
    };
    let target = || rest.first_chunk::<16>().map(|&target| Ipv6Addr::from(target));
    let mut announcement = Announcement::new(mac, Source::Ndp);
    announcement.add_ipv6(from);
    match kind {
        // A router advertisement with no lifetime is not from a default router. Streaming boxes send those, for their
        // Thread networks.
        ROUTER_ADVERTISEMENT if lifetime != [0, 0] => announcement.said.add_trait("router"),
        NEIGHBOUR_SOLICITATION if from.is_unspecified() => announcement.add_ipv6(target()?),
        NEIGHBOUR_ADVERTISEMENT if flags & OVERRIDE != 0 => announcement.add_ipv6(target()?),
        ROUTER_SOLICITATION | ROUTER_ADVERTISEMENT | NEIGHBOUR_SOLICITATION | NEIGHBOUR_ADVERTISEMENT => {}
        _ => return None,
    }
    (!announcement.ipv6.is_empty()).then_some(announcement)
}

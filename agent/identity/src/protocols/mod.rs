//! Dispatches a frame to its protocol's parser. Every protocol has a file, which says which machine its facts are
//! about.

pub(crate) mod bacnet;
mod cdp;
pub(crate) mod dcp;
mod dhcp;
pub(crate) mod dns;
pub(crate) mod enip;
mod lldp;
mod ndp;
pub(crate) mod netbios;
mod ssdp;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod ws_discovery;

use std::net::{IpAddr, Ipv4Addr};

use arpscope_model::{Label, Vlan};
use arpscope_notation::Mac;
use etherparse::{EtherType, NetSlice, SlicedPacket, TransportSlice};

use crate::Announcement;

const TAG_TYPES: [EtherType; 3] =
    [EtherType::VLAN_TAGGED_FRAME, EtherType::PROVIDER_BRIDGING, EtherType::VLAN_DOUBLE_TAGGED_FRAME];
/// An EtherType field with a value up to this is an IEEE 802.3 length instead.
const MAX_802_3_LENGTH: u16 = 1500;
/// The TTLs that IP stacks start a unicast packet with. A packet with any other TTL has been through a router.
const INITIAL_TTLS: [u8; 7] = [1, 30, 32, 60, 64, 128, 255];

/// A UDP datagram that seems not to have been routed.
pub(crate) struct Datagram<'a> {
    pub(crate) mac: Mac,
    pub(crate) from: IpAddr,
    pub(crate) payload: &'a [u8],
}

impl Datagram<'_> {
    /// An empty announcement from the datagram's sender.
    fn announcement(&self, source: arpscope_model::Source) -> Announcement {
        let mut announcement = Announcement::new(self.mac, source);
        match self.from {
            IpAddr::V4(address) => announcement.sender = Some(address).filter(|address| !address.is_unspecified()),
            IpAddr::V6(address) => announcement.add_ipv6(address),
        }
        announcement
    }

    /// Whether these URLs are another machine's, as in what a relay or a discovery proxy sends.
    fn points_elsewhere(&self, urls: &str) -> bool {
        let host = |url: &str| url.split_once("://")?.1.split([':', '/']).next()?.parse::<Ipv4Addr>().ok();
        let hosts: Vec<Ipv4Addr> = urls.split_whitespace().filter_map(host).collect();
        self.from.is_ipv4() && !hosts.is_empty() && !hosts.into_iter().any(|host| self.from == host)
    }
}

impl Announcement {
    /// Reads an Ethernet frame. None if the frame says nothing of any machine on this segment.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let (&[_, _, _, _, _, _, source @ .., high, low], payload) = frame.split_first_chunk::<14>()?;
        Self::parse_payload(Mac(source), u16::from_be_bytes([high, low]), payload)
    }

    /// Reads what follows a link-layer header.
    pub fn parse_payload(mac: Mac, mut ether_type: u16, mut payload: &[u8]) -> Option<Self> {
        let mut vlan = None;
        while TAG_TYPES.contains(&EtherType(ether_type)) {
            vlan = Vlan::in_tag(take_u16(&mut payload)? & 0xfff).or(vlan);
            ether_type = take_u16(&mut payload)?;
        }
        let announcement = match ether_type {
            lldp::ETHER_TYPE => lldp::parse(mac, payload),
            dcp::ETHER_TYPE => dcp::parse(mac, payload),
            ..=MAX_802_3_LENGTH => cdp::parse(mac, payload).or_else(|| bacnet::parse_llc(mac, payload)),
            _ if [EtherType::IPV4, EtherType::IPV6].contains(&EtherType(ether_type)) => parse_ip(mac, payload),
            _ => None,
        }?;
        let is_station = !announcement.mac.is_multicast() && announcement.mac != Mac::ZERO;
        is_station.then_some(Self { vlan, ..announcement })
    }
}

fn parse_ip(mac: Mac, packet: &[u8]) -> Option<Announcement> {
    let packet = SlicedPacket::from_ip(packet).ok()?;
    let (from, is_direct) = match packet.net? {
        NetSlice::Ipv4(ip) => {
            let header = ip.header();
            // Multicast starts with all sorts of TTLs. The directory checks the sender against the inventory.
            let is_direct = header.destination_addr().is_multicast() || INITIAL_TTLS.contains(&header.ttl());
            (IpAddr::V4(header.source_addr()), is_direct)
        }
        NetSlice::Ipv6(ip) => {
            let header = ip.header();
            if let Some(TransportSlice::Icmpv6(icmp)) = &packet.transport {
                return ndp::parse(mac, header.source_addr(), header.hop_limit(), icmp.slice());
            }
            let is_direct = header.hop_limit() == 255 || header.source_addr().is_unicast_link_local();
            (IpAddr::V6(header.source_addr()), is_direct)
        }
        NetSlice::Arp(_) => return None,
    };
    let TransportSlice::Udp(udp) = packet.transport? else { return None };
    if udp.destination_port() == dhcp::SERVER_PORT {
        // A client without an address can't have been routed, whatever TTL it starts with.
        return dhcp::parse(mac, udp.payload())
            .filter(|announcement| is_direct || from.is_unspecified() || announcement.mac == mac);
    }
    let datagram = is_direct.then_some(Datagram { mac, from, payload: udp.payload() })?;
    let parse = |port: u16| -> Option<fn(&Datagram<'_>) -> Option<Announcement>> {
        Some(match port {
            dns::MDNS_PORT => dns::parse_mdns,
            netbios::NAME_PORT => netbios::parse_name_service,
            netbios::DATAGRAM_PORT => netbios::parse_datagram,
            ssdp::PORT => ssdp::parse,
            ws_discovery::PORT => ws_discovery::parse,
            bacnet::PORT => bacnet::parse_ip,
            enip::PORT => enip::parse,
            _ => return None,
        })
    };
    parse(udp.destination_port()).or_else(|| parse(udp.source_port()))?(&datagram)
}

fn take_u16(bytes: &mut &[u8]) -> Option<u16> {
    take(bytes).map(u16::from_be_bytes)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The word after `Version` or `revision` in a description, if it has a digit.
fn version_in(description: &str) -> Option<Label> {
    let mut words = description.split([' ', ',', '\n']).filter(|word| !word.is_empty());
    words.find(|word| ["version", "revision", "fw:"].iter().any(|key| word.eq_ignore_ascii_case(key)))?;
    Label::new(words.take(2).find(|word| word.contains(|c: char| c.is_ascii_digit()))?)
}

//! The identify requests. A request is built as a whole frame for one machine, so the kernel sends no ARP for it.

use std::net::Ipv4Addr;

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use etherparse::{EtherType, PacketBuilder};

use crate::{
    ReverseQuery,
    protocols::{bacnet, dcp, dns, enip, netbios, ws_discovery},
};

/// Ethernet's shortest frame, with room for a tag that a switch may take off.
const PADDED_LEN: usize = 64;
/// A machine that routes must not pass a request on.
const TTL: u8 = 1;
/// An mDNS responder may ignore any other TTL (RFC 6762, section 11).
const MDNS_TTL: u8 = 255;

/// The sender of identify requests.
#[derive(Clone, Copy, Debug)]
pub struct Asker {
    mac: Mac,
    ip: Ipv4Addr,
    port: u16,
    vlan: Option<Vlan>,
}

impl Asker {
    /// `port` is the UDP port that answers go to, and `vlan` the tag to add.
    pub fn new(mac: Mac, ip: Ipv4Addr, port: u16, vlan: Option<Vlan>) -> Self {
        Self { mac, ip, port, vlan }
    }
}

/// The machine that a request is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addressee {
    /// The address at which the machine has answered ARP.
    pub ip: Ipv4Addr,
    /// The machine's MAC.
    pub mac: Mac,
}

impl Addressee {
    /// A machine at this address.
    pub fn new(ip: Ipv4Addr, mac: Mac) -> Self {
        Self { ip, mac }
    }
}

/// One question to one machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// A reverse look-up at the node's resolver.
    Dns,
    /// A reverse look-up at the machine's own mDNS port.
    Mdns,
    /// A NetBIOS node status request.
    NetBios,
    /// A WS-Discovery Probe for a computer or a printer.
    WsDiscovery,
    /// A WS-Discovery Probe for a camera.
    Onvif,
    /// An EtherNet/IP ListIdentity.
    EtherNetIp,
    /// A BACnet Who-Is.
    Bacnet,
    /// A PROFINET DCP Identify.
    Dcp,
}

impl Request {
    /// Every request, in the order in which a machine is sent them.
    pub const ALL: &[Self] = &[
        Self::Mdns,
        Self::NetBios,
        Self::WsDiscovery,
        Self::Onvif,
        Self::EtherNetIp,
        Self::Bacnet,
        Self::Dcp,
        Self::Dns,
    ];

    /// The request's frame. None for [`Self::Dns`], which is a [`ReverseQuery`] and goes through the kernel.
    pub fn frame(self, from: &Asker, to: Addressee) -> Option<Vec<u8>> {
        let (port, payload) = match self {
            Self::Dns => return None,
            Self::Dcp => return Some(ethernet(from, to.mac, dcp::ETHER_TYPE, &dcp::request())),
            Self::Mdns => (dns::MDNS_PORT, ReverseQuery::new(to.ip, to.mac).message(false)),
            Self::NetBios => (netbios::NAME_PORT, netbios::request()),
            Self::WsDiscovery => (ws_discovery::PORT, ws_discovery::request(ws_discovery::ProbeType::Device)),
            Self::Onvif => (ws_discovery::PORT, ws_discovery::request(ws_discovery::ProbeType::VideoTransmitter)),
            Self::EtherNetIp => (enip::PORT, enip::request()),
            Self::Bacnet => (bacnet::PORT, bacnet::REQUEST.to_vec()),
        };
        let mut packet = Vec::new();
        let ttl = if self == Self::Mdns { MDNS_TTL } else { TTL };
        // Every WS-Discovery target listens on the multicast group, and some on nothing else. The frame still goes to
        // one MAC.
        let destination = if port == ws_discovery::PORT { ws_discovery::GROUP } else { to.ip };
        let headers = PacketBuilder::ipv4(from.ip.octets(), destination.octets(), ttl).udp(from.port, port);
        headers.write(&mut packet, &payload).ok()?;
        Some(ethernet(from, to.mac, EtherType::IPV4.0, &packet))
    }
}

fn ethernet(from: &Asker, to: Mac, ether_type: u16, payload: &[u8]) -> Vec<u8> {
    let tag = from.vlan.map(|vlan| [EtherType::VLAN_TAGGED_FRAME.0.to_be_bytes(), vlan.id().to_be_bytes()].concat());
    let mut frame = [&to.0[..], &from.mac.0, &tag.unwrap_or_default(), &ether_type.to_be_bytes(), payload].concat();
    frame.resize(frame.len().max(PADDED_LEN), 0);
    frame
}

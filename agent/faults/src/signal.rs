//! The frames that can show a fault: DHCP (RFC 2131), router advertisements (RFC 4861) and VRRP (RFC 9568).

use std::net::{Ipv4Addr, Ipv6Addr};

use arpscope_model::{DHCP_PROBE_CLASS, Vlan};
use arpscope_notation::Mac;
use dhcproto::v4::{CLIENT_PORT, MessageType, Opcode, OptionCode, SERVER_PORT, borrowed::Message};
use etherparse::{EtherType, Icmpv6Type, IpNumber, NetSlice, SlicedPacket, TransportSlice};

/// A packet with this hop limit has been through no router.
const ON_LINK: u8 = 255;

/// What one frame says about the LAN's servers and routers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signal {
    /// The MAC that the frame came from.
    pub sender: Mac,
    /// The innermost tag among the frame's bytes.
    pub vlan: Option<Vlan>,
    pub(crate) content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// A client looks for a server.
    Discover {
        client: Mac,
    },
    Lease(Lease),
    /// A lifetime of 0 means that the sender is no default router.
    RouterAdvert {
        ip: Ipv6Addr,
        lifetime: u16,
    },
    /// The sender is the active router of a group that has these addresses.
    Vrrp {
        addresses: Vec<Ipv4Addr>,
    },
}

/// An address that a server has offered to a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lease {
    pub(crate) server: Ipv4Addr,
    pub(crate) address: Ipv4Addr,
    pub(crate) client: Mac,
    pub(crate) heard: HeardFrom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeardFrom {
    /// The client's request for the address. The server's own frames are often unicast, and so go unheard.
    Client,
    /// The server itself, which has this MAC.
    Server(Mac),
    /// A relay or a proxy, on behalf of the server.
    Relay,
}

impl Signal {
    /// Reads an Ethernet frame.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let (&[_, _, _, _, _, _, sender @ .., high, low], payload) = frame.split_first_chunk::<14>()?;
        Self::parse_payload(Mac(sender), u16::from_be_bytes([high, low]), payload)
    }

    pub(crate) fn parse_payload(sender: Mac, ether_type: u16, payload: &[u8]) -> Option<Self> {
        let packet = SlicedPacket::from_ether_type(EtherType(ether_type), payload).ok()?;
        let content = match (packet.net.as_ref()?, &packet.transport) {
            (NetSlice::Ipv4(ip), Some(TransportSlice::Udp(udp))) => {
                read_dhcp(sender, ip.header().source_addr(), udp.destination_port(), udp.payload())?
            }
            (NetSlice::Ipv4(ip), None) if (ip.payload().ip_number, ip.header().ttl()) == (IpNumber::VRRP, ON_LINK) => {
                read_vrrp(ip.payload().payload)?
            }
            (NetSlice::Ipv6(ip), Some(TransportSlice::Icmpv6(icmp))) => {
                let Icmpv6Type::RouterAdvertisement(advert) = icmp.icmp_type() else { return None };
                let from = ip.header().source_addr();
                // Hosts discard any other advertisement (RFC 4861, section 6.1.2).
                let is_valid = ip.header().hop_limit() == ON_LINK && from.is_unicast_link_local();
                is_valid.then_some(Content::RouterAdvert { ip: from, lifetime: advert.router_lifetime })?
            }
            _ => return None,
        };
        let vlan = packet.vlan_ids().iter().rev().find_map(|id| Vlan::in_tag(id.value()));
        (sender.can_be_held()).then_some(Self { sender, vlan, content })
    }
}

fn read_vrrp(packet: &[u8]) -> Option<Content> {
    // An advertisement of version 2 or 3.
    let (&[0x21 | 0x31, _, _, count, ..], rest) = packet.split_first_chunk::<8>()? else { return None };
    let addresses = rest.as_chunks::<4>().0.iter().take(count.into());
    Some(Content::Vrrp { addresses: addresses.map(|&octets| Ipv4Addr::from(octets)).collect() })
}

fn read_dhcp(sender: Mac, from: Ipv4Addr, to_port: u16, payload: &[u8]) -> Option<Content> {
    if ![SERVER_PORT, CLIENT_PORT].contains(&to_port) {
        return None;
    }
    let message = Message::new(payload).ok().filter(|message| message.hlen() == 6)?;
    let client = Mac(message.chaddr().try_into().ok()?);
    let option = |code: OptionCode| message.opts().find(|option| option.code() == code);
    let address_in = |code: OptionCode| Some(Ipv4Addr::from(<[u8; 4]>::try_from(option(code)?.data()).ok()?));
    let kind = MessageType::from(*option(OptionCode::MessageType)?.data().first()?);
    let is_relayed = !message.giaddr().is_unspecified();
    let lease = |address: Ipv4Addr, heard: HeardFrom| {
        let server = address_in(OptionCode::ServerIdentifier)?;
        // A PXE server offers 0.0.0.0, and so does the answer to an INFORM.
        (is_of_a_host(server) && is_of_a_host(address)).then_some(Content::Lease(Lease {
            server,
            address,
            client,
            heard,
        }))
    };
    match (message.opcode(), to_port, kind) {
        // What passes between a relay and its server may be about any other segment.
        (_, SERVER_PORT, _) if is_relayed => None,
        (Opcode::BootRequest, SERVER_PORT, MessageType::Discover) => {
            let is_probe = option(OptionCode::ClassIdentifier).is_some_and(|class| class.data() == DHCP_PROBE_CLASS);
            (!is_probe).then_some(Content::Discover { client })
        }
        // A client that has an address is renewing it, perhaps with the server of another network.
        (Opcode::BootRequest, SERVER_PORT, MessageType::Request) if message.ciaddr().is_unspecified() => {
            lease(address_in(OptionCode::RequestedIpAddress)?, HeardFrom::Client)
        }
        (Opcode::BootReply, CLIENT_PORT, MessageType::Offer | MessageType::Ack) => {
            let is_own = !is_relayed && address_in(OptionCode::ServerIdentifier) == Some(from);
            lease(message.yiaddr(), if is_own { HeardFrom::Server(sender) } else { HeardFrom::Relay })
        }
        _ => None,
    }
}

fn is_of_a_host(ip: Ipv4Addr) -> bool {
    !(ip.is_unspecified() || ip.is_broadcast() || ip.is_multicast() || ip.is_loopback())
}

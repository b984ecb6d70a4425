//! The DISCOVER that `dhcpProbe` sends. No REQUEST ever follows it, so it takes no lease.

use std::net::Ipv4Addr;

use arpscope_model::{DHCP_PROBE_CLASS, Vlan};
use arpscope_notation::Mac;
use dhcproto::{
    Encodable,
    v4::{CLIENT_PORT, DhcpOption, Flags, Message, MessageType, SERVER_PORT},
};
use etherparse::{PacketBuilder, VlanId};

/// Some relays drop a shorter message (RFC 1542, section 2.1).
const SHORTEST_MESSAGE: usize = 300;
const TTL: u8 = 64;

/// The whole frame. The client is the interface's own MAC, since a switch that snoops on DHCP drops any other.
pub fn discover(mac: Mac, vlan: Option<Vlan>, transaction: u32) -> Option<Vec<u8>> {
    let none = Ipv4Addr::UNSPECIFIED;
    let mut message = Message::new_with_id(transaction, none, none, none, none, &mac.0);
    // A broadcast offer is heard by every node.
    message.set_flags(Flags::default().set_broadcast());
    message.opts_mut().insert(DhcpOption::MessageType(MessageType::Discover));
    message.opts_mut().insert(DhcpOption::ClassIdentifier(DHCP_PROBE_CLASS.to_vec()));
    let mut payload = message.to_vec().ok()?;
    payload.resize(payload.len().max(SHORTEST_MESSAGE), 0);

    let ethernet = PacketBuilder::ethernet2(mac.0, Mac::BROADCAST.0);
    let [from, to] = [none, Ipv4Addr::BROADCAST].map(|ip| ip.octets());
    let ip = match vlan {
        Some(vlan) => ethernet.single_vlan(VlanId::try_new(vlan.id()).ok()?).ipv4(from, to, TTL),
        None => ethernet.ipv4(from, to, TTL),
    };
    let mut frame = Vec::new();
    ip.udp(CLIENT_PORT, SERVER_PORT).write(&mut frame, &payload).ok()?;
    Some(frame)
}

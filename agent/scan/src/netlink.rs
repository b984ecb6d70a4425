//! What the kernel knows about this host's network (rtnetlink(7)).
//!
//! It uses the rtnetlink crate's parsers without its async runtime: a scan sends its first probe
//! sooner, and the agent waits on netlink in the same `poll` as on its links.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    os::fd::{AsFd, BorrowedFd},
};

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use ipnet::Ipv4Net;
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::{
    AddressFamily, RouteNetlinkMessage as Message,
    address::{AddressAttribute, AddressMessage},
    link::{InfoData, InfoKind, InfoVlan, LinkAttribute, LinkFlags, LinkInfo, LinkLayerType, LinkMessage},
    neighbour::{NeighbourAddress, NeighbourAttribute, NeighbourMessage},
    route::{RouteAddress, RouteAttribute, RouteHeader, RouteMessage},
};
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_ROUTE};

use crate::interface::{Host, Interface, Kind};

/// Reads every link and its IPv4 addresses.
pub fn host() -> io::Result<Host> {
    let mut interfaces = Vec::new();
    dump(Message::GetLink(LinkMessage::default()), |message| {
        if let Message::NewLink(link) = message {
            interfaces.push(interface(link));
        }
    })?;
    let mut request = AddressMessage::default();
    request.header.family = AddressFamily::Inet;
    dump(Message::GetAddress(request), |message| {
        let Message::NewAddress(AddressMessage { header, attributes, .. }) = message else { return };
        let addresses = attributes.into_iter().filter_map(|attribute| match attribute {
            AddressAttribute::Local(IpAddr::V4(ip)) => Ipv4Net::new(ip, header.prefix_len).ok(),
            _ => None,
        });
        if let Some(interface) = interfaces.iter_mut().find(|interface| interface.index == header.index) {
            interface.addresses.extend(addresses);
        }
    })?;
    // A router's table can be huge, and matters only where eth0 won't do.
    let eth0_works = interfaces.iter().any(|interface| interface.name == "eth0" && interface.is_usable());
    let default_route = if eth0_works { None } else { default_routes()?.first().map(|route| route.index) };
    Ok(Host { interfaces, default_route })
}

fn interface(link: LinkMessage) -> Interface {
    let mut interface = Interface {
        index: link.header.index,
        up: link.header.flags.contains(LinkFlags::Up | LinkFlags::LowerUp),
        ..Interface::default()
    };
    let mut parent_is_elsewhere = false;
    for attribute in link.attributes {
        match attribute {
            LinkAttribute::IfName(name) => interface.name = name,
            LinkAttribute::Address(bytes) => interface.mac = Mac(bytes.try_into().unwrap_or_default()),
            LinkAttribute::Controller(index) => interface.master = Some(index),
            LinkAttribute::Link(index) => interface.parent = Some(index),
            LinkAttribute::LinkNetNsId(_) => parent_is_elsewhere = true,
            LinkAttribute::LinkInfo(infos) => {
                for info in infos {
                    match info {
                        LinkInfo::Kind(InfoKind::Vlan | InfoKind::MacVlan | InfoKind::IpVlan) => {
                            interface.kind = Kind::Stacked;
                        }
                        LinkInfo::Kind(InfoKind::Vxlan | InfoKind::Geneve | InfoKind::Dummy | InfoKind::Netkit) => {
                            interface.kind = Kind::Overlay;
                        }
                        LinkInfo::Data(InfoData::Vlan(details)) => {
                            interface.vlan = details.iter().find_map(|detail| match detail {
                                InfoVlan::Id(id) => Vlan::new(*id),
                                _ => None,
                            });
                        }
                        LinkInfo::Kind(InfoKind::Vrf) => interface.kind = Kind::NoArp,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    if parent_is_elsewhere || interface.kind != Kind::Stacked {
        interface.parent = None;
    }
    if link.header.link_layer_type != LinkLayerType::Ether || link.header.flags.contains(LinkFlags::Noarp) {
        interface.kind = Kind::NoArp;
    }
    interface
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DefaultRoute {
    metric: u32,
    /// Its interface's.
    index: u32,
    gateway: Option<Ipv4Addr>,
}

/// The gateways of the IPv4 default routes.
pub fn gateways() -> io::Result<Vec<Ipv4Addr>> {
    Ok(default_routes()?.into_iter().filter_map(|route| route.gateway).collect())
}

/// The IPv4 default routes, the preferred one first.
fn default_routes() -> io::Result<Vec<DefaultRoute>> {
    let mut request = RouteMessage::default();
    request.header.address_family = AddressFamily::Inet;
    let mut routes = Vec::new();
    dump(Message::GetRoute(request), |message| {
        let Message::NewRoute(RouteMessage { header, attributes, .. }) = message else { return };
        if header.destination_prefix_length == 0 && header.table == RouteHeader::RT_TABLE_MAIN {
            let (mut metric, mut index, mut gateway) = (0, None, None);
            for attribute in attributes {
                match attribute {
                    RouteAttribute::Priority(priority) => metric = priority,
                    RouteAttribute::Gateway(RouteAddress::Inet(address)) => gateway = Some(address),
                    RouteAttribute::Oif(output) => index = Some(output),
                    _ => {}
                }
            }
            routes.extend(index.map(|index| DefaultRoute { metric, index, gateway }));
        }
    })?;
    routes.sort_unstable();
    Ok(routes)
}

/// The kernel's ARP cache for one interface.
pub fn neighbours(interface: &Interface) -> io::Result<Vec<(Ipv4Addr, Mac)>> {
    let mut request = NeighbourMessage::default();
    request.header.family = AddressFamily::Inet;
    let mut neighbours = Vec::new();
    dump(Message::GetNeighbour(request), |message| {
        let Message::NewNeighbour(NeighbourMessage { header, attributes, .. }) = message else { return };
        let (mut ip, mut mac) = (None, None);
        for attribute in attributes {
            match attribute {
                NeighbourAttribute::Destination(NeighbourAddress::Inet(address)) => ip = Some(address),
                NeighbourAttribute::LinkLayerAddress(bytes) => mac = bytes.try_into().ok().map(Mac),
                _ => {}
            }
        }
        let station = |mac: &Mac| header.ifindex == interface.index && !mac.is_multicast() && *mac != Mac::ZERO;
        neighbours.extend(ip.zip(mac.filter(station)));
    })?;
    Ok(neighbours)
}

fn dump(request: Message, mut visit: impl FnMut(Message)) -> io::Result<()> {
    let socket = Socket::new(NETLINK_ROUTE)?;
    let mut request = NetlinkMessage::from(request);
    request.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    socket.send_to(&bytes, &SocketAddr::new(0, 0), 0)?;
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = datagram.as_slice();
        while let Some(&length) = rest.first_chunk() {
            let length = (u32::from_ne_bytes(length) as usize).next_multiple_of(4).clamp(4, rest.len());
            let (message, after) = rest.split_at(length);
            rest = after;
            match NetlinkMessage::<Message>::deserialize(message).map(|message| message.payload) {
                Ok(NetlinkPayload::InnerMessage(message)) => visit(message),
                Ok(NetlinkPayload::Done(_)) => return Ok(()),
                Ok(NetlinkPayload::Error(error)) => return Err(error.to_io()),
                // One exotic link that the parser doesn't know must not hide the others.
                Ok(_) | Err(_) => {}
            }
        }
    }
}

/// Becomes readable when a link, an address or a route changes.
pub struct Changes(Socket);

impl Changes {
    /// Opens the socket, which doesn't block.
    pub fn subscribe() -> io::Result<Self> {
        let groups = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV4_ROUTE;
        let mut socket = Socket::new(NETLINK_ROUTE)?;
        socket.bind(&SocketAddr::new(0, groups.cast_unsigned()))?;
        socket.set_non_blocking(true)?;
        Ok(Self(socket))
    }

    /// Discards the waiting notices and says whether there were any. An overrun counts as one.
    pub fn take(&self) -> bool {
        let notice =
            || self.0.recv(&mut &mut [0; 16][..], 0).map_or_else(|e| e.kind() != io::ErrorKind::WouldBlock, |_| true);
        (0..1024).take_while(|_| notice()).count() > 0
    }
}

impl AsFd for Changes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

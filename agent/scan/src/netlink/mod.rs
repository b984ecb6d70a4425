//! Reads this host's links, addresses, routes and neighbours from the kernel (rtnetlink(7)).
//!
//! This module uses the rtnetlink crate's parsers without its async runtime: a scan sends its first probe sooner, and
//! the agent waits on netlink in the same `poll` as on its links.

mod dump;

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    os::fd::{AsFd, BorrowedFd},
};

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use ipnet::Ipv4Net;
use netlink_packet_route::{
    AddressFamily, RouteNetlinkMessage as Message,
    address::{AddressAttribute, AddressMessage},
    link::{InfoData, InfoKind, InfoVlan, LinkAttribute, LinkFlags, LinkInfo, LinkLayerType, LinkMessage, Prop},
    neighbour::{NeighbourAddress, NeighbourAttribute, NeighbourMessage},
    route::{RouteAddress, RouteAttribute, RouteHeader, RouteMessage},
};
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_ROUTE};

use self::dump::dump;
use crate::interface::{Host, Interface, Kind};

/// Reads every link and its IPv4 addresses.
pub fn host() -> io::Result<Host> {
    let mut interfaces = dump(Message::GetLink(LinkMessage::default()), |message| {
        if let Message::NewLink(link) = message { Some(interface(link)) } else { None }
    })?;
    for (index, address) in addresses()? {
        if let Some(interface) = interfaces.iter_mut().find(|interface| interface.index == index) {
            interface.addresses.push(address);
        }
    }

    // A router's routing table can be huge, so it is read only if an interface has no subnet, or eth0 is unusable.
    let lacks_subnet = |interface: &Interface| interface.is_usable() && interface.is_alone();
    let unrouted: Vec<u32> =
        interfaces.iter().filter(|interface| lacks_subnet(interface)).map(|interface| interface.index).collect();
    let eth0_works = interfaces.iter().any(|interface| interface.name == "eth0" && interface.is_usable());
    let is_wanted = |route: &Route| {
        if route.is_default() { !eth0_works } else { route.is_subnet() && unrouted.contains(&route.index) }
    };
    let routes = if eth0_works && unrouted.is_empty() { Vec::new() } else { routes(is_wanted)? };
    for interface in &mut interfaces {
        let on_link = routes.iter().filter(|route| route.is_subnet() && route.index == interface.index);
        interface.on_link = on_link.map(|route| route.destination).collect();
    }
    Ok(Host { interfaces, default_route: routes.iter().find(|route| route.is_default()).map(|route| route.index) })
}

/// All IPv4 addresses, each with its interface's index.
fn addresses() -> io::Result<Vec<(u32, Ipv4Net)>> {
    let mut request = AddressMessage::default();
    request.header.family = AddressFamily::Inet;
    dump(Message::GetAddress(request), |message| {
        let Message::NewAddress(AddressMessage { header, attributes, .. }) = message else { return None };
        attributes.into_iter().find_map(|attribute| match attribute {
            AddressAttribute::Local(IpAddr::V4(ip)) => Some((header.index, Ipv4Net::new(ip, header.prefix_len).ok()?)),
            _ => None,
        })
    })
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
            LinkAttribute::PropList(properties) => {
                let altname = |property: Prop| if let Prop::AltIfName(name) = property { Some(name) } else { None };
                interface.altnames = properties.into_iter().filter_map(altname).collect();
            }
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
struct Route {
    metric: u32,
    /// The index of the route's interface.
    index: u32,
    destination: Ipv4Net,
    has_gateway: bool,
    /// None if there is no gateway, or the gateway is an IPv6 address.
    gateway: Option<Ipv4Addr>,
}

impl Route {
    fn is_default(&self) -> bool {
        self.destination.prefix_len() == 0
    }

    /// Whether the route leads straight to a LAN. A route wider than /8 is part of a default route, and a /32 only
    /// leads to a gateway.
    fn is_subnet(&self) -> bool {
        !self.has_gateway && (8..32).contains(&self.destination.prefix_len())
    }
}

/// The gateways of the IPv4 default routes.
pub fn gateways() -> io::Result<Vec<Ipv4Addr>> {
    Ok(routes(Route::is_default)?.into_iter().filter_map(|route| route.gateway).collect())
}

/// The gateway by which the main table reaches an address. None if the address is on-link or unreachable.
pub fn gateway_to(ip: Ipv4Addr) -> io::Result<Option<Ipv4Addr>> {
    let routes = routes(|route| route.destination.contains(&ip) && !ip.is_loopback())?;
    Ok(routes
        .iter()
        .min_by_key(|route| std::cmp::Reverse(route.destination.prefix_len()))
        .and_then(|route| route.gateway))
}

/// The main table's IPv4 routes that pass `is_wanted`, the lowest metric first.
fn routes(is_wanted: impl Fn(&Route) -> bool) -> io::Result<Vec<Route>> {
    let mut request = RouteMessage::default();
    request.header.address_family = AddressFamily::Inet;
    let mut routes = dump(Message::GetRoute(request), |message| {
        let Message::NewRoute(RouteMessage { header, attributes, .. }) = message else { return None };
        let mut metric = 0;
        let mut index = None;
        let mut network = Ipv4Addr::UNSPECIFIED;
        let mut gateway = None;
        let mut via = false;
        for attribute in attributes {
            match attribute {
                RouteAttribute::Priority(priority) => metric = priority,
                RouteAttribute::Destination(RouteAddress::Inet(address)) => network = address,
                RouteAttribute::Gateway(RouteAddress::Inet(address)) => gateway = Some(address),
                RouteAttribute::Via(_) => via = true,
                RouteAttribute::Oif(output) => index = Some(output),
                _ => {}
            }
        }
        let destination = Ipv4Net::new(network, header.destination_prefix_length).ok()?;
        let route = Route { metric, index: index?, destination, has_gateway: via || gateway.is_some(), gateway };
        (header.table == RouteHeader::RT_TABLE_MAIN && is_wanted(&route)).then_some(route)
    })?;
    routes.sort_unstable();
    Ok(routes)
}

/// The kernel's ARP cache for one interface.
pub fn neighbours(interface: &Interface) -> io::Result<Vec<(Ipv4Addr, Mac)>> {
    let mut request = NeighbourMessage::default();
    request.header.family = AddressFamily::Inet;
    dump(Message::GetNeighbour(request), |message| {
        let Message::NewNeighbour(NeighbourMessage { header, attributes, .. }) = message else { return None };
        let mut ip = None;
        let mut mac = None;
        for attribute in attributes {
            match attribute {
                NeighbourAttribute::Destination(NeighbourAddress::Inet(address)) => ip = Some(address),
                NeighbourAttribute::LinkLayerAddress(bytes) => mac = bytes.try_into().ok().map(Mac),
                _ => {}
            }
        }
        let station = |mac: &Mac| header.ifindex == interface.index && !mac.is_multicast() && *mac != Mac::ZERO;
        ip.zip(mac.filter(station))
    })
}

/// A netlink socket that becomes readable when a link, an address or a route changes.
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

//! This host's interfaces, and how a name, a glob or the default selects among them.

use std::net::Ipv4Addr;

use arpscope_model::Vlan;
use arpscope_notation::{AddressSet, Mac, Target, text::quoted};
use ipnet::Ipv4Net;
use wildmatch::WildMatch;

use crate::{Frame, Probe};

/// The name prefixes that container runtimes, CNI plugins and hypervisors give their links.
const CONTAINER_PREFIXES: [&str; 21] = [
    "antrea-",
    "azv",
    "cali",
    "cbr",
    "cilium_",
    "cni",
    "docker",
    "flannel",
    "genev_sys",
    "kube-",
    "lxc",
    "lxdbr",
    "nodelocaldns",
    "ovn",
    "ovs-",
    "podman",
    "tap",
    "veth",
    "virbr",
    "vnet",
    "weave",
];

/// Open vSwitch makes this link the master of all its physical ports. The link is always down, and carries nothing.
const OVS_DATAPATH: &str = "ovs-system";

/// The kind of device behind an interface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Ethernet,
    /// A VLAN or macvlan device on top of another link.
    Stacked,
    /// A tunnel or a dummy: Ethernet, but not to a LAN.
    Overlay,
    NoArp,
}

/// One network interface.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The interface's name, such as `eth0`.
    pub name: String,
    /// The kernel's interface index.
    pub index: u32,
    /// The interface's hardware address.
    pub mac: Mac,
    /// Whether the interface is administratively up and has a carrier.
    pub up: bool,
    /// The interface's own addresses, each with its subnet's prefix length.
    pub addresses: Vec<Ipv4Net>,
    /// The interface's alternative names, such as udev's `enp2s0`.
    pub(crate) altnames: Vec<String>,
    /// The networks that are routed to the interface with no gateway. Set only if its addresses are all /32.
    pub(crate) on_link: Vec<Ipv4Net>,
    pub(crate) kind: Kind,
    /// The index of the bridge or bond that this interface is a port of.
    pub(crate) master: Option<u32>,
    /// The index of the link that this interface is stacked on.
    pub(crate) parent: Option<u32>,
    /// The tag that the kernel adds, if this is a VLAN device.
    pub(crate) vlan: Option<Vlan>,
}

impl Interface {
    /// An Ethernet interface that is up.
    pub fn ethernet(name: &str, index: u32, mac: Mac, addresses: Vec<Ipv4Net>) -> Self {
        Self { name: name.to_owned(), index, mac, up: true, addresses, ..Self::default() }
    }

    /// The tag that the kernel adds, if this is a VLAN device.
    pub fn vlan(&self) -> Option<Vlan> {
        self.vlan
    }

    /// The subnets that the interface has an address in, sorted. If all its addresses are /32, the subnets come from
    /// its on-link routes.
    pub fn subnets(&self) -> Vec<Ipv4Net> {
        let own = self.addresses.iter().map(Ipv4Net::trunc);
        let unrouted = own.filter(|own| !self.on_link.iter().any(|route| route.contains(own)));
        let mut subnets: Vec<Ipv4Net> = unrouted.chain(self.on_link.iter().copied()).collect();
        subnets.sort_unstable();
        subnets.dedup();
        subnets
    }

    /// The usable addresses of all the interface's subnets.
    pub fn neighbourhood(&self) -> AddressSet {
        AddressSet::usable(self.subnets().into_iter().map(Target::Network))
    }

    /// Whether the interface has only /32 addresses and no on-link routes, so that its subnets hold no other host.
    pub fn is_alone(&self) -> bool {
        !self.addresses.is_empty()
            && self.subnets().iter().all(|subnet| self.addresses.contains(subnet) && subnet.prefix_len() == 32)
    }

    fn is_for_containers(&self) -> bool {
        // Docker names its bridges after their networks' IDs, and OVN has br-int and br-tun. Other bridges, such as
        // br-lan, face a LAN.
        let is_id = |suffix: &str| suffix.len() == 12 && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
        self.name.strip_prefix("br-").is_some_and(|suffix| is_id(suffix) || ["int", "tun"].contains(&suffix))
            || CONTAINER_PREFIXES.iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// Fails with the reason why the interface can't be scanned. An interface that is only listened on needs no
    /// address.
    pub fn check(&self, needs_address: bool) -> Result<(), Unusable> {
        match self {
            Self { kind: Kind::NoArp, .. } => Err(Unusable::NoArp(self.name.clone())),
            Self { up: false, .. } => Err(Unusable::Down(self.name.clone())),
            _ if needs_address && self.addresses.is_empty() => Err(Unusable::NoAddress(self.name.clone())),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_usable(&self) -> bool {
        self.check(true).is_ok()
    }
}

/// Why an interface can't be scanned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// No interface has this name.
    #[error("there is no interface named {}", quoted(.0))]
    Missing(String),
    /// The interface is administratively down, or has no carrier.
    #[error("{0} is down")]
    Down(String),
    /// There is no address to ask from, or no subnet to watch.
    #[error("{0} has no IPv4 address")]
    NoAddress(String),
    /// The interface is a loopback, a tunnel or the like.
    #[error("{0} is not an Ethernet interface, so it has no ARP")]
    NoArp(String),
}

/// All interfaces of this host at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// The interfaces, in the kernel's order.
    pub interfaces: Vec<Interface>,
    /// The index of the default route's interface.
    pub default_route: Option<u32>,
}

impl Host {
    /// The interface with exactly this name, or with it among its altnames.
    pub fn named(&self, name: &str) -> Option<&Interface> {
        self.interfaces
            .iter()
            .find(|interface| interface.name == name || interface.altnames.iter().any(|other| other == name))
    }

    /// A copy of `interface` with the addresses that this host has on `vlan`. None unless a VLAN device for that VLAN
    /// has an address.
    pub fn on_vlan(&self, interface: &Interface, vlan: Vlan) -> Option<Interface> {
        let is_device = |device: &&Interface| device.parent == Some(interface.index) && device.vlan == Some(vlan);
        let device = self.interfaces.iter().filter(is_device).find(|device| !device.addresses.is_empty())?;
        Some(Interface { addresses: device.addresses.clone(), on_link: device.on_link.clone(), ..interface.clone() })
    }

    /// Whether a MAC is one of this host's, so that a second NIC on the same LAN is not taken for another machine. A
    /// router group's virtual MAC doesn't count: every member has it, and this host may be only a standby.
    pub fn owns(&self, mac: Mac) -> bool {
        self.macs().any(|own| own == mac)
    }

    /// The interfaces' MACs, without the virtual ones, which other machines have too.
    pub fn macs(&self) -> impl Iterator<Item = Mac> {
        self.interfaces.iter().map(|interface| interface.mac).filter(|mac| !mac.is_virtual())
    }

    fn indexed(&self, index: u32) -> Option<&Interface> {
        self.interfaces.iter().find(|interface| interface.index == index)
    }

    /// Follows `step` from link to link, and returns the last one. The kernel stacks at most eight links.
    fn follow<'a>(&'a self, start: &'a Interface, step: impl Fn(&Interface) -> Option<u32>) -> &'a Interface {
        let next = |&interface: &&'a Interface| self.indexed(step(interface)?).filter(|next| next.kind != Kind::NoArp);
        std::iter::successors(Some(start), next).take(8).last().unwrap_or(start)
    }

    /// eth0, or the bridge or bond that it is a port of.
    pub fn eth0(&self) -> Option<&Interface> {
        let eth0 = self.named("eth0")?;
        let top = self.follow(eth0, |interface| interface.master);
        if top.name == OVS_DATAPATH { self.ovs_bridge(eth0) } else { Some(top) }
    }

    /// The Open vSwitch bridge that a port is on. The kernel doesn't report this, so the bridge is found by its MAC,
    /// which it takes from one of its ports.
    fn ovs_bridge(&self, port: &Interface) -> Option<&Interface> {
        self.matching("*").into_iter().find(|bridge| bridge.mac == port.mac && bridge.kind == Kind::Ethernet)
    }

    /// The default route's interface.
    pub fn default_routes(&self) -> Option<&Interface> {
        self.indexed(self.default_route?)
    }

    /// The interfaces that face a LAN and match a glob.
    pub fn matching(&self, glob: &str) -> Vec<&Interface> {
        let glob = WildMatch::new(glob);
        let faces_a_lan = |interface: &&Interface| {
            matches!(interface.kind, Kind::Ethernet | Kind::Stacked)
                && self.follow(interface, |interface| interface.master).index == interface.index
                && !interface.is_for_containers()
        };
        self.interfaces.iter().filter(faces_a_lan).filter(|interface| glob.matches(&interface.name)).collect()
    }

    /// Identifies the switch port that an interface's frames leave by. Interfaces on the same port share one rate
    /// limit.
    pub fn port(&self, interface: &Interface) -> u32 {
        let lowest = self.follow(interface, |interface| interface.parent);
        self.follow(lowest, |interface| interface.master).index
    }

    /// Lists the interfaces that could be scanned, for the advice in an error message.
    pub fn alternatives(&self) -> String {
        let usable = self.interfaces.iter().filter(|interface| interface.is_usable());
        let list: Vec<String> =
            usable.take(16).map(|usable| format!("{} ({})", usable.name, usable.addresses[0])).collect();
        if list.is_empty() {
            "no interface is up with an IPv4 address".to_owned()
        } else {
            format!("usable interfaces: {}", list.join(", "))
        }
    }
}

/// The sender of probes. Turns them into frames from an interface's own MAC and address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    mac: Mac,
    vlan: Option<Vlan>,
    /// The address to ask from in each subnet, narrowest first.
    sources: Vec<Ipv4Net>,
    fallback: Ipv4Addr,
}

impl Origin {
    /// Returns None if there is no address to send from. 0.0.0.0 is used only if `source` names it.
    pub fn new(interface: &Interface, vlan: Option<Vlan>, source: Option<Ipv4Addr>) -> Option<Self> {
        let mut sources = if source.is_some() { Vec::new() } else { interface.addresses.clone() };
        let fallback = source.or(sources.first().map(Ipv4Net::addr))?;
        sources.sort_by_key(|address| std::cmp::Reverse(address.prefix_len()));
        Some(Self { mac: interface.mac, vlan, sources, fallback })
    }

    /// The sender addresses that probes may have.
    pub fn sources(&self) -> impl Iterator<Item = Ipv4Addr> {
        self.sources.iter().map(Ipv4Net::addr).chain([self.fallback])
    }

    /// The sender address for a probe. One inside the target's subnet is chosen, since a device may answer no other
    /// (`arp_ignore=2`). If the target is one of this host's addresses, a different one is preferred, since a Linux
    /// rival ignores a request from an address that it holds.
    pub fn source_for(&self, target: Ipv4Addr) -> Ipv4Addr {
        let sources = self.sources.iter().filter(|subnet| subnet.contains(&target)).map(Ipv4Net::addr);
        sources.min_by_key(|&source| source == target).unwrap_or(self.fallback)
    }

    /// The frame for a probe.
    pub fn frame(&self, probe: Probe) -> Frame {
        Frame::request(probe, self.mac, self.source_for(probe.ip), self.vlan)
    }

    /// The sender MAC of the probes.
    pub fn mac(&self) -> Mac {
        self.mac
    }

    /// The VLAN tag that is added to the probes.
    pub fn vlan(&self) -> Option<Vlan> {
        self.vlan
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observation;

    fn link(index: u32, name: &str) -> Interface {
        Interface::ethernet(name, index, Mac([2, 0, 0, 0, 0, 1]), Vec::new())
    }

    fn bridged_host() -> Host {
        let interfaces = vec![
            Interface { master: Some(2), ..link(1, "eth0") },
            link(2, "br0"),
            link(3, "docker0"),
            link(4, "cni0"),
            link(5, "cali12ab"),
            Interface { kind: Kind::Overlay, ..link(6, "overlay") },
            Interface { kind: Kind::Stacked, parent: Some(1), ..link(7, "eth0.10") },
            link(8, "eth1"),
        ];
        Host { interfaces, default_route: Some(8) }
    }

    #[test]
    fn eth0_means_its_bridge() {
        assert_eq!(bridged_host().eth0().unwrap().name, "br0");
    }

    #[test]
    fn under_open_vswitch_eth0_means_the_bridge_that_has_its_mac() {
        let other = |index, name| Interface { mac: Mac([2, 0, 0, 0, 0, 9]), ..link(index, name) };
        let mut interfaces = vec![Interface { master: Some(2), ..link(1, "eth0") }, other(2, "ovs-system")];
        interfaces.extend([other(3, "br-int"), other(4, "br-0123456789ab"), other(5, "br-lan"), link(6, "br-ex")]);
        let host = Host { interfaces, default_route: None };
        assert_eq!(host.eth0().unwrap().name, "br-ex");
        assert_eq!(host.matching("br*").iter().map(|bridge| bridge.index).collect::<Vec<_>>(), [5, 6]);
    }

    #[test]
    fn a_vlan_device_gives_the_hosts_addresses_on_its_vlan() {
        let addresses = vec!["198.18.30.5/24".parse().unwrap()];
        let vlan = Vlan::new(30);
        let device = Interface { parent: Some(1), vlan, addresses: addresses.clone(), ..link(2, "eth0.30") };
        let host = Host { interfaces: vec![link(1, "eth0"), device], default_route: None };
        let on =
            |id| host.on_vlan(&host.interfaces[0], Vlan::new(id).unwrap()).map(|eth0| (eth0.index, eth0.addresses));
        assert_eq!([on(30), on(40)], [Some((1, addresses)), None]);
    }

    #[test]
    fn a_glob_skips_container_and_enslaved_links() {
        let host = bridged_host();
        let names: Vec<&str> = host.matching("*").iter().map(|interface| interface.name.as_str()).collect();
        assert_eq!(names, ["br0", "eth0.10", "eth1"]);
    }

    #[test]
    fn a_vlan_shares_its_parents_port() {
        let host = bridged_host();
        assert_eq!(["eth0", "br0", "eth0.10", "eth1"].map(|name| host.port(host.named(name).unwrap())), [2, 2, 2, 8]);
    }

    #[test]
    fn each_subnet_is_asked_from_its_own_address() {
        let addresses =
            ["198.18.0.11/24", "198.18.1.11/24", "198.18.1.100/32"].map(|address| address.parse().unwrap()).to_vec();
        let origin = Origin::new(&Interface { addresses, ..link(1, "eth0") }, None, None).unwrap();
        for (target, source) in [
            ("198.18.1.5", "198.18.1.11"),
            ("198.18.0.5", "198.18.0.11"),
            ("198.18.9.5", "198.18.0.11"),
            ("198.18.1.100", "198.18.1.11"),
        ] {
            let frame = origin.frame(Probe::broadcast(target.parse().unwrap()));
            assert_eq!(Observation::parse(frame.bytes()).unwrap().ip.to_string(), source);
        }
    }

    #[test]
    fn nothing_is_asked_from_no_address_unless_the_user_says_so() {
        assert_eq!(Origin::new(&link(1, "eth0"), None, None), None);
        assert!(Origin::new(&link(1, "eth0"), None, Some(Ipv4Addr::UNSPECIFIED)).is_some());
    }
}

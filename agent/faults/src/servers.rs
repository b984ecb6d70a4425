//! The DHCP servers of a segment, and which of them should not be there.

use std::{
    collections::VecDeque,
    net::{IpAddr, Ipv4Addr},
    time::{Duration, Instant},
};

use arpscope_model::{Evidence, FaultKind, State};
use arpscope_notation::Mac;
use arpscope_scan::Now;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::{
    Inventory, Terms,
    gateways::Gateways,
    signal::{HeardFrom, Lease},
};

const MAX_SERVERS: usize = 16;
const MAX_OUTSIDERS: usize = 32;
/// For this many seconds after a lease, another server counts as a second one. Renewals are unicast, so a small LAN may
/// show only one lease a day.
const SERVES_FOR: i64 = 86_400;
/// Home routers have subnets of up to this size. A server that is further from its leases is taken to be relayed.
const WIDEST_HOME_SUBNET: u8 = 22;

/// A server that leases the segment's own addresses, as a checkpoint keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownServer {
    /// The server's identifier.
    pub ip: Ipv4Addr,
    last_lease: i64,
}

/// Where a server is, from the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Whereabouts {
    Elsewhere,
    LikelyHere,
    Relayed,
    Here,
}

/// What a server has done lately.
struct Activity {
    last_lease: Instant,
    /// The last lease, or the last ARP frame from the server's address.
    last_sign: Instant,
    leases: Ipv4Net,
    leases_outside: bool,
    clients: Vec<Mac>,
}

struct Server {
    ip: Ipv4Addr,
    mac: Option<Mac>,
    whereabouts: Whereabouts,
    /// When the server last leased an address that may be of this segment, in seconds since 1970.
    leased_inside_at: Option<i64>,
    activity: Option<Activity>,
}

impl Server {
    fn new(ip: Ipv4Addr) -> Self {
        Self { ip, mac: None, whereabouts: Whereabouts::Elsewhere, leased_inside_at: None, activity: None }
    }

    fn is_on_lan(&self) -> bool {
        matches!(self.whereabouts, Whereabouts::LikelyHere | Whereabouts::Here)
    }

    fn is_same_machine(&self, other: &Self) -> bool {
        self.ip == other.ip || (self.mac.is_some() && self.mac == other.mac)
    }

    fn leases_outside(&self) -> bool {
        self.activity.as_ref().is_some_and(|activity| activity.leases_outside)
    }

    /// Whether the server is one of those that the segment's machines depend on.
    fn serves_inside(&self, inventory: &impl Inventory, now: Now) -> bool {
        let has_gone = inventory.holders(self.ip).first().is_some_and(|holder| holder.state == State::Offline);
        self.leased_inside_at.is_some_and(|at| now.unix - at < SERVES_FOR) && !self.leases_outside() && !has_gone
    }

    fn evidence(&self, other: Option<&Self>) -> Option<Evidence> {
        let activity = self.activity.as_ref()?;
        Some(Evidence {
            leases: Some(activity.leases),
            clients: activity.clients.clone(),
            other_server: other.map(|other| other.ip),
            ..Evidence::new(FaultKind::RogueDhcpServer, Some(self.ip.into()), self.mac)
        })
    }
}

fn network_of(ip: Ipv4Addr, prefix_length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(ip, prefix_length).trunc()
}

#[derive(Default)]
pub(crate) struct Servers {
    /// In the order in which they were first heard.
    all: Vec<Server>,
    /// The latest ARP senders that have no address of the segment. A server checks an address before it offers it.
    outsiders: VecDeque<(Ipv4Addr, Mac)>,
}

impl Servers {
    /// Whether the segment has ever had DHCP.
    pub(crate) fn have_served(&self) -> bool {
        self.all.iter().any(|server| server.leased_inside_at.is_some())
    }

    pub(crate) fn known(&self) -> Vec<KnownServer> {
        let known = |server: &Server| Some(KnownServer { ip: server.ip, last_lease: server.leased_inside_at? });
        self.all.iter().filter_map(known).collect()
    }

    /// A server's record. If there is no room, an idle or relayed server gives way, but never one that may be at fault.
    fn server(&mut self, ip: Ipv4Addr) -> Option<&mut Server> {
        if let Some(index) = self.all.iter().position(|server| server.ip == ip) {
            return self.all.get_mut(index);
        }
        if self.all.len() >= MAX_SERVERS {
            // The latest goes, and never the LAN's first server, so that a flood of forged ones displaces only its own kind.
            let own = self.known().first().map(|server| server.ip);
            let may_go = |server: &Server| Some(server.ip) != own && (server.activity.is_none() || !server.is_on_lan());
            self.all.remove(self.all.iter().rposition(may_go)?);
        }
        Some(self.all.push_mut(Server::new(ip)))
    }

    pub(crate) fn resume_known(&mut self, known: KnownServer) {
        if let Some(server) = self.server(known.ip) {
            server.leased_inside_at = server.leased_inside_at.max(Some(known.last_lease));
        }
    }

    pub(crate) fn resume(&mut self, evidence: &Evidence, now: Now) {
        let (Some(IpAddr::V4(ip)), Some(leases)) = (evidence.fault.ip, evidence.leases) else { return };
        if let Some(other) = evidence.other_server {
            for ip in if evidence.came_first { [ip, other] } else { [other, ip] } {
                self.resume_known(KnownServer { ip, last_lease: now.unix });
            }
        }
        let Some(server) = self.server(ip) else { return };
        server.mac = server.mac.or(evidence.fault.mac);
        server.whereabouts = server.whereabouts.max(Whereabouts::LikelyHere);
        server.activity.get_or_insert(Activity {
            last_lease: now.mono,
            last_sign: now.mono,
            leases,
            leases_outside: evidence.other_server.is_none(),
            clients: evidence.clients.clone(),
        });
    }

    pub(crate) fn on_lease(&mut self, lease: Lease, terms: &Terms, now: Now) {
        let outsider = self.outsiders.iter().find(|&&(ip, _)| ip == lease.server).map(|&(_, mac)| mac);
        let is_near = network_of(lease.server, WIDEST_HOME_SUBNET).contains(&lease.address);
        let is_outside = terms.is_outside(lease.address);
        // A relayed server may be in the next subnet, so being near a lease of this one proves nothing.
        let seems_local = terms.is_inside(lease.server) || (is_near && !terms.is_inside(lease.address));
        let (whereabouts, mac) = match lease.heard {
            HeardFrom::Server(mac) => (Whereabouts::Here, Some(mac)),
            _ if outsider.is_some() => (Whereabouts::Here, outsider),
            HeardFrom::Relay => (Whereabouts::Relayed, None),
            HeardFrom::Client if seems_local => (Whereabouts::LikelyHere, None),
            HeardFrom::Client => (Whereabouts::Elsewhere, None),
        };
        let Some(server) = self.server(lease.server) else { return };
        server.whereabouts = server.whereabouts.max(whereabouts);
        server.mac = mac.or(server.mac);
        if !is_outside {
            server.leased_inside_at = Some(now.unix);
        }
        let activity = server.activity.get_or_insert_with(|| Activity {
            last_lease: now.mono,
            last_sign: now.mono,
            leases: network_of(lease.address, 24),
            leases_outside: false,
            clients: Vec::new(),
        });
        activity.last_lease = now.mono;
        activity.last_sign = now.mono;
        activity.leases_outside |= is_outside;
        while !activity.leases.contains(&lease.address) {
            activity.leases = activity.leases.supernet().unwrap_or_default();
        }
        let has_room = activity.clients.len() < Evidence::MAX_CLIENTS;
        if lease.heard == HeardFrom::Client && has_room && !activity.clients.contains(&lease.client) {
            activity.clients.push(lease.client);
        }
    }

    pub(crate) fn on_arp(&mut self, ip: Ipv4Addr, mac: Mac, terms: &Terms, now: Now) {
        let is_outside = terms.is_outside(ip);
        if is_outside && !self.outsiders.contains(&(ip, mac)) {
            self.outsiders.truncate(MAX_OUTSIDERS - 1);
            self.outsiders.push_front((ip, mac));
        }
        let Some(server) = self.all.iter_mut().find(|server| server.ip == ip) else { return };
        server.mac.get_or_insert(mac);
        if is_outside {
            server.whereabouts = Whereabouts::Here;
        }
        if let Some(activity) = &mut server.activity {
            activity.last_sign = now.mono;
        }
    }

    /// Forgets what has not happened again for long, and learns the MACs that the inventory has.
    fn update(&mut self, terms: &Terms, inventory: &impl Inventory, now: Now) {
        // One probe may be lost.
        let two_probes = terms.dhcp_probe.map_or(Duration::ZERO, |interval| interval * 5 / 2);
        for server in &mut self.all {
            let is_over = |activity: &mut Activity| {
                now.mono >= activity.last_lease + two_probes
                    && (now.mono >= activity.last_sign + terms.lull()
                        || now.mono >= activity.last_lease + terms.long_time())
            };
            if server.activity.take_if(is_over).is_some() {
                // The next server at this address may be another machine.
                *server = Server { leased_inside_at: server.leased_inside_at, ..Server::new(server.ip) };
            }
            if server.mac.is_none() {
                let holder = inventory.holders(server.ip).into_iter().next();
                server.mac = holder.filter(|holder| holder.state == State::Online).map(|holder| holder.mac);
            }
        }
        self.all.retain(|server| server.activity.is_some() || server.leased_inside_at.is_some());
    }

    pub(crate) fn review(
        &mut self,
        terms: &Terms,
        gateways: &Gateways,
        inventory: &impl Inventory,
        now: Now,
    ) -> Vec<Evidence> {
        self.update(terms, inventory, now);
        let is_gateway = |server: &Server| {
            terms.gateways.contains(&server.ip) || server.mac.is_some_and(|mac| gateways.has_mac(mac))
        };
        let is_suspect = |server: &&Server| server.is_on_lan() && !is_gateway(server);
        let outside = self.all.iter().filter(is_suspect).filter(|server| server.leases_outside());
        let mut found: Vec<Evidence> = outside.filter_map(|server| server.evidence(None)).collect();

        // The LAN's own server is the gateway, or a relayed one, or else the first that was heard.
        let inside: Vec<&Server> = self.all.iter().filter(|server| server.serves_inside(inventory, now)).collect();
        let is_above_suspicion =
            |server: &&&Server| is_gateway(server) || (server.activity.is_some() && !server.is_on_lan());
        let Some(&first) = inside.iter().find(is_above_suspicion).or(inside.first()) else { return found };
        let seconds = inside.iter().copied().filter(is_suspect).filter(|server| !server.is_same_machine(first));
        let seconds: Vec<&Server> = seconds.filter(|server| server.activity.is_some()).collect();
        found.extend(seconds.iter().filter_map(|server| server.evidence(Some(first))));
        if let Some(second) = seconds.first().filter(|_| is_suspect(&first)) {
            found.extend(first.evidence(Some(second)).map(|evidence| Evidence { came_first: true, ..evidence }));
        }
        found
    }
}

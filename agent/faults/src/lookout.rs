//! The lookout, which passes each frame to the parts that it concerns.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_model::{Event, Evidence, FaultKind};
use arpscope_scan::{Now, Observation};

use crate::{
    Inventory, KnownServer, Signal, Terms,
    askers::Askers,
    docket::Docket,
    echoes::Echoes,
    gateways::Gateways,
    routers::Routers,
    servers::Servers,
    signal::{Content, HeardFrom},
};

/// Watches one segment for faults.
#[derive(Default)]
pub struct Lookout {
    terms: Terms,
    servers: Servers,
    askers: Askers,
    routers: Routers,
    gateways: Gateways,
    echoes: Echoes,
    docket: Docket,
}

impl Lookout {
    /// How often to call [`Self::review`].
    pub const REVIEW: Duration = Duration::from_secs(1);

    /// Sets the terms. A default route vanishes for a moment with its link or its lease, so no gateway means the last ones.
    pub fn set_terms(&mut self, mut terms: Terms) {
        if terms.gateways.is_empty() {
            terms.gateways = std::mem::take(&mut self.terms.gateways);
        }
        self.gateways.set_addresses(&terms.gateways);
        self.terms = terms;
    }

    /// Goes on from an earlier process's faults and servers, with no events. Set the terms before calling this.
    pub fn resume<'a>(&mut self, faults: impl IntoIterator<Item = &'a Evidence>, servers: &[KnownServer], now: Now) {
        for &server in servers {
            self.servers.resume_known(server);
        }
        for evidence in faults {
            match evidence.fault.kind {
                FaultKind::RogueDhcpServer => self.servers.resume(evidence, now),
                FaultKind::RogueRouter => self.routers.resume(evidence, &self.terms, now.mono),
                FaultKind::GatewayChanged => self.gateways.resume(evidence),
                FaultKind::DhcpSilent | FaultKind::Loop => {}
                FaultKind::Other => continue,
            }
            self.docket.resume(evidence, &self.terms, now.mono);
        }
    }

    /// Whether frames are going round a loop now. Any frame may then be an old one, and any broadcast feeds the storm.
    pub fn is_storming(&self) -> bool {
        self.echoes.is_storming()
    }

    /// Notes that the agent is sending an ARP request for an address.
    pub fn on_probe_sent(&mut self, target: Ipv4Addr) {
        if let Some(own_mac) = self.terms.own_mac {
            self.echoes.on_sent(own_mac, target);
        }
    }

    /// Learns from an ARP frame, the node's own included.
    pub fn hear_arp(&mut self, heard: &Observation, now: Now) {
        if let Some(target) = heard.sought {
            self.echoes.on_request(heard.mac, target, &self.terms, now.mono);
        }
        if !self.is_storming() {
            self.servers.on_arp(heard.ip, heard.mac, &self.terms, now);
        }
    }

    /// Learns from any other frame.
    pub fn hear(&mut self, signal: &Signal, now: Now) {
        if self.is_storming() {
            return;
        }
        match signal.content {
            Content::Discover { client } => self.askers.on_discover(client, now.mono),
            Content::Lease(lease) => {
                self.servers.on_lease(lease, &self.terms, now);
                self.askers.on_answered(lease.client);
                if lease.heard == HeardFrom::Client && !self.terms.is_outside(lease.address) {
                    self.askers.on_lease_taken();
                }
            }
            Content::RouterAdvert { ip, lifetime } => {
                self.routers.on_advert(signal.sender, ip, Duration::from_secs(lifetime.into()), now.mono);
            }
            Content::Vrrp { ref addresses } => self.gateways.on_vrrp(signal.sender, addresses),
        }
    }

    /// Begins and ends faults, by the evidence so far.
    pub fn review(&mut self, inventory: &impl Inventory, now: Now) {
        let terms = &self.terms;
        let mut found = Vec::from_iter(self.echoes.review(now.mono));
        if found.is_empty() {
            found.extend(self.gateways.review(terms, inventory, now.mono));
            found.extend(self.askers.review(terms, now.mono).filter(|_| self.servers.have_served()));
            found.extend(self.servers.review(terms, &self.gateways, inventory, now));
            found.extend(self.routers.review(&self.gateways, inventory, now.mono));
        } else {
            // A loop keeps DHCP from working, and one cause makes one fault.
            self.askers = Askers::default();
            self.docket.postpone(terms, now.mono);
        }
        for evidence in found {
            self.docket.on_evidence(evidence, terms, now);
        }
        self.docket.end_what_is_due(now);
    }

    /// Call this in place of [`Self::review`] while the link is down. No fault ends because nothing can be heard.
    pub fn wait_for_link(&mut self, now: Now) {
        self.echoes.review(now.mono);
        self.docket.postpone(&self.terms, now.mono);
    }

    /// The open faults, without their messages.
    pub fn faults(&self) -> impl Iterator<Item = &Evidence> {
        self.docket.faults()
    }

    /// The servers that have leased the segment's own addresses, the first heard first.
    pub fn known_servers(&self) -> Vec<KnownServer> {
        self.servers.known()
    }

    /// A counter that changes whenever [`Self::faults`] does.
    pub fn revision(&self) -> u64 {
        self.docket.revision()
    }

    /// The beginnings and ends of faults since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.docket.take_events()
    }

    /// Moves the times from `from` on by some seconds, once the wall clock is found to have been wrong.
    pub fn shift_times(&mut self, from: i64, by: i64) {
        self.docket.shift_times(from, by);
    }
}

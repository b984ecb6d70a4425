//! The scanner's part in finding faults of the LAN itself: running the lookout of every segment.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Instant};

use arpscope_api::Report;
use arpscope_faults::{Inventory, KnownServer, Lookout, Terms};
use arpscope_model::{Binding, LinkState};
use arpscope_notation::{AddressSet, Mac, Target};
use arpscope_scan::{Monitor, Now, netlink};

use super::{Scanner, SegmentScanner, plan::Watch};

/// The routing table is read for at most this share of the time. A router's can be huge.
const SHARE_FOR_ROUTES: u32 = 100;

/// The DHCP servers that have been heard, by segment.
pub(in crate::agent) type KnownServers = BTreeMap<String, Vec<KnownServer>>;

/// The node's default gateways.
#[derive(Default)]
pub(super) struct DefaultRoutes {
    pub(super) gateways: Vec<Ipv4Addr>,
    rests_until: Option<Instant>,
}

impl DefaultRoutes {
    /// Reads the routes again. If it is too soon for that, returns when it won't be.
    pub(super) fn refresh(&mut self) -> Option<Instant> {
        let began = Instant::now();
        if self.rests_until.is_some_and(|until| began < until) {
            return self.rests_until;
        }
        self.gateways = netlink::gateways().unwrap_or_default();
        self.rests_until = Some(began + began.elapsed() * SHARE_FOR_ROUTES);
        None
    }
}

impl Watch {
    pub(super) fn terms(&self) -> Terms {
        // A virtual address's /32 says nothing of the LAN.
        let subnets =
            self.interface.subnets().into_iter().filter(|subnet| !self.subnets.is_empty() && subnet.prefix_len() < 32);
        let subnets = AddressSet::all(subnets.map(Target::Network));
        let known = subnets.union(self.shared_from.as_ref().unwrap_or(&self.policy.listen));
        Terms {
            own_mac: Some(self.policy.mac),
            gateways: self.gateways.iter().copied().filter(|&ip| known.contains(ip)).collect(),
            // Targets alone may be only a part of the subnet.
            inside: (!subnets.is_empty()).then_some(known),
            offline_after: self.policy.intervals.offline_after,
            dhcp_probe: self.dhcp_probe,
        }
    }
}

struct Monitored<'a>(&'a Monitor);

impl Inventory for Monitored<'_> {
    fn holders(&self, ip: Ipv4Addr) -> Vec<Binding> {
        self.0.bindings_at(ip)
    }

    fn may_have_address(&self, mac: Mac) -> bool {
        self.0.policy().is_shared || self.0.bindings_of(mac).next().is_some()
    }

    fn is_swept(&self) -> bool {
        self.0.first_sweep_done()
    }
}

impl SegmentScanner {
    fn review_faults(&mut self, now: Now) {
        if self.monitor.link_state() == LinkState::Down {
            self.lookout.wait_for_link(now);
        } else {
            self.lookout.review(&Monitored(&self.monitor), now);
        }
        self.monitor.set_paused(self.lookout.is_storming(), now);
    }
}

impl Scanner {
    /// Begins and ends faults on all segments. Returns when to do so again.
    pub(super) fn review_faults(&mut self, now: Now) -> Option<Instant> {
        if self.review_at.is_none_or(|at| at <= now.mono) {
            self.review_at = Some(now.mono + Lookout::REVIEW);
            for segment in &mut self.segments {
                segment.review_faults(now);
            }
        }
        self.review_at.filter(|_| !self.segments.is_empty())
    }

    /// Restores the faults of an earlier report. Call this after the inventories have been resumed.
    pub(in crate::agent) fn resume_faults(&mut self, earlier: &Report, servers: &KnownServers, now: Now) {
        for SegmentScanner { plan, lookout, .. } in &mut self.segments {
            let faults = earlier.faults.iter().filter(|evidence| evidence.interface.as_deref() == Some(&plan.key));
            lookout.resume(faults, servers.get(&plan.key).map_or(&[], Vec::as_slice), now);
        }
    }

    pub(in crate::agent) fn known_servers(&self) -> KnownServers {
        let of_segments =
            self.segments.iter().map(|segment| (segment.key().to_owned(), segment.lookout.known_servers()));
        of_segments.filter(|(_, servers)| !servers.is_empty()).collect()
    }
}

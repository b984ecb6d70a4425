//! The machines that advertise themselves as IPv6 routers (RFC 6104).

use std::{
    net::{IpAddr, Ipv6Addr},
    time::{Duration, Instant},
};

use arpscope_model::{Evidence, FaultKind};
use arpscope_notation::Mac;

use crate::{Inventory, Terms, gateways::Gateways};

const MAX_ROUTERS: usize = 8;
/// The longest lifetime that RFC 4861 lets a router give.
const LONGEST_LIFETIME: Duration = Duration::from_secs(9000);

struct Router {
    mac: Mac,
    ip: Ipv6Addr,
    /// When hosts will stop using the router.
    expires: Instant,
}

/// In the order in which they were first heard.
#[derive(Default)]
pub(crate) struct Routers(Vec<Router>);

/// Whether a MAC is that of a router group, in the range for IPv4, or in VRRP's or HSRP's for IPv6.
fn is_of_a_group(mac: Mac) -> bool {
    mac.is_virtual() || matches!(mac.0, [0x00, 0x00, 0x5e, 0x00, 0x02, _] | [0x00, 0x05, 0x73, 0xa0, 0x00..=0x0f, _])
}

impl Routers {
    pub(crate) fn on_advert(&mut self, mac: Mac, ip: Ipv6Addr, lifetime: Duration, now: Instant) {
        let expires = now + lifetime.min(LONGEST_LIFETIME);
        // The first address stays, so that forged ones cause no writes.
        if let Some(known) = self.0.iter_mut().find(|router| router.mac == mac) {
            known.expires = expires;
        } else if !lifetime.is_zero() && !is_of_a_group(mac) && self.0.len() < MAX_ROUTERS {
            self.0.push(Router { mac, ip, expires });
        }
    }

    pub(crate) fn resume(&mut self, evidence: &Evidence, terms: &Terms, now: Instant) {
        if let (Some(mac), Some(IpAddr::V6(ip))) = (evidence.fault.mac, evidence.fault.ip) {
            self.on_advert(mac, ip, terms.long_time() / 2, now);
        }
    }

    pub(crate) fn review(&mut self, gateways: &Gateways, inventory: &impl Inventory, now: Instant) -> Vec<Evidence> {
        self.0.retain(|router| now < router.expires);
        let mut unidentified = gateways.unidentified_machines();
        if unidentified > 0 && !inventory.is_swept() {
            return Vec::new();
        }
        let mut found = Vec::new();
        for router in self.0.iter().filter(|router| !gateways.has_mac(router.mac)) {
            // The gateway's machines have addresses of the segment. A home router that is plugged in backwards has none.
            if unidentified > 0 && inventory.may_have_address(router.mac) {
                unidentified -= 1;
            } else {
                found.push(Evidence::new(FaultKind::RogueRouter, Some(router.ip.into()), Some(router.mac)));
            }
        }
        found
    }
}

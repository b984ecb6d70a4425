//! This host's own addresses, which may be virtual ones that come from other machines and go to them.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_model::ChangeKind;
use arpscope_notation::Mac;

use super::{Monitor, Now, liveness::Binding};
use crate::bindings::{Holder, Key};

/// Whoever claims an address this soon after this host let go of it has taken it over.
const SUCCESSION: Duration = Duration::from_mins(1);

impl Monitor {
    /// Lists the addresses that the policy calls this host's, and no others as such.
    pub(super) fn follow_own_addresses(&mut self, now: Now) {
        let own: Vec<Key> = self.table.policy.own_bindings().collect();
        self.released.retain(|_, (_, at)| now.mono < *at + SUCCESSION);
        let listed = self.table.iter().filter(|&(key, binding)| binding.is_own() != own.contains(&key));
        for key in listed.map(|(key, _)| key).collect::<Vec<_>>() {
            self.table.remove(key);
            if !own.iter().any(|&(ip, _)| ip == key.0) {
                self.release(key, now);
            }
        }
        for key @ (ip, _) in own {
            if self.table.get(key).is_none() {
                self.table.insert(key, Binding::own(now));
            }
            let is_judged = self.conflicts.contains(&ip)
                || self.suspects.contains_key(&ip)
                || self.table.get(key).is_some_and(|binding| binding.questioned);
            if !is_judged && self.table.live_holders(ip).nth(1).is_some() {
                self.inquire(key, true, Vec::new(), now);
            }
        }
    }

    fn release(&mut self, (ip, from): Key, now: Now) {
        let successor = self.table.live_holders(ip).next();
        match successor {
            Some(_) if self.conflicts.contains(&ip) => {}
            Some(mac) => self.announce(ChangeKind::MacChanged { from }, (ip, mac), now),
            None => _ = self.released.insert(ip, (from, now.mono)),
        }
    }

    /// This host's MAC, if it has only just let go of the address.
    pub(super) fn take_released(&mut self, ip: Ipv4Addr, now: Now) -> Option<Mac> {
        self.released.remove(&ip).filter(|&(_, at)| now.mono < at + SUCCESSION).map(|(mac, _)| mac)
    }
}

//! The scanner's part in forgetting a machine.

use std::net::Ipv4Addr;

use arpscope_api::Erasure;
use arpscope_scan::Now;

use super::Scanner;

impl Scanner {
    /// Forgets a machine on every segment. A sweep follows, so one that is still there is soon found again.
    pub(in crate::agent) fn erase(&mut self, erasure: &Erasure, now: Now) {
        for segment in &mut self.segments {
            let bound = segment.monitor.bindings_from(Ipv4Addr::UNSPECIFIED).flatten().map(|binding| binding.mac);
            let identified = (segment.identifier.iter()).flat_map(|identifier| {
                identifier.directory.macs().chain(identifier.roll_call.asked_at.keys().copied())
            });
            let Some(mac) = bound.chain(identified).find(|&mac| erasure.is_of(mac)) else { continue };
            let was_bound = segment.monitor.erase(mac, erasure.at.as_second());
            let is_new = !was_bound && segment.monitor.bindings_of(mac).next().is_some();
            if let Some(identifier) = segment.identifier.as_mut().filter(|_| !is_new) {
                identifier.directory.erase(mac);
                identifier.roll_call.asked_at.remove(&mac);
            }
            if was_bound {
                segment.monitor.request_sweep(now);
            }
        }
        self.wake();
    }
}

//! Choosing which machine gets identify requests next. A machine is asked once when it is new, and again after a day.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_api::InterfaceReport;
use arpscope_identity::Addressee;
use arpscope_model::Binding;
use arpscope_notation::Mac;
use arpscope_scan::{Monitor, Now};

const DAY: i64 = 24 * 3600;
/// How many addresses one poll looks at.
const PAGE: usize = 512;
/// The pause after a poll that finds no machine to ask.
const PAUSE: Duration = Duration::from_millis(900);
/// The most machines that are asked in a day. Without a limit, a machine that keeps changing its MAC could grow
/// `asked_at` without end.
const MAX_ASKED: usize = 65_536;
/// A machine with more addresses than this is a proxy, and is not asked.
const MAX_ADDRESSES: usize = 16;

pub(super) struct RollCall {
    /// When each machine was last asked, in seconds since 1970.
    pub(super) asked_at: BTreeMap<Mac, i64>,
    /// The address at which the next poll continues through the inventory.
    cursor: Ipv4Addr,
    not_before: Instant,
}

impl RollCall {
    pub(super) fn new(now: Now) -> Self {
        Self { asked_at: BTreeMap::new(), cursor: Ipv4Addr::UNSPECIFIED, not_before: now.mono }
    }

    /// Restores when machines were asked. A status doesn't record that, so without a checkpoint's times, every device
    /// of an agent that was asking counts as asked just now.
    pub(super) fn resume(&mut self, asked_at: BTreeMap<Mac, i64>, earlier: &InterfaceReport, now: Now) {
        if asked_at.is_empty() && earlier.coverage.asks_identity {
            self.asked_at.extend(earlier.devices.values().map(|device| (device.mac, now.unix)));
        }
        self.asked_at.extend(asked_at);
    }

    /// Whether the machine still answers at this address, and has no address that must not be probed.
    pub(super) fn may_ask(Addressee { ip, mac, .. }: Addressee, monitor: &Monitor) -> bool {
        let mut others = monitor.bindings_of(mac).take(MAX_ADDRESSES).filter(|binding| binding.state.is_present());
        monitor.bindings_at(ip).iter().any(|binding| binding.mac == mac && binding.may_be_asked())
            && others.all(|binding| monitor.policy().probe.contains(binding.ip))
    }

    pub(super) fn poll(&mut self, monitor: &Monitor, now: Now) -> Option<Addressee> {
        if now.mono < self.not_before {
            return None;
        }
        let page: Vec<Binding> = monitor.bindings_from(self.cursor).take(PAGE).map(|holders| holders[0]).collect();
        let is_due = |binding: &&Binding| match self.asked_at.get(&binding.mac) {
            Some(at) => (now.unix - at).abs() >= DAY,
            None => self.asked_at.len() < MAX_ASKED,
        };
        let mut due = page.iter().filter(is_due).map(|binding| Addressee::new(binding.ip, binding.mac));
        if let Some(addressee) = due.find(|&addressee| Self::may_ask(addressee, monitor)) {
            self.cursor = addressee.ip;
            return Some(addressee);
        }
        self.not_before = now.mono + PAUSE;
        self.cursor = page.get(PAGE - 1).map_or(Ipv4Addr::UNSPECIFIED, |last| last.ip);
        if self.cursor.is_unspecified() && self.asked_at.len() > monitor.binding_count().min(MAX_ASKED - 1) {
            self.asked_at.retain(|_, at| (now.unix - *at).abs() < DAY);
        }
        None
    }

    pub(super) fn on_asked(&mut self, mac: Mac, now: Now) {
        self.asked_at.insert(mac, now.unix);
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::State;
    use arpscope_notation::AddressSet;
    use arpscope_scan::{Intervals, Policy, Remembered};

    use super::*;

    #[test]
    fn each_machine_that_may_be_asked_is_asked_once_a_day() {
        let start = Now { mono: Instant::now(), unix: 0 };
        let all = AddressSet::all(["198.18.0.0/24".parse().unwrap()]);
        let probe = all.without(&AddressSet::all(["198.18.0.9".parse().unwrap()]));
        let mut monitor = Monitor::new(start, 1);
        let long = Duration::from_hours(99);
        let intervals = Intervals { sweep: long, refresh: long, offline_after: long, forget_after: long };
        monitor.watch(Policy { listen: all, probe, intervals, capacity: 99, ..Policy::default() }, start);
        // The first machine has two addresses, the second has an excluded one, and the third has never answered.
        let bindings = [(1, 1, true), (2, 1, true), (3, 2, true), (9, 2, true), (4, 3, false), (5, 4, true)].map(
            |(n, m, confirmed)| {
                let mut binding = Binding::new([198, 18, 0, n].into(), Mac([2, 0, 0, 0, 0, m]), State::Online, 0);
                binding.confirmed = confirmed;
                binding
            },
        );
        monitor.resume(Remembered::exact(bindings.to_vec(), true), start);

        let mut roll_call = RollCall::new(start);
        let mut asked = Vec::new();
        for unix in (0..DAY + 600).step_by(60) {
            let now = Now { mono: start.mono + Duration::from_secs(unix as u64), unix };
            while let Some(Addressee { mac, .. }) = roll_call.poll(&monitor, now) {
                roll_call.on_asked(mac, now);
                asked.push((unix, mac.0[5]));
            }
        }
        assert_eq!(asked, [(0, 1), (0, 4), (DAY, 1), (DAY, 4)]);
    }
}

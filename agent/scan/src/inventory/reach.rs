//! Whether probes get through. Until that is shown, silence says nothing about a device.
//!
//! Only a reply to this host shows it. A port on the wrong VLAN, or one that drops what this host
//! sends, still hears other stations' broadcasts.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::LinkState;

use super::{Monitor, Now};
use crate::{
    Probe,
    bindings::{Holder, Key},
};

/// So many devices don't fall silent together by chance: it is this node that is cut off.
const SILENT_LAN_DEVICES: usize = 5;
/// A roll call asks for this many devices, this many times each, and ends at the first reply.
const CALLED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// Or there are too few devices to tell.
    Shown,
    /// A roll call is under way.
    Pending,
    Lost,
}

/// Broadcasts for the devices that are likeliest to answer.
#[derive(Debug)]
pub(super) struct RollCall {
    /// Last first.
    to_ask: Vec<Ipv4Addr>,
    /// When the next probe may go, or the wait after the last is over.
    due: Instant,
    sent: usize,
}

impl RollCall {
    pub(super) fn probe_at(&self) -> Option<Instant> {
        (!self.to_ask.is_empty()).then_some(self.due)
    }

    pub(super) fn next_probe(&mut self, wait: Duration, now: Instant) -> Option<Probe> {
        let ip = self.to_ask.pop()?;
        self.sent += 1;
        self.due = now + if self.to_ask.is_empty() { wait } else { wait / CALLED as u32 };
        Some(Probe::broadcast(ip))
    }
}

impl Monitor {
    /// The devices that have answered before and should now, each with when it was last heard.
    fn witnesses(&self) -> impl Iterator<Item = (Key, Instant)> {
        let known = self.table.iter().filter(|(_, it)| it.confirmed && it.is_live() && !it.is_own());
        known.filter(|((ip, _), _)| self.table.policy.probe.contains(*ip)).map(|(key, it)| (key, it.heard))
    }

    /// Whether any device is known that should answer a probe.
    pub fn expects_answers(&self) -> bool {
        self.witnesses().next().is_some()
    }

    /// When a probe was last answered.
    pub fn last_answer(&self) -> Option<Instant> {
        self.last_answer
    }

    /// Asks for a few devices now, so that [`Self::last_answer`] soon shows whether probes get through.
    pub fn check_link(&mut self, now: Now) {
        let mut witnesses: Vec<(Key, Instant)> = self.witnesses().collect();
        witnesses.sort_unstable_by_key(|&(_, heard)| Reverse(heard));
        let round: Vec<Ipv4Addr> = witnesses.iter().take(CALLED).rev().map(|&((ip, _), _)| ip).collect();
        self.roll_call = Some(RollCall { to_ask: round.repeat(CALLED), due: now.mono, sent: 0 });
    }

    /// Says that no probe can leave the host. Devices are Unknown until [`Self::on_send_resumed`], or a reply.
    pub fn on_send_stalled(&mut self, now: Now) {
        if self.hearing == LinkState::Up {
            self.set_hearing(LinkState::Silent, now);
        }
    }

    pub fn on_send_resumed(&mut self, now: Now) {
        if self.hearing == LinkState::Silent {
            self.set_hearing(LinkState::Up, now);
            self.start_sweep(now);
        }
    }

    /// Notes a reply to this host, which need not be to a probe: the kernel asks too.
    pub(super) fn note_answer(&mut self, from: Ipv4Addr, now: Now) {
        self.last_answer = Some(now.mono);
        self.only_others_answer =
            !self.table.policy.probe.contains(from) && (self.only_others_answer || self.hearing == LinkState::Silent);
        if self.hearing == LinkState::Silent {
            self.on_send_resumed(now);
        } else if let Some(call) = self.roll_call.take() {
            // The port may only just have come back, and then the probes before this went nowhere.
            for key in self.table.keys() {
                self.table.update(key, |binding| binding.ask_again(call.sent > 1, now.mono));
            }
        }
    }

    /// Whether a verdict of Offline could be trusted now. Where that is in doubt, it starts a roll call.
    pub(super) fn check_reach(&mut self, now: Now) -> Reach {
        // A device is asked for over more than this time, so an answer within it came while its probes went out.
        let recent = self.table.policy.intervals.offline_after / 2;
        let has_enough_witnesses = || {
            let mut macs = BTreeSet::new();
            self.witnesses().any(|((_, mac), _)| macs.insert(mac) && macs.len() >= SILENT_LAN_DEVICES)
        };
        match &self.roll_call {
            _ if self.hearing == LinkState::Silent => Reach::Lost,
            _ if self.only_others_answer => Reach::Shown,
            _ if self.last_answer.is_some_and(|at| now.mono < at + recent) || !has_enough_witnesses() => Reach::Shown,
            Some(RollCall { to_ask, due, .. }) if to_ask.is_empty() && *due <= now.mono => Reach::Lost,
            Some(_) => Reach::Pending,
            None => {
                self.check_link(now);
                Reach::Pending
            }
        }
    }
}

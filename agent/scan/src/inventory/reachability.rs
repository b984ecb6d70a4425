//! Tracks whether probes get through. Until they are shown to, silence says nothing about a device.
//!
//! Only a reply to this host proves the link. A port on the wrong VLAN, or one that drops what this host sends, still
//! hears other stations' broadcasts.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::LinkState;

use super::{
    entry::{BindingEntry, Evidence},
    table::Table,
};
use crate::{
    Probe,
    bindings::{BindingStatus, Key},
};

/// This many devices don't fall silent together by chance. If they do, this node is the one that is cut off.
const SILENT_LAN_DEVICES: usize = 5;
/// A link check probes this many devices, this many times each, and ends at the first reply.
const LINK_CHECK_SIZE: usize = 3;

/// Whether a device's silence can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LinkVerdict {
    /// Probes get through, or there are too few devices to tell.
    Works,
    /// A link check is under way.
    Pending,
    /// Probes don't get through.
    Lost,
}

/// The effect that a reply to this host has on the link's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplyEffect {
    NothingNew,
    /// The link was Silent, and works again.
    Recovered,
    /// The reply ended a link check. With `after_loss`, the check's first probe went unanswered.
    CheckPassed {
        after_loss: bool,
    },
}

/// A series of broadcast probes for the devices that are likeliest to answer.
#[derive(Debug)]
struct LinkCheck {
    /// The probes still to send, last first.
    to_ask: Vec<Ipv4Addr>,
    /// When the next probe may go, or the wait after the last is over.
    due: Instant,
    /// How many probes have gone.
    sent: usize,
}

#[derive(Debug, Default)]
pub(super) struct Reachability {
    state: LinkState,
    /// When a reply to this host last came.
    last_answer: Option<Instant>,
    /// A silent link was shown to work by a station that is no target, and no target has answered since.
    only_others_answer: bool,
    /// The check under way.
    check: Option<LinkCheck>,
}

/// The devices that have answered before and should now.
pub(super) fn responders(table: &Table) -> impl Iterator<Item = (Key, &BindingEntry)> {
    table.iter().filter(|((ip, _), entry)| {
        entry.evidence() > Evidence::Overheard && entry.is_live() && !entry.is_own() && table.policy().refreshes(*ip)
    })
}

/// Whether any device is known that should answer a probe.
pub(super) fn expects_answers(table: &Table) -> bool {
    responders(table).next().is_some()
}

fn has_enough_responders(table: &Table) -> bool {
    let mut macs = BTreeSet::new();
    responders(table).any(|((_, mac), _)| macs.insert(mac) && macs.len() >= SILENT_LAN_DEVICES)
}

impl Reachability {
    pub(super) fn state(&self) -> LinkState {
        self.state
    }

    pub(super) fn set_state(&mut self, state: LinkState) {
        self.state = state;
        self.check = None;
        if state == LinkState::Down {
            self.only_others_answer = false;
        }
    }

    pub(super) fn last_answer(&self) -> Option<Instant> {
        self.last_answer
    }

    pub(super) fn start_check(&mut self, table: &Table, now: Instant) {
        let mut likeliest: Vec<(Key, &BindingEntry)> = responders(table).collect();
        likeliest.sort_unstable_by_key(|(_, entry)| Reverse((entry.evidence(), entry.heard())));
        let round: Vec<Ipv4Addr> = likeliest.iter().take(LINK_CHECK_SIZE).rev().map(|&((ip, _), _)| ip).collect();
        self.check = Some(LinkCheck { to_ask: round.repeat(LINK_CHECK_SIZE), due: now, sent: 0 });
    }

    /// Records a reply to this host, which need not be to a probe: the kernel asks too.
    pub(super) fn on_answer(&mut self, from_a_target: bool, now: Instant) -> ReplyEffect {
        let was_silent = self.state == LinkState::Silent;
        self.last_answer = Some(now);
        self.only_others_answer = !from_a_target && (self.only_others_answer || was_silent);
        match self.check.take() {
            _ if was_silent => ReplyEffect::Recovered,
            Some(check) => ReplyEffect::CheckPassed { after_loss: check.sent > 1 },
            None => ReplyEffect::NothingNew,
        }
    }

    /// Whether a verdict of Offline could be trusted now. Starts a link check if that is in doubt.
    pub(super) fn judge(&mut self, table: &Table, now: Instant) -> LinkVerdict {
        if self.state == LinkState::Silent {
            return LinkVerdict::Lost;
        }
        // A device is probed for longer than this. So any answer within this time shows that the link worked while the
        // device's probes went out.
        let recent = table.policy().intervals.offline_after / 2;
        let was_answered = self.last_answer.is_some_and(|at| now < at + recent);
        if self.only_others_answer || was_answered || !has_enough_responders(table) {
            return LinkVerdict::Works;
        }
        match &self.check {
            Some(check) if check.to_ask.is_empty() && check.due <= now => return LinkVerdict::Lost,
            Some(_) => {}
            None => self.start_check(table, now),
        }
        LinkVerdict::Pending
    }

    /// When the link check has a probe to send.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        self.check.as_ref().filter(|check| !check.to_ask.is_empty()).map(|check| check.due)
    }

    pub(super) fn poll_probe(&mut self, reply_wait: Duration, now: Instant) -> Option<Probe> {
        let check = self.check.as_mut()?;
        let ip = check.to_ask.pop()?;
        check.sent += 1;
        check.due = now + if check.to_ask.is_empty() { reply_wait } else { reply_wait / LINK_CHECK_SIZE as u32 };
        Some(Probe::broadcast(ip))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::tests::{later, start, table_of};

    const WAIT: Duration = Duration::from_secs(1);

    fn up() -> Reachability {
        Reachability { state: LinkState::Up, ..Reachability::default() }
    }

    #[test]
    fn a_few_devices_may_all_have_gone() {
        assert_eq!(up().judge(&table_of(20..24, start()), start().mono), LinkVerdict::Works);
    }

    #[test]
    fn the_link_is_lost_only_once_a_whole_check_has_gone_unanswered() {
        let mut link = up();
        let now = start();
        let table = table_of(20..25, now);
        assert_eq!(link.judge(&table, now.mono), LinkVerdict::Pending);
        assert_eq!(std::iter::from_fn(|| link.poll_probe(WAIT, now.mono)).count(), 9);
        assert_eq!(link.judge(&table, now.mono), LinkVerdict::Pending);
        assert_eq!(link.judge(&table, later(now, 1).mono), LinkVerdict::Lost);
    }

    #[test]
    fn an_answer_ends_the_check_and_says_whether_probes_were_lost() {
        for (probes, after_loss) in [(1, false), (2, true)] {
            let mut link = up();
            let now = start();
            let table = table_of(20..25, now);
            link.start_check(&table, now.mono);
            for _ in 0..probes {
                link.poll_probe(WAIT, now.mono);
            }
            assert_eq!(link.on_answer(true, now.mono), ReplyEffect::CheckPassed { after_loss });
            assert_eq!((link.probe_at(), link.judge(&table, now.mono)), (None, LinkVerdict::Works));
        }
    }
}

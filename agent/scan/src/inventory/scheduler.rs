//! The probe scheduler. Every source of probes gets a weighted share of the rate, so that none starves.
//!
//! | Sender | Weight |
//! |---|---|
//! | Verifications | 4 |
//! | A link check | 4 |
//! | Asking for a crowd that is coming back | 4 |
//! | Refreshes of devices with priority. The bound on Online counts on their getting every other frame | 1 |
//! | The rest: retries of declared Devices 24, other retries 6, sweeps 2, confirmed newcomers 2, others 1 each | 1 |
//!
//! While a crowd is silent, sweeps and rechecks get only a trickle.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use arpscope_notation::Mac;

use super::{
    crowd::Crowd, entry::Queue, ownership::Ownership, phase::BindingPhase, reachability::Reachability, sweeps::Sweeps,
    table::Table, weighted::Weighted,
};
use crate::{Probe, bindings::Key};

/// How many probes are remembered, to match replies with. At a modest rate these cover two seconds.
const REMEMBERED_PROBES: usize = 64;
/// A reply that comes later than this after a probe doesn't count as the probe's answer.
const ANSWER_WINDOW: Duration = Duration::from_secs(2);

/// Something that sends probes.
#[derive(Clone, Copy)]
enum ProbeSource {
    Table(Queue),
    Verification,
    LinkCheck,
    Sweep,
}

/// The sources that are scheduled directly, each with the price of one probe. The sources in [`REST`] together count as
/// one more, at [`REST_PRICE`].
const FIRST: [(ProbeSource, u64); 4] = [
    (ProbeSource::Verification, 1),
    (ProbeSource::LinkCheck, 1),
    (ProbeSource::Table(Queue::Recall), 1),
    (ProbeSource::Table(Queue::Refresh), 4),
];
const REST_PRICE: u64 = 4;
/// The other sources, each with its usual price and its price while a crowd is silent.
const REST: [(ProbeSource, [u64; 2]); 7] = [
    (ProbeSource::Table(Queue::Declared), [1, 1]),
    (ProbeSource::Table(Queue::Retry), [4, 4]),
    (ProbeSource::Table(Queue::Newcomer), [12, 4]),
    (ProbeSource::Sweep, [12, 64]),
    (ProbeSource::Table(Queue::Confirm), [24, 24]),
    (ProbeSource::Table(Queue::Backlog), [24, 8]),
    (ProbeSource::Table(Queue::Recheck), [24, 128]),
];

/// The parts of a monitor that the scheduler takes probes from.
#[derive(Debug)]
pub(super) struct Parts {
    pub(super) table: Table,
    pub(super) ownership: Ownership,
    pub(super) link: Reachability,
    pub(super) sweeps: Sweeps,
    pub(super) crowd: Crowd,
}

impl Parts {
    pub(super) fn new(now: Instant, seed: u64) -> Self {
        Self {
            table: Table::default(),
            ownership: Ownership::default(),
            link: Reachability::default(),
            sweeps: Sweeps::new(now, seed),
            crowd: Crowd::default(),
        }
    }

    /// When there is a probe to send.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        let sources = FIRST.map(|(source, _)| source).into_iter().chain(REST.map(|(source, _)| source));
        sources.filter_map(|source| self.due_at(source)).min()
    }

    fn due_at(&self, source: ProbeSource) -> Option<Instant> {
        match source {
            ProbeSource::Table(queue) => self.table.due_at(queue),
            ProbeSource::Verification => self.ownership.probe_at(),
            ProbeSource::LinkCheck => self.link.probe_at(),
            ProbeSource::Sweep => self.sweeps.probe_at(&self.table),
        }
    }

    /// The source's next probe, if one is due and allowed.
    fn poll_if_due(&mut self, source: ProbeSource, now: Instant) -> Option<Probe> {
        self.due_at(source).filter(|&at| at <= now)?;
        // Every probe passes this check, so one that was queued before an exclusion is dropped too.
        self.poll(source, now).filter(|probe| self.table.policy().may_probe(probe.ip))
    }

    fn poll(&mut self, source: ProbeSource, now: Instant) -> Option<Probe> {
        let intervals = self.table.policy().intervals;
        match source {
            ProbeSource::Verification => self.ownership.poll_probe(now),
            ProbeSource::LinkCheck => self.link.poll_probe(intervals.reply_wait(), now),
            ProbeSource::Sweep => self.sweeps.poll_probe(&self.table, now),
            ProbeSource::Table(queue) => {
                let key @ (ip, mac) = self.table.due(queue, now)?;
                // On a link that loses frames, many devices owe an answer although none has gone.
                let is_lossless = self.sweeps.last().is_none_or(|last| last.outcome.complete);
                self.table
                    .update(key, |entry| entry.on_probe(&intervals, is_lossless && self.crowd.includes(entry), now));
                let entry = self.table.get(key)?;
                let phase = entry.phase();
                // Some devices ignore unicast, and one of a crowd gets only three probes.
                let is_broadcast = phase.was_broadcast()
                    || (entry.is_in_crowd() && matches!(phase, BindingPhase::Probing { probes: 2, .. }));
                if matches!(phase, BindingPhase::FinalProbe { .. }) {
                    // This starts any link check that is needed, so that it is over by the time of the verdict.
                    self.link.judge(&self.table, now);
                }
                Some(Probe { ip, to: if is_broadcast { Mac::BROADCAST } else { mac } })
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Scheduler {
    /// Chooses among [`FIRST`], with all of [`REST`] as one more choice.
    first: Weighted<5>,
    /// Chooses among [`REST`].
    rest: Weighted<7>,
    /// The latest probes, oldest first, to tell an answer from a frame that nobody asked for.
    sent: VecDeque<(Probe, Instant)>,
}

impl Default for Scheduler {
    fn default() -> Self {
        let first = std::array::from_fn(|index| FIRST.get(index).map_or(REST_PRICE, |&(_, price)| price));
        Self {
            first: Weighted::new(first),
            rest: Weighted::new(REST.map(|(_, [usual, _])| usual)),
            sent: VecDeque::new(),
        }
    }
}

impl Scheduler {
    /// The next probe that is due. The caller must be free to send it.
    pub(super) fn poll_probe(&mut self, parts: &mut Parts, now: Instant) -> Option<Probe> {
        parts.crowd.review(&mut parts.table, now);
        self.rest.set_prices(REST.map(|(_, prices)| prices[usize::from(parts.crowd.is_silent())]));
        let probe = self.first.serve(|index| match FIRST.get(index) {
            Some(&(source, _)) => parts.poll_if_due(source, now),
            None => self.rest.serve(|index| parts.poll_if_due(REST[index].0, now)),
        })?;
        if self.sent.len() == REMEMBERED_PROBES {
            self.sent.pop_front();
        }
        self.sent.push_back((probe, now));
        Some(probe)
    }

    /// The time since the probe that a reply from this binding answers, if there was one.
    pub(super) fn round_trip(&self, key: Key, table: &Table, now: Instant) -> Option<Duration> {
        let latest = self.sent.iter().rev().find(|(probe, _)| probe.ip == key.0).map(|&(_, at)| at);
        let asked = latest.or_else(|| table.get(key)?.asked_at())?;
        Some(now - asked).filter(|&rtt| rtt <= ANSWER_WINDOW)
    }

    /// If a reply from this binding answers a probe for another MAC, returns that MAC and the round-trip time. That is
    /// so when the latest probe for the address was unicast to the other MAC, and no probe that could have reached this
    /// binding is still unanswered.
    pub(super) fn addressee(&self, key @ (ip, mac): Key, table: &Table, now: Instant) -> Option<(Mac, Duration)> {
        let recent = self.sent.iter().rev().take_while(|&&(_, at)| now - at <= ANSWER_WINDOW);
        let mut probes = recent.filter(|(probe, _)| probe.ip == ip);
        let could_reach_it = |probe: &Probe| probe.to == mac || probe.to == Mac::BROADCAST;
        let &(latest, sent_at) = probes.next().filter(|(probe, _)| !could_reach_it(probe))?;
        let last_own = probes.find(|(probe, _)| could_reach_it(probe));
        let owes_none = last_own.is_none_or(|&(_, at)| table.get(key).is_some_and(|entry| entry.heard() >= at));
        owes_none.then(|| (latest.to, now - sent_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Policy,
        inventory::tests::{key, later, policy, start, table_of},
        sim::ip,
    };

    #[test]
    fn refreshes_and_a_sweep_share_the_rate_evenly() {
        let mut scheduler = Scheduler::default();
        let now = start();
        let mut parts = Parts { table: table_of(20..120, now), ..Parts::new(now.mono, 1) };
        let uncapped = Policy { rate: crate::Rate::Max, ..policy(254) };
        parts.sweeps.on_policy(&parts.table.replace_policy(uncapped), parts.table.policy(), now.mono);
        let probes = (0..100).map(|_| scheduler.poll_probe(&mut parts, later(now, 30).mono).unwrap());
        assert_eq!(probes.filter(|probe| probe.to == Mac::BROADCAST).count(), 50);
    }

    #[test]
    fn a_probe_that_was_queued_before_an_exclusion_is_dropped() {
        let mut scheduler = Scheduler::default();
        let now = start();
        let mut parts = Parts { table: table_of([20], now), ..Parts::new(now.mono, 1) };
        parts.link.start_check(&parts.table, now.mono);
        parts.table.replace_policy(Policy { probe: [ip(21)].into_iter().collect(), ..policy(254) });
        assert_eq!(scheduler.poll_probe(&mut parts, now.mono), None);
    }

    #[test]
    fn a_late_reply_answers_no_probe() {
        let mut scheduler = Scheduler::default();
        let now = start();
        let mut parts = Parts { table: table_of([20], now), ..Parts::new(now.mono, 1) };
        scheduler.poll_probe(&mut parts, later(now, 30).mono).unwrap();
        let round_trips = [31, 33].map(|second| scheduler.round_trip(key(20), &parts.table, later(now, second).mono));
        assert_eq!(round_trips, [Some(Duration::from_secs(1)), None]);
    }
}

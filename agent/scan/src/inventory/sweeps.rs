//! The search for new devices. The targets are swept in lanes, so that a large range holds up no small one.

use std::{collections::VecDeque, net::Ipv4Addr, num::NonZeroU8, time::Instant};

use arpscope_model::LinkState;
use arpscope_notation::{AddressSet, Mac};

use super::{
    Policy,
    entry::Evidence,
    lane::{Lane, Swept, TIMEOUT, sweep_time},
    table::Table,
    takeover::Takeover,
    weighted::Weighted,
};
use crate::{
    Observation, Outcome, Probe, SavedSweep, SweepConfig,
    bindings::Key,
    sweep::{LINK_LOCAL, MAX_GAP, networks},
};

/// The indices of the lanes. The first three lanes divide the targets between them.
const SMALL: usize = 0;
const LARGE: usize = 1;
const AUTOMATIC: usize = 2;
/// The lane for addresses near known devices, taken from any lane that is too slow for the sweep interval.
const POPULATED: usize = 3;
/// The price of a probe in each lane. Against any one other lane, the small networks get at least eight probes in nine.
const PRICES: [u64; 4] = [1, 16, 128, 8];

/// The largest network that counts as small: a /22.
const MAX_SMALL: u32 = 1024;
/// A node's share of a network is a set of blocks. Blocks up to this far apart count as one network.
const MAX_GAP_IN_SHARE: u32 = 1 << 14;
/// How many addresses on each side of a known device the populated lane covers. The first margin that can be swept
/// within one interval is used.
const MARGINS: [u32; 5] = [16, 8, 4, 2, 1];

#[derive(Debug)]
pub(super) struct Sweeps {
    lanes: [Lane; 4],
    choice: Weighted<4>,
    /// The latest sweep of each lane. Once every lane has one, they are combined into `last`.
    finished: [Option<Swept>; 3],
    /// The latest sweep of all the targets. Link-local targets are left out, unless there are no others.
    last: Option<Swept>,
    /// The addresses that a finished sweep has asked for, in this process or an earlier one.
    asked: AddressSet,
    /// The targets that are not in `asked`.
    pending: AddressSet,
    /// When the link last came up, or the process resumed.
    returned_at: Instant,
    /// Sweeps that began before this add nothing to `asked`.
    counts_from: Option<Instant>,
    /// Active while the pending targets are ones that peers were watching until now.
    takeover: Takeover,
    /// The first sweep has been announced, by this process or an earlier one.
    has_announced: bool,
    /// The end of the first sweep is waiting to be announced.
    is_announcement_due: bool,
    /// The link is silent, so sweeps that run now don't count.
    is_silent: bool,
    /// Bindings that are likely to be there, to be asked for before the sweeps go on.
    hints: VecDeque<Key>,
    /// Seeds each sweep's order.
    random: fastrand::Rng,
}

fn link_local() -> AddressSet {
    [LINK_LOCAL].into_iter().collect()
}

impl Sweeps {
    pub(super) fn new(now: Instant, seed: u64) -> Self {
        Self {
            lanes: std::array::from_fn(|_| Lane::new(now)),
            choice: Weighted::new(PRICES),
            finished: [None; 3],
            last: None,
            asked: AddressSet::default(),
            pending: AddressSet::default(),
            returned_at: now,
            counts_from: None,
            takeover: Takeover::default(),
            has_announced: false,
            is_announcement_due: false,
            is_silent: false,
            hints: VecDeque::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn last(&self) -> Option<Swept> {
        self.last
    }

    pub(super) fn pending(&self) -> &AddressSet {
        &self.pending
    }

    pub(super) fn asked(&self) -> &AddressSet {
        &self.asked
    }

    pub(super) fn is_first_done(&self) -> bool {
        self.has_announced && self.pending.is_empty()
    }

    /// Whether a device at this address is counted in the first sweep's summary, and so gets no event of its own.
    pub(super) fn is_in_first_sweep(&self, ip: Ipv4Addr) -> bool {
        self.pending.contains(ip) || (!self.has_announced && !self.pending.is_empty() && !self.asked.contains(ip))
    }

    /// Notes that an address has a second holder.
    pub(super) fn on_second_holder(&mut self, ip: Ipv4Addr, now: Instant) {
        if self.pending.contains(ip) {
            self.takeover.on_second_holder(ip, now);
        }
    }

    /// Whether a conflict was inherited with the address, so that a peer has announced it already. Returns true only
    /// once.
    pub(super) fn take_inherited_conflict(&mut self, ip: Ipv4Addr, now: Instant) -> bool {
        self.takeover.take_inherited_conflict(ip, now)
    }

    /// Whether a first sweep has ended since the last call.
    pub(super) fn take_first_sweep_ended(&mut self) -> bool {
        std::mem::take(&mut self.is_announcement_due)
    }

    pub(super) fn places(&self) -> Vec<SavedSweep> {
        let mut places = Vec::new();
        for place in self.lanes[..POPULATED].iter().flat_map(Lane::places) {
            // Lanes that have yet to resume all hold the same places.
            if !places.contains(&place) {
                places.push(place);
            }
        }
        places
    }

    /// Resumes the sweeps of an earlier process.
    pub(super) fn restore(&mut self, asked: &AddressSet, places: &[SavedSweep], policy: &Policy, now: Instant) {
        self.has_announced |= !asked.is_empty();
        if !places.is_empty() {
            // With the link down, the lanes have yet to get their targets.
            let may_resume = |lane: &&mut Lane| policy.listen.is_empty() || !lane.targets().is_empty();
            for lane in self.lanes[..POPULATED].iter_mut().filter(may_resume) {
                lane.restore(places, now);
            }
        }
        self.set_asked(self.asked.union(asked), policy);
        self.on_return(policy, now);
    }

    fn on_return(&mut self, policy: &Policy, now: Instant) {
        self.returned_at = now;
        if policy.is_shared {
            self.mark_all_pending(policy, now);
        }
    }

    /// Marks every target as pending, and sweeps again. While this node was away, a peer may have found devices that
    /// this node has missed. The peer goes on watching them for as long as their addresses are pending here.
    fn mark_all_pending(&mut self, policy: &Policy, now: Instant) {
        self.counts_from = Some(self.returned_at);
        self.set_asked(AddressSet::default(), policy);
        self.start_takeover(now);
        self.request_sweep_since(self.returned_at);
    }

    fn start_takeover(&mut self, now: Instant) {
        self.takeover.on_new_share(self.has_announced && !self.pending.is_empty(), now);
    }

    fn announce_first_sweep(&mut self) {
        self.has_announced = true;
        self.is_announcement_due = true;
    }

    fn set_asked(&mut self, asked: AddressSet, policy: &Policy) {
        self.pending = policy.swept().without(&asked);
        self.asked = asked;
    }

    pub(super) fn set_hints(&mut self, hints: VecDeque<Key>) {
        self.hints = hints;
    }

    pub(super) fn add_hint(&mut self, hint: Key) {
        if !self.hints.iter().rev().take(16).any(|&waiting| waiting == hint) {
            self.hints.push_back(hint);
        }
    }

    pub(super) fn on_policy(&mut self, old: &Policy, new: &Policy, now: Instant) {
        let was_swept = old.swept();
        let swept = new.swept();
        // Before the first policy, `asked` can only be what was restored.
        let asked = if old.listen.is_empty() { self.asked.clone() } else { self.asked.intersection(&was_swept) };
        self.set_asked(asked.intersection(&swept), new);
        if (old.is_shared || new.is_shared) && swept != was_swept {
            self.start_takeover(now);
        }
        // The first sweep is over if the targets that it had left have been removed.
        if !self.has_announced && !self.asked.is_empty() && self.pending.without(&link_local()).is_empty() {
            self.announce_first_sweep();
        }
        if swept.is_empty() {
            self.last = None;
        }

        let automatic = swept.intersection(&link_local());
        let assigned = swept.without(&link_local());
        let networks = networks(&assigned, if new.is_shared { MAX_GAP_IN_SHARE } else { MAX_GAP });
        let small = networks.into_iter().map(|(span, _)| span).filter(|span| span.end() - span.start() < MAX_SMALL);
        let small = assigned.intersection(&small.collect());
        let large = assigned.without(&small);

        let places = self.places();
        let under_way = self.lanes[..POPULATED].iter().filter(|lane| !lane.places().is_empty());
        let began = under_way.map(Lane::began).min();
        let has_places_for = |targets: &AddressSet| places.iter().any(|place| place.has_any_of(targets));
        for (index, targets) in [(SMALL, small), (LARGE, large), (AUTOMATIC, automatic)] {
            let lane = &mut self.lanes[index];
            if targets == *lane.targets() && new.rate == old.rate && !targets.is_empty() {
                continue;
            }
            if let Some(began) =
                began.filter(|_| lane.targets().is_empty() && has_places_for(&targets) && !was_swept.is_empty())
            {
                lane.inherit(&places, began);
            }
            if new.rate != old.rate && lane.places().is_empty() {
                lane.request_sweep_since(now);
            }
            lane.retarget(targets, now);
            self.finished[index] = None;
        }
        if new.is_shared && !old.is_shared && self.last.is_none_or(|last| last.began < self.returned_at) {
            self.mark_all_pending(new, now);
        }
        if swept != was_swept || new.rate != old.rate {
            self.lanes[POPULATED].start_over(AddressSet::default(), now);
            if let Some(last) = &mut self.last {
                let awaited = if assigned.is_empty() { &swept } else { &assigned };
                last.duration = sweep_time(awaited.len(), new.rate) + TIMEOUT;
            }
        }
    }

    /// Starts every lane from the beginning.
    pub(super) fn start_over(&mut self, now: Instant) {
        for lane in &mut self.lanes[..POPULATED] {
            lane.start_over(lane.targets().clone(), now);
        }
    }

    /// Ensures that every lane has a sweep that begins at `since` or later.
    pub(super) fn request_sweep_since(&mut self, since: Instant) {
        for lane in &mut self.lanes[..POPULATED] {
            lane.request_sweep_since(since);
        }
    }

    /// Follows a change of link state. Unless the link is up, the probes from `lost_at` on count as lost.
    pub(super) fn on_link_state(&mut self, state: LinkState, lost_at: Instant, policy: &Policy, now: Instant) {
        for lane in &mut self.lanes {
            if state == LinkState::Up { lane.on_link_up(now) } else { lane.interrupt(lost_at, now) }
        }
        self.is_silent = state == LinkState::Silent;
        if state == LinkState::Up {
            self.on_return(policy, now);
        }
    }

    pub(super) fn on_observation(&mut self, observation: &Observation, solicited: bool) {
        for sweep in self.lanes.iter_mut().filter_map(Lane::sweep) {
            sweep.hear(observation, solicited);
        }
    }

    pub(super) fn on_request(&mut self, asker: Mac, sought: Ipv4Addr) {
        for sweep in self.lanes.iter_mut().filter_map(Lane::sweep) {
            sweep.note_sought(asker, sought);
        }
    }

    pub(super) fn on_dropped_frames(&mut self) {
        for sweep in self.lanes.iter_mut().filter_map(Lane::sweep) {
            sweep.note_dropped();
        }
    }

    /// When [`Self::poll_probe`] has more to do.
    pub(super) fn probe_at(&self, table: &Table) -> Option<Instant> {
        let held_until = self.takeover.holds_sweeps_until(table);
        let policy = table.policy();
        let lanes = self.lanes.iter().filter_map(|lane| lane.probe_at(policy.intervals.sweep));
        let due = lanes.chain(self.populated_at(policy)).chain(self.hints.front().map(|_| self.returned_at)).min()?;
        Some(held_until.map_or(due, |held_until| held_until.max(due)))
    }

    /// The lanes that can't be swept within the interval.
    fn slow_lanes(&self, policy: &Policy) -> impl Iterator<Item = &Lane> {
        let lanes = self.lanes[..POPULATED].iter();
        lanes.filter(|lane| sweep_time(lane.targets().len(), policy.rate) > policy.intervals.sweep)
    }

    /// When to work out the populated part again, and sweep it.
    fn populated_at(&self, policy: &Policy) -> Option<Instant> {
        let lane = &self.lanes[POPULATED];
        (!lane.is_running() && self.slow_lanes(policy).next().is_some()).then(|| lane.began() + policy.intervals.sweep)
    }

    /// The addresses near known devices in the slow lanes. Empty if they would be most of those lanes, since sweeping
    /// that much twice would gain no time.
    fn populated(&self, table: &Table) -> AddressSet {
        let policy = table.policy();
        let devices = table.iter().filter(|(_, entry)| entry.evidence() > Evidence::Overheard);
        let devices: AddressSet = devices.map(|((ip, _), _)| ip).collect();
        let slow = self.slow_lanes(policy).fold(AddressSet::default(), |all, lane| all.union(lane.targets()));
        let with_margin = |margin: u32| {
            let runs = devices.targets().map(|run| run.all());
            slow.intersection(
                &runs.map(|run| run.start().saturating_sub(margin)..=run.end().saturating_add(margin)).collect(),
            )
        };
        let fits = |part: &AddressSet| {
            sweep_time(part.len(), policy.rate) <= policy.intervals.sweep && part.len() * 2 <= slow.len()
        };
        MARGINS.into_iter().map(with_margin).find(fits).unwrap_or_default()
    }

    pub(super) fn poll_probe(&mut self, table: &Table, now: Instant) -> Option<Probe> {
        let policy = table.policy();
        while let Some(key @ (ip, to)) = self.hints.pop_front() {
            let is_swept = policy.sweep.as_ref().is_none_or(|sweep| sweep.contains(ip));
            if table.get(key).is_none() && is_swept && policy.may_probe(ip) {
                return Some(Probe { ip, to });
            }
        }
        if self.populated_at(policy).is_some_and(|at| at <= now) {
            let populated = self.populated(table);
            self.lanes[POPULATED].start_over(populated, now);
        }

        let mut finished = Vec::new();
        let probe = self.choice.serve(|index| {
            let lane = &mut self.lanes[index];
            lane.probe_at(policy.intervals.sweep).filter(|&at| at <= now)?;
            // The populated part is asked for again in the next interval, so one probe an address will do.
            let attempts = (index == POPULATED).then_some(NonZeroU8::MIN);
            let config = SweepConfig { rate: policy.rate, attempts, timeout: TIMEOUT, seed: self.random.u64(..) };
            lane.start(config, self.is_silent, now);
            let (probe, swept) = lane.poll(policy.rate, now);
            finished.extend(swept.map(|swept| (index, swept)));
            probe
        });
        for (index, swept) in finished {
            self.on_finished(index, swept, policy);
        }
        probe
    }

    fn on_finished(&mut self, index: usize, swept: Swept, policy: &Policy) {
        if index == POPULATED {
            // The lane stays empty until its next targets are worked out.
            self.lanes[POPULATED].start_over(AddressSet::default(), swept.began);
            return;
        }
        if self.is_silent {
            return;
        }
        let has_others = self.lanes[..AUTOMATIC].iter().any(|lane| !lane.targets().is_empty());
        if self.counts_from.is_none_or(|from| from <= swept.began) {
            let was_pending = self.pending.len();
            self.set_asked(self.asked.union(self.lanes[index].targets()), policy);
            let is_known = self.pending.len() < was_pending && self.pending.without(&link_local()).is_empty();
            // Blocks move between nodes as a Site's nodes come and go, so sweeping a new block is not announced.
            if is_known && !self.takeover.is_under_way() {
                self.announce_first_sweep();
            }
            if is_known {
                self.takeover.finish();
            }
        }

        self.finished[index] = Some(swept);
        let awaited = if has_others { SMALL..AUTOMATIC } else { AUTOMATIC..POPULATED };
        let awaited = awaited.filter(|&index| !self.lanes[index].targets().is_empty());
        if let Some(parts) = awaited.map(|index| self.finished[index]).collect::<Option<Vec<Swept>>>() {
            self.last = parts.into_iter().reduce(combine);
            self.finished = [None; 3];
        }
    }
}

/// Combines two lanes' sweeps into one, which has the longer duration and the higher loss of the two.
fn combine(a: Swept, b: Swept) -> Swept {
    let outcome = Outcome {
        probes: a.outcome.probes + b.outcome.probes,
        loss_checks: a.outcome.loss_checks + b.outcome.loss_checks,
        loss_ratio: a.outcome.loss_ratio.max(b.outcome.loss_ratio),
        slowed_to: a.outcome.slowed_to.or(b.outcome.slowed_to),
        complete: a.outcome.complete && b.outcome.complete,
    };
    Swept { began: a.began.min(b.began), duration: a.duration.max(b.duration), outcome }
}

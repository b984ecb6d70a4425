//! The order in which a lap asks for its targets.
//!
//! Real LANs are clustered, in pools and runs of fixed addresses. So each range is sampled evenly, ever more finely,
//! and the neighbours of whatever answers come next. Nothing is assumed about where the clusters are.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    net::Ipv4Addr,
    ops::RangeInclusive,
};

use arpscope_notation::AddressSet;

use super::marks::Marks;

/// How far to search on either side of a device. In a run that is half full, only one gap in 256 is longer.
const SEARCH_RADIUS: u64 = 8;
/// A gap between targets that is longer than this separates two networks. A shorter gap is an exclusion, or the
/// boundary between two subnets.
pub(crate) const MAX_GAP: u32 = 256;
/// The range from which a host with no other address picks one (RFC 3927). This /16 is nearly always empty.
pub(crate) const LINK_LOCAL: RangeInclusive<u32> =
    Ipv4Addr::new(169, 254, 0, 0).to_bits()..=Ipv4Addr::new(169, 254, 255, 255).to_bits();

/// Splits a set into networks. Returns the range that each network spans, and how many of the set's addresses are in
/// it.
pub(crate) fn networks(targets: &AddressSet, max_gap: u32) -> Vec<(RangeInclusive<u32>, u64)> {
    let mut networks: Vec<(RangeInclusive<u32>, u64)> = Vec::new();
    for run in targets.targets().map(|target| target.all()) {
        let len = u64::from(run.end() - run.start()) + 1;
        match networks.last_mut() {
            Some((span, count)) if run.start() - span.end() <= max_gap => {
                *span = *span.start()..=*run.end();
                *count += len;
            }
            _ => networks.push((run, len)),
        }
    }
    networks
}

/// How a sampler's steps map to addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    /// Address order, with no search.
    Ascending,
    /// The steps' bits are reversed (van der Corput's sequence), which halves the gaps again and again.
    Halving { offset: u64 },
    /// Addresses that were asked for together in one lap are far apart in the next.
    Striding { offset: u64, stride: u64 },
}

/// Visits each position of one network once.
#[derive(Debug)]
struct Sampler {
    /// The position of the network's first address.
    first: u64,
    len: u64,
    is_link_local: bool,
    /// How many steps the sampler has taken.
    step: u64,
}

impl Sampler {
    fn next(&mut self, pattern: Pattern) -> Option<u64> {
        let window = self.len.next_power_of_two();
        while self.step < window {
            let index = match pattern {
                Pattern::Ascending => self.step,
                Pattern::Halving { offset } => {
                    self.step.reverse_bits().checked_shr(64 - window.ilog2()).unwrap_or(0).wrapping_add(offset)
                }
                // An odd stride visits every index of a window whose size is a power of two.
                Pattern::Striding { offset, stride } => self.step.wrapping_mul(stride | 1).wrapping_add(offset),
            } % window;
            self.step += 1;
            if index < self.len {
                return Some(self.first + index);
            }
        }
        None
    }
}

/// A sampler that is waiting for its turn. The least goes first, so the order of the fields matters.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_link_local: bool,
    /// The total price of the sampler's probes so far.
    cost: u64,
    /// The sampler's index.
    index: usize,
}

#[derive(Debug)]
pub(super) struct Order {
    samplers: Vec<Sampler>,
    /// The samplers that have positions left.
    ready: BinaryHeap<Reverse<Turn>>,
    pattern: Pattern,
    /// Positions beside devices that have answered.
    neighbours: VecDeque<u32>,
    /// Positions that something else suggested.
    hints: VecDeque<u32>,
}

impl Order {
    pub(super) fn new(targets: &AddressSet, pattern: Pattern) -> Self {
        let mut first = 0;
        let samplers = networks(targets, MAX_GAP).into_iter().map(|(span, len)| {
            first += len;
            Sampler { first: first - len, len, is_link_local: LINK_LOCAL.contains(span.start()), step: 0 }
        });
        Self {
            samplers: samplers.collect(),
            ready: BinaryHeap::new(),
            pattern,
            neighbours: VecDeque::new(),
            hints: VecDeque::new(),
        }
    }

    /// Starts the sampling again, in a new pattern if one is given.
    pub(super) fn restart(&mut self, pattern: Option<Pattern>) {
        self.pattern = pattern.unwrap_or(self.pattern);
        self.ready.clear();
    }

    pub(super) fn search_around(&mut self, position: u64, marks: &mut Marks) {
        if !matches!(self.pattern, Pattern::Halving { .. }) {
            return;
        }
        for distance in 1..=SEARCH_RADIUS {
            let beside = [position.checked_add(distance), position.checked_sub(distance)].into_iter().flatten();
            self.neighbours.extend(beside.filter(|&other| marks.promote(other)).map(|other| other as u32));
        }
    }

    pub(super) fn hint(&mut self, position: u64, marks: &mut Marks) {
        if marks.promote(position) {
            self.hints.push_back(position as u32);
        }
    }

    /// The next position that is due. The caller must ensure that there is one.
    pub(super) fn next(&mut self, marks: &Marks) -> Option<u64> {
        while let Some(position) = self.neighbours.pop_front().or_else(|| self.hints.pop_front()) {
            if marks.is_due(position.into()) {
                return Some(position.into());
            }
        }
        self.sample(marks).or_else(|| {
            for (index, sampler) in self.samplers.iter_mut().enumerate() {
                sampler.step = 0;
                self.ready.push(Reverse(Turn { is_link_local: sampler.is_link_local, cost: 0, index }));
            }
            self.sample(marks)
        })
    }

    fn sample(&mut self, marks: &Marks) -> Option<u64> {
        while let Some(Reverse(Turn { is_link_local, cost, index })) = self.ready.pop() {
            let sampler = &mut self.samplers[index];
            if let Some(position) =
                std::iter::from_fn(|| sampler.next(self.pattern)).find(|&position| marks.is_due(position))
            {
                // Against a /16, a /24 gets sixteen probes in seventeen. Two networks of the same size get half each.
                let price = if self.pattern == Pattern::Ascending { 0 } else { sampler.len.isqrt() };
                self.ready.push(Reverse(Turn { is_link_local, cost: cost + price, index }));
                return Some(position);
            }
        }
        None
    }
}

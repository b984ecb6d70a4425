//! Sets of IPv4 addresses, held as ranges so that a /8 costs as little as one address.

use std::{net::Ipv4Addr, ops::RangeInclusive};

use crate::Target;

/// An ordered set of addresses that maps between an address and its position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressSet {
    /// Sorted, and neither overlapping nor touching.
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    first: u32,
    last: u32,
    /// How many addresses of the set come before `first`.
    before: u64,
}

impl AddressSet {
    /// The addresses that hosts can hold in these targets.
    pub fn usable(targets: impl IntoIterator<Item = Target>) -> Self {
        targets.into_iter().map(Target::usable).collect()
    }

    /// Every address in these targets.
    pub fn all(targets: impl IntoIterator<Item = Target>) -> Self {
        targets.into_iter().map(Target::all).collect()
    }

    /// How many addresses the set holds.
    pub fn len(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.before + u64::from(run.last - run.first) + 1)
    }

    /// Whether the set holds no address.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Whether `ip` is a member.
    pub fn contains(&self, ip: Ipv4Addr) -> bool {
        self.position(ip).is_some()
    }

    /// How many of the set's addresses are lower than `ip`, if it is a member.
    #[inline]
    pub fn position(&self, ip: Ipv4Addr) -> Option<u64> {
        let ip = u32::from(ip);
        let run = self.runs.get(self.runs.partition_point(|run| run.last < ip))?;
        Some(run.before + u64::from(ip.checked_sub(run.first)?))
    }

    /// The inverse of [`Self::position`].
    #[inline]
    pub fn nth(&self, position: u64) -> Option<Ipv4Addr> {
        let run = self.runs[self.runs.partition_point(|run| run.before <= position).checked_sub(1)?];
        let ip = run.first.checked_add(u32::try_from(position - run.before).ok()?)?;
        (ip <= run.last).then(|| ip.into())
    }

    /// Every address, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = Ipv4Addr> + '_ {
        self.ranges().flatten().map(Ipv4Addr::from)
    }

    /// The fewest ranges that make up the set, in order.
    pub fn targets(&self) -> impl Iterator<Item = Target> + '_ {
        self.runs.iter().map(|run| Target::Range(run.first.into(), run.last.into()))
    }

    /// The addresses that are in this set and not in `other`.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let mut kept = Vec::new();
        for run in &self.runs {
            let holes = other.runs[other.runs.partition_point(|hole| hole.last < run.first)..].iter();
            let mut next = Some(run.first);
            for hole in holes.take_while(|hole| hole.first <= run.last) {
                if let Some(first) = next
                    && first < hole.first
                {
                    kept.push(first..=hole.first - 1);
                }
                next = hole.last.checked_add(1);
            }
            if let Some(first) = next {
                kept.push(first..=run.last);
            }
        }
        kept.into_iter().collect()
    }

    /// The addresses that are in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// The addresses that are in either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.ranges().chain(other.ranges()).collect()
    }

    fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u32>> + '_ {
        self.runs.iter().map(|run| run.first..=run.last)
    }
}

impl FromIterator<RangeInclusive<u32>> for AddressSet {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u32>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> =
            ranges.into_iter().filter(|range| !range.is_empty()).map(RangeInclusive::into_inner).collect();
        ranges.sort_unstable();
        let mut set = Self::default();
        for (first, last) in ranges {
            let before = set.len();
            match set.runs.last_mut() {
                Some(run) if first <= run.last.saturating_add(1) => run.last = run.last.max(last),
                _ => set.runs.push(Run { first, last, before }),
            }
        }
        set
    }
}

impl FromIterator<Ipv4Addr> for AddressSet {
    fn from_iter<I: IntoIterator<Item = Ipv4Addr>>(addresses: I) -> Self {
        addresses.into_iter().map(|ip| ip.into()..=ip.into()).collect()
    }
}

/// Whether a machine on a LAN can have this address.
pub fn can_be_held(ip: Ipv4Addr) -> bool {
    !(ip.is_unspecified() || ip.is_broadcast() || ip.is_multicast() || ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Ranges at both ends of the address space, where arithmetic overflows.
    fn ranges() -> impl Strategy<Value = Vec<RangeInclusive<u32>>> {
        let first = prop_oneof![0..60u32, u32::MAX - 60..=u32::MAX];
        prop::collection::vec((first, 0..20u32).prop_map(|(first, more)| first..=first.saturating_add(more)), 0..6)
    }

    fn listed(ranges: &[RangeInclusive<u32>]) -> BTreeSet<Ipv4Addr> {
        ranges.iter().cloned().flatten().map(Ipv4Addr::from).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(826), ..ProptestConfig::default() })]

        #[test]
        fn behaves_like_a_plain_set(a in ranges(), b in ranges()) {
            let left = listed(&a);
            let right = listed(&b);
            let a: AddressSet = a.into_iter().collect();
            let b: AddressSet = b.into_iter().collect();
            prop_assert!(a.without(&b).iter().eq(left.difference(&right).copied()));
            prop_assert!(a.union(&b).iter().eq(left.union(&right).copied()));
            prop_assert!(a.intersection(&b).iter().eq(left.intersection(&right).copied()));
            prop_assert_eq!(a.len(), left.len() as u64);
            prop_assert_eq!(a.nth(a.len()), None);
            for (position, &ip) in (0..).zip(&left) {
                prop_assert_eq!((a.nth(position), a.position(ip)), (Some(ip), Some(position)));
            }
            prop_assert!(right.difference(&left).all(|&ip| !a.contains(ip)));
        }
    }

    #[test]
    fn the_whole_address_space_can_be_counted() {
        assert_eq!(AddressSet::all(["0.0.0.0/0".parse().unwrap()]).len(), 1 << 32);
    }
}

//! Deciding what silence proves. A device is Offline only if some observer could have seen it.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_model::{LinkState, State};
use arpscope_notation::{AddressSet, Mac};

use super::{Inventory, Lan, MergedBinding, WatchedSegment};

/// Why no observer can confirm that an address is silent. Later variants come closer to a confirmation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnknownReason {
    /// No report is current.
    NoReportingAgent,
    /// The address is outside the observer's targets.
    NotCovered,
    /// The observer's link is down or silent.
    LinkDown,
    /// The observer only listens.
    Passive,
    /// The observer may not probe the address.
    Excluded,
    /// The observer's first sweep is not over.
    SweepPending,
    /// The observer's report doesn't list all that it knows.
    Truncated,
    /// The observer's sweeps lose too many frames.
    Lossy,
    /// The observer has not probed the address since an outage.
    Unverified,
}

impl UnknownReason {
    /// A condition's reason and message.
    pub fn explain(self) -> (&'static str, &'static str) {
        match self {
            Self::NoReportingAgent => ("NoReportingAgent", "no agent at the Site is reporting"),
            Self::NotCovered => ("NotCovered", "no reporting agent watches its address"),
            Self::LinkDown => ("LinkDown", "the link of each agent that would see it is down"),
            Self::Passive => ("Passive", "the agents that would see it only listen"),
            Self::Excluded => ("Excluded", "its address is excluded from probing, or is not known and may be"),
            Self::SweepPending => ("SweepPending", "the first sweep has not finished"),
            Self::Truncated => ("Truncated", "the reports that would list it are truncated"),
            Self::Lossy => ("LossySweep", "the sweeps that would find it lose too many frames"),
            Self::Unverified => ("Unverified", "it has not been asked for since an outage"),
        }
    }
}

/// Where a MAC is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding<'a> {
    /// The MAC answers, at this binding.
    Present(&'a MergedBinding),
    /// The MAC would be heard, but is silent. The binding is its last one, if it ever had any.
    Absent(Option<&'a MergedBinding>),
    /// No observer can tell. The binding is the MAC's last one, if it ever had any.
    Unknown(UnknownReason, Option<&'a MergedBinding>),
}

fn why_unknown(inventory: &Inventory, segment: &WatchedSegment, ip: Ipv4Addr) -> Option<UnknownReason> {
    [
        (!segment.watched.contains(ip), UnknownReason::NotCovered),
        (segment.link != LinkState::Up, UnknownReason::LinkDown),
        (segment.probed.is_empty(), UnknownReason::Passive),
        (!segment.probed.contains(ip), UnknownReason::Excluded),
        (!segment.asked.contains(ip), UnknownReason::SweepPending),
        (inventory.truncated, UnknownReason::Truncated),
        (segment.lossy, UnknownReason::Lossy),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

impl Lan {
    /// Succeeds if a current observer, other than `except`, would list whatever answers at `ip`.
    pub fn could_see(&self, ip: Ipv4Addr, except: Option<&str>) -> Result<(), UnknownReason> {
        let mut closest = UnknownReason::NoReportingAgent;
        for inventory in self.current().filter(|inventory| Some(inventory.name.as_str()) != except) {
            closest = closest.max(UnknownReason::NotCovered);
            for segment in &inventory.segments {
                let Some(reason) = why_unknown(inventory, segment, ip) else { return Ok(()) };
                closest = closest.max(reason);
            }
        }
        // Loss can hide a device from a sweep, but hardly from all the probes that come before Offline.
        let has_gone = || self.at(ip).iter().any(|binding| binding.state == State::Offline);
        if closest == UnknownReason::Lossy && has_gone() { Ok(()) } else { Err(closest) }
    }

    /// How long something may be gone and still be listed as Online.
    pub fn offline_within(&self) -> Duration {
        self.current().map(Inventory::offline_within).max().unwrap_or_default()
    }

    /// Every address at which a current observer would find a newcomer.
    pub fn vouched_for(&self) -> AddressSet {
        let mut vouched_for = AddressSet::default();
        for inventory in self.current() {
            for segment in &inventory.segments {
                if segment.asked.nth(0).is_some_and(|ip| why_unknown(inventory, segment, ip).is_none()) {
                    vouched_for = vouched_for.union(&segment.asked);
                }
            }
        }
        vouched_for
    }

    /// A condition's reason and message, for something that is Unknown at this address.
    pub fn explain(&self, reason: UnknownReason, ip: Option<Ipv4Addr>) -> (&'static str, &'static str) {
        let is_behind =
            |segment: &WatchedSegment| segment.rate_too_low && ip.is_some_and(|ip| segment.probed.contains(ip));
        if reason == UnknownReason::Unverified && self.current_segments().any(is_behind) {
            ("RateTooLow", "the rate has left no time to ask for it")
        } else {
            reason.explain()
        }
    }

    /// Whether the nodes that are probing now have this address among them, but none has swept it yet. With None,
    /// whether that holds for any address.
    pub fn awaits_watcher(&self, ip: Option<Ipv4Addr>) -> bool {
        let awaiting = self.awaiting_watcher.get_or_init(|| self.unswept_shares());
        ip.map_or(!awaiting.is_empty(), |ip| awaiting.contains(ip))
    }

    fn unswept_shares(&self) -> AddressSet {
        let mut whole = AddressSet::default();
        let mut settled = AddressSet::default();
        let segments = self.current().filter(|inventory| inventory.is_node()).flat_map(|inventory| &inventory.segments);
        let probing = segments.filter(|segment| segment.is_probing());
        for segment in probing {
            whole = whole.union(&segment.whole);
            settled = settled.union(&segment.asked).union(&segment.watched.without(&segment.probed));
        }
        whole.without(&settled)
    }

    /// Succeeds if a device would be listed wherever it is, on any network that an observer watches or last did.
    fn could_see_everywhere(&self) -> Result<(), UnknownReason> {
        let segments = self.segments();
        let watched = segments.fold(AddressSet::default(), |all, segment| all.union(&segment.whole));
        let hardest = watched.without(&self.vouched_for()).nth(0).or(watched.nth(0));
        self.could_see(hardest.unwrap_or(Ipv4Addr::UNSPECIFIED), None)
    }

    /// Looks for a MAC. `likely` holds the addresses where it is expected or was last seen, best first.
    pub fn find(&self, mac: Mac, likely: &[Ipv4Addr]) -> Finding<'_> {
        self.find_among(&self.of(mac).collect::<Vec<_>>(), likely)
    }

    pub(super) fn find_among<'a>(&'a self, bindings: &[&'a MergedBinding], likely: &[Ipv4Addr]) -> Finding<'a> {
        let preference =
            |binding: &&MergedBinding| likely.iter().position(|&ip| ip == binding.ip).unwrap_or(usize::MAX);
        if let Some(binding) =
            bindings.iter().copied().filter(|binding| binding.state.is_present()).min_by_key(preference)
        {
            return Finding::Present(binding);
        }
        let last = bindings
            .iter()
            .copied()
            .min_by_key(|binding| (binding.state.by_evidence(), std::cmp::Reverse(binding.since)));
        let ip = last.map(|binding| binding.ip).or(likely.first().copied());
        match ip.map_or_else(|| self.could_see_everywhere(), |ip| self.could_see(ip, None)) {
            Ok(()) if last.is_some_and(|binding| binding.state == State::Unknown && !binding.listings.is_empty()) => {
                Finding::Unknown(UnknownReason::Unverified, last)
            }
            Ok(()) => Finding::Absent(last),
            Err(reason) => Finding::Unknown(reason, last),
        }
    }
}

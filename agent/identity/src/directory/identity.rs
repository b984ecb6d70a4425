//! One machine's identity, gathered from all of its announcements.

use std::net::Ipv6Addr;

use arpscope_model::{Fact, Facts, Label, Machine, Source, Sources};
use strum::EnumCount;

use super::belief::Belief;
use crate::{
    Announcement, Rules,
    announcement::{SelfDescription, TypeMatch},
};

const MAX_IPV6: usize = 6;
/// When the list of IPv6 addresses is full, an address is replaced only after this many seconds unheard. Rotating
/// privacy addresses then cost few writes a day.
const IPV6_SILENCE: i64 = 24 * 3600;

/// Whether a router can forward a source's packets, so that they arrive from the router's MAC.
fn is_routable(source: Source) -> bool {
    !matches!(source, Source::Dcp | Source::Lldp | Source::Cdp | Source::Dhcp | Source::Ndp)
}

/// The sources that never give a fact, so can't be where a resumed value came from.
fn sources_without(fact: Fact) -> &'static [Source] {
    match fact {
        Fact::Name => &[Source::EtherNetIp, Source::Ssdp, Source::Bacnet],
        Fact::Model => &[Source::NetBios, Source::Dns],
        Fact::Serial => &[Source::Dcp, Source::Cdp],
        Fact::Firmware => &[Source::Dcp],
        _ => &[],
    }
}

#[derive(Debug, Default)]
pub(super) struct Identity {
    /// One belief for each [`Fact`], in that enum's order. The slot for the type stays empty, because `type_match`
    /// decides the type.
    beliefs: [Option<Belief>; Fact::COUNT],
    type_match: Option<TypeMatch>,
    sources: Sources,
    /// The machine's IPv6 addresses, each with the time when it was last heard.
    ipv6: Vec<(Ipv6Addr, i64)>,
}

impl Identity {
    pub(super) fn resumed(machine: &Machine, rules: &Rules, vendor: Option<&str>, now: i64) -> Self {
        let mut beliefs: [Option<Belief>; Fact::COUNT] = Default::default();
        for fact in Fact::all().filter(|&fact| fact != Fact::Type) {
            let likely_source = machine.sources.iter().find(|source| !sources_without(fact).contains(source));
            let resume = |value: Label| Belief::resumed(value, likely_source.unwrap_or(Source::Ndp));
            beliefs[fact as usize] = machine.facts[fact].clone().map(resume);
        }
        let said = SelfDescription { facts: machine.facts.clone(), traits: Vec::new() };
        let ipv6 = machine.addresses.iter().filter_map(|&address| match address {
            std::net::IpAddr::V6(address) => Some((address, now)),
            std::net::IpAddr::V4(_) => None,
        });
        let type_match = rules.recall(machine.facts.kind.as_ref(), vendor, &said);
        Self { beliefs, type_match, sources: machine.sources, ipv6: ipv6.take(MAX_IPV6).collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Learns from an announcement, and returns whether anything has changed.
    pub(super) fn hear(&mut self, announcement: &Announcement, now: i64) -> bool {
        let source = announcement.source;
        let mut has_changed = self.sources.insert(source);
        let old_name = self.beliefs[Fact::Name as usize].clone();
        for (fact, belief) in Fact::all().zip(&mut self.beliefs) {
            if let Some(value) = &announcement.said.facts[fact] {
                has_changed |= Belief::hear(belief, value, source, now);
            }
        }
        // The type may have been derived from the machine's old name.
        if let (Some(old), Some(new)) = (old_name, &self.beliefs[Fact::Name as usize])
            && old.value != new.value
            && old.source == new.source
        {
            self.type_match = None;
        }
        if let Some(type_match) = &announcement.type_match
            && self.type_match.as_ref().is_none_or(|old| type_match.rank < old.rank)
        {
            has_changed |= self.type_match.replace(type_match.clone()).is_none_or(|old| old.kind != type_match.kind);
        }
        for &address in &announcement.ipv6 {
            has_changed |= self.hear_ipv6(address, now);
        }
        has_changed
    }

    fn hear_ipv6(&mut self, address: Ipv6Addr, now: i64) -> bool {
        if let Some((_, heard_at)) = self.ipv6.iter_mut().find(|(known, _)| *known == address) {
            *heard_at = now;
            return false;
        }
        if self.ipv6.len() >= MAX_IPV6 {
            let silent = self.ipv6.iter().enumerate().filter(|(_, (_, heard_at))| now - heard_at > IPV6_SILENCE);
            let oldest = silent.min_by_key(|(_, (address, heard_at))| (address.is_unicast_link_local(), *heard_at));
            let Some((index, _)) = oldest else { return false };
            self.ipv6.remove(index);
        }
        self.ipv6.push((address, now));
        self.ipv6.sort_unstable();
        true
    }

    /// Drops the facts that may have been forwarded from another machine, since this machine has turned out to be a
    /// router.
    pub(super) fn forget_routable(&mut self) {
        for belief in &mut self.beliefs {
            belief.take_if(|belief| is_routable(belief.source));
        }
        self.sources = self.sources.iter().filter(|&source| !is_routable(source)).collect();
        self.type_match = None;
    }

    pub(super) fn machine(&self) -> Machine {
        let mut facts = Facts::default();
        for (fact, belief) in Fact::all().zip(&self.beliefs) {
            facts[fact] = belief.as_ref().map(|belief| belief.value.clone());
        }
        facts.kind = self.type_match.as_ref().map(|type_match| type_match.kind.clone());
        let addresses = self.ipv6.iter().map(|&(address, _)| address.into()).collect();
        Machine { addresses, facts, sources: self.sources, ..Machine::default() }
    }
}

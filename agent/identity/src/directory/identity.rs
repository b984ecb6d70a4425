//! One machine's identity, gathered from all of its announcements.

use std::net::{Ipv4Addr, Ipv6Addr};

use arpscope_model::{Fact, Facts, Label, Machine, Source, Sources};
use arpscope_notation::Mac;
use strum::EnumCount;

use super::{
    belief::Belief,
    names::{Bearer, Names},
};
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

/// Whether a source speaks for a computer's system, which a dock or a USB adapter doesn't take to its next user.
fn is_of_the_system(source: Source) -> bool {
    matches!(source, Source::Dhcp | Source::Mdns | Source::NetBios | Source::Dns | Source::WsDiscovery | Source::Ssdp)
}

/// The facts that one [`Belief`] holds. Names are chosen among several, and the rules decide the type.
fn believed_facts() -> impl Iterator<Item = Fact> {
    Fact::all().filter(|fact| !matches!(fact, Fact::Name | Fact::Type))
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
    /// One slot for each [`Fact`], in that enum's order. Only those of [`believed_facts`] are used.
    beliefs: [Option<Belief>; Fact::COUNT],
    pub(super) names: Names,
    type_match: Option<TypeMatch>,
    sources: Sources,
    /// The machine's IPv6 addresses, each with the time when it was last heard.
    ipv6: Vec<(Ipv6Addr, i64)>,
}

impl Identity {
    pub(super) fn resumed(machine: &Machine, rules: &Rules, vendor: Option<&str>, now: i64) -> Self {
        let mut beliefs: [Option<Belief>; Fact::COUNT] = Default::default();
        let likely_source = |fact: Fact| {
            machine.sources.iter().find(|source| !sources_without(fact).contains(source)).unwrap_or(Source::Ndp)
        };
        for fact in believed_facts() {
            let resume = |value: Label| Belief::resumed(value, likely_source(fact));
            beliefs[fact as usize] = machine.facts[fact].clone().map(resume);
        }
        let said = SelfDescription { facts: machine.facts.clone(), ..SelfDescription::default() };
        let ipv6 = machine.addresses.iter().filter_map(|&address| match address {
            std::net::IpAddr::V6(address) => Some((address, now)),
            std::net::IpAddr::V4(_) => None,
        });
        let type_match = rules.recall(machine.facts.kind.as_ref(), vendor, &said);
        let names = Names::resumed(machine, likely_source(Fact::Name), now);
        Self { beliefs, names, type_match, sources: machine.sources, ipv6: ipv6.take(MAX_IPV6).collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    pub(super) fn has_heard(&self, source: Source) -> bool {
        self.sources.iter().any(|known| known == source)
    }

    fn model(&self) -> Option<&str> {
        self.beliefs[Fact::Model as usize].as_ref().map(|belief| &*belief.value)
    }

    /// Whether an announcement is from another system than the one whose model is known.
    fn contradicts_model(&self, announcement: &Announcement) -> bool {
        let is_apples = |model: &str| ["Mac", "iMac", "iPad", "iPhone"].iter().any(|stem| model.starts_with(stem));
        let is_other_system = |class: &Label| class.starts_with("MSFT") || class.starts_with("android-dhcp");
        self.model().is_some_and(is_apples) && announcement.said.traits.iter().any(is_other_system)
    }

    /// Takes in an announcement's names. If they show that the MAC has changed hands, the former user's facts go.
    fn hear_names(
        &mut self,
        mac: Mac,
        announcement: &Announcement,
        holds: &dyn Fn(Ipv4Addr) -> bool,
        now: i64,
    ) -> bool {
        let source = announcement.source;
        let model = self.beliefs[Fact::Model as usize].as_ref().map(|belief| &*belief.value);
        let bearer = Bearer { mac, model: model.or(announcement.said.facts.model.as_deref()) };
        let before = self.names.given_by(source).cloned();
        let has_changed = self.names.hear(announcement, bearer, holds, now);
        let is_renamed = before.is_some_and(|before| self.names.given_by(source).is_some_and(|name| *name != before));
        if is_renamed {
            // The type may have been derived from the old name.
            self.type_match = None;
        }
        let has_changed_hands = source == Source::Dhcp && (is_renamed || self.contradicts_model(announcement));
        if has_changed_hands {
            self.names.forget(|other| other != source && is_of_the_system(other));
            for belief in &mut self.beliefs {
                belief.take_if(|belief| is_of_the_system(belief.source));
            }
            self.type_match = None;
            self.ipv6.clear();
        }
        has_changed || has_changed_hands
    }

    /// Learns from an announcement about the machine with this MAC, and returns whether anything has changed. `holds`
    /// says whether the machine answers for an address.
    pub(super) fn hear(
        &mut self,
        mac: Mac,
        announcement: &Announcement,
        holds: &dyn Fn(Ipv4Addr) -> bool,
        now: i64,
    ) -> bool {
        let source = announcement.source;
        let mut has_changed = self.sources.insert(source);
        has_changed |= self.hear_names(mac, announcement, holds, now);
        for fact in believed_facts() {
            if let Some(value) = &announcement.said.facts[fact] {
                has_changed |= Belief::hear(&mut self.beliefs[fact as usize], value, source, now);
            }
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
        self.names.forget(is_routable);
        self.sources = self.sources.iter().filter(|&source| !is_routable(source)).collect();
        self.type_match = None;
    }

    pub(super) fn machine(&self, mac: Mac) -> Machine {
        let mut facts = Facts::default();
        for (fact, belief) in Fact::all().zip(&self.beliefs) {
            facts[fact] = belief.as_ref().map(|belief| belief.value.clone());
        }
        let bearer = Bearer { mac, model: self.model() };
        facts.name = self.names.best(bearer).cloned();
        facts.kind = self.type_match.as_ref().map(|type_match| type_match.kind.clone());
        let addresses = self.ipv6.iter().map(|&(address, _)| address.into()).collect();
        Machine { addresses, facts, names: self.names.by_address(bearer), sources: self.sources, ..Machine::default() }
    }
}

//! The result of one scan, or of one capture: each distinct address and MAC, once.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use arpscope_model::{Binding, Flag, State, Vlan};
use arpscope_notation::{AddressSet, Mac};

use crate::{
    Ignored, MAX_TARGETS, Observation,
    bindings::{BindingStatus, Bindings, MAX_HOLDERS},
};

/// Room for every address of the largest sweep, plus a quarter as many again for addresses with several MACs.
const MAX_BINDINGS: u64 = MAX_TARGETS + MAX_TARGETS / 4;

#[derive(Debug, Default)]
struct CensusEntry {
    rtt_micros: Option<u32>,
    /// How many frames the MAC has sent from this address. The count saturates.
    frames: u8,
    /// How many of those frames were replies. The count saturates.
    replies: u8,
    own: bool,
    /// The MAC sends requests from this address, but another MAC sends the replies: its router group's, or its bond's.
    only_asks: bool,
}

impl BindingStatus for CensusEntry {
    fn is_live(&self) -> bool {
        !self.only_asks
    }

    fn is_own(&self) -> bool {
        self.own
    }
}

/// Collects observations. VLANs are separate LANs, so one address on two of them is no conflict.
#[derive(Debug, Default)]
pub struct Census {
    lans: BTreeMap<Option<Vlan>, Bindings<CensusEntry>>,
    len: u64,
    replies: u64,
    overflowed: bool,
}

impl Census {
    /// Adds this host's own binding, which must be added directly because a host never answers its own probes.
    pub fn add_own(&mut self, ip: Ipv4Addr, mac: Mac, vlan: Option<Vlan>) {
        self.lans
            .entry(vlan)
            .or_default()
            .insert((ip, mac), CensusEntry { own: true, replies: 1, ..CensusEntry::default() });
    }

    /// Records an observation, with the time since the probe that it answers.
    pub fn hear(&mut self, observation: &Observation, rtt: Option<Duration>) -> Result<(), Ignored> {
        let lan = self.lans.entry(observation.vlan).or_default();
        let key = (observation.ip, observation.mac);
        self.replies += u64::from(observation.reply_to.is_some());
        let rivals = lan.holders(observation.ip).filter(|&(mac, _)| mac != observation.mac).count();
        if lan.get(key).is_none() {
            if self.len >= MAX_BINDINGS || rivals >= MAX_HOLDERS {
                self.overflowed = true;
                return Err(Ignored::InventoryFull);
            }
            lan.insert(key, CensusEntry::default());
            self.len += 1;
        }
        if let Some(entry) = lan.get_mut(key) {
            entry.frames = entry.frames.saturating_add(1);
            entry.replies = entry.replies.saturating_add(observation.reply_to.is_some().into());
            // The last reply is timed against the last probe, because a slow first reply may have crossed a retry.
            entry.rtt_micros = rtt.and_then(|rtt| rtt.as_micros().try_into().ok()).or(entry.rtt_micros);
        }
        if rivals > 0 && lan.holders(observation.ip).any(|(mac, _)| mac.is_virtual()) {
            for mac in lan.holders(observation.ip).map(|(mac, _)| mac).collect::<Vec<_>>() {
                if let Some(entry) = lan.get_mut((observation.ip, mac)) {
                    entry.only_asks = !mac.is_virtual() && entry.replies == 0;
                }
            }
        }
        Ok(())
    }

    /// The addresses that appear to be in conflict, but where some holder has not yet replied twice. One damaged frame
    /// would look the same. This host's own addresses are left out, since another Linux host that has one of them
    /// ignores every probe for it.
    pub fn unconfirmed_conflicts(&self) -> AddressSet {
        let doubtful = |lan: &Bindings<CensusEntry>| {
            let doubtful = lan.iter().filter(|(_, entry)| entry.replies < 2).map(|((ip, _), _)| ip);
            let is_own = |ip: Ipv4Addr| lan.holders(ip).any(|(_, holder)| holder.own);
            doubtful.filter(|&ip| lan.sharing(ip) == Some(Flag::Conflict) && !is_own(ip)).collect::<Vec<_>>()
        };
        self.lans.values().flat_map(doubtful).collect()
    }

    /// Resolves an unconfirmed conflict, after its address has been probed again. If one holder has replied twice, any
    /// holder that was heard just once is dropped, and any that has never replied no longer counts as a rival.
    pub fn dismiss_unconfirmed(&mut self, ip: Ipv4Addr) {
        for lan in self.lans.values_mut().filter(|lan| lan.holders(ip).any(|(_, holder)| holder.replies >= 2)) {
            for (mac, frames) in lan.holders(ip).map(|(mac, holder)| (mac, holder.frames)).collect::<Vec<_>>() {
                if frames == 1 {
                    lan.remove((ip, mac));
                    self.len -= 1;
                } else if let Some(entry) = lan.get_mut((ip, mac)) {
                    entry.only_asks = entry.replies == 0;
                }
            }
        }
    }

    /// Whether a MAC has a binding on this VLAN.
    pub fn has_mac(&self, vlan: Option<Vlan>, mac: Mac) -> bool {
        self.lans.get(&vlan).is_some_and(|lan| lan.addresses(mac).next().is_some())
    }

    /// The MACs that are bound to an address on this VLAN.
    pub fn holders(&self, vlan: Option<Vlan>, ip: Ipv4Addr) -> impl Iterator<Item = Mac> {
        self.lans.get(&vlan).into_iter().flat_map(move |lan| lan.holders(ip)).map(|(mac, _)| mac)
    }

    /// How many bindings were heard, not counting this host's.
    pub fn heard(&self) -> u64 {
        self.len
    }

    /// How many replies were heard, duplicates included.
    pub fn replies(&self) -> u64 {
        self.replies
    }

    /// Whether any binding was dropped because the census was full.
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// Every binding and its VLAN, in address order. A census has no clock, so their times are zero.
    pub fn bindings(&self) -> Vec<(Option<Vlan>, Binding)> {
        let mut bindings = Vec::with_capacity(self.lans.values().map(Bindings::len).sum());
        for (&vlan, lan) in &self.lans {
            for ((ip, mac), entry) in lan.iter() {
                let flags = lan.flags(mac, entry, lan.sharing(ip));
                let state = if flags.contains(Flag::Conflict) { State::Conflict } else { State::Online };
                let mut binding = Binding::new(ip, mac, state, 0);
                binding.flags = flags;
                binding.confirmed = entry.replies > 0;
                binding.rtt_micros = entry.rtt_micros;
                bindings.push((vlan, binding));
            }
        }
        bindings.sort_unstable_by_key(|&(vlan, binding)| (binding.ip, vlan, binding.mac));
        bindings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{NODE, ip, mac};

    fn reply(address: u32, device: u32) -> Observation {
        Observation { ip: ip(address), mac: mac(device), reply_to: Some(NODE), sought: None, vlan: None }
    }

    fn flags(observations: impl IntoIterator<Item = Observation>) -> Vec<Vec<Flag>> {
        let mut census = Census::default();
        for observation in observations {
            census.hear(&observation, None).unwrap();
        }
        census.bindings().into_iter().map(|(_, binding)| binding.flags.iter().collect()).collect()
    }

    #[test]
    fn a_repeated_reply_is_one_device() {
        assert_eq!(flags([reply(20, 1), reply(20, 1)]), [[]]);
    }

    #[test]
    fn two_macs_for_one_address_conflict() {
        assert_eq!(flags([reply(20, 1), reply(20, 2)]), [[Flag::Conflict]; 2]);
    }

    #[test]
    fn one_address_on_two_vlans_is_no_conflict() {
        assert_eq!(flags([reply(20, 1), Observation { vlan: Vlan::new(10), ..reply(20, 2) }]), [[], []]);
    }

    #[test]
    fn a_host_with_two_interfaces_is_no_conflict() {
        assert_eq!(flags([reply(20, 1), reply(20, 2), reply(21, 1), reply(21, 2)]), [[Flag::Multihomed]; 4]);
    }

    #[test]
    fn two_hosts_that_both_hold_two_virtual_addresses_conflict() {
        let flags = flags([reply(12, 1), reply(13, 2), reply(100, 1), reply(100, 2), reply(101, 1), reply(101, 2)]);
        assert_eq!(flags[2..], [[Flag::Conflict]; 4]);
    }

    #[test]
    fn a_router_that_answers_for_many_is_a_proxy() {
        assert_eq!(flags((1..=100).map(|address| reply(address, 1))), [[Flag::Proxy]; 100]);
    }

    #[test]
    fn a_router_asking_under_its_groups_address_is_no_conflict() {
        let group = Observation { mac: Mac([0, 0, 0x5e, 0, 1, 1]), ..reply(1, 0) };
        assert_eq!(flags([Observation { reply_to: None, ..reply(1, 7) }, group]), [vec![Flag::Virtual], vec![]]);
    }

    #[test]
    fn a_gateways_forwarders_are_no_conflict_but_two_gateways_are() {
        let forwarder = |group, n| Observation { mac: Mac([0, 0x07, 0xb4, 0, group, n]), ..reply(250, 0) };
        assert_eq!(flags([forwarder(1, 1), forwarder(1, 2)]), [[Flag::Virtual]; 2]);
        assert_eq!(flags([forwarder(1, 1), forwarder(2, 1)]), [[Flag::Conflict, Flag::Virtual]; 2]);
    }

    #[test]
    fn a_conflict_stands_only_among_holders_that_reply_again() {
        let request = Observation { reply_to: None, ..reply(20, 2) };
        for (rival, expected) in [
            (vec![reply(20, 2)], vec![State::Online]),
            (vec![request; 2], vec![State::Online; 2]),
            (vec![reply(20, 2); 2], vec![State::Conflict; 2]),
        ] {
            let mut census = Census::default();
            for observation in [reply(20, 1); 2].iter().chain(&rival) {
                census.hear(observation, None).unwrap();
            }
            assert_eq!(census.unconfirmed_conflicts().is_empty(), expected[0] == State::Conflict);
            census.dismiss_unconfirmed(ip(20));
            assert_eq!(census.bindings().iter().map(|(_, binding)| binding.state).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn endless_rivals_are_turned_away() {
        let mut census = Census::default();
        let kept = (0..1000).filter(|&device| census.hear(&reply(20, device), None).is_ok()).count();
        assert_eq!((kept, census.overflowed()), (MAX_HOLDERS, true));
    }
}

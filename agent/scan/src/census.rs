//! The result of one scan, or of one capture: each distinct address and MAC, once.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use arpscope_model::Vlan;
use arpscope_notation::Mac;

use crate::{
    Flag, Ignored, MAX_TARGETS, Observation,
    bindings::{Bindings, Holder, MAX_HOLDERS},
};

/// Every address of the largest sweep, and a quarter as many rivals.
const MAX_BINDINGS: u64 = MAX_TARGETS + MAX_TARGETS / 4;

/// One device at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub ip: Ipv4Addr,
    pub mac: Mac,
    pub vlan: Option<Vlan>,
    pub rtt_micros: Option<u32>,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Default)]
struct Entry {
    rtt_micros: Option<u32>,
    replied: bool,
    own: bool,
    /// A router that asks under its group's address, and leaves the answering to the group's MAC.
    group_member: bool,
}

impl Holder for Entry {
    fn is_live(&self) -> bool {
        !self.group_member
    }

    fn is_own(&self) -> bool {
        self.own
    }
}

/// Collects claims. VLANs are separate LANs, so one address on two of them is no conflict.
#[derive(Debug, Default)]
pub struct Census {
    lans: BTreeMap<Option<Vlan>, Bindings<Entry>>,
    len: u64,
    replies: u64,
    overflowed: bool,
}

impl Census {
    /// Lists this host, which never answers itself.
    pub fn add_own(&mut self, ip: Ipv4Addr, mac: Mac, vlan: Option<Vlan>) {
        self.lans.entry(vlan).or_default().insert((ip, mac), Entry { own: true, replied: true, ..Entry::default() });
    }

    /// Notes a claim, with the time since the probe that it answers.
    pub fn hear(&mut self, observation: &Observation, rtt: Option<Duration>) -> Result<(), Ignored> {
        let (lan, key) = (self.lans.entry(observation.vlan).or_default(), (observation.ip, observation.mac));
        self.replies += u64::from(observation.reply_to.is_some());
        let rivals = lan.holders(observation.ip).filter(|&(mac, _)| mac != observation.mac).count();
        if lan.get(key).is_none() {
            if self.len >= MAX_BINDINGS || rivals >= MAX_HOLDERS {
                self.overflowed = true;
                return Err(Ignored::InventoryFull);
            }
            lan.insert(key, Entry::default());
            self.len += 1;
        }
        if let Some(entry) = lan.get_mut(key) {
            entry.replied |= observation.reply_to.is_some();
            // The last reply goes with the last probe. A slow first reply may have crossed a retry.
            entry.rtt_micros = rtt.and_then(|rtt| rtt.as_micros().try_into().ok()).or(entry.rtt_micros);
        }
        if rivals > 0 && lan.holders(observation.ip).any(|(mac, _)| mac.is_virtual()) {
            for mac in lan.holders(observation.ip).map(|(mac, _)| mac).collect::<Vec<_>>() {
                if let Some(entry) = lan.get_mut((observation.ip, mac)) {
                    entry.group_member = !mac.is_virtual() && !entry.replied;
                }
            }
        }
        Ok(())
    }

    /// How many bindings were heard, not counting this host's.
    pub fn heard(&self) -> u64 {
        self.len
    }

    pub fn replies(&self) -> u64 {
        self.replies
    }

    /// Whether claims were turned away for want of room.
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// Everything, in address order.
    pub fn devices(&self) -> Vec<Found> {
        let mut devices = Vec::with_capacity(self.lans.values().map(Bindings::len).sum());
        for (&vlan, lan) in &self.lans {
            devices.extend(lan.iter().map(|((ip, mac), entry)| Found {
                ip,
                mac,
                vlan,
                rtt_micros: entry.rtt_micros,
                flags: lan.flags(mac, entry, lan.sharing(ip)),
            }));
        }
        devices.sort_unstable_by_key(|device| (device.ip, device.vlan, device.mac));
        devices
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{NODE, ip, mac};

    fn reply(address: u32, device: u32) -> Observation {
        Observation { ip: ip(address), mac: mac(device), reply_to: Some(NODE), vlan: None }
    }

    fn flags(observations: impl IntoIterator<Item = Observation>) -> Vec<Vec<Flag>> {
        let mut census = Census::default();
        observations.into_iter().for_each(|observation| census.hear(&observation, None).unwrap());
        census.devices().into_iter().map(|device| device.flags).collect()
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
    fn endless_claimants_are_turned_away() {
        let mut census = Census::default();
        let kept = (0..1000).filter(|&device| census.hear(&reply(20, device), None).is_ok()).count();
        assert_eq!((kept, census.overflowed()), (MAX_HOLDERS, true));
    }
}

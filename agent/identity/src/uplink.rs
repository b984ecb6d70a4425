//! Which switch port this host is on, from its neighbours' LLDP and CDP.
//!
//! A managed switch consumes LLDP, so behind one only that switch is heard. An unmanaged one may pass it on, and then
//! other devices are heard too, none of which is this host's own switch.

use std::collections::BTreeMap;

use arpscope_model::{Source, Uplink};
use arpscope_notation::Mac;

use crate::Announcement;

/// The most neighbours that are remembered. Two that disagree already show that there is no single uplink.
const MAX_SPEAKERS: usize = 16;
/// CDP's default hold time, which is the longer of the two protocols'.
const RESUMED_LIFETIME: i64 = 180;

/// One neighbour's latest LLDP or CDP.
#[derive(Debug)]
struct Speaker {
    /// The neighbour's port, if the neighbour is a switch.
    switch_port: Option<Uplink>,
    expires: i64,
}

/// The uplink that an earlier process reported.
#[derive(Debug)]
struct ResumedUplink {
    uplink: Uplink,
    expires: i64,
}

/// The devices that speak LLDP or CDP on one link. Times are seconds on any steady clock.
#[derive(Debug, Default)]
pub struct Neighbours {
    speakers: BTreeMap<(Source, Mac), Speaker>,
    /// Used until a neighbour sends LLDP, or until it expires.
    resumed: Option<ResumedUplink>,
}

impl Neighbours {
    /// Carries on from what an earlier process reported.
    pub fn resume(&mut self, uplink: Uplink, now: i64) {
        self.resumed = Some(ResumedUplink { uplink, expires: now + RESUMED_LIFETIME });
    }

    /// Learns from an announcement. Protocols other than LLDP and CDP are ignored.
    pub fn hear(&mut self, announcement: &Announcement, now: i64) {
        let Some(link) = &announcement.link else { return };
        let key = (announcement.source, announcement.mac);
        self.speakers.retain(|_, speaker| now < speaker.expires);
        if self.speakers.len() < MAX_SPEAKERS || self.speakers.contains_key(&key) {
            let expires = now + i64::from(link.lifetime);
            self.speakers.insert(key, Speaker { switch_port: link.switch_port.clone(), expires });
        }
        // Only LLDP replaces the resumed uplink. A switch's CDP may name the port differently from its LLDP, which is
        // yet to come.
        if announcement.source == Source::Lldp {
            self.resumed = None;
        }
    }

    /// This host's switch port, if the only neighbour that is heard is one switch.
    pub fn uplink(&self, now: i64) -> Option<&Uplink> {
        if let Some(resumed) = self.resumed.as_ref().filter(|resumed| now < resumed.expires) {
            return Some(&resumed.uplink);
        }
        let mut live = self.speakers.iter().filter(|(_, speaker)| now < speaker.expires);
        // Other makers' managed switches forward CDP, so CDP counts only where there is no LLDP.
        let (&(protocol, _), first) = live.next()?;
        let first = first.switch_port.as_ref()?;
        // Several speakers may be one switch, since every leg of a bond hears it.
        let mut others = live.filter(|((source, _), _)| *source == protocol).map(|(_, speaker)| &speaker.switch_port);
        others.all(|port| port.as_ref().is_some_and(|port| port.switch == first.switch)).then_some(first)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocols::tests::{cdp, lldp};

    fn uplink(frames: &[Vec<u8>], at: i64) -> serde_json::Value {
        let mut neighbours = Neighbours::default();
        for (n, frame) in (0..).zip(frames) {
            neighbours.hear(&Announcement { mac: Mac([2, 0, 0, 0, 0, n]), ..Announcement::parse(frame).unwrap() }, 0);
        }
        json!(neighbours.uplink(at))
    }

    #[test]
    fn only_a_switch_that_is_heard_alone_is_the_uplink() {
        let switch = lldp("core-sw", 0x04, &[(127, &[0, 0x80, 0xc2, 1, 0, 10])]);
        let phone = lldp("desk", 0x24, &[]);
        let port = json!({"switch": "core-sw", "port": "Gi0/5", "vlan": 10});
        assert_eq!(uplink(&[cdp(0x28), switch.clone()], 119), port);
        assert_eq!(uplink(&[cdp(0x28)], 0), json!({"switch": "core", "port": "Gi0/7", "vlan": 10}));
        let juniper = lldp("ex", 0x04, &[(2, b"\x07512"), (4, b"ge-0/0/1")]);
        assert_eq!(uplink(&[juniper], 0), json!({"switch": "ex", "port": "ge-0/0/1"}));
        let server = lldp("vm-host", 0x14, &[(2, b"\x05eno1"), (6, b"Debian GNU/Linux 12 Linux 6.8.12-4-pve #1 SMP")]);
        for (frames, at) in [
            (vec![server], 0),
            (vec![switch.clone()], 120),
            (vec![phone.clone()], 0),
            (vec![switch.clone(), phone], 0),
            (vec![switch, lldp("other-sw", 0x04, &[])], 0),
        ] {
            assert_eq!(uplink(&frames, at), json!(null));
        }
    }
}

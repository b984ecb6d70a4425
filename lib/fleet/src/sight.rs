//! The one definition of "observed". Conditions, metrics, `doctor`, the plugin and the pages all ask here.
//!
//! An observer sees its LAN if it is alive, is on a link that is up, and hears another machine there. A LAN is observed
//! if any of its observers sees it. Without that, "nothing is missing" means nothing.

use arpscope_model::{FaultKind, LinkState};

use crate::{Fleet, LanId, Observer, Staleness};

/// Why a LAN is not seen. Later variants come closer to seeing it, and so say more of the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blindness {
    /// The LAN has no agent and no scanner.
    NoAgent,
    /// The observer's report is missing or stale.
    NotReporting,
    /// The observer has no interface with a carrier.
    LinkDown,
    /// The observer has a carrier, but everything stopped answering at once.
    LinkSilent,
    /// The observer has stopped probing, since the LAN has a loop.
    Loop,
    /// The observer's link is up, but it hears no other machine.
    NothingHeard,
}

impl Blindness {
    /// The reason in a condition.
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoAgent => "NoAgent",
            Self::NotReporting => "NoReportingAgent",
            Self::LinkDown => "LinkDown",
            Self::LinkSilent => "LinkSilent",
            Self::Loop => "Loop",
            Self::NothingHeard => "NothingHeard",
        }
    }

    /// The cause in a few words, for a table.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoAgent => "no agent",
            Self::NotReporting => "no agent is reporting",
            Self::LinkDown => "link down",
            Self::LinkSilent => "nothing answers",
            Self::Loop => "a loop",
            Self::NothingHeard => "nothing heard",
        }
    }

    /// The cause, and where to look.
    pub fn advice(self) -> &'static str {
        match self {
            Self::NoAgent => "no agent belongs to it: check the Site's nodeSelector",
            Self::NotReporting => "no agent is reporting: check the site's uplink and power, and the agents",
            Self::LinkDown => "the link to the LAN is down: check the switch, its port and the cable",
            Self::LinkSilent => "everything on the LAN stopped answering at once: check the switch and the port's VLAN",
            Self::Loop => "the LAN has a loop: look for a cable with both ends in switches",
            Self::NothingHeard => "no other machine is heard: check the switch, the port's VLAN and the scan settings",
        }
    }
}

impl Observer {
    /// Why this observer doesn't see its LAN. None if it does.
    pub fn blindness(&self) -> Option<Blindness> {
        let Some(reported) = self.reported().filter(|_| self.staleness().is_none()) else {
            return Some(Blindness::NotReporting);
        };
        let inventory = &reported.inventory;
        let has_link = |link: LinkState| inventory.segments.iter().any(|segment| segment.link == link);
        if has_link(LinkState::Up) {
            (!inventory.hears_another_machine()).then_some(Blindness::NothingHeard)
        } else if has_link(LinkState::Silent) {
            let has_loop = inventory.faults.iter().any(|evidence| evidence.fault.kind == FaultKind::Loop);
            Some(if has_loop { Blindness::Loop } else { Blindness::LinkSilent })
        } else {
            Some(Blindness::LinkDown)
        }
    }
}

impl Fleet {
    /// Why a LAN is not observed. None if it is.
    pub fn blindness(&self, lan_id: &LanId) -> Option<Blindness> {
        let mut observers = self.observers_at(lan_id).filter(|(_, observer)| !observer.is_left_out());
        observers.try_fold(Blindness::NoAgent, |closest, (_, observer)| Some(closest.max(observer.blindness()?)))
    }

    /// Warnings that a LAN is not observed, or that its reports may be incomplete or out of date.
    pub fn warnings(&self, lan_id: &LanId) -> Vec<String> {
        let (LanId::Site(name) | LanId::NoSite(name)) = lan_id;
        // Each stale report has a warning of its own.
        let blindness = self.blindness(lan_id).filter(|&blindness| blindness != Blindness::NotReporting);
        let unobserved =
            blindness.map(|blindness| format!("the LAN of {name} is not observed, since {}", blindness.advice()));
        let doubts = self
            .observers_at(lan_id)
            .filter_map(|(key, observer)| Some(format!("the report of {key} is {}", observer.doubt()?)));
        unobserved.into_iter().chain(doubts).collect()
    }
}

impl Observer {
    /// What is wrong with this observer's report, and what follows from that.
    fn doubt(&self) -> Option<String> {
        let inventory = self.reported().map(|reported| &reported.inventory);
        Some(match self.staleness() {
            Some(_) if self.is_left_out() && inventory.is_none() => return None,
            // Whoever knows the cluster says so once, with the cause.
            Some(Staleness::NotRelayed) => return None,
            Some(why) => format!("stale ({why}), so what only it lists is Unknown"),
            None if self.reported()?.is_uploading => "still going up, so devices may be missing here".to_owned(),
            None if inventory?.truncated => "truncated, so devices are missing here".to_owned(),
            None if inventory?.segments.iter().any(|segment| segment.lossy) => {
                "from a lossy sweep, so devices may be missing here".to_owned()
            }
            None if inventory?.segments.iter().any(|segment| segment.rate_too_low) => {
                "limited by its rate, so some devices are Unknown".to_owned()
            }
            None => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;
    use serde_json::json;

    use super::{Blindness::*, *};
    use crate::testing::mac;

    /// The blindness of a Site whose nodes each have a liveness, a link, and a camera in some state.
    fn blindness(nodes: &[(&str, &str, &str)]) -> Option<Blindness> {
        let mut fleet = Fleet::default();
        for (n, (liveness, link, camera)) in (1..).zip(nodes) {
            let binding = |n: u8, state: &str| json!({"mac": mac(n), "state": state, "since": timestamp(0)});
            let devices = json!({format!("198.18.0.{n}"): binding(n, "Online"), "198.18.0.50": binding(50, camera)});
            let coverage = json!({"link": link, "mode": "Active", "firstSweepDone": true});
            let eth0 = json!({"mac": mac(n), "coverage": coverage, "devices": devices});
            let status = json!({"liveness": {"state": liveness}, "summary": {}, "interfaces": {"eth0": eth0}});
            let config = json!({"metadata": {"name": n.to_string()}, "spec": {"site": "shop"}, "status": status});
            fleet.set_node(&n.to_string(), Some(serde_json::from_value(config).unwrap()));
        }
        fleet.blindness(&LanId::Site("shop".to_owned()))
    }

    #[test]
    fn a_lan_is_observed_only_by_a_live_agent_that_has_a_link_and_hears_another_machine() {
        let seeing = ("Reporting", "Up", "Online");
        let dead = ("AgentDown", "Up", "Online");
        let unplugged = ("Reporting", "Down", "Unknown");
        for (nodes, expected) in [
            (&[seeing][..], None),
            (&[dead, unplugged, seeing], None),
            (&[], Some(NoAgent)),
            (&[dead], Some(NotReporting)),
            (&[dead, unplugged], Some(LinkDown)),
            (&[("Reporting", "Silent", "Unknown")], Some(LinkSilent)),
            (&[("Reporting", "Up", "Offline")], Some(NothingHeard)),
        ] {
            assert_eq!(blindness(nodes), expected, "{nodes:?}");
        }
    }
}

//! Finding why a Device is missing, from the tree of switches and the state of their ports.

use arpscope_fleet::Branch;
use arpscope_model::{Attachment, Poe, PortLink, SwitchState};

use super::{
    Situation,
    diagnosis::{Culprit, Diagnosis, Symptom},
    incident::Member,
};

/// A switch that stopped answering this much before a Device went is no evidence of why it went.
const EARLIER_BY: i64 = 60;

impl Situation {
    /// A switch, and then each one above it.
    fn way_up(&self, switch: &str) -> Vec<Branch<'_>> {
        let mut way: Vec<Branch<'_>> = Vec::new();
        let mut next = self.wiring.get(switch);
        // Statuses may name each other as parents.
        while let Some(step) = next.filter(|step| way.iter().all(|known| known.name != step.name)) {
            next = step.report.parent.as_ref().and_then(|parent| self.wiring.get(&parent.switch));
            way.push(step);
        }
        way
    }

    /// Whether some machine answers on a switch or below it, which proves that the switch forwards.
    fn forwards(&self, switch: &str) -> bool {
        let mut in_use: Vec<&str> = self.answering.iter().map(|(switch, _)| switch.as_str()).collect();
        in_use.dedup();
        in_use.into_iter().any(|below| self.way_up(below).iter().any(|step| step.name == switch))
    }

    /// The evidence that a switch carries no traffic.
    fn failure_of(&self, step: &Branch<'_>, went: i64) -> Option<Symptom> {
        let is_read = |branch: &Branch<'_>| branch.switch.state() == SwitchState::Ready;
        if let Some(parent) = &step.report.parent
            && let Some(port) =
                self.wiring.get(&parent.switch).filter(is_read).and_then(|above| above.report.ports.get(&parent.port))
            && port.link != PortLink::Up
        {
            // A switch that has another way up is read after that link went down.
            let is_spare = is_read(step) && self.forwards(step.name);
            return (!is_spare)
                .then(|| Symptom::UplinkDown { switch: parent.switch.clone(), port: parent.port.to_string() });
        }
        let status = step.switch.status.as_ref()?;
        let is_timely = status.since.is_some_and(|since| since.as_second() >= went - EARLIER_BY);
        (status.state == SwitchState::Unreachable && is_timely && !self.forwards(step.name))
            .then_some(Symptom::SwitchSilent)
    }

    /// What a Device's own port says. A switch that is no longer read counts only for what it saw after the Device went.
    fn port_evidence(&self, place: &Attachment, went: i64) -> Option<Diagnosis> {
        let branch = self.wiring.get(&place.switch)?;
        let state = branch.report.ports.get(&place.port)?;
        let is_later = state.since.is_some_and(|since| since.as_second() >= went);
        let (switch, port) = (place.switch.clone(), place.port.to_string());
        let is_silent = !self.answering.contains(&(switch.clone(), port.clone()));
        let symptom = match state.link {
            _ if branch.switch.state() != SwitchState::Ready && !is_later => return None,
            PortLink::Disabled => Symptom::Disabled,
            _ if state.poe == Some(Poe::Fault) => {
                return Some(Diagnosis { culprit: Culprit::Poe(switch), symptom: Symptom::PoeFault { port } });
            }
            PortLink::Down => Symptom::LinkDown { is_direct: place.plugged.direct },
            PortLink::Up if place.plugged.direct => {
                return Some(Diagnosis { culprit: Culprit::Time, symptom: Symptom::LinkUp { switch, port } });
            }
            PortLink::Up if is_silent && state.macs.len() > 1 => Symptom::AllSilent,
            PortLink::Up => return None,
        };
        Some(Diagnosis { culprit: Culprit::Port { switch, port }, symptom })
    }

    /// The highest switch or port that explains why the Device in this place went.
    fn blame_wiring(&self, place: &Attachment, went: i64) -> Option<Diagnosis> {
        let failed = |step: &Branch<'_>| {
            Some(Diagnosis { symptom: self.failure_of(step, went)?, culprit: Culprit::Switch(step.name.to_owned()) })
        };
        let of_switch = self.way_up(&place.switch).iter().rev().find_map(failed);
        of_switch.or_else(|| self.port_evidence(place, went))
    }

    /// Why a Device is missing. None if it is no longer expected.
    pub(super) fn diagnose(&self, key: &str, member: &Member) -> Option<Diagnosis> {
        let place = self.devices.get(key)?.place.as_ref();
        Some(match place.and_then(|place| self.blame_wiring(place, member.went)) {
            _ if self.strays.contains(key) => Diagnosis::of(Culprit::Addressing),
            Some(diagnosis) => diagnosis,
            None if member.last_heard.is_none() => Diagnosis::of(Culprit::Register),
            None => Diagnosis::of(Culprit::Time),
        })
    }
}

//! Finding why a Device is missing, from the tree of switches and the state of their ports.

use arpscope_fleet::Branch;
use arpscope_model::{Attachment, Poe, PortLink, SwitchState};
use serde::{Deserialize, Serialize};

use super::{Situation, incident::Cause};

/// A switch that stopped answering this much before a Device went is no evidence of why it went.
const EARLIER_BY: i64 = 60;

/// What Devices have in common when they share an incident.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Culprit {
    /// The highest switch that is cut off or dead.
    Switch(String),
    Port {
        switch: String,
        port: String,
    },
    /// A switch that has stopped powering ports.
    Poe(String),
    /// Several links that went down together.
    Power,
    /// Nothing but the time at which they went.
    Time,
}

impl Culprit {
    /// Whether Devices share this culprit only if they also went together.
    pub(super) fn is_timed(&self) -> bool {
        matches!(self, Self::Poe(_) | Self::Power | Self::Time)
    }
}

/// The evidence against a culprit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Symptom {
    /// The link to the switch is down, at this port of the one above it.
    UplinkDown {
        switch: String,
        port: String,
    },
    SwitchSilent,
    LinkDown {
        is_direct: bool,
    },
    Disabled,
    PoeFault {
        port: String,
    },
    /// The link is up, and nothing behind it answers.
    AllSilent,
    /// The Device's own link is up.
    LinkUp {
        switch: String,
        port: String,
    },
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Diagnosis {
    pub(super) culprit: Culprit,
    pub(super) symptom: Symptom,
}

impl Diagnosis {
    pub(super) const OF_TIME: Self = Self { culprit: Culprit::Time, symptom: Symptom::None };
    pub(super) const OF_POWER: Self = Self { culprit: Culprit::Power, symptom: Symptom::None };

    /// Whether this is a Device's own cable or power, which others may have lost at the same time.
    pub(super) fn is_own_link(&self) -> bool {
        self.symptom == Symptom::LinkDown { is_direct: true }
    }

    /// Ends a headline such as "4 Devices missing".
    pub(super) fn whereabouts(&self) -> String {
        match &self.culprit {
            Culprit::Switch(name) => format!(" behind the switch {name}"),
            Culprit::Port { switch, port } => format!(" on {}", Attachment::place(switch, port)),
            Culprit::Poe(switch) => format!(" after a PoE fault on {switch}"),
            Culprit::Power | Culprit::Time => String::new(),
        }
    }

    /// Says what the evidence supports. `went` is a clause such as "went at 14:02". `holds` is false once it is past.
    pub(super) fn cause(&self, (who, count): (&str, usize), went: &str, holds: bool) -> Cause {
        let is = if holds { "is" } else { "was" };
        let at = |switch: &str, port: Option<&str>| (Some(switch.to_owned()), port.map(String::from));
        let (switch, port) = match (&self.culprit, &self.symptom) {
            (_, Symptom::UplinkDown { switch, port }) | (Culprit::Port { switch, port }, _) => at(switch, Some(port)),
            (Culprit::Poe(switch), Symptom::PoeFault { port }) if count == 1 => at(switch, Some(port)),
            (Culprit::Switch(switch) | Culprit::Poe(switch), _) => at(switch, None),
            (Culprit::Power | Culprit::Time, _) => (None, None),
        };
        let who = match &self.culprit {
            Culprit::Poe(switch) => format!("{who} on {switch}"),
            _ => format!("{who}{}", self.whereabouts()),
        };
        let (finding, advice) = match &self.symptom {
            Symptom::UplinkDown { switch, port } => (
                format!(", and the link to that switch {is} down, at {}", Attachment::place(switch, port)),
                "Check that switch's power, and the cable to it.",
            ),
            Symptom::SwitchSilent => (format!(", and that switch {is} silent too"), "Check its power and its uplink."),
            Symptom::LinkDown { .. } => {
                (format!(", and that link {is} down"), "Check the cable, and the power at its other end.")
            }
            Symptom::Disabled => (format!(", and that port {is} switched off"), "See the switch's configuration."),
            Symptom::PoeFault { .. } => {
                (format!(", and there {is} a PoE fault"), "Check the cables, and the switch's power budget.")
            }
            Symptom::AllSilent => (format!(". That link {is} up"), "Look at what is between the port and them."),
            Symptom::LinkUp { switch, port } if count == 1 => (
                format!(". Its link, {}, {is} up", Attachment::place(switch, port)),
                "It may be frozen, or have other address settings.",
            ),
            _ if self.culprit == Culprit::Power => {
                (", and their links went down together".to_owned(), "Look for a power supply that they share.")
            }
            Symptom::LinkUp { .. } | Symptom::None if count == 1 => (String::new(), ""),
            Symptom::LinkUp { .. } | Symptom::None => (". No switch or port is known to explain it".to_owned(), ""),
        };
        let text = format!("{who} {went}{finding}. {}", if holds { advice } else { "" });
        Cause { switch, port, text: text.trim_end().to_owned() }
    }
}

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
    pub(super) fn diagnose(&self, place: Option<&Attachment>, went: i64) -> Diagnosis {
        let Some(place) = place else { return Diagnosis::OF_TIME };
        let failed = |step: &Branch<'_>| {
            Some(Diagnosis { symptom: self.failure_of(step, went)?, culprit: Culprit::Switch(step.name.to_owned()) })
        };
        let of_switch = self.way_up(&place.switch).iter().rev().find_map(failed);
        of_switch.or_else(|| self.port_evidence(place, went)).unwrap_or(Diagnosis::OF_TIME)
    }
}

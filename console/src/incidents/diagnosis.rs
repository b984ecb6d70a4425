//! Why Devices are missing, and how to say so.

use arpscope_model::Attachment;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the evidence says of an incident.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cause {
    /// The Switch at fault, or the one that has the port.
    pub(crate) switch: Option<String>,
    /// The port at fault.
    pub(crate) port: Option<String>,
    /// What was seen, and what to do.
    pub(crate) text: String,
}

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
    /// They are heard only as strays.
    Addressing,
    /// They were declared, and have never answered.
    Register,
    /// Nothing but the time at which they went.
    Time,
}

impl Culprit {
    /// Whether Devices share this culprit only if they also went together.
    pub(super) fn is_timed(&self) -> bool {
        matches!(self, Self::Poe(_) | Self::Power | Self::Addressing | Self::Register | Self::Time)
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
    /// A diagnosis that no switch has evidence for.
    pub(super) fn of(culprit: Culprit) -> Self {
        Self { culprit, symptom: Symptom::None }
    }

    /// Whether this is a Device's own cable or power, which others may have lost at the same time.
    pub(super) fn is_own_link(&self) -> bool {
        self.symptom == Symptom::LinkDown { is_direct: true }
    }

    /// Whether a Device's own diagnosis is a case of this one.
    pub(super) fn takes_in(&self, own: &Self) -> bool {
        self.culprit == own.culprit || (self.culprit == Culprit::Power && own.is_own_link())
    }

    /// Ends a headline such as "4 Devices missing".
    pub(super) fn whereabouts(&self) -> String {
        match &self.culprit {
            Culprit::Switch(name) => format!(" behind the switch {name}"),
            Culprit::Port { switch, port } => format!(" on {}", Attachment::place(switch, port)),
            Culprit::Poe(switch) => format!(" after a PoE fault on {switch}"),
            Culprit::Power | Culprit::Addressing | Culprit::Register | Culprit::Time => String::new(),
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
            (Culprit::Power | Culprit::Addressing | Culprit::Register | Culprit::Time, _) => (None, None),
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
            _ if self.culprit == Culprit::Addressing => (
                format!(". The cause {is} a wrong address, or none"),
                "Check the address settings, the VLAN and the DHCP server.",
            ),
            _ if self.culprit == Culprit::Register => {
                (String::new(), "Check the MAC in the register, the power and the cable.")
            }
            Symptom::LinkUp { .. } | Symptom::None if count == 1 => (String::new(), ""),
            Symptom::LinkUp { .. } | Symptom::None => (". No switch or port is known to explain it".to_owned(), ""),
        };
        let text = format!("{who} {went}{finding}. {}", if holds { advice } else { "" });
        Cause { switch, port, text: text.trim_end().to_owned() }
    }
}

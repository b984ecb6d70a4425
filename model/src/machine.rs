//! Facts about a MAC. A field that is added here reaches the report and the fleet index with no other change.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Binding, timestamp};

/// What is known of one MAC, whichever addresses it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Machine {
    /// When it was last heard. It is set only while nothing answers from it, so that a quiet LAN writes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Timestamp>,
    /// It went silent without ever having answered a probe or been heard for long, so it may have been forged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

impl Machine {
    /// What one MAC's bindings say of it. None if there is nothing to add to them.
    pub fn from_bindings<'a>(bindings: impl Iterator<Item = &'a Binding> + Clone) -> Option<Self> {
        if bindings.clone().any(|binding| binding.state.is_present()) {
            return None;
        }
        let last_seen = bindings.clone().map(|binding| binding.last_seen).max()?;
        Some(Self {
            last_seen: Some(timestamp(last_seen)),
            unconfirmed: !bindings.into_iter().any(|binding| binding.confirmed),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use arpscope_notation::Mac;

    use super::*;
    use crate::State;

    #[test]
    fn a_machine_has_a_last_seen_only_while_none_of_its_addresses_answers() {
        let binding =
            |state, last_seen| Binding { last_seen, ..Binding::new(Ipv4Addr::LOCALHOST, Mac::ZERO, state, 900) };
        let [early, late, online] =
            [binding(State::Offline, 100), binding(State::Unknown, 200), binding(State::Online, 300)];
        let absent = Machine { last_seen: Some(timestamp(200)), unconfirmed: true };
        assert_eq!(Machine::from_bindings([early, late].iter()), Some(absent));
        assert_eq!(Machine::from_bindings([early, online].iter()), None);
    }
}

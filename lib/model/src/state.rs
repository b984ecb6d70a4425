//! Whether something answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// The state of a binding, an address or a Device.
///
/// States have two useful orders. Sort with [`Self::by_evidence`] or [`Self::by_presence`], which say which is meant.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumString,
    IntoStaticStr,
)]
#[strum(ascii_case_insensitive)]
pub enum State {
    /// The device answers, and so does another machine at the same address.
    Conflict,
    /// The device answers.
    Online,
    /// The device was probed, and did not answer.
    Offline,
    /// The device is silent, and can't be probed.
    #[default]
    Unknown,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Online, Self::Offline, Self::Conflict, Self::Unknown];

    /// Whether something answers.
    pub fn is_present(self) -> bool {
        matches!(self, Self::Conflict | Self::Online)
    }

    /// The name that statuses, tables and metrics use.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A sort key for choosing among observers. The best evidence is first, so an observer that probed the device beats
    /// one that can't tell.
    pub fn by_evidence(self) -> impl Ord + Copy {
        match self {
            Self::Conflict => 0,
            Self::Online => 1,
            Self::Offline => 2,
            Self::Unknown => 3,
        }
    }

    /// A sort key for choosing among an address's holders. The likeliest to be present is first, so an Unknown holder
    /// beats an Offline one.
    pub fn by_presence(self) -> impl Ord + Copy {
        match self {
            Self::Conflict => 0,
            Self::Online => 1,
            Self::Unknown => 2,
            Self::Offline => 3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{State::*, *};

    #[test]
    fn offline_is_better_evidence_than_unknown_but_less_likely_to_be_there() {
        let mut by_evidence = State::ALL;
        let mut by_presence = State::ALL;
        by_evidence.sort_by_key(|state| state.by_evidence());
        by_presence.sort_by_key(|state| state.by_presence());
        assert_eq!(by_evidence, [Conflict, Online, Offline, Unknown]);
        assert_eq!(by_presence, [Conflict, Online, Unknown, Offline]);
    }
}

//! The flags that are derived from the pattern of addresses and MACs.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, EnumIter, IntoEnumIterator};

/// A property of a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Flag {
    /// The binding belongs to the observer's own host.
    #[serde(rename = "self")]
    #[strum(serialize = "self")]
    Own,
    /// Another machine holds the same address.
    Conflict,
    /// The MAC answers for many addresses.
    Proxy,
    /// The MAC is a router group's: VRRP, CARP or HSRP.
    Virtual,
    /// The MAC is locally administered.
    Local,
    /// The address's other MACs belong to the same machine, which answers on each of its interfaces.
    Multihomed,
    /// A flag from a newer agent.
    #[serde(other)]
    Other,
}

/// A set of flags, in one byte. In JSON the set is a list of the flags' names.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<Flag>")]
pub struct Flags(u8);

impl Flags {
    /// Whether this flag is set.
    pub fn contains(self, flag: Flag) -> bool {
        self.0 & (1 << flag as u8) != 0
    }

    /// Whether no flag is set.
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    /// These flags, with `flag` too if `condition` holds.
    #[must_use]
    pub fn with_if(self, flag: Flag, condition: bool) -> Self {
        Self(self.0 | u8::from(condition) << flag as u8)
    }

    /// The flags that are set in either.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The flags that are set, in the order in which [`Flag`] declares them.
    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::iter().filter(move |&flag| self.contains(flag))
    }
}

impl FromIterator<Flag> for Flags {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Self {
        flags.into_iter().fold(Self::default(), |set, flag| set.with_if(flag, true))
    }
}

impl From<Vec<Flag>> for Flags {
    fn from(flags: Vec<Flag>) -> Self {
        flags.into_iter().collect()
    }
}

impl Serialize for Flags {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl fmt::Debug for Flags {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_set_is_a_list_of_names_and_a_newer_agents_flag_hides_no_other() {
        let flags: Flags = serde_json::from_value(json!(["local", "sleeping", "self"])).unwrap();
        assert_eq!(json!(flags), json!(["self", "local", "other"]));
        assert_eq!(Flag::Own.to_string(), "self");
    }
}

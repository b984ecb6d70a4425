//! The numbered changes in a status, from which history is recorded.

use std::{collections::BTreeMap, fmt};

use arpscope_model::Event;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Written;

/// A map, so that a merge patch adds one entry without sending the others.
pub type Journal = BTreeMap<Sequence, Written<Event>>;

/// How many of the latest entries a journal keeps.
pub const JOURNAL_LENGTH: usize = 256;
/// How many older ones it keeps besides. Each is the first after a lull, and so dates those that were dropped.
pub const JOURNAL_LANDMARKS: usize = 16;
/// So many seconds without an entry are a lull.
pub const JOURNAL_LULL: i64 = 600;

/// An entry's number. Each is one more than the last, so a reader can tell what it has missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sequence(u64);

impl Sequence {
    /// The number that follows.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// How many numbers lie between an earlier one and this.
    pub fn skipped_after(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.next().0)
    }
}

/// With leading zeros, because `kubectl describe` sorts keys as text.
impl fmt::Display for Sequence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:06}", self.0)
    }
}

impl Serialize for Sequence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sequence {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

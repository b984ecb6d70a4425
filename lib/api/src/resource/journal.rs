//! The numbered changes in a status, from which history is recorded.

use std::{collections::BTreeMap, fmt, num::ParseIntError, str::FromStr};

use arpscope_model::Event;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Written;

/// Changes by sequence number. This is a map so that a merge patch can add one entry without sending the others.
pub type Journal = BTreeMap<Sequence, Written<Event>>;

/// How many of the latest entries a journal keeps.
pub const JOURNAL_LENGTH: usize = 256;
/// How many older entries a journal also keeps. A landmark is the first entry after a lull, so it dates the entries
/// that were dropped.
pub const JOURNAL_LANDMARKS: usize = 16;
/// The number of seconds without an entry that counts as a lull.
pub const JOURNAL_LULL: i64 = 600;

/// A journal entry's number. Numbers are consecutive, so a reader can tell how many entries it has missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sequence(u64);

impl Sequence {
    /// The next number.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// How many numbers lie between `earlier` and this one.
    pub fn skipped_after(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.next().0)
    }
}

impl FromStr for Sequence {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

/// Pads the number with zeros, because `kubectl describe` sorts keys as text.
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
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

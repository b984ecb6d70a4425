//! The part of a report that is written for people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A report in a few lines of words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// A reminder that a report stays in place when its agent stops.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// How many addresses are online, offline and in conflict.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub addresses: String,
    /// The latest addresses that several machines claim, with those machines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Overview::MAX_LINES))]
    pub conflicts: Vec<String>,
    /// The machines that stopped answering most recently.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Overview::MAX_LINES))]
    pub offline: Vec<String>,
    /// The conditions that need attention, with what to do about them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Overview::MAX_LINES))]
    pub problems: Vec<String>,
    /// A line for each interface: its link, targets, rate and switch port.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Overview::MAX_LINES))]
    pub watching: Vec<String>,
}

impl Overview {
    /// The most lines in each list.
    pub const MAX_LINES: usize = 6;
}

//! The rules that say which of a Site's machines are guests.

use arpscope_notation::Target;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Written;

/// A rule that identifies guests. A machine matches the rule if it matches every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct GuestRule {
    /// If true, matches machines whose MAC address is locally administered, such as a phone's random MAC. If false,
    /// matches the other machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_mac: Option<bool>,
    /// Matches machines whose IP address is in one of these addresses or ranges.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub addresses: Vec<Written<Target>>,
    /// Matches machines of this type, such as Phone. Case is ignored.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub kind: Option<String>,
}

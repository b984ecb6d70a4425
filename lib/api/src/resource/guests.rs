//! Which of a Site's machines are only passing through.

use arpscope_notation::Target;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Written;

/// A machine matches if it matches every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct GuestRule {
    /// Whether its MAC is locally administered, as a phone's random one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_mac: Option<bool>,
    /// Its address is in one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub addresses: Vec<Written<Target>>,
    /// Its type, such as Phone, in any case.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub kind: Option<String>,
}

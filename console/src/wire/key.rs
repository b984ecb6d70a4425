//! What names an object in the hub's copy of a cluster.

use std::{fmt, str::FromStr};

use arpscope_api::ObjectKey;
use arpscope_notation::text::quoted;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    /// The relay's own report.
    Relay,
    Sites,
    Devices,
    /// CustomNodeConfigs.
    Nodes,
    Arpscans,
    Switches,
    /// The part of a node's or an Arpscan's backlog that the hub asked for.
    Backlogs,
}

/// `KIND/NAME` or `KIND/NAMESPACE/NAME`. A name has no `@`, so a cluster can't speak of another's objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn new(kind: Kind, object: &ObjectKey) -> Self {
        Self(format!("{kind}/{object}"))
    }

    pub(crate) fn of_relay() -> Self {
        Self::new(Kind::Relay, &ObjectKey::new("", "report"))
    }

    /// None for a kind that only a newer release knows. The hub stores such an object, and makes nothing of it.
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.0.split_once('/')?.0.parse().ok()
    }

    pub(crate) fn object(&self) -> ObjectKey {
        let path = self.0.split_once('/').map_or("", |(_, path)| path);
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        ObjectKey::new(namespace, name)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether Kubernetes would take this as a name or as a label's value.
    pub(crate) fn is_name(text: &str) -> bool {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        text.len() <= 253 && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.bytes().all(is_allowed)
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let key = Self(text);
        let has_its_parts = match (key.kind(), key.0.split('/').count()) {
            (Some(Kind::Relay), _) => key == Self::of_relay(),
            (Some(Kind::Sites | Kind::Nodes), parts) => parts == 2,
            (Some(Kind::Devices | Kind::Arpscans | Kind::Switches), parts) => parts == 3,
            (Some(Kind::Backlogs) | None, parts) => parts == 2 || parts == 3,
        };
        if has_its_parts && key.0.split('/').all(Self::is_name) {
            return Ok(key);
        }
        Err(format!("{} names no object", quoted(&key.0)))
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

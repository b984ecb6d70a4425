//! A change to a Device that someone made at the hub, on its way to the Device's cluster.

use arpscope_api::ObjectKey;
use serde::{Deserialize, Serialize};

use crate::fields::Values;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) id: String,
    /// The Site, as its own cluster calls it.
    pub(crate) site: String,
    pub(crate) device: ObjectKey,
    pub(crate) action: Action,
    /// Who made the edit.
    pub(crate) by: String,
}

/// What to do. A UID tells the Device that the person saw from a later one of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub(crate) enum Action {
    Declare {
        typed: Values,
    },
    /// Only the fields that the person changed, as they saw them and as they want them.
    Change {
        uid: String,
        seen: Values,
        typed: Values,
    },
    Remove {
        uid: String,
    },
    /// Something that only a newer release knows.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// The edit's id.
    pub(crate) id: String,
    /// Why the edit was not applied. None if it was.
    #[serde(default)]
    pub(crate) refusal: Option<String>,
}

//! Who made an edit. Only the console can prove a person. A tool's name is what it told the API server.

use arpscope_api::Device;
use arpscope_notation::text::shortened;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

/// The field managers through which a person's edit on a page reaches a Device.
pub(super) const CONSOLES_TOOLS: [&str; 2] = ["arpscope-console", "arpscope-relay"];

/// A signed-in person's word that an edit is theirs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub(crate) person: String,
    pub(crate) reason: Option<String>,
}

/// When a tool last set a value in a Device's spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) tool: String,
    pub(super) at: i64,
}

impl Stamp {
    /// The latest first.
    pub(super) fn all(device: &Device) -> Vec<Self> {
        let stamps = device.managed_fields().iter().take(8).filter_map(|entry| {
            Some(Self {
                tool: shortened(entry.manager.as_ref()?, 128).into_owned(),
                at: entry.time.as_ref()?.0.as_second(),
            })
        });
        stamps.collect()
    }

    /// The stamp of the latest edit, unless that is in doubt. An edit that only clears fields leaves no stamp, and one
    /// that follows the same tool's within a second leaves the same.
    pub(super) fn of_edit<'a>(before: &[Self], after: &'a [Self], sets_a_value: bool) -> Option<&'a Self> {
        let mut candidates: Vec<&Self> = after.iter().filter(|stamp| !before.contains(stamp)).collect();
        if candidates.is_empty() && sets_a_value {
            candidates.extend(after);
        }
        match candidates[..] {
            [latest, next, ..] if latest.at == next.at => None,
            _ => candidates.first().copied(),
        }
    }
}

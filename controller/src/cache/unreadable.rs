//! Objects that exist but fail to decode, such as those that a newer release wrote. Such an object is never treated as
//! absent.

use std::collections::BTreeMap;

use arpscope_api::ObjectKey;
use arpscope_notation::text::shortened;
use serde::Serialize;
use serde_json::{Value, json};

/// The fields of a Site's status that are the only record of what its nodes were given.
const IRREPLACEABLE: [&str; 2] = ["rollout", "rateShares"];

/// The parts of one object that can't be decoded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Damage {
    /// The decoder's error message.
    pub(crate) cause: String,
    /// Whether the object's spec or metadata is affected.
    pub(crate) in_spec: bool,
    /// The status fields that are affected.
    pub(crate) in_status: Vec<String>,
}

impl Damage {
    /// Whether the object must be left unchanged. Damage to any other status field is repaired by computing the field
    /// again.
    pub(crate) fn freezes_object(&self) -> bool {
        self.in_spec || self.in_status.iter().any(|field| IRREPLACEABLE.contains(&field.as_str()))
    }

    /// A message that says which part can't be decoded, and why.
    pub(crate) fn describe(&self) -> String {
        let part = match &self.in_status[..] {
            _ if self.in_spec => "its spec".to_owned(),
            [] => "its status".to_owned(),
            fields => format!("status.{}", fields.join(", status.")),
        };
        format!("{part} can't be read: {}", shortened(&self.cause, 300))
    }
}

/// The damage to each unreadable object, by kind and then by key.
#[derive(Debug, Default)]
pub(crate) struct Unreadable(BTreeMap<String, BTreeMap<ObjectKey, Damage>>);

impl Unreadable {
    pub(crate) fn get(&self, kind: &str, key: &ObjectKey) -> Option<&Damage> {
        self.0.get(kind)?.get(key)
    }

    pub(crate) fn freezes(&self, kind: &str, key: &ObjectKey) -> bool {
        self.get(kind, key).is_some_and(Damage::freezes_object)
    }

    /// The number of unreadable objects of each kind, for the kinds that have ever had one.
    pub(crate) fn counts(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|(kind, objects)| (kind.as_str(), objects.len()))
    }

    /// A stored status as JSON, to compute a patch from. Unreadable fields get a placeholder that differs from any real
    /// value, so the patch replaces them.
    pub(crate) fn stored_status(&self, kind: &str, key: &ObjectKey, readable: &impl Serialize) -> Value {
        let mut status = json!(readable);
        for field in self.get(kind, key).into_iter().flat_map(|damage| &damage.in_status) {
            status[field] = json!("unreadable");
        }
        status
    }

    /// Records or clears an object's damage. Returns whether anything changed.
    pub(super) fn set(&mut self, kind: &str, key: &ObjectKey, damage: Option<Damage>) -> bool {
        if self.get(kind, key) == damage.as_ref() {
            return false;
        }
        let objects = self.0.entry(kind.to_owned()).or_default();
        match damage {
            Some(damage) => {
                tracing::warn!(kind, name = %key, left_alone = damage.freezes_object(), "{}", damage.describe());
                objects.insert(key.clone(), damage)
            }
            None => objects.remove(key),
        };
        true
    }
}

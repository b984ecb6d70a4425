//! Objects that exist and won't decode, such as those that a newer release wrote. None is ever taken for absent.

use std::collections::BTreeMap;

use arpscope_api::ObjectKey;
use arpscope_notation::text::shortened;
use serde::Serialize;
use serde_json::{Value, json};

/// The fields of a Site's status that are the only record of what its nodes were given.
const IRREPLACEABLE: [&str; 2] = ["rollout", "rateShares"];

/// What can't be read of one object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Damage {
    /// What the decoder said.
    pub(crate) cause: String,
    /// Its spec or its metadata is affected.
    pub(crate) in_spec: bool,
    /// The fields of its status that are.
    pub(crate) in_status: Vec<String>,
}

impl Damage {
    /// Whether the object must be left as it is. Any other field of a status is just worked out again.
    pub(crate) fn holds_object(&self) -> bool {
        self.in_spec || self.in_status.iter().any(|field| IRREPLACEABLE.contains(&field.as_str()))
    }

    /// Where the trouble is, and what it is.
    pub(crate) fn describe(&self) -> String {
        let part = match &self.in_status[..] {
            _ if self.in_spec => "its spec".to_owned(),
            [] => "its status".to_owned(),
            fields => format!("status.{}", fields.join(", status.")),
        };
        format!("{part} can't be read: {}", shortened(&self.cause, 300))
    }
}

/// By kind and key.
#[derive(Debug, Default)]
pub(crate) struct Unreadable(BTreeMap<String, BTreeMap<ObjectKey, Damage>>);

impl Unreadable {
    pub(crate) fn get(&self, kind: &str, key: &ObjectKey) -> Option<&Damage> {
        self.0.get(kind)?.get(key)
    }

    pub(crate) fn holds(&self, kind: &str, key: &ObjectKey) -> bool {
        self.get(kind, key).is_some_and(Damage::holds_object)
    }

    /// How many objects of each kind, for the kinds that have had any.
    pub(crate) fn counts(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|(kind, objects)| (kind.as_str(), objects.len()))
    }

    /// A stored status as JSON to patch against. Its unreadable fields differ from any value, so the patch replaces them.
    pub(crate) fn stored_status(&self, kind: &str, key: &ObjectKey, readable: &impl Serialize) -> Value {
        let mut status = json!(readable);
        for field in self.get(kind, key).into_iter().flat_map(|damage| &damage.in_status) {
            status[field] = json!("unreadable");
        }
        status
    }

    /// Records or clears an object's damage, and says whether that changed anything.
    pub(super) fn set(&mut self, kind: &str, key: &ObjectKey, damage: Option<Damage>) -> bool {
        if self.get(kind, key) == damage.as_ref() {
            return false;
        }
        let objects = self.0.entry(kind.to_owned()).or_default();
        match damage {
            Some(damage) => {
                tracing::warn!(kind, name = %key, left_alone = damage.holds_object(), "{}", damage.describe());
                objects.insert(key.clone(), damage)
            }
            None => objects.remove(key),
        };
        true
    }
}

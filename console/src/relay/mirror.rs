//! What the hub should hold, what it is known to hold, and the pushes that close the difference. There is no I/O here.

use std::{collections::BTreeMap, sync::Arc};

use arpscope_api::merge_diff;
use serde::Serialize;
use serde_json::{Value, json};

use crate::wire::{Change, Digest, Key, Push};

/// Objects are added to a push until it has this many bytes, before compression. A poor uplink then loses little when
/// a push fails.
const BATCH_BYTES: usize = 256 << 10;

/// One version of an object.
#[derive(Clone, Debug)]
struct Version {
    digest: Digest,
    /// None for a version that the hub holds, and that this relay never saw.
    json: Option<Arc<str>>,
}

impl Version {
    fn value(&self) -> Option<Value> {
        serde_json::from_str(self.json.as_ref()?).ok()
    }
}

type Objects = BTreeMap<Key, Version>;

fn digest_of(objects: &Objects) -> Digest {
    Digest::of_all(objects.iter().map(|(key, version)| (key, &version.digest)))
}

#[derive(Debug, Default)]
pub(crate) struct Mirror {
    current: Objects,
    /// The hub's copy. None while that is not known.
    held: Option<Objects>,
}

/// The versions that one push brings the hub. None stands for a deletion.
#[derive(Debug)]
pub(crate) struct Sent(Vec<(Key, Option<Version>)>);

impl Mirror {
    /// Stores an object, or with None removes it.
    pub(crate) fn set(&mut self, key: Key, object: Option<&impl Serialize>) {
        let Some(json) = object.and_then(|object| serde_json::to_string(object).ok()) else {
            self.current.remove(&key);
            return;
        };
        let digest = Digest::of(&json);
        if self.current.get(&key).is_none_or(|version| version.digest != digest) {
            self.current.insert(key, Version { digest, json: Some(json.into()) });
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Value> {
        self.current.get(key)?.value()
    }

    /// The digest of all that the hub should hold.
    pub(crate) fn has(&self) -> Digest {
        digest_of(&self.current)
    }

    /// The digest of all that the hub is known to hold.
    pub(crate) fn held(&self) -> Option<Digest> {
        self.held.as_ref().map(digest_of)
    }

    /// Notes that the hub's copy is no longer known.
    pub(crate) fn forget_held(&mut self) {
        self.held = None;
    }

    /// Carries on from what the hub says that it holds.
    pub(crate) fn resume(&mut self, listed: BTreeMap<Key, Digest>) {
        let version = |(key, digest): (Key, Digest)| {
            let same = self.current.get(&key).filter(|version| version.digest == digest).cloned();
            (key, same.unwrap_or(Version { digest, json: None }))
        };
        self.held = Some(listed.into_iter().map(version).collect());
    }

    /// The next push, which is empty if the hub has everything. None while the hub's copy is not known.
    pub(crate) fn next_push(&self) -> Option<(Push, Sent)> {
        let held = self.held.as_ref()?;
        let is_held = |key: &Key| held.get(key).map(|old| &old.digest) == self.current.get(key).map(|new| &new.digest);
        // Deletions come first, since they may make room under the hub's limits.
        let deleted = held.keys().filter(|key| !self.current.contains_key(key));
        let own_report = Key::of_relay();
        let others = self.current.keys().filter(|&key| *key != own_report);
        let mut push = Push { has: self.has(), ..Push::default() };
        let mut sent = Vec::new();
        let mut bytes = 0;
        for key in deleted.chain([&own_report]).chain(others).filter(|key| !is_held(key)) {
            let new = self.current.get(key);
            push.changes.push(change(key, held.get(key), new));
            sent.push((key.clone(), new.cloned()));
            // The hub works on the whole object, however small the patch is.
            bytes += key.as_str().len() + new.and_then(|new| new.json.as_ref()).map_or(0, |json| json.len());
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        Some((push, Sent(sent)))
    }

    /// Notes that the hub has stored a push, after which its whole copy has the digest `holds`.
    pub(crate) fn on_stored(&mut self, Sent(sent): Sent, holds: &Digest) {
        let Some(held) = &mut self.held else { return };
        for (key, version) in sent {
            match version {
                Some(version) => held.insert(key, version),
                None => held.remove(&key),
            };
        }
        if digest_of(held) != *holds {
            self.forget_held();
        }
    }
}

fn change(key: &Key, old: Option<&Version>, new: Option<&Version>) -> Change {
    let key = key.clone();
    let Some(new) = new else { return Change { key, base: None, digest: None, patch: Value::Null } };
    let digest = Some(new.digest.clone());
    let object = new.value().unwrap_or_default();
    match old.and_then(|old| Some((old.digest.clone(), old.value()?))) {
        Some((base, old)) => {
            Change { key, base: Some(base), digest, patch: merge_diff(&old, &object).unwrap_or(json!({})) }
        }
        None => Change { key, base: None, digest, patch: object },
    }
}

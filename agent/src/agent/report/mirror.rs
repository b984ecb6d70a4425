//! A local copy of the agent's object, kept current with as little download traffic as possible.
//!
//! A watch sends the whole object after every patch, uncompressed, so the agent watches only the metadata. The agent's
//! own patches then need no read at all. After anyone else's patch, it reads the outline, which is the object without
//! `status.interfaces`. Only if the outline doesn't explain the change does it read the whole object, with a list
//! request, whose response the server compresses.

use arpscope_api::{Handle, digest};
use kube::api::ObjectMeta;
use serde_json::{Map, Value};

/// The fields of a status that the controller writes.
pub(super) const CONTROLLER_FIELDS: [&str; 5] = ["liveness", "phase", "podNames", "modules", "assigned"];
/// A status of fewer bytes than this costs little more to read than its outline.
const SMALL: usize = 16_000;
/// How many of the agent's own versions are remembered until the watch reports them. A forgotten one costs a read.
const MAX_ECHOES: usize = 64;

/// How much of the object to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Read {
    Outline,
    Whole,
}

/// The object as it was last read, with the agent's patches since.
#[derive(Debug)]
pub(super) struct Known {
    pub(super) handle: Handle,
    /// The status as JSON text, which is a tenth the size of a `Value`.
    pub(super) status: String,
}

#[derive(Debug, Default)]
pub(super) struct Mirror {
    /// None while the object doesn't exist, or has not been read.
    known: Option<Known>,
    /// The latest resource version that the watch has reported, or that was read whole.
    version: Option<String>,
    /// The [`edits`] of that version.
    edits: String,
    /// The versions that the agent's own patches made, which the watch will echo back.
    echoes: Vec<String>,
    /// The spec or the metadata has changed since the last read.
    is_edited: bool,
    /// Someone else has written to the status since the last read.
    is_status_touched: bool,
    /// `known` can't be relied on.
    needs_whole: bool,
}

/// A digest of the metadata that a write to the status can't change.
fn edits(metadata: &ObjectMeta) -> String {
    digest(&(metadata.generation, &metadata.labels, &metadata.annotations, &metadata.owner_references))
}

fn number(version: Option<&str>) -> Option<u64> {
    version?.parse().ok()
}

impl Mirror {
    pub(super) fn known(&self) -> Option<&Known> {
        self.known.as_ref()
    }

    /// Handles a version that the watch reported. A version from a list may stand for several changes.
    pub(super) fn on_metadata(&mut self, metadata: &ObjectMeta, is_from_list: bool) {
        let version = &metadata.resource_version;
        let edits = edits(metadata);
        let is_older =
            matches!((number(version.as_deref()), number(self.version.as_deref())), (Some(a), Some(b)) if a < b);
        if *version == self.version || (is_older && !is_from_list) {
            return;
        }
        self.version.clone_from(version);
        let is_edit = edits != self.edits;
        self.edits = edits;
        let is_echo = self.echoes.iter().any(|echo| Some(echo) == version.as_ref());
        self.is_edited |= is_edit;
        self.is_status_touched |= !is_edit && !is_echo;
        self.needs_whole |= is_from_list || self.known.as_ref().is_none_or(|known| known.handle.uid != metadata.uid);
    }

    pub(super) fn on_gone(&mut self) {
        *self = Self::default();
    }

    /// The read that is due, if any. For a large status the outline comes first, so that new settings don't wait for
    /// the download.
    pub(super) fn poll_read(&self) -> Option<Read> {
        let is_large = self.known.as_ref().is_some_and(|known| known.status.len() > SMALL);
        let is_changed = self.is_edited || self.is_status_touched;
        if is_changed && is_large {
            Some(Read::Outline)
        } else {
            (is_changed || self.needs_whole).then_some(Read::Whole)
        }
    }

    pub(super) fn on_whole(&mut self, handle: Handle, metadata: &ObjectMeta, status: &str) {
        let version = metadata.resource_version.clone();
        let known = Some(Known { handle, status: status.to_owned() });
        *self = Self { known, version, edits: edits(metadata), ..Self::default() };
    }

    pub(super) fn on_outline(&mut self, handle: Handle, status: &str) {
        let was_touched = std::mem::take(&mut self.is_status_touched);
        self.is_edited = false;
        let Some(known) = self.known.as_mut().filter(|known| known.handle.uid == handle.uid) else {
            self.needs_whole = true;
            return;
        };
        let [mut before, mut after] =
            [&known.status, status].map(|text| serde_json::from_str::<Map<String, Value>>(text).unwrap_or_default());
        if let Some(interfaces) = before.get("interfaces") {
            after.insert("interfaces".to_owned(), interfaces.clone());
        }
        let is_same = before == after;
        before.retain(|field, _| !CONTROLLER_FIELDS.contains(&field.as_str()));
        let ours_is_same = after.iter().filter(|(field, _)| !CONTROLLER_FIELDS.contains(&field.as_str())).eq(&before);
        // If someone wrote to the status and the outline is unchanged, they must have changed the interfaces.
        self.needs_whole |= !ours_is_same || (was_touched && is_same);
        // The outline may show a write that the watch has yet to report.
        if !is_same {
            self.echoes.drain(..self.echoes.len().saturating_sub(MAX_ECHOES));
            self.echoes.extend(handle.resource_version.clone());
        }
        *known = Known { handle, status: Value::from(after).to_string() };
    }

    /// Records a patch that succeeded. A dry run has no version.
    pub(super) fn on_patched(&mut self, status: String, version: Option<String>) {
        let Some(known) = &mut self.known else { return };
        known.status = status;
        if let Some(version) = version {
            known.handle.resource_version = Some(version.clone());
            self.echoes.drain(..self.echoes.len().saturating_sub(MAX_ECHOES));
            self.echoes.push(version);
        }
    }
}

#[cfg(test)]
mod tests {
    use arpscope_api::CustomNodeConfig;
    use serde_json::json;

    use super::*;

    fn metadata(version: u32, generation: i64) -> ObjectMeta {
        ObjectMeta {
            resource_version: Some(version.to_string()),
            generation: Some(generation),
            ..ObjectMeta::default()
        }
    }

    fn handle() -> Handle {
        Handle::new::<CustomNodeConfig>(&(), &ObjectMeta::default())
    }

    /// A mirror that has read version 10, with a status of this size, and has patched it into version 11.
    fn mirror(size: usize) -> Mirror {
        let mut mirror = Mirror::default();
        let status = json!({"summary": 1, "interfaces": "x".repeat(size)}).to_string();
        mirror.on_metadata(&metadata(9, 1), true);
        assert_eq!(mirror.poll_read(), Some(Read::Whole));
        mirror.on_whole(handle(), &metadata(10, 1), &status);
        mirror.on_patched(status, Some("11".to_owned()));
        mirror.on_metadata(&metadata(10, 1), false);
        mirror.on_metadata(&metadata(11, 1), false);
        mirror
    }

    #[test]
    fn its_own_patches_and_a_list_of_the_same_version_cost_no_read() {
        let mut mirror = mirror(100_000);
        mirror.on_metadata(&metadata(11, 1), true);
        assert_eq!(mirror.poll_read(), None);
    }

    #[test]
    fn a_large_status_is_read_again_only_where_the_outline_does_not_account_for_a_change() {
        for (generation, is_from_list, outline, expected) in [
            (2, false, json!({"summary": 1}), None),
            (1, false, json!({"summary": 1, "liveness": 1}), None),
            (1, false, json!({"summary": 1}), Some(Read::Whole)),
            (1, false, json!({"liveness": 1}), Some(Read::Whole)),
            (2, true, json!({"summary": 1}), Some(Read::Whole)),
        ] {
            let mut mirror = mirror(100_000);
            mirror.on_metadata(&metadata(12, generation), is_from_list);
            assert_eq!(mirror.poll_read(), Some(Read::Outline));
            mirror.on_outline(handle(), &outline.to_string());
            assert_eq!(mirror.poll_read(), expected, "{generation} {outline}");
            assert!(mirror.known().unwrap().status.len() > 100_000);
        }
    }

    #[test]
    fn a_small_status_is_read_whole() {
        let mut mirror = mirror(100);
        mirror.on_metadata(&metadata(12, 2), false);
        assert_eq!(mirror.poll_read(), Some(Read::Whole));
    }
}

//! From the stored status and the latest report to the next patch.

use arpscope_api::{Report, Write};
use serde_json::{Value, json};

use super::{
    ObjectRef,
    mirror::{CONTROLLER_FIELDS, Known},
    parts::next_part,
};
use crate::agent::size::json_len;

pub(super) struct Patch {
    pub(super) write: Write,
    /// The status after the patch is applied.
    pub(super) status: String,
    /// The size of the patch itself.
    pub(super) bytes: usize,
    /// The size of the changes that are left for later patches.
    pub(super) bytes_left: usize,
}

impl Patch {
    /// The patch to `report`, or its first part if that is over `limit` bytes. None if the status is up to date.
    pub(super) fn new(object_ref: &ObjectRef, known: &Known, report: &Report, limit: usize) -> Option<Self> {
        let whole = Self::whole(object_ref, known, report)?;
        if whole.bytes <= limit {
            return Some(whole);
        }
        let Some(part) = next_part(serde_json::from_str(&known.status).unwrap_or_default(), report, limit) else {
            return Some(whole);
        };
        let bytes = whole.bytes;
        drop(whole);
        let part = Self::whole(object_ref, known, &part)?;
        Some(Self { bytes_left: bytes.saturating_sub(part.bytes).max(1), ..part })
    }

    fn whole(object_ref: &ObjectRef, known: &Known, report: &Report) -> Option<Self> {
        let old: Value = serde_json::from_str(&known.status).unwrap_or(json!({}));
        let mut new = json!(report);
        for field in CONTROLLER_FIELDS.into_iter().filter(|field| old.get(field).is_some()) {
            new[field] = old[field].clone();
        }
        let shares_conditions = matches!(object_ref, ObjectRef::Arpscan(_));
        if shares_conditions
            && let Some(theirs) = old["conditions"].as_array()
            && let Some(index) = theirs.iter().position(|condition| condition["type"] == "Available")
            && let Some(ours) = new["conditions"].as_array_mut()
        {
            ours.insert(index.min(ours.len()), theirs[index].clone());
        }
        let write = Write::patch_status_json(&known.handle, &old, &new)?;
        let replaces_a_shared_list = shares_conditions && write.body()["status"].get("conditions").is_some();
        let write = if replaces_a_shared_list { write.if_unchanged() } else { write };
        Some(Self { bytes: json_len(write.body()), write, status: new.to_string(), bytes_left: 0 })
    }
}

//! The register's past: each edit of a Device, and the hours and group that each Site had. There is no I/O and no clock
//! here, and times are seconds since 1970.

mod author;
mod edit;
mod past;
mod terms;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use arpscope_api::Device;

pub(crate) use self::{
    author::Signature,
    edit::{Action, Cells, Edit, FieldChange, Sighting, mark},
    past::{DevicePast, Entry, Held, SitePast},
    terms::Terms,
};

/// What a Site has now.
#[derive(Debug, Default)]
pub(crate) struct Register {
    /// The Devices, by `namespace/name`.
    pub(crate) devices: BTreeMap<String, Arc<Device>>,
    /// None if there is no such Site.
    pub(crate) terms: Option<Terms>,
    /// Whether the Site is in another cluster that no longer reports here, so that its Devices may well still exist.
    pub(crate) is_unenrolled: bool,
    /// Since when the console may have missed edits, because it was down or the Site's cluster was out of reach.
    pub(crate) unwatched_since: Option<i64>,
}

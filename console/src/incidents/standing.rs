//! How a Device or an unknown machine stands at one moment.

use arpscope_api::{Device, ObjectKey, Presence};
use arpscope_fleet::{LanView, MachineView};
use arpscope_model::Attachment;
use arpscope_notation::Mac;
use kube::ResourceExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whereabouts {
    Present,
    Missing {
        /// When that became known.
        since: i64,
        /// When it was last heard or, if that is later, when it was due.
        went: i64,
        last_heard: Option<i64>,
    },
    /// The Device is not observed, or is off duty. That neither opens an incident nor closes one.
    Unsettled,
}

/// A Device that is not Optional.
#[derive(Clone, Debug)]
pub(super) struct Standing {
    pub(super) title: String,
    pub(super) whereabouts: Whereabouts,
    pub(super) place: Option<Attachment>,
}

/// An unknown machine that may be a newcomer.
#[derive(Clone, Debug)]
pub(super) struct Stranger {
    pub(super) mac: Mac,
    /// The description has no host name, since messages can't be called back.
    pub(super) description: String,
}

pub(super) fn key_of(device: &Device) -> String {
    ObjectKey::of(&device.metadata).to_string()
}

impl Standing {
    pub(super) fn of(view: &LanView, device: &Device, due_since: Option<i64>, now: i64) -> Self {
        let row = view.device_row(device);
        let whereabouts = if row.profile.state.is_present() {
            Whereabouts::Present
        } else if row.is_missing {
            let due_since = due_since.filter(|_| device.spec.presence == Presence::DuringHours).unwrap_or(i64::MIN);
            let since = row.since.unwrap_or(now).min(now);
            let went = row.last_heard.unwrap_or(since).min(now).max(due_since);
            Whereabouts::Missing { since: since.max(due_since), went, last_heard: row.last_heard }
        } else {
            Whereabouts::Unsettled
        };
        let title = Some(device.spec.display_name.clone()).filter(|name| !name.is_empty());
        Self { title: title.unwrap_or_else(|| device.name_any()), whereabouts, place: row.profile.attachment }
    }
}

impl Stranger {
    pub(super) fn of(row: &MachineView) -> Self {
        let place = row.profile.attachment.as_ref().map(|place| format!("on {place}"));
        let details = [row.profile.addresses.first().map(ToString::to_string), row.profile.vendor.clone(), place];
        let details: Vec<String> = details.into_iter().flatten().collect();
        Self { mac: row.mac, description: format!("{} ({})", row.mac, details.join(", ")) }
    }
}

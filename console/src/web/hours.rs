//! Counting a DuringHours Device's past only within its Site's hours.

use arpscope_api::{Device, Presence};

use super::{Console, now};
use crate::history::Timeline;

impl Console {
    /// Cuts a timeline down to the times in which the Device is expected, by the hours that its Site has now.
    pub(super) fn keep_to_hours(&self, site: &str, device: Option<&Device>, timeline: &mut Timeline) {
        if device.is_none_or(|device| device.spec.presence != Presence::DuringHours) {
            return;
        }
        let hours = self.index.lock().fleet.site(site).and_then(|site| site.spec.opening_hours().ok()?);
        let Some(hours) = hours else { return };
        let now = now();
        let mut expected = hours.expected(self.store.retention.horizon(false, now)..now);
        // What lasts has no end yet.
        if let Some(current) = expected.last_mut().filter(|last| last.end > now) {
            current.end = i64::MAX;
        }
        timeline.keep_to(&expected);
    }
}

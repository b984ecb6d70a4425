//! Counting a Device's past only within the hours that it kept at the time.

use super::{Console, Failure, now};
use crate::{history::Timeline, scope::Scope, store::Subject};

impl Console {
    /// Takes out of a timeline the times in which its Device was off duty.
    pub(super) async fn keep_to_hours(
        &self,
        site: &str,
        subject: &Subject,
        timeline: &mut Timeline,
    ) -> Result<(), Failure> {
        let Subject::Device(key) = subject else { return Ok(()) };
        let past =
            self.store.terms(&Scope::of(site)).await.map_err(Failure::of_store)?.remove(site).unwrap_or_default();
        let device = self.store.entries(site, key).await.map_err(Failure::of_store)?;
        let now = now();
        for time in past.off_duty(&device, &(self.store.retention.horizon(false, now)..now + 1)) {
            // What lasts has no end yet.
            timeline.leave_out(time.start..if time.end > now { i64::MAX } else { time.end });
        }
        Ok(())
    }
}

//! The scanner's part in identifying machines: running the identifier of every segment.

use std::{collections::BTreeMap, time::Instant};

use arpscope_api::Report;
use arpscope_notation::Mac;
use arpscope_scan::Now;

use super::{
    Scanner,
    identifier::{Context, Lan},
};

/// By segment, when each machine was last asked what it is, in seconds since 1970.
pub(in crate::agent) type AskedAt = BTreeMap<String, BTreeMap<Mac, i64>>;

impl Scanner {
    /// Reads announcements on all segments. Returns when the identifiers next have work to do.
    pub(super) fn identify(&mut self, now: Now) -> Option<Instant> {
        let host = &self.host;
        let events = &*self.events;
        let vendors = &*self.options.vendors;
        let segments = self.segments.len() as u32;
        let mut cx = Context { host, classifier: &mut self.classifier, vendors, events, segments };
        let mut errors = Vec::new();
        let mut has_heard = false;
        for (index, segment) in self.segments.iter_mut().enumerate() {
            let Some(identifier) = &mut segment.identifier else { continue };
            match identifier.tick(&mut segment.monitor, &mut segment.lookout, segment.plan.watch.as_ref(), &mut cx, now)
            {
                Ok(frames) => {
                    segment.metrics.announcements.inc_by(frames as u64);
                    has_heard |= frames > 0;
                }
                Err(error) => errors.push((index, error)),
            }
        }
        for (index, error) in errors {
            self.on_socket_error(index, &error, now);
        }
        // An announcement may have given a monitor an address to probe, so tick again at once after hearing any.
        let timers = self.segments.iter().filter_map(|segment| segment.identifier.as_ref()?.wake_at());
        timers.chain(has_heard.then_some(now.mono)).min()
    }

    /// Restores the identities of an earlier report. Call this after the inventories have been resumed.
    pub(in crate::agent) fn resume_identities(&mut self, earlier: &Report, mut asked_at: AskedAt, now: Now) {
        let host = &self.host;
        let events = &*self.events;
        let vendors = &*self.options.vendors;
        let cx = Context { host, classifier: &mut self.classifier, vendors, events, segments: 1 };
        for segment in &mut self.segments {
            if let (Some(identifier), Some(earlier)) =
                (&mut segment.identifier, earlier.interfaces.get(&segment.plan.key))
            {
                let lan = Lan { monitor: &segment.monitor, watch: segment.plan.watch.as_ref() };
                identifier.resume(earlier, asked_at.remove(&segment.plan.key).unwrap_or_default(), &lan, &cx, now);
            }
        }
    }

    pub(in crate::agent) fn asked_at(&self) -> AskedAt {
        let identifiers =
            self.segments.iter().filter_map(|segment| Some((segment.key(), segment.identifier.as_ref()?)));
        let asked = identifiers.filter(|(_, identifier)| !identifier.roll_call.asked_at.is_empty());
        asked.map(|(key, identifier)| (key.to_owned(), identifier.roll_call.asked_at.clone())).collect()
    }
}

//! What only several polls can tell of a port. Counters become verdicts here, so that a report doesn't tick with them.

use arpscope_model::{NeighbourKind, Port, PortLink, timestamp};

use crate::PortReading;

/// In how many of the last 16 polls the errors must have grown. A cable that is plugged in may cause a few.
const POLLS_WITH_ERRORS: u32 = 3;
/// In how many of the last 16 polls the link must have changed. A device that restarts changes it up to three times.
const POLLS_WITH_CHANGES: u32 = 4;
/// For how long a port counts as shared after it last had several machines. A quiet machine ages out within minutes.
const SHARED_FOR: i64 = 86_400;

/// A bit for each of the last 16 polls, which is set if something happened in it.
#[derive(Clone, Copy, Default)]
struct Recent(u16);

impl Recent {
    /// Notes a poll. The verdict begins when there have been `enough`, and ends when there has been none.
    fn verdict(&mut self, has_happened: bool, enough: u32, before: bool) -> bool {
        self.0 = self.0 << 1 | u16::from(has_happened);
        self.0.count_ones() >= if before { 1 } else { enough }
    }
}

pub(super) struct PortWatch {
    error_count: u32,
    last_change: Option<u32>,
    errors: Recent,
    changes: Recent,
    /// When the port last had several machines, since its link last came up.
    shared_at: Option<i64>,
}

impl PortWatch {
    /// Begins to watch a port. The verdicts in an earlier report stand until they would have ended by themselves.
    pub(super) fn new(earlier: Option<&Port>, read: &PortReading, now: i64) -> Self {
        let stands = |verdict: fn(&Port) -> bool| earlier.is_some_and(verdict);
        Self {
            error_count: read.error_count,
            last_change: read.last_change,
            errors: Recent(stands(|port| port.errors).into()),
            changes: Recent(stands(|port| port.flapping).into()),
            shared_at: stands(|port| port.shared).then_some(now),
        }
    }

    /// The port after a poll.
    pub(super) fn next(&mut self, old: Option<Port>, read: &PortReading, now: i64) -> Port {
        let new = read.port.clone();
        let has_changed = old.as_ref().is_some_and(|old| old.link != new.link);
        let was_relinked =
            std::mem::replace(&mut self.last_change, read.last_change) != read.last_change || has_changed;
        let has_errors = std::mem::replace(&mut self.error_count, read.error_count) != read.error_count;
        if was_relinked && new.link == PortLink::Up {
            self.shared_at = None;
        }
        let old = old.unwrap_or_default();
        Port {
            since: if has_changed { Some(timestamp(now)) } else { old.since },
            errors: self.errors.verdict(has_errors, POLLS_WITH_ERRORS, old.errors),
            flapping: self.changes.verdict(was_relinked, POLLS_WITH_CHANGES, old.flapping),
            shared: old.shared,
            // A link that goes down flushes its neighbour, which is just when someone wants to know what was there.
            neighbour: read.neighbours.first().cloned().or(old.neighbour.filter(|_| new.link != PortLink::Up)),
            ..new
        }
    }

    /// Whether a port that has this many machines now counts as shared.
    pub(super) fn is_shared(&mut self, port: &Port, machines: usize, now: i64) -> bool {
        let accounted_for = match port.neighbour.as_ref().map(|neighbour| neighbour.kind) {
            Some(NeighbourKind::Switch | NeighbourKind::AccessPoint) => usize::MAX,
            Some(NeighbourKind::Phone) => 2,
            Some(NeighbourKind::Other) | None => 1,
        };
        if machines > accounted_for {
            self.shared_at = Some(now);
        } else if machines > 1 {
            // The neighbour has announced itself since, and explains them.
            self.shared_at = None;
        }
        self.shared_at.is_some_and(|at| now - at < SHARED_FOR)
    }
}

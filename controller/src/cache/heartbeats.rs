//! Which agents' and pollers' Leases are current. A Lease lapses by the controller's own clock, since a node's may be wrong.

use std::{collections::HashMap, time::Instant};

use arpscope_api::{Beating, Heartbeat};
use jiff::Timestamp;

#[derive(Default)]
pub(super) struct Heartbeats(HashMap<Beating, Renewal>);

struct Renewal {
    /// The time that the holder wrote into its Lease.
    written: Timestamp,
    /// When the controller saw the renewal. None once it has lapsed.
    seen: Option<Instant>,
}

impl Heartbeats {
    pub(super) fn is_current(&self, holder: &Beating) -> bool {
        self.0.get(holder).is_some_and(|renewal| renewal.seen.is_some())
    }

    /// Stores the time in a Lease. None means that there is no Lease.
    pub(super) fn set(&mut self, holder: &Beating, written: Option<Timestamp>, wall_clock: Timestamp, now: Instant) {
        let Some(written) = written else {
            self.0.remove(holder);
            return;
        };
        let is_alive = match self.0.get(holder) {
            Some(last) if last.written == written => return,
            Some(_) => true,
            // A Lease that is new to this controller may have been left by an agent that died long ago.
            None => wall_clock.duration_since(written).unsigned_abs() < Heartbeat::DURATION,
        };
        self.0.insert(holder.clone(), Renewal { written, seen: is_alive.then_some(now) });
    }

    /// Lets the Leases lapse that have not been renewed in time, and returns their holders.
    pub(super) fn lapse(&mut self, now: Instant) -> Vec<Beating> {
        let overdue = self.0.iter_mut().filter_map(|(holder, renewal)| {
            renewal.seen.take_if(|seen| *seen + Heartbeat::DURATION <= now).map(|_| holder.clone())
        });
        overdue.collect()
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    #[test]
    fn an_old_lease_counts_only_once_it_is_renewed_and_then_whatever_the_nodes_clock_says() {
        let mut heartbeats = Heartbeats::default();
        let start = Instant::now();
        for (written, expected) in [(100, false), (100, false), (115, true)] {
            heartbeats.set(&Beating::Agent("a".into()), Some(timestamp(written)), timestamp(9000), start);
            assert_eq!(heartbeats.is_current(&Beating::Agent("a".into())), expected);
        }
        assert!(heartbeats.lapse(start + Heartbeat::INTERVAL).is_empty());
        assert_eq!(heartbeats.lapse(start + Heartbeat::DURATION), [Beating::Agent("a".into())]);
        assert!(!heartbeats.is_current(&Beating::Agent("a".into())));
    }
}

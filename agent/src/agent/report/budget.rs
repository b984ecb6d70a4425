//! When the status may be written.
//!
//! A patch of any size has etcd store the whole object and send it to its watchers, so the cost of
//! a write is the size of the status. Two token buckets limit that. Churn may use only the top of each bucket,
//! a change after a calm spell may go deeper, and only an urgent change may empty them.

use std::time::{Duration, Instant};

use arpscope_api::{Report, digest};

use crate::agent::token_bucket::TokenBucket;

const KB: usize = 1000;
const HOURLY: usize = 6000 * KB;
/// A change is rare if nothing has needed writing for this long.
const CALM: Duration = Duration::from_secs(3);
/// Changes that follow each other closely go out together.
const MIN_GAP: Duration = Duration::from_millis(500);

/// A digest of the parts of a report that alerts and rollouts depend on. A change to it is urgent.
pub(super) fn urgent_digest(report: &Report) -> String {
    let conflicts = report.summary.map(|summary| summary.conflicts);
    digest(&(&report.conditions, conflicts, report.observed_generation, report.swept_generation, &report.rescan))
}

/// How the status is out of date.
#[derive(Clone, Copy, Debug)]
pub(super) struct Staleness {
    /// Since when.
    pub(super) since: Instant,
    /// Its [`urgent_digest`] has changed.
    pub(super) urgent: bool,
}

#[derive(Debug)]
pub(super) struct Budget {
    /// Its capacity and one refill come to under 2 MB in any minute.
    minute: TokenBucket,
    /// Holds endless churn to 150 MB a day.
    hour: TokenBucket,
    last_write: Option<Instant>,
}

/// Even a tiny status costs a request, so it is charged as this much.
fn charges(size: usize) -> (usize, usize) {
    (size.max(16 * KB), size.max(4 * KB))
}

impl Budget {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            minute: TokenBucket::new(1400 * KB, 500 * KB, Duration::from_mins(1), now),
            hour: TokenBucket::new(16_000 * KB, HOURLY, Duration::from_hours(1), now),
            last_write: None,
        }
    }

    /// When a status of this size may go.
    pub(super) fn allows_at(&self, size: usize, stale: Staleness) -> Instant {
        let Some(last) = self.last_write else { return stale.since };
        let (minute, hour) = charges(size);
        let holds = |of_minute: usize, of_hour: usize| {
            (last + MIN_GAP).max(self.minute.holds_at(minute * of_minute)).max(self.hour.holds_at(hour * of_hour))
        };
        if stale.urgent {
            holds(1, 1)
        } else if stale.since >= last + CALM {
            holds(1, 3)
        } else {
            // Where rare changes have used up its part, churn still goes, at a pace that lets that refill.
            let paced = last + Duration::from_mins(90).mul_f64(hour as f64 / HOURLY as f64);
            holds(3, 5).min(holds(3, 3).max(paced))
        }
    }

    pub(super) fn spend(&mut self, size: usize, now: Instant) {
        let (minute, hour) = charges(size);
        self.minute.spend(minute, now);
        self.hour.spend(hour, now);
        self.last_write = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of the writes that a day of changes, each `pause` after the last write, brings.
    fn churn(size: usize, pause: Duration, urgent: bool) -> (Budget, Vec<Instant>) {
        let start = Instant::now();
        let (mut budget, mut writes) = (Budget::new(start), vec![start]);
        while let Some(&last) = writes.last().filter(|&&last| last < start + Duration::from_hours(24)) {
            budget.spend(size, last);
            writes.push(budget.allows_at(size, Staleness { since: last + pause, urgent }).max(last + pause));
        }
        writes.pop();
        (budget, writes)
    }

    #[test]
    fn no_lan_can_fill_etcd_or_the_uplink() {
        for size in [2 * KB, 130 * KB, 550 * KB, 950 * KB] {
            for (pause, urgent) in [(Duration::ZERO, false), (CALM, false), (Duration::ZERO, true)] {
                let (_, writes) = churn(size, pause, urgent);
                let in_a_minute = |(index, &at): (usize, &Instant)| {
                    writes.partition_point(|&time| time <= at + Duration::from_mins(1)) - index
                };
                assert!(writes.iter().enumerate().map(in_a_minute).max().unwrap() * size <= 2000 * KB);
                assert!(writes.len() * size <= 160_000 * KB);
            }
        }
    }

    #[test]
    fn a_rare_change_goes_at_once_even_after_a_day_of_churn() {
        let (budget, writes) = churn(130 * KB, Duration::ZERO, false);
        let since = writes[writes.len() - 1] + CALM;
        assert!(budget.allows_at(130 * KB, Staleness { since, urgent: false }) <= since);
    }

    #[test]
    fn a_day_of_rare_changes_delays_no_conflict_and_starves_no_other_change() {
        let (budget, writes) = churn(130 * KB, Duration::from_mins(1), false);
        let since = writes[writes.len() - 1] + Duration::from_secs(1);
        assert!(budget.allows_at(130 * KB, Staleness { since, urgent: true }) <= since);
        assert!(budget.allows_at(130 * KB, Staleness { since, urgent: false }) < since + Duration::from_mins(2));
    }
}

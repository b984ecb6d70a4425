//! When the status may be written.
//!
//! A patch of any size has etcd store the whole object and send it to its watchers, so the cost of
//! a write is the size of the status. Steady churn may spend only part of the allowance. The rest
//! is kept for a change that comes out of the blue, which therefore goes at once.

use std::time::{Duration, Instant};

use crate::agent::allowance::Allowance;

const KB: usize = 1000;
/// A change is rare if nothing has needed writing for this long.
const CALM: Duration = Duration::from_secs(3);
/// Changes that follow each other closely go out together.
const MIN_GAP: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Budget {
    /// Its capacity and one refill come to under 2 MB in any minute.
    minute: Allowance,
    /// Holds endless churn to 150 MB a day.
    hour: Allowance,
    last_write: Option<Instant>,
}

/// Even a tiny status costs a request, so it is charged as this much.
fn charges(size: usize) -> (usize, usize) {
    (size.max(16 * KB), size.max(4 * KB))
}

impl Budget {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            minute: Allowance::new(1400 * KB, 500 * KB, Duration::from_mins(1), now),
            hour: Allowance::new(16_000 * KB, 6000 * KB, Duration::from_hours(1), now),
            last_write: None,
        }
    }

    /// When a status of this size may go, if it has been out of date since `changed`.
    pub(super) fn allows_at(&self, size: usize, changed: Instant) -> Instant {
        let Some(last) = self.last_write else { return changed };
        let reserve = if changed >= last + CALM { 0 } else { 2 };
        let (minute, hour) = charges(size);
        (last + MIN_GAP)
            .max(self.minute.holds_at(minute * (1 + reserve)))
            .max(self.hour.holds_at(hour * (1 + 2 * reserve)))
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
    fn churn(size: usize, pause: Duration) -> (Budget, Vec<Instant>) {
        let start = Instant::now();
        let (mut budget, mut writes) = (Budget::new(start), vec![start]);
        while let Some(&last) = writes.last().filter(|&&last| last < start + Duration::from_hours(24)) {
            budget.spend(size, last);
            writes.push(budget.allows_at(size, last + pause).max(last + pause));
        }
        writes.pop();
        (budget, writes)
    }

    #[test]
    fn no_lan_can_fill_etcd_or_the_uplink() {
        for size in [2 * KB, 130 * KB, 550 * KB, 950 * KB] {
            for pause in [Duration::ZERO, CALM] {
                let (_, writes) = churn(size, pause);
                let in_a_minute = |(index, &at): (usize, &Instant)| {
                    writes.partition_point(|&it| it <= at + Duration::from_mins(1)) - index
                };
                assert!(writes.iter().enumerate().map(in_a_minute).max().unwrap() * size <= 2000 * KB);
                assert!(writes.len() * size <= 160_000 * KB);
            }
        }
    }

    #[test]
    fn a_rare_change_goes_at_once_even_after_a_day_of_churn() {
        let (budget, writes) = churn(130 * KB, Duration::ZERO);
        let changed = writes[writes.len() - 1] + CALM;
        assert!(budget.allows_at(130 * KB, changed) <= changed);
    }
}

//! A limit on a rate, for work whose cost is known only once it is done.

use std::time::{Duration, Instant};

/// A token bucket that may go into debt. Work is allowed while there is no debt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// How long the bucket takes to fill from empty.
    depth: Duration,
    per_second: f64,
    /// When the bucket will be full again.
    full_at: Option<Instant>,
}

impl Budget {
    /// A full bucket that holds `burst`, and gains `per_second`.
    pub(crate) fn new(burst: usize, per_second: f64) -> Self {
        Self { depth: Duration::from_secs_f64(burst as f64 / per_second), per_second, full_at: None }
    }

    /// How long it will take to pay off the debt. None if there is none.
    pub(crate) fn debt(&self, now: Instant) -> Option<Duration> {
        self.full_at?.saturating_duration_since(now).checked_sub(self.depth).filter(|debt| !debt.is_zero())
    }

    pub(crate) fn spend(&mut self, cost: usize, now: Instant) {
        let from = self.full_at.map_or(now, |at| at.max(now));
        self.full_at = Some(from + Duration::from_secs_f64(cost as f64 / self.per_second));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greedy_caller_gets_the_burst_and_then_the_rate() {
        let start = Instant::now();
        let mut budget = Budget::new(60, 4.0);
        let mut allowed = 0;
        for millisecond in 0..100_000 {
            let now = start + Duration::from_millis(millisecond);
            if budget.debt(now).is_none() {
                budget.spend(1, now);
                allowed += 1;
            }
        }
        assert_eq!(allowed, 60 + 4 * 100);
    }

    #[test]
    fn a_long_rest_saves_up_no_more_than_the_burst() {
        let later = Instant::now() + Duration::from_hours(24);
        let mut budget = Budget::new(60, 4.0);
        budget.spend(1, Instant::now());
        budget.spend(100, later);
        assert_eq!(budget.debt(later), Some(Duration::from_secs(10)));
    }
}

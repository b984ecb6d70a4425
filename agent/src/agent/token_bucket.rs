//! A token bucket.

use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub(super) struct TokenBucket {
    /// The most tokens that the bucket holds.
    capacity: f64,
    /// The refill rate, in tokens a second.
    per_second: f64,
    /// The tokens in the bucket at `as_of`. The number is negative after an overdraft.
    tokens: f64,
    as_of: Instant,
}

impl TokenBucket {
    /// Starts full, and regains `refill` every `period`.
    pub(super) fn new(capacity: usize, refill: usize, period: Duration, now: Instant) -> Self {
        let capacity = capacity as f64;
        Self { capacity, per_second: refill as f64 / period.as_secs_f64(), tokens: capacity, as_of: now }
    }

    /// When the bucket will hold `amount` tokens, or be full if `amount` is more than its capacity.
    pub(super) fn holds_at(&self, amount: usize) -> Instant {
        self.as_of
            + Duration::from_secs_f64(((amount as f64).min(self.capacity) - self.tokens).max(0.0) / self.per_second)
    }

    pub(super) fn spend(&mut self, amount: usize, now: Instant) {
        let regained = now.saturating_duration_since(self.as_of).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + regained).min(self.capacity) - amount as f64;
        self.as_of = now;
    }

    /// Spends `amount` tokens, or empties the bucket if it holds fewer.
    pub(super) fn drain(&mut self, amount: usize, now: Instant) {
        self.spend(amount, now);
        self.tokens = self.tokens.max(0.0);
    }

    /// Spends `amount` tokens if the bucket holds that many, and says whether it did.
    pub(super) fn take(&mut self, amount: usize, now: Instant) -> bool {
        let affordable = amount as f64 <= self.capacity && self.holds_at(amount) <= now;
        if affordable {
            self.spend(amount, now);
        }
        affordable
    }
}

//! How long to wait before trying again.

use std::time::Duration;

/// A wait that doubles with each failure. The wait has jitter, so that a fleet doesn't retry all at once.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The longest wait after the first failure.
    pub first: Duration,
    /// The limit at which the doubling stops.
    pub longest: Duration,
}

impl Backoff {
    /// The wait after this many consecutive failures: a random 20% to 100% of the doubled time.
    pub fn after(self, failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(0.2 + 0.8 * fastrand::f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_limit_and_are_spread_out() {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(20) };
        for (failures, ceiling) in [(1, 1.0), (3, 4.0), (u32::MAX, 20.0)] {
            let shares: Vec<f64> = (0..1000).map(|_| backoff.after(failures).as_secs_f64() / ceiling).collect();
            assert!(shares.iter().all(|share| (0.199..=1.0).contains(share)));
            assert!(shares.iter().any(|&share| share < 0.3) && shares.iter().any(|&share| share > 0.9));
        }
    }
}

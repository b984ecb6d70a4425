//! Spaces frames evenly, so that no second ever holds more than the rate (the GCRA of ITU-T I.371).

use std::{
    fmt,
    num::NonZeroU32,
    str::FromStr,
    time::{Duration, Instant},
};

/// How much lateness the pacer makes up for. Timers fire late, and without this every frame would be delayed by that
/// much. A longer stall is not made up for, because catching up would send the kind of burst that makes a switch shut
/// the port.
const SLACK: Duration = Duration::from_millis(5);

/// Frames a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rate {
    /// At most this many.
    PerSecond(NonZeroU32),
    /// As fast as the link takes them.
    Max,
}

impl Rate {
    /// The nearest rate that is at least one frame a second.
    pub fn at_least_one(frames: u32) -> Self {
        Self::PerSecond(NonZeroU32::new(frames).unwrap_or(NonZeroU32::MIN))
    }

    /// None for [`Self::Max`].
    pub fn per_second(self) -> Option<u32> {
        match self {
            Self::PerSecond(frames) => Some(frames.get()),
            Self::Max => None,
        }
    }

    /// The gap between frames. A second's frames are spread over a second plus twice [`SLACK`]: once to allow for
    /// catching up, and once for the jitter between here and the switch's own clock.
    fn interval(self) -> Duration {
        self.per_second().map_or(Duration::ZERO, |frames| (Duration::from_secs(1) + 2 * SLACK) / frames)
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "max" => Ok(Self::Max),
            frames => frames.parse().map(Self::PerSecond).map_err(|_| "write frames a second, from 1 up, or max"),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PerSecond(frames) => frames.fmt(out),
            Self::Max => out.write_str("max"),
        }
    }
}

/// Says when the next frame may go.
#[derive(Clone, Debug)]
pub struct Pacer {
    /// The gap between frames.
    interval: Duration,
    /// When the next frame may go.
    next: Instant,
}

impl Pacer {
    /// The first frame may go at once.
    pub fn new(rate: Rate, now: Instant) -> Self {
        Self { interval: rate.interval(), next: now }
    }

    /// Changes the rate. The change never lets the next frame go sooner.
    pub fn set_rate(&mut self, rate: Rate) {
        self.next += rate.interval().saturating_sub(self.interval);
        self.interval = rate.interval();
    }

    pub(crate) fn hold_until(&mut self, time: Instant) {
        self.next = self.next.max(time);
    }

    /// When the next frame may go.
    pub fn ready_at(&self) -> Instant {
        self.next
    }

    /// Notes that a frame went out.
    pub fn spend(&mut self, now: Instant) {
        self.next = if now > self.next + SLACK { now - SLACK } else { self.next } + self.interval;
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::sim::busiest_second;

    fn send_times(rate: u32, frames: usize, mut lateness: impl FnMut() -> Duration) -> Vec<Instant> {
        let mut now = Instant::now();
        let mut pacer = Pacer::new(Rate::at_least_one(rate), now);
        let send = |_| {
            if now < pacer.ready_at() {
                now = pacer.ready_at() + lateness();
            }
            pacer.spend(now);
            now
        };
        (0..frames).map(send).collect()
    }

    #[test]
    fn late_timers_do_not_slow_the_pace() {
        let times = send_times(500, 5001, || Duration::from_micros(1200));
        assert!(times[5000] - times[0] < Duration::from_millis(10_150));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(826), ..ProptestConfig::default() })]

        #[test]
        fn no_stall_is_followed_by_a_burst(rate in 1..1500u32, seed: u64) {
            let mut random = fastrand::Rng::with_seed(seed);
            let stall = || Duration::from_micros(if random.u32(..rate) == 0 { random.u64(..3_000_000) } else { 50 });
            prop_assert!(busiest_second(&send_times(rate, rate as usize * 5, stall)) <= rate as usize);
        }
    }
}

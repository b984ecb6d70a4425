//! The cluster's time, which is the API server's.
//!
//! An edge node may have no battery-backed clock and no time server, and times from several machines end up in one
//! history. Every response has a `Date` header, so this clock follows that, and runs on the monotonic clock in between.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// How far the clock may be from what a response allows before it is set. Several API servers differ a little.
const TOLERANCE: Duration = Duration::from_secs(1);

/// The anchor ties the cluster's time to the monotonic clock. None until an API server has answered.
static ANCHOR: Mutex<Option<Anchor>> = Mutex::new(None);

#[derive(Clone, Copy, Debug)]
struct Anchor {
    instant: Instant,
    time: Timestamp,
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

impl Anchor {
    fn at(self, instant: Instant) -> Timestamp {
        later(self.time, instant.saturating_duration_since(self.instant))
    }

    /// The anchor after a response whose `date`, in whole seconds, was made at some time within `round_trip` before now.
    /// A time that the response allows is kept, and the machine's own is the next choice, since both are more precise.
    fn after(known: Option<Self>, own: Self, date: Timestamp, round_trip: Duration) -> Self {
        let earliest = date.saturating_sub(TOLERANCE).unwrap_or(date);
        let allowed = earliest..=later(date, Duration::from_secs(1) + round_trip + TOLERANCE);
        let fitting = known.into_iter().chain([own]).find(|anchor| allowed.contains(&anchor.at(own.instant)));
        fitting.unwrap_or(Self { time: later(date, Duration::from_millis(500)), ..own })
    }
}

/// Takes in the `Date` of a response to a request that was sent at `sent`.
pub(crate) fn hear(date: Timestamp, sent: Instant) {
    let own = Anchor { instant: Instant::now(), time: Timestamp::now() };
    let mut anchor = ANCHOR.lock();
    *anchor = Some(Anchor::after(*anchor, own, date, own.instant - sent));
}

fn precise_now() -> Timestamp {
    ANCHOR.lock().map_or_else(Timestamp::now, |anchor| anchor.at(Instant::now()))
}

/// The cluster's time, in whole seconds, as Kubernetes stores it. Until an API server has answered, this is the machine's.
pub fn now() -> Timestamp {
    arpscope_model::timestamp(precise_now().as_second())
}

/// How far this machine's clock is ahead of the API server's.
pub fn clock_error() -> SignedDuration {
    Timestamp::now().duration_since(precise_now())
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    #[test]
    fn the_api_server_decides_and_a_step_of_the_own_clock_changes_nothing() {
        let start = Instant::now();
        let mut anchor = None;
        // Each is the seconds since the start, the own clock, the response's date, its round trip, and the result.
        for (elapsed, own, date, round_trip, expected) in [
            (0, 20_800, 10_000, 0, 10_000),
            (60, 60, 10_060, 0, 10_060),
            (120, 120, 10_100, 20, 10_120),
            (180, 10_191, 10_190, 0, 10_191),
        ] {
            let own = Anchor { instant: start + Duration::from_secs(elapsed), time: timestamp(own) };
            let set = Anchor::after(anchor, own, timestamp(date), Duration::from_secs(round_trip));
            assert_eq!(set.at(own.instant).as_second(), expected);
            anchor = Some(set);
        }
    }
}

//! The time that the agent gives to what it sees.
//!
//! That is the cluster's time. An agent that starts with no uplink can only guess it. It then counts on from its guess,
//! whatever the node's clock does, so that one shift puts all its times right once it makes contact.

use std::time::Instant;

use arpscope_model::timestamp;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::trouble::Trouble;

/// A guess that is wrong by no more than this many seconds is left as it is.
const NEGLIGIBLE: i64 = 2;
/// A node's clock is called wrong if it is off by more than this.
const WRONG: SignedDuration = SignedDuration::from_secs(60);

/// When the guess was made, and the time that was guessed. None if the agent isn't guessing.
static GUESS: Mutex<Option<(Instant, Timestamp)>> = Mutex::new(None);

/// A correction of the times that were given while the agent was guessing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    /// The earliest of those times. Any before it were restored from an earlier process.
    pub(super) from: i64,
    pub(super) by: i64,
}

impl Shift {
    pub(super) fn apply(self, time: i64) -> i64 {
        if time >= self.from { time + self.by } else { time }
    }
}

pub(super) fn now() -> Timestamp {
    let guessed = GUESS.lock().and_then(|(made, time)| time.checked_add(made.elapsed()).ok());
    guessed.map_or_else(arpscope_api::now, |time| timestamp(time.as_second()))
}

/// Guesses the time from the node's clock. `earlier` is a time that is known to have passed.
pub(super) fn guess(earlier: Option<i64>) {
    let own = Timestamp::now();
    let behind = earlier.filter(|&earlier| earlier > own.as_second() + NEGLIGIBLE);
    *GUESS.lock() = Some((Instant::now(), behind.map_or(own, |earlier| timestamp(earlier + 1))));
}

/// Stops guessing. Call this once the API server has answered, while no other thread can give out a time.
pub(super) fn settle() -> Option<Shift> {
    let guessed = now().as_second();
    let (_, from) = GUESS.lock().take()?;
    let by = now().as_second() - guessed;
    (by.abs() > NEGLIGIBLE).then_some(Shift { from: from.as_second(), by })
}

/// What is wrong with the node's own clock, if anything. The figure is coarse, so that a drifting clock causes few writes.
pub(super) fn trouble() -> Option<Trouble> {
    let error = Some(arpscope_api::clock_error()).filter(|error| error.abs() > WRONG)?;
    let (reason, direction) = if error.is_positive() { ("ClockAhead", "ahead of") } else { ("ClockBehind", "behind") };
    let minutes = (error.abs().as_secs() + 30) / 60;
    let amount = match minutes {
        ..90 => format!("{minutes} min"),
        90..2880 => format!("{} h", (minutes + 30) / 60),
        _ => format!("{} days", (minutes + 720) / 1440),
    };
    let message = format!(
        "the node's clock is about {amount} {direction} the API server's: check its time server. arpscope uses the API server's time"
    );
    Some(Trouble::new(reason, message))
}

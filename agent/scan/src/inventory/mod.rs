//! Continuous monitoring of one segment: which devices are there, which have gone, and who holds which address.
//!
//! A [`Monitor`] passes events between its parts. Each has private state and tests of its own.
//!
//! | Part | Job | Built from |
//! |---|---|---|
//! | `table` | Holds the bindings, each in the timer queue where it belongs | `entry`, `phase` |
//! | `expiry` | Keeps the bound on how long a device is Online after it was last heard | |
//! | `reachability` | Tells a dead link from dead devices | |
//! | `ownership` | Decides who holds an address | `verification`, `conflicts` |
//! | `scheduler` | Chooses the next probe | `sweeps`, `lane`, `weighted`, `crowd` |

mod conflicts;
mod crowd;
mod entry;
mod expiry;
mod lane;
mod monitor;
mod ownership;
mod phase;
mod policy;
mod port;
mod reachability;
mod remembered;
mod scheduler;
mod stand_ins;
mod sweeps;
mod table;
mod takeover;
#[cfg(test)]
mod tests;
mod verification;
mod weighted;

use std::time::Instant;

use arpscope_model::{Change, Event};

pub use self::{
    lane::Swept,
    monitor::Monitor,
    policy::{Intervals, Policy},
    port::Port,
    remembered::Remembered,
};
use crate::bindings::Key;

/// A moment on both clocks. Only `mono` decides anything, since on a board with no RTC the wall clock can jump by
/// years.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// The monotonic clock, for timers.
    pub mono: Instant,
    /// Seconds since 1970, for timestamps.
    pub unix: i64,
}

fn event(change: Change, (ip, mac): Key, now: Now) -> Event {
    Event::of_machine(now.unix, change, mac, Some(ip.into()))
}

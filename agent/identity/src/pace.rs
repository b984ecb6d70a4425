//! Keeping requests within a port's rate, together with the ARP that they provoke.
//!
//! The kernel sends that ARP, at times that no pacer chooses: a reply when the machine looks for the node, another when
//! the machine checks its entry some seconds later, and a request for the resolver. So while machines are being asked,
//! the port leaves room for three such frames for each machine that a second can hold.

use std::time::{Duration, Instant};

/// The frames that asking one machine can provoke within one second.
const PROVOKED: u32 = 3;
/// The port slows down this long before the first request, since the last second's frames count too.
const LEAD: Duration = Duration::from_millis(1100);
/// The port stays slow this long after the last request. Linux checks a neighbour 5 s after using it, for up to 3 s.
const TAIL: Duration = Duration::from_secs(10);

/// A time during which the port sends more slowly, to leave room for the provoked ARP.
#[derive(Clone, Copy, Debug)]
struct Slowdown {
    /// When the next request may go.
    ready_at: Instant,
    /// When the port may speed up again.
    until: Instant,
}

/// Decides when identify requests may be sent on one switch port.
#[derive(Clone, Debug)]
pub struct AskingPace {
    rate: u32,
    slowdown: Option<Slowdown>,
}

impl AskingPace {
    /// The lowest rate that leaves room to ask.
    pub const MIN_RATE: u32 = PROVOKED + 1;

    /// The pace for a port that is limited to `rate` frames a second.
    pub fn new(rate: u32) -> Self {
        Self { rate, slowdown: None }
    }

    /// Changes the rate. The next request waits until the port has run at the new rate for a whole second.
    pub fn set_rate(&mut self, rate: u32, now: Instant) {
        if std::mem::replace(&mut self.rate, rate) != rate {
            self.slowdown = self.slowdown.map(|Slowdown { ready_at, until }| Slowdown {
                ready_at: ready_at.max(now + LEAD),
                until: until.max(now + LEAD),
            });
        }
    }

    fn machines_per_second(&self) -> u32 {
        (self.rate / 10).max(1)
    }

    /// The frames a second that the port may send itself, probes and requests together.
    pub fn port_rate(&self, now: Instant) -> u32 {
        if self.slowdown.is_some_and(|slowdown| now < slowdown.until) {
            self.rate.saturating_sub(PROVOKED * self.machines_per_second()).max(1)
        } else {
            self.rate
        }
    }

    /// Notes that a request is waiting, and says when it may go. None if the rate is too low for any.
    pub fn on_waiting(&mut self, now: Instant) -> Option<Instant> {
        if self.rate < Self::MIN_RATE {
            return None;
        }
        let current = self.slowdown.filter(|slowdown| now < slowdown.until);
        let ready_at = current.map_or(now + LEAD, |slowdown| slowdown.ready_at);
        self.slowdown = Some(Slowdown { ready_at, until: ready_at.max(now) + TAIL });
        Some(ready_at)
    }

    /// Notes that a request has gone, and whether it was its machine's last.
    pub fn on_sent(&mut self, was_last: bool, now: Instant) {
        let pause = if was_last { LEAD / self.machines_per_second() } else { Duration::ZERO };
        self.slowdown = Some(Slowdown { ready_at: now + pause, until: now + TAIL });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_slow_from_a_second_before_the_first_request_until_its_echoes_are_over() {
        let mut pace = AskingPace::new(10);
        let start = Instant::now();
        assert_eq!(pace.port_rate(start), 10);
        assert_eq!((pace.on_waiting(start), pace.port_rate(start)), (Some(start + LEAD), 7));
        let sent = start + LEAD;
        pace.on_sent(true, sent);
        assert_eq!([9, 10].map(|seconds| pace.port_rate(sent + Duration::from_secs(seconds))), [7, 10]);
        assert_eq!(pace.on_waiting(sent), Some(sent + LEAD));
    }

    #[test]
    fn a_rate_with_no_room_asks_nothing() {
        let mut pace = AskingPace::new(3);
        let now = Instant::now();
        assert_eq!((pace.on_waiting(now), pace.port_rate(now)), (None, 3));
    }
}

//! Sending on one switch port, whose segments share its rate and its send queue.

use std::{
    io,
    time::{Duration, Instant},
};

use arpscope_scan::{Now, Port, Rate};

use super::Segment;

/// A queue that takes nothing for this long is stuck, and not just busy.
const STALL: Duration = Duration::from_secs(5);

/// An error, and the index of the segment whose socket gave it.
type SegmentError = (usize, io::Error);

pub(super) struct Outlet {
    port: Port,
    blocked_since: Option<Instant>,
}

impl Outlet {
    pub(super) fn new(rate: Rate, now: Instant) -> Self {
        Self { port: Port::new(rate, now), blocked_since: None }
    }

    pub(super) fn set_rate(&mut self, rate: Rate) {
        self.port.set_rate(rate);
    }

    /// Sends what is due, and says when there is more to do.
    pub(super) fn send(&mut self, segments: &mut [Segment], now: Now) -> Result<Option<Instant>, SegmentError> {
        loop {
            // What piles up behind a stalled NIC leaves as one burst, so only one socket's worth may.
            let is_backed_up = || segments.len() > 1 && segments.iter().filter(|it| it.has_queued()).count() > 1;
            let next = match segments.iter().position(Segment::has_unsent) {
                Some(index) => index,
                None if is_backed_up() => return Ok(Some(self.block(segments, now))),
                None if self.blocked_since.is_some() => {
                    self.unblock(segments, now);
                    continue;
                }
                None => {
                    let Some((index, probe)) = self.port.next_probe(segments, now) else { break };
                    segments[index].queue(probe);
                    index
                }
            };
            if !segments[next].flush().map_err(|error| (next, error))? {
                return Ok(Some(self.block(segments, now)));
            }
            self.port.sent(Instant::now());
        }
        Ok(segments.iter().filter_map(|segment| self.port.wake_at(&segment.monitor)).min())
    }

    /// Says when to try again.
    fn block(&mut self, segments: &mut [Segment], now: Now) -> Instant {
        let waited = now.mono - *self.blocked_since.get_or_insert(now.mono);
        segments.iter_mut().for_each(|segment| segment.set_stalled(waited >= STALL, now));
        now.mono + (waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(500))
    }

    fn unblock(&mut self, segments: &mut [Segment], now: Now) {
        let waited = self.blocked_since.take().map_or(Duration::ZERO, |since| now.mono - since);
        segments.iter_mut().for_each(|segment| segment.set_stalled(false, now));
        // The backlog has only just left, and counts towards this second.
        self.port.sent(now.mono + (waited * 2).min(Duration::from_secs(1)));
    }
}

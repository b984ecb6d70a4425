//! Sending on one switch port, whose segments share its rate and its send queue.

use std::{
    io,
    time::{Duration, Instant},
};

use arpscope_scan::{Now, Pacer, Port, Rate};

use super::SegmentScanner;

/// A queue that takes nothing for this long is stuck, and not just busy.
const STALL: Duration = Duration::from_secs(5);

/// An error, and the index of the segment whose socket gave it.
type SegmentError = (usize, io::Error);

pub(super) struct PortSender {
    port: Port,
    /// Since when the send queue has taken no frame.
    blocked_since: Option<Instant>,
}

impl PortSender {
    pub(super) fn new(rate: Rate, now: Instant) -> Self {
        Self { port: Port::new(rate, now), blocked_since: None }
    }

    pub(super) fn set_rate(&mut self, rate: Rate) {
        self.port.set_rate(rate);
    }

    /// Sends what is due, and says when there is more to do. Each frame must also pass `node_pacer`.
    pub(super) fn send(
        &mut self,
        segments: &mut [SegmentScanner],
        mut node_pacer: Option<&mut Pacer>,
        now: Now,
    ) -> Result<Option<Instant>, SegmentError> {
        loop {
            if let Some(pacer) = &node_pacer {
                self.port.hold_until(pacer.ready_at());
            }
            // What piles up behind a stalled NIC leaves as one burst, so only one socket's worth may.
            let is_backed_up =
                || segments.len() > 1 && segments.iter().filter(|segment| segment.has_queued()).count() > 1;
            let next = match segments.iter().position(SegmentScanner::has_unsent) {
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
            let sent_at = Instant::now();
            self.port.sent(sent_at);
            if let Some(pacer) = &mut node_pacer {
                pacer.spend(sent_at);
            }
        }
        Ok(segments.iter().filter_map(|segment| self.port.wake_at(&segment.monitor)).min())
    }

    /// Says when to try again.
    fn block(&mut self, segments: &mut [SegmentScanner], now: Now) -> Instant {
        let waited = now.mono - *self.blocked_since.get_or_insert(now.mono);
        for segment in segments {
            segment.set_stalled(waited >= STALL, now);
        }
        now.mono + (waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(500))
    }

    fn unblock(&mut self, segments: &mut [SegmentScanner], now: Now) {
        let waited = self.blocked_since.take().map_or(Duration::ZERO, |since| now.mono - since);
        for segment in segments {
            segment.set_stalled(false, now);
        }
        // The backlog has only just left, and counts towards this second.
        self.port.sent(now.mono + (waited * 2).min(Duration::from_secs(1)));
    }
}

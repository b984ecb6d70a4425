//! Sending on one switch port, whose segments share its rate and its send queue.

use std::{
    io,
    time::{Duration, Instant},
};

use arpscope_identity::AskingPace;
use arpscope_scan::{Now, Pacer, Port, Rate};

use super::SegmentScanner;

/// A queue that takes nothing for this long is stuck, and not just busy.
const STALL: Duration = Duration::from_secs(5);

/// On a busy port, this many probes go between two identify requests.
const PROBES_A_REQUEST: u32 = 3;

/// An error, and the index of the segment whose socket gave it.
type SegmentError = (usize, io::Error);

pub(super) struct PortSender {
    port: Port,
    pace: AskingPace,
    probes_since_request: u32,
    /// Since when the send queue has taken no frame.
    blocked_since: Option<Instant>,
}

impl PortSender {
    pub(super) fn new(rate: Rate, now: Instant) -> Self {
        let pace = AskingPace::new(rate.per_second().unwrap_or(u32::MAX));
        Self { port: Port::new(rate, now), pace, probes_since_request: 0, blocked_since: None }
    }

    pub(super) fn set_rate(&mut self, rate: Rate, now: Instant) {
        self.pace.set_rate(rate.per_second().unwrap_or(u32::MAX), now);
    }

    /// The index of the segment whose identify request is next, and when the request may be sent. Also sets the port's
    /// rate to suit the pace of the requests.
    fn schedule_request(&mut self, segments: &mut [SegmentScanner], now: Now) -> Option<(usize, Instant)> {
        let waiting =
            segments.iter_mut().enumerate().filter_map(|(index, segment)| Some((segment.next_request(now)?, index)));
        // A follow-up comes before a first request, so that one machine's requests are sent together.
        let next = waiting.max().and_then(|(_, index)| Some((index, self.pace.on_waiting(now.mono)?)));
        self.port.set_rate(Rate::at_least_one(self.pace.port_rate(now.mono)));
        next.map(|(index, at)| (index, at.max(self.port.ready_at())))
    }

    /// Sends the frames that are due, and returns when there is more to do. `node_pacer`, if given, also limits every
    /// frame.
    pub(super) fn send(
        &mut self,
        segments: &mut [SegmentScanner],
        mut node_pacer: Option<&mut Pacer>,
        now: Now,
    ) -> Result<Option<Instant>, SegmentError> {
        let request_at = loop {
            let request = self.schedule_request(segments, now);
            if let Some(pacer) = &node_pacer {
                self.port.hold_until(pacer.ready_at());
            }
            // Frames that pile up behind a stalled NIC leave as one burst, so only one socket may have frames queued.
            let is_backed_up =
                || segments.len() > 1 && segments.iter().filter(|segment| segment.has_queued()).count() > 1;
            let next = match segments.iter().position(SegmentScanner::has_unsent) {
                Some(index) => index,
                None if is_backed_up() => return Ok(Some(self.block(segments, now))),
                None if self.blocked_since.is_some() => {
                    self.unblock(segments, now);
                    continue;
                }
                None if let Some((_, index)) =
                    self.next_dhcp_probe(segments, now).filter(|&(at, _)| at <= now.mono) =>
                {
                    segments[index].send_dhcp_probe(now).map_err(|error| (index, error))?;
                    self.on_sent(node_pacer.as_deref_mut());
                    continue;
                }
                None => {
                    let due = request.filter(|&(_, at)| at <= now.mono);
                    let is_requests_turn = due.is_some() && self.probes_since_request >= PROBES_A_REQUEST;
                    let probe = if is_requests_turn { None } else { self.port.next_probe(segments, now) };
                    let Some((index, probe)) = probe else {
                        let Some((index, _)) = due else { break request.map(|(_, at)| at) };
                        self.ask(&mut segments[index], now).map_err(|error| (index, error))?;
                        continue;
                    };
                    self.probes_since_request = self.probes_since_request.saturating_add(1);
                    segments[index].queue(probe);
                    index
                }
            };
            if !segments[next].flush().map_err(|error| (next, error))? {
                return Ok(Some(self.block(segments, now)));
            }
            self.on_sent(node_pacer.as_deref_mut());
        };
        let probes_at = segments.iter().filter_map(|segment| self.port.wake_at(&segment.monitor));
        Ok(probes_at.chain(request_at).chain(self.next_dhcp_probe(segments, now).map(|(at, _)| at)).min())
    }

    /// When the next DHCP probe may go, and the index of its segment.
    fn next_dhcp_probe(&self, segments: &[SegmentScanner], now: Now) -> Option<(Instant, usize)> {
        let due = segments.iter().enumerate().filter_map(|(index, segment)| Some((segment.dhcp_probe_at(now)?, index)));
        due.min().map(|(at, index)| (at.max(self.port.ready_at()), index))
    }

    fn on_sent(&mut self, node_pacer: Option<&mut Pacer>) {
        let sent_at = Instant::now();
        self.port.sent(sent_at);
        if let Some(pacer) = node_pacer {
            pacer.spend(sent_at);
        }
    }

    fn ask(&mut self, segment: &mut SegmentScanner, now: Now) -> io::Result<()> {
        let was_last = segment.ask(now)?;
        let sent_at = Instant::now();
        self.port.sent(sent_at);
        self.pace.on_sent(was_last, sent_at);
        self.probes_since_request = 0;
        Ok(())
    }

    /// Notes that the send queue is blocked, and returns when to try again.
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

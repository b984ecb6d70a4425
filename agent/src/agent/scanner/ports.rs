//! Sending on all switch ports, each at its own rate and together within the node's.

use std::{collections::BTreeMap, io, time::Instant};

use arpscope_scan::{Now, Pacer, Rate};

use super::{SegmentScanner, port_locks::PortLocks, port_sender::PortSender};

/// The result of one round of sending.
#[derive(Default)]
pub(super) struct Sent {
    /// When there is more to do.
    pub(super) wake_at: Option<Instant>,
    /// The socket errors, each with the index of its segment.
    pub(super) errors: Vec<(usize, io::Error)>,
    /// Another program has taken a port that this one probes.
    pub(super) preempted: bool,
}

#[derive(Default)]
pub(super) struct Ports {
    /// The senders, by the interface index of their port.
    senders: BTreeMap<u32, PortSender>,
    /// Paces all ports together. Set only if the node's share is less than one frame a second for each port.
    node_pacer: Option<Pacer>,
    /// The port that `node_pacer` last allowed a frame. The next round starts with the port after it.
    last_served: Option<u32>,
}

impl Ports {
    /// Keeps only these ports, each at its rate.
    pub(super) fn set_rates(&mut self, rates: &BTreeMap<u32, Rate>, node_rate: Option<Rate>, now: Instant) {
        self.senders.retain(|port, _| rates.contains_key(port));
        for (&port, &rate) in rates {
            self.senders.entry(port).or_insert_with(|| PortSender::new(rate, now)).set_rate(rate, now);
        }
        self.node_pacer = node_rate.map(|rate| {
            let mut pacer = self.node_pacer.take().unwrap_or_else(|| Pacer::new(rate, now));
            pacer.set_rate(rate);
            pacer
        });
    }

    /// Sends the frames that are due. `segments` must be sorted by port.
    pub(super) fn send(&mut self, segments: &mut [SegmentScanner], locks: &PortLocks, now: Now) -> Sent {
        let mut sent = Sent::default();
        let split = segments.partition_point(|segment| segment.port() <= self.last_served);
        for range in [split..segments.len(), 0..split] {
            let mut first = range.start;
            for on_port in segments[range].chunk_by_mut(|a, b| a.port() == b.port()) {
                self.send_on_port(on_port, first, locks, &mut sent, now);
                first += on_port.len();
            }
        }
        sent
    }

    fn send_on_port(
        &mut self,
        segments: &mut [SegmentScanner],
        first: usize,
        locks: &PortLocks,
        sent: &mut Sent,
        now: Now,
    ) {
        let Some(port) = segments[0].port() else { return };
        let Some(sender) = self.senders.get_mut(&port) else { return };
        if segments.iter().any(SegmentScanner::is_probing) && locks.is_preempted(port) {
            sent.preempted = true;
            return;
        }
        let ready_at = self.node_pacer.as_ref().map(Pacer::ready_at);
        match sender.send(segments, self.node_pacer.as_mut(), now) {
            Ok(at) => sent.wake_at = sent.wake_at.into_iter().chain(at).min(),
            Err((index, error)) => sent.errors.push((first + index, error)),
        }
        if self.node_pacer.as_ref().map(Pacer::ready_at) != ready_at {
            self.last_served = Some(port);
        }
    }
}

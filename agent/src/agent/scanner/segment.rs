//! One watched VLAN of one interface: its monitor, its socket and its counters.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, Ipv4Addr},
    os::fd::OwnedFd,
    time::Instant,
};

use arpscope_api::Identify;
use arpscope_faults::{Lookout, discover};
use arpscope_model::{Change, Event, LinkState, Machine, Segment};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{
    Frame, Host, Ignored, Monitor, Now, Observation, Probe,
    link::{self, BATCH, Io, Link},
    netlink,
};
use rustix::event::epoll;

use super::{
    dhcp_probes::DhcpProbes,
    identifier::{Identifier, Lan, PendingRequest},
    plan::SegmentPlan,
};
use crate::agent::{
    clock,
    metrics::{Metrics, SegmentMetrics},
};

/// The most batches read in one tick, so that a flood can't keep the probes and the other segments waiting.
const READS_A_TICK: usize = 8;

/// The changes on one segment since the last tick.
pub(in crate::agent) struct News {
    /// The segment's key.
    pub(in crate::agent) segment: String,
    pub(in crate::agent) events: Vec<Event>,
    /// The known details of the machines that the events concern.
    pub(in crate::agent) machines: BTreeMap<Mac, Machine>,
}

/// Whether a machine with no binding falls in this node's share of a segment. The machine's MAC picks one address of
/// the whole segment, and the agents that watch that address report the machine.
pub(in crate::agent) fn is_in_share(mac: Mac, whole: &AddressSet, share: &AddressSet) -> bool {
    let [_, _, a, b, c, d] = mac.0;
    whole.nth(u64::from(u32::from_be_bytes([a, b, c, d])) % whole.len().max(1)).is_some_and(|ip| share.contains(ip))
}

pub(in crate::agent) struct SegmentScanner {
    pub(super) plan: SegmentPlan,
    pub(in crate::agent) monitor: Monitor,
    pub(super) lookout: Lookout,
    dhcp_probes: DhcpProbes,
    /// None under `identify: Off`.
    pub(in crate::agent) identifier: Option<Identifier>,
    pub(in crate::agent) metrics: SegmentMetrics,
    /// None while the interface can't be used.
    link: Option<Box<dyn Link>>,
    /// A probe that a full queue refused.
    unsent: Option<Frame>,
    /// The send queue of the segment's port has stopped taking frames.
    stalled: bool,
    /// Since when the interface has been unusable.
    pub(super) unusable_since: Option<Instant>,
    /// The last machine that was heard with an address that the probes borrow.
    source_holder: Option<(Ipv4Addr, Mac)>,
    /// The controller's hints that have had their probe.
    hinted: BTreeMap<Ipv4Addr, Mac>,
    /// How many replies to this host have been received.
    pub(in crate::agent) replies: u64,
}

impl AsMut<Monitor> for SegmentScanner {
    fn as_mut(&mut self) -> &mut Monitor {
        &mut self.monitor
    }
}

impl SegmentScanner {
    pub(super) fn new(plan: &SegmentPlan, metrics: &Metrics, now: Now) -> Self {
        Self {
            plan: SegmentPlan { watch: None, ..plan.clone() },
            monitor: Monitor::new(now, fastrand::u64(..)),
            metrics: metrics.segment(&plan.key),
            lookout: Lookout::default(),
            dhcp_probes: DhcpProbes::default(),
            identifier: None,
            hinted: BTreeMap::new(),
            link: None,
            unsent: None,
            stalled: false,
            unusable_since: None,
            source_holder: None,
            replies: 0,
        }
    }

    pub(in crate::agent) fn key(&self) -> &str {
        &self.plan.key
    }

    pub(in crate::agent) fn name(&self) -> &str {
        &self.plan.segment.interface
    }

    pub(in crate::agent) fn segment(&self) -> &Segment {
        &self.plan.segment
    }

    /// Whether the segment has finished a sweep that began at or after `moment`, or can't be swept.
    pub(super) fn has_swept_since(&self, moment: Instant) -> bool {
        self.monitor.link_state() == LinkState::Down
            || self.monitor.policy().probe.is_empty()
            || self.monitor.last_sweep().is_some_and(|sweep| sweep.began >= moment)
    }

    /// Takes the changes since the last call, and counts them in the metrics. None if there were none.
    pub(super) fn take_news(&mut self) -> Option<News> {
        self.metrics.count_sweep(&self.monitor);
        let mut events = self.monitor.take_events();
        for event in &mut events {
            event.since = self.last_heard(event);
        }
        events.extend(self.lookout.take_events());
        let mut strays =
            self.identifier.as_mut().map(|identifier| identifier.directory.take_new_strays()).unwrap_or_default();
        if let Some(whole) = self.plan.watch.as_ref().and_then(|watch| watch.shared_from.as_ref()) {
            strays.retain(|&mac| is_in_share(mac, whole, &self.monitor.policy().listen));
        }
        if events.is_empty() && strays.is_empty() {
            return None;
        }
        let macs = events.iter().flat_map(Event::macs).chain(strays.iter().copied());
        let machines = self.identifier.as_ref().map(|identifier| identifier.machines(macs)).unwrap_or_default();
        for mac in strays {
            let ip = machines.get(&mac).and_then(|machine| machine.addresses.iter().copied().find(IpAddr::is_ipv4));
            events.push(Event::of_machine(clock::now().as_second(), Change::StrayDiscovered, mac, ip));
        }
        for event in &events {
            self.metrics.count_change(event.kind().name());
        }
        Some(News { segment: self.key().to_owned(), events, machines })
    }

    /// For an event in which a MAC loses its address, when that MAC was last heard at the address.
    fn last_heard(&self, event: &Event) -> Option<i64> {
        let (ip, mac) = event.binding()?;
        let gone = match event.change {
            Change::DeviceOffline => mac,
            Change::MacChanged { from } => from,
            _ => return None,
        };
        let holders = self.monitor.bindings_from(ip).next()?;
        holders.iter().find(|holder| (holder.ip, holder.mac) == (ip, gone)).map(|holder| holder.last_seen)
    }

    pub(in crate::agent) fn interface(&self) -> Option<&arpscope_scan::Interface> {
        self.plan.watch.as_ref().map(|watch| &watch.interface)
    }

    pub(in crate::agent) fn port(&self) -> Option<u32> {
        self.plan.watch.as_ref().map(|watch| watch.port)
    }

    pub(in crate::agent) fn is_probing(&self) -> bool {
        self.monitor.link_state() == LinkState::Up && !self.monitor.policy().probe.is_empty()
    }

    /// A machine that has held one of the `borrowed` addresses on this segment. Either this process heard it, or it is
    /// in an inventory from an earlier process.
    pub(super) fn holder_of(&self, borrowed: &[Ipv4Addr]) -> Option<(Ipv4Addr, Mac)> {
        let listed = borrowed.iter().flat_map(|&ip| self.monitor.bindings_at(ip));
        let mut holders = self.source_holder.into_iter().chain(listed.map(|binding| (binding.ip, binding.mac)));
        holders.find(|(ip, _)| borrowed.contains(ip))
    }

    /// Whether the segment's probes claim another machine's address.
    pub(super) fn is_impersonating(&self) -> bool {
        let probing = self.plan.watch.as_ref().filter(|watch| !watch.policy.probe.is_empty());
        probing.is_some_and(|watch| self.holder_of(&watch.borrowed).is_some())
    }

    /// Queues one probe for each hint that is new, and that the settings allow.
    pub(super) fn take_hints(&mut self, hints: &BTreeMap<Ipv4Addr, Mac>) {
        self.hinted.retain(|ip, mac| hints.get(ip) == Some(mac));
        for (&ip, &mac) in hints {
            if !self.hinted.contains_key(&ip) && mac.can_be_held() && self.monitor.suggest(ip, mac) {
                self.hinted.insert(ip, mac);
            }
        }
    }

    /// Applies a plan, opening or closing the socket as needed. After an error the segment counts as down.
    pub(super) fn apply_plan(&mut self, plan: SegmentPlan, io: Io, events: &OwnedFd, now: Now) -> io::Result<()> {
        let index = |plan: &SegmentPlan| plan.watch.as_ref().map(|watch| watch.interface.index);
        if plan != self.plan {
            // The unsent probe was built under the old plan, and may be for an address that is now excluded.
            self.unsent = None;
        }
        if index(&plan) != index(&self.plan) {
            self.link = None;
        }
        self.unusable_since = plan.watch.is_none().then(|| self.unusable_since.unwrap_or(now.mono));
        self.identifier =
            (plan.identify != Identify::Off).then(|| self.identifier.take().unwrap_or_else(|| Identifier::new(now)));
        self.plan = plan;
        let Some(watch) = &self.plan.watch else {
            self.close(now);
            return Ok(());
        };
        let opening = self.link.is_none();
        if opening {
            let link = link::open(&watch.interface, self.plan.segment.vlan, io, watch.policy.rate).and_then(|link| {
                epoll::add(events, link.socket(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
                Ok(link)
            });
            self.link = Some(link.inspect_err(|_| self.monitor.lose_link(now))?);
        }
        self.monitor.watch(watch.policy.clone(), now);
        self.lookout.set_terms(watch.terms());
        if opening {
            self.monitor.hint(netlink::neighbours(&watch.interface).unwrap_or_default());
        }
        let vlan = self.plan.segment.vlan;
        let identify = self.plan.identify;
        self.identifier.as_mut().map_or(Ok(()), |identifier| identifier.apply_plan(watch, vlan, identify, events))
    }

    pub(super) fn close(&mut self, now: Now) {
        self.link = None;
        self.unsent = None;
        self.stalled = false;
        if let Some(identifier) = &mut self.identifier {
            identifier.close();
        }
        self.monitor.lose_link(now);
    }

    /// Reads waiting frames, and says whether more remain.
    pub(super) fn receive(&mut self, host: &Host, now: Now) -> io::Result<bool> {
        let Self { link: Some(link), plan, monitor, lookout, identifier, metrics, source_holder, replies, .. } = self
        else {
            return Ok(false);
        };
        let borrowed = plan.watch.as_ref().map_or(&[][..], |watch| &watch.borrowed);
        let mut received = 0;
        for reads in 1..=READS_A_TICK {
            received += link.receive(&mut |frame| {
                let observation = Observation::parse_live(frame).and_then(|heard| {
                    lookout.hear_arp(&heard, now);
                    if lookout.is_storming() {
                        monitor.set_paused(true, now);
                        return Err(Ignored::Loop);
                    }
                    if host.owns(heard.mac) { Err(Ignored::OwnFrame) } else { Ok(heard) }
                });
                *replies +=
                    u64::from(observation.is_ok_and(|observation| observation.reply_to == Some(monitor.policy().mac)));
                if let Some(heard) = observation.ok().filter(|heard| borrowed.contains(&heard.ip)) {
                    *source_holder = Some((heard.ip, heard.mac));
                }
                if let Err(reason) = observation.and_then(|observation| monitor.hear(&observation, now)) {
                    metrics.count_ignored(reason);
                }
                if let (Ok(heard), Some(identifier)) = (observation, &mut *identifier) {
                    identifier.directory.hear_arp(
                        heard.ip,
                        heard.mac,
                        &Lan { monitor, watch: plan.watch.as_ref() },
                        now.unix,
                    );
                }
            })?;
            if received < reads * BATCH {
                break;
            }
        }
        metrics.received.inc_by(received as u64);
        // Frames are dropped only from a full buffer, which holds more than a batch.
        let dropped = if received >= BATCH { link.take_dropped()? } else { 0 };
        if dropped > 0 {
            metrics.dropped.inc_by(dropped.into());
            monitor.note_dropped();
        }
        Ok(received == READS_A_TICK * BATCH)
    }

    pub(super) fn queue(&mut self, probe: Probe) {
        self.lookout.on_probe_sent(probe.ip);
        self.unsent =
            self.plan.watch.as_ref().and_then(|watch| watch.origin.as_ref()).map(|origin| origin.frame(probe));
    }

    /// The identify request that is waiting to be sent, if any.
    pub(super) fn next_request(&mut self, now: Now) -> Option<PendingRequest> {
        self.identifier.as_mut()?.next_request(&self.monitor, now)
    }

    /// Sends the waiting identify request. Returns true if that was the last request for its machine.
    pub(super) fn ask(&mut self, now: Now) -> io::Result<bool> {
        let (Some(identifier), Some(watch)) = (&mut self.identifier, &self.plan.watch) else { return Ok(true) };
        self.metrics.requests.inc();
        identifier.ask(watch, now)
    }

    /// When a DHCP probe is due. None if the segment sends none.
    pub(super) fn dhcp_probe_at(&self, now: Now) -> Option<Instant> {
        let interval = self.plan.watch.as_ref()?.dhcp_probe.filter(|_| self.is_probing())?;
        Some(self.dhcp_probes.due_at(interval, now.mono))
    }

    pub(super) fn send_dhcp_probe(&mut self, now: Now) -> io::Result<()> {
        self.dhcp_probes.on_sent(now.mono);
        let frame = discover(self.monitor.policy().mac, self.plan.segment.vlan, fastrand::u32(..));
        self.identifier.as_ref().zip(frame).map_or(Ok(()), |(identifier, frame)| identifier.send(&frame))
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.unsent.is_some()
    }

    /// Whether frames that the socket accepted have yet to leave the host.
    pub(super) fn has_queued(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.has_queued().unwrap_or(false))
    }

    /// Offers the queued probe to the link. Returns true if the link accepted it.
    pub(super) fn flush(&mut self) -> io::Result<bool> {
        let (Some(link), Some(frame)) = (&mut self.link, self.unsent) else { return Ok(false) };
        let sent = link.send(&[frame])? == 1;
        if sent {
            self.unsent = None;
            self.metrics.probes.inc();
        }
        Ok(sent)
    }

    /// Whether the send queue of the segment's port has stopped taking frames.
    pub(in crate::agent) fn is_stalled(&self) -> bool {
        self.stalled
    }

    pub(super) fn set_stalled(&mut self, stalled: bool, now: Now) {
        if stalled && self.is_probing() {
            if !std::mem::replace(&mut self.stalled, true) {
                tracing::warn!(interface = self.key(), "the send queue takes no frames");
            }
            self.monitor.on_send_stalled(now);
        } else if !stalled && std::mem::take(&mut self.stalled) {
            self.monitor.on_send_resumed(now);
        }
    }
}

//! Learning what one segment's machines are. The identifier has its own socket, and runs only after the ARP work of a
//! tick is done.

use std::{
    collections::BTreeMap,
    io,
    net::Ipv4Addr,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use arpscope_api::{Identify, InterfaceReport};
use arpscope_faults::{Lookout, Signal};
use arpscope_identity::{Announcement, Classifier, Directory, DirectoryLimits, KnownBindings, Neighbours};
use arpscope_model::{LinkState, Machine, Uplink, Vlan};
use arpscope_notation::Mac;
use arpscope_scan::{Host, Monitor, Now, Vendors, link::AnnouncementSocket};
use rustix::event::epoll;

use super::{plan::Watch, roll_call::RollCall};
use crate::identify::{Joins, Questioner, classified};

/// The most machines in a segment's directory, which is twice what a status lists.
const MAX_MACHINES: usize = 8192;
/// The most frames read in one tick. Reading them delays the next probe by about a quarter of a millisecond.
const READS_A_TICK: usize = 16;
/// The read budget that one frame uses. It limits a node to 5,000 frames a second over all its segments, which keeps a
/// flood far below the node's CPU limit.
const TIME_A_FRAME: Duration = Duration::from_micros(200);
/// How much unused read budget an identifier can save up.
const BURST: Duration = Duration::from_secs(1);
const SHORTEST_REST: Duration = Duration::from_millis(20);
const REVIEW: Duration = Duration::from_secs(1);

/// A segment's monitor and plan, as a directory sees them.
pub(super) struct Lan<'a> {
    pub(super) monitor: &'a Monitor,
    pub(super) watch: Option<&'a Watch>,
}

impl KnownBindings for Lan<'_> {
    fn answers(&self, mac: Mac) -> Option<bool> {
        let mut bindings = self.monitor.bindings_of(mac).peekable();
        bindings.peek().is_some().then(|| bindings.any(|binding| binding.state.is_present()))
    }

    fn is_confirmed(&self, mac: Mac) -> bool {
        self.monitor.bindings_of(mac).any(|binding| binding.confirmed)
    }

    fn is_unverified(&self, mac: Mac) -> bool {
        self.monitor.bindings_of(mac).any(|binding| binding.state == arpscope_model::State::Unknown)
    }

    fn holders(&self, ip: Ipv4Addr) -> Vec<Mac> {
        self.monitor
            .bindings_at(ip)
            .iter()
            .filter(|binding| binding.state.is_present())
            .map(|binding| binding.mac)
            .collect()
    }

    fn is_inside(&self, ip: Ipv4Addr) -> bool {
        self.watch.and_then(|watch| watch.shared_from.as_ref()).unwrap_or(&self.monitor.policy().listen).contains(ip)
    }

    fn is_on_subnet(&self, ip: Ipv4Addr) -> bool {
        self.watch.is_some_and(|watch| watch.subnets.iter().any(|subnet| subnet.contains(&ip)))
    }

    fn is_swept(&self) -> bool {
        // Pending link-local addresses don't count, since sweeping a link-local /16 takes hours.
        let pending = self.monitor.pending();
        let ends = [pending.nth(0), pending.nth(pending.len().saturating_sub(1))];
        self.monitor.link_state() == LinkState::Up && ends.into_iter().flatten().all(|ip| ip.is_link_local())
    }

    fn is_shared(&self) -> bool {
        self.monitor.policy().is_shared
    }
}

/// Where a waiting identify request comes among the requests to its machine.
///
/// `FollowUp` is the greater, so that a port finishes with one machine before it starts on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PendingRequest {
    /// The machine has had no request yet.
    First,
    /// The machine has had some of its requests already.
    FollowUp,
}

/// The state that the identifiers of all segments share.
pub(super) struct Context<'a> {
    pub(super) host: &'a Host,
    pub(super) classifier: &'a mut Classifier,
    pub(super) vendors: &'a Vendors,
    pub(super) events: &'a OwnedFd,
    pub(super) segments: u32,
}

pub(in crate::agent) struct Identifier {
    pub(in crate::agent) directory: Directory,
    neighbours: Neighbours,
    pub(super) uplink: Option<Uplink>,
    pub(super) roll_call: RollCall,
    /// The index of the interface, and the socket on it. None while the interface can't be used.
    socket: Option<(u32, AnnouncementSocket)>,
    joins: Option<Joins>,
    /// None unless the identifier sends requests.
    questioner: Option<Questioner>,
    /// The time up to which the frames read so far have used the read budget.
    paid_until: Instant,
    /// Set while the read budget is spent. The socket then doesn't wake the thread, and the kernel drops the frames
    /// that overflow it.
    rests_until: Option<Instant>,
    review_at: Instant,
    /// An announcement has led to a probe since the last review. Only one may, so that forged announcements can't crowd
    /// out the sweeps.
    has_suggested: bool,
}

fn limits(watch: Option<&Watch>) -> DirectoryLimits {
    let Some(Watch { policy, .. }) = watch else { return DirectoryLimits::at_once(MAX_MACHINES) };
    DirectoryLimits::new(
        policy.capacity.min(MAX_MACHINES),
        policy.intervals.offline_after,
        policy.intervals.forget_after,
    )
}

impl Identifier {
    pub(super) fn new(now: Now) -> Self {
        Self {
            directory: Directory::new(limits(None)),
            neighbours: Neighbours::default(),
            uplink: None,
            roll_call: RollCall::new(now),
            socket: None,
            joins: None,
            questioner: None,
            paid_until: now.mono,
            rests_until: None,
            review_at: now.mono,
            has_suggested: false,
        }
    }

    /// Opens and closes sockets to suit a plan.
    pub(super) fn apply_plan(
        &mut self,
        watch: &Watch,
        vlan: Option<Vlan>,
        identify: Identify,
        events: &OwnedFd,
    ) -> io::Result<()> {
        self.directory.set_limits(limits(Some(watch)));
        if self.socket.as_ref().is_none_or(|(index, _)| *index != watch.interface.index) {
            self.close();
            let socket = AnnouncementSocket::open(&watch.interface, vlan)?;
            epoll::add(events, &socket, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
            self.socket = Some((watch.interface.index, socket));
        }
        let may_send = !watch.policy.probe.is_empty();
        // The kernel can't report a multicast membership on a VLAN whose tag only arpscope adds.
        self.joins =
            (may_send && vlan.is_none()).then(|| self.joins.take().unwrap_or_else(|| Joins::new(&watch.interface)));
        let origin = watch.origin.as_ref().filter(|origin| origin.sources().all(|source| !source.is_unspecified()));
        self.questioner = match origin.filter(|_| may_send && identify == Identify::Ask) {
            Some(origin) => Some(self.questioner.take().map_or_else(|| Questioner::open(origin), Ok)?),
            None => None,
        };
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.socket = None;
        self.joins = None;
        self.questioner = None;
        self.rests_until = None;
    }

    pub(super) fn asks(&self) -> bool {
        self.questioner.is_some()
    }

    /// Resumes from an earlier report, and from the checkpoint's record of when each machine was asked.
    pub(super) fn resume(
        &mut self,
        earlier: &InterfaceReport,
        asked_at: BTreeMap<Mac, i64>,
        lan: &Lan<'_>,
        cx: &Context<'_>,
        now: Now,
    ) {
        for (&mac, machine) in &earlier.machines {
            let vendor = cx.vendors.lookup(mac);
            self.directory.resume(mac, machine, (cx.classifier.rules(), vendor.as_deref()), lan, now.unix);
        }
        if let Some(uplink) = &earlier.uplink {
            self.neighbours.resume(uplink.clone(), now.unix);
            self.uplink = Some(uplink.clone());
        }
        self.roll_call.resume(asked_at, earlier, now);
    }

    /// Reads the frames that have arrived and does the work that is due. Returns the number of frames read.
    pub(super) fn tick(
        &mut self,
        monitor: &mut Monitor,
        lookout: &mut Lookout,
        watch: Option<&Watch>,
        cx: &mut Context<'_>,
        now: Now,
    ) -> io::Result<usize> {
        let mut heard = Vec::new();
        let frames = self.read(cx, now.mono, |frame| {
            if lookout.is_storming() {
                return;
            }
            heard.extend(Announcement::parse(frame));
            if let Some(signal) =
                Signal::parse(frame).filter(|signal| signal.vlan.is_none() && !cx.host.owns(signal.sender))
            {
                lookout.hear(&signal, now);
            }
        })?;
        let is_review_due = now.mono >= self.review_at;
        if is_review_due {
            self.review_at = now.mono + REVIEW;
            self.has_suggested = false;
            heard.extend(self.questioner.iter_mut().flat_map(Questioner::take_names));
        }
        // An announcement that still has a tag belongs to a VLAN stacked inside this one.
        for announcement in heard.into_iter().filter(|heard| heard.vlan().is_none() && !cx.host.owns(heard.mac())) {
            let announcement = classified(announcement, cx.classifier, cx.vendors);
            self.neighbours.hear(&announcement, now.unix);
            self.directory.hear(&announcement, &Lan { monitor, watch }, now.unix);
            if let Some(ip) = announcement.sender().filter(|_| !self.has_suggested) {
                self.has_suggested = monitor.suggest(ip, announcement.mac());
            }
        }
        if is_review_due {
            self.directory.review(&Lan { monitor, watch }, now.unix);
        }
        if is_review_due || frames > 0 {
            self.uplink = self.neighbours.uplink(now.unix).cloned();
        }
        Ok(frames)
    }

    fn read(&mut self, cx: &Context<'_>, now: Instant, visit: impl FnMut(&[u8])) -> io::Result<usize> {
        let Some((_, socket)) = &self.socket else { return Ok(0) };
        let set_interest =
            |flags: epoll::EventFlags| epoll::modify(cx.events, socket, epoll::EventData::new_u64(0), flags);
        if self.rests_until.take_if(|until| *until <= now).is_some() {
            set_interest(epoll::EventFlags::IN)?;
        } else if self.rests_until.is_some() {
            return Ok(0);
        }
        let frames = socket.receive(READS_A_TICK, visit)?;
        self.paid_until = self.paid_until.max(now) + TIME_A_FRAME * cx.segments * frames as u32;
        if self.paid_until > now + BURST {
            self.rests_until = Some(self.paid_until - BURST + SHORTEST_REST);
            set_interest(epoll::EventFlags::empty())?;
        }
        Ok(frames)
    }

    /// When [`Self::tick`] has more to do, if no frame arrives.
    pub(super) fn wake_at(&self) -> Option<Instant> {
        let has_work = !self.directory.is_empty() || self.uplink.is_some() || self.asks();
        has_work.then_some(self.review_at).into_iter().chain(self.rests_until).min()
    }

    /// The identify request that is waiting to be sent, if any.
    pub(super) fn next_request(&mut self, monitor: &Monitor, now: Now) -> Option<PendingRequest> {
        let questioner = self.questioner.as_mut().filter(|_| monitor.link_state() == LinkState::Up)?;
        // The current machine may have been excluded since the last request to it.
        if !questioner.addressee().is_some_and(|addressee| RollCall::may_ask(addressee, monitor)) {
            questioner.turn_to(self.roll_call.poll(monitor, now));
        }
        questioner.addressee()?;
        Some(if questioner.has_begun() { PendingRequest::FollowUp } else { PendingRequest::First })
    }

    /// Sends the waiting request. Returns true if that was the last request for its machine.
    pub(super) fn ask(&mut self, watch: &Watch, now: Now) -> io::Result<bool> {
        let (Some(questioner), Some((_, socket)), Some(origin)) = (&mut self.questioner, &self.socket, &watch.origin)
        else {
            return Ok(true);
        };
        if let Some(addressee) = questioner.addressee() {
            self.roll_call.on_asked(addressee.mac, now);
        }
        questioner.ask(socket, origin, &watch.excluded)
    }

    /// Sends a frame, unless the send queue is full.
    pub(super) fn send(&self, frame: &[u8]) -> io::Result<()> {
        self.socket.as_ref().map_or(Ok(()), |(_, socket)| socket.send(frame).map(drop))
    }

    /// The directory's records of these machines.
    pub(super) fn machines(&self, macs: impl Iterator<Item = Mac>) -> BTreeMap<Mac, Machine> {
        macs.filter_map(|mac| Some((mac, self.directory.machine(mac)?))).collect()
    }
}

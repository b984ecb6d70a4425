//! The scanner: every socket and monitor, driven by a thread of its own so that nothing delays a probe.

mod outlet;
mod plan;
mod segment;
mod turn;

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use arpscope_api::Resolved;
use arpscope_model::LinkState;
use arpscope_notation::AddressSet;
use arpscope_scan::{Host, Now, Sighting, link::Io, netlink};
use rustix::event::{EventfdFlags, epoll, eventfd};

use self::{
    outlet::Outlet,
    plan::{Planner, Plans},
    turn::Turns,
};
pub(super) use self::{plan::Trouble, segment::Segment};
use super::{metrics::Metrics, settings::Settings};

/// Lets a burst of netlink notices, as from a pod starting, end in one look at the interfaces.
const SETTLE: Duration = Duration::from_millis(50);
/// How often whatever netlink won't announce is tried again: a socket, or a port that another holds.
const RETRY: Duration = Duration::from_secs(2);

pub(super) fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs().cast_signed());
    Now { mono: Instant::now(), unix }
}

/// An inventory from before a restart, for one segment.
pub(super) struct Remembered {
    pub(super) sightings: Vec<Sighting>,
    pub(super) first_sweep_done: bool,
}

/// What a turn asks of its caller.
pub(super) struct Pause {
    pub(super) until: Option<Instant>,
    /// Frames arrive faster than they are read.
    pub(super) flooded: bool,
}

pub(super) struct Scanner {
    pub(super) settings: Settings,
    /// In the order of their ports.
    pub(super) segments: Vec<Segment>,
    pub(super) faults: Vec<Trouble>,
    pub(super) restraints: Vec<Trouble>,
    /// The interface that "eth0, else the default route's" came to.
    pub(super) default_interface: Option<String>,
    host: Host,
    ports: BTreeMap<u32, Outlet>,
    turns: Turns,
    netlink: netlink::Changes,
    /// Readable when any socket, netlink or `bell` is.
    events: Arc<OwnedFd>,
    bell: OwnedFd,
    replan_at: Option<Instant>,
    plans_made: u64,
    io: Io,
    max_bindings: usize,
    metrics: Arc<Metrics>,
}

impl Scanner {
    /// It watches nothing until the first [`Self::replan`]. One that `yields` leaves a port to any other prober.
    pub(super) fn new(
        settings: Settings,
        io: Io,
        max_bindings: usize,
        yields: bool,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let (netlink, bell) =
            (netlink::Changes::subscribe()?, eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        for source in [netlink.as_fd(), bell.as_fd()] {
            epoll::add(&events, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(Self {
            settings,
            segments: Vec::new(),
            faults: Vec::new(),
            restraints: Vec::new(),
            default_interface: None,
            host: Host::default(),
            ports: BTreeMap::new(),
            turns: Turns::new(yields),
            netlink,
            events: Arc::new(events),
            bell,
            replan_at: None,
            plans_made: 0,
            io,
            max_bindings,
            metrics,
        })
    }

    /// What to wait on between turns.
    pub(super) fn events(&self) -> Arc<OwnedFd> {
        self.events.clone()
    }

    /// Differs whenever a report might.
    pub(super) fn stamp(&self) -> impl PartialEq + use<> {
        let monitors = self.segments.iter().map(|segment| &segment.monitor);
        let stamps = monitors.map(|it| (it.revision(), it.link_state(), it.last_sweep().map(|sweep| sweep.began)));
        (self.plans_made, stamps.collect::<Vec<_>>())
    }

    pub(super) fn start_sweeps(&mut self, now: Now) {
        self.segments.iter_mut().for_each(|segment| segment.monitor.start_sweep(now));
        self.ring();
    }

    /// Whether every segment that can has finished a sweep that began at or after `moment`.
    pub(super) fn has_swept_since(&self, moment: Instant) -> bool {
        self.segments.iter().map(|segment| &segment.monitor).all(|it| {
            it.link_state() == LinkState::Down
                || it.policy().probe.is_empty()
                || it.last_sweep().is_some_and(|sweep| sweep.began >= moment)
        })
    }

    pub(super) fn check_link(&mut self, now: Now) {
        self.segments.iter_mut().for_each(|segment| segment.monitor.check_link(now));
        self.ring();
    }

    /// Has the thread take another turn, since its wake-up time may have changed.
    fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Looks at the interfaces and the settings afresh, and takes in any remembered inventories.
    pub(super) fn replan(&mut self, mut remembered: BTreeMap<String, Remembered>, now: Now) {
        self.replan_at = None;
        match netlink::host() {
            Ok(host) => self.host = host,
            Err(error) => {
                tracing::warn!(%error, "cannot list the interfaces");
                self.replan_soon(now.mono + RETRY);
            }
        }
        let is_gone = |segment: &Segment| self.host.named(segment.name()).is_none_or(|interface| !interface.up);
        if self.segments.iter().any(|segment| segment.is_probing() && is_gone(segment)) {
            self.blame_settings(now.mono);
        }
        let Plans { mut plans, mut faults, restraints } = self.make_plans(&remembered, now);
        plans.sort_by_key(|plan| plan.watch.as_ref().map(|watch| watch.port));
        let mut before = std::mem::take(&mut self.segments);
        before.retain(|segment| plans.iter().any(|plan| plan.key == segment.key()));
        for plan in plans {
            let existing = before.iter().position(|segment| segment.key() == plan.key);
            let mut segment =
                existing.map_or_else(|| Segment::new(&plan, &self.metrics, now), |at| before.swap_remove(at));
            let remembered = remembered.remove(&plan.key);
            if let Some(watch) = &plan.watch {
                let rate = watch.policy.rate;
                self.ports.entry(watch.port).or_insert_with(|| Outlet::new(rate, now.mono)).set_rate(rate);
            }
            if let Err(error) = segment.follow(plan, self.io, &self.events, now) {
                faults.push(socket_fault(segment.name(), &error));
                self.replan_soon(now.mono + RETRY);
            }
            if let Some(Remembered { sightings, first_sweep_done }) = remembered {
                segment.monitor.restore(sightings, first_sweep_done, now);
            }
            self.segments.push(segment);
        }
        self.ports.retain(|&port, _| self.segments.iter().any(|segment| segment.port() == Some(port)));
        log_differences(&self.faults, &faults);
        log_differences(&self.restraints, &restraints);
        (self.faults, self.restraints) = (faults, restraints);
        self.plans_made += 1;
        self.ring();
    }

    /// The interfaces that a glob should go on choosing even while they can't be used.
    ///
    /// One that no longer exists is waited for as long as a device is before it goes Offline, and any other
    /// as long as a device is remembered. But while nothing else is watched, there is no reason to give up.
    fn watched(&mut self, settings: &Resolved, now: Now) -> Vec<String> {
        let all_away = self.segments.iter().all(|segment| segment.away_since.is_some());
        let ends = |segment: &Segment| {
            let exists = self.host.named(segment.name()).is_some();
            let patience = if exists { settings.forget_after } else { settings.offline_after };
            (segment.away_since.unwrap_or(now.mono) + patience, segment.name().to_owned())
        };
        let kept: Vec<_> = self.segments.iter().map(ends).filter(|&(ends, _)| all_away || now.mono < ends).collect();
        let is_away = |name: &str| self.host.named(name).is_none_or(|interface| interface.check(true).is_err());
        let next = kept.iter().filter(|(ends, name)| *ends > now.mono && is_away(name)).map(|&(ends, _)| ends).min();
        next.into_iter().for_each(|at| self.replan_soon(at));
        kept.into_iter().map(|(_, name)| name).collect()
    }

    fn make_plans(&mut self, remembered: &BTreeMap<String, Remembered>, now: Now) -> Plans {
        let orders = self.settings.orders();
        let mut watched = self.watched(&orders.settings, now);
        watched.extend(remembered.keys().filter(|key| self.host.named(key).is_some()).cloned());
        let previous_default = self.default_interface.take();
        let (host, max_bindings) = (&self.host, self.max_bindings);
        let planner = Planner {
            orders: &orders,
            host,
            watched: &watched,
            previous_default: previous_default.as_deref(),
            max_bindings,
        };
        let (mut plans, default) = (planner.plan(), planner.default_name());
        self.default_interface = host.named(default).map(|it| it.name.clone()).or(previous_default.clone());

        let mut probing: Vec<_> = plans.plans.iter_mut().filter_map(|plan| plan.watch.as_mut()).collect();
        probing.retain(|watch| !watch.policy.probe.is_empty());
        let refused = self.turns.claim(&probing.iter().map(|watch| watch.port).collect::<Vec<_>>());
        for watch in probing.into_iter().filter(|watch| refused.contains(&watch.port)) {
            watch.policy.probe = AddressSet::default();
            let cause =
                "the node's agent or another scanner probes it, and their rates would add up on its switch port";
            plans.restraints.push(("PortShared", format!("{} is only listened to: {cause}", watch.interface.name)));
            self.replan_soon(now.mono + RETRY);
        }
        plans
    }

    fn blame_settings(&mut self, lost_at: Instant) {
        if self.settings.lose_link(lost_at) {
            tracing::warn!("the link was lost soon after a change of settings, so the previous ones are back in force");
            self.replan_at = Some(lost_at);
        }
    }

    /// Reads what has arrived and sends what is due.
    pub(super) fn turn(&mut self) -> Pause {
        let now = now();
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        if self.netlink.take() && self.plans_made > 0 {
            self.replan_soon(now.mono + SETTLE);
        }
        if self.replan_at.is_some_and(|at| at <= now.mono) {
            self.replan(BTreeMap::new(), now);
        }
        let mut flooded = false;
        for index in 0..self.segments.len() {
            let segment = &mut self.segments[index];
            let was_probing = segment.is_probing();
            let received = segment.receive(&self.host, now);
            segment.monitor.advance(now);
            if was_probing && segment.monitor.link_state() == LinkState::Silent {
                // It may have taken far longer to notice.
                let lost_at = segment.monitor.last_answer().unwrap_or(now.mono);
                self.blame_settings(lost_at);
            }
            flooded |= received.unwrap_or_else(|error| self.fail(index, &error, now));
        }
        let probes = self.send(now);
        Pause { until: probes.into_iter().chain(self.replan_at).min(), flooded }
    }

    /// Sends on each port, and says when there is more to do.
    fn send(&mut self, now: Now) -> Option<Instant> {
        let (mut wake, mut first) = (Vec::new(), 0);
        while first < self.segments.len() {
            let id = self.segments[first].port();
            let end = first + self.segments[first..].iter().take_while(|segment| segment.port() == id).count();
            match id.map(|id| self.send_on(id, first..end, now)) {
                Some(Err((index, error))) => _ = self.fail(first + index, &error, now),
                Some(Ok(at)) => wake.extend(at),
                None => {}
            }
            first = end;
        }
        wake.into_iter().min()
    }

    fn send_on(
        &mut self,
        id: u32,
        range: std::ops::Range<usize>,
        now: Now,
    ) -> Result<Option<Instant>, (usize, io::Error)> {
        let (Some(port), segments) = (self.ports.get_mut(&id), &mut self.segments[range]) else { return Ok(None) };
        if segments.iter().any(Segment::is_probing) && self.turns.is_preempted(id) {
            self.replan_at = Some(now.mono);
            return Ok(None);
        }
        port.send(segments, now)
    }

    /// Closes a socket that failed. Opening it again waits, so that a lasting fault can't spin.
    fn fail(&mut self, index: usize, error: &io::Error, now: Now) -> bool {
        tracing::info!(interface = self.segments[index].key(), %error, "the link failed");
        if self.segments[index].is_probing() {
            self.blame_settings(now.mono);
        }
        self.segments[index].close(now);
        self.replan_soon(now.mono + RETRY);
        false
    }

    fn replan_soon(&mut self, at: Instant) {
        self.replan_at = self.replan_at.into_iter().chain([at]).min();
    }
}

fn socket_fault(interface: &str, error: &io::Error) -> Trouble {
    let cause = format!("cannot open a raw socket on {interface}: {error}");
    match error.kind() {
        io::ErrorKind::PermissionDenied => (
            "NoNetRaw",
            format!("{cause}: add NET_RAW to the container's capabilities, or give the binary cap_net_raw=p"),
        ),
        _ => ("SocketFailed", cause),
    }
}

/// Logs each trouble when it begins and when it ends, and never in between.
fn log_differences(before: &[Trouble], after: &[Trouble]) {
    let lacks = |list: &[Trouble], reason: &str| list.iter().all(|(other, _)| *other != reason);
    after
        .iter()
        .filter(|(reason, _)| lacks(before, reason))
        .for_each(|(reason, message)| tracing::warn!(reason, "{message}"));
    before.iter().filter(|(reason, _)| lacks(after, reason)).for_each(|(reason, _)| tracing::info!(reason, "resolved"));
}

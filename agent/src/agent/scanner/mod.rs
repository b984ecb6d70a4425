//! The scanner: every socket and monitor, driven by a thread of its own so that nothing delays a probe.

mod altnames;
mod copy;
mod dhcp_probes;
mod erasure;
mod faults;
mod identifier;
mod identities;
mod plan;
mod port_locks;
mod port_sender;
mod ports;
mod roll_call;
mod segment;
mod settings_check;

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{Settings, safety::Failsafe};
use arpscope_identity::{Classifier, Rules};
use arpscope_model::LinkState;
use arpscope_notation::AddressSet;
use arpscope_scan::{Host, MAX_TARGETS, Now, Remembered, SavedSweep, Vendors, link::Io, netlink};
use rustix::event::{EventfdFlags, epoll, eventfd};

use self::{
    altnames::Altnames,
    faults::DefaultRoutes,
    plan::{NodePlan, Planner},
    port_locks::PortLocks,
    ports::Ports,
    settings_check::SettingsCheck,
};
pub(super) use self::{
    copy::{ScannerCopy, SegmentCopy},
    faults::KnownServers,
    identities::AskedAt,
    segment::{News, SegmentScanner, is_in_share},
};
use super::{
    clock::{self, Shift},
    metrics::Metrics,
    settings::{Flags, Priorities},
    trouble::Trouble,
};

/// The wait after a netlink notice, so that a burst of them, as from a pod starting, causes only one replan.
const SETTLE: Duration = Duration::from_millis(50);
/// How often to retry what netlink gives no notice of: a socket that failed, or a port that another process holds.
const RETRY: Duration = Duration::from_secs(2);

pub(super) fn now() -> Now {
    Now { mono: Instant::now(), unix: clock::now().as_second() }
}

/// The scanner's options from the command line.
pub(super) struct Options {
    pub(super) flags: Flags,
    pub(super) io: Io,
    pub(super) max_bindings: usize,
    /// Whether to leave a port to any other process that probes it, as an Arpscan's scanner does.
    pub(super) yields: bool,
    pub(super) vendors: Arc<Vendors>,
    pub(super) rules: Arc<Rules>,
}

/// The result of one tick.
pub(super) struct Tick {
    /// When the next tick is due, if no event comes first.
    pub(super) wake_at: Option<Instant>,
    /// Frames arrive faster than they are read.
    pub(super) flooded: bool,
    /// A report may now differ.
    pub(super) changed: bool,
    /// The changes, for every segment that had any.
    pub(super) news: Vec<News>,
}

pub(super) struct Scanner {
    pub(super) options: Options,
    classifier: Classifier,
    /// The settings in force. Call [`Self::replan`] after changing them.
    pub(super) failsafe: Failsafe,
    /// Call [`Self::replan`] after changing these too.
    pub(super) priorities: Priorities,
    /// The watched segments, sorted by port.
    segments: Vec<SegmentScanner>,
    /// The problems that keep the agent from being Ready.
    not_ready: Vec<Trouble>,
    /// The reasons why some targets are not probed. They set `ListenOnly`.
    listen_only: Vec<Trouble>,
    /// Valid settings that look like a mistake. They set `SettingsSuspect`.
    settings_warnings: Vec<Trouble>,
    altnames: Altnames,
    /// The interface that was chosen as the default: eth0, or else the default route's.
    default_interface: Option<String>,
    /// The interfaces, as of the last plan.
    host: Host,
    routes: DefaultRoutes,
    /// When the lookouts are next due for a review.
    review_at: Option<Instant>,
    ports: Ports,
    locks: PortLocks,
    /// The progress of the check on the latest spec.
    settings_check: Option<SettingsCheck>,
    /// When the latest rescan was asked for.
    rescan_began: Option<Instant>,
    netlink: netlink::Changes,
    /// An epoll descriptor, which is readable when any socket, netlink or `waker` is.
    events: Arc<OwnedFd>,
    /// An eventfd, for other threads to start a tick with.
    waker: OwnedFd,
    /// When to look at the interfaces again.
    replan_at: Option<Instant>,
    plans_made: u64,
    metrics: Arc<Metrics>,
}

impl Scanner {
    /// The new scanner watches nothing until the first [`Self::replan`].
    pub(super) fn new(
        options: Options,
        failsafe: Failsafe,
        default_interface: Option<String>,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let netlink = netlink::Changes::subscribe()?;
        let waker = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        for source in [netlink.as_fd(), waker.as_fd()] {
            epoll::add(&events, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(Self {
            classifier: Classifier::new(options.rules.clone()),
            locks: PortLocks::new(options.yields),
            options,
            failsafe,
            priorities: Priorities::default(),
            segments: Vec::new(),
            not_ready: Vec::new(),
            listen_only: Vec::new(),
            settings_warnings: Vec::new(),
            altnames: Altnames::default(),
            default_interface,
            host: Host::default(),
            routes: DefaultRoutes::default(),
            review_at: None,
            ports: Ports::default(),
            settings_check: None,
            rescan_began: None,
            netlink,
            events: Arc::new(events),
            waker,
            replan_at: None,
            plans_made: 0,
            metrics,
        })
    }

    /// The descriptor to wait on between ticks.
    pub(super) fn events(&self) -> Arc<OwnedFd> {
        self.events.clone()
    }

    pub(super) fn segments(&self) -> &[SegmentScanner] {
        &self.segments
    }

    /// How far the sweeps under way have got, by segment. Only as many segments as fit in a megabyte are included.
    pub(super) fn places(&self) -> BTreeMap<String, Vec<SavedSweep>> {
        let mut targets = 0;
        let fitting = self.segments.iter().take_while(|segment| {
            targets += segment.monitor.policy().probe.len();
            targets <= 2 * MAX_TARGETS
        });
        fitting.map(|segment| (segment.key().to_owned(), segment.monitor.places())).collect()
    }

    pub(super) fn shift_times(&mut self, Shift { from, by }: Shift) {
        for segment in &mut self.segments {
            segment.monitor.shift_times(from, by);
            segment.lookout.shift_times(from, by);
            if let Some(identifier) = &mut segment.identifier {
                identifier.directory.shift_times(from, by);
            }
        }
    }

    /// Forgets every machine, and starts to watch afresh.
    pub(super) fn start_afresh(&mut self, now: Now) {
        self.segments.clear();
        self.replan(BTreeMap::new(), now);
    }

    /// Drops the sweeps under way, and starts each from the beginning.
    pub(super) fn restart_sweeps(&mut self, now: Now) {
        for segment in &mut self.segments {
            segment.monitor.start_sweep(now);
        }
    }

    /// Requests a new sweep on every segment, to follow any sweep that is under way.
    fn request_sweeps(&mut self, now: Now) {
        for segment in &mut self.segments {
            segment.monitor.request_sweep(now);
        }
        self.wake();
    }

    pub(super) fn start_rescan(&mut self, now: Now) {
        self.rescan_began = Some(now.mono);
        self.request_sweeps(now);
    }

    /// Starts the check of the settings in force, from the next sweep on.
    pub(super) fn start_settings_check(&mut self, now: Now) {
        self.settings_check = Some(SettingsCheck::begin(&self.segments, now));
        self.request_sweeps(now);
    }

    fn are_settings_checked(&self) -> bool {
        self.settings_check.as_ref().is_some_and(SettingsCheck::has_passed)
    }

    /// Wakes the scanner's thread for a tick, since its wake-up time may have changed.
    fn wake(&self) {
        let _ = rustix::io::write(&self.waker, &1u64.to_ne_bytes());
    }

    /// Reads the interfaces and the settings again, and applies the resulting plan. Segments resume from the
    /// inventories in `remembered`, which are keyed by segment.
    pub(super) fn replan(&mut self, mut remembered: BTreeMap<String, Remembered>, now: Now) {
        self.replan_at = None;
        match netlink::host() {
            Ok(host) => self.host = host,
            Err(error) => {
                tracing::warn!(%error, "cannot list the interfaces");
                self.replan_by(now.mono + RETRY);
            }
        }
        let is_gone = |segment: &SegmentScanner| self.host.named(segment.name()).is_none_or(|interface| !interface.up);
        if self.segments.iter().any(|segment| segment.is_probing() && is_gone(segment)) {
            self.on_link_lost(now.mono);
        }

        let NodePlan { mut plans, node_rate, mut not_ready, listen_only, settings_warnings } =
            self.make_plans(&remembered, now);
        plans.sort_by_key(|plan| plan.watch.as_ref().map(|watch| watch.port));
        let watches = plans.iter().filter_map(|plan| plan.watch.as_ref());
        self.ports.set_rates(&watches.map(|watch| (watch.port, watch.policy.rate)).collect(), node_rate, now.mono);

        let mut before = std::mem::take(&mut self.segments);
        before.retain(|segment| plans.iter().any(|plan| plan.key == segment.key()));
        for plan in plans {
            let existing = before.iter().position(|segment| segment.key() == plan.key);
            let mut segment =
                existing.map_or_else(|| SegmentScanner::new(&plan, &self.metrics, now), |at| before.swap_remove(at));
            if let Err(error) = segment.apply_plan(plan, self.options.io, &self.events, now) {
                not_ready.push(socket_trouble(segment.name(), &error));
                self.replan_by(now.mono + RETRY);
            }
            if let Some(remembered) = remembered.remove(segment.key()) {
                segment.monitor.resume(remembered, now);
            }
            segment.take_hints(&self.priorities.hints);
            self.segments.push(segment);
        }

        log_differences(&self.not_ready, &not_ready);
        log_differences(&self.listen_only, &listen_only);
        log_differences(&self.settings_warnings, &settings_warnings);
        self.not_ready = not_ready;
        self.listen_only = listen_only;
        self.settings_warnings = settings_warnings;
        self.plans_made += 1;
        self.wake();
    }

    /// The interfaces that a glob should go on choosing even while they can't be used.
    ///
    /// An interface that no longer exists is kept for `offlineAfter`, and any other for `forgetAfter`. But while no
    /// interface is usable, all are kept.
    fn kept_interfaces(&mut self, settings: &Settings, now: Now) -> Vec<String> {
        let all_unusable = self.segments.iter().all(|segment| segment.unusable_since.is_some());
        let ends = |segment: &SegmentScanner| {
            let exists = self.host.named(segment.name()).is_some();
            let patience = if exists { settings.forget_after } else { settings.offline_after };
            (segment.unusable_since.unwrap_or(now.mono) + patience, segment.name().to_owned())
        };
        let kept: Vec<_> =
            self.segments.iter().map(ends).filter(|&(ends, _)| all_unusable || now.mono < ends).collect();
        let is_unusable = |name: &str| self.host.named(name).is_none_or(|interface| interface.check(true).is_err());
        let next =
            kept.iter().filter(|(ends, name)| *ends > now.mono && is_unusable(name)).map(|&(ends, _)| ends).min();
        if let Some(at) = next {
            self.replan_by(at);
        }
        kept.into_iter().map(|(_, name)| name).collect()
    }

    fn make_plans(&mut self, remembered: &BTreeMap<String, Remembered>, now: Now) -> NodePlan {
        let mut config = self.options.flags.config(&self.failsafe);
        self.altnames.resolve(&mut config.settings.interfaces, &self.host);
        let mut watched = self.kept_interfaces(&config.settings, now);
        watched.extend(remembered.keys().filter(|key| self.host.named(key).is_some()).cloned());

        if let Some(later) = self.routes.refresh() {
            self.replan_by(later);
        }

        let planner = Planner {
            config: &config,
            gateways: &self.routes.gateways,
            host: &self.host,
            watched: &watched,
            previous_default: self.default_interface.as_deref(),
            max_bindings: self.options.max_bindings,
        };
        let mut plans = planner.plan();
        if let Some(default) = self.host.named(planner.default_name()) {
            self.default_interface = Some(default.name.clone());
        }

        for plan in &mut plans.plans {
            plan.apply_priorities(&self.priorities);
            if let Some(segment) = self.segments.iter().find(|segment| segment.key() == plan.key) {
                plans.listen_only.extend(plan.stop_if_source_taken(|borrowed| segment.holder_of(borrowed)));
            }
        }

        let mut probing: Vec<_> = plans.plans.iter_mut().filter_map(|plan| plan.watch.as_mut()).collect();
        probing.retain(|watch| !watch.policy.probe.is_empty());
        let refused = self.locks.acquire(&probing.iter().map(|watch| watch.port).collect::<Vec<_>>());
        for watch in probing.into_iter().filter(|watch| refused.contains(&watch.port)) {
            watch.policy.probe = AddressSet::default();
            let cause =
                "the node's agent or another scanner probes it, and their rates would add up on its switch port";
            let message = format!("{} is only listened to: {cause}", watch.interface.name);
            plans.listen_only.push(Trouble::new("PortShared", message));
            self.replan_by(now.mono + RETRY);
        }
        plans
    }

    fn on_link_lost(&mut self, lost_at: Instant) {
        if self.failsafe.on_link_lost(lost_at) {
            tracing::warn!("the link was lost soon after a change of settings, so the previous ones are back in force");
            self.replan_at = Some(lost_at);
        }
    }

    /// A value that changes whenever the report might have changed.
    fn revision(&self) -> impl PartialEq + use<> {
        let monitors = self.segments.iter().map(|segment| &segment.monitor);
        let revisions = monitors
            .map(|monitor| (monitor.revision(), monitor.link_state(), monitor.last_sweep().map(|sweep| sweep.began)));
        let identifiers = self.segments.iter().flat_map(|segment| &segment.identifier);
        let identities = identifiers.map(|identifier| (identifier.directory.revision(), identifier.uplink.clone()));
        let faults: u64 = self.segments.iter().map(|segment| segment.lookout.revision()).sum();
        (
            self.plans_made,
            self.are_settings_checked(),
            faults,
            revisions.collect::<Vec<_>>(),
            identities.collect::<Vec<_>>(),
        )
    }

    /// Reads what has arrived and sends what is due.
    pub(super) fn tick(&mut self) -> Tick {
        let now = now();
        let before = self.revision();
        let _ = rustix::io::read(&self.waker, &mut [0; 8]);
        if self.netlink.take() && self.plans_made > 0 {
            self.replan_by(now.mono + SETTLE);
        }
        if self.replan_at.is_some_and(|at| at <= now.mono) {
            self.replan(BTreeMap::new(), now);
        }

        let flooded = self.receive(now);
        if self.segments.iter().any(SegmentScanner::is_impersonating) {
            self.replan(BTreeMap::new(), now);
        }
        let sent = self.ports.send(&mut self.segments, &self.locks, now);
        for (index, error) in &sent.errors {
            self.on_socket_error(*index, error, now);
        }
        if sent.preempted {
            self.replan_by(now.mono);
        }

        let check_at = self.settings_check.as_ref().and_then(SettingsCheck::wake_at);
        if let Some(check) = &mut self.settings_check {
            check.advance(&mut self.segments, now);
            // The check has moved on to testing the links, so there are probes to send.
            if check.wake_at() != check_at {
                self.wake();
            }
        }

        let identify_at = self.identify(now);
        let review_at = self.review_faults(now);
        let news: Vec<_> = self.segments.iter_mut().filter_map(SegmentScanner::take_news).collect();
        Tick {
            wake_at: [sent.wake_at, self.replan_at, check_at, identify_at, review_at].into_iter().flatten().min(),
            flooded,
            changed: !news.is_empty() || self.revision() != before,
            news,
        }
    }

    /// Gives each monitor its received frames and the current time. Returns true if more frames are waiting.
    fn receive(&mut self, now: Now) -> bool {
        let mut flooded = false;
        for index in 0..self.segments.len() {
            let segment = &mut self.segments[index];
            let was_probing = segment.is_probing();
            let received = segment.receive(&self.host, now);
            segment.monitor.advance(now);
            if was_probing && segment.monitor.link_state() == LinkState::Silent && !segment.lookout.is_storming() {
                // The link counts as lost from the last answer, however long the silence took to notice.
                let lost_at = segment.monitor.last_answer().unwrap_or(now.mono);
                self.on_link_lost(lost_at);
            }
            match received {
                Ok(more) => flooded |= more,
                Err(error) => self.on_socket_error(index, &error, now),
            }
        }
        flooded
    }

    /// Closes the segment's socket. It is reopened only after a delay, so that a lasting error can't cause a busy loop.
    fn on_socket_error(&mut self, index: usize, error: &io::Error, now: Now) {
        tracing::info!(interface = self.segments[index].key(), %error, "the link failed");
        if self.segments[index].is_probing() {
            self.on_link_lost(now.mono);
        }
        self.segments[index].close(now);
        self.replan_by(now.mono + RETRY);
    }

    fn replan_by(&mut self, at: Instant) {
        self.replan_at = self.replan_at.into_iter().chain([at]).min();
    }
}

fn socket_trouble(interface: &str, error: &io::Error) -> Trouble {
    let cause = format!("cannot open a raw socket on {interface}: {error}");
    match error.kind() {
        io::ErrorKind::PermissionDenied => Trouble::new(
            "NoNetRaw",
            format!("{cause}: add NET_RAW to the container's capabilities, or give the binary cap_net_raw=p"),
        ),
        _ => Trouble::new("SocketFailed", cause),
    }
}

/// Logs each trouble when it begins and when it ends, and never in between.
fn log_differences(before: &[Trouble], after: &[Trouble]) {
    let lacks = |list: &[Trouble], reason: &str| list.iter().all(|other| other.reason != reason);
    for Trouble { reason, message } in after.iter().filter(|trouble| lacks(before, trouble.reason)) {
        tracing::warn!(reason, "{message}");
    }
    for Trouble { reason, .. } in before.iter().filter(|trouble| lacks(after, trouble.reason)) {
        tracing::info!(reason, "resolved");
    }
}

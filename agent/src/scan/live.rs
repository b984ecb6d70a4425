//! Drives a sweep over a real link, on one thread or two.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use arpscope_model::Vlan;
use arpscope_notation::AddressSet;
use arpscope_scan::{
    Census, Frame, Host, Interface, Observation, Origin, Outcome, Probe, Sweep, SweepConfig,
    link::{self, BATCH, Link},
};
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{confirm::Confirmation, progress::Bar};

/// The longest sleep, which bounds how late a signal or a drained queue is noticed.
const TICK: Duration = Duration::from_millis(50);
/// The pause before a frame that a full queue refused is offered again.
const QUEUE_FULL_PAUSE: Duration = Duration::from_micros(500);
/// The second thread ends once the next probe is further off than this.
const SENDER_IDLE_LIMIT: Duration = Duration::from_millis(25);
/// The scan fails if the send queue doesn't move for this long.
const STALL_LIMIT: Duration = Duration::from_secs(10);
/// The most batches read between two batches sent. It is more than one, so that replies never pile up.
const READS_PER_ITERATION: usize = 4;

/// The inputs that stay the same throughout one scan.
pub(super) struct Scan<'a> {
    /// This machine's interfaces, whose own frames are ignored.
    pub(super) host: &'a Host,
    /// The interface to scan from.
    pub(super) interface: &'a Interface,
    /// The VLAN that is scanned, if the probes are tagged.
    pub(super) vlan: Option<Vlan>,
    /// Makes each probe into a frame with the right source addresses.
    pub(super) origin: Origin,
    /// The addresses to scan.
    pub(super) targets: &'a AddressSet,
    /// The untagged addresses that probes on a VLAN are sent from. The scan stops if another machine is heard with one
    /// of them.
    pub(super) borrowed: &'a AddressSet,
    /// The settings that the sweep was made with.
    pub(super) config: SweepConfig,
}

/// The result of a live scan, even one that ended early.
pub(super) struct Finished {
    /// The devices that were found.
    pub(super) census: Census,
    pub(super) outcome: Outcome,
    /// How many received frames the kernel dropped.
    pub(super) dropped: u64,
    /// The error that ended the scan early, if any.
    pub(super) result: io::Result<()>,
}

/// A thread's part in the scan.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Sends and receives until the sweep is over.
    Main,
    /// Only sends, and only while there is more to send than one thread manages.
    Sender,
}

/// The state that the threads share. A thread holds the lock only to decide what to do, and never during a system call.
struct State {
    /// Decides which probes to send, and when.
    sweep: Sweep,
    /// The devices found so far.
    census: Census,
    /// When the scan started.
    began: Instant,
    /// For each target, the microseconds from `began` to its latest probe. Zero means that it has not been probed.
    asked_at: Vec<u32>,
    /// Received frames that the kernel dropped for want of room.
    dropped: u64,
    /// The progress bar.
    bar: Bar,
}

impl Scan<'_> {
    /// Runs the sweep to its end, and then confirms any conflicts.
    pub(super) fn run(&self, mut link: Box<dyn Link>, sweep: Sweep, census: Census, two_threads: bool) -> Finished {
        let asked_at = vec![0; self.targets.len() as usize];
        let state = Mutex::new(State { sweep, census, began: Instant::now(), asked_at, dropped: 0, bar: Bar::new() });
        let stop = Arc::new(AtomicBool::new(false));
        let mut result = thread::scope(|scope| {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register(signal, stop.clone())?;
            }
            let work = |link: &mut dyn Link, role: Role| {
                self.work(link, role, &state, &stop).inspect_err(|_| stop.store(true, Ordering::Relaxed))
            };
            let has_two_cores = || thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
            let send = move || work(&mut *link::open_sender(self.interface)?, Role::Sender);
            let sender = (two_threads && has_two_cores()).then(|| scope.spawn(send));
            work(&mut *link, Role::Main).and(sender.and_then(|sender| sender.join().ok()).unwrap_or(Ok(())))
        });
        let lock = || state.lock();
        let mut outcome = lock().sweep.outcome();
        if result.is_ok() && !stop.load(Ordering::Relaxed) {
            result = self.confirm_conflicts(&mut *link, &state, &stop, &mut outcome);
        }
        // Close the link on another thread. Closing a packet socket waits out an RCU grace period, which takes as long
        // as printing the result.
        drop(thread::Builder::new().spawn(move || drop(link)));
        let State { sweep, census, dropped, .. } = state.into_inner();
        let interrupted = result.is_ok() && sweep.wake_at().is_some();
        let result = if interrupted { Err(io::Error::other("interrupted")) } else { result };
        Finished { census, outcome, dropped, result }
    }

    fn confirm_conflicts(
        &self,
        link: &mut dyn Link,
        state: &Mutex<State>,
        stop: &AtomicBool,
        outcome: &mut Outcome,
    ) -> io::Result<()> {
        let lock = || state.lock();
        let mut shared = lock();
        let mut confirmation = Confirmation::after(&shared.sweep, self.config, &shared.census);
        while let Some(sweep) = confirmation.poll_sweep(&shared.census, Instant::now()) {
            shared.sweep = sweep;
            drop(shared);
            self.work(link, Role::Main, state, stop)?;
            shared = lock();
            outcome.probes += shared.sweep.outcome().probes;
        }
        confirmation.finish(&mut shared.census);
        Ok(())
    }

    fn work(&self, link: &mut dyn Link, role: Role, state: &Mutex<State>, stop: &AtomicBool) -> io::Result<()> {
        let mut observations = Vec::with_capacity(BATCH * READS_PER_ITERATION);
        let mut probes = Vec::with_capacity(BATCH);
        let mut unsent: Vec<Frame> = Vec::with_capacity(BATCH);
        let mut last_progress = Instant::now();
        let mut idle = false;
        while !stop.load(Ordering::Relaxed) {
            let mut backlog = role == Role::Main;
            for _ in 0..READS_PER_ITERATION {
                if !backlog {
                    break;
                }
                let received = link.receive(&mut |frame| {
                    if let Ok(observation) = Observation::parse_live(frame) {
                        observations.push(observation);
                    }
                })?;
                backlog = received == BATCH;
            }
            let dropped = if idle || backlog { link.take_dropped()? } else { 0 };
            let queued = !unsent.is_empty() || (idle && link.has_queued()?);

            let mut shared = state.lock();
            let now = Instant::now();
            for observation in observations.drain(..) {
                if let Some(ip) = observation.sought {
                    shared.sweep.note_sought(observation.mac, ip);
                }
                self.hear(&mut shared, observation, now);
                if self.borrowed.contains(observation.ip) && !self.host.owns(observation.mac) {
                    let Observation { ip, mac, .. } = observation;
                    let cause = format!("{mac} holds {ip}, the address that the probes claim: pass --source-ip");
                    return Err(io::Error::other(cause));
                }
            }
            if dropped > 0 {
                shared.dropped += u64::from(dropped);
                shared.sweep.note_dropped();
            }
            if queued {
                shared.sweep.note_queued(now);
            }
            if unsent.is_empty() {
                self.take_probes(&mut shared, &mut probes, now);
            }
            let State { sweep, census, bar, .. } = &mut *shared;
            bar.update(sweep, census, now);
            let Some(wake) = sweep.wake_at() else { return Ok(()) };
            drop(shared);

            unsent.extend(probes.drain(..).map(|probe| self.origin.frame(probe)));
            let sent = if unsent.is_empty() { 0 } else { link.send(&unsent)? };
            unsent.drain(..sent);
            if sent > 0 || !queued {
                last_progress = now;
            } else if now - last_progress > STALL_LIMIT {
                return Err(io::Error::other(format!("its send queue has not moved for {STALL_LIMIT:?}")));
            }
            let until = if unsent.is_empty() { wake.min(now + TICK) } else { now + QUEUE_FULL_PAUSE };
            idle = until > now;
            if role == Role::Sender
                && !queued
                && unsent.is_empty()
                && until > now + SENDER_IDLE_LIMIT
                && !link.has_queued()?
            {
                break;
            }
            if idle && !backlog {
                link::wait([link.socket()], Some(until))?;
            }
        }
        Ok(())
    }

    fn take_probes(&self, state: &mut State, probes: &mut Vec<Probe>, now: Instant) {
        let stamp = state.stamp(now);
        for probe in std::iter::from_fn(|| state.sweep.poll(now)).take(BATCH) {
            if let Some(position) = self.targets.position(probe.ip) {
                state.asked_at[position as usize] = stamp;
            }
            probes.push(probe);
        }
    }

    fn hear(&self, state: &mut State, observation: Observation, now: Instant) {
        let Some(position) = self.targets.position(observation.ip) else { return };
        if self.host.owns(observation.mac) {
            return;
        }
        let asked_at = state.asked_at[position as usize];
        let solicited = observation.reply_to == Some(self.interface.mac) && asked_at != 0;
        let rtt = solicited.then(|| Duration::from_micros(state.stamp(now).wrapping_sub(asked_at).into()));
        state.sweep.hear(&observation, solicited);
        let known = state.census.heard();
        // The error can be ignored, since the census itself records that it overflowed.
        let _ = state.census.hear(&Observation { vlan: self.vlan, ..observation }, rtt);
        if solicited && state.census.heard() > known {
            state.sweep.note_newcomer(now);
        }
    }
}

impl State {
    /// Microseconds since the scan began, and never zero. The value wraps every 71 minutes, far beyond any round trip.
    fn stamp(&self, now: Instant) -> u32 {
        ((now - self.began).as_micros() as u32).max(1)
    }
}

//! Following the agent's object. Its settings and rescan requests go to the scanner, and a restarted agent may resume
//! from its status.

use std::{collections::BTreeMap, sync::Arc};

use arpscope_api::{
    Report, WITH_DEFAULTS,
    safety::{Assignment, Fallback},
};
use arpscope_model::{Change, Event, EventKind};
use arpscope_notation::text::shortened;
use arpscope_scan::Now;

use super::{
    absence::Predecessor,
    checkpoint::Checkpoint,
    clock,
    conditions::says_rolled_back,
    publisher::Publisher,
    report::{ObjectRef, Outbox, Stored},
    resume::{self, last_change},
    scanner::now,
    settings::Priorities,
    shared::Shared,
};

/// One version of the object's spec.
#[derive(PartialEq)]
struct Spec {
    uid: Option<String>,
    generation: Option<i64>,
    /// None while the agent waits for the controller to complete the settings.
    assignment: Option<Result<Assignment, String>>,
}

/// A restart that takes at most this many seconds must cause no write of its own.
const QUICK_RESTART: i64 = 120;
/// The controller misses an agent within this many seconds.
const NOTICED_WITHIN: i64 = 60;

pub(super) struct Follower<'a> {
    shared: &'a Shared,
    publisher: &'a Publisher,
    outbox: Arc<Outbox>,
    /// The checkpoint to resume from. It is taken when the agent starts watching.
    checkpoint: Option<Checkpoint>,
    /// The latest spec. None before the first contact.
    spec: Option<Spec>,
    /// The token of the latest rescan.
    rescan: Option<String>,
    predecessor: Predecessor,
    /// When this process began to watch. None until it has.
    started_at: Option<i64>,
    has_noted_absence: bool,
    requires_defaults: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        publisher: &'a Publisher,
        outbox: Arc<Outbox>,
        checkpoint: Option<Checkpoint>,
        predecessor: Predecessor,
        requires_defaults: bool,
    ) -> Self {
        shared.journal().log.continue_from(checkpoint.as_ref().map(Checkpoint::journal).unwrap_or_default());
        let declared_macs = checkpoint.as_ref().map(|saved| saved.declared_macs.clone()).unwrap_or_default();
        set_priorities(shared, Priorities { declared_macs, ..Priorities::default() });
        Self {
            predecessor,
            started_at: None,
            shared,
            publisher,
            outbox,
            checkpoint,
            spec: None,
            rescan: None,
            has_noted_absence: false,
            requires_defaults,
        }
    }

    /// Starts watching with whatever is known by now, unless the agent has started already.
    pub(super) fn start(&mut self) {
        if self.publisher.last().is_none() {
            let known_until = self.predecessor.kept_until();
            self.note_absence(known_until, true);
            self.resume(None, known_until, now());
            self.publisher.publish();
        }
    }

    /// If an earlier agent ran here, records in the journal that nothing is known from `since` until this one started.
    fn note_absence(&mut self, since: Option<i64>, is_worth_a_write: bool) {
        let Some(since) = since.filter(|_| !self.has_noted_absence) else { return };
        let at = self.started_at.unwrap_or_else(|| clock::now().as_second());
        let absence = Event { since: Some(since.min(at)), ..Event::new(at, Change::Unobserved { segment: None }) };
        let log = &mut self.shared.journal().log;
        if is_worth_a_write || at - since > QUICK_RESTART {
            log.push(&absence);
        } else if at > since {
            log.note_short_absence(absence);
        }
        self.has_noted_absence = true;
    }

    /// Handles a version of the object that was read from the API server.
    pub(super) fn on_object(&mut self, object_ref: &ObjectRef, object: &Stored) {
        let uid = object.metadata.uid.clone();
        let generation = object.metadata.generation;
        self.settle_clock();
        let now = now();
        let lacks_defaults = |assignment: &Assignment| {
            self.requires_defaults && !assignment.hash.as_ref().is_some_and(|hash| hash.ends_with(WITH_DEFAULTS))
        };
        let assignment = object_ref.assignment(object).filter(|read| !read.as_ref().is_ok_and(lacks_defaults));
        let spec = Spec { uid, generation, assignment };
        let is_new_spec = self.spec.as_ref() != Some(&spec);
        if is_new_spec {
            set_priorities(self.shared, object_ref.priorities(object));
            match self.spec.as_ref().map(|old| (&old.uid, &old.assignment) != (&spec.uid, &spec.assignment)) {
                None => self.on_first_contact(&spec, object, now),
                Some(true) => self.on_new_settings(&spec, now),
                Some(false) => self.shared.scanner().replan(BTreeMap::new(), now),
            }
            self.spec = Some(spec);
            if let Some(site) = object_ref.site(object) {
                self.follow_site(site, now);
            }
        }
        let has_erased = self.publisher.erase(&object_ref.erasures(object), now);
        let is_new_request = self.publisher.serve_backlog(object.backlog_request());

        let token = object.rescan_token().map(|token| shortened(token, 256).into_owned());
        let is_new_rescan = token.is_some() && token != self.rescan;
        if is_new_rescan {
            let reported = self.publisher.last().and_then(|last| last.rescan.clone());
            let mut scanner = self.shared.scanner();
            // If an earlier process already accepted this rescan, the sweeps keep their places and don't restart.
            if reported.map(|rescan| rescan.token) != token {
                scanner.restart_sweeps(now);
            }
            scanner.start_rescan(now);
            self.rescan = token;
        }
        if is_new_spec || has_erased || is_new_rescan || is_new_request {
            self.publisher.acknowledge(generation, self.rescan.clone());
            self.publisher.publish();
        }
    }

    /// Goes over to the cluster's time, and corrects the times that were given before.
    fn settle_clock(&mut self) {
        let mut scanner = self.shared.scanner();
        let Some(shift) = clock::settle() else { return };
        tracing::info!(seconds = shift.by, "correcting the times that were given before the API server answered");
        scanner.shift_times(shift);
        self.shared.journal().log.shift_times(shift);
        self.publisher.shift_times(shift);
        for time in [&mut self.started_at, &mut self.predecessor.handed_over_at].into_iter().flatten() {
            *time = shift.apply(*time);
        }
    }

    /// A node that has been moved to another Site is on another LAN, where the machines that it knows never were.
    fn follow_site(&self, site: String, now: Now) {
        if self.publisher.set_site(site) {
            tracing::info!("the node has been moved to another Site, so its inventory starts afresh");
            let mut scanner = self.shared.scanner();
            scanner.start_afresh(now);
            scanner.start_settings_check(now);
            let mut journal = self.shared.journal();
            journal.log.start_afresh(now.unix);
            journal.resume_from(&[]);
        }
    }

    fn on_new_settings(&self, spec: &Spec, now: Now) {
        let mut scanner = self.shared.scanner();
        if let Some(assignment) = spec.assignment.clone() {
            scanner.failsafe.on_assignment(assignment, now.mono);
        }
        scanner.replan(BTreeMap::new(), now);
        scanner.start_settings_check(now);
    }

    fn on_first_contact(&mut self, spec: &Spec, object: &Stored, now: Now) {
        let status = object.report();
        self.shared
            .journal()
            .log
            .continue_from(status.as_ref().map(|status| status.journal.clone()).unwrap_or_default());
        let reporting_until = object.reporting_until();
        let mut watched_until = self.predecessor.known_until(status.as_ref().and_then(last_change), reporting_until);
        if self.predecessor.saved_at.is_none() && reporting_until.is_none() {
            // The controller has yet to miss the earlier agent, so that can't have been gone for long.
            watched_until = watched_until.map(|until| until.max(now.unix - NOTICED_WITHIN));
        }
        self.note_absence(watched_until, reporting_until.is_some());
        let mut scanner = self.shared.scanner();
        let last = self.publisher.last();
        let only_listened = last.is_some() && scanner.failsafe.state().in_force.is_none();
        if let Some(rollback) = status.as_ref().and_then(|status| reported_rollback(status, spec)) {
            scanner.failsafe.inherit(rollback);
        }
        if let Some(assignment) = spec.assignment.clone() {
            scanner.failsafe.on_assignment(assignment, now.mono);
        }
        drop(scanner);

        // The devices that the agent overheard before it had settings are new to this process, but not to the cluster.
        if only_listened {
            self.outbox.discard(EventKind::DeviceDiscovered.name());
        }
        let known_until = match &last {
            Some(last) => last_change(last),
            None => self.checkpoint.as_ref().and_then(Checkpoint::last_change),
        };
        match status.filter(|status| only_listened || last_change(status) >= known_until) {
            None if last.is_some() => self.shared.scanner().replan(BTreeMap::new(), now),
            status => self.resume(status, watched_until, now),
        }
        self.shared.scanner().start_settings_check(now);
    }

    /// Resumes from the checkpoint and from `status`, which must be no older than the checkpoint. The earlier agent watched
    /// until `watched_until`.
    fn resume(&mut self, status: Option<Report>, watched_until: Option<i64>, now: Now) {
        self.started_at.get_or_insert(now.unix);
        let is_exact = self.checkpoint.as_ref().is_some_and(|saved| saved.last_heard() >= watched_until);
        let asked_at = self.checkpoint.as_mut().map(|saved| std::mem::take(&mut saved.asked_at)).unwrap_or_default();
        let servers = self.checkpoint.as_mut().map(|saved| std::mem::take(&mut saved.dhcp_servers)).unwrap_or_default();
        let (saved, saved_report) = self.checkpoint.take().map(Checkpoint::into_parts).unwrap_or_default();
        let mut inventories = resume::with_status(saved, status.as_ref());
        let journal = self.shared.journal();
        resume::catch_up(
            &mut inventories,
            journal.log.backlog.entries().iter().filter_map(|entry| entry.line.parse().ok()),
        );
        drop(journal);
        let earlier = status.unwrap_or(saved_report);
        let settings = self.shared.scanner().failsafe.effective();
        if let Some((until, settings)) = watched_until.filter(|_| !is_exact).zip(settings) {
            resume::assume_answered(&mut inventories, &earlier, until.min(now.unix), settings.settings().offline_after);
        }
        let remembered = resume::remembered(inventories);
        self.publisher.resume_from(earlier.clone());
        let mut scanner = self.shared.scanner();
        scanner.replan(remembered, now);
        scanner.resume_identities(&earlier, asked_at, now);
        scanner.resume_faults(&earlier, &servers, now);
    }
}

fn set_priorities(shared: &Shared, priorities: Priorities) {
    shared.journal().log.declared = priorities.declared_macs.clone();
    shared.scanner().priorities = priorities;
}

/// The rollback that was in force for an earlier agent, according to the status that it wrote.
fn reported_rollback(status: &Report, spec: &Spec) -> Option<Fallback> {
    if status.rollback.is_some() {
        return status.rollback.clone();
    }
    // Agents of the first release report no `rollback`. They set only a condition, which means that they rejected the
    // spec that they last read.
    let refuses_this_spec = says_rolled_back(&status.conditions) && status.observed_generation == spec.generation;
    let rejected = spec.assignment.clone()?.ok().filter(|_| refuses_this_spec)?;
    Some(Fallback::new(None, Some(rejected)))
}

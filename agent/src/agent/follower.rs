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
    checkpoint::Checkpoint,
    conditions::says_rolled_back,
    publisher::Publisher,
    report::{ObjectRef, Outbox, Stored},
    resume::{self, last_change},
    scanner::now,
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

/// A restart that takes at most this many seconds does not count as a gap in the history, and must cause no write.
const QUICK_RESTART: i64 = 120;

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
    has_noted_absence: bool,
    requires_defaults: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        publisher: &'a Publisher,
        outbox: Arc<Outbox>,
        checkpoint: Option<Checkpoint>,
        requires_defaults: bool,
    ) -> Self {
        shared.journal().log.continue_from(checkpoint.as_ref().map(Checkpoint::journal).unwrap_or_default());
        Self {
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
            self.note_absence(None);
            self.resume(None, now());
            self.publisher.publish();
        }
    }

    /// If an earlier agent process ran here, records in the journal that nothing was observed since it last watched.
    fn note_absence(&mut self, status: Option<&Report>) {
        let saved = self.checkpoint.as_ref().and_then(Checkpoint::last_heard);
        if let Some(since) = saved.max(status.and_then(last_change)) {
            let at = arpscope_api::now().as_second();
            let absence = Event { since: Some(since), ..Event::new(at, Change::Unobserved { segment: None }) };
            self.shared.journal().log.push(&absence);
            self.has_noted_absence = true;
        }
    }

    /// Handles a version of the object that was read from the API server.
    pub(super) fn on_object(&mut self, object_ref: &ObjectRef, object: &Stored) {
        let uid = object.metadata.uid.clone();
        let generation = object.metadata.generation;
        let now = now();
        let lacks_defaults = |assignment: &Assignment| {
            self.requires_defaults && !assignment.hash.as_ref().is_some_and(|hash| hash.ends_with(WITH_DEFAULTS))
        };
        let assignment = object_ref.assignment(object).filter(|read| !read.as_ref().is_ok_and(lacks_defaults));
        let spec = Spec { uid, generation, assignment };
        let is_new_spec = self.spec.as_ref() != Some(&spec);
        if is_new_spec {
            self.shared.scanner().priorities = object_ref.priorities(object);
            match self.spec.as_ref().map(|old| (&old.uid, &old.assignment) != (&spec.uid, &spec.assignment)) {
                None => self.on_first_contact(&spec, object, now),
                Some(true) => self.on_new_settings(&spec, now),
                Some(false) => self.shared.scanner().replan(BTreeMap::new(), now),
            }
            self.spec = Some(spec);
        }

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
        if is_new_spec || is_new_rescan {
            self.publisher.acknowledge(generation, self.rescan.clone());
            self.publisher.publish();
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
        // The controller may have been down too, and so may not have marked the status as stale.
        let saved_at = self.checkpoint.as_ref().and_then(Checkpoint::last_heard);
        let was_long_away = saved_at.is_some_and(|at| arpscope_api::now().as_second() - at > QUICK_RESTART);
        if !self.has_noted_absence && (was_long_away || object.is_marked_stale()) {
            self.note_absence(status.as_ref());
        }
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
            status => self.resume(status, now),
        }
        self.shared.scanner().start_settings_check(now);
    }

    /// Resumes from the checkpoint and from `status`, which must be no older than the checkpoint.
    fn resume(&mut self, status: Option<Report>, now: Now) {
        let asked_at = self.checkpoint.as_mut().map(|saved| std::mem::take(&mut saved.asked_at)).unwrap_or_default();
        let (saved, saved_report) = self.checkpoint.take().map(Checkpoint::into_parts).unwrap_or_default();
        let remembered = resume::remembered(saved, status.as_ref());
        let earlier = status.unwrap_or(saved_report);
        self.publisher.resume_from(earlier.clone());
        let mut scanner = self.shared.scanner();
        scanner.replan(remembered, now);
        scanner.resume_identities(&earlier, asked_at, now);
    }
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

//! Following the agent's object: its settings and rescans go to the scanner, and its status may be resumed from.

use std::{collections::BTreeMap, sync::Arc};

use arpscope_api::{
    Report,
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
    /// None while an Arpscan's scanner waits for the controller.
    assignment: Option<Result<Assignment, String>>,
}

/// A restart that takes fewer seconds is no gap in the history, and must write nothing.
const QUICK_RESTART: i64 = 120;

pub(super) struct Follower<'a> {
    shared: &'a Shared,
    publisher: &'a Publisher,
    outbox: Arc<Outbox>,
    /// What to resume from, until the agent starts watching.
    checkpoint: Option<Checkpoint>,
    /// The latest spec. None before the first contact.
    spec: Option<Spec>,
    /// The token of the latest rescan.
    rescan: Option<String>,
    has_noted_absence: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        publisher: &'a Publisher,
        outbox: Arc<Outbox>,
        checkpoint: Option<Checkpoint>,
    ) -> Self {
        shared.journal().log.follow(checkpoint.as_ref().map(Checkpoint::journal).unwrap_or_default());
        Self { shared, publisher, outbox, checkpoint, spec: None, rescan: None, has_noted_absence: false }
    }

    /// Starts watching with whatever is known by now, unless it has started already.
    pub(super) fn start(&mut self) {
        if self.publisher.last().is_none() {
            self.note_absence(None);
            self.resume(None, now());
            self.publisher.publish();
        }
    }

    /// Puts the time since an earlier process last watched into the journal, if there was one.
    fn note_absence(&mut self, status: Option<&Report>) {
        let saved = self.checkpoint.as_ref().and_then(Checkpoint::last_heard);
        if let Some(since) = saved.max(status.and_then(last_change)) {
            let at = arpscope_api::now().as_second();
            let absence = Event { since: Some(since), ..Event::new(at, Change::Unobserved { segment: None }) };
            self.shared.journal().log.push(&absence);
            self.has_noted_absence = true;
        }
    }

    /// Takes in a version of the object.
    pub(super) fn on_object(&mut self, object_ref: &ObjectRef, object: &Stored) {
        let (uid, generation, now) = (object.metadata.uid.clone(), object.metadata.generation, now());
        let spec = Spec { uid, generation, assignment: object_ref.assignment(object) };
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
            // A rescan that an earlier process took on is no reason to lose the sweep's place.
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
        self.shared.journal().log.follow(status.as_ref().map(|status| status.journal.clone()).unwrap_or_default());
        // The controller may have been down too, and so have marked nothing.
        let saved_at = self.checkpoint.as_ref().and_then(Checkpoint::last_heard);
        let was_long_away = saved_at.is_some_and(|at| arpscope_api::now().as_second() - at > QUICK_RESTART);
        if !self.has_noted_absence && (was_long_away || object.is_marked_stale()) {
            self.note_absence(status.as_ref());
        }
        let (mut scanner, last) = (self.shared.scanner(), self.publisher.last());
        let only_listened = last.is_some() && scanner.failsafe.state().in_force.is_none();
        if let Some(rollback) = status.as_ref().and_then(|status| reported_rollback(status, spec)) {
            scanner.failsafe.inherit(rollback);
        }
        if let Some(assignment) = spec.assignment.clone() {
            scanner.failsafe.on_assignment(assignment, now.mono);
        }
        drop(scanner);

        // What it overheard while it had no settings is new to this process, not to the cluster.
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

    /// Resumes from the checkpoint, and from a status that is no older.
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

/// The rollback that an earlier agent was in.
fn reported_rollback(status: &Report, spec: &Spec) -> Option<Fallback> {
    if status.rollback.is_some() {
        return status.rollback.clone();
    }
    // The first release's agents say only that they refuse the spec that they last read.
    let refuses_this_spec = says_rolled_back(&status.conditions) && status.observed_generation == spec.generation;
    let rejected = spec.assignment.clone()?.ok().filter(|_| refuses_this_spec)?;
    Some(Fallback::new(None, Some(rejected)))
}

//! The agent's state: specs and memories go into the scanner, and reports come out of it.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use arpscope_api::{AgentInfo, Report, Rescan};
use arpscope_notation::text::shortened;
use arpscope_scan::Vendors;

use super::{
    checkpoint::Checkpoint,
    conditions::{conditions, says_rolled_back},
    journal::{self, Journal},
    report::{Outbox, Stored, Subject},
    scanner::{Pause, Scanner, now},
    settings::Assignment,
    snapshot::{Snapshot, remembered},
    trial::Trial,
};

pub(super) struct State {
    pub(super) scanner: Scanner,
    pub(super) vendors: Arc<Vendors>,
    journal: Journal,
    outbox: Arc<Outbox>,
    /// The last report, or before the first the one to resume from.
    last: Arc<Report>,
    started: bool,
    /// The object that the settings came from, and how far its latest spec has been tried.
    basis: Option<Basis>,
    /// The latest rescan, and when it began.
    rescan: Option<(String, Instant)>,
    in_pod: bool,
}

struct Basis {
    uid: Option<String>,
    generation: Option<i64>,
    assignment: Option<Result<Assignment, String>>,
    trial: Trial,
}

/// The time of a report's latest change of state.
fn freshness(report: &Report) -> Option<jiff::Timestamp> {
    let devices = report.interfaces.values().flat_map(|watched| watched.devices.values());
    devices.flat_map(|device| device.holders()).map(|(_, holder)| holder.since).max()
}

impl State {
    pub(super) fn new(
        scanner: Scanner,
        vendors: Vendors,
        checkpointed: Arc<Report>,
        outbox: Arc<Outbox>,
        sends_events: bool,
    ) -> Self {
        Self {
            scanner,
            vendors: Arc::new(vendors),
            journal: Journal::new(sends_events.then(|| outbox.clone()), Instant::now()),
            outbox,
            last: checkpointed,
            started: false,
            basis: None,
            rescan: None,
            in_pod: std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        }
    }

    /// Starts watching with whatever is known by now, unless it has started already.
    pub(super) fn start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.resume_from(self.last.clone());
        }
    }

    fn resume_from(&mut self, report: Arc<Report>) {
        self.journal.recent = report.recent_changes.iter().cloned().collect();
        self.scanner.replan(remembered(&report), now());
        self.last = report;
    }

    /// Takes in a version of the agent's object, and says whether it changed anything.
    pub(super) fn follow(&mut self, subject: &Subject, object: &Stored) -> bool {
        let (uid, generation) = (object.metadata.uid.clone(), object.metadata.generation);
        let assignment = subject.assignment(object);
        let same = |it: &Basis| (&it.uid, it.generation, &it.assignment) == (&uid, generation, &assignment);
        let (first_contact, respecified) = (self.basis.is_none(), !self.basis.as_ref().is_some_and(same));
        let now = now();
        if respecified {
            let only_listened = self.started && self.scanner.settings.kept.in_force.is_none();
            assignment.clone().into_iter().for_each(|assignment| self.scanner.settings.offer(assignment, now.mono));
            if first_contact {
                self.meet(object, only_listened);
            } else {
                self.scanner.replan(BTreeMap::new(), now);
                self.scanner.start_sweeps(now);
            }
            self.basis = Some(Basis { uid, generation, assignment, trial: Trial::begin(&self.scanner, now) });
        }
        let token = object.rescan_token().map(|token| shortened(token, 256).into_owned());
        let token = token.filter(|token| self.rescan.as_ref().is_none_or(|(last, _)| last != token));
        if let Some(token) = &token {
            self.rescan = Some((token.clone(), now.mono));
            self.scanner.start_sweeps(now);
        }
        respecified || token.is_some()
    }

    /// Resumes from the status or from the checkpoint, whichever is newer.
    fn meet(&mut self, object: &Stored, only_listened: bool) {
        let stored = object.report();
        if stored
            .as_ref()
            .is_some_and(|it| says_rolled_back(&it.conditions) && it.observed_generation == object.metadata.generation)
        {
            self.scanner.settings.inherit_rollback();
        }
        // What it overheard while it had no settings is new to this process, not to the cluster.
        if only_listened {
            self.outbox.discard(journal::reason(arpscope_model::ChangeKind::Discovered));
        }
        let newer = stored.filter(|stored| only_listened || freshness(stored) >= freshness(&self.last));
        match (newer, std::mem::replace(&mut self.started, true)) {
            (Some(report), _) => self.resume_from(Arc::new(report)),
            (None, false) => self.resume_from(self.last.clone()),
            (None, true) => self.scanner.replan(BTreeMap::new(), now()),
        }
    }

    /// One turn of the scanner's thread. Says whether a report may now differ.
    pub(super) fn turn(&mut self) -> (Pause, bool) {
        let before = (self.scanner.stamp(), self.is_tried());
        let mut pause = self.scanner.turn();
        if let Some(Basis { trial, .. }) = &mut self.basis {
            trial.advance(&mut self.scanner, now());
            pause.until = pause.until.into_iter().chain(trial.wake_at()).min();
        }
        let changed = self.record_changes();
        (pause, changed || (self.scanner.stamp(), self.is_tried()) != before)
    }

    fn is_tried(&self) -> bool {
        self.basis.as_ref().is_some_and(|basis| basis.trial.has_passed())
    }

    fn record_changes(&mut self) -> bool {
        let mut any = false;
        for segment in &mut self.scanner.segments {
            segment.metrics.count_sweep(&segment.monitor);
            for change in segment.monitor.take_changes() {
                segment.metrics.count_change(journal::reason(change.kind));
                self.journal.record(segment.key(), &change, &self.vendors, Instant::now());
                any = true;
            }
        }
        any
    }

    /// The report as things stand, with what else a checkpoint holds. None before the start.
    pub(super) fn checkpoint(&mut self) -> Option<Checkpoint> {
        if !self.started {
            return None;
        }
        self.record_changes();
        let snapshot = Snapshot::take(&self.scanner.segments, &self.vendors, &self.last);
        let generation = self.basis.as_ref().map_or(self.last.observed_generation, |basis| basis.generation);
        let rescan = self.rescan.as_ref().map(|(token, began)| {
            let done_before = self.last.rescan.as_ref().is_some_and(|last| last.token == *token && last.done);
            Rescan { token: token.clone(), done: done_before || self.scanner.has_swept_since(*began) }
        });
        let settings = self.scanner.settings.kept.clone();
        let report = Report {
            agent: Some(AgentInfo { version: env!("CARGO_PKG_VERSION").to_owned(), pod: self.in_pod }),
            applied_hash: settings.in_force.as_ref().and_then(|assignment| assignment.hash.clone()),
            observed_generation: generation,
            swept_generation: if self.is_tried() { generation } else { self.last.swept_generation },
            rescan: rescan.or_else(|| self.last.rescan.clone()),
            conditions: conditions(&self.scanner, &snapshot, &self.last.conditions),
            summary: Some(snapshot.summary),
            recent_changes: self.journal.recent.iter().cloned().collect(),
            interfaces: snapshot.interfaces,
        };
        if report != *self.last {
            self.last = Arc::new(report);
        }
        Some(Checkpoint::new(settings, self.scanner.default_interface.clone(), self.last.clone()))
    }
}

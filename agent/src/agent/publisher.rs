//! Building the report, and passing it on when it differs from the last.

use std::{
    cell::RefCell,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{AgentInfo, BacklogPart, Erasure, Report, Rescan, Sequence};
use arpscope_model::timestamp;
use arpscope_scan::Now;
use tokio::sync::watch;

use super::{
    checkpoint::Checkpoint,
    clock::{self, Shift},
    conditions::conditions,
    overview::overview,
    shared::Shared,
    snapshot::Snapshot,
    unwatched::stopped_watching,
};

/// Changes that follow each other this closely are combined into one report.
const COALESCE: Duration = Duration::from_millis(100);

/// The requests from the agent's object that the report acknowledges.
#[derive(Default)]
struct Requested {
    /// None before the first contact.
    generation: Option<i64>,
    /// The token of the latest rescan.
    rescan: Option<String>,
    /// The node's latest Site.
    site: Option<String>,
    /// The part of the backlog that a reader asks for.
    backlog: Option<BacklogPart>,
    /// The ids of the erasures that this process has carried out.
    erased: Vec<String>,
}

/// Builds and publishes reports. The publisher lives on the async thread, whose tasks all borrow it.
pub(super) struct Publisher {
    shared: Arc<Shared>,
    /// The last report, or the one that was resumed from. None until the agent starts watching.
    last: RefCell<Option<Arc<Report>>>,
    requested: RefCell<Requested>,
    /// Publishes every report that differs from the one before.
    reports: watch::Sender<Option<Arc<Report>>>,
    /// Signals after every build, even if the report is unchanged, since the checkpoint holds more than the report
    /// does.
    built: watch::Sender<()>,
    agent: AgentInfo,
}

impl Publisher {
    pub(super) fn new(shared: Arc<Shared>, agent: AgentInfo) -> Self {
        Self {
            shared,
            last: RefCell::default(),
            requested: RefCell::default(),
            reports: watch::Sender::default(),
            built: watch::Sender::default(),
            agent,
        }
    }

    pub(super) fn reports(&self) -> watch::Receiver<Option<Arc<Report>>> {
        self.reports.subscribe()
    }

    pub(super) fn built(&self) -> watch::Receiver<()> {
        self.built.subscribe()
    }

    pub(super) fn last(&self) -> Option<Arc<Report>> {
        self.last.borrow().clone()
    }

    /// Continues from an earlier report, so that nothing in that report is written again.
    pub(super) fn resume_from(&self, report: Report) {
        self.shared.journal().resume_from(&report.recent_changes);
        self.last.replace(Some(Arc::new(report)));
    }

    pub(super) fn acknowledge(&self, generation: Option<i64>, rescan: Option<String>) {
        let mut requested = self.requested.borrow_mut();
        requested.generation = generation;
        requested.rescan = rescan;
    }

    /// Has reports name this Site. Returns true if they named another, whose findings must then be forgotten.
    pub(super) fn set_site(&self, site: String) -> bool {
        let has_moved = self.last().is_some_and(|last| last.site.as_ref().is_some_and(|former| *former != site));
        let mut requested = self.requested.borrow_mut();
        requested.site = Some(site);
        if let Some(last) = self.last.borrow_mut().as_mut().filter(|_| has_moved) {
            Arc::make_mut(last).forget_findings();
            requested.backlog = None;
        }
        has_moved
    }

    /// Has reports carry the backlog from this number on, or none of it. Returns whether that is a change.
    pub(super) fn serve_backlog(&self, from: Option<Sequence>) -> bool {
        let served = &mut self.requested.borrow_mut().backlog;
        let is_new = served.as_ref().map(|part| part.from) != from;
        if is_new {
            *served = from.map(|from| self.shared.journal().log.backlog.part(from));
        }
        is_new
    }

    /// Forgets the machines of those markers that are new. Returns whether the markers have changed.
    pub(super) fn erase(&self, erasures: &[Erasure], now: Now) -> bool {
        let requested = &mut *self.requested.borrow_mut();
        for erasure in erasures.iter().filter(|erasure| !requested.erased.contains(&erasure.id)) {
            let mut scanner = self.shared.scanner();
            scanner.erase(erasure, now);
            let mut journal = self.shared.journal();
            drop(scanner);
            journal.erase(erasure);
            requested.backlog = requested.backlog.as_ref().map(|part| journal.log.backlog.part(part.from));
            self.shared.erased.notify_one();
        }
        let ids = Vec::from_iter(erasures.iter().map(|erasure| erasure.id.clone()));
        std::mem::replace(&mut requested.erased, ids) != requested.erased
    }

    /// Corrects the times in the last report that later ones build on.
    pub(super) fn shift_times(&self, shift: Shift) {
        let mut last = self.last.borrow_mut();
        let Some(last) = last.as_mut().map(Arc::make_mut) else { return };
        let devices = last.interfaces.values_mut().flat_map(|watched| watched.devices.values_mut());
        let sinces = devices
            .flat_map(|device| device.others.values_mut().chain([&mut device.holder]))
            .map(|holder| &mut holder.since);
        for time in sinces.chain(last.conditions.iter_mut().map(|condition| &mut condition.last_transition_time.0)) {
            *time = timestamp(shift.apply(time.as_second()));
        }
        self.shared.journal().shift_recent(shift);
    }

    pub(super) fn publish(&self) {
        let Some(last) = self.last() else { return };
        let report = Arc::new(self.build(&last));
        if self.reports.borrow().as_ref() != Some(&report) {
            self.shared.metrics.show_devices(&report);
            self.last.replace(Some(report.clone()));
            self.reports.send_replace(Some(report));
        }
        self.built.send_replace(());
    }

    pub(super) async fn publish_on_change(&self) {
        loop {
            self.shared.changed.notified().await;
            let began = Instant::now();
            self.publish();
            // Building the report of a huge inventory is slow. The pause limits building to a twentieth of the time.
            tokio::time::sleep(COALESCE.max(began.elapsed() * 20)).await;
        }
    }

    /// A checkpoint of the current state. None until the agent starts watching.
    pub(super) fn checkpoint(&self) -> Option<Checkpoint> {
        let places = self.shared.scanner().places();
        let asked_at = self.shared.scanner().asked_at();
        let declared_macs = self.shared.scanner().priorities.declared_macs.clone();
        let servers = self.shared.scanner().known_servers();
        let checkpoint = Checkpoint::new(self.shared.copy(), places, &*self.last()?);
        Some(checkpoint.with_machines(asked_at, declared_macs).with_dhcp_servers(servers))
    }

    fn build(&self, last: &Report) -> Report {
        let copy = self.shared.copy();
        let mut requested = self.requested.borrow_mut();
        let snapshot = Snapshot::new(&copy, &self.shared.vendors, &self.shared.rules, last);
        for segment in self.shared.scanner().segments() {
            if let Some(counts) = snapshot.counts.get(segment.key()) {
                segment.metrics.show(&segment.monitor, counts);
                segment.metrics.show_faults(&snapshot.faults);
            }
        }

        let mut journal = self.shared.journal();
        let at = clock::now().as_second();
        journal.log.begin(at);
        journal.log.compare(&last.interfaces, &snapshot.interfaces, at);
        if copy.keeps_no_names {
            journal.log.erase_names();
            // A name can't be told from the rest of a sentence, so the lines from before are dropped whole.
            if !last.keeps_no_names {
                journal.resume_from(&[]);
                requested.backlog = requested.backlog.as_ref().map(|part| journal.log.backlog.part(part.from));
            }
        }
        let recent_changes = journal.recent();
        let journal_entries = journal.log.entries();
        drop(journal);

        let generation = requested.generation.or(last.observed_generation);
        let rescan = requested.rescan.as_ref().map(|token| {
            let was_done = last.rescan.as_ref().is_some_and(|last| last.token == *token && last.done);
            Rescan { token: token.clone(), done: was_done || copy.rescan_done }
        });
        let mut report = Report {
            agent: Some(self.agent.clone()),
            site: requested.site.clone().or_else(|| last.site.clone()),
            backlog: requested.backlog.clone(),
            applied_hash: copy.settings.in_force.as_ref().and_then(|assignment| assignment.hash.clone()),
            observed_generation: generation,
            swept_generation: if copy.settings_checked { generation } else { last.swept_generation },
            rescan: rescan.or_else(|| last.rescan.clone()),
            conditions: conditions(&copy, &snapshot, &last.conditions),
            rollback: snapshot.rollback,
            summary: Some(snapshot.summary),
            faults: snapshot.faults,
            overview: None,
            keeps_no_names: copy.keeps_no_names,
            erased: requested.erased.clone(),
            recent_changes,
            journal: journal_entries,
            interfaces: snapshot.interfaces,
        };
        if let Some(condition) = stopped_watching(last, &report, clock::now()) {
            if !last.conditions.contains(&condition) {
                tracing::warn!("{}", condition.message);
            }
            report.conditions.push(condition);
        }
        report.overview = Some(overview(&report));
        report
    }
}

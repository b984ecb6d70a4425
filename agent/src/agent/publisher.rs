//! Building the report, and passing it on when it differs from the last.

use std::{
    cell::RefCell,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{AgentInfo, Report, Rescan};
use tokio::sync::watch;

use super::{
    checkpoint::Checkpoint, conditions::conditions, overview::overview, shared::Shared, snapshot::Snapshot,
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
        self.requested.replace(Requested { generation, rescan });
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
        Some(Checkpoint::new(self.shared.copy(), places, &*self.last()?).with_asked_at(asked_at))
    }

    fn build(&self, last: &Report) -> Report {
        let copy = self.shared.copy();
        let requested = self.requested.borrow();
        let snapshot = Snapshot::new(&copy, &self.shared.vendors, &self.shared.rules, last);
        for segment in self.shared.scanner().segments() {
            if let Some(counts) = snapshot.counts.get(segment.key()) {
                segment.metrics.show(&segment.monitor, counts);
            }
        }

        let mut journal = self.shared.journal();
        let at = arpscope_api::now().as_second();
        journal.log.begin(at);
        journal.log.compare(&last.interfaces, &snapshot.interfaces, at);
        if copy.keeps_no_names {
            journal.log.erase_names();
            // A name can't be told from the rest of a sentence, so the lines from before are dropped whole.
            if !last.keeps_no_names {
                journal.resume_from(&[]);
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
            applied_hash: copy.settings.in_force.as_ref().and_then(|assignment| assignment.hash.clone()),
            observed_generation: generation,
            swept_generation: if copy.settings_checked { generation } else { last.swept_generation },
            rescan: rescan.or_else(|| last.rescan.clone()),
            conditions: conditions(&copy, &snapshot, &last.conditions),
            rollback: snapshot.rollback,
            summary: Some(snapshot.summary),
            overview: None,
            keeps_no_names: copy.keeps_no_names,
            recent_changes,
            journal: journal_entries,
            interfaces: snapshot.interfaces,
        };
        if let Some(condition) = stopped_watching(last, &report, arpscope_api::now()) {
            if !last.conditions.contains(&condition) {
                tracing::warn!("{}", condition.message);
            }
            report.conditions.push(condition);
        }
        report.overview = Some(overview(&report));
        report
    }
}

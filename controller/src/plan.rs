//! The result of a reconcile: the writes to make, and when to reconcile again.

use arpscope_api::{Handle, Notice, Write};
use jiff::Timestamp;

use crate::{config::NAME, kind::ChildKey};

/// Writes that are sent in order. The step stops at the first write that fails.
#[derive(Debug, Default)]
pub(crate) struct Step {
    /// If set, the step runs only if the API server confirms that this Node does not exist. The cache may be out of
    /// date.
    pub(crate) unless_node_exists: Option<String>,
    pub(crate) writes: Vec<Write>,
}

/// The steps of one reconcile, which don't depend on each other. An object that is up to date has no steps.
#[derive(Debug, Default)]
pub(crate) struct ReconcilePlan {
    pub(crate) steps: Vec<Step>,
    /// The child objects that the reconciled object wants or is removing. A change to one of them triggers another
    /// reconcile.
    pub(crate) children: Vec<ChildKey>,
    /// When to reconcile again, because time alone will change the result.
    pub(crate) requeue_at: Option<Timestamp>,
}

impl ReconcilePlan {
    pub(crate) fn write(&mut self, write: Option<Write>) {
        self.write_with_events(write, []);
    }

    /// Adds a write and its Events. The Events are sent only after the write succeeds, or a retry would send them
    /// twice.
    pub(crate) fn write_with_events(
        &mut self,
        write: Option<Write>,
        events: impl IntoIterator<Item = (Handle, Notice)>,
    ) {
        let Some(write) = write else { return };
        let events = events.into_iter().map(|(object, notice)| notice.about(&object, NAME));
        self.steps.push(Step { unless_node_exists: None, writes: std::iter::once(write).chain(events).collect() });
    }

    pub(crate) fn requeue_at(&mut self, at: Timestamp) {
        self.requeue_at = self.requeue_at.into_iter().chain([at]).min();
    }
}

//! What a reconcile decides.

use arpscope_api::{Handle, Notice, Write};
use jiff::Timestamp;

use crate::{config::NAME, kind::ChildKey};

/// Writes that go in order, and stop at the first that fails.
#[derive(Debug, Default)]
pub(crate) struct Step {
    /// Go ahead only if the API server itself says that there is no such Node. The cache may be behind.
    pub(crate) unless_node_exists: Option<String>,
    pub(crate) writes: Vec<Write>,
}

/// Steps that don't depend on each other. A settled object's plan has none.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    /// The objects that it wants or removes. A change to one of them has it made again.
    pub(crate) children: Vec<ChildKey>,
    /// When the decision will differ with nothing else having changed.
    pub(crate) again_at: Option<Timestamp>,
}

impl Plan {
    pub(crate) fn write(&mut self, write: Option<Write>) {
        self.write_with_events(write, []);
    }

    /// The Events are sent only after the write succeeds. Otherwise the retry would send them a second time.
    pub(crate) fn write_with_events(
        &mut self,
        write: Option<Write>,
        events: impl IntoIterator<Item = (Handle, Notice)>,
    ) {
        let Some(write) = write else { return };
        let events = events.into_iter().map(|(object, notice)| notice.about(&object, NAME));
        self.steps.push(Step { unless_node_exists: None, writes: std::iter::once(write).chain(events).collect() });
    }

    pub(crate) fn revisit(&mut self, at: Timestamp) {
        self.again_at = self.again_at.into_iter().chain([at]).min();
    }
}

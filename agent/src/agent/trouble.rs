//! What goes into a condition that is not as expected.

/// A problem that the agent reports in a condition.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trouble {
    /// The condition's reason.
    pub(super) reason: &'static str,
    /// The cause and the remedy.
    pub(super) message: String,
}

impl Trouble {
    pub(super) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

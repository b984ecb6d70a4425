//! One observer's journal entries, from when they arrive until they are recorded.

use arpscope_api::{JOURNAL_LANDMARKS, JOURNAL_LENGTH, Journal, Sequence};
use arpscope_model::Event;
use serde::{Deserialize, Serialize};

/// The most entries kept for one observer while the database is unavailable. Older entries are dropped, and show as a
/// gap.
const CAPACITY: usize = 1024;

/// Identifies one journal entry. The time is included because a journal that starts afresh reuses its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(super) number: Sequence,
    pub(super) at: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct NumberedEvent {
    pub(super) position: Position,
    /// The parsed entry. None if it can't be read, as when a newer release wrote it.
    pub(super) entry: Option<Event>,
}

/// The entries that come after a position.
pub(super) fn after(entries: &[NumberedEvent], position: Option<Position>) -> &[NumberedEvent] {
    let Some(position) = position else { return entries };
    let is_older =
        |entry: &&NumberedEvent| entry.position.number <= position.number && entry.position.at <= position.at;
    match entries.iter().rposition(|entry| entry.position == position) {
        Some(index) => &entries[index + 1..],
        None => &entries[entries.iter().take_while(is_older).count()..],
    }
}

#[derive(Debug, Default)]
pub(crate) struct Inbox {
    entries: Vec<NumberedEvent>,
    /// The last entry that is recorded.
    acknowledged: Option<Position>,
}

impl Inbox {
    pub(crate) fn entries(&self) -> &[NumberedEvent] {
        &self.entries
    }

    /// Adds the entries that are new in this version of the journal.
    pub(crate) fn receive(&mut self, journal: &Journal) {
        // A well-behaved agent never exceeds this limit. Don't rely on that.
        let listed = journal.iter().skip(journal.len().saturating_sub(JOURNAL_LENGTH + JOURNAL_LANDMARKS));
        let mut at = 0;
        let listed = listed.map(|(&number, line)| {
            let entry = line.parse().ok();
            at = entry.as_ref().map_or(at, |event: &Event| event.at);
            NumberedEvent { position: Position { number, at }, entry }
        });
        let last = self.entries.last().map(|entry| entry.position).or(self.acknowledged);
        self.entries.extend_from_slice(after(&listed.collect::<Vec<_>>(), last));
        self.entries.drain(..self.entries.len().saturating_sub(CAPACITY));
    }

    pub(crate) fn acknowledge(&mut self, position: Position) {
        if self.acknowledged.replace(position) != Some(position) {
            self.entries = after(&self.entries, Some(position)).to_vec();
        }
    }
}

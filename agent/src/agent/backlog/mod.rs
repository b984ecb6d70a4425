//! The changes that the agent keeps for readers that have missed them, whether or not anyone asks.

mod file;

use arpscope_api::{BacklogPart, Sequence, Written};
use arpscope_model::Event;
use serde::{Deserialize, Serialize};

pub(super) use self::file::BacklogFile;

/// How many of the latest changes are kept whole.
const LATEST: usize = 20_000;
/// How many older changes are kept besides, if they are of declared Devices.
const OLDER: usize = 10_000;
/// The backlog is cut back to size after this many new changes.
const TRIM_AFTER: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) number: Sequence,
    pub(super) line: Written<Event>,
    /// The change is of a declared Device, or of the agent itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) declared: bool,
}

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// In order of their numbers.
    entries: Vec<Entry>,
    /// From this number on, no change of a declared Device has been dropped.
    declared_from: Sequence,
    /// How many entries have been added since the last trim.
    untrimmed: usize,
    /// Grows whenever the entries change other than at their end, so that the file can't just be added to.
    edition: u64,
}

impl Backlog {
    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Adds an entry whose number is higher than any before.
    pub(super) fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
        self.untrimmed += 1;
        if self.untrimmed >= TRIM_AFTER {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.untrimmed = 0;
        let older = self.entries.len().saturating_sub(LATEST);
        let dropped = self.entries.extract_if(..older, |entry| !entry.declared).count();
        let excess = (older - dropped).saturating_sub(OLDER);
        let last_lost = self.entries.drain(..excess).next_back();
        if let Some(last) = last_lost {
            self.note_loss_through(last.number);
        }
        self.entries.reserve_exact(TRIM_AFTER);
    }

    /// Notes that changes of declared Devices may be missing, up to this number.
    pub(super) fn note_loss_through(&mut self, number: Sequence) {
        self.declared_from = self.declared_from.max(number.next());
    }

    /// Takes out the entries from this index on.
    pub(super) fn split_off(&mut self, index: usize) -> Vec<Entry> {
        self.edition += 1;
        self.entries.split_off(index)
    }

    /// Replaces each line for which `edit` gives another.
    pub(super) fn rewrite(&mut self, edit: impl Fn(Event) -> Option<Event>) {
        for entry in &mut self.entries {
            if let Some(edited) = entry.line.parse().ok().and_then(&edit) {
                entry.line = edited.into();
                self.edition += 1;
            }
        }
    }

    fn since(&self, number: Sequence) -> &[Entry] {
        &self.entries[self.entries.partition_point(|entry| entry.number < number)..]
    }

    /// The part that begins at this number.
    pub(super) fn part(&self, from: Sequence) -> BacklogPart {
        BacklogPart::new(
            from,
            self.declared_from,
            self.since(from).iter().map(|entry| (entry.number, entry.line.clone())),
        )
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::Change;

    use super::*;

    pub(super) fn add(backlog: &mut Backlog, count: usize, declared: impl Fn(usize) -> bool) {
        for n in 0..count {
            let number = backlog.entries.last().map_or_else(Sequence::default, |last| last.number).next();
            backlog.push(Entry { number, line: Event::new(n as i64, Change::Erased).into(), declared: declared(n) });
        }
    }

    #[test]
    fn the_latest_changes_are_kept_whole_and_of_older_ones_those_of_declared_devices() {
        for (every, older, declared_from) in [(100, 800, "000000"), (2, OLDER, "060000")] {
            let mut backlog = Backlog::default();
            add(&mut backlog, 100_000, |n| n % every == 0);
            assert_eq!(backlog.since("080001".parse().unwrap()).len(), LATEST);
            assert_eq!(
                (backlog.entries.len() - LATEST, backlog.declared_from.to_string()),
                (older, declared_from.to_owned())
            );
        }
    }
}

//! The status's `journal`: the latest changes, numbered so that a reader processes each change once and can tell which
//! ones it missed. The backlog holds the same changes, and many more.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use arpscope_api::{
    Erasure, InterfaceReport, JOURNAL_LANDMARKS, JOURNAL_LENGTH, JOURNAL_LULL, Journal, Sequence, Written,
};
use arpscope_model::{Change, Event, Fact, Label, LinkState, NewValue};
use arpscope_notation::Mac;

use super::{
    backlog::{Backlog, Entry},
    clock::Shift,
};

type Interfaces = BTreeMap<String, InterfaceReport>;

/// For this many seconds after a short absence, a change may have happened during it.
const AFTERMATH: i64 = 900;

#[derive(Debug, Default)]
pub(super) struct JournalLog {
    entries: Journal,
    pub(super) backlog: Backlog,
    /// The MACs whose changes the backlog keeps longest.
    pub(super) declared: Arc<BTreeSet<Mac>>,
    /// An absence that is too short to be worth a write of its own. It is entered with the next change, if that comes soon.
    short_absence: Option<Event>,
    /// Whether any entry may hold a host name.
    may_have_names: bool,
    /// The time of the entry that most recently dropped out of the latest [`JOURNAL_LENGTH`] entries.
    aged_at: Option<i64>,
    /// The segments whose links went down while this process watched them, and when.
    down_since: BTreeMap<String, i64>,
}

impl JournalLog {
    pub(super) fn entries(&self) -> Journal {
        self.entries.clone()
    }

    fn last(&self) -> Sequence {
        self.entries.keys().next_back().copied().unwrap_or_default()
    }

    pub(super) fn push(&mut self, event: &Event) {
        if let Some(absence) = self.short_absence.take().filter(|absence| event.at - absence.at < AFTERMATH) {
            self.push(&absence);
        }
        self.may_have_names |= matches!(event.change, Change::NameChanged(_));
        let declared = event.mac.is_none() || event.macs().any(|mac| self.declared.contains(&mac));
        self.insert(Entry { number: self.last().next(), line: event.clone().into(), declared });
    }

    pub(super) fn note_short_absence(&mut self, absence: Event) {
        self.short_absence = Some(absence);
    }

    /// Drops every change, and goes on counting.
    pub(super) fn start_afresh(&mut self, at: i64) {
        let number = self.last().next();
        self.entries.clear();
        self.short_absence = None;
        self.down_since.clear();
        self.backlog.split_off(0);
        self.backlog.note_loss_through(number);
        self.insert(Entry { number, line: Event::new(at, Change::JournalBegan).into(), declared: true });
    }

    /// Replaces each change for which `edit` gives another.
    fn rewrite(&mut self, edit: impl Fn(Event) -> Option<Event>) {
        for line in self.entries.values_mut() {
            if let Some(edited) = line.parse().ok().and_then(&edit) {
                *line = edited.into();
            }
        }
        self.backlog.rewrite(edit);
    }

    pub(super) fn shift_times(&mut self, shift: Shift) {
        self.rewrite(|event| {
            let since = event.since.map(|since| shift.apply(since));
            (event.at >= shift.from).then(|| Event { at: shift.apply(event.at), since, ..event })
        });
        for since in self.down_since.values_mut() {
            *since = shift.apply(*since);
        }
    }

    /// Adds the opening `JournalBegan` entry if the journal is empty.
    pub(super) fn begin(&mut self, at: i64) {
        if self.entries.is_empty() {
            self.push(&Event::new(at, Change::JournalBegan));
        }
    }

    fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry.number, entry.line.clone());
        self.backlog.push(entry);
        let Some((&aged, entry)) = self.entries.iter().nth_back(JOURNAL_LENGTH) else { return };
        let at = entry.parse().map_or(0, |entry| entry.at);
        if self.aged_at.replace(at).is_some_and(|before| at - before < JOURNAL_LULL) {
            self.entries.remove(&aged);
        }
        while self.entries.len() > JOURNAL_LENGTH + JOURNAL_LANDMARKS {
            self.entries.pop_first();
        }
    }

    /// Blanks the entries that a marker covers.
    pub(super) fn erase(&mut self, erasure: &Erasure) {
        self.rewrite(|event| erasure.covers(&event).then(|| Event::new(event.at, Change::Erased)));
    }

    /// Blanks the entries that hold a host name.
    pub(super) fn erase_names(&mut self) {
        if std::mem::take(&mut self.may_have_names) {
            self.rewrite(|event| {
                matches!(event.change, Change::NameChanged(_)).then(|| Event::new(event.at, Change::Erased))
            });
        }
    }

    /// Continues from a stored journal, whose numbers a reader may already have seen. Local entries that the stored
    /// journal lacks are appended to it, under new numbers if their own are taken.
    pub(super) fn continue_from(&mut self, stored: Journal) {
        self.may_have_names = true;
        let own = self.backlog.entries();
        let shared = own.iter().rposition(|entry| stored.get(&entry.number) == Some(&entry.line));
        let unstored = shared.map_or(0, |index| index + 1);
        let after = shared.map(|index| own[index].number);
        let missed: Vec<Entry> = stored
            .iter()
            .filter(|&(&number, _)| Some(number) > after)
            .map(|(&number, line)| Entry { number, line: line.clone(), declared: true })
            .collect();
        let time = |line: &Written<Event>| line.parse().ok().map(|event| event.at);
        let stored_until = stored.values().next_back().and_then(time);
        self.entries = stored;
        if missed.is_empty() && unstored == own.len() {
            return;
        }
        let own = self.backlog.split_off(unstored);
        if let Some(last) = missed.last() {
            self.backlog.note_loss_through(last.number);
        }
        for entry in missed {
            self.backlog.push(entry);
        }
        for entry in own.into_iter().filter(|entry| shared.is_some() || time(&entry.line) >= stored_until) {
            self.insert(Entry { number: entry.number.max(self.last().next()), ..entry });
        }
    }

    /// Records the changes that show only when two reports are compared: new names, new firmware, and links that work
    /// again.
    pub(super) fn compare(&mut self, before: &Interfaces, after: &Interfaces, at: i64) {
        self.down_since.retain(|key, _| after.contains_key(key));
        for (key, new) in after {
            let Some(old) = before.get(key) else { continue };
            if new.coverage.link == LinkState::Up {
                if let Some(since) = self.down_since.remove(key) {
                    let change = Change::Unobserved { segment: Label::new(key) };
                    self.push(&Event { since: Some(since), ..Event::new(at, change) });
                }
            } else if old.coverage.link == LinkState::Up {
                self.down_since.insert(key.clone(), at);
            }
            for (&mac, new) in &new.machines {
                let Some(old) = old.machines.get(&mac) else { continue };
                let new_value = |fact: Fact| {
                    let old = old.facts[fact].clone()?;
                    let new = new.facts[fact].clone()?;
                    (old != new).then_some(NewValue { old: Some(old), new })
                };
                let renamed = new_value(Fact::Name).map(Change::NameChanged);
                let updated = new_value(Fact::Firmware).map(Change::FirmwareChanged);
                for change in renamed.into_iter().chain(updated) {
                    self.push(&Event::of_machine(at, change, mac, None));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use arpscope_notation::Mac;
    use serde_json::json;

    use super::*;

    fn of(times: impl IntoIterator<Item = i64>) -> JournalLog {
        let mut journal = JournalLog::default();
        for at in times {
            journal.push(&Event::of_machine(at, Change::StrayDiscovered, Mac::ZERO, None));
        }
        journal
    }

    fn listed(journal: &JournalLog) -> Vec<(u64, i64)> {
        let pair = |(number, entry): (&Sequence, &Written<Event>)| {
            (number.to_string().parse().unwrap(), entry.parse().unwrap().at)
        };
        journal.entries.iter().map(pair).collect()
    }

    #[test]
    fn a_burst_leaves_the_latest_entries_and_the_one_that_began_it() {
        let kept = listed(&of([1, 2].into_iter().chain(5000..6000)));
        assert_eq!((kept.len(), &kept[..3]), (JOURNAL_LENGTH + 2, &[(1, 1), (3, 5000), (747, 5744)][..]));
        assert_eq!(of((0..1000).map(|n| n * JOURNAL_LULL)).entries.len(), JOURNAL_LENGTH + JOURNAL_LANDMARKS);
    }

    #[test]
    fn no_number_that_was_stored_is_used_for_another_entry() {
        let followed = |own: &[i64], stored: &[i64]| {
            let mut journal = of(own.iter().copied());
            journal.continue_from(of(stored.iter().copied()).entries);
            listed(&journal)
        };
        assert_eq!(followed(&[10, 40], &[10, 20, 30]), [(1, 10), (2, 20), (3, 30), (4, 40)], "from an old checkpoint");
        assert_eq!(followed(&[10, 20, 30], &[10]), [(1, 10), (2, 20), (3, 30)], "after a cut uplink");
        assert_eq!(followed(&[40], &[10, 20]), [(1, 10), (2, 20), (3, 40)], "with no checkpoint");
        assert_eq!(followed(&[10], &[]), [(1, 10)], "into a new object");
        assert_eq!(followed(&[10], &[20]), [(1, 20)], "long after the checkpoint");
    }

    #[test]
    fn the_backlog_is_numbered_as_the_journal_is() {
        for (own, stored, first) in [(0..3000, 0..10, 0), (5000..8000, 0..10, 0), (5000..8000, 0..1000, 744)] {
            let mut journal = of(own.clone());
            journal.continue_from(of(stored).entries);
            let backlog = journal.backlog.entries();
            let whole = &backlog[backlog.partition_point(|entry| entry.line.parse().unwrap().at < first)..];
            assert!(whole.windows(2).all(|pair| pair[0].number.next() == pair[1].number));
            assert!(
                whole.len() >= own.count()
                    && whole
                        .iter()
                        .rev()
                        .take(JOURNAL_LENGTH)
                        .all(|entry| journal.entries[&entry.number] == entry.line)
            );
        }
    }

    #[test]
    fn a_short_absence_is_entered_only_if_a_change_follows_soon() {
        for (at, expected) in [(200, vec![(1, 100), (2, 200)]), (5000, vec![(1, 5000)])] {
            let mut journal = JournalLog::default();
            journal
                .note_short_absence(Event { since: Some(90), ..Event::new(100, Change::Unobserved { segment: None }) });
            assert!(journal.entries.is_empty());
            journal.push(&Event::new(at, Change::Erased));
            assert_eq!(listed(&journal), expected);
        }
    }

    #[test]
    fn only_the_times_of_a_wrong_guess_are_shifted() {
        let mut journal = of([10, 10_900, 10_950]);
        journal.shift_times(Shift { from: 10_900, by: -10_800 });
        assert_eq!(listed(&journal), [(1, 10), (2, 100), (3, 150)]);
    }

    #[test]
    fn a_new_name_and_a_link_that_was_down_are_entries_but_a_first_name_is_not() {
        let with = |link: &str, name: Option<&str>| -> Interfaces {
            let coverage = json!({"link": link, "mode": "Active", "firstSweepDone": true});
            let machines = json!({"00:40:8c:00:00:50": {"name": name}});
            serde_json::from_value(json!({"eth0": {"coverage": coverage, "machines": machines}})).unwrap()
        };
        let mut journal = JournalLog::default();
        let steps = [with("Up", None), with("Up", Some("a")), with("Down", Some("b")), with("Up", Some("b"))];
        for (at, pair) in (1..).zip(steps.windows(2)) {
            journal.compare(&pair[0], &pair[1], at);
        }
        let expected = json!({
            "000001": "1970-01-01T00:00:02Z NameChanged 00:40:8c:00:00:50 b",
            "000002": "1970-01-01T00:00:03Z Unobserved 1970-01-01T00:00:02Z eth0",
        });
        assert_eq!(json!(journal.entries), expected);
        journal.erase_names();
        assert_eq!(
            json!(journal.entries),
            json!({"000001": "1970-01-01T00:00:02Z Erased", "000002": expected["000002"]})
        );
    }
}

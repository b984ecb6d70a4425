//! The status's `journal`: the latest changes, numbered so that a reader processes each change once and can tell which
//! ones it missed.

use std::collections::BTreeMap;

use arpscope_api::{InterfaceReport, JOURNAL_LANDMARKS, JOURNAL_LENGTH, JOURNAL_LULL, Journal, Sequence, Written};
use arpscope_model::{Change, Event, Fact, Label, LinkState, NewValue};

type Interfaces = BTreeMap<String, InterfaceReport>;

#[derive(Debug, Default)]
pub(super) struct JournalLog {
    entries: Journal,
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
        self.insert(self.last().next(), event.clone().into());
    }

    /// Adds the opening `JournalBegan` entry if the journal is empty.
    pub(super) fn begin(&mut self, at: i64) {
        if self.entries.is_empty() {
            self.push(&Event::new(at, Change::JournalBegan));
        }
    }

    fn insert(&mut self, number: Sequence, entry: Written<Event>) {
        self.entries.insert(number, entry);
        let Some((&aged, entry)) = self.entries.iter().nth_back(JOURNAL_LENGTH) else { return };
        let at = entry.parse().map_or(0, |entry| entry.at);
        if self.aged_at.replace(at).is_some_and(|before| at - before < JOURNAL_LULL) {
            self.entries.remove(&aged);
        }
        while self.entries.len() > JOURNAL_LENGTH + JOURNAL_LANDMARKS {
            self.entries.pop_first();
        }
    }

    /// Blanks the entries that hold a host name.
    pub(super) fn erase_names(&mut self) {
        for entry in self.entries.values_mut() {
            if let Ok(Event { at, change: Change::NameChanged(_), .. }) = entry.parse() {
                *entry = Event::new(at, Change::Erased).into();
            }
        }
    }

    /// Continues from a stored journal, whose numbers a reader may already have seen. Local entries that the stored
    /// journal lacks are appended to it, under new numbers if their own are taken.
    pub(super) fn continue_from(&mut self, stored: Journal) {
        let own = std::mem::replace(&mut self.entries, stored);
        let is_stored = |entry: &Written<Event>| self.entries.values().any(|stored| stored == entry);
        let shared = own.iter().rev().find(|(_, entry)| is_stored(entry)).map(|(&number, _)| number);
        let time = |entry: &Written<Event>| entry.parse().ok().map(|entry| entry.at);
        let stored_until = self.entries.values().next_back().and_then(time);
        for (number, entry) in own {
            let is_new = shared.map_or(time(&entry) >= stored_until, |shared| number > shared);
            if is_new {
                self.insert(number.max(self.last().next()), entry);
            }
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

//! The Site's Switches as the API server has them, and the writes that bring their statuses up to date.

use std::collections::BTreeMap;

use arpscope_api::{Handle, Switch, SwitchSpec, SwitchStatus, WatchEvent, Write};
use arpscope_model::SwitchState;
use arpscope_notation::Mac;
use arpscope_snmp::Survey;
use jiff::Timestamp;
use kube::ResourceExt;

use super::polls::{Polled, Polling, Polls};

struct Entry {
    stored: Switch,
    polling: Option<Polling>,
    /// The state and its message since the polls began. None before the first has ended.
    outcome: Option<SwitchStatus>,
    /// The resource version that a write was sent for. The next write waits for the watch to bring a later one.
    written_over: Option<String>,
}

impl Entry {
    /// Whether the controller has set the Switch aside.
    fn is_held(&self) -> bool {
        self.stored.state() == SwitchState::NotPolled
    }
}

pub(super) struct Roster {
    entries: BTreeMap<String, Entry>,
    survey: Survey,
    /// The Switches whose statuses may be out of date. One that was just polled is last, and is written first: it may
    /// have gained a machine that another loses.
    due: Vec<String>,
}

impl Roster {
    pub(super) fn new(node_macs: Vec<Mac>) -> Self {
        Self { entries: BTreeMap::new(), survey: Survey::new(node_macs), due: Vec::new() }
    }

    fn mark_all_due(&mut self, first: &str) {
        self.due = self.entries.keys().filter(|&name| name != first).cloned().chain([first.to_owned()]).collect();
    }

    pub(super) fn on_event(&mut self, event: WatchEvent<Switch>, now: Timestamp) {
        match event {
            WatchEvent::Apply(switch) => self.store(switch, now),
            WatchEvent::Unreadable(bad) => {
                let name = bad.metadata.name.unwrap_or_default();
                tracing::warn!("the Switch {name} can't be read ({}), so it is not polled", bad.cause);
                self.remove(&name);
            }
            WatchEvent::Delete(key, _) => self.remove(&key.name),
            WatchEvent::Failed(cause) => tracing::warn!("cannot watch Switches, and will try again: {cause}"),
            WatchEvent::Synced | WatchEvent::Listing => {}
        }
    }

    fn remove(&mut self, name: &str) {
        self.entries.remove(name);
        self.survey.remove(name);
        self.mark_all_due(name);
    }

    fn store(&mut self, switch: Switch, now: Timestamp) {
        let name = switch.name_any();
        let mut entry =
            match self.entries.remove(&name).filter(|known| known.stored.metadata.uid == switch.metadata.uid) {
                Some(known) => {
                    let polling = known.polling.filter(|_| known.stored.spec == switch.spec);
                    Entry { stored: switch, polling, ..known }
                }
                None if self.entries.len() >= SwitchSpec::MAX_A_SITE => return,
                None => {
                    self.survey.remove(&name);
                    let report = switch.status.as_ref().map(|status| status.report.clone()).unwrap_or_default();
                    self.survey.declare(&name, report, now.as_second());
                    Entry { stored: switch, polling: None, outcome: None, written_over: None }
                }
            };
        for erasure in entry.stored.status.iter().flat_map(|status| &status.erasures) {
            self.survey.erase(|mac| erasure.is_of(mac), erasure.at.as_second());
        }
        if entry.is_held() {
            entry.polling = None;
            entry.outcome = None;
            self.survey.pass_over(&name);
        }
        self.entries.insert(name.clone(), entry);
        if !self.due.contains(&name) {
            self.due.push(name);
        }
    }

    pub(super) fn start_polls(&mut self, polls: &Polls) {
        for (name, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.polling.is_none() && !entry.is_held()) {
            self.survey.expect(name);
            entry.polling = Some(polls.start(name.clone(), entry.stored.spec.clone()));
        }
    }

    pub(super) fn on_poll(&mut self, (name, poll): Polled, now: Timestamp) {
        let Some(entry) = self.entries.get_mut(&name).filter(|entry| !entry.is_held()) else { return };
        if entry.outcome.as_ref().is_none_or(|last| (last.state, &last.message) != (poll.state, &poll.message)) {
            match poll.state {
                SwitchState::Ready => tracing::info!(switch = name, "Ready"),
                state => tracing::warn!(switch = name, "{state}: {}", poll.message),
            }
        }
        let stored = entry.stored.status.as_ref();
        let earlier = || SwitchStatus {
            state: entry.stored.state(),
            since: stored.and_then(|status| status.since),
            ..Default::default()
        };
        entry.outcome.get_or_insert_with(earlier).set_state(poll.state, &poll.message, now);
        self.survey.record(&name, poll.reading, now.as_second());
        self.mark_all_due(&name);
    }

    /// The next write that is due. It fails if the Switch has changed, as when the controller has set it aside.
    pub(super) fn next_write(&mut self) -> Option<Write> {
        while let Some(name) = self.due.pop() {
            let Some(entry) = self.entries.get_mut(&name).filter(|entry| !entry.is_held()) else { continue };
            let version = entry.stored.resource_version();
            let Some((outcome, report)) = entry.outcome.clone().zip(self.survey.report(&name)) else { continue };
            let wanted = Some(SwitchStatus { report, ..outcome });
            if entry.written_over != version && entry.stored.status != wanted {
                entry.written_over = version;
                return Write::patch_status(&Handle::of(&entry.stored), &entry.stored.status, &wanted)
                    .map(Write::if_unchanged);
            }
        }
        None
    }

    /// Has a write sent again, after the others that are due.
    pub(super) fn on_failed(&mut self, write: &Write) {
        let name = &write.target().name;
        if let Some(entry) = self.entries.get_mut(name) {
            entry.written_over = None;
            self.due.insert(0, name.clone());
        }
    }
}

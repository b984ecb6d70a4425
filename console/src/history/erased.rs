//! Keeping a forgotten machine out of history, while old reports and journals still have it.

use arpscope_api::Erasure;
use arpscope_model::{Change, Event, State};

use super::SiteSnapshot;

/// Kubernetes notices a lost node within this many seconds.
const NOTICED_WITHIN: i64 = 120;

impl SiteSnapshot {
    /// Takes out all that a marker covers. `reaches_agents` is false for one that only this console knows of.
    pub(crate) fn leave_out(&mut self, erasure: &Erasure, reaches_agents: bool, now: i64) {
        let Some(mac) = self.macs().into_iter().find(|&mac| erasure.is_of(mac) && !self.devices.contains_key(&mac))
        else {
            return;
        };
        let entries = self
            .observers
            .iter_mut()
            .flat_map(|observer| &mut observer.entries)
            .filter_map(|numbered| numbered.entry.as_mut());
        for entry in entries.filter(|entry| entry.macs().any(|named| named == mac) && erasure.covers(entry)) {
            *entry = Event::new(entry.at, Change::Erased);
        }

        let Some(listed) = self.machines.get_mut(&mac) else { return };
        let at = erasure.at.as_second();
        let is_present = listed.profile.state.is_present();
        let was_heard_since = match listed.profile.state {
            State::Unknown => false,
            State::Offline => listed.last_heard > Some(at),
            State::Online | State::Conflict => listed.since > Some(at),
        };
        // A machine is listed as present for a while after it has gone.
        let missed_by = at + self.offline_within + NOTICED_WITHIN;
        let is_new = if reaches_agents {
            self.observers.iter().all(|observer| observer.erased.contains(&erasure.id))
        } else {
            is_present && missed_by <= now
        };
        if was_heard_since || is_new {
            listed.since = listed.since.map(|since| since.max(at));
            listed.bindings.iter_mut().for_each(|held| held.since = held.since.max(at));
            return;
        }
        self.machines.remove(&mac);
        for macs in self.observers.iter_mut().flat_map(|observer| observer.segments.values_mut()) {
            macs.remove(&mac);
        }
        self.changes_at = self.changes_at.into_iter().chain((is_present && now < missed_by).then_some(missed_by)).min();
    }
}

//! The observers' journal entries that have yet to be recorded.

use arpscope_api::{BacklogPart, Handle, ObjectKey, Report, Sequence};
use arpscope_fleet::LanId;
use kube::api::ObjectMeta;

use super::Index;
use crate::history::{Inbox, Position, Request, asked_of};

impl Index {
    /// Takes in one of this cluster's nodes or Arpscans. `object` is None if it was deleted.
    pub(super) fn receive(&self, key: &ObjectKey, object: Option<(&ObjectMeta, Option<&Report>)>) {
        self.receive_journal(key, object.map(|(_, report)| report));
        if let Some((metadata, Some(report))) = object {
            self.receive_backlog(key, asked_of(metadata), report.backlog.clone());
        }
    }

    /// Puts an observer's new journal entries into its inbox. `object` holds its report, and is None if it was deleted.
    pub(super) fn receive_journal(&self, key: &ObjectKey, object: Option<Option<&Report>>) {
        match object {
            Some(Some(report)) => {
                let keeps_backlog = report.agent.as_ref().is_some_and(|agent| agent.backlog);
                self.inboxes().entry(key.to_string()).or_default().receive(&report.journal, keeps_backlog);
            }
            Some(None) => {}
            None => drop(self.inboxes().remove(&key.to_string())),
        }
    }

    pub(super) fn receive_backlog(&self, key: &ObjectKey, asked: Option<Sequence>, part: Option<BacklogPart>) {
        self.inboxes().entry(key.to_string()).or_default().offer(asked, part);
    }

    /// Drops each observer's entries up to the position that the database has recorded.
    pub(crate) fn acknowledge(&self, positions: impl IntoIterator<Item = (String, Position)>) {
        let mut inboxes = self.inboxes();
        for (observer, position) in positions {
            inboxes.entry(observer).or_default().acknowledge(position);
        }
    }

    pub(crate) fn pending_entries(&self) -> usize {
        self.inboxes().values().map(Inbox::len).sum()
    }

    /// The requests for backlogs that are due at a Site, each with its observer's name and object.
    pub(crate) fn requests(&self, site: &str, now: i64) -> Vec<(String, Handle, Request)> {
        let state = self.lock();
        let mut inboxes = self.inboxes();
        let requests = state.fleet.observers_at(&LanId::Site(site.to_owned())).filter_map(|(key, observer)| {
            let is_reachable = observer.staleness().is_none() && state.is_heard(site);
            let request = inboxes.get_mut(&key.to_string())?.request(is_reachable, now)?;
            let object = observer.config().map(Handle::of).or(observer.arpscan().map(Handle::of))?;
            Some((key.to_string(), object, request))
        });
        requests.collect()
    }

    /// Changes an observer's inbox, if it has one.
    pub(crate) fn with_inbox(&self, observer: &str, change: impl FnOnce(&mut Inbox)) {
        if let Some(inbox) = self.inboxes().get_mut(observer) {
            change(inbox);
        }
    }
}

//! The observers' journal entries that have yet to be recorded.

use arpscope_api::{BACKLOG_ANNOTATION, Handle, ObjectKey, Report};
use arpscope_fleet::LanId;
use kube::api::ObjectMeta;

use super::Index;
use crate::history::{BacklogState, Inbox, Position, Request};

impl Index {
    /// Puts an observer's new journal entries into its inbox. `object` is None if the object was deleted.
    pub(super) fn receive(&self, key: &ObjectKey, object: Option<(&ObjectMeta, Option<&Report>)>) {
        match object {
            Some((metadata, Some(report))) => {
                let backlog = BacklogState {
                    is_kept: report.agent.as_ref().is_some_and(|agent| agent.backlog),
                    asked: metadata.annotations.as_ref().and_then(|all| all.get(BACKLOG_ANNOTATION)?.parse().ok()),
                    part: report.backlog.as_ref(),
                };
                self.inboxes().entry(key.to_string()).or_default().receive(&report.journal, backlog);
            }
            Some((_, None)) => {}
            None => drop(self.inboxes().remove(&key.to_string())),
        }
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
            let request = inboxes.get_mut(&key.to_string())?.request(observer.staleness().is_none(), now)?;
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

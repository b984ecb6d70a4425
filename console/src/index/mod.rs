//! The live state of the fleet, with the journal entries and the Sites that have yet to be recorded.

mod cluster;
mod clusters;
mod journals;
mod relayed;
mod snapshot;
mod state;
mod watches;

use std::{collections::HashMap, time::Duration};

use arpscope_api::{DeviceSpec, ObjectKey};
use arpscope_fleet::{LanId, LanView};
use arpscope_notation::Mac;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) use self::{cluster::Cluster, state::State};
use crate::{history::Inbox, intake::Limits, scope::Scope};

pub(crate) struct Index {
    state: Mutex<State>,
    /// The unrecorded journal entries, by the name of the observer.
    inboxes: Mutex<HashMap<String, Inbox>>,
    /// Wakes the recorder.
    pub(crate) changed: Notify,
    /// What each other cluster is allowed.
    limits: Limits,
}

impl Index {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { state: Mutex::default(), inboxes: Mutex::default(), changed: Notify::new(), limits }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn inboxes(&self) -> MutexGuard<'_, HashMap<String, Inbox>> {
        self.inboxes.lock()
    }

    /// The current view of a Site. The reports are merged after the lock is released, so that a large Site blocks no
    /// other request.
    pub(crate) fn view(&self, site: &str) -> LanView {
        let snapshot = self.lock().fleet.snapshot(&LanId::Site(site.to_owned()));
        snapshot.merge(arpscope_api::now())
    }

    /// Waits a moment for the watch, so that the next page shows what was written to a Device. None means that it was deleted.
    pub(crate) async fn catch_up(&self, site: &str, key: &ObjectKey, spec: Option<&DeviceSpec>) {
        for _ in 0..100 {
            if self.lock().fleet.device(site, key).map(|device| &device.spec) == spec {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The main MAC of one of a Site's Devices.
    pub(crate) fn main_mac(&self, site: &str, key: &ObjectKey) -> Option<Mac> {
        self.lock().fleet.device(site, key)?.spec.mac.parse().ok()
    }

    /// The names of the Sites that someone may see, in order.
    pub(crate) fn site_names(&self, scope: &Scope) -> Vec<String> {
        self.lock().fleet.sites().map(|(name, _)| name).filter(|name| scope.includes(name)).map(String::from).collect()
    }
}

//! The live state of the fleet, with the journal entries and the Sites that have yet to be recorded.

mod journals;
mod snapshot;
mod state;
mod watches;

use std::{collections::HashMap, time::Duration};

use arpscope_api::{DeviceSpec, ObjectKey, SITE_LABEL};
use arpscope_fleet::{LanId, LanView};
use arpscope_notation::Mac;
use kube::ResourceExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) use self::state::State;
use crate::{history::Inbox, scope::Scope};

#[derive(Default)]
pub(crate) struct Index {
    state: Mutex<State>,
    /// The unrecorded journal entries, by the name of the observer.
    inboxes: Mutex<HashMap<String, Inbox>>,
    /// Wakes the recorder.
    pub(crate) changed: Notify,
}

impl Index {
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
    pub(crate) async fn catch_up(&self, key: &ObjectKey, spec: Option<&DeviceSpec>) {
        for _ in 0..100 {
            if self.lock().fleet.devices().get(key).map(|device| &device.spec) == spec {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The main MAC of one of a Site's Devices.
    pub(crate) fn main_mac(&self, site: &str, key: &ObjectKey) -> Option<Mac> {
        let state = self.lock();
        let device = state.fleet.devices().get(key)?;
        let is_at_site = device.labels().get(SITE_LABEL).is_some_and(|own| own == site);
        device.spec.mac.parse().ok().filter(|_| is_at_site)
    }

    /// The names of the Sites that someone may see, in order.
    pub(crate) fn site_names(&self, scope: &Scope) -> Vec<String> {
        self.lock().fleet.sites().map(|(name, _)| name).filter(|name| scope.includes(name)).map(String::from).collect()
    }
}

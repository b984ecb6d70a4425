//! The log of edits: reading it, and saying in it who makes one through the console.

use arpscope_api::{DeviceSpec, ObjectKey};

use super::{
    Console, Failure, now,
    query::{EditQuery, Given, ListQuery, PeriodQuery, seconds},
};
use crate::{
    access::Viewer,
    register::Signature,
    scope::Scope,
    store::{EditFilter, Page, StoredEdit},
};

impl Console {
    pub(super) async fn edits(
        &self,
        scope: &Scope,
        list: &ListQuery,
        (whose, period): (EditQuery, PeriodQuery),
        limit: usize,
    ) -> Result<Page<StoredEdit>, Failure> {
        let filter = EditFilter {
            device: whose.device.map(|Given(key)| key),
            since: seconds(period.since),
            until: period.until(),
            after: list.position(|[at, id]| at.parse().ok().zip(id.parse().ok()))?,
        };
        self.store.edits(scope, &filter, limit).await.map_err(Failure::of_store)
    }

    /// Notes that the viewer is about to give a Device this spec, or with None to remove it. The edit goes ahead while
    /// the database is down, and the log then names only the tool.
    pub(super) async fn sign(
        &self,
        viewer: &Viewer,
        site: &str,
        device: &ObjectKey,
        spec: Option<&DeviceSpec>,
        reason: Option<&str>,
    ) {
        let is_store_down = self.index.lock().database_trouble.is_some();
        let Some(user) = viewer.user.as_ref().filter(|_| !is_store_down) else { return };
        let signature = Signature { person: user.name.clone(), reason: reason.map(String::from) };
        if let Err(error) = self.store.sign(site, device, spec, signature, now()).await {
            tracing::warn!(user = user.name, %device, "cannot note who edits a Device: {error:#}");
        }
    }

    /// Takes back the signatures of an edit that was not made.
    pub(super) async fn unsign(&self, person: &str, site: &str, device: &ObjectKey) {
        let is_store_down = self.index.lock().database_trouble.is_some();
        if !is_store_down {
            drop(self.store.unsign(site, device, person).await);
        }
    }
}

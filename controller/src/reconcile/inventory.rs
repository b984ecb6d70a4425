//! Reading a Site's merged inventory for a plan.

use std::sync::Arc;

use arpscope_fleet::Lan;
use jiff::Timestamp;

use crate::{cache::Cache, plan::ReconcilePlan};

/// The Site's merged inventory. Also requeues the reconcile for when time alone will change the inventory.
pub(super) fn lan(cache: &Cache, site: &str, now: Timestamp, plan: &mut ReconcilePlan) -> Arc<Lan> {
    let lan = cache.lan(site, now);
    if let Some(at) = lan.changes_at() {
        plan.requeue_at(at);
    }
    lan
}

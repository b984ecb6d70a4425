//! Reports whether the Site's nodes have been given their settings. A node's own reconcile writes them.

use arpscope_api::{Site, SiteStatus};
use kube::ResourceExt;

use super::pipeline::{Context, Module, Unready};
use crate::{desired, message::short_list, plan::ReconcilePlan};

pub(super) struct NodeSettings;

impl Module<Site> for NodeSettings {
    fn name(&self) -> &'static str {
        "nodeSettings"
    }

    /// Waits for the specs to be written, not acknowledged. Otherwise one dead node would block every other module.
    fn observe(
        &self,
        cx: &Context<'_, Site>,
        _: Option<Unready>,
        status: &mut SiteStatus,
        _: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        if status.rollout.is_none() {
            return Err(Unready::failed("the Site has never had valid settings"));
        }
        let cache = cx.cache;
        let site = cx.parent.name_any();
        short_list(cache.members(&site).filter(|node| !desired::has_its_settings(cache, node)))
            .map_or(Ok(()), |nodes| Err(Unready::waiting(format!("writing to {nodes}"))))
    }
}

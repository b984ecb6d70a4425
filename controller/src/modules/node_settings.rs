//! Whether the Site's nodes have been given their settings. Each node's own reconcile does the writing.

use arpscope_api::{Site, SiteStatus};
use kube::ResourceExt;

use super::{Context, Module, Unready};
use crate::{
    plan::Plan,
    reconcile::{node::wanted_spec, some_of},
};

pub(super) struct NodeSettings;

impl Module<Site> for NodeSettings {
    fn name(&self) -> &'static str {
        "nodeSettings"
    }

    /// It waits for writes, not for acknowledgements, or one dead node would hold back every other module.
    fn observe(
        &self,
        cx: &Context<'_, Site>,
        _: Option<Unready>,
        status: &mut SiteStatus,
        _: &mut Plan,
    ) -> Result<(), Unready> {
        if status.rollout.is_none() {
            return Err(Unready::Failed("the Site has never had valid settings".to_owned()));
        }
        let (world, site) = (cx.world, cx.parent.name_any());
        let lacks = |node: &&str| {
            world.node_config(node).is_none_or(|it| it.object.spec != wanted_spec(world, node, &it.object.spec))
        };
        some_of(world.members(&site).filter(lacks))
            .map_or(Ok(()), |nodes| Err(Unready::Waiting(format!("writing to {nodes}"))))
    }
}

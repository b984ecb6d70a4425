//! Keeping a node's exclusions after its Site is deleted, and for a day after its Node is, in case it registers again.
//!
//! The garbage collector deletes the CustomNodeConfig along with the Node, and may do so while the controller is down.
//! So an override is copied to a ConfigMap as soon as it is set.

use std::time::Duration;

use arpscope_api::Write;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    cache::{Cache, FormerSite, Retained},
    children::store_in_config_map,
    desired,
    kind::Kind,
    plan::ReconcilePlan,
};

const RETENTION: Duration = Duration::from_hours(24);

/// The write that brings the node's ConfigMap up to date. None if it is up to date already.
pub(super) fn keep(cache: &Cache, node: &str, now: Timestamp, plan: &mut ReconcilePlan) -> Option<Write> {
    let stored = cache.retained(node);
    let wanted = wanted(cache, node, stored, now, plan);
    if wanted.as_ref() == stored {
        return None;
    }
    let key = Retained::key(&cache.config.namespace, node);
    match wanted {
        Some(wanted) => Some(store_in_config_map(cache, key, Retained::DATA_KEY, &json!(wanted))),
        None => cache.child(Kind::ConfigMap, &key).map(|live| Write::delete(live.handle.clone())),
    }
}

fn wanted(
    cache: &Cache,
    node: &str,
    stored: Option<&Retained>,
    now: Timestamp,
    plan: &mut ReconcilePlan,
) -> Option<Retained> {
    let mut is_recent = |since: Timestamp| {
        let until = since.saturating_add(RETENTION).unwrap_or(since);
        if now < until {
            plan.requeue_at(until);
        }
        now < until
    };
    let overrides = match cache.node_config(node) {
        Some(config) => config.spec.overrides.clone(),
        None => stored.and_then(|stored| stored.overrides.clone()),
    };
    let just_left = cache.unrecorded_former_site(node).map(|name| FormerSite { name: name.to_owned(), left: now });
    let former_site = just_left.or_else(|| stored?.former_site.clone());
    let former_site = former_site.filter(|former| cache.site_of(node).is_none() && is_recent(former.left));
    let protection = desired::orphaned_protection(cache, node).or_else(|| stored?.protection.clone());
    let protection = protection.filter(|_| cache.site_of(node).is_none());
    if overrides.is_none() && former_site.is_none() && protection.is_none() {
        return None;
    }
    let gone_since = cache.node(node).is_none().then(|| stored.and_then(|stored| stored.gone_since).unwrap_or(now));
    gone_since.is_none_or(is_recent).then(|| Retained {
        node: node.to_owned(),
        overrides,
        former_site,
        protection,
        gone_since,
    })
}

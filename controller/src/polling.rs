//! Decides which of a Site's Switches its poller may read.

use std::collections::BTreeMap;

use arpscope_api::{ScanSettings, Site, Switch, SwitchSpec};
use arpscope_notation::AddressSet;
use kube::ResourceExt;

use crate::{cache::Cache, desired};

/// Every address that no node of the Site may ask. The poller may run on any of them.
pub(crate) fn exclusions(cache: &Cache, site: &Site) -> AddressSet {
    let name = site.name_any();
    let of_nodes = cache.members(&name).filter_map(|node| desired::overrides(cache, node)).map(ScanSettings::excluded);
    of_nodes.fold(desired::exclusions(Some(site), &cache.config), |all, excluded| all.union(&excluded))
}

/// A Site's Switches with the oldest first, so that a new one displaces none. Each has why it may not be polled.
pub(crate) fn verdicts<'a>(cache: &'a Cache, site: &str) -> Vec<(&'a Switch, Option<String>)> {
    let mut switches: Vec<_> = cache.fleet.switches().group(site).collect();
    if switches.is_empty() {
        return Vec::new();
    }
    switches.sort_by_key(|(_, switch)| switch.creation_timestamp());
    let excluded = cache.fleet.site(site).map(|site| exclusions(cache, site));
    let mut polled = BTreeMap::new();
    let mut refusal = |name: &'a str, spec: &SwitchSpec| {
        let Some(excluded) = &excluded else { return Some(format!("there is no Site named {site}")) };
        let Some(target) = spec.target() else { return Some("its address is not that of one machine".to_owned()) };
        let secret = &spec.credentials_secret;
        if excluded.contains(*target.ip()) {
            Some("its address is excluded from scans, and an excluded address is never asked anything".to_owned())
        } else if !cache.config.poller_secrets.contains(secret) {
            Some(format!("the Secret {secret} is not in the chart's poller.allowedSecrets"))
        } else if let Some(other) = polled.get(&target) {
            Some(format!("the Switch {other} has the same address"))
        } else if polled.len() == SwitchSpec::MAX_A_SITE {
            Some(format!("its Site has more than {} Switches", SwitchSpec::MAX_A_SITE))
        } else {
            polled.insert(target, name);
            None
        }
    };
    switches.into_iter().map(|(key, switch)| (&**switch, refusal(&key.name, &switch.spec))).collect()
}

//! Works out the settings that each node should have now. `arpscope_api::safety` decides what is safe.

use std::time::Duration;

use std::collections::BTreeMap;

use arpscope_api::{
    MAX_EXCLUSIONS, Mode, NodeConfigSpec, Revision, Rollout, RolloutSpec, ScanSettings, Site, Written,
    safety::equal_share,
};
use arpscope_notation::AddressSet;
use kube::{ResourceExt, core::Selector};

use crate::{cache::Cache, config::Config, key::Key};

const DEFAULT_SOAK: Duration = Duration::from_mins(2);

/// The settings for a node whose Site's settings are not known. The node only listens, because the unknown settings may
/// exclude fragile equipment.
fn listen_only(config: &Config) -> Revision {
    config.revision(config.with_defaults(&ScanSettings { mode: Some(Mode::Passive), ..ScanSettings::default() }), None)
}

/// A Site's stored rollout.
pub(crate) fn rollout(site: &Site, config: &Config) -> Option<Rollout> {
    let mut rollout = site.status.as_ref()?.rollout.clone()?;
    rollout.stable = config.completed(&rollout.stable);
    rollout.candidate = rollout.candidate.map(|candidate| config.completed(&candidate));
    Some(rollout)
}

pub(crate) fn soak(policy: &RolloutSpec) -> Result<Duration, String> {
    let soak = policy.soak.as_ref().map(Written::parse).transpose();
    soak.map(|soak| soak.map_or(DEFAULT_SOAK, Duration::from)).map_err(|error| format!("rollout.soak: {error}"))
}

/// The newest settings of a Site, valid or not.
pub(crate) fn newest(site: &Site, config: &Config) -> Revision {
    config.revision(config.with_defaults(&site.spec.scan), site.spec.lan_rate)
}

/// The newest settings of the nodes that have no Site.
pub(crate) fn newest_defaults(config: &Config) -> Revision {
    config.revision(config.with_defaults(&ScanSettings::default()), None)
}

/// The settings that a Site's spec asks for, or an error in the spec that the CRD's validation could not catch.
pub(crate) fn requested(site: &Site, config: &Config) -> Result<Revision, String> {
    let selector = site.spec.node_selector.clone().map(Selector::try_from);
    selector.transpose().map_err(|error| format!("nodeSelector: {error}"))?;
    let newest = newest(site, config);
    config.baseline().effective(&newest.scan, None).map_err(|error| format!("scan.{error}"))?;
    if newest.scan.exclude.len() > MAX_EXCLUSIONS {
        return Err(format!("scan.exclude: with those of the chart, it may have at most {MAX_EXCLUSIONS} entries"));
    }
    soak(&site.spec.rollout)?;
    Ok(newest)
}

/// Everything that the chart or the Site excludes, at any stage of a rollout.
pub(crate) fn exclusions(site: Option<&Site>, config: &Config) -> AddressSet {
    let stable = site.and_then(|site| rollout(site, config)).map(|rollout| rollout.stable.scan);
    let layers = [config.default_scan.as_ref(), site.map(|site| &site.spec.scan), stable.as_ref()];
    layers.into_iter().flatten().fold(config.scan.excluded(), |all, scan| all.union(&scan.excluded()))
}

pub(crate) fn overrides<'a>(cache: &'a Cache, node: &str) -> Option<&'a ScanSettings> {
    match cache.node_config(node) {
        Some(config) => config.spec.overrides.as_ref(),
        None => cache.retained(node)?.overrides.as_ref(),
    }
}

/// The settings that one of a Site's nodes should have.
///
/// A risky change reaches a node only once the Site's stored status says so. A decision that has not been written yet
/// never counts.
pub(crate) fn revision_for(cache: &Cache, site: &Site, node: &str) -> Revision {
    let config = &cache.config;
    let requested = requested(site, config);
    let Some(rollout) = rollout(site, config) else {
        // An override can make the node Active despite the Passive mode. A share of zero keeps that node silent too.
        let is_woken = overrides(cache, node).is_some_and(|overrides| overrides.mode == Some(Mode::Active));
        return requested.unwrap_or_else(|_| Revision { lan_rate: is_woken.then_some(0), ..listen_only(config) });
    };
    match requested {
        Ok(requested) if may_have_at_once(cache, &rollout, &requested, node) => requested,
        _ => held_back(&rollout, &newest(site, config), node, config),
    }
}

/// The settings that a node with no Site should have.
fn default_revision_for(cache: &Cache, node: &str) -> Revision {
    let newest = newest_defaults(&cache.config);
    match &cache.default_rollout {
        Some(rollout) if !may_have_at_once(cache, rollout, &newest, node) => {
            held_back(rollout, &newest, node, &cache.config)
        }
        _ => newest,
    }
}

fn may_have_at_once(cache: &Cache, rollout: &Rollout, requested: &Revision, node: &str) -> bool {
    *requested == rollout.stable
        || !cache.config.baseline().needs_canary(&rollout.stable, requested, overrides(cache, node))
}

/// As much of the newest settings as a rollout lets a node have.
fn held_back(rollout: &Rollout, newest: &Revision, node: &str, config: &Config) -> Revision {
    let given = match &rollout.candidate {
        Some(candidate) if rollout.canaries.iter().any(|canary| canary == node) => candidate.clone(),
        Some(candidate) => tightened(&rollout.stable, &candidate.scan, candidate.lan_rate, config),
        None => rollout.stable.clone(),
    };
    tightened(&given, &newest.scan, newest.lan_rate, config)
}

/// `given`, with the new exclusions and lower rates applied. These never wait for a rollout.
fn tightened(given: &Revision, newer: &ScanSettings, lan_rate: Option<u32>, config: &Config) -> Revision {
    let mut scan = config.baseline().tighten(&given.scan, newer);
    scan.exclude.truncate(MAX_EXCLUSIONS);
    config.revision(scan, given.lan_rate.into_iter().chain(lan_rate).min())
}

/// A node's equal share of a `lanRate`.
pub(crate) fn entitled_share(cache: &Cache, site: &str, node: &str, lan_rate: u32) -> u32 {
    let index = cache.members(site).take_while(|&member| member != node).count();
    equal_share(lan_rate, cache.members(site).count(), index)
}

/// Whether the node's agent has read the currently stored spec.
pub(crate) fn has_acknowledged(cache: &Cache, node: &str) -> bool {
    let config = cache.node_config(node);
    let reported = cache.reported(node);
    config.zip(reported).is_some_and(|(config, reported)| reported.observed_generation == config.metadata.generation)
}

/// The frames a second that a node last reported, over all its segments.
pub(crate) fn reported_rate(cache: &Cache, node: &str) -> Option<u32> {
    Some(cache.reported(node)?.inventory.segments.iter().fold(0, |sum, segment| sum.saturating_add(segment.rate)))
}

/// The rate at which a node may already be sending before its Site's `status.rateShares` lists it. Granting the node
/// that much adds no traffic.
pub(crate) fn unrecorded_share(cache: &Cache, site: &str, node: &str) -> u32 {
    let spec = cache.node_config(node).map(|config| &config.spec);
    let given = spec.filter(|spec| spec.site.as_deref() == Some(site)).and_then(|spec| spec.rate_share);
    match given {
        Some(share) if has_acknowledged(cache, node) => share,
        _ => given.max(reported_rate(cache, node)).unwrap_or(0),
    }
}

/// A node's share of a `lanRate`, capped at what the Site's status has granted it.
pub(crate) fn share(cache: &Cache, site: &Site, node: &str, lan_rate: u32) -> u32 {
    let name = site.name_any();
    let recorded = site.status.as_ref().and_then(|status| status.rate_shares.get(node));
    let granted = recorded.map_or_else(|| unrecorded_share(cache, &name, node), |share| share.granted);
    entitled_share(cache, &name, node, lan_rate).min(granted)
}

/// The spec that a node should have, given its current spec. `override` is never changed.
pub(crate) fn node_spec(cache: &Cache, node: &str, current: &NodeConfigSpec) -> NodeConfigSpec {
    // If the Site's spec is unreadable, the controller can't tell whether the Site still selects the node.
    let is_in_doubt =
        current.site.as_ref().and_then(|site| cache.frozen_site(site)).is_some_and(|damage| damage.in_spec);
    if is_in_doubt || cache.placement(node).is_some_and(|placement| placement.is_tie()) {
        return kept(current, &cache.config);
    }
    let overrides = current.overrides.clone();
    let Some((name, site)) = cache.site_of(node).and_then(|name| Some((name, cache.fleet.site(name)?))) else {
        return without_site(cache, node, current);
    };

    let (revision, rate_share) = if cache.frozen_site(name).is_some() {
        while_frozen(cache, site, node, current)
    } else {
        let revision = revision_for(cache, site, node);
        let rate_share = revision.lan_rate.map(|lan_rate| share(cache, site, node, lan_rate));
        (revision, rate_share)
    };
    NodeConfigSpec {
        site: Some(name.to_owned()),
        scan: Some(revision.scan),
        hash: Some(revision.hash),
        rate_share,
        overrides,
        ..NodeConfigSpec::default()
    }
}

/// Whether a node's spec has the settings that it should have now. Its priorities are no part of those.
pub(crate) fn has_its_settings(cache: &Cache, node: &str) -> bool {
    cache.node_config(node).is_some_and(|config| {
        let spec = NodeConfigSpec {
            left_to_peers: BTreeMap::new(),
            declared_macs: Vec::new(),
            hints: BTreeMap::new(),
            ..config.spec.clone()
        };
        spec == node_spec(cache, node, &spec)
    })
}

/// A node's settings and share while its Site can't be decoded in full. Existing nodes keep what they have, and new
/// nodes only listen. Only changes that protect the LAN are applied.
fn while_frozen(cache: &Cache, site: &Site, node: &str, current: &NodeConfigSpec) -> (Revision, Option<u32>) {
    let name = site.name_any();
    let (given, share) = match &current.scan {
        Some(_) if current.site.as_ref() == Some(&name) => (stored(current, &cache.config), current.rate_share),
        // A share of zero also silences a node whose override makes it Active.
        _ => (listen_only(&cache.config), Some(0)),
    };
    let entitled = site.spec.lan_rate.map(|lan_rate| entitled_share(cache, &name, node, lan_rate));
    let newest = newest(site, &cache.config).scan;
    (tightened(&given, &newest, None, &cache.config), share.into_iter().chain(entitled).min())
}

/// The settings in a node's stored spec.
fn stored(spec: &NodeConfigSpec, config: &Config) -> Revision {
    let hash = spec.hash.clone().unwrap_or_default();
    config.completed(&Revision { hash, scan: spec.scan.clone().unwrap_or_default(), lan_rate: None })
}

/// The spec of a node that keeps its settings. The chart's new exclusions still reach it.
fn kept(current: &NodeConfigSpec, config: &Config) -> NodeConfigSpec {
    if config.default_scan.is_none() {
        return current.clone();
    }
    let given = stored(current, config);
    let Revision { hash, scan, .. } = tightened(&given, &config.with_defaults(&given.scan), None, config);
    NodeConfigSpec { scan: Some(scan), hash: Some(hash), ..current.clone() }
}

/// The protective settings in a node's stored spec, if they are from a Site that has since been deleted.
pub(crate) fn orphaned_protection(cache: &Cache, node: &str) -> Option<ScanSettings> {
    let spec = &cache.node_config(node)?.spec;
    spec.site.as_ref().filter(|site| cache.fleet.site(site).is_none() && cache.frozen_site(site).is_none())?;
    cache.config.protection(spec.scan.as_ref()?)
}

/// The spec of a node that has no Site. It keeps the protective settings of a Site that was deleted, or that the Node
/// lost by registering again without its labels.
fn without_site(cache: &Cache, node: &str, current: &NodeConfigSpec) -> NodeConfigSpec {
    let config = &cache.config;
    if cache.is_frozen(&Key::Defaults) && current.site.is_none() {
        return kept(current, config);
    }
    let protection = cache.retained(node).and_then(|retained| retained.protection.as_ref());
    // The spec is the only copy of a deleted Site's settings, until the ConfigMap has them.
    if orphaned_protection(cache, node).is_some_and(|orphaned| Some(&orphaned) != protection) {
        return kept(current, config);
    }
    let mut revision = default_revision_for(cache, node);
    if let Some(protection) = protection {
        revision = tightened(&revision, protection, None, config);
    }
    let recorded = || Some(cache.retained(node)?.former_site.as_ref()?.name.as_str());
    if let Some(site) = cache.unrecorded_former_site(node).or_else(recorded).and_then(|name| cache.fleet.site(name)) {
        revision = tightened(&revision, &newest(site, config).scan, None, config);
    }
    NodeConfigSpec {
        scan: Some(revision.scan).filter(|scan| *scan != ScanSettings::default()),
        hash: config.default_scan.is_some().then_some(revision.hash),
        overrides: current.overrides.clone(),
        ..NodeConfigSpec::default()
    }
}

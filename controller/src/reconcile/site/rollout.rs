//! Rolling out settings: canaries first, since a rate that is too high can make a switch shut a port.
//!
//! The Site's status is the rollout's only memory. A risky change reaches a node only as the stored
//! status says, never by a decision that has yet to be written, so a restart picks up exactly where it was.

use std::time::Duration;

use arpscope_api::{DEFAULT_RATE, MAX_EXCLUSIONS, Mode, Revision, Rollout, RolloutPhase, ScanSettings, Site, digest};
use arpscope_notation::AddressSet;
use jiff::Timestamp;
use kube::{ResourceExt, core::Selector};

use super::canary::{self, fault, has_tried};
use crate::{config::Config, plan::Plan, reconcile::some_of, world::World};

const DEFAULT_SOAK: Duration = Duration::from_mins(2);

fn revision(scan: ScanSettings, lan_rate: Option<u32>) -> Revision {
    Revision { hash: digest(&scan), scan, lan_rate }
}

fn soak(site: &Site) -> Result<Duration, String> {
    let soak = site.spec.rollout.soak.as_ref().map(|soak| soak.parse()).transpose();
    soak.map(|soak| soak.map_or(DEFAULT_SOAK, Duration::from)).map_err(|error| format!("rollout.soak: {error}"))
}

/// The settings that the spec asks for, or what is wrong with it that the CRD could not catch.
pub(super) fn check(site: &Site, config: &Config) -> Result<Revision, String> {
    let selector = site.spec.node_selector.clone().map(Selector::try_from);
    selector.transpose().map_err(|error| format!("nodeSelector: {error}"))?;
    config.effective(&site.spec.scan).map_err(|error| format!("scan.{error}"))?;
    soak(site).map(|_| revision(site.spec.scan.clone(), site.spec.lan_rate))
}

/// The settings that one of the Site's nodes should have now.
pub(crate) fn revision_for(site: &Site, node: &str, config: &Config) -> Revision {
    let wanted = check(site, config);
    let Some(rollout) = site.status.as_ref().and_then(|status| status.rollout.as_ref()) else {
        // Bad first settings may have been meant to exclude something fragile.
        let listen = || revision(ScanSettings { mode: Some(Mode::Passive), ..ScanSettings::default() }, None);
        return wanted.unwrap_or_else(|_| listen());
    };
    // Settings that skip the gate need not be recorded first.
    if let Some(wanted) = wanted.ok().filter(|wanted| is_no_riskier(wanted, &rollout.stable, config)) {
        return wanted;
    }
    let given =
        rollout.candidate.as_ref().filter(|_| rollout.canaries.iter().any(|it| it == node)).unwrap_or(&rollout.stable);
    let given =
        rollout.candidate.iter().fold(given.clone(), |given, it| tightened(given, &it.scan, it.lan_rate, config));
    tightened(given, &site.spec.scan, site.spec.lan_rate, config)
}

/// Older settings with the safe part of newer ones: new exclusions and lower rates never wait for a rollout.
/// It goes field by field, so that one bad value takes nothing else back.
fn tightened(given: Revision, newer: &ScanSettings, lan_rate: Option<u32>, config: &Config) -> Revision {
    let (old, new) = (given.scan.over(&config.scan), newer.over(&config.scan));
    let excluded = |scan: &ScanSettings| AddressSet::all(scan.exclude.iter().filter_map(|target| target.parse().ok()));
    let rate = |scan: &ScanSettings| scan.rate.unwrap_or(DEFAULT_RATE).min(config.max_rate);
    let mut scan = given.scan;
    let room = MAX_EXCLUSIONS.saturating_sub(scan.exclude.len());
    scan.exclude.extend(excluded(&new).without(&excluded(&old)).targets().take(room).map(Into::into));
    scan.rate = if rate(&new) < rate(&old) { Some(rate(&new)) } else { scan.rate };
    scan.mode = if new.mode == Some(Mode::Passive) && old.mode != new.mode { new.mode } else { scan.mode };
    revision(scan, given.lan_rate.into_iter().chain(lan_rate).min())
}

fn is_no_riskier(new: &Revision, old: &Revision, config: &Config) -> bool {
    let settings = config.effective(&new.scan).ok().zip(config.effective(&old.scan).ok());
    settings.is_some_and(|(new, old)| new.is_no_riskier_than(&old))
        && new.lan_rate.unwrap_or(u32::MAX) <= old.lan_rate.unwrap_or(u32::MAX)
}

/// The next state of the Site's rollout.
pub(super) fn advance(world: &World, site: &Site, now: Timestamp, plan: &mut Plan) -> Option<Rollout> {
    let (name, before) = (site.name_any(), site.status.as_ref().and_then(|status| status.rollout.clone()));
    let Ok(wanted) = check(site, &world.config) else { return before };
    let complete = Some(Rollout { stable: wanted.clone(), ..Rollout::default() });
    // First settings, a rollback, and a change that can only mean fewer frames skip the gate.
    // So does a change to a Site with no nodes, unless they left it in the middle of a rollout.
    let has_stakes = |it: &Rollout| it.phase != RolloutPhase::Complete || world.members(&name).next().is_some();
    let gated = |it: &Rollout| !is_no_riskier(&wanted, &it.stable, &world.config) && has_stakes(it);
    let Some(mut rollout) = before.filter(gated) else { return complete };
    let with = |phase: RolloutPhase, message: String, rollout: Rollout| Some(Rollout { phase, message, ..rollout });

    if site.spec.rollout.paused {
        return with(
            RolloutPhase::Paused,
            "spec.rollout.paused is set".to_owned(),
            Rollout { soaking_since: None, ..rollout },
        );
    }
    if rollout.candidate.as_ref() != Some(&wanted) || rollout.canaries.is_empty() {
        let canaries = canary::renew(world, site, &rollout.canaries, &rollout.stable, &wanted);
        let message = some_of(&canaries)
            .map_or("waiting for a reporting node whose override doesn't hide the change".to_owned(), |it| {
                format!("waiting for {it}")
            });
        return with(
            RolloutPhase::Progressing,
            message,
            Rollout { candidate: Some(wanted), canaries, soaking_since: None, ..rollout },
        );
    }
    // It stays halted. A port that a switch opens again after a while would otherwise be tripped in turns.
    if rollout.phase == RolloutPhase::Halted {
        return Some(rollout);
    }
    if let Some(message) =
        rollout.canaries.iter().find_map(|node| Some(format!("canary {node} {}", fault(world, &name, node)?)))
    {
        return with(RolloutPhase::Halted, message, Rollout { soaking_since: None, ..rollout });
    }
    if let Some(nodes) = some_of(rollout.canaries.iter().filter(|node| !has_tried(world, node, &wanted))) {
        return with(
            RolloutPhase::Progressing,
            format!("waiting for {nodes} to sweep with the change, and then get an answer from the LAN"),
            Rollout { soaking_since: None, ..rollout },
        );
    }
    let since = *rollout.soaking_since.get_or_insert(now);
    // Stored times are whole seconds, so one more makes sure that the soak was no shorter than asked.
    let until = since.saturating_add(soak(site).ok()? + Duration::from_secs(1)).unwrap_or(since);
    if until <= now {
        return complete;
    }
    plan.revisit(
        until
            .round(jiff::TimestampRound::new().smallest(jiff::Unit::Second).mode(jiff::RoundMode::Ceil))
            .unwrap_or(until),
    );
    with(RolloutPhase::Soaking, format!("the canaries must stay Ready until {until}"), rollout)
}

//! Says in a Switch's status when no poller reads it, and which machines its poller must forget.

use arpscope_api::{Handle, ModuleState, SwitchStatus, Write};
use arpscope_model::SwitchState;
use jiff::Timestamp;

use crate::{cache::Cache, erasures, plan::ReconcilePlan, polling};

/// Why the Site's poller is not running. None if it is.
fn absence(cache: &Cache, site: &str) -> Option<String> {
    if cache.has_poller(site) {
        return None;
    }
    let modules =
        cache.fleet.site(site).and_then(|site| site.status.as_ref()).map_or(&[][..], |status| &status.modules);
    let failed = modules.iter().find(|module| module.name == "poller" && module.state == ModuleState::Failed);
    Some(match failed {
        Some(module) => format!("its Site's poller is not running: {}", module.message),
        None => "its Site's poller is not running. If that lasts, see status.modules in the Site".to_owned(),
    })
}

pub(super) fn reconcile(cache: &Cache, site: &str, now: Timestamp, plan: &mut ReconcilePlan) {
    let in_force = erasures::in_force(cache, site, now, plan);
    for (switch, refusal) in polling::verdicts(cache, site) {
        let head = |status: &SwitchStatus| SwitchStatus {
            message: status.message.clone(),
            erasures: status.erasures.clone(),
            report: Default::default(),
            ..*status
        };
        let before = switch.status.as_ref().map(head);
        let mut after = before.clone().unwrap_or_default();
        match refusal.or_else(|| absence(cache, site)) {
            Some(reason) => after.set_state(SwitchState::NotPolled, &reason, now),
            None if before.is_none() || after.state == SwitchState::NotPolled => {
                after.set_state(SwitchState::Pending, "", now)
            }
            None => {}
        }
        after.erasures = in_force.iter().filter(|erasure| erasures::remembers(switch, erasure)).cloned().collect();
        plan.write(Write::patch_status(&Handle::of(switch), &before, &after).map(Write::if_unchanged));
    }
}

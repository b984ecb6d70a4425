//! Noticing that a change has stopped the agent from watching devices that were answering.

use arpscope_api::{InterfaceReport, Report, condition};
use arpscope_model::Flag;
use arpscope_notation::AddressSet;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

const KIND: &str = "StoppedWatching";
/// The condition is dropped after this long, since a change that nobody has reverted by then was intended.
const CONDITION_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// For every segment, its VLAN and all the addresses that the node would watch there if it shared none with peers.
fn extents(report: &Report) -> Vec<(u16, AddressSet)> {
    report.interfaces.values().map(|watched| (watched.vlan.unwrap_or(0), watched.coverage.whole())).collect()
}

/// Describes the addresses of an earlier segment that are no longer watched. None if no device was answering at them.
fn describe_loss(key: &str, before: &InterfaceReport, after: &[(u16, AddressSet)]) -> Option<String> {
    let same_vlan = after.iter().filter(|(vlan, _)| *vlan == before.vlan.unwrap_or(0));
    let lost = same_vlan.fold(before.coverage.whole(), |lost, (_, kept)| lost.without(kept));
    let holders = before.devices.iter().filter(|(ip, _)| lost.contains(**ip)).map(|(_, device)| &device.holder);
    let count = holders.filter(|holder| holder.state.is_present() && !holder.flags.contains(&Flag::Own)).count();
    let ranges: Vec<String> = lost.targets().take(3).map(|range| range.to_string()).collect();
    let more = if lost.targets().nth(3).is_some() { " and more" } else { "" };
    (count > 0).then(|| format!("{}{more} on {key}, where {count} answered", ranges.join(", ")))
}

/// The `StoppedWatching` condition for the report `new`, which follows `last`. The condition stays until the settings
/// or the targets next change, or for a day.
pub(super) fn stopped_watching(last: &Report, new: &Report, now: Timestamp) -> Option<Condition> {
    // Nobody chose the addresses that an agent listens to before it knows its settings, so dropping them is no loss.
    let lacks_settings = |report: &Report| {
        condition(&report.conditions, "ListenOnly", true).is_some_and(|why| why.reason == "SettingsUnknown")
    };
    let after = extents(new);
    if lacks_settings(last) || lacks_settings(new) {
        return None;
    }
    if extents(last) == after {
        let standing = condition(&last.conditions, KIND, true).filter(|_| last.applied_hash == new.applied_hash);
        return standing
            .filter(|standing| now.duration_since(standing.last_transition_time.0) < CONDITION_LIFETIME)
            .cloned();
    }
    let losses = last.interfaces.iter().filter_map(|(key, before)| describe_loss(key, before, &after));
    let losses: Vec<String> = losses.take(4).collect();
    (!losses.is_empty()).then(|| Condition {
        type_: KIND.to_owned(),
        status: "True".to_owned(),
        reason: "TargetsChanged".to_owned(),
        message: format!("it no longer watches {}: if that is not meant, check interfaces", losses.join(", nor ")),
        last_transition_time: Time(now),
        observed_generation: None,
    })
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;
    use serde_json::json;

    use super::*;

    fn report(key: &str, vlan: u16, targets: &str) -> Report {
        let device = |state| json!({"mac": "00:40:8c:00:00:50", "state": state, "since": timestamp(0)});
        let devices = json!({"198.18.0.9": device("Online"), "198.18.0.10": device("Offline")});
        let coverage = json!({"link": "Up", "mode": "Active", "firstSweepDone": true, "targets": [targets]});
        let watched = json!({"vlan": vlan, "coverage": coverage, "devices": devices});
        serde_json::from_value(json!({"interfaces": {key: watched}})).unwrap()
    }

    #[test]
    fn only_a_change_that_leaves_answering_devices_out_is_told() {
        let last = report("eth0", 0, "198.18.0.0/24");
        let told = |new| stopped_watching(&last, &new, timestamp(0)).map(|condition| condition.message);
        assert_eq!(told(report("br0", 0, "198.18.0.0/24")), None);
        assert_eq!(told(report("eth0", 0, "198.18.0.9")), None);
        let message = told(report("eth0.30", 30, "198.18.0.0/24")).unwrap();
        assert!(message.contains("198.18.0.0-198.18.0.255 on eth0, where 1 answered"), "{message}");
    }

    #[test]
    fn it_stands_for_a_day_or_until_the_settings_change() {
        let mut new = report("eth0", 0, "198.18.1.0/24");
        new.conditions.extend(stopped_watching(&report("eth0", 0, "198.18.0.0/24"), &new, timestamp(0)));
        let stands = |next: &Report, at| stopped_watching(&new, next, timestamp(at)).is_some();
        assert_eq!([stands(&new, 86_000), stands(&new, 86_400)], [true, false]);
        assert!(!stands(&Report { applied_hash: Some("other".into()), ..new.clone() }, 1));
    }
}

//! From a checkpoint and a status to the inventories that the monitors resume from.

use std::{collections::BTreeMap, time::Duration};

use arpscope_api::{InterfaceReport, MAX_LISTED, Report, Written, addresses, condition, ranges};
use arpscope_model::{Binding, Change, Event, State};
use arpscope_notation::Target;
use arpscope_scan::{Remembered, SavedSweep};

use super::snapshot::MAX_RANGES;

/// One segment's inventory.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResumedInventory {
    /// Every target has been probed, and everything that was found is in `bindings`.
    pub(super) first_sweep_done: bool,
    /// Exactly which targets have been probed, if known. This is more precise than `first_sweep_done`, since the
    /// targets may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) asked: Vec<Written<Target>>,
    /// How far the sweeps under way have got. Everything that they have found is in `bindings`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) places: Vec<SavedSweep>,
    /// The bindings come from a report, which doesn't say whether a device that is present was confirmed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) from_report: bool,
    pub(super) bindings: Vec<Binding>,
}

/// Inventories by their segments' keys.
pub(super) type Inventories = BTreeMap<String, ResumedInventory>;

/// The time of a report's latest change of state.
pub(super) fn last_change(report: &Report) -> Option<i64> {
    let devices = report.interfaces.values().flat_map(|watched| watched.devices.values());
    devices.flat_map(|device| device.holders()).map(|(_, holder)| holder.since.as_second()).max()
}

fn is_truncated(report: &Report) -> bool {
    condition(&report.conditions, "Truncated", true).is_some()
}

/// The inventories that a report lists.
pub(super) fn listed(report: &Report) -> Inventories {
    let written_after = last_change(report).unwrap_or_default();
    let inventory = |watched: &InterfaceReport| {
        // The devices that a truncated report left out must be found again, and must not be announced as new.
        let coverage = &watched.coverage;
        let is_whole = !is_truncated(report);
        let has_exact_ranges = coverage.exclusions.len() != MAX_RANGES;
        ResumedInventory {
            first_sweep_done: coverage.first_sweep_done && is_whole,
            asked: if is_whole && has_exact_ranges { ranges(&coverage.asked()) } else { Vec::new() },
            places: Vec::new(),
            from_report: true,
            bindings: listed_bindings(watched, written_after),
        }
    };
    report.interfaces.iter().map(|(key, watched)| (key.clone(), inventory(watched))).collect()
}

fn listed_bindings(watched: &InterfaceReport, written_after: i64) -> Vec<Binding> {
    let lag = i64::from(watched.coverage.offline_within_seconds);
    let holders = watched.devices.iter().flat_map(|(&ip, device)| device.holders().map(move |holder| (ip, holder)));
    let bindings = holders.take(MAX_LISTED).map(|(ip, (mac, holder))| {
        let mut binding = Binding::new(ip, mac, holder.state, holder.since.as_second());
        binding.flags = holder.flags.iter().copied().collect();
        let machine = watched.machines.get(&mac).filter(|machine| machine.last_seen.is_some() && !machine.stray);
        binding.confirmed = machine.is_some_and(|machine| !machine.unconfirmed);
        // If the report gives no `lastSeen`, use the latest time at which the device can't yet have left.
        binding.last_seen = match (holder.state, machine.and_then(|machine| machine.last_seen)) {
            (State::Online | State::Conflict, _) => binding.since.max(written_after - lag),
            (_, Some(last_seen)) if last_seen.as_second() <= binding.since => last_seen.as_second(),
            _ => binding.since - lag,
        };
        binding
    });
    bindings.collect()
}

/// The inventories to resume from. A status, if given, is no older than the checkpoint, so the status decides the
/// current state. The checkpoint adds the details that a status can't hold.
pub(super) fn with_status(mut saved: Inventories, status: Option<&Report>) -> Inventories {
    if let Some(status) = status {
        let merge = |(key, listed): (String, ResumedInventory)| {
            let merged = merged(saved.remove(&key).unwrap_or_default(), listed, is_truncated(status));
            (key, merged)
        };
        saved = listed(status).into_iter().map(merge).collect();
    }
    saved
}

/// Applies the departures and returns that the inventories lack. A checkpoint is written only once a minute, and a status
/// only while the uplink works.
pub(super) fn catch_up(saved: &mut Inventories, events: impl Iterator<Item = Event>) {
    let turns = events.filter(|event| matches!(event.change, Change::DeviceOffline | Change::DeviceOnline));
    let latest: BTreeMap<_, Event> = turns.filter_map(|event| Some((event.binding()?, event))).collect();
    for binding in saved.values_mut().flat_map(|inventory| &mut inventory.bindings) {
        if let Some(event) = latest.get(&(binding.ip, binding.mac)).filter(|event| event.at >= binding.since) {
            binding.state = if event.change == Change::DeviceOnline { State::Online } else { State::Offline };
            binding.since = event.at;
            binding.last_seen = binding.last_seen.max(event.since.unwrap_or(event.at));
        }
    }
}

/// Dates the last answer of each device that was present when the earlier agent stopped. Neither a status nor a
/// checkpoint is written for an answer, but the agent asked each device once in every round of refreshes.
pub(super) fn assume_answered(inventories: &mut Inventories, earlier: &Report, until: i64, offline_after: Duration) {
    for (key, inventory) in inventories {
        let bound = earlier.interfaces.get(key).map_or(0, |watched| watched.coverage.offline_within_seconds);
        let round = (i64::from(bound) - offline_after.as_secs().cast_signed()).max(0);
        for binding in inventory.bindings.iter_mut().filter(|binding| binding.state.is_present()) {
            binding.last_seen = binding.last_seen.max(until - round);
        }
    }
}

pub(super) fn remembered(saved: Inventories) -> BTreeMap<String, Remembered> {
    let remember = |ResumedInventory { first_sweep_done, asked, places, from_report, bindings }| {
        let remember = if from_report { Remembered::reported } else { Remembered::exact };
        let remembered = remember(bindings, first_sweep_done).with_places(places);
        if asked.is_empty() { remembered } else { remembered.having_asked(addresses(&asked)) }
    };
    saved.into_iter().map(|(key, inventory)| (key, remember(inventory))).collect()
}

fn merged(saved: ResumedInventory, mut listed: ResumedInventory, is_truncated: bool) -> ResumedInventory {
    let mut unlisted: BTreeMap<_, Binding> =
        saved.bindings.into_iter().map(|binding| ((binding.ip, binding.mac), binding)).collect();
    listed.from_report = saved.from_report;
    listed.places = saved.places;
    for binding in &mut listed.bindings {
        match unlisted.remove(&(binding.ip, binding.mac)) {
            Some(exact)
                if !binding.state.is_present() && (exact.state, exact.since) == (binding.state, binding.since) =>
            {
                *binding = exact;
            }
            Some(earlier) => {
                binding.confirmed |= earlier.confirmed;
                binding.last_seen = binding.last_seen.max(earlier.last_seen);
            }
            None => listed.from_report = true,
        }
    }
    if is_truncated {
        listed.bindings.extend(unlisted.into_values());
        listed.first_sweep_done = saved.first_sweep_done;
        listed.asked = saved.asked;
    }
    listed
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;
    use serde_json::json;

    use super::*;

    const MAC: &str = "00:40:8c:00:00:50";

    fn inventory(state: &str, machines: serde_json::Value) -> ResumedInventory {
        let coverage = json!({"link": "Up", "mode": "Active", "firstSweepDone": true, "offlineWithinSeconds": 150});
        let devices = json!({"198.18.0.50": {"mac": MAC, "state": state, "since": timestamp(1000)}});
        let report = json!({"interfaces": {"eth0": {"coverage": coverage, "devices": devices, "machines": machines}}});
        listed(&serde_json::from_value(report).unwrap()).remove("eth0").unwrap()
    }

    #[test]
    fn a_report_confirms_only_what_it_says_is_and_no_device_is_seen_after_it_left() {
        for (state, machines, expected) in [
            ("Offline", json!({MAC: {"lastSeen": timestamp(861)}}), (861, true)),
            ("Offline", json!({MAC: {"lastSeen": timestamp(861), "unconfirmed": true}}), (861, false)),
            ("Offline", json!({}), (850, false)),
            ("Online", json!({}), (1000, false)),
        ] {
            let binding = inventory(state, machines).bindings[0];
            assert_eq!((binding.last_seen, binding.confirmed), expected);
        }
    }

    #[test]
    fn what_happened_after_the_checkpoint_is_not_told_again() {
        let mut saved = Inventories::from([("eth0".to_owned(), inventory("Online", json!({})))]);
        let line = format!("{} DeviceOffline 198.18.0.50 {MAC} {}", timestamp(1200), timestamp(1050));
        catch_up(&mut saved, line.parse().into_iter());
        let Binding { state, since, last_seen, .. } = saved["eth0"].bindings[0];
        assert_eq!((state, since, last_seen), (State::Offline, 1200, 1050));
    }

    #[test]
    fn a_return_that_the_checkpoint_has_takes_back_no_later_answer() {
        let mut answering = inventory("Online", json!({}));
        answering.bindings[0].last_seen = 90_000;
        let mut saved = Inventories::from([("eth0".to_owned(), answering.clone())]);
        let line = format!("{} DeviceOnline 198.18.0.50 {MAC}", timestamp(1000));
        catch_up(&mut saved, [line.parse().unwrap()].into_iter());
        assert_eq!(saved["eth0"], answering);
    }

    #[test]
    fn the_checkpoint_fills_in_a_truncated_status_but_brings_back_nothing_that_a_whole_one_has_dropped() {
        let listed = inventory("Offline", json!({}));
        let mut exact = listed.bindings[0];
        let mut other = listed.bindings[0];
        exact.last_seen = 840;
        exact.confirmed = true;
        other.ip = [198, 18, 0, 51].into();
        let saved =
            ResumedInventory { first_sweep_done: true, bindings: vec![exact, other], ..ResumedInventory::default() };
        assert_eq!(merged(saved.clone(), listed.clone(), true), saved);
        assert_eq!(merged(saved, listed, false).bindings, [exact]);
    }
}

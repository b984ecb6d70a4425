//! Sending a large change in parts, each of which is stored by itself.
//!
//! The API server gives a request about half a minute, and new settings wait for the request that is under way. So a
//! part is as much as the uplink carries in a few seconds. The statuses between the parts may be out of date, but never
//! say anything newly wrong.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use arpscope_api::{
    AddressReport, Conditions, Coverage, InterfaceReport, MAX_LISTED, MAX_SHARE_RANGES, Report, condition, merge_diff,
};
use arpscope_model::State;
use arpscope_notation::Mac;
use serde::Serialize;
use serde_json::json;

use crate::agent::size::{json_len, ranges};

/// How long a part should take.
const PART_TIME: Duration = Duration::from_secs(12);
/// The bytes that 32 kbit/s carries in [`PART_TIME`]. The uplink may have slowed since the last upload, so no upload
/// starts with a larger part.
const FIRST_PART: usize = 48_000;
const SMALLEST_PART: usize = 4000;
/// The largest factor by which one part may exceed the last. A traffic shaper lets a first burst through at full speed,
/// so one quick part proves little.
const MOST_GROWTH: usize = 8;

/// How many bytes the next patch may have.
#[derive(Debug)]
pub(super) struct PartSize(usize);

impl Default for PartSize {
    fn default() -> Self {
        Self(FIRST_PART)
    }
}

impl PartSize {
    pub(super) fn bytes(&self) -> usize {
        self.0
    }

    pub(super) fn on_part_stored(&mut self, bytes: usize, took: Duration) {
        let carried = bytes as f64 * PART_TIME.as_secs_f64() / took.as_secs_f64().max(0.001);
        self.0 = (carried as usize).min(self.0.saturating_mul(MOST_GROWTH)).max(SMALLEST_PART);
    }

    pub(super) fn on_complete(&mut self) {
        self.0 = self.0.min(FIRST_PART);
    }

    /// Handles a timeout. The size is halved only if the patch was large enough to be the cause.
    pub(super) fn on_timeout(&mut self, bytes: usize) {
        if bytes > self.0 / 2 {
            self.0 = (self.0 / 2).max(SMALLEST_PART);
        }
        self.on_complete();
    }
}

/// The order in which entries are uploaded. A device's new address is stored before its old one is given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UploadOrder {
    MakingRoom,
    Conflicts,
    Present,
    Absent,
    Machines,
}

#[derive(Clone, Copy)]
enum Key {
    Device(Ipv4Addr),
    Machine(Mac),
}

/// One device or machine that differs between the stored status and the wanted one.
struct Edit<'a> {
    order: UploadOrder,
    interface: &'a str,
    key: Key,
    bytes: usize,
}

fn patch_len<T: Serialize>(old: Option<&T>, new: Option<&T>) -> usize {
    json_len(&merge_diff(&json!(old), &json!(new))) + "\"255.255.255.255\":,".len()
}

fn device_order(old: Option<&AddressReport>, new: Option<&AddressReport>) -> UploadOrder {
    if old.into_iter().chain(new).any(|device| device.holder.state == State::Conflict) {
        UploadOrder::Conflicts
    } else if new.is_some_and(|device| device.holder.state.is_present()) {
        UploadOrder::Present
    } else {
        UploadOrder::Absent
    }
}

/// The edits that turn the entries of `from` into those of `to`, in upload order. Both must have the same interfaces.
fn edits<'a>(from: &Report, to: &'a Report) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    let mut removals = Vec::new();
    let mut most_listed = 0;
    for ((interface, new), old) in to.interfaces.iter().zip(from.interfaces.values()) {
        let added = new.devices.keys().filter(|ip| !old.devices.contains_key(ip));
        for &ip in old.devices.keys().chain(added) {
            most_listed += 1;
            let old = old.devices.get(&ip);
            let new = new.devices.get(&ip);
            if new.is_none() {
                removals.push((old.is_some_and(|device| device.holder.state.is_present()), edits.len()));
            }
            if old != new {
                edits.push(Edit {
                    order: device_order(old, new),
                    interface,
                    key: Key::Device(ip),
                    bytes: patch_len(old, new),
                });
            }
        }
        let added = new.machines.keys().filter(|mac| !old.machines.contains_key(mac));
        for &mac in old.machines.keys().chain(added) {
            let old = old.machines.get(&mac);
            let new = new.machines.get(&mac);
            if old != new {
                let order = if new.is_none() { UploadOrder::MakingRoom } else { UploadOrder::Machines };
                edits.push(Edit { order, interface, key: Key::Machine(mac), bytes: patch_len(old, new) });
            }
        }
    }
    removals.sort_unstable();
    for (_, index) in removals.into_iter().take(usize::saturating_sub(most_listed, MAX_LISTED)) {
        edits[index].order = UploadOrder::MakingRoom;
    }
    edits.sort_by_key(|edit| edit.order);
    edits
}

/// The coverage for a part. It is `new`, except that it claims no address as probed that `old` didn't, since the
/// devices at those addresses may not be listed yet.
fn coverage(old: &Coverage, new: &Coverage) -> Coverage {
    let new = &Coverage { lossy: old.lossy || new.lossy, ..new.clone() };
    let newly_asked = new.asked().without(&old.asked());
    if newly_asked.is_empty() {
        return new.clone();
    }
    let asked = new.asked().without(&newly_asked);
    let pending = if asked.is_empty() { Vec::new() } else { ranges(&new.probed().without(&asked), MAX_SHARE_RANGES) };
    Coverage { first_sweep_done: false, pending, ..new.clone() }
}

/// The base of a part: `wanted`, but with the devices and machines of `stored`, and without the fields that would say
/// that the upload is complete.
fn without_new_entries(mut stored: Report, wanted: &Report) -> Report {
    let interfaces = wanted.interfaces.iter().map(|(key, new)| {
        let old = stored.interfaces.remove(key).unwrap_or_default();
        let coverage = coverage(&old.coverage, &new.coverage);
        (key.clone(), InterfaceReport { coverage, devices: old.devices, machines: old.machines, ..new.clone() })
    });
    let interfaces = interfaces.collect();
    let mut behind = Conditions::after(&stored.conditions, arpscope_api::now());
    behind.set("Behind", true, "Uploading", "a large change is going up in parts, so some devices are not yet current");
    let was_truncated = condition(&stored.conditions, "Truncated", true);
    let conditions =
        wanted.conditions.iter().map(|new| was_truncated.filter(|old| old.type_ == new.type_).unwrap_or(new));
    Report {
        conditions: conditions.cloned().chain(behind.finish()).collect(),
        swept_generation: stored.swept_generation,
        rescan: stored.rescan,
        journal: stored.journal,
        backlog: stored.backlog,
        overview: stored.overview,
        keeps_no_names: stored.keeps_no_names,
        erased: stored.erased.clone(),
        summary: stored.summary.or(Some(Default::default())),
        interfaces,
        ..wanted.clone()
    }
}

/// The next status on the way from `stored` to `wanted`, with about `room` bytes of entries. None if all of them fit.
pub(super) fn next_part(mut stored: Report, wanted: &Report, mut room: usize) -> Option<Report> {
    // A status must never list one Site's machines under the name of another.
    if stored.site.is_some() && stored.site != wanted.site {
        stored.forget_findings();
    }
    let mut part = without_new_entries(stored, wanted);
    let whole_room = room;
    for Edit { interface, key, bytes, .. } in edits(&part, wanted) {
        if room == 0 {
            return Some(part);
        }
        room = room.saturating_sub(bytes);
        let listed = part.interfaces.get_mut(interface)?;
        let new = &wanted.interfaces[interface];
        match key {
            Key::Device(ip) => copy_entry(ip, &new.devices, &mut listed.devices),
            Key::Machine(mac) => copy_entry(mac, &new.machines, &mut listed.machines),
        }
    }
    // The journal goes last, and oldest first, so that a reader never mistakes an entry that is still to come for a
    // lost one.
    part.journal.retain(|number, _| wanted.journal.contains_key(number));
    for (&number, entry) in &wanted.journal {
        if part.journal.get(&number) != Some(entry) {
            if room == 0 {
                return Some(part);
            }
            room = room.saturating_sub(json_len(&(number, entry)));
            part.journal.insert(number, entry.clone());
        }
    }
    // A part of the backlog can't be split, so it may need a patch to itself.
    (part.backlog != wanted.backlog && room < whole_room && room < json_len(&wanted.backlog)).then_some(part)
}

fn copy_entry<K: Ord, V: Clone>(key: K, from: &BTreeMap<K, V>, to: &mut BTreeMap<K, V>) {
    match from.get(&key) {
        Some(value) => to.insert(key, value.clone()),
        None => to.remove(&key),
    };
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn ip(n: u32) -> Ipv4Addr {
        (0xc612_0000 + n).into()
    }

    fn report(targets: &str, devices: &[(Range<u32>, &str)]) -> Report {
        let device = |n: u32, state: &str| {
            let mac = Mac([2, 0, 0, 0, (n >> 8) as u8, n as u8]);
            (ip(n).to_string(), json!({"mac": mac, "state": state, "since": "2026-01-01T00:00:00Z"}))
        };
        let devices: serde_json::Map<_, _> =
            devices.iter().flat_map(|(range, state)| range.clone().map(|n| device(n, state))).collect();
        let coverage = json!({"link": "Up", "mode": "Active", "targets": [targets], "firstSweepDone": true});
        let summary = json!({"online": devices.len()});
        let eth0 = json!({"coverage": coverage, "devices": devices});
        serde_json::from_value(json!({"summary": summary, "interfaces": {"eth0": eth0}})).unwrap()
    }

    /// The statuses between `stored` and `wanted`. Also checks that no patch is much over 20 kB, and that the parts
    /// lead to `wanted`.
    fn parts(stored: &Report, wanted: &Report) -> Vec<Report> {
        let parts: Vec<Report> =
            std::iter::successors(Some(stored.clone()), |last| next_part(last.clone(), wanted, 20_000))
                .take(99)
                .collect();
        let sizes = parts.iter().zip(parts[1..].iter().chain([wanted])).map(|(a, b)| patch_len(Some(a), Some(b)));
        let sizes: Vec<usize> = sizes.collect();
        assert!(sizes.iter().all(|&size| size < 21_000), "{sizes:?}");
        assert!(sizes.iter().sum::<usize>() < patch_len(Some(stored), Some(wanted)) * 11 / 10);
        parts[1..].to_vec()
    }

    #[test]
    fn no_part_vouches_for_addresses_whose_devices_have_yet_to_go_up() {
        let stored = report("198.18.0.0/24", &[(1..10, "Online")]);
        let parts = parts(&stored, &report("198.18.0.0/20", &[(1..3000, "Online"), (3000..3001, "Conflict")]));
        assert!(parts.len() > 10);
        for part in parts {
            let eth0 = &part.interfaces["eth0"];
            assert_eq!(eth0.coverage.asked(), stored.interfaces["eth0"].coverage.asked());
            assert!(eth0.devices.contains_key(&ip(3000)) && condition(&part.conditions, "Behind", true).is_some());
            assert_eq!(part.summary, stored.summary);
        }
    }

    #[test]
    fn a_lossy_status_stays_so_until_what_it_missed_is_stored() {
        let mut stored = report("198.18.0.0/20", &[]);
        stored.interfaces.get_mut("eth0").unwrap().coverage.lossy = true;
        let parts = parts(&stored, &report("198.18.0.0/20", &[(1..1000, "Online")]));
        assert!(!parts.is_empty() && parts.iter().all(|part| part.interfaces["eth0"].coverage.lossy));
    }

    #[test]
    fn new_addresses_are_listed_before_old_ones_are_given_up() {
        let wanted = report("198.18.0.0/20", &[(1..500, "Offline"), (2000..3000, "Online")]);
        for part in parts(&report("198.18.0.0/20", &[(1..1000, "Online")]), &wanted) {
            let devices = &part.interfaces["eth0"].devices;
            let is_online = |n| devices.get(&ip(n)).is_some_and(|device| device.holder.state == State::Online);
            assert!((1..1000).all(is_online) || (2000..3000).all(is_online));
        }
    }

    #[test]
    fn no_part_lists_more_than_a_status_may() {
        let [stored, wanted] = [1..4097, 3000..7096].map(|range| report("198.18.0.0/19", &[(range, "Online")]));
        assert!(parts(&stored, &wanted).iter().all(|part| part.interfaces["eth0"].devices.len() <= MAX_LISTED));
    }

    #[test]
    fn parts_follow_the_uplinks_speed_and_each_upload_starts_small() {
        let mut size = PartSize::default();
        size.on_part_stored(48_000, Duration::from_secs(6));
        assert_eq!(size.bytes(), 96_000);
        size.on_complete();
        size.on_timeout(900);
        assert_eq!(size.bytes(), 48_000);
        size.on_timeout(48_000);
        assert_eq!(size.bytes(), 24_000);
    }
}

//! Recording that a Device has been given another MAC.

use std::collections::BTreeMap;

use arpscope_model::{Change, Event};
use arpscope_notation::Mac;

use super::{Ledger, SiteSnapshot};

/// An edit of a Device's main MAC.
pub(super) struct Swap {
    from: Mac,
    to: Mac,
    at: i64,
}

/// Finds the Devices whose MAC has changed since the last pass, and moves their links as of the edit. The console may
/// have been down then.
pub(super) fn relink(ledger: &mut Ledger, observed: &SiteSnapshot, now: i64) -> Vec<Swap> {
    let rows = ledger.machines.values().flat_map(|record| &record.devices);
    let main_macs: BTreeMap<_, Mac> =
        rows.filter_map(|row| Some((row.profile.device.as_ref()?.key(), row.mac))).collect();
    let mut swaps = Vec::new();
    for (&to, rows) in &observed.devices {
        for key in rows.iter().filter(|row| row.mac == to).filter_map(|row| Some(row.profile.device.as_ref()?.key())) {
            let Some(&from) = main_macs.get(&key).filter(|from| !observed.devices.contains_key(from)) else { continue };
            let linked_at = ledger.machines.get(&from).and_then(|record| Some(record.link.as_ref()?.1 + 1));
            let at = observed.edit_times.get(&key).copied().map_or(now, |at| at.max(linked_at.unwrap_or(at)).min(now));
            if ledger.machines.contains_key(&from) {
                ledger.link(from, None, at);
            }
            if ledger.machine(to).link.is_none() {
                ledger.link(to, Some(key.to_string()), at);
            }
            swaps.push(Swap { from, to, at });
        }
    }
    swaps
}

/// Records each replacement. A MAC that has never been heard may be a typing mistake, so its swap waits until it is heard.
pub(super) fn record(ledger: &mut Ledger, swaps: Vec<Swap>) {
    for Swap { from, to, at } in swaps {
        let replaced = match ledger.machines.get_mut(&from) {
            Some(mistake) if mistake.first_seen.is_none() => mistake.replaces.take().map(|(mac, _)| mac),
            _ => Some(from),
        };
        ledger.machine(to).replaces = replaced.filter(|&replaced| replaced != to).map(|replaced| (replaced, at));
    }
    let heard = ledger.machines.iter_mut().filter(|(_, record)| record.first_seen.is_some());
    let due: Vec<_> = heard.filter_map(|(&mac, record)| Some((mac, record.replaces.take()?))).collect();
    for (mac, (from, edited_at)) in due {
        let gone = ledger.machines.get(&from).and_then(|record| record.absent_since);
        let record = ledger.machine(mac);
        if record.link.is_none() {
            continue;
        }
        // A replacement is usually plugged in before it is declared, during the outage of the machine that it replaces.
        let arrived = record.present_since().filter(|&arrived| gone.is_some_and(|gone| gone <= arrived));
        let at = arrived.unwrap_or(edited_at.max(record.first_seen.unwrap_or(edited_at)));
        let ip = record.held.keys().next().map(|&ip| ip.into());
        ledger
            .rows
            .events
            .push(Event { since: gone, ..Event::of_machine(at, Change::DeviceReplaced { from }, mac, ip) });
    }
}

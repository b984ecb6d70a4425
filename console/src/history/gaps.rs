//! Recording gaps: periods in which no observer was watching a machine.

use std::ops::Range;

use arpscope_fleet::{MachineView, Role};
use arpscope_model::{Change, Event, State};
use arpscope_notation::Mac;

use super::{Ledger, ObserverJournal, SiteSnapshot, record::OpenGap};

/// A period in which one observer saw nothing, or for which its journal entries were lost.
pub(super) struct BlindPeriod<'a> {
    pub(super) observer: &'a ObserverJournal,
    pub(super) time: Range<i64>,
    /// The segment that was not watched. None means all of the observer's segments.
    pub(super) segment: Option<&'a str>,
    /// The entries that were lost were of no declared Device.
    pub(super) spares_declared: bool,
}

/// The most gaps that one pass stores apart. A journal of nothing but blind periods could otherwise make millions.
const MAX_GAPS: usize = 200_000;

/// Makes each observer's periods into one that covers them all.
fn one_for_each_observer(mut blinds: Vec<BlindPeriod<'_>>) -> Vec<BlindPeriod<'_>> {
    blinds.sort_by_key(|blind| &blind.observer.name);
    blinds.dedup_by(|next, kept| {
        let is_same = next.observer.name == kept.observer.name;
        if is_same {
            let time = kept.time.start.min(next.time.start)..kept.time.end.max(next.time.end);
            *kept = BlindPeriod { observer: kept.observer, time, segment: None, spares_declared: false };
        }
        is_same
    });
    blinds
}

/// Stores each blind period as a gap for the observer's machines, except for the parts that another observer covered.
pub(super) fn add_blind_periods(
    ledger: &mut Ledger,
    observed: &SiteSnapshot,
    mut blinds: Vec<BlindPeriod<'_>>,
    now: i64,
) {
    if blinds.len() * observed.machines.len() > MAX_GAPS {
        blinds = one_for_each_observer(blinds);
    }
    blinds.sort_by_key(|blind| blind.time.end);
    for BlindPeriod { observer, time, segment, spares_declared } in blinds {
        // Lost entries may all fall within one second. Make the gap at least a second long, so that it still shows.
        let time = time.start.min(time.end - 1).min(now - 1)..time.end.min(now);
        let segments = observer.segments.iter().filter(|(key, _)| segment.is_none_or(|segment| segment == *key));
        let is_affected = |mac: &&Mac| !(spares_declared && observed.devices.contains_key(mac));
        for &mac in segments.flat_map(|(_, macs)| macs).filter(is_affected) {
            let others = observed.observers.iter().filter(|other| other.name != observer.name);
            let watching = others.filter(|other| other.is_current && other.lists(mac));
            let mut unwatched = vec![time.clone()];
            for cursor in watching.filter_map(|other| ledger.cursors.get(&other.name)) {
                unwatched = unwatched.iter().flat_map(|time| cursor.unwatched(time)).collect();
                // Blind periods may overlap, so remove duplicates before they multiply.
                unwatched.sort_by_key(|time| (time.start, time.end));
                unwatched.dedup();
            }
            for time in unwatched {
                if store(ledger, mac, time.clone()) {
                    announce(ledger, time);
                }
            }
        }
        if let Some(cursor) = ledger.cursors.get_mut(&observer.name) {
            cursor.add_blind(time);
        }
    }
}

pub(super) fn store(ledger: &mut Ledger, mac: Mac, time: Range<i64>) -> bool {
    let first_seen = ledger.machine(mac).first_seen;
    let is_in_its_life = !time.is_empty() && first_seen.is_some_and(|first_seen| first_seen < time.end);
    if is_in_its_life {
        let end = ledger.rows.gaps.entry((mac, time.start)).or_default();
        *end = time.end.max(*end);
    }
    is_in_its_life
}

/// Adds one Unobserved event to the Site's feed, however many machines and observers the period affects.
fn announce(ledger: &mut Ledger, time: Range<i64>) {
    if time.start >= ledger.site.unobserved_until {
        ledger.site.unobserved_until = time.end;
        ledger
            .rows
            .events
            .push(Event { since: Some(time.start), ..Event::new(time.end, Change::Unobserved { segment: None }) });
    }
}

/// Opens a gap for each machine that is no longer observed, and closes the gap of each machine that is observed again.
pub(super) fn open_and_close(ledger: &mut Ledger, observed: &SiteSnapshot, now: i64) {
    for mac in ledger.machines.keys().copied().collect::<Vec<_>>() {
        let absent_since = ledger.machine(mac).absent_since;
        let is_heard_of = |listed: &&MachineView| match listed.since {
            // Ignore a stale listing from a node that was lost before the machine went offline.
            Some(since) if listed.profile.state == State::Unknown => absent_since.is_none_or(|gone| gone < since),
            since => since.is_some() || listed.profile.state.is_present(),
        };
        match observed.machines.get(&mac).filter(is_heard_of) {
            Some(listed) if listed.profile.state == State::Unknown => {
                let listers = observed.observers.iter().filter(|observer| observer.lists(mac));
                let awaited = listers.filter(|observer| !observer.is_current).map(|observer| observer.name.clone());
                let since = listed.since.max(ledger.machine(mac).last_change());
                let awaited: Vec<String> = awaited.collect();
                let is_asked_for =
                    awaited.is_empty() && listed.bindings.iter().any(|bound| observed.probed.contains(bound.ip));
                open(ledger, mac, OpenGap { since: since.unwrap_or(now).min(now), awaited, is_asked_for });
            }
            Some(listed) => close(ledger, observed, listed, now),
            None => forget(ledger, observed, mac, now),
        }
    }
}

fn open(ledger: &mut Ledger, mac: Mac, gap: OpenGap) {
    let record = ledger.machine(mac);
    if record.first_seen.is_some() {
        let is_asked_for = gap.is_asked_for;
        record.gap.get_or_insert(gap).is_asked_for &= is_asked_for;
    }
}

fn close(ledger: &mut Ledger, observed: &SiteSnapshot, listed: &MachineView, now: i64) {
    let Some(OpenGap { since, awaited, is_asked_for }) = ledger.machine(listed.mac).gap.take() else { return };
    // The agent was listening all along, and only its verdict was late.
    if is_asked_for && listed.profile.state == State::Offline {
        return;
    }
    let keeps_journal = |name: &String| ledger.cursors.get(name).is_some_and(|cursor| cursor.position.is_some());
    let has_returned = |observer: &ObserverJournal| observer.is_current && awaited.contains(&observer.name);
    // No gap is stored here: the returned observer's journal reports any period in which it was not watching.
    if observed.observers.iter().any(|observer| has_returned(observer) && keeps_journal(&observer.name)) {
        return;
    }
    let end = listed.since.filter(|end| (since..now).contains(end)).unwrap_or(now);
    if store(ledger, listed.mac, since..end) && !awaited.is_empty() {
        announce(ledger, since..end);
    }
}

/// Handles a machine that no agent lists any more. An offline machine stays offline while the Site is watched, since
/// its return would be heard.
fn forget(ledger: &mut Ledger, observed: &SiteSnapshot, mac: Mac, now: i64) {
    let is_watched = observed.observers.iter().any(|observer| observer.is_current);
    // The controller marks a Device as Offline if it was probed for and did not answer.
    let is_missed = observed.machines.get(&mac).is_some_and(|listed| listed.profile.state == State::Offline);
    if !is_watched || (ledger.machine(mac).absent_since.is_none() && !is_missed) {
        open(ledger, mac, OpenGap { since: now, ..OpenGap::default() });
    } else if let Some(gap) = ledger.machine(mac).gap.take() {
        store(ledger, mac, gap.since..now);
    }
    let last_heard = ledger.machine(mac).last_heard().unwrap_or(now);
    for (ip, since) in ledger.machine(mac).held.clone() {
        ledger.release(mac, ip, last_heard.max(since), last_heard);
    }
    if is_watched && is_missed {
        ledger.begin_outage_without_address(mac, now, now);
    }
    if !observed.machines.contains_key(&mac) {
        ledger.link(mac, None, now);
        ledger.set_stray_address(mac, None, last_heard.min(now));
        let record = ledger.machine(mac);
        record.is_listed = false;
        record.devices.clear();
        record.profile.state = if record.gap.is_none() { State::Offline } else { State::Unknown };
        if record.profile.device.take().is_some() {
            record.profile.role = Role::Unknown;
        }
        if record.profile.addresses.is_empty() {
            record.profile.addresses = record.last_released().into_iter().map(Into::into).collect();
        }
    }
}

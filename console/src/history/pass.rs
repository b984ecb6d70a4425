//! One recording pass over a Site: replay the journals in time order, and then reconcile with the current reports.

use std::{
    net::Ipv4Addr,
    ops::{Range, RangeInclusive},
};

use arpscope_fleet::HeldAddress;
use arpscope_model::{Change, Event, Evidence, Fact, FaultId, State};
use arpscope_notation::Mac;

use super::{
    Cursor, Ledger, Liveness, ObserverJournal, SiteSnapshot, faults,
    gaps::{self, BlindPeriod},
    inbox::{self, NumberedEvent},
    overruled,
    reconcile::reconcile,
};

/// The seconds between passes while a backlog is awaited.
const BACKLOG_CHECK: i64 = 5;

/// Moves an observer's cursor over its new entries, up to the time `until`. Returns the changes among them, and adds to
/// `blinds` the times in which it didn't watch or whose entries are lost.
fn read<'a>(
    observer: &'a ObserverJournal,
    cursor: &mut Cursor,
    until: Option<i64>,
    blinds: &mut Vec<BlindPeriod<'a>>,
) -> Vec<Event> {
    let mut changes = Vec::new();
    // Where only declared Devices' entries were kept, the holes between them make one period.
    let mut thinned: Option<Range<i64>> = None;
    let new = inbox::after(&observer.entries, cursor.position).iter();
    for NumberedEvent { position, entry, loss_spares_declared } in
        new.take_while(|entry| until.is_none_or(|until| entry.position.at <= until))
    {
        let last = cursor.position.replace(*position);
        match last.filter(|last| position.number.skipped_after(last.number) > 0) {
            Some(last) if *loss_spares_declared => thinned.get_or_insert(last.at..last.at).end = position.at,
            Some(last) => {
                blinds.push(BlindPeriod { observer, time: last.at..position.at, segment: None, spares_declared: false })
            }
            None => {}
        }
        match entry {
            Some(Event { at, since: Some(since), change: Change::Unobserved { segment }, .. }) => {
                let since = if segment.is_none() { cursor.date_absence(*since, *at) } else { *since };
                blinds.push(BlindPeriod {
                    observer,
                    time: since..*at,
                    segment: segment.as_deref(),
                    spares_declared: false,
                });
            }
            Some(entry) => {
                changes.push(Event { since: entry.since.map(|since| cursor.date_last_answer(since)), ..entry.clone() })
            }
            None => {}
        }
    }
    blinds.extend(thinned.map(|time| BlindPeriod { observer, time, segment: None, spares_declared: true }));
    changes
}

/// Adds what has happened to the ledger. `blind` is a period in which no console was recording.
///
/// Returns the time at which to run again even if nothing changes.
pub(crate) fn record(ledger: &mut Ledger, observed: &SiteSnapshot, blind: Option<Range<i64>>, now: i64) -> Option<i64> {
    // Entries are replayed in order of time, so all observers wait for one whose backlog is still coming.
    let current = observed.observers.iter().filter(|observer| observer.is_current);
    let whole_until = current.filter_map(|observer| observer.whole_until).min();
    let mut entries = Vec::new();
    let mut blinds = Vec::new();
    for observer in &observed.observers {
        let began = observer.entries.first().map_or(now, |first| first.position.at.min(now));
        let cursor = ledger.cursors.entry(observer.name.clone()).or_default();
        let is_new = cursor.site != observed.site;
        if is_new {
            *cursor = Cursor::new(&observed.site, cursor.position, began);
        }
        // A node that is new to the Site may have come from another. What it saw there must stay out of this Site's
        // history.
        let belongs = |entry: &Event| !is_new || entry.macs().all(|mac| observed.machines.contains_key(&mac));
        match observer.liveness {
            Liveness::Confirmed => {}
            Liveness::Unconfirmed { since } => cursor.begin_lapse(since),
            Liveness::Unconfirmable => cursor.begin_lapse(Cursor::FOR_EVER),
        }
        if let Some(time) = &blind {
            cursor.begin_lapse(time.start);
        }
        let changes = read(observer, cursor, whole_until, &mut blinds).into_iter().filter(belongs);
        entries.extend(changes.map(|entry| (&observer.name, entry)));
        if observer.liveness == Liveness::Confirmed && whole_until.is_none() {
            cursor.end_lapse(now);
        }
        if let Some(time) = blind.clone().filter(|time| cursor.position.is_none() && cursor.began_before(time.end)) {
            blinds.push(BlindPeriod { observer, time, segment: None, spares_declared: false });
        }
    }

    entries.sort_by_key(|(_, entry)| entry.at);
    let mut replay = Replay { ledger, observed, now, first_sweep: None };
    for (observer, entry) in &entries {
        replay.apply(observer, entry);
    }
    // The reports show the outcome of the entries that are still to come.
    let again = if whole_until.is_some() { Some(now + BACKLOG_CHECK) } else { reconcile(ledger, observed, now) };
    ledger.site.has_had_machines |= !observed.machines.is_empty();
    gaps::add_blind_periods(ledger, observed, blinds, now);
    overruled::reconsider(ledger, observed);
    ledger.site.keeps_no_names = observed.keeps_no_names;
    if observed.keeps_no_names {
        ledger.erase_names();
    }
    again.into_iter().chain(observed.changes_at).min()
}

struct Replay<'a> {
    ledger: &'a mut Ledger,
    observed: &'a SiteSnapshot,
    now: i64,
    /// When the earliest first sweep in this replay ended. Such a sweep has one journal entry for all the machines that
    /// it found.
    first_sweep: Option<i64>,
}

impl Replay<'_> {
    fn apply(&mut self, observer: &str, event: &Event) {
        let observed = self.observed;
        // A node's clock may be ahead.
        let at = event.at.min(self.now);
        let last_heard = event.since.unwrap_or(at).min(at);
        match (&event.change, event.mac, event.binding()) {
            (Change::JournalBegan | Change::Erased | Change::DeviceUnknown | Change::Unobserved { .. }, ..) => {}
            // Only history itself knows of a replacement.
            (Change::DeviceReplaced { .. } | Change::PortChanged(_), ..) => {}
            (&Change::LanFault { kind, other }, mac, _) => {
                let evidence = Evidence { other_mac: other, ..Evidence::new(kind, event.ip, mac) };
                faults::replay_beginning(self.ledger, observed, &evidence, at);
            }
            (&Change::LanFaultEnded { kind }, mac, _) => {
                faults::replay_end(self.ledger, observed, FaultId::new(kind, event.ip, mac), at);
            }
            (Change::FirstSweepDone { .. }, ..) => self.first_sweep = self.first_sweep.or(Some(at)),
            (Change::StrayDiscovered, Some(mac), _) => {
                let ip = observed.machines.get(&mac).and_then(|listed| listed.profile.addresses.first());
                self.ledger.set_stray(mac, ip.copied(), true, at);
            }
            (Change::NameChanged(name), Some(mac), _) => self.ledger.set_fact(mac, Fact::Name, &name.new, at),
            (Change::FirmwareChanged(version), Some(mac), _) => {
                self.ledger.set_fact(mac, Fact::Firmware, &version.new, at)
            }
            (Change::DeviceDiscovered, _, Some((ip, mac))) if observed.is_shared => {
                self.ledger.arrive_in_a_share(mac, ip, at)
            }
            (Change::DeviceDiscovered | Change::DeviceOnline, _, Some((ip, mac))) => {
                self.ledger.machine(mac).overruled.end(observer, at);
                self.ledger.arrive(mac, ip, at);
            }
            (Change::DeviceOffline, _, Some((ip, mac))) => {
                if observed.is_heard_through(mac, ip, event.at) {
                    let record = self.ledger.machine(mac);
                    if record.held.keys().eq([&ip]) {
                        record.overruled.begin(observer, ip, last_heard, at);
                    }
                    return;
                }
                if let Some(new) = self.next_address(mac, ip, last_heard..=event.at) {
                    self.ledger.change_address(mac, ip, new.ip, new.since.min(at));
                } else {
                    self.ensure_history(mac, ip, last_heard);
                    self.ledger.depart(mac, ip, last_heard, at);
                }
            }
            (&Change::AddressChanged { from }, _, Some((ip, mac))) => {
                self.ensure_history(mac, from, at);
                self.ledger.change_address(mac, from, ip, at);
            }
            (&Change::MacChanged { from }, _, Some((ip, mac))) => {
                self.ensure_history(from, ip, last_heard);
                let has_gone = !observed.is_heard_through(from, ip, event.at);
                self.ledger.change_mac(ip, from, mac, has_gone.then_some(last_heard), at);
            }
            (&Change::AddressConflict { rival }, _, Some((ip, mac))) => {
                self.ledger.arrive(mac, ip, at);
                self.ledger.arrive(rival, ip, at);
                self.ledger.begin_conflict(ip, [mac, rival], at);
            }
            (Change::ConflictResolved { .. }, _, Some((ip, mac))) => {
                let goes_on = |bound: &HeldAddress| bound.state == State::Conflict && bound.since < event.at;
                if !observed.binding(mac, ip).is_some_and(goes_on) {
                    self.ledger.end_conflict(ip, Some(mac), at);
                }
            }
            // A journal's line always has the machine or the binding that its kind needs.
            (Change::StrayDiscovered | Change::NameChanged(_) | Change::FirmwareChanged(_), None, _)
            | (Change::DeviceDiscovered | Change::DeviceOnline | Change::DeviceOffline, _, None)
            | (Change::AddressChanged { .. } | Change::MacChanged { .. }, _, None)
            | (Change::AddressConflict { .. } | Change::ConflictResolved { .. }, _, None) => {}
        }
    }

    /// Begins the history of a machine whose first entry shows that it held an address by this time.
    fn ensure_history(&mut self, mac: Mac, ip: Ipv4Addr, by: i64) {
        if self.ledger.machine(mac).first_seen.is_none() {
            self.ledger.arrive(mac, ip, self.first_sweep.unwrap_or(by).min(by));
        }
    }

    /// The new address that a machine took during `silence`, which runs from when it was last heard at `former` to when
    /// it was missed there. If different agents watch the two addresses, neither reports that as a move.
    fn next_address(&self, mac: Mac, former: Ipv4Addr, silence: RangeInclusive<i64>) -> Option<HeldAddress> {
        let listed = self.observed.machines.get(&mac).filter(|_| self.ledger.holds(mac, former))?;
        // A machine that has kept another address all along has not moved.
        let others = listed.bindings.iter().filter(|bound| bound.ip != former && bound.state.is_present());
        others.min_by_key(|bound| bound.since).filter(|oldest| silence.contains(&oldest.since)).copied()
    }
}

//! Recording changes that the reports show but no journal contains: the machines that a first sweep found, changes seen
//! by an older agent with no journal, and the outcome of lost entries.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
};

use arpscope_fleet::{HeldAddress, MachineView, Role};
use arpscope_model::{Fact, Facts, State};
use arpscope_notation::Mac;

use super::{Ledger, SiteSnapshot, faults, gaps, swaps};

/// A report that contradicts a later recorded change is most likely about to catch up. The report is believed only once
/// it has stood for this many seconds longer than a node needs to notice a loss.
const PATIENCE: i64 = 120;

/// An agent lists a machine's new address at once, and then verifies within this many seconds whether the machine has
/// left its old one.
const VERIFICATION: i64 = 15;

struct Reconciler<'a> {
    ledger: &'a mut Ledger,
    /// The bindings of each address, with their machines.
    addresses: BTreeMap<Ipv4Addr, Vec<(&'a MachineView, &'a HeldAddress)>>,
    is_shared: bool,
    now: i64,
    /// Whether a dispute has outlasted [`PATIENCE`], so that reports are believed even if they are older than the
    /// history.
    trusts_old_reports: bool,
    has_dispute: bool,
    /// When the earliest pending verification of a new address will be over.
    verified_at: Option<i64>,
}

/// Brings the ledger into line with the reports. Returns the time at which a dispute or a new address must be looked at
/// again.
pub(super) fn reconcile(ledger: &mut Ledger, observed: &SiteSnapshot, now: i64) -> Option<i64> {
    let deadline = |since: i64| since + observed.offline_within + PATIENCE;
    let trusts_old_reports = ledger.site.disputed_since.is_some_and(|since| deadline(since) <= now);
    let mut addresses: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for listed in observed.machines.values() {
        for bound in &listed.bindings {
            addresses.entry(bound.ip).or_default().push((listed, bound));
        }
    }
    let swaps = swaps::relink(ledger, observed, now);
    let is_shared = observed.is_shared;
    let mut reconciler =
        Reconciler { ledger, addresses, is_shared, now, trusts_old_reports, has_dispute: false, verified_at: None };
    // Skip a partly uploaded report: it lacks some machines, and its journal is uploaded last.
    if !observed.observers.iter().any(|observer| observer.is_current && observer.is_uploading) {
        for listed in observed.machines.values() {
            reconciler.arrivals(listed);
        }
        for listed in observed.machines.values() {
            reconciler.departures(listed);
        }
        reconciler.conflicts();
        faults::reconcile(reconciler.ledger, observed, now);
        gaps::open_and_close(reconciler.ledger, observed, now);
    }
    for listed in observed.machines.values() {
        reconciler.decide_address(listed.mac, observed.offline_within);
        reconciler.describe(listed);
        reconciler.ledger.machine(listed.mac).devices = observed.devices.get(&listed.mac).cloned().unwrap_or_default();
    }
    let Reconciler { has_dispute, verified_at, .. } = reconciler;
    swaps::record(ledger, swaps);
    ledger.site.disputed_since = has_dispute.then(|| ledger.site.disputed_since.unwrap_or(now));
    ledger.site.disputed_since.map(deadline).into_iter().chain(verified_at).min()
}

impl Reconciler<'_> {
    /// The time to record for a state that is reported from `since`, given that the history last changed at `recorded`.
    /// None if the report is older than the history and is not yet believed.
    fn accepted_time(&mut self, since: i64, recorded: Option<i64>) -> Option<i64> {
        if recorded.is_none_or(|recorded| recorded <= since) {
            return Some(since.min(self.now));
        }
        self.dispute()
    }

    /// Handles a report that contradicts a later change in the history. Returns the time to record for the report, or
    /// None while the dispute has yet to outlast [`PATIENCE`].
    fn dispute(&mut self) -> Option<i64> {
        self.has_dispute |= !self.trusts_old_reports;
        self.trusts_old_reports.then_some(self.now)
    }

    fn arrivals(&mut self, listed: &MachineView) {
        let mac = listed.mac;
        if self.ledger.machine(mac).first_seen.is_none() && !listed.profile.state.is_present() {
            self.begin_with_silence(listed);
        }
        for bound in listed.bindings.iter().filter(|bound| bound.state.is_present()) {
            let ip = bound.ip;
            let record = self.ledger.machine(mac);
            if record.held.contains_key(&ip) {
                continue;
            }
            // An agent stops listing the address that a machine moved from.
            let last = record.last_released().filter(|_| record.held.is_empty());
            let has_left = |&former: &Ipv4Addr| {
                listed.at(former).is_none_or(|bound| bound.state == State::Offline && record.held.contains_key(&former))
            };
            let left = record.held.keys().copied().chain(last).find(has_left);
            let left = left.filter(|_| record.held.keys().all(has_left));
            if left.is_none() && !record.held.is_empty() && (self.now - bound.since).abs() < VERIFICATION {
                self.verified_at = self.verified_at.into_iter().chain([bound.since + VERIFICATION]).min();
                continue;
            }
            let released = record.released.get(&ip).copied();
            let is_back = last == Some(ip);
            // A machine that dropped out of sight may have been there all along, but its presence is known only from
            // now.
            let since = if is_back && record.is_out_of_sight() { self.now } else { bound.since };
            let Some(at) = self.accepted_time(since, released) else { continue };
            let predecessor = self.predecessor(mac, ip, is_back);
            if let Some(from) = left {
                self.ledger.change_address(mac, from, ip, at);
            }
            match predecessor {
                Some((from, last_heard)) => self.ledger.change_mac(ip, from, mac, Some(last_heard.min(at)), at),
                None if self.is_shared => self.ledger.arrive_in_a_share(mac, ip, at),
                None => self.ledger.arrive(mac, ip, at),
            }
        }
    }

    /// Takes an undecided address for an additional one, once the machine's others would have been missed.
    fn decide_address(&mut self, mac: Mac, offline_within: i64) {
        let Some((_, at)) = self.ledger.machine(mac).undecided else { return };
        let due = at + offline_within + VERIFICATION;
        if due <= self.now {
            self.ledger.decide_additional(mac);
        } else {
            self.verified_at = self.verified_at.into_iter().chain([due]).min();
        }
    }

    /// Begins the history of a machine that is already silent. The machine was present when it was last heard.
    fn begin_with_silence(&mut self, listed: &MachineView) {
        let latest = listed.bindings.iter().max_by_key(|bound| bound.since);
        match (latest, listed.last_heard.or(listed.is_heard.then_some(self.now))) {
            (Some(bound), heard) => {
                self.ledger.arrive(listed.mac, bound.ip, heard.unwrap_or(bound.since).min(bound.since).min(self.now));
            }
            (None, Some(heard)) => {
                self.ledger.discover(listed.mac, listed.profile.addresses.first().copied(), heard.min(self.now));
            }
            (None, None) => {}
        }
    }

    /// The silent machine from which `mac` is taking over an address, and when that machine was last heard.
    fn predecessor(&self, mac: Mac, ip: Ipv4Addr, is_back: bool) -> Option<(Mac, i64)> {
        let others = self.addresses.get(&ip)?.iter().filter(|(other, _)| other.mac != mac);
        let (other, bound) = others.max_by_key(|(_, bound)| (bound.state.is_present(), bound.since))?;
        let was_seen = self.ledger.machines.get(&other.mac).is_some_and(|record| record.is_listed);
        let is_taken = !bound.state.is_present() && was_seen && (!is_back || self.ledger.holds(other.mac, ip));
        is_taken.then_some((other.mac, other.last_heard.unwrap_or(bound.since)))
    }

    fn departures(&mut self, listed: &MachineView) {
        for (ip, held_since) in self.ledger.machine(listed.mac).held.clone() {
            match listed.at(ip) {
                Some(bound) if bound.state == State::Offline => {
                    if let Some(at) = self.accepted_time(bound.since, Some(held_since)) {
                        self.ledger.depart(listed.mac, ip, listed.last_heard.unwrap_or(at).min(at).max(held_since), at);
                    }
                }
                None if !listed.bindings.is_empty() => {
                    let latest = listed.bindings.iter().map(|bound| bound.since).max().unwrap_or_default();
                    if let Some(at) = self.accepted_time(latest, Some(held_since)) {
                        self.ledger.release(listed.mac, ip, at, at);
                    }
                }
                _ => {}
            }
        }
        // The machine was away or out of sight, and is now listed as Offline at an address that the history never
        // recorded for it.
        if let Some(since) = listed.since.filter(|_| listed.profile.state == State::Offline) {
            self.ledger.begin_outage_without_address(
                listed.mac,
                listed.last_heard.unwrap_or(since).min(self.now),
                self.now,
            );
        }
    }

    fn conflicts(&mut self) {
        let open = self.ledger.site.conflicts.iter().filter(|(_, conflict)| conflict.is_open).map(|(&ip, _)| ip);
        let shared = self.addresses.iter().filter(|(_, holders)| holders.len() > 1).map(|(&ip, _)| ip);
        for ip in open.chain(shared).collect::<Vec<_>>() {
            let holders = self.addresses.get(&ip).cloned().unwrap_or_default();
            let last = self.ledger.site.conflicts.get(&ip).copied();
            let in_state = |state: State| holders.iter().filter(move |(_, bound)| bound.state == state);
            let rivals: Vec<Mac> = in_state(State::Conflict).map(|(listed, _)| listed.mac).collect();
            let since = holders.iter().map(|(_, bound)| bound.since).max().unwrap_or(self.now);
            let is_open = last.is_some_and(|last| last.is_open);
            if let [first, second, ..] = rivals[..] {
                if !is_open && let Some(at) = self.accepted_time(since, last.map(|last| last.at + 1)) {
                    self.ledger.begin_conflict(ip, [first, second], at);
                }
            } else if is_open
                && in_state(State::Unknown).count() < holders.len().max(1)
                && let Some(at) = self.accepted_time(since, last.map(|last| last.at + 1))
            {
                self.ledger.end_conflict(ip, in_state(State::Online).next().map(|(listed, _)| listed.mac), at);
            }
        }
    }

    /// Copies the machine's profile into its record, and records an event for what has changed.
    fn describe(&mut self, MachineView { mac, profile, bindings, is_heard, last_heard, .. }: &MachineView) {
        let mac = *mac;
        let ip = profile.addresses.first().copied();
        for fact in [Fact::Name, Fact::Firmware] {
            let record = self.ledger.machine(mac);
            let value = &profile.facts[fact];
            let last = if fact == Fact::Name { &record.renamed } else { &record.updated };
            // A node that has yet to hear the new value still reports the old.
            let replaced_at = last.as_ref().filter(|last| value.as_ref() == Some(&last.old)).map(|last| last.at);
            if let Some(value) = value
                && (replaced_at.is_none() || self.dispute().is_some())
            {
                self.ledger.set_fact(mac, fact, value, self.now);
            }
        }
        let is_stray = *is_heard && profile.role == Role::Stray;
        let is_bound = profile.state.is_present() && !self.ledger.machine(mac).held.is_empty();
        if is_stray || is_bound {
            self.ledger.set_stray(mac, ip, is_stray, self.now);
        }
        if profile.state.is_present() && !bindings.iter().any(|bound| bound.state.is_present()) {
            self.ledger.mark_heard(mac, ip, self.now);
        }
        if let Some(place) = &profile.attachment {
            self.ledger.set_attachment(mac, place, self.now);
        }
        let stray_address = match ip {
            Some(IpAddr::V4(ip)) if is_stray => Some(ip),
            _ => None,
        };
        self.ledger.set_stray_address(mac, stray_address, last_heard.unwrap_or(self.now).min(self.now));
        self.ledger.link(mac, profile.device.as_ref().map(|device| device.key().to_string()), self.now);
        let record = self.ledger.machine(mac);
        let mut profile = profile.clone();
        if record.renamed.is_some() && profile.facts.name.is_some() && profile.facts.name == record.profile.facts.name {
            // The MAC may have changed hands, so only the agents can say which facts are its present user's.
            let firmware = record.profile.facts.firmware.take().filter(|_| profile.facts.firmware.is_some());
            record.profile.facts = Facts { name: profile.facts.name.clone(), firmware, ..Facts::default() };
        }
        // The name and the firmware have been recorded above, unless they are in dispute.
        profile.facts.name = None;
        profile.facts.firmware = None;
        record.profile = profile.or(&record.profile);
        record.is_listed = true;
    }
}

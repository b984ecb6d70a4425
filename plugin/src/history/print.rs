//! History as tables, JSON or CSV. Tables have the earliest first and times in the reader's zone.

use std::{io, time::Duration};

use arpscope_model::EventKind;
use arpscope_notation::{roughly, table::write_csv, text::printable};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    History, Subject,
    items::{Holding, Interval, RecordedChange},
};
use crate::{
    lists::Item,
    output::{Document, local, say, table, tell},
};

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn length(seconds: u64) -> String {
    roughly(Duration::from_secs(seconds))
}

fn detail(change: &RecordedChange) -> String {
    let lasted = change.since.map(|since| length((change.at.as_second() - since.as_second()).max(0).cast_unsigned()));
    let values = text(change.old.as_ref().zip(change.new.as_ref()).map(|(old, new)| format!("{old} -> {new}")));
    // A newer console may have kinds that this release does not know.
    let Ok(kind) = change.kind.parse() else { return values };
    match kind {
        EventKind::DeviceOffline => text(change.since.map(|since| format!("last heard {}", local(since)))),
        EventKind::DeviceOnline | EventKind::ConflictResolved => text(lasted.map(|lasted| format!("after {lasted}"))),
        EventKind::LanFault => text(change.fault.as_ref()),
        EventKind::LanFaultEnded => format!("{}, after {}", text(change.fault.as_ref()), text(lasted)),
        EventKind::Unobserved => format!("for {}", text(lasted)),
        EventKind::AddressChanged => format!("from {}", text(change.other_ip)),
        EventKind::MacChanged => format!("from {}", text(change.other_mac)),
        EventKind::DeviceReplaced => format!("in place of {}", text(change.other_mac)),
        EventKind::AddressConflict => format!("with {}", text(change.other_mac)),
        EventKind::NameChanged | EventKind::FirmwareChanged | EventKind::PortChanged => values,
        EventKind::JournalBegan
        | EventKind::Erased
        | EventKind::FirstSweepDone
        | EventKind::DeviceDiscovered
        | EventKind::DeviceUnknown
        | EventKind::StrayDiscovered => String::new(),
    }
}

fn json_of<T>(items: &[Item<T>]) -> Vec<&Value> {
    items.iter().map(|item| &item.json).collect()
}

impl Subject {
    fn print(&self, since: Timestamp, at: Option<Timestamp>) -> io::Result<()> {
        let Self { machine, known_since, outages, gaps } = self;
        let address = text(machine.profile.addresses.first().map(|ip| format!(", {ip}")));
        let title = machine.title();
        let state = machine.profile.state.name();
        say(printable(&format!("{title} at {} ({}{address}) is {state}.", machine.site, machine.mac)))?;
        if let Some(at) = at {
            let is_within = |intervals: &[Item<Interval>]| intervals.iter().any(|interval| interval.contains(at));
            let then = match machine.first_seen {
                _ if is_within(gaps) => "not observed",
                _ if is_within(outages) => "offline",
                Some(first_seen) if first_seen <= at => "online",
                _ if self.machine.selector().0 == "device" && machine.first_seen.is_some() => "not known to be offline",
                _ => "yet to be seen",
            };
            say(format_args!("At {} it was {then}.", local(at)))?;
        }
        let total = length(outages.iter().map(|outage| outage.seconds).sum());
        // Nothing is known of the time before the machine was first heard.
        let since = since.max(known_since.unwrap_or(since));
        match outages.len() {
            0 if known_since.is_none() && !machine.profile.state.is_present() => say("It has never been heard.")?,
            0 if known_since.is_none() => say("No outages have been recorded.")?,
            0 => say(format_args!("No outages since {}.", local(since)))?,
            1 => say(format_args!("1 outage since {}, of {total}.", local(since)))?,
            count => say(format_args!("{count} outages since {}, {total} in all.", local(since)))?,
        }
        let labelled = [("Outage", outages), ("Unobserved", gaps)];
        let mut intervals: Vec<_> =
            labelled.iter().flat_map(|(what, list)| list.iter().map(move |item| (what, item))).collect();
        intervals.sort_by_key(|(_, interval)| interval.from);
        if !intervals.is_empty() {
            let rows = intervals.into_iter().map(|(what, interval)| {
                [
                    what.to_string(),
                    local(interval.from),
                    interval.until.map_or("now".into(), local),
                    match interval.unobserved_seconds {
                        0 => length(interval.seconds),
                        more => format!("{}, and {} not observed", length(interval.seconds), length(more)),
                    },
                ]
            });
            say("")?;
            table(["WHAT", "FROM", "UNTIL", "LENGTH"], rows)?;
        }
        say("")
    }
}

fn print_holders(holders: &[Item<Holding>], at: Option<Timestamp>, was_observed: Option<bool>) -> io::Result<()> {
    if holders.is_empty() {
        let when = at.map_or("in that time".into(), |at| format!("at {}", local(at)));
        return say(match was_observed {
            Some(true) => format!("Nothing answered for that address {when}.\n"),
            Some(false) => format!("That address was not observed {when}, so nobody can tell who had it.\n"),
            None => format!("No holder of that address is recorded {when}.\n"),
        });
    }
    if holders.iter().any(|holder| holder.observed == Some(false)) {
        tell("warning", "nobody was watching at that time, so this is the last holder that was seen");
    }
    let rows = holders.iter().rev().map(|holder| {
        let machine = &holder.machine;
        let until = holder.until.map_or("now".into(), local);
        [machine.site.clone(), machine.mac.to_string(), machine.title(), local(holder.from), until]
    });
    table(["SITE", "HELD BY", "NAME", "FROM", "UNTIL"], rows)?;
    say("")
}

impl History {
    pub(super) fn print_text(&self, since: Timestamp, at: Option<Timestamp>) -> anyhow::Result<()> {
        if let Some(holders) = &self.holders {
            print_holders(holders, at, self.was_observed)?;
        }
        for subject in &self.subjects {
            subject.print(since, at)?;
        }
        if self.changes.is_empty() {
            return Ok(say(format_args!("No changes since {}.", local(since)))?);
        }
        let rows = self.changes.iter().rev().map(|change| {
            let RecordedChange { site, kind, ip, mac, name, .. } = &**change;
            [local(change.at), site.clone(), kind.clone(), text(*ip), text(*mac), text(name.as_ref()), detail(change)]
        });
        Ok(table(["TIME", "SITE", "CHANGE", "ADDRESS", "MAC", "NAME", "DETAIL"], rows)?)
    }

    /// Prints JSON. Its `items` holds the main answer: the holders of an address at a time, or else the changes.
    pub(super) fn print_json(&self, at: Option<Timestamp>) -> anyhow::Result<()> {
        let holders = self.holders.as_deref().map(json_of);
        let changes = json_of(&self.changes);
        Document::Json.print(&json!({
            "items": holders.as_ref().filter(|_| at.is_some()).unwrap_or(&changes),
            "holders": holders.as_deref().unwrap_or_default(),
            "observed": self.was_observed,
            "machines": self.subjects.iter().map(|subject| &subject.machine.json).collect::<Vec<_>>(),
            "outages": self.subjects.iter().flat_map(|subject| json_of(&subject.outages)).collect::<Vec<_>>(),
            "gaps": self.subjects.iter().flat_map(|subject| json_of(&subject.gaps)).collect::<Vec<_>>(),
        }))
    }

    /// Prints CSV, with the same rows that the JSON has as `items`.
    pub(super) fn print_csv(&self, at: Option<Timestamp>) -> anyhow::Result<()> {
        let out = io::stdout().lock();
        if let Some(holders) = self.holders.as_ref().filter(|_| at.is_some()) {
            let rows = holders.iter().map(|holder| {
                let Holding { machine, ip, from, until, .. } = &**holder;
                [
                    machine.site.clone(),
                    ip.to_string(),
                    machine.mac.to_string(),
                    machine.title(),
                    from.to_string(),
                    text(*until),
                ]
            });
            return Ok(write_csv(out, Some(["site", "ip", "mac", "name", "from", "until"]), rows)?);
        }
        let header = ["at", "site", "kind", "ip", "mac", "name", "otherIp", "otherMac", "since", "old", "new"];
        let rows = self.changes.iter().map(|change| header.map(|column| text(change.json[column].as_str())));
        Ok(write_csv(out, Some(header), rows)?)
    }
}

//! An [`Event`] as a line of a status's journal.
//!
//! A line is the time, the kind, and then the kind's fields, separated by spaces. Users have these lines in their
//! clusters, so a released form never changes.

use std::{fmt, net::Ipv4Addr, str::FromStr};

use jiff::Timestamp;

use crate::{Change, Event, EventKind, FaultKind, Label, NewValue, timestamp};

/// Stands for a field that has no value.
const NONE: &str = "-";

/// A line that is damaged, or from a newer release.
#[derive(Debug, PartialEq, Eq)]
pub struct UnknownEvent;

/// The part of a line that has yet to be read.
struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn next<T: FromStr>(&mut self) -> Option<T> {
        let (field, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        self.0 = rest;
        field.parse().ok()
    }

    fn time(&mut self) -> Option<i64> {
        self.next().map(Timestamp::as_second)
    }

    /// Reads a field that is `-` if it has no value.
    fn optional<T: FromStr>(&mut self) -> Result<Option<T>, UnknownEvent> {
        match self.next::<String>().as_deref() {
            Some(NONE) => Ok(None),
            field => field.and_then(|field| field.parse().ok()).map(Some).ok_or(UnknownEvent),
        }
    }

    /// Reads `KIND IP MAC`, and then the fields that `change` takes.
    fn of_fault(mut self, at: i64, change: impl FnOnce(FaultKind, &mut Self) -> Option<Change>) -> Option<Event> {
        let kind = self.next()?;
        let ip = self.optional().ok()?;
        let mac = self.optional().ok()?;
        Some(Event { mac, ip, ..Event::new(at, change(kind, &mut self)?) })
    }

    /// Free text comes last, because it may hold spaces.
    fn rest(self) -> Option<Label> {
        Label::new(self.0)
    }

    /// Reads `MAC TEXT`.
    fn new_value(mut self, at: i64, change: fn(NewValue) -> Change) -> Option<Event> {
        let mac = self.next()?;
        let value = NewValue { old: None, new: self.rest()? };
        Some(Event::of_machine(at, change(value), mac, None))
    }

    /// Reads `IP MAC`, then the fields that `change` takes, and then the event's `since` if the line has one.
    fn of_binding(mut self, at: i64, change: impl FnOnce(&mut Self) -> Option<Change>) -> Option<Event> {
        let ip: Ipv4Addr = self.next()?;
        let mac = self.next()?;
        let mut event = Event::of_machine(at, change(&mut self)?, mac, Some(ip.into()));
        if !self.0.is_empty() {
            event.since = Some(self.time()?).filter(|&since| since != at);
        }
        Some(event)
    }
}

fn read(mut fields: Fields<'_>) -> Option<Event> {
    let at = fields.time()?;
    match fields.next()? {
        EventKind::JournalBegan => Some(Event::new(at, Change::JournalBegan)),
        EventKind::Erased => Some(Event::new(at, Change::Erased)),
        EventKind::FirstSweepDone => Some(Event::new(at, Change::FirstSweepDone { online: fields.next()? })),
        EventKind::DeviceOffline => fields.of_binding(at, |_| Some(Change::DeviceOffline)),
        EventKind::DeviceOnline => fields.of_binding(at, |_| Some(Change::DeviceOnline)),
        EventKind::DeviceDiscovered => fields.of_binding(at, |_| Some(Change::DeviceDiscovered)),
        EventKind::DeviceUnknown => fields.of_binding(at, |_| Some(Change::DeviceUnknown)),
        EventKind::AddressChanged => fields.of_binding(at, |rest| Some(Change::AddressChanged { from: rest.next()? })),
        EventKind::MacChanged => fields.of_binding(at, |rest| Some(Change::MacChanged { from: rest.next()? })),
        EventKind::DeviceReplaced => fields.of_binding(at, |rest| Some(Change::DeviceReplaced { from: rest.next()? })),
        EventKind::AddressConflict => {
            fields.of_binding(at, |rest| Some(Change::AddressConflict { rival: rest.next()? }))
        }
        EventKind::ConflictResolved => fields.of_binding(at, |_| Some(Change::ConflictResolved { rival: None })),
        EventKind::StrayDiscovered => Some(Event::of_machine(at, Change::StrayDiscovered, fields.next()?, None)),
        EventKind::NameChanged => fields.new_value(at, Change::NameChanged),
        EventKind::FirmwareChanged => fields.new_value(at, Change::FirmwareChanged),
        EventKind::PortChanged => fields.new_value(at, Change::PortChanged),
        EventKind::LanFault => {
            fields.of_fault(at, |kind, rest| Some(Change::LanFault { kind, other: rest.optional().ok()? }))
        }
        EventKind::LanFaultEnded => fields.of_fault(at, |kind, _| Some(Change::LanFaultEnded { kind })),
        EventKind::Unobserved => {
            let since = Some(fields.time()?);
            Some(Event { since, ..Event::new(at, Change::Unobserved { segment: fields.rest() }) })
        }
    }
}

impl FromStr for Event {
    type Err = UnknownEvent;

    fn from_str(line: &str) -> Result<Self, UnknownEvent> {
        read(Fields(line)).ok_or(UnknownEvent)
    }
}

fn field(out: &mut fmt::Formatter<'_>, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(out, " {value}"))
}

fn optional_field(out: &mut fmt::Formatter<'_>, value: Option<impl fmt::Display>) -> fmt::Result {
    if value.is_some() { field(out, value) } else { field(out, Some(NONE)) }
}

impl Event {
    fn write_fault(&self, out: &mut fmt::Formatter<'_>, kind: FaultKind) -> fmt::Result {
        field(out, Some(kind))?;
        optional_field(out, self.ip)?;
        optional_field(out, self.mac)
    }

    fn write_binding(&self, out: &mut fmt::Formatter<'_>, detail: Option<&dyn fmt::Display>) -> fmt::Result {
        field(out, self.ip)?;
        field(out, self.mac)?;
        field(out, detail)?;
        field(out, self.since.filter(|&since| since != self.at).map(timestamp))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", timestamp(self.at), self.kind())?;
        match &self.change {
            Change::JournalBegan | Change::Erased => Ok(()),
            Change::FirstSweepDone { online } => write!(out, " {online}"),
            Change::DeviceOffline
            | Change::DeviceOnline
            | Change::DeviceDiscovered
            | Change::DeviceUnknown
            | Change::ConflictResolved { .. } => self.write_binding(out, None),
            Change::AddressChanged { from } => self.write_binding(out, Some(from)),
            Change::MacChanged { from } | Change::DeviceReplaced { from } => self.write_binding(out, Some(from)),
            Change::AddressConflict { rival } => self.write_binding(out, Some(rival)),
            Change::StrayDiscovered => field(out, self.mac),
            Change::NameChanged(value) | Change::FirmwareChanged(value) | Change::PortChanged(value) => {
                field(out, self.mac)?;
                field(out, Some(&value.new))
            }
            &Change::LanFault { kind, other } => {
                self.write_fault(out, kind)?;
                optional_field(out, other)
            }
            &Change::LanFaultEnded { kind } => self.write_fault(out, kind),
            Change::Unobserved { segment } => {
                field(out, Some(timestamp(self.since.unwrap_or(self.at))))?;
                field(out, segment.as_ref())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users have these lines in their clusters.
    #[test]
    fn every_kind_of_line_reads_back_as_it_was_written() {
        for rest in [
            "JournalBegan",
            "Erased",
            "FirstSweepDone 11",
            "DeviceDiscovered 198.18.0.50 00:40:8c:00:00:50",
            "DeviceOffline 198.18.0.50 00:40:8c:00:00:50 2026-01-05T09:27:30Z",
            "DeviceOnline 198.18.0.50 00:40:8c:00:00:50",
            "AddressChanged 198.18.0.50 00:40:8c:00:00:50 198.18.0.49",
            "MacChanged 198.18.0.50 00:40:8c:00:00:50 00:40:8c:00:00:51 2026-01-05T09:27:30Z",
            "AddressConflict 198.18.0.50 00:40:8c:00:00:50 00:40:8c:00:00:51",
            "ConflictResolved 198.18.0.50 00:40:8c:00:00:50",
            "StrayDiscovered 00:40:8c:00:00:50",
            "NameChanged 00:40:8c:00:00:50 Anna's <b> phone",
            "FirmwareChanged 00:40:8c:00:00:50 9.80.3",
            "Unobserved 2026-01-05T08:00:00Z",
            "Unobserved 2026-01-05T08:00:00Z eth0.10",
        ] {
            let line = format!("2026-01-05T09:30:00Z {rest}");
            assert_eq!(line.parse::<Event>().unwrap().to_string(), line);
        }
    }

    #[test]
    fn a_damaged_line_or_a_newer_reason_is_unknown() {
        for line in ["", "soon Unobserved now", "2026-01-05T09:30:00Z Teleported 198.18.0.50 00:40:8c:00:00:50"] {
            assert_eq!(line.parse::<Event>(), Err(UnknownEvent));
        }
    }
}

//! A Site's register over some time, with the history of its Devices.

use std::{collections::BTreeMap, ops::Range};

use arpscope_api::Presence;
use jiff::tz::TimeZone;
use rangemap::RangeSet;

use super::Terms;
use crate::history::{Interval, MachineHistory};

/// What held for a time. The latest has no end.
#[derive(Clone, Debug)]
pub(crate) struct Held<T> {
    pub(crate) time: Range<i64>,
    pub(crate) what: T,
}

impl<T> Held<T> {
    /// The part of a time in which this held. None if there is none.
    pub(crate) fn during(&self, time: &Range<i64>) -> Option<Range<i64>> {
        Some(self.time.start.max(time.start)..self.time.end.min(time.end)).filter(|part| !part.is_empty())
    }
}

/// What the register had of a Device.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) presence: Presence,
    pub(crate) category: String,
    pub(crate) title: String,
}

#[derive(Debug, Default)]
pub(crate) struct DevicePast {
    /// The earliest first.
    pub(crate) entries: Vec<Held<Entry>>,
    /// Each MAC with the time for which the Device named it, the earliest first.
    pub(crate) macs: Vec<(Interval, MachineHistory)>,
}

#[derive(Debug, Default)]
pub(crate) struct SitePast {
    /// When the Site's register was first recorded.
    pub(crate) began: i64,
    /// The earliest first. Those also stand for all the time before.
    pub(crate) terms: Vec<Held<Terms>>,
    /// By `namespace/name`.
    pub(crate) devices: BTreeMap<String, DevicePast>,
    /// The times of maintenance, by Device. None stands for the whole Site.
    pub(crate) maintenance: BTreeMap<Option<String>, RangeSet<i64>>,
}

impl SitePast {
    /// Adds the terms that followed the last.
    pub(crate) fn add_terms(&mut self, since: i64, terms: Terms) {
        let start = match self.terms.last_mut() {
            Some(last) => {
                last.time.end = since;
                since
            }
            None => {
                self.began = since;
                i64::MIN
            }
        };
        self.terms.push(Held { time: start..i64::MAX, what: terms });
    }

    pub(crate) fn terms_at(&self, at: i64) -> Option<&Terms> {
        self.terms.iter().find(|terms| terms.time.contains(&at)).map(|terms| &terms.what)
    }

    pub(crate) fn zone_at(&self, at: i64) -> TimeZone {
        self.terms_at(at).map_or(TimeZone::UTC, Terms::zone)
    }

    /// The parts of a window in which DuringHours Devices were expected, by the hours that held at each time.
    pub(crate) fn open_times(&self, window: &Range<i64>) -> RangeSet<i64> {
        let mut open = RangeSet::new();
        for terms in &self.terms {
            let Some(part) = terms.during(window) else { continue };
            let expected = terms.what.hours().map_or_else(|| vec![part.clone()], |hours| hours.expected(part.clone()));
            open.extend(expected.into_iter().map(|time| time.start.max(part.start)..time.end.min(part.end)));
        }
        open
    }

    /// The parts of a window in which a Device was off duty.
    pub(crate) fn off_duty(&self, device: &DevicePast, window: &Range<i64>) -> Vec<Range<i64>> {
        let keeping_hours = device.entries.iter().filter(|entry| entry.what.presence == Presence::DuringHours);
        let parts = keeping_hours.filter_map(|entry| entry.during(window));
        parts.flat_map(|part| Vec::from_iter(self.open_times(&part).gaps(&part))).collect()
    }
}

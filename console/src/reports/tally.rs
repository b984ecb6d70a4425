//! Counting the seconds in which a Device was expected.

use std::ops::{AddAssign, Range};

use arpscope_api::Presence;
use rangemap::RangeSet;

use super::Question;
use crate::{
    history::{Availability, Timeline},
    register::{DevicePast, Entry, SitePast},
};

/// The seconds in which a Device was expected. Each is counted in exactly one field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) up: i64,
    pub(super) down: i64,
    pub(super) maintenance: i64,
    pub(super) unobserved: i64,
}

impl Tally {
    /// None if no time was observed outside maintenance.
    pub(super) fn availability(self) -> Option<f64> {
        (self.up + self.down > 0).then(|| self.up as f64 / (self.up + self.down) as f64)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.up += other.up;
        self.down += other.down;
        self.maintenance += other.maintenance;
        self.unobserved += other.unobserved;
    }
}

/// A time in which neither a Device's entry nor its Site's terms changed.
pub(super) struct Stretch<'a> {
    pub(super) entry: &'a Entry,
    pub(super) group: Option<&'a str>,
    pub(super) tally: Tally,
    /// The times that count as down, in order.
    pub(super) downs: Vec<Range<i64>>,
}

/// A Device's stretches within the period, the earliest first.
pub(super) struct Account<'a> {
    pub(super) device: &'a str,
    pub(super) stretches: Vec<Stretch<'a>>,
    timeline: Timeline,
}

pub(super) fn length(time: &Range<i64>) -> i64 {
    time.end - time.start
}

impl Stretch<'_> {
    fn count(&mut self, expected: &Range<i64>, timeline: &Timeline, maintenance: &RangeSet<i64>) {
        self.tally.maintenance += length(expected);
        for counted in maintenance.gaps(expected) {
            self.tally.maintenance -= length(&counted);
            self.tally.unobserved += length(&counted);
            for (time, availability) in timeline.within(counted) {
                match availability {
                    Availability::Present => self.tally.up += length(&time),
                    Availability::Absent => {
                        self.tally.down += length(&time);
                        self.downs.push(time.clone());
                    }
                    Availability::Unobserved => continue,
                }
                self.tally.unobserved -= length(&time);
            }
        }
    }
}

impl<'a> Account<'a> {
    /// The accounts of a Site's Devices that the question admits, and that were expected at some time.
    pub(super) fn all(site: &'a SitePast, question: &'a Question) -> impl Iterator<Item = Self> {
        let window = question.window(site);
        let open = site.open_times(&window);
        let accounts =
            site.devices.iter().map(move |(key, past)| Self::new(key, past, site, (&window, &open), question));
        accounts.filter(|account| !account.stretches.is_empty())
    }

    fn new(
        device: &'a str,
        past: &'a DevicePast,
        site: &'a SitePast,
        (window, open): (&Range<i64>, &RangeSet<i64>),
        question: &Question,
    ) -> Self {
        let timeline = Timeline::of_device(&past.macs);
        let windows = site.maintenance.iter().filter(|(whose, _)| whose.as_deref().is_none_or(|whose| whose == device));
        let maintenance: RangeSet<i64> = windows.flat_map(|(_, times)| times.iter().cloned()).collect();
        let mut stretches = Vec::new();
        for entry in past.entries.iter().filter(|entry| entry.what.presence != Presence::Optional) {
            for terms in &site.terms {
                let group = terms.what.group.as_deref();
                let time = entry.during(window).and_then(|time| terms.during(&time));
                let Some(time) = time.filter(|_| question.admits(group, &entry.what.category)) else { continue };
                let mut stretch = Stretch { entry: &entry.what, group, tally: Tally::default(), downs: Vec::new() };
                if entry.what.presence == Presence::DuringHours {
                    for opening in open.overlapping(&time) {
                        stretch.count(
                            &(opening.start.max(time.start)..opening.end.min(time.end)),
                            &timeline,
                            &maintenance,
                        );
                    }
                } else {
                    stretch.count(&time, &timeline, &maintenance);
                }
                stretches.push(stretch);
            }
        }
        Self { device, stretches, timeline }
    }

    /// Groups times down by their outages. One that goes on through a night or a gap is still one.
    pub(super) fn outages<'b>(&self, downs: &'b [Range<i64>]) -> impl Iterator<Item = &'b [Range<i64>]> {
        downs.chunk_by(|earlier, later| {
            earlier.end >= later.start || self.timeline.seconds(earlier.end..later.start, Availability::Present) == 0
        })
    }
}

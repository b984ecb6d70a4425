//! Reading history back: when something was there, when it was away, and when nobody could tell.

use std::ops::Range;

use rangemap::RangeMap;

/// A stored period of time. `until` is None while the period lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub(crate) since: i64,
    pub(crate) until: Option<i64>,
}

impl Interval {
    fn range(self) -> Range<i64> {
        self.since..self.until.unwrap_or(i64::MAX)
    }

    /// Whether this time is within the interval, or is the second in which it ends.
    pub(crate) fn includes(self, at: i64) -> bool {
        self.since <= at && self.until.is_none_or(|until| at <= until)
    }

    /// The part of this interval that is within `window`. None if there is none.
    pub(crate) fn within(self, window: Self) -> Option<Self> {
        let since = self.since.max(window.since);
        let until = self.until.into_iter().chain(window.until).min();
        until
            .is_none_or(|until| since < until || self.until == Some(self.since) && since == until)
            .then_some(Self { since, until })
    }

    /// The interval's length in seconds, up to `now` if it is still open.
    pub(crate) fn seconds(self, now: i64) -> i64 {
        self.until.unwrap_or(now) - self.since
    }
}

/// Whether a machine was there. If a Device's MACs disagree, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Availability {
    Absent,
    Unobserved,
    Present,
}

/// The stored history of one MAC.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineHistory {
    pub(crate) first_seen: i64,
    pub(crate) outages: Vec<Interval>,
    pub(crate) gaps: Vec<Interval>,
}

/// A period of absence. Unobserved time at either end is trimmed off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outage {
    pub(crate) time: Interval,
    /// For how many seconds the machine was observed to be away.
    pub(crate) seconds: i64,
    /// For how many seconds within the outage nobody was watching.
    pub(crate) unobserved_seconds: i64,
}

/// The availability of a machine or a Device at each second since it was first seen. The last range has no end.
#[derive(Debug, Default)]
pub(crate) struct Timeline(RangeMap<i64, Availability>);

impl Timeline {
    fn paint(&mut self, time: Range<i64>, availability: Availability) {
        if !time.is_empty() {
            self.0.insert(time, availability);
        }
    }

    pub(crate) fn of_machine(history: &MachineHistory) -> Self {
        let mut timeline = Self::default();
        timeline.paint(history.first_seen..i64::MAX, Availability::Present);
        for (intervals, availability) in
            [(&history.outages, Availability::Absent), (&history.gaps, Availability::Unobserved)]
        {
            for time in intervals.iter().map(|interval| interval.range()) {
                timeline.paint(time.start.max(history.first_seen)..time.end, availability);
            }
        }
        timeline
    }

    /// Builds a Device's timeline from its MACs. `macs` gives the period in which each MAC belonged to the Device,
    /// earliest first.
    ///
    /// The Device's first MACs contribute their whole past. A later MAC counts from when it was declared, or from its
    /// arrival if that fell in an outage that still lasted then. Nothing that a MAC did at any other time counts.
    pub(crate) fn of_device(macs: &[(Interval, MachineHistory)]) -> Self {
        if let [(Interval { until: None, .. }, only)] = macs {
            return Self::of_machine(only);
        }
        let mut device = Self::default();
        let mut latest_end = i64::MIN;
        for (link, history) in macs {
            let own = Self::of_machine(history);
            let stay =
                own.0.get_key_value(&link.since).filter(|&(_, &availability)| availability == Availability::Present);
            let start = match stay.map(|(time, _)| time.start) {
                _ if link.since == macs[0].0.since || device.0.is_empty() => i64::MIN,
                Some(arrived) if device.was_away_throughout(arrived..link.since) => arrived,
                _ => link.since,
            };
            let end = link.range().end;
            for (time, &availability) in own.0.iter().filter(|(time, _)| time.start < end) {
                // An outage that outlasts the link goes on until another MAC is heard.
                let until =
                    if availability == Availability::Absent && time.end > end { i64::MAX } else { time.end.min(end) };
                device.overlay(time.start.max(start)..until, availability);
            }
            // This MAC has ended any such outage, which must not go on when its own link ends.
            if (latest_end..i64::MAX).contains(&end) && device.0.get(&(end - 1)) == Some(&Availability::Present) {
                device.leave_out(end..i64::MAX);
            }
            latest_end = latest_end.max(end);
        }
        device
    }

    pub(crate) fn leave_out(&mut self, time: Range<i64>) {
        self.0.remove(time);
    }

    fn was_away_throughout(&self, time: Range<i64>) -> bool {
        self.0.get(&time.start) == Some(&Availability::Absent)
            && self.within(time).all(|(_, availability)| availability != Availability::Present)
    }

    fn overlay(&mut self, time: Range<i64>, availability: Availability) {
        let kept: Vec<_> = self.within(time.clone()).filter(|&(_, earlier)| earlier > availability).collect();
        self.paint(time, availability);
        for (time, availability) in kept {
            self.paint(time, availability);
        }
    }

    /// The timeline's ranges, clipped to a window.
    pub(crate) fn within(&self, window: Range<i64>) -> impl Iterator<Item = (Range<i64>, Availability)> {
        let start = window.start;
        let end = window.end;
        let cut = self
            .0
            .overlapping(window)
            .map(move |(time, &availability)| (time.start.max(start)..time.end.min(end), availability));
        cut.filter(|(time, _)| !time.is_empty())
    }

    /// How many seconds of a window had this availability.
    pub(crate) fn seconds(&self, window: Range<i64>, wanted: Availability) -> i64 {
        self.within(window)
            .filter(|&(_, availability)| availability == wanted)
            .map(|(time, _)| time.end - time.start)
            .sum()
    }

    /// The fraction of a window's observed time in which the machine was present. None if no part of the window was
    /// observed.
    pub(crate) fn availability(&self, window: Range<i64>) -> Option<f64> {
        let present = self.seconds(window.clone(), Availability::Present);
        let absent = self.seconds(window, Availability::Absent);
        (present + absent > 0).then(|| present as f64 / (present + absent) as f64)
    }

    /// The outages, latest first.
    pub(crate) fn outages(&self, now: i64) -> Vec<Outage> {
        let ranges: Vec<_> = self.0.iter().collect();
        let silences = ranges.split(|&(_, &availability)| availability == Availability::Present);
        let outages = silences.filter_map(|silence| {
            let absences = || {
                silence
                    .iter()
                    .filter(|&&(_, &availability)| availability == Availability::Absent)
                    .map(|&(time, _)| time)
            };
            let since = absences().next()?.start;
            let end = absences().next_back()?.end;
            let seconds: i64 = absences().map(|time| (time.end.min(now) - time.start).max(0)).sum();
            let is_over = silence.last()?.0.end < i64::MAX;
            let unobserved_seconds = (if is_over { end } else { now } - since - seconds).max(0);
            Some(Outage { time: Interval { since, until: is_over.then_some(end) }, seconds, unobserved_seconds })
        });
        outages.rev().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(since: i64, until: i64) -> Interval {
        Interval { since, until: (until > 0).then_some(until) }
    }

    fn outages(timeline: &Timeline) -> Vec<(Interval, i64, i64)> {
        timeline.outages(1000).iter().map(|outage| (outage.time, outage.seconds, outage.unobserved_seconds)).collect()
    }

    #[test]
    fn unobserved_time_is_neither_outage_nor_presence() {
        let history = MachineHistory {
            first_seen: 0,
            outages: vec![time(100, 200), time(310, 390), time(500, 600), time(900, 0)],
            gaps: vec![time(120, 150), time(300, 400), time(450, 550), time(950, 0)],
        };
        let timeline = Timeline::of_machine(&history);
        assert_eq!(outages(&timeline), [(time(900, 0), 50, 50), (time(550, 600), 50, 0), (time(100, 200), 70, 30)]);
        assert_eq!(timeline.availability(0..200), Some(100.0 / 170.0));
        assert_eq!(timeline.availability(300..400), None);
    }

    #[test]
    fn a_devices_outage_ends_when_its_replacement_is_heard() {
        let old = || (time(50, 500), MachineHistory { first_seen: 0, outages: vec![time(300, 0)], gaps: Vec::new() });
        for (first_seen, until) in [(400, 400), (600, 600), (10, 500)] {
            let new = (time(500, 0), MachineHistory { first_seen, ..MachineHistory::default() });
            assert_eq!(outages(&Timeline::of_device(&[old(), new])), [(time(300, until), until - 300, 0)]);
        }
    }

    #[test]
    fn a_spare_that_was_plugged_in_all_along_takes_nothing_from_the_past_and_adds_nothing() {
        let old = MachineHistory { first_seen: 20, outages: vec![time(100, 200), time(300, 900)], gaps: Vec::new() };
        let spare = MachineHistory { first_seen: 0, outages: vec![time(220, 240), time(700, 800)], gaps: Vec::new() };
        let timeline = Timeline::of_device(&[(time(50, 500), old), (time(500, 0), spare)]);
        assert_eq!(outages(&timeline), [(time(700, 800), 100, 0), (time(300, 500), 200, 0), (time(100, 200), 100, 0)]);
    }

    #[test]
    fn a_device_is_there_while_any_of_its_macs_is() {
        let mac = |outage| (time(50, 0), MachineHistory { first_seen: 0, outages: vec![outage], gaps: Vec::new() });
        assert_eq!(
            outages(&Timeline::of_device(&[mac(time(100, 300)), mac(time(200, 400))])),
            [(time(200, 300), 100, 0)]
        );
    }
}

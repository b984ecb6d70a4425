//! A period of a machine's past, as a picture and in figures.

use std::{collections::BTreeMap, ops::Range};

use super::wording::{self, Exact};
use crate::history::{Availability, Outage, Timeline};

const DAY: i64 = 86_400;
const PERIODS: [(&str, i64); 3] = [("Last 24 hours", DAY), ("Last 7 days", 7 * DAY), ("Last 30 days", 30 * DAY)];
/// Periods of one kind that begin in the same column of a strip are drawn as one.
const COLUMNS: i64 = 1000;
/// The width, in percent, at which a bar can be seen on a phone.
const VISIBLE: f64 = 0.4;
/// How much of a strip, in percent, may go into making short periods of one kind visible.
const MAX_EXAGGERATION: f64 = 2.0;

/// A rectangle in a strip, in percent of its width.
pub(super) struct Bar {
    pub(super) x: f64,
    pub(super) width: f64,
    pub(super) phase: &'static str,
}

pub(super) struct Strip {
    pub(super) label: &'static str,
    pub(super) start: Exact,
    /// The share of the observed time in which the machine answered.
    pub(super) availability: String,
    /// The time that the share is of, unless that is the whole period.
    pub(super) basis: Option<String>,
    pub(super) summary: String,
    pub(super) bars: Vec<Bar>,
}

impl Strip {
    /// A strip for each period, up to the first one that reaches back beyond all that is known.
    pub(super) fn all(timeline: &Timeline, outages: &[Outage], now: i64) -> Vec<Self> {
        let Some((known, _)) = timeline.within(i64::MIN..now).next() else { return Vec::new() };
        let mut strips = Vec::new();
        for (label, length) in PERIODS {
            if now - length < known.start {
                strips.push(Self::new("Since its history began", timeline, outages, known.start..now));
                break;
            }
            strips.push(Self::new(label, timeline, outages, now - length..now));
        }
        strips
    }

    fn new(label: &'static str, timeline: &Timeline, outages: &[Outage], window: Range<i64>) -> Self {
        let phases = [(Availability::Present, "up"), (Availability::Unobserved, "gap"), (Availability::Absent, "down")];
        let [up, unobserved, down] = phases.map(|(wanted, _)| timeline.seconds(window.clone(), wanted));
        let count = outages.iter().filter(|outage| outage.time.until.is_none_or(|until| until > window.start)).count();
        let mut summary = match count {
            0 => "No outages".to_owned(),
            _ => format!("{}, {} in all", wording::count(count, "outage"), wording::length(down)),
        };
        if unobserved > 0 {
            summary += &format!("; not observed for {}", wording::length(unobserved));
        }
        // Rounded down, so that only a perfect record reads 100%.
        let percent = |share: f64| format!("{}%", (share * 10_000.0).floor() / 100.0);
        let observed = up + down;
        let is_whole = PERIODS.contains(&(label, observed));
        Self {
            label,
            start: Exact(window.start),
            availability: timeline.availability(window.clone()).map_or_else(|| "No data".to_owned(), percent),
            basis: (observed > 0 && !is_whole).then(|| wording::length(observed)),
            summary,
            bars: phases.into_iter().flat_map(|(wanted, phase)| bars(timeline, &window, wanted, phase)).collect(),
        }
    }
}

/// The bars of one kind. Their widths are in proportion, except that a few short ones are widened until they show.
fn bars(timeline: &Timeline, window: &Range<i64>, wanted: Availability, phase: &'static str) -> Vec<Bar> {
    let length = window.end - window.start;
    let percent = |seconds: i64| seconds as f64 * 100.0 / length as f64;
    let mut columns = BTreeMap::<i64, Bar>::new();
    for (time, _) in timeline.within(window.clone()).filter(|&(_, availability)| availability == wanted) {
        let offset = time.start - window.start;
        let bar = columns.entry(offset * COLUMNS / length).or_insert(Bar { x: percent(offset), width: 0.0, phase });
        bar.width += percent(time.end - time.start);
    }
    let narrowest = VISIBLE.min(MAX_EXAGGERATION / columns.len() as f64);
    let widen = |bar: Bar| Bar { x: bar.x.min(100.0 - narrowest), width: bar.width.max(narrowest), phase };
    columns.into_values().map(widen).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{Interval, MachineHistory};

    fn strips(first_seen: i64, outages: Vec<Interval>, now: i64) -> Vec<Strip> {
        let timeline = Timeline::of_machine(&MachineHistory { first_seen, outages, gaps: Vec::new() });
        Strip::all(&timeline, &timeline.outages(now), now)
    }

    #[test]
    fn a_young_machine_has_no_figure_for_a_month() {
        let strips = strips(0, vec![Interval { since: 60, until: Some(105) }], 180);
        let [strip] = &strips[..] else { panic!("{} strips", strips.len()) };
        assert_eq!((strip.availability.as_str(), strip.basis.as_deref()), ("75%", Some("3 min")));
    }

    #[test]
    fn frequent_short_outages_fill_only_their_share() {
        let outages = (0..320).map(|n| Interval { since: n * 10_800, until: Some(n * 10_800 + 600) }).collect();
        let strips = strips(0, outages, 40 * DAY);
        assert_eq!(strips.len(), 3);
        for strip in strips {
            let red: f64 = strip.bars.iter().filter(|bar| bar.phase == "down").map(|bar| bar.width).sum();
            assert!((red - 100.0 / 18.0).abs() < 0.01, "{}: {red}", strip.label);
        }
    }
}

//! A Site's opening hours, in its own time zone. The zone data is built in, since the image has none.

use std::{collections::BTreeSet, ops::Range, str::FromStr, time::Duration};

use arpscope_notation::text::quoted;
use jiff::{
    SignedDuration, Timestamp,
    civil::Date,
    tz::{TimeZone, TimeZoneDatabase},
};

use crate::SiteSpec;

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MINUTES_A_DAY: u16 = 24 * 60;
const DAY: i64 = 86_400;
const DEFAULT_GRACE: Duration = Duration::from_mins(15);

/// One entry of a Site's `hours`, such as `Mon-Sat 07:00-22:00`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    /// The days on which it begins, from 0 for Monday.
    days: BTreeSet<usize>,
    /// Minutes from that day's midnight. The end may be in the next day.
    minutes: Range<u16>,
}

fn days(list: &str) -> Option<BTreeSet<usize>> {
    let day = |name: &str| DAYS.iter().position(|day| day.eq_ignore_ascii_case(name.trim()));
    let mut days = BTreeSet::new();
    for part in list.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (day(first)?, day(last)?);
        days.extend((0..=(last + 7 - first) % 7).map(|offset| (first + offset) % 7));
    }
    Some(days)
}

fn minute_of_day(time: &str) -> Option<u16> {
    let (hour, minute) = time.split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok()?);
    Some(u16::from(hour) * 60 + u16::from(minute)).filter(|&total| minute < 60 && total <= MINUTES_A_DAY)
}

impl FromStr for Opening {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (list, times) = text.trim().rsplit_once(' ')?;
            let (opens, closes) = times.split_once('-')?;
            let (opens, closes) = (minute_of_day(opens)?, minute_of_day(closes)?);
            let minutes = opens..if closes < opens { closes + MINUTES_A_DAY } else { closes };
            (opens < MINUTES_A_DAY && !minutes.is_empty()).then_some(Self { days: days(list)?, minutes })
        };
        read().ok_or_else(|| format!("{} is not of the form Mon-Sat 07:00-22:00", quoted(text)))
    }
}

/// When a Site expects its DuringHours Devices to answer: while it is open, from a grace after opening.
#[derive(Clone, Debug)]
pub struct Hours {
    zone: TimeZone,
    openings: Vec<Opening>,
    closed_on: Vec<Date>,
    grace: i64,
}

/// Whether Devices are expected at one moment. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duty {
    /// Since when they have been expected. None if they are not.
    pub since: Option<i64>,
    /// When to look again.
    pub until: i64,
}

impl SiteSpec {
    /// The Site's time zone, if it names one that is known.
    pub fn zone(&self) -> Option<TimeZone> {
        TimeZoneDatabase::bundled().get(self.time_zone.as_deref()?).ok()
    }

    /// The Site's hours. None if it is always open.
    pub fn opening_hours(&self) -> Result<Option<Hours>, String> {
        if self.hours.is_empty() && self.closed_on.is_empty() {
            return Ok(None);
        }
        let zone = self.zone().ok_or("timeZone must be a name such as Europe/London")?;
        let mut openings = self.hours.iter().map(|opening| opening.parse()).collect::<Result<Vec<Opening>, _>>()?;
        if openings.is_empty() {
            openings.push(Opening { days: (0..7).collect(), minutes: 0..MINUTES_A_DAY });
        }
        let grace = self.opening_grace.as_ref().map(|grace| grace.parse()).transpose();
        let grace = grace.map_err(|error| format!("openingGrace: {error}"))?.map_or(DEFAULT_GRACE, Duration::from);
        let grace = grace.as_secs().cast_signed().min(DAY);
        Ok(Some(Hours { zone, openings, closed_on: self.closed_on.clone(), grace }))
    }

    /// Whether DuringHours Devices are expected now. None if they always are, as with hours that can't be read.
    pub fn duty(&self, now: i64) -> Option<Duty> {
        Some(self.opening_hours().ok()??.duty(now))
    }
}

impl Hours {
    /// A time of day that a clock change skips is taken an hour later, and one that it repeats at its first coming.
    fn moment(&self, date: Date, minute: u16) -> Option<i64> {
        let local = date.at(0, 0, 0, 0).checked_add(SignedDuration::from_mins(minute.into())).ok()?;
        Some(self.zone.to_timestamp(local).ok()?.as_second())
    }

    /// The periods in which Devices are expected that overlap a window, in order.
    pub fn expected(&self, window: Range<i64>) -> Vec<Range<i64>> {
        let date = |second: i64| self.zone.to_datetime(Timestamp::from_second(second).unwrap_or_default()).date();
        // An opening may have begun on the day before, and its grace on the day before that.
        let dates = std::iter::successors(Some(date(window.start - 3 * DAY)), |date| date.tomorrow().ok());
        let mut open = Vec::new();
        for day in dates.take_while(|&day| day <= date(window.end + DAY)).filter(|day| !self.closed_on.contains(day)) {
            let weekday = day.weekday().to_monday_zero_offset().unsigned_abs().into();
            for Opening { minutes, .. } in self.openings.iter().filter(|opening| opening.days.contains(&weekday)) {
                open.extend(
                    self.moment(day, minutes.start).zip(self.moment(day, minutes.end)).map(|(from, to)| from..to),
                );
            }
        }
        open.sort_by_key(|period| period.start);
        // A Site that stays open through midnight doesn't open again, so it gets no second grace.
        open.dedup_by(|next, joined| {
            let goes_on = next.start <= joined.end;
            if goes_on {
                joined.end = joined.end.max(next.end);
            }
            goes_on
        });
        let expected = open.into_iter().map(|period| period.start + self.grace..period.end);
        expected.filter(|period| !period.is_empty() && period.start < window.end && window.start < period.end).collect()
    }

    fn duty(&self, now: i64) -> Duty {
        let horizon = now + DAY;
        match self.expected(now..horizon).first() {
            Some(period) if period.start <= now => Duty { since: Some(period.start), until: period.end.min(horizon) },
            next => Duty { since: None, until: next.map_or(horizon, |period| period.start) },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The expected periods within two days in London, in UTC.
    fn expected(mut spec: Value, from: &str) -> Vec<String> {
        spec["timeZone"] = json!("Europe/London");
        let hours = serde_json::from_value::<SiteSpec>(spec).unwrap().opening_hours().unwrap().unwrap();
        let start = format!("{from}T00:00:00Z").parse::<Timestamp>().unwrap().as_second();
        let clock =
            |second: i64| Timestamp::from_second(second.clamp(start, start + 2 * DAY)).unwrap().strftime("%a %H:%M");
        let periods = hours.expected(start..start + 2 * DAY);
        periods.into_iter().map(|period| format!("{} to {}", clock(period.start), clock(period.end))).collect()
    }

    #[test]
    fn hours_follow_both_clock_changes_and_begin_with_a_grace() {
        let shop = json!({"hours": ["Mon-Sat 07:00-22:00", "sun 10:00-16:00"]});
        assert_eq!(expected(shop.clone(), "2027-03-27"), ["Sat 07:15 to Sat 22:00", "Sun 09:15 to Sun 15:00"]);
        assert_eq!(expected(shop, "2027-10-30"), ["Sat 06:15 to Sat 21:00", "Sun 10:15 to Sun 16:00"]);
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins() {
        let club = json!({"hours": ["Fri-Mon 22:00-1:30"], "closedOn": ["2027-03-28"], "openingGrace": "0s"});
        assert_eq!(expected(club, "2027-03-27"), ["Sat 00:00 to Sat 01:30", "Sat 22:00 to Sun 01:30"]);
    }

    #[test]
    fn a_site_that_stays_open_gets_no_grace_at_midnight() {
        assert_eq!(
            expected(json!({"hours": ["Mon, Tue,Wed-Sun 00:00-24:00"]}), "2027-01-04"),
            ["Mon 00:00 to Wed 00:00"]
        );
        assert_eq!(expected(json!({"closedOn": ["2027-12-25"]}), "2027-12-25"), ["Sun 00:15 to Mon 00:00"]);
    }

    #[test]
    fn a_mistake_is_refused_with_the_right_form() {
        for text in [
            "",
            "Mon",
            "9-17",
            "Monday 09:00-17:00",
            "Mon 09:00-09:00",
            "Mon 24:00-02:00",
            "Mon 9:0-17:00",
            "Mon 09:00-25:00",
        ] {
            assert!(text.parse::<Opening>().unwrap_err().contains("Mon-Sat 07:00-22:00"), "{text}");
        }
    }

    #[test]
    fn no_text_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = ["Mon", "Sun", "-", ",", " ", ":", "0", "9", "24", "255", "07:00", "-22:00", "é"];
        let text = |_| (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
        for opening in (0..50_000).map(text).filter_map(|text| text.parse::<Opening>().ok()) {
            assert!(!opening.days.is_empty() && opening.minutes.len() <= MINUTES_A_DAY.into());
        }
    }
}

//! The time that a report is of.

use std::{fmt, ops::Range, str::FromStr};

use arpscope_model::timestamp;
use jiff::{civil::Date, tz::TimeZone};

use crate::register::SitePast;

const DAY: i64 = 86_400;

/// A month, by its first day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Month(Date);

impl Month {
    pub(crate) fn at(time: i64) -> Self {
        Self(TimeZone::UTC.to_datetime(timestamp(time)).date().first_of_month())
    }
}

impl FromStr for Month {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        format!("{text}-01").parse().map(Self)
    }
}

impl fmt::Display for Month {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m").fmt(out)
    }
}

/// A month or a day is each Site's own, by its time zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    Month(Month),
    Day(Date),
    Times(Range<i64>),
}

impl Period {
    pub(super) fn in_zone(&self, zone: &TimeZone) -> Range<i64> {
        let (first, last) = match self {
            Self::Month(Month(first)) => (*first, first.last_of_month()),
            Self::Day(day) => (*day, *day),
            Self::Times(times) => return times.clone(),
        };
        let midnight = |day: Date| {
            let beyond = if day.year() < 0 { i64::MIN / 2 } else { i64::MAX / 2 };
            zone.to_timestamp(day.into()).map_or(beyond, |time| time.as_second())
        };
        midnight(first)..midnight(last.tomorrow().unwrap_or(last))
    }

    /// The period at a Site, by the zone that the Site had then.
    pub(super) fn at(&self, site: &SitePast) -> Range<i64> {
        self.in_zone(&site.zone_at(self.in_zone(&TimeZone::UTC).start))
    }

    /// A time that holds the period in any zone.
    pub(crate) fn anywhere(&self) -> Range<i64> {
        let Range { start, end } = self.in_zone(&TimeZone::UTC);
        start - DAY..end + DAY
    }
}

pub(super) fn in_words(time: i64) -> impl fmt::Display {
    timestamp(time).strftime("%-d %B %Y, %H:%M UTC")
}

impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Month(Month(first)) => first.strftime("%B %Y").fmt(out),
            Self::Day(day) => day.strftime("%-d %B %Y").fmt(out),
            Self::Times(times) => write!(out, "{} to {}", in_words(times.start), in_words(times.end)),
        }
    }
}

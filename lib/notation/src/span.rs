//! Durations, such as `500ms`, `1h30m` or `7d`.

use std::{str::FromStr, time::Duration};

use crate::text::quoted;

/// A duration of at most ten years, so that adding it to a clock never overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(Duration);

/// Text that is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a duration of up to 3650d: write a number and a unit, such as 500ms, 30s, 5m or 7d", quoted(.0))]
pub struct SpanError(String);

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        const LONGEST: Duration = Duration::from_hours(3650 * 24);
        // The length limit keeps the parser's own sums far from overflowing.
        if text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 12) {
            return Err(SpanError(text.to_owned()));
        }
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            _ => Err(SpanError(text.to_owned())),
        }
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0
    }
}

/// A duration in its two largest units, as kubectl prints an age.
pub fn roughly(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (large, large_unit, small, small_unit) = match seconds {
        0..60 => (seconds, 's', 0, ' '),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..86_400 => (seconds / 3600, 'h', seconds / 60 % 60, 'm'),
        _ => (seconds / 86_400, 'd', seconds / 3600 % 24, 'h'),
    };
    if small == 0 { format!("{large}{large_unit}") } else { format!("{large}{large_unit}{small}{small_unit}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_combine() {
        for (text, millis) in [("500ms", 500), ("1h30m", 5_400_000), ("7d", 604_800_000), ("1.5s", 1500)] {
            assert_eq!(Duration::from(text.parse::<Span>().unwrap()), Duration::from_millis(millis));
        }
    }

    #[test]
    fn a_missing_unit_or_an_endless_span_is_refused() {
        for text in ["", "30", "-1s", "4000d", "18446744073709551615s 1000ms"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn ages_show_two_units() {
        let shown = [5, 60, 125, 33_554, 200_000].map(|seconds| roughly(Duration::from_secs(seconds)));
        assert_eq!(shown, ["5s", "1m", "2m5s", "9h19m", "2d7h"]);
    }
}

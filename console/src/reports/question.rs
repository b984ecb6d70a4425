//! What a report is asked, and what it must say about the time that it can't cover.

use std::ops::Range;

use arpscope_notation::text::listed;
use jiff::tz::TimeZone;

use super::{Period, period::in_words};
use crate::register::SitePast;

#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) period: Period,
    /// Only what was in this group at the time.
    pub(crate) group: Option<String>,
    /// Only what was of this category at the time.
    pub(crate) category: Option<String>,
    /// The earliest time of which history is kept.
    pub(crate) horizon: i64,
    pub(crate) now: i64,
}

impl Question {
    pub(super) fn admits(&self, group: Option<&str>, category: &str) -> bool {
        self.group.as_deref().is_none_or(|wanted| group == Some(wanted))
            && self.category.as_ref().is_none_or(|wanted| wanted.to_lowercase() == category.to_lowercase())
    }

    /// The part of the period of which a Site can have a history. It may be empty.
    pub(super) fn window(&self, site: &SitePast) -> Range<i64> {
        let Range { start, end } = self.period.at(site);
        let start = start.max(self.horizon);
        start..end.min(self.now).max(start)
    }

    pub(super) fn title(&self, subject: &str) -> String {
        let group = self.group.iter().map(|group| format!(", group {group}"));
        let category = self.category.iter().map(|category| format!(", category {category}"));
        format!("{subject}{}", String::from_iter(group.chain(category)))
    }
}

/// When recording began at each Site that a report has taken in.
#[derive(Debug, Default)]
pub(super) struct Beginnings {
    earliest: Option<i64>,
    /// The Sites at which it began within the period.
    late: Vec<String>,
}

impl Beginnings {
    pub(super) fn add(&mut self, name: &str, site: &SitePast, question: &Question) {
        let firsts = site.devices.values().filter_map(|device| Some(device.entries.first()?.time.start));
        let began = firsts.fold(site.began, i64::min);
        self.earliest = Some(self.earliest.map_or(began, |earliest| earliest.min(began)));
        if question.period.at(site).contains(&began) {
            self.late.push(name.to_owned());
        }
    }

    /// The notes of a report that rests on history.
    pub(super) fn notes(&self, question: &Question) -> Vec<String> {
        let Range { start, end } = question.period.in_zone(&TimeZone::UTC);
        let mut notes = Vec::new();
        match self.earliest {
            None => notes.push("Nothing has been recorded yet.".to_owned()),
            Some(began) if began > start => {
                notes.push(format!("Recording began on {}, so nothing is known of the time before.", in_words(began)));
            }
            Some(_) if !self.late.is_empty() => {
                notes.push(format!("Recording began only within this period at {}.", listed(&self.late, 20)));
            }
            Some(_) => {}
        }
        if start < question.horizon && self.earliest.is_some_and(|began| began < question.horizon) {
            notes.push(format!("History from before {} has expired, and is not counted.", in_words(question.horizon)));
        }
        if end > question.now {
            notes.push(format!("The period is not over, and is counted up to {}.", in_words(question.now)));
        }
        notes
    }
}

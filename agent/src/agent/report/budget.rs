//! The write budget, which decides when the status may be written.
//!
//! A patch of any size makes etcd store the whole object and send it to every watch, so the cost of a write is the size
//! of the status. Two token buckets limit that cost: `minute` for bursts, and `hour` for the long run. Constant churn
//! may use only the top of each bucket, and a change after a calm spell may go deeper. An urgent change may empty the
//! hour bucket and needs no tokens from the minute bucket. It needs only room under the hard limit for any one minute.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use arpscope_api::{Report, Sequence, digest};
use arpscope_model::State;
use arpscope_notation::Mac;

use crate::agent::token_bucket::TokenBucket;

const KB: usize = 1000;
const HOURLY: usize = 6000 * KB;
/// The hard limit on the bytes written in any one minute.
const IN_ANY_MINUTE: usize = 2000 * KB;
const MINUTE: Duration = Duration::from_millis(60_001);
/// How many urgent changes the hour bucket keeps tokens for.
const RESERVE: usize = 4;
/// A change is rare if nothing has needed writing for this long.
const CALM: Duration = Duration::from_secs(3);
/// Changes that follow each other closely go out together.
const MIN_GAP: Duration = Duration::from_millis(500);

/// A change by this many Online addresses is urgent, if it is also a quarter of all that were Online.
const CROWD: u32 = 32;

/// The parts of a report that alerts and rollouts depend on.
#[derive(Debug)]
pub(super) struct Essentials {
    digest: String,
    online: u32,
    /// Where the part of the backlog begins, if the report has one.
    backlog: Option<Sequence>,
    /// The declared MACs that are listed as Offline.
    missing: BTreeSet<Mac>,
}

impl Essentials {
    pub(super) fn of(report: &Report, declared: &BTreeSet<Mac>) -> Self {
        let conflicts = report.summary.map(|summary| summary.conflicts);
        let digest = digest(&(
            &report.conditions,
            conflicts,
            report.observed_generation,
            report.swept_generation,
            &report.rescan,
        ));
        let backlog = report.backlog.as_ref().map(|part| part.from);
        let devices = report.interfaces.values().flat_map(|watched| watched.devices.values());
        let offline = devices.filter(|device| device.holder.state == State::Offline).map(|device| device.mac);
        let missing = offline.filter(|mac| declared.contains(mac)).collect();
        Self { digest, missing, online: report.summary.map_or(0, |summary| summary.online), backlog }
    }

    /// How soon the change from `written` should go. With None, a report is half sent.
    pub(super) fn urgency_after(&self, written: Option<&Self>) -> Urgency {
        match written {
            Some(written) if !self.is_urgent_after(written) => {
                if (self.backlog.is_some() && self.backlog != written.backlog) || self.missing != written.missing {
                    Urgency::Awaited
                } else {
                    Urgency::Routine
                }
            }
            _ => Urgency::Urgent,
        }
    }

    /// Whether the change from `written` is urgent. A crowd's leaving or return is: churn can hold a large status back
    /// for minutes, during which the devices would stay in a state for longer than the status promises.
    fn is_urgent_after(&self, written: &Self) -> bool {
        self.digest != written.digest || written.online.abs_diff(self.online) >= CROWD.max(written.online / 4)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Urgency {
    Routine,
    /// A reader waits for a part of the backlog, or a declared Device has gone or returned.
    Awaited,
    /// Alerts or a rollout depend on the change.
    Urgent,
}

/// How long the status has been out of date, and whether that is urgent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Staleness {
    /// When the status became out of date.
    pub(super) since: Instant,
    pub(super) urgency: Urgency,
}

#[derive(Debug)]
pub(super) struct Budget {
    /// Spreads a burst of changes out.
    minute: TokenBucket,
    /// Holds endless churn to 150 MB a day.
    hour: TokenBucket,
    /// The time and the charge of the last write, and of the writes in the minute before it, oldest first.
    recent: VecDeque<(Instant, usize)>,
}

/// The bytes that one write is charged in each bucket.
struct Charges {
    minute: usize,
    hour: usize,
}

/// The charges for a status of this size. Even a tiny status costs a request, so each charge has a minimum.
fn charges(size: usize) -> Charges {
    Charges { minute: size.max(16 * KB), hour: size.max(4 * KB) }
}

impl Budget {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            minute: TokenBucket::new(1400 * KB, 500 * KB, Duration::from_mins(1), now),
            hour: TokenBucket::new(16_000 * KB, HOURLY, Duration::from_hours(1), now),
            recent: VecDeque::new(),
        }
    }

    /// When a status of this size may be written.
    pub(super) fn allows_at(&self, size: usize, stale: Staleness) -> Instant {
        let Some(&(last, _)) = self.recent.back() else { return stale.since };
        let Charges { minute, hour } = charges(size);
        let holds = |of_minute: usize, of_hour: usize| {
            let has_room = self.room_at(minute * of_minute.max(1)).unwrap_or(last);
            let has_tokens = self.minute.holds_at(minute * of_minute).max(self.hour.holds_at(hour * of_hour));
            (last + MIN_GAP).max(has_room).max(has_tokens)
        };
        if stale.urgency == Urgency::Urgent {
            holds(0, 1)
        } else if stale.urgency == Urgency::Awaited {
            holds(0, RESERVE + 1)
        } else if stale.since >= last + CALM {
            holds(1, RESERVE + 1)
        } else {
            // If rare changes have used up the tokens for churn, churn is still written, slowly enough for the bucket
            // to refill.
            let paced = last + Duration::from_mins(90).mul_f64(hour as f64 / HOURLY as f64);
            holds(3, RESERVE + 3).min(holds(3, RESERVE + 1).max(paced))
        }
    }

    /// When the last minute's writes will leave room for `wanted` more bytes, or will all have aged out. None if there
    /// is room already.
    fn room_at(&self, wanted: usize) -> Option<Instant> {
        let mut total = wanted;
        let (in_the_way, _) = self.recent.iter().rev().find(|(_, charge)| {
            total += charge;
            total > IN_ANY_MINUTE
        })?;
        Some(*in_the_way + MINUTE)
    }

    pub(super) fn spend(&mut self, size: usize, now: Instant) {
        let Charges { minute, hour } = charges(size);
        self.minute.drain(minute, now);
        self.hour.spend(hour, now);
        self.recent.retain(|&(at, _)| now < at + MINUTE);
        self.recent.push_back((now, minute));
    }
}

#[cfg(test)]
mod tests {
    use super::{Urgency::*, *};

    /// Simulates a day in which a change comes `pause` after every write. Returns the budget and the times of the
    /// writes.
    fn churn(size: usize, pause: Duration, urgency: Urgency) -> (Budget, Vec<Instant>) {
        let start = Instant::now();
        let mut budget = Budget::new(start);
        let mut writes = vec![start];
        while let Some(&last) = writes.last().filter(|&&last| last < start + Duration::from_hours(24)) {
            budget.spend(size, last);
            writes.push(budget.allows_at(size, Staleness { since: last + pause, urgency }).max(last + pause));
        }
        writes.pop();
        (budget, writes)
    }

    #[test]
    fn no_lan_can_fill_etcd_or_the_uplink() {
        for size in [2 * KB, 130 * KB, 550 * KB, 950 * KB] {
            for (pause, urgency) in
                [(Duration::ZERO, Routine), (CALM, Routine), (Duration::ZERO, Awaited), (Duration::ZERO, Urgent)]
            {
                let (_, writes) = churn(size, pause, urgency);
                let in_a_minute = |(index, &at): (usize, &Instant)| {
                    writes.partition_point(|&time| time <= at + Duration::from_mins(1)) - index
                };
                assert!(writes.iter().enumerate().map(in_a_minute).max().unwrap() * size <= 2000 * KB);
                assert!(writes.len() * size <= 160_000 * KB);
            }
        }
    }

    #[test]
    fn a_crowds_leaving_or_return_is_urgent_and_churn_is_not() {
        let with = |online: u32| Essentials { digest: String::new(), online, backlog: None, missing: BTreeSet::new() };
        let changes = [(4096, 551), (551, 206), (4096, 4000), (20, 0), (100, 4096)];
        assert_eq!(
            changes.map(|(written, now)| with(now).is_urgent_after(&with(written))),
            [true, true, false, false, true]
        );
    }

    #[test]
    fn a_declared_devices_leaving_goes_ahead_of_churn() {
        let with = |missing: &[Mac]| Essentials {
            digest: String::new(),
            online: 900,
            backlog: None,
            missing: missing.iter().copied().collect(),
        };
        let before = with(&[]);
        assert_eq!([&before, &with(&[Mac::ZERO])].map(|now| now.urgency_after(Some(&before))), [Routine, Awaited]);
    }

    #[test]
    fn a_rare_change_goes_at_once_even_after_a_day_of_churn() {
        let (budget, writes) = churn(130 * KB, Duration::ZERO, Routine);
        let since = writes[writes.len() - 1] + CALM;
        assert!(budget.allows_at(130 * KB, Staleness { since, urgency: Routine }) <= since);
    }

    #[test]
    fn after_a_day_of_churn_in_a_large_status_four_conflicts_each_go_at_once() {
        let (mut budget, writes) = churn(650 * KB, Duration::ZERO, Routine);
        for conflict in 0..4 {
            let since = writes[writes.len() - 1] + Duration::from_secs(1 + 30 * conflict);
            assert!(budget.allows_at(650 * KB, Staleness { since, urgency: Urgent }) <= since, "{conflict}");
            budget.spend(650 * KB, since);
        }
    }

    #[test]
    fn a_day_of_rare_changes_delays_no_conflict_and_starves_no_other_change() {
        let (budget, writes) = churn(130 * KB, Duration::from_mins(1), Routine);
        let since = writes[writes.len() - 1] + Duration::from_secs(1);
        assert!(budget.allows_at(130 * KB, Staleness { since, urgency: Urgent }) <= since);
        assert!(budget.allows_at(130 * KB, Staleness { since, urgency: Routine }) < since + Duration::from_mins(2));
    }
}

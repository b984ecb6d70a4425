//! Silences that one observer reported while another still listed the machine as present.
//!
//! The other observer's word stands, since it usually hears the machine or is about to miss it too. But an agent that
//! restarts begins its countdown again, so it may list a machine all through an outage without once hearing it. Such a
//! silence becomes an outage if the first observer watched long enough alone, and otherwise a gap.

use std::{net::Ipv4Addr, ops::Range};

use arpscope_notation::Mac;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Ledger, Record, SiteSnapshot, gaps};

/// How many of a machine's overruled silences are remembered.
const MAX_SILENCES: usize = 8;
/// For how many times `offline_within` an interrupted observer can watch a silence and not notice it: once before the
/// interruption, once after it, and once until the return is heard.
const COUNTDOWNS: i64 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Silence {
    observer: String,
    ip: Ipv4Addr,
    since: i64,
    missed_at: i64,
    /// When the observer heard the machine again.
    until: Option<i64>,
}

impl Silence {
    fn touches(&self, time: &Range<i64>) -> bool {
        self.since <= time.end && self.until.is_none_or(|until| time.start < until)
    }
}

/// One machine's overruled silences, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Overruled(Vec<Silence>);

impl Overruled {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn begin(&mut self, observer: &str, ip: Ipv4Addr, last_heard: i64, missed_at: i64) {
        self.0.push(Silence { observer: observer.to_owned(), ip, since: last_heard, missed_at, until: None });
        self.0.drain(..self.0.len().saturating_sub(MAX_SILENCES));
    }

    pub(super) fn end(&mut self, observer: &str, at: i64) {
        for silence in self.0.iter_mut().filter(|silence| silence.observer == observer) {
            silence.until.get_or_insert(at);
        }
    }

    /// Drops the silences that overlap this time, in which the machine is now recorded as away or unobserved.
    pub(super) fn settle(&mut self, time: &Range<i64>) {
        self.0.retain(|silence| !silence.touches(time));
    }
}

/// Records each silence that has ended, and that no other observer could have noticed.
pub(super) fn reconsider(ledger: &mut Ledger, observed: &SiteSnapshot) {
    let of_machine =
        |(&mac, record): (&Mac, &Record)| record.overruled.0.clone().into_iter().map(move |one| (mac, one));
    for (mac, silence) in Vec::from_iter(ledger.machines.iter().flat_map(of_machine)) {
        let Some(time) = silence.until.map(|until| silence.since..until) else { continue };
        let Some(watched) = watched_by_others(ledger, observed, mac, &time) else { continue };
        if watched > COUNTDOWNS * observed.offline_within {
            continue;
        }
        ledger.machine(mac).overruled.settle(&time);
        if time.end - time.start - watched > observed.offline_within {
            ledger.add_past_outage(mac, silence.ip, time, silence.missed_at);
        } else {
            gaps::store(ledger, mac, time);
        }
    }
}

/// The most seconds of a silence that any observer watched without reporting it. None if one watched all of it, or if
/// the silence is settled.
fn watched_by_others(ledger: &Ledger, observed: &SiteSnapshot, mac: Mac, time: &Range<i64>) -> Option<i64> {
    let silences = ledger.machines[&mac].overruled.0.iter().filter(|silence| silence.touches(time));
    let reporters = Vec::from_iter(silences.map(|silence| &silence.observer));
    let listers = observed.observers.iter().filter(|observer| observer.is_current && observer.lists(mac));
    let others = listers.filter(|observer| !reporters.contains(&&observer.name));
    let watched = others.filter_map(|observer| ledger.cursors.get(&observer.name)).map(|cursor| {
        let unwatched: RangeSet<i64> = cursor.unwatched(time).collect();
        unwatched.gaps(time).map(|part| part.end - part.start).sum()
    });
    watched.max().filter(|&watched| watched < time.end - time.start && !reporters.is_empty())
}

//! Silences that one observer reported while another still listed the machine as present.
//!
//! The other observer's word stands, since it usually hears the machine or is about to miss it too. But an agent that
//! restarts begins its countdown again, so it may list a machine all through an outage without once hearing it. Such a
//! silence becomes an outage if the first observer watched long enough alone, and otherwise a gap.

use std::ops::Range;

use arpscope_notation::Mac;
use rangemap::RangeSet;

use super::{Ledger, SiteSnapshot, gaps};

/// For how many times `offline_within` an interrupted observer can watch a silence and not notice it: once before the
/// interruption, once after it, and once until the return is heard.
const COUNTDOWNS: i64 = 3;

/// Records each silence that has ended, and that no other observer could have noticed.
pub(super) fn reconsider(ledger: &mut Ledger, observed: &SiteSnapshot) {
    let records = ledger.machines.iter();
    let silences = records.flat_map(|(&mac, record)| record.overruled.iter().map(move |one| (mac, one.clone())));
    for (mac, silence) in Vec::from_iter(silences) {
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
    let silences = ledger.machines[&mac].overruled.iter().filter(|silence| silence.touches(time));
    let reporters = Vec::from_iter(silences.map(|silence| &silence.observer));
    let listers = observed.observers.iter().filter(|observer| observer.is_current && observer.lists(mac));
    let others = listers.filter(|observer| !reporters.contains(&&observer.name));
    let watched = others.filter_map(|observer| ledger.cursors.get(&observer.name)).map(|cursor| {
        let unwatched: RangeSet<i64> = cursor.unwatched(time).collect();
        unwatched.gaps(time).map(|part| part.end - part.start).sum()
    });
    watched.max().filter(|&watched| watched < time.end - time.start && !reporters.is_empty())
}

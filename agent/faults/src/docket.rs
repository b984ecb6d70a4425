//! When a fault begins and ends. A fault outlasts its evidence, and by twice as long each time that it has come back.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use arpscope_model::{Event, Evidence, FaultId, timestamp};
use arpscope_scan::Now;

use crate::Terms;

/// With so many open, new faults of that kind wait for one to end.
const MAX_OF_A_KIND: usize = 8;
const MAX_ENDED: usize = 64;
const MAX_DOUBLINGS: u32 = 5;
/// A fault that comes back after this long is a new one.
const FORGET_AFTER: Duration = Duration::from_hours(24);

struct Case {
    evidence: Evidence,
    /// When to say that the evidence has ceased. None while it can't be known.
    ceases_at: Option<Instant>,
    ends_at: Instant,
    relapses: u32,
}

#[derive(Default)]
pub(crate) struct Docket {
    open: BTreeMap<FaultId, Case>,
    ended: BTreeMap<FaultId, Case>,
    events: Vec<Event>,
    revision: u64,
}

impl Docket {
    pub(crate) fn faults(&self) -> impl Iterator<Item = &Evidence> {
        self.open.values().map(|case| &case.evidence)
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    fn has_room_for(&self, id: FaultId) -> bool {
        self.open.keys().filter(|other| other.kind() == id.kind()).count() < MAX_OF_A_KIND
    }

    /// Takes over a fault that an earlier process reported, with no event.
    pub(crate) fn resume(&mut self, evidence: &Evidence, terms: &Terms, now: Instant) {
        let id = evidence.fault.id();
        if let Some(case) = self.open.get_mut(&id) {
            case.evidence.fault.since = evidence.fault.since;
        } else if self.has_room_for(id) {
            self.open.insert(
                id,
                Case { evidence: evidence.clone(), ceases_at: None, ends_at: now + terms.lull(), relapses: 0 },
            );
        }
        self.revision += 1;
    }

    /// Notes that evidence can't be heard now, so that no fault ends for want of it.
    pub(crate) fn postpone(&mut self, terms: &Terms, now: Instant) {
        for case in self.open.values_mut() {
            case.ceases_at = None;
            case.ends_at = case.ends_at.max(now + terms.lull());
        }
    }

    pub(crate) fn on_evidence(&mut self, mut evidence: Evidence, terms: &Terms, now: Now) {
        let id = evidence.fault.id();
        evidence.fault.since = timestamp(now.unix);
        if !self.open.contains_key(&id) && self.has_room_for(id) {
            let relapses = self.ended.remove(&id).map_or(0, |case| (case.relapses + 1).min(MAX_DOUBLINGS));
            if !evidence.came_first {
                self.events.push(Event::fault_began(now.unix, &evidence));
            }
            self.open.insert(id, Case { evidence: evidence.clone(), ceases_at: None, ends_at: now.mono, relapses });
            self.revision += 1;
        }
        let Some(case) = self.open.get_mut(&id) else { return };
        let age = Duration::from_secs((now.unix - case.evidence.fault.since.as_second()).max(0).cast_unsigned());
        // The least age bounds the events that forged frames can cause.
        if evidence.fault.continues(&case.evidence.fault) || age < terms.offline_after / 4 {
            evidence.fault.since = case.evidence.fault.since;
        } else {
            self.events.push(Event::fault_ended(now.unix, &case.evidence.fault));
            self.events.push(Event::fault_began(now.unix, &evidence));
        }
        self.revision += u64::from(evidence != case.evidence);
        case.evidence = evidence;
        case.ceases_at = Some(now.mono + terms.offline_after / 8 * (1 << case.relapses));
        case.ends_at = now.mono + terms.offline_after * (1 << case.relapses);
    }

    pub(crate) fn end_what_is_due(&mut self, now: Now) {
        self.ended.retain(|_, case| now.mono < case.ends_at + FORGET_AFTER);
        for case in self.open.values_mut() {
            if case.ceases_at.take_if(|at| *at <= now.mono).is_some() {
                case.evidence.has_ceased = true;
                self.revision += 1;
            }
        }
        for (id, case) in self.open.extract_if(.., |_, case| case.ends_at <= now.mono) {
            if !case.evidence.came_first {
                self.events.push(Event::fault_ended(now.unix, &case.evidence.fault));
            }
            self.revision += 1;
            if self.ended.len() >= MAX_ENDED {
                self.ended.pop_last();
            }
            self.ended.insert(id, case);
        }
    }

    pub(crate) fn shift_times(&mut self, from: i64, by: i64) {
        for since in self.open.values_mut().map(|case| &mut case.evidence.fault.since) {
            if since.as_second() >= from {
                *since = timestamp(since.as_second() + by);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::{EventKind, FaultKind};
    use arpscope_notation::Mac;

    use super::*;

    fn at(start: Instant, second: u32) -> Now {
        Now { mono: start + Duration::from_secs(second.into()), unix: second.into() }
    }

    fn taken_by(mac: &str) -> Evidence {
        Evidence::new(FaultKind::GatewayChanged, "198.18.0.1".parse().ok(), mac.parse::<Mac>().ok())
    }

    #[test]
    fn a_fault_that_was_mended_says_so_until_it_ends() {
        let (mut docket, start) = (Docket::default(), Instant::now());
        docket.on_evidence(Evidence::new(FaultKind::Loop, None, None), &Terms::default(), at(start, 0));
        let mut told = |second| {
            docket.end_what_is_due(at(start, second));
            docket.faults().next().map(|evidence| evidence.explain(None, None).starts_with("There is no sign"))
        };
        assert_eq!([told(14), told(15), told(120)], [Some(false), Some(true), None]);
    }

    #[test]
    fn another_machine_at_the_gateway_is_another_fault() {
        let (mut docket, start) = (Docket::default(), Instant::now());
        docket.on_evidence(taken_by("00:40:8c:00:00:01"), &Terms::default(), at(start, 0));
        docket.on_evidence(taken_by("00:40:8c:00:00:02"), &Terms::default(), at(start, 60));
        let kinds: Vec<_> = docket.take_events().iter().map(Event::kind).collect();
        assert_eq!(kinds, [EventKind::LanFault, EventKind::LanFaultEnded, EventKind::LanFault]);
        assert_eq!(docket.faults().next().unwrap().fault.since, timestamp(60));
    }
}

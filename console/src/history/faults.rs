//! Recording the faults of a LAN itself. Journals give their times, and the reports say which go on.

use arpscope_model::{Event, Evidence, Fault, FaultId};

use super::{Ledger, SiteSnapshot, record::RecordedFault};

/// How many faults are remembered. A Site lists fewer at once.
const MAX_REMEMBERED: usize = 128;

impl Ledger {
    fn recorded_fault(&mut self, id: FaultId) -> Option<&mut RecordedFault> {
        self.site.faults.iter_mut().find(|recorded| recorded.fault.id() == id)
    }

    fn begin_fault(&mut self, evidence: &Evidence, at: i64) {
        let id = evidence.fault.id();
        if self.recorded_fault(id).is_some_and(|last| last.until.is_none_or(|until| at <= until)) {
            return;
        }
        let faults = &mut self.site.faults;
        faults.retain(|recorded| recorded.fault.id() != id);
        if faults.len() >= MAX_REMEMBERED {
            let Some(oldest) = faults.iter().position(|recorded| recorded.until.is_some()) else { return };
            faults.remove(oldest);
        }
        let fault = Fault { since: arpscope_model::timestamp(at), message: String::new(), ..evidence.fault };
        faults.push(RecordedFault { fault, until: None });
        self.rows.events.push(Event::fault_began(at, evidence));
    }

    fn end_fault(&mut self, id: FaultId, at: i64) {
        let is_open = |last: &&mut RecordedFault| last.until.is_none() && last.fault.since.as_second() <= at;
        let Some(last) = self.recorded_fault(id).filter(is_open) else { return };
        last.until = Some(at);
        let ended = Event::fault_ended(at, &last.fault);
        self.rows.events.push(ended);
    }
}

/// Applies a journal's entry that a fault began.
pub(super) fn replay_beginning(ledger: &mut Ledger, observed: &SiteSnapshot, evidence: &Evidence, at: i64) {
    // The reports may know more by now, such as the MAC that is declared.
    let listed = observed.faults.iter().find(|listed| listed.fault.id() == evidence.fault.id());
    let is_left_out = listed.is_none() && observed.reported_faults.contains(&evidence.fault.id());
    if listed.is_some() || !(is_left_out || observed.intended.accounts_for(evidence)) {
        ledger.begin_fault(listed.unwrap_or(evidence), at);
    }
}

/// Applies a journal's entry that a fault ended. Another node may still see it.
pub(super) fn replay_end(ledger: &mut Ledger, observed: &SiteSnapshot, id: FaultId, at: i64) {
    if !observed.faults.iter().any(|listed| listed.fault.id() == id && listed.fault.since.as_second() < at) {
        ledger.end_fault(id, at);
    }
}

/// Records what no journal tells, as when a server is declared, or ceases to be.
pub(super) fn reconcile(ledger: &mut Ledger, observed: &SiteSnapshot, now: i64) {
    for listed in &observed.faults {
        let since = listed.fault.since.as_second().min(now);
        let until = ledger.recorded_fault(listed.fault.id()).and_then(|last| last.until);
        ledger.begin_fault(listed, until.filter(|&until| since <= until).map_or(since, |until| now.max(until + 1)));
    }
    let open: Vec<FaultId> = ledger
        .site
        .faults
        .iter()
        .filter(|recorded| recorded.until.is_none())
        .map(|recorded| recorded.fault.id())
        .collect();
    for id in open.into_iter().filter(|&id| observed.faults.iter().all(|listed| listed.fault.id() != id)) {
        ledger.end_fault(id, now);
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::{FaultKind, timestamp};

    use super::*;

    fn looped(since: i64) -> Evidence {
        let mut evidence = Evidence::new(FaultKind::Loop, None, None);
        evidence.fault.since = timestamp(since);
        evidence
    }

    fn told(ledger: &Ledger) -> Vec<(&str, i64)> {
        ledger.rows.events.iter().map(|event| (event.kind().name(), event.at)).collect()
    }

    #[test]
    fn a_fault_that_was_over_before_any_report_arrived_is_recorded_once_for_all_nodes() {
        let (mut ledger, observed) = (Ledger::default(), SiteSnapshot::default());
        for late in [0, 1] {
            replay_beginning(&mut ledger, &observed, &looped(0), 100 + late);
            replay_end(&mut ledger, &observed, looped(0).fault.id(), 200 + late);
            reconcile(&mut ledger, &observed, 300);
        }
        assert_eq!(told(&ledger), [("LanFault", 100), ("LanFaultEnded", 200)]);
    }

    #[test]
    fn a_fault_lasts_while_the_site_lists_it() {
        let mut ledger = Ledger::default();
        let listing = SiteSnapshot { faults: vec![looped(100)], ..SiteSnapshot::default() };
        reconcile(&mut ledger, &listing, 150);
        replay_end(&mut ledger, &listing, looped(0).fault.id(), 200);
        reconcile(&mut ledger, &SiteSnapshot::default(), 300);
        reconcile(&mut ledger, &listing, 400);
        assert_eq!(told(&ledger), [("LanFault", 100), ("LanFaultEnded", 300), ("LanFault", 400)]);
    }
}

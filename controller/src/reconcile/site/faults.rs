//! The faults in a Site's status, and the Events that tell of them.

use arpscope_api::Notice;
use arpscope_fleet::{LanView, Naming};
use arpscope_model::{EventKind, Evidence, Fault};
use jiff::Timestamp;

/// The faults to list. One that is listed already keeps its time, whichever nodes still see it.
pub(super) fn list(view: &LanView, evidence: &[Evidence], before: &[Fault]) -> Vec<Fault> {
    let fault = |evidence: &Evidence| {
        let fault = view.fault(evidence, Naming::Any);
        let listed = before.iter().find(|listed| fault.continues(listed));
        Fault { since: listed.map_or(fault.since, |listed| listed.since), ..fault }
    };
    evidence.iter().map(fault).collect()
}

/// Names a fault in a few words, with no host name.
pub(super) fn headline(fault: &Fault) -> String {
    format!("{}{}", fault.kind, fault.ip.map(|ip| format!(" at {ip}")).unwrap_or_default())
}

/// An Event for each fault that has begun or ended.
pub(super) fn notices(view: &LanView, evidence: &[Evidence], before: &[Fault], now: Timestamp) -> Vec<Notice> {
    let begun = evidence.iter().filter(|evidence| !before.iter().any(|listed| evidence.fault.continues(listed)));
    let begun = begun.map(|evidence| {
        let Fault { kind, message, .. } = view.fault(evidence, Naming::Declared);
        Notice::of_event(EventKind::LanFault, format!("{kind}: {message}"), now)
    });
    let ended = before.iter().filter(|listed| !evidence.iter().any(|evidence| evidence.fault.continues(listed)));
    let ended = ended.map(|fault| {
        Notice::of_event(EventKind::LanFaultEnded, format!("{} has ended, or has been declared", headline(fault)), now)
    });
    begun.chain(ended).collect()
}

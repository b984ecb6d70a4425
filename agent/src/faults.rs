//! Faults of the LAN itself, as a report and `scan --read` give them.

use arpscope_model::{Evidence, Label};
use arpscope_scan::Vendors;

/// Adds what a lookout doesn't know: the vendor, the interface, and with those the message.
pub(crate) fn explained(mut evidence: Evidence, interface: Option<&str>, vendors: &Vendors) -> Evidence {
    evidence.interface = interface.and_then(Label::new);
    evidence.vendor = evidence.fault.mac.and_then(|mac| Label::new(&vendors.lookup(mac)?));
    evidence.fault.message = evidence.explain(None, None);
    evidence
}

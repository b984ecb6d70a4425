//! The faults that a capture proves by itself. A capture names no subnet and no gateway, which leaves a second DHCP
//! server, DHCP that has fallen silent, and a loop.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_model::{Binding, Evidence, FaultId, Vlan};
use arpscope_notation::Mac;
use arpscope_scan::{Captured, Now, Observation};

use crate::{Inventory, Lookout, Signal};

const MAX_FAULTS: usize = 64;

struct Unwatched;

impl Inventory for Unwatched {
    fn holders(&self, _: Ipv4Addr) -> Vec<Binding> {
        Vec::new()
    }

    fn may_have_address(&self, _: Mac) -> bool {
        true
    }

    fn is_swept(&self) -> bool {
        false
    }
}

/// The search for faults in one VLAN of a capture.
struct Segment {
    lookout: Lookout,
    /// The capture's time, which never goes back even if its timestamps do.
    now: Now,
}

/// Reads a capture's frames in order.
pub struct Inspection {
    /// Any moment, from which the capture's time is counted.
    origin: Instant,
    segments: BTreeMap<Option<Vlan>, Segment>,
    found: Found,
}

/// Every fault that was open at some time, as it last was.
#[derive(Default)]
struct Found(BTreeMap<(Option<Vlan>, FaultId), Evidence>);

impl Found {
    fn review(&mut self, vlan: Option<Vlan>, segment: &mut Segment) {
        segment.lookout.review(&Unwatched, segment.now);
        segment.lookout.take_events();
        for evidence in segment.lookout.faults().filter(|evidence| !evidence.came_first) {
            let key = (vlan, evidence.fault.id());
            let since = self.0.get(&key).map(|earlier| earlier.fault.since);
            if since.is_some() || self.0.len() < MAX_FAULTS {
                let mut evidence = evidence.clone();
                evidence.fault.since = since.unwrap_or(evidence.fault.since);
                self.0.insert(key, evidence);
            }
        }
    }
}

impl Inspection {
    /// An inspection that has read nothing.
    pub fn new(origin: Instant) -> Self {
        Self { origin, segments: BTreeMap::new(), found: Found::default() }
    }

    fn segment(&mut self, vlan: Option<Vlan>, second: u32) -> &mut Segment {
        let now = Now { mono: self.origin + Duration::from_secs(second.into()), unix: second.into() };
        let segment = self.segments.entry(vlan).or_insert_with(|| Segment { lookout: Lookout::default(), now });
        if now.unix > segment.now.unix {
            self.found.review(vlan, segment);
            segment.now = now;
        }
        segment
    }

    /// Takes in an ARP frame, with its observation.
    pub fn hear_arp(&mut self, frame: &Captured<'_>, heard: &Observation) {
        let segment = self.segment(heard.vlan, frame.second);
        // A capture of all a host's interfaces has a broadcast once for each.
        let sought = heard.sought.filter(|_| frame.is_of_one_link);
        segment.lookout.hear_arp(&Observation { sought, ..*heard }, segment.now);
    }

    /// Takes in any other frame.
    pub fn hear(&mut self, frame: &Captured<'_>) {
        if let Some(signal) = Signal::parse_payload(frame.source, frame.ether_type, frame.payload) {
            let segment = self.segment(signal.vlan, frame.second);
            segment.lookout.hear(&signal, segment.now);
        }
    }

    /// The faults, each with its VLAN.
    pub fn finish(mut self) -> impl Iterator<Item = (Option<Vlan>, Evidence)> {
        for (&vlan, segment) in &mut self.segments {
            self.found.review(vlan, segment);
        }
        self.found.0.into_iter().map(|((vlan, _), evidence)| (vlan, evidence))
    }
}

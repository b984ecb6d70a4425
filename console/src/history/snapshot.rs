//! What a recording pass is given: a Site's journals and reports at one moment.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use arpscope_api::ObjectKey;
use arpscope_fleet::{HeldAddress, Intended, MachineView};
use arpscope_model::{Event, Evidence, FaultId};
use arpscope_notation::{AddressSet, Mac};

use super::inbox::NumberedEvent;

/// The evidence that an agent is running. Only a running controller can confirm that, by a pod or a Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Liveness {
    Confirmed,
    Unconfirmed { since: i64 },
    Unconfirmable,
}

/// An agent or a scanner at the Site, with its journal.
#[derive(Debug)]
pub(crate) struct ObserverJournal {
    pub(crate) name: String,
    pub(crate) is_current: bool,
    pub(crate) liveness: Liveness,
    /// Whether the report is between the parts of a large change.
    pub(crate) is_uploading: bool,
    /// The ids of the erasures that the observer has carried out.
    pub(crate) erased: Box<[String]>,
    /// The MACs that the report lists, by the key of their segment.
    pub(crate) segments: BTreeMap<String, BTreeSet<Mac>>,
    /// The journal's entries, including all that are not yet recorded.
    pub(crate) entries: Vec<NumberedEvent>,
    /// If later entries wait for a part of the backlog, the time up to which `entries` are whole.
    pub(crate) whole_until: Option<i64>,
}

impl ObserverJournal {
    pub(super) fn lists(&self, mac: Mac) -> bool {
        self.segments.values().any(|macs| macs.contains(&mac))
    }
}

/// A snapshot of a Site's journals and reports.
#[derive(Debug, Default)]
pub(crate) struct SiteSnapshot {
    pub(crate) site: String,
    pub(crate) observers: Vec<ObserverJournal>,
    pub(crate) machines: BTreeMap<Mac, MachineView>,
    /// The rows of the Devices that claim each MAC, without their bindings.
    pub(crate) devices: BTreeMap<Mac, Vec<MachineView>>,
    /// The Site's faults.
    pub(crate) faults: Vec<Evidence>,
    /// The faults that some report has, whether or not they are the Site's.
    pub(crate) reported_faults: BTreeSet<FaultId>,
    pub(crate) intended: Intended,
    /// When each Device was last edited.
    pub(crate) edit_times: BTreeMap<ObjectKey, i64>,
    /// For how many seconds a node may go on listing a machine that has gone.
    pub(crate) offline_within: i64,
    /// The addresses that some agent is asking for now.
    pub(crate) probed: AddressSet,
    /// Whether the nodes divide the addresses among them.
    pub(crate) is_shared: bool,
    /// Whether every observer runs with `identify: Off`.
    pub(crate) keeps_no_names: bool,
    /// When the merged view will change through the passing of time alone, with no new report.
    pub(crate) changes_at: Option<i64>,
}

impl SiteSnapshot {
    /// Every MAC whose record a pass may need.
    pub(crate) fn macs(&self) -> BTreeSet<Mac> {
        let entries = self.observers.iter().flat_map(|observer| &observer.entries);
        let named = entries.filter_map(|numbered| numbered.entry.as_ref()).flat_map(Event::macs);
        self.machines.keys().copied().chain(named).collect()
    }

    pub(super) fn binding(&self, mac: Mac, ip: Ipv4Addr) -> Option<&HeldAddress> {
        self.machines.get(&mac)?.at(ip)
    }

    /// Whether some node has heard a binding without a break since before `at`. If so, another node's loss of the
    /// binding is not an outage.
    pub(super) fn is_heard_through(&self, mac: Mac, ip: Ipv4Addr, at: i64) -> bool {
        self.binding(mac, ip).is_some_and(|bound| bound.state.is_present() && bound.since < at)
    }
}

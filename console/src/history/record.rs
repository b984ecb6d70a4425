//! The state that the recorder keeps between passes. These types are stored as JSON, so a new field needs a default.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_fleet::{MachineView, Profile, Role, Words};
use arpscope_model::{Fault, Label};
use arpscope_notation::Mac;
use serde::{Deserialize, Serialize};

use super::silence::Overruled;

/// How many of a machine's former addresses are kept for searches.
const MAX_RELEASED: usize = 32;
/// How many of a machine's former names are kept for searches.
const MAX_FORMER_NAMES: usize = 4;

/// The current state of one machine's history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Record {
    pub(crate) profile: Profile,
    /// When the machine was first heard. None for a Device that was never heard.
    pub(crate) first_seen: Option<i64>,
    /// When the machine was last heard. Set only during an outage.
    pub(crate) absent_since: Option<i64>,
    /// The gap in progress, while no observer can tell whether the machine is there.
    pub(crate) gap: Option<OpenGap>,
    /// Whether an agent's report or the register lists the machine.
    pub(crate) is_listed: bool,
    /// The addresses that the machine answers for, each with the time at which it took the address.
    pub(super) held: BTreeMap<Ipv4Addr, i64>,
    /// The machine's former addresses, each with the time at which the loss was detected.
    pub(super) released: BTreeMap<Ipv4Addr, i64>,
    /// The last address that the machine took over, and the MAC that had it before.
    pub(super) took: Option<(Ipv4Addr, Mac)>,
    /// Whether the machine is a stray, and when that last changed. The pair is part of the stored format.
    pub(super) stray: (bool, i64),
    /// The address that the machine uses as a stray, and since when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stray_address: Option<(Ipv4Addr, i64)>,
    /// An address that the machine took in another node's share, and when. It is not yet known whether that was a move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) undecided: Option<(Ipv4Addr, i64)>,
    #[serde(skip_serializing_if = "Overruled::is_empty")]
    pub(super) overruled: Overruled,
    pub(super) renamed: Option<Replaced>,
    pub(super) updated: Option<Replaced>,
    pub(super) former_names: Vec<String>,
    /// The `namespace/name` of the machine's Device, and when the two were linked.
    pub(super) link: Option<(String, i64)>,
    /// The MAC whose place this one is to take once it is heard, and when the Device was edited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) replaces: Option<(Mac, i64)>,
    pub(super) was_declared: bool,
    /// The rows of the Devices that claim this MAC. They take the place of the machine's own row in a search.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) devices: Vec<MachineView>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OpenGap {
    pub(crate) since: i64,
    /// The stale observers that list the machine. If one returns with its journal, the time was observed after all.
    pub(super) awaited: Vec<String>,
    /// An agent has had the machine among its probes all through the gap, but the rate has left no time for a verdict.
    #[serde(default, rename = "isAskedFor", skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_asked_for: bool,
}

/// The last change of a name or a firmware.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Replaced {
    pub(super) old: Label,
    pub(super) at: i64,
}

impl Record {
    /// When the machine was last known to be present. None while it is present, or if it never was.
    pub(crate) fn last_heard(&self) -> Option<i64> {
        self.absent_since.or(self.gap.as_ref().map(|gap| gap.since))
    }

    /// When the machine took the oldest of its current addresses. None if it holds no address.
    pub(crate) fn present_since(&self) -> Option<i64> {
        self.held.values().min().copied()
    }

    /// Whether the shorter retention for guests applies. A MAC that once belonged to a Device is part of that Device's
    /// history, so it never counts as a guest.
    pub(crate) fn is_guest(&self) -> bool {
        self.profile.role == Role::Guest && !self.was_declared
    }

    /// Whether the machine holds no address, and yet was never reported offline.
    pub(super) fn is_out_of_sight(&self) -> bool {
        self.absent_since.is_none() && self.held.is_empty()
    }

    /// When the machine last took or left an address.
    pub(super) fn last_change(&self) -> Option<i64> {
        self.held.values().chain(self.released.values()).max().copied()
    }

    pub(crate) fn has_had(&self, ip: Ipv4Addr) -> bool {
        self.held.contains_key(&ip)
            || self.released.contains_key(&ip)
            || self.stray_address.is_some_and(|(own, _)| own == ip)
    }

    /// The machine's own row, even if a Device claims its MAC.
    pub(crate) fn own_row(&self, mac: Mac) -> MachineView {
        MachineView {
            mac,
            profile: self.profile.clone(),
            since: self.last_heard().or(self.present_since()),
            last_heard: self.last_heard(),
            is_heard: self.profile.state.is_present(),
            is_missing: self.devices.iter().any(|device| device.is_missing),
            is_unobserved: self.devices.iter().any(|device| device.is_unobserved),
            bindings: Vec::new(),
        }
    }

    /// The rows that this MAC is a part of: those of its Devices, or else its own.
    pub(crate) fn rows(&self, mac: Mac) -> Vec<MachineView> {
        if self.devices.is_empty() {
            return vec![self.own_row(mac)];
        }
        let with_past =
            |row: &MachineView| MachineView { profile: row.profile.clone().or(&self.profile), ..row.clone() };
        self.devices.iter().map(with_past).collect()
    }

    /// The search words for one of [`Self::rows`], including the machine's former addresses and names.
    pub(crate) fn words(&self, row: &MachineView) -> Words {
        let mut words = Words::of(row);
        for &ip in self.held.keys().chain(self.released.keys()) {
            words.add_address(ip.into());
        }
        for name in &self.former_names {
            words.add_text(name);
        }
        words
    }

    /// The text that the database matches to pick candidates for a search.
    pub(crate) fn search_line(&self, mac: Mac) -> String {
        let rows = self.rows(mac);
        let roles: String = rows.iter().map(|row| Self::role_word(row.profile.role)).collect();
        Words::line(&Vec::from_iter(rows.iter().map(|row| self.words(row)))) + &roles
    }

    /// How a search line says that a row has this role.
    pub(crate) fn role_word(role: Role) -> String {
        format!("#{role} ")
    }

    /// Whether the MAC was only ever a typing mistake in a Device.
    pub(crate) fn never_existed(&self) -> bool {
        !self.is_listed && self.first_seen.is_none()
    }

    /// The address that the machine left most recently.
    pub(super) fn last_released(&self) -> Option<Ipv4Addr> {
        self.released.iter().max_by_key(|&(_, at)| at).map(|(&ip, _)| ip)
    }

    pub(super) fn remember_released(&mut self, ip: Ipv4Addr, at: i64) {
        if self.released.len() >= MAX_RELEASED
            && let Some((&oldest, _)) = self.released.iter().min_by_key(|&(_, at)| at)
        {
            self.released.remove(&oldest);
        }
        self.released.insert(ip, at);
    }

    pub(super) fn remember_name(&mut self, name: &str) {
        self.former_names.retain(|former| former != name);
        self.former_names.insert(0, name.to_owned());
        self.former_names.truncate(MAX_FORMER_NAMES);
    }
}

/// The latest time that one fault was open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RecordedFault {
    /// The fault, without its message.
    pub(super) fault: Fault,
    pub(super) until: Option<i64>,
}

/// The current state of one Site's history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct SiteRecord {
    /// Whether any machine has been recorded here. The Site's row then outlasts its machines, and says that it existed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_had_machines: bool,
    /// The latest conflict of each address.
    pub(super) conflicts: BTreeMap<Ipv4Addr, Conflict>,
    /// The latest of each fault of the LAN itself, in the order in which they began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) faults: Vec<RecordedFault>,
    /// The end of the last unobserved time that is in the feed.
    pub(super) unobserved_until: i64,
    /// When the current dispute began. In a dispute, a report contradicts a later change in the history.
    pub(super) disputed_since: Option<i64>,
    /// Whether the Site's host names have been erased, and no observer has been allowed to learn any since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keeps_no_names: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Conflict {
    pub(super) is_open: bool,
    /// When the conflict began or, once it is over, when it ended.
    pub(super) at: i64,
    pub(super) macs: [Mac; 2],
}

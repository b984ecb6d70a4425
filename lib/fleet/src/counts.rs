//! The groups that rows are counted and filtered by.

use std::collections::BTreeSet;

use arpscope_api::SiteSummary;
use arpscope_model::State;
use strum::{EnumCount, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::{MachineView, Role};

/// A set of rows that has one name and one count on every surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Group {
    /// Required Devices that are known not to answer.
    Missing,
    /// Required Devices of which no agent can tell whether they answer.
    Unobserved,
    /// Machines that share an address. The count is of those addresses.
    Conflicts,
    /// Machines that answer, and that nothing accounts for.
    Unknown,
    /// Strays that are heard now.
    Strays,
    /// Every Device.
    Declared,
    /// Guests that are heard now.
    Guests,
    /// The Site's own nodes that answer.
    Nodes,
    /// Rows whose state is Online.
    Online,
    /// Rows whose state is Offline, the missing ones among them.
    Offline,
}

impl Group {
    /// Every group, the most urgent first.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The group's name in a URL or a file's name.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The group's name on pages.
    pub fn label(self) -> &'static str {
        match self {
            Self::Missing => "Missing",
            Self::Unobserved => "Not observed",
            Self::Conflicts => "Address conflicts",
            Self::Unknown => "Unknown",
            Self::Strays => Role::Stray.label(),
            Self::Declared => "Declared",
            Self::Guests => "Guests",
            Self::Nodes => "Nodes",
            Self::Online => "Online",
            Self::Offline => "Offline",
        }
    }

    /// Whether a row is in the group.
    pub fn contains(self, row: &MachineView) -> bool {
        let is_heard_as = |role: Role| row.is_heard && row.profile.role == role;
        match self {
            Self::Missing => row.is_missing,
            Self::Unobserved => row.is_unobserved,
            Self::Conflicts => row.profile.state == State::Conflict,
            Self::Unknown => is_heard_as(Role::Unknown),
            Self::Strays => is_heard_as(Role::Stray),
            Self::Declared => row.profile.device.is_some(),
            Self::Guests => is_heard_as(Role::Guest),
            Self::Nodes => is_heard_as(Role::Node),
            Self::Online => row.profile.state == State::Online,
            Self::Offline => row.profile.state == State::Offline,
        }
    }
}

/// How many there are in each group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u32; Group::COUNT]);

impl Counts {
    /// Counts these rows.
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a MachineView>) -> Self {
        let mut counts = Self::default();
        let mut contested = BTreeSet::new();
        let mut nodes = BTreeSet::new();
        for row in rows {
            for group in Group::all().filter(|group| group.contains(row)) {
                counts.0[group as usize] += 1;
            }
            let conflicts = row.bindings.iter().filter(|binding| binding.state == State::Conflict);
            contested.extend(conflicts.map(|binding| binding.ip));
            if Group::Nodes.contains(row) {
                nodes.insert(&row.profile.known_as);
            }
        }
        // Two rows make one conflict, and a node has a row for each of its interfaces.
        counts.0[Group::Conflicts as usize] = contested.len() as u32;
        counts.0[Group::Nodes as usize] = nodes.len() as u32;
        counts
    }

    /// One group's count.
    pub fn get(&self, group: Group) -> u32 {
        self.0[group as usize]
    }

    /// The counts as a Site's status has them. Metrics, the Fleet page and the API read them there.
    pub fn summary(&self) -> SiteSummary {
        SiteSummary {
            online: self.get(Group::Online),
            offline: self.get(Group::Offline),
            conflicts: self.get(Group::Conflicts),
            nodes: self.get(Group::Nodes),
            missing: self.get(Group::Missing),
            unobserved: self.get(Group::Unobserved),
            unknown: self.get(Group::Unknown),
            guests: self.get(Group::Guests),
            strays: self.get(Group::Strays),
        }
    }
}

//! The one table of columns. Exports, search and a machine's page all go through it.

use std::{borrow::Cow, net::IpAddr};

use arpscope_model::{Fact, timestamp};

use crate::{Field, MachineView};

/// A column of the machine view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// A column of the register, which `import` reads back.
    Register(Field),
    /// The machine's [`Role`](crate::Role).
    Role,
    /// Whether the machine answers.
    State,
    /// When that state began.
    Since,
    /// When a silent machine was last heard.
    LastSeen,
    /// The address that the machine has, or last had.
    Address,
    /// Who the MAC's prefix is registered to.
    Vendor,
    /// Something that the machine has said of itself.
    Fact(Fact),
    /// The Switch that the machine was last seen on.
    Switch,
    /// That switch's port.
    SwitchPort,
}

impl Column {
    /// Every column, in an export's order.
    pub fn all() -> impl Iterator<Item = Self> {
        let standing = [Self::Role, Self::State, Self::Since, Self::LastSeen, Self::Address];
        let first =
            Field::all().filter(|field| !Field::OF_BACKUP.contains(field) && !Field::AFTER_OBSERVED.contains(field));
        let observed = standing.into_iter().chain(Self::identity()).chain([Self::Switch, Self::SwitchPort]);
        first.map(Self::Register).chain(observed).chain(Field::AFTER_OBSERVED.map(Self::Register))
    }

    /// The columns that say what a machine is.
    pub fn identity() -> impl Iterator<Item = Self> {
        let others = Fact::all().filter(|&fact| fact != Fact::Name).map(Self::Fact);
        [Self::Fact(Fact::Name), Self::Vendor].into_iter().chain(others)
    }

    /// The column's heading in an export.
    pub fn heading(self) -> &'static str {
        match self {
            // The column `model` has the observed one.
            Self::Register(Field::Model) => "declaredModel",
            Self::Register(field) => field.heading(),
            Self::Role => "kind",
            Self::State => "state",
            Self::Since => "since",
            Self::LastSeen => "lastSeen",
            Self::Address => "observedIP",
            Self::Vendor => "vendor",
            Self::Fact(fact) => fact.heading(),
            Self::Switch => "switch",
            Self::SwitchPort => "switchPort",
        }
    }

    /// The column's name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Register(field) => field.label(),
            Self::Role => "Role",
            Self::State => "State",
            Self::Since => "Since",
            Self::LastSeen => "Last heard",
            Self::Address => "Address",
            Self::Vendor => "Vendor",
            Self::Fact(fact) => fact.label(),
            Self::Switch => "Switch",
            Self::SwitchPort => "Switch port",
        }
    }

    /// A row's cell, which is empty if nothing is known. `site` is the row's Site.
    pub fn cell<'a>(self, site: &'a str, row: &'a MachineView) -> Cow<'a, str> {
        let profile = &row.profile;
        let time = |seconds: Option<i64>| seconds.map(|at| timestamp(at).to_string()).unwrap_or_default();
        match (self, &profile.device) {
            (Self::Register(Field::Site), _) => site.into(),
            (Self::Register(Field::Declared), Some(_)) => "yes".into(),
            (Self::Register(Field::Declared), None) => "no".into(),
            (Self::Register(field), Some(device)) => device.get(field).into(),
            (Self::Register(Field::Mac), None) => row.mac.to_string().into(),
            (Self::Register(_), None) => "".into(),
            (Self::Role, _) => profile.role.to_string().into(),
            (Self::State, _) => profile.state.name().into(),
            (Self::Since, _) => time(row.since).into(),
            (Self::LastSeen, _) => time(row.last_heard).into(),
            (Self::Address, _) => profile.addresses.first().map(IpAddr::to_string).unwrap_or_default().into(),
            (Self::Vendor, _) => profile.vendor.as_deref().unwrap_or_default().into(),
            (Self::Fact(fact), _) => profile.facts[fact].as_deref().unwrap_or_default().into(),
            (Self::Switch, _) => profile.attachment.as_ref().map_or("", |place| &place.switch).into(),
            (Self::SwitchPort, _) => profile.attachment.as_ref().map_or("", |place| &place.port).into(),
        }
    }

    /// Whether the column holds text that describes one machine. The others hold a MAC, an address, a time, or a word
    /// that most rows share, such as `Online`.
    pub(crate) fn is_free_text(self) -> bool {
        match self {
            Self::Register(field) => field.is_free_text(),
            Self::Vendor | Self::Fact(_) | Self::Switch | Self::SwitchPort => true,
            Self::Role | Self::State | Self::Since | Self::LastSeen | Self::Address => false,
        }
    }
}

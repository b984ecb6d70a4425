//! A row as people see it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
};

use arpscope_api::{Device, ObjectKey};
use arpscope_model::{Attachment, Facts, Label, Sources, State};
use arpscope_notation::Mac;
use kube::ResourceExt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};

use crate::Field;

/// The reason for a machine to be on the LAN, as far as one is known.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// A declared Device.
    Device,
    /// One of the Site's nodes.
    Node,
    /// A StatefulSet's pod, or an Arpscan's.
    Pod,
    /// One of the Site's Switches.
    Switch,
    /// A router that answers for other machines' addresses.
    Proxied,
    /// A machine that matches one of the Site's guest rules.
    Guest,
    /// A machine that is heard only from outside the targets, or asks for DHCP in vain.
    Stray,
    /// A machine that announces itself and has no IPv4 address, as a switch's port does.
    Overheard,
    /// A machine that nothing accounts for.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Role {
    /// Every role.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The role's name on pages.
    pub fn label(self) -> &'static str {
        match self {
            Self::Device => "Declared",
            Self::Node => "Node",
            Self::Pod => "Pod",
            Self::Switch => "Switch",
            Self::Proxied => "Router",
            Self::Guest => "Guest",
            Self::Stray => "Wrong or no address",
            Self::Overheard => "No IPv4 address",
            Self::Unknown => "Unknown",
        }
    }
}

/// A machine's entry in the register: its Device's cells, by their headings in an export.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared(BTreeMap<Cow<'static, str>, String>);

impl Declared {
    pub(super) fn new(device: &Device) -> Self {
        let names = [(Field::Namespace, device.namespace().unwrap_or_default()), (Field::Name, device.name_any())];
        let cells = names.into_iter().chain(Field::OF_SPEC.map(|field| (field, field.get(&device.spec))));
        Self(cells.map(|(field, cell)| (field.heading().into(), cell)).collect())
    }

    /// The entry of a Device of which only the name is known any more.
    pub fn named(key: ObjectKey) -> Self {
        Self(
            [(Field::Namespace, key.namespace), (Field::Name, key.name)]
                .map(|(field, cell)| (field.heading().into(), cell))
                .into(),
        )
    }

    /// A field's cell, which is empty if the field is not set.
    pub fn get(&self, field: Field) -> &str {
        self.0.get(field.heading()).map_or("", String::as_str)
    }

    /// The Device's namespace and name.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.get(Field::Namespace), self.get(Field::Name))
    }
}

impl JsonSchema for Declared {
    fn schema_name() -> Cow<'static, str> {
        "Device".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let fields = [Field::Namespace, Field::Name].into_iter().chain(Field::OF_SPEC);
        let cell = |field: Field| (field.heading(), json_schema!({"type": "string", "description": field.label()}));
        json_schema!({
            "type": "object",
            "description": "What the register says of a machine: the fields of its Device's spec, as text. \
                A field that is not set is empty, and otherMacs has spaces between its MACs.",
            "properties": fields.map(cell).collect::<BTreeMap<_, _>>(),
        })
    }
}

/// A machine's description. History stores this form and the console's API serves it, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Profile {
    /// The addresses that the machine answers for, or else the last one.
    pub addresses: Vec<IpAddr>,
    /// Whether the machine answers.
    pub state: State,
    /// The machine's role on the LAN.
    pub role: Role,
    /// The name of the node, pod or Switch that the machine is.
    pub known_as: Option<String>,
    /// The facts that the machine has announced about itself.
    #[serde(flatten, serialize_with = "Facts::serialize_with_nulls")]
    pub facts: Facts,
    /// The name of each address. Given only if they differ, as on a host whose containers share its MAC.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Label>")]
    pub address_names: BTreeMap<Ipv4Addr, Label>,
    /// Who the MAC's prefix is registered to.
    pub vendor: Option<String>,
    /// The protocols that the machine was heard by, separated by commas.
    #[schemars(with = "String")]
    pub sources: Sources,
    /// The Device that claims the machine.
    pub device: Option<Declared>,
    /// The switch port that the machine was last seen on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
}

impl Profile {
    /// The names that belong to this machine alone, the best first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let declared = self.device.iter().flat_map(|device| [device.get(Field::DisplayName), device.get(Field::Name)]);
        declared.chain(self.known_as.as_deref()).chain(self.facts.name.as_deref()).filter(|name| !name.is_empty())
    }

    /// The machine's best name, or else its model.
    pub fn title(&self) -> Option<&str> {
        self.names().next().or(self.facts.model.as_deref())
    }

    /// This profile, with its gaps filled from an earlier one.
    #[must_use]
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            addresses: if self.addresses.is_empty() { earlier.addresses.clone() } else { self.addresses },
            facts: self.facts.or_earlier(&earlier.facts),
            vendor: self.vendor.or_else(|| earlier.vendor.clone()),
            attachment: self.attachment.or_else(|| earlier.attachment.clone()),
            sources: self.sources.iter().chain(earlier.sources.iter()).collect(),
            ..self
        }
    }
}

/// One of a machine's IPv4 addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldAddress {
    /// The address.
    pub ip: Ipv4Addr,
    /// The MAC that answers there. A Device may have several.
    pub mac: Mac,
    /// Whether the machine answers at this address.
    pub state: State,
    /// When that state began, in seconds since 1970.
    pub since: i64,
}

/// A declared Device, or a machine that no Device claims. Times are seconds since 1970.
///
/// History stores the rows of Devices in this form, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MachineView {
    /// The machine's MAC, or a Device's main one.
    pub mac: Mac,
    /// The machine's description.
    pub profile: Profile,
    /// The addresses that a report lists for the machine, in order.
    #[serde(skip)]
    pub bindings: Vec<HeldAddress>,
    /// When the state began.
    pub since: Option<i64>,
    /// When the machine was last heard. None while it answers.
    pub last_heard: Option<i64>,
    /// Whether an observer hears the machine now. A missing Device may still be heard, as a stray.
    pub is_heard: bool,
    /// Whether this is a required Device that is known not to answer.
    pub is_missing: bool,
    /// Whether this is a required Device of which no agent can tell whether it answers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unobserved: bool,
}

impl MachineView {
    /// The machine's best name, or else its MAC.
    pub fn title(&self) -> String {
        self.profile.title().map_or_else(|| self.mac.to_string(), String::from)
    }

    /// The state's word on pages.
    pub fn state_label(&self) -> &'static str {
        match self.profile.state {
            State::Offline if self.is_missing => "Missing",
            State::Unknown => "Not observed",
            state => state.name(),
        }
    }

    /// The machine's binding to one address.
    pub fn at(&self, ip: Ipv4Addr) -> Option<&HeldAddress> {
        let index = self.bindings.binary_search_by_key(&ip, |binding| binding.ip).ok()?;
        Some(&self.bindings[index])
    }
}

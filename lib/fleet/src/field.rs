//! The register's fields, and how each maps to a Device's spec.

use arpscope_api::{Device, DevicePort, DeviceSpec, SITE_LABEL};
use kube::ResourceExt;
use strum::{Display, EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::own_fields;

/// A column of the register. It prints as its name in a spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
#[expect(missing_docs, reason = "the fields of DeviceSpec say what each is")]
pub enum Field {
    Site,
    Namespace,
    Name,
    DisplayName,
    Mac,
    OtherMacs,
    #[strum(serialize = "expectedIP")]
    Address,
    Presence,
    Owner,
    Location,
    AssetTag,
    Serial,
    Description,
    Make,
    Model,
    Category,
    /// The fields that have headings of the user's own. As one text, each is a line of the form `Heading: text`.
    Fields,
    /// Whether the row is a Device. The cell is `no` for a machine that is only observed.
    Declared,
    Ports,
    Labels,
    /// What the Device held when it was exported.
    Version,
}

/// A text that has more characters than its field may.
#[derive(Debug)]
pub struct TooLong {
    /// How many characters the text has.
    pub length: usize,
    /// How many characters the field allows.
    pub limit: usize,
}

impl Field {
    /// The fields that say which Device a row is about.
    pub const OF_METADATA: [Self; 3] = [Self::Site, Self::Namespace, Self::Name];
    /// The fields of a Device's spec.
    pub const OF_SPEC: [Self; 14] = [
        Self::DisplayName,
        Self::Mac,
        Self::OtherMacs,
        Self::Address,
        Self::Presence,
        Self::Owner,
        Self::Location,
        Self::AssetTag,
        Self::Serial,
        Self::Description,
        Self::Make,
        Self::Model,
        Self::Category,
        Self::Fields,
    ];
    /// The fields that an export has after what was observed, so that the columns before them keep their places.
    pub(crate) const AFTER_OBSERVED: [Self; 4] = [Self::Make, Self::Model, Self::Category, Self::Fields];
    /// In a sheet, this comes before the heading of each of [`Self::Fields`].
    pub const OWN_PREFIX: &str = "fields.";

    /// The fields that only an export has, so that it can restore a Device and knows when it is out of date.
    pub const OF_BACKUP: [Self; 3] = [Self::Ports, Self::Labels, Self::Version];

    /// The fields that an import can change.
    pub fn editable() -> impl Iterator<Item = Self> {
        Self::OF_SPEC.into_iter().chain([Self::Ports, Self::Labels])
    }

    /// Every field, in an export's order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The field's name in a spec and a form.
    pub fn heading(self) -> &'static str {
        self.into()
    }

    /// The field's name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Site => "Site",
            Self::Namespace => "Namespace",
            Self::Name => "Name in Kubernetes",
            Self::DisplayName => "What people call it",
            Self::Mac => "MAC",
            Self::OtherMacs => "Other MACs",
            Self::Address => "Expected address",
            Self::Presence => "Presence",
            Self::Owner => "Owner",
            Self::Location => "Location",
            Self::AssetTag => "Asset tag",
            Self::Serial => "Serial number",
            Self::Description => "Notes",
            Self::Make => "Make",
            Self::Model => "Model",
            Self::Category => "Category",
            Self::Fields => "Other fields",
            Self::Declared => "Declared",
            Self::Ports => "Ports",
            Self::Labels => "Labels",
            Self::Version => "Version",
        }
    }

    pub(crate) fn is_free_text(self) -> bool {
        !matches!(
            self,
            Self::Site
                | Self::Namespace
                | Self::Mac
                | Self::OtherMacs
                | Self::Address
                | Self::Presence
                | Self::Declared
        )
    }

    /// The field's value in a spec, as an export has it. Empty for a field that is not of the spec.
    pub fn get(self, spec: &DeviceSpec) -> String {
        match self {
            Self::Mac => spec.mac.parse().map_or_else(|_| spec.mac.to_string(), |mac| mac.to_string()),
            Self::OtherMacs => spec.others().map(|mac| mac.to_string()).collect::<Vec<_>>().join(" "),
            Self::Address => spec.expected_ip.as_ref().map(ToString::to_string).unwrap_or_default(),
            Self::Presence => format!("{:?}", spec.presence),
            Self::DisplayName => spec.display_name.clone(),
            Self::Owner => spec.owner.clone(),
            Self::Location => spec.location.clone(),
            Self::AssetTag => spec.asset_tag.clone(),
            Self::Serial => spec.serial.clone(),
            Self::Description => spec.description.clone(),
            Self::Make => spec.make.clone(),
            Self::Model => spec.model.clone(),
            Self::Category => spec.category.clone(),
            Self::Fields => own_fields::text(&spec.fields),
            Self::Ports => {
                let written = |DevicePort { name, port, protocol }: &DevicePort| {
                    format!("{name}:{port}/{}", format!("{protocol:?}").to_uppercase())
                };
                spec.ports.iter().map(written).collect::<Vec<_>>().join(" ")
            }
            Self::Site | Self::Namespace | Self::Name | Self::Declared | Self::Labels | Self::Version => String::new(),
        }
    }

    /// An [editable](Self::editable) field's value in a Device, as an export has it.
    pub fn of(self, device: &Device) -> String {
        if self != Self::Labels {
            return self.get(&device.spec);
        }
        let labels = device.labels().iter().filter(|(key, _)| *key != SITE_LABEL);
        labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
    }

    /// Stores text in one of a spec's free-text fields. A form and a sheet each parse the other fields in their own way.
    pub fn set_text(self, spec: &mut DeviceSpec, text: &str) -> Result<(), TooLong> {
        let (stored, limit) = match self {
            Self::DisplayName => (&mut spec.display_name, DeviceSpec::MAX_TEXT),
            Self::Owner => (&mut spec.owner, DeviceSpec::MAX_TEXT),
            Self::Location => (&mut spec.location, DeviceSpec::MAX_TEXT),
            Self::AssetTag => (&mut spec.asset_tag, DeviceSpec::MAX_TEXT),
            Self::Serial => (&mut spec.serial, DeviceSpec::MAX_TEXT),
            Self::Description => (&mut spec.description, DeviceSpec::MAX_DESCRIPTION),
            Self::Make => (&mut spec.make, DeviceSpec::MAX_TEXT),
            Self::Model => (&mut spec.model, DeviceSpec::MAX_TEXT),
            Self::Category => (&mut spec.category, DeviceSpec::MAX_TEXT),
            Self::Mac | Self::OtherMacs | Self::Address | Self::Presence | Self::Fields => return Ok(()),
            Self::Site | Self::Namespace | Self::Name | Self::Declared => return Ok(()),
            Self::Ports | Self::Labels | Self::Version => return Ok(()),
        };
        let length = text.chars().count();
        if length > limit {
            return Err(TooLong { length, limit });
        }
        text.clone_into(stored);
        Ok(())
    }
}

//! The facts that a machine gives about itself.
//!
//! This file is the only list of facts. A fact that is added here reaches reports, Device statuses, history, search,
//! exports and pages with no other change. A protocol's parser fills it in.

use std::ops::{Index, IndexMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use strum::{EnumCount, EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::Label;

/// The facts that a machine has given about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    /// The best of the names that the machine gives, without .local.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// The kind of machine, such as Camera, Printer, Phone, Computer, Payment, Industrial, Building, Network, Media or Storage.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Label>,
    /// The model that the machine gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Label>,
    /// The serial number that the machine gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<Label>,
    /// The firmware version that the machine gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Label>,
}

/// Names one field of [`Facts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
#[expect(missing_docs, reason = "the fields of Facts say what each is")]
pub enum Fact {
    Name,
    Type,
    Model,
    Serial,
    Firmware,
}

impl Fact {
    /// Every fact, in the order of an export's columns.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The fact's key in JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// The fact's heading in an export. It differs from the key where the register has a column of that name.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Name => "observedName",
            Self::Serial => "observedSerial",
            other => other.key(),
        }
    }

    /// The fact's name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Name => "Host name",
            Self::Type => "Type",
            Self::Model => "Model",
            Self::Serial => "Serial",
            Self::Firmware => "Firmware",
        }
    }
}

impl Index<Fact> for Facts {
    type Output = Option<Label>;

    fn index(&self, fact: Fact) -> &Option<Label> {
        match fact {
            Fact::Name => &self.name,
            Fact::Type => &self.kind,
            Fact::Model => &self.model,
            Fact::Serial => &self.serial,
            Fact::Firmware => &self.firmware,
        }
    }
}

impl IndexMut<Fact> for Facts {
    fn index_mut(&mut self, fact: Fact) -> &mut Option<Label> {
        match fact {
            Fact::Name => &mut self.name,
            Fact::Type => &mut self.kind,
            Fact::Model => &mut self.model,
            Fact::Serial => &mut self.serial,
            Fact::Firmware => &mut self.firmware,
        }
    }
}

impl Facts {
    /// These facts, with the missing ones taken from `other`.
    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        for fact in Fact::all() {
            if self[fact].is_none() {
                self[fact].clone_from(&other[fact]);
            }
        }
        self
    }

    /// These facts, with the missing ones taken from an earlier time. If the name was another then, the MAC may have
    /// changed hands since, and nothing is taken.
    #[must_use]
    pub fn or_earlier(self, earlier: &Self) -> Self {
        let is_renamed = self.name.is_some() && earlier.name.is_some() && self.name != earlier.name;
        if is_renamed { self } else { self.or(earlier) }
    }

    /// Writes every key, with null for a fact that is not known. The console's API promises that form.
    pub fn serialize_with_nulls<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Fact::all().map(|fact| (fact.key(), &self[fact])))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_is_a_fact_and_is_reached_by_its_own_key() {
        let schema = json!(schemars::schema_for!(Facts));
        let fields: BTreeSet<&str> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(fields, Fact::all().map(Fact::key).collect());
        for fact in Fact::all() {
            let mut facts = Facts::default();
            facts[fact] = Label::new("x");
            assert_eq!(json!(facts), json!({fact.key(): "x"}));
            assert_eq!(facts[fact].as_deref(), Some("x"));
        }
    }
}

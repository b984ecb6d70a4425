//! The rows that were read from a switch, as they came.

use std::collections::BTreeMap;

use arpscope_model::Label;
use arpscope_notation::Mac;

use crate::mib::Column;

/// A value, in the few forms that decoding tells apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An integer, a counter, a gauge or a time.
    Number(i64),
    /// An octet string.
    Bytes(Box<[u8]>),
    /// An object identifier.
    Oid(Box<[u32]>),
    /// The agent has no object after the one that was asked for.
    End,
    /// Any other type, or a missing object.
    Other,
}

impl Value {
    pub(crate) fn number<T: TryFrom<i64>>(&self) -> Option<T> {
        if let Self::Number(number) = *self { number.try_into().ok() } else { None }
    }

    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(crate) fn text(&self) -> Option<Label> {
        Label::from_bytes(self.bytes()?)
    }

    /// A MAC, which some agents give as six bytes and others as text.
    pub(crate) fn mac(&self) -> Option<Mac> {
        let bytes = self.bytes()?;
        let mac = bytes.try_into().map(Mac).ok().or_else(|| str::from_utf8(bytes).ok()?.parse().ok())?;
        mac.can_be_held().then_some(mac)
    }
}

/// One column's values, by their indices.
pub(crate) type Rows = BTreeMap<Box<[u32]>, Value>;

/// The columns that one community or context shows.
#[derive(Debug, Default)]
pub(crate) struct View(BTreeMap<Column, Rows>);

impl View {
    pub(crate) fn column_mut(&mut self, column: Column) -> &mut Rows {
        self.0.entry(column).or_default()
    }

    pub(crate) fn rows(&self, column: Column) -> impl Iterator<Item = (&[u32], &Value)> {
        self.0.get(&column).into_iter().flatten().map(|(index, value)| (&**index, value))
    }

    /// The rows whose index is one number.
    pub(crate) fn numbered(&self, column: Column) -> impl Iterator<Item = (u32, &Value)> {
        self.rows(column).filter_map(|(index, value)| if let &[number] = index { Some((number, value)) } else { None })
    }

    pub(crate) fn has(&self, column: Column) -> bool {
        self.rows(column).next().is_some()
    }

    pub(crate) fn get(&self, column: Column, index: &[u32]) -> Option<&Value> {
        self.0.get(&column)?.get(index)
    }

    pub(crate) fn number(&self, column: Column, index: &[u32]) -> Option<u32> {
        self.get(column, index)?.number()
    }

    pub(crate) fn text(&self, column: Column, index: &[u32]) -> Option<Label> {
        self.get(column, index)?.text()
    }
}

/// All that is kept of a switch's tables.
#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(crate) main: View,
    /// A switch that has a bridge for each VLAN shows each in a view of its own.
    pub(crate) of_vlans: BTreeMap<u16, View>,
}

impl Tables {
    pub(crate) fn view_mut(&mut self, vlan: Option<u16>) -> &mut View {
        match vlan {
            Some(vlan) => self.of_vlans.entry(vlan).or_default(),
            None => &mut self.main,
        }
    }

    pub(crate) fn views(&self) -> impl Iterator<Item = (Option<u16>, &View)> {
        [(None, &self.main)].into_iter().chain(self.of_vlans.iter().map(|(&vlan, view)| (Some(vlan), view)))
    }
}

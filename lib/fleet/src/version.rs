//! A record of the values that a Device has held, by which `import` tells an edit from a row that is out of date.

use std::fmt;

use arpscope_api::{Device, digest};

use crate::Field;

/// The hex digits that stand for one value.
const MARK_DIGITS: usize = 5;
/// The most values that are remembered.
const MAX_MARKS: usize = 64;

/// A set of fields' values, each as a short digest, the oldest first.
///
/// It is written as `v` and the digests. The letter keeps a spreadsheet from taking it for a number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version(Vec<String>);

fn mark(field: Field, device: &Device) -> String {
    digest(&(field.heading(), field.of(device)))[..MARK_DIGITS].to_owned()
}

impl Version {
    /// The values that a Device has now.
    pub fn of(device: &Device) -> Self {
        Self(Field::editable().map(|field| mark(field, device)).collect())
    }

    /// Reads a version as it is written. None for any other text.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('v').filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        let marks = digits.as_bytes().chunks(MARK_DIGITS).take(MAX_MARKS);
        Some(Self(marks.map(|mark| String::from_utf8_lossy(mark).into_owned()).collect()))
    }

    /// Whether the set has the value that this Device has for a field.
    pub fn has(&self, field: Field, device: &Device) -> bool {
        self.0.contains(&mark(field, device))
    }

    /// Adds the value that this Device has for a field.
    pub fn add(&mut self, field: Field, device: &Device) {
        let mark = mark(field, device);
        self.0.retain(|known| *known != mark);
        self.0.push(mark);
        self.0.drain(..self.0.len().saturating_sub(MAX_MARKS));
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v{}", self.0.concat())
    }
}

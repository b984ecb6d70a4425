//! Text that a device has said of itself.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    ops::Deref,
    sync::Arc,
};

use arpscope_notation::text::is_terminal_control;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

/// One short line of text with no control characters, whatever bytes it was made from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Label(Arc<str>);

impl Label {
    /// The longest label, in bytes. Any one label of a DNS name fits.
    pub const MAX_BYTES: usize = 64;

    /// The first line of the text, trimmed and cut to size. None if nothing is left.
    pub fn new(text: &str) -> Option<Self> {
        let line = text.trim_start().split(['\0', '\n', '\r']).next()?;
        let line = line[..line.floor_char_boundary(Self::MAX_BYTES)].replace(is_terminal_control, " ");
        Some(line.trim()).filter(|line| !line.is_empty()).map(|line| Self(line.into()))
    }

    /// As [`Self::new`], from bytes that should be UTF-8.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::new(&String::from_utf8_lossy(bytes))
    }
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Label {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Deserialising cleans the text too, because a node's report is no more trusted than the node's LAN.
impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::new(&String::deserialize(deserializer)?).unwrap_or_else(|| Self("?".into())))
    }
}

impl JsonSchema for Label {
    fn schema_name() -> Cow<'static, str> {
        "Label".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": Self::MAX_BYTES})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_become_one_short_printable_line() {
        for (bytes, expected) in [
            (&b"  till-3 \0junk"[..], Some("till-3")),
            (b"a\x1b[2Jb\nsecond line", Some("a [2Jb")),
            ("x\u{202e}gpj.exe".as_bytes(), Some("x gpj.exe")),
            (b"caf\xe9", Some("caf\u{fffd}")),
            (b"\0\0", None),
            (b"\x07", None),
        ] {
            assert_eq!(Label::from_bytes(bytes).as_deref(), expected);
        }
        assert_eq!(Label::new(&"€".repeat(100)).unwrap().len(), 63);
    }

    #[test]
    fn a_label_reads_back_as_it_was_written() {
        let label = Label::new(&format!("{} b\tc", "a".repeat(63))).unwrap();
        assert_eq!(serde_json::from_value::<Label>(serde_json::json!(label)).unwrap(), label);
    }
}

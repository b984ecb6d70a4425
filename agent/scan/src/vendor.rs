//! Who made a device, by the longest matching prefix of its MAC (the IEEE's MA-L, MA-M, MA-S and IAB).

use std::{borrow::Cow, collections::BTreeMap};

use arpscope_notation::{Mac, text};

/// Keeps a full status within its size limit, whatever a vendor file holds.
const MAX_NAME_BYTES: usize = 100;
static BUILT_IN: macaddr_ouidb::OuiDbBundled = macaddr_ouidb::OUI_DB_BUNDLED;

/// Vendor names: the built-in registry, and a user's own names, which take precedence.
#[derive(Clone, Debug, Default)]
pub struct Vendors {
    /// By the number of hex digits in a prefix, then by the prefix.
    overrides: BTreeMap<usize, BTreeMap<u64, String>>,
}

/// A line of a vendor file that is not a prefix and a name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {} is not a MAC prefix and a name, such as \"00:40:8c Lobby cameras\"", text::quoted(.text))]
pub struct VendorFileError {
    line: usize,
    text: String,
}

impl Vendors {
    /// Reads lines of `PREFIX NAME`, as in arp-scan's `mac-vendor.txt`. Any of them beats a built-in name.
    pub fn with_overrides(file: &str) -> Result<Self, VendorFileError> {
        let mut vendors = Self::default();
        let lines = (1..).zip(file.lines().map(|line| line.trim_matches(is_separator)));
        for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')) {
            let (digits, prefix, name) = entry(text).ok_or_else(|| VendorFileError { line, text: text.to_owned() })?;
            vendors.overrides.entry(digits).or_default().insert(prefix, name);
        }
        Ok(vendors)
    }

    /// The name for the longest prefix that matches. The user's names are tried first.
    pub fn lookup(&self, mac: Mac) -> Option<Cow<'_, str>> {
        let value = mac.0.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let mut longest_first = self.overrides.iter().rev();
        match longest_first.find_map(|(digits, names)| names.get(&(value >> (48 - 4 * digits)))) {
            Some(name) => Some(name.into()),
            None => {
                BUILT_IN.lookup(&mac.0).map(|entry| text::shortened(entry.name(), MAX_NAME_BYTES).into_owned().into())
            }
        }
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

fn entry(line: &str) -> Option<(usize, u64, String)> {
    let (prefix, name) = line.split_once(is_separator)?;
    let digits = prefix.replace([':', '-', '.', '"'], "");
    let name = name.trim_start_matches(is_separator);
    let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let name = unquoted.map_or_else(|| name.to_owned(), |name| name.replace("\"\"", "\""));
    let valid = (2..=12).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !valid {
        return None;
    }
    let prefix = u64::from_str_radix(&digits, 16).ok()?;
    Some((digits.len(), prefix, text::shortened(&text::printable(&name), MAX_NAME_BYTES).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(vendors: &Vendors, mac: &str) -> Option<String> {
        vendors.lookup(mac.parse().unwrap()).map(Cow::into_owned)
    }

    #[test]
    fn the_longest_prefix_wins() {
        let vendors = Vendors::default();
        assert_eq!(name(&vendors, "00:40:8c:00:00:50").unwrap(), "Axis Communications AB");
        assert_eq!(name(&vendors, "34:e1:d1:80:00:01").unwrap(), "Hubitat Inc.");
        assert_eq!(name(&vendors, "00:50:c2:7d:50:01").unwrap(), "DEUTA-WERKE GmbH");
        assert_eq!(name(&vendors, "02:00:00:00:00:01"), None);
    }

    #[test]
    fn a_users_names_override_the_built_in_ones() {
        let vendors =
            Vendors::with_overrides("# ours\n00408C\tCameras\n00:40:8c:00:00:50;\"Door #2, east\"\n").unwrap();
        assert_eq!(name(&vendors, "00:40:8c:00:00:50").unwrap(), "Door #2, east");
        assert_eq!(name(&vendors, "00:40:8c:00:00:51").unwrap(), "Cameras");
        assert_eq!(name(&vendors, "34:e1:d1:80:00:01").unwrap(), "Hubitat Inc.");
    }

    #[test]
    fn a_bad_entry_names_its_line() {
        for file in ["00408c A\nnonsense here", "00408c A\n00408d"] {
            assert_eq!(Vendors::with_overrides(file).unwrap_err().line, 2);
        }
    }
}

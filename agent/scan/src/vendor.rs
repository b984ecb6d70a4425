//! Vendor lookup by the longest matching prefix of a MAC (the IEEE's MA-L, MA-M, MA-S and IAB).

use std::{borrow::Cow, collections::BTreeMap};

use arpscope_notation::{Mac, text};

use crate::vendor_file::{self, MAX_NAME_BYTES, VendorFileError};
static BUILT_IN: macaddr_ouidb::OuiDbBundled = macaddr_ouidb::OUI_DB_BUNDLED;

/// Vendor names: the built-in registry, and a user's own names, which take precedence.
#[derive(Clone, Debug, Default)]
pub struct Vendors {
    /// The user's names, keyed by the number of bits in a prefix, then by the prefix.
    overrides: BTreeMap<u32, BTreeMap<u64, String>>,
}

impl Vendors {
    /// Reads lines of `PREFIX NAME` as in arp-scan's `mac-vendor.txt`, Wireshark's `manuf` or the IEEE's `oui.txt`. A
    /// name from the file overrides a built-in name.
    pub fn with_overrides(file: &str) -> Result<Self, VendorFileError> {
        let mut vendors = Self::default();
        for (prefix, name) in vendor_file::parse(file)? {
            vendors.overrides.entry(prefix.bits).or_default().insert(prefix.value, name);
        }
        Ok(vendors)
    }

    /// The name for the longest prefix that matches. The user's names are tried first.
    pub fn lookup(&self, mac: Mac) -> Option<Cow<'_, str>> {
        let value = mac.0.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let mut longest_first = self.overrides.iter().rev();
        match (longest_first.find_map(|(bits, names)| names.get(&(value >> (48 - bits)))), mac.group()) {
            (Some(name), _) => Some(name.into()),
            (None, Some(group)) => Some(group.to_string().into()),
            (None, None) => {
                BUILT_IN.lookup(&mac.0).map(|entry| text::shortened(entry.name(), MAX_NAME_BYTES).into_owned().into())
            }
        }
    }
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
    fn a_virtual_mac_is_named_after_its_group() {
        for (mac, group) in [
            ("00:00:5e:00:01:01", "VRRP group 1"),
            ("00:00:0c:07:ac:0a", "HSRP group 10"),
            ("00:00:0c:9f:f1:00", "HSRP group 256"),
            ("00:07:b4:00:05:02", "GLBP group 5"),
            ("03:bf:c6:12:00:0a", "Microsoft NLB cluster"),
        ] {
            assert_eq!(name(&Vendors::default(), mac).unwrap(), group);
        }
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
    fn wiresharks_file_and_the_ieees_give_their_long_names() {
        let wireshark = "# a comment\n02:11:22         \tExampleL        \tExample Large, Inc.\n\
                         00:50:C2:6E:E0:00/36\tExampleS\tExample Small Ltd\n";
        let older =
            "02:11:22\tExampleL     # Example Large, Inc.\n00:50:C2:6E:E0/36\tExampleS\tExample Small Ltd\t# a note\n";
        let ieee = "OUI/MA-L\t\tOrganization\ncompany_id\t\tOrganization\n\t\t\tAddress\n\n\
                    02-11-22   (hex)\t\tExample Large, Inc.\n021122     (base 16)\t\tExample Large, Inc.\n\t\t\t\t10 Some Road\n\t\t\t\tDE\n\n\
                    00-50-C2   (hex)\t\tExample Small Ltd\n6EE000-6EEFFF     (base 16)\t\tExample Small Ltd\n";
        for file in [wireshark, older, ieee] {
            let vendors = Vendors::with_overrides(file).unwrap();
            assert_eq!(name(&vendors, "02:11:22:00:00:01").unwrap(), "Example Large, Inc.");
            assert_eq!(name(&vendors, "00:50:c2:6e:ef:ff").unwrap(), "Example Small Ltd");
            assert_eq!(name(&vendors, "00:50:c2:7d:50:01").unwrap(), "DEUTA-WERKE GmbH");
            assert_eq!(name(&vendors, "10:ff:ff:00:00:01"), name(&Vendors::default(), "10:ff:ff:00:00:01"));
        }
    }

    #[test]
    fn a_bad_entry_names_its_line() {
        for file in ["00408c A\nnonsense here", "00408c A\n00408d", "00408c A\n00408d/49 B"] {
            assert!(Vendors::with_overrides(file).unwrap_err().to_string().starts_with("line 2: "));
        }
    }
}

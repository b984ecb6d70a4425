//! 48-bit hardware addresses (IEEE 802-2014, clause 8).

use std::{borrow::Cow, fmt, str::FromStr};

use crate::text::quoted;

/// A hardware address. A MAC prints in lower case with colons, and parses from any usual spelling.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

/// Text that is not a hardware address.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a MAC address: write 12 hex digits, such as 00:40:8c:00:00:50", quoted(.0))]
pub struct MacError(String);

impl Mac {
    /// All zeros, which no device has.
    pub const ZERO: Self = Self([0; 6]);
    /// All ones, which addresses every station on the LAN.
    pub const BROADCAST: Self = Self([0xff; 6]);

    /// Whether this is a group address, which no device can send from.
    pub fn is_multicast(self) -> bool {
        self.0[0] & 0b01 != 0
    }

    /// Whether the address is locally administered: made up by software instead of assigned by a vendor, as on phones
    /// and virtual machines.
    pub fn is_local(self) -> bool {
        self.0[0] & 0b10 != 0
    }

    /// Whether a device can give this MAC as its own: an individual address, or the group address of a cluster.
    pub fn can_be_held(self) -> bool {
        self != Self::ZERO && (!self.is_multicast() || self.is_virtual())
    }

    /// Whether both MACs are forwarders of one GLBP gateway, which answers with them in turn to spread its load.
    pub fn takes_turns_with(self, other: Self) -> bool {
        self.is_glbp() && self.0[..5] == other.0[..5]
    }

    /// Whether this is a GLBP virtual MAC, which ends in ten bits of group number and then the forwarder's number.
    fn is_glbp(self) -> bool {
        matches!(self.0, [0x00, 0x07, 0xb4, 0x00..=0x03, _, _])
    }

    /// Whether the MAC belongs to a router group or a load-balancing cluster, and not to one of its members.
    pub fn is_virtual(self) -> bool {
        self.group().is_some()
    }

    /// The router group or load-balancing cluster that a virtual MAC belongs to.
    pub fn group(self) -> Option<VirtualGroup> {
        Some(match self.0 {
            // RFC 9568, section 7.3. CARP uses the same range.
            [0x00, 0x00, 0x5e, 0x00, 0x01, number] => VirtualGroup::Vrrp(number),
            // Version 1 (RFC 2281, section 6.1), and then version 2.
            [0x00, 0x00, 0x0c, 0x07, 0xac, number] => VirtualGroup::Hsrp(number.into()),
            [0x00, 0x00, 0x0c, 0x9f, high @ 0xf0..=0xff, low] => {
                VirtualGroup::Hsrp(u16::from_be_bytes([high & 0xf, low]))
            }
            [_, _, _, high, low, _] if self.is_glbp() => VirtualGroup::Glbp(u16::from_be_bytes([high, low])),
            // In multicast mode, without and with IGMP.
            [0x03, 0xbf, ..] | [0x01, 0x00, 0x5e, 0x7f, ..] => VirtualGroup::Nlb,
            _ => return None,
        })
    }
}

/// Several machines that answer with one MAC. It prints as people would name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VirtualGroup {
    /// The VRRP or CARP group of this number.
    Vrrp(u8),
    /// The HSRP group of this number.
    Hsrp(u16),
    /// The GLBP group of this number.
    Glbp(u16),
    /// A cluster of Microsoft's Network Load Balancing.
    Nlb,
}

impl fmt::Display for VirtualGroup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vrrp(number) => write!(out, "VRRP group {number}"),
            Self::Hsrp(number) => write!(out, "HSRP group {number}"),
            Self::Glbp(number) => write!(out, "GLBP group {number}"),
            Self::Nlb => out.write_str("Microsoft NLB cluster"),
        }
    }
}

impl FromStr for Mac {
    type Err = MacError;

    fn from_str(text: &str) -> Result<Self, MacError> {
        let groups: Vec<&str> = text.trim().split([':', '-', '.', ' ']).collect();
        // BSD's `arp` drops the leading zero of each byte. Longer groups must be whole.
        let widths = match groups.len() {
            6 => 1..=2,
            3 => 4..=4,
            2 => 6..=6,
            1 => 12..=12,
            _ => return Err(MacError(text.to_owned())),
        };
        let value = groups.iter().try_fold(0u64, |value, group| {
            let digits = widths.contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_hexdigit());
            if !digits {
                return None;
            }
            Some(value << (4 * widths.end()) | u64::from_str_radix(group, 16).ok()?)
        });
        let [_, _, bytes @ ..] = value.ok_or_else(|| MacError(text.to_owned()))?.to_be_bytes();
        Ok(Self(bytes))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let mut text = [b':'; 17];
        for (index, byte) in self.0.into_iter().enumerate() {
            text[index * 3] = DIGITS[usize::from(byte >> 4)];
            text[index * 3 + 1] = DIGITS[usize::from(byte & 0xf)];
        }
        out.pad(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl serde::Serialize for Mac {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Mac {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Mac {
    fn schema_name() -> Cow<'static, str> {
        "Mac".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^([0-9a-f]{2}:){5}[0-9a-f]{2}$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_the_same_address() {
        for text in [
            "00:40:8c:00:00:50",
            "00-40-8C-00-00-50",
            "0040.8c00.0050",
            "00408C000050",
            "00408c-000050",
            "0:40:8c:0:0:50",
            " 00 40 8c 00 00 50 ",
        ] {
            assert_eq!(text.parse::<Mac>().unwrap().to_string(), "00:40:8c:00:00:50", "{text}");
        }
    }

    #[test]
    fn near_misses_are_refused() {
        for text in ["", "00:40:8c:00:00", "408c000050", "00:40:8c:00:00:5g", "+0:40:8c:00:00:50", "4.08E+09", "é"] {
            assert!(text.parse::<Mac>().is_err(), "{text}");
        }
    }

    #[test]
    fn router_groups_are_virtual() {
        for (text, expected) in [
            ("00:00:5e:00:01:01", true),
            ("00:00:0c:07:ac:0a", true),
            ("00:00:0c:9f:f0:01", true),
            ("00:00:0c:9f:e0:01", false),
            ("00:07:b4:00:01:02", true),
            ("03:bf:c6:12:00:64", true),
            ("00:40:8c:00:00:50", false),
        ] {
            assert_eq!(text.parse::<Mac>().unwrap().is_virtual(), expected, "{text}");
        }
    }
}

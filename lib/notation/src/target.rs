//! Targets: the addresses that a user names to be scanned or excluded (RFC 4632 for prefixes, RFC 3021 for /31).

use std::{fmt, net::Ipv4Addr, ops::RangeInclusive, str::FromStr};

use ipnet::Ipv4Net;

use crate::text::quoted;

/// A hyphen, and the en dash that a word processor turns it into.
const DASHES: [char; 2] = ['-', '–'];
const BACKWARDS: &str = "the range ends before it starts";
const LONE_MASK: &str = "it is a mask, so write it with its network, as in 198.18.0.8/29 or 198.18.0.8:255.255.255.248";

/// An address, a CIDR, `a-b`, `net:mask`, or one range as nmap writes it: `198.18.0.10-60` or `198.18.*.*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A CIDR or `net:mask`, with its host bits cleared.
    Network(Ipv4Net),
    /// The first and the last address, both included. A single address is both.
    Range(Ipv4Addr, Ipv4Addr),
}

/// Text that is not a target.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a target: {cause}", quoted(.text))]
pub struct TargetError {
    text: String,
    cause: &'static str,
}

impl Target {
    /// The addresses that a host can hold. For a network, that leaves out the network and broadcast addresses.
    pub fn usable(self) -> RangeInclusive<u32> {
        let all = self.all();
        match self {
            Self::Network(network) if network.prefix_len() < 31 => all.start() + 1..=all.end() - 1,
            _ => all,
        }
    }

    /// Every address. An exclusion needs them all, because the ends of a /28 are hosts in the /24 around it.
    pub fn all(self) -> RangeInclusive<u32> {
        match self {
            Self::Network(network) => network.network().into()..=network.broadcast().into(),
            Self::Range(first, last) => first.into()..=last.into(),
        }
    }
}

fn address(text: &str) -> Result<Ipv4Addr, &'static str> {
    let text = text.trim();
    text.parse().map_err(|_| {
        if text.split('.').any(|part| part.len() > 1 && part.starts_with('0')) {
            "a leading zero could mean octal or decimal, so leave it out"
        } else {
            "write an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as 198.18.0.10-60"
        }
    })
}

/// nmap's form, in which each of the four parts is a number, a range of numbers or `*`.
fn parse_octet_ranges(parts: [&str; 4]) -> Result<Target, &'static str> {
    let ends = parts
        .map(|part| if part.trim() == "*" { ("0", "255") } else { part.split_once(DASHES).unwrap_or((part, part)) });
    let first = address(&ends.map(|(first, _)| first.trim()).join("."))?;
    let last = address(&ends.map(|(_, last)| last.trim()).join("."))?;
    let octets = first.octets().into_iter().zip(last.octets());
    if octets.clone().any(|(first, last)| first > last) {
        return Err(BACKWARDS);
    }
    if octets.skip_while(|(first, last)| first == last).skip(1).any(|octet| octet != (0, 255)) {
        return Err("it has gaps, so list each of its ranges");
    }
    // A range of whole octets names a subnet, whose network and broadcast addresses no host has.
    let length = (first.to_bits() ^ last.to_bits()).leading_zeros() as u8;
    let network = Ipv4Net::new_assert(first, length);
    let is_subnet = length <= 24 && (network.network(), network.broadcast()) == (first, last);
    Ok(if is_subnet { Target::Network(network) } else { Target::Range(first, last) })
}

/// Whether an address is really a netmask, such as 255.255.255.248, or a wildcard mask, such as 0.0.0.7. No host has such
/// an address, so it was meant for the address before it. The masks of a single host change nothing, and don't count.
fn is_mask(address: Ipv4Addr) -> bool {
    let ones_first = match address.octets()[0] {
        255 => address.to_bits(),
        0 => !address.to_bits(),
        _ => return false,
    };
    ones_first != u32::MAX && ones_first.leading_ones() == ones_first.count_ones()
}

fn parse(text: &str) -> Result<Target, &'static str> {
    if text.matches(':').count() > 1 {
        return Err("ARP finds IPv4 addresses only");
    }
    if let Ok(parts) = <[&str; 4]>::try_from(text.splitn(5, '.').collect::<Vec<_>>())
        && (text.contains(DASHES) || text.contains('*'))
    {
        return parse_octet_ranges(parts);
    }
    if let Some((first, last)) = text.split_once(DASHES) {
        let first = address(first)?;
        let last = address(last)?;
        return if first <= last { Ok(Target::Range(first, last)) } else { Err(BACKWARDS) };
    }
    let Some((base, size)) = text.split_once(['/', ':']) else {
        let only = address(text)?;
        return if is_mask(only) { Err(LONE_MASK) } else { Ok(Target::Range(only, only)) };
    };
    let base = address(base)?;
    let network = if size.contains('.') || text.contains(':') {
        Ipv4Net::with_netmask(base, address(size)?).map_err(|_| "the mask's one bits must come first")?
    } else {
        let length = size.trim().parse().ok();
        length.and_then(|length| Ipv4Net::new(base, length).ok()).ok_or("the prefix length must be 0 to 32")?
    };
    Ok(Target::Network(network.trunc()))
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        parse(text).map_err(|cause| TargetError { text: text.to_owned(), cause })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(network) => network.fmt(out),
            Self::Range(first, last) if first == last => first.fmt(out),
            Self::Range(first, last) => write!(out, "{first}-{last}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        text.parse().unwrap()
    }

    #[test]
    fn every_prefix_length_gets_exactly_its_usable_addresses() {
        for length in 0..=32 {
            let usable = target(&format!("255.255.255.255/{length}")).usable();
            let size = 1u64 << (32 - length);
            let expected = if length >= 31 { size } else { size - 2 };
            assert_eq!(u64::from(usable.end() - usable.start()) + 1, expected, "/{length}");
        }
    }

    #[test]
    fn masks_and_host_bits_name_the_same_network() {
        for text in ["198.18.0.77/24", "198.18.0.0:255.255.255.0", "198.18.0.0/255.255.255.0", "198.18.0.0 / 24"] {
            assert_eq!(target(text).to_string(), "198.18.0.0/24");
        }
    }

    #[test]
    fn an_address_that_only_resembles_a_mask_is_a_target() {
        for text in ["255.255.255.255", "0.0.0.0", "198.18.0.255", "198.18.255.0", "0.0.0.6"] {
            assert_eq!(target(text).to_string(), text);
        }
    }

    #[test]
    fn nmaps_forms_are_read() {
        for (text, expected) in [
            ("198.18.0.10-60", "198.18.0.10-198.18.0.60"),
            ("198.18.0.16 – 31", "198.18.0.16-198.18.0.31"),
            ("198.18.0.*", "198.18.0.0/24"),
            ("198.18.*.*", "198.18.0.0/16"),
            ("198.18.0-3.0-255", "198.18.0.0/22"),
            ("198.18.1-2.*", "198.18.1.0-198.18.2.255"),
        ] {
            assert_eq!(target(text).to_string(), expected);
        }
    }

    #[test]
    fn a_bad_target_is_told_why() {
        for (text, cause) in [
            ("198.18.0.9-198.18.0.1", "ends before"),
            ("198.18.0.60-10", "ends before"),
            ("198.18.0-3.1-254", "has gaps"),
            ("198.18.*.1", "has gaps"),
            ("198.18.0.10-256", "write an IPv4 address"),
            ("198.18.0.0/33", "0 to 32"),
            ("198.18.0.0:255.0.255.0", "one bits"),
            ("255.255.255.248", "it is a mask"),
            ("255.0.0.0", "it is a mask"),
            ("0.0.0.7", "it is a mask"),
            ("198.018.0.1", "leading zero"),
            ("fe80::1", "IPv4 addresses only"),
            ("printer", "write an IPv4 address"),
        ] {
            let error = text.parse::<Target>().unwrap_err().to_string();
            assert!(error.contains(text) && error.contains(cause), "{error}");
        }
    }
}

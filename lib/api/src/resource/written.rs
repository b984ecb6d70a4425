//! Values that users type into a spec.

use std::{borrow::Cow, fmt, marker::PhantomData, net::Ipv4Addr, str::FromStr};

use arpscope_notation::{AddressOrMac, AddressSet, Mac, Span, Target};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Opening;

/// Text that should parse as a `T`, kept exactly as it was typed.
///
/// A CRD can't check everything. Because the text is parsed when it is used, one bad value becomes a condition that
/// names it. If it were parsed during decoding, a bad value would hide the whole object.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Written<T> {
    text: String,
    #[serde(skip)]
    kind: PhantomData<T>,
}

impl<T: FromStr> Written<T> {
    /// Parses the text.
    pub fn parse(&self) -> Result<T, T::Err> {
        self.text.parse()
    }
}

impl<T: FromStr> FromStr for Written<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.parse::<T>().map(|_| Self { text: text.to_owned(), kind: PhantomData })
    }
}

impl<T: fmt::Display> From<T> for Written<T> {
    fn from(value: T) -> Self {
        Self { text: value.to_string(), kind: PhantomData }
    }
}

impl<T> fmt::Display for Written<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}

impl<T> fmt::Debug for Written<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}

/// All the addresses in a list of ranges that a program wrote. An entry that fails to parse is skipped.
pub fn addresses(ranges: &[Written<Target>]) -> AddressSet {
    AddressSet::all(ranges.iter().filter_map(|range| range.parse().ok()))
}

/// Writes a set of addresses as the list of ranges that [`addresses`] reads.
pub fn ranges(addresses: &AddressSet) -> Vec<Written<Target>> {
    addresses.targets().map(Written::from).collect()
}

// These patterns stand in for CEL's `isIP`. A new rule may use only functions that the API server's previous release
// had, so `isIP` is not available on Kubernetes 1.30.
macro_rules! octet {
    () => {
        "(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])"
    };
}
macro_rules! address {
    () => {
        concat!("(", octet!(), "[.]){3}", octet!())
    };
}

/// How the API server checks a notation at apply time.
pub trait Notation {
    /// The schema's `maxLength`, which also bounds the estimated cost of the rules.
    const MAX_LENGTH: usize;
    /// CEL rules, each with the message for when it is false.
    const RULES: &[(&str, &str)];
}

impl Notation for AddressOrMac {
    const MAX_LENGTH: usize = 39;
    const RULES: &[(&str, &str)] = &[(
        concat!(
            "self.matches('^",
            address!(),
            "$') || self.matches('^(?i)([0-9a-f]{2}[:.-]?){5}[0-9a-f]{2}$') ",
            "|| self.matches('^(?i)fe80(:[0-9a-f]{0,4}){2,7}$')"
        ),
        "must be an IPv4 address, a link-local IPv6 address or a MAC address",
    )];
}

impl Notation for Span {
    const MAX_LENGTH: usize = 24;
    const RULES: &[(&str, &str)] = &[(
        "self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')",
        "must be a duration such as 500ms, 30s, 5m, 1h30m or 7d",
    )];
}

macro_rules! days {
    () => {
        "(mon|tue|wed|thu|fri|sat|sun)(-(mon|tue|wed|thu|fri|sat|sun))?"
    };
}

impl Notation for Opening {
    const MAX_LENGTH: usize = 48;
    const RULES: &[(&str, &str)] = &[
        (
            concat!(
                "self.matches('^(?i)",
                days!(),
                "(, ?",
                days!(),
                ")* ([01]?[0-9]|2[0-3]):[0-5][0-9]-(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')"
            ),
            "must be days and times, such as Mon-Sat 07:00-22:00 or Fri,Sat 20:00-02:00",
        ),
        (
            "!self.matches(' [0-9]{1,2}:[0-9]{2}-[0-9]{1,2}:[0-9]{2}$') \
             || [self.find('[0-9:]+-[0-9:]+$').replace(':', '').split('-')].all(n, int(n[0]) != int(n[1]))",
            "opens and closes at the same time: write 00:00-24:00 for the whole day",
        ),
    ];
}

impl Notation for Ipv4Addr {
    const MAX_LENGTH: usize = 15;
    const RULES: &[(&str, &str)] = &[(concat!("self.matches('^", address!(), "$')"), "must be an IPv4 address")];
}

impl Notation for Target {
    const MAX_LENGTH: usize = 31;
    const RULES: &[(&str, &str)] = &[
        (
            concat!(
                "self.matches('^",
                address!(),
                "(/(3[0-2]|[12]?[0-9])|[-:]",
                address!(),
                ")?$') || (size(self.split('.')) == 4 && ",
                "self.matches('^(",
                octet!(),
                "[.])*([*]|",
                octet!(),
                "-",
                octet!(),
                ")([.]([*]|0-255))*$'))",
            ),
            "must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as 198.18.0.10-60",
        ),
        (
            "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') \
             || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))",
            "the range ends before it starts",
        ),
        (
            "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, \
             ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 \
             + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)",
            "the range ends before it starts",
        ),
        (
            "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')",
            "the mask's one bits must come first",
        ),
        (
            "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*\
             |(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')",
            "is a mask: write it with its network, as in 198.18.0.8/29",
        ),
    ];
}

impl Notation for Mac {
    const MAX_LENGTH: usize = 17;
    const RULES: &[(&str, &str)] = &[(
        "self.matches('^(?i)(([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}[.-]){2}[0-9a-f]{4}|[0-9a-f]{12})$')",
        "must be a MAC address such as 00:40:8c:00:00:50, 00-40-8C-00-00-50, 0040.8c00.0050 or 00408c000050",
    )];
}

impl<T: Notation> JsonSchema for Written<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let rules: Vec<_> = T::RULES.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect();
        json_schema!({"type": "string", "maxLength": T::MAX_LENGTH, "x-kubernetes-validations": rules})
    }
}

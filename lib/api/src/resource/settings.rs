//! Scan settings: one block, layered from the agent's flags, the Site and the node's override.
//!
//! To add a setting, add an entry to `scan_settings!`. The entry gives the setting its field in the CRDs, its flag, its
//! layering and its place in the safety policy, where any change to it counts as risky.

use std::{convert::Infallible, net::Ipv4Addr, time::Duration};

use arpscope_model::Vlan;
use arpscope_notation::{AddressSet, Span, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Written, is_default};

/// The default rate, in frames a second. Switches with Dynamic ARP Inspection shut a port at 15.
pub const DEFAULT_RATE: u32 = 10;
/// The ceiling on every rate, unless `--max-rate` sets another.
pub const DEFAULT_MAX_RATE: u32 = 1000;
/// The most entries in one layer's `exclude`.
pub const MAX_EXCLUSIONS: usize = 1024;
/// The shortest interval allowed. A shorter one would measure the network's jitter, not its devices.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// A DHCP server sets an address aside for each DISCOVER, and may ping it first.
const MIN_DHCP_PROBE: Duration = Duration::from_secs(10);
const DHCP_PROBE_LIMIT: &str = "must be at least 10s, or 0s for never";

/// The CEL rules for all the intervals.
fn interval_rules() -> Vec<serde_json::Value> {
    let rule = "!has(self.dhcpProbe) || !self.dhcpProbe.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') \
                || duration(self.dhcpProbe) == duration('0s') || duration(self.dhcpProbe) >= duration('10s')";
    let of_probe = serde_json::json!({"rule": rule, "fieldPath": ".dhcpProbe", "message": DHCP_PROBE_LIMIT});
    INTERVALS.into_iter().map(long_enough).chain([of_probe]).collect()
}

/// The CEL rule with which the API server checks [`MIN_INTERVAL`]. CEL's durations have no unit for days, so a value
/// with days passes unless it is zero.
fn long_enough(field: &str) -> serde_json::Value {
    let value = format!("self.{field}");
    let rule = format!(
        "!has({value}) || ({value}.matches('^([0-9]{{1,6}}([.][0-9]+)?(ms|s|m|h))+$') \
         ? duration({value}) >= duration('100ms') : {value}.matches('[1-9]'))"
    );
    serde_json::json!({"rule": rule, "fieldPath": format!(".{field}"), "message": "must be at least 100ms"})
}

/// Defines [`ScanSettings`] and [`Settings`] from entries of the form `name: WrittenType => ParsedType = parser;`.
macro_rules! scan_settings {
    ($(#[doc = $doc:literal] $(#[$attribute:meta])* $name:ident: $written:ty => $parsed:ty = $parse:expr;)*) => {
        /// What to scan, and how. A field that is left out comes from the layer below.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::Args)]
        #[serde(rename_all = "camelCase")]
        #[schemars(extend("x-kubernetes-validations" = interval_rules()))]
        pub struct ScanSettings {
            $(
                #[doc = $doc]
                #[serde(default, skip_serializing_if = "is_default")]
                $(#[$attribute])*
                pub $name: $written,
            )*
        }

        /// Scan settings with every value parsed and every default filled in.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Settings {
            $(#[doc = $doc] pub $name: $parsed,)*
        }

        impl ScanSettings {
            /// These settings, with what they leave out taken from `lower`. Exclusions add up.
            #[must_use]
            pub fn over(&self, lower: &Self) -> Self {
                Self { $($name: self.$name.over(&lower.$name),)* }
            }

            /// Checks every value, and fills in the defaults.
            pub fn parse(&self) -> Result<Settings, SettingsError> {
                Ok(Settings { $($name: $parse(&self.$name)?,)* })
            }
        }

        impl Settings {
            /// How many settings differ between the two.
            pub(crate) fn differences(&self, other: &Self) -> usize {
                [$(self.$name != other.$name),*].into_iter().filter(|&differs| differs).count()
            }
        }
    };
}

const INTERVALS: [&str; 4] = ["sweepInterval", "refreshInterval", "offlineAfter", "forgetAfter"];

scan_settings! {
    /// The interfaces to watch. Default: eth0, or else the interface of the default route.
    #[schemars(length(max = 16))]
    #[arg(short = 'I', long = "interface", value_name = "NAME", value_parser = interface_flag)]
    #[arg(help = "An interface or a glob to watch [default: eth0, else the default route's]")]
    interfaces: Vec<InterfaceSettings> => Vec<ResolvedInterface> = interfaces;

    /// Addresses that are never probed. Unlike other settings, the exclusions of all layers apply together.
    #[schemars(length(max = MAX_EXCLUSIONS))]
    #[arg(long, value_name = "TARGET", value_delimiter = ',', help = "Never probe this")]
    exclude: Vec<Written<Target>> => AddressSet = exclusions;

    /// Active sends probes and listens. Passive only listens. Default: Active.
    #[schemars(with = "Mode")]
    #[arg(long, value_parser = mode_flag, help = "Active, or Passive to only listen [default: Active]")]
    mode: Option<Mode> => Mode = or_default;

    /// How the agent identifies machines. Off reads only ARP. Listen also reads what machines announce, DHCP and router advertisements included. Ask also queries each machine, at most once a day. Default: Listen.
    #[schemars(with = "Identify")]
    #[arg(long, value_name = "HOW", value_parser = identify_flag)]
    #[arg(help = "Off, Listen to what machines announce, or also Ask each what it is [default: Listen]")]
    identify: Option<Identify> => Identify = or_default;

    /// How often the agent sends a DHCP DISCOVER, to hear which servers answer. It never takes a lease. At least 10s, or 0s for never. Default: never.
    #[arg(long, value_name = "DURATION", help = "How often to ask which DHCP servers answer [default: never]")]
    dhcp_probe: Option<Written<Span>> => Option<Duration> = dhcp_probe;

    /// The most frames per second that the agent sends on each switch port, counting all kinds of frame. Default: 10.
    #[schemars(range(min = 1, max = 1_000_000))]
    #[arg(long, value_name = "PPS", help = "Frames a second on each switch port [default: 10]")]
    rate: Option<u32> => u32 = rate;

    /// How often the agent probes every target by broadcast. Default: 5m.
    #[arg(long, value_name = "DURATION", help = "How often every target is asked for [default: 5m]")]
    sweep_interval: Option<Written<Span>> => Duration = interval("sweepInterval", Duration::from_mins(5));

    /// How long a known device may be silent before the agent probes it by unicast. Default: 30s.
    #[arg(long, value_name = "DURATION")]
    #[arg(help = "How long a known device may be silent before it is asked for [default: 30s]")]
    refresh_interval: Option<Written<Span>> => Duration = interval("refreshInterval", Duration::from_secs(30));

    /// How long a device must leave probes unanswered to become Offline. It must also miss at least three probes. Default: 2m.
    #[arg(long, value_name = "DURATION")]
    #[arg(help = "How long a device must leave probes unanswered to be Offline [default: 2m]")]
    offline_after: Option<Written<Span>> => Duration = interval("offlineAfter", Duration::from_mins(2));

    /// How long an offline device stays in the inventory. Default: 7d.
    #[arg(long, value_name = "DURATION", help = "How long an offline device stays in the inventory [default: 7d]")]
    forget_after: Option<Written<Span>> => Duration = interval("forgetAfter", Duration::from_hours(7 * 24));
}

/// How a setting combines with the same one in the layer below.
trait Layer {
    fn over(&self, lower: &Self) -> Self;
}

impl<T: Clone> Layer for Option<T> {
    fn over(&self, lower: &Self) -> Self {
        self.as_ref().or(lower.as_ref()).cloned()
    }
}

impl Layer for Vec<InterfaceSettings> {
    fn over(&self, lower: &Self) -> Self {
        if self.is_empty() { lower } else { self }.clone()
    }
}

impl Layer for Vec<Written<Target>> {
    fn over(&self, lower: &Self) -> Self {
        [lower.as_slice(), self].concat()
    }
}

/// One interface to watch, or one VLAN on an interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterfaceSettings {
    /// An interface name, or a glob with * and ?. A glob never matches CNI, container or enslaved interfaces.
    #[schemars(length(min = 1, max = 32), regex(pattern = r"^[^\s/:]+$"))]
    pub name: String,
    /// A VLAN ID. The agent tags its probes with this VLAN, and listens only to this VLAN.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4094))]
    pub vlan: Option<u16>,
    /// The source IP address of probes. Default: the interface's own address in each target's subnet.
    #[serde(rename = "sourceIP", skip_serializing_if = "Option::is_none")]
    pub source_ip: Option<Written<Ipv4Addr>>,
    /// The addresses to watch. Default: the interface's subnets. With the default, the agent only listens on public
    /// subnets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub targets: Vec<Written<Target>>,
}

/// Whether the agent sends probes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    /// The agent sends probes and listens.
    #[default]
    Active,
    /// The agent only listens.
    Passive,
}

/// How the agent identifies machines. A level includes everything that the levels before it do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Identify {
    /// The agent reads only ARP.
    Off,
    /// The agent also reads what machines announce.
    #[default]
    Listen,
    /// The agent also queries each machine.
    Ask,
}

/// A setting that can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct SettingsError {
    field: &'static str,
    cause: String,
}

/// [`InterfaceSettings`] with every value parsed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResolvedInterface {
    /// An interface name, or a glob.
    pub name: String,
    /// The VLAN to tag probes with.
    pub vlan: Option<u16>,
    /// The source address of probes, if it is not the interface's own.
    pub source_ip: Option<Ipv4Addr>,
    /// The addresses to watch, if they are not the interface's subnets.
    pub targets: Option<AddressSet>,
}

impl ResolvedInterface {
    /// Whether `name` is a glob, which can match several interfaces.
    pub fn is_glob(&self) -> bool {
        self.name.contains(['*', '?'])
    }
}

type Parsed<T> = Result<T, SettingsError>;

fn invalid(field: &'static str, cause: impl ToString) -> SettingsError {
    SettingsError { field, cause: cause.to_string() }
}

fn targets(field: &'static str, list: &[Written<Target>]) -> Parsed<Vec<Target>> {
    list.iter().map(|target| target.parse().map_err(|error| invalid(field, error))).collect()
}

fn interfaces(entries: &[InterfaceSettings]) -> Parsed<Vec<ResolvedInterface>> {
    let interface = |entry: &InterfaceSettings| {
        if entry.vlan.is_some_and(|id| Vlan::new(id).is_none()) {
            return Err(invalid("interfaces.vlan", "must be from 1 to 4094"));
        }
        let targets = targets("interfaces.targets", &entry.targets)?;
        let source_ip = entry.source_ip.as_ref().map(Written::parse).transpose();
        Ok(ResolvedInterface {
            name: entry.name.clone(),
            vlan: entry.vlan,
            source_ip: source_ip.map_err(|error| invalid("interfaces.sourceIP", error))?,
            targets: (!targets.is_empty()).then(|| AddressSet::usable(targets)),
        })
    };
    entries.iter().map(interface).collect()
}

fn exclusions(list: &[Written<Target>]) -> Parsed<AddressSet> {
    targets("exclude", list).map(AddressSet::all)
}

fn or_default<T: Copy + Default>(value: &Option<T>) -> Parsed<T> {
    Ok(value.unwrap_or_default())
}

fn rate(rate: &Option<u32>) -> Parsed<u32> {
    match rate.unwrap_or(DEFAULT_RATE) {
        0 => Err(invalid("rate", "must not be zero")),
        rate => Ok(rate),
    }
}

fn interval(field: &'static str, default: Duration) -> impl Fn(&Option<Written<Span>>) -> Parsed<Duration> {
    move |value| {
        let span = value.as_ref().map(Written::parse).transpose().map_err(|error| invalid(field, error))?;
        let interval = span.map_or(default, Duration::from);
        if interval < MIN_INTERVAL { Err(invalid(field, "must be at least 100ms")) } else { Ok(interval) }
    }
}

pub(crate) fn dhcp_probe(value: &Option<Written<Span>>) -> Parsed<Option<Duration>> {
    let span = value.as_ref().map(Written::parse).transpose().map_err(|error| invalid("dhcpProbe", error))?;
    match span.map(Duration::from).filter(|interval| !interval.is_zero()) {
        Some(interval) if interval < MIN_DHCP_PROBE => Err(invalid("dhcpProbe", DHCP_PROBE_LIMIT)),
        interval => Ok(interval),
    }
}

fn interface_flag(name: &str) -> Result<InterfaceSettings, Infallible> {
    Ok(InterfaceSettings { name: name.to_owned(), ..InterfaceSettings::default() })
}

fn identify_flag(text: &str) -> Result<Identify, &'static str> {
    match text.to_lowercase().as_str() {
        "off" => Ok(Identify::Off),
        "listen" => Ok(Identify::Listen),
        "ask" => Ok(Identify::Ask),
        _ => Err("write Off, Listen or Ask"),
    }
}

fn mode_flag(text: &str) -> Result<Mode, &'static str> {
    match text.to_lowercase().as_str() {
        "active" => Ok(Mode::Active),
        "passive" => Ok(Mode::Passive),
        _ => Err("write Active or Passive"),
    }
}

impl ScanSettings {
    /// Parses settings from a flag's JSON. No schema has checked it, so unknown fields are refused: a misspelt
    /// `exclude` must not go unnoticed.
    pub fn from_json(json: &str) -> Result<Self, String> {
        let mut unknown = None;
        let mut note = |path: serde_ignored::Path<'_>| unknown = Some(format!("there is no setting named {path}"));
        let settings: Self = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(json), &mut note)
            .map_err(|error| error.to_string())?;
        settings.parse().map_err(|error| error.to_string())?;
        unknown.map_or(Ok(settings), Err)
    }

    /// The excluded addresses. An entry that fails to parse is skipped, and the other entries still apply.
    pub fn excluded(&self) -> AddressSet {
        AddressSet::all(self.exclude.iter().filter_map(|target| target.parse().ok()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(value: Value) -> ScanSettings {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_higher_layer_wins_but_exclusions_add_up() {
        let flags = settings(json!({"rate": 5, "sweepInterval": "1m", "exclude": ["198.18.0.1"]}));
        let resolved = settings(json!({"rate": 8, "exclude": ["198.18.0.16/28"]})).over(&flags).parse().unwrap();
        assert_eq!((resolved.rate, resolved.sweep_interval.as_secs(), resolved.offline_after.as_secs()), (8, 60, 120));
        assert_eq!(resolved.exclude.len(), 17);
    }

    #[test]
    fn a_bad_value_names_its_field() {
        for (value, expected) in [
            (json!({"exclude": ["198.18.0.9-198.18.0.1"]}), "exclude: "),
            (json!({"refreshInterval": "1ms"}), "refreshInterval: must be at least"),
            (json!({"forgetAfter": "99999d"}), "forgetAfter: "),
            (json!({"interfaces": [{"name": "eth0", "vlan": 0}]}), "interfaces.vlan: "),
        ] {
            assert!(settings(value).parse().unwrap_err().to_string().starts_with(expected));
        }
    }

    #[test]
    fn a_misspelt_setting_is_refused() {
        assert_eq!(ScanSettings::from_json(r#"{"excludes": []}"#).unwrap_err(), "there is no setting named excludes");
    }
}

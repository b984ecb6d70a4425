//! Scan settings: one block, layered from the agent's flags, the Site and the node's override.

use std::{net::Ipv4Addr, time::Duration};

use arpscope_notation::{AddressSet, Span, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Written;

/// Switches with Dynamic ARP Inspection shut a port at 15 frames a second.
pub const DEFAULT_RATE: u32 = 10;
pub const DEFAULT_MAX_RATE: u32 = 1000;
pub const MAX_EXCLUSIONS: usize = 1024;
/// Below this an interval measures the network's jitter, not its devices.
const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// The API server's check of [`MIN_INTERVAL`]. CEL's durations have no days, and a day is long enough unless it is zero.
fn long_enough(field: &str) -> serde_json::Value {
    let value = format!("self.{field}");
    let rule = format!(
        "!has({value}) || ({value}.matches('^([0-9]{{1,6}}([.][0-9]+)?(ms|s|m|h))+$') \
         ? duration({value}) >= duration('100ms') : {value}.matches('[1-9]'))"
    );
    serde_json::json!({"rule": rule, "fieldPath": format!(".{field}"), "message": "must be at least 100ms"})
}

/// What to scan, and how. A field that is left out comes from the layer below.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = ["sweepInterval", "refreshInterval", "offlineAfter", "forgetAfter"].map(long_enough)))]
pub struct ScanSettings {
    /// The interfaces to watch. Default: eth0, else the default route's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub interfaces: Vec<InterfaceSettings>,
    /// Addresses that are never probed. Unlike other fields, this adds up over all layers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_EXCLUSIONS))]
    pub exclude: Vec<Written<Target>>,
    /// Passive only listens. Default: Active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Frames a second on each switch port, over all that the agent sends there. Default: 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub rate: Option<u32>,
    /// How often every target is asked for by broadcast. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep_interval: Option<Written<Span>>,
    /// How long a known device may be silent before it is asked for by unicast. Default: 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_interval: Option<Written<Span>>,
    /// How long a device must leave probes unanswered, at least three of them, to be Offline. Default: 2m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offline_after: Option<Written<Span>>,
    /// How long an offline device stays in the inventory. Default: 7d.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forget_after: Option<Written<Span>>,
}

/// One interface, or one VLAN on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterfaceSettings {
    /// A name, or a glob with * and ?. A glob never matches CNI, container or enslaved links.
    #[schemars(length(min = 1, max = 32), regex(pattern = r"^[^\s/:]+$"))]
    pub name: String,
    /// Tag probes with this VLAN, and listen only to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4094))]
    pub vlan: Option<u16>,
    /// The address to ask from. Default: the interface's own in each target's subnet.
    #[serde(rename = "sourceIP", skip_serializing_if = "Option::is_none")]
    pub source_ip: Option<Written<Ipv4Addr>>,
    /// The addresses to watch. Default: the interface's subnets, of which public ones are only listened to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub targets: Vec<Written<Target>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Active,
    Passive,
}

/// A setting that can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct SettingsError {
    field: &'static str,
    cause: String,
}

/// Settings with every value parsed and every default filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    pub interfaces: Vec<ResolvedInterface>,
    pub exclude: AddressSet,
    pub mode: Mode,
    pub rate: u32,
    pub sweep_interval: Duration,
    pub refresh_interval: Duration,
    pub offline_after: Duration,
    pub forget_after: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResolvedInterface {
    pub name: String,
    pub vlan: Option<u16>,
    pub source_ip: Option<Ipv4Addr>,
    pub targets: Option<AddressSet>,
}

fn invalid<E: ToString>(field: &'static str) -> impl Fn(E) -> SettingsError {
    move |cause| SettingsError { field, cause: cause.to_string() }
}

fn targets(field: &'static str, list: &[Written<Target>]) -> Result<Vec<Target>, SettingsError> {
    list.iter().map(|target| target.parse().map_err(invalid(field))).collect()
}

fn interval(field: &'static str, value: Option<&Written<Span>>, default: Duration) -> Result<Duration, SettingsError> {
    let interval = value.map(Written::parse).transpose().map_err(invalid(field))?.map_or(default, Duration::from);
    if interval < MIN_INTERVAL { Err(invalid(field)("must be at least 100ms")) } else { Ok(interval) }
}

impl ScanSettings {
    /// Reads settings from a flag. No schema has checked them, and a misspelt `exclude` must not go unnoticed.
    pub fn from_json(json: &str) -> Result<Self, String> {
        let mut unknown = None;
        let mut note = |path: serde_ignored::Path<'_>| unknown = Some(format!("there is no setting named {path}"));
        let settings: Self = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(json), &mut note)
            .map_err(|error| error.to_string())?;
        settings.resolve().map_err(|error| error.to_string())?;
        unknown.map_or(Ok(settings), Err)
    }

    /// These settings, with what they leave out taken from `lower`. Exclusions add up.
    #[must_use]
    pub fn over(&self, lower: &Self) -> Self {
        let pick = |field: fn(&Self) -> &Option<Written<Span>>| field(self).clone().or_else(|| field(lower).clone());
        Self {
            interfaces: if self.interfaces.is_empty() { &lower.interfaces } else { &self.interfaces }.clone(),
            exclude: [lower.exclude.as_slice(), &self.exclude].concat(),
            mode: self.mode.or(lower.mode),
            rate: self.rate.or(lower.rate),
            sweep_interval: pick(|it| &it.sweep_interval),
            refresh_interval: pick(|it| &it.refresh_interval),
            offline_after: pick(|it| &it.offline_after),
            forget_after: pick(|it| &it.forget_after),
        }
    }

    /// What these settings come to [`Self::over`] an agent's flags, and under its ceiling on the rate.
    pub fn resolve_over(&self, flags: &Self, max_rate: u32) -> Result<Resolved, SettingsError> {
        self.over(flags).resolve().map(|resolved| Resolved { rate: resolved.rate.min(max_rate), ..resolved })
    }

    pub fn resolve(&self) -> Result<Resolved, SettingsError> {
        let interface = |it: &InterfaceSettings| {
            let targets = targets("interfaces.targets", &it.targets)?;
            Ok(ResolvedInterface {
                name: it.name.clone(),
                vlan: it.vlan,
                source_ip: it
                    .source_ip
                    .as_ref()
                    .map(Written::parse)
                    .transpose()
                    .map_err(invalid("interfaces.sourceIP"))?,
                targets: (!targets.is_empty()).then(|| AddressSet::usable(targets)),
            })
        };
        if self.interfaces.iter().any(|it| it.vlan.is_some_and(|id| !(1..=4094).contains(&id))) {
            return Err(invalid("interfaces.vlan")("must be from 1 to 4094"));
        }
        Ok(Resolved {
            interfaces: self.interfaces.iter().map(interface).collect::<Result<_, _>>()?,
            exclude: AddressSet::all(targets("exclude", &self.exclude)?),
            mode: self.mode.unwrap_or_default(),
            rate: Some(self.rate.unwrap_or(DEFAULT_RATE))
                .filter(|&rate| rate > 0)
                .ok_or(invalid("rate")("must not be zero"))?,
            sweep_interval: interval("sweepInterval", self.sweep_interval.as_ref(), Duration::from_mins(5))?,
            refresh_interval: interval("refreshInterval", self.refresh_interval.as_ref(), Duration::from_secs(30))?,
            offline_after: interval("offlineAfter", self.offline_after.as_ref(), Duration::from_mins(2))?,
            forget_after: interval("forgetAfter", self.forget_after.as_ref(), Duration::from_hours(7 * 24))?,
        })
    }
}

impl Resolved {
    /// Whether going from `before` to these can only mean fewer frames: a lower rate, more exclusions, or silence.
    pub fn is_no_riskier_than(&self, before: &Self) -> bool {
        let otherwise_same = Self { rate: self.rate, exclude: self.exclude.clone(), ..before.clone() } == *self;
        let tighter = self.rate <= before.rate && before.exclude.without(&self.exclude).is_empty();
        self.mode == Mode::Passive || (otherwise_same && tighter)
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
        let resolved = settings(json!({"rate": 8, "exclude": ["198.18.0.16/28"]})).over(&flags).resolve().unwrap();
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
            assert!(settings(value).resolve().unwrap_err().to_string().starts_with(expected));
        }
    }

    #[test]
    fn a_misspelt_setting_is_refused() {
        assert_eq!(ScanSettings::from_json(r#"{"excludes": []}"#).unwrap_err(), "there is no setting named excludes");
    }

    #[test]
    fn only_fewer_frames_is_no_riskier() {
        let before = settings(json!({"exclude": ["198.18.0.1"]})).resolve().unwrap();
        for (after, expected) in [
            (json!({"exclude": ["198.18.0.0/28"], "rate": 9}), true),
            (json!({"mode": "Passive"}), true),
            (json!({"exclude": ["198.18.0.1"], "rate": 11}), false),
            (json!({"exclude": ["198.18.0.1"], "interfaces": [{"name": "eth1"}]}), false),
            (json!({"rate": 1}), false),
        ] {
            assert_eq!(settings(after.clone()).resolve().unwrap().is_no_riskier_than(&before), expected, "{after}");
        }
    }
}

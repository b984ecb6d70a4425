//! A report in a few lines of words, for people who run `kubectl describe`.

use std::{cmp::Reverse, net::Ipv4Addr};

use arpscope_api::{AddressReport, BindingReport, InterfaceReport, Mode, Overview, Report, Summary};
use arpscope_model::{LinkState, State};
use arpscope_notation::{Mac, text::shortened};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// How many items a list names. One more line counts the rest.
const NAMED: usize = Overview::MAX_LINES - 1;
/// How many of an interface's targets are named.
const NAMED_TARGETS: usize = 3;
const MAX_LINE_BYTES: usize = 300;
const ABOUT: &str = "The agent's last report. `kubectl get` shows whether the agent is still reporting";

pub(super) fn overview(report: &Report) -> Overview {
    let Summary { online, offline, conflicts } = report.summary.unwrap_or_default();
    let faults = report.faults.iter().filter(|evidence| !evidence.came_first).map(|evidence| &evidence.fault);
    let faults = faults.map(|fault| format!("{}: {}", fault.kind, fault.message));
    let problems: Vec<String> = faults.chain(report.conditions.iter().filter_map(problem)).collect();
    let watching = report.interfaces.iter().map(|(key, interface)| watching(key, interface));
    Overview {
        about: ABOUT.to_owned(),
        addresses: format!("{online} online, {offline} offline, {conflicts} in conflict"),
        conflicts: lines(latest(report, State::Conflict).map(conflict), conflicts as usize),
        offline: lines(latest(report, State::Offline).map(absence), offline as usize),
        problems: lines(problems.iter().cloned(), problems.len()),
        watching: lines(watching, report.interfaces.len()),
    }
}

/// The first few items, and a count of the rest. `total` also counts those that a full status has no room for.
fn lines(items: impl Iterator<Item = String>, total: usize) -> Vec<String> {
    let mut lines: Vec<String> = items.take(NAMED).map(|line| shortened(&line, MAX_LINE_BYTES).into_owned()).collect();
    if total > lines.len() {
        lines.push(format!("and {} more", total - lines.len()));
    }
    lines
}

/// An address that a report lists.
#[derive(Clone, Copy)]
struct Listed<'a> {
    interface: &'a InterfaceReport,
    ip: Ipv4Addr,
    address: &'a AddressReport,
}

/// The addresses in one state. The one that entered it last comes first.
fn latest(report: &Report, state: State) -> impl Iterator<Item = Listed<'_>> {
    let mut found = Vec::new();
    for interface in report.interfaces.values() {
        let in_state = interface.devices.iter().filter(|(_, address)| address.holder.state == state);
        found.extend(in_state.map(|(&ip, address)| Listed { interface, ip, address }));
    }
    found.sort_by_key(|listed| Reverse(listed.address.holder.since));
    found.into_iter()
}

/// Such as `00:40:8c:00:00:51 (lobby-cam, Axis M3045-V)`.
fn machine(interface: &InterfaceReport, mac: Mac, binding: &BindingReport) -> String {
    let title = interface.machines.get(&mac).and_then(|machine| machine.title(binding.vendor.as_deref()));
    match title.as_ref().or(binding.vendor.as_ref()) {
        Some(title) => format!("{mac} ({title})"),
        None => mac.to_string(),
    }
}

fn conflict(Listed { interface, ip, address }: Listed) -> String {
    let rivals = address.holders().filter(|(_, binding)| binding.state == State::Conflict);
    let rivals: Vec<String> = rivals.map(|(mac, binding)| machine(interface, mac, binding)).collect();
    format!("{ip} is claimed by {}", rivals.join(" and "))
}

fn absence(Listed { interface, ip, address }: Listed) -> String {
    format!("{ip} {} since {}", machine(interface, address.mac, &address.holder), address.holder.since)
}

/// Conflicts and faults are left out, since they have lines of their own.
fn problem(condition: &Condition) -> Option<String> {
    match (condition.type_.as_str(), condition.status.as_str()) {
        ("Ready", "False") => Some(format!("Not ready: {}", condition.message)),
        ("Ready" | "AddressConflict" | "LanFault", _) => None,
        (kind, "True") => Some(format!("{kind}: {}", condition.message)),
        _ => None,
    }
}

/// Such as `eth0: scanning 198.18.0.0/24 at 10 frames a second, on port 7 of core`.
fn watching(key: &str, interface: &InterfaceReport) -> String {
    let coverage = &interface.coverage;
    let mut targets: Vec<String> = coverage.targets.iter().take(NAMED_TARGETS).map(ToString::to_string).collect();
    match coverage.targets.len() {
        0 => targets.push("no addresses".to_owned()),
        count if count > NAMED_TARGETS => targets.push(format!("and {} more ranges", count - NAMED_TARGETS)),
        _ => {}
    }
    let targets = targets.join(", ");
    let mut line = match (coverage.link, coverage.mode) {
        (LinkState::Down, _) => format!("{key}: not watched, because it has no link or does not exist"),
        (LinkState::Silent, _) => format!("{key}: the link is up, but nothing answers"),
        (LinkState::Up, Mode::Passive) => format!("{key}: only listening, for {targets}"),
        (LinkState::Up, Mode::Active) => {
            let sweep = if coverage.first_sweep_done { "" } else { " (first sweep under way)" };
            format!("{key}: scanning {targets} at {} frames a second{sweep}", coverage.rate)
        }
    };
    if let Some(uplink) = &interface.uplink
        && let (Some(switch), Some(port)) = (&uplink.switch, &uplink.port)
    {
        line += &format!(", on port {port} of {switch}");
    }
    line
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;
    use serde_json::{Map, Value, json};

    use super::*;

    fn overview_of(report: Value) -> Value {
        json!(overview(&serde_json::from_value(report).unwrap()))
    }

    fn binding(state: &str, since: i64) -> Value {
        json!({"mac": "00:40:8c:00:00:01", "vendor": "Axis", "state": state, "since": timestamp(since)})
    }

    #[test]
    fn it_names_what_is_watched_and_what_is_wrong() {
        let mut contested = binding("Conflict", 0);
        contested["others"] =
            json!({"02:00:00:00:00:02": binding("Conflict", 0), "02:00:00:00:00:03": binding("Offline", 0)});
        let condition = |kind: &str, status: &str| json!({"type": kind, "status": status, "reason": "R", "message": "why", "lastTransitionTime": timestamp(0)});
        let report = json!({
            "summary": {"online": 1, "offline": 1, "conflicts": 1},
            "conditions": [
                condition("Ready", "False"), condition("AddressConflict", "True"),
                condition("Truncated", "False"), condition("RateTooLow", "True"),
            ],
            "interfaces": {
                "eth0": {
                    "coverage": {"link": "Up", "mode": "Active", "rate": 10, "targets": ["198.18.0.0/24"], "firstSweepDone": true},
                    "uplink": {"switch": "core", "port": "7"},
                    "devices": {"198.18.0.1": binding("Online", 0), "198.18.0.2": binding("Offline", 60), "198.18.0.3": contested},
                    "machines": {"00:40:8c:00:00:01": {"name": "door"}},
                },
                "eth1": {},
            },
        });
        let expected = json!({
            "about": ABOUT,
            "addresses": "1 online, 1 offline, 1 in conflict",
            "conflicts": ["198.18.0.3 is claimed by 00:40:8c:00:00:01 (door) and 02:00:00:00:00:02 (Axis)"],
            "offline": ["198.18.0.2 00:40:8c:00:00:01 (door) since 1970-01-01T00:01:00Z"],
            "problems": ["Not ready: why", "RateTooLow: why"],
            "watching": [
                "eth0: scanning 198.18.0.0/24 at 10 frames a second, on port 7 of core",
                "eth1: not watched, because it has no link or does not exist",
            ],
        });
        assert_eq!(overview_of(report), expected);
    }

    #[test]
    fn a_long_list_names_the_latest_and_counts_the_rest_even_if_they_are_not_listed() {
        let devices: Map<_, _> = (1..=20).map(|n| (format!("198.18.0.{n}"), binding("Offline", n))).collect();
        let overview = overview_of(json!({"summary": {"offline": 5000}, "interfaces": {"eth0": {"devices": devices}}}));
        let lines = overview["offline"].as_array().unwrap();
        assert_eq!(lines.len(), Overview::MAX_LINES);
        assert!(lines[0].as_str().unwrap().starts_with("198.18.0.20 "));
        assert_eq!(lines[NAMED], "and 4995 more");
    }
}

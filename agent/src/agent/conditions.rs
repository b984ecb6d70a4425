//! The agent's conditions. A condition's message gives the cause and the remedy.

use arpscope_api::{Conditions, MAX_LISTED, condition};
use arpscope_model::{Flag, LinkState};
use arpscope_scan::Interface;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    clock,
    scanner::{ScannerCopy, SegmentCopy},
    snapshot::Snapshot,
    trouble::Trouble,
};

/// Combines several troubles into one, which has the first reason and all the messages.
fn combine(troubles: impl IntoIterator<Item = Trouble>) -> Option<Trouble> {
    troubles
        .into_iter()
        .reduce(|first, next| Trouble::new(first.reason, format!("{}; {}", first.message, next.message)))
}

fn silence(segment: &SegmentCopy) -> Trouble {
    let key = &segment.segment;
    if segment.is_storming {
        Trouble::new(
            "Loop",
            format!("the LAN of {key} has a loop, so the agent sends nothing there until it is unplugged"),
        )
    } else if segment.stalled {
        let message = format!("the send queue of {key} takes no frames: check its driver, qdisc and flow control");
        Trouble::new("SendStalled", message)
    } else {
        let message = format!("everything on {key} stopped answering at once: check its switch port and VLAN");
        Trouble::new("LinkSilent", message)
    }
}

/// Warns of a VLAN on which nothing has answered. A VLAN that the switch port doesn't carry looks just like an empty
/// one.
fn never_answered(segment: &SegmentCopy) -> Option<Trouble> {
    let vlan = segment.segment.vlan.or(segment.interface.as_ref().and_then(Interface::vlan))?;
    let is_swept = segment.first_sweep_done && !segment.policy.probe.is_empty() && !segment.policy.is_shared;
    let is_empty = segment.bindings.iter().all(|binding| binding.flags.contains(Flag::Own));
    (is_swept && is_empty).then(|| {
        let remedy = format!("check its targets, and that the switch port carries VLAN {}", vlan.id());
        Trouble::new("NeverAnswered", format!("nothing has answered on {}: {remedy}", segment.segment))
    })
}

pub(super) fn conditions(scanner: &ScannerCopy, snapshot: &Snapshot, before: &[Condition]) -> Vec<Condition> {
    let mut conditions = Conditions::after(before, clock::now());

    let invalid = scanner
        .settings_error
        .iter()
        .map(|error| Trouble::new("InvalidSettings", format!("{error}: the last good settings stay in force")));
    let silent = scanner.segments.iter().filter(|segment| segment.link == LinkState::Silent).map(silence);
    let probes = scanner.segments.iter().any(|segment| !segment.policy.probe.is_empty());
    let trouble = combine(invalid.chain(scanner.not_ready.iter().cloned()).chain(silent));
    let trouble = trouble.map(|Trouble { reason, message }| (reason, message));
    conditions.ready(trouble, if probes { "Scanning" } else { "Listening" });

    let conflicts = (snapshot.summary.conflicts > 0).then(|| {
        let first: Vec<String> = snapshot.conflicts.iter().map(ToString::to_string).collect();
        ("DuplicateAddress", format!("several machines claim {}: give each an address of its own", first.join(", ")))
    });
    conditions.warn("AddressConflict", conflicts);

    let truncated =
        format!("at most {MAX_LISTED} devices are listed: the counts are exact, and the agent's /devices has them all");
    conditions.warn("Truncated", (snapshot.unlisted > 0).then_some(("TooManyDevices", truncated)));

    // The remaining conditions are rare, so they are listed only while they are true.
    let is_lossy = |segment: &&SegmentCopy| segment.last_sweep.is_some_and(|sweep| !sweep.outcome.complete);
    let lossy = scanner.segments.iter().filter(is_lossy).map(|segment| {
        Trouble::new(
            "LossySweep",
            format!(
                "the last sweep of {} lost too many frames to be sure of finding everything: check the link",
                segment.segment
            ),
        )
    });
    let behind = scanner.segments.iter().filter(|segment| segment.rate_too_low).map(|segment| {
        let remedy = "raise rate or refreshInterval, or set the Site's watchers";
        let message = format!("some devices on {} are Unknown for want of time to ask: {remedy}", segment.segment);
        Trouble::new("NoTimeToAsk", message)
    });
    let settings_warnings =
        scanner.settings_warnings.iter().cloned().chain(scanner.segments.iter().filter_map(never_answered));
    let faults = snapshot.faults.iter().filter(|evidence| !evidence.came_first).map(|evidence| {
        let culprit = evidence.fault.ip.map(|ip| format!(" at {ip}")).unwrap_or_default();
        let kind = evidence.fault.kind.name();
        Trouble::new(kind, format!("there are signs of {kind}{culprit}"))
    });
    let rolled_back =
        "the link was lost soon after the settings changed, so they were dropped: lower the rate, or revert them";
    for (kind, trouble) in [
        ("Incomplete", combine(lossy)),
        ("RateTooLow", combine(behind)),
        ("SettingsSuspect", combine(settings_warnings)),
        ("LanFault", combine(faults)),
        ("ClockWrong", clock::trouble()),
        ("ListenOnly", combine(scanner.listen_only.iter().cloned())),
        ("RolledBack", scanner.settings.rejected.is_some().then(|| Trouble::new("LinkLost", rolled_back))),
    ] {
        if let Some(Trouble { reason, message }) = trouble {
            conditions.set(kind, true, reason, &message);
        }
    }
    conditions.finish()
}

pub(super) fn says_rolled_back(conditions: &[Condition]) -> bool {
    condition(conditions, "RolledBack", true).is_some()
}

//! Version 1, which held the last report in place of an inventory.

use arpscope_api::{
    Report, ScanSettings,
    safety::{Assignment, Fallback},
};
use serde::Deserialize;

use super::{Checkpoint, VERSION, without_inventory};
use crate::agent::resume;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    settings: Settings,
    default_interface: Option<String>,
    report: Report,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    in_force: Option<Assignment>,
    rejected: Option<ScanSettings>,
}

pub(super) fn migrate(json: &[u8]) -> serde_json::Result<Checkpoint> {
    let File { settings, default_interface, report } = serde_json::from_slice(json)?;
    // Version 1 didn't record the rate share that was rejected. The share in force stands in for it, so every larger
    // share counts as a repeat of the rejected settings.
    let rejected = settings.rejected.map(|scan| {
        let mut rejected = settings.in_force.clone().unwrap_or_default();
        rejected.scan = scan;
        rejected
    });
    Ok(Checkpoint {
        declared_macs: Default::default(),
        asked_at: Default::default(),
        version: VERSION,
        dhcp_servers: Default::default(),
        needs_place: false,
        settings: Fallback::new(settings.in_force, rejected),
        default_interface,
        status: without_inventory(&report),
        segments: resume::listed(&report),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Users have this format on their disks, so every future release must be able to read it.
    const VERSION_1: &str = r#"{"version": 1, "defaultInterface": "eth0",
        "settings": {"inForce": {"scan": {"rate": 5, "exclude": ["198.18.0.7"]}, "hash": "3f2a9c1e07bd", "rateShare": 4,
            "hasSite": true, "awaitsSite": false}, "rejected": {"rate": 500}},
        "report": {"recentChanges": ["a change"], "interfaces": {"eth0": {"devices": {"198.18.0.50":
            {"mac": "00:40:8c:00:00:50", "state": "Online", "since": "2026-01-05T09:30:00Z"}}}}}}"#;

    #[test]
    fn version_1_opens_whole() {
        let old: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
        let new = json!(Checkpoint::read(VERSION_1.as_bytes()).unwrap());
        assert_eq!(new["defaultInterface"], old["defaultInterface"]);
        assert_eq!(new["settings"]["inForce"], old["settings"]["inForce"]);
        assert_eq!(new["settings"]["rejected"]["scan"], old["settings"]["rejected"]);
        assert_eq!(new["status"]["recentChanges"], old["report"]["recentChanges"]);
        let binding = json!({"ip": "198.18.0.50", "mac": "00:40:8c:00:00:50", "state": "Online",
            "since": 1_767_605_400, "lastSeen": 1_767_605_400, "confirmed": false});
        assert_eq!(new["segments"]["eth0"]["bindings"], json!([binding]));
    }
}

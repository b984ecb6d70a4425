use arpscope_api::Device;
use arpscope_model::timestamp;
use serde_json::{Value, json};

use super::*;

const BEGAN: i64 = 1_800_000_000;

/// `stamps` are tools, and the seconds after recording began at which they wrote.
fn device(generation: i64, stamps: &[(&str, i64)], mut spec: Value) -> Device {
    let managed =
        Vec::from_iter(stamps.iter().map(|(tool, at)| json!({"manager": tool, "time": timestamp(BEGAN + at)})));
    spec["mac"] = spec.get("mac").cloned().unwrap_or(json!("00:40:8c:00:00:01"));
    serde_json::from_value(
        json!({"metadata": {"uid": "a", "generation": generation, "managedFields": managed}, "spec": spec}),
    )
    .unwrap()
}

fn edit(last: Option<&Edit>, device: Option<&Device>, person: Option<&str>, unwatched: Option<i64>, now: i64) -> Edit {
    let register = Register { unwatched_since: unwatched.map(|since| BEGAN + since), ..Register::default() };
    let signed = person.map(|person| Signature { person: person.into(), reason: None });
    Edit::new(last, device, signed, Sighting { register: &register, began: BEGAN, now: BEGAN + now })
}

fn declared() -> Edit {
    edit(None, Some(&device(1, &[("arpscope-console", 10)], json!({"owner": "IT"}))), Some("ada"), None, 11)
}

#[test]
fn a_person_is_named_only_for_the_one_edit_that_the_console_made_for_them() {
    let first = declared();
    assert_eq!((first.action, first.by(), first.at, first.since), (Action::Declared, Some("ada"), BEGAN + 10, None));
    for (generation, tool, by) in [
        (2, "arpscope-console", "ada"),
        (2, "kubectl-edit", "kubectl-edit"),
        (3, "arpscope-console", "arpscope-console"),
    ] {
        let later = device(generation, &[(tool, 500)], json!({"owner": "Retail"}));
        assert_eq!(edit(Some(&first), Some(&later), Some("ada"), None, 501).by(), Some(by));
    }
}

#[test]
fn clearing_a_field_is_not_put_down_to_the_last_writer() {
    let cleared = edit(Some(&declared()), Some(&device(2, &[("arpscope-console", 10)], json!({}))), None, None, 20);
    assert_eq!((cleared.by(), cleared.at), (None, BEGAN + 20));
    assert_eq!(cleared.changes, [FieldChange { field: "owner".into(), old: Some("IT".into()), new: None }]);
}

#[test]
fn an_edit_that_nobody_watched_is_found_between_two_times() {
    let swapped = device(2, &[("kubectl-patch", 700)], json!({"owner": "IT", "mac": "00408c000002"}));
    for (device, action) in [(Some(&swapped), Action::Replaced), (None, Action::Removed)] {
        let found = edit(Some(&declared()), device, None, Some(600), 900);
        assert_eq!((found.action, found.since, found.at), (action, Some(BEGAN + 600), BEGAN + 900));
    }
}

#[test]
fn a_device_from_before_recording_began_is_nobodys_edit() {
    let found = edit(None, Some(&device(7, &[("kubectl-create", -5000)], json!({}))), None, Some(-100), 0);
    assert_eq!((found.action, found.by(), found.since, found.at), (Action::Present, None, None, BEGAN));
}

//! No push panics a hub, or has it record anything of another cluster. Each line of the input is tried as a whole push, and
//! as a patch of each of a valid cluster's objects, which then go all the way into history.
#![no_main]

use arpscope_console::internals::take_pushes;
use miniz_oxide::deflate::compress_to_vec_zlib;
use serde_json::{Value, json};

const NOW: i64 = 1_800_000_000;

fn objects() -> [(&'static str, Value); 5] {
    let binding = json!({"mac": "00:40:8c:00:00:50", "state": "Online", "since": "2026-01-05T09:30:00Z"});
    let coverage = json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.0/24"], "firstSweepDone": true});
    let status = json!({
        "liveness": {"state": "Reporting"},
        "agent": {"backlog": true},
        "summary": {},
        "journal": {"000001": "2026-01-05T09:30:00Z JournalBegan"},
        "interfaces": {"eth0": {"coverage": coverage, "devices": {"198.18.0.50": binding}}},
    });
    [
        ("relay/report", json!({"version": "1"})),
        ("sites/store", json!({"metadata": {}, "spec": {}})),
        ("nodes/a", json!({"metadata": {}, "spec": {"site": "store"}, "status": status})),
        ("backlogs/a", json!({"from": "2", "through": "3", "declaredFrom": "0", "data": ""})),
        (
            "devices/shop/a",
            json!({"metadata": {"labels": {"arpscope.dev/site": "store"}}, "spec": {"mac": "00408c000050"}}),
        ),
    ]
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let compressed = |json: &[u8]| compress_to_vec_zlib(json, 0);
    let push = |changes: Vec<Value>| compressed(json!({"changes": changes}).to_string().as_bytes());
    let mut bodies =
        vec![push(objects().map(|(key, object)| json!({"key": key, "digest": "0", "patch": object})).into())];
    bodies.push(input.to_vec());
    for line in input.split(|&byte| byte == b'\n').take(4) {
        bodies.push(compressed(line));
        let entry = json!({"status": {"journal": {format!("{:06}", bodies.len()): String::from_utf8_lossy(line)}}});
        let patch: Value = serde_json::from_slice(line).unwrap_or(entry);
        bodies.extend(
            objects().map(|(key, _)| push(vec![json!({"key": key, "base": "0", "digest": "0", "patch": patch})])),
        );
    }
    assert!(take_pushes(bodies, NOW) > 0, "the valid cluster was refused");
});

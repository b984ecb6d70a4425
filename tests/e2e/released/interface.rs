//! Flags, metrics, chart values, resource fields and a scan's output. Each is listed one fact to a line.

use std::fs;

use arpscope_lab::{repository, scratch, sh};
use serde_json::Value;

use super::Release;

pub(super) fn flags() -> Vec<String> {
    let plugin = crate::generated::PLUGIN_COMMANDS;
    let programs = ["arpscope scan", "arpscope agent", "arpscope idle", "arpscope-controller", "arpscope-console"]
        .map(String::from);
    let mut facts = Vec::new();
    for command in programs.into_iter().chain(plugin.map(|name| format!("kubectl-arpscope {name}"))) {
        let help = sh(&format!("NODE_NAME= COLUMNS=100000 {command} -h")).replace("\n          ", "  ");
        for line in help.lines().map(str::trim).filter(|line| line.starts_with(['-', '<', '['])) {
            let (flag, text) = line.split_once("  ").unwrap_or((line, ""));
            facts.push(format!("{command} {flag}"));
            // Such as `[default: 10]` and `[possible values: json, yaml]`.
            for (key, values) in text.split('[').skip(1).filter_map(|note| note.split(']').next()?.split_once(": ")) {
                facts.extend(values.split(", ").map(|value| format!("{command} {flag} {key}: {value}")));
            }
        }
    }
    facts
}

/// The tests in `fleet` hold the golden files to real scrapes.
pub(super) fn metrics() -> Vec<String> {
    let of = |daemon: &str| {
        let golden = fs::read_to_string(repository(&format!("tests/golden/{daemon}.metrics"))).unwrap();
        golden.lines().map(|line| format!("{daemon} {line}")).collect::<Vec<_>>()
    };
    [of("agent"), of("controller"), of("console")].concat()
}

/// Lists a JSON schema's fields with their types, and the values that it allows by name.
fn describe(path: &str, schema: &Value, facts: &mut Vec<String>) {
    if schema.is_object() {
        facts.push(format!("{path} {}", schema["type"]));
        facts.extend(schema["enum"].as_array().into_iter().flatten().map(|value| format!("{path} may be {value}")));
        describe(&format!("{path}[]"), &schema["items"], facts);
        describe(&format!("{path}.*"), &schema["additionalProperties"], facts);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        describe(&format!("{path}.{name}"), field, facts);
    }
}

fn defaults(path: &str, value: &Value, facts: &mut Vec<String>) {
    match value.as_object() {
        Some(fields) => fields.iter().for_each(|(name, value)| defaults(&format!("{path}.{name}"), value, facts)),
        None => facts.push(format!("{path} is {value} by default")),
    }
}

fn chart_file(name: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository("charts/arpscope").join(name)).unwrap()).unwrap()
}

pub(super) fn chart_values() -> Vec<String> {
    let mut facts = Vec::new();
    describe("values", &chart_file("values.schema.json"), &mut facts);
    defaults("values", &chart_file("values.yaml"), &mut facts);
    facts
}

pub(super) fn resource_fields() -> Vec<String> {
    let mut facts = Vec::new();
    for plural in ["customnodeconfigs", "sites", "devices", "arpscans"] {
        let version = &chart_file(&format!("crds/{plural}.yaml"))["spec"]["versions"][0];
        describe(plural, &version["schema"]["openAPIV3Schema"], &mut facts);
        let columns = version["additionalPrinterColumns"].as_array().unwrap();
        facts.extend(columns.iter().map(|column| format!("{plural} column {} {}", column["name"], column["jsonPath"])));
    }
    facts
}

/// Runs a command beside `lan.pcap`, which has a conflict, a proxy, a VLAN, a router group and a phone.
pub(super) fn beside_a_capture(command: &str) -> String {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let reply = |host: u8, mac: [u8; 6], tag: &[u8]| {
        let (node, arp) = ([0x00, 0x1b, 0x21, 0, 0, 0x11], [8, 6, 0, 1, 8, 0, 6, 4, 0, 2]);
        let frame = [&node[..], &mac, tag, &arp, &mac, &[198, 18, 0, host], &node, &[198, 18, 0, 11]].concat();
        [words(&[0, 0, frame.len() as u32, frame.len() as u32]), frame].concat()
    };
    let camera = |n: u8| [0x00, 0x40, 0x8c, 0, 0, n];
    let mut records = vec![
        words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 1]),
        reply(1, [0, 0, 0x5e, 0, 1, 1], &[]),
        reply(20, camera(0x20), &[]),
        reply(20, camera(0x99), &[]),
        reply(50, camera(0x50), &[0x81, 0, 0, 10]),
        reply(140, [0xda, 0xa1, 0x19, 0, 1, 0x40], &[]),
    ];
    records.extend((200..216).map(|host| reply(host, [0, 0, 0x0c, 0, 2, 0], &[])));
    let folder = scratch("capture");
    fs::write(folder.join("lan.pcap"), records.concat()).unwrap();
    sh(&format!("cd {}; {command}", folder.display()))
}

pub(super) fn flags_keep_their_names_and_defaults() {
    for release in Release::all() {
        release.assert_kept("flags.txt", &flags());
    }
}

pub(super) fn metrics_keep_their_names_and_labels() {
    for release in Release::all() {
        release.assert_kept("metrics.txt", &metrics());
    }
}

pub(super) fn chart_values_keep_their_names_and_defaults() {
    for release in Release::all() {
        release.assert_kept("chart-values.txt", &chart_values());
    }
}

pub(super) fn resource_fields_keep_their_names_and_types() {
    for release in Release::all() {
        release.assert_kept("resource-fields.txt", &resource_fields());
    }
}

pub(super) fn scans_print_as_they_did() {
    for release in Release::all() {
        release.assert_same_output("scan.txt", beside_a_capture);
    }
}

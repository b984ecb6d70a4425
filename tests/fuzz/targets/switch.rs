//! No tables panic the decoders or the survey, put a MAC on two ports, or make a report that can't be read back.
#![no_main]

use std::collections::BTreeSet;

use arpscope_model::SwitchReport;
use arpscope_snmp::{
    Survey,
    internals::{Value, decode, every_column},
};

const SWITCHES: [&str; 3] = ["a", "b", "c"];
const ENTERPRISES: [u32; 5] = [1, 9, 2636, 11863, 14988];

/// A few large numbers that matter, and otherwise small ones, so that rows refer to each other.
fn number(byte: u8) -> u32 {
    [u32::MAX, 49153, 1 << 16, 1002].get(usize::from(255 - byte)).map_or(byte.into(), |&large| large)
}

fn value(kind: u8, bytes: &[u8]) -> Value {
    let first = bytes.first().copied().unwrap_or(0);
    match kind % 4 {
        0 => Value::Number(number(first).into()),
        1 => Value::Bytes(bytes.into()),
        2 => Value::Bytes([0, 0, 0, 0, 0, first].into()),
        _ => Value::Oid([1, 3, 6, 1, 4, 1, ENTERPRISES[usize::from(first) % ENTERPRISES.len()]].into()),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let columns = every_column();
    let mut survey = Survey::default();
    for switch in SWITCHES {
        survey.declare(switch, SwitchReport::default(), 0);
        survey.record(switch, None, 0);
    }
    for (poll, rows) in input.split(|&byte| byte == b'|').enumerate() {
        let rows = rows.split(|&byte| byte == b'\n').filter_map(|row| {
            let (&[column, shape], rest) = row.split_first_chunk()?;
            let (index, rest) = rest.split_at_checked(usize::from(shape >> 2 & 7))?;
            let column = columns[usize::from(column) % columns.len()];
            Some((
                (shape >= 224).then_some(20),
                column,
                index.iter().copied().map(number).collect(),
                value(shape, rest),
            ))
        });
        survey.record(SWITCHES[poll % SWITCHES.len()], Some(decode(rows)), poll as i64 * 400);
    }
    let mut placed = BTreeSet::new();
    for report in SWITCHES.map(|switch| survey.report(switch).expect("it is declared")) {
        assert!(report.ports.values().flat_map(|port| port.macs.keys()).all(|&mac| placed.insert(mac)));
        assert_eq!(serde_json::from_value::<SwitchReport>(serde_json::json!(report)).ok(), Some(report));
    }
});

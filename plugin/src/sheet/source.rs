//! From a file's bytes to rows of cells: CSV as spreadsheets save it, a workbook, or an export's JSON.

use std::collections::BTreeSet;

use arpscope_notation::text;
use serde_json::{Map, Value};

use super::{
    MAX_LINES,
    table::{RawRow, Table},
    workbook,
};

pub(super) fn tables(bytes: &[u8]) -> anyhow::Result<Vec<Table>> {
    match bytes {
        [b'P', b'K', 3, 4, ..] => return workbook::sheets(bytes),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            anyhow::bail!("it is an .xls or has a password: save it as .xlsx or CSV, with none")
        }
        _ => {}
    }
    let text = text::decode(bytes)?;
    if text.trim_start().starts_with('{') {
        return Ok(vec![json(&text)?]);
    }
    Ok([b',', b';', b'\t', b'|'].map(|delimiter| csv(&text, delimiter)).into())
}

fn csv(text: &str, delimiter: u8) -> Table {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // The input is UTF-8 and rows may differ in length, so no record is an error.
    let filled = reader.into_records().flatten().filter(|record| record.iter().any(|cell| !cell.trim().is_empty()));
    let lines = filled.map(|record| {
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        // The reader's position is from before the blank lines that it skipped.
        let blank = text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
        RawRow { line: line + blank, cells: record.iter().take(super::MAX_COLUMNS).map(String::from).collect() }
    });
    Table { delimiter: Some(delimiter.into()), lines: lines.take(MAX_LINES + 1).collect(), ..Table::default() }
}

/// Reads an export's JSON as a table. The keys become the headings, and an entry's number stands for its line.
fn json(text: &str) -> anyhow::Result<Table> {
    #[derive(serde::Deserialize)]
    struct Export {
        devices: Vec<Map<String, Value>>,
    }
    fn cell(value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text::tidy(text),
            Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
            other => other.to_string(),
        }
    }
    let Export { devices } = serde_json::from_str(text)?;
    let keys: BTreeSet<&str> = devices.iter().flat_map(Map::keys).map(String::as_str).chain(["mac", "name"]).collect();
    let header: Vec<String> = keys.into_iter().take(super::MAX_COLUMNS).map(String::from).collect();
    let rows =
        devices.iter().map(|device| header.iter().map(|key| device.get(key).map(cell).unwrap_or_default()).collect());
    let numbered = std::iter::once(header.clone()).chain(rows).enumerate();
    let lines = numbered.map(|(line, cells)| RawRow { line, cells }).take(MAX_LINES + 1).collect();
    Ok(Table { lines, ..Table::default() })
}

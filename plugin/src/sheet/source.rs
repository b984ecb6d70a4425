//! From a text file to rows of cells: CSV as spreadsheets save it, an export's JSON, or dnsmasq's leases.

use std::{io::Read, net::Ipv4Addr};

use arpscope_fleet::Field;
use arpscope_notation::{Mac, text};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, value::RawValue};

use super::{
    HEADER_WITHIN, MAX_COLUMNS, MAX_LINES, MAX_ROWS,
    table::{Budget, RawRow, Table},
};

const MAX_ROW_BYTES: usize = 1 << 20;
/// A spreadsheet can save this many rows, most of them blank.
const MAX_ROWS_WITH_BLANKS: usize = 1 << 20;

/// The candidate readings of a text. `has_header` picks the delimiter, so that only one reading is ever whole in memory.
pub(super) fn tables(text: &str, has_header: impl Fn(&[RawRow]) -> bool) -> anyhow::Result<Vec<Table>> {
    if text.trim_start().starts_with('{') {
        return Ok(vec![json(text)?]);
    }
    if text.lines().next().and_then(dnsmasq_lease).is_some() {
        return Ok(vec![dnsmasq(text)]);
    }
    let mut heads = Vec::new();
    for delimiter in [b',', b';', b'\t', b'|'] {
        let head = csv(text, delimiter, 2 * HEADER_WITHIN);
        if head.as_ref().is_ok_and(|head| has_header(&head.lines)) {
            return Ok(vec![csv(text, delimiter, MAX_LINES + 1)?]);
        }
        heads.push(head.map(|head| Table { lines: head.lines.into_iter().take(HEADER_WITHIN).collect(), ..head }));
    }
    heads.into_iter().collect()
}

/// The first `most` rows that are not blank.
fn csv(text: &str, delimiter: u8, most: usize) -> anyhow::Result<Table> {
    let source = text.as_bytes().take(MAX_ROW_BYTES as u64);
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source);
    let mut record = csv::StringRecord::new();
    let mut budget = Budget::new();
    let mut lines = Vec::new();
    while lines.len() < most {
        let (line, byte) = (reader.position().line() as usize, reader.position().byte() as usize);
        let outcome = reader.read_record(&mut record);
        anyhow::ensure!(
            reader.get_ref().limit() > 0,
            "line {line} is longer than the limit of 1 MiB, or has a quote that is not closed"
        );
        if !outcome? {
            break;
        }
        anyhow::ensure!(reader.position().record() as usize <= MAX_ROWS_WITH_BLANKS, too_many_rows());
        reader.get_mut().set_limit(MAX_ROW_BYTES as u64);
        if record.as_slice().trim().is_empty() {
            continue;
        }
        budget.spend(record.len().min(MAX_COLUMNS), record.as_slice().len())?;
        // The reader's position is from before the blank lines that it skipped.
        let blank = text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
        lines.push(RawRow { line: line + blank, cells: record.iter().take(MAX_COLUMNS).map(String::from).collect() });
    }
    Ok(Table { delimiter: Some(delimiter.into()), lines, ..Table::default() })
}

pub(super) fn too_many_rows() -> String {
    format!("it has more than the limit of {MAX_ROWS} rows")
}

/// A line of `dnsmasq.leases`, which OpenWrt and Pi-hole keep: the lease's end, a MAC, an address, and a name or `*`.
fn dnsmasq_lease(line: &str) -> Option<Vec<String>> {
    let [end, mac, ip, name] = line.split(' ').take(4).collect::<Vec<_>>()[..] else { return None };
    let end = if end.parse::<u64>().ok()? == 0 { "never" } else { end };
    let is_lease = line.len() < MAX_ROW_BYTES && mac.parse::<Mac>().is_ok() && ip.parse::<Ipv4Addr>().is_ok();
    is_lease.then(|| [end, mac, ip, name.trim_matches('*')].map(String::from).into())
}

/// The file has no header, and lists its IPv6 leases, which have no MAC, after the others.
fn dnsmasq(text: &str) -> Table {
    let header = RawRow { line: 0, cells: ["expires", "mac", "ip", "name"].map(String::from).into() };
    let leases = (1..).zip(text.lines().take(MAX_ROWS_WITH_BLANKS));
    let leases = leases.filter_map(|(line, text)| Some(RawRow { line, cells: dnsmasq_lease(text)? }));
    Table { lines: std::iter::once(header).chain(leases).take(MAX_LINES + 1).collect(), ..Table::default() }
}

/// Reads an export's JSON as a table. The keys become the headings, and an entry's number stands for its line.
fn json(text: &str) -> anyhow::Result<Table> {
    #[derive(serde::Deserialize)]
    struct Export<Entry> {
        devices: Vec<Entry>,
    }
    fn cell(value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text::tidy(text),
            Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
            other => other.to_string(),
        }
    }
    // Counting the entries takes no memory.
    anyhow::ensure!(serde_json::from_str::<Export<IgnoredAny>>(text)?.devices.len() <= MAX_ROWS, too_many_rows());
    let mut header = vec!["name".to_owned(), "mac".to_owned()];
    let mut budget = Budget::new();
    let mut lines = Vec::new();
    for (line, entry) in (1..).zip(serde_json::from_str::<Export<&RawValue>>(text)?.devices) {
        anyhow::ensure!(entry.get().len() <= MAX_ROW_BYTES, "entry {line} is longer than the limit of 1 MiB");
        let mut entry: Map<String, Value> = serde_json::from_str(entry.get())?;
        if let Some(Value::Object(own)) = entry.remove(Field::Fields.heading()) {
            entry.extend(own.into_iter().map(|(heading, text)| (format!("{}{heading}", Field::OWN_PREFIX), text)));
        }
        for key in entry.keys() {
            if header.len() < MAX_COLUMNS && !header.contains(key) {
                budget.spend(1, key.len())?;
                header.push(key.clone());
            }
        }
        let cells: Vec<String> = header.iter().map(|key| entry.get(key).map(cell).unwrap_or_default()).collect();
        budget.spend(cells.len(), cells.iter().map(String::len).sum())?;
        lines.push(RawRow { line, cells });
    }
    lines.insert(0, RawRow { line: 0, cells: header });
    Ok(Table { lines, ..Table::default() })
}

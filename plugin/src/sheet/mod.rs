//! Reading an asset list as people keep it: finding the header, and giving each row's values by field.

pub(crate) mod cell;
mod columns;
mod damage;
mod field;
mod meaning;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod workbook;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io,
    path::Path,
};

use anyhow::Context;
use arpscope_fleet::{Field, own_fields::OwnFields};
use arpscope_notation::{
    Mac,
    text::{self, Encoding, quoted},
};

pub(crate) use self::{columns::Choice, damage::is_spoilt, field::store};
use self::{
    columns::{Columns, header_position, listed, missing_headings},
    meaning::{Markers, merge_observed},
    table::{RawRow, Table},
};

/// How far down the header may be, under titles and notes.
const HEADER_WITHIN: usize = 30;
pub(crate) const MAX_ROWS: usize = 10_000;
const MAX_LINES: usize = HEADER_WITHIN + MAX_ROWS;
/// Columns beyond these are not read.
const MAX_COLUMNS: usize = 256;

/// A reason why a row can't be imported. Faults sort by their lines.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    /// The line of the file that the row starts on, from 1.
    pub(crate) line: usize,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn new(line: usize, message: String) -> Self {
        Self { line, message }
    }
}

/// A note or a warning for the user, which does not stop the import.
#[derive(Debug)]
pub(crate) struct Remark {
    pub(crate) level: &'static str,
    pub(crate) message: String,
}

impl Remark {
    pub(crate) fn note(message: String) -> Self {
        Self { level: "note", message }
    }

    pub(crate) fn warning(message: String) -> Self {
        Self { level: "warning", message }
    }
}

/// How to read a file whose headings don't say.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct Options {
    /// Read a field from the column with this heading, or with no heading from none
    #[arg(long = "column", value_name = "FIELD=HEADING")]
    pub(crate) choices: Vec<Choice>,

    /// The sheet of a workbook to read [default: the one with a header]
    #[arg(long, value_name = "NAME")]
    pub(crate) sheet: Option<String>,

    /// The encoding of a text file, such as windows-1250 [default: a guess]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub(crate) encoding: Option<&'static Encoding>,

    /// In a list of DHCP leases, take every address as the expected one, and not only the reservations
    #[arg(long)]
    pub(crate) keep_addresses: bool,

    /// Keep every other column as a field of each Device, under its heading
    #[arg(long)]
    pub(crate) keep_columns: bool,

    /// The columns that are kept in any case, under these headings.
    #[arg(skip)]
    pub(crate) also_keeps: Vec<&'static str>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("write a name such as utf-8, windows-1251 or shift_jis")
}

#[derive(Debug, Default)]
pub(crate) struct Sheet {
    pub(crate) rows: Vec<Row>,
    /// The rows that can't be read at all.
    pub(crate) faults: Vec<Fault>,
    pub(crate) remarks: Vec<Remark>,
    /// How many rows were skipped, by the reason, in words that follow "3 rows".
    pub(crate) skipped: BTreeMap<String, usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    /// The line of the file that the row starts on, from 1.
    pub(crate) line: usize,
    /// The row's values. A field has no entry if it has no column, or if its cell holds only a placeholder.
    pub(crate) values: BTreeMap<Field, String>,
    /// The cells of the columns that are fields of the user's own, empty ones included.
    pub(crate) own: OwnFields,
    /// Whether a program made the row from what it met on the network. Its name then doesn't say which Device it is.
    pub(crate) is_observed: bool,
}

impl Row {
    pub(crate) fn get(&self, field: Field) -> &str {
        self.values.get(&field).map_or("", String::as_str)
    }
}

/// Picks the table that has a header. Returns the table, and the header's index among its lines.
fn choose(mut tables: Vec<Table>, options: &Options) -> anyhow::Result<(Table, usize)> {
    if let Some(wanted) = &options.sheet {
        let names = listed(tables.iter().filter_map(|table| table.sheet.as_ref()));
        tables.retain(|table| table.sheet.as_ref().is_some_and(|name| name.to_lowercase() == wanted.to_lowercase()));
        anyhow::ensure!(!tables.is_empty(), "it has no sheet {}, only: {names}", quoted(wanted));
    }
    let header = |table: &Table| header_position(&table.lines, &options.choices);
    let headed: Vec<(usize, usize)> =
        tables.iter().enumerate().filter_map(|(index, table)| Some((index, header(table)?))).collect();
    let sheets: Vec<&String> = headed.iter().filter_map(|&(index, _)| tables[index].sheet.as_ref()).collect();
    anyhow::ensure!(sheets.len() <= 1, "the sheets {} each have a header: choose one with --sheet", listed(sheets));
    if let Some(&(index, position)) = headed.first() {
        return Ok((tables.swap_remove(index), position));
    }
    // No header was found. For the error, pick the row with the most required headings, and then the most cells.
    let rows = tables.iter().flat_map(|table| table.lines.iter().take(HEADER_WITHIN)).map(|row| &row.cells);
    let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
    let Some(likeliest) =
        rows.min_by_key(|cells| (missing_headings(cells, &options.choices).len(), std::cmp::Reverse(filled(cells))))
    else {
        anyhow::bail!("it is empty");
    };
    let flags: Vec<String> =
        missing_headings(likeliest, &options.choices).iter().map(|field| format!("--column {field}=HEADING")).collect();
    anyhow::bail!(
        "it has no header row with the columns name and mac. The headings found are {}: pass {}",
        listed(likeliest),
        flags.join(" ")
    )
}

/// Whether a quote that was never closed has put later rows into one of these cells.
fn has_swallowed_rows(cells: &[String], delimiter: char, mac_column: usize) -> bool {
    let is_a_row = |text: &str| {
        text.contains(delimiter)
            && text.split(delimiter).nth(mac_column).is_some_and(|cell| cell.parse::<Mac>().is_ok())
    };
    cells.iter().any(|cell| cell.lines().skip(1).any(is_a_row))
}

/// The candidate readings of a file.
fn tables(bytes: &[u8], options: &Options, remarks: &mut Vec<Remark>) -> anyhow::Result<Vec<Table>> {
    match bytes {
        [b'P', b'K', 3, 4, ..] => return workbook::sheets(bytes),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            anyhow::bail!("it is an .xls or has a password: save it as .xlsx or CSV, with none")
        }
        _ => {}
    }
    let encoding = options.encoding.unwrap_or_else(|| text::encoding_of(bytes));
    if !bytes.is_ascii() {
        let is_guess = options.encoding.is_none() && encoding.output_encoding().name() != "UTF-8";
        let advice = if is_guess { ": if its letters come out wrong, pass --encoding" } else { "" };
        remarks.push(Remark::note(format!("reading the file as {}{advice}", encoding.name())));
    }
    source::tables(&text::decode_as(bytes, encoding)?, |head| header_position(head, &options.choices).is_some())
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read_file(path: &Path, options: &Options) -> anyhow::Result<Sheet> {
    let bytes = if path == "-" { text::read_bytes(io::stdin()) } else { File::open(path).and_then(text::read_bytes) };
    let sheet = bytes.map_err(anyhow::Error::from).and_then(|bytes| read(&bytes, options));
    sheet.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read(bytes: &[u8], options: &Options) -> anyhow::Result<Sheet> {
    let mut sheet = Sheet::default();
    let tables = tables(bytes, options, &mut sheet.remarks)?;
    let (Table { delimiter, mut lines, numeric_columns, .. }, position) = choose(tables, options)?;
    let is_cut_short = lines.len() > MAX_LINES;
    let mut data = lines.split_off(position + 1);
    let header = &lines[position].cells;
    // Sheets that were joined repeat their header.
    data.retain(|row| row.cells != *header);
    anyhow::ensure!(data.len() <= MAX_ROWS && !is_cut_short, source::too_many_rows());

    let mut doubts = Vec::new();
    let columns = Columns::find(header, &data, &options.choices, &mut doubts)?;
    let own_columns = columns.own(header, options.keep_columns, &options.also_keeps)?;
    sheet.remarks.push(columns.explain(header, &own_columns));
    sheet.remarks.extend(doubts);
    for column in [Field::AssetTag, Field::Serial].into_iter().filter_map(|field| columns.first(field)) {
        if numeric_columns.contains(&column) {
            let heading = quoted(&header[column]);
            sheet.remarks.push(Remark::warning(format!(
                "{heading} holds numbers, which are read without any zeros or letters that their format adds"
            )));
        }
    }
    let is_overlong =
        |row: &&RawRow| delimiter.is_some() && row.cells.iter().skip(header.len()).any(|cell| !cell.trim().is_empty());
    for RawRow { line, .. } in data.iter().filter(is_overlong).take(10) {
        sheet.remarks.push(Remark::warning(format!(
            "line {line} has more cells than the header: if a text has a separator in it, put it in quotes"
        )));
    }
    // An export has no placeholders: an owner of `Unknown` there is a value that somebody stored.
    let is_export = columns.first(Field::Declared).is_some();
    let markers = Markers::find(header);
    let mut leased_lines = BTreeSet::new();
    // The lines that tell of each MAC's lease of each address, and those whose lease has since ended.
    let mut leases = BTreeMap::<_, Vec<_>>::new();
    let mut ended = BTreeSet::new();
    for RawRow { line, cells } in data {
        if delimiter
            .zip(columns.first(Field::Mac))
            .is_some_and(|(delimiter, column)| has_swallowed_rows(&cells, delimiter, column))
        {
            sheet.faults.push(Fault::new(line, "a quote that is not closed has swallowed the rows below".to_owned()));
            continue;
        }
        let value = |field: Field, indices: &[usize]| {
            let parts = indices.iter().map(|&index| cell::value(field, cells.get(index).map_or("", String::as_str)));
            let known: Vec<String> = parts.filter(|part| is_export || !cell::is_placeholder(field, part)).collect();
            let filled: Vec<&str> = known.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
            (!known.is_empty()).then(|| filled.join("\n"))
        };
        let values = columns.0.iter().filter_map(|(&field, indices)| Some((field, value(field, indices)?))).collect();
        let text = |&index: &usize| cell::value(Field::Description, cells.get(index).map_or("", String::as_str));
        let own = own_columns.iter().map(|(heading, index)| (heading.clone(), text(index))).collect();
        let mut row = Row { line, values, own, is_observed: markers.is_observed };
        if let Some(reason) = markers.why_skipped(&cells, &row) {
            *sheet.skipped.entry(reason.to_owned()).or_default() += 1;
            continue;
        }
        let lease = leases.entry([Field::Mac, Field::Address].map(|field| row.get(field).to_owned())).or_default();
        lease.push(line);
        if markers.ends_lease(&cells) {
            ended.extend(lease.drain(..));
        }
        if !options.keep_addresses && markers.is_leased(&cells) && row.values.remove(&Field::Address).is_some() {
            leased_lines.insert(line);
        }
        sheet.rows.push(row);
    }
    if !ended.is_empty() {
        sheet.rows.retain(|row| !ended.contains(&row.line));
        sheet.skipped.insert("of leases that have ended".to_owned(), ended.len());
    }
    if markers.is_observed
        && let repeats @ 1.. = merge_observed(&mut sheet.rows)
    {
        sheet.skipped.insert("with a MAC that another row has".to_owned(), repeats);
    }
    let leases = sheet.rows.iter().filter(|row| leased_lines.contains(&row.line)).count();
    if leases > 0 {
        sheet.remarks.push(Remark::note(format!(
            "{leases} of the addresses are only leased, so no Device will expect them: --keep-addresses takes them too"
        )));
    }
    Ok(sheet)
}

//! Rows as a file that `kubectl arpscope import` reads back. The plugin and the Site page write the same one.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use arpscope_api::Device;
use arpscope_notation::{table::guarded_lines, text::printable_json};
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Column, Field, MachineView, Version};

/// Why an export can't be written.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The CSV writer failed.
    #[error("cannot write CSV: {0}")]
    Csv(#[from] csv::Error),
    /// The rows don't fit a workbook.
    #[error("cannot write a workbook: {0}")]
    Xlsx(#[from] XlsxError),
}

/// A CSV file of cells that are guarded already.
pub(crate) fn csv_file(
    headings: &[&str],
    rows: impl Iterator<Item = impl Iterator<Item = String>>,
) -> Result<Vec<u8>, ExportError> {
    let mut file = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut file);
    writer.write_record(headings)?;
    for cells in rows {
        writer.write_record(cells)?;
    }
    // Dropping the writer flushes it, and writing to memory can't fail.
    drop(writer);
    // Without a byte-order mark, Excel reads the file in the system's code page.
    Ok(if file.is_ascii() { file } else { ["\u{feff}".as_bytes(), &file].concat() })
}

fn columns() -> impl Iterator<Item = Column> {
    Column::all()
        .filter(|&column| column != Column::Register(Field::Fields))
        .chain(Field::OF_BACKUP.map(Column::Register))
}

/// A row's filled cells by their headings. That is also how it travels, so the two ends may have different columns.
type Row = BTreeMap<Cow<'static, str>, String>;

fn cell<'a>(row: &'a Row, heading: &str) -> &'a str {
    row.get(heading).map_or("", String::as_str)
}

/// A table with a cell for each [`Column`], for each field of a backup, and for each heading of the user's own.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Export(Vec<Row>);

impl Export {
    /// Adds another table's rows.
    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Adds a row of this Site, with the Device that it shows, if any.
    pub fn push(&mut self, site: &str, row: &MachineView, device: Option<&Device>) {
        let cell = |column: Column| match (column, device) {
            (Column::Register(Field::Version), Some(device)) => Version::of(device).to_string(),
            (Column::Register(field @ (Field::Ports | Field::Labels)), Some(device)) => field.of(device),
            _ => column.cell(site, row).into_owned(),
        };
        let own = device.iter().flat_map(|device| &device.spec.fields);
        let own = own.map(|(heading, text)| (format!("{}{heading}", Field::OWN_PREFIX).into(), text.clone()));
        let cells = columns().map(|column| (column.heading().into(), cell(column))).chain(own);
        self.0.push(cells.filter(|(_, cell): &(_, String)| !cell.is_empty()).collect());
    }

    fn headings(&self) -> Vec<&str> {
        let filled = self.0.iter().flat_map(Row::keys).map(|heading| &**heading);
        let own: BTreeSet<&str> = filled.filter(|heading| heading.starts_with(Field::OWN_PREFIX)).collect();
        columns().map(|column| column.heading() as &str).chain(own).collect()
    }

    /// How many rows there are.
    pub fn row_count(&self) -> usize {
        self.0.len()
    }

    /// As CSV, in which no cell is a formula.
    pub fn csv(&self) -> Result<Vec<u8>, ExportError> {
        let headings = self.headings();
        csv_file(&headings, self.0.iter().map(|row| headings.iter().map(|heading| guarded_lines(cell(row, heading)))))
    }

    /// As JSON: `{"devices": [...]}`.
    pub fn json(&self) -> Vec<u8> {
        let value = |column: Column, cell: &str| match column {
            Column::Register(Field::OtherMacs) => json!(cell.split_whitespace().collect::<Vec<_>>()),
            Column::Register(Field::Declared) => json!(cell == "yes"),
            _ if cell.is_empty() => Value::Null,
            _ => json!(cell),
        };
        let object = |row: &Row| -> Map<String, Value> {
            let own = row
                .iter()
                .filter_map(|(heading, text)| Some((heading.strip_prefix(Field::OWN_PREFIX)?, text.as_str())));
            let cells =
                columns().map(|column| (column.heading().to_owned(), value(column, cell(row, column.heading()))));
            cells.chain([(Field::Fields.to_string(), own.collect())]).collect()
        };
        let document = json!({"devices": self.0.iter().map(object).collect::<Vec<_>>()});
        format!("{}\n", printable_json(&format!("{document:#}"))).into_bytes()
    }

    /// As a workbook. Every cell is formatted as text, so that a MAC or a serial number that is typed in stays as typed.
    pub fn xlsx(&self) -> Result<Vec<u8>, ExportError> {
        let mut workbook = Workbook::new();
        let as_text = Format::new().set_num_format("@");
        let headings = self.headings();
        let last_column = u16::try_from(headings.len() - 1).unwrap_or(u16::MAX);
        let sheet = workbook.add_worksheet().set_name("Register")?;
        sheet.set_column_range_format(0, last_column, &as_text)?;
        sheet.write_row_with_format(0, 0, headings.iter().copied(), &as_text.clone().set_bold())?;
        for (number, row) in (1..).zip(&self.0) {
            sheet.write_row_with_format(number, 0, headings.iter().map(|heading| cell(row, heading)), &as_text)?;
        }
        sheet.set_freeze_panes(1, 3)?;
        sheet.autofilter(0, 0, self.0.len() as u32, last_column)?;
        sheet.set_autofit_max_width(300).autofit();
        Ok(workbook.save_to_buffer()?)
    }
}

//! Rows as a file that `kubectl arpscope import` reads back. The plugin and the Site page write the same one.

use std::collections::BTreeMap;

use arpscope_api::Device;
use arpscope_notation::{table::guarded_lines, text::printable_json};
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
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

fn columns() -> impl Iterator<Item = Column> {
    Column::all().chain(Field::OF_BACKUP.map(Column::Register))
}

/// A table with a cell for each [`Column`], and for each field of a backup.
#[derive(Debug, Default)]
pub struct Export(Vec<Vec<String>>);

/// A row travels as its filled cells by their headings, so the two ends may have different columns.
impl Serialize for Export {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|cells| {
            BTreeMap::from_iter(columns().map(Column::heading).zip(cells).filter(|(_, cell)| !cell.is_empty()))
        }))
    }
}

impl<'de> Deserialize<'de> for Export {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let cells = |mut row: BTreeMap<String, String>| {
            columns().map(|column| row.remove(column.heading()).unwrap_or_default()).collect()
        };
        Ok(Self(Vec::deserialize(deserializer)?.into_iter().map(cells).collect()))
    }
}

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
        self.0.push(columns().map(cell).collect());
    }

    /// How many rows there are.
    pub fn row_count(&self) -> usize {
        self.0.len()
    }

    /// As CSV, in which no cell is a formula.
    pub fn csv(&self) -> Result<Vec<u8>, ExportError> {
        let mut file = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut file);
        writer.write_record(columns().map(Column::heading))?;
        for cells in &self.0 {
            writer.write_record(cells.iter().map(|cell| guarded_lines(cell)))?;
        }
        // Dropping the writer flushes it, and writing to memory can't fail.
        drop(writer);
        // Without a byte-order mark, Excel reads the file in the system's code page.
        Ok(if file.is_ascii() { file } else { ["\u{feff}".as_bytes(), &file].concat() })
    }

    /// As JSON: `{"devices": [...]}`.
    pub fn json(&self) -> Vec<u8> {
        let value = |column: Column, cell: &str| match column {
            Column::Register(Field::OtherMacs) => json!(cell.split_whitespace().collect::<Vec<_>>()),
            Column::Register(Field::Declared) => json!(cell == "yes"),
            _ if cell.is_empty() => Value::Null,
            _ => json!(cell),
        };
        let object = |cells: &Vec<String>| -> Map<String, Value> {
            columns().zip(cells).map(|(column, cell)| (column.heading().to_owned(), value(column, cell))).collect()
        };
        let document = json!({"devices": self.0.iter().map(object).collect::<Vec<_>>()});
        format!("{}\n", printable_json(&format!("{document:#}"))).into_bytes()
    }

    /// As a workbook. Every cell is formatted as text, so that a MAC or a serial number that is typed in stays as typed.
    pub fn xlsx(&self) -> Result<Vec<u8>, ExportError> {
        let mut workbook = Workbook::new();
        let as_text = Format::new().set_num_format("@");
        let last_column = columns().count() as u16 - 1;
        let sheet = workbook.add_worksheet().set_name("Register")?;
        sheet.set_column_range_format(0, last_column, &as_text)?;
        sheet.write_row_with_format(0, 0, columns().map(Column::heading), &as_text.clone().set_bold())?;
        for (row, cells) in (1..).zip(&self.0) {
            sheet.write_row_with_format(row, 0, cells, &as_text)?;
        }
        sheet.set_freeze_panes(1, 3)?;
        sheet.autofilter(0, 0, self.0.len() as u32, last_column)?;
        sheet.set_autofit_max_width(300).autofit();
        Ok(workbook.save_to_buffer()?)
    }
}

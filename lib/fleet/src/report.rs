//! A report as a table. The console works it out, and both its pages and the plugin write it as a file.

use std::borrow::Cow;

use arpscope_notation::{table::guarded_lines, text::shortened};
use jiff::Timestamp;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{ExportError, export::csv_file};

/// The most bytes of text that a workbook's cell is given. It can hold 32,767 characters.
const MAX_CELL: usize = 32_000;
const DAY: f64 = 86_400.0;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CellKind {
    /// A whole number.
    Count,
    /// A length of time, in seconds.
    Seconds,
    /// A fraction from 0 to 1.
    Share,
    /// A time, as RFC 3339 writes it.
    Time,
    /// Text.
    #[serde(other)]
    Text,
}

/// A column of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Heading {
    /// The column's key in each item, and its heading in CSV.
    pub name: Cow<'static, str>,
    /// The column's name for people.
    pub label: Cow<'static, str>,
    /// What the column holds.
    pub kind: CellKind,
}

impl Heading {
    /// A column that every report of its kind has.
    pub const fn new(name: &'static str, label: &'static str, kind: CellKind) -> Self {
        Self { name: Cow::Borrowed(name), label: Cow::Borrowed(label), kind }
    }
}

/// A table, with what its reader should know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// What the report is of, and for which time.
    pub title: String,
    /// Sentences on what the report can't cover.
    pub notes: Vec<String>,
    /// The columns.
    pub columns: Vec<Heading>,
    /// A cell for each column. It is null if nothing is known.
    pub rows: Vec<Vec<Value>>,
}

/// How a report travels: each row is an object, by the names of the columns.
#[derive(Serialize, Deserialize)]
struct Wire<'a, Items> {
    title: Cow<'a, str>,
    notes: Cow<'a, [String]>,
    columns: Cow<'a, [Heading]>,
    items: Items,
}

struct Item<'a>(&'a [Heading], &'a [Value]);

impl Serialize for Item<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|column| &column.name).zip(self.1))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { title, notes, columns, rows } = self;
        let items = Vec::from_iter(rows.iter().map(|row| Item(columns, row)));
        Wire { title: title.into(), notes: notes.into(), columns: columns.into(), items }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { title, notes, columns, items } = Wire::<Vec<Map<String, Value>>>::deserialize(deserializer)?;
        let row = |mut item: Map<String, Value>| {
            columns.iter().map(|column| item.remove(&*column.name).unwrap_or_default()).collect()
        };
        let rows = items.into_iter().map(row).collect();
        Ok(Self { title: title.into(), notes: notes.into(), columns: columns.into(), rows })
    }
}

impl JsonSchema for Report {
    fn schema_name() -> Cow<'static, str> {
        "Report".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "required": ["title", "notes", "columns", "items"],
            "properties": {
                "title": {"type": "string"},
                "notes": {"type": "array", "items": {"type": "string"}, "description": "What the report can't cover."},
                "columns": generator.subschema_for::<Vec<Heading>>(),
                "items": {"type": "array", "items": {"type": "object"}, "description": "Every row, by the names of the columns."},
            },
        })
    }
}

fn plain(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

impl CellKind {
    /// A cell as people read it. A share is rounded down, so that only a perfect one reads 100%.
    pub fn show(self, cell: &Value) -> Cow<'_, str> {
        match (self, cell.as_f64(), cell.as_i64()) {
            (Self::Share, Some(share), _) => format!("{:.2}%", (share * 10_000.0 + 1e-9).floor() / 100.0).into(),
            (Self::Seconds, _, Some(seconds)) => {
                format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60).into()
            }
            _ => plain(cell),
        }
    }

    fn format(self) -> Format {
        Format::new().set_num_format(match self {
            Self::Count => "0",
            Self::Seconds => "[h]:mm:ss",
            Self::Share => "0.000%",
            Self::Time => "yyyy-mm-dd hh:mm:ss",
            Self::Text => "@",
        })
    }

    fn write(
        self,
        sheet: &mut Worksheet,
        (row, column): (u32, u16),
        cell: &Value,
        format: &Format,
    ) -> Result<(), XlsxError> {
        let time = || ExcelDateTime::from_timestamp(cell.as_str()?.parse::<Timestamp>().ok()?.as_second()).ok();
        match (self, cell.as_f64()) {
            _ if cell.is_null() => return Ok(()),
            (Self::Seconds, Some(seconds)) => sheet.write_with_format(row, column, seconds / DAY, format),
            (Self::Count | Self::Share, Some(number)) => sheet.write_with_format(row, column, number, format),
            (Self::Time, _) if let Some(time) = time() => sheet.write_with_format(row, column, &time, format),
            _ => sheet.write_with_format(row, column, &*shortened(&plain(cell), MAX_CELL), format),
        }
        .map(drop)
    }
}

impl Report {
    /// The rows as CSV, in which no cell is a formula.
    pub fn csv(&self) -> Result<Vec<u8>, ExportError> {
        let names = Vec::from_iter(self.columns.iter().map(|column| &*column.name));
        csv_file(&names, self.rows.iter().map(|row| row.iter().map(|cell| guarded_lines(&plain(cell)))))
    }

    /// As a workbook, with the title and the notes on a second sheet.
    pub fn xlsx(&self) -> Result<Vec<u8>, ExportError> {
        let mut workbook = Workbook::new();
        let bold = CellKind::Text.format().set_bold();
        let sheet = workbook.add_worksheet().set_name("Report")?;
        for (column, Heading { label, kind, .. }) in (0..=u16::MAX).zip(&self.columns) {
            let format = kind.format();
            sheet.write_with_format(
                0,
                column,
                if *kind == CellKind::Time { format!("{label} (UTC)") } else { label.to_string() },
                &bold,
            )?;
            for (row, cells) in (1..).zip(&self.rows) {
                kind.write(sheet, (row, column), &cells[usize::from(column)], &format)?;
            }
        }
        sheet.set_freeze_panes(1, 0)?.set_landscape().set_print_fit_to_pages(1, 0).set_repeat_rows(0, 0)?;
        sheet.autofilter(0, 0, self.rows.len() as u32, self.columns.len().saturating_sub(1) as u16)?;
        sheet.set_autofit_max_width(400).autofit();
        let about = workbook.add_worksheet().set_name("About")?;
        about.write_with_format(0, 0, &self.title, &bold)?.write_column(1, 0, &self.notes)?;
        Ok(workbook.save_to_buffer()?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_report_travels_whole_and_only_a_perfect_share_reads_as_one() {
        let columns =
            vec![Heading::new("name", "Name", CellKind::Text), Heading::new("share", "Share", CellKind::Share)];
        let rows = vec![vec![json!("=1+1"), json!(0.999_999)], vec![json!("b"), Value::Null]];
        let report = Report { title: "A".into(), notes: vec!["B".into()], columns, rows };
        assert_eq!(serde_json::from_value::<Report>(json!(report)).unwrap(), report);
        assert_eq!(String::from_utf8(report.csv().unwrap()).unwrap(), "name,share\n'=1+1,0.999999\nb,\n");
        assert_eq!(
            [0.999_999, 0.57, 1.0].map(|share| CellKind::Share.show(&json!(share)).into_owned()),
            ["99.99%", "57.00%", "100.00%"]
        );
    }
}

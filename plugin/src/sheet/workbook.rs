//! The visible sheets of an .xlsx workbook.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Cursor, Read},
};

use anyhow::Context;
use arpscope_notation::text::{self, MAX_FILE_BYTES};
use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};

use super::{
    MAX_COLUMNS, MAX_LINES,
    table::{Budget, RawRow, Table},
};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The most XML tags in a workbook. The reader keeps something for each shared text, however short it is.
const MAX_TAGS: usize = 4_000_000;

/// Fails if the workbook unpacks to too much. A small archive can unpack to any size, whatever sizes it declares.
fn check_size(bytes: &[u8]) -> anyhow::Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    let (mut size, mut tags) = (0, 0);
    let mut buffer = vec![0; 1 << 16];
    for index in 0..archive.len() {
        let mut part = archive.by_index(index)?;
        while let length @ 1.. = part.read(&mut buffer)? {
            size += length as u64;
            tags += buffer[..length].iter().filter(|&&byte| byte == b'<').count();
            anyhow::ensure!(
                size <= MAX_FILE_BYTES,
                "it unpacks to more than the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            );
            anyhow::ensure!(tags <= MAX_TAGS, "it has more than the limit of about a million cells");
        }
    }
    Ok(())
}

pub(super) fn sheets(bytes: &[u8]) -> anyhow::Result<Vec<Table>> {
    check_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).context("it is no .xlsx workbook: save it as one, or as CSV")?;
    let shown = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let names: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
    let mut budget = Budget::new();
    names.into_iter().map(|name| sheet(&mut workbook, name, &mut budget)).collect()
}

fn store(cells: &mut Vec<String>, column: usize, text: String, budget: &mut Budget) -> anyhow::Result<()> {
    budget.spend((column + 1).saturating_sub(cells.len()), 0)?;
    cells.resize(cells.len().max(column + 1), String::new());
    cells[column] = text;
    Ok(())
}

fn shown(value: &DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(date) if date.is_datetime() => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02}")
        }
        // A spreadsheet keeps fifteen digits.
        &DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:E}").replace('E', "E+"),
        DataRef::Error(_) => "#N/A".to_owned(),
        other => text::tidy(&Data::from(other.clone()).to_string()),
    }
}

/// Reads one sheet, cell by cell. Reading it as a range would allocate billions of cells if one were in the far corner.
fn sheet(workbook: &mut Workbook<'_>, name: String, budget: &mut Budget) -> anyhow::Result<Table> {
    let merged = workbook.merge_cells_by_sheet_name(&name)?;
    let mut reader = workbook.worksheet_cells_reader(&name)?;
    let mut rows = BTreeMap::<u32, Vec<String>>::new();
    let mut numeric_columns = BTreeSet::new();
    while let Some(cell) = reader.next_cell()? {
        let (row, column) = cell.get_position();
        let text = shown(cell.get_value());
        budget
            .spend(0, if let DataRef::SharedString(shared) = cell.get_value() { shared.len() } else { text.len() })?;
        let has_room = rows.len() <= MAX_LINES || rows.contains_key(&row);
        if has_room && (column as usize) < MAX_COLUMNS && !text.trim().is_empty() {
            store(rows.entry(row).or_default(), column as usize, text, budget)?;
            if matches!(cell.get_value(), DataRef::Int(_) | DataRef::Float(_)) {
                numeric_columns.insert(column as usize);
            }
        }
    }
    // A cell that is merged down a column, such as a Site's name, holds for each row that it spans.
    for Dimensions { start: (first, column), end: (last, _) } in
        merged.into_iter().filter(|span| span.start.0 < span.end.0)
    {
        let Some(text) = rows.get(&first).and_then(|cells| cells.get(column as usize)).cloned() else { continue };
        for (_, cells) in rows.range_mut(first..=last) {
            budget.spend(1, text.len())?;
            store(cells, column as usize, text.clone(), budget)?;
        }
    }
    let lines = rows.into_iter().map(|(row, cells)| RawRow { line: row as usize + 1, cells }).collect();
    Ok(Table { sheet: Some(name), delimiter: None, lines, numeric_columns })
}

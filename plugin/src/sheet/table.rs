//! A file's cells as text, before any heading is understood.

use std::collections::BTreeSet;

use anyhow::Context;
use arpscope_notation::text::MAX_FILE_BYTES;

/// One row of the file, as text.
pub(super) struct RawRow {
    /// The line of the file that the row starts on, from 1.
    pub(super) line: usize,
    pub(super) cells: Vec<String>,
}

/// One candidate reading of the file: a workbook's sheet, the text split at one delimiter, or JSON.
#[derive(Default)]
pub(super) struct Table {
    /// The sheet's name, if the table is from a workbook.
    pub(super) sheet: Option<String>,
    pub(super) delimiter: Option<char>,
    /// The rows that are not blank. There may be one more than [`super::MAX_LINES`], which shows that the file is too long.
    pub(super) lines: Vec<RawRow>,
    /// The columns in which a workbook has any numeric cell.
    pub(super) numeric_columns: BTreeSet<usize>,
}

/// How many more bytes a file's cells may take. A small file can describe a huge table, as when many cells refer to one
/// long text.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn new() -> Self {
        Self(MAX_FILE_BYTES as usize)
    }

    /// Pays for some cells that hold this many bytes in all.
    pub(super) fn spend(&mut self, cells: usize, bytes: usize) -> anyhow::Result<()> {
        let left = self.0.checked_sub(bytes + cells * size_of::<String>());
        self.0 = left.with_context(|| format!("its cells hold more than the limit of {} MiB", MAX_FILE_BYTES >> 20))?;
        Ok(())
    }
}

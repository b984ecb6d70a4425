//! Rows of text, written for a terminal or for a spreadsheet.

use std::{
    borrow::Borrow,
    io::{self, Write},
};

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// Lines up rows in columns, as kubectl does. Every cell is made [`printable`].
pub fn aligned<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> Vec<String> {
    aligned_lines(header, || rows.iter()).collect()
}

/// As [`aligned`], for more rows than should be held at once. The rows are iterated twice.
pub fn aligned_lines<const N: usize, Rows: Iterator<Item: Borrow<[String; N]>>>(
    header: [&str; N],
    rows: impl Fn() -> Rows,
) -> impl Iterator<Item = String> {
    let header = header.map(String::from);
    let mut widths = Widths::of(&header);
    for row in rows() {
        widths.fit(row.borrow());
    }
    std::iter::once(widths.line(&header)).chain(rows().map(move |row| widths.line(row.borrow())))
}

/// As [`aligned`], for a number of columns that is known only at run time.
pub fn columns(header: &[&str], rows: &[Vec<String>]) -> Vec<String> {
    let header: Vec<String> = header.iter().map(|&heading| heading.to_owned()).collect();
    let mut widths = Widths::of(&header);
    for row in rows {
        widths.fit(row);
    }
    std::iter::once(&header).chain(rows).map(|row| widths.line(row)).collect()
}

/// The width of each column on the screen.
struct Widths(Vec<usize>);

impl Widths {
    fn of(header: &[String]) -> Self {
        Self(header.iter().map(|heading| printable(heading).width()).collect())
    }

    fn fit(&mut self, row: &[String]) {
        for (width, cell) in self.0.iter_mut().zip(row) {
            *width = printable(cell).width().max(*width);
        }
    }

    fn line(&self, row: &[String]) -> String {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&self.0) {
            let cell = printable(cell);
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 3));
        }
        line.truncate(line.trim_end().len());
        line
    }
}

/// Writes CSV (RFC 4180) in which no cell is a formula. A cell that starts like a formula gets a leading `'`.
pub fn write_csv<const N: usize>(
    out: impl Write,
    header: Option<[&str; N]>,
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in header.map(|header| header.map(String::from)).into_iter().chain(rows) {
        let cells = row.iter().map(|cell| guarded(cell));
        // The caller recognises a closed pipe by the error's kind, which the csv crate's own conversion hides.
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

fn starts_a_formula(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(['=', '+', '-', '@'])
}

/// A cell as [`write_csv`] writes it. The text after a semicolon is guarded too, because a spreadsheet whose list
/// separator is a semicolon starts a new cell there.
pub fn guarded(cell: &str) -> String {
    let guard = |part: &str| format!("{}{}", if starts_a_formula(part) { "'" } else { "" }, printable(part));
    cell.split(';').map(guard).collect::<Vec<_>>().join(";")
}

/// As [`guarded`], for a cell whose line breaks must survive.
pub fn guarded_lines(cell: &str) -> String {
    cell.split('\n').map(guarded).collect::<Vec<_>>().join("\n")
}

/// A cell without the apostrophes that [`guarded`] adds.
pub fn unguarded(cell: &str) -> String {
    let parts =
        cell.split(';').map(|part| part.strip_prefix('\'').filter(|rest| starts_a_formula(rest)).unwrap_or(part));
    parts.collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_screen() {
        let rows = [["海康".to_owned(), "a".to_owned()], ["x".to_owned(), String::new()]];
        assert_eq!(aligned(["V", "N"], &rows), ["V      N", "海康   a", "x"]);
    }

    #[test]
    fn a_cell_never_becomes_a_formula() {
        let mut out = Vec::new();
        write_csv(&mut out, None, [["=1+1", " @A1", "a, \"b\"", "\t=2", "x;=3"].map(String::from)].into_iter())
            .unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "'=1+1,' @A1,\"a, \"\"b\"\"\",'\\t=2,x;'=3\n");
    }
}

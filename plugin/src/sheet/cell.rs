//! Cleaning up a cell's text, and recognising placeholders.

use arpscope_fleet::Field;
use arpscope_notation::{table, text};

use super::field::{is_dynamic, is_prose};

/// The texts that scanners, spreadsheets and people write for an unknown value, in lower case and without brackets.
const PLACEHOLDERS: [&str; 15] = [
    "n/a",
    "n/s",
    "none",
    "null",
    "unknown",
    "name not found",
    "tbd",
    "-",
    "--",
    "\u{2013}",
    "?",
    "#n/a",
    "#ref!",
    "#value!",
    "#name?",
];

/// A cell without the quoting that a spreadsheet adds to keep it from being read as a number or a formula.
pub(super) fn plain(cell: &str) -> &str {
    let cell = cell.trim();
    let quoted = cell.trim_start_matches('=').strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    quoted.unwrap_or(cell).trim_start_matches('\'').trim()
}

/// The value of a cell in this field's column.
pub(super) fn value(field: Field, cell: &str) -> String {
    let unguarded = cell.split('\n').map(table::unguarded).collect::<Vec<_>>().join("\n");
    let is_formula_for_text = unguarded.starts_with("=\"");
    let cell = if is_prose(field) && !is_formula_for_text { unguarded.trim() } else { plain(&unguarded) };
    cell.to_owned()
}

pub(super) fn is_placeholder(field: Field, cell: &str) -> bool {
    let bare = cell.trim_matches(['[', ']', '(', ')', '<', '>']).to_lowercase();
    // A person's `n/a` says that there is no fixed address, and a scanner's `[n/a]` that it found none.
    let clears_address = field == Field::Address && bare.len() == cell.len() && is_dynamic(cell);
    PLACEHOLDERS.contains(&bare.as_str()) && !clears_address
}

/// Whether `read` is what exporting `stored` and importing it again would give. The two may differ in characters that a
/// sheet can't carry.
pub(crate) fn is_as_exported(field: Field, read: &str, stored: &str) -> bool {
    [table::guarded_lines(stored), stored.to_owned()].iter().any(|cell| value(field, &text::tidy(cell)) == read)
}

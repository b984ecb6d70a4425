//! Cleaning up a cell's text, and recognising placeholders.

use arpscope_fleet::Field;
use arpscope_notation::{Mac, table, text};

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
    mac_in_client_id(cell).filter(|_| field == Field::Mac).map_or_else(|| cell.to_owned(), |mac| mac.to_string())
}

/// The MAC in a DHCP client identifier, which puts the hardware type 1 before it (RFC 2132, section 9.14).
fn mac_in_client_id(cell: &str) -> Option<Mac> {
    let after_type = ["01-", "01:", "1:"].iter().find_map(|kind| cell.strip_prefix(kind)?.parse().ok());
    after_type.or_else(|| cell.replace('.', "").strip_prefix("01").filter(|digits| digits.len() == 12)?.parse().ok())
}

/// Whether a cell holds a MAC, or a client identifier with one.
pub(super) fn is_mac(cell: &str) -> bool {
    cell.len() < 32 && value(Field::Mac, cell).parse::<Mac>().is_ok()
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

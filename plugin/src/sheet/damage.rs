//! Recognising what a spreadsheet does to a cell of a CSV file that is only opened and saved.

use arpscope_notation::text::Encoding;

/// The code pages in which Excel reads a file that has no byte-order mark.
const CODE_PAGES: [&str; 3] = ["windows-1252", "windows-1250", "windows-1251"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Whether `read` is `stored` as a spreadsheet has spoilt it.
pub(crate) fn is_spoilt(read: &str, stored: &str) -> bool {
    is_reformatted_number(read, stored) || is_made_a_date(read, stored) || is_garbled(read, stored)
}

/// `000123` becomes `123`, a long number is rounded, and `True` becomes `TRUE`, or `true` in a workbook.
fn is_reformatted_number(read: &str, stored: &str) -> bool {
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
    match number(read).zip(number(stored)) {
        Some((short, whole)) if read.contains(['E', 'e']) => (short - whole).abs() <= whole.abs() / 200.0,
        // A spreadsheet keeps fifteen digits.
        Some((short, whole)) if stored.len() > 15 && read.len() == stored.len() => {
            read.get(15..).is_some_and(|rest| rest.bytes().all(|digit| digit == b'0'))
                && (short - whole).abs() <= whole.abs() / 1e14
        }
        Some((short, whole)) => short == whole && (read.len() < stored.len() || stored.contains(['E', 'e'])),
        None => ["TRUE", "FALSE", "true", "false"].contains(&read) && read.eq_ignore_ascii_case(stored),
    }
}

/// The numbers in something like a date, with a month's name as its number, and a year without its century.
fn date_parts(text: &str) -> Option<Vec<usize>> {
    let part = |part: &str| {
        let month = MONTHS.iter().position(|month| part.eq_ignore_ascii_case(month)).map(|index| index + 1);
        month.or_else(|| part.parse().ok().map(|number: usize| number % 100))
    };
    let mut parts: Vec<usize> =
        text.splitn(4, ['-', '/', '.', ' ']).filter(|part| !part.is_empty()).map(part).collect::<Option<_>>()?;
    parts.sort_unstable();
    (2..=3).contains(&parts.len()).then_some(parts)
}

/// A shelf `3-4` becomes `03-Apr` or `03/04/26`, and `2026-03-04` becomes `3/4/2026`.
fn is_made_a_date(read: &str, stored: &str) -> bool {
    let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let Some((date, parts)) = date_parts(read).zip(date_parts(stored)) else { return false };
    // Someone who edits a value keeps its form.
    shape(read) != shape(stored) && parts.iter().all(|part| date.contains(part))
}

/// `Kühlraum` becomes `KÃ¼hlraum` if it is read in a code page, and `Касса` becomes `?????` if it is saved in one.
fn is_garbled(read: &str, stored: &str) -> bool {
    let mut code_pages = CODE_PAGES.iter().filter_map(|label| Encoding::for_label(label.as_bytes()));
    let is_lost = |(read, stored): (char, char)| read == stored || (read == '?' && !stored.is_ascii());
    let has_lost_letters =
        read.chars().count() == stored.chars().count() && read.chars().zip(stored.chars()).all(is_lost);
    has_lost_letters || code_pages.any(|page| page.decode_without_bom_handling(stored.as_bytes()).0 == read)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheets_work_is_told_from_a_persons() {
        for (stored, spoilt, edited) in [
            ("000123", "123", "124"),
            ("123456789012", "1,23457E+11", "123456789013"),
            ("1234567890123456789", "1234567890123450000", "1234567890123456780"),
            ("12E3", "12000", "12E4"),
            ("3-4", "03-Apr", "4-3"),
            ("2026-03-04", "3/4/2026", "2026-04-03"),
            ("true", "TRUE", "True"),
            ("Kühlraum", "KÃ¼hlraum", "Kuhlraum"),
            ("Касса 1", "????? 1", "Касса 2"),
        ] {
            assert!(is_spoilt(spoilt, stored) && !is_spoilt(edited, stored), "{stored}");
        }
        assert!(!is_spoilt("000123", "123"));
    }
}

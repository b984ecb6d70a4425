//! Files of vendor names: lines of `PREFIX NAME`, Wireshark's `manuf`, and the IEEE's text listings.

use arpscope_notation::text;

/// Keeps a full status within its size limit, whatever a vendor file holds.
pub(crate) const MAX_NAME_BYTES: usize = 100;

/// A line of a vendor file that is not a prefix and a name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {} is not a MAC prefix and a name, such as \"00:40:8c Lobby cameras\"", text::quoted(.text))]
pub struct VendorFileError {
    line: usize,
    text: String,
}

/// The leading bits of a MAC.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefix {
    pub(crate) bits: u32,
    pub(crate) value: u64,
}

/// Reads every prefix in a file, with its name.
pub(crate) fn parse(file: &str) -> Result<Vec<(Prefix, String)>, VendorFileError> {
    // In the IEEE's listings, all other lines are headings and postal addresses.
    let is_ieee = file.lines().any(|line| ieee_entry(line, "(hex)").is_some());
    let mut entries = Vec::new();
    let mut block = "";
    for (line, text) in (1..).zip(file.lines().map(|line| line.trim_matches(is_separator))) {
        let entry = if !is_ieee && !text.is_empty() && !text.starts_with('#') {
            entry(text)
        } else if let Some((digits, _)) = ieee_entry(text, "(hex)") {
            block = digits;
            continue;
        } else if let Some((digits, name)) = ieee_entry(text, "(base 16)").filter(|_| is_ieee) {
            ieee_prefix(block, digits).map(|prefix| (prefix, name.to_owned()))
        } else {
            continue;
        };
        let (prefix, name) = entry.ok_or_else(|| VendorFileError { line, text: text.to_owned() })?;
        if !name.is_empty() {
            entries.push((prefix, text::shortened(&text::printable(&name), MAX_NAME_BYTES).into_owned()));
        }
    }
    Ok(entries)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// Hex digits, with any separators, and then perhaps `/` and how many of their bits count.
fn prefix(text: &str) -> Option<Prefix> {
    let text = text.replace([':', '-', '.', '"'], "");
    let (digits, mask) = text.split_once('/').map_or((text.as_str(), None), |(digits, mask)| (digits, Some(mask)));
    if !(2..=12).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let written = 4 * digits.len() as u32;
    let bits = mask.map_or(Some(written), |mask| mask.parse().ok()).filter(|bits| (8..=48).contains(bits))?;
    Some(Prefix { bits, value: u64::from_str_radix(digits, 16).ok()? << (48 - written) >> (48 - bits) })
}

fn entry(line: &str) -> Option<(Prefix, String)> {
    let (digits, name) = line.split_once(is_separator)?;
    let name = long_name(name.trim_start_matches(is_separator));
    let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    Some((prefix(digits)?, unquoted.map_or_else(|| name.to_owned(), |name| name.replace("\"\"", "\""))))
}

/// The full vendor name. Wireshark gives a one-word name first, and the full name after a tab. Its older files have the
/// full name as a comment.
fn long_name(names: &str) -> &str {
    match names.split_once('\t').or_else(|| names.split_once("  # ")) {
        Some((short, long)) if !short.trim().contains(' ') => {
            let long = long.trim_start().trim_start_matches("# ");
            long.split('\t').next().unwrap_or(long).trim()
        }
        _ => names,
    }
}

/// The digits before a marker such as `(hex)`, and the name after it.
fn ieee_entry<'a>(line: &'a str, marker: &str) -> Option<(&'a str, &'a str)> {
    let (digits, name) = line.split_once(marker)?;
    prefix(digits.trim()).map(|_| (digits.trim(), name.trim()))
}

/// The digits are a whole prefix, or a range such as `6EE000-6EEFFF` within the `block` of the line before.
fn ieee_prefix(block: &str, digits: &str) -> Option<Prefix> {
    let Some((first, last)) = digits.split_once('-') else { return prefix(digits) };
    let common = first.bytes().zip(last.bytes()).take_while(|(first, last)| first == last).count();
    prefix(&format!("{block}{}", first.get(..common)?))
}

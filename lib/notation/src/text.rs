//! Text files as people save them, and escaping of text that is to be shown on a terminal.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::DecoderResult;
pub use encoding_rs::Encoding;

/// The largest text file that is read: a million addresses, one to a line, in UTF-16.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a whole text file through [`decode`], refusing one past [`MAX_FILE_BYTES`].
pub fn read(source: impl Read) -> io::Result<String> {
    decode(&read_bytes(source)?)
}

/// Reads a whole file, refusing one past [`MAX_FILE_BYTES`].
pub fn read_bytes(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
}

/// The encoding that a byte-order mark names, or else the one that a browser would guess.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + (1 << 20))];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    Encoding::for_bom(bytes).map_or_else(|| detector.guess(None, Utf8Detection::Allow), |(encoding, _)| encoding)
}

/// Decodes a text file in the encoding that it seems to have.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    decode_as(bytes, encoding_of(bytes))
}

/// Decodes a text file. The result has `\n` line ends and no invisible marks, and is at most [`MAX_FILE_BYTES`] long.
pub fn decode_as(bytes: &[u8], encoding: &'static Encoding) -> io::Result<String> {
    let mut text = String::with_capacity((3 * bytes.len()).min(MAX_FILE_BYTES as usize) + 16);
    let (result, _) = encoding.new_decoder().decode_to_string_without_replacement(bytes, &mut text, true);
    let refuse = |cause: String| Err(io::Error::new(io::ErrorKind::InvalidData, format!("{cause}: save it as UTF-8")));
    match result {
        _ if text.contains('\0') => {
            refuse("it holds zero bytes, so it is not text, or is UTF-16 with no byte-order mark".to_owned())
        }
        DecoderResult::Malformed(..) => refuse(format!("it has bytes that are not valid {}", encoding.name())),
        DecoderResult::OutputFull => Err(too_large()),
        DecoderResult::InputEmpty => Ok(tidy(&text)),
    }
}

/// The same text with `\n` line ends, plain spaces and no invisible marks.
pub fn tidy(text: &str) -> String {
    // Joined files have a byte-order mark in the middle, web pages leave zero-width spaces, and DOS ends on ^Z.
    let invisible = ['\u{feff}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{1a}'];
    let mut tidied = String::with_capacity(text.len());
    let mut returns = 0;
    for c in text.chars().filter(|c| !invisible.contains(c)) {
        // A line feed ends one line together with up to two carriage returns before it.
        match c {
            '\n' if returns >= 2 => _ = tidied.pop(),
            '\n' if returns == 1 => {}
            '\r' => tidied.push('\n'),
            '\u{a0}' => tidied.push(' '),
            other => tidied.push(other),
        }
        returns = if c == '\r' { returns + 1 } else { 0 };
    }
    tidied
}

/// The lines that are not blank once their `#` comment is removed, each with its number.
pub fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// A control character, or one that changes the direction of the text around it.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that would control a terminal or reorder its line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    text.chars().map(|c| if is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The same JSON, with escapes for the terminal control characters that JSON itself lets through.
pub fn printable_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if is_terminal_control(c) && c > ' ' {
            out.extend(format!("\\u{:04x}", u32::from(c)).chars());
        } else {
            out.push(c);
        }
    }
    out
}

/// Writes a line such as `warning: ...` on standard error, if anyone is still reading it.
pub fn tell(level: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{level}: {}", printable(message));
}

/// A user's text as an error message shows it: quoted, printable and short.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&shortened(text, 60)))
}

/// Lists the first `most` names, and counts the rest.
pub fn listed(names: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(most).map(|name| name.to_string()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// Cuts text to at most `bytes`, marking the cut.
pub fn shortened(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_and_line_end_reads_the_same() {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for bytes in [
            "a\r\nKühl\r\n".as_bytes().to_vec(),
            "\u{feff}a\rKühl\r".as_bytes().to_vec(),
            b"a\nK\xfchl\n".to_vec(),
            utf16("\u{feff}a\r\nKühl\r\n", u16::to_le_bytes),
            utf16("\u{feff}a\nKühl\n", u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "a\nKühl\n");
        }
    }

    #[test]
    fn a_sheet_in_another_countrys_code_page_is_read() {
        for (encoding, text) in [
            (encoding_rs::WINDOWS_1251, "name;owner\nКасса номер три;Отдел продаж\n"),
            (encoding_rs::WINDOWS_1251, "name,mac\nКасса 1,00408c000050\n"),
            (encoding_rs::WINDOWS_1250, "name;owner\nKasa główna;Łukasz Żółć\n"),
            (encoding_rs::SHIFT_JIS, "name,owner\nレジ三番,営業部の担当者\n"),
        ] {
            assert_eq!(decode(&encoding.encode(text).0).unwrap(), text);
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_the_cause() {
        let cause = |bytes: &[u8]| decode(bytes).unwrap_err().to_string();
        assert!(cause(b"a\0\n\0").contains("UTF-16 with no byte-order mark"));
        assert!(cause(b"\xef\xbb\xbfK\xfchl").contains("not valid UTF-8"));
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert_eq!(read(io::repeat(b'1')).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }

    #[test]
    fn escape_sequences_do_not_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\tb\u{202e}"), "a\\u{1b}[2J\\tb\\u{202e}");
        assert_eq!(printable_json("[\n\"ü\u{9b}2J\"]"), "[\n\"ü\\u009b2J\"]");
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!(shortened("üüüüü", 8), "üü...");
    }
}

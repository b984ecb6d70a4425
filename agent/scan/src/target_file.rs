//! Lists of targets as people save them.

use std::net::Ipv4Addr;

use arpscope_notation::{Target, TargetError, text};

/// A bad target, and the line that it is on.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct TargetFileError {
    line: usize,
    cause: TargetError,
}

/// Reads targets that are separated by lines, commas, semicolons or spaces. `#` starts a comment.
pub fn parse_targets(text: &str) -> Result<Vec<Target>, TargetFileError> {
    let mut targets = Vec::new();
    for (line, statement) in text::statements(text) {
        for word in statement.split([',', ';']).flat_map(words) {
            targets.push(word.parse().map_err(|cause| TargetFileError { line, cause })?);
        }
    }
    Ok(targets)
}

/// Splits at spaces and quotes, except for those inside a target such as `a - b` or `NETWORK MASK`.
fn words(cell: &str) -> Vec<String> {
    const JOINERS: [char; 4] = ['-', '–', '/', ':'];
    let mut words: Vec<String> = Vec::new();
    for piece in cell.split(|c: char| c.is_whitespace() || c == '"').filter(|piece| !piece.is_empty()) {
        match words.last_mut() {
            Some(word) if word.ends_with(JOINERS) || piece.starts_with(JOINERS) => word.push_str(piece),
            Some(word) if piece.starts_with("255.") && word.parse::<Ipv4Addr>().is_ok() => {
                word.push(':');
                word.push_str(piece);
            }
            _ => words.push(piece.to_owned()),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_messy_file_reads_as_a_clean_one() {
        let clean = parse_targets("198.18.0.1\n198.18.0.5-198.18.0.9\n198.18.1.0/24\n198.18.2.2\n").unwrap();
        let messy =
            "\u{feff}# tills\r\n\r\n 198.18.0.1 ,198.18.0.5 - 198.18.0.9;;\r\n\"198.18.1.0/24\"\t198.18.2.2 # new";
        assert_eq!(clean.len(), 4);
        assert_eq!(parse_targets(&text::decode(messy.as_bytes()).unwrap()).unwrap(), clean);
    }

    #[test]
    fn a_mask_belongs_to_the_address_before_it_or_is_refused() {
        assert_eq!(parse_targets("198.18.0.8 255.255.255.248 198.18.0.1"), parse_targets("198.18.0.8/29,198.18.0.1"));
        for unclear in ["198.18.0.8,255.255.255.248", "198.18.0.8\n255.255.255.248", "198.18.0.8 0.0.0.7"] {
            assert!(parse_targets(unclear).unwrap_err().to_string().contains("it is a mask"), "{unclear}");
        }
    }

    #[test]
    fn a_bad_target_names_its_line() {
        let error = parse_targets("198.18.0.1\n\n# note\n198.18.0.256\n").unwrap_err().to_string();
        assert!(error.starts_with("line 4: \"198.18.0.256\" is not a target"), "{error}");
    }
}

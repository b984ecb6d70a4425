//! One thing that a machine must have, for a search to find it.

use std::net::IpAddr;

use arpscope_notation::{Mac, name::letters};

use super::words::{Text, Words, address_word, hex_digits};

/// A number of at most so many digits is a machine's number, as in `till 3`, and not a part of a longer one.
const SHORT_NUMBER: usize = 2;
/// Fewer hex digits than this would match a part of nearly any MAC or IPv6 address.
const SHORTEST_HEX: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Term {
    /// A whole MAC, address or version. 198.18.0.5 is never answered with 198.18.0.50.
    Whole(String),
    /// A part of an IPv4 address or a version, such as `.0.50`.
    Dotted(String),
    /// A part of a text, a MAC or an IPv6 address.
    Part(String),
    /// Like `Part`, but the number at the end must match in full: `till3` is not in `till30`.
    PartEndingInNumber(String),
}

pub(super) fn is_short_number(token: &str) -> bool {
    let digits = token.trim_start_matches('#').trim_end_matches([',', '.']);
    (1..=SHORT_NUMBER).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl Term {
    /// A whole MAC or address, perhaps with the punctuation of the sentence that it was copied from.
    pub(super) fn whole(token: &str) -> Option<Self> {
        let parse = |text: &str| {
            let address = text.parse::<IpAddr>().ok().map(address_word);
            text.parse::<Mac>().ok().map(hex_digits).or(address)
        };
        let bare = token.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        parse(token).or_else(|| parse(bare)).map(Self::Whole)
    }

    /// The strictest term that a token can be.
    pub(super) fn strict(token: &str) -> Self {
        if let Some(whole) = Self::whole(token) {
            return whole;
        }
        if token.contains('.') && token.chars().all(|c| c == '.' || c.is_ascii_digit()) {
            return Self::Dotted(token.to_owned());
        }
        let last_word = token.rsplit(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        if is_short_number(last_word) { Self::PartEndingInNumber(letters(token)) } else { Self::Part(letters(token)) }
    }

    pub(super) fn text(&self) -> &str {
        let (Self::Whole(text) | Self::Dotted(text) | Self::Part(text) | Self::PartEndingInNumber(text)) = self;
        text
    }

    pub(super) fn matches(&self, words: &Words) -> bool {
        match self {
            Self::Whole(whole) => words.all().any(|word| word == whole),
            Self::Dotted(part) => words.dotted.iter().any(|number| number.contains(part)),
            Self::Part(part) => words.texts.iter().any(|text| text.letters.contains(part)) || is_in_hex(part, words),
            Self::PartEndingInNumber(part) => {
                words.texts.iter().any(|text| has_numbered(text, part)) || is_in_hex(part, words)
            }
        }
    }
}

fn has_numbered(text: &Text, part: &str) -> bool {
    let mut starts = (0..text.letters.len()).filter(|&start| text.letters[start..].starts_with(part));
    starts.any(|start| !text.splits_number(start) && !text.splits_number(start + part.len()))
}

/// A part of a MAC starts at a whole byte, or is the MAC's end.
fn is_in_hex(part: &str, words: &Words) -> bool {
    let is_in_mac =
        |mac: &String| mac.ends_with(part) || (0..mac.len()).step_by(2).any(|at| mac[at..].starts_with(part));
    part.len() >= SHORTEST_HEX && (words.macs.iter().any(is_in_mac) || words.ipv6.iter().any(|ip| ip.contains(part)))
}

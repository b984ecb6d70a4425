//! The words that a machine can be found by, normalised so that case and punctuation don't matter.

use std::net::IpAddr;

use arpscope_notation::{
    Mac,
    name::{letters, slug},
};

use crate::{Column, Field, MachineView};

/// A text as only its letters and digits, so that `Till 3`, `till-3` and `TILL3` are the same.
#[derive(Debug)]
pub(super) struct Text {
    pub(super) letters: String,
    /// The offsets in `letters` at which the text's words ended.
    word_ends: Vec<usize>,
}

impl Text {
    fn new(text: &str) -> Self {
        let mut letters = String::new();
        let mut word_ends = Vec::new();
        for word in slug(text).split('-') {
            letters.push_str(word);
            word_ends.push(letters.len());
        }
        Self { letters, word_ends }
    }

    /// Whether this offset lies between two digits of one number.
    pub(super) fn splits_number(&self, offset: usize) -> bool {
        let is_digit = |index: usize| self.letters.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
        offset > 0 && is_digit(offset - 1) && is_digit(offset) && !self.word_ends.contains(&offset)
    }
}

/// Everything that one machine can be found by.
#[derive(Debug, Default)]
pub struct Words {
    /// The MACs, each as twelve hex digits.
    pub(super) macs: Vec<String>,
    /// IPv4 addresses, and the dotted numbers in any text, such as a firmware version.
    pub(super) dotted: Vec<String>,
    /// The IPv6 addresses, without their colons.
    pub(super) ipv6: Vec<String>,
    pub(super) texts: Vec<Text>,
}

impl Words {
    /// Starts every [`Self::line`]. Change it along with what a line holds, and stored lines are made again.
    pub const LINE_FORMAT: &str = "#2";

    /// The words of every column of a row.
    pub fn of(row: &MachineView) -> Self {
        let mut words = Self::default();
        words.add_mac(row.mac);
        for &ip in &row.profile.addresses {
            words.add_address(ip);
        }
        for binding in &row.bindings {
            words.add_address(binding.ip.into());
        }
        for column in Column::all().filter(|column| column.is_free_text()) {
            words.add_text(&column.cell("", row));
        }
        // This finds `port 5` on a switch whose ports are bare numbers.
        if let Some(place) = &row.profile.attachment {
            words.add_text(&place.to_string());
        }
        for name in row.profile.address_names.values() {
            words.add_text(name);
        }
        if let Some(name) = &row.profile.known_as {
            words.add_text(name);
        }
        if let Some(device) = &row.profile.device {
            for mac in device.get(Field::OtherMacs).split(' ').filter_map(|mac| mac.parse().ok()) {
                words.add_mac(mac);
            }
            if let Ok(expected) = device.get(Field::Address).parse() {
                words.add_address(expected);
            }
        }
        words
    }

    fn add_mac(&mut self, mac: Mac) {
        self.macs.push(hex_digits(mac));
    }

    /// Adds an address, such as one that the machine once had.
    pub fn add_address(&mut self, ip: IpAddr) {
        let list = if ip.is_ipv4() { &mut self.dotted } else { &mut self.ipv6 };
        list.push(address_word(ip));
    }

    /// Adds a text, such as a name that the machine once had.
    pub fn add_text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let numbers = text.split(|c: char| c != '.' && !c.is_ascii_digit()).map(|run| run.trim_matches('.'));
        self.dotted.extend(numbers.filter(|run| run.contains('.')).map(String::from));
        self.texts.push(Text::new(text));
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        let texts = self.texts.iter().map(|text| &text.letters);
        self.macs.iter().chain(&self.dotted).chain(&self.ipv6).chain(texts).map(String::as_str)
    }

    /// The words of some machines as one line, in which a database can look for a reading's
    /// [`fragments`](super::Reading::fragments).
    pub fn line<'a>(machines: impl IntoIterator<Item = &'a Self>) -> String {
        let mut words: Vec<&str> = machines.into_iter().flat_map(Self::all).filter(|word| !word.is_empty()).collect();
        words.sort_unstable();
        words.dedup();
        format!("{} {} ", Self::LINE_FORMAT, words.join(" "))
    }
}

pub(super) fn hex_digits(mac: Mac) -> String {
    mac.to_string().replace(':', "")
}

pub(super) fn address_word(ip: IpAddr) -> String {
    if ip.is_ipv4() { ip.to_string() } else { letters(&ip.to_string()) }
}

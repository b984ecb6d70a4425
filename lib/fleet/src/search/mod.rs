//! Finding machines by any part of any column. `whohas`, the Site page, the Search page and the API all use this.
//!
//! A typed search can be read in several ways. The readings are tried in turn, the strictest first, and the first that
//! finds anything gives the answer.

mod term;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;

use arpscope_api::ClusterName;
use arpscope_notation::name::letters;

use self::term::{Term, is_short_number};
pub use self::words::Words;
use crate::{Column, Field, Profile};

/// The most words in a search. Further words are ignored.
const MAX_TOKENS: usize = 12;
/// The prefixes that `-o name` prints before a name.
const RESOURCE_PREFIXES: [&str; 4] = ["device.edge.arpscope.dev/", "device/", "node/", "pod/"];
/// The labels that a sticker or a ticket has before a value, besides the names of the columns.
const LABELS: [&str; 7] = ["macaddress", "ip", "ipaddress", "ipv4", "ipv6", "sn", "hwaddr"];

/// A part of the fleet that some words of a search name. The other words are looked for only there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Within {
    /// The Site of this name.
    Site(String),
    /// The Sites of the EdgeCluster of this name.
    Cluster(String),
}

impl Within {
    fn name(&self) -> &str {
        let (Self::Site(name) | Self::Cluster(name)) = self;
        name
    }

    fn includes(&self, site: &str) -> bool {
        match self {
            Self::Site(name) => name == site,
            Self::Cluster(name) => ClusterName::of(site) == Some(name),
        }
    }
}

/// One way to read what was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    within: Option<Within>,
    terms: Vec<Term>,
}

impl Reading {
    /// Where this reading looks, unless that is everywhere.
    pub fn within(&self) -> Option<&Within> {
        self.within.as_ref()
    }

    /// Whether this reading finds a machine at this Site.
    pub fn finds(&self, site: &str, words: &Words) -> bool {
        self.within().is_none_or(|within| within.includes(site)) && self.terms.iter().all(|term| term.matches(words))
    }

    /// Texts that are all in the [`Words::line`] of any machine that this reading finds. They hold only lower-case
    /// letters, digits, dots and spaces.
    pub fn fragments(&self) -> Vec<String> {
        let fragment = |term: &Term| match term {
            Term::Whole(word) => format!(" {word} "),
            Term::Dotted(part) | Term::Part(part) | Term::PartEndingInNumber(part) => part.clone(),
        };
        self.terms.iter().map(fragment).collect()
    }
}

/// A typed search, with its possible readings.
#[derive(Clone, Debug)]
pub struct Search {
    /// The typed words, without labels.
    tokens: Vec<String>,
    readings: Vec<Reading>,
}

impl Search {
    /// The most characters that a search may have.
    pub const MAX_LENGTH: usize = 200;

    /// `sites` are the names of the Sites that the person may see.
    pub fn new<'a>(typed: &str, sites: impl IntoIterator<Item = &'a str>) -> Self {
        let tokens: Vec<&str> = typed.split_whitespace().filter_map(without_label).take(MAX_TOKENS).collect();
        let mut named = BTreeMap::new();
        for site in sites {
            let cluster = ClusterName::of(site).map(|cluster| Within::Cluster(cluster.to_owned()));
            for within in cluster.into_iter().chain([Within::Site(site.to_owned())]) {
                if let Some(rest) = without_name(&tokens, within.name()) {
                    named.insert(within, rest);
                }
            }
        }
        let mut readings = Vec::new();
        for (within, rest) in named {
            let there = |terms: Vec<Term>| Reading { within: Some(within.clone()), terms };
            readings.extend(interpretations(&rest).into_iter().map(there));
        }
        readings.extend(interpretations(&tokens).into_iter().map(|terms| Reading { within: None, terms }));
        Self { tokens: tokens.into_iter().map(String::from).collect(), readings }
    }

    /// The readings, in the order in which to try them.
    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    /// Keeps the items that the search finds. `describe` gives an item's Site and words.
    pub fn narrow<'a, T>(&self, items: &mut Vec<T>, describe: impl Fn(&T) -> (&'a str, Words)) {
        let described: Vec<(&str, Words)> = items.iter().map(describe).collect();
        let finds_any = |reading: &&Reading| described.iter().any(|(site, words)| reading.finds(site, words));
        let reading = self.readings.iter().find(finds_any);
        let mut found = described.iter().map(|(site, words)| reading.is_some_and(|reading| reading.finds(site, words)));
        items.retain(|_| found.next().unwrap_or_default());
    }

    /// Whether what was typed is the whole of one of a machine's names, its asset tag or its serial number.
    pub fn names(&self, profile: &Profile) -> bool {
        let typed = self.tokens.concat();
        let typed = letters(typed.rsplit('/').next().unwrap_or_default());
        let device = profile.device.iter();
        let numbers = device.flat_map(|device| [device.get(Field::AssetTag), device.get(Field::Serial)]);
        let mut names = profile.names().chain(numbers).chain(profile.facts.serial.as_deref());
        names.any(|name| letters(name.rsplit('/').next().unwrap_or(name)) == typed)
    }
}

/// A token without a leading label such as `MAC:`. None if nothing is left.
fn without_label(token: &str) -> Option<&str> {
    let is_label = |word: &str| {
        let word = letters(word);
        let names_column = |column: Column| [column.heading(), column.label()].map(letters).contains(&word);
        LABELS.contains(&word.as_str()) || Column::all().any(names_column)
    };
    let token = RESOURCE_PREFIXES.iter().find_map(|prefix| token.strip_prefix(prefix)).unwrap_or(token);
    let value = match token.split_once([':', '=']) {
        Some((label, value)) if is_label(label) => value,
        _ => token,
    };
    Some(value).filter(|value| !letters(value).is_empty())
}

/// The tokens that remain once a run of them that spells a name is removed. None if there is no such run, or
/// if nothing remains.
fn without_name<'a>(tokens: &[&'a str], name: &str) -> Option<Vec<&'a str>> {
    let name = name.replace(['-', '.', '@'], "");
    (0..tokens.len()).find_map(|start| {
        let mut spelt = String::new();
        for (end, token) in tokens.iter().enumerate().skip(start) {
            spelt.extend(token.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()));
            if spelt == name {
                return Some([&tokens[..start], &tokens[end + 1..]].concat()).filter(|rest| !rest.is_empty());
            }
        }
        None
    })
}

/// The lists of terms that some tokens can mean, the strictest first.
fn interpretations(tokens: &[&str]) -> Vec<Vec<Term>> {
    let phrase = tokens.join(" ");
    // A MAC or an address says which machine is meant, whatever words came along with it.
    if let Some(whole) = Term::whole(&phrase).or_else(|| tokens.iter().find_map(|token| Term::whole(token))) {
        return vec![vec![whole]];
    }
    let mut strict = Vec::<Term>::new();
    let mut loose = Vec::<Term>::new();
    for token in tokens {
        let term = Term::strict(token);
        match strict.last() {
            // In `till 4`, the number belongs to the word before it. Alone, it would match nearly any address or model.
            Some(Term::Part(word)) if is_short_number(token) => {
                let numbered = Term::PartEndingInNumber(format!("{word}{}", letters(token)));
                strict.pop();
                loose.pop();
                strict.push(numbered.clone());
                loose.push(numbered);
            }
            _ => {
                strict.push(match &term {
                    Term::Dotted(number) if !number.starts_with('.') && !number.ends_with('.') => {
                        Term::Whole(number.clone())
                    }
                    other => other.clone(),
                });
                loose.push(match term {
                    Term::PartEndingInNumber(part) if !is_short_number(token) => Term::Part(part),
                    other => other,
                });
            }
        }
    }
    let mut lists = Vec::new();
    if tokens.len() > 1 {
        lists.push(vec![Term::strict(&phrase)]);
    }
    lists.extend([strict, loose]);
    // A MAC may be written in dotted groups of four, as `8c00.0050` is.
    if let [token] = tokens
        && token.split('.').all(|group| group.len() == 4)
    {
        lists.push(vec![Term::Part(letters(token))]);
    }
    // A Device may be named in full, as `namespace/name`.
    if let [token] = tokens
        && let Some((_, name)) = token.split_once('/')
    {
        lists.push(vec![Term::strict(name)]);
    }
    lists.retain(|terms| !terms.is_empty() && terms.iter().all(|term| !term.text().is_empty()));
    lists.dedup();
    lists
}

//! The rules that give a machine its type. `rules.txt` has the built-in ones, and describes their form.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use arpscope_model::{Facts, Label, Machine, Source};
use arpscope_notation::text::{self, quoted};
use wildmatch::WildMatch;

use crate::{
    Announcement,
    announcement::{SelfDescription, TypeMatch},
};

const BUILT_IN: &str = include_str!("rules.txt");
/// The most patterns in a rules file. Every new announcement is matched against them all.
const MAX_PATTERNS: usize = 5000;
/// How many different announcements a classifier caches its result for.
const MAX_CACHED: usize = 4096;

/// A line of a rules file that can't be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct RulesError {
    line: usize,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Vendor,
    Name,
    Model,
    Source,
    Says,
}

const FIELDS: [(&str, Field); 5] = [
    ("vendor", Field::Vendor),
    ("name", Field::Name),
    ("model", Field::Model),
    ("source", Field::Source),
    ("says", Field::Says),
];

#[derive(Debug)]
struct Rule {
    kind: Label,
    /// Every condition must hold, and a condition holds if any of its patterns matches. The patterns are in lower case.
    conditions: Vec<(Field, Vec<Pattern>)>,
}

/// `*` is any text, `?` any character and `%` any digit.
#[derive(Debug)]
struct Pattern {
    glob: WildMatch,
    /// Set if the pattern has a `%`: the pattern with every digit replaced by `%`. This is matched against a value
    /// whose digits have been replaced in the same way.
    digits: Option<WildMatch>,
}

fn mask_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "%")
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        // Quotes are not needed, but people add them.
        let text = text.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']).to_lowercase();
        let before_equals = text.split_once('=').map(|(before, _)| before.trim_end());
        if text.is_empty() || text.contains(char::is_control) {
            Err("a pattern is empty, or has a control character".to_owned())
        } else if before_equals.is_some_and(|before| FIELDS.iter().any(|(name, _)| before.ends_with(name))) {
            Err(format!(
                "{} has a second field in it: join fields with \" & \", and give each alternative a line",
                quoted(&text)
            ))
        } else {
            let digits = text.contains('%').then(|| WildMatch::new(&mask_digits(&text)));
            Ok(Self { glob: WildMatch::new(&text.replace('%', "?")), digits })
        }
    }

    fn matches(&self, value: &str) -> bool {
        self.glob.matches(value) && self.digits.as_ref().is_none_or(|digits| digits.matches(&mask_digits(value)))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        let form = || format!("{} is not a rule, such as \"Camera: model = M30* | P32*\"", quoted(line));
        let spaced = line.replace('\t', " ");
        let (kind, conditions) = spaced.split_once(':').ok_or_else(form)?;
        // A type starts with a capital, so that `payment` is the built-in `Payment`.
        let mut letters = kind.trim().chars();
        let kind: &String = &letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        let kind = Label::new(kind).filter(|kind| kind.chars().all(char::is_alphanumeric)).ok_or_else(form)?;
        let condition = |text: &str| {
            let (name, patterns) = text.split_once('=').ok_or_else(form)?;
            let field = FIELDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
            let unknown = || format!("{} is not vendor, name, model, source or says", quoted(name.trim()));
            Ok((field.ok_or_else(unknown)?.1, patterns.split('|').map(Pattern::parse).collect::<Result<_, _>>()?))
        };
        Ok(Self { kind, conditions: conditions.split(" & ").map(condition).collect::<Result<_, String>>()? })
    }

    fn matches(&self, evidence: &[(Field, String)]) -> bool {
        self.conditions.iter().all(|(field, patterns)| {
            let mut values = evidence.iter().filter(|(of, _)| of == field);
            values.any(|(_, value)| patterns.iter().any(|pattern| pattern.matches(value)))
        })
    }
}

/// The type rules, in the order in which they are tried.
#[derive(Debug)]
pub struct Rules(Vec<Rule>);

impl Default for Rules {
    /// The built-in rules.
    fn default() -> Self {
        Self(parse(BUILT_IN).unwrap_or_default())
    }
}

fn parse(file: &str) -> Result<Vec<Rule>, RulesError> {
    let mut rules = Vec::new();
    let mut patterns = 0;
    for (line, text) in text::statements(file) {
        patterns += text.split(['|', '&']).count();
        if patterns > MAX_PATTERNS {
            return Err(RulesError { line, cause: format!("it is past the limit of {MAX_PATTERNS} patterns") });
        }
        rules.push(Rule::parse(text).map_err(|cause| RulesError { line, cause })?);
    }
    Ok(rules)
}

impl Rules {
    /// The rules in a file, and after them the built-in ones.
    pub fn with_additions(file: &str) -> Result<Self, RulesError> {
        Ok(Self(parse(file)?.into_iter().chain(Self::default().0).collect()))
    }

    fn first_match(&self, evidence: &[(Field, String)]) -> Option<TypeMatch> {
        let rank = self.0.iter().position(|rule| rule.matches(evidence))?;
        Some(TypeMatch { rank, kind: self.0[rank].kind.clone() })
    }

    /// Returns a function that gives a type to a machine that has announced nothing, if its vendor makes only one kind
    /// of device.
    pub fn by_vendor(&self) -> impl FnMut(&str) -> Option<Machine> {
        let mut known: HashMap<String, Option<TypeMatch>> = HashMap::new();
        move |vendor| {
            let type_match = known
                .entry(vendor.to_owned())
                .or_insert_with(|| self.first_match(&[(Field::Vendor, vendor.to_lowercase())]));
            let facts = Facts { kind: Some(type_match.as_ref()?.kind.clone()), ..Facts::default() };
            Some(Machine { facts, ..Machine::default() })
        }
    }

    /// Rebuilds the match that an earlier process may have found for a machine with this type, vendor, name and model.
    /// An earlier rule that matches the vendor, name and model overrides the saved type. The saved type is dropped if
    /// no rule gives it any more.
    pub(crate) fn recall(
        &self,
        kind: Option<&Label>,
        vendor: Option<&str>,
        said: &SelfDescription,
    ) -> Option<TypeMatch> {
        let recalled = kind.and_then(|kind| {
            Some(TypeMatch { rank: self.0.iter().position(|rule| rule.kind == *kind)?, kind: kind.clone() })
        });
        recalled
            .into_iter()
            .chain(self.first_match(&evidence(None, vendor, said)))
            .min_by_key(|type_match| type_match.rank)
    }
}

fn evidence(source: Option<Source>, vendor: Option<&str>, said: &SelfDescription) -> Vec<(Field, String)> {
    let single = [
        (Field::Vendor, vendor),
        (Field::Name, said.facts.name.as_deref()),
        (Field::Model, said.facts.model.as_deref()),
        (Field::Source, source.map(Source::name)),
    ];
    let all = single.into_iter().chain(said.traits.iter().map(|text| (Field::Says, Some(&**text))));
    all.filter_map(|(field, value)| Some((field, value?.to_lowercase()))).collect()
}

/// Applies the rules, and caches the results, because machines repeat their announcements.
#[derive(Debug)]
pub struct Classifier {
    rules: Arc<Rules>,
    /// The cached results, by a keyed hash of the evidence.
    type_matches: HashMap<u64, Option<TypeMatch>>,
    hasher: RandomState,
}

impl Classifier {
    /// A classifier with these rules and an empty cache.
    pub fn new(rules: Arc<Rules>) -> Self {
        Self { rules, type_matches: HashMap::new(), hasher: RandomState::new() }
    }

    /// The classifier's rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Gives an announcement the type of the first rule that matches it and its machine's vendor.
    pub fn classify(&mut self, announcement: &mut Announcement, vendor: Option<&str>) {
        let Announcement { source, said, .. } = &*announcement;
        if self.type_matches.len() >= MAX_CACHED {
            self.type_matches.clear();
        }
        let type_match = self.type_matches.entry(self.hasher.hash_one((source, vendor, said)));
        announcement.type_match =
            type_match.or_insert_with(|| self.rules.first_match(&evidence(Some(*source), vendor, said))).clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `said` is the name, the model and the traits, separated by bars.
    fn type_of(rules: &Rules, vendor: &str, source: Source, said: &str) -> Option<String> {
        let mut parts = said.split('|').map(Label::new);
        let name = parts.next().flatten();
        let model = parts.next().flatten();
        let said = SelfDescription {
            facts: Facts { name, model, ..Facts::default() },
            traits: parts.flatten().collect(),
            ..SelfDescription::default()
        };
        Some(rules.first_match(&evidence(Some(source), Some(vendor), &said))?.kind.to_string())
    }

    #[test]
    fn the_built_in_rules_know_what_shops_and_plants_have_and_guess_nothing() {
        let rules = Rules(parse(BUILT_IN).unwrap());
        for (vendor, source, said, expected) in [
            ("Axis Communications AB", Source::Dhcp, "||AXIS,Dome Camera,M3045-V,9.80.3", Some("Camera")),
            ("Axis Communications AB", Source::Dhcp, "||AXIS,Network Door Controller,A1001,1.65", Some("Building")),
            ("Axis Communications AB", Source::Mdns, "axis-00408c000050", None),
            ("", Source::WsDiscovery, "||NetworkVideoTransmitter", Some("Camera")),
            ("Seiko Epson Corporation", Source::Mdns, "|TM-T88VI", Some("Printer")),
            ("Zebra Technologies Inc", Source::Dhcp, "ZBR4711", Some("Printer")),
            ("Zebra Technologies Inc", Source::Dhcp, "||android-dhcp-13", Some("Computer")),
            ("Zebra Technologies Inc", Source::Ndp, "", None),
            ("Dell Inc.", Source::Dhcp, "till-3||MSFT 5.0", Some("Payment")),
            ("Dell Inc.", Source::Dhcp, "tillman||MSFT 5.0", Some("Computer")),
            ("Dell Inc.", Source::Dhcp, "x", None),
            ("Dell Inc.", Source::Dhcp, "pos01", Some("Payment")),
            ("Dell Inc.", Source::Dhcp, "poste", None),
            ("SonoSite, Inc.", Source::Dhcp, "tilly", None),
            ("Apple, Inc.", Source::Mdns, "|MacBookPro18,1|_ipp._tcp|_airplay._tcp", Some("Computer")),
            ("", Source::Dhcp, "Pixel-8||android-dhcp-14", Some("Phone")),
            ("Verifone", Source::Dhcp, "||android-dhcp-10", Some("Payment")),
            ("Siemens AG", Source::Dcp, "x208|SCALANCE X-200", Some("Network")),
            ("Siemens AG", Source::Lldp, "io||PROFINET|switch", Some("Industrial")),
            ("Rockwell Automation", Source::EtherNetIp, "|PowerFlex 525|CIP device type 150", Some("Industrial")),
            ("", Source::Bacnet, "|BACnet device 123", Some("Building")),
            ("BrightSign LLC", Source::Ndp, "", Some("Media")),
            ("", Source::Lldp, "||telephone", Some("Phone")),
            ("Synology Incorporated", Source::Mdns, "|DS920+|_smb._tcp", Some("Storage")),
            ("", Source::Cdp, "||switch", Some("Network")),
            ("", Source::Lldp, "||access point", Some("Network")),
        ] {
            assert_eq!(type_of(&rules, vendor, source, said).as_deref(), expected, "{vendor} {said}");
        }
    }

    #[test]
    fn added_rules_come_first() {
        let rules = Rules::with_additions("# ours\nscale: Vendor = \"mettler*\"\t&\tname = 'ws%%' | deli*\n").unwrap();
        assert_eq!(type_of(&rules, "Mettler Toledo", Source::Dhcp, "WS01||MSFT 5.0").unwrap(), "Scale");
        assert_eq!(type_of(&rules, "Dell Inc.", Source::Dhcp, "WS01||MSFT 5.0").unwrap(), "Computer");
    }

    #[test]
    fn a_bad_rule_is_told_by_its_line() {
        for (file, cause) in [
            ("\nCamera model = x", "line 2: \"Camera model = x\" is not a rule"),
            ("Camera: colour = red", "\"colour\" is not vendor"),
            ("Camera: model = a |", "a pattern is empty"),
            ("Payment: vendor = dell* | name = lane-??", "has a second field"),
            ("Payment: vendor = dell*&name = lane-??", "has a second field"),
            (&"A: name = a\n".repeat(5001), "line 5001: it is past the limit"),
        ] {
            let error = Rules::with_additions(file).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

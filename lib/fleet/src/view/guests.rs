//! Telling guests from machines that nobody has accounted for.

use std::net::Ipv4Addr;

use arpscope_api::{GuestRule, addresses};
use arpscope_model::Facts;
use arpscope_notation::{AddressSet, Mac};

use crate::MergedBinding;

/// A Site's guest rules.
#[derive(Debug, Default)]
pub(super) struct GuestRules(Vec<ParsedRule>);

#[derive(Debug)]
struct ParsedRule {
    local_mac: Option<bool>,
    addresses: Option<AddressSet>,
    kind: Option<String>,
}

impl ParsedRule {
    fn matches(&self, mac: Mac, facts: &Facts, ip: Option<Ipv4Addr>) -> bool {
        let is_of_kind = |wanted: &String| facts.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case(wanted));
        self.local_mac.is_none_or(|is_local| is_local == mac.is_local())
            && self.addresses.as_ref().is_none_or(|addresses| ip.is_some_and(|ip| addresses.contains(ip)))
            && self.kind.as_ref().is_none_or(is_of_kind)
    }
}

impl GuestRules {
    pub(super) fn new(rules: &[GuestRule]) -> Self {
        // A rule with no field that this release knows would match every machine.
        let understood = rules.iter().filter(|&rule| *rule != GuestRule::default());
        let parse = |rule: &GuestRule| ParsedRule {
            local_mac: rule.local_mac,
            addresses: (!rule.addresses.is_empty()).then(|| addresses(&rule.addresses)),
            kind: rule.kind.clone(),
        };
        Self(understood.map(parse).collect())
    }

    /// Whether a machine matches a rule at each address where it answers or, if there is none, where it last did.
    pub(super) fn admit(&self, mac: Mac, facts: &Facts, bindings: &[&MergedBinding]) -> bool {
        let matches = |ip: Option<Ipv4Addr>| self.0.iter().any(|rule| rule.matches(mac, facts, ip));
        let mut present = bindings.iter().filter(|binding| binding.state.is_present()).peekable();
        if present.peek().is_some() {
            present.all(|binding| matches(Some(binding.ip)))
        } else {
            matches(bindings.iter().max_by_key(|binding| binding.since()).map(|binding| binding.ip))
        }
    }
}

//! The names that one machine gives, and the choice among them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    net::Ipv4Addr,
};

use arpscope_model::{Label, Machine, NameQuality, Source};
use arpscope_notation::Mac;

use super::belief::Belief;
use crate::Announcement;

const MAX_CANDIDATES: usize = 16;
/// For this many seconds, a resumed name is kept although only other sources are heard.
const RESUMED_LIFETIME: i64 = 24 * 3600;

/// The name that one source gives for one address.
#[derive(Debug)]
struct Candidate {
    belief: Belief,
    /// None for a name of the whole machine.
    address: Option<Ipv4Addr>,
    is_chosen: bool,
    /// Another machine gives the same name.
    is_shared: bool,
    /// When the name was resumed from a report, which doesn't say which source gave it.
    resumed_at: Option<i64>,
}

/// What a name is judged against.
#[derive(Clone, Copy)]
pub(super) struct Bearer<'a> {
    pub(super) mac: Mac,
    pub(super) model: Option<&'a str>,
}

impl Bearer<'_> {
    fn quality(self, name: &str) -> NameQuality {
        NameQuality::of_host_name(name, Some(self.mac), self.model)
    }
}

impl Candidate {
    fn new(name: Label, source: Source, address: Option<Ipv4Addr>, is_chosen: bool) -> Self {
        Self { belief: Belief::new(name, source), address, is_chosen, is_shared: false, resumed_at: None }
    }

    /// A sort key, the best first. The protocol decides only between names of one quality.
    fn rank(&self, bearer: Bearer<'_>) -> impl Ord + use<> {
        let quality = match bearer.quality(&self.belief.value) {
            NameQuality::Host if self.is_chosen => NameQuality::Chosen,
            NameQuality::Host if self.is_shared => NameQuality::Generic,
            quality => quality,
        };
        (Reverse(quality), self.is_shared, self.belief.source, self.address)
    }
}

#[derive(Debug, Default)]
pub(super) struct Names(Vec<Candidate>);

impl Names {
    pub(super) fn resumed(machine: &Machine, likely_source: Source, now: i64) -> Self {
        let has_mdns = machine.sources.iter().any(|source| source == Source::Mdns);
        // Only a name that a person typed has a space.
        let whole = machine.facts.name.iter().map(|name| match has_mdns && name.contains(' ') {
            true => Candidate::new(name.clone(), Source::Mdns, None, true),
            false => Candidate::new(name.clone(), likely_source, None, false),
        });
        let source = if has_mdns { Source::Mdns } else { likely_source };
        let each = machine.names.iter().map(|(&ip, name)| Candidate::new(name.clone(), source, Some(ip), false));
        let all = whole.chain(each).take(MAX_CANDIDATES);
        Self(all.map(|candidate| Candidate { resumed_at: Some(now), ..candidate }).collect())
    }

    /// Takes in an announcement's names. `holds` says whether the machine answers for an address. Returns whether any
    /// candidate has changed.
    pub(super) fn hear(
        &mut self,
        announcement: &Announcement,
        bearer: Bearer<'_>,
        holds: &dyn Fn(Ipv4Addr) -> bool,
        now: i64,
    ) -> bool {
        let said = &announcement.said;
        let mut has_changed = false;
        for (name, is_chosen) in [(&said.chosen_name, true), (&said.facts.name, false)] {
            let Some(name) = name else { continue };
            let (source, address) = (announcement.source, announcement.named_address());
            has_changed |= self.drop_resumed(name, source, address, now);
            match self.slot(source, address, is_chosen, holds) {
                Some(Candidate { belief, address: known, resumed_at, .. }) => {
                    has_changed |= address.is_some() && std::mem::replace(known, address) != address;
                    let is_worse = bearer.quality(name) < bearer.quality(&belief.value);
                    let is_better = bearer.quality(name) > bearer.quality(&belief.value);
                    // A DHCP client has one name, so a worse one is a rename all the same.
                    let must_outlast = (is_worse && source != Source::Dhcp) || (said.may_be_alias && !is_better);
                    if belief.value != *name && must_outlast {
                        has_changed |= belief.outlast(name, source, now);
                    } else {
                        *resumed_at = None;
                        has_changed |= belief.hear_from_own_source(name, now);
                    }
                }
                None => has_changed |= self.add(Candidate::new(name.clone(), source, address, is_chosen), holds),
            }
        }
        has_changed
    }

    /// Drops the resumed names that have now been heard from their real source, or whose guessed source seems to be wrong.
    fn drop_resumed(&mut self, name: &Label, source: Source, address: Option<Ipv4Addr>, now: i64) -> bool {
        let is_superseded = |candidate: &mut Candidate| {
            let is_repeated =
                candidate.belief.value == *name && candidate.address.is_none_or(|own| Some(own) == address);
            let is_old = |at: i64| now - at > RESUMED_LIFETIME && candidate.belief.source != source;
            candidate.resumed_at.is_some_and(|at| is_repeated || is_old(at))
        };
        self.0.extract_if(.., is_superseded).count() > 0
    }

    /// The candidate that a name from this source and address takes the place of. A machine that has moved takes its
    /// name along.
    fn slot(
        &mut self,
        source: Source,
        address: Option<Ipv4Addr>,
        is_chosen: bool,
        holds: &dyn Fn(Ipv4Addr) -> bool,
    ) -> Option<&mut Candidate> {
        let of_source = self.0.iter_mut().filter(|known| (known.belief.source, known.is_chosen) == (source, is_chosen));
        let fitting = of_source
            .filter(|known| address.is_none() || known.address == address || !known.address.is_some_and(holds));
        fitting.min_by_key(|known| (known.address != address, known.address))
    }

    fn add(&mut self, candidate: Candidate, holds: &dyn Fn(Ipv4Addr) -> bool) -> bool {
        if self.0.len() == MAX_CANDIDATES {
            self.0.retain(|known| known.address.is_none_or(holds));
        }
        let has_room = self.0.len() < MAX_CANDIDATES;
        if has_room {
            self.0.reserve_exact(1);
            self.0.push(candidate);
        }
        has_room
    }

    /// The name that a source gives.
    pub(super) fn given_by(&self, source: Source) -> Option<&Label> {
        self.0
            .iter()
            .map(|candidate| &candidate.belief)
            .find(|belief| belief.source == source)
            .map(|belief| &belief.value)
    }

    pub(super) fn forget(&mut self, is_forgotten: impl Fn(Source) -> bool) {
        self.0.retain(|candidate| !is_forgotten(candidate.belief.source));
    }

    /// Every name, once.
    pub(super) fn distinct(&self) -> impl Iterator<Item = &Label> {
        let names = || self.0.iter().map(|candidate| &candidate.belief.value);
        names()
            .enumerate()
            .filter(move |&(index, name)| names().position(|first| first == name) == Some(index))
            .map(|(_, name)| name)
    }

    /// Notes which names other machines give too. Returns whether that is news.
    pub(super) fn mark_shared(&mut self, shared: &HashSet<Label>) -> bool {
        let mut has_changed = false;
        for candidate in &mut self.0 {
            let is_shared = shared.contains(&candidate.belief.value);
            has_changed |= std::mem::replace(&mut candidate.is_shared, is_shared) != is_shared;
        }
        has_changed
    }

    pub(super) fn best(&self, bearer: Bearer<'_>) -> Option<&Label> {
        match &self.0[..] {
            [only] => Some(&only.belief.value),
            all => all.iter().min_by_key(|candidate| candidate.rank(bearer)).map(|best| &best.belief.value),
        }
    }

    /// The best name of each address. Empty unless some source gives different names to different addresses.
    pub(super) fn by_address(&self, bearer: Bearer<'_>) -> BTreeMap<Ipv4Addr, Label> {
        let mut named: Vec<&Candidate> = self.0.iter().filter(|candidate| candidate.address.is_some()).collect();
        let differ = |a: &Candidate, b: &Candidate| {
            (a.belief.source, a.is_chosen) == (b.belief.source, b.is_chosen) && a.belief.value != b.belief.value
        };
        if !named.iter().any(|a| named.iter().any(|b| differ(a, b))) {
            return BTreeMap::new();
        }
        // Of the entries for one address, the last stays in the map.
        named.sort_by_cached_key(|candidate| Reverse(candidate.rank(bearer)));
        named.into_iter().filter_map(|candidate| Some((candidate.address?, candidate.belief.value.clone()))).collect()
    }
}

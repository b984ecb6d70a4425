//! The accepted value of one fact about a machine, with the rules that keep it from flapping.

use arpscope_model::{Label, Source};

/// How many times a fact follows a change from its source at once. A machine that keeps changing a fact has several
/// values for it, rather than a new one.
const FREE_CHANGES: u8 = 2;
/// After this many seconds with no different value, a fact gets its free changes back.
const STABLE_PERIOD: i64 = 24 * 3600;
/// With no free changes left, a new value must be repeated this many seconds later, with no other value in between.
const PERSISTENCE: i64 = 600;

/// A value that differs from the accepted one, and may replace it.
#[derive(Clone, Debug)]
struct Challenger {
    value: Label,
    /// Since when this has been the only value heard.
    since: i64,
}

#[derive(Clone, Debug)]
pub(super) struct Belief {
    pub(super) value: Label,
    pub(super) source: Source,
    /// The value was resumed from a report, which doesn't say which of the machine's sources gave it.
    is_source_guessed: bool,
    free_changes: u8,
    /// When the source last gave a different value.
    contested_at: Option<i64>,
    challenger: Option<Challenger>,
}

impl Belief {
    pub(super) fn new(value: Label, source: Source) -> Self {
        Self {
            value,
            source,
            is_source_guessed: false,
            free_changes: FREE_CHANGES,
            contested_at: None,
            challenger: None,
        }
    }

    pub(super) fn resumed(value: Label, likely_source: Source) -> Self {
        Self { is_source_guessed: true, ..Self::new(value, likely_source) }
    }

    /// Takes in a value, and says whether the fact has changed.
    pub(super) fn hear(belief: &mut Option<Self>, value: &Label, source: Source, now: i64) -> bool {
        match belief {
            Some(belief) if belief.value == *value => {
                belief.source =
                    if std::mem::take(&mut belief.is_source_guessed) { source } else { belief.source.min(source) };
                if source == belief.source {
                    belief.challenger = None;
                }
                false
            }
            Some(belief) if source > belief.source => {
                // The guessed source may never have given this fact.
                belief.is_source_guessed && belief.outlast(value, source, now)
            }
            Some(belief) if source == belief.source => belief.challenge(value, now),
            _ => {
                *belief = Some(Self::new(value.clone(), source));
                true
            }
        }
    }

    /// Takes in a value from the source that gave the accepted one, and says whether the fact has changed.
    pub(super) fn hear_from_own_source(&mut self, value: &Label, now: i64) -> bool {
        if self.value == *value {
            self.challenger = None;
        }
        self.value != *value && self.challenge(value, now)
    }

    /// Clears the challenger, and returns since when `value` has been challenging: `now`, if it is new.
    fn take_challenge_start(&mut self, value: &Label, now: i64) -> i64 {
        match self.challenger.take() {
            Some(challenger) if challenger.value == *value => challenger.since,
            _ => now,
        }
    }

    /// Handles a different value that wins only once nothing else has been heard for a day. Returns whether the fact has
    /// changed.
    pub(super) fn outlast(&mut self, value: &Label, source: Source, now: i64) -> bool {
        let since = self.take_challenge_start(value, now);
        if now - since < STABLE_PERIOD {
            self.challenger = Some(Challenger { value: value.clone(), since });
            return false;
        }
        *self = Self::new(value.clone(), source);
        true
    }

    /// Handles a different value from the fact's own source. Returns whether the fact has changed.
    fn challenge(&mut self, value: &Label, now: i64) -> bool {
        if self.contested_at.replace(now).is_some_and(|at| now - at > STABLE_PERIOD) {
            self.free_changes = FREE_CHANGES;
        }
        let since = self.take_challenge_start(value, now);
        if self.free_changes == 0 && now - since < PERSISTENCE {
            self.challenger = Some(Challenger { value: value.clone(), since });
            return false;
        }
        self.value = value.clone();
        self.free_changes = self.free_changes.saturating_sub(1);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values that the fact takes, where something is said every five minutes.
    fn values(mut belief: Option<Belief>, said: &[(&'static str, Source)]) -> Vec<&'static str> {
        let said = (0..).step_by(300).zip(said);
        said.filter(|&(now, &(text, source))| Belief::hear(&mut belief, &Label::new(text).unwrap(), source, now))
            .map(|(_, &(text, _))| text)
            .collect()
    }

    #[test]
    fn the_better_source_wins_for_good() {
        assert_eq!(values(None, &[("m", Source::Mdns), ("d", Source::Dhcp)].repeat(500)), ["m", "d"]);
    }

    #[test]
    fn a_machine_with_several_names_settles_on_one() {
        assert_eq!(values(None, &["a", "b", "c"].map(|name| (name, Source::Mdns)).repeat(500)), ["a", "b", "c"]);
    }

    #[test]
    fn a_name_that_keeps_changing_is_followed_once_it_persists() {
        let said = ["a", "b", "c", "d", "d", "d"].map(|name| (name, Source::Mdns));
        assert_eq!([values(None, &said[..5]), values(None, &said)], [vec!["a", "b", "c"], vec!["a", "b", "c", "d"]]);
    }

    #[test]
    fn a_resumed_fact_belongs_to_whichever_source_repeats_it() {
        let resumed = || Some(Belief::resumed(Label::new("a").unwrap(), Source::Dhcp));
        assert_eq!(values(resumed(), &[("b", Source::Mdns); 288]), [""; 0]);
        assert_eq!(values(resumed(), &[("b", Source::Mdns); 289]), ["b"]);
        assert_eq!(values(resumed(), &[("a", Source::Mdns), ("b", Source::Mdns)]), ["b"]);
    }
}

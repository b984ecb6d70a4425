//! Verification: probing to find out what an ambiguous frame means.
//!
//! A known MAC at a new address has either moved or taken a second address. A new MAC at an address that is in use has
//! either taken it over or is in conflict. A few broadcasts for the addresses concerned tell which.

use std::{
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_notation::Mac;

use super::table::Table;
use crate::{Probe, bindings::Key};

/// Beyond this many, a frame that contests an address is dropped. The sender's next frame is tried again.
const MAX_VERIFICATIONS: usize = 32;
const ROUNDS: usize = 5;
const ROUND_GAP: Duration = Duration::from_millis(500);
const LAST_WAIT: Duration = Duration::from_secs(1);

/// How many probes are addressed to a MAC that has not answered for itself.
const DIRECT_PROBES: usize = 2;

/// The steps in verifying a contested address. The later steps run only if the first is inconclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Broadcasts, to see who answers.
    First,
    /// Unicast probes for this MAC, which has sent from the address but has not answered. On a bond, another MAC
    /// answers them.
    Direct(Mac),
    /// More broadcasts, after both MACs have answered. A MAC that was only handing the address back is silent by now.
    Second,
}

/// The question that a verification answers about one binding.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Question {
    pub(super) key: Key,
    /// Whether another MAC holds the address.
    pub(super) contested: bool,
    pub(super) step: Step,
    /// The live addresses that the MAC may have left.
    pub(super) former: Vec<Ipv4Addr>,
    /// The address's holder has priority, so this verification goes before those that concern only guests.
    pub(super) is_urgent: bool,
    /// Only frames from after this time count as an answer.
    pub(super) began: Instant,
}

impl Question {
    /// The question of who holds this binding's address, when several MACs may.
    pub(super) fn contest(key: Key, step: Step, is_urgent: bool, began: Instant) -> Self {
        Self { key, contested: true, step, former: Vec::new(), is_urgent, began }
    }
}

#[derive(Debug)]
struct Verification {
    question: Question,
    /// The probes still to send, last first.
    to_ask: Vec<Ipv4Addr>,
    /// When the next probe may go, or the wait after the last is over.
    due: Instant,
}

impl Verification {
    fn is_asking(&self) -> bool {
        !self.to_ask.is_empty()
    }

    /// Whether the last wait has passed. An uncontested verification ends early, once the MAC has answered for all its
    /// former addresses.
    fn is_over(&self, table: &Table, now: Instant) -> bool {
        let Question { key: (_, mac), contested, ref former, began, .. } = self.question;
        let kept_all = || former.iter().all(|&ip| was_heard_after((ip, mac), began, table));
        (!self.is_asking() && self.due <= now) || (!contested && kept_all())
    }
}

pub(super) fn was_heard_after(key: Key, moment: Instant, table: &Table) -> bool {
    table.get(key).is_some_and(|entry| entry.heard() > moment)
}

/// The verifications under way, oldest first.
#[derive(Debug, Default)]
pub(super) struct Verifications(Vec<Verification>);

impl Verifications {
    /// Whether another verification may start. Urgent verifications have a separate quota of the same size.
    pub(super) fn has_room(&self, is_urgent: bool) -> bool {
        self.0.iter().filter(|verification| verification.question.is_urgent == is_urgent).count() < MAX_VERIFICATIONS
    }

    /// Starts a verification. If no probe may be sent, the verification listens for as long as probing would take.
    pub(super) fn start(&mut self, question: Question, may_probe: bool) {
        let mut round = question.former.clone();
        if question.contested && may_probe {
            round.push(question.key.0);
        }
        let due = question.began + if round.is_empty() { ROUND_GAP * ROUNDS as u32 } else { Duration::ZERO };
        let rounds = if let Step::Direct(_) = question.step { DIRECT_PROBES } else { ROUNDS };
        self.0.push(Verification { question, to_ask: round.repeat(rounds), due });
    }

    /// Ends every verification, and returns their unanswered questions.
    pub(super) fn abandon(&mut self) -> Vec<Question> {
        self.0.drain(..).map(|verification| verification.question).collect()
    }

    /// When there is a probe to send.
    pub(super) fn probe_at(&self) -> Option<Instant> {
        self.0.iter().filter(|verification| verification.is_asking()).map(|verification| verification.due).min()
    }

    pub(super) fn poll_probe(&mut self, now: Instant) -> Option<Probe> {
        let asking = self.0.iter_mut().filter(|verification| verification.is_asking());
        let Verification { question, to_ask, due } =
            asking.min_by_key(|next| (now < next.due, !next.question.is_urgent, next.due))?;
        let ip = to_ask.pop()?;
        let per_round = u32::from(question.contested) + question.former.len() as u32;
        *due = now + if to_ask.is_empty() { LAST_WAIT } else { ROUND_GAP / per_round };
        Some(if let Step::Direct(to) = question.step { Probe { ip, to } } else { Probe::broadcast(ip) })
    }

    /// When the next verification ends, if no more frames arrive.
    pub(super) fn timer_at(&self) -> Option<Instant> {
        self.0.iter().filter(|verification| !verification.is_asking()).map(|verification| verification.due).min()
    }

    /// Removes a finished verification, and returns its question. The answer is in the table.
    pub(super) fn poll_finished(&mut self, table: &Table, now: Instant) -> Option<Question> {
        let index = self.0.iter().position(|verification| verification.is_over(table, now))?;
        Some(self.0.remove(index).question)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        inventory::tests::{key, later, start, table_of},
        sim::{ip, mac},
    };

    #[test]
    fn a_contested_address_is_asked_for_five_times_or_only_listened_for() {
        for (may_probe, probes) in [(true, 5), (false, 0)] {
            let mut verifications = Verifications::default();
            let now = start();
            let question = || Question::contest((ip(20), mac(99)), Step::First, false, now.mono);
            verifications.start(question(), may_probe);
            let sent: Vec<Probe> = std::iter::from_fn(|| verifications.poll_probe(now.mono)).collect();
            assert_eq!(sent, vec![Probe::broadcast(ip(20)); probes]);

            let table = table_of([20], now);
            assert_eq!(verifications.poll_finished(&table, now.mono), None);
            assert_eq!(verifications.poll_finished(&table, later(now, 3).mono), Some(question()));
        }
    }

    #[test]
    fn an_answer_at_the_old_address_shows_at_once_that_nothing_moved() {
        let mut verifications = Verifications::default();
        let now = start();
        let mut table = table_of([20], now);
        verifications.start(
            Question {
                key: (ip(21), mac(20)),
                contested: false,
                step: Step::First,
                former: vec![ip(20)],
                is_urgent: false,
                began: now.mono,
            },
            true,
        );
        assert!(verifications.poll_finished(&table, now.mono).is_none());
        table.update(key(20), |entry| entry.on_frame(None, true, later(now, 1)));
        assert!(verifications.poll_finished(&table, later(now, 1).mono).is_some());
    }
}

//! Status conditions whose `lastTransitionTime` moves only when their status does.

use arpscope_notation::text::shortened;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

const MAX_MESSAGE_BYTES: usize = 1024;

/// The condition of this type, if its status is `status`.
pub fn condition<'a>(conditions: &'a [Condition], kind: &str, status: bool) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind && condition.status == status_text(status))
}

fn status_text(status: bool) -> &'static str {
    if status { "True" } else { "False" }
}

/// Builds a new list of conditions against the stored one.
pub struct Conditions<'a> {
    before: &'a [Condition],
    now: Timestamp,
    list: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    /// Starts an empty list. `before` is the stored one, and `now` is the time of any transition.
    pub fn after(before: &'a [Condition], now: Timestamp) -> Self {
        Self { before, now, list: Vec::new() }
    }

    /// Adds a condition. If its status has not changed, the condition keeps its stored transition time.
    pub fn set(&mut self, kind: &str, status: bool, reason: &str, message: &str) {
        let since =
            condition(self.before, kind, status).map_or(Time(self.now), |stored| stored.last_transition_time.clone());
        self.list.push(Condition {
            type_: kind.to_owned(),
            status: status_text(status).to_owned(),
            reason: reason.to_owned(),
            message: shortened(message, MAX_MESSAGE_BYTES).into_owned(),
            last_transition_time: since,
            observed_generation: None,
        });
    }

    /// Sets a condition that is True, with the given reason and message, if there is `trouble`. Otherwise it is False.
    pub fn warn(&mut self, kind: &str, trouble: Option<(&str, String)>) {
        match trouble {
            Some((reason, message)) => self.set(kind, true, reason, &message),
            None => self.set(kind, false, "AsExpected", ""),
        }
    }

    /// Sets `Ready`, which is False while there is `trouble`.
    pub fn ready(&mut self, trouble: Option<(&str, String)>, reason_if_ready: &str) {
        match trouble {
            Some((reason, message)) => self.set("Ready", false, reason, &message),
            None => self.set("Ready", true, reason_if_ready, ""),
        }
    }

    /// The conditions that were set.
    pub fn finish(self) -> Vec<Condition> {
        self.list
    }

    /// The stored list, with each condition that was set replacing the stored one of its type. Use this for a list that
    /// has two writers.
    pub fn finish_keeping_others(mut self) -> Vec<Condition> {
        let mut newer =
            |old: &Condition| Some(self.list.remove(self.list.iter().position(|new| new.type_ == old.type_)?));
        let mut merged: Vec<Condition> =
            self.before.iter().map(|old| newer(old).unwrap_or_else(|| old.clone())).collect();
        merged.append(&mut self.list);
        merged
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    #[test]
    fn the_time_moves_only_with_the_status() {
        let mut list = Vec::new();
        for (second, status, message, expected) in [(1, false, "a", 1), (2, false, "b", 1), (3, true, "", 3)] {
            let mut conditions = Conditions::after(&list, timestamp(second));
            conditions.set("Ready", status, "Reason", message);
            list = conditions.finish_keeping_others();
            assert_eq!((list.len(), list[0].last_transition_time.0), (1, timestamp(expected)));
        }
    }
}

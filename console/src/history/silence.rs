//! What a machine's record keeps of the silences that only some observers reported.

use std::{net::Ipv4Addr, ops::Range};

use serde::{Deserialize, Serialize};

/// How many of a machine's overruled silences are remembered.
const MAX_SILENCES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Silence {
    pub(super) observer: String,
    pub(super) ip: Ipv4Addr,
    pub(super) since: i64,
    pub(super) missed_at: i64,
    /// When the observer heard the machine again.
    pub(super) until: Option<i64>,
}

impl Silence {
    pub(super) fn touches(&self, time: &Range<i64>) -> bool {
        self.since <= time.end && self.until.is_none_or(|until| time.start < until)
    }
}

/// `Overruled` lists the times that one observer missed a machine which another still listed, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Overruled(Vec<Silence>);

impl Overruled {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Silence> {
        self.0.iter()
    }

    pub(super) fn begin(&mut self, observer: &str, ip: Ipv4Addr, last_heard: i64, missed_at: i64) {
        self.0.push(Silence { observer: observer.to_owned(), ip, since: last_heard, missed_at, until: None });
        self.0.drain(..self.0.len().saturating_sub(MAX_SILENCES));
    }

    pub(super) fn end(&mut self, observer: &str, at: i64) {
        for silence in self.0.iter_mut().filter(|silence| silence.observer == observer) {
            silence.until.get_or_insert(at);
        }
    }

    /// Drops the silences that overlap this time, in which the machine is now recorded as away or unobserved.
    pub(super) fn settle(&mut self, time: &Range<i64>) {
        self.0.retain(|silence| !silence.touches(time));
    }
}

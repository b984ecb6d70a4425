//! One observer's journal entries, from when they arrive until they are recorded.
//!
//! A status holds only the latest entries. If their numbers leave a hole, the inbox asks the agent for its backlog, a part
//! at a time, and holds back what comes after the hole. Only what the agent no longer has is given up as lost.

use arpscope_api::{BACKLOG_ANNOTATION, BacklogPart, JOURNAL_LANDMARKS, JOURNAL_LENGTH, Journal, Sequence};
use arpscope_model::Event;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

/// The most entries of a status that are kept for one observer while the database is unavailable. Older ones are
/// dropped, and fetched again from the backlog.
const CAPACITY: usize = 1024;
/// A hole is given up after this many seconds without a part, and after the second figure in any case. Meanwhile nothing
/// later is recorded of the Site.
const PATIENCE: [i64; 2] = [300, 1800];

/// Identifies one journal entry. The time is included because a journal that starts afresh reuses its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(super) number: Sequence,
    pub(super) at: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct NumberedEvent {
    pub(super) position: Position,
    /// The parsed entry. None if it can't be read, as when a newer release wrote it.
    pub(super) entry: Option<Event>,
    /// Whether any entries that were lost just before this one are known to be of no declared Device.
    pub(super) loss_spares_declared: bool,
}

/// The entries that come after a position.
pub(super) fn after(entries: &[NumberedEvent], position: Option<Position>) -> &[NumberedEvent] {
    let Some(position) = position else { return entries };
    match entries.iter().rposition(|entry| entry.position == position) {
        Some(index) => &entries[index + 1..],
        None => {
            let is_older =
                |entry: &NumberedEvent| entry.position.number <= position.number && entry.position.at <= position.at;
            &entries[entries.iter().take_while(|entry| is_older(entry)).count()..]
        }
    }
}

fn numbered<'a>(lines: impl Iterator<Item = <&'a Journal as IntoIterator>::Item>) -> Vec<NumberedEvent> {
    let mut at = 0;
    let entries = lines.map(|(&number, line)| {
        let entry = line.parse().ok();
        at = entry.as_ref().map_or(at, |event: &Event| event.at);
        NumberedEvent { position: Position { number, at }, entry, loss_spares_declared: false }
    });
    entries.collect()
}

/// A change to make to the annotation that asks for the backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    From(Sequence),
    Withdraw,
}

/// The first run of missing entries that may yet arrive.
#[derive(Clone, Copy)]
struct Hole {
    /// The index of the entry after the hole.
    index: usize,
    from: Sequence,
}

#[derive(Debug, Default)]
pub(crate) struct Inbox {
    entries: Vec<NumberedEvent>,
    /// The last entry that is recorded.
    acknowledged: Option<Position>,
    /// Up to this number, an entry that is missing is lost.
    settled: Sequence,
    can_ask: bool,
    /// The number that some reader asks for, and whether that request is done with.
    asked: Option<(Sequence, bool)>,
    /// The part that is on offer. It may come before the entries that show the hole.
    part: Option<BacklogPart>,
    /// When the wait for the current part began, and the wait for the first.
    waiting_since: [Option<i64>; 2],
}

/// The number from which some reader asks for an observer's backlog.
pub(crate) fn asked_of(observer: &ObjectMeta) -> Option<Sequence> {
    observer.annotations.as_ref()?.get(BACKLOG_ANNOTATION)?.parse().ok()
}

impl Inbox {
    /// How many entries are waiting.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The entries that can be recorded now.
    pub(crate) fn ready(&self) -> &[NumberedEvent] {
        &self.entries[..self.hole().map_or(self.entries.len(), |hole| hole.index)]
    }

    /// The time up to which the entries are whole, if later ones are held back.
    pub(crate) fn whole_until(&self) -> Option<i64> {
        self.hole()?;
        self.ready().iter().map(|entry| entry.position).chain(self.acknowledged).map(|position| position.at).max()
    }

    /// History begins with what a status holds, so there is no hole before anything is recorded.
    fn hole(&self) -> Option<Hole> {
        let mut last = self.acknowledged.filter(|_| self.can_ask)?.number;
        self.entries.iter().enumerate().find_map(|(index, entry)| {
            let before = std::mem::replace(&mut last, entry.position.number).max(self.settled);
            (entry.position.number.skipped_after(before) > 0).then_some(Hole { index, from: before.next() })
        })
    }

    /// Adds the entries that are new in this version of an observer's object.
    pub(crate) fn receive(&mut self, journal: &Journal, keeps_backlog: bool) {
        // A well-behaved agent never exceeds this limit. Don't rely on that.
        let listed = numbered(journal.iter().skip(journal.len().saturating_sub(JOURNAL_LENGTH + JOURNAL_LANDMARKS)));
        let last = self.entries.last().map(|entry| entry.position).or(self.acknowledged);
        let new = after(&listed, last);
        if new.first().zip(last).is_some_and(|(first, last)| first.position.number <= last.number) {
            // The journal has started afresh, so the agent has nothing of the former one.
            self.settled = Sequence::default();
        }
        self.entries.extend_from_slice(new);
        let served = self.entries.iter().take_while(|entry| entry.position.number <= self.settled).count();
        self.entries.drain(served..self.entries.len().saturating_sub(CAPACITY).max(served));

        self.can_ask = keeps_backlog;
        self.fill();
    }

    /// Takes in the number that some reader asks for, and the part that the agent serves.
    pub(crate) fn offer(&mut self, asked: Option<Sequence>, part: Option<BacklogPart>) {
        let is_done =
            |from: Sequence| part.as_ref().is_some_and(|part| part.from == from) || self.asked == Some((from, true));
        self.asked = asked.map(|from| (from, is_done(from)));
        self.part = part;
        self.fill();
    }

    /// Takes from the part on offer what the first hole lacks. The part may be one that another reader asked for.
    fn fill(&mut self) {
        let Some((part, hole)) = self.part.as_ref().zip(self.hole()) else { return };
        if hole.index >= CAPACITY || !(part.from..=part.through).contains(&hole.from) {
            return;
        }
        let mut served = numbered(part.entries().range(hole.from..=part.through));
        let mut later = self.entries.split_off(hole.index);
        // A part with nothing in it says that the agent has nothing from there on.
        let through = if served.is_empty() {
            later.last().map_or(part.through, |last| last.position.number)
        } else {
            part.through
        };
        let own = later.extract_if(.., |entry| entry.position.number <= through);
        served.extend(own);
        served.sort_by_key(|entry| entry.position.number);
        served.dedup_by_key(|entry| entry.position.number);
        let mut lost_from = self
            .entries
            .last()
            .map(|entry| entry.position)
            .or(self.acknowledged)
            .map_or(hole.from, |last| last.number.next());
        for entry in &mut served {
            entry.loss_spares_declared = lost_from >= part.declared_from && entry.position.number <= part.through;
            lost_from = entry.position.number.next();
        }
        self.entries.extend(served.into_iter().chain(later));
        self.settled = through;
        self.waiting_since[0] = None;
    }

    /// Takes every missing entry for lost.
    pub(crate) fn give_up(&mut self) {
        self.settled = self.entries.last().map_or(self.settled, |last| last.position.number);
        self.asked = self.asked.map(|(from, _)| (from, true));
    }

    /// The request to make now, if any. Waiting counts only while the agent `is_reachable`.
    pub(crate) fn request(&mut self, is_reachable: bool, now: i64) -> Option<Request> {
        self.fill();
        if !is_reachable || self.hole().is_none() {
            self.waiting_since = [None; 2];
        } else if self
            .waiting_since
            .iter_mut()
            .zip(PATIENCE)
            .any(|(since, limit)| now - *since.get_or_insert(now) > limit)
        {
            self.give_up();
        }
        match (self.hole(), self.asked) {
            // Another reader's request is not replaced before it has been served.
            (_, Some((_, false))) => None,
            (Some(hole), _) => (is_reachable && hole.index < CAPACITY).then_some(Request::From(hole.from)),
            (None, asked) => asked.map(|_| Request::Withdraw),
        }
    }

    /// Notes that a request has been stored.
    pub(crate) fn on_requested(&mut self, request: Request) {
        self.asked = match request {
            Request::From(from) if self.asked.is_some_and(|(asked, _)| asked == from) => self.asked,
            Request::From(from) => Some((from, false)),
            Request::Withdraw => None,
        };
    }

    pub(crate) fn acknowledge(&mut self, position: Position) {
        if self.acknowledged.replace(position) != Some(position) {
            self.entries = after(&self.entries, Some(position)).to_vec();
        }
    }
}

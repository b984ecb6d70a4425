//! Describes each change in one sentence for the log, `recentChanges` and the Events, and numbers the changes for history.
//!
//! Only `recentChanges` gives host names. A name is often a person's, and Kubernetes' built-in `view` role reads Events
//! and logs.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{Erasure, Notice};
use arpscope_model::{Event, Machine, timestamp};
use arpscope_notation::Mac;
use arpscope_scan::Vendors;

use super::{clock::Shift, journal_log::JournalLog, report::Outbox, scanner::News, token_bucket::TokenBucket};

const RECENT: usize = 20;

/// Describes a machine by its MAC and vendor, followed by any name and model that it has.
fn describe_machine(mac: Mac, machine: Option<&Machine>, vendors: &Vendors) -> String {
    let vendor = vendors.lookup(mac);
    let title = machine.and_then(|machine| machine.title(vendor.as_deref()));
    let vendor = vendor.map(|vendor| format!(" ({vendor})"));
    let title = title.map(|title| format!(", {title}"));
    format!("{mac}{}{}", vendor.unwrap_or_default(), title.unwrap_or_default())
}

fn without_name(machine: &Machine) -> Machine {
    let mut machine = machine.clone();
    machine.facts.name = None;
    machine
}

pub(super) struct Journal {
    pub(super) log: JournalLog,
    /// The lines for `recentChanges`, oldest first.
    recent: VecDeque<String>,
    /// The queue of Kubernetes Events. None if the agent sends no Events.
    outbox: Option<Arc<Outbox>>,
    /// Limits the rate of log lines, so that a flood of changes can't fill the log.
    log_lines: TokenBucket,
    /// How many changes were left out of the log since its last line.
    unlogged: u64,
}

impl Journal {
    pub(super) fn new(outbox: Option<Arc<Outbox>>, now: Instant) -> Self {
        Self {
            log: JournalLog::default(),
            recent: VecDeque::new(),
            outbox,
            log_lines: TokenBucket::new(300, 1, Duration::from_secs(1), now),
            unlogged: 0,
        }
    }

    pub(super) fn recent(&self) -> Vec<String> {
        self.recent.iter().cloned().collect()
    }

    pub(super) fn resume_from(&mut self, recent: &[String]) {
        self.recent = recent.iter().cloned().collect();
    }

    /// Takes a machine out of the numbered changes, the recent lines and the Events that wait.
    pub(super) fn erase(&mut self, erasure: &Erasure) {
        self.log.erase(erasure);
        self.recent.retain(|line| erasure.find_in(line).is_none());
        if let Some(outbox) = &self.outbox {
            outbox.retain(|notice| erasure.find_in(&notice.message).is_none());
        }
    }

    /// Corrects the time that each recent line starts with.
    pub(super) fn shift_recent(&mut self, shift: Shift) {
        for line in &mut self.recent {
            if let Some((Ok(time), rest)) =
                line.split_once(' ').map(|(time, rest)| (time.parse::<jiff::Timestamp>(), rest))
            {
                *line = format!("{} {rest}", timestamp(shift.apply(time.as_second())));
            }
        }
    }

    pub(super) fn record(&mut self, news: &News, vendors: &Vendors, now: Instant) {
        for event in &news.events {
            self.log.push(event);
            let named = event.sentence(&news.segment, |mac| describe_machine(mac, news.machines.get(&mac), vendors));
            self.recent.push_back(format!("{} {}: {named}", timestamp(event.at), event.kind()));
            self.recent.drain(..self.recent.len().saturating_sub(RECENT));
            let message = event.sentence(&news.segment, |mac| {
                describe_machine(mac, news.machines.get(&mac).map(without_name).as_ref(), vendors)
            });
            let notice = Notice::of_event(event.kind(), message, timestamp(event.at));
            self.announce(&news.segment, event, notice, now);
        }
    }

    fn announce(&mut self, interface: &str, event: &Event, notice: Notice, now: Instant) {
        let Notice { reason, message, .. } = &notice;
        if self.log_lines.take(1, now) {
            let skipped = Some(std::mem::take(&mut self.unlogged)).filter(|&count| count > 0);
            let ip = event.ip.map(tracing::field::display);
            let mac = event.mac.map(tracing::field::display);
            tracing::info!(reason, interface, ip, mac, skipped, "{message}");
        } else {
            self.unlogged += 1;
        }
        if let Some(outbox) = &self.outbox {
            outbox.push(notice);
        }
    }
}

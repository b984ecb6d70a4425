//! Putting changes into words, once for the log, `recentChanges` and the Events.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::Notice;
use arpscope_model::{Change, ChangeKind, timestamp};
use arpscope_notation::Mac;
use arpscope_scan::Vendors;

use super::{report::Outbox, token_bucket::TokenBucket};

const RECENT: usize = 20;

fn describe(interface: &str, &Change { kind, ip, mac, .. }: &Change, vendors: &Vendors) -> String {
    let who = |mac: Mac| vendors.lookup(mac).map_or_else(|| mac.to_string(), |vendor| format!("{mac} ({vendor})"));
    match kind {
        ChangeKind::FirstSweep { online } => format!("the first sweep of {interface} found {online} addresses in use"),
        ChangeKind::Discovered => format!("{ip} on {interface} is {}", who(mac)),
        ChangeKind::Offline => format!("{ip} on {interface}, {}, stopped answering", who(mac)),
        ChangeKind::Online => format!("{ip} on {interface}, {}, answers again", who(mac)),
        ChangeKind::AddressChanged { from } => format!("{} on {interface} moved from {from} to {ip}", who(mac)),
        ChangeKind::MacChanged { from } => format!("{ip} on {interface} passed from {} to {}", who(from), who(mac)),
        ChangeKind::Conflict { rival } => {
            format!("{ip} on {interface} is claimed by both {} and {}", who(mac), who(rival))
        }
        ChangeKind::ConflictResolved => format!("{ip} on {interface} is no longer contested"),
    }
}

pub(super) struct Journal {
    /// The lines for `recentChanges`, oldest first.
    recent: VecDeque<String>,
    /// None where no Events are sent.
    outbox: Option<Arc<Outbox>>,
    /// Keeps a flood out of the log.
    log_lines: TokenBucket,
    /// Changes left out of the log since its last line.
    unlogged: u64,
}

impl Journal {
    pub(super) fn new(outbox: Option<Arc<Outbox>>, now: Instant) -> Self {
        Self {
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

    pub(super) fn record(&mut self, interface: &str, change: &Change, vendors: &Vendors, now: Instant) {
        let (reason, message) = (change.kind.reason(), describe(interface, change, vendors));
        if self.log_lines.take(1, now) {
            let skipped = Some(std::mem::take(&mut self.unlogged)).filter(|&count| count > 0);
            let (ip, mac) = (!change.ip.is_unspecified()).then_some((change.ip, change.mac)).unzip();
            let (ip, mac) = (ip.map(tracing::field::display), mac.map(tracing::field::display));
            tracing::info!(reason, interface, ip, mac, skipped, "{message}");
        } else {
            self.unlogged += 1;
        }
        self.recent.push_back(format!("{} {reason}: {message}", timestamp(change.at)));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        if let Some(outbox) = &self.outbox {
            outbox.push(Notice::new(reason, message, change.kind.is_warning(), timestamp(change.at)));
        }
    }
}

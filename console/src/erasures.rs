//! The recorder's part in forgetting a machine: it erases the history once, and answers the marker.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use arpscope_api::{Client, ClusterName, Erasure, ErasureOutcome, Historian};
use tokio::time::Instant;

use crate::{
    hub::Hub,
    index::Index,
    now,
    store::{Store, StoredErasure, Writer},
};

const RETRY: Duration = Duration::from_mins(1);
/// Recording waits while SQLite's file is written afresh. Other clusters get at most one part in this many of its time.
const RELAYED_SCRUB_SHARE: u32 = 20;

/// When SQLite's file is written afresh.
struct Scrubs {
    next: Option<Instant>,
    /// The earliest time for a scrub that another cluster's marker calls for.
    relayed_from: Instant,
}

impl Scrubs {
    /// The first is due at once, since an earlier recorder may have left one owing.
    fn new(now: Instant) -> Self {
        Self { next: Some(now), relayed_from: now }
    }

    fn ask(&mut self, is_relayed: bool, now: Instant) {
        let at = if is_relayed { self.relayed_from } else { now };
        self.next = self.next.into_iter().chain([at]).min();
    }

    fn is_due(&self, now: Instant) -> bool {
        self.next.is_some_and(|at| at <= now)
    }

    fn on_tried(&mut self, Range { start, end }: Range<Instant>, has_failed: bool) {
        self.relayed_from = start + (end - start) * RELAYED_SCRUB_SHARE;
        self.next = has_failed.then(|| end + 10 * RETRY);
    }
}

pub(crate) struct Eraser<'a> {
    index: &'a Index,
    store: &'a Store,
    hub: &'a Hub,
    client: &'a dyn Client,
    /// The markers in force, as of the last step.
    erasures: Vec<StoredErasure>,
    scrubs: Scrubs,
    answer_at: Instant,
}

impl<'a> Eraser<'a> {
    pub(crate) fn new(index: &'a Index, store: &'a Store, hub: &'a Hub, client: &'a dyn Client) -> Self {
        let now = Instant::now();
        Self { index, store, hub, client, erasures: Vec::new(), scrubs: Scrubs::new(now), answer_at: now }
    }

    /// The markers of a Site whose machines must not be recorded again from old reports.
    pub(crate) fn of(&self, site: &str) -> impl Iterator<Item = &StoredErasure> {
        self.erasures.iter().filter(move |erasure| erasure.site == site && erasure.is_granted())
    }

    /// The markers that Sites carry.
    fn carried(&self) -> Vec<StoredErasure> {
        let mut carried = Vec::new();
        for (name, site) in self.index.lock().fleet.sites() {
            let cluster = ClusterName::of(name).unwrap_or_default();
            let stored = |marker| StoredErasure {
                site: name.to_owned(),
                marker,
                cluster: Some(cluster.to_owned()),
                outcome: None,
            };
            carried.extend(Erasure::all(site).into_iter().map(stored));
        }
        carried
    }

    async fn erase(&self, erasure: &StoredErasure, writer: &mut Writer) -> anyhow::Result<ErasureOutcome> {
        let site = erasure.site.as_str();
        let is_a_devices =
            self.index.view(site).devices().flat_map(|device| device.spec.macs()).any(|mac| erasure.marker.is_of(mac));
        match self.store.find_erased(erasure).await? {
            _ if is_a_devices => return Ok(ErasureOutcome::Declared),
            Some(mac) if self.store.was_declared(site, mac).await? => return Ok(ErasureOutcome::Declared),
            Some(mac) => writer.erase(site, mac).await?,
            None => return Ok(ErasureOutcome::Unknown),
        }
        Ok(ErasureOutcome::Erased)
    }

    /// Acts on new markers, and drops those that are over. Returns the Sites whose history it has changed.
    pub(crate) async fn step(&mut self, writer: &mut Writer) -> anyhow::Result<BTreeSet<String>> {
        let is_same =
            |one: &StoredErasure, other: &StoredErasure| one.site == other.site && one.marker.id == other.marker.id;
        let carried = self.carried();
        self.erasures = self.store.erasures().await?;
        for erasure in carried.iter().filter(|erasure| erasure.marker.at.as_second() <= now()) {
            if !self.erasures.iter().any(|known| is_same(known, erasure)) {
                self.store.add_erasure(erasure).await?;
                self.erasures.push(erasure.clone());
            }
        }

        let mut concluded = Vec::new();
        for mut erasure in std::mem::take(&mut self.erasures) {
            let is_over = match erasure.cluster {
                Some(_) => !carried.iter().any(|marked| is_same(marked, &erasure)),
                None => erasure.marker.at.as_second() + Erasure::LONGEST.as_secs().cast_signed() < now(),
            };
            let is_new = erasure.outcome.is_none();
            if is_new {
                erasure.outcome = Some(self.erase(&erasure, writer).await?);
            }
            // Once a marker is over, another cluster's reports have lost the machine too.
            if (is_new || is_over) && erasure.is_granted() {
                self.store.owe_scrub().await?;
                self.scrubs.ask(erasure.relayed_from().is_some(), Instant::now());
            }
            if is_new {
                concluded.push(erasure);
            } else if is_over {
                self.store.remove_erasure(&erasure).await?;
            } else {
                self.erasures.push(erasure);
            }
        }
        self.scrub(writer).await;
        for erasure in &concluded {
            self.store.conclude_erasure(erasure).await?;
            tracing::info!(site = erasure.site, outcome = ?erasure.outcome, "acted on a request to forget a machine");
            self.index.lock().refresh_pages(Some(&erasure.site));
            if let Some(cluster) = erasure.relayed_from() {
                self.hub.renew_orders(&ClusterName::new(cluster)).await?;
            }
        }
        let sites = concluded.iter().map(|erasure| erasure.site.clone()).collect();
        self.erasures.append(&mut concluded);
        // A marker moves a machine's times up to its own, which an older marker would take for its return.
        self.erasures.sort_by_key(|erasure| erasure.marker.at);
        self.answer().await;
        Ok(sites)
    }

    async fn scrub(&mut self, writer: &mut Writer) {
        let began = Instant::now();
        if !self.scrubs.is_due(began) {
            return;
        }
        let scrubbed = self.store.scrub(writer).await;
        self.scrubs.on_tried(began..Instant::now(), scrubbed.is_err());
        if let Err(error) = scrubbed {
            tracing::warn!(
                "cannot write the database's file afresh, so it may keep bytes of a forgotten machine: {error:#}"
            );
        }
    }

    /// Answers the markers of this cluster's Sites. A hub answers through the orders of each relay.
    async fn answer(&mut self) {
        for StoredErasure { site, marker, cluster, outcome } in &self.erasures {
            let Some(outcome) = outcome.filter(|_| cluster.as_deref() == Some("") && self.answer_at <= Instant::now())
            else {
                continue;
            };
            let write =
                self.index.lock().fleet.site(site).and_then(|site| marker.answer(site, Historian::Console, outcome));
            if let Some(write) = write
                && let Err(error) = self.client.send(&write).await
            {
                tracing::warn!("{error}, and will try again");
                self.answer_at = Instant::now() + RETRY;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn shops_that_ask_without_pause_get_a_twentieth_of_the_time() {
        let start = Instant::now();
        let (mut scrubs, mut now, mut spent) = (Scrubs::new(start), start, Duration::ZERO);
        while now < start + 2000 * SECOND {
            scrubs.ask(true, now);
            if scrubs.is_due(now) {
                scrubs.on_tried(now..now + 10 * SECOND, false);
                now += 10 * SECOND;
                spent += 10 * SECOND;
            }
            now += SECOND;
        }
        assert_eq!(spent, 100 * SECOND);
    }

    #[test]
    fn the_consoles_own_cluster_does_not_wait_for_the_shops_turn() {
        let start = Instant::now();
        let (mut scrubs, now) = (Scrubs::new(start), start + 10 * SECOND);
        scrubs.on_tried(start..now, false);
        scrubs.ask(true, now);
        assert!(!scrubs.is_due(now));
        scrubs.ask(false, now);
        assert!(scrubs.is_due(now));
    }
}

//! The loop that writes history. The loop keeps no essential state: after any failure it starts again from the
//! database.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    ops::Range,
    time::Duration,
};

use arpscope_api::{Client, ClusterName};
use arpscope_daemon::outcome;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    backlog,
    erasures::Eraser,
    history::{self, Ledger, SiteSnapshot},
    hub::Hub,
    incidents::{self, Casebook},
    index::Index,
    intake::Budget,
    metrics::Metrics,
    notify::Notifier,
    now,
    register::Register,
    store::{Store, Updated, Writer},
    web::Console,
};

/// Sites are added to a transaction until it has this many machines and entries. That bounds both memory and how long a
/// page may have to wait.
const BATCH: usize = 1000;
/// Seconds between the heartbeats that the recorder writes to the database.
const MARK_INTERVAL: i64 = 60;
/// The pause between passes, which lets a burst of changes share a few transactions.
const PAUSE: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(2);

pub(crate) async fn run(console: &Console, client: &dyn Client) {
    let index = &*console.index;
    loop {
        let Err(error) = connect_and_record(console, client).await;
        index.lock().is_recorder = false;
        let cause = format!("{error:#}");
        if index.lock().database_trouble.as_ref() != Some(&cause) {
            tracing::error!("cannot use the database, and will try again: {cause}");
        }
        index.lock().set_database_trouble(Some(cause));
        sleep(RETRY).await;
    }
}

async fn connect_and_record(console: &Console, client: &dyn Client) -> anyhow::Result<Infallible> {
    let Console { index, store, metrics, hub, notifier, .. } = console;
    let mut writer = store.writer().await?;
    stand_by(index, store, &mut writer).await?;
    index.lock().is_recorder = true;
    writer.renew_search_lines().await?;
    let marked_at = store.alive_at().await?;
    index.acknowledge(store.positions().await?);
    Recorder {
        index,
        store,
        metrics,
        hub,
        notifier,
        client,
        writer,
        marked_at,
        due: BTreeMap::new(),
        budgets: HashMap::new(),
        unwatched: HashMap::new(),
        eraser: Eraser::new(index, store, hub, client),
    }
    .run()
    .await
}

/// Waits until no other replica records.
async fn stand_by(index: &Index, store: &Store, writer: &mut Writer) -> anyhow::Result<()> {
    let mut last_change = (0, 0, 0);
    let mut trimmed_at = now();
    while !writer.try_lead().await? {
        store.check(writer).await?;
        index.lock().set_database_trouble(None);
        let latest = (writer.last_change().await?, writer.last_edit().await?, writer.incidents_mark(now()).await?);
        if std::mem::replace(&mut last_change, latest) != latest {
            index.lock().refresh_pages(None);
        }
        if now() - trimmed_at >= MARK_INTERVAL {
            index.acknowledge(store.positions().await?);
            trimmed_at = now();
        }
        sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}

struct Recorder<'a> {
    index: &'a Index,
    store: &'a Store,
    metrics: &'a Metrics,
    hub: &'a Hub,
    notifier: &'a Notifier,
    client: &'a dyn Client,
    writer: Writer,
    /// When a console last had everything recorded.
    marked_at: Option<i64>,
    /// The Sites that need another pass even if nothing changes, each with the time at which that is due.
    due: BTreeMap<String, i64>,
    /// How many more rows each other cluster may add. One that forges changes would otherwise fill the disk for all.
    budgets: HashMap<String, Budget>,
    /// The Sites whose edits may have gone unseen, and since when.
    unwatched: HashMap<String, i64>,
    eraser: Eraser<'a>,
}

impl Recorder<'_> {
    async fn run(mut self) -> anyhow::Result<Infallible> {
        let mut is_first = true;
        let mut kept_no_names = false;
        let mut audiences = Vec::new();
        let mut expire_at = Instant::now();
        loop {
            // A Site that has yet to be read would pass for one that was deleted.
            let are_loaded = !is_first || self.index.lock().clusters.are_loaded();
            if !(are_loaded && self.index.lock().is_in_step()) {
                sleep(PAUSE).await;
                continue;
            }
            self.store.check(&mut self.writer).await?;
            // Expiry comes first, because on a full volume nothing can be recorded until it has made room.
            if expire_at <= Instant::now() {
                let has_more = self.writer.expire(self.store.retention, now()).await?;
                expire_at = Instant::now() + if has_more { Duration::ZERO } else { self.store.retention.interval() };
            }
            self.store.limit_growth(&mut self.writer).await?;
            let began = now();
            // An agent with no journal reports only the current state, so what it saw while no console ran is lost.
            let blind = self.marked_at.filter(|at| began - at > 2 * MARK_INTERVAL).map(|at| at..began);
            let mut sites = self.index.lock().take_unrecorded();
            sites.extend(self.due.extract_if(.., |_, at| *at <= began).map(|(site, _)| site));
            let keeps_no_names = self.index.lock().keeps_no_names(None);
            let has_given_up_names = !std::mem::replace(&mut kept_no_names, keeps_no_names) && keeps_no_names;
            if is_first || blind.is_some() || has_given_up_names {
                sites.extend(self.writer.sites().await?);
                sites.extend(self.index.lock().fleet.sites().map(|(name, _)| name.to_owned()));
            }
            if let Some(since) = self.marked_at.filter(|_| is_first || blind.is_some()) {
                for site in &sites {
                    self.unwatched.entry(site.clone()).or_insert(since);
                }
            }
            sites.extend(self.writer.take_news().await?);
            sites.extend(self.eraser.step(&mut self.writer).await?);
            if std::mem::replace(&mut audiences, self.notifier.audiences()) != audiences || is_first {
                sites.extend(self.writer.sites_with_open_incidents().await?);
            }
            self.record(sites, blind).await?;
            // A database on a full disk can still be read, so only a successful write shows that the trouble is over.
            let had_trouble = self.index.lock().database_trouble.is_some();
            if had_trouble || self.marked_at.is_none_or(|at| (began - at).abs() >= MARK_INTERVAL) {
                self.writer.mark_alive(began).await?;
                self.marked_at = Some(began);
            }
            if std::mem::take(&mut is_first) {
                tracing::info!("recording");
                self.index.lock().set_database_trouble(None);
            }
            sleep(PAUSE).await;
            drop(timeout(Duration::from_secs(1), self.index.changed.notified()).await);
        }
    }

    /// How long a Site must go unrecorded, because its cluster has added too much. Its agents' backlogs keep the changes.
    fn must_wait(&self, site: &str) -> Option<Duration> {
        self.budgets.get(ClusterName::of(site)?)?.debt(Instant::now().into_std())
    }

    /// A Site's register. Its edits count as found until the first pass in which its cluster is heard again.
    fn register(&mut self, site: &str, now: i64) -> Register {
        let register = self.index.register(site, now);
        let since = self.unwatched.remove(site).into_iter().chain(register.unwatched_since).min();
        if let Some(since) = since.filter(|_| register.unwatched_since.is_some()) {
            self.unwatched.insert(site.to_owned(), since);
        }
        Register { unwatched_since: since, ..register }
    }

    fn charge(&mut self, site: &str, rows: usize) {
        let Some(cluster) = ClusterName::of(site) else { return };
        let budget = self.budgets.entry(cluster.to_owned()).or_insert_with(|| self.hub.limits.history());
        budget.spend(rows, Instant::now().into_std());
        if let Some(wait) = self.must_wait(site).filter(|wait| wait.as_secs() >= 60) {
            tracing::warn!(cluster, "a cluster adds too much history, so it is not recorded for the next {wait:.0?}");
        }
    }

    async fn record(&mut self, mut sites: BTreeSet<String>, blind: Option<Range<i64>>) -> anyhow::Result<()> {
        while !sites.is_empty() {
            let mut batch = BTreeMap::<String, SiteSnapshot>::new();
            let mut situations = BTreeMap::new();
            let mut registers = BTreeMap::new();
            let mut size = 0;
            let now = now();
            while size < BATCH
                && let Some(site) = sites.pop_first()
            {
                if let Some(wait) = self.must_wait(&site) {
                    self.unwatched.entry(site.clone()).or_insert(now);
                    self.due.insert(site, now + wait.as_secs().cast_signed() + 1);
                    continue;
                }
                let (mut observed, situation) = self.index.observe(&site, now);
                for erasure in self.eraser.of(&site) {
                    observed.leave_out(&erasure.marker, erasure.cluster.is_some(), now);
                }
                situations.insert(site.clone(), situation);
                registers.insert(site.clone(), self.register(&site, now));
                size += 1 + observed.machines.len();
                size += observed.observers.iter().map(|observer| 1 + observer.entries.len()).sum::<usize>();
                batch.insert(site, observed);
            }
            let (mut history_due, mut incidents_due) = (Vec::new(), Vec::new());
            let record = |site: &str, ledger: &mut Ledger| {
                history_due.push((site.to_owned(), history::record(ledger, &batch[site], blind.clone(), now)));
            };
            let audiences = self.notifier.audiences();
            let mut has_posted = false;
            let review = |site: &str, ledger: &Ledger, casebook: &mut Casebook| {
                let first_seen = |mac| ledger.machines.get(&mac)?.first_seen;
                let again = incidents::review(casebook, &situations[site], first_seen, now);
                let (messages, ask_again) = incidents::announce(casebook, &situations[site], &audiences, now);
                incidents_due.extend([again, ask_again].map(|at| (site.to_owned(), at)));
                has_posted |= !messages.is_empty();
                messages
            };
            let updated = self.writer.update(&batch, &registers, record, review, now).await;
            self.due.retain(|site, _| !batch.contains_key(site));
            for (site, at) in history_due.into_iter().chain(incidents_due).filter_map(|(site, at)| Some((site, at?))) {
                self.due.entry(site).and_modify(|due| *due = at.min(*due)).or_insert(at);
            }
            if has_posted {
                self.notifier.wake();
            }
            if !updated.as_ref().is_ok_and(|updated| updated.written.is_empty()) {
                self.metrics.transactions.with_label_values(&[outcome(updated.is_ok())]).inc();
            }
            let Updated { ledgers, written } = updated?;
            for (site, ledger) in ledgers {
                for event in &ledger.rows.events {
                    self.metrics.changes.with_label_values(&[event.kind().name()]).inc();
                }
                let cursors = ledger.cursors.into_iter();
                self.index.acknowledge(cursors.filter_map(|(name, cursor)| Some((name, cursor.position?))));
                if let Some(&rows) = written.get(&site) {
                    self.charge(&site, rows);
                    self.index.lock().refresh_pages(Some(&site));
                }
            }
            backlog::request(self.index, self.client, self.hub, batch.keys(), now).await;
        }
        Ok(())
    }
}

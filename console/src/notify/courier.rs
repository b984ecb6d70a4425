//! Delivering one receiver's messages. A message leaves the outbox only once it is delivered, so a crash may repeat one, and
//! never loses one.

use std::{sync::Arc, time::Duration};

use arpscope_api::Backoff;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Dispatch,
    file::Receiver,
    output::{Output, Refusal},
    pace::Pace,
};
use crate::{incidents::News, now, store::Posted};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(60) };
/// How often Alertmanager is reminded of what is open. It keeps no alerts through a restart.
const REMIND: Duration = Duration::from_secs(60);

pub(super) struct Courier {
    dispatch: Arc<Dispatch>,
    receiver: Arc<Receiver>,
    pace: Pace,
    failures: u32,
    /// What the database says of the receiver's health. None until that has been written.
    noted: Option<Option<String>>,
    remind_at: Instant,
}

enum Next {
    Pause(Duration),
    /// Waits for a new message, for this long at most.
    Idle(Duration),
}

impl Courier {
    pub(super) fn new(dispatch: Arc<Dispatch>, receiver: Arc<Receiver>) -> Self {
        Self { dispatch, receiver, pace: Pace::default(), failures: 0, noted: None, remind_at: Instant::now() }
    }

    fn name(&self) -> &str {
        &self.receiver.audience.receiver
    }

    pub(super) async fn run(mut self) {
        let mut posted = self.dispatch.notifier.posted.subscribe();
        loop {
            posted.mark_unchanged();
            // The recorder reports what is wrong with the database.
            match self.step().await.unwrap_or(Next::Pause(BACKOFF.first)) {
                Next::Pause(time) => sleep(time).await,
                Next::Idle(time) => drop(timeout(time, posted.changed()).await),
            }
        }
    }

    async fn step(&mut self) -> anyhow::Result<Next> {
        let dispatch = self.dispatch.clone();
        let store = &dispatch.store;
        if self.noted.is_none() {
            let failing = store.failing_receivers().await?.into_iter().find(|failing| failing.name == self.name());
            self.set_failing(failing.map(|failing| failing.cause));
        }
        let is_reminded = matches!(self.receiver.output, Output::Alertmanager(_));
        if is_reminded && self.remind_at <= Instant::now() {
            let standing = store.standing_messages(self.name()).await?;
            if !standing.is_empty() {
                let outcome = self.send(&standing).await;
                self.note_health(outcome.err()).await?;
            }
            self.remind_at = Instant::now() + REMIND;
        }
        let (held, until): (Vec<News>, Vec<i64>) = self.pace.held(now()).into_iter().unzip();
        let Some(next) = store.next_message(self.name(), &held).await? else {
            let released = until.into_iter().min().map(|at| Duration::from_secs((at - now()).max(1).cast_unsigned()));
            let reminder = self.remind_at.saturating_duration_since(Instant::now());
            return Ok(Next::Idle(if is_reminded { reminder } else { released.unwrap_or(REMIND) }));
        };
        let digest =
            (self.receiver.output.is_for_people() && next.message.joins_a_digest()).then_some(next.message.news);
        let batch = match digest {
            Some(news) => store.digest(self.name(), news).await?,
            None => vec![next],
        };
        let refusal = self.send(&batch).await.err();
        let is_finished = refusal.as_ref().is_none_or(|refusal| refusal.is_final);
        store
            .note_attempt(&batch, is_finished.then(now), refusal.as_ref().map(|refusal| refusal.cause.as_str()))
            .await?;
        for posted in &batch {
            dispatch.index.lock().refresh_pages(Some(&posted.message.incident.site));
        }
        if let Some(news) = digest.filter(|_| refusal.is_none()) {
            self.pace.on_sent(news, now());
        }
        self.failures = if is_finished { 0 } else { self.failures.saturating_add(1) };
        let asked_for = refusal.as_ref().map(|refusal| refusal.retry_after).unwrap_or_default();
        self.note_health(refusal).await?;
        let backoff = if is_finished { Duration::ZERO } else { BACKOFF.after(self.failures) };
        Ok(Next::Pause(self.receiver.output.spacing().max(backoff).max(asked_for)))
    }

    async fn send(&self, batch: &[Posted]) -> Result<(), Refusal> {
        let messages = Vec::from_iter(batch.iter().map(|posted| posted.message.clone()));
        let (receiver, url) = (self.receiver.clone(), self.dispatch.notifier.url.clone());
        let sending = tokio::task::spawn_blocking(move || receiver.output.send(&messages, url.as_ref()).map(drop));
        let outcome = sending.await.unwrap_or_else(|_| Err(Refusal::passing("sending was cut short")));
        self.dispatch.tries.with_label_values(&[arpscope_daemon::outcome(outcome.is_ok())]).inc();
        outcome
    }

    fn set_failing(&mut self, cause: Option<String>) {
        let failing = &mut self.dispatch.notifier.roll.lock().failing;
        let name = &self.receiver.audience.receiver;
        if cause.is_some() {
            failing.insert(name.clone())
        } else {
            failing.remove(name)
        };
        self.noted = Some(cause);
    }

    async fn note_health(&mut self, refusal: Option<Refusal>) -> anyhow::Result<()> {
        let cause = refusal.map(|refusal| refusal.cause);
        if self.noted.as_ref() != Some(&cause) {
            match &cause {
                Some(cause) => tracing::warn!(receiver = self.name(), "cannot deliver a message: {cause}"),
                None => tracing::info!(receiver = self.name(), "messages are delivered again"),
            }
            self.dispatch.store.set_failing(self.name(), cause.as_deref(), now()).await?;
            self.set_failing(cause);
            self.dispatch.index.lock().refresh_pages(None);
        }
        Ok(())
    }
}

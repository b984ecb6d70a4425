//! Sending the outbox to the receivers that a file names.
//!
//! Every replica reads the file, and the one that records has a `courier` for each receiver. A courier words a `letter`,
//! and hands it to the receiver's `output`.

mod courier;
mod file;
mod letter;
mod output;
mod pace;
pub(crate) mod trial;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arpscope_notation::text;
use openidconnect::url::Url;
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use tokio::{sync::watch, task::AbortHandle};

use self::{courier::Courier, file::Receiver};
use crate::{incidents::Audience, index::Index, now, store::Store};

/// How often the file is read.
const RELOAD: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Roll {
    /// The receivers in the last good file.
    receivers: Vec<Arc<Receiver>>,
    /// What the last reload found.
    contents: Option<Contents>,
    /// Why the present file is refused.
    refusal: Option<String>,
    /// The receivers that this replica fails to reach.
    failing: BTreeSet<String>,
}

pub(crate) struct Notifier {
    file: Option<PathBuf>,
    /// Where people open the console.
    url: Option<Url>,
    roll: Mutex<Roll>,
    /// Wakes the couriers.
    posted: watch::Sender<()>,
}

/// What the couriers work with.
pub(crate) struct Dispatch {
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) index: Arc<Index>,
    pub(crate) store: Store,
    /// Counts the tries to deliver a message, by their result.
    pub(crate) tries: IntCounterVec,
}

fn read(path: &Path) -> Result<Vec<Arc<Receiver>>, String> {
    parse(path, &contents(path))
}

/// A file's text, or why it can't be read.
type Contents = Result<String, String>;

fn contents(path: &Path) -> Contents {
    std::fs::File::open(path).and_then(text::read).map_err(|error| error.to_string())
}

fn parse(path: &Path, contents: &Contents) -> Result<Vec<Arc<Receiver>>, String> {
    let receivers = contents.as_deref().map_err(String::clone).and_then(file::parse);
    let receivers = receivers.map_err(|cause| format!("cannot use {}: {cause}", path.display()))?;
    Ok(receivers.into_iter().map(Arc::new).collect())
}

/// Reads a file's bytes, for the project's fuzzers. Says whether they are good.
pub(crate) fn accepts(bytes: &[u8]) -> bool {
    text::decode(bytes).is_ok_and(|text| file::parse(&text).is_ok())
}

impl Notifier {
    /// Fails for a bad file, since there is no earlier one to go on with.
    pub(crate) fn new(file: Option<PathBuf>, url: Option<Url>) -> anyhow::Result<Self> {
        let receivers = file.as_deref().map(read).transpose().map_err(anyhow::Error::msg)?.unwrap_or_default();
        Ok(Self { file, url, roll: Mutex::new(Roll { receivers, ..Roll::default() }), posted: watch::Sender::new(()) })
    }

    pub(crate) fn audiences(&self) -> Vec<Audience> {
        self.roll.lock().receivers.iter().map(|receiver| receiver.audience.clone()).collect()
    }

    pub(crate) fn refusal(&self) -> Option<String> {
        self.roll.lock().refusal.clone()
    }

    pub(crate) fn failing_count(&self) -> usize {
        self.roll.lock().failing.len()
    }

    /// Tells the couriers that the outbox has grown.
    pub(crate) fn wake(&self) {
        self.posted.send_replace(());
    }

    /// Reads the file again. Says whether its refusal has changed.
    fn reload(&self) -> bool {
        let Some(path) = &self.file else { return false };
        let contents = contents(path);
        let mut roll = self.roll.lock();
        if roll.contents.as_ref() == Some(&contents) {
            return false;
        }
        let read = parse(path, &contents);
        roll.contents = Some(contents);
        let has_changed = std::mem::replace(&mut roll.refusal, read.clone().err()) != roll.refusal;
        match read {
            Ok(receivers) if receivers != roll.receivers => {
                tracing::info!(receivers = receivers.len(), "read the receivers anew");
                roll.receivers = receivers;
            }
            Err(refusal) if has_changed => tracing::error!("{refusal}. The last good receivers stay"),
            _ => {}
        }
        has_changed
    }
}

/// Forgets the failures of receivers that the file no longer has.
async fn forget_former(dispatch: &Dispatch, receivers: &[Arc<Receiver>]) -> anyhow::Result<()> {
    for failing in dispatch.store.failing_receivers().await? {
        if receivers.iter().all(|receiver| receiver.audience.receiver != failing.name) {
            dispatch.store.set_failing(&failing.name, None, now()).await?;
        }
    }
    Ok(())
}

/// Follows the file for ever, and keeps a courier for each receiver while this replica records.
pub(crate) async fn run(dispatch: &Arc<Dispatch>) {
    let notifier = &dispatch.notifier;
    let mut couriers = BTreeMap::<String, (Arc<Receiver>, AbortHandle)>::new();
    let mut tidied_for = None;
    loop {
        if notifier.reload() {
            dispatch.index.lock().refresh_pages(None);
        }
        let is_recorder = dispatch.index.lock().is_recorder;
        let wanted = if is_recorder { notifier.roll.lock().receivers.clone() } else { Vec::new() };
        for (name, (_, task)) in couriers.extract_if(.., |_, (receiver, _)| !wanted.contains(receiver)) {
            task.abort();
            notifier.roll.lock().failing.remove(&name);
        }
        for receiver in &wanted {
            couriers.entry(receiver.audience.receiver.clone()).or_insert_with(|| {
                (receiver.clone(), tokio::spawn(Courier::new(dispatch.clone(), receiver.clone()).run()).abort_handle())
            });
        }
        if is_recorder && tidied_for.as_ref() != Some(&wanted) && forget_former(dispatch, &wanted).await.is_ok() {
            tidied_for = Some(wanted);
        }
        tokio::time::sleep(RELOAD).await;
    }
}

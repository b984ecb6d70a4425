//! When the checkpoint is written: after a change, at most once a minute unless a machine is forgotten, and on exit.

use std::{io, path::PathBuf, time::Duration};

use arpscope_api::safety::Fallback;
use arpscope_daemon::outcome;
use prometheus::IntCounterVec;
use tokio::sync::{Notify, watch};

use super::Checkpoint;

/// The shortest time between two writes. Edge nodes often run from SD cards, which wear out.
const MIN_GAP: Duration = Duration::from_mins(1);

pub(in crate::agent) struct CheckpointWriter {
    pub(in crate::agent) folder: PathBuf,
    pub(in crate::agent) dry_run: bool,
    /// The [`Checkpoint::digest`] of the checkpoint on the disk.
    pub(in crate::agent) saved: Option<u64>,
    pub(in crate::agent) writes: IntCounterVec,
}

impl CheckpointWriter {
    /// Runs until `stop`. `current` makes a checkpoint, and `changed` signals when the checkpoint may have changed.
    /// `urgent` ends the wait between two writes.
    pub(in crate::agent) async fn run(
        mut self,
        current: impl Fn() -> Option<Checkpoint>,
        mut changed: watch::Receiver<()>,
        urgent: &Notify,
        stop: impl Future<Output = ()>,
    ) {
        // A checkpoint with no settings is not worth the one write that a minute allows.
        let current = || current().filter(|checkpoint| checkpoint.settings != Fallback::default());
        let mut stop = std::pin::pin!(stop);
        let mut not_before = tokio::time::Instant::now();
        loop {
            let due = async {
                drop(tokio::time::timeout_at(not_before, urgent.notified()).await);
                changed.changed().await
            };
            tokio::select! {
                biased;
                () = &mut stop => break,
                Ok(()) = due => {}
            }
            if let Some(checkpoint) = current().filter(|checkpoint| Some(checkpoint.digest()) != self.saved) {
                not_before = tokio::time::Instant::now() + MIN_GAP;
                // A sweep advances without signalling `changed`, so look again if its place must be saved.
                let needs_place = checkpoint.needs_place;
                if !self.save(checkpoint).await || needs_place {
                    changed.mark_changed();
                }
            }
        }
        // Even if nothing else has changed, this records when each device that is present was last seen.
        if let Some(checkpoint) = current() {
            self.save(checkpoint).await;
        }
    }

    /// Writes the checkpoint. Returns true on success.
    async fn save(&mut self, checkpoint: Checkpoint) -> bool {
        let digest = checkpoint.digest();
        let folder = self.folder.clone();
        if self.dry_run {
            tracing::info!(folder = %folder.display(), "dry run: would write the checkpoint");
        } else {
            let result = tokio::task::spawn_blocking(move || checkpoint.save(&folder)).await;
            let result = result.map_err(io::Error::other).flatten();
            self.writes.with_label_values(&[outcome(result.is_ok())]).inc();
            if let Err(error) = result {
                tracing::warn!(%error, folder = %self.folder.display(), "cannot write the checkpoint; scanning goes on");
                return false;
            }
        }
        self.saved = Some(digest);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::agent::checkpoint::tests::VERSION_2;

    #[tokio::test(start_paused = true)]
    async fn it_is_written_only_on_change_at_most_once_a_minute_and_on_exit() {
        let (folder, (sender, changed)) = (tempfile::tempdir().unwrap(), watch::channel(()));
        let writes = arpscope_daemon::Registry::new("test").counter("writes", "Writes.", &["result"]);
        let writer =
            CheckpointWriter { folder: folder.path().to_owned(), dry_run: false, saved: None, writes: writes.clone() };
        let checkpoint = RefCell::new(Checkpoint::read(VERSION_2.as_bytes()).unwrap());
        let an_hour = async {
            for second in 0..3600 {
                checkpoint.borrow_mut().default_interface = Some(format!("eth{}", second.min(150)));
                checkpoint.borrow_mut().segments.get_mut("eth0").unwrap().bindings[0].last_seen += 1;
                sender.send_replace(());
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            assert_eq!(writes.with_label_values(&["success"]).get(), 4);
        };
        writer.run(|| Some(checkpoint.borrow().clone()), changed, &Notify::new(), an_hour).await;
        assert_eq!(Checkpoint::load(folder.path(), false), Some(checkpoint.into_inner()));
    }
}

//! The checkpoint: settings and inventory on disk, for a restart with no API server.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arpscope_api::Report;
use arpscope_daemon::outcome;
use prometheus::IntCounterVec;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::settings::Kept;

/// Raise it only with a migration: every release reads every earlier one's checkpoint.
const VERSION: u32 = 1;
const FILE: &str = "checkpoint.json";
/// Several times the largest report.
const MAX_BYTES: u64 = 8 << 20;
/// Edge nodes often run from SD cards.
const MIN_GAP: Duration = Duration::from_mins(1);

/// What the file holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    version: u32,
    pub(super) settings: Kept,
    pub(super) default_interface: Option<String>,
    pub(super) report: Arc<Report>,
}

impl Checkpoint {
    pub(super) fn new(settings: Kept, default_interface: Option<String>, report: Arc<Report>) -> Self {
        Self { version: VERSION, settings, default_interface, report }
    }

    pub fn read(source: impl Read) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let mut json = Vec::new();
        source.take(MAX_BYTES).read_to_end(&mut json)?;
        match serde_json::from_slice::<Header>(&json)?.version {
            VERSION => Ok(serde_json::from_slice(&json)?),
            other => Err(io::Error::other(format!("it is of version {other}, and this agent knows version {VERSION}"))),
        }
    }

    /// Reads the folder's checkpoint. One that can't be read is set aside, unless this is a dry run.
    pub(super) fn load(folder: &Path, dry_run: bool) -> Option<Self> {
        let (path, aside) = (folder.join(FILE), folder.join(format!("{FILE}.damaged")));
        let error = match File::open(&path).and_then(Self::read) {
            Ok(checkpoint) => return Some(checkpoint),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => error,
        };
        let kept_as = (!dry_run && fs::rename(&path, &aside).is_ok()).then(|| aside.display().to_string());
        tracing::warn!(%error, kept_as, "the checkpoint is damaged, so the agent starts without it");
        None
    }

    /// Replaces the file in one step: after a crash at any point, it is the old one or the new.
    fn save(&self, folder: &Path) -> io::Result<()> {
        let draft = folder.join(format!("{FILE}.new"));
        fs::create_dir_all(folder)?;
        let written = File::create(&draft).and_then(|mut file| {
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_all()
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(&draft, folder.join(FILE))?;
        File::open(folder)?.sync_all()
    }
}

/// Writes checkpoints only on change, and at most once a minute.
pub(super) struct Keeper {
    pub(super) folder: PathBuf,
    pub(super) dry_run: bool,
    pub(super) saved: Option<Checkpoint>,
    pub(super) latest: watch::Receiver<Option<Checkpoint>>,
    pub(super) writes: IntCounterVec,
}

impl Keeper {
    /// Runs until `stop`, and then saves what has changed since the last write.
    pub(super) async fn run(mut self, stop: impl Future<Output = ()>) {
        let keep_up = async {
            loop {
                if self.save_if_changed().await {
                    tokio::time::sleep(MIN_GAP).await;
                } else if self.latest.changed().await.is_err() {
                    return;
                }
            }
        };
        tokio::select! {
            () = stop => {}
            () = keep_up => {}
        }
        self.save_if_changed().await;
    }

    /// Says whether it tried.
    async fn save_if_changed(&mut self) -> bool {
        let latest = self.latest.borrow_and_update().clone();
        // Before there are settings there is nothing worth the one write that this minute allows.
        let worth_saving = |it: &Checkpoint| it.settings != Kept::default() && self.saved.as_ref() != Some(it);
        let Some(checkpoint) = latest.filter(worth_saving) else { return false };
        if self.dry_run {
            tracing::info!(folder = %self.folder.display(), "dry run: would write the checkpoint");
            self.saved = Some(checkpoint);
            return true;
        }
        let folder = self.folder.clone();
        let result = tokio::task::spawn_blocking(move || checkpoint.save(&folder).map(|()| checkpoint)).await;
        let result = result.map_err(io::Error::other).flatten();
        self.writes.with_label_values(&[outcome(result.is_ok())]).inc();
        match result {
            Ok(checkpoint) => self.saved = Some(checkpoint),
            Err(error) => {
                tracing::warn!(%error, folder = %self.folder.display(), "cannot write the checkpoint; scanning goes on")
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users have this on their disks. It must open for as long as there is an arpscope.
    const VERSION_1: &str = r#"{"version": 1, "defaultInterface": "eth0",
        "settings": {"inForce": {"scan": {"rate": 5, "exclude": ["198.18.0.7"]}, "hash": "3f2a9c1e07bd", "rateShare": 4,
                                 "hasSite": true, "awaitsSite": false}, "rejected": {"rate": 500}},
        "report": {"interfaces": {"eth0": {"devices": {"198.18.0.50":
            {"mac": "00:40:8c:00:00:50", "state": "Online", "since": "2026-01-05T09:30:00Z"}}}}}}"#;

    #[test]
    fn version_1_opens_whole() {
        let checkpoint = Checkpoint::read(VERSION_1.as_bytes()).unwrap();
        assert_eq!(serde_json::json!(checkpoint), serde_json::from_str::<serde_json::Value>(VERSION_1).unwrap());
    }

    #[test]
    fn a_damaged_or_newer_file_is_set_aside() {
        for text in ["", &VERSION_1[..100], &VERSION_1.replacen('1', "2", 1)] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(FILE), text).unwrap();
            assert_eq!(Checkpoint::load(folder.path(), false), None);
            assert_eq!(fs::read_to_string(folder.path().join("checkpoint.json.damaged")).unwrap(), text);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_is_written_only_on_change_and_at_most_once_a_minute() {
        let (folder, (sender, latest)) = (tempfile::tempdir().unwrap(), watch::channel(None));
        let writes = arpscope_daemon::Registry::new("test").counter("writes", "Writes.", &["result"]);
        let keeper =
            Keeper { folder: folder.path().to_owned(), dry_run: false, saved: None, latest, writes: writes.clone() };
        let mut checkpoint = Checkpoint::read(VERSION_1.as_bytes()).unwrap();
        keeper
            .run(async {
                for second in 0..3600 {
                    checkpoint.default_interface = Some(format!("eth{}", second.min(150)));
                    sender.send_replace(Some(checkpoint.clone()));
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            })
            .await;
        assert_eq!(writes.with_label_values(&["success"]).get(), 4);
        assert_eq!(Checkpoint::load(folder.path(), false), Some(checkpoint));
    }
}

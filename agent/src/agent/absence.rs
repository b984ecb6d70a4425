//! Working out until when an earlier agent was watching. On a quiet LAN that agent wrote nothing, perhaps for days.

use std::{
    convert::Infallible,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::{Mode, OFlags};

use super::clock;

const MARK_INTERVAL: Duration = Duration::from_secs(2);

/// An empty file in memory, whose time of change says when the agent last ran. A pod's `/dev/shm` outlives its
/// containers, and touching a file there wears no disk.
pub(super) struct Mark(PathBuf);

impl Mark {
    /// The mark of the agent that keeps its state in this folder.
    pub(super) fn of(state_dir: &Path) -> Self {
        let folder = std::path::absolute(state_dir).unwrap_or_else(|_| state_dir.to_owned());
        Self(format!("/dev/shm/arpscope-{}", arpscope_api::digest(&folder.to_string_lossy())).into())
    }

    /// When the mark was last touched, unless it is another user's.
    pub(super) fn time(&self) -> Option<i64> {
        let metadata = fs::symlink_metadata(&self.0).ok()?;
        (metadata.is_file() && metadata.uid() == rustix::process::geteuid().as_raw()).then(|| metadata.mtime())
    }

    /// Touches the mark for ever. Without a mark, an absence is only dated less closely, so a failure is ignored.
    pub(super) async fn keep(&self) -> Infallible {
        let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(&self.0, flags, Mode::RUSR | Mode::WUSR).map(File::from);
        loop {
            if let Ok(file) = &file {
                drop(file.set_modified(SystemTime::from(clock::now())));
            }
            tokio::time::sleep(MARK_INTERVAL).await;
        }
    }

    /// Removes the mark, after a last checkpoint has taken its place.
    pub(super) fn remove(&self) {
        drop(fs::remove_file(&self.0));
    }
}

/// What is known of when the earlier agent stopped.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Predecessor {
    /// The latest time in the checkpoint or the backlog.
    pub(super) saved_at: Option<i64>,
    /// The time of its mark.
    pub(super) marked_at: Option<i64>,
    /// When it handed its port over to this agent, in a rolling upgrade.
    pub(super) handed_over_at: Option<i64>,
}

impl Predecessor {
    /// The time up to which all that the earlier agent saw is in this agent's own files.
    pub(super) fn kept_until(self) -> Option<i64> {
        self.saved_at.map(|saved_at| saved_at.max(self.marked_at.unwrap_or(saved_at)))
    }

    /// The time up to which all that the earlier agent saw is known, in files or in the status. `last_change` is the
    /// status's latest time, and `reporting_until` a time up to which the controller vouches for it, if it has stopped.
    pub(super) fn known_until(self, last_change: Option<i64>, reporting_until: Option<i64>) -> Option<i64> {
        // What an agent that had stopped reporting had yet to send has gone with its pod.
        let handed_over_at = self.handed_over_at.filter(|_| reporting_until.is_none());
        let earliest = self.kept_until().max(last_change)?;
        // The mark is exact, whereas the controller may have noticed late.
        let by_others = reporting_until.max(handed_over_at).filter(|_| self.marked_at.is_none());
        Some(earliest.max(by_others.unwrap_or(earliest)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_day_is_no_absence() {
        let (quiet_since, none) = (Some(0), Predecessor::default());
        for (predecessor, reporting_until, expected) in [
            (Predecessor { saved_at: Some(0), marked_at: Some(86_398), ..none }, None, 86_398),
            (Predecessor { saved_at: Some(0), marked_at: Some(86_398), ..none }, Some(90_000), 86_398),
            (Predecessor { handed_over_at: Some(86_400), ..none }, None, 86_400),
            (Predecessor { handed_over_at: Some(86_400), ..none }, Some(50_000), 50_000),
            (Predecessor { saved_at: Some(0), ..none }, Some(86_340), 86_340),
        ] {
            assert_eq!(predecessor.known_until(quiet_since, reporting_until), Some(expected));
        }
        assert_eq!(none.known_until(None, Some(5)), None, "no agent has ever run here");
    }
}

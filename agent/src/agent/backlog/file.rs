//! The backlog on disk, so that it outlives the agent's container.
//!
//! The file has a line of JSON for each change, after one that says from where the declared Devices' changes are whole.
//! New changes are appended. It is written afresh only when it has grown to twice what is kept, or an old line must change.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use arpscope_api::Sequence;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Backlog, Entry, LATEST, OLDER};
use crate::agent::token_bucket::TokenBucket;

const FILE: &str = "backlog.jsonl";
const MAX_LINES: usize = 2 * (LATEST + OLDER);
/// The most bytes that are read, which is enough for [`MAX_LINES`] of the longest changes.
const MAX_BYTES: u64 = 16 << 20;
/// The bytes that may be written at once, and in each minute after that. A flood of changes must not wear out an SD card.
const BURST: usize = 8_000_000;
const A_MINUTE: usize = 600_000;
/// The wait after a write has failed.
const RETRY: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    version: u32,
    declared_from: Sequence,
}

/// What the file holds.
#[derive(Clone, Copy)]
struct Saved {
    edition: u64,
    through: Sequence,
    lines: usize,
}

/// Bytes to write.
struct Update {
    bytes: Vec<u8>,
    is_whole: bool,
    saved: Saved,
}

fn add_line(bytes: &mut Vec<u8>, value: &impl Serialize) {
    bytes.extend(serde_json::to_vec(value).unwrap_or_default());
    bytes.push(b'\n');
}

pub(in crate::agent) struct BacklogFile {
    path: PathBuf,
    /// None if the file must be written afresh.
    saved: Option<Saved>,
}

impl BacklogFile {
    /// Reads a folder's backlog, up to any damage, such as a last line that a crash has cut short.
    pub(in crate::agent) fn open(folder: &Path) -> (Self, Backlog) {
        let mut file = Self { path: folder.join(FILE), saved: None };
        let mut backlog = Backlog::default();
        let Ok(source) = File::open(&file.path) else { return (file, backlog) };
        let mut lines = BufReader::new(source.take(MAX_BYTES)).split(b'\n').map_while(Result::ok);
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(&line).ok());
        let Some(Header { version: 1, declared_from }) = header else { return (file, backlog) };
        backlog.declared_from = declared_from;
        let is_next =
            |entry: &Entry, backlog: &Backlog| backlog.entries.last().is_none_or(|last| last.number < entry.number);
        for line in lines {
            let Some(entry) = serde_json::from_slice(&line).ok().filter(|entry| is_next(entry, &backlog)) else {
                break;
            };
            backlog.push(entry);
        }
        // The first new change writes the file afresh, which mends any damage.
        file.saved = backlog.entries.last().map(|last| Saved { edition: 0, through: last.number, lines: MAX_LINES });
        (file, backlog)
    }

    /// What must be written for the file to hold this backlog. None if it does.
    fn update(&self, backlog: &Backlog) -> Option<Update> {
        let through = backlog.entries.last()?.number;
        let current = self.saved.filter(|saved| saved.edition == backlog.edition);
        if current.is_some_and(|saved| saved.through == through) {
            return None;
        }
        let added = current.map(|saved| (saved.lines, backlog.since(saved.through.next())));
        // If a trim has taken entries that were never saved, the header may be out of date.
        let added = added.filter(|(lines, added)| lines + added.len() <= MAX_LINES && added.len() < LATEST);
        let (lines, entries) = added.unwrap_or((0, &backlog.entries));
        let mut bytes = Vec::new();
        if added.is_none() {
            add_line(&mut bytes, &Header { version: 1, declared_from: backlog.declared_from });
        }
        for entry in entries {
            add_line(&mut bytes, entry);
        }
        let saved = Saved { edition: backlog.edition, through, lines: lines + entries.len() };
        Some(Update { bytes, is_whole: added.is_none(), saved })
    }

    /// Makes a write, and returns whether it succeeded.
    async fn save(&mut self, Update { bytes, is_whole, saved }: Update) -> bool {
        let path = self.path.clone();
        let write = move || {
            if !is_whole {
                return File::options().append(true).open(&path)?.write_all(&bytes);
            }
            let draft = path.with_extension("new");
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            let mut file = File::create(&draft)?;
            file.write_all(&bytes).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(&draft)))?;
            fs::rename(&draft, &path)
        };
        let result = tokio::task::spawn_blocking(write).await.map_err(io::Error::other).flatten();
        if let Err(error) = &result {
            tracing::warn!(%error, file = %self.path.display(), "cannot write the backlog; scanning goes on");
        }
        self.saved = result.is_ok().then_some(saved);
        result.is_ok()
    }

    /// Keeps the file up to date until `stop`. `lock` gives the backlog, and `changed` signals when it may have changed.
    pub(in crate::agent) async fn keep<Guard: std::ops::Deref<Target = Backlog>>(
        mut self,
        lock: impl Fn() -> Guard,
        mut changed: watch::Receiver<()>,
        stop: impl Future<Output = ()>,
    ) {
        let mut stop = std::pin::pin!(stop);
        let mut allowance = TokenBucket::new(BURST, A_MINUTE, Duration::from_mins(1), Instant::now());
        let mut not_before = Instant::now();
        let mut is_last = false;
        while !is_last {
            let due = async {
                tokio::time::sleep_until(not_before.into()).await;
                changed.changed().await
            };
            is_last = tokio::select! {
                biased;
                () = &mut stop => true,
                Ok(()) = due => false,
            };
            let Some(update) = self.update(&lock()) else { continue };
            allowance.spend(update.bytes.len(), Instant::now());
            not_before = allowance.holds_at(A_MINUTE);
            if !self.save(update).await {
                not_before = Instant::now() + RETRY;
                changed.mark_changed();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::backlog::tests::add;

    #[tokio::test]
    async fn it_opens_as_it_was_left_and_a_torn_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let (mut file, mut backlog) = BacklogFile::open(folder.path());
        let mut rewrites = 0;
        for _ in 0..14 {
            add(&mut backlog, 5000, |n| n % 2 == 0);
            let update = file.update(&backlog).unwrap();
            rewrites += usize::from(update.is_whole);
            assert!(file.save(update).await && file.update(&backlog).is_none());
        }
        File::options().append(true).open(&file.path).unwrap().write_all(br#"{"number":"0700"#).unwrap();
        let (file, opened) = BacklogFile::open(folder.path());
        assert!(opened.entries == backlog.entries && file.update(&opened).is_none());
        assert_eq!((opened.declared_from, rewrites), (backlog.declared_from, 2));
    }

    /// Users have this format on their disks.
    #[test]
    fn version_1_opens() {
        let folder = tempfile::tempdir().unwrap();
        let line = r#"{"number":"000007","line":"2026-01-05T09:30:00Z JournalBegan","declared":true}"#;
        fs::write(folder.path().join(FILE), format!("{{\"version\":1,\"declaredFrom\":\"000003\"}}\n{line}\n"))
            .unwrap();
        let (_, backlog) = BacklogFile::open(folder.path());
        assert_eq!(
            (serde_json::to_string(&backlog.entries).unwrap(), backlog.declared_from.to_string()),
            (format!("[{line}]"), "000003".to_owned())
        );
    }
}

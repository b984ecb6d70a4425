//! SQLite's file. SQLite goes on writing to a file that was deleted, takes an emptied one for a new database, and locks
//! wrongly over a network, all without a word. So the file is checked from outside.
//!
//! Nothing here opens the file, because closing it would release SQLite's locks.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The file systems on which a write-ahead log doesn't work, by the numbers in statfs(2).
const NETWORK_FILE_SYSTEMS: [(u32, &str); 4] =
    [(0x6969, "NFS"), (0x517b, "SMB"), (0xff53_4d42, "SMB"), (0xfe53_4d42, "SMB")];
/// The room that the database leaves on its volume. Deleting writes to the log too, so without this a full volume could
/// never be freed.
const RESERVE_BYTES: u64 = 128 << 20;
const REMEDY: &str = "restore it from a backup, or delete it to begin afresh, and then restart the console";

pub(super) struct DatabaseFile {
    path: PathBuf,
    /// The file as it was when it was last found sound.
    seen: Mutex<Option<Seen>>,
}

#[derive(Clone, Copy)]
struct Seen {
    inode: u64,
    bytes: u64,
}

fn network_file_system(magic: u32) -> Option<&'static str> {
    NETWORK_FILE_SYSTEMS.into_iter().find(|&(known, _)| known == magic).map(|(_, name)| name)
}

impl DatabaseFile {
    pub(super) fn new(path: &str) -> anyhow::Result<Self> {
        let path = path.strip_prefix("//").unwrap_or(path);
        let file = std::path::absolute(path).context("--database names no file: write sqlite:PATH")?;
        let file = Self { path: file, seen: Mutex::default() };
        let directory = file.directory();
        ensure!(
            directory.is_dir(),
            "cannot keep the database at {path}: there is no directory {}",
            directory.display()
        );
        ensure!(!file.path.is_dir(), "cannot keep the database at {path}: it is a directory, so add a file's name");
        Ok(file)
    }

    pub(super) fn url(&self) -> String {
        format!("sqlite:{}?mode=rwc", utf8_percent_encode(&self.path.to_string_lossy(), NON_ALPHANUMERIC))
    }

    /// The statements after which SQLite sorts and copies beside the file. It would otherwise do that in memory, or in a
    /// folder that the chart's pod can't write to.
    pub(super) fn working_on_disk(&self) -> String {
        let folder = self.directory().to_string_lossy().replace('\'', "''");
        format!("PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '{folder}'")
    }

    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// An empty file beside the database, which shows that the database once had contents.
    fn witness(&self) -> PathBuf {
        self.path.with_added_extension("begun")
    }

    /// Fails, with the cause, if the file can't be trusted.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let path = self.path.display();
        let volume = rustix::fs::statfs(self.directory()).with_context(|| format!("the folder of {path} is gone"))?;
        if let Some(name) = network_file_system(volume.f_type as u32) {
            bail!("{path} is on {name}, where SQLite is not safe: use a block or local volume, or PostgreSQL");
        }
        let now = match fs::metadata(&self.path) {
            Ok(found) => Some(Seen { inode: found.ino(), bytes: found.len() }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error).with_context(|| format!("cannot look at {path}")),
        };
        let mut seen = self.seen.lock();
        match (*seen, now) {
            (Some(_), None) => {
                bail!("{path} was deleted while in use: restore it from a backup if you can, and restart the console")
            }
            (Some(before), Some(now)) if now.inode != before.inode => {
                bail!("{path} was replaced while in use: restart the console")
            }
            (Some(before), Some(now)) if now.bytes < before.bytes => {
                bail!("{path} was truncated while in use, from {} bytes to {}: {REMEDY}", before.bytes, now.bytes)
            }
            (None, Some(now)) if now.bytes == 0 && self.witness().exists() => {
                bail!("{path} was truncated to nothing: {REMEDY}")
            }
            (None, None) => drop(fs::remove_file(self.witness())),
            _ => *seen = now.filter(|now| now.bytes > 0),
        }
        Ok(())
    }

    pub(super) fn require(&self) -> anyhow::Result<()> {
        ensure!(self.path.exists(), "there is no file {}: name the console's in --database", self.path.display());
        Ok(())
    }

    /// Notes that the console itself has made the file shorter.
    pub(super) fn on_rewritten(&self) {
        self.seen.lock().iter_mut().for_each(|seen| seen.bytes = 1);
    }

    /// Notes that the database has its tables.
    pub(super) fn mark_begun(&self) -> anyhow::Result<()> {
        // On a full volume this fails, and is tried again with the next connection.
        drop(fs::File::options().create(true).append(true).open(self.witness()));
        self.check()
    }

    /// How many bytes the database may grow by.
    pub(super) fn room(&self) -> anyhow::Result<u64> {
        let volume = rustix::fs::statvfs(self.directory()).context("cannot measure the volume")?;
        let reserve = RESERVE_BYTES.min(volume.f_blocks * volume.f_frsize / 4);
        Ok((volume.f_bavail * volume.f_frsize).saturating_sub(reserve))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nfs_is_refused_and_ext4_is_not() {
        assert_eq!([0x6969, 0xef53].map(network_file_system), [Some("NFS"), None]);
    }
}

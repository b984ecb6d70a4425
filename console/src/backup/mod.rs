//! `arpscope-console backup` and `restore`.

mod file;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use arpscope_notation::text::tell;

use self::file::{FileReader, FileWriter, Line, MAGIC};
use crate::store::{DatabaseArg, Retention, Store, TABLES};

/// Write the history, the incidents and the edits to one file. The console can go on running
#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// The file to write, or - for standard output
    file: PathBuf,

    #[command(flatten)]
    database: DatabaseArg,
}

/// Read a backup into an empty database, of either kind
#[derive(clap::Args)]
pub(crate) struct RestoreArgs {
    /// The file to read, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    database: DatabaseArg,
}

/// Gives the file back, and the number of rows.
async fn write<W: Write>(store: &Store, out: impl FnOnce() -> io::Result<W>) -> anyhow::Result<(W, u64)> {
    let mut snapshot = store.snapshot().await.context("cannot read the database")?;
    let mut file = FileWriter::new(out()?, arpscope_api::now())?;
    for table in &TABLES {
        file.write(&Line::Table {
            table: table.name.to_owned(),
            columns: table.columns().map(String::from).collect(),
        })?;
        snapshot.for_each_row(table, |cells| file.write(&Line::Row(cells))).await?;
    }
    file.finish()
}

/// Replaces a file only once the new one is whole.
async fn write_to(store: &Store, path: &Path) -> anyhow::Result<u64> {
    let mut start = [0; 2];
    if File::open(path).and_then(|mut old| old.read_exact(&mut start)).is_ok() {
        ensure!(start == MAGIC, "there is a file of that name, which is no backup");
    }
    let draft = path.with_added_extension(format!("{}.part", std::process::id()));
    let written = async {
        let (file, rows) =
            write(store, || File::options().write(true).create_new(true).mode(0o600).open(&draft)).await?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        Ok(rows)
    };
    written.await.inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub(crate) async fn backup(BackupArgs { file, database }: &BackupArgs) -> anyhow::Result<()> {
    let store = Store::new(database, Retention::default())?;
    let rows = if *file == *"-" {
        ensure!(
            !io::stdout().is_terminal(),
            "a backup is not text: add `> history.backup`, and give kubectl exec no -t"
        );
        let (mut out, rows) = write(&store, || Ok(io::stdout().lock())).await.context("the backup is not whole")?;
        out.flush().map(|()| rows)?
    } else {
        write_to(&store, file).await.with_context(|| format!("cannot back up to {}", file.display()))?
    };
    tell("result", &format!("{rows} rows are backed up"));
    Ok(())
}

async fn read(store: &Store, source: impl Read) -> anyhow::Result<FileReader<impl Read>> {
    let mut file = FileReader::new(source)?;
    let mut restore = store.restore().await?;
    let mut tables = TABLES.iter();
    let mut current = None;
    while let Some(line) = file.next()? {
        match (line, current) {
            (Line::Table { table, columns }, _) => {
                current = tables.next().filter(|next| next.name == table && next.columns().eq(&columns));
                ensure!(current.is_some(), "it is damaged: it has other tables than its version does");
            }
            (Line::Row(cells), Some(table)) => restore.add(table, cells).await?,
            _ => bail!("it is damaged: a row belongs to no table"),
        }
    }
    ensure!(tables.next().is_none(), "it is damaged: it lacks a table");
    restore.finish(file.taken_at.as_second()..crate::now()).await?;
    Ok(file)
}

pub(crate) async fn restore(RestoreArgs { file, database }: &RestoreArgs) -> anyhow::Result<()> {
    let store = Store::new(database, Retention::default())?;
    let origin = if *file == *"-" { "standard input".to_owned() } else { file.display().to_string() };
    let failure = || format!("nothing was restored from {origin}");
    let source: Box<dyn Read> =
        if *file == *"-" { Box::new(io::stdin()) } else { Box::new(File::open(file).with_context(failure)?) };
    let FileReader { rows, taken_at, .. } = read(&store, source).await.with_context(failure)?;
    tell("result", &format!("{rows} rows are restored, from the backup of {taken_at:.0}"));
    Ok(())
}

/// Reads a backup to its end, and says whether it is sound.
pub(crate) fn is_sound(bytes: &[u8]) -> bool {
    FileReader::new(bytes).is_ok_and(|mut file| std::iter::from_fn(|| file.next().transpose()).all(|line| line.is_ok()))
}
